import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from passdag import PassCrashed, PassdagError, Service, ServiceError, TimeLimitExceeded

ROOT = Path(__file__).parents[2]
SIEVE = ROOT / "examples/inputs/sieve.c"
DEAD = "define i32 @f(i32 %x) {\n %dead = mul i32 %x, %x\n ret i32 %x\n}"
ENDLESS = "fixpoint<max=1000000000>(mem2reg,reg2mem)"


@pytest.fixture
def service():
    with Service() as service:
        yield service


def test_each_method(service, tmp_path):
    module = service.open_text(DEAD)
    before = module.text()
    assert module.opcode_counts() == {"mul": 1, "ret": 1}
    assert module.plan("dce").would_run == ["dce"]
    assert module.run(["dce", "sroa"]).units == ["f"]
    assert module.instruction_count() == module.instruction_count("f") == 1
    assert module.available(["sroa", "dce"]).idle == ["sroa"]
    assert "gvn" in module.available().passes
    assert module.history() == "function(dce,sroa)"

    module.write(tmp_path / "é f.o")
    assert module.emit("o") == (tmp_path / "é f.o").read_bytes()
    assert 0 < module.object_size() < len(module.emit("o"))
    with module.fork() as copy:
        copy.undo()
        assert copy.text() == before != module.text()
        assert service.stats().handles == 2
    assert service.stats().handles == 1
    assert "instruction-count" in {each.name for each in service.describe().passes}


def test_an_edit_survives_a_crash_and_can_be_undone(service):
    module = service.open_text(DEAD)
    before = module.text()
    module.edit("f", "define i32 @f(i32 %x) {\n ret i32 7\n}")
    with pytest.raises(ServiceError, match=r"<edit of f>:2:10: use of undefined value"):
        module.edit("f", "define i32 @f(i32 %x) {\n ret i32 %y\n}")
    with pytest.raises(PassCrashed):
        module.run("trigger-crash-module")
    assert "ret i32 7" in module.text() and module.instruction_count() == 1
    module.undo()
    assert module.text() == before


def test_a_stepper(service):
    stepper = service.open(ROOT / "passes/leap/tests/methods/rk4.json")
    compile(stepper.text("py"), "rk4.py", "exec")


def test_errors_have_types_and_leave_the_handle(service):
    module = service.open(SIEVE)
    before = module.text()
    with pytest.raises(ServiceError, match="did you mean `sroa`") as raised:
        module.run("srao")
    assert raised.value.code == -32602
    with pytest.raises(PassCrashed) as raised:
        module.run("sroa,trigger-crash-function")
    assert raised.value.pass_name == "trigger-crash-function" and raised.value.unit
    with pytest.raises(TimeLimitExceeded):
        module.run(ENDLESS, time_limit=0.1)
    assert module.text() == before


def test_diagnostics_are_data():
    with Service(arguments=["--remarks=inline"]) as service:
        module = service.open(SIEVE)
        ran = module.run("cgscc(inline)")
        assert ran.diagnostics == module.diagnostics != []
        first = ran.diagnostics[0]
        assert (first.severity, first.pass_name) == ("remark", "inline")
        assert first.optimization in ("applied", "missed")
        assert first.span.file.endswith("sieve.c") and first.span.line > 1

        module.undo()
        with pytest.raises(PassCrashed):
            module.run("trigger-crash-module")
        # A replay reports nothing again.
        module.run("cgscc(inline)")
        module.run("dce")
        module.undo()
        assert module.run("sroa").diagnostics == []


def test_the_process_ends_with_the_block_or_the_object():
    with Service() as service:
        module, pids = service.open_text(DEAD), [service.pid]
    with pytest.raises(PassdagError, match="closed"):
        module.run("dce")
    module.close()
    pids.append(Service().pid)
    for pid in pids:
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


def test_a_service_that_cannot_start_says_so():
    service = Service(arguments=["--no-such-flag"], stderr=subprocess.DEVNULL)
    with pytest.raises(PassdagError, match="status 2"):
        service.stats()


def test_a_call_after_ctrl_c_gets_its_own_reply(service):
    module = service.open(SIEVE)
    # A shell starts a background job with the signal ignored, and Python then sets no handler.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.1, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            module.run(ENDLESS, time_limit=2)
    finally:
        signal.signal(signal.SIGINT, inherited)
    assert module.history() == ""


def test_threads_share_a_service(service):
    def count(length):
        body = "".join(f"%v{at} = add i32 1, 2\n" for at in range(length))
        return service.open_text(f"define void @f() {{\n{body}ret void }}").instruction_count()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count, range(40))) == list(range(1, 41))
