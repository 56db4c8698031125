"""An Intel PT trace of a real program's 60 million instructions, beside libipt and perf."""

import json
import subprocess
from pathlib import Path

import harness
from support import pt


def make_trace(folder: Path) -> tuple[Path, list[pt.Image], int]:
    """Takes a minute or two the first time. Gives the trace, its code and its true length."""
    program, trace, count = (folder / f"pt_workload{end}" for end in ("", ".pt", ".count"))
    if not count.exists():
        harness.run(
            "cc", "-O2", "-g", "-static", harness.WORKLOADS / "traced.c", "-lz", "-o", program
        )
        lackey = "valgrind --tool=lackey --trace-mem=yes --vex-guest-chase=no --log-fd=1".split()
        with subprocess.Popen([*lackey, program], stdout=subprocess.PIPE) as steps:
            encode = [pt.helper(folder, "pt_encode"), trace, 16384, *pt.images_of(program)]
            count.write_bytes(subprocess.check_output([*map(str, encode)], stdin=steps.stdout))
    return trace, pt.images_of(program), int(count.read_text())


def main() -> None:
    options = harness.parser(__doc__).parse_args()
    trace, images, instructions = make_trace(options.folder)
    recording = pt.per_thread(images, trace.read_bytes(), piece_size=1 << 20)
    path = recording.write(options.folder / "pt_workload.data")
    unspool, libipt = options.unspool, [
        pt.helper(options.folder, "pt_libipt"),
        "blocks",
        trace,
        *images,
    ]
    summary = json.loads(harness.run(unspool, "trace", "--summary", "--json", path))
    assert summary["instructions"] == int(harness.run(*libipt)) == instructions
    groups: list[dict[str, harness.Command]] = [
        {
            "libipt's block decoder, only counting": libipt,
            "`report`": [unspool, "report", path],
            "`report -j1`": [unspool, "report", "-j1", path],
            "`export -f folded`": [unspool, "export", "-f", "folded", path],
        },
        {
            "`perf script --itrace=cre`": ["perf", "script", "--itrace=cre", "-i", path],
            "`export -f perfetto`": [unspool, "export", "-f", "perfetto", path],
            "`trace -f chrome`": [unspool, "trace", "-f", "chrome", path],
            "`trace -f calls`": [unspool, "trace", "-f", "calls", path],
            "`trace`": [unspool, "trace", path],
        },
    ]
    calls, size = summary["calls"], summary["trace_bytes"]
    print(f"{instructions:,} instructions, {calls:,} calls, {size:,} bytes")
    for commands in groups:
        costs = harness.compare(commands, options.runs)
        peer = next(iter(costs.values())).seconds
        harness.print_heading("Command", "Seconds", "Million instructions/s", "Speed-up", "Peak MB")
        for name, cost in costs.items():
            figures = [instructions / cost.seconds / 1e6, peer / cost.seconds, cost.megabytes]
            harness.print_row(name, f"{cost.seconds:.3f}", *(f"{each:.1f}" for each in figures))


if __name__ == "__main__":
    main()
