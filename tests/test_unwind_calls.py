"""The public calls that unwind one sample."""

import platform

import pytest

from support import programs
from support.command import BUILD, ROOT, RUNNER, sanitizer_flags
from support.programs import tool

USAGE, UNSUPPORTED = 4, 5


def build_client(folder, source):
    if RUNNER:
        pytest.skip("the library is for another CPU")
    library = BUILD / "src/libunspool.so"
    flags = ["-O1", "-g", f"-I{ROOT}/include", library, f"-Wl,-rpath,{library.parent}"]
    flags += sanitizer_flags()
    return programs.build(folder, source, *flags)


def test_example(tmp_path):
    example = build_client(tmp_path, ROOT / "examples/unwind.c")
    frames = [line.rsplit(" ", 1) for line in tool(example).splitlines()]
    own = [address for path, address in frames if path == str(example)]
    functions = [tool("addr2line", "-fie", example, at).splitlines()[-2] for at in own]
    assert functions == ["print_stack", "main", "_start"]
    assert frames[-1][0] == str(example) and "libc" in frames[2][0]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the stack is made up for x86-64")
def test_maps_and_errors(chain, tmp_path):
    client = build_client(tmp_path, "unwind_calls.c")
    code = next(segment for segment in programs.segments(chain) if segment.is_code)
    leaf, caller = (programs.symbols(chain)[name].address for name in ["leaf", "middle"])
    caller += 5  # it starts with its call
    bias = 0x10000000
    numbers = [bias + code.address, code.size, code.offset, bias + leaf, bias + caller]
    found = f"{leaf:x}/0 {caller:x}/1 stack_dump_too_small"
    assert tool(client, chain, *numbers).splitlines() == [
        f"other CPU: error {UNSUPPORTED}",
        f"mapped: {found}",
        "removed: 0/0 no_map",
        f"copy: {found}",
        "other build: 0/0 binary_changed",
        f"empty map: error {USAGE}",
        f"no pc: error {USAGE}",
    ]
