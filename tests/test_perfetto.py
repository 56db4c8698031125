"""Perfetto counts samples, measures slices by time, and nests only so many."""

import collections
import random

import pytest
from support import pt
from support.command import run
from support.exported import PerfettoTrace
from support.perf_data import USER, Event, PerfData
from support.pt_fixtures import chrome_slices, recorded

MS = 10**6


def exported(*arguments, **options):
    result = run("export", "-f", "perfetto", *arguments, text=False, **options)
    return PerfettoTrace(result.stdout), result.stderr.decode()


def counts(trace):
    return collections.Counter(names[-1] for *_, names in trace.samples)


def lengths(trace):
    found = collections.Counter()
    for each in trace.slices:
        found[each.name] += each.end - each.start
    return found


def recording(chain, folder, event, samples):
    """Each sample is a function that `main` calls, a weight, and a time in ms."""
    data = PerfData(event)
    at = data.map_program(chain, 7)
    for name, weight, when in samples:
        data.sample(
            7, chain=[USER, at[name], at["main"] + 1], period=weight, time=(2000 + when) * MS
        )
    return data.write(folder / "perf.data")


@pytest.mark.parametrize(
    "hot, cold", [(990, 10), (3, 1), (2**62 + 1, 2**60), (10**15 + 1, 7)]
)
def test_folded_weights_show_in_samples_and_slices(hot, cold):
    trace, _ = exported("-", input=f"app;main;hot {hot}\napp;main;cold {cold}\n".encode())
    assert len(trace.samples) <= 10002
    for found in counts(trace), lengths(trace):
        share = found["hot"] / (found["hot"] + found["cold"])
        assert share == pytest.approx(hot / (hot + cold), abs=0.0002)


def test_many_light_stacks_are_not_rounded_away():
    lines = (
        f"app;f{n};light 1\napp;f{n};heavy 1000003\napp;f{n};fair 250000\n" for n in range(5000)
    )
    found = counts(exported("-", input="".join(lines).encode())[0])
    assert found["fair"] / found.total() == pytest.approx(0.2, abs=0.01)
    assert found.total() < 16000


@pytest.mark.parametrize(
    "event, has_slices", [(Event("cycles", type=0), True), (Event("page-faults", config=2), False)]
)
def test_uneven_weights_of_a_recording(chain, tmp_path, event, has_slices):
    chance, truth, samples = random.Random(1), collections.Counter(), []
    for when in range(200):
        name, most = [("outer", 10**9), ("middle", 10**8)][when % 2]
        samples.append((name, chance.randrange(1, most), when))
        truth[name] += samples[-1][1]
    path = recording(chain, tmp_path, event, samples)
    trace, warnings = exported(path, "--no-inline")
    share = counts(trace)["outer"] / len(trace.samples)
    assert share == pytest.approx(truth["outer"] / truth.total(), abs=0.0002)
    assert bool(trace.slices) == has_slices == ("slices cannot show" not in warnings)
    trace, _ = exported(path, "--no-inline", "--weight", "samples")
    assert counts(trace) == {"outer": 100, "middle": 100} and trace.slices


def test_measured_times_are_not_stretched_to_the_sample_before(chain, tmp_path):
    samples = [("outer", 10 * MS, 10), ("middle", 9 * MS, 22), ("outer", 11 * MS, 36)]
    trace, _ = exported(recording(chain, tmp_path, Event(), samples), "--no-inline")
    assert lengths(trace) == {"main": 30 * MS, "outer": 21 * MS, "middle": 9 * MS}
    assert counts(trace) == {"outer": 21, "middle": 9}


def test_deep_stacks_keep_their_callers_open():
    text = "app;main;" + "a;b;" * 400 + "leaf 1\napp;main;after 1\n"
    trace, warnings = exported("-", input=text.encode())
    assert max(each.depth for each in trace.slices) == 511 and "nests 512" in warnings
    assert (lengths(trace)["main"], lengths(trace)["after"]) == (2 * MS, MS)
    assert counts(trace) == {"leaf": 1, "after": 1}


def test_deep_calls_of_a_trace_keep_their_callers_open(tmp_path):
    ran = recorded(tmp_path, "pt_deep.c", "-static")
    data = pt.encode(tmp_path, ran.steps, ran.images, "4096,mtc")
    path = pt.per_thread(ran.images, data, config=pt.TSC | pt.MTC).write(tmp_path / "perf.data")
    trace, warnings = exported(path)
    (leaf,) = (each for each in trace.slices if each.name == "leaf")
    depths = [each.depth for each in trace.slices if each.name == "descend"]
    assert depths == list(range(leaf.depth, 511)) and "more than 511 deep" in warnings
    stacks = [
        each[1] for each in chrome_slices(run("trace", "--output-format=chrome", path).stdout)
    ]
    assert max(map(len, stacks)) == 511
    assert [stack[-2] for stack in stacks if stack[-1] == "leaf"] == ["main"]
