"""Writes jitdump files."""

import struct

LOAD, MOVE, LINES, CLOSE, RULES = range(5)


class JitDump:
    def __init__(self, opened=0, flags=0, order="<", padding=0, machine=62):
        self.order = order
        self.parts = [self.pack("6IQQ", 0x4A695444, 1, 40, machine, padding, 7, opened, flags)]
        self.count = 0

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def record(self, kind, time, body=b""):
        self.parts.append(self.pack("IIQ", kind, 16 + len(body), time) + body)

    def load(self, time, address, size, name, code=None):
        """Gives the code's number."""
        self.count += 1
        body = self.pack("IIQQQQ", 7, 7, address, address, size, self.count)
        self.record(
            LOAD, time, body + name.encode() + b"\0" + (bytes(size) if code is None else code)
        )
        return self.count

    def move(self, time, number, old, new, size):
        self.record(MOVE, time, self.pack("II5Q", 7, 7, new, old, new, size, number))

    def lines(self, time, address, *entries):
        """Each entry is an address, a line, and a file's name as bytes."""
        body = self.pack("QQ", address, len(entries))
        body += b"".join(self.pack("QII", at, line, 0) + file + b"\0" for at, line, file in entries)
        self.record(LINES, time, body)

    def write(self, path):
        path.write_bytes(b"".join(self.parts))
        return path
