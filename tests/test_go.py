"""Go programs, with and without their symbols. $GO names another release of the compiler."""

import os
import subprocess

import pytest

from support import programs, symbolizing
from support.command import folded, run, share
from support.programs import SOURCES, tool
from support.symbolizing import functions, ours, sample_addresses


def build(path, *flags, linker_flags=""):
    command = [os.environ.get("GO", "go"), "build", "-o", path, f"-ldflags={linker_flags}"]
    tool(*command, *flags, SOURCES / "inlines.go", cwd=path.parent)
    return path


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return build(tmp_path_factory.mktemp("go") / "whole")


@pytest.fixture(scope="module")
def stripped(whole):
    return build(whole.with_name("stripped"), linker_flags="-s -w")


def go_functions(binary):
    return [function for function in functions(binary) if "." in function.name]


def test_dwarf(whole):
    symbolizing.check_against_llvm(whole)


def check_against_the_runtime(program):
    """The program prints its frames, each as an offset into the function that it is inlined in."""
    printed = subprocess.run([program], capture_output=True, text=True, check=True).stderr
    rows = [line.split() for line in printed.splitlines()]
    expected = [(name, file, int(line)) for _, name, file, line in rows]
    inlined = ["main.(*box).inner", "main.middle"]
    assert [name for name, _, _ in expected[:4]] == ["main.cold", *inlined, "main.outer"]
    questions = [f"main.cold+{rows[0][0]}", f"main.outer+{rows[1][0]}"]
    questions += [f"{name}+{offset}" for offset, name, _, _ in rows[4:]]
    answers = symbolizing.parse_answers(run("symbolize", "-afiC", "-e", program, *questions).stdout)
    assert [frame for frames in answers for frame in frames] == expected


def test_own_table_agrees_with_the_runtime(stripped):
    assert ".symtab" not in tool("readelf", "-S", stripped)
    check_against_the_runtime(stripped)


@pytest.mark.parametrize("linker", ["internal", "bfd", "lld"])
def test_position_independent(tmp_path, linker):
    """A C linker gives the table no section of its own, and lld leaves its pointers zero."""
    flags = "-s -w -linkmode=internal"
    if linker != "internal":
        programs.need(f"ld.{linker}")
        flags = f"-s -w -linkmode=external -extldflags=-fuse-ld={linker}"
    check_against_the_runtime(build(tmp_path / "pie", "-buildmode=pie", linker_flags=flags))


def test_no_section_headers(stripped, tmp_path):
    tool("llvm-objcopy", "--strip-sections", stripped, tmp_path / "bare")
    check_against_the_runtime(tmp_path / "bare")


def test_own_table_agrees_with_dwarf(whole, tmp_path):
    tool("llvm-objcopy", "--strip-all", whole, tmp_path / "stripped")
    addresses = sample_addresses(go_functions(whole), 5000)
    pairs = zip(ours(tmp_path / "stripped", addresses), symbolizing.theirs(whole, addresses))
    # Newer releases write no DWARF for some wrappers.
    wrong = [(a, b) for a, b in pairs if b[0].line and [f[1:] for f in a] != [f[1:] for f in b]]
    assert len(wrong) <= 5, (len(wrong), wrong[:3])


@pytest.mark.parametrize("kind", ["whole", "stripped"])
def test_profile(request, kind):
    program = request.getfixturevalue(kind)
    stacks = folded(programs.record(program.parent, program, "spin"))
    calls = ";runtime.main;main.main;main.outer;main.middle;main.(*box).inner"
    assert share(stacks, lambda stack: stack.endswith(f"{calls};main.cold")) > 0.7
