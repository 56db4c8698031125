"""Writes perf.data files, for what no recorder on this machine can produce.

    data = PerfData()
    data.exec(pid=7, name="app")
    at = data.map_program(program, pid=7)
    data.sample(pid=7, chain=[USER, at["leaf"], at["main"] + 1])
    data.write(folder / "perf.data")

Records that are given no time get one that rises.
"""

import dataclasses
import struct

from support import packed, programs

# Record types
MMAP, LOST, COMM, EXIT, FORK, SAMPLE, MMAP2, AUX, ITRACE_START = 1, 2, 3, 4, 7, 9, 10, 11, 12
LOST_SAMPLES, SWITCH, SWITCH_CPU_WIDE, KSYMBOL, CALLCHAIN_DEFERRED = 13, 14, 15, 17, 22
ATTR, EVENT_TYPE, BUILD_ID, FINISHED_ROUND, ID_INDEX = 64, 65, 67, 68, 69
FEATURE, COMPRESSED, FINISHED_INIT, COMPRESSED2 = 80, 81, 82, 83
THROTTLE, UNTHROTTLE = 5, 6

# CPU modes
IN_KERNEL, IN_USER, IN_HYPERVISOR, IN_GUEST_KERNEL, IN_GUEST_USER = 1, 2, 3, 4, 5

# Call chain markers
KERNEL, USER, USER_DEFERRED, GUEST_KERNEL, GUEST_USER = (
    2**64 - n for n in (128, 512, 640, 2176, 2560)
)

# The bits of sample_type, lowest first
FIELDS = """ip tid time addr read callchain id cpu period stream_id raw branch_stack regs_user
stack_user weight data_src identifier transaction regs_intr phys_addr aux cgroup data_page_size
code_page_size""".split()
USUAL_FIELDS = "identifier ip tid time cpu period callchain"
DWARF_FIELDS = USUAL_FIELDS + " regs_user stack_user"

FEATURES = {
    "tracing_data": 1,
    "build_id": 2,
    "hostname": 3,
    "release": 4,
    "arch": 6,
    "event_desc": 12,
}
SAMPLE_ID_ALL = 18


@dataclasses.dataclass
class Event:
    name: str = "cpu-clock"
    fields: str = USUAL_FIELDS
    type: int = 1
    config: int = 0
    period: int = 10**6
    read_format: int = 0
    flag_bits: tuple = (SAMPLE_ID_ALL,)
    branch_type: int = 0
    register_mask: int = 0
    stack_size: int = 0
    max_stack: int = 0
    attr_size: int = 128

    def has(self, field):
        return field in self.fields.split()


def padded(data, to=8):
    return data + bytes(-len(data) % to)


def c_string(text):
    return padded((text if isinstance(text, bytes) else str(text).encode()) + b"\0")


class PerfData:
    def __init__(self, *events, arch="x86_64", big_endian=False, **strings):
        """`strings` are the text features: `hostname` and `release`."""
        self.events = list(events) or [Event()]
        self.order = ">" if big_endian else "<"
        self.records = []
        self.build_ids = []
        self.now = 10**9
        strings = {"hostname": "elsewhere", "arch": arch, **strings}
        self.features = {FEATURES[name]: self.string(text) for name, text in strings.items()}

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def words(self, *values):
        return self.pack(f"{len(values)}Q", *values)

    def string(self, text):
        return self.pack("I", len(c_string(text))) + c_string(text)

    def id_of(self, event):
        return 100 + event

    def encode(self, kind, body=b"", misc=0):
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def record(self, kind, body=b"", misc=0):
        self.records.append(self.encode(kind, body, misc))

    def compress(self, kind=COMPRESSED, piece_size=60000):
        """Replaces the records so far with one compressed stream of them, in pieces."""
        whole, self.records = packed.zstd(b"".join(self.records)), []
        for start in range(0, len(whole), piece_size):
            piece = whole[start : start + piece_size]
            self.record(
                kind, piece if kind == COMPRESSED else self.words(len(piece)) + padded(piece)
            )
        return self

    def _time(self, time):
        self.now = self.now + 1000 if time is None else max(self.now, time)
        return self.now if time is None else time

    def _select(self, event, parts):
        return b"".join(part for field, part in parts.items() if self.events[event].has(field))

    def kernel_record(self, kind, body, misc=IN_USER, pid=-1, tid=None, time=None, cpu=0, event=0):
        """A record with the trailer that says who, when and where."""
        number = self.words(self.id_of(event))
        trailer = {
            "tid": self.pack("ii", pid, pid if tid is None else tid),
            "time": self.words(self._time(time)),
            "id": number,
            "stream_id": number,
            "cpu": self.pack("II", cpu, 0),
            "identifier": number,
        }
        has_trailer = SAMPLE_ID_ALL in self.events[event].flag_bits
        self.record(kind, body + (self._select(event, trailer) if has_trailer else b""), misc)

    def comm(self, pid, name, tid=None, misc=IN_USER, **when):
        body = self.pack("ii", pid, tid or pid) + c_string(name)
        self.kernel_record(COMM, body, misc, pid, tid, **when)

    def exec(self, pid, name, **when):
        self.comm(pid, name, misc=IN_USER | 1 << 13, **when)

    def fork(self, pid, parent, tid=None, parent_tid=None, kind=FORK, misc=0, **when):
        body = self.pack("iiiiQ", pid, parent, tid or pid, parent_tid or parent, self.now)
        self.kernel_record(kind, body, misc, pid, tid, **when)

    def exit(self, pid, tid=None, **when):
        self.fork(pid, pid, tid, kind=EXIT, **when)

    def map(
        self,
        pid,
        path,
        start,
        size,
        offset=0,
        build_id=None,
        inode=(0, 0, 0, 0),
        prot=5,
        mode=IN_USER,
        **when,
    ):
        """`inode` is the device's major and minor, the inode's number and its generation."""
        body = self.pack("ii", pid, pid) + self.words(start, size, offset)
        body += (
            self.pack("B3x20s", len(build_id), build_id) if build_id else self.pack("IIQQ", *inode)
        )
        body += self.pack("II", prot, 2) + c_string(path)
        self.kernel_record(MMAP2, body, mode | (1 << 14 if build_id else 0), pid, **when)

    def map_kernel(self, path, start, size, offset=0, pid=-1, mode=IN_KERNEL, **when):
        body = self.pack("ii", pid, 0) + self.words(start, size, offset) + c_string(path)
        self.kernel_record(MMAP, body, mode, pid, **when)

    def map_program(self, binary, pid, bias=0x555500000000, path=None, **options):
        """Maps the code of a real file as a loader would; gives the addresses of its symbols."""
        for segment in programs.segments(binary):
            slack = segment.address % 4096
            if segment.is_code:
                start, offset = bias + segment.address - slack, segment.offset - slack
                self.map(pid, path or binary, start, segment.size + slack, offset, **options)
        return {name: bias + symbol.address for name, symbol in programs.symbols(binary).items()}

    def switch(self, pid, out, tid=None, preempted=False, **when):
        self.kernel_record(SWITCH, b"", out << 13 | preempted << 14, pid, tid, **when)

    def lost(self, count, **when):
        self.kernel_record(LOST, self.words(self.id_of(0), count), **when)

    def throttle(self, time, stream=None, event=0, kind=THROTTLE, **when):
        """`stream` is the id of the copy of the event that one thread has."""
        body = self.words(time, self.id_of(event), stream or self.id_of(event))
        self.kernel_record(kind, body, time=time, event=event, **when)

    def unthrottle(self, time, **how):
        self.throttle(time, kind=UNTHROTTLE, **how)

    def finish_round(self):
        self.record(FINISHED_ROUND)

    def add_build_id(self, path, build_id, mode=IN_USER, machine=-1):
        body = self.pack("i20sB3x", machine, build_id, len(build_id)) + c_string(path)
        self.build_ids.append(self.encode(BUILD_ID, body, mode | 1 << 15))

    def _stack(self, event, stack):
        size = max(self.events[event].stack_size, len(padded(stack))) if stack else 0
        return self.words(size) + (
            stack.ljust(size, b"\xee") + self.words(len(stack)) if size else b""
        )

    def sample(
        self,
        pid,
        ip=None,
        chain=(),
        tid=None,
        time=None,
        cpu=0,
        period=1,
        mode=IN_USER,
        event=0,
        address=0,
        read=(),
        raw=b"",
        branches=(),
        registers=(),
        abi=2,
        stack=b"",
        simd=(),
    ):
        """`registers` has a value for each bit of the event's mask, `branches` (from, to) pairs."""
        ip = next((at for at in chain if at < 2**64 - 4095), 0) if ip is None else ip
        number, raw = self.words(self.id_of(event)), raw + bytes(-(len(raw) + 4) % 8)
        parts = {
            "identifier": number,
            "ip": self.words(ip),
            "tid": self.pack("ii", pid, pid if tid is None else tid),
            "time": self.words(self._time(time)),
            "addr": self.words(address),
            "id": number,
            "stream_id": number,
            "cpu": self.pack("II", cpu, 0),
            "period": self.words(period),
            "read": self.words(*read),
            "callchain": self.words(len(chain), *chain),
            "raw": self.pack("I", len(raw)) + raw,
            "branch_stack": self.words(
                len(branches), *(x for pair in branches for x in (*pair, 0))
            ),
            "regs_user": self.words(abi if registers else 0, *registers, *simd),
            "stack_user": self._stack(event, stack),
        }
        parts.update({field: self.words(0) for field in FIELDS if field not in parts})
        self.record(SAMPLE, self._select(event, parts), mode)

    def attr(self, event):
        sample_type = sum(1 << FIELDS.index(field) for field in event.fields.split())
        flags = sum(1 << (63 - bit if self.order == ">" else bit) for bit in event.flag_bits)
        attr = self.pack("II", event.type, event.attr_size)
        attr += self.words(event.config, event.period, sample_type, event.read_format, flags)
        attr += bytes(24) + self.words(event.branch_type, event.register_mask)
        attr += self.pack("IiQIH", event.stack_size, 0, 0, 0, event.max_stack)
        return attr.ljust(event.attr_size, b"\0")[: event.attr_size]

    def _all_features(self):
        names = [self.pack("II", len(self.events), self.events[0].attr_size)]
        for index, event in enumerate(self.events):
            names += [self.attr(event), self.pack("I", 1), self.string(event.name)]
            names.append(self.words(self.id_of(index)))
        return {FEATURES["event_desc"]: b"".join(names), **self.features}

    def _magic(self):
        return b"PERFILE2" if self.order == "<" else b"2ELIFREP"

    def file_bytes(self):
        features = self._all_features()
        if self.build_ids:
            features[FEATURES["build_id"]] = b"".join(self.build_ids)
        ids = self.words(*map(self.id_of, range(len(self.events))))
        attrs = b"".join(
            self.attr(e) + self.words(104 + 8 * n, 8) for n, e in enumerate(self.events)
        )
        data = b"".join(self.records)
        data_at = 104 + len(ids) + len(attrs)
        index, sections = b"", b""
        for _, section in sorted(features.items()):
            index += self.words(
                data_at + len(data) + 16 * len(features) + len(sections), len(section)
            )
            sections += section
        bits = sum(1 << number for number in features)
        header = self.words(104, self.events[0].attr_size + 16, 104 + len(ids), len(attrs))
        header += self.words(
            data_at, len(data), 0, 0, *(bits >> 64 * n & 2**64 - 1 for n in range(4))
        )
        return self._magic() + header + ids + attrs + data + index + sections

    def pipe_bytes(self):
        parts = [self._magic(), self.words(16)]
        for index, event in enumerate(self.events):
            parts.append(self.encode(ATTR, self.attr(event) + self.words(self.id_of(index))))
        for number, section in sorted(self._all_features().items()):
            parts.append(self.encode(FEATURE, self.words(number) + padded(section)))
        return b"".join(parts + self.build_ids + self.records)

    def write(self, path, pipe=False):
        path.write_bytes(self.pipe_bytes() if pipe else self.file_bytes())
        return path
