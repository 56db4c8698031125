"""Naming a million JIT functions, and a short recording of the kernel, beside perf script."""

import os
import random
import shutil
from pathlib import Path

import harness
from support.jitdump import JitDump
from support.perf_data import USER, PerfData

FUNCTIONS = 1_000_000
SAMPLES = 200_000
CODE = 0x7F0000000000
PID = 2**30 + 1  # no process has such a number


def write_jit_inputs(folder: Path) -> None:
    """Functions in a random order, and samples with eight frames among 20,000 of them."""
    rng = random.Random(1)
    starts = [CODE + 256 * n for n in range(FUNCTIONS)]
    rng.shuffle(starts)
    dump = JitDump()
    with open(folder / "perf.map", "w") as perf_map:
        for n, start in enumerate(starts):
            name = f"JS:*function{n} /app/source/file{n % 997}.js:{n % 500}:1"
            perf_map.write(f"{start:x} c0 {name}\n")
            dump.load(n, start, 0xC0, name)
    dump.write(folder / f"jit-{PID}.dump")
    for kind in ["map", "dump"]:
        data = PerfData()
        data.exec(PID, "app")
        if kind == "dump":
            data.map(PID, folder / f"jit-{PID}.dump", 0x1000, 0x1000)
        data.map(PID, "//anon", CODE, 256 * FUNCTIONS)
        stacks = [[at + 8 for at in rng.sample(starts[:20_000], 8)] for _ in range(5000)]
        for _ in range(SAMPLES):
            data.sample(PID, chain=[USER, *rng.choice(stacks)])
        data.write(folder / f"jit-{kind}.data")


def show(name: str, commands: dict[str, harness.Command], runs: int) -> None:
    for tool, cost in harness.compare(commands, runs).items():
        harness.print_row(name, tool, f"{cost.seconds:.3f}", round(cost.megabytes))


def main() -> None:
    options = harness.parser(__doc__).parse_args()
    folder, export = options.folder, [options.unspool, "export", "-f", "folded"]
    if not (folder / "jit-dump.data").exists():
        write_jit_inputs(folder)
    harness.print_heading("Input", "Tool", "Seconds", "Peak MB")
    show("jitdump", {"unspool": [*export, folder / "jit-dump.data"]}, options.runs)

    perf_map = shutil.copy(folder / "perf.map", f"/tmp/perf-{PID}.map")
    try:
        path = folder / "jit-map.data"
        commands = {"unspool": [*export, path], "perf script": ["perf", "script", "-i", path]}
        show("perf map", {**commands}, options.runs)
    finally:
        os.unlink(perf_map)

    path = folder / "kernel.data"
    copy = "dd if=/dev/zero of=/dev/null bs=1k count=500000 status=none".split()
    harness.run(*"perf record -q -N -g -e cpu-clock -o".split(), path, *copy)
    cached = ["env", f"XDG_CACHE_HOME={folder}/cache", *export, path]
    harness.cost_of(cached)
    kernel: dict[str, harness.Command] = {
        "unspool, first run": [*export, path],
        "unspool, later runs": cached,
        "perf script": ["perf", "script", "-i", path],
        "cat /proc/kallsyms": ["cat", "/proc/kallsyms"],
    }
    show("kernel", kernel, options.runs)


if __name__ == "__main__":
    main()
