"""Which events are one, and which one an output with room for one shows."""

import pytest

from support import pages, perf_data as pd
from support.command import folded, run, run_json


def recording(path, chain, counts):
    """`counts` has the number of samples of each event, in order."""
    data = pd.PerfData(*(pd.Event(name, type=0) for name in counts))
    at = data.map_program(chain, 7)
    for event, count in enumerate(counts.values()):
        pages.add_samples(data, at, "main leaf", count, event=event)
    return data.write(path)


def events(*arguments):
    return {event["name"]: event["samples"] for event in run_json("report", *arguments)["events"]}


@pytest.mark.parametrize(
    "small, large, merged",
    [
        ("cpu_atom/cycles/", "cpu_core/cycles/", "cycles"),
        ("cpu_atom/cycles/P", "cpu_core/cycles/P", "cycles:P"),
        ("cpu_atom/cycles:ppp/", "cpu_core/cycles:ppp/", "cycles:ppp"),
        ("cpu_lowpower/cycles/Pu", "cpu_core/cycles/Pu", "cycles:Pu"),
        ("armv8_cortex_a53/cycles/", "armv8_cortex_a72/cycles/", "cycles"),
    ],
)
def test_an_event_on_two_kinds_of_core_is_one(chain, tmp_path, small, large, merged):
    path = recording(tmp_path / "data", chain, {small: 40, large: 60})
    for options in [[], ["--event", "cycles"], ["--event", merged]]:
        assert events(path, *options) == {merged: 100}
        assert folded(path, *options).total() == 100
    assert events(path, "--event", large) == {large: 60}
    assert events(path, "--event", large.split("/")[0] + "/cycles/") == {large: 60}
    assert events(path, "--event", f"{small},{large}") == {small: 40, large: 60}
    assert run("script", path).stdout.count(f"{small}:") == 40


@pytest.mark.parametrize(
    "names",
    [
        ["cpu_atom/cycles/", "cpu_core/instructions/"],
        ["cpu_atom/cycles/u", "cpu_core/cycles/k"],
        ["cpu_atom/event=0xc4/", "cpu_core/event=0xc4/"],
        ["uncore_imc_0/cas_count/", "uncore_imc_1/cas_count/"],
    ],
)
def test_other_events_stay_apart(chain, tmp_path, names):
    counts = dict(zip(names, [40, 60]))
    assert events(recording(tmp_path / "data", chain, counts)) == counts


def test_a_hybrid_recording_compares_with_a_plain_one(chain, tmp_path):
    hybrid = recording(tmp_path / "a", chain, {"cpu_atom/cycles/P": 40, "cpu_core/cycles/P": 60})
    result = run_json("diff", hybrid, recording(tmp_path / "b", chain, {"cycles:ppp": 100}))
    assert (result["compares"], result["whole"]["change_percent"]) == ("costs", 0)


@pytest.mark.parametrize("first, shown", [(3, "second"), (200, "first")])
def test_a_nearly_empty_event_is_passed_over(one_browser, chain, tmp_path, first, shown):
    counts = {"first": first, "second": 500}
    path = recording(tmp_path / "data", chain, counts)
    for form in ["folded", "svg", "pprof", "firefox", "perfetto"]:
        assert f"shows {shown};" in run("export", "-f", form, "-o", tmp_path / form, path).stderr
    assert run_json("annotate", "leaf", path)["event"] == shown
    assert run_json("diff", path, path)["before"]["event"] == shown
    run("export", "-o", tmp_path / "page.html", path)
    one_browser.open(tmp_path / "page.html")
    assert one_browser.text("#summary") == f"{counts[shown]} samples"
