"""Leaves `record --every` running beside constant churn, and follows its memory and CPU time."""

import argparse
import contextlib
import dataclasses
import gzip
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import harness

CHURN = harness.WORKLOADS / "churn"
HERTZ = 19
ROWS = 10
HOSTS, SECONDS_OF_A_DAY = 1000, 86400
FORMATS = ["pprof", "otlp", "jsonl"]


def workload(folder: Path, cores: float) -> str:
    """A shell command whose four jobs take equal shares of so many cores."""
    harness.run("javac", "-d", folder, CHURN / "Classes.java")
    jobs: list[harness.Command] = [
        [sys.executable, CHURN / "build.py"],
        [sys.executable, CHURN / "service.py"],
        ["node", CHURN / "scripts.js"],
        ["java", "-XX:MaxMetaspaceSize=32m", "-cp", folder, "Classes"],
    ]
    return "".join(f"{shlex.join(map(str, job))} {cores / len(jobs)} & " for job in jobs) + "wait"


@contextlib.contextmanager
def recorder(options: argparse.Namespace, folder: Path) -> Iterator[int]:
    """Gives its pid. It ends by itself, and the jobs are ended afterwards."""
    command = [options.unspool, "record", "-F", options.hertz, "--every", options.every]
    command += ["-d", options.seconds + 1, "-o", "segments", "sh", "-c"]
    process = subprocess.Popen(
        [*map(str, command), workload(folder, options.cores)],
        cwd=folder,
        env={**os.environ, "DEBUGINFOD_URLS": "", "TMPDIR": str(folder)},
        start_new_session=True,
    )
    try:
        yield process.pid
        process.wait()
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


@dataclasses.dataclass
class Reading:
    cpu_seconds: float
    megabytes: float
    heap_megabytes: float
    peak_megabytes: float
    descriptors: int
    mappings: int


def read(pid: int) -> Reading:
    status = Path(f"/proc/{pid}/status").read_text()
    sizes = {key: int(size) * 1024 / 1e6 for key, size in re.findall(r"(\w+):\s+(\d+) kB", status)}
    return Reading(
        time.clock_gettime(~pid << 3 | 2),  # This is the number that clock_getcpuclockid() gives.
        sizes["VmRSS"],
        sizes["RssAnon"],
        sizes["VmHWM"],
        len(os.listdir(f"/proc/{pid}/fd")),
        Path(f"/proc/{pid}/maps").read_text().count("\n"),
    )


def follow(pid: int, seconds: int) -> float:
    """Prints the most that it took in each stretch of time, and gives its CPU seconds."""
    harness.print_heading("Up to second", "MB", "Of them heap", "Descriptors", "Mappings", "CPU, %")
    start, stretch, used = time.monotonic(), seconds // ROWS, 0.0
    for row in range(ROWS):
        readings = []
        for second in range(row * stretch + 1, (row + 1) * stretch + 1):
            time.sleep(max(0, start + second - time.monotonic()))
            readings.append(read(pid))
        harness.print_row(
            (row + 1) * stretch,
            f"{max(each.megabytes for each in readings):.1f}",
            f"{max(each.heap_megabytes for each in readings):.1f}",
            max(each.descriptors for each in readings),
            max(each.mappings for each in readings),
            f"{100 * (readings[-1].cpu_seconds - used) / stretch:.2f}",
        )
        used = readings[-1].cpu_seconds
    print(f"\nThe peak was {readings[-1].peak_megabytes:.1f} MB.")
    return used


def print_cost(options: argparse.Namespace, segments: Path, cpu_seconds: float) -> None:
    info = json.loads(harness.run(options.unspool, "info", "--json", segments))
    harness.print_heading("Samples", "Lost", "Busy cores", "CPU, %", "µs for a sample")
    harness.print_row(
        info["samples"],
        info["lost"],
        f"{info['samples'] / options.hertz / options.seconds:.2f}",
        f"{100 * cpu_seconds / options.seconds:.2f}",
        f"{1e6 * cpu_seconds / info['samples']:.0f}",
    )


def print_sizes(options: argparse.Namespace, segments: Path) -> None:
    """Each segment is exported alone, and sent with gzip, as `--push` does."""
    paths = sorted(segments.glob("*.data"))
    bodies = {"packed": [path.read_bytes() for path in paths]}
    for name in options.formats:
        export = [options.unspool, "export", "-f", name]
        bodies[name] = [
            subprocess.check_output([*export, path], stderr=subprocess.DEVNULL) for path in paths
        ]
    harness.print_heading("Format", "KB a segment", "With gzip", f"GB a day from {HOSTS:,} hosts")
    for name, each in bodies.items():
        sizes = sum(map(len, each)), sum(len(gzip.compress(body, 6)) for body in each)
        cells = [f"{size * options.every / options.seconds / 1e3:.0f}" for size in sizes]
        day = sizes[1] / options.seconds * SECONDS_OF_A_DAY * HOSTS
        harness.print_row(name, *cells, f"{day / 1e9:.0f}")


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--seconds", type=int, default=1200)
    parser.add_argument("--cores", type=float, default=0.5, help="how many the jobs keep busy")
    parser.add_argument("--every", type=float, default=60)
    parser.add_argument("--hertz", type=int, default=HERTZ)
    parser.add_argument("--formats", nargs="*", default=FORMATS)
    options = parser.parse_args()
    options.seconds -= options.seconds % ROWS
    folder = Path(tempfile.mkdtemp(prefix="soak", dir=options.folder))
    with recorder(options, folder) as pid:
        cpu_seconds = follow(pid, options.seconds)
    print_cost(options, folder / "segments", cpu_seconds)
    print_sizes(options, folder / "segments")
    print(f"\nThe segments are in {folder}/segments.")


if __name__ == "__main__":
    main()
