"""What the benchmarks share: their options, the four workloads, and timing tools side by side."""

import argparse
import dataclasses
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parents[1]
WORKLOADS = ROOT / "bench/workloads"
SLOW_SECONDS = 3  # a tool slower than this is run once

# The tests' writers of recordings make the benchmarks' synthetic inputs too.
sys.path.insert(0, str(ROOT / "tests"))

Command = Sequence[object]
Part = TypeVar("Part", bound=Callable[..., object])


def parser(description: str | None) -> argparse.ArgumentParser:
    """The options that bench/run gives to every benchmark."""
    options = argparse.ArgumentParser(description=description)
    options.add_argument(
        "--unspool", type=lambda p: Path(p).resolve(), default=ROOT / "build/unspool"
    )
    options.add_argument(
        "--folder",
        type=made_folder,
        default=str(ROOT / "build/bench"),
        help="where inputs are kept",
    )
    options.add_argument("--runs", type=int, default=5)
    return options


def parse_with_parts(
    options: argparse.ArgumentParser, *parts: Part
) -> tuple[argparse.Namespace, list[Part]]:
    """Adds --only, and gives the arguments and the parts of a benchmark that they choose."""
    options.add_argument("--only", choices=[part.__name__ for part in parts])
    arguments = options.parse_args()
    return arguments, [part for part in parts if arguments.only in (None, part.__name__)]


def made_folder(path: str) -> Path:
    Path(path).mkdir(parents=True, exist_ok=True)
    return Path(path).resolve()


def run(*command: object, cwd: Path | None = None) -> str:
    return subprocess.run(
        [*map(str, command)], cwd=cwd, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def _templates(folder: Path, name: str, *flags: str) -> Path:
    if not (folder / name).exists():
        run(
            "g++",
            "-std=c++17",
            "-O2",
            "-g",
            "-pthread",
            *flags,
            WORKLOADS / "templates.cc",
            "-o",
            folder / name,
        )
    return folder / name


def _perf_options(folder: Path, name: str, seconds: int) -> Command:
    dwarf = ["--call-graph", "dwarf,16384", "--"]
    if name == "templates":
        return ["-F", 4000, *dwarf, _templates(folder, name), seconds]
    if name == "pointers":
        return [
            "-F",
            50000,
            "-g",
            "--",
            _templates(folder, name, "-fno-omit-frame-pointer"),
            seconds,
        ]
    if name == "interpreter":
        python = run("python3", "-c", "import sys; print(sys.executable)").strip()
        return ["-F", 8000, *dwarf, python, WORKLOADS / "interpreter.py", seconds]
    (folder / "empty.c").write_text("int main(void) { return 0; }\n")
    step = "cc -O2 empty.c -o empty && ./empty && ls -l /usr/lib | sort | gzip | wc -c"
    return ["-F", 8000, *dwarf, "bash", "-c", f"while ((SECONDS < {seconds})); do {step}; done"]


DWARF_WORKLOADS = ["templates", "interpreter", "processes"]
ALL_WORKLOADS = [*DWARF_WORKLOADS, "pointers"]


def workload(folder: Path, name: str, seconds: int = 8) -> Path:
    """The recording of that name, made with perf if it is not there yet. Each takes up to 1 GB."""
    path = folder / f"{name}.data"
    if not path.exists():
        perf = "perf record -q -N -m 16M -e cpu-clock -o unfinished".split()
        run(*perf, *_perf_options(folder, name, seconds), cwd=folder)
        (folder / "unfinished").rename(path)
    return path


@dataclasses.dataclass
class Cost:
    seconds: float
    megabytes: float


def cost_of(command: Command, stdin: Path | None = None) -> Cost:
    """Of the whole process, with no cache from an earlier run and no debuginfod."""
    with tempfile.TemporaryDirectory() as cache, open(stdin or os.devnull) as source:
        env = {**os.environ, "XDG_CACHE_HOME": cache, "DEBUGINFOD_URLS": ""}
        # time(1) stands between, since a child's peak memory starts from its parent's.
        timed = ["time", "-f", "%M", "-o", f"{cache}/peak", *map(str, command)]
        start = time.perf_counter()
        subprocess.run(
            timed,
            env=env,
            stdin=source,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            check=True,
        )
        return Cost(time.perf_counter() - start, int(Path(cache, "peak").read_text()) / 1024)


def compare(
    commands: Mapping[str, Command], runs: int, stdin: Path | None = None
) -> dict[str, Cost]:
    """The median time and the peak memory of each. They take turns, and so share any drift."""
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    for _ in range(runs):
        for name, so_far in costs.items():
            if not so_far or so_far[0].seconds < SLOW_SECONDS:
                so_far.append(cost_of(commands[name], stdin))
    return {
        name: Cost(
            statistics.median(cost.seconds for cost in each), max(cost.megabytes for cost in each)
        )
        for name, each in costs.items()
    }


def evict(path: Path) -> Path:
    with path.open() as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return path


def warm(path: Path) -> Path:
    """Reads a file into the page cache anew: left-over small pages are slower to map."""
    cost_of(["cat", evict(path)])
    return path


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_heading(*titles: str) -> None:
    print()
    print_row(*titles)
    print_row(*("---" for _ in titles))
