"""Building and recording real programs, and asking binutils about them."""

import collections
import functools
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

SOURCES = Path(__file__).resolve().parents[1] / "programs"
HINT = "`make test-all` installs it"

Symbol = collections.namedtuple("Symbol", "address size")
Segment = collections.namedtuple("Segment", "offset address size is_code")


def missing(what):
    """Skips the test for want of something that `make test-all` installs. There it fails."""
    pytest.skip(f"{what} is missing; {HINT}")


def need(*tools):
    for name in tools:
        if not shutil.which(name):
            missing(name)


def need_extra(*tools):
    """For tools that `make test-all` does not install, or not everywhere."""
    for name in tools:
        if not shutil.which(name):
            pytest.skip(f"{name} is not installed")


def tool(*command, **options):
    """Runs another program, which has to succeed, and gives its output."""
    need(str(command[0]))
    need(*(f"ld.{name}" for name in re.findall(r"-fuse-ld=(\w+)", str(command))))
    options.setdefault("timeout", 300)
    result = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, errors="replace", **options
    )
    assert result.returncode == 0, f"{command}: {result.stderr}"
    return result.stdout


def build(folder, source, *flags, compiler=None, name=None):
    """Compiles a file of tests/programs, or one at an absolute path, into `folder`."""
    source = SOURCES / source
    program = folder / (name or source.stem)
    compiler = compiler or ("c++" if source.suffix == ".cc" else "cc")
    tool(compiler, source, "-o", program, *flags, cwd=folder)
    return program


# Newer kernels refuse a plain user any event that does not rule out the kernel's call chains.
UNPRIVILEGED = ["--user-callchains"] if os.geteuid() else []


@functools.cache
def _why_perf_fails(*options):
    command = ["perf", "record", "-q", "-N", "-B", "-g", "-o", "-", *UNPRIVILEGED, *options, "true"]
    result = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    return result.returncode and " ".join(result.stderr.split()).partition(". ")[0][:100] + "."


def need_perf(event="cpu-clock:u"):
    need("perf")
    if "context-switches" in event:  # A plain user gets this for user mode, where it never fires.
        event += ",cpu-clock:k"
    if reason := _why_perf_fails("--no-bpf-event", "-e", event):
        pytest.skip(f"perf cannot record {event} here: {reason}")


def need_kernel_addresses():
    if not int(tool("grep", "-m1", " _stext$", "/proc/kallsyms").split()[0], 16):
        pytest.skip("the kernel hides its addresses")


def record(
    folder, *command, event="cpu-clock:u", rate=1500, stacks="dwarf", options=(), name="perf.data"
):
    """Records a command with perf. `rate` and `stacks` may be None."""
    need_perf(event)
    options = [
        *options,
        *(["-F", rate] if rate else []),
        *(["--call-graph", stacks] if stacks else []),
    ]
    options += ["-m", "8M"] if os.geteuid() == 0 else UNPRIVILEGED
    perf = ["perf", "record", "-q", "-N", "--no-bpf-event", "-e", event, "-o", name]
    tool(*perf, *options, "--", *command, cwd=folder)
    return folder / name


@functools.cache
def symbols(binary):
    """The defined symbols that have a size, by name."""
    rows = (line.split() for line in tool("nm", "-S", "--defined-only", binary).splitlines())
    return {row[3]: Symbol(int(row[0], 16), int(row[1], 16)) for row in rows if len(row) == 4}


@functools.cache
def segments(binary):
    rows = [line.split() for line in tool("readelf", "-lW", binary).splitlines()]
    return [
        Segment(int(row[1], 16), int(row[2], 16), int(row[5], 16), "E" in "".join(row[6:-1]))
        for row in rows
        if row[:1] == ["LOAD"]
    ]


def build_id(binary):
    return bytes.fromhex(re.search(r"Build ID: (\w+)", tool("readelf", "-n", binary))[1])
