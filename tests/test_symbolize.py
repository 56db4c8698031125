"""`unspool symbolize` as a stand-in for addr2line."""

import contextlib
import os
import re
import shutil
import subprocess

import pytest

from support import programs
from support.command import BUILD, COMMAND, ROOT, RUNNER, UNSPOOL, run, sanitizer_flags
from support.programs import tool
from support.symbolizing import functions, lines_of, names, sample_addresses


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    return programs.build(tmp_path_factory.mktemp("shapes"), "inlines.cc", "-O2", "-g")


@contextlib.contextmanager
def conversation(*command):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*map(str, command)], text=True, bufsize=1, **pipes) as process:
        yield process
    assert process.returncode == 0


def ask(process, question, lines):
    process.stdin.write(f"{question}\n")
    return [process.stdout.readline().rstrip("\n") for _ in range(lines)]


@pytest.mark.parametrize(
    "options", ["", "-f", "-i", "-s", "-p", "-ap", "-fp", "-ip", "-afi", "-a -f -i -C -p -s"]
)
def test_layout_is_that_of_addr2line(tmp_path_factory, options):
    program = tmp_path_factory.getbasetemp() / "layout"
    if not program.exists():  # addr2line 2.40 mixes up the files of DWARF 5
        programs.build(program.parent, "chain.c", "-O2", "-gdwarf-4", name=program.name)
    known = [f for f in functions(program) if f.name in ("main", "outer", "leaf")]
    start = programs.symbols(program)["_start"].address
    questions = lines_of([*sample_addresses(known, 999), start, 0, 1 << 40]) + ",\n\nnothing\n"
    arguments = ["-e", program, *options.split()]
    answers = run("symbolize", *arguments, input=questions).stdout
    expected = tool("addr2line", *arguments, input=questions)
    # addr2line repeats the innermost line's discriminator for the callers, which have none.
    plain = [re.sub(r" \(discriminator \d+\)", "", text) for text in (answers, expected)]
    assert plain[0] == plain[1]
    assert "i" in options or answers == expected


def test_demangling_is_that_of_cxxfilt(shapes):
    known = functions(shapes)
    mangled = names(shapes, [function.address for function in known])
    expected = tool("c++filt", "--no-verbose", *mangled).splitlines()
    assert "shapes::fill(int)" in expected
    assert names(shapes, [function.address for function in known], "-C") == expected


def address_of(binary, question):
    return int(run("symbolize", "-a", "-e", binary, question).stdout.split()[0], 16)


def test_symbols_by_name(shapes):
    symbols = programs.symbols(shapes)
    main, fill = symbols["main"].address, symbols["_ZN6shapes4fillEd"].address
    for question, address in {
        "main": main,
        "main+10": main + 10,
        "main + 0x10": main + 16,
        "main+0x4/0x30": main + 4,
        "_ZN6shapes4fillEd": fill,
        "shapes::fill(double)+1": fill + 1,
        "shapes::Pile<int>::weigh": symbols["_ZN6shapes4PileIiE5weighEi"].address,
        "_IO_stdin_used": symbols["_IO_stdin_used"].address,
        "no_such_name+4": 0,
        "face": 0xFACE,
    }.items():
        assert address_of(shapes, question) == address, question


def test_variations_of_the_input(chain):
    leaf = programs.symbols(chain)["leaf"].address
    clean = run("symbolize", "-af", "-e", chain, f"{leaf:x}").stdout
    assert "leaf" in clean
    for text in [f"{leaf:#X}\r\n", f" \t{leaf:016x}  \n", f"\ufeff{leaf:x}", "leaf\r\n"]:
        assert run("symbolize", "-af", "-e", chain, input=text).stdout == clean
    long_line = "x" * 3_000_000
    answers = run("symbolize", "-af", "-e", chain, input=f"{long_line}\nleaf\n").stdout
    assert answers == f"{0:#018x}\n??\n??:0\n{clean}"


def test_large_batches_keep_their_order_on_any_number_of_threads(shapes):
    addresses = sample_addresses(functions(shapes), 2000)
    once = run("symbolize", "-as", "-e", shapes, input=lines_of(addresses)).stdout
    assert once.count("\n") >= len(addresses) > 0
    for jobs in [1, 3]:
        many = run("symbolize", "-as", "-e", shapes, "--jobs", jobs, input=lines_of(addresses) * 70)
        assert many.stdout == once * 70


def test_answers_come_before_the_next_question(chain):
    with conversation(*COMMAND, "symbolize", "-f", "-e", chain) as process:
        assert ask(process, "leaf", 2)[0] == "leaf"
        assert ask(process, ",", 2) == ["??", "??:0"]


def test_perf_can_drive_it(chain_recording, tmp_path):
    if RUNNER or "libbfd" in tool("ldd", shutil.which("perf")):
        pytest.skip("this perf would not run us")
    (tmp_path / "real-addr2line").symlink_to(UNSPOOL)
    spy = tmp_path / "addr2line"
    spy.write_text(f'#!/bin/sh\ntouch {tmp_path}/ran\nexec {tmp_path}/real-addr2line "$@"\n')
    spy.chmod(0o755)
    script = ["perf", "script", "--inline", "-F", "ip,sym,srcline", "-i", chain_recording]
    output = tool(*script, "--max-stack", 4, env={**os.environ, "PERF_EXEC_PATH": str(tmp_path)})
    assert (tmp_path / "ran").exists()
    assert re.search(r" step\n +chain.c:\d+ \(inlined\)\n.* leaf\n +chain.c:\d+\n", output)


def test_names_stay_on_their_line(chain, tmp_path):
    tool("objcopy", "--redefine-sym", "leaf=a\nb\x1b[2Jc", chain, tmp_path / "odd")
    assert names(tmp_path / "odd", [programs.symbols(chain)["leaf"].address]) == ["a?b?[2Jc"]


def test_failures(chain, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "text").write_text("hello")
    for name in ["missing", "fifo", "text", "."]:
        assert name in run("symbolize", "-e", name, "0", cwd=tmp_path, status=1).stderr
    assert "a.out" in run("symbolize", "0", cwd=tmp_path, status=1).stderr
    assert "no section '.x'" in run("symbolize", "-e", chain, "-j", ".x", "0", status=1).stderr
    assert "process 2147483647" in run("symbolize", "--process", 2**31 - 1, "0", status=1).stderr
    run("symbolize", "--process", 1, "-e", chain, status=2)
    with open("/dev/full", "w") as full:
        assert "No space" in run("symbolize", "-e", chain, "0", stdout=full, status=1).stderr
    reader, writer = os.pipe()
    os.close(reader)
    assert not run("symbolize", "-e", chain, "0", stdout=writer).stderr
    os.close(writer)


@pytest.mark.parametrize("flags", ["-pie -fPIE", "-no-pie", "-pie -fPIE -fuse-ld=lld"])
def test_running_process(tmp_path, flags):
    programs.need(*(["ld.lld"] if "lld" in flags else []))
    program = programs.build(tmp_path, "waiting.c", "-g", "-D_GNU_SOURCE", *flags.split())
    with conversation(program) as target:
        told = [line.split() for line in iter(target.stdout.readline, "\n")]
        with conversation(*COMMAND, "symbolize", "-af", "--process", target.pid) as symbolizer:
            assert [ask(symbolizer, at, 3)[1] for _, at in told] == [name for name, _ in told]
            for name, address in told[:2]:
                assert int(ask(symbolizer, name, 3)[0], 16) == int(address, 16)
            name, address = ask(target, "load a library", 1)[0].split()
            assert ask(symbolizer, address, 3)[1] == name
            target.stdin.close()
            target.wait()
            assert "waiting.c:" in ask(symbolizer, told[0][1], 3)[2]


def test_example(tmp_path):
    if RUNNER:
        pytest.skip("the library is for another CPU")
    library = BUILD / "src/libunspool.so"
    flags = ["-g", f"-I{ROOT}/include", library, f"-Wl,-rpath,{library.parent}"]
    flags += sanitizer_flags()
    source = ROOT / "examples/symbolize.c"
    printed = tool(programs.build(tmp_path, source, *flags))
    line_of = {text.strip(): n + 1 for n, text in enumerate(source.read_text().splitlines())}
    assert [
        f"print_stack at {source}:{line_of['int count = backtrace(returns, MOST_FRAMES);']}",
        f"work at {source}:{line_of['return print_stack() ? 2 : 0;']} (inlined)",
        f"main at {source}:{line_of['return work();']}",
    ] == [line.split(" ", 1)[1] for line in printed.splitlines() if str(source) in line]
    assert " _start at " in printed.splitlines()[-1]
