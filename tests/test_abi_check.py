"""The check of the ABI lets a library grow, and stops what would break its users."""

import subprocess
import sys

import pytest

from support import programs
from support.command import ROOT

RELEASED = """
    struct unspool_opts { unsigned long size, flags; const char *title; };
    int unspool_call(const struct unspool_opts *opts, int count) { return 0; }
"""
GROWN = RELEASED.replace("*title;", "*title; double later;")


def abi_of(source, folder):
    folder.mkdir()
    (folder / "api.c").write_text(source)
    library = programs.build(folder, folder / "api.c", "-g", "-shared", "-fPIC")
    programs.tool("abidw", "--no-corpus-path", library, "--out-file", folder / "abi")
    return folder / "abi"


@pytest.mark.parametrize(
    "source, is_allowed",
    [
        (RELEASED, True),
        (GROWN + "void unspool_later(void) {}", True),
        (GROWN.replace("size, flags", "flags, size"), False),
        (GROWN.replace("const char *title", "double title"), False),
        (RELEASED.replace("size, flags", "size, middle, flags"), False),
        (RELEASED.replace("const char *title;", ""), False),
        (RELEASED.replace("int count", "long count"), False),
        (RELEASED.replace("unspool_call", "unspool_renamed"), False),
    ],
    ids="same grown swapped retyped inserted shrunk parameter removed".split(),
)
def test_changes(tmp_path, source, is_allowed):
    files = abi_of(RELEASED, tmp_path / "released"), abi_of(source, tmp_path / "current")
    command = [sys.executable, ROOT / "packaging/compare_abi.py", *files]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode == 0) == is_allowed and not result.stderr
