"""Finding binaries and their debug files."""

import os
import re
import struct
import zlib

import pytest
from support import programs
from support.command import folded, run, share
from support.finding import (
    FROM_DWARF,
    FROM_SYMBOLS,
    IMPOSTORS,
    by_id,
    debug_file,
    is_unnamed,
    one_sample,
    only_stack,
    place,
    stacks_and_warnings,
    stripped,
)
from support.programs import build, tool

PATH = "/opt/my app/bin/prog"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="module")
def others(tmp_path_factory):
    """Builds of chain.c with other names or no build id."""
    folder = tmp_path_factory.mktemp("others")
    no_id = "-Wl,--build-id=none"
    flags = {
        "impostor": IMPOSTORS,
        "no_id": [no_id],
        "no_id_impostor": [no_id, *IMPOSTORS, "-falign-functions=256"],
    }
    return {name: build(folder, "chain.c", "-O2", "-g", *flags[name], name=name) for name in flags}


@pytest.fixture
def recording(chain, tmp_path):
    return one_sample(chain, tmp_path / "perf.data", PATH)


def under(root, path):
    return root / str(path).lstrip("/")


def linked(program, target, debug):
    return stripped(program, target, f"--add-gnu-debuglink={debug}")


@pytest.mark.parametrize(
    "where",
    [
        "/usr/lib/debug/{id}.debug",
        "{path}.debug",
        "/usr/lib/debug/{path}.debug",
        "/usr/lib/debug/{path}",
        "{path}.symbols",
    ],
)
def test_debug_file_under_a_sysroot(chain, others, recording, tmp_path, where):
    root = tmp_path / "root"
    stripped(chain, under(root, PATH))
    debug = under(root, where.format(id=by_id(chain), path=PATH))
    debug_file(others["impostor"], debug)
    assert is_unnamed(only_stack(recording, "--sysroot", root))
    debug_file(chain, debug)
    assert only_stack(recording, "--sysroot", root) == FROM_DWARF


def test_ways_to_give_a_sysroot(chain, recording, tmp_path):
    place(chain, under(tmp_path, PATH))
    assert is_unnamed(only_stack(recording))
    assert only_stack(recording, "--symfs", f"{tmp_path}/") == FROM_DWARF
    assert only_stack(recording, env={"SYSROOT": tmp_path}) == FROM_DWARF


def test_a_sysroot_hides_this_machines_file(others, tmp_path):
    recording = one_sample(others["no_id"], tmp_path / "perf.data", others["no_id"], False)
    assert only_stack(recording) == FROM_DWARF
    assert is_unnamed(only_stack(recording, "--sysroot", tmp_path))


@pytest.mark.parametrize("option", ["--sysroot", "--search"])
def test_a_mistyped_folder_is_pointed_out(recording, tmp_path, option):
    _, warnings = stacks_and_warnings(recording, option, tmp_path / "nowhere")
    assert warnings == [f"unspool: warning: {tmp_path}/nowhere: No such file or directory"]


@pytest.mark.parametrize("folder", ["{bin}", "{bin}/.debug", "/usr/lib/debug/{bin}"])
def test_debug_link(others, tmp_path, folder):
    program, root = others["no_id"], tmp_path / "root"
    debug = debug_file(program, under(root, folder.format(bin=os.path.dirname(PATH))) / "x.dbg")
    linked(program, under(root, PATH), debug)
    recording = one_sample(program, tmp_path / "perf.data", PATH, False)
    assert only_stack(recording, "--sysroot", root) == FROM_DWARF


@pytest.mark.parametrize("name", ["x.dbg", "prog.debug"])
def test_debug_link_with_the_wrong_checksum(chain, tmp_path, name):
    debug = debug_file(chain, tmp_path / name)
    program = linked(chain, tmp_path / "prog", debug)
    debug_file(chain, debug, "--redefine-sym", "leaf=impostor")
    stacks, warnings = stacks_and_warnings(one_sample(chain, tmp_path / "perf.data", program))
    assert all(map(is_unnamed, stacks))
    assert len(warnings) == 1 and f"{debug} does not have the checksum" in warnings[0]


def test_debug_link_to_a_file_of_the_same_name(chain, tmp_path):
    program = linked(chain, tmp_path / "prog", debug_file(chain, tmp_path / ".debug/prog"))
    recording = one_sample(chain, tmp_path / "perf.data", program)
    assert stacks_and_warnings(recording) == ({FROM_DWARF: 1}, [])


def test_chain_of_debug_links(others, tmp_path):
    program = others["no_id"]
    last = debug_file(program, tmp_path / ".debug/last.dbg")
    middle = tmp_path / ".debug/middle.dbg"
    tool("objcopy", "--strip-debug", f"--add-gnu-debuglink={last}", last, middle)
    path = linked(program, tmp_path / "prog", middle)
    recording = one_sample(program, tmp_path / "perf.data", path, False)
    assert only_stack(recording) == FROM_DWARF
    last.unlink()
    assert only_stack(recording) == FROM_SYMBOLS


def with_checksum(data, wanted):
    """Appends the four bytes that give `data` that CRC-32."""
    state = wanted ^ 0xFFFFFFFF
    for _ in range(32):
        state = (state << 1 ^ 0x1DB710641 if state >> 31 else state << 1) & 0xFFFFFFFF
    data += struct.pack("<I", state ^ zlib.crc32(data) ^ 0xFFFFFFFF)
    assert zlib.crc32(data) == wanted
    return data


def test_debug_links_that_loop(others, tmp_path):
    program = others["no_id"]
    for name, target in [("prog", "a"), ("a", "b"), ("b", "a")]:
        (tmp_path / "link").write_bytes(target.encode() + bytes(3) + struct.pack("<I", 0x5A5A5A5A))
        strip = "--strip-all" if name == "prog" else "--strip-debug"
        file = tmp_path / name
        tool("objcopy", strip, f"--add-section=.gnu_debuglink={tmp_path}/link", program, file)
        file.write_bytes(with_checksum(file.read_bytes(), 0x5A5A5A5A))
    recording = one_sample(program, tmp_path / "perf.data", tmp_path / "prog", False)
    assert stacks_and_warnings(recording) == ({FROM_SYMBOLS: 1}, [])


def test_debug_file_with_no_id_and_no_link_has_to_have_the_same_layout(others, tmp_path):
    path = stripped(others["no_id"], tmp_path / "prog")
    recording = one_sample(others["no_id"], tmp_path / "perf.data", path, False)
    debug_file(others["no_id_impostor"], tmp_path / "prog.debug")
    assert is_unnamed(only_stack(recording))
    debug_file(others["no_id"], tmp_path / "prog.debug")
    assert only_stack(recording) == FROM_DWARF


def test_mini_debug_info_adds_to_the_dynamic_symbols(tmp_path):
    export = "-Wl,--export-dynamic-symbol=outer"
    program = build(tmp_path, "chain.c", "-O2", "-g", export)
    mini = debug_file(program, tmp_path / "mini")
    tool("objcopy", "--strip-debug", "--strip-symbol=outer", mini)
    tool("xz", mini)
    path = stripped(program, tmp_path / "prog", f"--add-section=.gnu_debugdata={mini}.xz")
    recording = one_sample(program, tmp_path / "perf.data", path)
    assert only_stack(recording) == FROM_SYMBOLS
    debug_file(program, tmp_path / "prog.debug")
    assert only_stack(recording) == FROM_DWARF


def test_real_stacks_through_a_compressed_debug_file(chain, tmp_path):
    debug = debug_file(chain, tmp_path / ".debug/prog.dbg", "--compress-debug-sections")
    stacks = folded(programs.record(tmp_path, linked(chain, tmp_path / "prog", debug)))
    assert share(stacks, lambda s: re.match("prog;_start;.*;main;outer;middle;leaf;step", s)) > 0.9


def test_perfs_own_cache_outlives_a_rebuild(chain, others, recording, tmp_path):
    program = stripped(chain, tmp_path / "prog")
    recording = one_sample(chain, tmp_path / "perf.data", program)
    programs.need("perf")
    tool("perf", "buildid-cache", "--add", program)
    program.unlink()
    place(others["impostor"], program)
    assert all(map(is_unnamed, folded(recording)))
    assert stacks_and_warnings(recording)[1] == []
    debug_file(chain, tmp_path / "home/.debug" / by_id(chain) / "debug")
    assert only_stack(recording) == FROM_DWARF


def test_old_or_moved_cache(chain, recording, home, tmp_path):
    place(chain, tmp_path / "cache" / by_id(chain) / "elf")
    assert only_stack(recording, env={"PERF_BUILDID_DIR": tmp_path / "cache"}) == FROM_DWARF
    place(chain, home / ".debug" / by_id(chain))
    assert only_stack(recording) == FROM_DWARF


def test_search_by_build_id_whatever_the_names(chain, others, recording, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    place(others["impostor"], first / "prog")
    stripped(chain, first / "a/b/c/renamed")
    debug_file(chain, second / ".hidden/anything")
    os.mkfifo(first / "fifo")
    (first / "loop").symlink_to(first)
    (first / "empty").touch()
    (first / "cut").write_bytes(chain.read_bytes()[:70])
    assert only_stack(recording, "--search", first, "--search", second) == FROM_DWARF


@pytest.mark.parametrize("stripper", ["objcopy", "eu-strip"])
@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_a_debug_file_alone_gives_names(tmp_path, stripper, linker):
    programs.need(f"ld.{linker}")
    program = build(tmp_path, "chain.c", "-O2", "-g", f"-fuse-ld={linker}", "-Wl,--build-id")
    debug = debug_file(program, tmp_path / "found/x")
    if stripper == "eu-strip":
        tool("eu-strip", "-f", debug, "-o", tmp_path / "unused", program)
    recording = one_sample(program, tmp_path / "perf.data", PATH)
    assert only_stack(recording, "--search", debug.parent) == FROM_DWARF


def test_search_by_name_prefers_the_same_folders(others, tmp_path):
    recording = one_sample(others["no_id"], tmp_path / "perf.data", PATH, False)
    place(others["no_id_impostor"], tmp_path / "all/a/lib/prog")
    stripped(others["no_id"], tmp_path / "all/b/bin/prog")
    debug_file(others["no_id"], tmp_path / "all/c/prog.debug")
    assert only_stack(recording, "--search", tmp_path / "all") == FROM_DWARF


def test_search_never_takes_a_namesake_with_another_id(others, recording, tmp_path):
    place(others["impostor"], tmp_path / "all/prog")
    assert is_unnamed(only_stack(recording, "--search", tmp_path / "all"))


@pytest.mark.parametrize("kind", ["fifo", "folder", "text"])
def test_what_is_no_binary_is_passed_over(chain, tmp_path, kind):
    make = {"fifo": os.mkfifo, "folder": os.mkdir, "text": lambda path: path.write_text("hello")}
    make[kind](tmp_path / "prog")
    make[kind](tmp_path / "other.debug")
    for path in [tmp_path / "prog", stripped(chain, tmp_path / "other")]:
        assert is_unnamed(only_stack(one_sample(chain, tmp_path / "perf.data", path)))


def test_debug_file_turns_up_after_packing(chain, others, tmp_path):
    program, packed = stripped(chain, tmp_path / "bin/prog"), tmp_path / "packed"
    run("pack", one_sample(chain, tmp_path / "perf.data", str(program)), "-o", packed)
    place(others["impostor"], program)
    stacks, warnings = stacks_and_warnings(packed)
    assert all(map(is_unnamed, stacks)) and not warnings
    debug_file(chain, tmp_path / "debug/any name")
    assert only_stack(packed, "--search", tmp_path / "debug") == FROM_DWARF
