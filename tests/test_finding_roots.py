"""Files below another root or inside a zip, and names that come after packing."""

import functools
import http.server
import os
import re
import struct
import threading
import zipfile

import pytest
from support import programs
from support.command import folded, run, share
from support.finding import (
    FROM_DWARF,
    IMPOSTORS,
    by_id,
    debug_file,
    in_loop,
    is_unnamed,
    need_containers,
    one_sample,
    only_stack,
    place,
    running,
    stacks_and_warnings,
    stripped,
)
from support.perf_data import USER, PerfData
from support.programs import build


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


@pytest.mark.parametrize("target", ["/store/one", "../" * 30 + "store/one", "/alias/./one"])
def test_links_resolve_inside_the_sysroot(chain, tmp_path, target):
    root = tmp_path / "root"
    stripped(chain, root / "real/prog")
    debug_file(chain, root / "store/one")
    link(root / "app", "/real")
    link(root / "alias", "/store")
    link(root / f"usr/lib/debug/{by_id(chain)}.debug", target)
    recording = one_sample(chain, tmp_path / "perf.data", "/app/prog", False)
    assert only_stack(recording, "--sysroot", root) == FROM_DWARF


def test_only_a_build_id_lets_a_link_lead_out_of_the_sysroot(chain, tmp_path):
    link(tmp_path / "root/prog", chain)
    link(tmp_path / "root/loop", "/loop")
    for path, with_id in [("/prog", False), ("/loop", False), ("/prog", True)]:
        recording = one_sample(chain, tmp_path / "perf.data", path, with_id)
        assert is_unnamed(only_stack(recording, "--sysroot", tmp_path / "root")) != with_id


def test_record_finds_a_debug_file_inside_a_container(tmp_path):
    need_containers()
    chain = build(tmp_path, "chain.c", "-O2", "-g", "-c", "-Dmain=unused", name="chain.o")
    program = build(tmp_path, "resident.c", "-O2", "-g", chain)
    stripped(program, tmp_path / "image/prog")
    debug_file(program, tmp_path / "image/symbols")
    (tmp_path / "app").mkdir()
    link(tmp_path / "image/prog.debug", tmp_path / "app/symbols")
    script = 'mount --bind "$0/image" "$0/app" && exec "$0/app/prog"'
    with running("unshare", "-m", "sh", "-c", script, tmp_path) as pid:
        run("record", "-e", "cpu-clock:u", "-p", pid, "-d", 0.4, "-o", tmp_path / "r.data")
    assert share(folded(tmp_path / "r.data"), ";main;outer;middle;leaf") > 0.8


@pytest.fixture
def packed(chain, tmp_path):
    program = stripped(chain, tmp_path / "bin/prog")
    run("pack", one_sample(chain, tmp_path / "perf.data", program), "-o", tmp_path / "packed")
    program.unlink()
    assert is_unnamed(only_stack(tmp_path / "packed"))
    return tmp_path / "packed"


def test_a_sysroot_names_a_packed_file(chain, packed, tmp_path):
    debug_file(chain, tmp_path / f"root/usr/lib/debug/{by_id(chain)}.debug")
    assert only_stack(packed, "--sysroot", tmp_path / "root") == FROM_DWARF


def test_debuginfod_names_a_packed_file(chain, packed, tmp_path):
    debug_file(chain, tmp_path / f"www/buildid/{programs.build_id(chain).hex()}/debuginfo")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "www")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        env = {
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
            "DEBUGINFOD_CACHE_PATH": tmp_path / "cache",
            "no_proxy": "127.0.0.1",
        }
        assert is_unnamed(only_stack(packed, "--no-debuginfod", env=env))
        assert only_stack(packed, env=env) == FROM_DWARF
        server.shutdown()


def test_another_build_here_is_no_news_to_a_packed_file(packed, tmp_path):
    place(build(tmp_path, "chain.c", "-O2", *IMPOSTORS), tmp_path / "bin/prog")
    stacks, warnings = stacks_and_warnings(packed, "--sysroot", "/")
    assert [is_unnamed(stack) for stack in stacks] == [True] and not warnings


def store_aligned(path, *files):
    """Gives the offset of each file in the zip."""
    with zipfile.ZipFile(path, "w") as archive:
        for number, file in enumerate(files):
            entry = zipfile.ZipInfo(f"lib/{number}.so")
            padding = -(archive.fp.tell() + 30 + len(entry.filename) + 4) % 4096
            entry.extra = struct.pack("<HH", 0xD935, padding) + bytes(padding)
            archive.writestr(entry, file.read_bytes())
    return [path.read_bytes().index(file.read_bytes()) for file in files]


def test_each_library_in_a_zip_has_its_own_names(chain, tmp_path):
    other = build(tmp_path, "chain.c", "-O2", "-g", *IMPOSTORS)
    archive, data = tmp_path / "app.apk", PerfData()
    starts = store_aligned(archive, other, stripped(chain, tmp_path / "bare"))
    (code,) = [segment for segment in programs.segments(chain) if segment.is_code]
    slack = code.address % 4096
    for bias, start in zip([1 << 32, 2 << 32], starts, strict=True):
        address, offset = bias + code.address - slack, start + code.offset - slack
        data.map(7, archive, address, code.size + slack, offset)
        data.sample(7, chain=[USER, bias + in_loop(chain)])
    recording = data.write(tmp_path / "perf.data")
    debug_file(chain, tmp_path / "debug/any")

    def functions(*arguments):
        return sorted(re.sub(r"\+0x.*", "", s.split(";")[1]) for s in folded(*arguments))

    assert functions(recording) == ["[app.apk]", "impostor"]
    assert functions(recording, "--search", tmp_path / "debug") == ["impostor", "leaf"]
    run("pack", recording, "-o", tmp_path / "packed")
    assert functions(tmp_path / "packed", "--search", tmp_path / "debug") == ["impostor", "leaf"]
    os.truncate(archive, starts[0] + 100)
    assert set(functions(recording)) == {"[app.apk]"}
    assert functions(tmp_path / "packed", "--search", chain.parent) == ["impostor", "leaf"]
