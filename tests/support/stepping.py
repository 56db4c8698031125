"""Real stacks of any CPU: a program runs under qemu-user while gdb steps through it."""

import dataclasses
import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from support import command, perf_data, programs


@dataclasses.dataclass
class Cpu:
    name: str
    target: str
    word: int
    registers: list  # gdb's names, in perf's order
    link: str = ""
    model: str = "max"  # for qemu


def numbered(prefix, count):
    return [f"{prefix}{number}" for number in range(count)]


X86 = "ax bx cx dx si di bp sp ip".split()
CPUS = {
    cpu.name: cpu
    for cpu in [
        Cpu(
            "x86_64",
            "x86_64-linux-gnu",
            8,
            [f"r{name}" for name in X86] + [""] * 7 + numbered("r", 16)[8:],
        ),
        Cpu("i386", "i386-linux-gnu", 4, [f"e{name}" for name in X86]),
        # gdb cannot read the vector state in qemu's signal frames.
        Cpu(
            "aarch64",
            "aarch64-linux-gnu",
            8,
            numbered("x", 31) + ["sp", "pc"],
            "x30",
            "max,sve=off,sme=off,pauth-impdef=on",
        ),
        Cpu("arm", "arm-linux-gnueabihf", 4, numbered("r", 13) + ["sp", "lr", "pc"], "lr"),
        Cpu("riscv64", "riscv64-linux-gnu", 8, ["pc"] + numbered("x", 32)[1:], "x1", "rv64"),
    ]
}


def build(folder, cpu, *flags):
    """Links statically, so the C library's code, which GCC made, is stepped through too."""
    programs.need("clang")
    program = folder / "stepped"
    clang = ["clang", f"--target={cpu.target}", "-static", "-pthread", "-o", program]
    empty = subprocess.run([*clang, "-xc", "-"], input=b"int main(){}", capture_output=True)
    if empty.returncode:
        programs.missing(f"the C library or linker for {cpu.target}")
    programs.tool(*clang, programs.SOURCES / "stepped.c", *flags)
    return program


def step_through(program, cpu):
    """A sample for each instruction: its registers, its stack, and its true frames."""
    programs.need("gdb-multiarch", f"qemu-{cpu.name}")
    with tempfile.TemporaryDirectory() as folder:  # a socket's path has to be short
        socket, output = Path(folder, "socket"), Path(folder, "samples.json")
        job = {**dataclasses.asdict(cpu), "socket": str(socket), "output": str(output)}
        qemu = [shutil.which(f"qemu-{cpu.name}"), "-cpu", cpu.model, "-g", socket, program]
        with subprocess.Popen(qemu, env={}, stderr=subprocess.DEVNULL) as emulator:
            try:
                while not socket.exists() and emulator.poll() is None:
                    time.sleep(0.01)
                script = Path(__file__).with_name("stepping_in_gdb.py")
                log = subprocess.run(
                    ["gdb-multiarch", "-nx", "-batch", program, "-x", script],
                    env={**os.environ, "STEPPING_JOB": json.dumps(job)},
                    capture_output=True,
                    text=True,
                    timeout=300,
                ).stderr
            finally:
                emulator.kill()
        assert output.exists(), log
        return json.loads(output.read_text())


def map_stepped(data, program, samples):
    """qemu keeps its signal trampolines in a page of their own, as a kernel does in the vDSO."""
    data.exec(pid=1, name="stepped")
    data.map_program(program, pid=1, bias=0)
    end = max(segment.address + segment.size for segment in programs.segments(program))
    for page in {at - at % 4096 for sample in samples for at in sample["truth"] if at > end}:
        data.map(1, "[vdso]", page - 4, 4100)  # the real one has a header before its code


def write_recording(path, program, cpu, samples, host=None):
    """Writes the samples as `perf record --call-graph dwarf` would have, under a `host` kernel."""
    mask = sum(1 << number for number, name in enumerate(cpu.registers) if name)
    event = perf_data.Event(fields=perf_data.DWARF_FIELDS, register_mask=mask, stack_size=16384)
    data = perf_data.PerfData(event, arch=host or cpu.name)
    map_stepped(data, program, samples)
    for sample in samples:
        data.sample(
            pid=1,
            ip=sample["truth"][0],
            registers=[value for value, name in zip(sample["registers"], cpu.registers) if name],
            abi=1 if cpu.word == 4 else 2,
            stack=bytes.fromhex(sample["stack"]),
        )
    return data.write(path)


def altered(program, cpu, name, *options):
    """A copy of the program as objcopy leaves it."""
    copy = program.with_name(name)
    programs.tool(cpu.target.replace("i386", "x86_64") + "-objcopy", *options, program, copy)
    return copy


def unwound(recording, program):
    """Each sample's addresses, by unspool. Those outside the program are 0; a cut ends in None."""
    code = next(segment for segment in programs.segments(program) if segment.is_code)

    def address_of(line):
        if "[truncated]" in line:
            return None
        return int(line.split()[0], 16) - code.offset + code.address if str(program) in line else 0

    text = command.run("script", "--no-inline", "-F", "ip,sym,dso", recording).stdout
    blocks = text.strip("\n").split("\n\n")
    return [[address_of(line) for line in block.splitlines() if line.strip()] for block in blocks]


def judge(found, truth, program):
    """Gives "whole", "cut" or "wrong". `script` may show a return address less one."""
    end = max(segment.address + segment.size for segment in programs.segments(program))
    truth = [address if address < end else 0 for address in truth]
    is_cut = found[-1] is None
    found = found[:-1] if is_cut else found
    if any(true - ours not in (0, 1) for ours, true in zip(found, truth)):
        return "wrong"
    return "cut" if is_cut else "whole" if len(found) >= len(truth) else "wrong"
