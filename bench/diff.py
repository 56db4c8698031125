"""How often `diff --fail-above 10` fails on real recordings of a program, changed and unchanged."""

import itertools
import subprocess
from pathlib import Path

import harness

LIMIT_PASSED = 3
BUILDS = {"before": 0, "rebuilt": 0, "slower": 20}


def build(folder: Path, name: str) -> Path:
    """The rebuilt one has other addresses, but does the same."""
    flags = ["-O2", "-g", f"-DSLOWER={BUILDS[name]}"]
    flags += ["-falign-functions=256"] if name == "rebuilt" else []
    program = folder / f"stages-{name}"
    harness.run("cc", *flags, harness.ROOT / "tests/programs/stages.c", "-o", program)
    return program


def record(program: Path, rounds: int, number: int) -> Path:
    path = program.with_name(f"{program.name}-{number}.data")
    path.unlink(missing_ok=True)
    perf = "perf record -q -N -B --no-bpf-event -e cpu-clock -F 10000 --call-graph dwarf,1024"
    harness.run(*perf.split(), "-o", path, program, rounds)
    return path


def fails(unspool: Path, before: Path, after: Path) -> bool:
    command = [unspool, "diff", "--fail-above", "10", before, after]
    result = subprocess.run([*map(str, command)], capture_output=True, text=True)
    assert result.returncode in (0, LIMIT_PASSED), result.stderr
    return result.returncode == LIMIT_PASSED


def main() -> None:
    parser = harness.parser(__doc__)
    parser.set_defaults(runs=6)
    parser.add_argument("--rounds", type=int, default=800, help="of about a millisecond each")
    options = parser.parse_args()
    programs = {name: build(options.folder, name) for name in BUILDS}
    runs: dict[str, list[Path]] = {name: [] for name in BUILDS}
    for number, name in itertools.product(range(options.runs), BUILDS):
        runs[name].append(record(programs[name], options.rounds, number))
    cases: dict[str, list[tuple[Path, ...]]] = {
        "the same binary": list(itertools.permutations(runs["before"], 2)),
        "rebuilt, unchanged": list(itertools.product(runs["before"], runs["rebuilt"])),
        "one function 20% slower": list(itertools.product(runs["before"], runs["slower"])),
    }
    harness.print_heading("Second recording", "Pairs", "Pairs that fail")
    for case, pairs in cases.items():
        harness.print_row(case, len(pairs), sum(fails(options.unspool, *pair) for pair in pairs))


if __name__ == "__main__":
    main()
