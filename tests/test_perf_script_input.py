"""The text of `perf script` as input."""

import functools
import re
import shutil
import subprocess
from collections import Counter

import pytest

from support.command import folded, parse_folded, run, run_json
from support.programs import UNPRIVILEGED, need_perf

CHAINS = """\
Web Content 2  4021/4022  [003]  5355.483889:       1000 cycles:u:
\t            11c0 inner+0x10 (inlined)
\t            11c0 std::map<int, void (*)(int)>::find(int const&) const+0x10 (/opt/a (1/b (deleted))
\t            1082 [unknown] (/usr/lib/libc.so.6)
\t               0 [unknown] ([unknown])

tmux: server    77/77    [000]  5355.500000:         30 cycles:u:
\tffffffff823e9b3e schedule+0xbae ([kernel.kallsyms])
\t    7f0000001082 Lfoo/Bar;.run (/tmp/perf-77.map)

"""
FIND = "std::map<int, void (*)(int)>::find(int const&) const"
LEAF = "          400570 leaf+0x1 (/bin/app)"


@functools.cache
def perf(*arguments):
    return subprocess.run(["perf", *arguments], capture_output=True, text=True, check=True).stdout


def written(folder, text):
    path = folder / "out.perf"
    path.write_bytes(text.encode())
    return path


def own(path, *options, key="self"):
    rows = run_json("report", path, *options)["rows"]
    return {row["name"]: row[key] for row in rows if row[key]}


@pytest.fixture(scope="module", params=["flat", "dwarf"])
def recorded(request, chain, tmp_path_factory):
    need_perf()
    folder = tmp_path_factory.mktemp("script")
    program = shutil.copy(chain, folder / "a (b) 12")
    chains = [] if request.param == "flat" else ["--call-graph", request.param]
    options = ["-qN", "-e", "cpu-clock:u", "-F", "199", "--sample-cpu", "-o", folder / "data"]
    perf("record", *options, *chains, *UNPRIVILEGED, program)
    return folder / "data"


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--header -I --ns --show-task-events --show-mmap-events",
        "-F +pid,+misc",
        "-F +srcline",
        "-F -time",
        "-F -event",
        "-F comm,tid,ip,sym",
        "-F comm,time,ip,sym,dso",
        "-F comm,period,event,ip,sym,symoff",
        "-F comm,event,ip,sym",
        "-F comm,ip,sym",
        "-F tid,cpu,ip,sym",
        "-F ip,sym,dso",
    ],
)
def test_counts_are_those_of_perf_report(tmp_path, recorded, options):
    report = perf("report", "-i", recorded, *"-q --no-children -g none -F sample,sym".split())
    leaf = int(re.search(r"(\d+) +\[\.\] leaf\b", report)[1])
    total = sum(map(int, re.findall(r"^ *(\d+) +\[", report, re.M)))
    path = written(tmp_path, perf("script", "-i", recorded, "--no-inline", *options.split()))
    found = own(path, key="self_samples")
    assert (found["leaf"], sum(found.values())) == (leaf, total)
    assert "left out" not in run("info", path).stderr
    if not re.match("-F (tid|ip)", options):
        assert own(path, "--sort", "comm", key="self_samples") == {"a (b) 12": total}


def test_the_ends_of_rounds_are_no_samples(tmp_path, recorded):
    """perf does not sort records when it shows these, so its names are not to be trusted."""
    texts = (perf("script", "-i", recorded, *more) for more in [[], ["--show-round-events"]])
    plain, with_rounds = (own(written(tmp_path, text), key="self_samples") for text in texts)
    assert sum(plain.values()) == sum(with_rounds.values()) > 0


def test_own_script_reads_back(tmp_path, recorded):
    # Without a call chain, a line has only the symbol.
    inlining = [] if "\t" in run("script", recorded).stdout else ["--no-inline"]

    def named(path):
        stacks = Counter()
        for stack, weight in folded(path, *inlining, weight="period").items():
            stacks[re.sub(r"\]\+0x\w+", "]", str(stack))] += weight
        return stacks

    for options in ([], ["--header", "-F", "+pid,+srcline,+dsoff"]):
        assert named(written(tmp_path, run("script", recorded, *options).stdout)) == named(recorded)


@pytest.mark.parametrize("chains", [[], ["-g"]])
def test_several_events_and_a_tracepoint(tmp_path, chains):
    need_perf("sched:sched_switch")
    events = ["-e", "page-faults/period=1/", "-e", "sched:sched_switch"]
    perf("record", "-qN", *events, *chains, "-o", tmp_path / "data", "sleep", "0.01")
    path = written(tmp_path, perf("script", "-i", tmp_path / "data"))

    def counts(path):
        return {each["name"]: each["samples"] for each in run_json("info", path)["events"]}

    assert counts(path) == counts(tmp_path / "data") and len(counts(path)) == 2


def test_odd_names(tmp_path):
    path = written(tmp_path, CHAINS)
    assert own(path) == {"inner": 1000, "schedule": 30}
    assert own(path, key="total").keys() == {
        *("inner", FIND, "[libc.so.6]", "[unknown]", "schedule", "Lfoo/Bar;.run")
    }
    assert own(path, "--sort", "comm") == {"Web Content 2": 1000, "tmux: server": 30}
    for choice in (["--pid", "4021"], ["--tid", "4022"], ["--cpu", "3"]):
        assert own(path, *choice) == {"inner": 1000}
    assert "(/opt/a (1/b (deleted))" in run("script", path).stdout


@pytest.mark.parametrize(
    "heading, comm, weight",
    [
        ("app 15294 cpu-clock:", "app", 1),
        ("app 2 15294 [001] 28075374.517811: cycles:", "app 2", 1),
        ("app 15294        250 cycles:", "app", 250),
        ("app 12 1.500000: 7 cycles:", "app", 7),
        ("1234  1234  1.500000:          7 cpu/event=0x3c,umask=0/pp:", "1234", 7),
        (":-1    -1 [002]  1.500000:          7 cycles:", ":-1", 7),
        ("app 1234567 2026-01-02 03:04:05.000006  1.500000:          7 cycles:", "app", 7),
        ("app    12 [000]  1.500000: raw_syscalls:sys_exit: NR 0 = 1", "app", 1),
        ("#1 x    12  1.500000:          7 cycles:", "#1 x", 7),
    ],
)
@pytest.mark.parametrize("between", [" \n\t", "  "])
def test_headings(tmp_path, heading, comm, weight, between):
    path = written(tmp_path, f"{heading}{between}{LEAF}\n\n" * 2)
    assert folded(path, weight="period") == parse_folded(f"{comm};leaf {2 * weight}\n")


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", " \n\n"),
        lambda text: text.replace("\n\n", "\n").rstrip(),
        lambda text: text.expandtabs(),
        lambda text: re.sub(r"(?m)^[ \t]+", "", text),
        lambda text: "\ufeff# ========\n" + "# a long header\n" * 400 + text,
    ],
)
def test_ordinary_variations(tmp_path, change):
    wanted = run("script", written(tmp_path, CHAINS)).stdout
    result = run("script", written(tmp_path, change(CHAINS)))
    assert result.stdout == wanted and "left out" not in result.stderr


def test_loss(tmp_path):
    lost = "app    12 [000]  5355.600000: PERF_RECORD_LOST lost 21\n"
    info = run_json("info", written(tmp_path, CHAINS + lost * 2))
    assert (info["lost"], info["samples"]) == (42, 2)


@pytest.mark.parametrize("rest", ["\t    7f0000001082 Lfoo/B", "what?\n\t" + LEAF + "\n", "\0" * 9])
def test_a_chain_that_breaks_off_is_truncated(tmp_path, rest):
    start = CHAINS[: CHAINS.index("\t    7f00")]
    result = run("export", "-f", "folded", written(tmp_path, start + rest))
    assert result.stdout.splitlines()[1:] == ["tmux: server;[truncated];schedule 30"]
    assert "line 9 is not a whole sample or frame" in result.stderr


def test_a_chain_that_perf_could_not_unwind_is_truncated(tmp_path):
    text = f"app 15294 cycles:\n\t{LEAF}\n\tffffffffffffffff [unknown] ([unknown])\n"
    assert folded(written(tmp_path, text)) == parse_folded("app;[truncated];leaf 1\n")


def test_a_header_alone_is_refused(tmp_path):
    path = written(tmp_path, "# ========\n# hostname : box\n")
    assert "no line is a sample" in run("report", path, status=1).stderr


@pytest.mark.parametrize(
    "text",
    [
        "app 12 1.500000: cycles: ;main;leaf 3\n",
        "# ========\napp 12 x: y;main 3\n",
        "add;face 3\ndead 4\n",
        "ffffffff823e9b3e 3\nffffffff823e9b3e;main 3\n",
        "ffffffff823e9b3e 3\n",
    ],
)
def test_folded_stacks_stay_folded(tmp_path, text):
    assert run_json("info", written(tmp_path, text))["format"] == "folded"


def test_other_commands(tmp_path):
    path = written(tmp_path, CHAINS)
    run("pack", path, "-o", tmp_path / "packed")
    assert run("script", tmp_path / "packed").stdout == run("script", path).stdout
    assert "schedule" in run("diff", path, tmp_path / "packed").stdout
    for kind in ("pprof", "firefox", "perfetto", "callgrind", "svg", "html"):
        assert run("export", "-f", kind, path, text=False).stdout


@pytest.mark.parametrize("time", ["  123.000001", "12345.000001"])
def test_a_number_stays_in_the_command_however_long_the_machine_was_up(tmp_path, time):
    path = written(tmp_path, f"worker 12 {time}: \n\t            11d0 leaf (/app)\n\n")
    assert own(path, "--sort", "comm", key="self_samples") == {"worker 12": 1}
