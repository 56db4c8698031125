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
        return 2000 * MS + int(milliseconds * MS)

    def come(self, when, tid=7):
        self.data.switch(7, out=False, tid=tid, time=self.time(when))

    def leave(self, when, place, tid=7, preempted=False):
        if place:
            self.data.sample(7, self.at[place], tid=tid, event=1, time=self.time(when))
        self.data.switch(7, out=True, tid=tid, preempted=preempted, time=self.time(when))

    def run(self, when, place, period, tid=7):
        self.data.sample(7, self.at[place], tid=tid, period=period, time=self.time(when))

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


def test_a_preempted_thread_is_runnable_and_any_other_blocked(chain, tmp_path):
    story = Story(chain)
    story.leave(1, "leaf")
    story.come(11)
    story.leave(12, "middle", preempted=True)
    story.come(15)
    assert story.weights(tmp_path, "blocked") == {"leaf": 10}
    assert story.weights(tmp_path, "runnable") == {"middle": 3}


def test_lost_records_do_not_stretch_a_wait_over_time_on_the_cpu(chain, tmp_path):
    story = Story(chain)
    story.leave(1, "leaf")
    story.data.lost(3, time=story.time(2))
    for when in range(3, 10):
        story.run(when, "main", period=MS)
    story.come(10)
    story.leave(11, "middle")
    story.come(12)
    assert story.weights(tmp_path, "wall") == {"main": 7, "middle": 1}


def test_a_sample_just_before_the_record_of_a_return_costs_no_wait(chain, tmp_path):
    story = Story(chain)
    story.leave(1, "leaf")
    story.run(50.999, "main", period=MS)
    story.come(51)
    assert story.weights(tmp_path, "off-cpu") == {"leaf": 50}


def test_wall_time_never_exceeds_the_run(chain, tmp_path):
    story = Story(chain)
    story.data.fork(7, 7, tid=8, time=story.time(0))
    for when in range(0, 200, 2):
        story.run(when + 0.25, "main", period=MS, tid=8)
        story.leave(when + 0.5, "leaf", tid=8)
        story.come(when + 2, tid=8)
    assert story.weights(tmp_path, "off-cpu") == {"leaf": 150}
    assert 200 <= sum(story.weights(tmp_path, "wall").values()) <= 204


def test_cycles_become_time(chain, tmp_path):
    story = Story(chain, Event("cycles", type=0))
    story.run(4, "main", period=123456)
    story.leave(5, "leaf")
    story.come(25)
    story.run(27, "outer", period=123456)
    assert story.weights(tmp_path, "wall") == {"main": 4, "leaf": 20, "outer": 3}


def test_a_sample_that_comes_after_its_wait_has_ended(chain, tmp_path):
    """A deferred chain holds its samples back until the thread leaves the kernel."""
    story = Story(chain)
    for start, end, place in [(1, 9, "leaf"), (10, 12, "middle")]:
        story.leave(start, None)
        story.come(end)
        story.data.finish_round(), story.data.finish_round()
        story.data.sample(7, story.at[place], event=1, time=story.time(start) - 1)
    assert story.weights(tmp_path, "off-cpu") == {"leaf": 8, "middle": 2}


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
