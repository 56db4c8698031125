"""Fails if an ABI, as abidw writes it, would break a program built against the released one.

usage: compare_abi.py RELEASED CURRENT

Public structs may grow at their end. abidiff's own way to allow that hides every other change to
such a struct too, so the new members are cut off before it looks.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

IGNORED = Path(__file__).with_name("libunspool.abignore")
OFFSET = "layout-offset-in-bits"


def public_structs(abi: ElementTree.ElementTree) -> list[ElementTree.Element]:
    return [
        struct
        for struct in abi.iter("class-decl")
        if struct.attrib["name"].startswith("unspool_") and struct.find("data-member") is not None
    ]


def cut_off_growth(struct: ElementTree.Element, released: ElementTree.Element) -> None:
    last = max(int(member.attrib[OFFSET]) for member in released.iter("data-member"))
    added = [m for m in struct.findall("data-member") if int(m.attrib[OFFSET]) > last]
    for member in added:
        struct.remove(member)
    if added:
        struct.set("size-in-bits", released.attrib["size-in-bits"])


def main(released_path: str, current_path: str) -> int:
    released = {s.attrib["name"]: s for s in public_structs(ElementTree.parse(released_path))}
    current = ElementTree.parse(current_path)
    for struct in public_structs(current):
        if struct.attrib["name"] in released:
            cut_off_growth(struct, released[struct.attrib["name"]])
    with tempfile.NamedTemporaryFile(suffix=".abi") as trimmed:
        current.write(trimmed.name)
        command = [
            "abidiff",
            "--no-added-syms",
            "--suppr",
            str(IGNORED),
            released_path,
            trimmed.name,
        ]
        return subprocess.run(command).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
