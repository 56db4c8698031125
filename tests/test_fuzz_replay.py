"""Each fuzz target gets through the inputs that once broke it, and a few sound ones."""

import runpy

import pytest

from support import programs
from support.command import BUILD, ROOT, RUNNER
from support.perf_data import PerfData

MAKERS = runpy.run_path(str(ROOT / "fuzz/seeds.py"))["MAKERS"]


@pytest.mark.parametrize("target", MAKERS)
def test_replay(target, chain, tmp_path):
    data = PerfData()
    data.sample(7, data.map_program(chain, 7)["leaf"])
    (tmp_path / "folded").write_text("app;main 3\n")
    (tmp_path / "out.perf").write_text("app 15294 cycles:\n\t  400570 leaf (/bin/app)\n")
    sound = [
        tmp_path / "out.perf",
        chain,
        data.write(tmp_path / "perf"),
        tmp_path / "folded",
        *ROOT.glob("tests/stored/**/*.data"),
    ]
    inputs = [*sound, *ROOT.glob(f"fuzz/regressions/{target}/*")]
    for number, path in enumerate(sound):
        if seed := MAKERS[target](path, path.read_bytes()):
            inputs.append(tmp_path / f"seed-{number}")
            inputs[-1].write_bytes(seed)
    replayed = programs.tool(*RUNNER, BUILD / f"fuzz/fuzz_{target}", *inputs)
    assert replayed.splitlines() == list(map(str, inputs))
