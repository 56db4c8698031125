"""`record --repeat`, and the manual's recipe for CI."""

import os
import re
import signal
import subprocess

import pytest

from support import programs, recorder
from support.command import ROOT, COMMAND, run, run_json

RECORD = ["record", "--no-bpf", "-e", "cpu-clock:u"]


@pytest.fixture(autouse=True)
def need_events():
    recorder.need_events()


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_each_run_has_a_file_and_none_is_replaced(chain, tmp_path):
    (tmp_path / "app-2.data").write_text("mine")
    run(*RECORD, "--repeat", 2, "-o", "app.data", chain, 30, cwd=tmp_path)
    first = (tmp_path / "app-1.data").read_bytes()
    run(*RECORD, "--repeat", 1, "-o", "app.data", chain, 30, cwd=tmp_path)
    assert names_in(tmp_path) == [f"app-{number}.data" for number in [1, 2, 3, 4]]
    assert (tmp_path / "app-1.data").read_bytes() == first
    assert (tmp_path / "app-2.data").read_text() == "mine"
    for number in [1, 3, 4]:
        assert run_json("info", tmp_path / f"app-{number}.data")["samples"] > 0


@pytest.mark.parametrize(
    "output, name", [([], "perf-1.data"), (["-o", "."], "perf-1.data"), (["-o", "./a"], "a-1")]
)
def test_names(tmp_path, output, name):
    run(*RECORD, "--repeat", 1, *output, "true", cwd=tmp_path)
    assert names_in(tmp_path) == [name]


def test_every_run_starts_alike(tmp_path):
    (tmp_path / "input").write_text("the input\n")
    script = "cat; ulimit -n; grep -E 'SigIgn|SigBlk' /proc/self/status"
    with open(tmp_path / "input") as source:
        said = run(*RECORD, "--repeat", 2, "sh", "-c", script, stdin=source, cwd=tmp_path).stdout
    with open(tmp_path / "input") as source:
        assert said == 2 * run(*RECORD, "sh", "-c", script, stdin=source, cwd=tmp_path).stdout


def test_a_run_that_fails_ends_the_series_and_is_set_aside(tmp_path):
    script = "test ! -e perf-2.data.flag || exit 7; touch perf-2.data.flag"
    result = run(*RECORD, "--repeat", 5, "sh", "-c", script, cwd=tmp_path, status=7)
    assert "stopped in run 2 of 5" in result.stderr
    assert names_in(tmp_path) == ["perf-1.data", "perf-2.data.flag", "perf-2.data.incomplete"]
    run("info", tmp_path / "perf-2.data.incomplete")


def test_a_command_that_cannot_run_leaves_nothing(tmp_path):
    run(*RECORD, "--repeat", 3, "./missing", cwd=tmp_path, status=127)
    assert not names_in(tmp_path)


@pytest.mark.parametrize("send, number", [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)])
def test_a_signal_ends_the_series_even_if_the_command_takes_it_well(tmp_path, send, number):
    script = "trap 'exit 0' INT TERM; touch ready; while :; do sleep 0.05; done"
    with recorder.start(*RECORD, "--repeat", 3, "sh", "-c", script, cwd=tmp_path) as process:
        recorder.wait_until(lambda: {"ready", "perf-1.data"} <= set(names_in(tmp_path)))
        send(process.pid, number)
        assert process.wait(60) == 128 + number
    assert names_in(tmp_path) == ["perf-1.data.incomplete", "ready"]


@pytest.mark.parametrize("arguments", ["0 true", "2 -p 1", "2 -o - true", "2 --every 1 -o d true"])
def test_wrong_usage(tmp_path, arguments):
    run(*RECORD, "--repeat", *arguments.split(), cwd=tmp_path, status=2)
    assert not names_in(tmp_path)


def test_the_recipe_for_ci(tmp_path):
    """The margin is for a loaded machine; bench/diff.py measures a close one."""
    recipe = re.search(r"## In CI.*?```sh\n(.*?)```", (ROOT / "docs/diff.md").read_text(), re.S)[1]
    for name, slower in [("main", 0), ("branch", 2000)]:
        (tmp_path / name).mkdir()
        program = programs.build(tmp_path / name, "stages.c", "-O2", f"-DSLOWER={slower}")
        (tmp_path / name / "bench").write_text(f"#!/bin/sh\nexec {program} 20\n")
        (tmp_path / name / "bench").chmod(0o755)
    define = f'unspool() {{ {" ".join(COMMAND)} "$@"; }}\n'
    result = subprocess.run(["sh", "-ec", define + recipe], cwd=tmp_path, capture_output=True)
    # One run that the machine held up for long can leave even this rise unproven.
    is_unproven = result.returncode == 1 and b"more in every run after" in result.stderr
    assert result.returncode == 3 or is_unproven, result.stderr
    written = (tmp_path / "changes.md").read_text()
    assert "8 runs, runs/branch-1.data to runs/branch-8.data" in written and "`render`" in written
