"""The event `leaked`, which is made from allocations and frees."""

import pytest

from support.command import folded, run, run_json
from support.syscap import Capture

SECOND = 10**9


@pytest.fixture(params=["capture", "packed", "packed by process"])
def recording(request, tmp_path, chain):
    """Each block's size is a power of two, so a sum says which blocks are in it."""
    capture = Capture()
    start = capture.now + SECOND
    for pid, name in (7, "first"), (8, "second"):
        capture.process(pid, name)
        at = capture.map_program(chain, pid)
    leaf = [at["leaf"] + 1]
    capture.allocation(7, 0x10, 1, leaf, time=start)
    capture.allocation(7, 0x20, 2, leaf, time=start + 1 * SECOND)
    capture.allocation(8, 0x20, 4, leaf, time=start + 2 * SECOND)
    capture.allocation(7, 0x20, 0, time=start + 3 * SECOND)
    capture.exit(8, time=start + 4 * SECOND)
    capture.allocation(7, 0x20, 8, leaf, time=start + 5 * SECOND)
    path = capture.write(tmp_path / "a.syscap")
    if request.param == "capture":
        return path
    run("pack", path, "-o", tmp_path / "a.data", *["--pid", "7,8"] * ("by" in request.param))
    return tmp_path / "a.data"


def leaked(path, *options):
    return folded(path, "--event", "leaked", "--no-inline", *options, weight="period")


def test_leaks_are_what_is_live_at_the_end_of_the_range(recording):
    assert leaked(recording) == {"first;leaf": 9, "second;leaf": 4}
    assert leaked(recording, "--time", "+0,+99") == leaked(recording)
    assert leaked(recording, "--time", ",+1.5") == {"first;leaf": 3}
    assert leaked(recording, "--time", "+2.2,+2.5") == {"first;leaf": 3, "second;leaf": 4}
    assert leaked(recording, "--time", ",+3.5") == {"first;leaf": 1, "second;leaf": 4}
    assert leaked(recording, "--time", ",+4.5") == {"first;leaf": 1}


def test_a_leak_counts_once_in_the_total(recording):
    info = run_json("info", recording)
    assert (info["samples"], info["period"]) == (4, 15)
    assert [(e["name"], e["period"]) for e in info["events"]] == [("allocated", 15), ("leaked", 13)]


@pytest.mark.parametrize("options", [["--event", "leaked"], ["--time", "+0.5,+2.5"]])
def test_a_filtered_pack_keeps_its_leaks(recording, tmp_path, options):
    run("pack", recording, "-o", tmp_path / "b.data", *options)
    expected = leaked(recording, *options)
    assert expected and leaked(tmp_path / "b.data") == expected


def test_a_leak_keeps_the_name_and_the_code_of_its_time(tmp_path, chain):
    capture = Capture()
    capture.process(7, "early")
    at = capture.map_program(chain, 7)
    capture.allocation(7, 0x10, 5, [at["leaf"] + 1])
    capture.process(7, "late")
    capture.map(7, at["leaf"] & ~0xFFF, (at["leaf"] | 0xFFF) + 1, 0, "/gone")
    assert leaked(capture.write(tmp_path / "a.syscap")) == {"early;leaf": 5}
