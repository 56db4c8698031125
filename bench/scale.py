"""Time and memory at a tenth of each large size and at all of it."""

import random
import subprocess
from collections.abc import Callable
from pathlib import Path

import harness
from support.perf_data import USER, PerfData

CODE = 0x7F0000000000
LIBRARIES = [f"/gone/lib{number}.so" for number in range(10)]


def processes(folder: Path, count: int) -> harness.Command:
    """Each forks, execs, maps ten files and is sampled; half of them never exit."""
    data = PerfData()
    for pid in range(2, count + 2):
        data.fork(pid, parent=1)
        data.exec(pid, f"job{pid % 100}")
        for number, path in enumerate(LIBRARIES):
            data.map(pid, path, CODE + (pid + number << 20), 1 << 20)
        data.sample(pid, chain=[USER, *(CODE + (pid + depth << 20) + 8 for depth in range(10))])
        if pid % 2:
            data.exit(pid)
        data.finish_round()
    return ["report", "--sort", "pid,symbol", data.write(folder / "scale.tmp")]


def maps(folder: Path, count: int) -> harness.Command:
    """Each is of another file, and samples come between them."""
    data, chance = PerfData(), random.Random(1)
    for number in range(count):
        data.map(7, f"/gone/{number}.so", CODE + (number << 16), 1 << 15)
        for _ in range(4):
            data.sample(
                7, chain=[USER, *(CODE + (chance.randint(0, number) << 16) + 8 for _ in range(4))]
            )
        data.finish_round()
    return ["report", data.write(folder / "scale.tmp")]


def jit_symbols(folder: Path, count: int) -> harness.Command:
    data, chance = PerfData(), random.Random(1)
    starts = chance.sample(range(CODE, CODE + 256 * count, 256), count)
    names = "".join(f"{start:x} c0 JS:*function{start:x} /app/module.js:1:1\n" for start in starts)
    (harness.made_folder(f"{folder}/root/tmp") / "perf-7.map").write_text(names)
    data.map(7, "//anon", CODE, 256 * count)
    for start in starts[: count // 10]:
        data.sample(7, start + 8)
    return ["report", "--sysroot", folder / "root", data.write(folder / "scale.tmp")]


def seconds_recorded(folder: Path, count: int) -> harness.Command:
    """A real recording, which grows by up to 125 MB a second."""
    folder = harness.made_folder(f"{folder}/{count}")
    return [
        "export",
        "-f",
        "folded",
        harness.warm(harness.workload(folder, "templates", count)),
    ]


CASES: dict[Callable[[Path, int], harness.Command], int] = {
    processes: 100_000,
    maps: 50_000,
    jit_symbols: 1_000_000,
    seconds_recorded: 90,
}


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("cases", nargs="*", help=" ".join(case.__name__ for case in CASES))
    options = parser.parse_args()
    folder = harness.made_folder(f"{options.folder}/scale")
    harness.print_heading("Case", "Size", "MB of input", "Seconds", "Peak MB")
    for case, size in CASES.items():
        for count in (
            [size // 10, size] if case.__name__ in options.cases or not options.cases else []
        ):
            *words, recording = case(folder, count)
            cost = harness.compare({"": [options.unspool, *words, recording]}, options.runs)[""]
            harness.print_row(
                case.__name__.replace("_", " "),
                f"{count:,}",
                round(Path(str(recording)).stat().st_size / 1e6),
                f"{cost.seconds:.3f}",
                round(cost.megabytes),
            )
    subprocess.run(["rm", "-r", folder], check=True)


if __name__ == "__main__":
    main()
