import json
import os
import signal
import subprocess
import sys
import time

import pytest
from distributed import Client, LocalCluster

from passdag import program
from passdag.search import search_files

SOURCE = """#include "../limits of é.h"
int count(const char *text) {
    int words = 0;
    for (int i = 0; i < LIMIT && text[i]; i++) words += text[i] == ' ' ? %d : text[i] > 'z';
    return words;
}
"""
FLAGS = ["--cflags=-Oz", "--no-trim"]


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "limits of é.h").write_text("#define LIMIT 99\n")
    for number in range(4):
        (tmp_path / str(number)).mkdir()
        (tmp_path / str(number) / "unit.c").write_text(SOURCE % (number + 2))
    return sorted(tmp_path.glob("*/unit.c"))


def size_with(source, order):
    built = source.with_suffix(".o")
    program.run(source, "--cflags=-Oz", "-p", f"@{order}", "-o", built)
    text, data = subprocess.check_output(["size", built], text=True).splitlines()[1].split()[:2]
    return int(text) + int(data)


def test_a_worker_is_killed_midway_and_every_file_is_searched(corpus, tmp_path):
    broken = tmp_path / "broken.ll"
    broken.write_text("define nonsense\n")
    # The first search to get here names its Dask worker, and waits to be killed with it.
    gate = tmp_path / "gate.sh"
    gate.write_text(
        f"mkdir '{tmp_path}/first' || exit 0\n"
        f"echo $1 $(cut -d' ' -f4 /proc/$1/stat) > '{tmp_path}/first/new'\n"
        f"mv '{tmp_path}/first/new' '{tmp_path}/victims'\n"
        f"while kill -0 $1; do sleep 0.1; done\n"
    )
    arguments = [*FLAGS, "--test", f"sh '{gate}' $PPID"]
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client:
        workers = set(client.run(os.getpid).values())
        files = [tmp_path / "missing.c", *corpus, broken]
        results = search_files(client, files, evals=8, arguments=arguments)
        found = [next(results), next(results)]
        deadline = time.monotonic() + 120
        while not (tmp_path / "victims").exists():
            assert time.monotonic() < deadline
            time.sleep(0.05)
        search, worker = map(int, (tmp_path / "victims").read_text().split())
        assert worker in workers
        os.kill(worker, signal.SIGKILL)
        os.kill(search, signal.SIGTERM)
        found += results

    assert sorted(result.path for result in found) == sorted(files)
    by_path = {result.path: result for result in found}
    assert "cannot read" in by_path[files[0]].error
    assert "broken.ll:1" in by_path[broken].error
    for source in corpus:
        result = by_path[source]
        assert (result.error, result.evaluations) == (None, 8)
        source.with_suffix(".order").write_text(result.order)
        assert size_with(source, source.with_suffix(".order")) == result.size <= result.start_size


def test_the_command_keeps_files_of_one_name_apart_and_resumes(corpus, tmp_path):
    def run(*flags):
        command = [sys.executable, "-m", "passdag.search", *corpus[:2], "-o", tmp_path / "out"]
        return subprocess.check_output([*command, "--evals=0", "--cflags=-Oz", *flags], text=True)

    printed = run()
    for number, source in enumerate(corpus[:2]):
        size = size_with(source, tmp_path / f"out/{number}/unit.c.order")
        assert f"{source}: {size} bytes" in printed
    (tmp_path / "out/1/unit.c.order").unlink()
    assert [line.split(":")[0] for line in run("--resume").splitlines()] == [str(corpus[1])]


def test_a_project_is_searched_with_its_own_commands(corpus, tmp_path):
    command = "clang-22 -Oz -DUNUSED -MD -c unit.c -o unit.o"
    entries = [{"directory": str(it.parent), "file": it.name, "command": command} for it in corpus]
    (tmp_path / "db.json").write_text(json.dumps(entries[:2]))
    search = [sys.executable, "-m", "passdag.search", "--project", tmp_path / "db.json"]
    printed = subprocess.check_output([*search, "--evals=0", "-o", tmp_path / "out"], text=True)
    for source in corpus[:2]:
        build = ["clang-22", "-Oz", "-DUNUSED", "-c", source, "-o", tmp_path / "a.o"]
        program.run("cc", "--orders", tmp_path / "out", "--", *build)
        table = subprocess.check_output(["size", tmp_path / "a.o"], text=True)
        assert f"{source}: {table.splitlines()[1].split()[0]} bytes" in printed
        assert (tmp_path / "out" / source.parent.name / "unit.c.order").exists()
