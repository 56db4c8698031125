"""`unspool stacktrace` on real stack dumps, beside the library that eu-stacktrace is built on.

That takes elfutils 0.193 or later: $ELFUTILS is the prefix that it is installed under.
"""

import os
import shlex
import struct
import subprocess
from pathlib import Path

import harness
from support import dumps, syscap

DISTINCT = 1000


def build_peer(folder: Path) -> Path | None:
    prefix, peer = Path(os.environ.get("ELFUTILS", "/usr")), folder / "dwfl_stacktrace"
    if not (prefix / "include/elfutils/libdwfl_stacktrace.h").exists():
        print("There is no libdwfl_stacktrace to compare with; set $ELFUTILS.")
        return None
    libraries = [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-ldw", "-lelf"]
    source = harness.WORKLOADS / "dwfl_stacktrace.c"
    harness.run("cc", "-O2", f"-I{prefix}/include", source, "-o", peer, *libraries)
    return peer


def output_of(*command: object) -> bytes:
    return subprocess.run([*map(str, command)], capture_output=True, check=True).stdout


def check_stacks(unspool: Path, peer: Path, run: dumps.Run, path: Path) -> None:
    dumps.capture_of(run).write(path)
    ours = [s.addresses for s in syscap.read_samples(output_of(unspool, "stacktrace", "-i", path))]
    theirs: list[list[int]] = [[]]
    for (address,) in struct.iter_unpack("Q", output_of(peer, run.pid, path)):
        theirs.append([]) if address == 0 else theirs[-1].append(address)
    same = sum(a == b for a, b in zip(ours, theirs))
    print(f"{same} of {len(ours)} stacks are the same as libdwfl_stacktrace's")


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--samples", type=int, default=100_000)
    options = parser.parse_args()
    peer, path = build_peer(options.folder), options.folder / "dumps.syscap"
    ours = [options.unspool, "stacktrace"]
    with dumps.running(dumps.build(options.folder), DISTINCT) as run:
        print(f"{sum(len(dump.frames) for dump in run.dumps) / DISTINCT:.1f} frames on average")
        if peer:
            check_stacks(options.unspool, peer, run, path)
        commands: dict[str, harness.Command] = {
            "unspool, from a file": [*ours, "-i", path],
            "unspool, from a pipe": ["sh", "-c", 'cat "$0" | ' + shlex.join(map(str, ours)), path],
            "the pipe alone": ["sh", "-c", 'cat "$0" | cat', path],
            **({"libdwfl_stacktrace, from a file": [peer, run.pid, path]} if peer else {}),
        }
        harness.print_heading("Dump size", "Tool", "Seconds", "Samples a second")
        for size in (2048, 8192):
            repeated = run._replace(dumps=run.dumps * (options.samples // DISTINCT))
            harness.warm(dumps.capture_of(repeated, size=size).write(path))
            for name, cost in harness.compare(commands, options.runs).items():
                rate = len(repeated.dumps) / cost.seconds
                harness.print_row(size, name, f"{cost.seconds:.3f}", f"{rate:,.0f}")
    path.unlink()


if __name__ == "__main__":
    main()
