"""Generated code whose names come late, change, or are another process's."""

import contextlib
import os
import platform
import re
import socket
import subprocess
import time
from pathlib import Path

import pytest
from test_jit import CODE, NODE, SECOND, MonotonicData, names_at, process

from support import programs, recorder
from support.command import folded, run, run_json, share
from support.finding import stacks_and_warnings
from support.jitdump import JitDump
from support.perf_data import USER, PerfData

makes_x86_code = pytest.mark.skipif(platform.machine() != "x86_64", reason="it makes x86-64 code")
# No process can have this number.
UNUSED_PID = (1 << 22) + os.getpid()


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def mapped_code(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mapped")
    return programs.build(folder, "mapped_code.c", "-O1", "-g", "-fno-omit-frame-pointer")


def record(*arguments):
    recorder.need_events()
    return run("record", "-e", "cpu-clock:u", *arguments)


@contextlib.contextmanager
def local_map(pid, text=None):
    path = Path(f"/tmp/perf-{pid}.map")
    try:
        if text:
            path.write_text(text)
        yield path
    finally:
        path.unlink(missing_ok=True)


@makes_x86_code
def test_code_is_named_by_records_that_come_after_it_ran(tmp_path):
    record(programs.build(tmp_path, "generator.c", "-O2", "-g"))
    next(tmp_path.glob("jit-*.dump")).unlink()
    stacks = folded()
    for name in ["first", "second"]:
        assert 0.4 < share(stacks, f";{name}") < 0.6
    assert share(stacks, ";main;late;run;second") > 0.4
    assert share(stacks, "early;run;second") == share(stacks, "late;run;first") == 0


@makes_x86_code
def test_a_pipe_from_perf_waits_for_them_too(tmp_path):
    programs.need_perf("cpu-clock:u")
    program = programs.build(tmp_path, "generator.c", "-O2", "-g")
    perf = "perf record -q -N --no-bpf-event -k mono -e cpu-clock:u -m 8 -o -".split()
    with recorder.started(*perf, program, stdout=subprocess.PIPE) as writer:
        stacks = folded("-", stdin=writer.stdout)
    assert 0.4 < share(stacks, ";first") < 0.6 and 0.4 < share(stacks, ";second") < 0.6


def assert_jobs_are_alike(stacks, count):
    jobs = [share(stacks, re.compile(rf"job{n}\b").search) for n in range(count)]
    assert sum(jobs) > 0.4 and min(jobs) > 0.5 * max(jobs), jobs


def test_node_functions_that_take_turns_at_an_address():
    programs.need("node")
    script = """const used = () => process.cpuUsage().user + process.cpuUsage().system;
        for (let k = 0; k < 8; k++) {
            let job = new Function(`return function job${k}(n) {
                let s = ${k}; for (let i = 0; i < n; i++) s = (s * 31 + i) | 0; return s; }`)();
            for (const end = used() + 100000; used() < end;) job(300000);
            job = null; gc(); gc();
        }"""
    record("--no-runtimes", "node", "--expose-gc", "--perf-prof", "-e", script)
    assert_jobs_are_alike(folded(), 8)


def test_python_functions_have_names_and_callers():
    programs.need_extra("python3.13")
    if subprocess.run(["python3.13", "-c", ""], capture_output=True).returncode:
        pytest.skip("python3.13 does not run")
    job = "def job{0}():\n end = clock() + 0.15\n while clock() < end: sum(range(9999))\njob{0}()\n"
    script = "import os\nfrom time import process_time as clock\nprint(os.getpid())\n"
    result = record(
        "python3.13", "-X", "perf_jit", "-c", script + "".join(map(job.format, range(4)))
    )
    os.unlink(f"/tmp/jit-{int(result.stdout)}.dump")
    stacks = folded()
    assert_jobs_are_alike(stacks, 4)
    in_jobs = {stack: count for stack, count in stacks.items() if "py::job" in stack}
    assert share(in_jobs, re.compile(";_start;.*;py::<module>.*;py::job").search) > 0.9


@pytest.mark.parametrize("kept", [20, 50])
def test_a_dump_that_lacks_its_last_records(tmp_path, kept):
    dump = JitDump()
    for offset, name in [(0, "steady"), (16, "py::kept"), (32, "replaced")]:
        dump.load(2 * SECOND + dump.count, CODE + offset, 16, name)
    dump.load(3 * SECOND, CODE + 48, 16, "last")
    dump.load(4 * SECOND, CODE + 32, 16, "lost")
    dump.parts[-1] = dump.parts[-1][:kept]
    data = process(MonotonicData(), dump=dump.write(tmp_path / "jit-7.dump"))
    samples = [(0, 3 * SECOND), (32, 3 * SECOND), *((at, 5 * SECOND) for at in (0, 16, 32))]
    names = names_at(data, tmp_path, *samples, warns="lacks its last records")
    assert names == ["steady", "replaced", None, "py::kept", None]


def test_a_killed_node_keeps_the_names_of_code_that_it_was_seen_to_have():
    programs.need("node")
    script = """const used = () => process.cpuUsage().user + process.cpuUsage().system;
        const make = (name, k) => new Function(`return function ${name}(n) {
            let s = ${k}; for (let i = 0; i < n; i++) s = (s * 31 + i) | 0; return s; }`)();
        const spin = (f, time) => { for (const end = used() + time; used() < end;) f(300000); };
        const size = () => require("fs").statSync(`jit-${process.pid}.dump`).size;
        const steady = make("steady", 1);
        let early = make("early", 2);
        spin(steady, 50000); spin(early, 50000);
        for (let k = 0, before = size(); size() == before; k++) make("filler" + k, k)(1);
        early = null; gc(); gc();
        spin(steady, 400000);
        for (let k = 0; k < 4; k++) spin(make("late", k + 3), 150000);
        process.kill(process.pid, "SIGKILL");"""
    recorder.need_events()
    node = ["node", "--expose-gc", "--perf-prof", "-e", script]
    run("record", "-e", "cpu-clock:u", "--no-runtimes", *node, status=None)
    stacks = folded()
    early, steady = (share(stacks, re.compile(f"{n}[^;]*$").search) for n in ("early", "steady"))
    assert steady > 2 * early > 0


def test_a_dump_of_a_later_run(tmp_path):
    dump = JitDump(opened=int(time.time() + 60) * 10**6, padding=0xDEADBEEF)
    dump.load(SECOND, CODE, 16, "later")
    data = MonotonicData(hostname=socket.gethostname())
    process(data, dump=dump.write(tmp_path / "jit-7.dump"))
    assert names_at(data, tmp_path, 0, warns="begun after the recording") == [None]


@pytest.mark.parametrize("machine, shift", [(3, 0x34), (40, 0x34), (62, 0x40), (183, 0x40)])
def test_v8_shifts_lines_by_an_elf_header(tmp_path, machine, shift):
    dump = JitDump(padding=0xDEADBEEF, machine=machine)
    dump.lines(1, CODE, (CODE + shift, 3, b"a.js"), (CODE + shift + 8, 5, b"a.js"))
    dump.load(1, CODE, 16, "f")
    data = process(MonotonicData(), dump=dump.write(tmp_path / "jit-7.dump"))
    for offset in [0, 7, 8]:
        data.sample(7, chain=[USER, CODE + offset])
    rows = run_json("report", "--sort", "srcline", data.write(tmp_path / "perf.data"))["rows"]
    assert {row["name"]: row["self_samples"] for row in rows} == {"a.js:3": 2, "a.js:5": 1}


@makes_x86_code
def test_one_clock_gets_no_advice_on_clocks(tmp_path):
    program = programs.build(tmp_path, "generator.c", "-O2", "-g")
    stacks, warnings = stacks_and_warnings(
        programs.record(tmp_path, program, options=["-k", "mono"])
    )
    assert share(stacks, ";second") > 0.4 and not [each for each in warnings if "clock" in each]


@makes_x86_code
def test_an_address_that_a_growing_map_gives_out_twice(mapped_code):
    result = record(mapped_code, "reuse")
    with local_map(result.stdout.split()[0]):
        stacks = folded()
    assert "several names" in result.stderr and share(stacks, ";steady") > 0.08
    assert share(stacks, ";first") == share(stacks, ";second") == 0


@makes_x86_code
def test_a_map_that_is_written_after_the_recording(mapped_code):
    with recorder.started(mapped_code, "wait", stdout=subprocess.PIPE, text=True) as running:
        pid, address = running.stdout.readline().split()
        record("-p", pid, "--duration", 0.3)
        assert share(folded(), "[anon]") > 0.8
        with local_map(pid, f"{address} 10 late\n"):
            assert share(folded(), ";run;late") > 0.8


@pytest.mark.parametrize("has_exited", [False, True])
def test_a_late_map_has_to_be_of_the_packed_process(tmp_path, has_exited):
    data = MonotonicData(hostname=socket.gethostname())
    process(data, UNUSED_PID, announced=time.monotonic_ns())
    data.sample(UNUSED_PID, chain=[USER, CODE])
    if has_exited:
        data.exit(UNUSED_PID)
    run("pack", data.write(tmp_path / "raw.data"), "-o", "perf.data")
    with local_map(UNUSED_PID, f"{CODE:x} 10 late\n") as path:
        os.utime(path, (time.time() + 5,) * 2)
        stacks, warnings = stacks_and_warnings()
        (tmp_path / path.name).write_text(path.read_text())
    assert ("app;late" in stacks) != has_exited
    assert ["had ended" in each for each in warnings] == [True] * has_exited
    assert list(folded("--search", tmp_path)) == ["app;late"]


@pytest.mark.parametrize("options", [[], ["--sysroot", "."], ["--sysroot", "/"]])
def test_another_hosts_recording_takes_no_local_map(tmp_path, options):
    data = process(PerfData(hostname="elsewhere"), UNUSED_PID)
    data.sample(UNUSED_PID, chain=[USER, CODE])
    with local_map(UNUSED_PID, f"{CODE:x} 10 local\n"):
        stacks, [warning] = stacks_and_warnings(data.write(tmp_path / "perf.data"), *options)
    assert list(stacks) == [f"app;[anon]+{CODE:#x}"] and "the recording is of another" in warning


def test_a_map_of_a_process_that_started_after_the_recording(tmp_path):
    with recorder.started("sleep", 60) as later, local_map(
        later.pid, f"{CODE:x} 10 later\n"
    ) as path:
        os.utime(path, (time.time() + 1,) * 2)
        data = process(PerfData(hostname=socket.gethostname()), later.pid)
        data.sample(later.pid, chain=[USER, CODE])
        os.utime(data.write(tmp_path / "perf.data"), (time.time() - 30,) * 2)
        stacks, [warning] = stacks_and_warnings()
    assert list(stacks) == [f"app;[anon]+{CODE:#x}"] and "of a later process" in warning


@makes_x86_code
@pytest.mark.parametrize("name, head", [("App.dll", b"MZ"), ("code.cache", b"JITC")])
@pytest.mark.parametrize("by_perf", [False, True])
def test_a_perf_map_over_a_file_that_is_not_elf(tmp_path, mapped_code, name, head, by_perf):
    (tmp_path / name).write_bytes(head)
    # The recorder looks at a file as it is mapped, and a runtime opens its map before that.
    command = ["sh", "-c", f': >/tmp/perf-$$.map; exec "$0" file {name} >out', mapped_code]
    if by_perf:
        programs.record(tmp_path, *command)
    else:
        record(*command)
    with local_map((tmp_path / "out").read_text().split()[0]):
        assert share(folded(), re.compile(";_start;.*;main;run;precompiled$").search) > 0.8


def test_the_files_of_perf_inject(tmp_path):
    programs.need("node")
    command = [*NODE, "--perf-prof", programs.SOURCES / "spin.js"]
    programs.record(tmp_path, *command, stacks="fp", rate=500, options=["-k", "mono"], name="raw")
    programs.tool(
        "perf",
        "--buildid-dir",
        tmp_path / "ids",
        "inject",
        "--jit",
        "-i",
        "raw",
        "-o",
        "perf.data",
        cwd=tmp_path,
    )
    in_leaf = re.compile(r"leaf [^;]*spin.js[^;]*$").search
    expected = share(folded("raw"), in_leaf)
    next(tmp_path.glob("jit-*.dump")).unlink()
    assert expected > 0.1 and share(folded(), in_leaf) == pytest.approx(expected, abs=0.02)
