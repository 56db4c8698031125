"""Makes Intel PT traces whose truth is known, with no hardware that can trace.

A real program is single-stepped, libipt encodes what it ran, and that is wrapped in a container.
"""

import bisect
import collections
import dataclasses
import functools
import itertools
import re
import struct
import subprocess
from pathlib import Path

import pytest

from support import perf_data, programs
from support.command import run

AUXTRACE_INFO, AUXTRACE, TEXT_POKE = 70, 71, 20
PMU_TYPE = 8
CYC, MTC, TSC, BRANCH = 1 << 1, 1 << 9, 1 << 10, 1 << 13
CONTEXT_SWITCH = 26
# As pt_encode.c has them. A tick is half a nanosecond.
FIRST_TICK, BUS_RATIO, MTC_PERIOD, TICKS_PER_CRYSTAL = 1 << 20, 30, 3, 50
TIME_ZERO = 5 * 10**9
SETUP = f"mtc-period={MTC_PERIOD},tsc-ctc={TICKS_PER_CRYSTAL}/1,nominal-ratio={BUS_RATIO}"
KERNEL_START = 0xFFFFFFFF81000000

# A line of pt_encode's input. `sp` is known only for what really ran.
Step = collections.namedtuple("Step", "kind value sp", defaults=[0])


def nanoseconds(ticks):
    return TIME_ZERO + ticks // 2


@dataclasses.dataclass(frozen=True)
class Image:
    path: Path
    offset: int
    size: int
    address: int
    name: str

    def __str__(self):
        return f"{self.path}:{self.offset:#x}:{self.size:#x}@{self.address:#x}"

    @property
    def bias(self):
        code = next(each for each in programs.segments(self.path) if each.is_code)
        return self.address - self.offset - (code.address - code.offset)


def images_of(program, bias=0):
    return [
        Image(program, each.offset, each.size, bias + each.address, str(program))
        for each in programs.segments(program)
        if each.is_code
    ]


def image_options(images):
    return [f"--image={image}" for image in images]


@functools.cache
def helper(folder, name):
    if name != "pt_single_step" and not Path("/usr/include/intel-pt.h").exists():
        programs.missing("libipt-dev")
    options = ["-D_GNU_SOURCE"] if name == "pt_single_step" else ["-lipt"]
    return programs.build(folder, f"{name}.c", "-O2", *options)


def addresses(steps):
    return [step.value for step in steps if step.kind == "I"]


@dataclasses.dataclass
class Run:
    """What a program really did."""

    program: Path
    images: list
    steps: list

    @functools.cached_property
    def _files(self):
        return {image: image.path.read_bytes() for image in self.images}

    def code_at(self, address):
        image = next(each for each in self.images if 0 <= address - each.address < each.size)
        return self._files[image][image.offset + address - image.address :][:15]

    @functools.cached_property
    def symbols(self):
        """The program's own, where they were."""
        bias = next(image for image in self.images if image.path == self.program).bias
        return {
            name: programs.Symbol(bias + symbol.address, symbol.size)
            for name, symbol in programs.symbols(self.program).items()
        }

    def index_of(self, name, nth=0):
        """Of the step at which a function is entered."""
        address = self.symbols[name].address
        return [at for at, step in enumerate(self.steps) if step.value == address][nth]

    def namer(self, names):
        """Tells which of these functions an address is in. All others are "?"."""
        known = sorted((*self.symbols[symbol], name) for symbol, name in names.items())

        def name_of(address):
            start, size, name = known[bisect.bisect(known, (address + 1,)) - 1]
            return name if 0 <= address - start < size else "?"

        return name_of

    def stacks(self, names):
        """The call stack of each instruction, going by the stack pointer."""
        name_of, callers, last = self.namer(names), [], None
        kind_of = functools.cache(lambda address: _kind_of(self.code_at(address)))
        for step in self.steps:
            kind = last and (kind_of(last.value) if last.kind == "I" else "signal")
            if kind == "call":
                callers.append((step.sp, name_of(last.value)))
            elif kind == "signal":
                callers.append((last.sp - 1, name_of(last.value)))
            while kind == "leave" and callers and callers[-1][0] < step.sp:
                callers.pop()
            if step.kind == "I":
                yield (*(name for _, name in callers), name_of(step.value))
            last = step


def _kind_of(code):
    code = code.lstrip(b"\x3e\xf2\xf3\x67" + bytes(range(0x40, 0x50)))
    group = code[1] >> 3 & 7 if code[0] == 0xFF else None
    if code[0] == 0xE8 or group == 2:
        return "call"
    return "leave" if code[0] in b"\xc2\xc3" or group == 4 or code[:2] == b"\x0f\x05" else None


def single_step(program, *arguments, start="from-start"):
    folder = program.parent
    log, vdso = folder / f"{program.name}.steps", folder / "vdso"
    command = [helper(folder, "pt_single_step"), log, vdso, start, program, *arguments]
    result = subprocess.run(command, timeout=600)
    if result.returncode == 77:
        pytest.skip("ptrace is not allowed here")
    assert result.returncode == 0
    recorded = Run(program, [], [])
    for kind, *words in map(str.split, log.read_text().splitlines()):
        if kind == "I":
            recorded.steps.append(Step("I", int(words[0], 16), int(words[1], 16)))
        elif kind == "signal":
            recorded.steps.append(Step("pause", int(words[0], 16), recorded.steps[-1].sp))
        elif "x" in words[1] and words[-1] != "[vsyscall]":
            start, end = (int(word, 16) for word in words[0].split("-"))
            path = vdso if words[-1] == "[vdso]" else Path(words[-1])
            recorded.images.append(Image(path, int(words[2], 16), end - start, start, words[-1]))
    # Each turn of a string instruction is a step, but to a trace it is one instruction.
    recorded.steps = [next(same) for _, same in itertools.groupby(recorded.steps)]
    return recorded


def encode(folder, steps, images, settings="2048"):
    path = folder / "encoded.pt"
    text = "".join(f"{step.kind} {step.value:x}\n" for step in steps)
    programs.tool(helper(folder.parent, "pt_encode"), path, settings, *images, input=text)
    return path.read_bytes()


def libipt(mode, path, images=()):
    return programs.tool(helper(path.parent.parent, "pt_libipt"), mode, path, *images).split()


def decoded(*arguments, **options):
    """The addresses that unspool says ran."""
    text = run("trace", "--output-format=raw", *arguments, **options).stdout
    return [int(address, 16) for address in re.findall(r"^\d+: (\w+): \w+$", text, re.M)]


class TracedPerfData(perf_data.PerfData):
    def __init__(
        self, config=TSC, per_cpu=False, snapshot=False, switches=2, kernel=False, filters=""
    ):
        config |= 1 | BRANCH | MTC_PERIOD << 14
        fields = "identifier ip tid" + " time" * bool(config & TSC) + " cpu" * per_cpu
        flags = [perf_data.SAMPLE_ID_ALL, *[5] * (not kernel), *[CONTEXT_SWITCH] * per_cpu]
        super().__init__(perf_data.Event("intel_pt//", fields, PMU_TYPE, config, flag_bits=flags))
        self.now = TIME_ZERO
        self.per_cpu = per_cpu
        self.positions = collections.Counter()
        info = [PMU_TYPE, 1, 1, TIME_ZERO, 1, TSC, 1 << 11, switches * per_cpu, snapshot, per_cpu]
        info += [MTC, 15 << 14, TICKS_PER_CRYSTAL, 1, CYC, BUS_RATIO, len(filters)]
        text = perf_data.c_string(filters) if filters else b""
        self.record(AUXTRACE_INFO, self.pack("II", 1, 0) + self.words(*info) + text)

    def start_process(self, pid, name, images, **when):
        self.exec(pid, name, **when)
        for image in images:
            has_id = image.name == "[vdso]"
            build_id = programs.build_id(image.path) if has_id else None
            self.map(pid, image.name, image.address, image.size, image.offset, build_id, **when)

    def start_trace(self, pid, tid=None, **when):
        body = self.pack("ii", pid, tid or pid)
        self.kernel_record(perf_data.ITRACE_START, body, pid=pid, tid=tid, **when)

    def trace(self, data, stream=0, tid=-1, piece_size=None):
        """A stream's number is also its CPU."""
        for at in range(0, len(data), piece_size or len(data)):
            piece = data[at:][:piece_size]
            body = self.words(len(perf_data.padded(piece)), self.positions[stream], FIRST_TICK)
            body += self.pack("IiiI", stream, tid, stream if self.per_cpu else -1, 0)
            self.records.append(self.encode(AUXTRACE, body) + perf_data.padded(piece))
            self.positions[stream] += len(piece)

    def truncated(self, pid, stream=0, **when):
        self.kernel_record(perf_data.AUX, self.words(0, self.positions[stream], 1), pid=pid, **when)

    def patch(self, address, before, after, **when):
        body = self.pack("QHH", address, len(before), len(after)) + before + after
        self.kernel_record(TEXT_POKE, perf_data.padded(body), perf_data.IN_KERNEL, **when)


def per_thread(images, data, pid=7, piece_size=None, **options):
    """What perf record --per-thread would have written."""
    recording = TracedPerfData(**options)
    recording.start_process(pid, "app", images)
    recording.start_trace(pid)
    recording.trace(data, tid=pid, piece_size=piece_size)
    recording.exit(pid, time=nanoseconds(1 << 40))
    recording.finish_round()
    return recording


class Bundle:
    """The files that Fuchsia's insntrace leaves."""

    def __init__(self, folder, kernel_cr3=0x1000):
        self.folder = folder
        self.ktrace, self.log, self.ids, self.traces = b"", [], {}, []
        self.record(0x00100004, 0, 0x20000)
        self.record(0x00100104, 0, 2_000_000)
        self.record(0x08020004, 0, BUS_RATIO, kernel_cr3)
        self.record(0x08020104, 0, 6 << 32, 3 << 32 | 0x5E)

    def record(self, tag, time, first=0, second=0):
        self.ktrace += struct.pack("<IIQQQ", tag, 0, time, first, second)

    def start_process(self, pid, cr3, images, time=0, name=None):
        if name:
            text = perf_data.padded(struct.pack("<III", 0, pid, 0) + name.encode() + b"\0")
            self.ktrace += struct.pack("<I", 0x00102200 | len(text) // 8) + text[4:]
        self.record(0x08020304, time, pid, cr3)
        for number, image in enumerate(images):
            build_id = programs.build_id(image.path).hex()
            self.ids[build_id] = image.path
            start = f"[00012.345] {pid:05}.01234> @trace_load: {pid}:{number}"
            lowest = image.bias + programs.segments(image.path)[0].address
            names = f"{image.path.name} {image.path.name}" if number else "<application> " * 2
            self.log += [
                f"{start}a {image.bias:#x} {lowest:#x} {image.address + image.size:#x}",
                "[00012.346] something else",
                f"{start}b {build_id}",
                f"{start}c {names.strip()}",
            ]

    def exit(self, pid, time):
        self.record(0x00812204, time, pid)

    def write(self):
        """Gives the options that name the files."""
        for cpu, data in enumerate(self.traces):
            (self.folder / f"x.cpu{cpu}.pt").write_bytes(data)
        (self.folder / "x.ktrace").write_bytes(self.ktrace)
        texts = {
            "x.ptlist": [f"{cpu} x.cpu{cpu}.pt" for cpu in range(len(self.traces))],
            "log.txt": self.log,
            "ids.txt": [f"{build_id} {path}" for build_id, path in self.ids.items()],
        }
        for name, lines in texts.items():
            (self.folder / name).write_text("".join(line + "\n" for line in lines))
        names = {"pt-list": "x.ptlist", "ktrace": "x.ktrace", "map": "log.txt", "ids": "ids.txt"}
        return [f"--{option}={self.folder / name}" for option, name in names.items()]


class Kernel:
    """The outline in pt_kernel.s."""

    def __init__(self, folder):
        flags = ["-nostdlib", "-static", "-Wl,--build-id,-e,_text", f"-Wl,-Ttext={KERNEL_START:#x}"]
        self.path = programs.build(folder, "pt_kernel.s", *flags, name="vmlinux")
        self.images = images_of(self.path)
        self.functions = {}
        for name, body in re.findall(
            r"<(\w+)>:\n((?:\w+:.*\n)+)", programs.tool("objdump", "-d", self.path)
        ):
            found = re.findall(r"^(\w+):", body, re.M)
            self.functions[name] = [Step("I", int(address, 16)) for address in found]
        self.entry = next(iter(self.functions.values()))

    def system_call(self, inside=()):
        first, second = self.functions["do_syscall_64"]
        return [*self.entry[:2], first, *inside, second, *self.entry[2:]]

    def timer_halves(self):
        """Up to the switch of threads, and from there on."""
        timer, schedule = self.functions["asm_timer"], self.functions["schedule"]
        return [timer[0], schedule[0]], [*self.functions["__switch_to"], schedule[1], timer[1]]

    def add_to(self, recording, folder):
        """Writes it as perf record --kcore would."""
        size = self.images[0].size
        recording.map_kernel("[kernel.kallsyms]_text", KERNEL_START, size, KERNEL_START)
        (folder / "kcore_dir").mkdir(parents=True)
        (folder / "kcore_dir/kcore").write_bytes(self.path.read_bytes())
        (folder / "kcore_dir/kallsyms").write_text(programs.tool("nm", "-n", self.path))
