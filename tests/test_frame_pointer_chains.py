"""An x86 chain of frame pointers skips the caller of a function that has no frame record."""

import json
import re
from collections import Counter

import pytest

from support import command, known_stacks, programs

SOURCES = programs.SOURCES / "doubtful"
FRAME_POINTERS = ["-fno-omit-frame-pointer", "-momit-leaf-frame-pointer"]
GAP = re.escape("[gap]")


@pytest.fixture(scope="module", params=["gcc", "clang"])
def program(request, tmp_path_factory):
    known_stacks.need_x86()
    programs.need(request.param)
    folder = tmp_path_factory.mktemp("chains")

    def build(*words):
        programs.tool(
            request.param, "-O2", "-g", "-I", SOURCES.parent / "known", *words, cwd=folder
        )

    caller = 'void leaf(void), outer(void); void %s(void) { %s; __asm__ volatile(""); }'
    (folder / "frameless.c").write_text(caller % ("frameless", "leaf()"))
    (folder / "library.c").write_text(
        '#define LEAF_LINKAGE\n#define leaf its_leaf\n#define outer its_outer\n#include "chain.h"\n'
        + caller % ("in_library", "leaf()")
    )
    build("-c", "frameless.c")
    build(*FRAME_POINTERS, "-shared", "-fPIC", "library.c", "-o", "library.so")
    build(*FRAME_POINTERS, SOURCES / "chains.c", "frameless.o", folder / "library.so", "-o", "prog")
    return folder / "prog"


def record(program, folder, *words):
    return programs.record(folder, program, *words, rate=2000, stacks="fp")


def stacks_in(recording, among):
    stacks = command.folded(recording)
    found = Counter({stack: count for stack, count in stacks.items() if re.search(among, stack)})
    assert found.total() >= 10, stacks.most_common(3)
    return found


@pytest.mark.parametrize(
    "name, below",
    [
        ("outer", "middle;leaf"),
        ("twice", "leaf"),
        ("calls_pointer", f"{GAP};leaf"),
        ("called_by_pointer", f"{GAP};leaf"),
        ("calls_tail_caller", "leaf"),
        ("calls_replaced", f"hands_over;{GAP};leaf"),
        ("calls_frameless", f"{GAP};leaf"),
        ("calls_library", "in_library;its_leaf"),
        ("calls_libc", rf"(__strlen_\w+|{GAP};\[libc.so.6\][^;]*)"),
    ],
)
def test_caller_is_put_in_or_the_gap_is_marked(program, name, below, tmp_path):
    stacks = stacks_in(record(program, tmp_path, name), r"(leaf|__strlen_\w+|\[libc.so.6\][^;]*)$")
    stacks = [stack for stack in stacks if ";main;" in stack and "memset" not in stack]
    right = [stack for stack in stacks if re.search(f";main;{name};{below}$", stack)]
    assert right and [s for s in stacks if s not in right and "[libc" not in s] == []


@pytest.mark.parametrize("name", ["twice", "calls_pointer"])
def test_packed_file_keeps_what_was_mended(program, name, tmp_path):
    recording = record(program, tmp_path, name)
    command.run("pack", recording, "-o", tmp_path / "packed.data")
    assert command.folded(tmp_path / "packed.data") == command.folded(recording)


def test_doctor_explains_a_gap(program, tmp_path):
    recording = record(program, tmp_path, "calls_pointer")
    cause = json.loads(command.run("doctor", "--json", recording).stdout)["causes"][0]
    assert cause["cause"] == "no_frame_pointer" and cause["percent"] > 80


def test_chain_that_stops_in_frameless_code_is_truncated(tmp_path):
    known_stacks.need_x86()
    source = """#include "chain.h"
    int main(void) { __asm__ volatile("xor %%ebp, %%ebp" ::: "rbp"); leaf(); return 0; }
    """
    (tmp_path / "main.c").write_text(source)
    framed = '-DLEAF_LINKAGE=__attribute__((optimize("O0", "no-omit-frame-pointer")))'
    words = ["-O2", framed, "-I", SOURCES.parent / "known", "main.c", "-o", "prog"]
    programs.tool("gcc", *words, cwd=tmp_path)
    assert list(stacks_in(record("./prog", tmp_path), "leaf$")) == ["prog;[truncated];main;leaf"]
