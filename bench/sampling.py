"""What one sample costs the program and the recorder, and what sampling costs PostgreSQL."""

import argparse
import statistics
from pathlib import Path

import harness
import waits

HERTZ = 4000
SHORT_MS, LONG_MS = 300, 1800


def recorders(options: argparse.Namespace, hertz: int) -> dict[str, harness.Command]:
    sampling = ["-q", "-e", "cpu-clock", "-F", hertz, "-o", options.folder / "sampling.data"]
    perf = ["perf", "record", "-N", "--no-bpf-event", "-m", "32M", *sampling]
    ours = [options.unspool, "record", *sampling]
    return {
        "perf, no stacks": perf,
        "perf, 64 KiB dumps": [*perf, "--call-graph", "dwarf,65528"],
        "unspool": ours,
        "unspool --no-bpf": [*ours, "--no-bpf"],
    }


def stall_and_own_seconds(*command: object) -> tuple[float, float]:
    before = waits.cpu_seconds_of_children()
    stall, used = map(float, harness.run(*command).split())
    return stall, waits.cpu_seconds_of_children() - before - used


def cost_of_a_sample(tool: harness.Command, program: Path, frames: int) -> tuple[float, float]:
    """A short run is taken from a long one, which leaves out what starting costs."""
    fixed = stall_and_own_seconds(*tool, program, SHORT_MS, frames)[1]
    stall, whole = stall_and_own_seconds(*tool, program, LONG_MS, frames)
    return stall, (whole - fixed) * 1e9 / HERTZ / (LONG_MS - SHORT_MS)


def samples(options: argparse.Namespace) -> None:
    program = options.folder / "interrupted"
    harness.run("gcc", "-O2", "-g", harness.WORKLOADS / "interrupted.c", "-o", program)
    harness.print_heading("Frames", "Recorder", "Stall, µs", "Recorder's CPU, µs")
    for frames in (4, 40):
        for name, tool in recorders(options, HERTZ).items():
            runs = [cost_of_a_sample(tool, program, frames) for _ in range(options.runs)]
            medians = (f"{statistics.median(each):.1f}" for each in zip(*runs))
            harness.print_row(frames, name, *medians)


def pgbench(options: argparse.Namespace) -> None:
    tools: dict[str, harness.Command] = {"none": [], **recorders(options, 999)}
    rates: dict[str, list[float]] = {name: [] for name in tools}
    with waits.database(max(Path("/usr/lib/postgresql").glob("*/bin"))) as served:
        job = served(f"pgbench -n -S -c {waits.CLIENTS} -j 2 -T {waits.SECONDS}")
        for _ in range(options.runs):
            for name, tool in tools.items():
                rates[name].append(waits.number_after("tps = ", harness.run(*tool, *job)))
    harness.print_heading("Recorder", "Transactions a second", "Slowest", "Fastest")
    for name, each in rates.items():
        cells = statistics.median(each), min(each), max(each)
        harness.print_row(name, *(f"{cell:,.0f}" for cell in cells))


def main() -> None:
    options, parts = harness.parse_with_parts(harness.parser(__doc__), samples, pgbench)
    for part in parts:
        part(options)
    for leftover in options.folder.glob("sampling.data*"):
        leftover.unlink()


if __name__ == "__main__":
    main()
