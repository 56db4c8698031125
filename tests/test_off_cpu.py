"""The events off-cpu and wall."""

import pytest

from support import programs
from support.command import folded, parse_folded, run, run_json
from support.perf_data import Event, PerfData

MS = 10**6
SWITCHES = Event("context-switches", config=3)


class Story:
    """Process 7 comes onto the CPU at time 0; times are in milliseconds."""

    def __init__(self, chain, running=Event()):
        self.data = PerfData(running, SWITCHES)
        self.data.exec(7, "app")
        self.at = self.data.map_program(chain, 7)
        self.come(0)

    def time(self, milliseconds):
        return 2000 * MS + milliseconds * MS

    def come(self, when, tid=7):
        self.data.switch(7, out=False, tid=tid, time=self.time(when))

    def leave(self, when, place, tid=7):
        if place:
            self.data.sample(7, self.at[place], tid=tid, event=1, time=self.time(when))
        self.data.switch(7, out=True, tid=tid, time=self.time(when))

    def run(self, when, place, period):
        self.data.sample(7, self.at[place], period=period, time=self.time(when))

    def weights(self, folder, event):
        path = self.data.write(folder / "perf.data")
        stacks = folded(path, "--no-inline", "--event", event, weight="period")
        return {stack.split(";")[1]: weight / MS for stack, weight in stacks.items()}


def test_each_stack_weighs_the_time_until_its_thread_returns(chain, tmp_path):
    story = Story(chain)
    story.run(1, "main", period=MS)
    story.leave(2, "leaf")
    story.leave(3, "middle", tid=8)
    story.come(12)
    story.leave(13, "leaf")
    story.come(18)
    story.come(103, tid=8)
    assert story.weights(tmp_path, "off-cpu") == {"leaf": 15, "middle": 100}
    assert story.weights(tmp_path, "wall") == {"leaf": 15, "middle": 100, "main": 1}


def test_still_waiting_counts_to_the_end_but_having_exited_does_not(chain, tmp_path):
    story = Story(chain)
    story.leave(1, "leaf", tid=8)
    story.data.exit(7, tid=9, time=story.time(2))
    story.leave(3, "outer", tid=9)
    story.run(41, "main", period=MS)
    assert story.weights(tmp_path, "off-cpu") == {"leaf": 40}


def test_switch_with_no_sample_does_not_borrow_an_older_stack(chain, tmp_path):
    story = Story(chain)
    story.leave(1, "leaf")
    story.come(2)
    story.leave(3, None)
    story.come(6)
    assert story.weights(tmp_path, "off-cpu") == {"leaf": 1, "[unknown]+0x0": 3}
    warning = run("report", "--event", "off-cpu", tmp_path / "perf.data").stderr
    assert "75% of the time off the CPU has no stack" in warning


def test_cycles_become_time(chain, tmp_path):
    story = Story(chain, Event("cycles", type=0))
    story.run(4, "main", period=123456)
    story.leave(5, "leaf")
    story.come(25)
    story.run(27, "outer", period=123456)
    assert story.weights(tmp_path, "wall") == {"main": 4, "leaf": 20, "outer": 3}


def test_recording_without_switches_says_how_to_make_one(chain_recording):
    error = run("report", "--event", "off-cpu", chain_recording, status=1).stderr
    assert "no context switch records" in error and "--switch-events" in error


@pytest.mark.parametrize("switches", ["context-switches/period=1/", "sched:sched_switch"])
def test_real_program_against_its_own_clock(tmp_path, switches):
    program = programs.build(tmp_path, "waits.c", "-O2", "-g")
    event = "cpu-clock," + switches
    path = programs.record(
        tmp_path, program, "took", event=event, rate=None, options=["--switch-events"]
    )
    took = parse_folded((tmp_path / "took").read_text())

    def totals(event):
        return {r["name"]: r["total"] for r in run_json("report", "--event", event, path)["rows"]}

    off_cpu, wall = totals("off-cpu"), totals("wall")
    for name in ["short_naps", "long_nap"]:
        assert off_cpu[name] == pytest.approx(took[name], rel=0.15)
    assert wall["busy"] == pytest.approx(took["busy"], rel=0.25)
    assert wall["busy"] - off_cpu.get("busy", 0) == pytest.approx(200 * MS, rel=0.25)
