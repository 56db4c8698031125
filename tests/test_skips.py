"""What becomes of a test that lacks a tool, seen in a small suite of its own."""

import os
import re
import subprocess
import sys

import pytest

from support.command import ROOT

SUITE = """
import pytest
from support import programs

@pytest.fixture
def tool():
    programs.need("./tool")

@pytest.fixture
def ends_badly():
    yield
    assert False

def test_plain():
    pass

def test_tool():
    programs.need("./tool")

def test_fixture(tool):
    pass

def test_extra():
    programs.need_extra("./extra")
"""


def outcome(folder, *options, more=""):
    (folder / "test_it.py").write_text(SUITE + more)
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    env["PYTHONPATH"] = str(ROOT / "tests")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "support.skips", *options]
    output = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True).stdout
    return re.search(r"^(\d.*) in \d", output, re.M)[1], output


def test_a_skip_names_what_is_missing(tmp_path):
    counts, output = outcome(tmp_path)
    assert counts == "1 passed, 3 skipped"
    assert " 2 ./tool is missing; `make test-all` installs it" in output


def test_what_was_to_be_installed_has_to_be_there(tmp_path):
    counts, output = outcome(tmp_path, "--fail-if-missing")
    assert counts == "1 failed, 1 passed, 1 skipped, 1 error" and "./tool is missing" in output


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_a_second_run_has_only_what_did_not_pass(tmp_path, workers):
    more = "def test_end(ends_badly):\n    pass\n"
    outcome(tmp_path, "--passed=list", workers, more=more)
    assert (tmp_path / "list").read_text() == "test_it.py::test_plain\n"
    (tmp_path / "tool").touch(0o755)
    assert outcome(tmp_path, "--passed=list", workers)[0].startswith("2 passed, 1 skipped")
    assert len((tmp_path / "list").read_text().splitlines()) == 3
