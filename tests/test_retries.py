"""Which failures scripts/run-tests tries again, seen in small suites of their own."""

import os
import subprocess
import sys

import pytest
from support import programs
from support.command import ROOT

# Each test notes its tries in a file, and `perf` is a script that does nothing.
PRELUDE = """
import pathlib, subprocess, pytest

def is_first_try(name="tries"):
    with open(name, "a") as tries:
        tries.write("x")
    return pathlib.Path(name).read_text() == "x"

def record():
    subprocess.run(["./perf", "record"], check=True)

@pytest.fixture(scope="session")
def shared():
    record()
"""
FLAKY = "    assert not is_first_try()\n"
RECORDS = "def test_a():\n    record()\n"
SHARES = "def test_first(shared):\n    pass\n"
FAULTS = {
    "address,undefined": ["heap", "overflow", "leak"],
    "undefined": ["overflow"],
}


def outcome(folder, source, *options):
    """Whether the suite passes, and how often its flaky test was tried."""
    (folder / "perf").write_text("#!/bin/sh\n")
    (folder / "perf").chmod(0o755)
    (folder / "test_it.py").write_text(PRELUDE + source)
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    env.update(PYTHON=sys.executable, PYTHONPATH=str(ROOT / "tests"))
    command = [ROOT / "scripts/run-tests", "-p", "support.retries", *options]
    result = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    return result.returncode == 0, len((folder / "tries").read_text())


@pytest.mark.parametrize(
    "source, expected",
    [
        (RECORDS + FLAKY, (True, 2)),
        (SHARES + "def test_a(shared):\n" + FLAKY, (True, 2)),
        (
            SHARES + "def test_a(request):\n    request.getfixturevalue('shared')\n" + FLAKY,
            (True, 2),
        ),
        ("@pytest.mark.recording\ndef test_a():\n" + FLAKY, (True, 2)),
        (RECORDS + "    is_first_try()\n    assert False\n", (False, 2)),
        (SHARES + "def test_a():\n" + FLAKY, (False, 1)),
        (RECORDS + FLAKY + "def test_b():\n    assert not is_first_try('b')\n", (False, 1)),
    ],
    ids=["itself", "fixture", "late_fixture", "marked", "twice", "no_recording", "one_of_each"],
)
def test_only_tests_that_record_are_tried_again(tmp_path, source, expected):
    assert outcome(tmp_path, source) == expected


@pytest.mark.parametrize("start, expected", [(RECORDS, (True, 2)), ("def test_a():\n", (False, 1))])
def test_with_workers(tmp_path, start, expected):
    assert outcome(tmp_path, start + FLAKY, "-n1") == expected


@pytest.mark.parametrize("kinds, fault", [(k, f) for k, faults in FAULTS.items() for f in faults])
def test_a_sanitizers_report_fails_for_good_though_the_test_ignores_it(tmp_path, kinds, fault):
    programs.build(tmp_path, "faulty.c", f"-fsanitize={kinds}")
    ignored = f"subprocess.run('./faulty {fault} 2>/dev/null | cat', shell=True)"
    assert outcome(tmp_path, f"{RECORDS}    if is_first_try():\n        {ignored}\n") == (False, 1)
