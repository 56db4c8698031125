"""Reading each sample's stack from `perf script` or `unspool script`, which print alike."""

import subprocess
from pathlib import Path
from typing import NamedTuple

TRUNCATED, STITCHED = "[truncated]", "[stitched]"


class Frame(NamedTuple):
    address: int
    path: str
    name: str


Stack = list[Frame]


def _frame(line: str) -> Frame:
    address, rest = line.split(None, 1)
    name, _, path = rest.rpartition(" (")
    return Frame(int(address, 16), path.rstrip(")"), name)


def read(tool: object, recording: Path, *options: object) -> dict[str, Stack]:
    """By thread and time; innermost first. Names are the linker's, and inlined calls left out."""
    command = [tool, "script", "--no-inline", "--no-demangle", "--ns", "-F", "tid,time,ip,sym,dso"]
    text = subprocess.run(
        [*map(str, [*command, *options, "-i", recording])], capture_output=True, check=True
    ).stdout.decode(errors="replace")
    known: dict[str, Frame] = {}
    stacks = {}
    for sample in filter(str.strip, text.split("\n\n")):
        heading, *lines = sample.strip("\n").split("\n")
        stacks[" ".join(heading.split())] = [
            known.get(line) or known.setdefault(line, _frame(line)) for line in lines
        ]
    return stacks


def is_whole(stack: Stack) -> bool:
    return bool(stack) and stack[-1].name != TRUNCATED


def places(stack: Stack) -> list[tuple[int, str]]:
    return [frame[:2] for frame in stack if frame.name not in (TRUNCATED, STITCHED)]
