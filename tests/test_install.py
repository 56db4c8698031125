"""What gets installed, used from outside the build folder."""

import os
import re
import shlex

import pytest

from support import programs
from support.command import BUILD, ROOT, RUNNER, folded, parse_folded, run, sanitizer_flags
from support.programs import tool


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    if RUNNER or sanitizer_flags():
        pytest.skip("only a plain native build is for installing")
    stage = tmp_path_factory.mktemp("stage")
    tool("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", stage)
    (command,) = stage.rglob("bin/unspool")
    return command.parents[1]


def installed(prefix, name):
    (path,) = prefix.rglob(name)
    return path


def library_flags(prefix, *options):
    folder = installed(prefix, "unspool.pc").parent
    command = ["pkg-config", f"--define-variable=prefix={prefix}", "--cflags", "--libs", *options]
    return shlex.split(
        tool(*command, "unspool", env={**os.environ, "PKG_CONFIG_PATH": str(folder)})
    )


def declared_functions():
    headers = " ".join(path.read_text() for path in ROOT.glob("include/unspool/*.h"))
    return set(re.findall(r"^UNSPOOL_API[^;(]*?(\w+)\(", headers, re.M))


def test_command_does_the_main_job(prefix, chain_recording):
    output = tool(prefix / "bin/unspool", "export", "-f", "folded", chain_recording, cwd="/")
    assert parse_folded(output) == folded(chain_recording, weight="period")


def test_command_finds_the_library_that_it_preloads(prefix, tmp_path):
    record = [prefix / "bin/unspool", "record", "--heap", "printenv", "LD_PRELOAD"]
    assert tool(*record, cwd=tmp_path).strip() == str(installed(prefix, "libunspool-heap.so"))


@pytest.mark.parametrize("library, option", [("libunspool.so.1", "-D"), ("libunspool.a", "-g")])
def test_libraries_export_the_headers_and_no_more(prefix, library, option):
    listing = tool("nm", option, "--defined-only", installed(prefix, library))
    assert set(re.findall(r" [TDBR] (\w+)", listing)) == declared_functions()


def test_command_needs_only_the_public_calls(prefix, chain_recording, tmp_path):
    objects = BUILD.glob("unspool.p/*.o")
    library = installed(prefix, "libunspool.so")
    tool("cc", *objects, library, "-lm", f"-Wl,-rpath,{library.parent}", "-o", tmp_path / "unspool")
    assert (
        tool(tmp_path / "unspool", "report", chain_recording)
        == run("report", chain_recording).stdout
    )


@pytest.mark.parametrize("header", sorted(path.name for path in ROOT.glob("include/unspool/*.h")))
def test_each_header_stands_alone(prefix, header):
    assert (
        header == "unspool.h"
        or f"<unspool/{header}>" in (prefix / "include/unspool/unspool.h").read_text()
    )
    for language in ["cc -xc -std=c99", "c++ -xc++ -std=c++11"]:
        command = [*language.split(), "-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only"]
        tool(*command, f"-I{prefix}/include", prefix / "include/unspool" / header)


@pytest.mark.parametrize("compiler, is_static", [("cc", False), ("cc", True), ("c++", False)])
def test_example_tool(prefix, chain_recording, tmp_path, compiler, is_static):
    flags = [f"-Wl,-rpath,{installed(prefix, 'libunspool.so').parent}", *library_flags(prefix)]
    if is_static:
        flags = [
            flag.replace("-lunspool", "-l:libunspool.a")
            for flag in library_flags(prefix, "--static")
        ]
    example = programs.build(tmp_path, installed(prefix, "callers.c"), *flags, compiler=compiler)
    in_leaf = sum(count for stack, count in folded(chain_recording).items() if ";leaf" in stack)
    assert tool(example, chain_recording, "leaf") == f"middle {in_leaf}\n"


def test_conventions_of_the_library(prefix, chain, chain_recording, tmp_path):
    flags = [f"-Wl,-rpath,{installed(prefix, 'libunspool.so').parent}", *library_flags(prefix)]
    lines = tool(programs.build(tmp_path, "library_calls.c", *flags), chain_recording).splitlines()
    assert lines.index("exec chain") < lines.index(f"map {chain}")
    assert lines[-1] == f"sample {chain} {programs.SOURCES / 'chain.c'}"


def test_man_page_has_every_option(prefix):
    page = tool(
        "man", "--warnings", "-l", installed(prefix, "unspool.1"), env={**os.environ, "LC_ALL": "C"}
    )
    commands = run("--complete", "").stdout.splitlines()
    assert commands
    for line in commands:
        name = line.split("\t")[0]
        assert f"unspool {name}" in page
        assert set(re.findall(r"--[a-z-]+", run(name, "--help").stdout)) <= set(
            re.findall(r"--[a-z-]+", page)
        )


# Each prints what its shell would offer for the words in $LINE.
SHELLS = {
    "bash": (
        "completions/unspool",
        'source "$SCRIPT"; COMP_WORDS=($LINE); COMP_CWORD=$((${#COMP_WORDS[@]} - 1));'
        '_unspool unspool; printf "%s\\n" "${COMPREPLY[@]}"',
    ),
    "zsh": (
        "_unspool",
        "_describe() { print -l -- ${${(P)2}%%:*} }; _files() { :; };"
        "words=(${=LINE}); CURRENT=$#words; complete() { source $SCRIPT }; complete",
    ),
    "fish": ("unspool.fish", 'source "$SCRIPT"; complete -C "$LINE" | cut -f1'),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_completion(prefix, shell, tmp_path):
    script, driver = SHELLS[shell]
    env = {
        "PATH": f"{prefix}/bin:{os.environ['PATH']}",
        "HOME": tmp_path,
        "SCRIPT": installed(prefix, script),
    }
    for line, offer in [
        ("rep", "report"),
        ("report --no-inl", "--no-inline"),
        ("export -f fol", "folded"),
        ("report --sort comm,ds", "comm,dso"),
        ("report --event lea", "leaked"),
        ("report --sort=dso --no-inl", "--no-inline"),
        ("diff --format = mar", "markdown"),
        ("diff --format=mar", "--format=markdown"),
    ]:
        assert tool(shell, "-c", driver, env={**env, "LINE": "unspool " + line}).split() == [offer]
