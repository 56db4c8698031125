"""perf.data to folded stacks, beside samply ($SAMPLY, or on the PATH) and perf script."""

import os
import shutil
import statistics

import harness


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument(
        "--seconds", type=int, default=8, help="of each workload, if it is recorded"
    )
    parser.add_argument("--no-perf", action="store_true")
    options = parser.parse_args()
    samply = shutil.which(os.environ.get("SAMPLY", "samply"))
    cache = harness.made_folder(f"{options.folder}/cache")
    speedups: dict[str, list[float]] = {}
    harness.print_heading("Recording", "Tool", "Seconds", "Peak MB", "Times samply's speed")
    for name in harness.ALL_WORKLOADS:
        path = harness.warm(harness.workload(options.folder, name, options.seconds))
        export = [options.unspool, "export", "-f", "folded", path]
        commands = {"unspool --no-inline": [*export, "--no-inline"], "unspool": export}
        commands["unspool, kernel cached"] = ["env", f"XDG_CACHE_HOME={cache}", *export]
        harness.cost_of(commands["unspool, kernel cached"])
        if samply:
            commands["samply"] = [
                samply,
                "import",
                "-s",
                "-o",
                options.folder / "samply.json",
                path,
            ]
        if not options.no_perf:
            commands["perf script --inline"] = ["perf", "script", "--inline", "-i", path]
        costs = harness.compare(commands, options.runs)
        for tool, cost in costs.items():
            if samply:
                speedups.setdefault(tool, []).append(costs["samply"].seconds / cost.seconds)
            speedup = f"{speedups[tool][-1]:.2f}" if samply else "no samply"
            harness.print_row(name, tool, f"{cost.seconds:.3f}", round(cost.megabytes), speedup)
    for tool, each in speedups.items():
        harness.print_row("geometric mean", tool, "", "", f"{statistics.geometric_mean(each):.2f}")


if __name__ == "__main__":
    main()
