"""Writes pprof's profile.proto, without gzip."""


def varint(value):
    value &= 2**64 - 1
    data = bytearray()
    while value >= 0x80:
        data.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes(data) + bytes([value])


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def message(*values):
    """The values are its fields from 1 on."""
    return b"".join(field(number, value) for number, value in enumerate(values, 1) if value)


class Pprof:
    def __init__(self, *types):
        self.strings = {"": 0}
        self.fields = []
        self.last_id = {3: 0, 4: 0, 5: 0}
        for kind in types or ["samples/count"]:
            self.add(1, message(*map(self.string, kind.split("/"))))

    def add(self, number, value):
        self.fields.append(field(number, value))

    def string(self, text):
        return self.strings.setdefault(text, len(self.strings))

    def entry(self, number, *values, rest=b""):
        self.last_id[number] += 1
        self.add(number, message(self.last_id[number], *values) + rest)
        return self.last_id[number]

    def mapping(self, path, start, limit, offset=0, build_id=""):
        return self.entry(3, start, limit, offset, self.string(str(path)), self.string(build_id))

    def function(self, name, symbol="", file=""):
        return self.entry(5, *map(self.string, (name, symbol, file)))

    def location(self, *functions, mapping=0, address=0, line=0):
        """Each function is a name or an id, innermost first."""
        ids = [self.function(each) if isinstance(each, str) else each for each in functions]
        lines = b"".join(field(4, message(each, line)) for each in ids)
        return self.entry(4, mapping, address, rest=lines)

    def sample(self, locations, *values, labels=()):
        body = message(b"".join(map(varint, locations)), b"".join(map(varint, values)))
        for key, value in labels:
            pair = (0, value) if isinstance(value, int) else (self.string(value),)
            body += field(3, message(self.string(key), *pair))
        self.add(2, body)

    def write(self, path):
        strings = (field(6, text.encode()) for text in self.strings)
        path.write_bytes(b"".join([*self.fields, *strings]))
        return path
