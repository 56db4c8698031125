"""Profiles unspool itself on one thread, to tell how far more cores could take it."""

import collections
import os
import tempfile
from pathlib import Path

import harness
from support.command import parse_folded

CORES = 16
# A sample goes to the first stage that has one of its functions, or else to the last.
STAGES: dict[str, set[str]] = {
    "Kernel's list": {"running_code", "running_whole", "kallsyms_cache_store"},
    "Inflating": {"expand_section"},
    "Unwinding": {"unwind_batch"},
    "Naming": {"run_lookup_job", "run_demangle_job"},
    "Fill and commit": {"pipeline_run"},
    "The rest": set(),
}


def stage_of(stack: str) -> str:
    names = set(stack.split(";"))
    return next((stage for stage, marks in STAGES.items() if marks & names), "The rest")


def milliseconds(unspool: Path, recording: Path, runs: int) -> list[float]:
    """Of each stage in one run."""
    with tempfile.TemporaryDirectory() as folder:
        export = [unspool, "export", "-j1", "-f", "folded", "-o", os.devnull, recording]
        loop = f'for run in $(seq {runs}); do XDG_CACHE_HOME={folder}/$run "$@" 2>&1; done'
        record = [unspool, "record", "-F", 2000, "-o", f"{folder}/own.data", "--"]
        harness.cost_of([*record, "sh", "-c", loop, "sh", *export])
        text = harness.run(unspool, "export", "-f", "folded", f"{folder}/own.data")
    sums: collections.Counter[str] = collections.Counter()
    for stack, nanoseconds in parse_folded(text).items():
        sums[stage_of(stack)] += nanoseconds
    return [sums[stage] / 1e6 / runs for stage in STAGES]


def main() -> None:
    options = harness.parser(__doc__).parse_args()
    harness.print_heading("Recording", *STAGES, f"Most that {CORES} cores gain")
    for name in harness.ALL_WORKLOADS:
        recording = harness.warm(harness.workload(options.folder, name))
        times = milliseconds(options.unspool, recording, options.runs)
        kernel, inflating, unwinding, naming, filling, rest = times
        least = max(kernel, filling, (inflating + unwinding) / CORES) + naming / CORES + rest
        harness.print_row(name, *(round(each) for each in times), f"{sum(times) / least:.1f}")


if __name__ == "__main__":
    main()
