"""Runs `passdag search` on many files, over a Dask cluster.

Each file's bytes travel with its task, so the workers share no folder with the caller. They need
this package and the program. `python -m passdag.search --help` describes the command.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from distributed import Client, KilledWorker, as_completed

from passdag import program
from passdag.program import PassdagError

__all__ = ["Result", "search_files", "search_project"]

# Only so many files' bytes are with the scheduler at once.
_MAX_OPEN = 1024
# The extension that each kind of source has once it is preprocessed.
_PREPROCESSED = {".c": ".i", ".i": ".i"} | dict.fromkeys(
    [".cc", ".cp", ".cpp", ".cxx", ".c++", ".C", ".ii"], ".ii"
)
# Flags whose value is a file that only preprocessing reads, or that the command writes.
_WITH_FILE = {"-o", "-MF", "-MT", "-MQ", "-MJ", "-include", "-imacros", "-x"}
_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*"([^"\n\0]+)"', re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class Result:
    """What the search made of one file. If `error` is set, the other fields say nothing."""

    path: Path
    order: str = ""
    """The text of the ORDER file."""
    size: int = 0
    start_size: int = 0
    evaluations: int = 0
    error: str | None = None


def search_files(
    client: Client,
    paths: Iterable[str | os.PathLike[str]],
    *,
    compiler: str = "llvm",
    time: float | None = None,
    evals: int | None = None,
    seed: int = 0,
    arguments: Sequence[str] = (),
) -> Iterator[Result]:
    """Searches an order for each file, and yields the results as they finish.

    `time` and `evals` are each file's budget, and `arguments` are further flags of the program.
    A search takes one thread of a worker, and starts again elsewhere if that worker dies.
    """
    if isinstance(paths, str):
        raise TypeError("`paths` is a list, not one string")
    flags = [f"--compiler={compiler}", *_flags(time, evals, seed, arguments)]
    return _run(client, map(Path, paths), lambda path: _Search(_with_headers(path), flags))


def search_project(
    client: Client,
    database: str | os.PathLike[str],
    *,
    time: float | None = None,
    evals: int | None = None,
    seed: int = 0,
    arguments: Sequence[str] = (),
    only: Iterable[Path] | None = None,
    old_order: Callable[[Path], str | None] = lambda _: None,
) -> Iterator[Result]:
    """Searches each C and C++ file of a `compile_commands.json` with its own command.

    Each file is preprocessed here, so the workers need only the compiler. `only` chooses some of
    the files. `old_order` gives the text of a file's earlier order, which its search then starts
    from, or `None`.
    """
    commands, flags = _commands(Path(database)), _flags(time, evals, seed, arguments)

    def task(path: Path) -> _Search:
        folder, words = commands[path]
        name, data, command = _preprocessed(path, folder, words)
        return _Search({name: data}, flags, command, old_order(path))

    return _run(client, iter(commands) if only is None else map(Path.resolve, only), task)


def _flags(time: float | None, evals: int | None, seed: int, more: Sequence[str]) -> list[str]:
    if isinstance(more, str):
        raise TypeError("`arguments` is a list, not one string")
    flags = ["--jobs=1", f"--seed={seed}", *more]
    flags += [] if time is None else [f"--time={time}"]
    return flags + ([] if evals is None else [f"--evals={evals}"])


def _commands(database: Path) -> dict[Path, tuple[Path, list[str]]]:
    """The folder and the command of each source. Of several entries for one, the first counts."""
    commands: dict[Path, tuple[Path, list[str]]] = {}
    try:
        for entry in json.loads(database.read_bytes()):
            folder = database.parent / entry["directory"]
            path = (folder / entry["file"]).resolve()
            words = entry.get("arguments") or shlex.split(entry["command"])
            if path.suffix in _PREPROCESSED:
                commands.setdefault(path, (folder, words))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise PassdagError(f"{database}: this is no compilation database: {error!r}") from None
    return commands


def _preprocessed(path: Path, folder: Path, words: list[str]) -> tuple[str, bytes, list[str]]:
    """The name and the text of `path` once it is preprocessed, and the command that compiles it."""
    local, remote, rest = [], [], iter(words)
    for word in rest:
        if word in _WITH_FILE:
            value = next(rest, "")
            local += [word, value] if word in ("-include", "-imacros", "-x") else []
        elif not word.startswith(("-M", "-o")) and (folder / word).resolve() != path:
            local.append(word)
            remote.append(word)
    # The name that the command gives is the one that `__FILE__` holds.
    source = next((word for word in words if (folder / word).resolve() == path), str(path))
    ran = subprocess.run([*local, "-E", "-w", source], cwd=folder, capture_output=True, check=False)
    if ran.returncode != 0:
        raise PassdagError(ran.stderr.decode(errors="replace").strip())
    return path.stem + _PREPROCESSED[path.suffix], ran.stdout, [*remote, "-w"]


def _run(
    client: Client, paths: Iterator[Path], task: Callable[[Path], "_Search"]
) -> Iterator[Result]:
    running: dict[Any, Path] = {}
    finished = as_completed(loop=client.loop)
    try:
        while True:
            batch = list(islice(paths, _MAX_OPEN - len(running)))
            for path in batch:
                try:
                    search = task(path)
                except PassdagError as error:
                    yield Result(path=path, error=str(error))
                    continue
                except OSError as error:
                    yield Result(path=path, error=f"cannot read {error.filename}: {error.strerror}")
                    continue
                # Dask would look inside a list or a dict for tasks of its own.
                future = client.submit(search.run, pure=False)
                running[future] = path
                finished.add(future)
            if running:
                future = next(finished)
                path = running.pop(future)
                try:
                    yield Result(path=path, **future.result())
                except (PassdagError, KilledWorker, OSError) as error:
                    yield Result(path=path, error=str(error))
            elif not batch:
                return
    finally:
        if running:
            client.cancel(list(running))


def _with_headers(path: Path) -> dict[str, bytes]:
    """The file, and then what it includes from beside it, by names that keep their layout."""
    first = Path(os.path.abspath(path))
    files = {first: path.read_bytes()}
    pending = [] if path.suffix.lower() in (".ll", ".bc", ".i") else [first]
    while pending:
        source = pending.pop()
        for name in _INCLUDE.findall(files[source].removeprefix(b"\xef\xbb\xbf")):
            header = Path(os.path.abspath(source.parent / os.fsdecode(name)))
            if header not in files and header.is_file():
                files[header] = header.read_bytes()
                pending.append(header)
    root = os.path.commonpath([file.parent for file in files])
    return {str(file.relative_to(root)): data for file, data in files.items()}


@dataclass(frozen=True)
class _Search:
    """The task that a worker runs. The first file is the input."""

    files: dict[str, bytes]
    flags: list[str]
    command: list[str] | None = None
    """The compiler and its flags, if the input is not given to the program itself."""
    old_order: str | None = None

    def run(self) -> dict[str, Any]:
        with tempfile.TemporaryDirectory(prefix="passdag-search-") as scratch:
            sources, order = Path(scratch, "sources"), Path(scratch, "order")
            for name, data in self.files.items():
                (sources / name).parent.mkdir(parents=True, exist_ok=True)
                (sources / name).write_bytes(data)
            source = sources / next(iter(self.files))
            if self.old_order is not None:
                order.write_text(self.old_order, encoding="utf-8")
            subject = [] if self.command is None else ["--", *self.command]
            try:
                flags = ["-q", "--json", *self.flags, *subject]
                output = program.run("search", "-o", order, *flags, source)
            except PassdagError as error:
                raise PassdagError(str(error).replace(f"{sources}{os.sep}", "")) from None
            summary = json.loads(output)
            figures = {key: summary[key] for key in ("size", "start_size", "evaluations")}
            return {"order": order.read_text(encoding="utf-8"), **figures}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m passdag.search",
        description="Search an order for each file, over a Dask cluster.",
    )
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE")
    parser.add_argument(
        "--project", type=Path, metavar="JSON", help="a compile_commands.json, in place of files"
    )
    parser.add_argument(
        "-o", "--output", required=True, type=Path, metavar="DIR", help="gets each FILE.order"
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="default: this machine's cores")
    parser.add_argument("--compiler", choices=["llvm", "gcc"], help="default: llvm")
    parser.add_argument("--time", type=float, metavar="SECONDS", help="for each file")
    parser.add_argument("--evals", type=int, metavar="N", help="for each file")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    parser.add_argument("--cflags", metavar="FLAGS", help="for the C compiler")
    parser.add_argument("--resume", action="store_true", help="skip files that have an order")
    return parser


def _main() -> int:
    parser = _parser()
    options = parser.parse_args()
    if options.project and (options.files or options.cflags or options.compiler):
        parser.error("--project gives the files, their compilers and their flags")
    given = list(_commands(options.project)) if options.project else options.files
    if not given:
        parser.error("there is no file to search")
    files = {Path(os.path.abspath(file)): file for file in given}
    root = os.path.commonpath([file.parent for file in files])
    orders = {
        given: options.output / f"{file.relative_to(root)}.order" for file, given in files.items()
    }
    wanted = [file for file, order in orders.items() if not (options.resume and order.exists())]
    options.output.mkdir(parents=True, exist_ok=True)
    local = {"host": "tcp://127.0.0.1", "dashboard_address": None, "processes": False}
    status = 0

    def old(path: Path) -> str | None:
        return orders[path].read_text(encoding="utf-8") if orders[path].exists() else None

    with Client(options.scheduler) if options.scheduler else Client(**local) as client:
        budget = {"time": options.time, "evals": options.evals, "seed": options.seed}
        if options.project:
            results = search_project(client, options.project, only=wanted, old_order=old, **budget)
        else:
            compiler = options.compiler or "llvm"
            cflags = [f"--cflags={options.cflags}"] if options.cflags else []
            results = search_files(client, wanted, compiler=compiler, arguments=cflags, **budget)
        for result in results:
            if result.error is not None:
                print(f"{result.path}: {result.error}", file=sys.stderr)
                status = 1
                continue
            order = orders[result.path]
            order.parent.mkdir(parents=True, exist_ok=True)
            partial = order.with_suffix(".partial")
            partial.write_text(result.order, encoding="utf-8")
            partial.replace(order)
            print(f"{result.path}: {result.size} bytes, from {result.start_size}", flush=True)
    return status


if __name__ == "__main__":
    try:
        sys.exit(_main())
    except (OSError, PassdagError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
