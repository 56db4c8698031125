"""Each layout that Go's function table has had, in a generated program."""

import pytest

from support import go_table, symbolizing
from support.command import run

FILE = "/src/main.go"


@pytest.mark.parametrize("minor", go_table.MAGICS)
def test_names_lines_and_inlined_calls(tmp_path, minor):
    program = go_table.build(tmp_path, minor)
    answers = run("symbolize", "-afi", "-e", program, "0x401001", "0x401009", "0x401011").stdout
    inlined = [("main.inner", FILE, 5), ("main.outer", FILE, 11)]
    assert symbolizing.parse_answers(answers) == [
        [("main.outer", FILE, 10)],
        inlined if minor >= 16 else [("main.outer", FILE, 5)],
        [("runtime.goexit", FILE, 30)],
    ]
