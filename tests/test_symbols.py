"""Names from symbol tables and PLT stubs, on each CPU and from each linker."""

import functools
import re

import pytest

from support import programs, pt
from support.command import folded, run, share
from support.perf_data import USER, PerfData
from support.programs import SOURCES, tool
from support.pt_fixtures import bare
from support.symbolizing import functions, names, parse_answers

# For each CPU: clang's target, and the prefix of its binutils.
CPUS = {
    "x86_64": ("x86_64-linux-gnu", ""),
    "i386": ("i386-linux-gnu", ""),
    "aarch64": ("aarch64-linux-gnu", "aarch64-linux-gnu-"),
    "arm": ("armv7-linux-gnueabihf", "arm-linux-gnueabihf-"),
    "thumb": ("thumbv7-linux-gnueabihf", "arm-linux-gnueabihf-"),
    "riscv64": ("riscv64-linux-gnu", "riscv64-linux-gnu-"),
}


def linker_for(cpu, linker):
    prefix = CPUS[cpu][1] if linker in ("bfd", "gold") else ""
    return [f"{prefix}ld.{linker}", *(["-m", "elf_i386"] if cpu == "i386" else [])]


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    @functools.cache
    def compile_for(cpu, *flags):
        path = tmp_path_factory.mktemp(cpu) / "imports.o"
        flags += ("-mno-relax",) if cpu == "riscv64" else ()
        source = SOURCES / "imports.c"
        tool("clang", f"--target={CPUS[cpu][0]}", "-O1", "-c", *flags, source, "-o", path)
        return path

    return compile_for


def last_call(code):
    """Where the last call in some disassembly goes."""
    far = re.search(r"(\w+):\s+auipc\s+ra, (\d+)\n\s+\w+:\s+jalr\s+(?:(-?\d+)\()?ra", code)
    if far:
        high = (int(far[2]) ^ 1 << 19) - (1 << 19)
        return int(far[1], 16) + (high << 12) + int(far[3] or 0)
    return int(re.findall(r"\s(?:call[lq]|blx?|jal)\s+0x(\w+)", code)[-1], 16)


def stubs_called(binary, cpu):
    options = [f"--triple={CPUS[cpu][0]}", *(["--mattr=+c"] if cpu == "riscv64" else [])]
    listing = tool("llvm-objdump", "-d", "--no-show-raw-insn", *options, binary)
    callers = re.findall(r"<call_(\w+)>:\n(.*?)(?=\n\n\w+ <[^.$]|\nDisassembly|\Z)", listing, re.S)
    return {f"{name}@plt": last_call(code) for name, code in callers}


def plt_addresses(binary):
    rows = re.findall(r" \.i?plt\S*\s+PROGBITS\s+(\w+) \w+ (\w+)", tool("readelf", "-SW", binary))
    return [int(start, 16) + i for start, size in rows for i in range(int(size, 16))]


def check_stubs(binary, stubs):
    # No stub's code is shorter than this.
    addresses = [address + offset for address in stubs.values() for offset in range(6)]
    assert names(binary, addresses) == [name for name in stubs for _ in range(6)]


LINKERS = ["bfd", "gold", "lld", "mold"]
FLAVOURS = [
    *((cpu, ld, "") for cpu in CPUS for ld in LINKERS if (cpu, ld) != ("riscv64", "gold")),
    *((cpu, ld, "-no-pie") for cpu in ["x86_64", "i386"] for ld in LINKERS),
    *((cpu, ld, "-z now") for cpu in ["x86_64", "i386"] for ld in LINKERS),
    *((cpu, "bfd", "-z ibtplt") for cpu in ["x86_64", "i386"]),
    *((cpu, "lld", "-z force-ibt") for cpu in ["x86_64", "i386"]),
    *((cpu, "lld", "-z retpolineplt") for cpu in ["x86_64", "i386"]),
    ("x86_64", "lld", "-z retpolineplt -z now"),
    ("i386", "lld", "-z retpolineplt -no-pie"),
    *(("aarch64", ld, "-z force-bti -no-pie") for ld in ["bfd", "lld"]),
    *(("aarch64", ld, "-z force-bti -z pac-plt -no-pie") for ld in ["bfd", "lld"]),
    ("arm", "bfd", "--long-plt"),
    ("arm", "lld", "--section-start=.got.plt=0x20000000"),
]


@pytest.mark.parametrize("cpu, linker, flags", FLAVOURS)
def test_plt(compiled, tmp_path, cpu, linker, flags):
    link, binary, library = linker_for(cpu, linker), tmp_path / "binary", tmp_path / "library.so"
    flags = flags.split()
    if "-no-pie" in flags:
        flags.remove("-no-pie")
        tool(*link, "-shared", compiled(cpu, "-fPIC", "-DLIBRARY"), "-o", library)
        tool(*link, *flags, "-e", "call_alpha", compiled(cpu, "-fno-pic"), library, "-o", binary)
    else:
        tool(*link, *flags, "-shared", compiled(cpu, "-fPIC"), "-o", binary)
    stubs = stubs_called(binary, cpu)
    assert len(stubs) >= 5
    check_stubs(binary, stubs)
    # The lazy halves of a split PLT aside, each stub is in one piece, and nothing else is named.
    found = names(binary, plt_addresses(binary))
    assert set(found) - {None} == set(stubs)
    assert all(6 <= found.count(name) <= 32 for name in stubs)


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("hashes", ["gnu", "sysv"])
def test_no_section_headers(compiled, tmp_path, cpu, hashes):
    whole, bare = tmp_path / "whole", tmp_path / "bare"
    tool("ld.lld", "-shared", f"--hash-style={hashes}", compiled(cpu, "-fPIC"), "-o", whole)
    tool("llvm-objcopy", "--strip-sections", whole, bare)
    exported = functions(whole, "-D")
    assert len(exported) >= 6
    assert names(bare, [f.address + f.size - 1 for f in exported]) == [f.name for f in exported]
    hidden = [function for function in functions(whole) if function not in exported]
    if cpu not in ("i386", "riscv64"):  # There the library has no hidden functions.
        assert set(names(bare, [function.address for function in hidden])) == {None}
    stubs = stubs_called(whole, cpu)
    stubs.pop("indirect@plt", None)  # its name went with the symbol table
    check_stubs(bare, stubs)


def test_profile_with_no_section_headers(tmp_path):
    program = programs.build(tmp_path, "chain.c", "-O2", "-rdynamic")
    tool("llvm-objcopy", "--strip-sections", program)
    stacks = folded(programs.record(tmp_path, program))
    assert share(stacks, lambda stack: bool(re.match("chain;_start;.*;main;", stack))) > 0.9


def test_plt_of_a_static_program(tmp_path):
    source = tmp_path / "p.c"
    source.write_text("#include <string.h>\nint main(int n, char **s) { return !strchr(*s, n); }")
    program = programs.build(tmp_path, source, "-O1", "-static")
    listing = tool("llvm-objdump", "--disassemble-symbols=main", "--no-show-raw-insn", program)
    assert names(program, [last_call(listing)]) == ["strchr@plt"]


def test_plt_in_a_profile(tmp_path):
    source = tmp_path / "p.c"
    source.write_text("int abs(int); int main() { for (int i = 2e8; i; i--) abs(i); }")
    flags = ["-O2", "-fno-builtin", "-fcf-protection", "-Wl,-z,ibtplt"]
    program = programs.build(tmp_path, source, *flags)
    stacks = folded(programs.record(tmp_path, program, rate=5000))
    in_stub = [stack for stack in stacks if stack.endswith("abs@plt")]
    assert len(in_stub) == 1 and re.fullmatch("p;_start;.*;main;abs@plt", in_stub[0])


def assemble(folder, target, text):
    (folder / "code.s").write_text(text)
    tool("clang", f"--target={target}", "-c", "code.s", cwd=folder)
    tool("ld.lld", "-e", "0", "-Ttext=0x10000", "code.o", "-o", "code", cwd=folder)
    return folder / "code"


def test_thumb_bit_and_mapping_symbols(tmp_path):
    text = """
        .arm; .type in_arm, %function
        in_arm: bx lr; .word 1; .size in_arm, . - in_arm
        .thumb; .type in_thumb, %function
        in_thumb: nop; bx lr; .word 2; .size in_thumb, . - in_thumb
        .type unsized, %function
        unsized: bx lr; .short 3; nop
    """
    code = assemble(tmp_path, "armv7-linux-gnueabihf", text)
    assert "$t" in tool("llvm-nm", "--special-syms", code)
    expected = ["in_arm"] * 8 + ["in_thumb"] * 8 + ["unsized"] * 6 + [None]
    assert names(code, range(0x10000, 0x10000 + 23)) == expected
    assert run("symbolize", "-a", "-e", code, "in_thumb").stdout == "0x00010008\n??:?\n"


def test_a_neighbour_never_lends_its_name(tmp_path):
    text = """
        .type sized, @function
        sized: nop; label: nop; .size sized, . - sized
        nop
        untyped: nop; nop
        .type last, @function
        last: nop; .size last, 1
        nop
    """
    found = names(assemble(tmp_path, "x86_64-linux-gnu", text), range(0x10000, 0x10007))
    assert found == ["sized", "sized", None, "untyped", "untyped", "last", None]


def test_an_unsized_symbol_names_only_the_code_that_it_runs(tmp_path):
    """As in a stripped musl, a nameless function follows, and there are no unwind tables."""
    (tmp_path / "code.s").write_text(
        ".globl first; .type first, @function; first: jmp 1f; 1: call 2f; ret; 2: nop; ret"
    )
    tool("clang", "--target=x86_64-linux-gnu", "-c", "code.s", cwd=tmp_path)
    tool("ld.lld", "-shared", "-s", "-Ttext=0x10000", "code.o", "-o", "code", cwd=tmp_path)
    code = tmp_path / "code"
    assert names(code, range(0x10000, 0x1000A)) == ["first"] * 8 + [None] * 2

    data = PerfData()
    data.exec(pid=7, name="app")
    data.map_program(code, 7, bias=0)
    data.sample(7, chain=[USER, 0x10008, 0x10007])
    path = data.write(tmp_path / "perf.data")
    run("pack", path, "-o", tmp_path / "packed")
    (stack,) = folded(path)
    assert re.search(r";first;(\[gap\];)?\[code\]\+0x\w+$", stack)
    assert list(folded(tmp_path / "packed")) == [stack]

    steps = [pt.Step("I", 0x10000 + offset) for offset in (0, 2, 8, 9, 7)]
    images = pt.images_of(code)
    trace = bare(tmp_path, images, pt.encode(tmp_path, steps, images))
    listing = run("trace", "-f", "instructions", *trace).stdout
    assert re.findall(r"first|\[code\]", listing) == ["first"] * 2 + ["[code]"] * 2 + ["first"]


def test_aliases_of_the_c_library():
    libc = tool("cc", "-print-file-name=libc.so.6").strip()
    wanted = "malloc free realloc read write open close mmap puts printf strtol raise fopen signal"
    wanted += (
        " fallocate strchr strrchr memcmp pthread_create pthread_mutex_lock __libc_start_main fork"
    )
    answers = run("symbolize", "-afi", "-e", libc, *wanted.split()).stdout
    assert [frames[-1].name for frames in parse_answers(answers)] == wanted.split()


def test_exported_functions_that_strip_left_out(compiled, tmp_path):
    library = tmp_path / "library.so"
    tool("ld.lld", "-shared", compiled("x86_64", "-fPIC"), "-o", library)
    tool("strip", "--keep-symbol=implementation", library)
    known = functions(library) + functions(library, "-D")
    assert names(library, [f.address for f in known]) == [f.name for f in known]


def test_names_in_profiles(tmp_path):
    shown = {
        "f.cold": "f",
        "g.part.0.isra.12.cold": "g",
        "h.llvm.8123": "h",
        "nested.0.cold": "nested.0",
        "main._omp_fn.1.constprop.0": "main._omp_fn.1",
        "sha256.Sum.part": "sha256.Sum.part",
        "main.part": "main.part",
        "_ZN1a1bEi.constprop.0": "a::b",
        "_ZN4core3fmt5write17h0123456789abcdefE.llvm.77": "core::fmt::write",
        "_D3app4workFiZv": "app.work",
    }
    text = "".join(f".type {name}, @function\n{name}: nop\n.size {name}, 1\n" for name in shown)
    data = PerfData()
    addresses = data.map_program(assemble(tmp_path, "x86_64-linux-gnu", text), 7)
    for name in shown:
        data.sample(7, addresses[name])
    stacks = folded(data.write(tmp_path / "perf.data"))
    assert {stack.split(";")[-1] for stack in stacks} == set(shown.values())
