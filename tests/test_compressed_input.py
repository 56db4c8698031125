"""Inputs that gzip, zstd or xz has compressed."""

import gzip
import subprocess

import pytest

from support.command import folded, parse_folded, run
from support.programs import need

TOOLS = ["gzip", "zstd", "xz"]
STACKS = "".join(f"main;f{i * 7919 % 100003} {i + 1}\n" for i in range(20000))


def compress(tool, data, *options):
    need(tool)
    return subprocess.run(
        [tool, "-1c", *options], input=data, capture_output=True, check=True
    ).stdout


def written(folder, data):
    path = folder / "input"
    path.write_bytes(data)
    return path


def piped(data):
    result = run("export", "-f", "folded", "--weight", "samples", "-", input=data, text=False)
    return parse_folded(result.stdout.decode())


@pytest.fixture(scope="module", params=["perf", "perf pipe", "packed"])
def recording(request, chain_recording, tmp_path_factory):
    path = tmp_path_factory.mktemp("compressed") / "recording"
    if request.param == "packed":
        run("pack", chain_recording, "-o", path)
    elif request.param == "perf pipe":
        command = ["perf", "inject", "-i", chain_recording, "-o", "-"]
        path.write_bytes(subprocess.run(command, capture_output=True, check=True).stdout)
    else:
        return chain_recording
    return path


@pytest.mark.parametrize("tool", TOOLS)
def test_a_recording_reads_the_same_and_is_not_overwritten(tmp_path, recording, tool):
    data = compress(tool, recording.read_bytes())
    path = written(tmp_path, data)
    assert folded(path) == piped(data) == folded(recording)
    assert "is a recording" in run("report", recording, "-o", path, status=2).stderr
    assert path.read_bytes() == data


@pytest.mark.parametrize("name, kind", [("x.pb.gz", "pprof"), ("x.json", "firefox")])
def test_an_earlier_export_is_replaced(tmp_path, name, kind):
    for _ in range(2):
        run("export", "-f", kind, "-o", tmp_path / name, "-", input="a;b 1\n")


@pytest.mark.parametrize("tool", TOOLS)
def test_members_follow_one_another(tmp_path, tool):
    text = STACKS.encode()
    data = b"".join(compress(tool, part) for part in (text[:5], b"", text[5:70001], text[70001:]))
    result = run("export", "-f", "folded", written(tmp_path, data + bytes(512)))
    assert (parse_folded(result.stdout), result.stderr) == (parse_folded(STACKS), "")


def test_compressed_twice_but_no_more(tmp_path):
    twice = compress("xz", compress("gzip", b"a;b 1\n"))
    assert piped(twice) == parse_folded("a;b 1\n")
    thrice = written(tmp_path, compress("zstd", twice))
    assert "more than twice" in run("report", thrice, status=1).stderr


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("fault", ["is cut short", "is damaged"])
def test_damage_keeps_what_came_before(tmp_path, tool, fault):
    data = compress(tool, STACKS.encode())
    more = data[:20] if fault == "is cut short" else b"what follows is no member"
    result = run("export", "-f", "folded", written(tmp_path, data + more))
    assert parse_folded(result.stdout) == parse_folded(STACKS)
    assert f"the {tool} data {fault}" in result.stderr and "at offset" in result.stderr


@pytest.mark.parametrize("tool", TOOLS)
def test_a_cut_member_gives_its_start(tmp_path, tool):
    data = compress(tool, STACKS.encode())
    result = run("export", "-f", "folded", written(tmp_path, data[:-2000]))
    assert len(parse_folded(result.stdout).items() & parse_folded(STACKS).items()) > 10000
    assert "is cut short" in result.stderr


def test_a_weight_that_is_cut_is_left_out(tmp_path):
    data = gzip.compress(b"a;b 1\na;c 12345\n", compresslevel=0)
    assert folded(written(tmp_path, data[: data.index(b"345")])) == parse_folded("a;b 1\n")


def test_a_wrong_checksum_is_damage(tmp_path):
    data = bytearray(gzip.compress(b"a;b 1\n"))
    data[-8] ^= 1
    assert "may be wrong" in run("report", written(tmp_path, data)).stderr


def test_expansion_has_a_limit(tmp_path, chain_recording):
    command = ["perf", "inject", "-i", chain_recording, "-o", "-"]
    header = subprocess.run(command, capture_output=True, check=True).stdout[:16]
    # These records of an unknown type are skipped, so nothing has to be stored.
    record = (60).to_bytes(6, "little") + (32768).to_bytes(2, "little") + bytes(32760)
    data = compress("zstd", header) + compress("zstd", record * 512) * 100
    assert "expands past the limit" in run("report", written(tmp_path, data), status=1).stderr


def test_the_window_has_a_limit(tmp_path):
    path = written(tmp_path, compress("zstd", b"a;b 1\n", "--long=30"))
    assert "window over the limit" in run("report", path, status=1).stderr
