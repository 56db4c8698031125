"""Always-on recording: the wall clock, folders of segments, and labels, on real programs."""

import collections
import datetime
import json
import os
import re
import resource
import shutil
import signal
import time
from pathlib import Path

import pytest

from support import programs, recorder
from support.command import folded, run, run_json, share

KNOWN = ";main;outer;middle;leaf"
FOR_EVER = 600_000
RECORD = ("record", "-e", "cpu-clock:u")
INDIA = {"TZ": "IST-5:30"}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def lines(*arguments, **options):
    text = run("export", "-f", "jsonl", *arguments, **options).stdout
    return [json.loads(line) for line in text.splitlines()]


def times(*arguments, **options):
    return [line["time"] for line in lines(*arguments, **options)]


def files(folder="out"):
    return sorted(Path(folder).glob("0*.data"))


def samples_so_far(path="out"):
    return len(lines(path, status=None))


def in_india(nanoseconds, layout):
    zone = datetime.timezone(datetime.timedelta(hours=5, minutes=30))
    moment = datetime.datetime.fromtimestamp(nanoseconds // 10**9, zone)
    return moment.strftime(layout.replace("%N", f"{nanoseconds % 10**9:09}"))


def stop(process):
    process.send_signal(signal.SIGINT)
    return process.communicate()[1]


Recorded = collections.namedtuple("Recorded", "folder began ended said")


@pytest.fixture(scope="module")
def recorded(chain, tmp_path_factory):
    recorder.need_events()
    folder, began = tmp_path_factory.mktemp("segments") / "out", time.time_ns()
    result = run(*RECORD, "--every", 0.2, "-o", folder, "--label", "a=b=c, d", chain, 900)
    return Recorded(folder, began, time.time_ns(), result.stderr)


def test_each_segment_opens_alone_and_the_folder_is_their_sum(recorded):
    parts = [folded(path, may_be_empty=True) for path in files(recorded.folder)]
    busy = [part for part in parts if sum(part.values()) >= 20]
    assert len(busy) >= 3
    for part in busy:
        assert share(part, lambda stack: re.match(f"chain;_start;.*{KNOWN}", stack)) > 0.7
    whole = folded(recorded.folder)
    assert whole == sum(parts, collections.Counter())
    assert sum(whole.values()) == pytest.approx(900, rel=0.25)
    assert f": {sum(whole.values())} samples, 0 lost" in recorded.said
    assert run_json("info", recorded.folder)["samples"] == sum(whole.values())
    assert {path.stat().st_mode & 0o777 for path in files(recorded.folder)} == {0o600}


def test_a_name_has_the_time_at_which_its_segment_began(recorded):
    starts = [path.name.split("-")[1] for path in files(recorded.folder)]
    first = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(times(recorded.folder)[0] // 10**9))
    assert starts == sorted(starts) and starts[0] <= first


def test_a_folder_packs_into_one_file(recorded):
    run("pack", recorded.folder, "-o", "one.data")
    assert lines("one.data") == lines(recorded.folder) != []


def test_samples_know_their_time_and_their_labels(recorded):
    samples = lines(recorded.folder)
    assert recorded.began < samples[0]["time"] < samples[-1]["time"] < recorded.ended
    wanted = {"a": "b=c, d", "host": os.uname().nodename, "process": "chain"}
    assert wanted.items() <= samples[-1]["labels"].items()
    assert lines("--label", "a=b=c, d", recorded.folder) == samples


@pytest.mark.parametrize("layout", ["%T.%N", "%FT%T.%N", "%F %T.%N", "%FT%T.%N+05:30"])
def test_time_by_the_clock_takes_just_that_range(recorded, layout):
    every = times(recorded.folder)
    start, end = in_india(every[100], layout), in_india(every[500], layout)
    env = {"TZ": "UTC"} if "+" in layout else INDIA
    assert times("--time", f"{start},{end}", recorded.folder, env=env) == every[100:501]
    assert times("--time", f"{end},", recorded.folder, env=env) == every[500:]
    assert times("--time", f",{start}", recorded.folder, env=env) == every[:101]


def test_only_segments_in_range_are_read(recorded):
    shutil.copytree(recorded.folder, "out")
    Path("out/00000000-20010101T000000Z-60s.data").write_bytes(b"\0\1")
    files()[1].rename("out/00000001-20010101T000100Z-60s.data")
    assert "the segment is left out" in run("report", "out").stderr
    last = in_india(times(recorded.folder)[-1], "%FT%T.%N,")
    assert "left out" not in run("report", "--time", last, "out", env=INDIA).stderr
    assert "has no segment" in run("report", "--time", ",1999-01-01", "out", status=1).stderr


@pytest.mark.parametrize(
    "span", ["24:00,", "15:60,", "15:,", "2027-02-30,", "2027-01-05,2027-01-04", "15:05,+3"]
)
def test_a_time_that_is_none_is_refused(span):
    assert span in run("report", "--time", span, "absent", status=2).stderr


def test_a_file_without_a_wall_clock_says_so():
    Path("a.folded").write_text("main;f 1\n")
    assert "time of day" in run("report", "--time", "15:05,", "a.folded", status=1).stderr


def test_a_packed_profile_keeps_its_time_units_and_events(recorded):
    run("export", "-f", "pprof", recorded.folder, "-o", "a.pb.gz")
    run("pack", "a.pb.gz", "-o", "a.data")
    assert lines("a.data") == lines("a.pb.gz") and lines("a.data")[0]["time"]
    assert run_json("info", "a.data")["samples"] == run_json("info", "a.pb.gz")["samples"]


@pytest.fixture(scope="module")
def stepping(tmp_path_factory):
    """In this environment, the clock is an hour ahead once there is a file "step"."""
    shim = programs.build(tmp_path_factory.mktemp("shim"), "step_clock.c", "-shared", "-fPIC")
    return {"LD_PRELOAD": str(shim), "ASAN_OPTIONS": "verify_asan_link_order=0"}


@pytest.mark.parametrize("how", [(), ("--every", 3600)])
def test_a_step_of_the_clock_is_followed(chain, stepping, how):
    recorder.need_events()
    env = os.environ | stepping
    began = time.time_ns()
    with recorder.start(*RECORD, *how, "-o", "out", chain, FOR_EVER, env=env) as process:
        recorder.wait_until(samples_so_far)
        Path("step").touch()
        recorder.wait_until(lambda: max(times("out", status=None)) > time.time_ns())
        stop(process)
    every, now = times("out"), time.time_ns()
    before = [each for each in every if began < each < now]
    after = [each for each in every if began < each - 3600 * 10**9 < now]
    assert before and after and before + after == every
    middle = in_india(now + 1800 * 10**9, "%FT%T")
    assert times("--time", f"{middle},", "out", env=INDIA) == after
    assert times("--time", f",{middle}", "out", env=INDIA) == before


def test_only_our_oldest_segments_are_deleted(recorded, chain):
    shutil.copytree(recorded.folder, "out")
    old = files()
    kept = [Path("out/00000000-20010101T00000%dZ-60s.data" % i) for i in (0, 1)]
    kept[0].write_bytes(b"x" * 100_000)
    kept[1].symlink_to(files(recorded.folder)[0])
    kept.append(shutil.copy(old[0], Path("out/saved.data")))
    size = sum(path.stat().st_size for path in old)
    run(*RECORD, "--every", 60, "--keep", size, "-o", "out", chain, 20)
    ours = [path for path in files() if path not in kept]
    assert all(path.exists() for path in kept)
    assert 1 < len(ours) <= len(old) and ours[:-1] == old[1 - len(ours) :]  # noqa: E203
    assert sum(path.stat().st_size for path in ours) <= size


def test_a_signal_a_kill_and_a_restart(chain):
    recorder.need_events()
    with recorder.started(chain, FOR_EVER) as program:
        arguments = (*RECORD, "--every", 3600, "-o", "out", "-p", program.pid)
        with recorder.start(*arguments) as process:
            recorder.wait_until(samples_so_far)
            assert "another recording" in run(*arguments, status=1).stderr
            process.send_signal(signal.SIGUSR2)
            recorder.wait_until(lambda: len(files()) == 2 and samples_so_far(files()[1]) > 1)
            assert "did not finish" not in run("report", "out").stderr
            seen = lines("out")
            process.kill()
            process.wait()
        run(*arguments, "-d", 0.1)
    assert [path.name[:8] for path in files()] == ["00000001", "00000002", "00000003"]
    assert {line["time"] for line in seen} <= set(times("out"))
    assert seen[0]["weight"] == 10**9 // 19
    assert "did not finish" in run("report", "out").stderr


def test_recording_goes_on_when_there_is_room_again(chain):
    recorder.need_events()
    with recorder.start(*RECORD, "--every", 3600, "-o", "out", chain, FOR_EVER) as process:
        before = recorder.wait_until(samples_so_far)
        limits = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (10, limits[1]))
        assert any("samples are lost until" in line for line in process.stderr)
        time.sleep(0.5)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, limits)
        recorder.wait_until(lambda: len(files()) == 2 and samples_so_far(files()[1]))
        said = stop(process)
    info = run_json("info", "out")
    assert len(files()) == 2 and samples_so_far(files()[0]) >= before
    assert info["lost"] > 0 and f"{info['samples']} samples, {info['lost']} lost" in said


def waited(*arguments, **options):
    options |= {"weight": "period", "may_be_empty": True, "status": None}
    stacks = folded("--event", "off-cpu", *arguments, **options)
    return sum(weight for stack, weight in stacks.items() if "nanosleep" in stack)


@pytest.mark.parametrize("sampler", ["bpf", "perf"])
def test_each_segment_has_its_own_part_of_a_wait(sampler):
    recorder.need_events(kernel=True)
    record = ("record", *recorder.options_for(sampler), "--off-cpu", "--every", 0.2, "-o", "out")
    began = time.time_ns()
    run(*record, "sleep", 2)
    whole, took = waited("out"), time.time_ns() - began
    parts = [waited(path) for path in files()]
    assert 1.95e9 < whole < took and sum(parts) == pytest.approx(whole, rel=0.05)
    assert sum(part > 0 for part in parts) >= 3
    blocked = [line["weight"] for line in lines("out") if line["event"] == "blocked"]
    assert sum(blocked) == sum(folded("--event", "blocked", "out", weight="period").values())
    run("pack", "out", "-o", "one.data")
    assert waited("one.data") == whole
    long_waits = [weight for weight in blocked if weight > 1.9e9]
    assert len(long_waits) == 1
    if sampler == "perf":  # What carries a wait over is no switch.
        switches = ("--event", "context-switches", "out")
        assert folded(*switches) == folded(*switches, weight="period")


@pytest.mark.parametrize("sampler", ["bpf", "perf"])
def test_a_long_wait_is_in_any_range_but_not_in_the_gap_before_a_restart(sampler, stepping):
    recorder.need_events(kernel=True)
    with recorder.started("sleep", 600) as program:
        record = ("record", *recorder.options_for(sampler), "--off-cpu", "--every", 0.2)
        record += ("-o", "out", "-p", program.pid)
        with recorder.start(*record) as process:
            recorder.wait_until(lambda: waited("out"))
            start, known = time.time_ns(), len(files())
            span = ",".join(
                in_india(start + delay, "%FT%T.%N") for delay in (6 * 10**8, 8 * 10**8)
            )
            in_range = ("--time", span, "out")
            recorder.wait_until(lambda: waited(*in_range, env=INDIA) == 2 * 10**8)
            process.kill()
            process.wait()
        for path in files()[: known - 1]:
            path.unlink()
        before = waited("out")
        last = files()[-1]
        Path("step").touch()  # The two clocks now differ by another amount, as after a reboot.
        run(*record, "-d", 0.5, env=stepping)
    assert waited(*in_range, env=INDIA) == 2 * 10**8
    after = [waited(path) for path in files() if path > last]
    assert waited("out") == before + sum(after) > before


@pytest.mark.parametrize(
    "command",
    ["report", "info", "script", "doctor", "annotate leaf", "view -o a.html", "diff FOLDER"]
    + [f"export -f {name} -o a" for name in "svg otlp firefox perfetto callgrind pmcstat".split()],
)
def test_every_reading_command_takes_the_folder(recorded, command):
    words = [recorded.folder if word == "FOLDER" else word for word in command.split()]
    assert run(*words, recorded.folder).stdout or Path(words[-1]).stat().st_size


@pytest.mark.parametrize(
    "arguments",
    [
        ("--every", 1),
        ("--every", 0, "-o", "out"),
        ("--keep", "1G"),
        ("--every", 1, "-o", "out", "--keep", "1X"),
        ("--label", "a"),
        ("--label", "a=" + "b" * 5000),
        ("--label", "a=1", "--label", "a=2"),
    ],
)
def test_wrong_usage_runs_and_writes_nothing(arguments):
    run("record", *arguments, "touch", "ran", status=2)
    assert os.listdir() == []
