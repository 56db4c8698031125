"""What `unspool record --heap` costs beside heaptrack, in the CPU time of all processes."""

import resource
import tempfile
from pathlib import Path

import harness

ROUNDS = 200


def cpu_seconds(command: harness.Command) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    harness.cost_of(command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    options = harness.parser(__doc__).parse_args()
    program = options.folder / "allocations"
    harness.run("c++", "-O2", "-g", harness.WORKLOADS / "allocations.cc", "-o", program)
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        record = [options.unspool, "record", "-o", Path(folder, "perf.data")]
        tools: dict[str, harness.Command] = {
            "none": [],
            "unspool record --heap": [*record, "--heap"],
            "unspool record --heap=1": [*record, "--heap=1"],
            "heaptrack": ["heaptrack", "-o", Path(folder, "heaptrack")],
        }
        runs = [
            {name: cpu_seconds([*tool, program, ROUNDS]) for name, tool in tools.items()}
            for _ in range(options.runs)
        ]
    least = {name: min(run[name] for run in runs) for name in tools}
    harness.print_heading("Recorder", "CPU seconds", "Added")
    for name, seconds in least.items():
        harness.print_row(name, f"{seconds:.2f}", f"{seconds / least['none'] - 1:.1%}")


if __name__ == "__main__":
    main()
