"""Real programs in which a step can lead somewhere wrong. A stack has to be right, or be marked."""

import os
import re
import struct
import subprocess
from collections import Counter

import pytest

from support import command, known_stacks, perf_data, programs

SOURCES = programs.SOURCES / "doubtful"
MAIN = r"^prog;_start\w*;(.*;)?main;"
CUT = r"^\w+;\[truncated\];"
FRAME_POINTERS = ["-fno-omit-frame-pointer"]


@pytest.fixture(autouse=True)
def on_x86():
    known_stacks.need_x86()


def build(folder, *words, compiler="gcc"):
    programs.need(compiler)
    programs.tool(compiler, "-O2", *words, "-o", folder / "prog", cwd=SOURCES)


def need_library(*flags, compiler="gcc"):
    programs.need(compiler)
    probe = [compiler, "-xc", "-", "-o", "/dev/null", *flags]
    if subprocess.run(probe, input=b"int main(){}", capture_output=True).returncode:
        programs.missing(f"the library for {compiler} {' '.join(flags)}")


def stacks_of(folder, *words, among, rate=3000, dump_size=8192):
    recording = programs.record(folder, *words, rate=rate, stacks=f"dwarf,{dump_size}")
    stacks = command.folded(recording)
    found = Counter({stack: count for stack, count in stacks.items() if re.search(among, stack)})
    assert found.total() >= 30, stacks.most_common(3)
    return found


def check(stacks, right, cut=None, least_whole=1.0):
    """No stack is wrong, and so many are whole."""
    assert [s for s in stacks if not re.search(right, s) and not (cut and re.search(cut, s))] == []
    assert command.share(stacks, lambda stack: re.search(right, stack)) >= least_whole


@pytest.mark.parametrize(
    "name, inner",
    [
        ("empty_tables", "empty_tables"),
        ("missed_room", "missed_room"),
        ("zero_in_slot", "zero_in_slot;outer;leaf"),
        ("missed_call_frame", "missed_call_frame;outer;leaf"),
        ("tail_caller", "tail_called"),
    ],
)
def test_code_overrules_wrong_tables(name, inner, tmp_path):
    build(tmp_path, "-fno-ipa-stack-alignment", "tables.c", "tables.s")
    stacks = stacks_of(tmp_path, "./prog", name, among=inner.split(";")[-1] + "$")
    check(stacks, f"{MAIN}call_{name};{inner}$")


@pytest.mark.parametrize("way", ["pointer", "stub", "again", "recursion"])
@pytest.mark.parametrize("fault", ["in_prologue", "further_on", "before_call"])
def test_stale_address_of_any_call_is_no_caller(way, fault, tmp_path):
    library = tmp_path / "stale.so"
    programs.need("gcc")
    programs.tool("gcc", "-shared", f"-Wa,--defsym,{fault}=1", SOURCES / "stale.s", "-o", library)
    assembly = [library] if way == "stub" else [f"-Wa,--defsym,{fault}=1", "stale.s"]
    build(tmp_path, f"-DWAY_{way}", "-Wl,-z,now", "stale.c", *assembly)
    inner = "faulty;helper" if fault == "before_call" else "faulty"
    check(stacks_of(tmp_path, "./prog", among=inner + "$"), f"{MAIN}caller;{inner}$")


@pytest.mark.parametrize("is_stripped", [False, True])
@pytest.mark.parametrize("name", ["leaves_by_register", "ends_in_jump"])
def test_jump_through_a_register_leads_to_no_wrong_frame(name, is_stripped, tmp_path):
    stripping = ["-Wl,--discard-all"] if is_stripped else []
    build(tmp_path, *stripping, f"-DFUNCTION={name}", "jumps.c", "jumps.s")
    stacks = stacks_of(tmp_path, "./prog", among=rf"(inner_{name}|\[prog\][^;]*)$")
    check(stacks, MAIN + "outer;caller;[^;]+$", CUT + "[^;]+$", not is_stripped)


def test_assembly_that_calls_its_helper_with_no_frame_is_whole(tmp_path):
    build(tmp_path, "-Wl,--discard-all", "-DFUNCTION=calls_helper", "jumps.c", "jumps.s")
    stacks = stacks_of(tmp_path, "./prog", among=r"\[prog\][^;]*$")
    check(stacks, MAIN + "outer;caller;[^;]+;[^;]+$", least_whole=0.95)


def test_fiber_with_a_return_address_of_zero_is_whole(tmp_path):
    build(tmp_path, "tables.c", "tables.s")
    check(stacks_of(tmp_path, "./prog", among="leaf$"), "^prog;fiber;outer;leaf$")


def test_code_is_not_read_on_past_a_call_that_never_returns(tmp_path):
    last = tmp_path / "last.c"
    last.write_text('#include "chain.h"\nvoid last(void) { outer(); __builtin__exit(0); }')
    build(tmp_path, "-I../known", last, "no_return.s")
    check(stacks_of(tmp_path, "./prog", among="leaf$"), MAIN + r"[^;]+;last;outer;leaf$")


@pytest.mark.parametrize(
    "ways, is_whole",
    [("kk", True), ("kn", True), ("ss", False), ("ii", False), ("ki", False), ("sk", False)],
)
def test_generated_code_skips_no_frame(ways, is_whole, tmp_path):
    build(tmp_path, *FRAME_POINTERS, "generated.c")
    stacks = stacks_of(tmp_path, "./prog", ways, among="second$")
    check(stacks, MAIN + "enter;first;second$", CUT + "(first;)?second$", is_whole)


@pytest.mark.parametrize(
    "ways, is_whole",
    [
        ("kkk", True),
        ("kkn", True),
        ("kki", False),
        ("kks", False),
        ("kkik", False),
        ("kksk", False),
    ],
)
def test_generated_code_under_generated_code_skips_no_frame(ways, is_whole, tmp_path):
    build(tmp_path, *FRAME_POINTERS, "generated.c")
    names = ["first", "second", "third", "fourth"][: len(ways)]
    stacks = stacks_of(tmp_path, "./prog", ways, among=names[-1] + "$")
    check(stacks, f"{MAIN}enter;{';'.join(names)}$", CUT + ";".join(names[2:]) + "$", is_whole)


def test_prologue_with_no_perf_map_skips_no_frame(tmp_path):
    build(tmp_path, *FRAME_POINTERS, "generated.c")
    stacks = stacks_of(tmp_path, "./prog", "kkp", "unnamed", among=r"\][^;]*0x[^;]*$")
    check(stacks, MAIN + "enter(;[^;]+){3}$", CUT + "[^;]+$", 0)


@pytest.mark.parametrize(
    "option, least_whole",
    [
        ("-XX:TieredStopAtLevel=1", 0),
        ("-XX:+PreserveFramePointer", 0.97),
    ],
)
def test_hotspot_skips_no_frame(option, least_whole, tmp_path):
    programs.need("javac")
    programs.tool("javac", "-J-XX:TieredStopAtLevel=1", "-d", tmp_path, SOURCES / "Nested.java")
    flags = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "-XX:-Inline", "-Xbatch"]
    stacks = stacks_of(tmp_path, "java", *flags, option, "Nested", among=r"\.leaf[^;]*$", rate=999)
    # An interpreted frame has no name of its own.
    main, outer, middle = (rf"([^;]*\.{n}[^;]*|Interpreter);" for n in ["main", "outer", "middle"])
    right = rf";JavaMain;.*{main}{outer}{middle}[^;]*\.leaf[^;]*$"
    check(stacks, right, CUT + rf"({middle})?[^;]*\.leaf[^;]*$", least_whole)


def test_v8_prologue_keeps_its_caller(tmp_path):
    programs.need("node")
    flags = ["--perf-basic-prof", "--no-turbo-inlining", "--interpreted-frames-native-stack"]
    words = ["node", *flags, SOURCES / "calls.js"]
    stacks = stacks_of(tmp_path, *words, among=r"\*leaf [^;]*$", dump_size=32768)
    right = r"^node;_start;.*outer [^;]*;[^;]*middle [^;]*;[^;]*leaf [^;]*$"
    check(stacks, right, CUT + "[^;]*$", 0.5)


def test_missing_library_skips_no_frame(tmp_path):
    (tmp_path / "main.c").write_text("void outer(void); int main(void) { outer(); return 0; }")
    (tmp_path / "gone.c").write_text('#include "chain.h"')
    library = tmp_path / "gone.so"
    programs.tool(
        "gcc",
        "-O2",
        "-shared",
        "-fPIC",
        "-I",
        SOURCES.parent / "known",
        "gone.c",
        "-o",
        library,
        cwd=tmp_path,
    )
    build(tmp_path, *FRAME_POINTERS, tmp_path / "main.c", library)
    recording = programs.record(tmp_path, "./prog", rate=3000)
    library.unlink()
    stacks = Counter({s: n for s, n in command.folded(recording).items() if "gone.so" in s})
    frame = r"\[gone\.so\][^;]*"
    assert stacks.total() >= 30
    check(stacks, f"{MAIN}{frame};{frame}$", f"{CUT}{frame}(;{frame})?$", 0)


LLVM = ["-nostdlib++", "-l:libc++abi.so.1", "-l:libunwind.so.1"]


@pytest.mark.parametrize(
    "compiler, flags, least_whole",
    [
        ("g++", [], 0.995),
        ("g++", ["-static"], 0.995),
        ("g++", FRAME_POINTERS, 0.85),
        ("clang++", FRAME_POINTERS + LLVM, 0.97),
    ],
)
def test_exception_in_flight(compiler, flags, least_whole, tmp_path):
    need_library(*flags, compiler=compiler)
    build(tmp_path, "throws.cc", *flags, compiler=compiler)
    stacks = stacks_of(tmp_path, "./prog", among="_Unwind_R(aise|esume)", rate=10000)
    raising, resuming = "_Unwind_RaiseException(@plt)?(;|$)", "_Unwind_Resume(@plt)?(;|$)"
    throwing = f"(((guarded;)?skipped;)?thrower;)?__cxa_throw;{raising}"
    # In its last instructions, the unwinder is already on the stack of the frame that it lands in.
    whole = f"guarded;(skipped;thrower;__cxa_throw;)?{raising}|(guarded;)?_Unwind_Resume(@plt)?$"
    right = f"{MAIN}catcher;({whole}|guarded;{resuming})"
    check(stacks, right, f"{CUT}({throwing}|(guarded;)?{resuming})", least_whole)


@pytest.mark.parametrize(
    "compiler, flags, root",
    [
        ("gcc", ["-DBOOST", "-lboost_context"], "make_fcontext"),
        ("gcc", ["-DBOOST", "-l:libboost_context.a", *FRAME_POINTERS], "make_fcontext"),
        ("gcc", ["-DUCONTEXT"], "[^;]+"),
        ("gcc", ["-DUCONTEXT", "-m32"], "[^;]+"),
    ],
)
def test_fibers_end_at_their_own_entry(compiler, flags, root, tmp_path):
    need_library(*flags, compiler=compiler)
    build(tmp_path, "switches.c", *flags, compiler=compiler)
    stacks = stacks_of(tmp_path, "./prog", among="(jump_f|swap)context$", rate=10000)
    in_fiber = rf"^prog;(?!\[truncated){root};fiber;yield;\w+$"
    check(stacks, rf"{MAIN}resume;\w+$|{in_fiber}", CUT + r"\w+$", 0.3)
    assert command.share(stacks, lambda stack: re.search(in_fiber, stack)) > 0.1


def test_stripped_boost_fiber_is_whole(tmp_path):
    need_library("-l:libboost_context.a")
    build(tmp_path, "-s", "-DBOOST", "switches.c", "-l:libboost_context.a")
    stacks = stacks_of(tmp_path, "./prog", among=r"^prog(;\[prog\][^;]*)+$")
    assert max(stack.count(";") for stack in stacks) == 4


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
def test_longjmp_skips_no_frame(compiler, tmp_path):
    build(tmp_path, *FRAME_POINTERS, "-static", "switches.c", compiler=compiler)
    stacks = stacks_of(tmp_path, "./prog", among="longjmp$", rate=10000)
    right = MAIN + r"resume;(skipped;jumper;(\w*longjmp;)?)?\w*longjmp$"
    # The CPU decides how much of the time goes to the few instructions that have no stack.
    check(stacks, right, CUT + r"\w*longjmp$", 0.1)


OUTER, MIDDLE, LEAF = range(0x5000_0000, 0x5000_0300, 0x100)
SP, FP, OBJECT = 0x7F00_0000, 0x7F00_0030, 0x1000_0001


@pytest.mark.parametrize(
    "offset, top, expected",
    [
        (0x80, [MIDDLE + 8, MIDDLE + 8], "outer;leaf"),  # Entering a loop left these behind.
        (0x80, [MIDDLE + 8, OBJECT], "leaf"),  # It may be about to return.
        (0x80, [MIDDLE + 8, 7 << 32], "leaf"),
        (15, [FP, MIDDLE + 8, OBJECT], "outer;middle;leaf"),  # Node 20 pushes this late.
        (40, [FP, MIDDLE + 8, OBJECT], "leaf"),
        (0xA0, [FP, MIDDLE + 8, OBJECT], "outer;leaf"),
    ],
)
def test_top_of_a_v8_stack(tmp_path, offset, top, expected):
    pid, pc = os.getpid(), LEAF + offset
    event = perf_data.Event(fields=perf_data.DWARF_FIELDS, register_mask=7 << 6, stack_size=256)
    data = perf_data.PerfData(event)
    data.exec(pid=pid, name="node")
    data.map(pid, "//anon", OUTER, 4096)
    words = [*top, *[OBJECT] * (6 - len(top)), 0, OUTER + 8]
    data.sample(pid=pid, ip=pc, registers=[FP, SP, pc], stack=struct.pack("<8Q", *words))
    names = f"{OUTER:x} 100 outer\n{MIDDLE:x} 100 middle\n{LEAF:x} 100 leaf\n"
    (tmp_path / f"perf-{pid}.map").write_text(names)
    stacks = command.folded(data.write(tmp_path / "perf.data"), "--search", tmp_path)
    assert set(stacks) == {"node;[truncated];" + expected}
