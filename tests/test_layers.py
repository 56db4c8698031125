"""The flow between the folders of src goes one way, and the command uses only the public API."""

import re

import pytest

from support.command import ROOT

# Each may use itself and those before it.
FLOW = "base dwarf binary input record machine unwind pt stacktrace profile output api".split()


@pytest.mark.parametrize("folder", sorted(p.name for p in ROOT.glob("src/*") if p.is_dir()))
def test_includes(folder):
    allowed = ["cli"] if folder == "cli" else FLOW[: FLOW.index(folder) + 1]
    sources = list((ROOT / "src" / folder).rglob("*.[ch]"))
    assert sources
    for path in sources:
        for name in re.findall(r'^\s*#\s*include\s*["<](.*)[">]', path.read_text(), re.M):
            assert ".." not in name, path
            assert name.split("/")[0] in allowed or not (ROOT / "src" / name).exists(), path
