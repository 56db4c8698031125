"""Real recordings by perf of programs whose true stacks are known."""

import pytest

from support import known_stacks


@pytest.mark.parametrize("name", known_stacks.CASES)
def test_known_stack(name, tmp_path):
    known_stacks.check(known_stacks.CASES[name], tmp_path)
