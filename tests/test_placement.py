"""Code that was copied to anonymous memory, and the variables that samples touched."""

import re

import pytest
from support import programs
from support.command import folded, run_json, share
from support.finding import attach, running
from support.perf_data import USER, PerfData
from support.programs import build, record

MIB = 1 << 20


def is_whole(stack):
    return re.fullmatch("huge_text;_start;.*;main;outer;middle;leaf;step", stack)


def pad(folder):
    """An object that takes the code after it to the start of a huge page."""
    (folder / "pad.s").write_text('.text\nnop\n.balign 2 << 20\n.section .note.GNU-stack,""\n')
    return build(folder, folder / "pad.s", "-c", name="pad.o")


@pytest.fixture(scope="module", params=["-pie", "-no-pie"])
def huge_text(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("huge_text")
    chain = build(folder, "chain.c", "-O2", "-g", "-c", "-Dmain=unused", name="chain.o")
    flags = ["-O2", "-g", "-D_GNU_SOURCE", request.param, "-Wl,-z,now,-z,max-page-size=0x200000"]
    return build(folder, "huge_text.c", pad(folder), chain, pad(folder), *flags)


@pytest.mark.parametrize("how", ["fixed", "moved", "small"])
def test_text_replaced_while_recording(huge_text, tmp_path, how):
    stacks = folded(record(tmp_path, huge_text, how))
    assert share(stacks, is_whole) > 0.5 and share(stacks, "[anon]") == 0


@pytest.mark.parametrize("stacks", ["dwarf", None])
def test_text_replaced_before_recording(huge_text, tmp_path, stacks):
    with running(huge_text, "fixed", "stay") as pid:
        recording = attach(tmp_path, pid, stacks=stacks)
    assert share(folded(recording), is_whole if stacks else "leaf;step") > 0.8


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    chain = build(folder, "chain.c", "-O2", "-c", "-fPIC", "-Dmain=unused", name="chain.o")
    return build(folder, pad(folder), chain, pad(folder), "-shared", name="libhuge.so")


def leaf_after(library, tmp_path, *maps):
    """Each map is a path and a range, counted from the huge page with `leaf`."""
    leaf = programs.symbols(library)["leaf"].address
    (code,) = [s for s in programs.segments(library) if 0 <= leaf - s.address < s.size]
    page, bias = leaf & -2 * MIB, 0x7F0000000000
    data = PerfData()
    for path, start, end in maps:
        offset = page + start - code.address + code.offset
        data.map(7, path, bias + page + start, end - start, offset if path == library else 0)
    data.sample(7, chain=[USER, bias + leaf])
    (stack,) = folded(data.write(tmp_path / "perf.data"))
    return stack.split(";")[-1]


@pytest.mark.parametrize(
    "path", ["//anon", "/anon_hugepage (deleted)", "/mnt/huge/libhugetlbfs.tmp.a1 (deleted)"]
)
def test_a_librarys_text_on_huge_pages(library, tmp_path, path):
    whole, rest = (library, -4096, 2 * MIB + 4096), (library, 2 * MIB, 2 * MIB + 4096)
    assert leaf_after(library, tmp_path, whole, (path, 0, 2 * MIB)) == "leaf"
    assert leaf_after(library, tmp_path, (path, 0, 2 * MIB), rest) == "leaf"


def test_generated_code_where_a_library_was_is_not_named_after_it(library, tmp_path):
    whole = (library, -4096, 2 * MIB + 4096)
    assert leaf_after(library, tmp_path, whole, ("//anon", 0, 65536)).startswith("[anon]+")
    assert leaf_after(library, tmp_path, whole, ("//anon", 0, 64 * MIB)).startswith("[anon]+")


@pytest.mark.parametrize("linker", ["bfd", "lld"])
@pytest.mark.parametrize("case", ["whole", "linked", "listed", "unloaded"])
def test_a_librarys_text_at_any_alignment(tmp_path, linker, case):
    programs.need("ld." + linker)
    flags = ["-O2", "-shared", "-fPIC", "-Dmain=unused", "-falign-functions=8192"]
    library = build(tmp_path, "chain.c", *flags, f"-fuse-ld={linker}", name="libchain.so")
    data, bias = PerfData(), 0x7F0000003000
    if case == "linked":
        data.map_program(build(tmp_path, "resident.c", library), 7)
    (code,) = [segment for segment in programs.segments(library) if segment.is_code]
    start, end = bias + code.address & -4096, bias + code.address + code.size + 4095 & -4096
    leaf = bias + programs.symbols(library)["leaf"].address
    copy = (start, end - start) if case == "whole" else (leaf & -4096, 4096)
    when = {"time": 0} if case == "listed" else {}
    size = copy[0] - start if case == "listed" else end - start
    data.map(7, library, start, size, code.offset & -4096, **when)
    data.map(7, "//anon", *copy, **when)
    data.sample(7, chain=[USER, leaf])
    (stack,) = folded(data.write(tmp_path / "perf.data"))
    assert stack.split(";")[-1].startswith("[anon]+" if case == "unloaded" else "leaf")


@pytest.mark.parametrize(
    "flags",
    ["-pie", "-no-pie", "-fuse-ld=lld", "-fuse-ld=gold", "-fuse-ld=mold", "-mcmodel=medium"],
)
def test_variables(tmp_path, flags):
    if "ld=" in flags:
        programs.need("ld." + flags.split("=")[1])
    if "mcmodel" in flags and programs.tool("uname", "-m").strip() != "x86_64":
        pytest.skip("only x86-64 puts large variables after the zero-filled ones")
    build(tmp_path, "variables.c", "-DPREFIX=lib_", flags, "-shared", "-fPIC", name="libv.so")
    libraries = ["-Wl,--no-as-needed,-rpath,$ORIGIN", "libv.so"]
    program = build(tmp_path, "variables.c", "-DPREFIX=own_", "-DWITH_MAIN", flags, *libraries)
    options = {"event": "page-faults:u", "rate": None, "stacks": None}
    recording = record(tmp_path, program, options=["-d", "-c", 1], **options)
    rows = run_json("report", "--sort", "symbol_daddr", recording)["rows"]
    faults = {row["name"]: row["self_samples"] for row in rows}
    for prefix in ["own_", "lib_"]:
        for name, pages in [("filled", 40), ("zeroed", 200), ("last", 100)]:
            assert faults[prefix + name] == pytest.approx(pages, abs=2)
