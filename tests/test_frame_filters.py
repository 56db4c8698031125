"""--focus, --ignore and --hide, against the same done by hand to unfiltered stacks."""

import collections
import gzip
import json
import random
import re
import shutil

import pytest

from support import pages, perf_data as pd, programs, pt, recorder
from support.command import folded, run, run_json
from support.pt_fixtures import bare_run, whole_run
from support.syscap import Capture

STACKS = {"main;parse;alloc": 30, "main;render;alloc": 50, "main;write": 20}


def by_hand(stacks, focus=None, ignore=None, hide=None):
    result = collections.Counter()
    for stack, weight in stacks.items():
        command, *names = stack.split(";")
        if focus and not any(re.search(focus, name) for name in names):
            continue
        if ignore and any(re.search(ignore, name) for name in names):
            continue
        kept = [name for name in names if not (hide and re.search(hide, name))]
        result[";".join([command, *(kept or ["[hidden]"])])] += weight
    return result


def options_of(filters):
    return [word for kind, pattern in filters.items() for word in (f"--{kind}", pattern)]


@pytest.fixture
def simple(tmp_path):
    return pages.recording_of(tmp_path / "simple.data", STACKS)


def test_random_stacks_and_patterns(tmp_path):
    chance = random.Random(1)
    stacks = {";".join(chance.choices("abcdef", k=chance.randint(1, 5))): 7 for _ in range(200)}
    path = pages.recording_of(tmp_path / "a.data", stacks)
    whole = folded(path)
    for _ in range(12):
        kinds = chance.sample(["focus", "ignore", "hide"], chance.randint(1, 3))
        filters = {kind: "|".join(chance.sample("abcdef", 2)) for kind in kinds}
        assert folded(path, *options_of(filters), may_be_empty=True) == by_hand(whole, **filters)


@pytest.mark.parametrize(
    "filters",
    [
        {"focus": "^step$"},
        {"ignore": "^step$"},
        {"hide": "^step$"},
        {"hide": "^leaf$"},
        {"hide": "^(leaf|step)$"},
        {"hide": "^middle$", "focus": "^middle$"},
        {"hide": "."},
    ],
    ids=str,
)
def test_inlined_calls_in_each_output(chain, tmp_path, filters):
    data = pd.PerfData()
    data.exec(7, "chain")
    at = data.map_program(chain, 7)
    for offset in range(programs.symbols(chain)["leaf"].size):
        callers = [at[name] + 1 for name in ("middle", "outer", "main")]
        data.sample(7, chain=[pd.USER, at["leaf"] + offset, *callers], period=1)
    pages.add_samples(data, at, "main outer", 3, period=1)
    path, options = data.write(tmp_path / "a.data"), options_of(filters)
    whole = folded(path)
    assert "chain;main;outer;middle;leaf;step" in whole
    expected = by_hand(whole, **filters)
    assert folded(path, *options) == expected
    gone = {"leaf", "step"} - {name for stack in expected for name in stack.split(";")}
    for command in ["pack", "script", "export -f pprof", "export -f firefox"]:
        out = tmp_path / command.split()[-1]
        run(*command.split(), path, *options, "-o", out)
        again = folded(out)
        assert {k.split(";", 1)[1]: n for k, n in again.items()} == {
            k.split(";", 1)[1]: n for k, n in expected.items()
        }, command
    lines = run("export", "-f", "jsonl", path, *options).stdout.splitlines()
    assert expected == collections.Counter(
        ";".join(["chain", *json.loads(line)["stack"]]) for line in lines
    )
    for form in ["callgrind", "perfetto", "pprof"]:
        written = run("export", "-f", form, path, *options, text=False).stdout
        written = gzip.decompress(written) if written.startswith(b"\x1f\x8b") else written
        found = {n for n in ["leaf", "step"] if n.encode() in written}
        assert found == {"leaf", "step"} - gone, form
    assert run_json("doctor", path, *options)["samples"] == sum(expected.values())
    run("export", "-f", "html", path, *options)


def test_patterns_can_be_repeated_and_may_have_commas(simple):
    assert set(folded(simple, "--focus", "^pa{1,2}r", "--focus", "write")) == {
        "app;main;parse;alloc",
        "app;main;write",
    }
    assert folded(
        simple, "--ignore", "parse", "--ignore", "write", "--hide", "main", "--hide", "ren"
    ) == {"app;alloc": 50}


def test_callers_are_those_that_are_left(simple):
    (row,) = run_json("report", "--callers", "alloc", "--hide", "parse|render", simple)["rows"]
    assert [(each["name"], each["total"]) for each in row["children"]] == [("main", 80)]
    result = run("report", "--callers", "parse", "--hide", "parse", simple, status=1)
    assert "no sample has a function 'parse'" in result.stderr


def test_annotate_gives_a_hidden_callee_to_the_line_that_calls_it(chain_recording):
    plain = run("annotate", "middle", chain_recording).stdout
    hidden = run("annotate", "middle", "--hide", "^(leaf|step)$", chain_recording).stdout
    assert plain != hidden and "leaf();" in hidden


def test_dso_is_about_the_sampled_instruction_even_if_that_is_hidden(chain, tmp_path):
    data = pd.PerfData()
    data.exec(7, "app")
    at = data.map_program(chain, 7)
    other = data.map_program(shutil.copy(chain, tmp_path / "other"), 7, bias=0x7F0000000000)
    pages.add_samples(data, at, "main", 2)
    pages.add_samples(data, {**at, "outer": other["outer"]}, "main outer", 5)
    path = data.write(tmp_path / "a.data")
    assert folded(path, "--dso", "other", "--hide", "outer") == {"app;main": 5}
    assert folded(path, "--dso", "chain", "--hide", "outer") == {"app;main": 2}


def test_a_cut_stack_never_passes_for_whole():
    text = "[truncated];work 3\nmain;work 4\n"
    assert folded("-", "--hide", "trunc|main", input=text) == {"[truncated];work": 3, "work": 4}
    assert folded("-", "--ignore", r"^\[truncated\]$", input=text) == {"main;work": 4}


def test_a_missing_binary_is_told_of_though_no_sample_is_left(chain, tmp_path):
    data = pd.PerfData()
    pages.add_samples(data, data.map_program(chain, 7, path=tmp_path / "gone"), "main outer", 5)
    said = run("report", "--focus", "outer", data.write(tmp_path / "a.data")).stderr
    assert (
        "no sample passes the filters" in said
        and "100.0% of cpu-clock lacks callers or names" in said
    )


def test_many_like_samples(tmp_path):
    path = pages.recording_of(tmp_path / "a.data", {"main;a": 40_000, "main;b": 40_000})
    assert folded(path, "--ignore", "^b$", "--hide", "main") == {"app;a": 40_000}


def test_leaks(chain, tmp_path):
    capture = Capture()
    capture.process(7, "app")
    at = capture.map_program(chain, 7)
    for address, size, name in (0x10, 1, "leaf"), (0x20, 2, "leaf"), (0x30, 4, "outer"):
        capture.allocation(7, address, size, [at[name] + 1, at["main"] + 1])
    capture.allocation(7, 0x10, 0)
    path = capture.write(tmp_path / "a.syscap")
    run("pack", path, "--focus", "leaf", "-o", tmp_path / "a.data")
    for arguments in [path, "--focus", "leaf"], [tmp_path / "a.data"]:
        assert sum(folded("--event", "leaked", *arguments, weight="period").values()) == 2


def test_a_hardware_trace(tmp_path):
    ran = whole_run(tmp_path)
    trace = [*bare_run(tmp_path, ran), "--no-inline"]
    filters = {"focus": "^descend$", "hide": "^leaf$"}
    expected = by_hand(folded(*trace), **filters)
    assert folded(*trace, *options_of(filters)) == expected
    rows = run_json("report", *trace, "--hide", "^(leaf|compare)$")["rows"]
    calls = {row["name"]: row["calls"] for row in rows}
    for name in ["descend", "fibonacci", "sort"]:
        assert calls[name] == pt.addresses(ran.steps).count(ran.symbols[name].address)
    summary = run_json("trace", *trace[:-1], "--focus", "^descend$")
    assert summary["instructions"] == sum(expected.values())
    listed = run("trace", *trace[:-1], "--focus", "^sort$", "--hide", "^sort$").stdout
    assert "compare" in listed and not re.search(r"\b(sort|fibonacci)\b", listed)


def test_top(chain):
    recorder.need_events()
    options = ["-e", "cpu-clock:u", "--focus", "^middle$", "--hide", "^(step|leaf)$"]
    shown = run("top", *options, "--delay", 0.1, chain, 300).stdout
    assert re.search(r"100.00% +100.00% +[\d,]+ +middle", shown) and "step" not in shown


@pytest.mark.parametrize("option", ["--focus", "--ignore", "--hide"])
def test_a_bad_expression(simple, option):
    said = run("report", option, "a(b", simple, status=2).stderr
    assert f"{option} 'a(b' is not a regular expression" in said
    run("report", option, "", simple, status=2)


@pytest.mark.parametrize(
    "option, before, after",
    [
        ("--focus", {"serve;work": 4000}, {"serve;work": 4000, "[truncated];work": 4000}),
        ("--ignore", {"main;work": 4000, "[truncated];work": 4000}, {"main;work": 8000}),
    ],
)
def test_cut_stacks_do_not_get_a_rise_past_a_gate(tmp_path, option, before, after):
    for name, stacks in ("a", before), ("b", after):
        (tmp_path / name).write_text("".join(f"{k} {n}\n" for k, n in stacks.items()))
    gate = ["diff", "--fail-above", 10, option, "serve"]
    assert "lacks callers or names" in run(*gate, "a", "b", cwd=tmp_path, status=1).stderr
    run(*gate, "b", "b", cwd=tmp_path)


def test_a_gate_that_matches_nothing_does_not_pass(simple):
    run("diff", "--fail-above", 10, "--focus", "prase", simple, simple, status=1)
