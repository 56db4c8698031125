"""What recording waits costs a pipe ping-pong and PostgreSQL, beside `perf record`."""

import argparse
import contextlib
import json
import os
import re
import statistics
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import harness

SECONDS = 3
CLIENTS = 8
PERF = "perf record -q -N --no-bpf-event --switch-events --call-graph dwarf".split()
PERF_EVENTS = ["-e", "cpu-clock/freq=999/", "-e", "context-switches/period=1/"]


def recorders(unspool: Path, output: Path) -> dict[str, harness.Command]:
    ours = [unspool, "record", "-q", "--off-cpu", "-o", output]
    return {
        "none": [],
        "unspool record --off-cpu": ours,
        "unspool record --off-cpu --no-bpf": [*ours, "--no-bpf"],
        "perf record --switch-events": [*PERF, *PERF_EVENTS, "-o", output],
    }


def compare(
    options: argparse.Namespace, title: str, job: harness.Command, rate_in: Callable[[str], float]
) -> None:
    """The recorders take turns, and so share any drift."""
    output = options.folder / "waits.data"
    tools = recorders(options.unspool, output)
    rates: dict[str, list[float]] = {name: [] for name in tools}
    lost = dict.fromkeys(tools, 0)
    for _ in range(options.runs):
        for name, tool in tools.items():
            rates[name].append(rate_in(harness.run(*tool, *job)))
            if tool:
                info = json.loads(harness.run(options.unspool, "info", "--json", output))
                lost[name] += info["lost"]
                output.unlink()
    harness.print_heading("Recorder", title, "Change", "Lost")
    plain = statistics.median(rates["none"])
    for name in tools:
        rate = statistics.median(rates[name])
        harness.print_row(name, f"{rate:,.0f}", f"{rate / plain - 1:+.1%}", lost[name])


def number_after(prefix: str, text: str) -> float:
    found = re.search(rf"^{prefix}([\d.]+)", text, re.MULTILINE)
    assert found, text
    return float(found[1])


def ping_pong(options: argparse.Namespace) -> None:
    program = options.folder / "waiters"
    source = harness.ROOT / "tests/programs/waiters.c"
    harness.run("gcc", "-O2", "-g", "-w", "-pthread", source, "-o", program)
    job = [program, "ping-pong", SECONDS * 1000]
    compare(options, "Rounds a second", job, lambda text: number_after("rounds ", text) / SECONDS)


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
        start = f"pg_ctl -s -l log -o '-k {folder} -h \"\" -F' start"

        def served(script: str) -> harness.Command:
            return [*prefix, "sh", "-c", f"{start} && {script}; pg_ctl -s stop"]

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
        compare(options, "Transactions a second", job, lambda text: number_after("tps = ", text))


def main() -> None:
    parts = {part.__name__: part for part in (ping_pong, pgbench)}
    parser = harness.parser(__doc__)
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    for name in [options.only] if options.only else parts:
        parts[name](options)


if __name__ == "__main__":
    main()
