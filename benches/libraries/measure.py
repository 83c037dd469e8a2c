#!/usr/bin/env python3
"""Build cglm and Eigen with and without a plugin for clang, and compare the two builds.

Both libraries have their intrinsics turned off. Each function whose machine code differs is checked
bit for bit and timed, also on its own output. Exits with 1 if any result differs.
"""

import argparse
import json
import re
import resource
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import geometric_mean

HERE = Path(__file__).resolve().parent
MODES = ["apart", "repeated", "swapped", "in place"]
SIDES = ["peer", "ours"]
# The argument for each of cglm's types that is not an array of numbers.
SCALARS = {
    "float": "0.37f",
    "int": "1",
    "size_t": "2",
    "uint32_t": "3",
    "glm_euler_seq": "36",
    "mat4*__restrict[]": "(long)&P(1)",
}
RESULTS = {"void": "void", "float": "float", "bool": "char"}


@dataclass
class Function:
    """How to call one function."""

    name: str
    result: str
    parameters: list[str]
    element_size: int


@dataclass
class Library:
    """A source file, the command that compiles it, and the functions that it exports."""

    source: Path
    command: list[str]
    functions: list[Function]


@dataclass
class Report:
    """Each pair has the figure without the plugin, then the one with it."""

    functions: int
    compile_s: list[float]
    code_bytes: list[int]
    ns: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    wrong: list[str] = field(default_factory=list)


def run(*words: object) -> str:
    """Run a command and return its output."""
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"measure.py: {words[0]} failed ({done.returncode}):\n{done.stderr[-2000:]}")
    return done.stdout


def cglm(work: Path) -> Library:
    """Export each inline function of the headers, as cglm's own compiled library does."""
    features = ["SSE", "SSE2", "SSE3", "SSE4_1", "SSE4_2", "AVX"]
    command = ["clang-22", *(f"-U__{name}__" for name in features)]
    source, lines, functions = work / "cglm.c", ["#include <cglm/cglm.h>"], []
    source.write_text(lines[0])
    text = run(*command, "-E", "-P", source).replace("_Bool", "bool")
    pattern = r"always_inline\)\)\s+(\w+)\s+(glm_\w+)\(([^)]*)\)\s*\{"
    for result, name, signature in re.findall(pattern, text):
        declared = [re.findall(r"[a-zA-Z_]\w*", each) for each in signature.split(",")]
        names = ", ".join(words[-1] for words in declared if len(words) > 1)
        lines.append(f"{result} use_{name}({signature}) {{ return {name}({names}); }}")
        types = [re.sub(r"\b\w+\s*(?=\[|$)|const|\s", "", each) for each in signature.split(",")]
        functions.append(Function(f"use_{name}", RESULTS.get(result, "int"), types, 4))
    source.write_text("\n".join(lines))
    return Library(source, command, functions)


def eigen(_work: Path) -> Library:
    """Find the functions that eigen.cpp defines."""
    command = ["clang++-22", "-isystem/usr/include/eigen3", "-DEIGEN_DONT_VECTORIZE", "-DNDEBUG"]
    source = HERE / "eigen.cpp"
    pattern = r"void (use_\w+)\(const (\w+) &a, const (\w+) &b, (\w+) &out\)"
    functions = [
        Function(name, "void", types, 4 if name.endswith("float") else 8)
        for name, *types in re.findall(pattern, run(*command, "-E", "-P", source))
    ]
    return Library(source, command, functions)


def cpu_seconds(*words: object) -> float:
    """Run a command and return its CPU time."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    run(*words)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def machine_code(obj: Path) -> dict[str, str]:
    """The instructions of each function, without the numbers of its constants."""
    text = run("objdump", "-dr", "--no-show-raw-insn", obj).split("Disassembly of section")
    found = (re.search(r"<(\S+)>:\n(.*)", section, re.DOTALL) for section in text)
    return {each[1]: re.sub(r"\.L\S+", "", each[2]).strip() for each in found if each}


def changed(objects: list[Path]) -> set[str]:
    """The functions whose code differs, and those that call them."""
    peer, ours = map(machine_code, objects)
    names = {name for name, code in peer.items() if ours.get(name) != code}
    while more := {
        name for name in peer.keys() - names if names & set(re.findall(r"\w+", peer[name]))
    }:
        names |= more
    return names


def entry(function: Function) -> str:
    """The function as driver.c wants it."""
    arrays = [each for each in function.parameters if each not in SCALARS]
    numbers = iter(range(len(arrays)))
    arguments = [SCALARS.get(each) or f"P({next(numbers)})" for each in function.parameters]
    types = [
        "void *" if each not in SCALARS else "float" if each == "float" else "long"
        for each in function.parameters
    ]
    pair = f"{arrays.index(arrays[-1])}, {len(arrays) - 1}" if arrays else "0, 0"
    call = f"({', '.join(types)}), ({', '.join(arguments)})"
    return f"X({function.name}, {function.result}, {call}, {function.element_size}, {pair})"


def link(functions: list[Function], objects: list[Path], work: Path) -> Path:
    """Build the driver, with each side's symbols renamed."""
    for side, obj in zip(SIDES, objects, strict=True):
        symbols = {line.split()[-1] for line in run("nm", "--defined-only", obj).splitlines()}
        (work / "names").write_text("".join(f"{name} {side}_{name}\n" for name in symbols))
        aligned = ["--set-section-alignment", ".text*=256"]
        run("objcopy", "--redefine-syms", work / "names", *aligned, obj)
    main, entries = work / "main.c", " ".join(map(entry, functions))
    main.write_text(f'#define FUNCTIONS {entries}\n#include "driver.c"\n')
    run("gcc", "-O1", f"-I{HERE}", main, *objects, "-lstdc++", "-lm", "-o", work / "driver")
    return work / "driver"


def measure(library: Library, args: argparse.Namespace, work: Path) -> Report:
    """Compile, check and time one library."""
    objects = [work / f"{side}.o" for side in SIDES]
    flags = ["-O3", *args.cflags.split(), "-w", "-ffunction-sections", "-c", library.source]
    plugins = [[], [f"-fpass-plugin={args.plugin}"]]
    commands = [
        [*library.command, *flags, *plugin, "-o", obj]
        for plugin, obj in zip(plugins, objects, strict=True)
    ]
    times = [[cpu_seconds(*command) for command in commands] for _ in range(args.compilations)]
    sizes = [
        sum(map(int, re.findall(r"^\.(?:text|rodata)\S*\s+(\d+)", run("size", "-A", obj), re.M)))
        for obj in objects
    ]
    report = Report(len(library.functions), list(map(min, zip(*times, strict=True))), sizes)
    names = changed(objects)
    functions = [function for function in library.functions if function.name in names]
    driver = link(functions, objects, work)
    for _ in range(args.passes):
        for line in run(driver, args.rounds).splitlines():
            name, mode, same, *figures = line.removeprefix("use_").split()
            best = report.ns.setdefault(name, {}).setdefault(MODES[int(mode)], [float("inf")] * 2)
            best[:] = map(min, best, map(float, figures))
            if same == "0" and name not in report.wrong:
                report.wrong.append(name)
    return report


def show(name: str, report: Report) -> None:
    """Print the speed-up of each changed function, and the totals."""
    print(f"{name:32}{'ns':>9}", *(f"{mode:>9}" for mode in MODES))
    ratios = {
        function: [peer / ours for peer, ours in modes.values()]
        for function, modes in report.ns.items()
    }
    for function, each in ratios.items():
        own = report.ns[function][MODES[0]][1]
        print(f"{function:32}{own:9.2f}", *(f"{ratio:9.2f}" for ratio in each))
    print(f"{len(ratios)} of {report.functions} functions changed")
    if ratios:
        mean = geometric_mean(each[0] for each in ratios.values())
        print(f"speed-up {mean:.2f} in the mean, {min(map(min, ratios.values())):.2f} at worst")
    for label, (peer, ours) in ("seconds", report.compile_s), ("bytes", report.code_bytes):
        print(
            f"{label}: {peer:.6g} without the plugin, {ours:.6g} with it ({ours / peer - 1:+.0%})"
        )


def main() -> int:
    """Measure the libraries."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plugin", type=Path)
    parser.add_argument("--only", choices=["cglm", "eigen"])
    parser.add_argument("--cflags", default="-march=x86-64-v3")
    parser.add_argument("--compilations", type=int, default=2, help="timed builds of each side")
    parser.add_argument("--passes", type=int, default=5, help="timing sweeps over the functions")
    parser.add_argument("--rounds", type=int, default=60, help="bursts per function and sweep")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    reports = {}
    for library in cglm, eigen:
        if args.only in (None, library.__name__):
            with tempfile.TemporaryDirectory() as work:
                reports[library.__name__] = measure(library(Path(work)), args, Path(work))
    if args.json:
        print(json.dumps(reports, indent=1, default=asdict))
    for name, report in reports.items():
        if not args.json:
            show(name, report)
        for function in report.wrong:
            print(f"{name}: {function}: the results differ", file=sys.stderr)
    return int(any(report.wrong for report in reports.values()))


if __name__ == "__main__":
    sys.exit(main())
