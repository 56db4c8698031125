"""`unspool stacktrace`, and stack dumps in captures."""

import json
import os
import re
import signal
import subprocess

import pytest

from support import dumps, programs, syscap
from support.command import COMMAND, RUNNER, UNSPOOL, folded, run
from support.perf_data import PerfData
from support.pmclog import Log
from support.syscap import Capture, read_frames, read_samples

BANNER = "\n=== starting eu-stacktrace ===\n"
NO_SUCH_PID = 2**22 + 1


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return dumps.build(tmp_path_factory.mktemp("dumps"))


@pytest.fixture(scope="module")
def gone(program):
    return dumps.finished(program)


def convert(capture, *options, **more):
    data = capture if isinstance(capture, bytes) else capture.bytes()
    result = run("stacktrace", *options, input=data, text=False, **more)
    return result.stdout, result.stderr.decode()


def stacks_in(data):
    return [sample.addresses for sample in read_samples(data)]


def start(*options, **more):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([*COMMAND, "stacktrace", *options], **pipes, **more)


def test_stacks_are_libgccs_after_the_process_has_gone(gone):
    capture = dumps.capture_of(gone)
    output, messages = convert(capture)
    assert stacks_in(output) == [dump.frames for dump in gone.dumps]
    assert output[:256] == capture.header()
    for before, after in zip(read_frames(capture.bytes()), read_frames(output), strict=True):
        assert after == before or (before.type, after[:4]) == (18, (2, *before[1:4]))
    deepest = max(len(dump.frames) for dump in gone.dumps)
    assert messages == (
        f"{BANNER}\n=== final summary ===\n"
        f"{gone.pid} dumps -- max {deepest} frames, received 200 samples, lost 0 samples (0.0%) "
        "(last eh_frame, worst eh_frame)\n"
        "===\nTOTAL -- received 200 samples, lost 0 samples, loaded 1 processes\n"
    )


def test_maps_and_name_come_from_proc_if_the_capture_has_none(program):
    with dumps.running(program, 30) as live:
        output, messages = convert(dumps.capture_of(live, with_maps=False))
    assert stacks_in(output) == [dump.frames for dump in live.dumps]
    assert f"\n{live.pid} dumps -- " in messages


def test_proc_fills_the_gaps_in_the_captures_maps(program):
    with dumps.running(program, 30) as live:
        partial = live._replace(maps=[each for each in live.maps if "libc" not in each.path])
        output, _ = convert(dumps.capture_of(partial))
    assert stacks_in(output) == [dump.frames for dump in live.dumps]


def test_child_has_its_parents_maps_and_tids_are_kept(gone):
    capture = dumps.capture_of(gone._replace(dumps=[]))
    capture.fork(gone.pid, NO_SUCH_PID)
    capture.stack(NO_SUCH_PID, gone.dumps[0].stack, gone.dumps[0].registers, tid=NO_SUCH_PID + 1)
    [sample] = read_samples(convert(capture)[0])
    assert (sample.pid, sample.tid) == (NO_SUCH_PID, NO_SUCH_PID + 1)
    assert sample.addresses == gone.dumps[0].frames


GDB_SCRIPT = """
import json, gdb
for command in ["set backtrace past-main on", "set backtrace past-entry on", "break {function}",
                "run {arguments}", "delete"]:
    gdb.execute(command)
process, found = gdb.selected_inferior(), []
maps = open(f"/proc/{{process.pid}}/maps").read()
top = next(line for line in maps.splitlines() if "[stack]" in line).split()[0].split("-")[1]
for _ in range(300):
    frame, frames = gdb.newest_frame(), []
    registers = [int(frame.read_register(name)) % 2**{bits} for name in "{names}".split()]
    while frame:
        if frame.type() == gdb.NORMAL_FRAME:
            frames.append(frame.pc())
        frame = frame.older()
    stack = process.read_memory(registers[7], min(8192, int(top, 16) - registers[7]) & -8)
    found.append([registers, frames, bytes(stack).hex()])
    gdb.execute("stepi", to_string=True)
json.dump([maps, found], open("gdb.json", "w"))
"""


def steps_in_gdb(program, folder, **settings):
    """The state at each of some instructions in a row, with gdb's stack for it."""
    programs.need("gdb")
    (folder / "step.py").write_text(GDB_SCRIPT.format(**settings))
    command = ["gdb", "-batch", "-nx", "-ex", "handle SIGALRM nopass", "-x", "step.py", program]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    if re.search("ptrace|Python scripting is not supported", result.stderr):
        pytest.skip("gdb cannot run a program here")
    maps, found = json.loads((folder / "gdb.json").read_text())
    steps = [dumps.Dump(values, frames, bytes.fromhex(stack)) for values, frames, stack in found]
    return dumps.Run(NO_SUCH_PID, dumps.parse_maps(maps), steps)


def test_stacks_are_gdbs_at_each_instruction(program, tmp_path):
    names = "rax rbx rcx rdx rsi rdi rbp rsp rip r8 r9 r10 r11 r12 r13 r14 r15"
    steps = steps_in_gdb(
        program, tmp_path, function="compare", arguments="1 /dev/null", bits=64, names=names
    )
    output, _ = convert(dumps.capture_of(steps))
    assert stacks_in(output) == [step.frames for step in steps.dumps]
    assert len({step.frames[0] for step in steps.dumps}) > 30


@pytest.mark.parametrize("more_registers", [0, 8], ids=["i386 kernel", "x86-64 kernel"])
def test_32_bit_stacks_are_gdbs(more_registers, tmp_path):
    command = ["cc", "-m32", "-O2", "-g", programs.SOURCES / "chain.c", "-o", tmp_path / "chain"]
    if subprocess.run(command, capture_output=True).returncode:
        programs.missing("the C library for i386")
    names = "eax ebx ecx edx esi edi ebp esp eip"
    steps = steps_in_gdb(
        tmp_path / "chain", tmp_path, function="outer", arguments="9999", bits=32, names=names
    )
    capture = dumps.capture_of(steps._replace(dumps=[]))
    for step in steps.dumps:
        capture.stack(steps.pid, step.stack, step.registers + [0] * more_registers, abi=1)
    assert stacks_in(convert(capture)[0]) == [step.frames for step in steps.dumps]
    assert all(";main;outer" in stack for stack in folded(capture.write(tmp_path / "a")))


def test_sysprofs_reader_accepts_the_output(gone, tmp_path):
    peer = dumps.sysprof_peer(tmp_path)
    capture = dumps.capture_of(gone)
    capture.mark("group", "the last frame")
    run("stacktrace", "-i", capture.write(tmp_path / "in"), "-o", tmp_path / "out")
    rows = [
        list(map(int, row.split()))
        for row in programs.tool(peer, "read", tmp_path / "out").splitlines()
    ]
    dumped = [frame for frame in read_frames(capture.bytes()) if frame.type == syscap.STACK_USER]
    assert len(rows) == len(capture.frames) and rows[-1] == [syscap.MARK]
    assert [row[1:] for row in rows if row[0] == syscap.SAMPLE] == [
        [frame.cpu, gone.pid, frame.time, gone.pid, *dump.frames]
        for frame, dump in zip(dumped, gone.dumps)
    ]


def test_one_workload_gives_the_same_stacks_in_every_format(gone, tmp_path):
    perf, capture, log = PerfData(), dumps.capture_of(gone._replace(dumps=[])), Log()
    perf.exec(pid=gone.pid, name="dumps")
    log.allocate()
    log.process(gone.pid, "dumps")
    for each in gone.maps:
        if each.is_code and each.path.startswith("/"):
            perf.map(gone.pid, each.path, each.start, each.end - each.start, each.offset)
            log.map(gone.pid, each.start, each.path)
    for dump in gone.dumps:
        perf.sample(gone.pid, chain=[syscap.USER, *dump.frames])
        capture.sample(gone.pid, [syscap.USER, *dump.frames])
        log.sample(gone.pid, dump.frames)
    expected = folded(perf.write(tmp_path / "perf.data"))
    assert sum(expected.values()) == 200
    assert any(
        re.search("^dumps;_start;.*;main(;descend){8};sort;.*;compare$", s) for s in expected
    )
    assert folded(capture.write(tmp_path / "chains.syscap")) == expected
    assert folded(dumps.capture_of(gone).write(tmp_path / "dumps.syscap")) == expected
    assert folded(log.write(tmp_path / "log.pmc"), "--sysroot", "/") == expected


def test_short_dumps_are_marked_as_truncated(gone, tmp_path):
    stacks = folded(dumps.capture_of(gone, size=64).write(tmp_path / "short.syscap"))
    deep = [stack for stack in stacks if "descend" in stack or "sort" in stack]
    assert deep and all(stack.startswith("dumps;[truncated];") for stack in deep)


def test_converted_stacks_that_ran_out_of_dump_read_as_truncated(gone, tmp_path):
    for size in [64, 8192]:
        capture = dumps.capture_of(gone, size=size)
        (tmp_path / "converted.syscap").write_bytes(convert(capture)[0])
        stacks = folded(tmp_path / "converted.syscap")
        assert stacks == folded(capture.write(tmp_path / "dumps.syscap"))
        assert any("[truncated]" in stack for stack in stacks) == (size == 64)


@pytest.mark.parametrize("kernel_part", [[], [syscap.KERNEL, 0xFFFF_FFFF_8100_0000]])
def test_live_unwinders_short_stacks_read_as_truncated(kernel_part, gone, tmp_path):
    capture = dumps.capture_of(gone._replace(dumps=[]))
    frames = max((dump.frames for dump in gone.dumps), key=len)
    capture.sample(gone.pid, kernel_part + frames)
    capture.sample(gone.pid, kernel_part + frames[:-5])
    stacks = folded(capture.write(tmp_path / "live.syscap"))
    assert sorted(stack.split(";")[1] for stack in stacks) == ["[truncated]", "_start"]


@pytest.mark.parametrize("big_endian", [False, True])
def test_lost_dropped_and_foreign_frames(big_endian):
    capture = Capture(big_endian)
    capture.stack(NO_SUCH_PID, bytes(64), [0] * 7 + [0x7000, 0x1234] + [0] * 8, tid=5, cpu=3)
    capture.stack(NO_SUCH_PID, bytes(64), [1, 2, 3])
    capture.stack(NO_SUCH_PID, b"", [], abi=0)
    capture.sample(NO_SUCH_PID, [1, 2, 3, 4])
    capture.frame(syscap.STACK_USER, b"\xff" * 16)
    capture.frame(77, b"unknown!")
    output, messages = convert(capture)
    assert next(read_samples(output)) == (3, NO_SUCH_PID, 10**9 + 1000, 5, [0x1234])
    assert output[256 + 40 :] == b"".join(capture.frames[3:])
    assert (
        f"{NO_SUCH_PID} <unknown> -- max 4 frames, received 2 samples, lost 1 samples (50.0%) "
        "(last initial, worst initial)\n"
    ) in messages


def test_deep_stacks_stop_at_257_entries(gone):
    dump = next(dump for dump in gone.dumps if len(dump.frames) > 12)
    recursive = max(dump.frames, key=dump.frames.count)
    word = recursive.to_bytes(8, "little")
    first = dump.stack.index(word)
    frame = dump.stack[first : dump.stack.index(word, first + 8)]
    capture = dumps.capture_of(
        gone._replace(dumps=[dump._replace(stack=dump.stack[:first] + frame * 300)]), size=60000
    )
    assert [len(stack) for stack in stacks_in(convert(capture)[0])] == [257]


def test_modes(gone):
    data = dumps.capture_of(gone).bytes()
    assert convert(data, "-m", "passthru") == (data, BANNER)
    assert convert(data, "--mode=none", "-f", "sysprof") == (data[:256], BANNER)
    assert convert(data[:-100], "-m", "passthru")[0] == data[:-100]


def test_index_that_no_longer_holds_is_removed():
    assert convert(Capture().header(index=4096))[0] == Capture().header()


def test_cut_input_keeps_what_came_before(gone):
    capture = dumps.capture_of(gone)
    output, messages = convert(capture.bytes()[:-100])
    assert len(stacks_in(output)) == 199
    offset = len(capture.bytes()) - len(capture.frames[-1])
    assert f"at offset {offset}: the file ends inside a frame" in messages


@pytest.mark.parametrize(
    "options, setting, samples, frames",
    [
        ([], "", 0, False),
        ([], "false", 0, False),
        (["-v"], "0", 3, False),
        ([], "true", 3, False),
        (["--debug"], "", 3, True),
        ([], "2", 3, True),
    ],
)
def test_verbosity(gone, options, setting, samples, frames):
    capture = dumps.capture_of(gone._replace(dumps=gone.dumps[:3]))
    output, messages = convert(capture, *options, env={"ELFUTILS_STACKTRACE_VERBOSE": setting})
    assert len(stacks_in(output)) == 3
    assert messages.count(": unwound ") == samples and "warning" not in messages
    assert (f"frame 1: pc {gone.dumps[0].frames[1]:#x}\n" in messages) == frames


def test_unknown_setting_draws_a_warning():
    assert "not 'loud'" in convert(Capture(), env={"ELFUTILS_STACKTRACE_VERBOSE": "loud"})[1]


def test_exit_statuses(tmp_path):
    for usage in [["-m", "fast"], ["-f", "perf"], ["-V"], ["file"], ["-i"]]:
        run("stacktrace", *usage, status=64)
    for asking in ["-?", "--help", "--usage"]:
        assert "stacktrace" in run("stacktrace", asking).stdout
    for data in [b"", Capture().bytes()[:100], bytes(300)]:
        assert "header" in convert(data, status=2)[1]
    run("stacktrace", "-i", tmp_path / "missing", status=2)
    convert(Capture(), "-o", tmp_path / "no/folder", status=2)
    assert "No space left" in convert(Capture(), "-o", "/dev/full", status=2)[1]


def test_output_file(tmp_path):
    path = tmp_path / "out"
    convert(Capture(), "-o", path, umask=0)
    assert path.stat().st_mode & 0o777 == 0o640
    path.write_bytes(b"x" * 1000)
    convert(b"no capture", "-o", path, status=2)
    assert path.read_bytes() == b"x" * 1000
    convert(Capture(), "-o", path)
    run("stacktrace", "-i", path, "-o", path, status=64)
    assert path.read_bytes() == Capture().bytes()


def test_fifos_are_served_frame_by_frame(gone, tmp_path):
    os.mkfifo(tmp_path / "in")
    os.mkfifo(tmp_path / "out")
    capture = dumps.capture_of(gone._replace(dumps=gone.dumps[:5]))
    expected = convert(capture)[0]
    sizes = [256] + [24 + len(frame.body) for frame in read_frames(expected)]
    with start("-i", tmp_path / "in", "-o", tmp_path / "out") as process:
        with open(tmp_path / "in", "wb", 0) as feed, open(tmp_path / "out", "rb") as drain:
            received = b""
            for piece, size in zip([capture.header(), *capture.frames], sizes):
                feed.write(piece[:1])
                feed.write(piece[1:])
                received += drain.read(size)
    assert (process.returncode, received) == (0, expected)


@pytest.mark.parametrize("interrupts, status", [(2, 0), (3, 1)])
def test_outlives_two_interrupts(interrupts, status):
    capture = Capture()
    capture.exit(7)
    with start() as process:
        for number, piece in enumerate([capture.header(), *capture.frames * interrupts]):
            if number:
                process.send_signal(signal.SIGINT)
            if number == 3:
                break
            # Once a frame has come back, the signal before it has been handled.
            process.stdin.write(piece)
            process.stdin.flush()
            assert process.stdout.read(len(piece)) == piece
        if status:
            process.wait(60)
        messages = process.communicate()[1].decode()
    assert process.returncode == status
    assert messages.count("waiting for the input to end") == 1
    assert ("TOTAL" in messages) == (status == 0)


def test_called_as_eu_stacktrace(tmp_path):
    (tmp_path / "eu-stacktrace").symlink_to(UNSPOOL)
    command = [*RUNNER, tmp_path / "eu-stacktrace", "--mode", "passthru"]
    result = subprocess.run(command, input=Capture().bytes(), capture_output=True, check=True)
    assert result.stdout == Capture().bytes()
