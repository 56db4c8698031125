"""What `unspool diff` calls a change, and when it fails a build."""

import collections
import json
import os
import random

import pytest

from support import pages, perf_data as pd, programs
from support.command import run, run_json

SHARES = {"parse": 0.4, "render": 0.3, "compress": 0.2, "checksum": 0.1}
USUAL = {f"main;{name}": round(20000 * share) for name, share in SHARES.items()}


@pytest.fixture
def pair(tmp_path):
    """Writes two sets of stacks, as recordings whose weights count samples."""
    return lambda *both: [pages.recording_of(tmp_path / n, stacks) for n, stacks in zip("ab", both)]


@pytest.fixture
def folded_pair(tmp_path):
    def write(*both):
        for name, stacks in zip("ab", both):
            lines = [f"app;{stack} {count}\n" for stack, count in stacks.items()]
            (tmp_path / name).write_text("".join(lines))
        return tmp_path / "a", tmp_path / "b"

    return write


def scaled(stacks, by=1, **factors):
    return {
        stack: count * by * factors.get(stack.split(";")[-1], 1) for stack, count in stacks.items()
    }


def flagged(result, flag="significant", measure="self"):
    return {row["name"] for row in result["rows"] if row[measure][flag]}


def sampled(generator, slowdown):
    """20,000 expected samples at random moments, on a machine whose speed varies by 3%."""
    weights = scaled(SHARES, generator.uniform(0.97, 1.03), render=slowdown)
    expected = 20000 * sum(weights.values())
    count = round(generator.gauss(expected, expected**0.5))
    names = generator.choices(list(weights), list(weights.values()), k=count)
    return {f"main;{name}": n for name, n in collections.Counter(names).items()}


@pytest.mark.parametrize("slowdown, status", [(1, 0), (1.2, 3)])
def test_repeated_runs(pair, slowdown, status):
    generator = random.Random(1)
    for _ in range(15):
        files = pair(sampled(generator, 1), sampled(generator, slowdown))
        result = run_json("diff", "--fail-above", 10, *files, status=status)
        assert flagged(result, "regression") == ({"render"} if status else set())


def test_the_table_and_its_explanation(pair):
    before, after = pair(USUAL, scaled(USUAL, render=1.2, checksum=0.5))
    result = run("diff", "--fail-above", "10%", "-n", 3, before, after, status=3)
    assert result.stdout == (
        f"Before  {before}: page-faults, 20,000 samples\n"
        f"After   {after}: page-faults, 20,200 samples\n"
        "Change  +1.0%\n\n"
        "  Before    After     Self    Noise    Total   Function\n"
        "   6,000    7,200   +20.0%!    6.0%   +20.0%!  render\n"
        "   2,000    1,000   -50.0%*    8.6%   -50.0%*  checksum\n"
        "   4,000    4,000    +0.0%     7.0%    +0.0%   compress\n"
        "(2 more; see --limit)\n\n"
        "* A change beyond sampling noise (3.1 standard deviations, for 6 tests)\n"
        "  that a machine up to 10% faster or slower does not explain.\n"
        "! A regression: such a rise of over 10%, and at least 1% of the whole.\n"
        "One run a side cannot show how far runs of one build differ. To allow for\n"
        "  that, compare several: `unspool diff A... --vs B...`\n"
    )
    assert "compare several with --vs" in result.stderr
    assert "regression in render: self 6,000 to 7,200 (+20.0%)" in result.stderr


@pytest.mark.parametrize(
    "after, options, status",
    [
        (scaled(USUAL, render=1.2), [], 0),
        (scaled(USUAL, render=1.2), ["--fail-above", 25], 0),
        (scaled(USUAL, render=0.5), ["--fail-above", 0], 0),
        (scaled(USUAL, 1.08), ["--fail-above", 2], 0),
        (scaled(USUAL, 1.08), ["--fail-above", 2, "--drift", 0], 3),
        (scaled(USUAL, 1.3), ["--fail-above", 10], 3),
        (scaled(USUAL, 3), ["--fail-above", 0, "--shares"], 0),
        (scaled(USUAL, 0.5, render=1.3), ["--fail-above", 10, "--shares"], 3),
        ({**USUAL, "main;new": 500}, ["--fail-above", 10], 3),
        ({**USUAL, "main;new": 100}, ["--fail-above", 10], 0),
        ({**USUAL, "main;new": 100}, ["--fail-above", 10, "--min-percent", 0.1], 3),
    ],
)
def test_exit_status(pair, after, options, status):
    assert "render" in run("diff", *pair(USUAL, after), *options, status=status).stdout


def test_a_short_recording_cannot_show_a_change(pair):
    result = run("diff", *pair(scaled(USUAL, 0.01), scaled(USUAL, 0.01, render=1.2)))
    assert "No change is beyond" in result.stdout and "+20.0%    60.2%" in result.stdout


def test_a_function_that_is_most_of_the_program(pair):
    files = pair({"main;hot": 9000, "main;cold": 1000}, {"main;hot": 10800, "main;cold": 1000})
    assert flagged(run_json("diff", *files)) == {"hot"}
    run("diff", "--fail-above", 10, *pair({"only": 8000}, {"only": 9600}), status=3)


def test_a_rise_spread_over_small_callees_shows_in_the_total(pair):
    before = {**USUAL, **{f"main;walk;walk;f{n}": 30 for n in range(100)}}
    after = {**USUAL, **{f"main;walk;walk;f{n}": 40 for n in range(100)}}
    result = run_json("diff", "--fail-above", 10, *pair(before, after), status=3)
    assert flagged(result, "regression", "total") == {"walk"} and not flagged(result)
    assert (result["rows"][0]["total"]["before"], result["rows"][0]["total"]["after"]) == (
        3000,
        4000,
    )


@pytest.mark.parametrize("by", [0.0001, 1, 2**24, 2**24 + 1])
@pytest.mark.parametrize("slowdown, status", [(1.1, 0), (1.11, 3)])
def test_folded_stacks_go_by_plain_percentages(folded_pair, by, slowdown, status):
    after = {stack: f"{count:.12g}" for stack, count in scaled(USUAL, by, render=slowdown).items()}
    files = folded_pair({stack: f"{n:.12g}" for stack, n in scaled(USUAL, by).items()}, after)
    limit = ["--fail-above", 10.001]
    result = run_json("diff", *limit, *files, status=status)
    assert flagged(result, "regression") == ({"render"} if status else set())
    assert not flagged(result) and not result["judges_noise"]
    assert {row["self"]["noise_percent"] for row in result["rows"]} == {None}
    for form in ["table", "svg"]:
        said = run("diff", "-f", form, *limit, *files, status=status).stdout
        assert "render" in said and "confidence" not in said and "real change" not in said


def test_truncated_stacks_do_not_pass_for_a_change(folded_pair):
    before = {"main;work": 4000, "[truncated];work": 4000}
    result = run("diff", "--fail-above", 10, *folded_pair(before, {"main;work": 8000}))
    assert "only self costs are judged" in result.stderr


def test_code_without_names_is_compared_by_module(folded_pair):
    files = folded_pair({"[libx.so]+0x10": 500, "[libx.so]+0x2f": 500}, {"[libx.so]+0x80": 1000})
    (row,) = [row for row in run_json("diff", *files)["rows"] if row["name"] != "app"]
    assert (row["name"], row["self"]["change_percent"]) == ("[libx.so]", 0)


def recording(path, program, counts, period=100_000, event="cpu-clock"):
    data = pd.PerfData(pd.Event(event))
    data.exec(7, program.name)
    at = data.map_program(program, 7)
    for name, count in counts.items():
        pages.add_samples(data, at, f"main {name}", count, period=period)
    return data.write(path)


def test_a_rebuilt_binary_sampled_at_another_rate(tmp_path):
    old = programs.build(tmp_path, "stages.c", "-O1", name="old")
    new = programs.build(tmp_path, "stages.c", "-O2", "-falign-functions=256", name="new")
    assert programs.symbols(old)["render"] != programs.symbols(new)["render"]
    before = recording(tmp_path / "a", old, {"parse": 2000, "render": 2000})
    after = recording(tmp_path / "b", new, {"parse": 1000, "render": 1300}, 200_000, "task-clock")
    result = run_json("diff", before, after)
    changes = {row["name"]: row["self"]["change_percent"] for row in result["rows"]}
    assert changes == {"render": 30, "parse": 0, "main": 0}
    assert result["compares"] == "costs" and flagged(result) == {"render"}


def test_a_few_heavy_samples_are_noise(chain, tmp_path):
    before = recording(tmp_path / "a", chain, {"outer": 2000, "middle": 2000})
    data = pd.PerfData()
    at = data.map_program(chain, 7)
    pages.add_samples(data, at, "main outer", 2000, period=100_000)
    pages.add_samples(data, at, "main middle", 2000, period=100_000)
    pages.add_samples(data, at, "main middle", 1, period=100_000_000)
    result = run_json("diff", before, data.write(tmp_path / "b"))
    assert result["rows"][0]["self"]["change_percent"] == 50 and not flagged(result)


def test_different_formats_are_compared_by_share(chain, tmp_path):
    before = recording(tmp_path / "a", chain, {"outer": 1000, "middle": 1000})
    result = run("diff", "--json", before, "-", input="main;outer 6000\nmain;middle 4000\n")
    assert "shares are compared" in result.stderr
    changes = {
        row["name"]: row["self"]["change_percent"] for row in json.loads(result.stdout)["rows"]
    }
    assert changes == {"outer": 20, "middle": -20, "main": 0}


def test_the_event_that_both_have_is_compared(chain, tmp_path):
    data = pd.PerfData(pd.Event("page-faults", config=2), pd.Event())
    at = data.map_program(chain, 7)
    pages.add_samples(data, at, "main", 3)
    pages.add_samples(data, at, "main outer", 5, event=1)
    result = run(
        "diff", "--json", data.write(tmp_path / "a"), recording(tmp_path / "b", chain, {"outer": 1})
    )
    assert json.loads(result.stdout)["before"]["samples"] == 5
    assert "comparing cpu-clock; choose one of the other 1" in result.stderr


def test_a_real_recording_equals_its_own_folded_stacks(chain_recording, tmp_path):
    run("export", "-o", tmp_path / "same.folded", chain_recording)
    result = run_json("diff", "--fail-above", 0, chain_recording, tmp_path / "same.folded")
    assert {"main", "step"} < {row["name"] for row in result["rows"]}
    assert all(row["total"]["change_percent"] == 0 for row in result["rows"])


def test_real_recordings_of_a_much_slower_function(tmp_path):
    """The margin is for a loaded machine; bench/diff.py measures a close one."""
    files = []
    for name, slower in [("a", 0), ("b", 300)]:
        program = programs.build(tmp_path, "stages.c", "-O2", f"-DSLOWER={slower}", name=name)
        files.append(programs.record(tmp_path, program, 250, rate=4000, name=f"{name}.data"))
    assert "render" in flagged(run_json("diff", "--fail-above", 50, *files, status=3), "regression")


def test_a_failure_still_writes_the_file_and_survives_a_closed_pipe(pair, tmp_path):
    arguments = ["diff", "--fail-above", 10, *pair(USUAL, scaled(USUAL, render=2))]
    run(*arguments, "-o", tmp_path / "changes.JSON", status=3)
    assert json.loads((tmp_path / "changes.JSON").read_text())["whole"]["after"] == 26000
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as closed:
        run(*arguments, stdout=closed, status=3)


def test_an_empty_recording_never_passes(pair, tmp_path):
    empty = pd.PerfData().write(tmp_path / "empty")
    result = run("diff", "--fail-above", 10, pair(USUAL, USUAL)[0], empty, status=1)
    assert f"{empty}: has no samples to compare" in result.stderr


def test_the_files_default_to_those_that_perf_leaves(tmp_path):
    (tmp_path / "perf.data.old").write_text("app;main 1\n")
    (tmp_path / "perf.data").write_text("app;main 2\n")
    assert run_json("diff", cwd=tmp_path)["whole"]["change_percent"] == 100
    run("diff", "-o", "perf.data.old", cwd=tmp_path, status=2)


@pytest.mark.parametrize(
    "arguments",
    ["a", "a b c", "- -", "a b -f pdf", "a b --fail-above x", "a b -o b", "a b --json -f svg"],
)
def test_wrong_usage(pair, tmp_path, arguments):
    pair(USUAL, USUAL)
    run("diff", *arguments.split(), cwd=tmp_path, status=2)


def test_hostile_names_stay_text(tmp_path):
    files = [pages.hostile_recording(tmp_path, count) for count in [10, 99]]
    result = run("diff", "--fail-above", 10, *files, status=3)
    for text in [result.stdout, result.stderr]:
        assert text.replace("\n", "").isprintable()
        assert all(name in text for name in pages.HOSTILE_NAMES.values())
    names = {row["name"] for row in run_json("diff", *files)["rows"]}
    assert names == {name.decode(errors="replace") for name in pages.HOSTILE_NAMES}
