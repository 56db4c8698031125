"""Runs the cmocka programs of tests/unit."""

import subprocess

import pytest

from support.command import BUILD, ROOT, RUNNER


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("tests/unit/test_*.c")))
def test_unit(name):
    result = subprocess.run([*RUNNER, BUILD / "tests" / name], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "[  PASSED  ]" in result.stdout + result.stderr
