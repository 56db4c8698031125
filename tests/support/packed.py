"""Takes packed files apart and puts them together again, going by docs/packed-format.md alone."""

import base64
import re
import struct
import subprocess
import zlib

from support import programs

FEATURE = 250
PREFACE = b"UNSPOOL\0"
STRING, FACT, OUTCOME, FRAME, MARKER, NAMES, STACK, EVENT = 1, 3, 7, 8, 9, 10, 11, 13
COUNTER, DAMAGE, BLIND_SPOT = 4, 15, 16

# What a packed file has to answer as its original does.
FEW_QUESTIONS = [
    ["export", "-f", "folded"],
    ["script"],
    ["report", "--json", "--sort", "srcline,dso,pid,tid,cpu,comm,symbol_daddr"],
]
QUESTIONS = [
    *FEW_QUESTIONS,
    ["export", "-f", "folded", "--no-inline", "--no-demangle", "--weight", "samples"],
    ["report", "--no-inline", "--sort", "srcline"],
    ["report", "--tree"],
    ["report", "--user", "--time", "+0.01,+0.1"],
    ["report", "--kernel"],
    ["report", "--dso", "libc.so.6"],
    ["doctor"],
    *(["export", "-f", name] for name in ["pprof", "callgrind", "svg"]),
]


def _slot(data):
    """Where the table of features says where our section is."""
    start, size = struct.unpack_from("<QQ", data, 40)
    bits = int.from_bytes(data[72:104], "little")
    assert bits >> FEATURE & 1
    return start + size + 16 * bin(bits & (2**FEATURE - 1)).count("1")


def section(data):
    offset, size = struct.unpack_from("<QQ", data, _slot(data))
    return data[offset : offset + size]


def with_section(data, new):
    slot = _slot(data)
    return data[:slot] + struct.pack("<QQ", len(data), len(new)) + data[slot + 16 :] + new


def zstd(data, *options):
    programs.need("zstd")
    return subprocess.run(["zstd", *options], input=data, capture_output=True, check=True).stdout


def number(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + number(value >> 7)


def _take_number(data, at):
    value = data[at] & 127
    if data[at] < 128:
        return value, at + 1
    rest, at = _take_number(data, at + 1)
    return value | rest << 7, at


def entries(data):
    """The kind and the body of each."""
    assert section(data).startswith(PREFACE)
    body, at, found = zstd(section(data)[12:], "-d"), 0, []
    while at < len(body):
        kind, at = _take_number(body, at)
        size, at = _take_number(body, at)
        found.append((kind, body[at : at + size]))
        at += size
    return found


def with_entries(data, new):
    body = b"".join(number(kind) + number(len(fields)) + fields for kind, fields in new)
    return with_section(data, section(data)[:12] + zstd(body))


def strings(data):
    """In the order that numbers them, from 1."""
    return [body[:-1].decode() for kind, body in entries(data) if kind == STRING]


def with_word(data, old, new):
    changed = entries(data)
    changed[changed.index((STRING, old.encode() + b"\0"))] = (STRING, new.encode() + b"\0")
    return with_entries(data, changed)


def records(data):
    """The type and the size of each record in the data section."""
    at, size = struct.unpack_from("<QQ", data, 40)
    end, found = at + size, []
    while at < end:
        kind, _, size = struct.unpack_from("<IHH", data, at)
        found.append((kind, size))
        at += size
    return found


def expanded(data):
    """All that can be read in a packed file or an export, whatever it is compressed with."""
    programs.need("zstd")
    parts = [data]
    if data.startswith(b"\x1f\x8b"):
        parts.append(zlib.decompress(data, 31))
    for text in re.findall(rb"H4sI[A-Za-z0-9+/\s]{40,}", data):
        parts.append(zlib.decompressobj(31).decompress(base64.b64decode(text + b"==")))
    for frame in re.finditer(rb"\x28\xb5\x2f\xfd", data):
        rest = data[frame.start() :]
        parts.append(subprocess.run(["zstd", "-dcf"], input=rest, capture_output=True).stdout)
    return b"".join(parts)


def unfinished(data):
    """What a recorder would have left, had it been killed just before it finished."""
    start, size = struct.unpack_from("<QQ", data, 40)
    bits = (1 << FEATURE).to_bytes(32, "little")
    return data[:48] + bytes(8) + data[56:72] + bits + data[104 : start + size]
