"""Makes the first inputs of each fuzz target out of the files that the tests generate."""

import gzip
import hashlib
import lzma
import re
import struct
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

LARGEST_SEED = 64 * 1024
PACKED_PREFACE = b"UNSPOOL\0\1\0\0\0"

# As dwarf.c has them.
PART_MARK = b"\xffPART"
PROGRAM, SUPPLEMENT, PACKAGE, SPLIT = 0x00, 0x10, 0x20, 0x30
PARTS = """debug_info debug_abbrev debug_aranges debug_str debug_str_offsets debug_addr debug_ranges
debug_rnglists debug_line debug_line_str debug_cu_index eh_frame eh_frame_hdr debug_frame""".split()
LAYOUT = len(PARTS)


@dataclass
class Section:
    address: int = 0
    data: bytes = b""


def sections_of(path: Path) -> dict[str, Section]:
    """The sections of a little-endian ELF file, by their names without the first dot."""
    data = path.read_bytes() if path.is_file() and path.stat().st_size <= 4 * LARGEST_SEED else b""
    if data[:6] not in (b"\x7fELF\1\1", b"\x7fELF\2\1"):
        return {}
    header, row = ("<32xI10xHHH", "<I8xIII") if data[4] == 1 else ("<40xQ10xHHH", "<I12xQQQ")
    try:
        start, row_size, count, names = struct.unpack_from(header, data)
        rows = [struct.unpack_from(row, data, start + i * row_size) for i in range(count)]
        strings = data[rows[names][2] :].decode("latin-1")
    except (struct.error, IndexError, OverflowError):  # the tests damage some files on purpose
        return {}
    return {
        strings[name + 1 :].partition("\0")[0]: Section(address, data[offset : offset + size])
        for name, address, offset, size in rows
    }


def parts_of(sections: dict[str, Section], file: int) -> bytes:
    suffix = ".dwo" if file in (PACKAGE, SPLIT) else ""
    found = [sections.get(name + suffix) or sections.get(name) for name in PARTS]
    return b"".join(PART_MARK + bytes([file | n]) + s.data for n, s in enumerate(found) if s)


def dwarf_parts(path: Path, data: bytes) -> bytes:
    """A program's DWARF and CFI, with its dwz file, its package and one of its .dwo files."""
    sections = sections_of(path)
    text, frames, header = (sections.get(name, Section()) for name in ["text", *PARTS[11:13]])
    if not text.address:
        return b""
    words = text.address, len(text.data), frames.address, header.address, data[4] == 1, False
    seed = struct.pack("<B6Q", LAYOUT, *words) + parts_of(sections, PROGRAM)
    if "gnu_debugaltlink" in sections or "debug_sup" in sections:
        seed += parts_of(sections_of(path.with_name("common")), SUPPLEMENT)
    seed += parts_of(sections_of(path.with_name(path.name + ".dwp")), PACKAGE)
    return seed + parts_of(sections_of(min(path.parent.glob("*.dwo"), default=path.parent)), SPLIT)


def raw_zstd(data: bytes) -> bytes:
    return b"\x28\xb5\x2f\xfd\0\x58" + (len(data) << 3 | 1).to_bytes(3, "little") + data


def with_plain_section(path: Path, packed: bytes) -> bytes:
    """Stores a packed file's section as one raw zstd block, so that changes reach its entries."""
    if packed[:8] != b"PERFILE2" or PACKED_PREFACE not in packed:
        return b""
    at = packed.rindex(PACKED_PREFACE)
    start, place = at + len(PACKED_PREFACE), struct.pack("<QQ", at, len(packed) - at)
    plain = subprocess.run(["zstd", "-dc"], input=packed[start:], capture_output=True).stdout
    if len(plain) > LARGEST_SEED:
        return b""
    frame = raw_zstd(plain)
    return packed[:start].replace(place, struct.pack("<QQ", at, start - at + len(frame))) + frame


def tracepoint_description(_: Path, data: bytes) -> bytes:
    """The first description in a recording, and a record whose dynamic fields are all empty."""
    found = re.search(rb"name: \w+\nID: [^\0]*?\nprint fmt: [^\0\n]*", data)
    return found[0] + bytes(257) if found else b""


def python_memory(_: Path, data: bytes) -> bytes:
    """One frame of CPython 3.11 and its code object, with some of the file for a table of lines."""
    frame = struct.pack("<BBHBHBB", 2, 1, 512, 8, 190, 0, 0) + struct.pack("<6xB", 16)
    code = struct.pack("<72xQ32xQ8xQQ", 1, 768, 768, 1024)
    name = struct.pack("<16xQ8xQ8x4s", 4, 0x64, b"main")
    lines = struct.pack("<16xQ8x64s", 64, data[:64])
    seed = frame.ljust(512, b"\0") + b"".join(x.ljust(256, b"\0") for x in (code, name, lines))
    return seed if len(data) < 4096 else b""


def heap_ring(_: Path, data: bytes) -> bytes:
    """A record of each kind, with a line of /proc/self/maps or the start of the file in it."""
    line = b"400000-401000 r-xp 00001000 08:01 12 /bin/app".ljust(48, b"\0")
    payloads = [line if kind == 4 else data[:48].ljust(48, b"\0") for kind in range(11)]
    records = (struct.pack("<4I4Q", n, 96, 7, 7, n, 64, 8, 2) + p for n, p in enumerate(payloads))
    return b"".join(records) if len(data) < 256 else b""


def names(path: Path, data: bytes) -> bytes:
    """A file that names code, or the longest of a binary's mangled names."""
    if path.name.endswith((".map", ".dump", "kallsyms")):
        return data
    mangled = re.findall(rb"(?<=\0)(?:_[ZRD]|caml|__\w+_MOD_)[\w.$]+", data)
    return max(mangled, key=len, default=b"") if data.startswith(b"\x7fELF") else b""


def folded(path: Path, data: bytes) -> bytes:
    """Some are compressed, for the sake of the code that expands any recording."""
    if not path.name.endswith((".folded", "stacks.txt")):
        return b""
    forms = [gzip.compress(data, 0), lzma.compress(data, preset=0), raw_zstd(data), *[data] * 5]
    return forms[len(data) % len(forms)]


# Gives a target's seed for a file and its contents, or nothing.
Maker = Callable[[Path, bytes], bytes]


def files_like(magics: tuple[bytes, ...] = (), endings: tuple[str, ...] = ()) -> Maker:
    return lambda path, data: (
        data if data.startswith(magics) or path.name.endswith(endings) else b""
    )


def json_with(key: bytes) -> Maker:
    return lambda _, data: data if data.startswith(b"{") and b'"%s"' % key in data else b""


MAKERS: dict[str, Maker] = {
    "perf": files_like((b"PERFILE2", b"2ELIFREP")),
    "packed": with_plain_section,
    "sysprof": files_like((b"\x5e\x97\xca\xfd", b"\xfd\xca\x97\x5e")),
    "pmclog": files_like((b"LCMP", b"PMCL"), (".pmc",)),
    "pprof": files_like(endings=(".pb",)),
    "folded": folded,
    "perf_script": files_like(endings=(".perf",)),
    "firefox": json_with(b"preprocessedProfileVersion"),
    "speedscope": json_with(b"profiles"),
    "cpuprofile": json_with(b"callFrame"),
    "trace": files_like(endings=(".pt", ".ktrace", "log.txt", "ids.txt")),
    "python": python_memory,
    "tracepoint": tracepoint_description,
    "binary": files_like((b"\x7fELF",)),
    "dwarf": dwarf_parts,
    "unwind": files_like((b"\x7fELF",)),
    "jvm": files_like(endings=(".class",)),
    "names": names,
    "heap": heap_ring,
    "v8": files_like(endings=(".js", ".data")),
}


def collect(test_files: Path, corpus: Path) -> None:
    """Fills a folder of `corpus` for each target."""
    for name in MAKERS:
        (corpus / name).mkdir(parents=True, exist_ok=True)
    for path in test_files.rglob("*"):
        if path.is_symlink() or not path.is_file() or path.stat().st_size > 4 * LARGEST_SEED:
            continue
        # Damaged copies of other people's recordings must not end up among the regressions.
        if "real_recordings" in str(path):
            continue
        data = path.read_bytes()
        for name, make_seed in MAKERS.items():
            seed = make_seed(path, data)
            if 0 < len(seed) <= LARGEST_SEED:
                (corpus / name / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
