"""Asking `unspool symbolize` and its peers about addresses, and comparing the answers."""

import collections
import os
import random
import re

from . import command, programs

Frame = collections.namedtuple("Frame", "name file line")
Function = collections.namedtuple("Function", "address size name")


def parse_frame(name, place):
    file, line = re.fullmatch(r"(.*):(\d+|\?)(?: \(discriminator \d+\))?", place).groups()
    line = int(line.replace("?", "0"))
    # With no line, tools differ in whether they guess at a file.
    return Frame(None if name == "??" else name, os.path.normpath(file) if line else None, line)


def parse_answers(text):
    """The frames for each address, from the output of `addr2line -afi`."""
    blocks = (block.splitlines() for block in re.split(r"(?m)^0x[0-9a-f]+\n", text)[1:])
    return [list(map(parse_frame, lines[::2], lines[1::2])) for lines in blocks]


def lines_of(addresses):
    return "".join(f"{address:#x}\n" for address in addresses)


def ours(binary, addresses, *options):
    result = command.run("symbolize", "-afi", "-e", binary, *options, input=lines_of(addresses))
    answers = parse_answers(result.stdout)
    assert len(answers) == len(addresses)
    return answers


def theirs(binary, addresses, *options, tool="llvm-addr2line"):
    text = programs.tool(tool, "-afi", "-e", binary, *options, input=lines_of(addresses))
    return parse_answers(text)


def names(binary, addresses, *options):
    """The name of the outermost function at each address."""
    return [frames[-1].name for frames in ours(binary, addresses, *options)]


def functions(binary, *options):
    text = programs.tool("llvm-nm", "-S", "--defined-only", *options, binary)
    rows = re.findall(r"(?m)^(\w+) (\w+) [tTwWi] (.*)$", text)
    found = [Function(int(address, 16), int(size, 16), name) for address, size, name in rows]
    # mold gives its PLT stubs symbols.
    return [function for function in found if function.size and "$plt" not in function.name]


def sample_addresses(known, count):
    """Addresses in the functions: all if there are that few, else the same choice each time."""
    if sum(function.size for function in known) <= count:
        return sorted({f.address + offset for f in known for offset in range(f.size)})
    chance = random.Random(1)
    return [f.address + chance.randrange(f.size) for f in chance.choices(known, k=count)]


def plain(name):
    return name and name.split("@")[0].removesuffix(".abi0")


def differences(known, addresses, our_answers, their_answers):
    """Where the two differ, other than by their choice among the aliases of a function."""
    starts = collections.defaultdict(set)
    for function in known:
        starts[plain(function.name)].add(function.address)

    def agree(a, b):
        a_name, b_name = plain(a[-1].name), plain(b[-1].name)
        is_alias = a_name == b_name or starts[a_name] & starts[b_name]
        return is_alias and a[:-1] == b[:-1] and a[-1][1:] == b[-1][1:]

    rows = zip(addresses, our_answers, their_answers, strict=True)
    return [(hex(address), a, b) for address, a, b in rows if not agree(a, b)]


def check_against_llvm(binary, reference=None, count=5000, options=()):
    """Compares our answers for `binary` with llvm's for `reference`, which has the same code."""
    reference = reference or binary
    known = functions(reference)
    addresses = sample_addresses(known, count)
    expected = theirs(reference, addresses)
    assert any(len(frames) > 2 for frames in expected), "there are no nested inlined calls"
    wrong = differences(known, addresses, ours(binary, addresses, *options), expected)
    assert len(wrong) <= len(addresses) // 1000, f"{len(wrong)} of {len(addresses)}: {wrong[:3]}"
