"""`report`, the filters, and merging."""

import fcntl
import os
import pty
import struct
import subprocess
import termios

import pytest

from support import perf_data as pd
from support import pmclog, programs, pt_fixtures
from support.command import COMMAND, folded, run, run_json
from support.perf_data import USER, Event, PerfData

SECOND = 10**9
NASTY = b'a;b\n\x1b[31m"\xff</script>'


@pytest.fixture(scope="module")
def recording(chain, tmp_path_factory):
    """Each sample's period is a power of two, so a sum tells which samples it is of."""
    data = PerfData(Event("ticks"), Event("faults"))
    data.exec(7, "app")
    at = data.map_program(chain, 7)
    data.map(7, "/gone/lib with a rather long name, to see the columns give way.so", 0x1000, 0x1000)
    data.fork(7, parent=7, tid=8)
    data.comm(7, "worker", tid=8)
    data.fork(9, parent=7)

    def calls(leaf, *callers):
        return [USER, at.get(leaf, leaf), *(at[name] + 1 for name in callers)]

    data.sample(7, chain=calls("leaf", "middle", "main"), period=1, time=10 * SECOND)
    data.sample(7, chain=calls("leaf", "outer", "outer", "main"), period=2, time=11 * SECOND, cpu=1)
    data.sample(7, chain=calls("outer", "main"), period=4, time=12 * SECOND, tid=8, cpu=2)
    data.sample(9, chain=calls(0x1010, "main"), period=8, time=13 * SECOND, cpu=3)
    data.sample(9, 2**64 - 2**30, period=16, time=14 * SECOND, cpu=3, mode=pd.IN_KERNEL)
    data.sample(7, chain=calls("middle"), period=32, time=15 * SECOND, event=1)
    return data.write(tmp_path_factory.mktemp("report") / "perf.data")


def rows(*arguments):
    return run_json("report", "--no-inline", "--event", "ticks", *arguments)["rows"]


def shape(nodes):
    return {node["name"]: (node["total"], shape(node.get("children", []))) for node in nodes}


def test_self_and_total_count_recursion_once(recording):
    table = {
        row["name"]: (row["self"], row["total"], row["self_samples"]) for row in rows(recording)
    }
    assert table["main"] == (0, 15, 0)
    assert table["outer"] == (4, 6, 1)
    assert table["leaf"] == (3, 3, 2)
    assert [row["self"] for row in rows(recording)] == [16, 8, 4, 3, 0, 0]


def test_each_event_has_its_own_table(recording):
    report = run_json("report", recording)
    assert [(event["name"], event["weight"]) for event in report["events"]] == [
        ("ticks", 31),
        ("faults", 32),
    ]
    assert (
        "ticks: 5 samples" in (text := run("report", recording).stdout)
        and "faults: 1 sample" in text
    )


@pytest.mark.parametrize(
    "key, sums",
    [
        ("comm", [27, 4]),
        ("pid", [24, 7]),
        ("tid", [24, 4, 3]),
        ("cpu", [24, 4, 2, 1]),
        ("dso", [16, 8, 7]),
    ],
)
def test_sort_keys(recording, key, sums):
    assert [row["self"] for row in rows(recording, "--sort", key)] == sums


def test_dso_rows_are_named_by_path(recording, chain):
    assert rows(recording, "--sort", "dso")[2]["name"] == str(chain)


def test_source_lines(chain_recording):
    source = (programs.SOURCES / "chain.c").read_text().splitlines()
    file, line = run_json("report", "--sort", "srcline", chain_recording)["rows"][0]["name"].split(
        ":"
    )
    assert file.endswith("chain.c")
    assert source[int(line) - 1].strip() in ["sink += i;", "for (int i = 0; i < 1000000; i++)"]


def test_trees(recording):
    below_outer = (6, {"outer": (2, {"leaf": (2, {})})})
    assert shape(rows(recording, "--tree"))["main"][1]["outer"] == below_outer
    assert shape(rows(recording, "--callees", "outer")) == {"outer": below_outer}
    above_leaf = {"outer": (2, {"outer": (2, {"main": (2, {})})}), "middle": (1, {"main": (1, {})})}
    assert shape(rows(recording, "--callers", "leaf")) == {"leaf": (3, above_leaf)}
    assert "nowhere" in run("report", "--callers", "nowhere", recording, status=1).stderr


@pytest.mark.parametrize(
    "options, weight",
    [
        ("--pid 7", 7),
        ("--pid 7,9", 31),
        ("--pid 7 --pid 9", 31),
        ("--tid 8", 4),
        ("--comm app", 27),
        ("--thread worker", 4),
        ("--cpu 1-2", 6),
        ("--dso chain", 7),
        ("--time 11,13", 14),
        ("--time 12.5,", 24),
        ("--time ,+1.5", 3),
        ("--kernel", 16),
        ("--user", 15),
        ("--user --pid 9", 8),
        ("--weight samples", 5),
    ],
)
def test_filters(recording, options, weight):
    assert sum(row["self"] for row in rows(recording, *options.split())) == weight


def test_filter_that_leaves_nothing_says_so(recording):
    assert "no sample passes the filters" in run("report", "--pid", 99, recording).stderr
    assert "it has: ticks, faults" in run("report", "--event", "cycles", recording, status=1).stderr


def test_recordings_merge(recording, chain_recording):
    once = folded(recording)
    assert folded(recording, recording) == once + once
    events = run_json("report", recording, chain_recording, recording)["events"]
    assert [event["name"] for event in events] == ["ticks", "faults", "cpu-clock:u"]
    assert events[0]["weight"] == 62


def test_events_merge_whatever_their_precision(tmp_path):
    paths = []
    for name in ["cycles:ppp", "cycles", "cycles:u", "cycles:uP"]:
        data = PerfData(Event(name))
        data.sample(1, 64)
        paths.append(data.write(tmp_path / name))
    events = run_json("report", *paths)["events"]
    assert [(e["name"], e["samples"]) for e in events] == [("cycles:ppp", 2), ("cycles:u", 2)]
    events = run_json("report", *paths, "--event", "cycles:uP")["events"]
    assert [(e["name"], e["samples"]) for e in events] == [("cycles:uP", 1)]


def test_a_nameless_variable_goes_by_its_address(tmp_path):
    program = programs.build(tmp_path, "variables.c", "-DPREFIX=my_", "-DWITH_MAIN")
    zeroed = programs.symbols(program)["my_zeroed"]
    programs.tool("strip", program)
    options = {"event": "page-faults:u", "rate": None, "stacks": None, "options": ["-c1", "-d"]}
    path = programs.record(tmp_path, program, **options)
    rows = run_json("report", path, "--sort", "symbol_daddr")["rows"]
    assert f"[variables]+{zeroed.address + 100 * 4096:#x}" in {row["name"] for row in rows}


def test_weights_that_pass_64_bits_do_not_wrap(tmp_path):
    data = PerfData(Event("ticks"))
    for address, period in [(64, 2**63), (65, 2**63), (66, 5)]:
        data.sample(7, address, period=period)
    path = data.write(tmp_path / "perf.data")
    assert [row["self_percent"] for row in rows(path)] == [50, 50, 0]
    assert "the weights of ticks fill 64 bits" in run("report", path).stderr


def test_a_flood_of_events_is_cut_short(tmp_path):
    log = pmclog.Log()
    for number in range(1, 4100):
        log.allocate(pmc=number, event=number)
        log.sample(7, [64], pmc=number)
    result = run("report", log.write(tmp_path / "log"))
    assert result.stdout.count(": 1 sample\n") == 4096
    assert "room for 4096 of the 4099 events" in result.stderr


def test_the_instructions_of_a_trace_are_not_called_samples(tmp_path):
    options = pt_fixtures.bare_run(tmp_path, pt_fixtures.whole_run(tmp_path))
    total = run_json("doctor", *options)["samples"]
    for command in ["report", "doctor", "annotate fibonacci"]:
        text = run(*command.split(), *options).stdout
        assert f"{total:,} instructions" in text and "sample" not in text.lower()


def on_terminal(*arguments, columns, **env):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    env = {**os.environ, "TERM": "xterm", **env}
    subprocess.run(
        [*COMMAND, *arguments], stdout=theirs, stderr=subprocess.DEVNULL, env=env, check=True
    )
    text = os.read(ours, 65536).decode()
    os.close(ours)
    os.close(theirs)
    return text


@pytest.mark.parametrize("view", [[], ["--tree"], ["--sort", "dso"]])
def test_fits_the_terminal(recording, view):
    assert "\x1b[" in on_terminal("report", recording, *view, columns=60)
    plain = on_terminal("report", recording, *view, columns=60, NO_COLOR="1")
    assert "\x1b" not in plain
    assert 50 < max(map(len, plain.splitlines())) <= 60


def test_names_stay_text(tmp_path):
    data = PerfData()
    data.exec(7, NASTY)
    data.map(7, b"/gone/" + NASTY, 0x1000, 0x1000)
    data.sample(7, 0x1000)
    path = data.write(tmp_path / "perf.data")
    for command in ["report --sort comm,dso", "report --tree", "info --maps 7", "export -f folded"]:
        result = run(*command.split(), path, text=False)
        assert "\x1b" not in (result.stdout + result.stderr).decode()
    (stack,) = folded(path)
    assert stack.count(";") == 1
    assert run_json("report", "--sort", "comm", path)["rows"][0]["name"].startswith(
        'a;b\n\x1b[31m"'
    )
