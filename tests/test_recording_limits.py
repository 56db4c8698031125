"""Small recordings that are made to multiply work or memory still end within the stated bounds."""

import struct

import pytest

from support import packed, syscap
from support.command import limiter, run, run_json
from support.perf_data import ATTR, CALLCHAIN_DEFERRED, EVENT_TYPE, USER_DEFERRED, Event, PerfData


@pytest.fixture(autouse=True)
def plain_build():
    if not limiter():
        pytest.skip("an emulator or a sanitizer would meet the bounds first")


def samples_in(path):
    return sum(
        row["self_samples"] for row in run_json("report", path, preexec_fn=limiter())["rows"]
    )


def warnings_for(path):
    return run("report", path, preexec_fn=limiter()).stderr


def test_deferred_chains_that_match_no_waiting_sample(tmp_path):
    data = PerfData()
    for tid in range(10, 4010):
        data.sample(7, 1, tid=tid, chain=[USER_DEFERRED, 1])
    data.kernel_record(CALLCHAIN_DEFERRED, data.words(9, 0), pid=5)
    data.records.append(data.records[-1] * 2_000_000)
    assert samples_in(data.compress().write(tmp_path / "perf.data")) == 4000


def test_samples_whose_deferred_chain_never_comes(tmp_path):
    data = PerfData()
    data.sample(7, 1, chain=[USER_DEFERRED, 1])
    data.records[0] *= 2_000_000
    path = data.compress().write(tmp_path / "perf.data")
    assert samples_in(path) == 2_000_000


def test_many_names_for_many_events(tmp_path):
    data = PerfData()
    attr = data.encode(ATTR, data.attr(Event(attr_size=64)))
    name = data.encode(EVENT_TYPE, data.words(99) + b"name\0\0\0\0")
    data.records = [attr * 30_000, name * 1_000_000]
    path = data.compress().write(tmp_path / "perf.data")
    assert "has no samples" in warnings_for(path)


def many_events(path, names):
    """Event n has one sample, of period n + 1."""
    data = PerfData(*(Event(name, "identifier ip tid period", attr_size=64) for name in names))
    for number in range(len(names)):
        data.sample(7, 1, event=number, period=number + 1)
    return data.write(path)


def test_many_events_of_one_name_are_merged_in_pairs(tmp_path):
    count = 30_000
    path = many_events(tmp_path / "perf.data", ["cpu-clock"] * (count - 1) + ["last"])
    merged = run_json("report", "--event", "last", path, path, preexec_fn=limiter())
    assert [row["self"] for row in merged["rows"]] == [2 * count]
    others = run("export", "-f", "folded", path, path, preexec_fn=limiter()).stderr
    assert f"one of the other {count - 1} with" in others


def test_the_one_event_that_two_have_among_many(tmp_path):
    before, after = (
        many_events(tmp_path / side, [f"{side}{n}" for n in range(30_000)] + ["shared"])
        for side in ("before", "after")
    )
    assert "comparing shared;" in run("diff", before, after, preexec_fn=limiter()).stderr


def test_embedded_files_that_expand_too_far(tmp_path):
    capture, zeros = syscap.Capture(), packed.zstd(bytes(200 << 20))
    names = ["/proc/kallsyms.gz", "__symbols__.gz", "/proc/mounts.gz"]
    for name in names:
        capture.chunk(name, zeros, True)
    capture.sample(7, [1])
    warnings = warnings_for(capture.write(tmp_path / "capture"))
    assert all(f"the embedded file {name} expands beyond" in warnings for name in names)


def test_symbols_that_share_one_long_name(tmp_path):
    capture, count = syscap.Capture(), 200_000
    symbol = struct.pack("<QQiII4x", 1, 2, 7, 32 * (count + 1), 0)
    capture.file("__symbols__.gz", symbol * count + bytes(32) + b"x" * 8_000_000)
    capture.sample(7, [1])
    assert samples_in(capture.write(tmp_path / "capture")) == 1


def test_a_process_that_is_born_again_and_again(tmp_path):
    capture = syscap.Capture()
    for _ in range(10_000):
        capture.fork(1, 7, time=5)
        capture.sample(7, [1], time=5)
    map_many_files(capture)
    assert samples_in(capture.write(tmp_path / "capture")) == 10_000


def map_many_files(capture):
    for number in range(10_000):
        capture.map(7, number << 13, (number << 13) + 4096, 0, f"/a{number}")


LAYERS = ":".join(f"/{number}" for number in range(256))


@pytest.mark.parametrize(
    "own, hosts",
    [
        (f"1 0 0:9 /{'r' * 3000} / rw - overlay overlay lowerdir={LAYERS}\n", ""),
        ("1 0 0:9 / / rw - x y z\n" * 17_000, "y / x a,b,c,d,e,f\n" * 17_000),
    ],
    ids=["layers", "mounts"],
)
def test_containers_with_too_many_paths(tmp_path, own, hosts):
    capture = syscap.Capture()
    capture.file("/proc/7/mountinfo.gz", own)
    capture.file("/proc/mounts.gz", hosts)
    map_many_files(capture)
    assert "has too many mounts and paths" in warnings_for(capture.write(tmp_path / "capture"))
