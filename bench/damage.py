"""The slowest and the largest run on cut and damaged copies of every public recording."""

import collections
import random
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import harness
from support.command import CORPUS

MOST_SECONDS, MOST_MEGABYTES = 10, 2048
PATTERNS = {
    "perf": "perf/*.data",
    "Sysprof": "syscap/*.syscap",
    "hwpmc": "pmclog/*.pmc",
    "folded": "pmclog/*.folded",
    "Intel PT in perf.data": "intel-pt/*/perf.data*",
    "bare Intel PT": "intel-pt/*/*.bin",
}
FORMATS = "folded svg html pprof firefox perfetto callgrind".split()
COMMANDS = ["report", "script", "info", "doctor", "pack", *(f"export -f {f}" for f in FORMATS)]
TRACE_COMMANDS = ["trace", "trace --summary", "trace --packets", "trace -f perfetto"]
EXTREMES = [b"\xff" * 8, b"\0" * 8, b"\xff\xff\xff\x7f", b"\0\0\0\x80", b"\x01", b"\xff\xff"]


def place_in(data: bytes | bytearray, chance: random.Random) -> int:
    """Anywhere, but more often near the ends, where headers and tables are."""
    offset = chance.randrange(min(len(data), chance.choice([256, 4096, len(data)])))
    return chance.choice([offset, len(data) - 1 - offset])


def copies_of(whole: bytes, chance: random.Random, count: int) -> Iterator[bytes]:
    for number in range(count):
        data = bytearray(whole)
        if number % 4 == 0:
            del data[place_in(data, chance) :]
        else:
            for _ in range(chance.choice([1, 4, 64])):
                at = place_in(data, chance) & -chance.choice([1, 4])
                patch = chance.choice([*EXTREMES, chance.randbytes(chance.randint(1, 8))])
                data[at : at + len(patch)] = patch
        yield bytes(data)


def outcome(command: harness.Command, folder: Path) -> tuple[int, harness.Cost]:
    """The status, which is -1 for a failure with no message, and the processor time."""
    limit = ["timeout", "-sKILL", 6 * MOST_SECONDS]
    timed = ["time", "-q", "-f", "%U %S %M", "-o", folder / "cost", *limit, *command]
    result = subprocess.run([*map(str, timed)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    user, system, kilobytes = map(float, (folder / "cost").read_text().split())
    status = -1 if result.returncode and not result.stderr else result.returncode
    return status, harness.Cost(user + system, kilobytes / 1024)


def runs_on(path: Path, unspool: Path, folder: Path, count: int) -> list[tuple[int, harness.Cost]]:
    """A copy that breaks the promise is named, and kept."""
    chance, outcomes = random.Random(path.name), []
    commands = TRACE_COMMANDS if "intel-pt" in path.parts else []
    commands = commands if path.suffix == ".bin" else commands + COMMANDS
    for number, data in enumerate(copies_of(path.read_bytes(), chance, count)):
        copy = folder / f"{path.name}.{number}"
        copy.write_bytes(data)
        words = [*chance.choice(commands).split(), *["--pt"] * (path.suffix == ".bin"), copy]
        status, cost = outcome([unspool, *words], folder)
        outcomes.append((status, cost))
        if status in (0, 1) and cost.seconds < MOST_SECONDS and cost.megabytes < MOST_MEGABYTES:
            copy.unlink()
        else:
            print("unspool", *words, f"gave status {status} and {cost}", file=sys.stderr)
    return outcomes


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--copies", type=int, default=200, help="of each recording")
    options = parser.parse_args()
    if not CORPUS.exists():
        return print("Skipped: there is no ../shared/corpus")
    folder = harness.made_folder(f"{options.folder}/damage")
    harness.print_heading("Format", "Copies", "Statuses", "Most CPU seconds", "Most MB")
    for name, pattern in PATTERNS.items():
        paths = sorted(CORPUS.glob(pattern))
        runs = [run for p in paths for run in runs_on(p, options.unspool, folder, options.copies)]
        harness.print_row(
            name,
            len(runs),
            dict(sorted(collections.Counter(status for status, _ in runs).items())),
            f"{max(cost.seconds for _, cost in runs):.2f}",
            round(max(cost.megabytes for _, cost in runs)),
        )


if __name__ == "__main__":
    main()
