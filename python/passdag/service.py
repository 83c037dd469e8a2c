"""A typed client of `passdag serve`.

with Service() as service:
    module = service.open("sieve.c")
    module.run("sroa,instcombine")
    print(module.instruction_count(), module.history())
"""

from __future__ import annotations

import base64
import contextlib
import json
import os
import subprocess
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import IO, TYPE_CHECKING, Any, Self, TypeVar

from passdag import program
from passdag.program import PassdagError

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

__all__ = [
    "Available",
    "Description",
    "Diagnostic",
    "Handle",
    "Note",
    "Pass",
    "PassCrashed",
    "Plan",
    "Run",
    "Service",
    "ServiceError",
    "Span",
    "Stats",
    "TimeLimitExceeded",
]

_Record = TypeVar("_Record", bound="DataclassInstance")
_EXIT_SECONDS = 5.0


@dataclass(frozen=True)
class Span:
    """A place in a source. Lines and columns count from 1; the end is just after the place."""

    file: str
    line: int
    column: int
    end_line: int
    end_column: int


@dataclass(frozen=True)
class Note:
    """A further explanation of a diagnostic."""

    text: str
    span: Span | None


@dataclass(frozen=True)
class Diagnostic:
    """An `error`, a `warning` or a `remark` of a pass or a reader."""

    severity: str
    text: str
    code: str | None
    span: Span | None
    notes: list[Note]
    optimization: str | None
    """For an optimization remark: `applied`, `missed` or `analysis`."""
    pass_name: str | None
    unit: str | None


class ServiceError(PassdagError):
    """A request failed. Every handle is as it was."""

    def __init__(
        self, message: str, code: int = 0, pass_name: str | None = None, unit: str | None = None
    ) -> None:
        super().__init__(message)
        self.code = code
        """The JSON-RPC error code."""
        self.pass_name = pass_name
        """The pass that was running, if any."""
        self.unit = unit
        """The unit that it ran on."""
        self.diagnostics: list[Diagnostic] = []
        """All that was reported before the request failed."""


class PassCrashed(ServiceError):
    """A pass panicked, aborted or was killed by a signal."""


class TimeLimitExceeded(ServiceError):
    """A request took longer than its time limit."""


_ERRORS: dict[int, type[ServiceError]] = {-32003: PassCrashed, -32004: TimeLimitExceeded}


@dataclass(frozen=True)
class Pass:
    """A pass that the program knows."""

    name: str
    kind: str
    level: str
    description: str


@dataclass(frozen=True)
class Description:
    """The protocol's version, the passes and the limits."""

    version: int
    passes: list[Pass]
    limits: dict[str, float]


@dataclass(frozen=True)
class Run:
    """What a run did. The counts are of a pass on a unit."""

    changed: bool
    units: list[str]
    runs: int
    skips: int
    reuses: int
    diagnostics: list[Diagnostic] = field(default_factory=list)


@dataclass(frozen=True)
class Plan:
    """The passes that would run, and those that are valid or idle now."""

    pipeline: str
    would_run: list[str]
    valid: list[str]
    idle: list[str]


@dataclass(frozen=True)
class Available:
    """The passes that are legal next, and those of them that are known to change nothing."""

    passes: list[str]
    idle: list[str]


@dataclass(frozen=True)
class Stats:
    """The service's totals."""

    live_bytes: int
    peak_bytes: int
    hits: int
    evictions: int
    handles: int
    resident: int
    requests: int
    replays: int
    restarts: int


class Service:
    """A `passdag serve` process, which ends with the `with` block, or else with this object.

    `arguments` are more flags for it, such as `--cflags=-Oz`. What passes print goes to `stderr`,
    which is as for `subprocess.Popen`. Threads may share a service; their requests take turns.
    """

    def __init__(
        self,
        *,
        cache_bytes: int | None = None,
        time_limit: float | None = None,
        arguments: Sequence[str] = (),
        stderr: int | IO[Any] | None = None,
    ) -> None:
        flags = {"--cache-bytes": cache_bytes, "--time-limit": time_limit}
        given = [f"{flag}={value}" for flag, value in flags.items() if value is not None]
        self._process = subprocess.Popen(
            [program.find(), "serve", *given, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            # Ctrl-C is for Python to handle; the service ends when its input closes.
            start_new_session=True,
        )
        self._end = weakref.finalize(self, _end, self._process, os.getpid())
        self._lock = threading.Lock()
        self._last_id = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def pid(self) -> int:
        """The number of the service's process."""
        return self._process.pid

    def close(self) -> None:
        """Ends the process, and with it every handle. Closing twice does nothing."""
        self._end()

    def open(self, path: str | os.PathLike[str], kind: str | None = None) -> Handle:
        """Reads a file. `kind`, such as `ll`, stands in for its extension."""
        return self._open(path=os.path.abspath(path), kind=kind)

    def open_text(self, text: str, kind: str = "ll", name: str | None = None) -> Handle:
        """Reads `text`, which messages call `name`."""
        return self._open(text=text, kind=kind, name=name)

    def describe(self) -> Description:
        """The protocol's version, the passes and the limits."""
        result = self.call("describe")
        passes = [_record(Pass, each) for each in result["passes"]]
        return Description(result["version"], passes, result["limits"])

    def stats(self) -> Stats:
        """Live and peak bytes, hits, evictions and other totals."""
        return _record(Stats, self.call("stats"))

    def call(self, method: str, **params: object) -> Any:
        """Sends any request, and returns its result. Parameters that are `None` are left out."""
        given = {name: value for name, value in params.items() if value is not None}
        with self._lock:
            self._last_id += 1
            request = {"jsonrpc": "2.0", "id": self._last_id, "method": method, "params": given}
            reply = self._exchange(json.dumps(request).encode() + b"\n")
        if "error" not in reply:
            return reply["result"]
        error = reply["error"]
        data = error.get("data", {})
        kind = _ERRORS.get(error["code"], ServiceError)
        raised = kind(error["message"], error["code"], data.get("pass"), data.get("unit"))
        raised.diagnostics = _diagnostics(data)
        raise raised

    def _open(self, **params: object) -> Handle:
        result = self.call("open", **params)
        handle = Handle(self, result["handle"])
        handle.diagnostics = _diagnostics(result)
        return handle

    def _exchange(self, line: bytes) -> Any:
        if not self._end.alive:
            raise PassdagError("the service is closed")
        requests, replies = self._process.stdin, self._process.stdout
        assert requests is not None and replies is not None
        with contextlib.suppress(BrokenPipeError):
            requests.write(line)
            requests.flush()
            for answer in replies:
                # A call that Ctrl-C interrupted has left its reply, or the end of it, unread.
                with contextlib.suppress(ValueError):
                    reply = json.loads(answer)
                    if reply["id"] in (self._last_id, None):
                        return reply
        self.close()
        raise PassdagError(f"passdag serve ended with status {self._process.returncode}")


class Handle:
    """One IR in a service. It lives until it is closed, as a `with` block does."""

    def __init__(self, service: Service, number: int) -> None:
        self.service = service
        self.number = number
        self.diagnostics: list[Diagnostic] = []
        """What was reported during the latest call on this handle, or else while it was opened."""
        self._is_open = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Handle({self.number})"

    def run(self, passes: str | Sequence[str], *, time_limit: float | None = None) -> Run:
        """Runs passes, written as for `-p`. If that fails, the handle is as it was."""
        result = self._call("run", passes=_lists(passes), time_limit=time_limit)
        return _record(Run, result | {"diagnostics": _diagnostics(result)})

    def edit(self, unit: str, text: str, *, time_limit: float | None = None) -> None:
        """Replaces one function, or another unit, by `text`. If that fails, nothing has changed."""
        self._call("edit", unit=unit, text=text, time_limit=time_limit)

    def query(
        self, analysis: str, unit: str | None = None, *, time_limit: float | None = None
    ) -> Any:
        """The value of an analysis. With no `unit`, one of nested units is a dict by name."""
        return self._call("query", analysis=analysis, unit=unit, time_limit=time_limit)["value"]

    def instruction_count(self, function: str | None = None) -> int:
        """The number of instructions in an LLVM module, or in one of its functions."""
        return int(self.query("instruction-count", function))

    def opcode_counts(self, function: str | None = None) -> dict[str, int]:
        """How often each opcode occurs in an LLVM module, or in one of its functions."""
        return dict(self.query("opcode-counts", function))

    def object_size(self) -> int:
        """The bytes of text and data in an LLVM module's object file."""
        return int(self.query("object-size"))

    def plan(self, passes: str | Sequence[str]) -> Plan:
        """What `run` would do."""
        return _record(Plan, self._call("plan", passes=_lists(passes)))

    def available(self, among: Sequence[str] | None = None) -> Available:
        """Which passes are legal next and which are idle, of all or else of `among`."""
        return _record(Available, self._call("available", passes=among and _lists(among)))

    def fork(self) -> Handle:
        """An independent copy, with the same history."""
        return Handle(self.service, self._call("fork")["handle"])

    def undo(self) -> None:
        """Goes back to the state before the last run or edit."""
        self._call("undo")

    def history(self) -> str:
        """The pipeline that makes this IR from the input, if there was no edit."""
        return str(self._call("history")["pipeline"])

    def emit(self, form: str | None = None) -> bytes:
        """The IR, object or source in a form such as `ll`, `o` or `c`."""
        result = self._call("emit", form=form)
        if "base64" in result:
            return base64.b64decode(result["base64"])
        return str(result["text"]).encode()

    def text(self, form: str | None = None) -> str:
        """As `emit`, for a form that is text."""
        return self.emit(form).decode()

    def write(self, path: str | os.PathLike[str], form: str | None = None) -> None:
        """Writes a file. `form` stands in for its extension."""
        self._call("emit", path=os.path.abspath(path), form=form)

    def close(self) -> None:
        """Frees the handle. Closing it twice, or after its service, does nothing."""
        if self._is_open and self.service._end.alive:
            self._is_open = False
            self._call("close")

    def _call(self, method: str, **params: object) -> Any:
        try:
            result = self.service.call(method, handle=self.number, **params)
        except ServiceError as error:
            self.diagnostics = error.diagnostics
            raise
        self.diagnostics = _diagnostics(result or {})
        return result


def _lists(passes: str | Sequence[str]) -> list[str]:
    return [passes] if isinstance(passes, str) else list(passes)


def _record(kind: type[_Record], result: dict[str, Any]) -> _Record:
    """A later program may send more fields."""
    return kind(**{each.name: result[each.name] for each in fields(kind)})


def _diagnostics(holder: dict[str, Any]) -> list[Diagnostic]:
    def with_span(record: dict[str, Any]) -> dict[str, Any]:
        return record | {"span": record["span"] and _record(Span, record["span"])}

    def diagnostic(record: dict[str, Any]) -> Diagnostic:
        notes = [_record(Note, with_span(note)) for note in record["notes"]]
        more = {"notes": notes, "pass_name": record["pass"]}
        return _record(Diagnostic, with_span(record) | more)

    return [diagnostic(each) for each in holder.get("diagnostics", [])]


def _end(process: subprocess.Popen[bytes], owner: int) -> None:
    # A forked copy of this process has no say over the service.
    if os.getpid() != owner:
        return
    for stream in (process.stdin, process.stdout):
        with contextlib.suppress(BrokenPipeError):
            assert stream is not None
            stream.close()
    # A forked copy holds the pipes open too, so closing ours may not be enough.
    process.terminate()
    try:
        process.wait(_EXIT_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
