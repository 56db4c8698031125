"""Real stack dumps, with the stacks that another unwinder found for them."""

import collections
import contextlib
import platform
import struct
import subprocess
from pathlib import Path

import pytest

from support import programs
from support.syscap import Capture

Dump = collections.namedtuple("Dump", "registers frames stack")
Mapping = collections.namedtuple("Mapping", "start end is_code offset path")
Run = collections.namedtuple("Run", "pid maps dumps")
LAYOUT = struct.Struct("17Q64Q8192s")


def parse_maps(text):
    rows = [line.split(maxsplit=5) + [""] for line in text.splitlines()]
    return [
        Mapping(*(int(n, 16) for n in row[0].split("-")), "x" in row[1], int(row[2], 16), row[5])
        for row in rows
    ]


def build(folder):
    if platform.machine() != "x86_64":
        pytest.skip("the program that dumps its own stack is for x86-64")
    # Binding late would put frames of the run-time linker's among the samples.
    return programs.build(folder, "dumps.c", "-O2", "-g", "-fomit-frame-pointer", "-Wl,-z,now")


@contextlib.contextmanager
def running(program, count=200):
    """Its process lives until the block ends."""
    path = program.with_suffix(".raw")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([program, str(count), path], **pipes) as process:
        assert process.stdout.readline() == b"done\n"
        dumps = [
            Dump(list(row[:17]), [frame for frame in row[17:-1] if frame], row[-1])
            for row in LAYOUT.iter_unpack(path.read_bytes())
        ]
        yield Run(process.pid, parse_maps(Path(f"/proc/{process.pid}/maps").read_text()), dumps)


def finished(program, count=200):
    with running(program, count) as run:
        return run


def capture_of(run, with_maps=True, size=8192):
    capture = Capture()
    if with_maps:
        capture.process(run.pid, "dumps")
        for each in run.maps:
            capture.map(run.pid, each.start, each.end, each.offset, each.path)
    for number, dump in enumerate(run.dumps):
        capture.stack(run.pid, dump.stack[:size], dump.registers, cpu=number % 2)
    return capture


def sysprof_peer(folder):
    """A program that reads and writes captures with libsysprof-capture."""
    programs.need("pkg-config")
    command = ["pkg-config", "--cflags", "--libs", "sysprof-capture-4"]
    flags = subprocess.run(command, capture_output=True, text=True)
    if flags.returncode:
        programs.missing("libsysprof-capture")
    return programs.build(folder, "sysprof_peer.c", *flags.stdout.split())
