"""Go programs, with and without their symbols. $GO names another release of the compiler."""

import os
import platform
import re
import subprocess

import pytest

from support import programs, pt, symbolizing
from support.command import folded, run, share
from support.programs import SOURCES, tool
from support.pt_fixtures import bare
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


@pytest.mark.skipif(platform.machine() != "x86_64", reason="Intel PT traces x86 code")
def test_a_trace_keeps_the_whole_name(whole, tmp_path):
    code = tool("objdump", "--disassemble=main.cold", "--no-show-raw-insn", whole)
    steps = [pt.Step("I", int(re.search(r"(\w+):\s+ret", code)[1], 16))]
    images = pt.images_of(whole)
    trace = bare(tmp_path, images, pt.encode(tmp_path, steps, images))
    assert "main.cold" in run("trace", *trace).stdout


# One function of 16 bytes, whose second half is an inlined call, made on the line before.
TABLE = """
    .text; .globl _start
    _start: .zero 16
    .section .gopclntab, "a"
    table: .long {magic}; .byte 0, 0, 1, 8; .quad 1, 1 {text}
    .quad names - table, units - table, files - table, programs - table, index - table
    names: .asciz "main.outer"
    inner: .asciz "main.inner"
    units: .long 0
    files: .asciz "/main.go"
    programs: .byte 0
    zero: .byte 2, 16, 0
    lines: .byte 22, 8, 2, 8, 0
    calls: .byte 0, 8, 2, 8, 0
    .balign 8
    index: {field} {start}, function - index, {start} + 16
    function: {field} {start}
    .long 0, 0, 0, zero - programs, zero - programs, lines - programs, 3, 0 {first_line}
    .byte 0, 0, 0, 4; .long 0, 0, calls - programs; .balign {alignment}
    {field} 0, 0, 0, {tree}
    .section .rodata
    tree: .long {call}
    .data; .balign 8
    .quad table, names; .zero 20 * 8; .quad _start; .zero ({data_word} - 23) * 8; .quad tree
"""
OFFSETS = {"field": ".long", "start": 0, "tree": 0, "alignment": 4}
LONG_CALL = {"call": "-1, 0, 10, inner - names, 4", "first_line": "", "data_word": 38}
SHORT_CALL = {"call": "0, inner - names, 4, 9", "first_line": ", 9", "data_word": 40}
ADDRESSES = {"field": ".quad", "start": "_start", "tree": "tree", "alignment": 8}
LAYOUTS = {
    "1.16": {"magic": 0xFFFFFFFA, "text": "", **ADDRESSES, **LONG_CALL},
    "1.18": {"magic": 0xFFFFFFF0, "text": ", _start", **OFFSETS, **LONG_CALL},
    "1.20": {"magic": 0xFFFFFFF1, "text": ", _start", **OFFSETS, **SHORT_CALL},
    "1.26": {"magic": 0xFFFFFFF1, "text": ", 0", **OFFSETS, **SHORT_CALL},
}


@pytest.mark.parametrize("release", LAYOUTS)
def test_layouts_of_other_releases(tmp_path, release):
    (tmp_path / "table.s").write_text(TABLE.format(**LAYOUTS[release]))
    program = programs.build(tmp_path, tmp_path / "table.s", "-nostdlib", "-static", "-s")
    answers = run("symbolize", "-afi", "-e", program, "main.outer+7", "main.outer+8").stdout
    outer, inner = ("main.outer", "/main.go", 10), ("main.inner", "/main.go", 11)
    assert symbolizing.parse_answers(answers) == [[outer], [inner, outer]]


def test_inlined_calls_past_the_limit(tmp_path):
    """The call is made from inside itself."""
    layout = {**LAYOUTS["1.20"], "call": "0, inner - names, 8, 9"}
    (tmp_path / "table.s").write_text(TABLE.format(**layout))
    program = programs.build(tmp_path, tmp_path / "table.s", "-nostdlib", "-static", "-s")
    result = run("symbolize", "-afi", "-e", program, "main.outer+8", "main.outer+9")
    frames = [("main.inner", "/main.go", 11)] * 255 + [("main.outer", None, 0)]
    assert symbolizing.parse_answers(result.stdout) == [frames] * 2
    assert result.stderr.count(f"{program}: inlined calls at an address pass the limit of 256") == 1
