"""Each fuzz target gets through the inputs that once broke it, and a few sound ones."""

import pytest

from support import programs
from support.command import BUILD, ROOT, RUNNER
from support.perf_data import PerfData

TARGETS = "perf packed sysprof pmclog folded trace binary dwarf unwind names".split()


@pytest.mark.parametrize("target", TARGETS)
def test_replay(target, chain, tmp_path):
    data = PerfData()
    data.sample(7, data.map_program(chain, 7)["leaf"])
    (tmp_path / "folded").write_text("app;main 3\n")
    inputs = [chain, data.write(tmp_path / "perf"), tmp_path / "folded"]
    inputs += [*ROOT.glob("tests/stored/*"), *ROOT.glob(f"fuzz/regressions/{target}/*")]
    replayed = programs.tool(*RUNNER, BUILD / f"fuzz/fuzz_{target}", *inputs)
    assert replayed.splitlines() == list(map(str, inputs))
