"""A recording in which every name is as awkward as a name can be."""

import os

from support import programs
from support.perf_data import USER, Event, PerfData

NAME = b'</script><b>"it\'s"\n\x1b[31m\xff\xc2\x9b'
# As every text output spells it.
SHOWN = '</script><b>"it\'s"\\x0a\\x1b[31m\\xff\\xc2\\x9b'


def recording(chain, folder):
    """`main` calls NAME three times over, in a program, thread and event that have NAME too."""
    program = folder / os.fsdecode(NAME.replace(b"/", b""))
    programs.tool("objcopy", "--redefine-sym", os.fsdecode(b"middle=" + NAME), chain, program)
    data = PerfData(Event(NAME, config=2))
    data.exec(7, NAME)
    at = data.map_program(chain, 7, path=os.fsencode(program))
    for _ in range(3):
        data.sample(7, chain=[USER, at["middle"], at["main"] + 1])
    return data.write(folder / "hostile.data")


def is_plain_text(data):
    return all(line.replace("\t", "").isprintable() for line in data.decode().split("\n"))
