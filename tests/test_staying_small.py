"""What runs for ever frees what it is done with, and no name is the worse for it."""

import contextlib
import itertools
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from support import dumps, programs, recorder
from support.command import RUNNER, folded, sanitizer_flags
from support.syscap import Capture, read_samples

SOURCES = programs.SOURCES / "churn"
SAMPLING = ["-e", "cpu-clock:u", "-F", 999]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
LONG_FOLDER = Path(*["long" * 60] * 12)
JOBS = 50
LAST_CHAINS = 10**6
MB = 10**6


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    if RUNNER:
        pytest.skip("the meter would be of the emulator")
    monkeypatch.chdir(tmp_path)
    LONG_FOLDER.mkdir(parents=True)


class Meter:
    """Looks at a running unspool. Under a sanitizer, the heap always reads as empty."""

    def __init__(self, process, connection):
        self.process, self.connection = process, connection

    def heap(self):
        if sanitizer_flags():
            return 0
        self.connection.send(b"?")
        return int(self.connection.recv(100))

    def most_heap(self, progress):
        """The most over three of the steps that `progress` counts, since each builds some up."""
        end, readings = progress() + 3, []
        recorder.wait_until(lambda: readings.append(self.heap()) or progress() >= end)
        return max(readings)

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def binaries(self):
        """How many of ours it has mapped, or has copied into shared memory."""
        maps = Path(f"/proc/{self.process.pid}/maps").read_text()
        return len(re.findall(r"/dev/zero|/job_\d", maps))


@contextlib.contextmanager
def metered(*arguments, **options):
    ours, theirs = socket.socketpair()
    env = dict(os.environ)
    if not sanitizer_flags():
        shim = programs.build(Path.cwd(), SOURCES / "heap_meter.c", "-shared", "-fPIC", "-pthread")
        env |= {"LD_PRELOAD": str(shim), "METER": str(theirs.fileno())}
    with ours, recorder.start(
        *arguments, env=env, pass_fds=[theirs.fileno()], **options
    ) as process:
        theirs.close()
        yield Meter(process, ours)
        said = process.communicate(timeout=120)[1]
        assert process.returncode == 0, said


def ask(process, line):
    print(line, file=process.stdin, flush=True)
    return int(process.stdout.readline())


def segments():
    return len(list(Path("out").glob("0*.data")))


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    """They are static, since the C library's debug information is taken in bit by bit."""
    recorder.need_events()
    folder = tmp_path_factory.mktemp("jobs")
    flags = ["-O2", "-static", "-Wl,--build-id=none,--strip-debug"]
    return [
        programs.build(folder, SOURCES / "jobs.c", *flags, f"-DFRAME={size}", name=f"jobs{size}")
        for size in (200, 400, 600)
    ]


@pytest.fixture
def launcher(builds):
    """Its run_job() starts a new binary, which generates code."""

    def run_job(number):
        path = LONG_FOLDER / f"job_{number:05}"
        program = builds[number % len(builds)].read_bytes()
        path.write_bytes(program.replace(b"work_00000", b"work_%05d" % number))
        path.chmod(0o755)
        cleanup.callback(os.unlink, f"/tmp/perf-{ask(process, path)}.map")
        cleanup.callback(path.unlink)

    with contextlib.ExitStack() as cleanup, recorder.started(builds[0], **PIPES) as process:
        process.run_job = run_job
        yield process


def check_that_it_levels_off(meter, launcher, progress, names):
    """A job would leave 30 KB behind. The second round gets the ids that the first one had."""
    recorder.wait_until(progress)
    descriptors, binaries = meter.descriptors(), meter.binaries()
    for number in range(5):
        launcher.run_job(number)
    heap = meter.most_heap(progress)
    for first in (100, 200):
        for number in range(first, first + JOBS):
            launcher.run_job(number)
        recorder.wait_until(lambda: f"generated_00{(first + JOBS - 1) // 10}" in names())
        recorder.wait_until(lambda: meter.most_heap(progress) < heap + MB // 2)
        recorder.wait_until(lambda: meter.descriptors() <= descriptors + 1)  # That is a segment.
        recorder.wait_until(lambda: meter.binaries() <= binaries + 1)  # That is the launcher.
    launcher.stdin.close()


def check_names(rows):
    """Each row has the name of a job, and then names that were found in it."""
    numbers = [re.findall(r"(?:job|work|generated)_(\d+)", row) for row in rows]
    named = [each for each in numbers if len(each) > 1]
    assert len({each[0] for each in named}) > JOBS * 3 // 2
    assert [each for each in named if len(set(each)) > 1] == []


def test_segments(launcher):
    with metered("record", *SAMPLING, "--every", 0.2, "-o", "out", "-p", launcher.pid) as meter:
        check_that_it_levels_off(meter, launcher, segments, lambda: "".join(folded("out")))
    stacks = folded("out")
    check_names(stacks)
    counting = {stack for stack in stacks if stack.endswith(";count_down")}
    assert len(counting) > JOBS
    assert [stack for stack in counting if not re.search(r";main;work_\d+;count_down", stack)] == []


def test_top(launcher):
    screen = Path("screen")
    view = ["--window", 1, "--delay", 0.2, "--sort", "comm,symbol", "-n", 0]
    with screen.open("w") as output:
        with metered("top", *SAMPLING, *view, "-p", launcher.pid, stdout=output) as meter:
            check_that_it_levels_off(
                meter, launcher, lambda: screen.read_text().count("\n\n"), screen.read_text
            )
    check_names(screen.read_text().splitlines())


@pytest.mark.parametrize("command", [("/usr/bin/python3", "chains.py"), ("node", "chains.js")])
def test_a_runtime_that_keeps_making_code(command):
    """A round makes more frames than runtimes remember for a moment, and they take over 10 MB."""

    def cut():
        meter.process.send_signal(signal.SIGUSR2)
        return segments()

    def has_forgotten():
        is_small = meter.most_heap(cut) < heap + 8 * MB
        for _ in range(0 if is_small else 20):  # Too few of them may have had samples.
            ask(runtime, next(numbers))
        return is_small

    def list_chains():
        return [re.findall(r";link_(\d+)_(\d+)", stack) for stack in folded("out")]

    def has_named_a_last_chain():
        """Only the latest is sure to be there still when a busy recorder reads it."""
        for _ in range(10):
            ask(runtime, next(last_numbers))
        meter.most_heap(cut)
        return any(len(each) == 400 and int(each[0][0]) >= LAST_CHAINS for each in list_chains())

    numbers, last_numbers = itertools.count(100), itertools.count(LAST_CHAINS)
    programs.need(command[0])
    recorder.options_for("bpf")
    if command[0] == "node" and os.uname().machine != "x86_64":
        pytest.skip("Node is read only on x86-64")
    with recorder.started(command[0], SOURCES / command[1], **PIPES) as runtime:
        ask(runtime, 0)
        with metered("record", *SAMPLING, "--every", 3600, "-o", "out", "-p", runtime.pid) as meter:
            recorder.wait_until(segments)
            for number in range(1, 10):
                ask(runtime, number)
            heap = meter.most_heap(cut)
            for _ in range(150):
                ask(runtime, next(numbers))
            recorder.wait_until(has_forgotten)
            recorder.wait_until(has_named_a_last_chain)
            runtime.stdin.close()
    for chain in list_chains():
        assert len({number for number, _ in chain}) <= 1
        assert chain == sorted(set(chain), key=lambda link: int(link[1]))


def test_stacktrace(tmp_path):
    """Each process runs a binary of its own, and some have samples."""
    program = dumps.build(tmp_path)
    real, expected, output = dumps.finished(program, 5), [], Path("output")

    def add_processes(capture, pids):
        for pid in pids:
            path = tmp_path / LONG_FOLDER / f"job_{pid}"
            capture.process(pid, str(path))
            if pid % 100:
                capture.map(pid, 0x1000, 0x2000, 0, path)
            else:
                path.write_bytes(program.read_bytes())
                for each in real.maps:
                    mapped = path if each.path == str(program) else each.path
                    capture.map(pid, each.start, each.end, each.offset, mapped)
                for dump in real.dumps:
                    capture.stack(pid, dump.stack, dump.registers)
                    expected.append(dump.frames)
            capture.exit(pid)

    def measure_after(pids):
        capture = Capture()
        add_processes(capture, pids)
        capture.metadata("end", last := f"after {pids[-1]}")
        meter.process.stdin.buffer.write(b"".join(capture.frames))
        meter.process.stdin.flush()
        recorder.wait_until(lambda: last.encode() in output.read_bytes()[-100:])
        return meter.heap(), meter.binaries()

    with output.open("w") as sink, metered(
        "stacktrace", stdin=subprocess.PIPE, stdout=sink
    ) as meter:
        meter.process.stdin.buffer.write(Capture().header())
        heap, binaries = measure_after(range(2**22, 2**22 + 3000))
        later_heap, later_binaries = measure_after(range(2**23, 2**23 + 5000))
    assert later_heap < heap + 6 * MB and 10 < later_binaries < binaries + 10
    assert [sample.addresses for sample in read_samples(output.read_bytes())] == expected
