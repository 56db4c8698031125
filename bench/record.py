"""What `unspool record` costs beside `perf record`, and how small `unspool pack` makes a file."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import harness

SAMPLING = ["-e", "cpu-clock", "-F", 4000, "--call-graph", "dwarf,32768"]
ROUNDS = 2500
BUSY_SECONDS = 3


def recorders(unspool: Path, output: Path) -> dict[str, harness.Command]:
    """perf is spared its build id cache and its search for BPF programs."""
    return {
        "perf record": ["perf", "record", "-q", "-N", "--no-bpf-event", *SAMPLING, "-o", output],
        "unspool record": [unspool, "record", "-q", *SAMPLING, "-o", output],
    }


def timed(*command: object) -> tuple[float, float]:
    """How long the whole command took, and the job inside it."""
    start = time.perf_counter()
    own = subprocess.run(
        [*map(str, command)], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, check=True
    ).stdout
    return time.perf_counter() - start, float(own)


def take_summary(unspool: Path, recording: Path) -> tuple[int, int, int]:
    """Its bytes, samples and lost records. It is deleted, so that nothing writes it to disk."""
    info = json.loads(harness.run(unspool, "info", "--json", recording))
    size = recording.stat().st_size
    recording.unlink()
    return size, info["samples"], info["lost"]


def measures(runs: list[tuple[float, float]]) -> dict[str, float]:
    """A busy host can slow one run by more than a recorder does, so the ends are shown too."""
    whole, own = zip(*runs)
    return {
        "Fastest": min(whole),
        "Median": statistics.median(whole),
        "Slowest": max(whole),
        "Median inside the job": statistics.median(own),
    }


def overhead(options: argparse.Namespace, output: Path) -> None:
    job = [sys.executable, harness.WORKLOADS / "fixed_work.py", ROUNDS]
    tools: dict[str, harness.Command] = {"none": [], **recorders(options.unspool, output)}
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in tools}
    files = {}
    for _ in range(options.runs):
        for name, tool in tools.items():
            times[name].append(timed(*tool, *job))
            files[name] = take_summary(options.unspool, output) if tool else (0, 0, 0)
    seconds = {name: measures(runs) for name, runs in times.items()}
    harness.print_heading("Recorder", *seconds["none"], "MB", "Lost")
    for name, (size, _, lost) in files.items():
        cells = (
            f"{value:.2f} ({value - seconds['none'][measure]:+.2f})"
            for measure, value in seconds[name].items()
        )
        harness.print_row(name, *cells, f"{size / 1e6:.2f}", lost)


def losses(options: argparse.Namespace, output: Path) -> None:
    job = f"{sys.executable} {harness.WORKLOADS}/interpreter.py {BUSY_SECONDS} >/dev/null &"
    every_cpu = job * len(os.sched_getaffinity(0)) + "wait"
    harness.print_heading("Recorder, with every CPU busy", "Samples", "Lost")
    for name, tool in recorders(options.unspool, output).items():
        harness.cost_of([*tool, "sh", "-c", every_cpu])
        harness.print_row(name, *take_summary(options.unspool, output)[1:])


def sizes(options: argparse.Namespace, output: Path) -> None:
    harness.print_heading("Recording", "MB", "Packed", "Smaller", "Seconds", "With --no-compress")
    for name in harness.ALL_WORKLOADS:
        original = harness.warm(harness.workload(options.folder, name))
        pack = [options.unspool, "pack", original, "-o", output]
        harness.cost_of([*pack, "--no-compress"])
        plain = output.stat().st_size
        seconds = harness.cost_of(pack).seconds
        before, after = original.stat().st_size, output.stat().st_size
        cells = f"{before / 1e6:.0f}", f"{after / 1e6:.2f}", f"{before / after:.0f}x"
        harness.print_row(name, *cells, f"{seconds:.2f}", f"{before / plain:.0f}x")
    output.unlink()


def main() -> None:
    parser = harness.parser(__doc__)
    parser.set_defaults(runs=25)
    options, parts = harness.parse_with_parts(parser, overhead, losses, sizes)
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        for part in parts:
            part(options, Path(folder, "perf.data"))


if __name__ == "__main__":
    main()
