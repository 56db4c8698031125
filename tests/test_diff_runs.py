"""`unspool diff A... --vs B...`, which judges by the spread between runs, and its Markdown."""

import json
import random
import xml.etree.ElementTree as ET

import pytest

from support import pages, perf_data as pd, programs
from support.command import run, run_json

BEFORE = {"parse": [1012, 987, 1043, 1001, 969], "lookup": [820, 1410, 1130, 960, 1290]}
AFTER = {
    "parse": [1158, 1131, 1202, 1176, 1149, 1095, 1188],
    "lookup": [1500, 1010, 1330, 1620, 880, 1240, 1410],
}


def write_folded(path, stacks):
    path.write_text("".join(f"{stack} {weight}\n" for stack, weight in stacks.items()))
    return path


def runs_of(costs):
    """From each function's cost in every run, to each run's stacks."""
    return [
        {f"main;{name}": cost for name, cost in zip(costs, row)} for row in zip(*costs.values())
    ]


@pytest.fixture
def sides(tmp_path):
    """Writes two sets of runs, and gives the arguments that name them."""

    def write(before, after, writer=write_folded):
        a, b = (
            [writer(tmp_path / f"{side}{i}", stacks) for i, stacks in enumerate(runs_of(costs))]
            for side, costs in [("a", before), ("b", after)]
        )
        return [*a, "--vs", *b]

    return write


def changes(result):
    return {"whole": result["whole"], **{row["name"]: row["self"] for row in result["rows"]}}


@pytest.mark.parametrize("writer", [write_folded, pages.recording_of])
def test_against_scipy(sides, writer):
    """The score is that of SciPy 1.10's ttest_ind(equal_var=False). The interval's ends are the
    ratios r at which it gives t.isf(0.01 / 3) for `after` against `r * before`."""
    expected = {
        "parse": (15.423, 8.3401, 8.8442, 22.418),
        "lookup": (14.464, 1.1099, -25.1363, 82.2526),
        "whole": (14.9165, 2.1508, -7.9863, 44.1924),
    }
    result = run_json("diff", "--fail-above", 10, *sides(BEFORE, AFTER, writer), status=3)
    for name, figures in expected.items():
        change = changes(result)[name]
        keys = ["change_percent", "score", "low_percent", "high_percent"]
        assert [change[key] for key in keys] == pytest.approx(figures, abs=0.006)
        assert change["significant"] == change["regression"] == (name == "parse")
    assert (result["tests"], result["verdict"], result["confidence_percent"]) == (
        3,
        "regression",
        98,
    )
    assert [len(result[side]["runs"]) for side in ["before", "after"]] == [5, 7]


def test_the_table(sides, tmp_path):
    result = run("diff", "--fail-above", 10, *sides(BEFORE, AFTER), status=3)
    assert result.stdout.replace(f"{tmp_path}/", "") == (
        "Before  5 runs, a0 to a4: samples, weight 10,622\n"
        "After   7 runs, b0 to b6: samples, weight 17,089\n"
        "Change  +14.9% (-8.0% to +44.2%)\n\n"
        "  Before    After     Self            Interval    Total   Function\n"
        "   1,002    1,157   +15.4%!    +8.8% to +22.4%   +15.4%!  parse\n"
        "   1,122    1,284   +14.5%    -25.1% to +82.3%   +14.5%   lookup\n"
        "       0        0                                +14.9%   main\n\n"
        "* A real change: one beyond the spread between runs.\n"
        "  Costs are of a mean run. Over 3 tests, the intervals have 98% confidence.\n"
        "! A regression: such a rise of over 10%, and at least 1% of the whole.\n"
    )


def test_a_pass_says_what_it_could_not_rule_out(sides):
    files = sides({"lookup": BEFORE["lookup"]}, {"lookup": AFTER["lookup"]})
    assert "lookup (+14.5%). More runs" in run("diff", "--fail-above", 10, *files).stderr


def test_the_flame_graph_goes_by_the_spread_too(sides):
    drawn = run("diff", "-f", "svg", *sides(BEFORE, AFTER)).stdout
    assert "parse\n1,002 to 1,157: +15.4%, real" in drawn
    assert "lookup\n1,122 to 1,284: +14.5%, may be noise" in drawn


def test_many_noisy_functions_seldom_raise_an_alarm(sides):
    """Each tested by itself at 1%, a third of these comparisons would fail."""
    chance = random.Random(1)

    def side():
        return {f"f{n}": [round(chance.gauss(1000, 150)) for _ in range(6)] for n in range(40)}

    gate = ["diff", "--fail-above", 0]
    statuses = [run(*gate, *sides(side(), side()), status=None).returncode for _ in range(30)]
    assert statuses.count(3) <= 1 and statuses.count(0) >= 25


def test_shares_take_out_the_length_of_each_run(sides):
    before = {"parse": [400, 810, 1590, 203], "rest": [600, 1200, 2400, 300]}
    after = {"parse": [1010, 500, 3020, 249], "rest": [1000, 500, 3000, 250]}
    assert not changes(run_json("diff", *sides(before, after)))["parse"]["significant"]
    parse = changes(run_json("diff", "--shares", *sides(before, after)))["parse"]
    assert parse["significant"] and 20 < parse["low_percent"] < 25 < parse["high_percent"] < 30


@pytest.mark.parametrize("options", [[], ["--shares"]])
def test_runs_that_do_not_vary(sides, options):
    before = {"parse": [0.1] * 3, "rest": [7.7] * 3}
    result = run_json(
        "diff", "--fail-above", 0, *options, *sides(before, {k: v * 3 for k, v in before.items()})
    )
    assert {change["significant"] for change in changes(result).values()} == {False}
    run(
        "diff",
        "--fail-above",
        5,
        *options,
        *sides(before, {**before, "parse": [0.25] * 3}),
        status=3,
    )


def test_a_new_function_and_one_that_is_gone(sides):
    steady = [1000, 1010, 990, 1005]
    files = sides({"old": steady, "rest": steady}, {"new": steady, "rest": steady})
    found = changes(run_json("diff", "--fail-above", 5, *files, status=3))
    assert found["new"]["regression"] and found["new"]["low_percent"] is None
    assert found["old"]["significant"] and found["old"]["low_percent"] == -100


@pytest.mark.parametrize("before, after", [(1, 1), (1, 8), (8, 2), (2, 2)])
def test_too_few_runs_never_pass(sides, before, after):
    files = sides({"f": range(1000, 1000 + before)}, {"f": range(1000, 1000 + after)})
    assert "no verdict: too few runs" in run("diff", "--fail-above", 10, *files, status=1).stderr
    assert "too few runs" in run("diff", *files).stdout
    assert not run_json("diff", *files)["has_enough_runs"]


def test_a_rise_in_every_run_does_not_pass_for_want_of_runs(sides):
    files = sides({"f": [100, 101, 99], "g": [50] * 3}, {"f": [200, 290, 230], "g": [50] * 3})
    assert "too few runs to rule out" in run("diff", "--fail-above", 10, *files, status=1).stderr


def faulty(path, stacks, fault):
    flags = (pd.SAMPLE_ID_ALL, *[5] * (fault == "mode"))
    event = pd.Event("page-faults" if fault == "event" else "cpu-clock", flag_bits=flags)
    data = pages.named_data({} if fault == "empty" else stacks, event, period=1000)
    if fault == "lost":
        data.lost(300)
    whole = data.file_bytes()
    path.write_bytes(whole[: len(whole) * 2 // 3] if fault == "cut" else whole)
    return path


@pytest.mark.parametrize("side", "ab")
@pytest.mark.parametrize(
    "fault, cause",
    [
        ("lost", " lost 300 records"),
        ("cut", " is cut or damaged"),
        ("mode", " sampled user mode only"),
        ("empty", ": has no samples of cpu-clock"),
        ("event", ": has no samples of cpu-clock"),
    ],
)
def test_one_bad_run_among_many_gives_no_verdict(sides, tmp_path, side, fault, cause):
    def writer(path, stacks):
        return faulty(path, stacks, fault if path.name == f"{side}3" else None)

    costs = {"parse": [1000, 1010, 990, 1005, 995, 1000, 1002, 998]}
    said = run("diff", "--fail-above", 10, *sides(costs, costs, writer), status=1).stderr
    assert f"{tmp_path / side}3{cause}" in said


def test_filters_apply_to_every_run(sides):
    files = sides(BEFORE, AFTER)
    assert "parse" not in changes(run_json("diff", "--fail-above", 10, "--ignore", "parse", *files))
    assert run_json("diff", "--focus", "parse", *files)["whole"]["significant"]


@pytest.mark.parametrize(
    "arguments",
    ["a0 a1 --vs", "--vs b0 b1", "a0 --vs b0 --vs b1", "a0 ./a0 a1 --vs b0", "- --vs -"]
    + ["a0 a1 --vs b0 b1 -o b1"],
)
def test_wrong_usage(sides, tmp_path, arguments):
    sides(BEFORE, AFTER)
    run("diff", *arguments.split(), cwd=tmp_path, status=2)


def test_options_may_stand_among_the_runs(sides, tmp_path):
    sides(BEFORE, AFTER)
    said = run("diff", *"a0 -i a1 --json a2 --vs -i b0 -n 1 b1".split(), cwd=tmp_path).stdout
    files = [
        {each["file"] for each in json.loads(said)[side]["runs"]} for side in ["before", "after"]
    ]
    assert files == [{"a0", "a1", "a2"}, {"b0", "b1"}]


def rendered(markdown):
    extensions = ["-e", "table", "-e", "autolink", "-e", "strikethrough"]
    html = programs.tool("cmark-gfm", "--unsafe", *extensions, input=markdown)
    return ET.fromstring(f"<body>{html}</body>")


def test_markdown_as_github_renders_it(sides, tmp_path):
    run("diff", "--fail-above", 10, *sides(BEFORE, AFTER), "-o", tmp_path / "c.md", status=3)
    page = rendered((tmp_path / "c.md").read_text())
    assert page.find("p/strong").text == "1 regression of more than 10%."
    change = "+15.4%! (+8.8% to +22.4%)"
    first = ["".join(cell.itertext()) for cell in page.find("table/tbody/tr")]
    assert first == ["1,002", "1,157", change, change, "parse"]
    assert page.findall("p")[1].text.startswith("* A real change")


def test_names_stay_text_in_markdown(tmp_path):
    names = ["operator|", "a||b", r"a\|b", "end\\", "`tick`", "a``b`", "**x**", "<b>x</b>", "a&b"]
    names += ["[a](http://a.example)", "www.a.example", "@someone #1", "~~x~~", "__init__", "$x$"]
    file = write_folded(tmp_path / "`|<i>\n# x", {f"main;{name}": 10 for name in names})
    result = run("diff", "-f", "markdown", "--fail-above", 1, file, "--vs", file, status=1)
    page = rendered(result.stdout)
    assert sorted(row[4][0].text for row in page.find("table/tbody")) == sorted([*names, "main"])
    assert r"`|<i>\x0a# x" in page.find("ul/li/code").text
    assert page.find("p/strong").text == "Inconclusive:"
    plain = "body p strong code ul li table thead tbody tr th td".split()
    assert {each.tag for each in page.iter()} == set(plain)
