"""One function is one row: namesakes stay apart, and the parts and copies of a function do not.

The programs are really compiled and recorded.
"""

import re

import pytest

from support.command import folded, run, run_json
from support.programs import tool
from support.small_programs import compiled, recorded, rows


def named(found, word):
    return {name for name in found if re.search(rf"(?<![a-z_]){re.escape(word)}(?![a-z_])", name)}


def leaves(recording, *options):
    return {stack.split(";")[-1] for stack in folded(recording, *options)}


def statics(first="a_c", second="b_c", padding="", calls="one(); two();"):
    body = "static KEEP void process(void) { SPIN(%d); }\nvoid %s(void) { process(); }\n"
    return {
        first: padding + body % (6, "one"),
        second: body % (2, "two"),
        "main_c": f"void one(void), two(void); int main(void) {{ {calls} }}",
    }


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("debug", ["-g", "-g0", "-g1", "-g -gz"])
def test_static_namesakes_say_their_files(tmp_path, compiler, debug):
    recording = recorded(compiled(tmp_path, compiler, "-O1", *debug.split(), **statics()))
    for options in [], ["--no-inline"]:
        found = rows(recording, *options)
        assert named(found, "process") == {"process (a.c)", "process (b.c)"}
        assert found["process (a.c)"] > found["process (b.c)"]
    assert named(leaves(recording), "process") == {"process (a.c)", "process (b.c)"}
    assert "(a.c)" not in run("script", recording).stdout
    assert "b.c" not in run("annotate", "process (a.c)", recording).stdout


def test_files_of_one_name_say_their_folders(tmp_path):
    recording = recorded(compiled(tmp_path, "gcc", "-O1", "-g", **statics("x__u_c", "y__u_c")))
    assert named(rows(recording), "process") == {"process (x/u.c)", "process (y/u.c)"}
    assert len(named(rows(recording, "--no-inline"), "process")) == 2


@pytest.mark.parametrize("flags", [[], ["-flto"], ["-gsplit-dwarf"], ["-gz"]], ids=str)
def test_a_header_s_function_is_one_inlined_or_not(tmp_path, flags):
    program = compiled(
        tmp_path,
        "gcc",
        *["-O2", "-g", *flags],
        shared_h="static INLINE void shared(void) { SPIN(2); }",
        x__a_c='#include "../shared.h"\nvoid one(void) { shared(); }',
        main_c="""#include "shared.h"
            void one(void), (*volatile pointer)(void) = shared;
            int main(void) { one(); pointer(); shared(); }""",
    )
    assert named(rows(recorded(program)), "shared") == {"shared"}


CXX = """
KEEP void scale(int) { SPIN(2); }
KEEP void scale(double) { SPIN(3); }
KEEP void alone(int) { SPIN(1); }
namespace {
struct Reader { INLINE void run() { SPIN(2); } };
struct Writer { INLINE void run() { SPIN(3); } };
template <class T> INLINE void both(T) { SPIN(2); }
}
void (*volatile pointer)(long) = both<long>;
int main() {
    scale(1); scale(1.0); alone(1); Reader().run(); Writer().run(); both(1L); pointer(1);
    []() __attribute__((always_inline)) { SPIN(2); }();
    []() __attribute__((always_inline)) { SPIN(3); }();
}
"""


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_overloads_lambdas_and_local_members(tmp_path, compiler):
    found = rows(recorded(compiled(tmp_path, compiler, "-O2", "-g", p_cc=CXX)))
    assert named(found, "scale") == {"scale(int)", "scale(double)"}
    assert named(found, "alone") == {"alone"}
    assert named(found, "run") == {
        f"(anonymous namespace)::{name}::run" for name in ("Reader", "Writer")
    }
    assert named(found, "both") == {"(anonymous namespace)::both<long>"}
    assert [name[:6] for name in named(found, "operator()")] == ["main::"] * 2


def test_namesakes_in_two_libraries(tmp_path):
    for name, weight in ("a", 4), ("b", 2):
        text = f"static KEEP void work(void) {{ SPIN({weight}); }} void {name}(void) {{ work(); }}"
        compiled(tmp_path, "gcc", "-O1", "-shared", "-fPIC", name=f"lib{name}.so", lib_c=text)
    main = "void a(void), b(void); int main(void) { a(); b(); }"
    recording = recorded(
        compiled(tmp_path, "gcc", "-L.", "-la", "-lb", "-Wl,-rpath,$ORIGIN", main_c=main)
    )
    both = {"work (liba.so)", "work (libb.so)"}
    assert named(leaves(recording), "work") == both
    assert named(compared(recording, recording), "work") == both


def compared(before, after):
    return {
        row["name"]: (bool(row["self"]["before"]), bool(row["self"]["after"]))
        for row in run_json("diff", "--json", "-n", "0", before, after)["rows"]
    }


def test_diff_matches_namesakes_across_builds(tmp_path):
    def build(name, **changes):
        (tmp_path / name).mkdir()
        sources = statics(**changes)
        return recorded(compiled(tmp_path / name, "gcc", "-O1", "-g", name=name, **sources))

    old, moved, half = build("old"), build("new", padding="\n" * 9), build("half", calls="two();")
    text = tmp_path / "old.folded"
    run("export", "-f", "folded", "-o", text, old)
    for before, after, has_first in (old, moved, True), (old, half, False), (text, moved, True):
        found = compared(before, after)
        assert {name: found[name] for name in named(found, "process")} == {
            "process (a.c)": (True, has_first),
            "process (b.c)": (True, True),
        }


def test_an_openmp_body_is_not_its_parent(tmp_path):
    source = """KEEP void solve(int) {
        SPIN(2);
        #pragma omp parallel num_threads(1)
        SPIN(2);
    }
    int main() { solve(1); }"""
    found = rows(recorded(compiled(tmp_path, "g++", "-O1", "-g", "-fopenmp", p_cc=source)))
    assert named(found, "solve") == {"solve", "solve._omp_fn.0"}


def test_a_stripped_function_is_one_row(tmp_path):
    program = compiled(tmp_path, "gcc", "-O1", **statics())
    starts = re.findall(r"^0*(\w+) t process$", tool("nm", program), re.M)
    tool("strip", program)
    recording = recorded(program)
    found = rows(recording, "--dso", "prog")
    hottest = sorted(found, key=found.get)[-2:]
    assert set(hottest) == {f"[prog]+0x{start}" for start in starts}
    assert sum(map(found.get, hottest)) > 0.95 * sum(found.values())
    addresses = run("script", "-F", "ip", "--dso", "prog", recording).stdout.split()
    assert len(set(addresses)) > len(found)


def test_what_clang_19_mangles(tmp_path):
    source = """
        template <class T> concept Any = true;
        template <class T, decltype(sizeof(T)) = 0> KEEP void sized(T) { SPIN(1); }
        template <class T, T N> KEEP void valued() { SPIN(2); }
        template <Any T> KEEP void constrained(T) { SPIN(3); }
        template <class T> requires(sizeof(T) == 4) KEEP void required(T) { SPIN(4); }
        int main() { sized(1); valued<int, 3>(); constrained(1); required(1); }"""
    found = rows(recorded(compiled(tmp_path, "clang++-19", "-std=c++20", "-O1", p_cc=source)))
    assert {"sized<int, 0ul>", "valued<int, 3>", "constrained<int>", "required<int>"} <= set(found)


def test_ocaml(tmp_path):
    source = """let[@inline never] ( +! ) n m = let x = ref m in
        for i = 0 to n do x := !x * 3 + i done; !x
        let () = print_int (30_000_000 +! 1)"""
    assert "P.+!" in rows(recorded(compiled(tmp_path, "ocamlopt", "-g", p_ml=source)))


def test_fortran_inlined_or_not(tmp_path):
    source = """module grid
        contains
        subroutine relax()
          integer, volatile :: i
          i = 0
          do while (i < 9000000)
            i = i + 1
          end do
        end subroutine
        end module
        program p
          use grid
          call relax()
        end program"""
    for level in "-O0", "-O3":
        (tmp_path / level).mkdir()
        program = compiled(tmp_path / level, "gfortran", level, "-g", p_f90=source)
        assert named(rows(recorded(program)), "relax") == {"grid::relax"}


@pytest.mark.parametrize(
    "symbol, shown",
    [
        ("camlStdlib__List.map_261", "Stdlib.List.map"),
        ("caml_alloc", "caml_alloc"),
        ("SYSTEM_$$_MOVE$formal$formal$INT64", "SYSTEM.MOVE"),
        ("P$DEMO$_$TLIST_$__$$_ADD$POINTER$$LONGINT", "DEMO.TLIST.ADD"),
        ("P$F$_$OUTER$LONGINT_$$_NEST", "F.OUTER.NEST"),
        ("_D1d1S__T3runTiZQhMFNbNiiZv", "d.S.run!(int).run"),
        ("_D1d4workFiZ4nestMFZv", "d.work.nest"),
        ("_Z5solvei.omp_outlined", "solve.omp_outlined"),
        ("_Z5solvei._omp_fn.1.cold", "solve._omp_fn.1"),
    ],
)
def test_other_manglings(tmp_path, symbol, shown):
    source = f'KEEP void f(void) __asm__("{symbol}"); void f(void) {{ SPIN(1); }}'
    program = compiled(tmp_path, "clang", "-O1", p_c=source + "int main(void) { f(); }")
    assert shown in rows(recorded(program))
