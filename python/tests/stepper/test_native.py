"""What only compiled steppers promise: no warnings, no allocation, no shared state, statuses."""

import ctypes
import re
import subprocess

import check
import compiled
import numpy as np
import pytest
from random_dags import in_order
from test_cases import statement
from test_methods import METHODS

from passdag import PassdagError, program

NO_MEMORY, BAD_SIZE, SINGULAR = 3, 4, 5
ALLOCATOR = """
#include <stddef.h>
long allocations, failing;
void *__real_malloc(size_t), *__real_calloc(size_t, size_t);
void *__wrap_malloc(size_t n) { return ++allocations == failing ? NULL : __real_malloc(n); }
void *__wrap_calloc(size_t n, size_t m) {
    return ++allocations == failing ? NULL : __real_calloc(n, m);
}
"""
native = pytest.mark.parametrize("language", compiled.COMPILERS)


@native
@pytest.mark.parametrize("name", ["ode45_adaptive", "ab3_least_squares", "if_nested"])
def test_optimized_code_has_no_warnings_and_no_static_data(name, language, tmp_path):
    source = compiled.generate(METHODS / f"{name}.json", language, tmp_path)
    compiled.compile_in(tmp_path, language, "-O2", "-fno-pic", "-c", source)
    symbols = subprocess.check_output(["nm", tmp_path / "method.o"], text=True).splitlines()
    writable = [line for line in symbols if line.split()[-2] in "bBdDC"]
    # gfortran keeps each type's table of methods, and its defaults, in such a section.
    assert [line for line in writable if "__vtab_" not in line and "__def_init_" not in line] == []


@pytest.mark.parametrize("name", ["ode45_adaptive", "ab3_least_squares", "if_nested"])
def test_clang_has_no_warnings(name, tmp_path):
    source = compiled.generate(METHODS / f"{name}.json", "c", tmp_path)
    subprocess.run(["clang-22", *compiled.COMPILERS["c"][1:], "-fsyntax-only", source], check=True)


@native
@pytest.mark.parametrize("name", ["ode45_adaptive", "ab3_least_squares"])
def test_only_init_allocates_and_each_failure_is_a_status(name, language, tmp_path):
    """The allocator is wrapped for the generated code alone, not for the test's own shim."""
    (tmp_path / "allocator.c").write_text(ALLOCATOR)
    method = compiled.load(METHODS / f"{name}.json", language, tmp_path)
    own, rest = ("shim.c", []) if language == "c" else ("method.f90", ["shim.f90"])
    compiled.compile_in(tmp_path, language, "-fPIC", "-c", own, "-o", "own.o")
    wrapping = ["--wrap=malloc", "--wrap=calloc", "-r", "own.o", "-o", "wrapped.o"]
    subprocess.run(["ld", *wrapping], cwd=tmp_path, check=True)
    renaming = [f"-D__real_{each}={each}" for each in ["malloc", "calloc"]]
    compiled.compile_in(tmp_path, "c", *renaming, "-fPIC", "-c", "allocator.c")
    objects = ["wrapped.o", "allocator.o", *rest]
    compiled.compile_in(tmp_path, language, "-shared", "-fPIC", *objects, "-o", "counted.so")
    method.library = ctypes.CDLL(str(tmp_path / "counted.so"))
    count, failing = (ctypes.c_long.in_dll(method.library, n) for n in ["allocations", "failing"])

    stepper, start = method(check.FUNCTIONS), (0.0, 0.1, {"y": np.ones(3)})
    stepper.set_up(*start)
    in_init = count.value
    assert in_init > 3 and len(list(stepper.run(max_steps=10))) > 10
    assert count.value == in_init
    for failing.value in range(1, in_init + 1):
        count.value = 0
        with pytest.raises(compiled.StatusError, match=str(NO_MEMORY)):
            stepper.set_up(*start)


@native
def test_bad_sizes_and_singular_systems_are_statuses(language, tmp_path):
    cases = {
        "huge": ("<builtin>array(1e18)", NO_MEMORY),
        "negative": ("<builtin>array(-1)", BAD_SIZE),
        "shape": ("<builtin>matmul(a, a, 3, 2)", BAD_SIZE),
        "sum": ("a + <builtin>array(3)", BAD_SIZE),
        "zeros": ("<builtin>linear_solve(a, a, 2, 2)", SINGULAR),
    }
    start = ["a = <builtin>array(4)", "a[i] = 1 for i 0 4", "<state>y + <state>z"]
    phases = {name: in_order(map(statement, [*start, cases[name][0]]), name) for name in cases}
    method = {"format": "stepper-dag/1", "initial_phase": "sum", "phases": phases}
    stepper = compiled.load(compiled.saved(method, tmp_path), language, tmp_path)({})
    with pytest.raises(compiled.StatusError, match=str(BAD_SIZE)):
        stepper.set_up(0, 1, {"y": np.ones(2), "z": np.ones(3)})
    stepper.set_up(0, 1, {"y": np.ones(2), "z": np.ones(2)})
    for stepper.next_phase, (_, status) in cases.items():
        with pytest.raises(compiled.StatusError, match=str(status)):
            list(stepper.run_single_step())


def test_two_methods_share_one_program(tmp_path):
    for name in ["rk4", "ode45_adaptive"]:
        out = tmp_path / f"{name}.c"
        program.run(METHODS / f"{name}.json", "-p", f"leap-name<is={name}>", "-o", out)
    (tmp_path / "both.c").write_text(
        '#include "rk4.c"\n#define ode45_adaptive_INTERFACE_ONLY\n#include "ode45_adaptive.c"\n'
        "int main(void) { return !rk4_phase_name(0) || !ode45_adaptive_phase_name(0); }\n"
    )
    compiled.compile_in(tmp_path, "c", "both.c", "ode45_adaptive.c", "-o", "both")
    subprocess.run([tmp_path / "both"], check=True)


def test_every_word_of_the_fortran_is_refused_as_a_name_or_compiles(tmp_path):
    runtime = METHODS.parents[1] / "src/backend/runtime/fortran.txt"
    called = sorted(set(re.findall(r"(?<![\w$%])([a-z]\w*)\(", runtime.read_text())))
    assert "len" in called
    lines = ["a = <builtin>array(4)", "u, s, v = <builtin>svd(a, 2)", "s", "<t> // 2 + <t> % 2"]
    lines += ["<builtin>linear_solve(a, a, 2, 2)", "<builtin>len(a) % 3", "<func>f(<state>y)"]
    phases = {"main": in_order(map(statement, lines), "main")}
    method = {"format": "stepper-dag/1", "initial_phase": "main", "phases": phases}
    path, accepted = compiled.saved(method, tmp_path), []
    for word in called:
        try:
            program.run(path, "-p", f"leap-name<is={word}>", "-o", tmp_path / f"{word}.f90")
            accepted.append(f"{word}.f90")
        except PassdagError as error:
            assert "cannot be the method's name" in str(error)
    compiled.compile_in(tmp_path, "f90", "-fsyntax-only", *accepted)
    compiled.generate(path, "c", tmp_path, "leap-name<is=len>")


def test_a_call_that_is_too_long_for_fortran_earns_a_warning(tmp_path):
    name = "long" * 12
    lines = [f"{name} = <t> + 1", f"call <func>f({', '.join([name] * 300)})"]
    phases = {"main": in_order(map(statement, lines), "main")}
    method = {"format": "stepper-dag/1", "initial_phase": "main", "phases": phases}
    command = [program.find(), compiled.saved(method, tmp_path), "-o", tmp_path / "method.f90"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "255 continuation lines" in done.stderr
