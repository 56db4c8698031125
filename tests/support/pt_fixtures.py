"""The runs that the tests of traces share."""

import collections
import functools
import json
import platform
import re

import pytest

from support import programs, pt
from support.command import parse_folded, run

OWN = {
    name: name
    for name in """main leaf fibonacci descend tail_first tail_second compare sort jump_out
    after_jump jumper handler signaller ask_time""".split()
}


@functools.cache
def _recorded(folder, source, *flags, start):
    if platform.machine() != "x86_64":
        pytest.skip("the traced programs have to be x86-64")
    name = re.sub(r"\W", "", source + "".join(flags))
    program = programs.build(folder, source, "-O2", "-g", *flags, name=name)
    return pt.single_step(program, *["trap"] * (start == "from-trap"), start=start)


def recorded(tmp_path, source, *flags, start="from-trap"):
    return _recorded(tmp_path.parent, source, *flags, start=start)


def whole_run(tmp_path):
    """A static program, from its first instruction to its last."""
    return recorded(tmp_path, "pt_calls.c", "-static", start="from-start")


def dynamic_run(tmp_path):
    """The same with shared libraries and lazy binding, from the middle of main."""
    return recorded(tmp_path, "pt_calls.c", "-Wl,-z,lazy")


def bare(tmp_path, images, data):
    """The options that name such a trace."""
    (tmp_path / "trace.pt").write_bytes(data)
    return ["--pt", tmp_path / "trace.pt", *pt.image_options(images)]


def bare_run(tmp_path, ran, settings="2048", steps=None):
    return bare(tmp_path, ran.images, pt.encode(tmp_path, steps or ran.steps, ran.images, settings))


def own_stacks(*arguments, names=OWN):
    """The weight of each stack, with "?" for the functions that are not among the names."""
    known, stacks = {*names.values(), "[gap]"}, collections.Counter()
    text = run("export", "-f", "folded", "--no-inline", *arguments).stdout
    for stack, weight in parse_folded(text).items():
        stacks[tuple(name if name in known else "?" for name in stack.split(";")[1:])] += weight
    return stacks


def chrome_slices(text):
    """Each slice as its track, its stack and its two times, once it is seen that they nest."""
    open_slices, times = collections.defaultdict(list), collections.Counter()
    for event in json.loads(text)["traceEvents"]:
        track = event["pid"], event["tid"]
        if event["ph"] in "BE":
            assert event["ts"] >= times[track]
            times[track] = event["ts"]
        if event["ph"] == "B":
            open_slices[track].append(event)
        elif event["ph"] == "E":
            stack = tuple(each["name"] for each in open_slices[track])
            yield track, stack, open_slices[track].pop()["ts"], event["ts"]
    assert not any(open_slices.values())
