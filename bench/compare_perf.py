"""Sorts every difference between the stacks of `perf script` and of unspool into classes."""

import collections
import functools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import harness
import stacks
from stacks import Frame, Stack

UNKNOWN = "[unknown]"
SAME = "the same"


def is_kernel(frame: Frame) -> bool:
    return frame.address >> 63 == 1 and frame.path != UNKNOWN


@functools.cache
def covered(path: str) -> list[range]:
    listing = harness.run("readelf", "-wN", "--debug-dump=frames", path)
    return [range(int(a, 16), int(b, 16)) for a, b in re.findall(r"pc=(\w+)\.\.(\w+)", listing)]


@functools.cache
def address_of(frame: Frame) -> int:
    """`script` prints offsets in the file."""
    segments = re.findall(r"LOAD +(\w+) (\w+)", harness.run("readelf", "-lW", frame.path))
    offset, start = max(
        (int(o, 16), int(a, 16)) for o, a in segments if int(o, 16) <= frame.address
    )
    return frame.address - offset + start


def has_tables(frame: Frame) -> bool:
    return not Path(frame.path).is_file() or any(
        address_of(frame) in r for r in covered(frame.path)
    )


@functools.cache
def is_in_epilogue(frame: Frame) -> bool:
    """Whether the function is left before it makes another call or branch."""
    if not Path(frame.path).is_file():
        return False
    span = f"--start-address={address_of(frame)}", f"--stop-address={address_of(frame) + 64}"
    code = harness.run("objdump", "-d", "--no-show-raw-insn", *span, frame.path)
    transfer = re.search(r"\t(?:notrack |bnd )?(ret|call|j\w+)", code)
    return transfer is not None and transfer[1] in ("ret", "jmp")


def class_of_stacks(theirs: Stack, ours: Stack) -> str:
    their_places, our_places = stacks.places(theirs), stacks.places(ours)
    shared = 0
    while shared < min(len(their_places), len(our_places)):
        if their_places[shared] != our_places[shared]:
            break
        shared += 1
    their_rest, our_rest = theirs[shared:], ours[shared : len(our_places)]
    if not their_rest and not our_rest:
        return SAME
    if not our_rest and all(frame.path == UNKNOWN for frame in their_rest):
        return "perf adds an address that is in no map"
    if any(frame.path != UNKNOWN for frame in their_rest):
        return "UNEXPLAINED"
    if all(map(is_kernel, ours[:shared])):
        return "perf has no user frames"
    sampled = next(frame for frame in ours if not is_kernel(frame))
    if not has_tables(ours[shared - 1]):
        return "perf stops in code that has no unwind tables"
    if len(our_rest) == 1:
        return "perf does not read the last word of a dump"
    if is_in_epilogue(sampled):
        return "perf loses a register that an epilogue has popped"
    return "UNEXPLAINED"


@functools.cache
def aliases(path: str) -> dict[str, set[str]]:
    """The addresses of each name, by binutils, in the file and its debug file."""
    found = collections.defaultdict(set)
    if path == "[kernel.kallsyms]":
        lines = Path("/proc/kallsyms").read_text().splitlines()
    else:
        number = re.search(r"Build ID: (..)(\w+)", harness.run("readelf", "-n", path))
        debug = Path(f"/usr/lib/debug/.build-id/{number[1]}/{number[2]}.debug" if number else path)
        lines = harness.run("nm", "--quiet", debug if debug.exists() else path).splitlines()
        lines += harness.run("nm", "--quiet", "-D", path).splitlines()
    for fields in map(str.split, lines):
        if len(fields) >= 3:
            found[fields[2].split("@")[0]].add(fields[0])
    return found


def class_of_names(theirs: Frame, ours: Frame) -> str:
    their_name, our_name = (frame.name.split("@")[0] for frame in (theirs, ours))
    if their_name == our_name:
        return SAME
    if ours.name.endswith("@plt"):
        return "a PLT stub that perf does not name, or names otherwise"
    if their_name == UNKNOWN:
        return f"perf has no name in {Path(ours.path).name}"
    if their_name == f"__vdso_{our_name}":
        return "another name for the same address"
    if Path(ours.path).is_file() or is_kernel(ours):
        if aliases(ours.path)[their_name] & aliases(ours.path)[our_name]:
            return "another name for the same address"
    return "UNEXPLAINED"


def print_classes(
    title: str, classes: Mapping[str, Sequence[object]], shows_examples: bool
) -> None:
    harness.print_heading("Difference", title)
    for name, members in sorted(classes.items(), key=lambda item: -len(item[1])):
        harness.print_row(name, f"{len(members):,}")
        if name != SAME and (shows_examples or name == "UNEXPLAINED"):
            print(*members[:3], sep="\n")


def compare(unspool: Path, recording: Path, shows_examples: bool) -> None:
    theirs, ours = stacks.read("perf", recording), stacks.read(unspool, recording)
    assert theirs.keys() == ours.keys(), "the samples differ"
    by_stack, by_name = collections.defaultdict(list), collections.defaultdict(list)
    pairs = set()
    for key, stack in ours.items():
        by_stack[class_of_stacks(theirs[key], stack)].append((key, theirs[key], stack))
        pairs |= {(a, b) for a, b in zip(theirs[key], stack) if a[:2] == b[:2]}
    for pair in sorted(pairs):
        by_name[class_of_names(*pair)].append(pair)

    whole = sum(map(stacks.is_whole, ours.values())) / len(ours)
    print(f"\n{recording.stem}: {len(ours):,} samples, of which {whole:.2%} reach the entry point")
    print_classes("Stacks", by_stack, shows_examples)
    print_classes("Distinct frames", by_name, shows_examples)


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument(
        "names", nargs="*", default=["templates", "interpreter"], metavar="WORKLOAD"
    )
    parser.add_argument("--examples", action="store_true", help="show a few of each class")
    options = parser.parse_args()
    for name in options.names:
        compare(options.unspool, harness.workload(options.folder, name), options.examples)


if __name__ == "__main__":
    main()
