"""How often `diff --fail-above` fails on real recordings of a program, changed and unchanged."""

import argparse
import collections
import contextlib
import json
import shutil
import statistics
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

import harness

BUILDS: dict[str, list[str]] = {
    "before": [],
    "rebuilt, unchanged": ["-falign-functions=256"],
    "`render` 20% slower": ["-DRENDER=20"],
    "`lookup` 20% slower": ["-DLOOKUP=20"],
}
RUNS_A_SIDE = [1, 4, 8, 16]


def build(folder: Path, number: int, flags: Sequence[str]) -> Path:
    program = folder / f"mixed{number}"
    harness.run("cc", "-O2", "-g", *flags, harness.WORKLOADS / "mixed.c", "-o", program)
    return program


@contextlib.contextmanager
def neighbours(program: Path, count: int) -> Iterator[None]:
    started = [subprocess.Popen([program]) for _ in range(count)]
    try:
        yield
    finally:
        for each in started:
            each.kill()
            each.wait()


def record(options: argparse.Namespace) -> dict[str, list[Path]]:
    """The builds take turns, as the manual says that they should."""
    folder = options.folder / "diff"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    programs = {name: build(folder, i, flags) for i, (name, flags) in enumerate(BUILDS.items())}
    command = [options.unspool, "record", "-q", "--repeat", 1, "-e", "cpu-clock", "-F", 4000]
    with neighbours(programs["before"], options.neighbours):
        for _ in range(options.turns):
            for program in programs.values():
                harness.run(*command, "-o", f"{program}.data", program, options.rounds)
    return {
        name: [Path(f"{program}-{turn + 1}.data") for turn in range(options.turns)]
        for name, program in programs.items()
    }


def outcome(unspool: Path, before: Sequence[Path], after: Sequence[Path], culprit: str) -> str:
    """Only a failure that names the changed function's own cost has caught it."""
    files = [*before, *["--vs"] * (len(before) > 1), *after]
    command = [unspool, "diff", "--json", "--fail-above", 10, *files]
    result = json.loads(subprocess.run([*map(str, command)], capture_output=True).stdout)
    if result["verdict"] != "regression":
        return str(result["verdict"])
    named = [row["name"] for row in result["rows"] if row["self"]["regression"]]
    return "caught" if any(f"`{name}`" in culprit for name in named) else "other"


def print_spreads(unspool: Path, runs: Sequence[Path]) -> None:
    costs = collections.defaultdict(list)
    for path in runs:
        for row in json.loads(harness.run(unspool, "report", "--json", path))["rows"]:
            costs[row["name"]].append(row["self_samples"])
    harness.print_heading("Function", "Samples in a run", "Standard deviation")
    for name in ["render", "lookup"]:
        mean = statistics.mean(costs[name])
        harness.print_row(name, round(mean), f"{statistics.stdev(costs[name]) / mean:.1%}")


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--turns", type=int, default=48, help="runs of each build")
    parser.add_argument("--rounds", type=int, default=350, help="of about a millisecond each")
    parser.add_argument("--neighbours", type=int, default=1, help="that sweep the caches")
    options = parser.parse_args()
    runs = record(options)
    before = runs.pop("before")
    print_spreads(options.unspool, before)
    harness.print_heading("After", "Runs a side", "Gates", "Caught", "Failed else", "No verdict")
    for name, after in runs.items():
        for size in RUNS_A_SIDE:
            counts = collections.Counter(
                outcome(options.unspool, before[at : at + size], after[at : at + size], name)
                for at in range(options.turns - size + 1)
            )
            figures = [counts[each] for each in ["caught", "other", "inconclusive"]]
            harness.print_row(name, size, counts.total(), *figures)


if __name__ == "__main__":
    main()
