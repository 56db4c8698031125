"""Recordings that are not in the page cache, beside cat."""

import statistics

import harness


def main() -> None:
    options = harness.parser(__doc__).parse_args()
    tools: dict[str, harness.Command] = {
        "cat": ["cat"],
        "unspool": [options.unspool, "export", "-f", "folded"],
    }
    harness.print_heading("Recording", *tools)
    for name in harness.DWARF_WORKLOADS:
        path = harness.workload(options.folder, name)
        rounds = [
            [harness.cost_of([*tool, harness.evict(path)]).seconds for tool in tools.values()]
            for _ in range(options.runs)
        ]
        harness.print_row(name, *(f"{statistics.median(each):.2f}" for each in zip(*rounds)))


if __name__ == "__main__":
    main()
