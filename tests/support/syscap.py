"""Writes and reads Sysprof captures.

    capture = Capture()
    capture.process(7, "app")
    at = capture.map_program(program, pid=7)
    capture.sample(7, [USER, at["leaf"], at["main"] + 1])
    capture.write(folder / "app.syscap")

Frames that are given no time get one that rises. Padding holds junk, as it does in real captures.
"""

import collections
import gzip
import struct

from support import programs

TIMESTAMP, SAMPLE, MAP, PROCESS, FORK, EXIT, JITMAP, CTRDEF, CTRSET, MARK = range(1, 11)
METADATA, LOG, FILE_CHUNK, ALLOCATION, OVERLAY, TRACE, DBUS_MESSAGE, STACK_USER = range(11, 19)
HYPERVISOR, KERNEL, USER, GUEST_KERNEL, GUEST_USER = (
    2**64 - n for n in (32, 128, 512, 2176, 2560)
)
JIT = 0xE0000000 << 32
HEADER_SIZE = 256
JUNK = b"\xa5"

Frame = collections.namedtuple("Frame", "type cpu pid time body")
Sample = collections.namedtuple("Sample", "cpu pid time tid addresses")


def string(text):
    return (text if isinstance(text, bytes) else str(text).encode()) + b"\0"


def field(text, size):
    return string(text).ljust(size, JUNK)[:size]


class Capture:
    def __init__(self, big_endian=False):
        self.order = ">" if big_endian else "<"
        self.first_bit = 0x80 if big_endian else 0x01
        self.frames = []
        self.now = 10**9
        self.is_finished = True

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def words(self, values):
        return self.pack(f"{len(values)}Q", *values)

    def header(self, index=0):
        start = b"\x5e\x97\xca\xfd\x01" + bytes([self.order == "<", 0, 0])
        end = self.now if self.is_finished else 0
        start += b"2024-05-06T07:08:09Z".ljust(64, b"\0") + self.pack("qqQ", 10**9, end, index)
        return start.ljust(HEADER_SIZE, b"\0")

    def frame(self, kind, body=b"", pid=-1, time=None, cpu=-1):
        self.now += 1000
        body += JUNK * (-len(body) % 8)
        time = self.now if time is None else time
        self.frames.append(self.pack("HhiqB7x", 24 + len(body), cpu, pid, time, kind) + body)

    def sample(self, pid, addresses, tid=None, kind=SAMPLE, flag=False, **where):
        head = self.pack("HBBi", len(addresses), flag * self.first_bit, 0xA5, tid or pid)
        self.frame(kind, head + self.words(addresses), pid, **where)

    def stack(self, pid, stack, registers, tid=None, abi=2, **where):
        body = self.pack("Qi4x", len(stack), tid or pid) + stack
        body += self.pack("II", len(registers), abi) + self.words(registers)
        self.frame(STACK_USER, body, pid, **where)

    def map(self, pid, start, end, offset, path, inode=0, build_id=None, **where):
        body = self.words([start, end, offset, inode]) + string(path)
        self.frame(MAP, body + (string("@" + build_id.hex()) if build_id else b""), pid, **where)

    def map_program(self, program, pid, base=0x5500_0000_0000, path=None, **options):
        """Maps its code, and gives the run-time address of each symbol."""
        for segment in programs.segments(program):
            if segment.is_code:
                start, into = base + segment.address, segment.address % 4096
                end = start + segment.size + -(start + segment.size) % 4096
                self.map(pid, start - into, end, segment.offset - into, path or program, **options)
        return {name: base + symbol.address for name, symbol in programs.symbols(program).items()}

    def process(self, pid, command, **where):
        self.frame(PROCESS, string(command), pid, **where)

    def fork(self, parent, child, **where):
        self.frame(FORK, self.pack("i", child), parent, **where)

    def exit(self, pid, **where):
        self.frame(EXIT, b"", pid, **where)

    def jit_map(self, names, **where):
        entries = b"".join(self.pack("Q", key) + string(name) for key, name in names.items())
        self.frame(JITMAP, self.pack("I", len(names)) + entries, **where)

    def value(self, value):
        return self.pack("d" if isinstance(value, float) else "q", value)

    def define_counter(self, number, category, name, value, description="", **where):
        body = field(category, 32) + field(name, 32) + field(description, 52)
        body += number.to_bytes(3, "little" if self.order == "<" else "big")
        body += bytes([isinstance(value, float)]) + self.value(value)
        self.frame(CTRDEF, self.pack("H6x", 1) + body, **where)

    def set_counters(self, values, **where):
        items = list(values.items())
        groups = [items[i : i + 8] for i in range(0, len(items), 8)]
        body = self.pack("H6x", len(groups))
        for group in groups:
            body += b"".join(self.pack("I", number) for number, _ in group).ljust(32, b"\0")
            body += b"".join(self.value(value) for _, value in group).ljust(64, JUNK)
        self.frame(CTRSET, body, **where)

    def mark(self, group, name, message="", duration=0, **where):
        body = self.pack("q", duration) + field(group, 24) + field(name, 40) + string(message)
        self.frame(MARK, body, **where)

    def metadata(self, key, value):
        self.frame(METADATA, field(key, 40) + string(value))

    def log(self, domain, message, level=16, **where):
        self.frame(LOG, self.pack("H6x", level) + field(domain, 32) + string(message), **where)

    def dbus(self, message, bus=1, **where):
        bits = bus << 14 if self.order == ">" else bus
        self.frame(DBUS_MESSAGE, self.pack("HH", bits, len(message)) + message, **where)

    def chunk(self, path, data, is_last, pid=-1):
        head = self.pack("BBH", is_last * self.first_bit, 0xA5, len(data))
        self.frame(FILE_CHUNK, head + field(path, 256) + data, pid)

    def file(self, path, data, chunk_size=4096):
        """A path that ends in .gz gets its data compressed."""
        data = data if isinstance(data, bytes) else data.encode()
        data = gzip.compress(data) if path.endswith(".gz") else data
        for start in range(0, len(data), chunk_size):
            self.chunk(path, data[start : start + chunk_size], False)
        self.chunk(path, b"", True)

    def symbols(self, records, path="__symbols__.gz"):
        """Each record is (pid, begin, end, name), and may have a tag too."""
        table, strings = b"", b""
        for pid, begin, end, *texts in sorted(records):
            offsets = [0, 0]
            for i, text in enumerate(texts):
                offsets[i] = 32 * (len(records) + 1) + len(strings)
                strings += string(text)
            table += self.pack("QQiII4x", begin, end, pid, *offsets)
        self.file(path, table + bytes(32) + strings)

    def allocation(self, pid, pointer, size, addresses=(), tid=None, **where):
        head = self.pack("QqiH2x", pointer, size, tid or pid, len(addresses))
        self.frame(ALLOCATION, head + self.words(addresses), pid, **where)

    def overlay(self, pid, folder, point="/", layer=0):
        folder, point = string(folder), string(point)
        head = self.pack("B3xHH", layer, len(folder) - 1, len(point) - 1)
        self.frame(OVERLAY, head + folder + point, pid)

    def bytes(self):
        return self.header() + b"".join(self.frames)

    def write(self, path):
        path.write_bytes(self.bytes())
        return path


def read_frames(data):
    order = "<" if data[5] else ">"
    offset = HEADER_SIZE
    while offset < len(data):
        size, cpu, pid, time, kind = struct.unpack_from(order + "HhiqB", data, offset)
        assert size >= 24 and size % 8 == 0 and offset + size <= len(data)
        yield Frame(kind, cpu, pid, time, data[offset + 24 : offset + size])
        offset += size


def read_samples(data):
    order = "<" if data[5] else ">"
    for frame in read_frames(data):
        if frame.type == SAMPLE:
            count, tid = struct.unpack_from(order + "H2xi", frame.body)
            addresses = list(struct.unpack(f"{order}{count}Q", frame.body[8:]))
            yield Sample(frame.cpu, frame.pid, frame.time, tid, addresses)
