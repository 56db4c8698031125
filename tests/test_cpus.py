"""Unwinding each CPU from every instruction of a real program, against what the program did."""

import collections
import dataclasses
import struct

import pytest

from support import command, perf_data, programs, stepping

BUILDS = {
    "x86_64": ["-O2"],
    "i386": ["-O2"],
    "aarch64": ["-O2", "-mbranch-protection=pac-ret+leaf"],
    "arm-thumb": ["-O2", "-mthumb", "-funwind-tables"],
    "arm-debug-frame": ["-O0", "-marm", "-g"],
    "riscv64": ["-O2", "-funwind-tables"],
}
NO_TABLES = ["-R.eh_frame", "-R.eh_frame_hdr", "-R.debug_frame", "-R.ARM.exidx"]


@dataclasses.dataclass
class Stepped:
    cpu: stepping.Cpu
    program: object
    samples: list

    def verdicts(self, folder, program=None, **options):
        program = program or self.program
        path = folder / "perf.data"
        stepping.write_recording(path, program, self.cpu, self.samples, **options)
        stacks = stepping.unwound(path, program)
        assert len(stacks) == len(self.samples) > 300
        return collections.Counter(
            stepping.judge(stack, sample["truth"], program)
            for stack, sample in zip(stacks, self.samples)
        )


def check_with_tables(run, folder):
    assert set(run.verdicts(folder)) == {"whole"}
    roots = {stack.split(";")[1] for stack in command.folded(folder / "perf.data")}
    assert "_start" in roots and len(roots) == 2


def check_without_tables(run, folder):
    program = stepping.altered(run.program, run.cpu, "bare", *NO_TABLES)
    assert set(run.verdicts(folder, program)) == {"whole"}


# Without symbols it is not always plain which of ARM's instruction sets an instruction is in.
def check_stripped(run, folder):
    verdicts = run.verdicts(folder, stepping.altered(run.program, run.cpu, "stripped", "-S"))
    assert verdicts["wrong"] == 0
    assert verdicts["whole"] >= len(run.samples) * (0.97 if run.cpu.name == "arm" else 1)


def check_tables_alone(run, folder):
    """With the code blotted out, reading it cannot make up for tables that were misread."""
    image, symbols = bytearray(run.program.read_bytes()), programs.symbols(run.program)
    code = next(segment for segment in programs.segments(run.program) if segment.is_code)
    names = "frameless large_frame grown_frame saves_registers recursive step_in_main main"
    for symbol in map(symbols.get, names.split()):
        start = (symbol.address & ~1) - code.address + code.offset
        image[start : start + symbol.size] = (
            b"\xf0\xde\xf0\xe7" * (symbol.size // 4) + b"\0\xde"[: symbol.size % 4]
        )
    program = folder / "blotted"
    program.write_bytes(image)
    entry = symbols["frameless"].address & ~1
    samples = [s for s in run.samples if s["truth"][0] == entry and len(s["truth"]) > 9]
    recording = stepping.write_recording(folder / "blotted.data", program, run.cpu, samples)
    stacks = stepping.unwound(recording, program)
    assert {stepping.judge(a, b["truth"], program) for a, b in zip(stacks, samples)} == {"whole"}


def check_under_aarch64_kernel(run, folder):
    """Such a kernel has the program counter as its register 32, and older ones only there."""
    cpu = dataclasses.replace(run.cpu, registers=run.cpu.registers[:15] + [""] * 17 + ["pc"])
    samples = [
        {**sample, "registers": sample["registers"][:15] + [0] * 17 + sample["registers"][15:]}
        for sample in run.samples
    ]
    assert set(Stepped(cpu, run.program, samples).verdicts(folder, host="aarch64")) == {"whole"}


def kernel_chain(sample):
    """What an AArch64 kernel finds by following the frame records."""
    registers, stack = sample["registers"], bytes.fromhex(sample["stack"])
    chain, fp = [registers[32]], registers[29]
    while 0 <= fp - registers[31] <= len(stack) - 16:
        fp, link = struct.unpack_from("<QQ", stack, fp - registers[31])
        chain.append(link)
    return chain


def check_link_register_in_chains(run, folder):
    event = perf_data.Event(fields=perf_data.USUAL_FIELDS + " regs_user", register_mask=1 << 30)
    data = perf_data.PerfData(event, arch="aarch64")
    stepping.map_stepped(data, run.program, [])
    in_main = programs.symbols(run.program)["main"]
    samples = [s for s in run.samples if 0 <= s["truth"][-4] - in_main.address <= in_main.size]
    end = max(segment.address + segment.size for segment in programs.segments(run.program))
    samples = [sample for sample in samples if max(sample["truth"]) < end]  # in no handler
    for sample in samples:
        chain = [perf_data.USER, *kernel_chain(sample)]
        data.sample(pid=1, chain=chain, registers=[sample["registers"][30]])
    stacks = stepping.unwound(data.write(folder / "chains.data"), run.program)
    assert any(sample["registers"][30] >> 48 for sample in samples), "none is signed"
    assert any(len(kernel_chain(sample)) < len(sample["truth"]) for sample in samples)
    for stack, sample in zip(stacks, samples, strict=True):
        assert stack == sample["truth"]


# One test for each build, so that tests in parallel do not step through a program twice.
@pytest.mark.parametrize("name", BUILDS)
def test_every_instruction(name, tmp_path):
    cpu = stepping.CPUS[name.split("-")[0]]
    program = stepping.build(tmp_path, cpu, *BUILDS[name])
    run = Stepped(cpu, program, stepping.step_through(program, cpu))
    check_with_tables(run, tmp_path)
    check_without_tables(run, tmp_path)
    check_stripped(run, tmp_path)
    if cpu.name == "arm":
        check_tables_alone(run, tmp_path)
        check_under_aarch64_kernel(run, tmp_path)
    if cpu.name == "aarch64":
        check_link_register_in_chains(run, tmp_path)


def unfinished(run, folder, program):
    """By function, the verdicts on the stacks that are not whole and true."""
    recording = stepping.write_recording(folder / "perf.data", program, run.cpu, run.samples)
    symbols, found = programs.symbols(run.program), collections.defaultdict(list)
    for stack, sample in zip(stepping.unwound(recording, program), run.samples, strict=True):
        pc, verdict = sample["truth"][0], stepping.judge(stack, sample["truth"], program)
        if verdict != "whole":
            name = next(name for name, at in symbols.items() if 0 <= pc - at.address < at.size)
            found[name].append(verdict)
    return found


@pytest.mark.parametrize("name", ["x86_64", "i386"])
def test_every_instruction_of_assembly(name, tmp_path):
    cpu = stepping.CPUS[name]
    program = stepping.build(tmp_path, cpu, "-O2", "-DWITH_KERNELS", programs.SOURCES / "kernels.S")
    run = Stepped(cpu, program, stepping.step_through(program, cpu))
    assert programs.symbols(program)["in_frame"].address in [s["truth"][0] for s in run.samples]
    for each in [program, stepping.altered(program, cpu, "stripped", "-S")]:
        found = unfinished(run, tmp_path, each)
        if name == "x86_64":
            assert set(found.pop("moving_loop")) == {"cut"}
        # With no symbol, there is no way in to read before the frame's size has been stored.
        if each != program:
            assert found.pop("size_in_frame", []) in (["cut"] * count for count in range(5))
        assert not found
