"""`unspool annotate`, against objdump, addr2line and `report`."""

import os
import re

import pytest

from support import hostile, programs
from support.command import run, run_json
from support.perf_data import USER, PerfData


def annotate(*arguments):
    result = run("annotate", *arguments)
    if "Capstone" in result.stderr:
        pytest.skip(result.stderr)
    return result


def annotation(*arguments):
    annotate(*arguments)
    return run_json("annotate", *arguments)


def objdump(program, function, tool="objdump"):
    """The address and text of each instruction."""
    option = "--disassemble=" if tool == "objdump" else "--disassemble-symbols="
    text = programs.tool(tool, option + function, "-z", "--no-show-raw-insn", program)
    return {int(at, 16): rest for at, rest in re.findall(r"^ *([0-9a-f]+):\s+(.*)$", text, re.M)}


def instructions(answer):
    return {
        int(each["address"], 16): each for code in answer["code"] for each in code["instructions"]
    }


def costs(row):
    return [row[key] for key in ["self", "total", "self_samples", "total_samples"]]


@pytest.mark.parametrize("function", ["step", "leaf", "middle", "main"])
def test_a_real_recording_agrees_with_report(chain_recording, function):
    answer = annotation(function, chain_recording)
    (row,) = (r for r in run_json("report", chain_recording)["rows"] if r["name"] == function)
    assert costs(answer) == costs(row)
    assert sum(line["self"] for line in answer["lines"]) == row["self"]
    assert sum(line["total"] for line in answer["lines"]) == row["total"]
    assert sum(each["total"] for each in instructions(answer).values()) == row["total"]


def test_instructions_and_their_lines_are_those_of_binutils(chain, chain_recording):
    found, expected = instructions(annotation("main", chain_recording)), objdump(chain, "main")
    assert list(found) == list(expected)
    places = programs.tool("addr2line", "-ipe", chain, *map(hex, found))
    outermost = re.findall(r"chain.c:(\d+).*\n(?! \(inlined)", places)
    assert [each["line"] for each in found.values()] == list(map(int, outermost))
    for address, text in expected.items():
        if text.startswith("call"):
            assert text.endswith(f"<{found[address]['target']}>")


class Recorded:
    """A build of chain.c from a folder of its own, with samples put where a test wants them."""

    def __init__(self, folder, change=lambda source: source):
        self.source = folder / "built, here/src/chain.c"
        self.source.parent.mkdir(parents=True)
        self.source.write_bytes(change((programs.SOURCES / "chain.c").read_bytes()))
        self.program = programs.build(folder, self.source, "-O2", "-g", "-fno-omit-frame-pointer")
        data = PerfData()
        at = data.map_program(self.program, 7)
        bias = at["main"] - programs.symbols(self.program)["main"].address
        code = list(objdump(self.program, "middle").items())
        index = next(n for n, (_, text) in enumerate(code) if text.startswith("call"))
        self.call, self.after = code[index][0], code[index + 1][0]
        loop = next(a for a, text in objdump(self.program, "leaf").items() if "cmp" in text)
        back = bias + self.after
        data.sample(7, chain=[USER, bias + loop, back], period=60)
        data.sample(7, chain=[USER, back], period=30)
        data.sample(7, chain=[USER, bias + self.call, back, back], period=10)
        self.path = data.write(folder / "perf.data")

    def text_of(self, line, *options):
        lines = run_json("annotate", "middle", self.path, *options)["lines"]
        return next(each["text"] for each in lines if each["line"] == line)


@pytest.fixture
def recorded(tmp_path):
    return Recorded(tmp_path)


def test_a_call_pays_for_its_callee_once_however_deep_the_recursion(recorded):
    answer = annotation("middle", recorded.path)
    found = instructions(answer)
    assert costs(found[recorded.call]) == [10, 70, 1, 2]
    assert costs(found[recorded.after]) == [30, 30, 1, 1]
    (line,) = (each for each in answer["lines"] if each["text"].strip() == "leaf();")
    assert costs(line) == [10, 70, 1, 2]
    assert [(call["name"], call["total"]) for call in line["callees"]] == [
        ("leaf", 60),
        ("middle", 10),
    ]


def test_the_text_shows_costs_calls_and_inlining(recorded):
    text = annotate("middle", recorded.path).stdout
    assert " 10.00%   70.00%     24          leaf();\n" + " " * 25 + "-> 60.00% in leaf\n" in text
    assert re.search(rf"^ 10.00%   70.00% +{recorded.call:x}  call.* <leaf>$", text, re.M)
    text = annotate("leaf", recorded.path).stdout
    assert "-> 100.00% in step (inlined)\n" in text
    assert re.search(r"step \(inlined\) chain.c:12  for .*\n100.00%  100.00% +\w+  cmp", text)


def test_an_inlined_function_has_only_its_own_instructions(recorded):
    answer = annotation("step", recorded.path)
    assert [code["symbol"] for code in answer["code"]] == ["leaf"]
    leaf = instructions(annotation("leaf", recorded.path))
    inlined = [address for address, each in leaf.items() if each["inlined_calls"]]
    assert list(instructions(answer)) == inlined and 0 < len(inlined) < len(leaf)


def test_options_choose_what_is_shown(recorded):
    answer = annotation("middle", recorded.path, "-C", 0)
    assert list(instructions(answer)) == [recorded.call, recorded.after]
    assert [line["line"] for line in answer["lines"]] == [24, 25]
    assert [line["line"] for line in annotation("middle", recorded.path, "-C1")["lines"]] == [
        *range(23, 27)
    ]
    assert "Address" not in annotate("middle", recorded.path, "--no-asm").stdout
    assert "leaf();" not in annotate("middle", recorded.path, "--no-source").stdout
    assert "qword ptr [rip" in annotate("middle", recorded.path, "--intel").stdout


def test_sources_that_have_moved(recorded, tmp_path):
    old, new = tmp_path / "built, here", tmp_path / "now=here"
    old.rename(new)
    assert "chain.c: not found; say where with" in run("annotate", "middle", recorded.path).stderr
    assert recorded.text_of(24) is None
    for options in [
        ["--source-map", f"{old}={new}"],
        ["--source-map", "/other=/", "--source-map", f"{old}/={new}/"],
        ["--source-dir", new],
        ["--source-dir", new / "src"],
    ]:
        assert recorded.text_of(24, *options) == "        leaf();"
    assert recorded.text_of(24, "--source-map", f"{str(old)[:-4]}={str(new)[:-4]}") is None
    assert "OLD=NEW" in run("annotate", "main", recorded.path, "--source-map=x", status=2).stderr


def test_a_source_that_has_changed_or_is_no_file(recorded):
    assert "is newer" not in run("annotate", "middle", recorded.path).stderr
    os.utime(recorded.source, (0, recorded.program.stat().st_mtime + 60))
    assert "is newer than the binary" in run("annotate", "middle", recorded.path).stderr
    recorded.source.unlink()
    os.mkfifo(recorded.source)
    assert recorded.text_of(24) is None


@pytest.mark.parametrize("start, ending", [(b"", b"\r\n"), (b"\xef\xbb\xbf", b"\n"), (b"", b"\r")])
def test_line_endings_make_no_difference(tmp_path, start, ending):
    recorded = Recorded(tmp_path, lambda source: start + source.replace(b"\n", ending))
    assert recorded.text_of(24) == "        leaf();"
    assert recorded.text_of(1, "-C", 30).startswith("// Spends")


def test_hostile_names_and_sources_stay_text(chain, tmp_path):
    path = hostile.recording(chain, tmp_path)
    (tmp_path / "chain.c").write_bytes((hostile.NAME.replace(b"\n", b"") + b"\n") * 50)
    for function in ["main", os.fsdecode(hostile.NAME)]:
        arguments = ["annotate", function, path, "--source-dir", tmp_path]
        result = run(*arguments, text=False)
        assert hostile.is_plain_text(result.stdout + result.stderr)
        assert hostile.SHOWN.encode() in result.stdout
        assert hostile.is_plain_text(run(*arguments, "--json", text=False).stdout)
        assert run_json(*arguments)["total_samples"] == 3


def test_what_is_missing_is_said(recorded, tmp_path):
    assert "did you mean middle?" in run("annotate", "midd", recorded.path, status=1).stderr
    assert "say which function" in run("annotate", status=2).stderr
    programs.tool("strip", "--strip-debug", recorded.program)
    result = annotate("middle", recorded.path)
    assert "has no debug information for middle" in result.stderr and "<leaf>" in result.stdout
    recorded.program.unlink()
    name = f"[chain]+0x{recorded.call:x}"
    assert "its code is not at hand" in run("annotate", name, recorded.path).stderr
    (place,) = instructions(run_json("annotate", name, recorded.path)).values()
    assert (place["address"], place["text"], place["self"]) == (hex(recorded.call), None, 10)


def test_vector_instructions_that_capstone_lacks_do_not_derail_it(tmp_path):
    code = """vpcmpeqb 32(%rdi,%rax), %ymm16, %k1; kmovd %k1, %eax; kortestd %k0, %k1
    vpternlogd $0xde, 4096(%rsi), %ymm17, %ymm18; vptestnmb %ymm17, %ymm17, %k0
    vpcmpub $1, main(%rip), %zmm16, %k2; vpshufd $3, %ymm20, %ymm21; kunpckdq %k0, %k1, %k2
    vpdpbusd 8(,%rax,4), %zmm1, %zmm2; ret"""
    (tmp_path / "wide.s").write_text(
        f".globl main\n.type main, @function\nmain: {code}\n.size main, .-main\n"
    )
    if os.uname().machine != "x86_64":
        pytest.skip("this needs an assembler for x86-64")
    program = programs.build(tmp_path, tmp_path / "wide.s", "-Wa,--noexecstack")
    data = PerfData()
    data.sample(7, data.map_program(program, 7)["main"])
    answer = annotation("main", data.write(tmp_path / "perf.data"))
    assert list(instructions(answer)) == list(objdump(program, "main"))


@pytest.mark.parametrize(
    "target, flag, call",
    [
        ("i686-linux-gnu", "-O1", "calll"),
        ("aarch64-linux-gnu", "-O1", "bl"),
        ("armv7-linux-gnueabihf", "-marm", "bl"),
        ("armv7-linux-gnueabihf", "-mthumb", "bl"),
        ("powerpc64le-linux-gnu", "-O1", "bl"),
        ("powerpc-linux-gnu", "-O1", "bl"),
        ("mips-linux-gnu", "-mno-abicalls", "jal"),
    ],
)
def test_other_cpus(tmp_path, target, flag, call):
    programs.need("clang", "ld.lld", "llvm-objdump")
    (tmp_path / "small.c").write_text(
        "__attribute__((noinline)) int callee(volatile int *p) { return *p; }\n"
        "int _start(volatile int *p) { return callee(p) + *p; }\n"
    )
    flags = f"--target={target} -O1 {flag} -fno-pic -static -nostdlib -fuse-ld=lld".split()
    program = programs.build(tmp_path, tmp_path / "small.c", *flags, compiler="clang")
    data = PerfData(arch=target.split("-")[0])
    data.sample(7, data.map_program(program, 7, bias=0)["_start"] & ~1)
    found = instructions(annotation("_start", data.write(tmp_path / "perf.data")))
    start, size = programs.symbols(program)["_start"]
    expected = objdump(program, "_start", "llvm-objdump")
    assert list(found) == [address for address in expected if address < (start & ~1) + size]
    calls = [(each["text"].split()[0], each["target"]) for each in found.values() if each["target"]]
    assert [(name, to.split("+")[0]) for name, to in calls] == [(call, "callee")]
    # PowerPC's functions end in three words of data.
    assert "(unknown)" not in [each["text"] for each in found.values()][:-3]
