"""The lists of allocations and frees in packed recordings."""

import random
import struct

import pytest

from support import packed, programs
from support.command import RUNNER, folded, run, run_json
from support.syscap import Capture

READ = 8
LIST_AT = 24  # in its record


def capture_of(chain, calls, depth=1, has_samples=False):
    chance = random.Random(1)
    capture = Capture()
    for pid in 7, 8:
        capture.process(pid, f"job{pid}")
        at = capture.map_program(chain, pid)
    for _ in range(calls):
        pid = chance.choice([7, 7, 7, 8])
        block = chance.choice([0x10, 1 << 46, (1 << 64) - 0x1000]) + 16 * chance.randrange(50)
        stack = [at[chance.choice(["leaf", "middle"])] + 1] * depth
        size = chance.choice([0, 0, 1, 200, 1 << 40])
        capture.allocation(pid, block, size, stack * bool(size), tid=pid + chance.choice([0, 100]))
        if has_samples and chance.random() < 0.1:
            capture.sample(pid, stack)
    return capture


def pack(original, *options):
    run("pack", original, "-o", original.with_suffix(".packed"), *options)
    return original.with_suffix(".packed")


def lists_in(data):
    at, found = struct.unpack_from("<Q", data, 40)[0], []
    for kind, size in packed.records(data):
        found += [at] * (kind == READ)
        at += size
    return found


@pytest.mark.parametrize(
    "calls, depth, has_samples", [(9000, 1, False), (900, 1, True), (300, 900, False)]
)
def test_every_call_comes_back(tmp_path, chain, calls, depth, has_samples):
    original = capture_of(chain, calls, depth, has_samples).write(tmp_path / "a.syscap")
    result = pack(original, "--no-compress")
    assert len(lists_in(result.read_bytes())) > 1
    for event in "allocated", "leaked":
        before, after = (run("script", "--event", event, path) for path in (original, result))
        assert before.stdout and after.stdout == before.stdout
        assert "damaged" not in after.stderr


@pytest.mark.parametrize(
    "offset, value",
    [(16, b"\xff"), (20, b"\xff\xff"), (20, b"\x01"), (20, b"\x00"), (LIST_AT, b"\x7f")],
    ids=["count of sites", "long list", "cut call", "empty list", "no such site"],
)
def test_a_damaged_list_costs_only_its_own_calls(tmp_path, chain, offset, value):
    capture = Capture()
    leaf = [capture.map_program(chain, 7)["leaf"] + 1]
    capture.allocation(7, 0x10, 1, leaf)
    capture.sample(7, leaf)
    capture.allocation(7, 0x20, 2, leaf)
    result = pack(capture.write(tmp_path / "a.syscap"), "--no-compress")
    data = bytearray(result.read_bytes())
    at = lists_in(data)[0] + offset
    data[at : at + len(value)] = value
    result.write_bytes(data)
    assert "a list of allocations and frees is damaged" in run("info", result).stderr
    assert list(folded(result, "--event", "allocated", weight="period").values()) == [2]


@pytest.mark.skipif(bool(RUNNER), reason="an emulator does not pass the library on")
@pytest.mark.parametrize("depth", [1, 300])
def test_perf_sees_the_sums_of_an_exact_recording(tmp_path, depth):
    (tmp_path / "calls.c").write_text(
        "#include <stdlib.h>\n"
        "static void descend(int depth) {\n"
        "  if (depth) descend(depth - 1);\n"
        "  else for (int size = 1; size <= 1000; size++) free(malloc(size));\n"
        "}\n"
        f"int main(void) {{ descend({depth}); }}\n"
    )
    programs.tool("cc", "-fno-builtin", tmp_path / "calls.c", "-o", tmp_path / "calls")
    run("record", "--heap=1", "-o", tmp_path / "a.data", tmp_path / "calls")
    again = pack(tmp_path / "a.data")
    allocated, leaked = run_json("info", again)["events"]
    assert (allocated["samples"], allocated["period"], leaked["period"]) == (1000, 500500, 0)
    assert run("script", again).stdout == run("script", tmp_path / "a.data").stdout
    periods = programs.tool("perf", "script", "-i", again, "-F", "period", "-G").split()
    assert sum(map(int, periods)) == 500500 and len(periods) < 1000
