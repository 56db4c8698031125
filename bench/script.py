"""`unspool script` beside `perf script --inline`, and what each export format takes."""

import statistics

import harness

FORMATS = ["folded", "pprof", "firefox", "perfetto", "callgrind"]


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("names", nargs="*", default=harness.ALL_WORKLOADS, metavar="WORKLOAD")
    options = parser.parse_args()
    paths = [harness.workload(options.folder, name) for name in options.names]

    speedups = []
    harness.print_heading("Recording", "perf script --inline", "unspool script", "Times as fast")
    for path in map(harness.warm, paths):
        theirs, ours = harness.compare(
            {
                "perf": ["perf", "script", "--inline", "-i", path],
                "unspool": [options.unspool, "script", path],
            },
            options.runs,
        ).values()
        speedups.append(theirs.seconds / ours.seconds)
        seconds = (f"{cost.seconds:.3f} s" for cost in [theirs, ours])
        harness.print_row(path.stem, *seconds, f"{speedups[-1]:.1f}")
    harness.print_row("geometric mean", "", "", f"{statistics.geometric_mean(speedups):.1f}")

    harness.print_heading("Recording", *FORMATS)
    for path in map(harness.warm, paths):
        commands = {form: [options.unspool, "export", "-f", form, path] for form in FORMATS}
        costs = harness.compare(commands, options.runs).values()
        harness.print_row(path.stem, *(f"{c.seconds:.3f} s, {c.megabytes:.0f} MB" for c in costs))


if __name__ == "__main__":
    main()
