"""Each compiler's functions have the names that their source gives them, inlined or not."""

import pytest
from test_symbols import assemble

from support.command import folded
from support.programs import need, tool
from support.small_programs import compiled, recorded, rows
from support.perf_data import PerfData

LAMBDAS = """
#include <utility>
typedef struct { int x; } Plain;
enum class Kind { only };
template <class T> struct Box {};
template <class F, class... R> static HOW inline void call(F f, R... r) { SPIN(1); f(r...); }
namespace space {
struct Open { void run(unsigned long) const { [](Plain *, Kind) HOW { SPIN(1); }(0, {}); } };
}
namespace {
struct Local {
    void run(const Box<long> &, void (*)(int)) const { [](Box<short> &&) HOW { SPIN(1); }({}); }
};
template <class T, int N> HOW inline void sized() { SPIN(1); }
}
static void outer(int q, const char *) {
    [](long) HOW { SPIN(1); }(1);
    { [](const auto &, int) HOW { []() HOW { SPIN(1); }(); }(1.0, 1); }
    call([](unsigned) HOW { SPIN(1); }, 1u); call([](unsigned) HOW { SPIN(1); }, 1u);
    [](auto &&, auto) HOW { SPIN(1); }(q, 'c');
    struct Inner { HOW void run() { SPIN(1); } };
    Inner().run();
}
extern "C" void plain(int) { [](std::size_t) mutable HOW { SPIN(1); }(1); }
static auto named = [](int) HOW { SPIN(1); };
int main() {
    outer(1, ""); plain(1); space::Open().run(1); Local().run({}, 0); named(1);
    sized<const char *, 3>(); sized<unsigned long, 1>();
    []() HOW { SPIN(1); }(); []() HOW { SPIN(1); }();
}
"""


@pytest.fixture(scope="module")
def lambda_symbols(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lambdas")
    program = compiled(folder, "g++", "-DHOW=", p_cc=LAMBDAS)
    names = tool("c++filt", "-p", *tool("nm", "-j", program).split()).splitlines()
    return {name for name in names if any(w in name for w in ("lambda", "sized", "Inner"))}


@pytest.mark.parametrize("flags", ["-O2 -g", "-O1 -gdwarf-4 -gsplit-dwarf", "-O3 -g -flto"])
def test_gcc_s_inlined_lambdas_are_named_as_their_symbols_are(tmp_path, lambda_symbols, flags):
    how = "-DHOW=__attribute__((always_inline))"
    program = compiled(tmp_path, "g++", how, *flags.split(), p_cc=LAMBDAS)
    assert "lambda" not in tool("nm", "-C", program)
    code = [line.split(":")[0] for line in tool("objdump", "-dj.text", program).splitlines()]
    data = PerfData()
    shift = data.map_program(program, 7)["main"] - address_of(program, "main")
    for address in (line for line in code if line.startswith(" ")):
        data.sample(7, shift + int(address, 16))
    found = {name for stack in folded(data.write(tmp_path / "d")) for name in stack.split(";")}
    assert len(lambda_symbols) == 17
    assert {n for n in found if any(w in n for w in ("lambda", "sized", "Inner"))} == lambda_symbols


def address_of(program, name):
    return next(int(s[:16], 16) for s in tool("nm", program).splitlines() if s[19:] == name)


ADA = {
    "pk.ads": """package Pk is
        type N is new Integer;
        procedure Run (X : Integer);
        procedure Run (X : Float);
        function "+" (A, B : N) return N;
        end Pk;""",
    "pk.adb": """package body Pk is
        V : Integer := 0 with Volatile;
        procedure Step is begin for I in 1 .. 20_000_000 loop V := I; end loop; end;
        pragma HOW (Step);
        procedure Run (X : Integer) is begin for I in 1 .. 20_000_000 loop V := X; end loop; end;
        procedure Run (X : Float) is begin Step; for I in 1 .. 9_000_000 loop V := 2; end loop; end;
        function "+" (A, B : N) return N is
        begin for I in 1 .. 20_000_000 loop V := 3; end loop; return A; end;
        end Pk;""",
    "prog.adb": """with Pk; use Pk;
        procedure Prog is
        V : N := 0 with Volatile;
        procedure In_C with Import, Convention => C, External_Name => "HELPER";
        procedure Inner is begin for I in 1 .. 20_000_000 loop V := 1; end loop; end;
        pragma HOW (Inner);
        begin Inner; Run (1); Run (1.0); V := V + 2; In_C; end;""",
}


@pytest.mark.parametrize("how, debug", [("Inline_Always", "-g"), ("No_Inline", "-g0")])
def test_ada(tmp_path, how, debug):
    need("gnatmake")
    helper = "pk__helper" if debug == "-g" else "uv__helper"
    for name, text in ADA.items():
        (tmp_path / name).write_text(text.replace("HOW", how).replace("HELPER", helper))
    compiled(tmp_path, "gcc", debug, "-c", name="c.o", c_c=f"void {helper}(void) {{ SPIN(3); }}")
    tool("gnatmake", "-q", "-O1", debug, "prog.adb", "-largs", "c.o", cwd=tmp_path)
    recording = recorded(tmp_path / "prog")
    found = set(rows(recording))
    assert {"pk.step", "prog.inner", 'pk."+"', helper} <= found
    overloads = {name for name in found if name.startswith("pk.run")}
    assert len(overloads) == 2
    assert debug == "-g0" or overloads == {"pk.run (pk.adb:5)", "pk.run (pk.adb:6)"}
    assert {'pk."+"', helper} <= set(rows(recording, "--no-inline"))
    assert "pk__Oadd" in rows(recording, "--no-demangle")


FORTRAN = """subroutine outside()
      integer, volatile :: i
      i = 0
      do while (i < 9000000); i = i + 1; end do
    end subroutine
    program p
      integer, volatile :: i
      call outside(); call inner()
      i = 0
      do while (i < 9000000); i = i + 1; end do
    contains
      subroutine inner()
        integer, volatile :: i
        i = 0
        do while (i < 9000000); i = i + 1; end do
      end subroutine
    end program"""
NESTED = "int main(void) { void inner(void) { SPIN(3); } inner(); }"


@pytest.mark.parametrize("level", ["-O0", "-O3"])
@pytest.mark.parametrize(
    "compiler, sources, names",
    [
        ("gfortran", {"p_f90": FORTRAN}, {"MAIN__", "outside_", "p::inner"}),
        ("gcc", {"p_c": NESTED}, {"inner"}),
    ],
    ids=["fortran", "c"],
)
def test_nested_and_external_functions(tmp_path, level, compiler, sources, names):
    assert names <= set(rows(recorded(compiled(tmp_path, compiler, level, "-g", **sources))))


# These are in the schemes of GHC 9, gcc 12 and GNAT 12. The data symbols vouch for them.
LIKE_C = {
    "base_GHCziShow_zdwshowSignedInt_info": "GHC.Show.$wshowSignedInt",
    "base_ForeignziStorable_sizzeOf_info": "Foreign.Storable.sizeOf",
    "ghczmprim_GHCziTypes_Czh_con_info": "GHC.Types.C#",
    "ghczmprim_GHCziTypes_ZC_con_info": "GHC.Types.:",
    "ghczmprim_GHCziTuple_Z3T_con_info": "GHC.Tuple.(,,)",
    "Main_foldrMzq_info": "Main.foldrM'",
    "Main_z3bbU_info": "Main.λ",
    "encoding_1json.decodeState.scanNext": "encoding/json.decodeState.scanNext",
    "main.T.Spin__it": "main.T.Spin_it",
    "main.gr_u00f6_u00dfe": "main.größe",
    "main._62_7int32..eq": "main.[2]int32..eq",
    "_i_My_C__go_on": "-[My_C go_on]",
    "_c_My_C_Extra_spin_with_": "+[My_C(Extra) spin:with:]",
    "pk___elabs": "pk'Elab_Spec",
    "pk__workerTKB": "pk.worker",
    "pk__lock__seizeN": "pk.lock.seize",
}
WITNESSES = """stg_gc_noregs base_GHCziShow_show_closure base_ForeignziStorable_peek_closure
    ghczmprim_GHCziTypes_True_closure ghczmprim_GHCziTuple_Z0T_closure Main_main_closure
    encoding_1json..types main..types __objc_class_name_My_C __gnat_version pk_E""".split()
OF_C = ["SSL_get_info", "uv__io_poll", "sum_1.avx2", "_i_am_c_", "_ada_like", "step.1"]


def shown(tmp_path, functions, data_symbols):
    text = "".join(f".type {n}, @function\n{n}: nop\n.size {n}, 1\n" for n in functions)
    text += ".data\n" + "".join(f"{name}: .byte 0\n" for name in data_symbols)
    data = PerfData()
    addresses = data.map_program(assemble(tmp_path, "x86_64-linux-gnu", text), 7)
    for name in functions:
        data.sample(7, addresses[name])
    return set(rows(data.write(tmp_path / "perf.data")))


def test_names_that_could_be_c_s_are_decoded_on_evidence(tmp_path):
    assert shown(tmp_path, [*LIKE_C, *OF_C], WITNESSES) == {*LIKE_C.values(), *OF_C}


def test_and_not_without(tmp_path):
    assert shown(tmp_path, LIKE_C, ["pk_E"]) == set(LIKE_C)
