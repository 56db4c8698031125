"""Programs whose true stacks are known, built in many ways, for any recorder to be judged by.

    check(CASES["pie"], folder, recorder)

A recorder is called as `recorder(folder, command, dump_size=..., with_kernel=...)`. It records the
command with stack dumps, a few thousand times a second, and gives the path of the recording.
"""

import dataclasses
import platform
import re
import subprocess
from pathlib import Path
from typing import Callable

import pytest

from support import command, programs

SOURCES = programs.SOURCES / "known"
MAIN = r"^prog;_start;(.*;)?main;"
CHAIN = r"outer;middle;leaf$"
BARE_CHAIN = r"outer;leaf$"
NO_TABLES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]


@dataclasses.dataclass
class Case:
    """At least 97% of the samples have to match one of `expected`, and each at least 5%."""

    run: Callable
    expected: tuple
    among: str  # only samples that match this are judged, where the rest is a runtime's own work


CASES = {}


def case(name, *expected, among=""):
    def register(run):
        CASES[name] = Case(run, expected, among)
        return run

    return register


class Workshop:
    def __init__(self, folder, recorder):
        self.folder, self.recorder, self.recording = folder, recorder, None

    def run(self, *words, **options):
        programs.tool(*words, cwd=self.folder, **options)

    def compile(self, *flags, compiler="gcc"):
        programs.need(compiler)
        probe = [compiler, "-xc", "-", "-o", "/dev/null", *(f for f in flags if f == "-m32")]
        if subprocess.run(probe, input=b"int main(){}", capture_output=True).returncode:
            programs.missing(f"the library for {compiler} {' '.join(flags)}")
        self.run(compiler, "-O2", "-pthread", SOURCES / "shapes.c", "-o", "prog", *flags)

    def record(self, *words, dump_size=8192, with_kernel=False):
        self.recording = self.recorder(
            self.folder, list(words), dump_size=dump_size, with_kernel=with_kernel
        )


def plain_case(name, expected, *flags, way="", compiler="gcc", x86_only=False):
    @case(name, *([expected] if isinstance(expected, str) else expected))
    def run(shop):
        if x86_only or "-m32" in flags:
            need_x86()
        shop.compile(*flags, compiler=compiler)
        shop.record("./prog", way)


def need_x86():
    if platform.machine() != "x86_64":
        pytest.skip("this case is for x86-64")


IN_HANDLER = MAIN + r"signalled[^;]*;.*raise.*;handler;"

# Layouts and toolchains
plain_case("pie", MAIN + CHAIN, "-g")
plain_case("static", MAIN + CHAIN, "-g", "-static", "-DSTATIC")
plain_case("clang-lld", MAIN + CHAIN, "-g", "-fuse-ld=lld", compiler="clang")
plain_case("debug-frame", MAIN + CHAIN, "-g", *NO_TABLES)
plain_case("split-dwarf", MAIN + CHAIN, "-g", "-gsplit-dwarf")
plain_case("i386", MAIN + CHAIN, "-g", "-m32")

# Frames that are not made by plain calls
plain_case("signal", IN_HANDLER + CHAIN, "-g", way="signal")
plain_case("i386-signal", IN_HANDLER + CHAIN, "-g", "-m32", way="signal")
plain_case("i386-siginfo", IN_HANDLER + CHAIN, "-g", "-m32", way="siginfo")
plain_case("alternate-stack", r"^prog;\[truncated\];.*;handler;" + CHAIN, "-g", way="onstack")
plain_case(
    "noreturn", MAIN + "aligned;last;" + CHAIN, "-g", "-fno-reorder-functions", way="noreturn"
)
plain_case("thread", r"^prog;(?!\[truncated)[^;]+;[^;]+;thread;" + CHAIN, "-g", way="thread")
plain_case("coroutine", r"^prog;(?!\[truncated)[^;]+;" + CHAIN, "-g", way="coroutine")
plain_case("vdso", MAIN + r"reading_clock(;.*clock.*)?$", "-g", way="vdso")
plain_case(
    "plt",
    [MAIN + r"calling_stub(;\w*abs)*$", MAIN + "calling_stub;abs@plt$"],
    *["-g", "-fno-builtin", "-fcf-protection", "-Wl,-z,ibtplt,-z,lazy"],
    way="plt",
    x86_only=True,
)
plain_case(
    "plt-without-tables",
    [MAIN + r"calling_stub(;\w*abs)*$", MAIN + "calling_stub;abs@plt$"],
    *["-g", "-fno-builtin", "-fuse-ld=lld", "-Wl,-z,lazy"],
    way="plt",
    compiler="clang",
)

# No unwind tables. musl has none of its own, and Debian strips it.
plain_case("no-tables", MAIN + BARE_CHAIN, *NO_TABLES)
plain_case("no-tables-O0", MAIN + BARE_CHAIN, *NO_TABLES, "-O0")
plain_case("no-tables-noreturn", MAIN + "aligned;last;" + BARE_CHAIN, *NO_TABLES, way="noreturn")
plain_case("musl", MAIN + CHAIN, "-g", compiler="musl-gcc")
plain_case("musl-static", MAIN + CHAIN, "-g", "-static", "-DSTATIC", compiler="musl-gcc")
plain_case("musl-signal", IN_HANDLER + CHAIN, "-g", way="signal", compiler="musl-gcc")
plain_case(
    "musl-thread",
    r"^prog;(__clone|\[libc\.so\]\+0x\w+);[^;]+;thread;" + CHAIN,
    "-g",
    way="thread",
    compiler="musl-gcc",
)


@case("wrong-tables", MAIN + CHAIN)
def wrong_tables(shop):
    need_x86()
    shop.compile("-g", "-DLEAF_LINKAGE=__attribute__((weak))", SOURCES / "wrong_tables.s")
    shop.record("./prog")


@case("i386-system-call", MAIN + r"calling_kernel(;.*)?$", among=r";\[vdso|_vsyscall")
def i386_system_call(shop):
    need_x86()
    shop.compile("-g", "-m32")
    shop.record("./prog", "syscall", with_kernel=True)


@case("dlclose", MAIN + "reloading;outer;middle;first$", MAIN + "reloading;outer;middle;later$")
def dlclose(shop):
    for name in ["first", "later"]:
        flags = ["-O2", "-g", "-shared", "-fPIC", "-Wl,-Bsymbolic", f"-Dleaf={name}"]
        shop.run("gcc", *flags, "-xc", SOURCES / "chain.h", "-o", f"{name}.so")
    shop.compile("-g")
    shop.record("./prog", "dlclose")


@case("debuglink", MAIN + CHAIN)
def debuglink(shop):
    shop.compile("-g", "-gz")
    (shop.folder / ".debug").mkdir()
    shop.run("objcopy", "--only-keep-debug", "prog", ".debug/prog.dbg")
    shop.run("objcopy", "--strip-all", "--add-gnu-debuglink=.debug/prog.dbg", "prog")
    shop.record("./prog")


@case("minidebuginfo", MAIN + BARE_CHAIN)
def minidebuginfo(shop):
    shop.compile()
    shop.run("objcopy", "--only-keep-debug", "prog", "mini")
    shop.run("xz", "mini")
    shop.run("objcopy", "--strip-all", "--add-section", ".gnu_debugdata=mini.xz", "prog")
    shop.record("./prog")


@case("rebuilt", r"^prog;(?!.*impostor)")
def rebuilt(shop):
    shop.compile("-g")
    shop.record("./prog")
    shop.compile("-g", "-Dleaf=impostor", "-Douter=impostor2")


def go_case(name, *flags):
    chain = (
        r"^prog;runtime\.goexit[^;]*;runtime\.main;main\.main;main\.outer;main\.middle;main\.leaf$"
    )

    @case(name, chain, among=r"main\.leaf$")
    def run(shop):
        shop.run("go", "build", *flags, "-o", "prog", SOURCES / "chain.go")
        shop.record("./prog")


go_case("go")
go_case("go-stripped", "-ldflags=-s -w")


# The semicolon in [u8; 2] must not split a frame.
@case("rust-v0", r"^prog;_start;.*;chain::main;chain::leaf::<\[u8: 2\]>(;.*)?$")
def rust_v0(shop):
    need_x86()
    shop.run("rustc", "-O", "-Csymbol-mangling-version=v0", SOURCES / "chain.rs", "-o", "prog")
    shop.record("./prog")


# Generated code is named by a perf map, and unwound by frame pointers back into native code.
@case(
    "node-jit",
    r"^node;_start;.*;node::Start.*outer [^;]*;(.*;)?[^;]*leaf [^;]*$",
    among="leaf [^;]*$",
)
def node_jit(shop):
    programs.need("node")
    flags = ["--perf-basic-prof", "--no-turbo-inlining", "--interpreted-frames-native-stack"]
    shop.record("node", *flags, SOURCES / "chain.js", dump_size=32768)


def record_with_perf(folder, words, dump_size, with_kernel):
    return programs.record(
        folder,
        *words,
        event="cpu-clock" if with_kernel else "cpu-clock:u",
        rate=3000,
        stacks=f"dwarf,{dump_size}",
        options=["--buildid-mmap"],
    )


def check(known: Case, folder: Path, recorder=record_with_perf):
    shop = Workshop(folder, recorder)
    known.run(shop)
    stacks = command.folded(shop.recording)
    judged = {stack: count for stack, count in stacks.items() if re.search(known.among, stack)}
    assert sum(judged.values()) >= 50, stacks.most_common(3)
    wrong = [s for s, _ in stacks.most_common() if s in judged and not matches(known.expected, s)]
    assert command.share(judged, lambda stack: stack in wrong) <= 0.03, wrong[:3]
    for pattern in known.expected:
        assert command.share(judged, lambda stack: re.search(pattern, stack)) >= 0.05, pattern


def matches(patterns, stack):
    return any(re.search(pattern, stack) for pattern in patterns)
