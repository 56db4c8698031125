"""Call stacks rebuilt from traces, against those that the stack pointer shows."""

import collections
import json
import re

import pytest

from support import programs, pt
from support.command import folded, run, run_json
from support.exported import PerfettoTrace
from support.pt import Step
from support.pt_fixtures import (
    OWN,
    bare_run,
    chrome_slices,
    dynamic_run,
    own_stacks,
    recorded,
    whole_run,
)


def from_main(stacks):
    """Without what lies above main, and without the stacks that lack it."""
    result = collections.Counter()
    for stack, weight in stacks.items():
        if "main" in stack:
            result[stack[stack.index("main") :]] += weight
    return result


def true_calls(ran, name):
    return pt.addresses(ran.steps).count(ran.symbols[name].address)


@pytest.mark.parametrize("settings", ["2048", "64,noretcomp"])
def test_every_instruction_has_its_true_stack(tmp_path, settings):
    ran = whole_run(tmp_path)
    expected = collections.Counter(ran.stacks(OWN))
    assert any("handler" in stack for stack in expected)
    assert own_stacks(*bare_run(tmp_path, ran, settings)) == expected


def test_interrupts_anywhere_change_no_stack(tmp_path):
    ran = whole_run(tmp_path)
    steps = [each for step in ran.steps for each in (Step("pause", step.value), step)]
    assert own_stacks(*bare_run(tmp_path, ran, steps=steps)) == collections.Counter(ran.stacks(OWN))


def test_stacks_go_through_the_plt_and_lazy_binding(tmp_path):
    ran = dynamic_run(tmp_path)
    options = bare_run(tmp_path, ran)
    assert from_main(own_stacks(*options)) == from_main(collections.Counter(ran.stacks(OWN)))
    assert any(stack.endswith(";main;sort;qsort@plt") for stack in folded(*options))


def test_a_trace_that_starts_deep_in_the_stack_finds_its_callers(tmp_path):
    ran = whole_run(tmp_path)
    start = ran.index_of("descend", 70)
    skipped = len(pt.addresses(ran.steps[:start]))
    expected = collections.Counter(list(ran.stacks(OWN))[skipped:])
    assert from_main(own_stacks(*bare_run(tmp_path, ran, steps=ran.steps[start:]))) == from_main(
        expected
    )


def test_an_exception_unwinds_the_stack(tmp_path):
    ran = recorded(tmp_path, "pt_throws.cc", "-static-libstdc++", "-static-libgcc")
    pattern = r"_ZN3app\d+(clean_up|thrower|passer|recover|catcher)E"
    names = {name: f"app::{m[1]}" for name in ran.symbols if (m := re.match(pattern, name))}
    names["main"] = "main"
    found = from_main(own_stacks(*bare_run(tmp_path, ran), names=names))
    assert found == from_main(collections.Counter(ran.stacks(names)))
    assert ("main", "app::catcher", "app::passer", "app::clean_up") in found


def test_retpolines_are_jumps(tmp_path):
    programs.need("gcc")
    flags = ["-mindirect-branch=thunk", "-mfunction-return=thunk", "-fcf-protection=none"]
    ran = recorded(tmp_path, "pt_calls.c", "-static", *flags)
    found = from_main(own_stacks(*bare_run(tmp_path, ran)))
    assert found[("main", "tail_first")] and found[("main", "jumper", "after_jump", "leaf")]
    assert sum(found.values()) > len(ran.steps) * 0.9


def test_no_call_is_carried_across_a_gap(tmp_path):
    ran = whole_run(tmp_path)
    start, end = ran.index_of("fibonacci", 30), ran.index_of("descend", 50)
    steps = [*ran.steps[:start], Step("overflow", ran.steps[start].value), *ran.steps[end:]]
    options = bare_run(tmp_path, ran, steps=steps)
    stacks = own_stacks(*options)
    assert {stack[0] for stack in stacks if "descend" in stack} == {"[gap]"}
    assert any("fibonacci" in stack for stack in stacks)
    assert all(
        (stack[0] != "[gap]" and "descend" not in stack) for stack in stacks if "fibonacci" in stack
    )
    assert "[gap: the CPU overflowed]" in run("trace", *options).stdout


def test_an_aborted_transaction_drops_its_calls(tmp_path):
    ran = whole_run(tmp_path)
    start, deep = ran.index_of("descend"), ran.index_of("descend", 9)
    begin = ran.steps[start].value
    steps = [*ran.steps[:start], Step("begin", begin), *ran.steps[start:deep]]
    steps += [Step("abort", ran.steps[deep].value), *ran.steps[start:]]
    options = bare_run(tmp_path, ran, steps=steps)
    assert pt.decoded(*options) == pt.addresses(steps)
    assert set(own_stacks(*options)) == set(ran.stacks(OWN))


def test_instructions_and_calls_are_counted_exactly(tmp_path):
    ran = whole_run(tmp_path)
    options = bare_run(tmp_path, ran)
    instructions = collections.Counter(map(ran.namer(OWN), pt.addresses(ran.steps)))
    rows = {row["name"]: row for row in run_json("report", "--no-inline", *options)["rows"]}
    assert {name: rows[name]["self"] for name in OWN} == {name: instructions[name] for name in OWN}
    assert {name: rows[name]["calls"] for name in OWN} == {
        name: true_calls(ran, name) for name in OWN
    }
    report = run_json("report", "--event", "calls", *options)
    calls = {row["name"]: row["self"] for row in report["rows"]}
    assert {name: calls[name] for name in OWN} == {name: true_calls(ran, name) for name in OWN}
    assert report["events"][0]["samples"] == run_json("trace", *options)["calls"]


def test_inlined_calls_are_counted_as_their_lines_are(tmp_path):
    ran = dynamic_run(tmp_path)
    options = bare_run(tmp_path, ran)

    def by_function(keys):
        sums = collections.Counter()
        for row in run_json("report", "--sort", keys, *options)["rows"]:
            sums[row["symbol"]] += row["self"]
        return +sums

    assert by_function("symbol,dso") == by_function("symbol,srcline")


def test_the_timeline_has_every_call_at_its_time(tmp_path):
    ran = whole_run(tmp_path)
    data = pt.encode(tmp_path, ran.steps, ran.images, "4096,mtc")
    path = pt.per_thread(ran.images, data, config=pt.TSC | pt.MTC).write(tmp_path / "perf.data")
    slices = list(chrome_slices(run("trace", "--output-format=chrome", path).stdout))
    calls = collections.Counter(stack[-1] for _, stack, *_ in slices)
    assert {name: calls[name] for name in OWN} == {name: true_calls(ran, name) for name in OWN}
    exported = PerfettoTrace(run("export", "-f", "perfetto", path, text=False).stdout).slices
    assert sorted((each.name, each.depth, each.start, each.end) for each in exported) == sorted(
        (stack[-1], len(stack) - 1, round(start * 1000), round(end * 1000))
        for _, stack, start, end in slices
    )
    [(track, stack, start, end)] = [each for each in slices if each[1][-1] == "sort"]
    assert track == (7, 7) and stack[-2] == "main"
    for time, name in (start, "sort"), (end, "jumper"):
        ticks = pt.FIRST_TICK + 2 * len(pt.addresses(ran.steps[: ran.index_of(name)]))
        assert time * 1000 == pytest.approx(pt.nanoseconds(ticks), abs=300)


def test_the_call_listing_is_indented_by_depth(tmp_path):
    text = run("trace", *bare_run(tmp_path, dynamic_run(tmp_path), "4096,notsc")).stdout
    assert re.search(r"^main\+0x\w+\n  fibonacci\n    fibonacci\n", text, re.M)
    assert "\n  tail_first\n  -> tail_second\n  -> leaf\n" in text
    assert "\n    after_jump\n      leaf\n" in text


def test_the_other_commands_take_a_trace(tmp_path):
    ran = dynamic_run(tmp_path)
    path = pt.per_thread(ran.images, pt.encode(tmp_path, ran.steps, ran.images)).write(
        tmp_path / "perf.data"
    )
    total, runs = len(pt.addresses(ran.steps)), collections.Counter(pt.addresses(ran.steps))
    weights = re.findall(r" (\d+) instructions:", run("script", path).stdout)
    assert sum(map(int, weights)) == total
    profile = json.loads(run("export", "-f", "firefox", path).stdout)
    assert sum(sum(thread["samples"]["weight"]) for thread in profile["threads"]) == total
    callgrind = run("export", "-f", "callgrind", path).stdout
    assert f"summary: {total}\n" in callgrind
    assert f"calls={true_calls(ran, 'compare')} " in callgrind
    start, size = ran.symbols["fibonacci"]
    own = sum(runs[address] for address in range(start, start + size))
    assert f"self {100 * own / total:.2f}%" in run("annotate", "fibonacci", path).stdout
    assert f"{total:,} instructions" in run("diff", path, path).stdout
    table = run("report", path).stdout
    assert f": {total:,} instructions" in table and "sample" not in table.lower()
