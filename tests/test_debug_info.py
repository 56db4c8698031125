"""Inlined calls and lines from each toolchain and each way of storing them, checked by llvm."""

import os
import re
import shutil

import pytest

from support import large_dwarf, programs, symbolizing
from support.command import COMMAND, folded, run, share
from support.programs import SOURCES, need, tool
from support.symbolizing import check_against_llvm, functions, ours, sample_addresses

TARGETS = ["i386-linux-gnu", "aarch64-linux-gnu", "armv7-linux-gnueabihf", "riscv64-linux-gnu"]


def compile_units(folder, compiler, *flags):
    folder.mkdir(exist_ok=True)
    for name, unit in [("a.o", []), ("b.o", ["-DSECOND"])]:
        source = SOURCES / "inlines.c"
        tool(compiler, "-O2", "-g", "-c", source, "-o", name, *unit, *flags, cwd=folder)
    return [folder / "a.o", folder / "b.o"]


def build(folder, compiler, *flags):
    need(*(f"ld.{flag.split('=')[1]}" for flag in flags if flag.startswith("-fuse-ld=")))
    units = compile_units(folder, compiler, *flags)
    tool(compiler, "-O2", "-g", *units, "-o", "program", *flags, cwd=folder)
    return folder / "program"


def sections(binary):
    return tool("readelf", "-SW", binary)


def deepest(binary, *options):
    addresses = sample_addresses(functions(binary), 5000)
    return max(map(len, ours(binary, addresses, *options)))


def warnings(binary):
    return run("symbolize", "-e", binary, "main", "second").stderr


@pytest.mark.parametrize(
    "compiler, flags",
    [
        *(("gcc", f"-gdwarf-{version}") for version in [2, 3, 4, 5]),
        *(("clang", f"-gdwarf-{version}") for version in [3, 4, 5]),
        *((cc, f"-gdwarf-{version} -gdwarf64") for cc in ["gcc", "clang"] for version in [4, 5]),
        ("gcc", "-m32 -nostdlib -e main"),
        ("gcc", "-g1"),
        ("gcc", "-flto"),
        ("gcc", "-flto -gdwarf-4"),
        ("clang", "-gline-tables-only"),
        ("clang", "-flto -fuse-ld=lld"),
        ("clang", "-flto=thin -fuse-ld=lld"),
        ("clang", "-fbasic-block-sections=all -fuse-ld=lld"),
    ],
)
def test_c(tmp_path, compiler, flags):
    check_against_llvm(build(tmp_path, compiler, *flags.split()))


@pytest.fixture(scope="module", params=["gcc 4", "gcc 5", "clang 4", "clang 5"])
def units_to_trim(request, tmp_path_factory):
    compiler, version = request.param.split()
    flags = [f"-gdwarf-{version}", "-ffunction-sections", "-DWITH_UNUSED"]
    return compile_units(tmp_path_factory.mktemp("trim"), compiler, *flags)


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_discarded_code_names_nothing(units_to_trim, tmp_path, linker):
    """llvm is fooled by these, so the truth comes from a link that keeps everything."""
    need(f"ld.{linker}")
    whole, trimmed = tmp_path / "whole", tmp_path / "trimmed"
    tool("gcc", *units_to_trim, f"-fuse-ld={linker}", "-o", whole)
    tool("gcc", *units_to_trim, f"-fuse-ld={linker}", "-o", trimmed, "-Wl,--gc-sections")
    starts = {function.name: function.address for function in functions(whole)}
    kept = functions(trimmed)
    assert "unused" in starts and "unused" not in [function.name for function in kept]
    places = [(function, offset) for function in kept for offset in range(function.size)]
    expected = symbolizing.theirs(whole, [starts[f.name] + offset for f, offset in places])
    addresses = [function.address + offset for function, offset in places]
    assert not symbolizing.differences(kept, addresses, ours(trimmed, addresses), expected)
    assert ours(trimmed, [0, 0x10, 0x100]) == [[(None, None, 0)]] * 3


@pytest.mark.parametrize(
    "compiler, flags",
    [("g++", "-flto -fuse-ld=gold"), ("clang++", "-gdwarf-4 -fuse-ld=lld")],
)
def test_cxx(tmp_path, compiler, flags):
    flags = ["-O2", "-g", *flags.split()]
    check_against_llvm(programs.build(tmp_path, "inlines.cc", *flags, compiler=compiler))


@pytest.fixture(scope="module")
def rust(tmp_path_factory):
    flags = ["-O", "-g", "-Csymbol-mangling-version=v0"]
    return programs.build(tmp_path_factory.mktemp("rust"), "inlines.rs", *flags, compiler="rustc")


def test_rust(rust):
    check_against_llvm(rust)


def test_rust_names_are_all_demangled(rust):
    answers = ours(rust, sample_addresses(functions(rust), 5000), "-C")
    names = {frame.name for frames in answers for frame in frames}
    assert "inlines::spin::<[u8; 2]>" in names
    assert not [name for name in names if name.startswith(("_R", "_ZN"))]


def test_rust_profile(rust):
    stacks = folded(programs.record(rust.parent, rust))
    assert share(stacks, ";inlines::main;inlines::spin::<[u8: 2]>") > 0.8


def test_c_library():
    """Debian's has compressed sections, assembly, and many aliases."""
    libc = os.path.realpath(tool("cc", "-print-file-name=libc.so.6").strip())
    build_id = programs.build_id(libc).hex()
    debug = f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
    if not os.path.exists(debug):
        programs.missing("the C library's debug file")
    addresses = sample_addresses(functions(debug), 3000)
    pairs = zip(ours(libc, addresses, "-s"), symbolizing.theirs(debug, addresses, "-s"))
    # llvm names an inlined C function by its assembler alias, and doubles a relative folder.
    wrong = [(a, b) for a, b in pairs if [f[1:] for f in a] != [f[1:] for f in b]]
    assert len(wrong) <= 3, wrong[:3]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return build(tmp_path_factory.mktemp("plain"), "gcc")


@pytest.mark.parametrize(
    "change",
    [
        "--compress-debug-sections=zlib",
        "--compress-debug-sections=zlib-gnu",
        "--compress-debug-sections=zstd",
        "--remove-section=.debug_aranges",
        "--only-keep-debug",
    ],
)
def test_same_answers_however_stored(plain, tmp_path, change):
    if "zstd" in change and "zstd" not in tool("objcopy", "--help"):
        pytest.skip("this objcopy lacks zstd")
    tool("objcopy", change, plain, tmp_path / "changed")
    assert (tmp_path / "changed").stat().st_size < plain.stat().st_size
    check_against_llvm(tmp_path / "changed", plain)


def test_section_that_cannot_be_expanded(plain, tmp_path):
    packed = tmp_path / "packed"
    tool("objcopy", "--compress-debug-sections=zlib", plain, packed)
    offset = int(re.search(r"\.debug_info +PROGBITS +\w+ (\w+)", sections(packed))[1], 16)
    with open(packed, "r+b") as file:
        file.seek(offset + 100)
        file.write(bytes(8))
    assert f".debug_info, at offset {offset:#x}, is damaged" in warnings(packed)
    assert symbolizing.names(packed, [programs.symbols(plain)["main"].address]) == ["main"]


def test_units_with_and_without_aranges(tmp_path):
    listed, unlisted = compile_units(tmp_path / "gcc", "gcc"), compile_units(tmp_path, "clang")
    tool("gcc", listed[0], unlisted[1], "-o", tmp_path / "mixed")
    check_against_llvm(tmp_path / "mixed")


def test_functions_with_no_symbols_are_named(plain, tmp_path):
    tool("objcopy", "--strip-all", "--keep-section=.debug*", plain, tmp_path / "bare")
    assert ".symtab" not in sections(tmp_path / "bare")
    assert symbolizing.names(tmp_path / "bare", [programs.symbols(plain)["first"][0]]) == ["first"]


SPLIT = [
    ("gcc", "-gdwarf-4"),
    ("gcc", "-gdwarf-5"),
    ("gcc", "-gdwarf-5 -gdwarf64"),
    ("clang", "-gdwarf-4 -ffunction-sections"),
    ("clang", "-gdwarf-5 -ffunction-sections"),
    ("clang", "-gdwarf-5 -gsplit-dwarf=single"),
]


def build_split(folder, compiler, flags):
    """A program with split DWARF, and the same code without."""
    whole_flags = [flag for flag in flags.split() if "split" not in flag]
    whole = build(folder / "whole", compiler, *whole_flags)
    return build(folder / "split", compiler, "-gsplit-dwarf", *flags.split()), whole


@pytest.mark.parametrize("compiler, flags", SPLIT)
def test_dwo(tmp_path, compiler, flags):
    check_against_llvm(*build_split(tmp_path, compiler, flags))


@pytest.mark.parametrize(
    "compiler, flags, packer",
    [(*SPLIT[0], "dwp"), (*SPLIT[3], "llvm-dwp"), (*SPLIT[4], "llvm-dwp")],
)
def test_dwp(tmp_path, compiler, flags, packer):
    split, whole = build_split(tmp_path, compiler, flags)
    tool(packer, "a.dwo", "b.dwo", "-o", "program.dwp", cwd=split.parent)
    for name in ["a.dwo", "b.dwo"]:
        (split.parent / name).unlink()
    check_against_llvm(split, whole)


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cxx_dwo_with_type_units(tmp_path, compiler):
    flags = ["-O2", "-g", "-fdebug-types-section"]
    whole = programs.build(tmp_path, "inlines.cc", *flags, compiler=compiler, name="whole")
    split = programs.build(tmp_path, "inlines.cc", *flags, "-gsplit-dwarf", compiler=compiler)
    check_against_llvm(whole)
    check_against_llvm(split, whole)


def test_dwo_that_moved_or_changed(tmp_path):
    split, whole = build_split(tmp_path, "gcc", "-gdwarf-5")
    moved = split.parent.rename(tmp_path / "moved") / "program"
    check_against_llvm(moved, whole)
    alone = shutil.copy(moved, tmp_path)
    check_against_llvm(alone, whole, options=["--search", moved.parent])
    assert deepest(alone) == 1 and warnings(alone).count(".dwo files are missing") == 1
    compile_units(moved.parent, "gcc", "-gsplit-dwarf", "-O1")
    assert deepest(moved) == 1 and "another build" in warnings(moved)


def test_dwo_in_a_profile(tmp_path):
    program = programs.build(tmp_path, "chain.c", "-O2", "-g", "-gsplit-dwarf")
    assert share(folded(programs.record(tmp_path, program)), ";main;outer;middle;leaf") > 0.9


@pytest.mark.parametrize("options", ["", "-m common", "-m common -r", "-m common -r --dwarf-5"])
def test_dwz(plain, tmp_path, options):
    if "--dwarf-5" in options and "--dwarf-5" not in tool("dwz", "--help"):
        pytest.skip("this dwz lacks --dwarf-5")
    for name in "ab":
        shutil.copy(plain, tmp_path / name)
    tool("dwz", *options.split(), "a", "b", cwd=tmp_path)
    check_against_llvm(tmp_path / "a", plain)
    if options:
        assert "churn" in tool("strings", tmp_path / "common")
        (tmp_path / "common").unlink()
        assert "its dwz file common is missing" in warnings(tmp_path / "a")


@pytest.mark.parametrize("target", [*TARGETS, "thumbv7-linux-gnueabihf", "powerpc64-linux-gnu"])
def test_other_cpus(tmp_path, target):
    flags = [f"--target={target}", *(["-mno-relax"] if "riscv" in target else [])]
    flags += ["-mabi=elfv2"] if "powerpc" in target else []
    units = compile_units(tmp_path, "clang", *flags)
    tool("ld.lld", "-e", "main", "--discard-locals", *units, "-o", tmp_path / "p")
    check_against_llvm(tmp_path / "p")


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", "-gdwarf-4"),
        ("gcc", "-gdwarf-5 -gz"),
        *(("clang", f"--target={target}") for target in TARGETS),
    ],
)
def test_object_files(tmp_path, compiler, flags):
    """As a kernel module is made. The truth comes from linking it the rest of the way."""
    module, linked = tmp_path / "module.ko", tmp_path / "linked"
    linker = ["riscv64-linux-gnu-ld", "--no-relax"] if "riscv" in flags else ["ld.lld"]
    tool(*linker, "-r", *compile_units(tmp_path, compiler, *flags.split()), "-o", module)
    tool(*linker, "-e", "main", module, "-o", linked)
    known = functions(linked)
    places = [(f, offset) for f in known for offset in range(f.size)]
    addresses = [function.address + offset for function, offset in places]
    expected = symbolizing.theirs(linked, addresses)
    questions = "".join(f"{function.name}+{offset}\n" for function, offset in places)
    answers = run("symbolize", "-afi", "-e", module, input=questions).stdout
    assert max(map(len, expected)) > 2
    assert not symbolizing.differences(
        known, addresses, symbolizing.parse_answers(answers), expected
    )
    assert symbolizing.names(module, [2], "-j", ".init.text") == ["start_up"]
    assert symbolizing.names(module, [1 << 16], "-j", ".init.text") == [None]


def test_register_given_after_an_expression_keeps_the_earlier_offset(tmp_path):
    """The standard does not allow it, but hand-written assembly has it and libgcc accepts it."""
    if os.uname().machine != "x86_64":
        pytest.skip("the code is x86-64's")
    (tmp_path / "spin.s").write_text(
        """.globl spin; .type spin, @function
        spin: .cfi_startproc
        sub $24, %rsp; .cfi_def_cfa_offset 32
        mov %rdi, (%rsp)  # where the expression's length, 8, would lead
        .cfi_escape 0x0f, 8, 0x77, 32, 0x96, 0x96, 0x96, 0x96, 0x96, 0x96
        mov $300000000, %ecx; .cfi_def_cfa_register %rsp
        1: dec %ecx; jnz 1b
        add $24, %rsp; .cfi_def_cfa_offset 8
        ret; .cfi_endproc; .size spin, . - spin
        .section .note.GNU-stack, ""
        """
    )
    main = "void spin(void *); int main() { spin(__builtin_return_address(0)); return 0; }"
    (tmp_path / "p.c").write_text(main)
    program = programs.build(tmp_path, tmp_path / "p.c", "spin.s", "-O2")
    stacks = folded(programs.record(tmp_path, program))
    assert share(stacks, lambda stack: re.fullmatch("p;_start;.*;main;spin", stack)) > 0.8


def test_cold_part(plain):
    cold = next(function for function in functions(plain) if function.name == "first.cold")
    assert symbolizing.names(plain, [cold.address]) == ["first.cold"]
    assert [frame.name for frame in max(ours(plain, sample_addresses([cold], 999)), key=len)] == [
        *["mix", "check", "churn"],
        "first.cold",
    ]


def test_damage_gives_fewer_answers_and_nothing_worse(plain, tmp_path):
    whole = plain.read_bytes()
    questions = symbolizing.lines_of(sample_addresses(functions(plain), 300))
    for start in range(0, len(whole), len(whole) // 60):
        damaged = bytearray(whole)
        for at in range(start + 20, min(start + 600, len(whole)), 23):
            damaged[at] ^= 0xFF
        (tmp_path / "damaged").write_bytes(damaged)
        arguments = ["symbolize", "-afi", "-e", tmp_path / "damaged"]
        result = run(*arguments, input=questions, status=None)
        assert result.returncode in (0, 1), result.stderr
        assert result.stderr if result.returncode else result.stdout


@pytest.mark.parametrize("has_aranges", [True, False])
def test_only_what_is_hit_stays_in_memory(tmp_path, has_aranges):
    def megabytes_to_answer(unit_size):
        library = large_dwarf.build(tmp_path, 2000, unit_size, has_aranges)
        command = ["time", "-f", "%M", "-o", "peak", *COMMAND, "symbolize", "-fi", "-e", library]
        hit = range(0, 2000, 20)
        answers = tool(*command, *(f"f{n}+0" for n in hit), "outside", cwd=tmp_path).splitlines()
        library.unlink()
        assert answers[::2] == [*(f"{f}{n}" for n in hit for f in ["inlined", "f"]), "outside"]
        return int((tmp_path / "peak").read_text()) / 1024

    assert megabytes_to_answer(50_000) < megabytes_to_answer(1) + 40  # of 100
