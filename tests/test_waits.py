"""Waits of real programs, timed in the kernel and made from context switches."""

import json
import subprocess
import time
from pathlib import Path

import pytest

from support import programs, recorder
from support.command import folded, parse_folded, run, run_json

MS = 10**6


@pytest.fixture(scope="module")
def waiters(tmp_path_factory):
    recorder.need_events(kernel=True)
    return programs.build(tmp_path_factory.mktemp("waiters"), "waiters.c", "-O2", "-g", "-pthread")


def need_timer():
    recorder.options_for("bpf")
    has_tracepoint = b"btf_trace_sched_exit_tp" in Path("/sys/kernel/btf/vmlinux").read_bytes()
    if not has_tracepoint and not Path("/sys/bus/event_source/devices/kprobe").exists():
        pytest.skip("this kernel is older than 6.16, and has no kprobes")


def need_kernel_names():
    with open("/proc/kallsyms") as symbols:
        if not any(int(next(symbols).split()[0], 16) for _ in range(2000)):
            pytest.skip("the kernel's addresses are hidden")


def rows(event, *options, key="total"):
    report = run_json("report", "-n", 0, "--event", event, *options)
    return {row["name"]: row[key] for row in report["rows"]}


def whole(event, *options):
    return run_json("report", "--event", event, *options)["events"][0]["weight"]


def record_deadlock(program, *options):
    with recorder.started(program, "deadlock", stdout=subprocess.PIPE) as target:
        target.stdout.readline(), target.stdout.readline()
        tasks = list(Path(f"/proc/{target.pid}/task").iterdir())
        recorder.wait_until(lambda: all(") S " in (task / "stat").read_text() for task in tasks))
        before = [(task / "status").read_text().split("voluntary")[1:] for task in tasks]
        start = time.monotonic_ns()
        run("record", *options, "--off-cpu", "-p", target.pid, "-d", 0.4)
        took = time.monotonic_ns() - start
        assert [(task / "status").read_text().split("voluntary")[1:] for task in tasks] == before
    return took


def test_a_deadlock_is_explained_without_waking_it(waiters, sampler):
    took = record_deadlock(waiters, *sampler)
    for event in ["off-cpu", "blocked", "wall"]:
        found = rows(event)
        assert 200 * MS < found["take_first_then_second"] < took
        assert 200 * MS < found["take_second_then_first"] < took
    assert rows("off-cpu", "--time", "+0.1,+0.15")["take_first_then_second"] == 50 * MS
    assert not any("[truncated]" in stack for stack in folded("--event", "off-cpu"))


def test_a_deadlock_in_code_that_needs_its_frame_pointer(tmp_path):
    need_timer()
    need_kernel_names()
    record_deadlock(programs.build(tmp_path, "waiters.c", "-O0", "-g", "-pthread"))
    assert any(";main;take_first_then_second;" in stack for stack in folded("--event", "off-cpu"))
    assert list(rows("off-cpu", "--sort", "syscall")) == ["futex"]


def test_blocked_and_runnable_and_where_they_are_shown(waiters, sampler):
    run("record", *sampler, "--off-cpu", waiters, "crowd")
    blocked, runnable = rows("blocked"), rows("runnable")
    assert blocked["nap"] > 195 * MS and blocked.get("spin", 0) < runnable["spin"] / 10
    assert runnable["spin"] > 150 * MS
    assert whole("blocked") + whole("runnable") == whole("off-cpu")
    assert sum(folded("--event", "off-cpu", "--user", weight="period").values()) == whole("off-cpu")
    report = run_json("report", "--event", "off-cpu", "--user")
    assert not any("kernel" in row["dso"] for row in report["rows"])

    offered = {"off-cpu", "wall", "blocked", "runnable"}
    events = {event["name"]: event["period"] for event in run_json("info")["events"]}
    assert offered <= set(events) and events["off-cpu"] == whole("off-cpu")
    assert events["blocked"] == whole("blocked")
    samples = run("export", "-f", "jsonl", "--event", "blocked").stdout.splitlines()
    assert sum(json.loads(line)["weight"] for line in samples) == whole("blocked")

    need_kernel_names()
    assert next(iter(rows("runnable"))) == "spin"
    assert "nanosleep" in next(iter(rows("blocked")))
    assert next(iter(rows("blocked", "--sort", "syscall"))) == "clock_nanosleep"
    assert next(iter(rows("runnable", "--sort", "syscall"))) == "[none]"


def test_the_waker_is_a_thread_and_its_function(waiters):
    need_timer()
    need_kernel_names()
    run("record", "--off-cpu", waiters, "queue")
    wakers = rows("blocked", "--sort", "waker")
    # Each has four wake-ups, of which a busy kernel may leave the odd one unreported.
    assert wakers["producer: hand_over"] > 45 * MS
    assert wakers["[interrupt]: hrtimer_wakeup"] > 45 * MS
    chosen = rows("blocked", "--label", "waker=producer: hand_over")
    assert chosen["consume"] == wakers["producer: hand_over"]


def test_a_waker_that_is_not_recorded_stays_nameless():
    need_timer()
    need_kernel_names()
    script = "echo ready; read line"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with recorder.start("record", "--off-cpu", "--no-compress", "sh", "-c", script, **pipes) as it:
        it.stdout.readline()
        time.sleep(0.2)
        it.communicate("go\n")
    wakers = rows("blocked", "--sort", "waker")
    assert any(name.startswith("[not recorded]: ") and "pipe_write" in name for name in wakers)
    assert run_json("info")["processes"] == 1 and b"python3" not in Path("perf.data").read_bytes()


def test_wakers_from_the_tracepoint(waiters):
    if not Path("/sys/kernel/tracing/events/sched/sched_waking").exists():
        pytest.skip("there is no tracefs")
    run("record", "--no-bpf", "--off-cpu", "-e", "cpu-clock,sched:sched_waking", waiters, "queue")
    assert rows("off-cpu", "--sort", "waker")["producer: hand_over"] > 100 * MS


def test_a_storm_of_short_waits_keeps_its_totals_and_shares(waiters):
    need_timer()
    took = parse_folded(run("record", "--off-cpu", waiters, "ping-pong", 600).stdout)
    assert run_json("info")["lost"] == 0
    asker = ["--tid", took["pid"]]
    off_cpu = rows("off-cpu", *asker)
    assert whole("off-cpu", *asker) >= 0.9 * (took["run"] - took["on_cpu"])
    assert whole("off-cpu", *asker) <= 1.1 * took["run"]
    share = took["ask_slow"] / (took["ask_slow"] + took["ask_quick"])
    measured = off_cpu["ask_slow"] / (off_cpu["ask_slow"] + off_cpu["ask_quick"])
    assert measured == pytest.approx(share, abs=0.2)
    info = run_json("info")
    assert max(rows("wall", "--sort", "tid").values()) <= (
        info["last_time"] - info["first_time"] + 10 * MS
    )


def test_cpu_time_by_system_call(waiters):
    need_kernel_names()
    run("record", "-e", "cpu-clock", "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=40")
    assert next(iter(rows("cpu-clock", "--sort", "syscall"))) == "read"
