"""Long names in a terminal, and the same names in the page."""

import fcntl
import json
import os
import pty
import shutil
import struct
import subprocess
import termios

import pytest

from support import programs
from support.command import COMMAND, ROOT, run, run_json

NAMES = [
    "std::vector<std::pair<int, int>, std::allocator<std::pair<int, int> > >::push_back",
    "std::operator<< <std::char_traits<char>, std::allocator<char>, and_some_more>",
    "smart::pointer<some::rather::long_name::of_a_node, default_deleter>::operator->",
    "<alloc::vec::Vec<u8, alloc::alloc::Global> as core::ops::drop::Drop>::drop",
    "<serde_json::value::Value as core::fmt::Display>::fmt::{{closure}}::helper",
    "core::ops::function::apply::<fn(u8, u16, u32, u64, u128) -> u8>::call_once",
    "(anonymous namespace)::geometry::scale(std::string const&, geometry::factor)",
    "java.util.concurrent.ConcurrentHashMap$KeyIterator.<init>",
    "github.com/example/project/internal/store.(*Table).lookupOrInsert",
    "a_plain_function_of_c_that_goes_on_and_on_for_much_too_long (file.c)",
    "[libsomething-with-a-very-long-name-indeed.so.1.2.3]+0x1234",
    "unbalanced<std::vector<int, std::allocator<int> >::but_long_enough",
]


def folded_file(folder, names):
    """The first name is the heaviest."""
    lines = (f"{name} {len(names) - i}\n" for i, name in enumerate(names))
    (folder / "names.folded").write_text("".join(f"a;{line}" for line in lines))
    return folder / "names.folded"


def on_terminal(*arguments, columns):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    env = {**os.environ, "TERM": "xterm", "NO_COLOR": "1"}
    with subprocess.Popen([*COMMAND, *map(str, arguments)], stdout=theirs, env=env) as process:
        os.close(theirs)
        shown = b""
        try:
            while more := os.read(ours, 65536):
                shown += more
        except OSError:  # The other end is closed.
            pass
    os.close(ours)
    assert process.returncode == 0
    return shown.decode().splitlines()


def names_in_report(path, columns):
    """The column of names, and its width."""
    lines = on_terminal("report", "-n", 0, "--sort", "cpu,symbol", path, columns=columns)
    start = lines[2].index("Function")
    return [line[start:] for line in lines[3:-1]], columns - start


def fitted_by_the_page(folder, names, room):
    shutil.copy(ROOT / "viewer/names.js", folder / "names.mjs")
    script = f"""import {{ readFileSync }} from "fs"; import {{ fitName }} from "./names.mjs";
        const names = JSON.parse(readFileSync(0));
        const fitted = names.map((name) => fitName(name, {room}, (it) => it.length));
        console.log(JSON.stringify(fitted));"""
    node = ["node", "--input-type=module", "-e", script]
    return json.loads(programs.tool(*node, input=json.dumps(names), cwd=folder))


@pytest.mark.parametrize("columns", [50, 78])
def test_the_terminal_and_the_page_agree(tmp_path, columns):
    library = programs.tool("c++", "-print-file-name=libstdc++.so").strip()
    listed = programs.tool("nm", "-DC", "--defined-only", "--without-symbol-versions", library)
    real = sorted({line.split(" ", 2)[2] for line in listed.splitlines()})[::5]
    names = NAMES + [name for name in real if len(name) > 48]
    shown, room = names_in_report(folded_file(tmp_path, names), columns)
    assert len(set(shown)) == len(shown) == len(names) > 300
    assert max(map(len, shown)) == room
    first_of_kind = {}
    for ours, theirs in zip(shown, fitted_by_the_page(tmp_path, names, room)):
        first_of_kind.setdefault(theirs, ours)
    assert list(first_of_kind) == list(first_of_kind.values())


def test_what_goes_first(tmp_path):
    shown, _ = names_in_report(folded_file(tmp_path, NAMES), 70)
    assert shown[:4] == [
        "std::vector<…>::push_back",
        "std::operator<< <…>",
        "smart::pointer<…>::operator->",
        "alloc::vec::Vec<…>::drop",
    ]
    assert shown[6].startswith("scale(std::string const&")
    assert shown[8] == "…(*Table).lookupOrInsert"


@pytest.mark.parametrize("view", ["report", "report --tree", "diff"])
def test_twins_are_told_apart(tmp_path, view):
    kinds = ["Apple", "Pear", "Plum"]
    names = [f"std::vector<{kind}, std::allocator<{kind}>, {'x' * 60}>::grow" for kind in kinds]
    files = [folded_file(tmp_path, names)] * (2 if view == "diff" else 1)
    shown = "\n".join(on_terminal(*view.split(), *files, columns=90))
    assert shown.count("std::vector<…>::grow") == 3
    assert "grow [Pear]" in shown and "grow [Plum]" in shown
    assert all(name in run(*view.split(), *files).stdout for name in names)
    assert all(name in json.dumps(run_json(*view.split(), *files)) for name in names)
