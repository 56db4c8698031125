"""What recording waits costs a pipe ping-pong and PostgreSQL, beside `perf record`."""

import argparse
import contextlib
import json
import os
import re
import resource
import statistics
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import harness

SECONDS = 3
CLIENTS = 8
PERF = "perf record -q -N --no-bpf-event --switch-events --call-graph dwarf".split()
PERF_EVENTS = ["-e", "cpu-clock/freq=499/", "-e", "context-switches/period=1/"]


def recorders(unspool: Path, output: Path) -> dict[str, harness.Command]:
    ours = [unspool, "record", "-q", "--off-cpu", "-o", output]
    return {
        "none": [],
        "unspool record --off-cpu": ours,
        "unspool record --off-cpu --no-bpf": [*ours, "--no-bpf"],
        "perf record --switch-events": [*PERF, *PERF_EVENTS, "-o", output],
    }


def cpu_seconds_of_children() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measure(tool: harness.Command, job: harness.Command, prefix: str) -> tuple[float, float, float]:
    """The job's rate, its CPU microseconds for each unit, and the recorder's CPU seconds."""
    before = cpu_seconds_of_children()
    text = harness.run(*tool, "time", "-f", "user %U\nsystem %S", "-a", "-o", "/dev/stdout", *job)
    used = number_after("user ", text) + number_after("system ", text)
    work = number_after(prefix, text)
    return work / SECONDS, used / work * 1e6, cpu_seconds_of_children() - before - used


def compare(options: argparse.Namespace, unit: str, job: harness.Command, prefix: str) -> None:
    """The recorders take turns, and so share any drift."""
    output = options.folder / "waits.data"
    tools = recorders(options.unspool, output)
    runs: dict[str, list[tuple[float, float, float]]] = {name: [] for name in tools}
    lost = dict.fromkeys(tools, 0)
    for _ in range(options.runs):
        for name, tool in tools.items():
            runs[name].append(measure(tool, job, prefix))
            if tool:
                info = json.loads(harness.run(options.unspool, "info", "--json", output))
                lost[name] += info["lost"]
                output.unlink()
    medians: dict[str, list[float]] = {
        name: [statistics.median(column) for column in zip(*each)] for name, each in runs.items()
    }
    plain_rate, plain_cost, _ = medians["none"]
    harness.print_heading("Recorder", f"{unit}s a second", "CPU µs each", "Its own CPU s", "Lost")
    for name, (rate, cost, own) in medians.items():
        harness.print_row(
            name,
            f"{rate:,.0f} ({rate / plain_rate - 1:+.0%})",
            f"{cost:.1f} ({cost / plain_cost - 1:+.0%})",
            f"{own:.2f}",
            lost[name],
        )


def number_after(prefix: str, text: str) -> float:
    found = re.search(rf"^{prefix}([\d.]+)", text, re.MULTILINE)
    assert found, text
    return float(found[1])


def ping_pong(options: argparse.Namespace) -> None:
    program = options.folder / "waiters"
    source = harness.ROOT / "tests/programs/waiters.c"
    harness.run("gcc", "-O2", "-g", "-w", "-pthread", source, "-o", program)
    job = [program, "ping-pong", SECONDS * 1000]
    compare(options, "Round", job, "rounds ")


@contextlib.contextmanager
def database(programs: Path) -> Iterator[Callable[[str], harness.Command]]:
    """Gives what makes a command that runs a script while the server is up, as its ancestor."""
    as_owner = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"] * (
        not os.getuid()
    )
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o777)
        environment = ["env", "-C", folder, f"PGHOST={folder}", f"PGDATA={folder}/data"]
        prefix = [*as_owner, *environment, f"PATH={programs}:{os.defpath}", "PGDATABASE=postgres"]
        server = f"postgres -k {folder} -h '' -F 2>log"
        start = f"{server} & until pg_isready -q; do kill -0 $! && sleep 0.05 || exit; done"

        def served(script: str) -> harness.Command:
            return [*prefix, "sh", "-c", f"{start}; {script}; kill -INT $!; wait"]

        harness.run(*prefix, "initdb", "--no-sync", "--auth=trust")
        harness.run(*served("pgbench -i -q -s 2 2>/dev/null"))
        yield served


def pgbench(options: argparse.Namespace) -> None:
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not found:
        print("\nPostgreSQL is not installed.")
        return
    with database(found[-1].parent) as served:
        job = served(f"pgbench -n -S -c {CLIENTS} -j 2 -T {SECONDS}")
        compare(options, "Transaction", job, "number of transactions actually processed: ")


def main() -> None:
    options, parts = harness.parse_with_parts(harness.parser(__doc__), ping_pong, pgbench)
    for part in parts:
        part(options)


if __name__ == "__main__":
    main()
