"""unspool pack, and reading what it writes."""

import glob
import gzip
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support import pmclog, programs, syscap
from support.command import corpus, corpus_names, folded, run, run_json, share
from support.packed import FEW_QUESTIONS, QUESTIONS
from support.perf_data import (
    GUEST_KERNEL,
    IN_GUEST_KERNEL,
    IN_KERNEL,
    KERNEL,
    USER,
    USUAL_FIELDS,
    Event,
    PerfData,
)

KNOWN = ";main;outer;middle;leaf;step"
TEXT = 0xFFFFFFFF81000000


def answers(path, questions, *options):
    """From the file's own folder, since some outputs name their input."""
    results = [
        run(*question, *options, path.name, cwd=path.parent, text=False, status=None)
        for question in questions
    ]
    assert results[0].returncode == 0 and results[0].stdout
    return [(result.returncode, result.stdout) for result in results]


def pack(original, folder, *options):
    (folder / "packed").mkdir(exist_ok=True)
    run("pack", *options, original, "-o", folder / "packed" / original.name)
    return folder / "packed" / original.name


def firefox(path, *options):
    profile = json.loads(
        run("export", "-f", "firefox", *options, path.name, cwd=path.parent).stdout
    )
    del profile["meta"]["extra"]  # it tells that the file is packed
    return profile


def summary(path):
    info = run_json("info", path)
    facts = {key: value for key, value in info["facts"].items() if not key.startswith("packed_")}
    facts.pop("command", None)  # Only its program is carried over.
    return {**info, "file": None, "format": None, "facts": facts}


def samples_in_perf(path):
    return len(programs.tool("perf", "script", "-i", path, "-F", "tid,time", "-G").splitlines())


@pytest.fixture(scope="module")
def small(chain_recording, tmp_path_factory):
    return pack(chain_recording, tmp_path_factory.mktemp("small"))


@pytest.mark.parametrize(
    "flags, stacks", [(["-O2"], "dwarf"), (["-O2", "-no-pie"], "dwarf,256"), (["-O0"], "fp")]
)
def test_the_answers_are_the_same_without_the_binaries(tmp_path, flags, stacks):
    program = programs.build(tmp_path, "chain.c", "-g", *flags)
    script = f"{program} 60; ls -R /usr/include >/dev/null; exec {program} 30"
    options = ["--sample-cpu", "--buildid-all"]
    original = programs.record(
        tmp_path, "sh", "-c", script, event="cpu-clock", stacks=stacks, options=options
    )
    before = answers(original, QUESTIONS), firefox(original), summary(original)
    assert KNOWN.encode() in before[0][0][1]
    result = pack(original, tmp_path)
    program.unlink()
    nowhere = ["--sysroot", tmp_path / "packed"]
    assert before == (
        answers(result, QUESTIONS, *nowhere),
        firefox(result, *nowhere),
        summary(result),
    )
    assert samples_in_perf(result) == before[2]["samples"]


def test_it_is_a_hundred_times_smaller(chain_recording, small):
    assert chain_recording.stat().st_size > 100 * small.stat().st_size


def test_perf_shows_the_finished_stacks(small):
    listed = programs.tool("perf", "script", "-i", small, "-F", "ip,sym", "--no-inline")
    whole = re.findall(r"leaf\n.*middle\n.*outer\n.*main\n(?:.*\n){2}.*_start\n", listed)
    assert len(whole) > 0.9 * run_json("info", small)["samples"]


def test_hotspot_reads_it(chain_recording, tmp_path):
    parsers = glob.glob("/usr/lib/*/libexec/hotspot-perfparser")
    if not parsers:
        pytest.skip("hotspot is not installed")
    plain = pack(chain_recording, tmp_path, "--no-compress")  # Debian builds it without zstd
    counts = programs.tool(parsers[0], "--input", plain, "--print-stats")
    assert f"samples: {run_json('info', chain_recording)['samples']}\n" in counts
    stream = subprocess.run([parsers[0], "--input", plain], capture_output=True, check=True).stdout
    assert b"middle" in stream and b"outer" in stream


def test_it_does_not_depend_on_threads_or_pipes(chain_recording, small, tmp_path):
    assert pack(chain_recording, tmp_path, "-j", 1).read_bytes() == small.read_bytes()
    piped = run("pack", chain_recording, text=False).stdout
    assert piped == small.read_bytes()
    assert KNOWN.encode() in run("export", "-ffolded", "-", input=piped, text=False).stdout


def test_packing_again_changes_no_answer(small, tmp_path):
    assert answers(pack(small, tmp_path), QUESTIONS) == answers(small, QUESTIONS)


def test_filters_keep_part_of_a_recording(chain_recording, tmp_path):
    part = pack(chain_recording, tmp_path, "--time", "+0,+0.05")
    assert folded(part) == folded("--time", "+0,+0.05", chain_recording) != folded(chain_recording)
    assert run_json("info", part)["samples"] == sum(folded(part).values())


def test_it_merges_with_its_original(chain_recording, small):
    assert folded(small, chain_recording) == folded(small) + folded(small)


def test_time_off_the_cpu_is_kept(tmp_path):
    program = programs.build(tmp_path, "waits.c", "-O2", "-g")
    events = "cpu-clock,context-switches/period=1/"
    original = programs.record(tmp_path, program, event=events, options=["--switch-events"])
    questions = [["export", "-f", "folded", "--event", name] for name in ["off-cpu", "wall"]]
    before = answers(original, questions)
    assert b"long_nap" in before[0][1] and answers(pack(original, tmp_path), questions) == before


def test_stitching_is_done_while_packing(tmp_path):
    program = programs.build(tmp_path, "depths.c", "-O2", "-g")
    original = programs.record(tmp_path, program, 10, rate=4000, stacks="dwarf,8192")
    before = answers(original, QUESTIONS[:2], "--stitch")
    assert b"[stitched]" in before[0][1]
    assert answers(pack(original, tmp_path, "--stitch"), QUESTIONS[:2]) == before
    too_late = run("export", "-ffolded", "--stitch", pack(original, tmp_path))
    assert "no dumps to stitch by" in too_late.stderr and "[stitched]" not in too_late.stdout


def linux_recording(chain, **options):
    """Has a kernel, a guest, generated code, data addresses, a loss and a chain that was cut."""
    data = PerfData(Event(fields=USUAL_FIELDS + " addr", max_stack=4), **options)
    data.map_kernel("[kernel.kallsyms]_text", TEXT, 0x900, TEXT)
    data.map_kernel("[guest.kernel.kallsyms]_text", TEXT, 0x900, TEXT, 0, IN_GUEST_KERNEL)
    data.exec(7, "app")
    at = data.map_program(chain, 7, path="/opt/app/chain")
    data.map(7, "//anon", 0x7000_0000, 0x1000)
    data.sample(7, chain=[USER, at["middle"], at["outer"] + 1], period=3, address=at["sink"])
    data.fork(7, 7, tid=8)
    data.comm(7, "worker", tid=8)
    data.lost(5)
    data.sample(7, tid=8, chain=[KERNEL, TEXT + 0x104, USER, at["outer"]], mode=IN_KERNEL, cpu=1)
    data.sample(7, chain=[GUEST_KERNEL, TEXT + 0x10], mode=IN_GUEST_KERNEL)
    data.sample(7, chain=[USER, 0x7000_0010, *[at["middle"] + 1] * 3])
    data.exit(7)
    return data


def files_of_linux(folder, chain):
    """The options that find them."""
    (folder / "root/opt/app").mkdir(parents=True)
    (folder / "root/tmp").mkdir()
    shutil.copy(chain, folder / "root/opt/app")
    (folder / "root/tmp/perf-7.map").write_text("70000000 100 compiled\n")
    for name, function in [("kallsyms", "host_work"), ("guest", "guest_work")]:
        lines = [f"{TEXT:x} T _text", f"{TEXT + 8:x} T {function}", f"{TEXT + 0x900:x} T _etext"]
        (folder / "root" / name).write_text("\n".join(lines) + "\n")
    root = folder / "root"
    return ["--sysroot", root, "--kallsyms", root / "kallsyms", "--guestkallsyms", root / "guest"]


LINUX_STACKS = {
    "app;outer;middle": 3,
    "worker;outer;host_work": 1,
    ":7;guest_work": 1,
    "app;[truncated];middle;middle;middle;compiled": 1,
}


@pytest.mark.parametrize("big_endian, pipe", [(False, False), (True, False), (False, True)])
def test_kernels_guests_and_generated_code(tmp_path, chain, big_endian, pipe):
    original = linux_recording(chain, big_endian=big_endian).write(tmp_path / "a.data", pipe)
    options = files_of_linux(tmp_path, chain)
    before, result = answers(original, QUESTIONS, *options), pack(original, tmp_path, *options)
    shutil.rmtree(tmp_path / "root")
    assert answers(result, QUESTIONS) == before and summary(result) == summary(original)
    assert folded(result, weight="period") == LINUX_STACKS
    for pid in [7, -1]:
        assert (
            run("info", "--maps", pid, result).stdout == run("info", "--maps", pid, original).stdout
        )


def test_a_binary_that_was_missing_is_used_when_it_turns_up(tmp_path, chain):
    data = PerfData()
    at = data.map_program(chain, 7, path="/gone/chain", build_id=programs.build_id(chain))
    data.sample(7, chain=[USER, at["middle"]])
    result = pack(data.write(tmp_path / "a.data"), tmp_path)
    assert share(folded(result), "[chain]+0x") == 1
    assert "binary_missing" in run("doctor", "--json", result).stdout
    assert share(folded("--search", chain.parent, result), ";middle") == 1


def sysprof_capture(chain, path=None):
    capture = syscap.Capture()
    capture.process(7, "app --flag")
    at = capture.map_program(chain, 7, path=path)
    capture.define_counter(1, "Memory", "Used", 1.5)
    capture.sample(7, [syscap.USER, at["middle"], at["outer"] + 5])
    capture.mark("frames", "paint", "first", duration=500, pid=7)
    capture.set_counters({1: 2.5})
    capture.fork(7, 9)
    capture.sample(9, [syscap.USER, at["outer"]])
    capture.allocation(7, 0x1000, 64, [at["middle"]])
    capture.exit(9)
    return capture


def freebsd_log(chain):
    log = pmclog.Log()
    log.allocate()
    log.exec(7, str(chain), bias=0x200000)
    log.thread(7, 100, "worker")
    at = {name: 0x200000 + symbol.address for name, symbol in programs.symbols(chain).items()}
    log.sample(7, [at["middle"], at["outer"] + 5], tid=100)
    log.exit(7)
    return log


@pytest.mark.parametrize("make, name", [(sysprof_capture, "sysprof"), (freebsd_log, "pmclog")])
def test_other_formats(tmp_path, chain, make, name):
    program = Path(shutil.copy(chain, tmp_path))
    original = make(program).write(tmp_path / "original")
    options = ["--sysroot", "/"]
    before = answers(original, QUESTIONS, *options), firefox(original, *options), summary(original)
    assert b"outer;middle" in before[0][0][1]
    result = pack(original, tmp_path, *options)
    program.unlink()
    assert (answers(result, QUESTIONS), firefox(result), summary(result)) == before
    assert run_json("info", result)["facts"]["packed_from"] == name
    assert samples_in_perf(result) == before[2]["samples"]


def test_ibs_samples_can_still_be_filtered(tmp_path):
    log = pmclog.Log()
    log.allocate()
    for cycles in [10, 500]:
        registers = [0, 0x1000 + cycles, cycles, 0, cycles << 32, 0, 0]
        log.sample(7, [0x1000], parts=[(pmclog.IBS_OP, registers)])
    original = log.write(tmp_path / "a.pmc")
    result = pack(original, tmp_path)
    assert folded("--ldlat", 100, result) == folded("--ldlat", 100, original)
    assert sum(folded("--ldlat", 100, result).values()) == 1


def test_folded_stacks(tmp_path):
    (tmp_path / "a.folded").write_text("app;main;work 30\napp;main 12\n")
    result = pack(tmp_path / "a.folded", tmp_path)
    assert answers(result, QUESTIONS) == answers(tmp_path / "a.folded", QUESTIONS)


@pytest.mark.parametrize(
    "name",
    [
        *corpus_names("perf", "*.data"),
        *corpus_names("syscap", "spin*.syscap"),
        *corpus_names("pmclog", "abi10-ring-1024.pmc"),
    ],
)
def test_other_peoples_recordings(tmp_path, name):
    original = corpus(name)
    result = pack(original, tmp_path)
    assert summary(result) == summary(original)
    if summary(original)["samples"]:
        assert answers(result, FEW_QUESTIONS[:2]) == answers(original, FEW_QUESTIONS[:2])


def test_it_says_what_is_not_carried_over(tmp_path):
    data = PerfData(Event(fields=USUAL_FIELDS + " branch_stack weight"))
    data.sample(7, chain=[USER, 0x1000], branches=[(1, 2)])
    warnings = run("pack", data.write(tmp_path / "a.data"), "-o", tmp_path / "b.data").stderr
    assert "not carried over: the samples' branch stacks, latencies" in warnings


def test_a_chain_that_fills_its_record(tmp_path):
    data = PerfData(Event(fields="tid callchain"))
    data.sample(7, chain=[USER, *range(0x1000, 0x1000 + 8185)])
    original = data.write(tmp_path / "a.data")
    assert folded(pack(original, tmp_path)) == folded(original)


def test_no_samples(tmp_path):
    data = PerfData()
    data.finish_round()
    result = pack(data.write(tmp_path / "a.data"), tmp_path)
    assert not run_json("info", result)["damaged"] and not folded(result, may_be_empty=True)


def test_a_failure_leaves_the_old_output(tmp_path, chain_recording):
    (tmp_path / "out").write_text("earlier")
    (tmp_path / "junk").write_bytes(gzip.compress(b"\0" * 100))
    run("pack", tmp_path / "junk", "-o", tmp_path / "out", status=1)
    run("pack", chain_recording, chain_recording, "-o", tmp_path / "out", status=2)
    assert (tmp_path / "out").read_text() == "earlier"
    assert "No space left" in run("pack", chain_recording, "-o", "/dev/full", status=1).stderr


def test_without_its_section_the_call_chains_are_still_read(tmp_path, small):
    data = small.read_bytes()
    flipped = data[:-20] + bytes([data[-20] ^ 1]) + data[-19:]
    for damaged in [flipped, data[:-20]]:
        (tmp_path / "a.data").write_bytes(damaged)
        result = run("export", "-f", "folded", tmp_path / "a.data")
        assert "the section of names is missing or damaged" in result.stderr
        assert KNOWN in result.stdout


def test_what_shrinks_very_far_can_still_be_read(tmp_path):
    capture = syscap.Capture()
    capture.sample(7, [1])
    for number in range(400):
        capture.mark("group", "name", "x" * 60000 + str(number))
    result = pack(capture.write(tmp_path / "a"), tmp_path)
    info = run_json("info", result)
    assert (info["marks"], info["damaged"]) == (400, False) and result.stat().st_size < 10**6
    assert samples_in_perf(result) == 1


def test_time_off_the_cpu_can_be_packed_alone(tmp_path):
    data = PerfData(Event(), Event("context-switches", config=3))
    data.sample(7, 0x10, event=1)
    data.switch(7, out=True, time=2 * 10**9)
    data.switch(7, out=False, time=3 * 10**9)
    original = data.write(tmp_path / "a.data")
    for events in ["off-cpu", "off-cpu,context-switches"]:
        result = pack(original, tmp_path, "--event", events)
        assert folded("--event", "off-cpu", result, weight="period") == {
            ":7;[unknown]+0x10": 10**9
        }


def test_stacks_of_events_that_ask_for_no_chain(tmp_path):
    calls = Event("calls", fields="identifier ip tid branch_stack", branch_type=1 << 11)
    leader = Event("leader", fields="identifier ip tid read callchain", read_format=4 | 8)
    member = Event("member", fields="identifier ip tid")
    by_branches, by_leader = PerfData(calls), PerfData(leader, member)
    by_branches.sample(7, 0x1000, branches=[(at, 0) for at in range(1, 201)])
    by_leader.sample(7, chain=[USER, 0x1000, *range(1, 201)], read=[1, 5, by_leader.id_of(1)])
    for data in [by_branches, by_leader]:
        original = data.write(tmp_path / "a.data")
        stacks = folded(pack(original, tmp_path))
        assert stacks == folded(original) and [each.count(";") for each in stacks] == [201]
