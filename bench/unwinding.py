"""How often --stitch, and unwinding without tables, give the stack that a whole dump gives."""

import collections
import mmap
import shutil
import struct
import tempfile
from pathlib import Path

import harness
import stacks
from stacks import Stack

SAMPLE = 9
RECORDED_DUMP = 16384
DUMP_SIZES = [2048, 4096, 8192]
TABLES = [".eh_frame", ".eh_frame_hdr"]


def cut_record(record: bytes, dump_size: int) -> bytes:
    """After the dump come its used size, and the data source that perf asks for with stacks."""
    start = len(record) - 16 - RECORDED_DUMP
    if start < 16 or struct.unpack_from("<Q", record, start - 8)[0] != RECORDED_DUMP:
        return record
    used = min(struct.unpack_from("<Q", record, len(record) - 16)[0], dump_size)
    body = record[8 : start - 8] + struct.pack("<Q", dump_size) + record[start : start + dump_size]
    body += struct.pack("<Q", used) + record[-8:]
    return record[:6] + struct.pack("<H", 8 + len(body)) + body


def cut_dumps(source: Path, target: Path, dump_size: int) -> Path:
    """Writes the recording that a smaller dump size would have made."""
    with source.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        start, size = struct.unpack_from("<QQ", data, 40)
        records, at = bytearray(), start
        while at < start + size:
            kind, length = struct.unpack_from("<I2xH", data, at)
            record = data[at : at + length]
            records += cut_record(record, dump_size) if kind == SAMPLE else record
            at += length
        head, features = bytearray(data[:start]), bytearray(data[at:])
    struct.pack_into("<Q", head, 48, len(records))
    for index in range(int.from_bytes(head[72:104], "little").bit_count()):
        offset = struct.unpack_from("<Q", features, 16 * index)[0]
        struct.pack_into("<Q", features, 16 * index, offset - size + len(records))
    target.write_bytes(head + records + features)
    return target


def verdict(stack: Stack, truth: Stack) -> str:
    found, wanted = stacks.places(stack), stacks.places(truth)
    if found != (wanted if stacks.is_whole(stack) else wanted[: len(found)]):
        return "wrong"
    return "right" if stacks.is_whole(stack) else "cut"


def share(part: int, whole: int) -> str:
    return f"{part:,} ({part / whole:.2%})" if whole else "0"


def measure_stitching(unspool: Path, recording: Path, truth: dict[str, Stack]) -> None:
    for dump_size in DUMP_SIZES:
        with tempfile.TemporaryDirectory() as folder:
            path = cut_dumps(recording, Path(folder, "cut.data"), dump_size)
            found = stacks.read(unspool, path, "--stitch")
        counts = collections.Counter(
            verdict(found[key], stack)
            for key, stack in truth.items()
            if not stacks.is_whole(found[key]) or any(f.name == stacks.STITCHED for f in found[key])
        )
        completed = counts["right"] + counts["wrong"]
        harness.print_row(
            recording.stem,
            dump_size,
            share(counts.total(), len(truth)),
            share(completed, counts.total()),
            share(counts["wrong"], completed),
        )


def copy_without_tables(path: str, root: Path) -> None:
    copy = root / path.lstrip("/")
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(path, copy)
    with copy.open("r+b") as file:
        for line in harness.run("objdump", "-h", path).splitlines():
            fields = line.split()
            if len(fields) == 7 and fields[1] in TABLES:
                file.seek(int(fields[5], 16))
                file.write(bytes(int(fields[2], 16)))


def measure_without_tables(unspool: Path, recording: Path, truth: dict[str, Stack]) -> None:
    with tempfile.TemporaryDirectory() as root:
        for path in {frame.path for stack in truth.values() for frame in stack}:
            if Path(path).is_file():
                copy_without_tables(path, Path(root))
        found = stacks.read(unspool, recording, "--sysroot", root)
    counts = collections.Counter(verdict(found[key], stack) for key, stack in truth.items())
    harness.print_row(
        recording.stem, *(share(counts[v], len(truth)) for v in ["right", "cut", "wrong"])
    )


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("names", nargs="*", default=harness.DWARF_WORKLOADS, metavar="WORKLOAD")
    options = parser.parse_args()
    truths = {}
    for path in (harness.workload(options.folder, name) for name in options.names):
        recorded = stacks.read(options.unspool, path)
        truths[path] = {key: stack for key, stack in recorded.items() if stacks.is_whole(stack)}
    harness.print_heading("Recording", "Dump size", "Cut", "Of those, completed", "Of those, wrong")
    for path, truth in truths.items():
        measure_stitching(options.unspool, path, truth)
    harness.print_heading("Without tables", "Right", "Truncated", "Wrong")
    for path, truth in truths.items():
        measure_without_tables(options.unspool, path, truth)


if __name__ == "__main__":
    main()
