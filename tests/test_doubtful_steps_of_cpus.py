"""Steps that are particular to CPUs with a link register."""

import os
import struct

import pytest

from support import command, perf_data, programs, stepping

# `caller` saves the frame pointer and the link register, and then calls through the PLT.
CALLERS = {
    "aarch64": "stp x29, x30, [sp, #-16]!; bl imported; back: ldp x29, x30, [sp], #16; ret",
    "arm": "push {r11, lr}; bl imported; back: pop {r11, pc}",
}
STACK = 0x7F00_0000


def build_caller(folder, cpu):
    programs.need("clang", "ld.lld")
    clang = ["clang", f"--target={cpu.target}", "-nostdlib", "-fuse-ld=lld", "-xassembler"]
    functions = {"_start": "bl caller; started: b started", "caller": CALLERS[cpu.name]}
    for name, each in [("library", {"imported": "nop"}), ("prog", functions)]:
        text = [
            f".globl {f}; .type {f}, %function; {f}: {code}; .size {f}, . - {f}\n"
            for f, code in each.items()
        ]
        (folder / f"{name}.s").write_text("".join(text))
    programs.tool(*clang, "library.s", "-shared", "-o", "library.so", cwd=folder)
    programs.tool(*clang, "prog.s", "-xnone", "library.so", "-no-pie", "-o", "prog", cwd=folder)
    return folder / "prog"


def label(program, cpu, name):
    lines = programs.tool(f"{cpu.target}-objdump", "-h", "-t", program).splitlines()
    words = next(line.split() for line in lines if name in line.split())
    return int(words[3 if name == ".plt" else 0], 16)


def recording_of(cpu):
    mask = (1 << len(cpu.registers)) - 1
    event = perf_data.Event(fields=perf_data.DWARF_FIELDS, register_mask=mask, stack_size=256)
    return perf_data.PerfData(event, arch=cpu.name)


def add_sample(data, cpu, words, pid=1, **values):
    stack = struct.pack(f"<{len(words)}{'Q' if cpu.word == 8 else 'I'}", *words)
    registers = [{"sp": STACK, **values}.get(name, 1) for name in cpu.registers]
    data.sample(pid=pid, ip=values["pc"], registers=registers, abi=cpu.word // 4, stack=stack)


@pytest.mark.parametrize("name", CALLERS)
def test_first_plt_entry(name, tmp_path):
    cpu = stepping.CPUS[name]
    programs.need(f"{cpu.target}-objdump")
    program = build_caller(tmp_path, cpu)
    plt, back, started = (label(program, cpu, each) for each in [".plt", "back", "started"])
    data = recording_of(cpu)
    data.exec(pid=1, name="prog")
    data.map_program(program, pid=1, bias=0)
    pushed = [0, back] if name == "aarch64" else [back]
    add_sample(data, cpu, [0, started], pc=plt, **{cpu.link: back})
    for offset in [4, 8, 12]:
        add_sample(data, cpu, [*pushed, 0, started], pc=plt + offset, **{cpu.link: back})
    stacks = command.folded(data.write(tmp_path / "perf.data"))
    assert {stack.rsplit(";", 1)[0] for stack in stacks} == {"prog;_start;caller"}


def test_generated_function_without_a_frame(tmp_path):
    cpu, pid, code = stepping.CPUS["aarch64"], os.getpid(), 0x5000_0000
    data = recording_of(cpu)
    data.exec(pid=pid, name="prog")
    data.map(pid, "//anon", code, 4096)
    outer, middle, leaf = code, code + 0x100, code + 0x200
    record = [0, outer + 8]
    for pc, link in [
        (leaf + 4, middle + 8),
        (leaf + 0x80, middle + 8),
        (middle + 0x40, middle + 8),
    ]:
        add_sample(data, cpu, record, pid, pc=pc, x29=STACK, x30=link)
    names = tmp_path / f"perf-{pid}.map"
    names.write_text(f"{outer:x} 100 outer\n{middle:x} 100 middle\n{leaf:x} 100 leaf\n")
    stacks = command.folded(data.write(tmp_path / "perf.data"), "--search", tmp_path)
    cut = "prog;[truncated];"
    assert set(stacks) == {cut + "outer;middle;leaf", cut + "leaf", cut + "outer;middle"}


@pytest.mark.parametrize("name", ["aarch64", "arm", "riscv64"])
def test_fiber_is_whole(name, tmp_path):
    cpu = stepping.CPUS[name]
    program = stepping.build(tmp_path, cpu, "-O2", "-funwind-tables", "-DIN_FIBER")
    samples = stepping.step_through(program, cpu)
    stacks = command.folded(stepping.write_recording(tmp_path / "perf.data", program, cpu, samples))
    roots = {stack.split(";thread;")[0] for stack in stacks if ";thread;" in stack}
    assert roots in ({"stepped;__startcontext"}, {"stepped;__start_context"})
