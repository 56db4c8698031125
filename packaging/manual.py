#!/usr/bin/env python3
"""Writes the man page from the command's own help.  usage: manual.py TEMPLATE DOCS UNSPOOL..."""

import re
import subprocess
import sys
from pathlib import Path

COMMON_GROUPS = ["Filters", "Stacks", "Finding files", "Intel PT outside perf.data"]


def ask(*words: str) -> str:
    return subprocess.run(
        [*sys.argv[3:], *words], capture_output=True, text=True, check=True
    ).stdout


def escaped(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("`", r"\(ga")
    return re.sub(r"^(?=[.'])", r"\\&", text, flags=re.M)


def paragraph(text: str) -> str:
    """One with indented lines is a table, which keeps its layout."""
    is_table = re.search(r"^ ", text, re.M)
    return f".PP\n.nf\n{escaped(text)}\n.fi\n" if is_table else f".PP\n{escaped(text)}\n"


def options(text: str) -> str:
    entries = (re.split(r"\s{2,}", entry.strip(), 1) for entry in re.split(r"\n(?= {2,6}-)", text))
    return "".join(
        f".TP\n\\fB{escaped(name)}\\fR\n{escaped(' '.join(help.split()))}\n"
        for name, help in entries
    )


def command_section(name: str, common: dict[str, str]) -> str:
    """Also adds the groups of common options that the command takes to `common`."""
    usage, rest = ask(name, "--help").rstrip().split("\n\n", 1)
    description, *titled = re.split(
        r"\n+(Options|Examples|" + "|".join(COMMON_GROUPS) + r"):\n", rest
    )
    parts = dict(zip(titled[::2], titled[1::2]))
    groups = {title: options(parts[title]) for title in COMMON_GROUPS if title in parts}
    common.update(groups)
    section = f".SS {name}\n\\fB{escaped(' '.join(usage.split()[1:]))}\\fR\n"
    section += "".join(map(paragraph, description.split("\n\n"))) + options(parts["Options"])
    if groups:
        section += paragraph("It takes these common options too: " + ", ".join(groups) + ".")
    return section + (paragraph("Examples:\n" + parts["Examples"]) if "Examples" in parts else "")


def main() -> None:
    common: dict[str, str] = {}
    names = [line.split("\t")[0] for line in ask("--complete", "").splitlines()]
    values = {
        "COMMANDS": "".join(command_section(name, common) for name in names),
        "COMMON": "".join(f".SS {title}\n{text}" for title, text in common.items()),
        "VERSION": ask("--version"),
        "DOCS": escaped(sys.argv[2]),
    }
    page = Path(sys.argv[1]).read_text()
    for name, value in values.items():
        page = page.replace(f"@{name}@", value.rstrip())
    print(page, end="")


if __name__ == "__main__":
    main()
