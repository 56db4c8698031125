"""Writes FreeBSD hwpmc logs.

    log = Log()
    log.allocate()
    log.exec(7, program, bias=0x200000)
    log.sample(7, [0x201234, 0x201400])
    log.write(folder / "app.pmc")

Records that are given no `tsc` get one that rises. Gaps hold junk, as they do in real logs.
"""

import struct

CLOSELOG, DROPNOTIFY, INITIALIZE, PCSAMPLE, PMCALLOCATE, PMCATTACH, PMCDETACH = range(1, 8)
PROCCSW, PROCEXEC, PROCEXIT, PROCFORK, SYSEXIT, USERDATA, MAP_IN, MAP_OUT = range(8, 16)
CALLCHAIN, PMCALLOCATEDYN, THR_CREATE, THR_EXIT, PROC_CREATE = range(16, 21)
VERSIONS = {3: 0x03010000, 9: 0x09030000, 10: 0x0A000000}
CALLCHAINS, USER_STACKS, TABLE_INDEX = 0x80, 0x100, 0x200
IBS_FETCH, IBS_OP = 2, 3
KERNEL_PID = 0xFFFFFFFF
INTEL, POWERPC, ARMV7, ARMV8 = 0x8E, 0x300, 0x500, 0x600
PMC = 0x711
START_SECONDS = 1_700_000_000
FREQUENCY = 2 * 10**9
JUNK = b"\xa5"


def field(text, size):
    return (text.encode() + b"\0").ljust(size, JUNK)[:size]


class Log:
    def __init__(self, abi=10, width=8, big_endian=False, cpu=INTEL, cpuid="", version=None):
        self.abi, self.width = abi, width
        self.order = ">" if big_endian else "<"
        self.file_header = b""
        self.records = []
        self.now = 0
        body = self.pack("II", version or VERSIONS[abi], cpu)
        if abi != 3:
            body += self.pair(FREQUENCY if cpu < 0x200 else 0)
            body += self.pack("II" if width == 4 and cpu < 0x200 else "QQ", START_SECONDS, 0)
            body += field(cpuid, 64)
        self.record(INITIALIZE, body, tsc=0)

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def pair(self, value):
        return self.pack("II", value & 0xFFFFFFFF, value >> 32)

    def addresses(self, *values):
        return b"".join(self.pair(v) if self.width == 8 else self.pack("I", v) for v in values)

    def gap(self):
        return b"" if self.abi == 3 else JUNK * 4

    def record(self, kind, body=b"", path=None, tsc=None):
        self.now += 2000
        tsc = self.now if tsc is None else tsc
        body += b"" if path is None else str(path).encode() + b"\0"
        body += JUNK * (-len(body) % 4)
        if self.abi == 3:
            kind -= kind <= INITIALIZE
            time = self.pack("II", START_SECONDS + tsc // FREQUENCY, tsc // 2 % 10**9 % 2**28)
        else:
            time = JUNK * 4 + self.pack("Q", tsc)
        size = 4 + len(time) + len(body)
        self.records.append(self.pack("I", 0xEE << 24 | kind << 16 | size) + time + body)

    def allocate(self, pmc=PMC, event=0x6A, rate=1, flags=CALLCHAINS, name=None, **when):
        body = self.pack("III", pmc, event, flags)
        body += b"" if self.abi == 3 else self.gap() + self.pair(rate)
        body += field(name, 64 if self.abi == 3 else 56) if name else b""
        self.record(PMCALLOCATEDYN if name else PMCALLOCATE, body, **when)

    def attach(self, pid, path, pmc=PMC):
        self.record(PMCATTACH, self.pack("II", pmc, pid), path)

    def sample(self, pid, chain, user=True, tid=None, cpu=0, pmc=PMC, parts=(), **when):
        """`parts` are pairs of a type and its 64-bit registers."""
        ids = [pid] if self.abi == 3 else [pid, tid or 100000 + pid]
        body = self.pack(f"{len(ids) + 2}I", *ids, pmc, cpu << 16 | bool(parts) << 1 | user)
        if parts:
            listed = [n for kind, values in parts for n in (kind, len(values) * 8 // self.width)]
            body += bytes(listed).ljust(8, b"\0")
            body += b"".join(self.pair(value) for _, values in parts for value in values)
        self.record(CALLCHAIN, body + self.addresses(*chain), **when)

    def exec(self, pid, path, bias=0, linker=None, entry=0, **when):
        """ABI 10 has `bias` and `linker`, and the others have `entry`."""
        if self.abi == 3:
            body = self.pack("I", pid) + self.addresses(entry) + self.pack("I", 0xFFFFFFFF)
        else:
            addresses = [entry] if self.abi == 9 else [bias if linker is None else linker, bias]
            body = self.pack("II", pid, 0xFFFFFFFF) + self.addresses(*addresses)
        self.record(PROCEXEC, body, path, **when)

    def map(self, pid, start, path, page_shift=0, **when):
        shift = self.pack("I", page_shift) if self.abi == 10 else self.gap()
        self.record(MAP_IN, self.pack("I", pid) + shift + self.addresses(start), path, **when)

    def unmap(self, pid, start, end, **when):
        self.record(MAP_OUT, self.pack("I", pid) + self.gap() + self.addresses(start, end), **when)

    def fork(self, parent, child, **when):
        self.record(PROCFORK, self.pack("II", parent, child), **when)

    def exit(self, pid, **when):
        self.record(SYSEXIT, self.pack("I", pid) + self.gap(), **when)

    def process(self, pid, name, **when):
        self.record(PROC_CREATE, self.pack("II", pid, 0) + field(name, 20), **when)

    def thread(self, pid, tid, name, **when):
        self.record(THR_CREATE, self.pack("III", tid, pid, 0) + JUNK * 4 + field(name, 20), **when)

    def set_file_header(self, *infos, arch=1, version=0):
        """Makes it a file of `pmc record`. `infos` are pairs of a type and its payload."""
        self.file_header = self.pack("IHH", 0x504D434C, version, arch)
        for kind, payload in [*infos, (0, b"")]:
            self.file_header += self.pack("BBH", kind, 0xA5, len(payload)) + JUNK * 4 + payload

    def bytes(self):
        return self.file_header + b"".join(self.records)

    def write(self, path):
        path.write_bytes(self.bytes())
        return path
