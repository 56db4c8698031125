"""pprof, Firefox, Perfetto and Callgrind files, as their consumers see them."""

import collections
import gzip
import json
import struct
import subprocess

import pytest

from support import consumers, hostile, programs, syscap
from support.command import corpus, corpus_names, folded, run, run_json
from support.exported import PerfettoTrace, firefox_stack, message
from support.perf_data import USER, Event, PerfData

MS = 10**6
FORMATS = ["pprof", "firefox", "perfetto", "callgrind"]


def export(folder, form, *arguments):
    path = folder / f"exported.{form}"
    run("export", "-f", form, "-o", path, *arguments)
    return path


def firefox(*arguments):
    return json.loads(run("export", "-f", "firefox", *arguments).stdout)


def perfetto(*arguments):
    return PerfettoTrace(run("export", "-f", "perfetto", *arguments, text=False).stdout)


def reported(*arguments, suffix=""):
    """Self and total by name, as `report` has them. A name in two files is left out."""
    rows = run_json("report", *arguments)["rows"]
    names = collections.Counter(row["name"] for row in rows)
    return {
        row["name"]: (row["self" + suffix], row["total" + suffix])
        for row in rows
        if names[row["name"]] == 1
    }


def restricted(costs, expected):
    return {name: costs.get(name) for name in expected}


@pytest.fixture(scope="module")
def tangled(chain, tmp_path_factory):
    """Threads, uneven weights, recursion, inlined calls, gaps, and a callee that is also a root."""
    data = PerfData(Event(max_stack=6))
    data.exec(7, "app")
    at = data.map_program(chain, 7)
    data.fork(7, 7, tid=8)
    data.comm(7, "worker", tid=8)
    data.fork(9, 7)
    data.comm(9, "child")
    inlined = next(
        at["leaf"] + offset
        for offset in range(32)
        if "step" in programs.tool("addr2line", "-fe", chain, hex(at["leaf"] % 2**24 + offset))
    )
    middle, outer, main = (at[name] + 1 for name in ["middle", "outer", "main"])
    stacks = [
        (7, 7, [inlined, middle, outer, main]),
        (7, 8, [at["middle"], outer, middle, outer, main]),
        (7, 8, [at["outer"]]),
        (9, 9, [0x1234, outer, main]),
        (9, 9, [at["leaf"], middle, middle, middle, middle, middle]),
    ]
    for turn in range(23):
        pid, tid, frames = stacks[turn % len(stacks)]
        data.sample(pid, chain=[USER, *frames], tid=tid, period=1000 * (turn + 1))
    path = data.write(tmp_path_factory.mktemp("tangled") / "perf.data")
    assert all(part in str(folded(path)) for part in [";step", ";[truncated]", ";[unknown]+0x1234"])
    return path


@pytest.fixture(params=["tangled", "chain_recording"])
def recording(request):
    return request.getfixturevalue(request.param)


def test_pprof_agrees_with_report(recording, tmp_path):
    path = export(tmp_path, "pprof", recording)
    for index, unit, suffix in [(0, "count", "_samples"), (1, "ns", "")]:
        expected = reported(recording, suffix=suffix)
        assert restricted(consumers.pprof_functions(path, index, unit), expected) == expected


def test_pprof_has_types_mappings_lines_and_labels(tangled, chain, tmp_path):
    path = export(tmp_path, "pprof", tangled, "--title", "a title")
    raw = consumers.pprof(path, "-raw")
    assert "samples/count cpu/nanoseconds" in raw and "Comment: a title" in raw
    first_mapping = raw.split("Mappings\n")[1].splitlines()[0]
    assert first_mapping.endswith(f" {chain} {programs.build_id(chain).hex()} [FN][FL][LN][IN]")
    step, leaf = raw[raw.index(" step ") :].splitlines()[:2]
    assert "chain.c:1" in step and leaf.split()[:2] == ["leaf", f"{programs.SOURCES}/chain.c:18"]
    assert "process:[app] thread:[worker]" in raw and "pid:[7] tid:[8]" in raw
    assert "child" not in consumers.pprof(path, "-tags", "-tagfocus=pid=7")


def test_pprof_disassembles_a_program_that_has_fixed_addresses(tmp_path):
    program = programs.build(tmp_path, "chain.c", "-O2", "-g", "-no-pie")
    data = PerfData()
    data.sample(7, data.map_program(program, 7, bias=0)["middle"], period=5 * MS)
    path = export(tmp_path, "pprof", data.write(tmp_path / "perf.data"))
    address = programs.symbols(program)["middle"].address
    lines = consumers.pprof(path, "-disasm=middle").splitlines()
    assert ["5ms", "5ms", f"{address:x}:"] in [line.split()[:3] for line in lines]


def test_callgrind_agrees_with_report(recording, tmp_path):
    path = export(tmp_path, "callgrind", recording)
    own, total = (consumers.callgrind_costs(path, inclusive) for inclusive in ["no", "yes"])
    expected = reported(recording)
    assert {name: (own[name][0], total[name][0]) for name in expected} == expected
    assert own[None][0] == run_json("info", recording)["period"]


def test_callgrind_has_a_column_for_each_event(chain, tmp_path):
    data = PerfData(Event("cycles:u"), Event("cycles:u"), Event("0x1c"))
    at = data.map_program(chain, 7)
    for event, (name, period) in enumerate([("main", 5), ("main", 7), ("outer", 11)]):
        data.sample(7, at[name], event=event, period=period)
    path = export(tmp_path, "callgrind", data.write(tmp_path / "perf.data"))
    assert "\nevents: cycles_u cycles_u_ event_0x1c\n" in path.read_text()
    costs = consumers.callgrind_costs(path, "no")
    assert [list(costs[name].values()) for name in ["main", "outer", None]] == [
        [5, 7, 0],
        [0, 0, 11],
        [5, 7, 11],
    ]


def test_callgrind_annotates_a_file_that_lacks_the_last_event(chain, tmp_path):
    programs.need("callgrind_annotate")
    data = PerfData(Event("cycles"), Event("page-faults"))
    data.sample(7, data.map_program(chain, 7)["main"])
    data.sample(7, 0x10, event=1)
    path = export(tmp_path, "callgrind", data.write(tmp_path / "perf.data"))
    result = subprocess.run(["callgrind_annotate", path], capture_output=True, text=True)
    assert "Auto-annotated source" in result.stdout and not result.stderr


def firefox_functions(ask):
    costs = collections.defaultdict(lambda: (0, 0))
    for number in range(len(ask("thread", "list")["threads"])):
        answer = ask("thread", "functions", "--thread", f"t-{number}", "--limit", "0")
        for row in answer["functions"]:
            own, total = costs[row["name"]]
            costs[row["name"]] = (own + row["selfSamples"], total + row["totalSamples"])
    return costs


def test_the_firefox_profiler_counts_even_samples_as_report_does(chain_recording, tmp_path):
    with consumers.firefox_profiler(export(tmp_path, "firefox", chain_recording)) as ask:
        expected = reported(chain_recording, suffix="_samples")
        assert restricted(firefox_functions(ask), expected) == expected


def test_the_firefox_profiler_weighs_uneven_samples_as_report_does(tangled, tmp_path):
    with consumers.firefox_profiler(export(tmp_path, "firefox", tangled)) as ask:
        costs = firefox_functions(ask)
    nanoseconds = {name: (round(a * MS), round(b * MS)) for name, (a, b) in costs.items()}
    assert nanoseconds == {**reported(tangled), "[truncated]": (0, 50000)}


def without_comm(stacks):
    counts = collections.Counter()
    for stack, count in stacks.items():
        counts[stack.split(";", 1)[1]] += count
    return counts


def joined(names):
    return ";".join(name.replace(";", ":") for name in names)


def check_timelines_have_the_folded_stacks(*arguments, **options):
    expected = without_comm(folded(*arguments, **options))
    profile = firefox(*arguments)
    rows = collections.Counter(row for t in profile["threads"] for row in t["samples"]["stack"])
    found = collections.Counter()
    for row, count in rows.items():
        found[joined(firefox_stack(profile, row))] += count
    assert found == expected
    samples = perfetto("--weight", "samples", *arguments).samples
    assert collections.Counter(joined(names) for *_, names in samples) == expected


def test_timelines_have_the_folded_stacks(recording):
    check_timelines_have_the_folded_stacks(recording)


def test_merged_recordings_are_put_in_time_order(tangled):
    check_timelines_have_the_folded_stacks(tangled, tangled)
    for thread in firefox(tangled, tangled)["threads"]:
        assert thread["samples"]["time"] == sorted(thread["samples"]["time"])


@pytest.mark.parametrize(
    "name",
    [
        "perf/hybrid-5.15.data",
        "perf/simpleperf-aarch64-dwarf.data",
        "pmclog/abi3-r311848.pmc",
        *corpus_names("syscap", "*.syscap"),
    ],
)
def test_real_recordings_of_each_format(name):
    check_timelines_have_the_folded_stacks(corpus(name), may_be_empty="header-only" in name)


def test_threads_keep_their_names_and_processes(tangled):
    threads = firefox(tangled)["threads"]
    assert [(t["pid"], t["tid"], t["name"], t["processName"]) for t in threads] == [
        ("7", 7, "app", "app"),
        ("7", 8, "worker", "app"),
        ("9", 9, "child", "child"),
    ]
    trace = perfetto(tangled)
    assert list(trace.threads.values()) == [(7, 7, "app"), (7, 8, "worker"), (9, 9, "child")]
    assert trace.processes == {7: "app", 9: "child"}


def test_firefox_frames_have_their_place_in_the_library(tangled, chain):
    profile = firefox(tangled)
    shared, build_id = profile["shared"], programs.build_id(chain)
    frames, strings = shared["frameTable"], shared["stringArray"]
    names = [strings[shared["funcTable"]["name"][function]] for function in frames["func"]]
    step, start = names.index("step"), programs.symbols(chain)["leaf"].address
    assert frames["inlineDepth"][step] == 1 and frames["line"][step] in (12, 13)
    assert 0 <= frames["address"][step] - start < 32
    assert shared["nativeSymbols"]["address"][frames["nativeSymbol"][step]] == start
    (library,) = (each for each in profile["libs"] if each["path"] == str(chain))
    guid = struct.pack(">IHH", *struct.unpack("<IHH", build_id[:8])) + build_id[8:16]
    assert (library["codeId"], library["breakpadId"]) == (build_id.hex(), guid.hex().upper() + "0")


def test_perfetto_slices_join_samples_and_leave_pauses_out(chain, tmp_path):
    data = PerfData()
    at = data.map_program(chain, 7)
    for when, name in [(1, "outer"), (2.1, "outer"), (3, "middle"), (50, "middle")]:
        stack = [USER, at[name], at["main"] + 1]
        data.sample(7, chain=stack, period=MS, time=round((2000 + when) * MS))
    slices = perfetto(data.write(tmp_path / "perf.data"), "--no-inline").slices
    assert [(s.name, s.depth, s.start / MS, s.end / MS) for s in slices] == [
        ("main", 0, 2000, 2003),
        ("outer", 1, 2000, 2002.1),
        ("middle", 1, 2002.1, 2003),
        ("main", 0, 2049, 2050),
        ("middle", 1, 2049, 2050),
    ]


@pytest.fixture
def marked(tmp_path):
    """A Sysprof capture with marks that overlap, an instant, and a counter; times in ms."""
    capture = syscap.Capture()
    capture.define_counter(1, "Memory", "Used", 0.0, "in MB", time=1000 * MS)
    capture.mark("gtk", "layout", hostile.NAME, 5 * MS, pid=7, time=1001 * MS)
    capture.set_counters({1: 40.5}, time=1002 * MS)
    capture.sample(7, [0x1234], time=1002 * MS)
    capture.mark("gtk", "paint", "", 9 * MS, pid=7, time=1003 * MS)
    capture.mark("gtk", hostile.NAME, time=1007 * MS)
    capture.set_counters({1: 12.25}, time=1008 * MS)
    return capture.write(tmp_path / "marks.syscap")


def test_marks_and_counters_in_perfetto(marked):
    trace = perfetto(marked)
    marks = [each for each in trace.slices if trace.tracks[each.track] == "gtk"]
    assert [(m.name, m.start / MS, m.end / MS, m.depth, m.message) for m in marks] == [
        ("layout", 1001, 1006, 0, hostile.SHOWN),
        ("paint", 1003, 1012, 0, ""),
        (hostile.SHOWN, 1007, 1007, 0, ""),
    ]
    assert trace.counters["Memory: Used"][-2:] == [(1002 * MS, 40.5), (1008 * MS, 12.25)]


def test_marks_and_counters_in_the_firefox_profiler(marked, tmp_path):
    with consumers.firefox_profiler(export(tmp_path, "firefox", marked)) as ask:
        marks = ask("profile", "markers", "--limit", "9")["markers"]
        counter = ask("counter", "info", "c-0")
    assert sorted((mark["name"], mark.get("duration")) for mark in marks) == [
        (hostile.SHOWN, None),
        ("layout", 5),
        ("paint", 9),
    ]
    assert counter["label"] == "Memory: Used"
    assert (max(counter["graph"]), counter["graph"][-1]) == (40.5, 12.25)


def test_samples_with_no_times_are_spread_out(tmp_path):
    data = PerfData(Event(fields="ip tid"))
    for _ in range(3):
        data.sample(7, 0x1234)
    result = run("export", "-f", "firefox", data.write(tmp_path / "perf.data"))
    assert json.loads(result.stdout)["threads"][0]["samples"]["time"] == [0, 1, 2]
    assert "the samples have no times" in result.stderr


def test_hostile_names_stay_text(chain, tmp_path):
    path = hostile.recording(chain, tmp_path)
    files = {form: export(tmp_path, form, path) for form in FORMATS}
    assert perfetto(path).samples[0][3] == ["main", hostile.SHOWN]
    strings = message(gzip.decompress(files["pprof"].read_bytes()))[6]
    assert hostile.SHOWN.encode() in strings
    assert all(hostile.is_plain_text(each) and b"\n" not in each for each in strings)
    assert hostile.is_plain_text(files["callgrind"].read_bytes())
    assert hostile.is_plain_text(files["firefox"].read_bytes())
    assert b"</script" not in files["firefox"].read_bytes()
    assert consumers.pprof_functions(files["pprof"], 0, "count")[hostile.SHOWN] == (3, 3)
    assert consumers.callgrind_costs(files["callgrind"], "no")[hostile.SHOWN][0] == 3
    with consumers.firefox_profiler(files["firefox"]) as ask:
        assert firefox_functions(ask)[hostile.SHOWN] == (3, 3)


def test_pmcstat_trees_do_not_grow_with_the_square_of_a_deep_stack():
    result = run("export", "-f", "pmcstat", "-", input="app;" + "a;b;" * 8000 + "leaf 1\n")
    assert result.stdout.count("100.0%") == 512
    assert "further callers are left out" in result.stderr


def test_a_profile_with_no_samples_still_opens(tmp_path):
    path = PerfData().write(tmp_path / "perf.data")
    assert perfetto(path).samples == []
    assert "samples/count" in consumers.pprof(export(tmp_path, "pprof", path), "-raw")
    assert consumers.callgrind_costs(export(tmp_path, "callgrind", path), "no")[None][0] == 0
    with consumers.firefox_profiler(export(tmp_path, "firefox", path)) as ask:
        assert firefox_functions(ask) == {}


@pytest.mark.parametrize(
    "form, name",
    [
        ("pprof", "cpu.pb.gz"),
        ("firefox", "profile.json"),
        ("perfetto", "trace.pftrace"),
        ("callgrind", "app.callgrind"),
    ],
)
def test_the_name_chooses_the_format_and_threads_change_nothing(
    chain_recording, tmp_path, form, name
):
    run("export", "-o", tmp_path / name, "-j", 1, chain_recording)
    assert (tmp_path / name).read_bytes() == export(
        tmp_path, form, "-j", 3, chain_recording
    ).read_bytes()
