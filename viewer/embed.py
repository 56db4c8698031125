"""Turns the sources in this folder into the C strings of src/sink/export/assets.h.

    embed.py OUTPUT.c DEPFILE

A script is joined with the modules that it imports, which then share one scope. So imports have the
form `import { a, b } from "./file.js";`, and no two modules may use a name at their top level.
"""

import base64
import hashlib
import re
import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
PAGE_STYLES = ["theme.css", "timeline.css", "panels.css", "page.css", "changes.css"]
SLOT = re.compile(r"\{\{([\w ]+)\}\}")
IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w.]+)";\n', re.MULTILINE)
EXPORT = re.compile(r"^export ", re.MULTILINE)
WHOLE_LINE_COMMENT = re.compile(r"^[ \t]*(//.*|/\*\*(?s:(?!\*/).)*\*/)\n", re.MULTILINE)
# Each of these would end, or change the meaning of, the element that holds the text.
ESCAPES_ITS_ELEMENT = re.compile(r"</script|</style|<!--|\]\]>", re.IGNORECASE)


class Sources:
    def __init__(self) -> None:
        self.used: set[Path] = set()

    def read(self, name: str) -> str:
        self.used.add(FOLDER / name)
        return (FOLDER / name).read_text(encoding="utf-8")

    def inline(self, name: str) -> str:
        text = self.read(name)
        if found := ESCAPES_ITS_ELEMENT.search(text):
            sys.exit(f"viewer/{name}: cannot embed '{found[0]}'")
        return text

    def module(self, name: str, seen: set[str]) -> str:
        if name in seen:
            return ""
        seen.add(name)
        text = self.inline(name)
        imported = "".join(self.module(other, seen) for other in IMPORT.findall(text))
        return imported + WHOLE_LINE_COMMENT.sub("", EXPORT.sub("", IMPORT.sub("", text)))

    def script(self, name: str) -> str:
        return f'(() => {{\n"use strict";\n{self.module(name, set())}}})();\n'


def page_halves(sources: Sources) -> list[str]:
    """The page before and after its data."""
    script = sources.script("main.js")
    parts = {
        "script": script,
        "script hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "style": "".join(map(sources.inline, PAGE_STYLES)),
    }
    halves = sources.read("page.html").split("{{data}}")
    return [SLOT.sub(lambda slot: parts[slot[1]], half) for half in halves]


def c_string(name: str, text: str) -> str:
    def escaped(line: bytes) -> str:
        return "".join(
            chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else f"\\{byte:03o}"
            for byte in line
        )

    lines = "".join(f'\n\t"{escaped(line)}"' for line in text.encode().splitlines(keepends=True))
    return f"\nconst char {name}[] ={lines};\n"


def main(output: str, depfile: str) -> None:
    sources = Sources()
    before_data, after_data = page_halves(sources)
    strings = {
        "page_before_data": before_data,
        "page_after_data": after_data,
        "svg_style": sources.inline("svg.css"),
        "svg_script": sources.script("svg.js"),
    }
    head = '// Made by viewer/embed.py.\n#include "sink/export/assets.h"\n'
    Path(output).write_text(head + "".join(c_string(*item) for item in strings.items()))
    needs = " ".join(str(path).replace(" ", "\\ ") for path in sorted(sources.used))
    Path(depfile).write_text(f"{output}: {needs}\n", encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
