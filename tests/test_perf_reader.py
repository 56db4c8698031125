"""The perf.data reader, on real recordings and on the layouts that none at hand has."""

import csv
import itertools
import json
import subprocess

import pytest

from support import perf_data as pd
from support import programs
from support.command import corpus, corpus_names, folded, run, run_json, share
from support.perf_data import USER, Event, PerfData

CHAIN = "main;outer;middle;leaf;step"


def started(chain, *events, **options):
    """A recording in which process 7 runs the chain program, and that program's addresses."""
    data = PerfData(*events, **options)
    data.exec(7, "app")
    return data, data.map_program(chain, 7)


def stacks_of(data, folder, *options, **how):
    return folded(data.write(folder / "perf.data"), "--no-inline", *options, **how)


@pytest.mark.parametrize("name", corpus_names("perf", "*.data"))
def test_corpus_counts(name):
    path = corpus(name)
    with open(corpus("perf/expected.tsv")) as table:
        rows = {row["file"]: row for row in csv.DictReader(table, delimiter="\t")}
    info = run_json("info", path)
    assert info["samples"] == int(rows[path.name]["samples"])
    assert info["period"] == int(rows[path.name]["period_sum"])
    assert bool(run_json("report", path)["rows"]) == bool(info["samples"])


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("pipe", [False, True])
@pytest.mark.parametrize("attr_size", [64, 72, 96, 112, 136, 144, 200])
def test_layouts(chain, tmp_path, big_endian, pipe, attr_size):
    data, at = started(chain, Event("ticks", attr_size=attr_size), big_endian=big_endian)
    data.sample(7, chain=[USER, at["leaf"], at["main"] + 1], period=5)
    path = data.write(tmp_path / "perf.data", pipe)
    assert folded(path, "--no-inline", "--event", "ticks", weight="period") == {"app;main;leaf": 5}


OPTIONAL_FIELDS = sorted(set(pd.FIELDS) - {"tid", "callchain", "period"})


@pytest.mark.parametrize("extra", [*OPTIONAL_FIELDS, " ".join(OPTIONAL_FIELDS)])
def test_every_sample_field(chain, tmp_path, extra):
    data, at = started(chain, Event(fields="tid callchain period " + extra))
    chain = [USER, at["leaf"], at["main"] + 1]
    data.sample(7, chain=chain, period=3, read=[9], raw=b"abc", branches=[(1, 2)])
    assert stacks_of(data, tmp_path, weight="period") == {"app;main;leaf": 3}


def test_period_comes_from_the_attr_if_samples_have_none(chain, tmp_path):
    data, at = started(chain, Event(fields="ip tid", period=40000))
    data.sample(7, at["leaf"])
    assert stacks_of(data, tmp_path, weight="period") == {"app;leaf": 40000}


def test_events_are_kept_apart(chain, tmp_path):
    data, at = started(chain, Event("first"), Event("second", fields=pd.USUAL_FIELDS + " addr"))
    data.sample(7, at["leaf"], event=0)
    data.sample(7, at["outer"], event=1)
    assert stacks_of(data, tmp_path) == {"app;leaf": 1}
    assert stacks_of(data, tmp_path, "--event", "second") == {"app;outer": 1}
    assert "room for one event" in run("export", "-f", "folded", tmp_path / "perf.data").stderr


def test_group_members_weigh_their_change(chain, tmp_path):
    leader = Event("leader", fields=pd.USUAL_FIELDS + " read", read_format=4 | 8)
    data, at = started(chain, leader, Event("member"))
    for place, values in [("leaf", (10, 7)), ("outer", (20, 7)), ("main", (30, 12))]:
        data.sample(7, at[place], read=[2, values[0], data.id_of(0), values[1], data.id_of(1)])
    member = stacks_of(data, tmp_path, "--event", "member", weight="period")
    assert member == {"app;leaf": 7, "app;main": 5}


def test_records_apply_in_time_order_across_rounds(chain, tmp_path):
    data, at = started(chain)
    start = data.now
    data.sample(7, at["leaf"], time=start + 30)
    data.finish_round()
    data.sample(7, at["outer"], time=start + 10)
    data.comm(7, "renamed", time=start + 20)
    data.finish_round()
    assert stacks_of(data, tmp_path) == {"app;outer": 1, "renamed;leaf": 1}


def test_loss_is_not_counted_twice(chain, tmp_path):
    data, at = started(chain)
    data.sample(7, at["leaf"])
    data.lost(5)
    data.lost(6)
    data.kernel_record(pd.LOST_SAMPLES, data.words(11), time=0)
    path = data.write(tmp_path / "perf.data")
    assert run_json("info", path)["lost"] == 11
    assert "lost 11 records" in run("report", path).stderr


def test_lbr_call_stacks(chain, tmp_path):
    event = Event(fields=pd.USUAL_FIELDS + " branch_stack", branch_type=1 << 11)
    data, at = started(chain, event)
    calls = [(at["middle"], at["leaf"]), (at["outer"], at["middle"])]
    data.sample(7, chain=[USER, at["leaf"], 0x1234], branches=calls)
    assert stacks_of(data, tmp_path) == {"app;outer;middle;leaf": 1}


def test_deferred_call_chains(chain, tmp_path):
    data, at = started(chain)
    for cookie in [41, 42, 42]:
        data.sample(7, at["leaf"], chain=[pd.USER_DEFERRED, cookie])
    data.kernel_record(pd.CALLCHAIN_DEFERRED, data.words(42, 2, at["leaf"], at["main"] + 1), pid=7)
    data.sample(7, at["outer"], chain=[pd.USER_DEFERRED, 43])
    assert stacks_of(data, tmp_path) == {
        "app;main;leaf": 2,
        "app;[truncated];leaf": 1,
        "app;[truncated];outer": 1,
    }


@pytest.mark.parametrize("flag_bits", [(pd.SAMPLE_ID_ALL,), ()])
def test_deferred_call_chains_of_many_threads(chain, tmp_path, flag_bits):
    data, at = started(chain, Event(fields="ip tid callchain", flag_bits=flag_bits))
    for tid in range(10, 110):
        data.sample(7, at["leaf"], tid=tid, chain=[pd.USER_DEFERRED, 1000 + tid])
    for tid in range(20, 120):
        rest = data.words(1000 + tid, 2, at["leaf"], at["main" if tid % 2 else "outer"] + 1)
        data.kernel_record(pd.CALLCHAIN_DEFERRED, rest, pid=7, tid=tid)
    assert {stack.split(";")[1]: n for stack, n in stacks_of(data, tmp_path).items()} == {
        "main": 45,
        "outer": 45,
        "[truncated]": 10,
    }


def test_the_cookie_of_a_group_sample_is_no_frame(chain, tmp_path):
    data, at = started(chain, Event(fields=pd.USUAL_FIELDS + " read", read_format=4 | 8))
    data.sample(7, at["leaf"], chain=[pd.USER_DEFERRED, 42], read=[1, 5, data.id_of(0)])
    assert stacks_of(data, tmp_path) == {"app;[truncated];leaf": 1}


def test_records_that_cannot_all_wait_go_ahead(tmp_path):
    data = PerfData(Event(fields="time"))
    data.sample(7, time=2)
    data.sample(7, time=1)
    data.records *= 1_200_000
    result = run("info", "--json", data.compress().write(tmp_path / "perf.data"))
    assert '"samples":2400000' in result.stdout and "out of time order" in result.stderr


def test_old_pipes_name_their_events_by_config(tmp_path):
    data = PerfData(Event(""), Event("", type=2, config=7), Event("", type=2, config=9))
    for config, name in [(7, "first"), (9, "second")]:
        data.record(pd.EVENT_TYPE, data.words(config) + pd.c_string(name))
    events = run_json("info", data.write(tmp_path / "perf.data", pipe=True))["events"]
    assert [event["name"] for event in events] == ["cpu-clock", "first", "second"]


def test_chain_at_the_depth_limit_is_truncated(chain, tmp_path):
    data, at = started(chain, Event(max_stack=3))
    data.sample(7, chain=[USER, at["leaf"], at["middle"] + 1, at["outer"] + 1])
    data.sample(7, chain=[USER, at["leaf"], at["middle"] + 1])
    assert set(stacks_of(data, tmp_path)) == {
        "app;[truncated];outer;middle;leaf",
        "app;middle;leaf",
    }


@pytest.mark.parametrize("kind", [pd.COMPRESSED, pd.COMPRESSED2])
def test_records_may_straddle_compressed_ones(chain, tmp_path, kind):
    data, at = started(chain)
    for place in itertools.islice(itertools.cycle(["leaf", "outer", "main"]), 300):
        data.sample(7, at[place])
    data.compress(kind, piece_size=37)
    assert stacks_of(data, tmp_path) == {"app;leaf": 100, "app;outer": 100, "app;main": 100}


def samples_by_perf(path):
    return len(programs.tool("perf", "script", "-G", "-F", "tid", "-i", path).splitlines())


@pytest.mark.parametrize("option", ["-z", "--threads", "--buildid-mmap", "--sample-cpu"])
def test_real_recorder_options(chain, tmp_path, option):
    path = programs.record(tmp_path, chain, options=[option])
    stacks = folded(path)
    assert share(stacks, CHAIN) > 0.9
    assert sum(stacks.values()) == samples_by_perf(path)


def test_real_pipe(chain):
    programs.need_perf()
    command = "perf record -q -N -e cpu-clock:u --call-graph dwarf -o -".split()
    with subprocess.Popen(
        [*command, *programs.UNPRIVILEGED, chain], stdout=subprocess.PIPE
    ) as recorder:
        assert share(folded("-", stdin=recorder.stdout), CHAIN) > 0.9


def test_seekable_file_through_a_pipe(chain_recording):
    with subprocess.Popen(["cat", chain_recording], stdout=subprocess.PIPE) as cat:
        assert folded("-", stdin=cat.stdout) == folded(chain_recording)


def test_killed_recorder(chain, tmp_path):
    """Such a file has a data size of zero, no features, and half a record at its end."""
    # With a buffer for each CPU, the maps may come after the samples, in the part that is cut.
    path = programs.record(tmp_path, chain, options=["--per-thread"])
    samples = samples_by_perf(path)
    with open(path, "r+b") as file:
        file.truncate(path.stat().st_size * 2 // 3)
        file.seek(48)
        file.write(bytes(8))
    stacks = folded(path)
    assert share(stacks, CHAIN) > 0.9
    assert 0.5 < sum(stacks.values()) / samples < 0.7


@pytest.mark.parametrize(
    "event, asked, used",
    [
        (Event(period=2000), 2000, 10000),
        (Event("task-clock", config=1, period=1), 1, 10000),
        (Event(period=200000, flag_bits=(pd.SAMPLE_ID_ALL, 10)), 5000, 10000),
        (Event(period=10001), 10001, 10001),
        (Event("page-faults", config=2, period=2000), 2000, 2000),
    ],
)
def test_a_clock_is_no_faster_than_the_kernels_timer(chain, tmp_path, event, asked, used):
    data, at = started(chain, event)
    data.sample(7, at["leaf"], period=asked)
    assert stacks_of(data, tmp_path, weight="period") == {"app;leaf": used}
    run("pack", tmp_path / "perf.data", "-o", tmp_path / "packed")
    for name in ("perf.data", "packed"):
        assert run_json("info", tmp_path / name)["period"] == used


@pytest.mark.parametrize("abi", [1, 2])
@pytest.mark.parametrize("simd", [(0, 0, 0, 0), (2, 4, 3, 1, *range(11))])
def test_simd_registers_come_before_the_stack_dump(chain, tmp_path, abi, simd):
    def script(**registers):
        fields = pd.DWARF_FIELDS + " regs_intr"
        data, at = started(chain, Event(fields=fields, register_mask=7 << 6, stack_size=64))
        stack = data.words(at["middle"] + 1, 0, 0, 0)
        data.sample(7, at["leaf"], registers=[0, 0x7000, at["leaf"]], stack=stack, **registers)
        result = run("script", data.write(tmp_path / "perf.data"))
        return result.stdout, result.stderr

    plain = script(abi=abi)
    assert ("middle" in plain[0]) == (abi == 2)
    assert script(abi=abi | 4, simd=simd) == plain


def test_a_simd_block_larger_than_its_sample(tmp_path):
    data = PerfData(Event(fields=pd.DWARF_FIELDS, register_mask=1, stack_size=64))
    data.sample(7, 0x1234, registers=[0], abi=6, simd=(2**61, 8, 0, 0))
    assert "shorter than its fields" in run("info", data.write(tmp_path / "perf.data")).stderr


TOTALS_TIME = 2**64 - 2**32


def off_cpu_recording(chain, fields, **options):
    """Process 7 runs for 2 ms, and has a second thread, 9."""
    waits = Event("offcpu-time", fields, config=10)
    data, at = started(chain, Event(), waits, **options)
    data.fork(7, 7, tid=9)
    for time in (2 * 10**9, 2 * 10**9 + 2 * 10**6):
        data.sample(7, at["main"], time=time)
    data.exit(7, tid=9)
    data.exit(7)
    return data, [USER, at["leaf"], at["main"] + 1]


def test_off_cpu_totals_have_no_time(chain, tmp_path):
    data, stack = off_cpu_recording(chain, pd.USUAL_FIELDS)
    data.sample(7, chain=stack, event=1, period=5000, time=TOTALS_TIME)
    data.sample(7, chain=[USER] + stack[1:2] * 32, event=1, period=70, time=TOTALS_TIME + 1)
    path = data.write(tmp_path / "perf.data")
    run("pack", path, "-o", tmp_path / "packed")
    for each in (path, tmp_path / "packed"):
        info = run_json("info", each)
        assert (info["first_time"], info["last_time"]) == (2 * 10**9, 2 * 10**9 + 2 * 10**6)
        assert info["events"][1]["unit"] == "nanoseconds"
        stacks = folded(each, "--no-inline", "--event", "offcpu-time", weight="period")
        assert stacks.pop("app;main;leaf") == 5000
        assert [("[truncated]" in stack, weight) for stack, weight in stacks.items()] == [
            (True, 70)
        ]
    exported = json.loads(run("export", "-f", "firefox", "--event", "offcpu-time", path).stdout)
    assert exported["threads"][0]["samples"]["time"] == [0, 0]
    assert not folded(path, "--event", "offcpu-time", "--time", ",3", may_be_empty=True)
    for event, weight in {"off-cpu": 5070, "blocked": 5070, "wall": 5072}.items():
        assert sum(folded(path, "--event", event, weight="period").values()) == weight
    assert "does not measure" in run("report", "--event", "runnable", path, status=1).stderr


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("pipe", [False, True])
def test_off_cpu_samples_inside_the_raw_field(chain, tmp_path, big_endian, pipe):
    fields = "identifier ip tid time cpu period raw"
    data, stack = off_cpu_recording(chain, fields, big_endian=big_endian)

    def wait(writer, ids, weight, time):
        raw = data.words(ids, weight, len(stack), *stack, 0xC6)
        data.sample(writer, 0, event=1, raw=raw, time=time, mode=pd.IN_KERNEL)

    wait(44, 7 << 32 | 9, 1, 2 * 10**9 + 1)
    wait(44, 9 << 32 | 7, 20, 2 * 10**9 + 2)
    wait(0, 9 << 32 | 7, 300, TOTALS_TIME)
    wait(0, 7 << 32 | 7, 4000, TOTALS_TIME + 1)
    path = data.write(tmp_path / "perf.data", pipe)
    options = ["--no-inline", "--event", "offcpu-time", "--pid", 7]
    assert folded(path, *options, weight="period") == {"app;main;leaf": 4321}
    assert folded(path, *options, "--tid", 9, weight="period") == {"app;main;leaf": 321}
    assert run_json("info", path)["events"][1]["period"] == 4321
