"""Generated code: perf maps and jitdumps, written by us and by real runtimes."""

import os
import random
import re
import socket
import subprocess
import time

import pytest
from support import programs
from support.command import COMMAND, folded, run, run_json, share
from support.finding import need_containers, running, stacks_and_warnings
from support.jitdump import CLOSE, JitDump
from support.perf_data import SAMPLE_ID_ALL, USER, PerfData
from support.programs import SOURCES, build, record, tool

CODE = 0x7F0000000000
SECOND = 10**9
USE_CLOCKID = 25
TIME_CONV = 79


class MonotonicData(PerfData):
    """As from `perf record -k mono`."""

    def attr(self, event):
        event.flag_bits = (SAMPLE_ID_ALL, USE_CLOCKID)
        attr = super().attr(event)
        return attr[:92] + self.pack("i", time.CLOCK_MONOTONIC) + attr[96:]


def process(data, pid=7, dump=None, announced=SECOND):
    data.exec(pid, "app", time=announced)
    if dump:
        data.map(pid, dump, 0x1000, 0x1000, time=announced)
    data.map(pid, "//anon", CODE, 1 << 32, time=announced)
    return data


def names_at(data, folder, *samples, warns=None):
    """The name of each sample, which is an offset in the code, or that and a time."""
    for n, sample in enumerate(samples):
        offset, when = sample if isinstance(sample, tuple) else (sample, None)
        data.comm(7, f"t{n}", tid=100 + n, time=when)
        data.sample(7, chain=[USER, CODE + offset], tid=100 + n, time=when)
    stacks, warnings = stacks_and_warnings(data.write(folder / "perf.data"), "--search", folder)
    assert [warns in warning for warning in warnings] == ([True] if warns else [])
    names = dict(stack.split(";", 1) for stack in stacks)
    return [None if "]+0x" in names[f"t{n}"] else names[f"t{n}"] for n in range(len(samples))]


MAP = f"{CODE:x} 10 JS:*leaf /my app/p.js:1\n{CODE + 0x20:x} 1f void A.b(int; long) \n"


@pytest.mark.parametrize(
    "text",
    [
        MAP,
        MAP.replace("\n", "\r\n"),
        "\ufeff" + MAP.rstrip(),
        "\n  " + MAP.replace(" 1", "\t 0x01").replace("\n", "\n\n"),
        "".join(reversed(MAP.replace("7f", "0X00007F").splitlines(True))),
    ],
)
def test_perf_map(tmp_path, text):
    (tmp_path / "perf-7.map").write_bytes(text.encode())
    leaf, method = "JS:*leaf /my app/p.js:1", "void A.b(int: long)"
    names = names_at(process(PerfData()), tmp_path, 0, 0xF, 0x10, 0x3E, 0x3F)
    assert names == [leaf, leaf, None, method, None]


def test_perf_map_with_bad_lines(tmp_path):
    lines = [
        f"{CODE:x} 8 good",
        "nonsense",
        f"{CODE + 8:x} 8",
        f"{2**64:x} 8 x",
        f"{2**64 - 1:x} 9 y",
    ]
    (tmp_path / "perf-7.map").write_text("\n".join(lines))
    warning = "perf-7.map:2: is not of the form START SIZE NAME; 3 such lines"
    assert names_at(process(PerfData()), tmp_path, 0, 8, warns=warning) == ["good", None]


def test_perf_map_that_is_too_large(tmp_path):
    last = f"\n{CODE + 16:x} 10 cut_short\n"
    with open(tmp_path / "perf-7.map", "w") as file:
        file.write(f"{CODE:x} 10 first\n0 0 ")
        file.seek(2**30 - last.index("_short"))
        file.write(last)
    warning = "perf-7.map is past the limit of 1 GiB"
    assert names_at(process(PerfData()), tmp_path, 0, 16, warns=warning) == ["first", None]


@pytest.mark.parametrize("case", ["left_over", "its_own", "copied", "attached", "elsewhere"])
def test_perf_map_of_an_earlier_process_with_the_same_number(tmp_path, case):
    perf_map, recording = tmp_path / "perf-7.map", tmp_path / "perf.data"
    perf_map.write_text(f"{CODE:x} 10 named\n")
    time.sleep(0.05)  # past the grain of the file system's clock
    recording.touch()
    if tool("stat", "-c", "%W", recording).strip() == "0":
        pytest.skip("this file system does not tell when a file was made")
    data = MonotonicData(hostname="elsewhere" if case == "elsewhere" else socket.gethostname())
    if case != "attached":
        data.exec(7, "app", time=time.monotonic_ns())
    data.map(7, "//anon", CODE, 4096, time=time.monotonic_ns())
    if case in ("its_own", "copied"):
        perf_map.write_text(f"{CODE:x} 10 named\n")
    time.sleep(0.05)
    if case == "copied":
        os.utime(perf_map, (1, 1))
        recording.unlink()
    warning = "perf-7.map is older than the process" if case == "left_over" else None
    assert names_at(data, tmp_path, 0, warns=warning) == [None if warning else "named"]


def test_an_address_with_two_names_gets_neither(tmp_path):
    (tmp_path / "perf-7.map").write_text(
        f"{CODE + 0x10:x} 10 old\n{CODE:x} 40 newer\n{CODE + 0x30:x} 20 newest\n"
    )
    names = names_at(process(PerfData()), tmp_path, 0, 0x18, 0x38, warns="several names")
    assert names == ["newer", None, None]
    assert names_at(process(PerfData()), tmp_path, 0, 0x48) == ["newer", "newest"]


def test_each_process_has_its_own_map_and_falls_back_on_its_parents(tmp_path):
    (tmp_path / "tmp").mkdir()
    (tmp_path / "tmp/perf-7.map").write_text(f"{CODE:x} 10 shared\n{CODE + 16:x} 10 parents\n")
    (tmp_path / "tmp/perf-8.map").write_text(f"{CODE + 16:x} 10 childs\n")
    data = process(PerfData())
    data.fork(8, 7)
    data.comm(8, "child")
    data.fork(1 << 30, 7)
    process(data, 1 << 30, announced=None)
    for pid in [7, 8, 1 << 30]:
        data.sample(pid, chain=[USER, CODE + 16, CODE + 1])
    recording = data.write(tmp_path / "perf.data")
    assert set(folded(recording, "--sysroot", tmp_path)) == {
        "app;shared;parents",
        "child;shared;childs",
        f"app;[anon]+{CODE + 1:#x};[anon]+{CODE + 16:#x}",
    }
    assert [c["cause"] for c in run_json("doctor", recording)["causes"]] == ["jit_without_map"]


def test_files_that_grow_while_a_pipe_is_read(tmp_path):
    perf_map, dump = tmp_path / "perf-7.map", JitDump()
    perf_map.write_text(f"{CODE:x} 10 early\n{CODE + 16:x} 10 la")
    dump.load(1, CODE + 32, 16, "dumped_early")
    data = process(MonotonicData(), dump=dump.write(tmp_path / "jit-7.dump"))

    def piece(*offsets):
        for _ in range(30):
            for offset in offsets * 300:
                data.sample(7, chain=[USER, CODE + offset], time=time.monotonic_ns())
            data.finish_round()
        return data.pipe_bytes()

    command = [*COMMAND, "script", "-", "--search", tmp_path]
    with open(tmp_path / "out", "w") as out:
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=out) as reader:
            first = piece(0, 32)
            reader.stdin.write(first)  # far more than a pipe holds, so much of it has been named
            with open(perf_map, "a") as file:
                file.write("te\n")
            dump.load(time.monotonic_ns(), CODE + 32, 16, "dumped_late")
            with open(tmp_path / "jit-7.dump", "ab") as file:
                file.write(dump.parts[-1])
            reader.stdin.write(piece(16, 32)[len(first) :])
    text = (tmp_path / "out").read_text()
    for name in ["early", "late", "dumped_early", "dumped_late"]:
        assert len(re.findall(rf" {name}\b", text)) == 9000


@pytest.mark.parametrize("order", "<>")
def test_jitdump_by_time(tmp_path, order):
    dump = JitDump(order=order)
    dump.load(2 * SECOND, CODE, 0x1000, "first")
    moved = dump.load(2 * SECOND, CODE + 0x2000, 0x10, "moved", code=b"")
    dump.record(99, 2 * SECOND, b"a kind from the future")
    dump.load(4 * SECOND, CODE + 0x800, 0x10, "second")
    dump.move(5 * SECOND, moved, CODE + 0x2000, CODE + 0x800, 0x10)
    dump.record(CLOSE, 6 * SECOND)
    data = process(MonotonicData(), dump=dump.write(tmp_path / "jit-7.dump"))
    times = [2 * SECOND - 1, 2 * SECOND, 4 * SECOND - 1, 4 * SECOND, 5 * SECOND]
    names = names_at(data, tmp_path, *((0x800, when) for when in times), 0xFFF, 0x1000)
    assert names == [None, "first", "first", "second", "moved", "first", None]


def test_jitdump_agrees_with_a_plain_search(tmp_path):
    rng, dump, loads = random.Random(1), JitDump(), []
    for n in range(2000):
        loads.append((2 * SECOND + n * 10, rng.randrange(1 << 16), rng.randrange(3000), f"f{n}"))
        dump.load(loads[-1][0], CODE + loads[-1][1], *loads[-1][2:], code=b"")
    samples = [(rng.randrange(1 << 16), 2 * SECOND + n * 37) for n in range(600)]
    wanted = [
        next((n for t, at, size, n in loads[::-1] if t <= when and 0 <= x - at < size), None)
        for x, when in samples
    ]
    data = process(MonotonicData(), dump=dump.write(tmp_path / "jit-7.dump"))
    assert names_at(data, tmp_path, *samples) == wanted


@pytest.mark.parametrize("announced", [SECOND, 0])
def test_jitdump_on_another_clock_names_only_what_is_certain(tmp_path, announced):
    dump = JitDump(opened=500 * SECOND)
    dump.load(501 * SECOND, CODE, 16, "first")
    dump.load(501 * SECOND, CODE + 16, 16, "only")
    dump.load(503 * SECOND, CODE, 16, "second")
    data = process(PerfData(), dump=dump.write(tmp_path / "jit-7.dump"), announced=announced)
    samples = [(0, 3 * SECOND), (0, 4 * SECOND), (16, 4 * SECOND), (0, 5 * SECOND)]
    names = names_at(data, tmp_path, *samples, warns="perf record -k mono")
    assert names == (["first", None, "only", "second"] if announced else [None, None, "only", None])


def test_jitdump_that_counts_cycles(tmp_path):
    dump, data = JitDump(flags=1), PerfData()
    data.record(TIME_CONV, data.words(10, 256, SECOND))  # four cycles to the nanosecond
    dump.load(4 * SECOND, CODE, 16, "first")
    dump.load(8 * SECOND, CODE, 16, "second")
    process(data, dump=dump.write(tmp_path / "jit-7.dump"))
    names = names_at(data, tmp_path, (0, 3 * SECOND - 5), (0, 3 * SECOND + 5))
    assert names == ["first", "second"]


def test_jitdump_lines(tmp_path):
    dump = JitDump()
    dump.lines(1, CODE, (CODE, 3, b"a.js"), (CODE + 4, 5, b"\xff"), (CODE + 8, 9, b"b.js"))
    dump.load(1, CODE, 16, "f")
    data = process(MonotonicData(), dump=dump.write(tmp_path / "jit-7.dump"))
    for offset in [3, 4, 7, 8, 9, 15]:
        data.sample(7, chain=[USER, CODE + offset])
    rows = run_json("report", "--sort", "srcline", data.write(tmp_path / "perf.data"))["rows"]
    assert {r["name"]: r["self_samples"] for r in rows} == {"a.js:3": 1, "a.js:5": 2, "b.js:9": 3}


def test_jitdump_lines_as_v8_writes_them(tmp_path):
    script, other = b"/my app/some/folder/a.js", b"/my app/some/folder/b.js"
    freed = b"{\xe3\x90\x15" + bytes(4) + b"\x01 secret"
    files = [freed + script[16:], freed + other[16:], other, freed + script[16:]]
    dump = JitDump(padding=0xDEADBEEF)
    dump.lines(1, CODE, *((CODE + 0x40 + n, 1 + n, file) for n, file in enumerate(files)))
    dump.load(1, CODE, 16, f"JS:*f {script.decode()}:1:1")
    data = process(MonotonicData(), dump=dump.write(tmp_path / "jit-7.dump"))
    for offset in range(4):
        data.sample(7, chain=[USER, CODE + offset])
    rows = run_json("report", "--sort", "srcline", data.write(tmp_path / "perf.data"))["rows"]
    lines = {os.path.basename(row["name"]) for row in rows}
    assert lines == {"a.js:1", "a.js:1:1", "b.js:3", "a.js:4"}  # one has only its function


def test_damaged_jitdump_keeps_what_came_before(tmp_path):
    dump = JitDump()
    dump.load(2 * SECOND, CODE, 16, "kept")
    dump.load(2 * SECOND, CODE + 16, 16, "cut")
    path = dump.write(tmp_path / "jit-7.dump")
    whole, second = path.read_bytes(), 40 + len(dump.parts[1])

    def names(content, warns=None):
        path.write_bytes(content)
        data = process(MonotonicData(), dump=path)
        return names_at(data, tmp_path, (0, 2 * SECOND), (16, 2 * SECOND), warns=warns)

    assert names(whole[:-1]) == ["kept", None]
    no_size = whole[: second + 4] + bytes(4) + whole[second + 8 :]
    assert names(no_size, f"jit-7.dump: at offset {second}: ") == ["kept", None]
    assert names(b"x" * 100, "not a jitdump") == names(b"") == [None, None]
    path.unlink()
    (tmp_path / "perf-7.map").write_text(f"{CODE:x} 10 mapped")
    assert names_at(process(MonotonicData(), dump=path), tmp_path, 0, warns="is gone") == ["mapped"]


@pytest.mark.parametrize("clock", [["-k", "mono"], []])
def test_real_reuse_of_an_address_with_unwind_rules(tmp_path, clock):
    if os.uname().machine != "x86_64":
        pytest.skip("the generator makes x86-64 code")
    recording = record(tmp_path, build(tmp_path, "generator.c", "-O2", "-g"), options=clock)
    stacks = folded(recording)
    for calls in ["early;run;first", "late;run;second"]:
        whole = re.compile(f"generator;_start;.*;main;{calls}")
        assert share(stacks, whole.fullmatch) > (0.45 if clock else 0.2)
    assert share(stacks, "early;run;second") == share(stacks, "late;run;first") == 0
    # CPython 3.13 leaves the header's machine at 0.
    (dump,) = tmp_path.glob("jit-*.dump")
    with dump.open("r+b") as file:
        file.seek(12)
        file.write(bytes(4))
    assert folded(recording) == stacks


NODE = ["node", "--no-turbo-inlining", "--interpreted-frames-native-stack"]
NODE_STACK = re.compile(r";node::Start.*outer [^;]*;(.*;)?[^;]*leaf [^;]*$")


def record_runtime(folder, *command, **options):
    """Also gives the path of the perf map. The process has to print its number first."""
    programs.need(command[0])
    recording = record(folder, "sh", "-c", '"$@" >out', "sh", *command, **options)
    perf_map = f"/tmp/perf-{(folder / 'out').read_text().split()[0]}.map"
    return recording, perf_map


def in_script(stacks):
    """Leaves out the top level, whose console.log() loads a good part of Node."""
    return {
        stack: count for stack, count in stacks.items() if re.search("outer [^;]*spin.js", stack)
    }


def test_node_with_a_perf_map(tmp_path):
    command = [*NODE, "--perf-basic-prof", SOURCES / "spin.js"]
    recording, perf_map = record_runtime(tmp_path, *command, stacks="dwarf,32768", rate=500)
    stacks = folded(recording)
    os.unlink(perf_map)
    assert share(stacks, "spin.js") > 0.2 and share(in_script(stacks), NODE_STACK.search) > 0.9


@pytest.mark.parametrize("more", [[], ["--perf-prof-unwinding-info"]])
def test_node_with_a_jitdump(tmp_path, more):
    command = [*NODE, "--perf-prof", *more, SOURCES / "spin.js"]
    options = {"stacks": "dwarf,32768", "rate": 500, "options": ["-k", "mono"]}
    recording, _ = record_runtime(tmp_path, *command, **options)
    stacks = folded(recording)
    assert share(stacks, "spin.js") > 0.2 and share(in_script(stacks), NODE_STACK.search) > 0.9
    rows = run_json("report", "--sort", "srcline", recording)["rows"]
    lines = {r["name"].split(":")[-1]: r["self_samples"] for r in rows if "spin.js" in r["name"]}
    assert lines["5"] > 0.9 * sum(lines.values())


def test_jvm_with_a_perf_map(tmp_path):
    tool("javac", "-J-XX:TieredStopAtLevel=1", "-d", tmp_path, SOURCES / "Spin.java")
    flags = "+UnlockDiagnosticVMOptions +DumpPerfMapAtExit +PreserveFramePointer -Inline".split()
    command = ["java", *(f"-XX:{flag}" for flag in flags), "Spin"]
    recording, perf_map = record_runtime(tmp_path, *command, rate=500)
    stacks = folded(recording)
    os.unlink(perf_map)
    in_leaf = {stack: count for stack, count in stacks.items() if stack.endswith("Spin.leaf(int)")}
    assert sum(in_leaf.values()) > 0.3 * sum(stacks.values())
    assert share(in_leaf, lambda s: re.search("start_thread;.*JavaCalls::call_helper;", s)) > 0.9


def test_perf_map_in_a_container(tmp_path):
    need_containers()
    # The first process of a new namespace is number 1 there. /proc is still ours.
    script = f"""mount -t tmpfs none /tmp && echo {CODE:x} 10 inside >/tmp/perf-1.map &&
        read -r pid rest </proc/self/stat && echo $pid && read -r line"""
    with running("unshare", "-mpf", "sh", "-c", script) as pid:
        data = process(PerfData(hostname=socket.gethostname()), pid)
        data.sample(pid, chain=[USER, CODE])
        recording = data.write(tmp_path / "perf.data")
        assert list(folded(recording)) == ["app;inside"]
        os.utime(recording, (1, 1))  # so the number was some earlier process's
        assert "inside" not in run("report", recording).stdout
