"""The folders of src use each other along the very edges that docs/architecture.md lists."""

import re

import pytest

from support.command import ROOT

FOLDERS = sorted(path.name for path in ROOT.glob("src/*") if path.is_dir())


def documented_edges():
    rows = re.findall(
        r"^\| `(\w+)/` \|.*\| ?(.*?) ?\|$", (ROOT / "docs/architecture.md").read_text(), re.M
    )
    return {folder: set(re.findall(r"\w+", uses)) for folder, uses in rows}


def used_by(folder):
    used = set()
    for path in (ROOT / "src" / folder).rglob("*.[ch]"):
        for name in re.findall(r'^\s*#\s*include\s*["<](.*)[">]', path.read_text(), re.M):
            assert ".." not in name, path
            if (ROOT / "src" / name).exists():
                used.add(name.split("/")[0])
    return used - {folder}


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_uses_what_is_listed_and_no_more(folder):
    assert used_by(folder) - {"base"} == documented_edges()[folder]


def test_the_edges_go_one_way():
    edges = documented_edges()
    assert sorted(edges) == FOLDERS and not used_by("cli")
    for number, (folder, uses) in enumerate(edges.items()):
        assert uses <= set(list(edges)[:number]), folder
