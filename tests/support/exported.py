"""Readers of the exports, written from the formats' definitions, for what no consumer shows."""

import collections
import dataclasses
import struct


def _varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def message(data):
    """The values of each field of a protocol buffer, by number."""
    fields, at = collections.defaultdict(list), 0
    while at < len(data):
        tag, at = _varint(data, at)
        if tag & 7 == 0:
            value, at = _varint(data, at)
        else:
            size, at = {1: (8, at)}.get(tag & 7) or _varint(data, at)
            value, at = data[at : at + size], at + size
            assert tag & 7 in (1, 2) and len(value) == size
        fields[tag >> 3].append(value)
    return fields


@dataclasses.dataclass
class Slice:
    track: int
    name: str
    start: int
    end: int
    depth: int
    message: str = ""


class PerfettoTrace:
    """Holds a trace to the rules of Perfetto's importer: all is defined before it is used, once,
    and the slices of a track nest at most 512 deep, end, and never go back in time."""

    def __init__(self, data):
        self.tracks, self.processes, self.threads = {}, {}, {}
        self.slices, self.samples = [], []
        self.counters = collections.defaultdict(list)
        self._interned = collections.defaultdict(dict)
        self._open, self._now = collections.defaultdict(list), collections.Counter()
        packets = [message(packet) for packet in message(data)[1]]
        assert packets[0][13] == [1]
        for packet in packets:
            assert packet[10] == [1]
            for kind, entries in message(b"".join(packet[12])).items():
                for entry in map(message, entries):
                    assert entry[1][0] and entry[1][0] not in self._interned[kind]
                    self._interned[kind][entry[1][0]] = entry
            for track in packet[60]:
                self._add_track(message(track))
            for event in packet[11]:
                self._add_event(packet[8][0], message(event))
            for sample in packet[66]:
                self._add_sample(packet[8][0], message(sample))
        assert not any(self._open.values())

    def _add_track(self, track):
        (number,) = track[1]
        assert number not in self.tracks and all(parent in self.tracks for parent in track[5])
        self.tracks[number] = b"".join(track[2]).decode()
        for process in map(message, track[3]):
            assert process[1][0] not in self.processes
            self.processes[process[1][0]] = b"".join(process[6]).decode()
        for thread in map(message, track[4]):
            self.threads[number] = (thread[1][0], thread[2][0], b"".join(thread[5]).decode())

    def _add_event(self, time, event):
        (kind,), (track,) = event[9], event[11]
        assert track in self.tracks and time >= self._now[track]
        self._now[track] = time
        if kind in (1, 3):
            assert len(self._open[track]) < 512
            name = self._interned[2][event[10][0]][2][0].decode()
            note = b"".join(message(b"".join(event[4]))[6]).decode()
            self.slices.append(Slice(track, name, time, time, len(self._open[track]), note))
            self._open[track] += self.slices[-1:] if kind == 1 else []
        elif kind == 2:
            self._open[track].pop().end = time
        else:
            self.counters[self.tracks[track]].append((time, *struct.unpack("<d", event[44][0])))

    def _add_sample(self, time, sample):
        frames = [self._interned[6][frame] for frame in self._interned[7][sample[4][0]][2]]
        for mapping in (self._interned[19][frame[3][0]] for frame in frames):
            assert mapping[2][0] in self._interned[16] and mapping[7][0] in self._interned[17]
        names = [self._interned[5][frame[2][0]][2][0].decode() for frame in frames]
        self.samples.append((time, sample[2][0], sample[3][0], names))


def firefox_stack(profile, row):
    """The names of a stack, outermost first."""
    shared, names = profile["shared"], []
    while row is not None:
        function = shared["frameTable"]["func"][shared["stackTable"]["frame"][row]]
        names.insert(0, shared["stringArray"][shared["funcTable"]["name"][function]])
        row = shared["stackTable"]["prefix"][row]
    return names
