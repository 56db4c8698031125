"""What the readers find out about a recording's trust: modes, pauses, losses and damage."""

import struct

import pytest

from support import perf_data as pd
from support import pmclog, syscap
from support.command import run, run_json
from support.perf_data import SAMPLE_ID_ALL, Event, PerfData

EXCLUDE_USER, EXCLUDE_KERNEL, FREQ, WRITE_BACKWARD = 4, 5, 10, 27
START, MS = 10**9, 10**6


@pytest.fixture
def info(tmp_path):
    def read(content):
        (tmp_path / "recording").write_bytes(content)
        return run_json("info", tmp_path / "recording")

    return read


def damage(info):
    """False for a whole recording; else the share that is missing, or None if that is unknown."""
    return info["damaged"] and info["damaged_percent"]


def sampled(count, *events, **options):
    data = PerfData(*events, **options)
    for _ in range(count):
        data.sample(7, 0x1234)
    return data


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize(
    "bits, modes",
    [((), ["user", "kernel"]), ((EXCLUDE_KERNEL,), ["user"]), ((EXCLUDE_USER,), ["kernel"])],
)
def test_modes_come_from_the_attr(info, big_endian, bits, modes):
    data = sampled(1, Event(flag_bits=(SAMPLE_ID_ALL, *bits)), big_endian=big_endian)
    assert info(data.file_bytes())["events"][0]["modes"] == modes


def missed(info):
    return [event["throttled"] for event in info["events"]]


@pytest.mark.parametrize(
    "event, per_ms",
    [
        (Event(period=20_000), 50),
        (Event(period=2_000), 100),
        (Event("cycles", type=0, period=4_000, flag_bits=(SAMPLE_ID_ALL, FREQ)), 4),
        (Event("cycles", type=0, period=1_000), 200),
    ],
)
def test_a_pause_misses_samples_at_the_events_rate(info, event, per_ms):
    data = PerfData(event)
    for number in range(20):
        data.sample(7, 0x1234, time=START + 5_000 * number)
        data.sample(8, 0x1234, time=START + 5_000 * number + 1, cpu=1)
    data.throttle(START + 100_000, pid=7)
    data.unthrottle(START + 100_000 + 3 * MS, pid=7)
    found = info(data.file_bytes())
    assert (found["throttled_nanoseconds"], missed(found)) == (3 * MS, [3 * per_ms])


def test_pauses_of_different_cpus_and_events_overlap(info):
    data = sampled(1, Event("first", period=10**5), Event("second", period=10**5))
    data.throttle(START + 1 * MS, stream=501)
    data.throttle(START + 2 * MS, stream=502, cpu=1)
    data.throttle(START + 3 * MS, event=1)
    data.unthrottle(START + 4 * MS, stream=501)
    data.unthrottle(START + 5 * MS, event=1)
    data.unthrottle(START + 6 * MS, stream=502, cpu=1)
    assert missed(info(data.file_bytes())) == [70, 20]


def test_a_pause_does_not_last_while_its_task_sleeps_or_after_it_ends(info):
    data = sampled(1, Event(period=10**5))
    data.unthrottle(START + 1 * MS)
    data.throttle(START + 2 * MS)
    data.unthrottle(START + 4 * MS)
    data.throttle(START + 5 * MS)
    data.unthrottle(START + 9000 * MS)
    data.throttle(START + 9001 * MS)
    data.sample(8, 0x1234, time=START + 20000 * MS)
    assert info(data.file_bytes())["throttled_nanoseconds"] == 3 * 2 * MS


@pytest.mark.parametrize("pipe", [False, True])
@pytest.mark.parametrize("release, sibling", [("6.8.0-1", 0), ("6.16.0", 10), ("7.0.1", 10)])
def test_a_leaders_pause_is_its_groups(info, pipe, release, sibling):
    events = [
        Event(f"e{period}", period=period) for period in (10**5, 0, 2 * 10**5, 3 * 10**5)
    ]
    data = sampled(1, *events, release=release)
    data.features[17] = data.pack("I", 1) + data.string("{anon_group}") + data.pack("II", 0, 3)
    data.throttle(START + 1 * MS)
    data.unthrottle(START + 3 * MS)
    assert missed(info(data.pipe_bytes() if pipe else data.file_bytes())) == [20, 20, sibling, 0]


def test_a_long_pause_counts_whole_if_there_is_no_other(info):
    data = sampled(1, Event(period=10**6))
    data.throttle(START + 1 * MS)
    data.unthrottle(START + 501 * MS)
    assert missed(info(data.file_bytes())) == [500]


def test_each_loss_counts_once(info):
    data = sampled(1)
    data.lost(30)
    data.kernel_record(pd.LOST_SAMPLES, data.words(5))
    data.kernel_record(pd.LOST_SAMPLES, data.words(32), time=0)
    data.kernel_record(pd.LOST_SAMPLES, data.words(1000), misc=1 << 15, time=0)
    assert info(data.file_bytes())["lost"] == 37


@pytest.mark.parametrize("into_record", [0, 20])
def test_a_cut_file_knows_how_much_it_lacks(info, into_record):
    data = sampled(100)
    whole = data.file_bytes()
    cut = whole[: whole.index(data.records[40]) + into_record]
    assert damage(info(whole)) is False
    assert damage(info(cut)) == pytest.approx(60, abs=1)


def test_a_bad_record_costs_the_rest(info):
    data = sampled(100)
    data.records[30] = bytes(len(data.records[30]))
    assert damage(info(data.file_bytes())) == pytest.approx(70, abs=1)


def test_a_cut_among_the_closing_sections_costs_no_samples(info):
    found = info(sampled(10).file_bytes()[:-8])
    assert (found["damaged"], found["damaged_percent"]) == (True, 0)


def test_a_killed_recorder_may_lack_any_amount(info):
    data = sampled(10)
    whole = data.file_bytes()
    end = whole.index(data.records[-1])
    assert damage(info(whole[:48] + bytes(8) + whole[56:end])) is None


@pytest.mark.parametrize("rounds", [0, 2])
def test_a_pipe_that_is_cut_between_records(info, rounds):
    data = PerfData()
    data.record(pd.FINISHED_INIT)
    for _ in range(rounds + 1):
        data.sample(7, 0x1234)
        data.finish_round()
    assert damage(info(data.pipe_bytes())) is False
    assert damage(info(data.pipe_bytes()[:-8])) is None
    assert damage(info(data.pipe_bytes()[:-12])) is None


def test_a_pipe_with_its_rounds_before_its_samples_is_whole(info):
    data = PerfData()
    data.record(pd.FINISHED_INIT)
    data.finish_round()
    data.sample(7, 0x1234)
    assert damage(info(data.pipe_bytes())) is False


@pytest.mark.parametrize("parts, is_whole", [([0, 1], True), ([0, 2], False), ([], False)])
def test_a_folder_that_lacks_a_part(tmp_path, parts, is_whole):
    data = sampled(1)
    data.features[24] = data.words(1)
    data.write(tmp_path / "data")
    for number in parts:
        (tmp_path / f"data.{number}").write_bytes(data.records[0])
    assert damage(run_json("info", tmp_path)) is (False if is_whole else None)


def test_samples_of_no_known_event_are_missing(info):
    data = sampled(50, Event("first"), Event("second"))
    data.records += [data.records[0].replace(data.words(100), data.words(999))] * 2
    assert damage(info(data.file_bytes())) == pytest.approx(3.8, abs=0.2)


def test_overwritten_buffers_are_a_blind_spot(info):
    data = sampled(1, Event(flag_bits=(SAMPLE_ID_ALL, WRITE_BACKWARD)))
    assert "--overwrite" in info(data.file_bytes())["blind_spot"]


def captured(count):
    capture = syscap.Capture()
    for _ in range(count):
        capture.sample(7, [0x1234])
    return capture


def test_a_capture_that_was_never_finished(info):
    capture = captured(10)
    assert damage(info(capture.bytes())) is False
    capture.is_finished = False
    assert damage(info(capture.bytes())) is None
    capture.symbols([(7, 0x1000, 0x2000, "work")])
    assert damage(info(capture.bytes())) is False


def test_a_cut_capture(info):
    capture = captured(10)
    assert damage(info(capture.bytes()[:-4])) is None
    assert damage(info(capture.header(index=4096) + b"".join(capture.frames))) is None


def test_a_bad_frame_costs_the_rest(info):
    capture = captured(1000)
    capture.frames[300] = struct.pack("<H", 3) + capture.frames[300][2:]
    assert damage(info(capture.bytes())) == pytest.approx(70, abs=1)


def test_stacktrace_does_not_make_a_cut_capture_whole(info):
    whole = captured(10).bytes()
    assert damage(info(run("stacktrace", input=whole, text=False).stdout)) is False
    assert damage(info(run("stacktrace", input=whole[:-4], text=False).stdout)) is None


def test_a_damaged_hwpmc_log(info):
    log = pmclog.Log()
    log.allocate()
    for _ in range(1000):
        log.sample(7, [0x1234])
    whole = log.bytes()
    found = info(whole)
    assert (damage(found), found["events"][0]["modes"]) == (False, None)
    assert damage(info(whole[:-4])) is None
    assert damage(info(whole + bytes(3 * len(whole)))) == pytest.approx(75, abs=1)
    log.record(2)
    assert "did not say how many" in info(log.bytes())["blind_spot"]
