"""Past a limit, a warning names the file and the limit. Small files cannot cost much."""

import os
import re
import resource
import struct

import pytest

from support import programs
from support.command import limiter, run
from support.finding import (
    FROM_DWARF,
    is_unnamed,
    one_sample,
    place,
    stacks_and_warnings,
    stripped,
    written,
)
from support.perf_data import PerfData
from support.programs import tool
from support.symbolizing import lines_of, parse_answers

MIB = 1 << 20
TEXT = 0x10000

ABBREVIATIONS = """
    .section .debug_abbrev
    .byte 1, 0x11, 1,  0x11, 0x01, 0x12, 0x06, 0x10, 0x17, 0, 0  # unit: low_pc, high_pc, lines
    .byte 2, 0x2e, 1,  0x11, 0x01, 0x12, 0x06, 0, 0              # function: low_pc, high_pc
    .byte 3, 0x1d, 1,  0x11, 0x01, 0x12, 0x06, 0x03, 0x08, 0, 0  # inlined call: and a name
    .byte 4, 0x0b, 1,  0, 0                                      # block
    .byte 5, 0x2e, 0,  0x55, 0x17, 0, 0                          # function: ranges
    .byte 6, 0x1d, 0,  0x31, 0x13, 0x11, 0x01, 0x12, 0x06, 0, 0  # inlined call: an origin
    .byte 7, 0x2e, 0,  0x31, 0x13, 0, 0                          # declaration: an origin
"""


def assemble(folder, text):
    """A library whose function `f` has 4096 bytes at TEXT."""
    code = ".text; .globl f; .type f, @function; f: .zero 4096; .size f, 4096\n"
    flags = ["-shared", "-nostdlib", f"-Wl,-Ttext={TEXT:#x}"]
    return programs.build(folder, written(folder / "library.s", code + text + "\n"), *flags)


def unit(entries="", start="f", size=4096, abbreviations=0, lines=0):
    return f"""
        .section .debug_info
        0: .long 2f - 1f; 1: .short 4; .long {abbreviations}; .byte 8
        .byte 1; .quad {start}; .long {size}, {lines}
        {entries}
        2:
    """


def repeated(count, text):
    """The assembler's symbol `n` counts the rounds."""
    return f"\n.set n, 0\n.rept {count}\n{text}\n.set n, n + 1\n.endr\n"


FUNCTION = ".byte 2; .quad f; .long 4096\n"
CALL = '.byte 3; .quad f; .long 4096; .asciz "inlined"\n'


def ask(library, addresses=(TEXT, TEXT + 1)):
    """The names at each address, and the warnings."""
    result = run(
        "symbolize", "-afi", "-e", library, input=lines_of(addresses), preexec_fn=limiter()
    )
    names = [[frame.name for frame in frames] for frames in parse_answers(result.stdout)]
    assert len(names) == len(addresses)
    return names, result.stderr.splitlines()


def is_one_warning(warnings, file, limit):
    return len(warnings) == 1 and str(file) in warnings[0] and limit in warnings[0]


def test_inlined_calls_at_an_address(tmp_path):
    whole = [["inlined"] * 255 + ["f"]] * 2
    assert ask(assemble(tmp_path, ABBREVIATIONS + unit(FUNCTION + CALL * 255))) == (whole, [])
    library = assemble(tmp_path, ABBREVIATIONS + unit(FUNCTION + CALL * 256))
    names, warnings = ask(library)
    assert names == whole and is_one_warning(warnings, library, "limit of 256")


def test_nesting(tmp_path):
    def nested(blocks):
        return assemble(tmp_path, ABBREVIATIONS + unit(FUNCTION + ".byte 4\n" * blocks + CALL))

    assert ask(nested(1022)) == ([["inlined", "f"]] * 2, [])
    library = nested(1024)
    names, warnings = ask(library)
    assert names == [["f"]] * 2 and is_one_warning(warnings, library, "limit of 1024")


def test_origins_that_form_a_loop(tmp_path):
    call = ".byte 6; .long 3f - 0b; .quad f; .long 4096; 3: .byte 7; .long 3b - 0b"
    library = assemble(tmp_path, ABBREVIATIONS + unit(FUNCTION + call))
    assert ask(library) == ([[None, "f"]] * 2, [])


MANY_ABBREVIATIONS = ".section .debug_abbrev" + repeated(100_000, ".byte 9, 0x34, 0, 0, 0")


def test_units_share_one_copy_of_their_abbreviations(tmp_path):
    units = repeated(4096, unit(FUNCTION + CALL, start="f + n", size=1))
    library = assemble(tmp_path, MANY_ABBREVIATIONS + ABBREVIATIONS + units)
    assert ask(library, addresses=range(TEXT, TEXT + 4096)) == ([["inlined", "f"]] * 4096, [])


def line_table(folder="", files="", program=""):
    return f"""
        .section .debug_line
        .long 3f - 1f; 1: .short 4; .long 2f - . - 4
        .byte 1, 1, 1, 0, 1, 1
        {folder}
        .byte 0
        {files}
        .byte 0
        2: {program}
        3:
    """


RANGE_USERS = ABBREVIATIONS + unit(repeated(100_000, ".byte 5; .long 0"))
COSTLY = {
    "overlapping_abbreviations": MANY_ABBREVIATIONS
    + ABBREVIATIONS
    + repeated(20_000, unit(abbreviations="5 * n")),
    "shared_ranges": RANGE_USERS + ".section .debug_ranges" + repeated(30_000, ".quad 0, 1"),
    "shared_empty_ranges": RANGE_USERS + ".section .debug_ranges" + repeated(30_000, ".quad 1, 1"),
    "shared_line_program": ABBREVIATIONS
    + repeated(4096, unit(start="f + n", size=1))
    + line_table(program=".fill 500000, 1, 2"),
    "long_folder_of_many_files": ABBREVIATIONS
    + unit()
    + line_table(".fill 500000, 1, 'x'; .byte 0", repeated(100_000, ".byte 'a', 0, 1, 0, 0")),
}


@pytest.mark.parametrize("case", COSTLY)
def test_dwarf_that_is_read_over_and_over(tmp_path, case):
    library = assemble(tmp_path, COSTLY[case])
    assert library.stat().st_size < 1.2 * MIB
    names, warnings = ask(library, addresses=range(TEXT, TEXT + 4096))
    assert names == [["f"]] * 4096 and is_one_warning(warnings, library, "limit of 256 MiB")


def test_descriptions_that_share_a_long_header(tmp_path):
    frames = """
        .section .debug_frame
        .long 2f - 1f; 1: .long -1; .byte 1, 0; .fill 500000, 1, 0x80; .byte 1, 1, 16; 2:
    """
    text = frames + repeated(60_000, ".long 4, 0") + ".text; .globl g; g: nop; nop"
    library = assemble(tmp_path, text)
    tool("objcopy", "--strip-all", "--keep-section=.debug_frame", library)
    assert ask(library, addresses=[TEXT + 4097])[1] == []


def test_stubs_that_share_a_long_name(tmp_path):
    if os.uname().machine != "x86_64":
        pytest.skip("the stubs are x86-64's")
    stub = "jmp *name@GOTPCREL(%rip); .byte 0x66, 0x90"
    text = f'.set name, {"x" * 60_000}; .section .stubs, "ax"' + repeated(60_000, stub)
    library = assemble(tmp_path, text)
    tool("objcopy", "--rename-section", ".stubs=.plt.got", library)
    names, warnings = ask(library, addresses=[TEXT + 4096])
    assert names == [["x" * 60_000 + "@plt"]] and is_one_warning(warnings, library, "limit")


def test_symbols_that_share_a_long_name(tmp_path):
    aliases = "".join(f"a{n} = f; .type a{n}, @function\n" for n in range(20_000))
    library = assemble(tmp_path, f"{aliases}{'x' * 500_000} = f")
    content = bytearray(library.read_bytes())
    where = re.search(r"\.symtab +SYMTAB +\w+ (\w+) (\w+)", tool("readelf", "-SW", library))
    start, size = (int(number, 16) for number in where.groups())
    long_name = content.index(b"xxxx") - (start + size)
    for n, at in enumerate(range(start + 48, start + size, 24)):
        struct.pack_into("<I", content, at, long_name + n)
    library.write_bytes(content)
    result = run("symbolize", "-e", library, "absent", *[hex(TEXT)] * 500, preexec_fn=limiter())
    assert f"{library}: the rest of its list of names would expand past" in result.stderr


def test_segments_that_all_cover_the_file(tmp_path):
    count, size = 9000, MIB
    header = b"\x7fELF\2\1\1" + bytes(9)
    header += struct.pack("<HHIQQQIHHHHHH", 3, 62, 1, 0, 64, 0, 0, 64, 56, count + 1, 0, 0, 0)
    note = struct.pack("<II6Q", 4, 4, 64 + 56 * (count + 1), 0, 0, 4, 4, 4)
    segment = struct.pack("<II6Q", 1, 5, 0, 0, 0, size, size, 8)
    content = header + note + segment * count + b"Go\0\0"  # so each is searched for Go's table
    (tmp_path / "file").write_bytes(content.ljust(size, b"\xff"))
    assert ask(tmp_path / "file") == ([[None]] * 2, [])


def zeros(size):
    """A zstd frame of them, which takes four bytes for each 128 KiB."""
    block, count = (128 << 10) << 3 | 2, size // (128 << 10)
    blocks = (struct.pack("<I", block | (n == count - 1)) for n in range(count))
    return b"\x28\xb5\x2f\xfd\x00\x58" + b"".join(blocks)


@pytest.mark.parametrize(
    "claimed, actual, message",
    [(3000, 3000, "past the limit"), (2**40, 1, "past the limit"), (30, 1, "is damaged")],
)
def test_compressed_section(tmp_path, claimed, actual, message):
    (tmp_path / "packed").write_bytes(zeros(actual * MIB))
    header = f'.section .later_info, "0x800"; .long 2, 0; .quad {claimed * MIB}, 1'
    text = f'.type f, @function; f: nop; nop; .size f, 2\n{header}; .incbin "packed"\n'
    file = programs.build(tmp_path, written(tmp_path / "object.s", text), "-c", compiler="clang")
    # The assembler has its own idea of the flags that go with this name.
    file.write_bytes(file.read_bytes().replace(b".later_info", b".debug_info"))
    names, warnings = ask(file, addresses=[0, 1])
    assert names == [["f"]] * 2 and is_one_warning(warnings, f"{file}: .debug_info", message)


def test_compressed_file(chain, tmp_path):
    packed = tmp_path / "module.ko.zst"
    packed.write_bytes(zeros(3000 * MIB))
    stacks, warnings = stacks_and_warnings(one_sample(chain, tmp_path / "perf.data", packed))
    assert all(map(is_unnamed, stacks)) and is_one_warning(warnings, packed, "43 MiB")
    assert "past the limit" in run("symbolize", "-e", packed, "0", status=1).stderr
    program = stripped(chain, tmp_path / "prog", f"--add-section=.gnu_debugdata={packed}")
    _, warnings = stacks_and_warnings(one_sample(chain, tmp_path / "perf.data", program))
    assert is_one_warning(warnings, f"{program}: .gnu_debugdata", "past the limit")


def test_folders_below_a_search_folder(chain, tmp_path):
    recording = one_sample(chain, tmp_path / "perf.data", "/gone/prog")
    folder = place(chain, tmp_path / ("all" + "/d" * 128) / "prog").parent
    assert stacks_and_warnings(recording, "--search", tmp_path / "all") == ({FROM_DWARF: 1}, [])
    place(chain, folder / "first/prog")
    os.renames(folder / "prog", folder / "second/prog")
    stacks, warnings = stacks_and_warnings(recording, "--search", tmp_path / "all")
    assert all(map(is_unnamed, stacks)) and is_one_warning(warnings, tmp_path / "all", "128 deep")


def d_name_that_doubles(times):
    """Its parameter is a tuple of a type and a reference back to that, many times over."""
    kind = "i"
    for _ in range(times):
        high, low = divmod(len(kind), 26)
        kind = f"B2{kind}Q{chr(ord('A') + high) if high else ''}{chr(ord('a') + low)}"
    return f"_D3app4workF{kind}Zv"


LONG_NAMES = {
    "plain": "x" * 70_000,
    "long_while_mangled": "_Z20000" + "x" * 20_000 + "v",
    "long_once_demangled": "_Z1fI1000" + "x" * 1000 + "S0_" * 100 + "Evv",
    "exponential_d": d_name_that_doubles(40),
}


@pytest.mark.parametrize("case", LONG_NAMES)
def test_long_name(tmp_path, case):
    name = LONG_NAMES[case]
    library = assemble(tmp_path, f".type {name}, @function; {name}: nop; .size {name}, 1")
    result = run("symbolize", "-fC", "-e", library, hex(TEXT + 4096), preexec_fn=limiter())
    assert result.stdout.split()[0] == name[:65536]
    assert is_one_warning(result.stderr.splitlines(), library, "limit of 64 KiB")
    data = PerfData()
    data.exec(7, "app")
    data.sample(7, data.map_program(library, 7)[name])
    stacks, warnings = stacks_and_warnings(data.write(tmp_path / "perf.data"))
    assert list(stacks) == ["app;" + name[:65536]]
    assert is_one_warning(warnings, library, "limit of 64 KiB")


def test_d_name_with_a_few_references(tmp_path):
    name = d_name_that_doubles(8)
    library = assemble(tmp_path, f".type {name}, @function; {name}: nop; .size {name}, 1")
    result = run("symbolize", "-fC", "-e", library, hex(TEXT + 4096))
    assert result.stdout.startswith(tool("c++filt", "-s", "dlang", name)) and not result.stderr
    assert result.stdout.count("int") == 256


def test_no_memory_for_capstone_does_not_pass_for_its_absence(chain_recording):
    if not limiter():
        pytest.skip("an emulator or a sanitizer would meet the limit first")
    command = ["annotate", "leaf", chain_recording, "-j1"]
    whole, statuses = run(*command), set()
    assert "leaf" in whole.stdout
    for limit in range(8 * MIB, 72 * MIB, 2 * MIB):
        result = run(
            *command,
            status=None,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (limit, limit)),
        )
        assert result.returncode or result.stdout == whole.stdout, result.stderr
        statuses.add(result.returncode)
    assert {0, 1} <= statuses <= {0, 1, 127}  # the last is the loader's
