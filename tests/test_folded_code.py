"""Functions that a linker or a compiler has folded into one, and aliases, which only look alike."""

import pytest

from support import programs
from support.command import folded, run
from support.programs import need
from support.small_programs import compiled, recorded, rows

TWINS = """
#define APART __attribute__((noinline, LIKE_NOIPA))
static INLINE void scan(void) { SPIN(1); }
static INLINE void emit(void) { SPIN(1); }
APART void parse(void) { scan(); }
static APART void print(void) { emit(); }
APART int load(void) { parse(); return clock() < 0; }
APART int save(void) { print(); return clock() < 1; }
void (*volatile pointer)(void) = print;
APART int guess(void) { pointer(); return clock() < 2; }
APART void onward(void) { parse(); }
APART int leap(void) { onward(); return clock() < 3; }
int main(void) { load(); save(); guess(); leap(); return 0; }
"""


def linked(folder, compiler, linker, *flags, **sources):
    need(f"ld.{linker}")
    barrier = "-DLIKE_NOIPA=" + ("used" if "clang" in compiler else "noipa")
    folding = ["-ffunction-sections", f"-fuse-ld={linker}", "-Wl,--icf=all", barrier]
    return compiled(folder, compiler, "-O2", "-include", "time.h", *folding, *flags, **sources)


def calls(recording, *options):
    """What is called from main on, which a packed copy has to agree on."""
    packed = recording.with_suffix(".packed")
    if not packed.exists():
        run("pack", recording, "-o", packed)
    stacks = folded(recording, *options)
    assert stacks == folded(packed, *options)
    found = {stack.partition(";main;")[2] for stack in stacks if "clock" not in stack}
    return {stack for stack in found if ";" in stack and "_dl_" not in stack}


def with_stacks(program):
    return programs.record(program.parent, program, rate=4000)


@pytest.mark.parametrize(
    "compiler, linker, flags",
    [
        ("gcc", "gold", "-gdwarf-4"),
        ("gcc", "mold", "-g -gsplit-dwarf"),
        ("g++", "lld", "-g"),
        ("clang", "lld", "-g -flto"),
        ("clang", "mold", "-gdwarf-4"),
    ],
)
def test_a_call_names_the_function_that_it_means(tmp_path, compiler, linker, flags):
    recording = with_stacks(linked(tmp_path, compiler, linker, *flags.split(), p_c=TWINS))
    for options in [], ["--no-inline"]:
        found = calls(recording, *options)
        assert {"load;parse", "save;print"} < found
        rest = found - {"load;parse", "save;print"}
        assert rest == {"guess;parse [folded]", "leap;parse [folded]"}


def test_every_output_has_those_names(tmp_path):
    program = linked(tmp_path, "gcc", "lld", "-g", p_c=TWINS)
    recording = with_stacks(program)
    assert {"parse", "print", "parse [folded]"} <= set(rows(recording))
    assert " print+0x" in run("script", recording).stdout
    assert calls(recording, "--focus", "^print$") == {"save;print"}
    assert {"load;parse", "save;print"} & calls(recording, "--ignore", "parse") == {"save;print"}
    assert "print" in run("annotate", "print", recording).stdout
    run("record", "-F", "4000", "-o", tmp_path / "own.data", program)
    assert {"load;parse", "save;print"} <= calls(tmp_path / "own.data")


def test_without_debug_information_it_stays_folded(tmp_path):
    found = calls(with_stacks(linked(tmp_path, "gcc", "lld", p_c=TWINS)))
    assert {stack.split(";")[-1] for stack in found} == {"parse [folded]"}


def test_a_folded_caller_does_not_say_what_it_calls(tmp_path):
    source = """#define APART __attribute__((noipa))
        APART void inner_a(void) { SPIN(1); }
        APART void inner_b(void) { SPIN(1); }
        APART int outer_a(void) { inner_a(); return 1; }
        APART int outer_b(void) { inner_b(); return 1; }
        int main(void) { return outer_a() + outer_b() != 2; }"""
    found = calls(with_stacks(linked(tmp_path, "gcc", "lld", "-g", p_c=source)))
    assert found == {"outer_a;inner_a [folded]", "outer_b;inner_a [folded]"}


def test_static_namesakes_that_were_folded(tmp_path):
    body = """static __attribute__((noipa)) void work(void) { SPIN(1); }
        int %s(void) { work(); return %d; }"""
    main = "int one(void), two(void); int main(void) { return one() + two() != 3; }"
    sources = dict(a_c=body % ("one", 1), b_c=body % ("two", 2), main_c=main)
    recording = with_stacks(linked(tmp_path, "gcc", "lld", "-g", **sources))
    for options in [], ["--no-inline"]:
        assert calls(recording, *options) == {"one;work (a.c)", "two;work (b.c)"}


def test_gold_drops_the_symbols_of_local_functions(tmp_path):
    source = """#define APART __attribute__((noipa))
        static APART void parse(void) { SPIN(1); }
        static APART void print(void) { SPIN(1); }
        APART int load(void) { parse(); return 1; }
        APART int save(void) { print(); return 2; }
        void scan(void);
        APART int guess(void) { scan(); return 3; }
        int main(void) { return load() + save() + guess() != 6; }"""
    other = """static __attribute__((noipa)) void seek(void) { SPIN(1); }
        void scan(void) { seek(); }"""
    found = calls(with_stacks(linked(tmp_path, "g++", "gold", "-g", p_cc=source, q_cc=other)))
    (rest,) = found - {"load;parse", "save;print"}
    assert len(found) == 3 and rest.startswith("guess;") and rest.endswith(" [folded]")


@pytest.mark.parametrize("flags", ["-g", "-g -flto"])
def test_what_gcc_folds_by_itself(tmp_path, flags):
    source = """LINKAGE KEEP void parse(void) { SPIN(1); }
        LINKAGE KEEP void print(void) { SPIN(1); }
        KEEP int load(void) { parse(); return 1; }
        KEEP int save(void) { print(); return 2; }
        int main(void) { return load() + save() != 3; }"""
    linkage = "-DLINKAGE=" + ("" if "lto" in flags else "static")
    program = compiled(tmp_path, "gcc", "-O2", linkage, *flags.split(), p_c=source)
    assert calls(with_stacks(program)) == {"load;parse", "save;print"}


@pytest.mark.parametrize("compiler, linker", [("gcc", "lld"), ("gcc", "gold"), ("gcc", "mold")])
def test_an_alias_is_not_folded_but_a_weak_function_can_be(tmp_path, compiler, linker):
    source = """KEEP void single(void) { SPIN(1); }
        void other_name(void) __attribute__((alias("single")));
        void weaker_name(void) __attribute__((weak, alias("single")));
        static KEEP void own(void) { SPIN(2); }
        static void own_too(void) __attribute__((used, alias("own")));
        KEEP void strong(void) { SPIN(3); }
        void weaker(void);
        int main(void) { other_name(); own(); weaker(); }"""
    weak = "__attribute__((weak)) void weaker(void) { SPIN(3); }"
    program = linked(tmp_path, compiler, linker, "-g", p_c=source, weak_c=weak)
    last = "strong [folded]" if linker == "lld" else "weaker"  # Only lld folds weak functions.
    assert {"single", "own", last} <= set(rows(recorded(program)))
