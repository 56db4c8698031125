"""Taking binaries apart, and asking which of their names unspool finds."""

import contextlib
import shutil
import subprocess

import pytest
from support import programs
from support.command import RUNNER, parse_folded, run, run_json
from support.perf_data import USER, PerfData

# What a sample in chain.c's leaf is called, by what could be found.
FROM_DWARF = "app;main;outer;middle;leaf;step"
FROM_SYMBOLS = "app;main;outer;middle;leaf"

IMPOSTORS = ["-Dleaf=impostor", "-Douter=impostor2"]


def place(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)
    return target


def written(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def stripped(program, target, *flags):
    target.parent.mkdir(parents=True, exist_ok=True)
    programs.tool("objcopy", "--strip-all", *flags, program, target)
    return target


def debug_file(program, target, *flags):
    target.parent.mkdir(parents=True, exist_ok=True)
    programs.tool("objcopy", "--only-keep-debug", *flags, program, target)
    return target


def by_id(program):
    """The part of a path that a .build-id folder files a program under."""
    digits = programs.build_id(program).hex()
    return f".build-id/{digits[:2]}/{digits[2:]}"


def in_loop(program):
    """The address of an instruction that `step` was inlined as."""
    leaf = programs.symbols(program)["leaf"]
    addresses = range(leaf.address, leaf.address + leaf.size)
    lines = programs.tool("addr2line", "-f", "-e", program, *map(hex, addresses)).splitlines()
    return addresses[lines[::2].index("step")]


def one_sample(program, target, path, with_id=True, data=None, **options):
    """Writes a recording of one sample in `program`, which it says was at `path`."""
    data = data or PerfData()
    data.exec(7, "app")
    build_id = programs.build_id(program) if with_id else None
    at = data.map_program(program, 7, path=path, build_id=build_id, **options)
    ip = at["leaf"] - programs.symbols(program)["leaf"].address + in_loop(program)
    data.sample(7, chain=[USER, ip, *(at[name] + 1 for name in ["middle", "outer", "main"])])
    return data.write(target)


def stacks_and_warnings(*arguments, **options):
    """Leaves out the line that points to the doctor."""
    result = run("export", "-f", "folded", "--weight", "samples", *arguments, **options)
    warnings = [line for line in result.stderr.splitlines() if "unspool doctor" not in line]
    if RUNNER:  # an emulator's vDSO is never the one that was recorded
        warnings = [line for line in warnings if "[vdso] has changed" not in line]
    return parse_folded(result.stdout), warnings


def only_stack(*arguments, **options):
    (stack,) = stacks_and_warnings(*arguments, **options)[0]
    return stack


def causes(*arguments):
    return [finding["cause"] for finding in run_json("doctor", *arguments)["causes"]]


def is_unnamed(stack):
    return all("]+0x" in frame for frame in stack.split(";")[1:])


@contextlib.contextmanager
def running(*command):
    """A process that says its number when it is ready, and spins until its input ends."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(list(map(str, command)), **pipes) as process:
        yield int(process.stdout.readline())


def attach(folder, pid, *options, **more):
    return programs.record(folder, "sleep", 0.3, options=["-p", pid, *options], **more)


def need_containers():
    programs.need("unshare", "mount")
    if subprocess.run(["unshare", "-m", "true"], capture_output=True).returncode:
        pytest.skip("mount namespaces are not allowed here")
