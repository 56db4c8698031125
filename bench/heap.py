"""What `unspool record --heap` costs beside heaptrack."""

import resource
import tempfile
from pathlib import Path

import harness

ROUNDS = 100
LONG_ROUNDS = 1000  # The recorder's start would hide what sampling costs a short job.


def cost(command: harness.Command) -> tuple[float, float]:
    """Wall seconds, and the CPU seconds of all processes."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    wall = harness.cost_of(command).seconds
    return wall, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def compare(tools: dict[str, harness.Command], job: harness.Command, runs: int) -> None:
    """The tools take turns, and each has the least of its runs."""
    tools = {"none": [], **tools}
    costs = [{name: cost([*tool, *job]) for name, tool in tools.items()} for _ in range(runs)]
    least = {name: [min(run[name][i] for run in costs) for i in (0, 1)] for name in tools}
    harness.print_heading(f"Recorder, {job[-1]} rounds", "Seconds", "CPU seconds")
    for name, own in least.items():
        pairs = zip(own, least["none"])
        harness.print_row(name, *(f"{each:.2f} ({each / plain - 1:+.0%})" for each, plain in pairs))


def main() -> None:
    options = harness.parser(__doc__).parse_args()
    program = options.folder / "allocations"
    harness.run("c++", "-O2", "-g", harness.WORKLOADS / "allocations.cc", "-o", program)
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        record = [options.unspool, "record", "-o", Path(folder, "perf.data")]
        sampled: dict[str, harness.Command] = {"unspool record --heap": [*record, "--heap"]}
        exact: dict[str, harness.Command] = {
            "unspool record --heap=1": [*record, "--heap=1"],
            "heaptrack": ["heaptrack", "-o", Path(folder, "heaptrack")],
        }
        compare(sampled, [program, LONG_ROUNDS], options.runs)
        compare(exact, [program, ROUNDS], options.runs)


if __name__ == "__main__":
    main()
