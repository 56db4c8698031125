"""Usage, exit statuses, bad input, and what happens to outputs when things go wrong."""

import os
import pty
import random
import re
import resource
import shutil
import subprocess

import pytest

from support.command import COMMAND, corpus, corpus_names, folded, run, run_json
from support.perf_data import PerfData


def command_names():
    return re.findall(r"^  (\w+)  ", run("--help").stdout, re.M)


def test_every_command_has_help_that_fits():
    assert {"report", "export", "info"} <= set(command_names())
    for name in command_names():
        text = run(name, "--help").stdout
        assert text == run("help", name).stdout
        assert text.startswith(f"Usage: unspool {name}") and "Examples:" in text
        assert max(map(len, text.splitlines())) <= 80, name


# What a release has offered stays: add to these, and never take away. A "=" stands for a value.
COMMON = """-o,--output= -i,--input= -j,--jobs= --event-name= --sysroot= --search= --no-debuginfod
    --kallsyms= --vmlinux= --guestmount= --guestkallsyms= --guestmodules= --guestvmlinux= """
FILTERS = """--pid= --tid= --comm= --thread= --cpu= --event= --dso= --time= --kernel[= --user
    --label= --ldlat= --oplat= --mmio """
STACKS = "--weight= --no-inline --no-demangle --stitch "
TRACES = """--pt= --pt-list= --image= --elf= --ktrace= --map= --ids= --kernel-cr3= --id=
    --pt-setup= """
SAMPLING = """-p,--pid= -a,--all-cpus -e,--event= -F,--freq= -c,--count= --call-graph=
    -d,--duration= --stitch --search= --no-debuginfod """
ALL = COMMON + FILTERS + STACKS + TRACES
FLAGS = {
    "report": f"""{ALL} -s,--sort= --tree --callers= --callees= --ibs -n,--limit= --min-percent=
        --json""",
    "export": f"{ALL} -f,--format= --title= --keep-private",
    "view": f"{ALL} --title= --no-open --keep-private",
    "script": f"{ALL} -F,--fields= --ns -G,--hide-call-graph --max-stack= --header --keep-private",
    "info": f"{COMMON} {TRACES} --maps= --environment --json",
    "doctor": f"{ALL} --json",
    "diff": f"""{COMMON} {FILTERS} {STACKS} --fail-above= --shares --drift= --min-percent=
        -n,--limit= -f,--format= --json --title=""",
    "annotate": f"""{ALL} --source-map= --source-dir= -C,--context= --no-source --no-asm --intel
        --json""",
    "trace": f"""{ALL} -f,--format= --summary --json --instructions -d,--disassemble --packets --pc
        --insn --report-lost --view= --time-origin=""",
    "record": f"{SAMPLING} --off-cpu -o,--output= --no-compress -q,--quiet --keep-private",
    "top": f"{SAMPLING} -s,--sort= --tree -n,--limit= --delay= --window= --no-inline --no-demangle",
    "pack": f"{COMMON} {FILTERS} --stitch --no-compress --keep-private",
    "symbolize": """-e,--exe= --process= -a,--addresses -f,--functions -i,--inlines -C,--demangle[=
        -p,--pretty-print -s,--basenames -j,--section= --jobs= --sysroot= --search=
        --no-debuginfod""",
    "stacktrace": """-i,--input= -o,--output= -m,--mode= -f,--format= -v,--verbose --debug --usage
        --sysroot= --search= --no-debuginfod""",
}
UNLISTED_FLAGS = {
    "script": "--inline",
    "trace": "--output-format=raw --output-file=x --time=rel",
    "record": "-g",
    "top": "-g",
    "symbolize": "-bx --target=x -R --recurse-limit -r --no-recurse-limit -v -V --version",
}


def test_commands_keep_their_released_flags():
    assert command_names() == list(FLAGS)
    for name, flags in FLAGS.items():
        unlisted = UNLISTED_FLAGS.get(name, "").split() + ["--symfs=x"] * ("--sysroot" in flags)
        text = run(name, *unlisted, "--help").stdout
        listed = re.findall(r"^  (?:(-\w,) |    )(--[\w-]+)(\[=| (?=[A-Z]))?", text, re.M)
        assert {"".join(each).replace(" ", "=") for each in listed} >= set(flags.split())


@pytest.mark.parametrize(
    "words",
    [
        "",
        "nonsense",
        "report --nonsense",
        "report --sort",
        "report --sort colour FILE",
        "report -j x FILE",
        "report --pid x FILE",
        "report --time 5,3 FILE",
        "report --weight heavy FILE",
        "report --no-inl FILE",
        "report -n x -n 1 FILE",
        "report --comm= FILE",
        "report --kernel= FILE",
        "report --min-percent 0x10 FILE",
        "report --time 1,2 --time 3,4 FILE",
        "report --callers leaf --callers main FILE",
        "info --maps 4294967303 FILE",
        "top --window 0 true",
        "top --duration 5% true",
        "top --sort dso, true",
        "version 2",
        "export FILE",
        "export -f gif missing",
    ],
)
def test_wrong_usage(words, chain_recording):
    result = run(*(chain_recording if word == "FILE" else word for word in words.split()), status=2)
    assert result.stderr and not result.stdout


@pytest.mark.parametrize(
    "command, option",
    [
        ("report --tree", "--limit=3"),
        ("export -f folded", "--title=x"),
        ("doctor", "--weight=samples"),
        ("info", "--search=."),
    ],
)
def test_an_option_that_has_no_effect_is_warned_of(command, option, chain_recording):
    plain = run(*command.split(), chain_recording)
    result = run(*command.split(), option, chain_recording)
    assert result.stdout == plain.stdout and "no difference" not in plain.stderr
    assert f"{option.split('=')[0]} makes no difference" in result.stderr


def test_the_kernel_filter_and_the_kernel_image_go_together(chain_recording, chain):
    assert folded(chain_recording)
    assert not folded("--kernel", f"--kernel={chain}", chain_recording, may_be_empty=True)


@pytest.mark.parametrize("output", [[], ["-o", "/dev/stdout"]])
@pytest.mark.parametrize("command", ["pack", "export -f pprof", "trace -f perfetto"])
def test_a_terminal_gets_only_text(command, output, chain_recording):
    outside, inside = pty.openpty()
    result = run(*command.split(), *output, chain_recording, stdout=inside, status=2)
    os.close(inside)
    os.close(outside)
    assert "is not text" in result.stderr


def test_ways_to_name_the_input(chain_recording, tmp_path):
    stacks = folded(chain_recording)
    assert folded(cwd=chain_recording.parent) == folded("-i", chain_recording) == stacks
    shutil.copy(chain_recording, tmp_path / "-with spaces")
    assert folded("--", "-with spaces", cwd=tmp_path) == stacks


@pytest.mark.parametrize(
    "content, cause",
    [
        (None, "No such file"),
        (b"", "is empty"),
        (b"\x7fELF" + bytes(200), "not a recording"),
        (b"PERFILE2", "offset"),
        (b"PERFILE2" + b"\xff" * 200, "offset"),
    ],
)
def test_unusable_file_gets_one_line(tmp_path, content, cause):
    path = tmp_path / "bad.data"
    if content is not None:
        path.write_bytes(content)
    for command in ["report", "info", "export -f folded"]:
        result = run(*command.split(), path, status=1)
        (line,) = result.stderr.splitlines()
        assert str(path) in line and cause in line and not result.stdout


def ten_samples():
    data = PerfData()
    for number in range(10):
        data.sample(7, 0x1000 + number)
    return data, data.file_bytes().index(data.records[6])


def test_cut_file_keeps_what_came_before(tmp_path):
    data, offset = ten_samples()
    (tmp_path / "cut.data").write_bytes(data.file_bytes()[: offset + 20])
    assert run_json("info", tmp_path / "cut.data")["samples"] == 6
    assert (
        f"cut.data: at offset {offset}: a record is cut off"
        in run("report", tmp_path / "cut.data").stderr
    )


def test_damaged_record_keeps_what_came_before(tmp_path):
    data, offset = ten_samples()
    data.records[6] = bytes(len(data.records[6]))
    path = data.write(tmp_path / "perf.data")
    assert sum(folded(path).values()) == 6
    assert f"at offset {offset}:" in run("report", path).stderr


def damaged_copies(content, count):
    chance = random.Random(len(content))
    for _ in range(count):
        copy = bytearray(content[: chance.choice([len(content), chance.randrange(len(content))])])
        for _ in range(chance.choice([1, 8, 64]) if copy else 0):
            at = chance.randrange(chance.choice([len(copy), min(len(copy), 1024)]))
            copy[at : at + 4] = chance.choice([b"\xff" * 4, bytes(4), chance.randbytes(4)])
        yield copy


@pytest.mark.parametrize(
    "name", corpus_names("perf", "*.data")[::3] + corpus_names("syscap", "*.syscap")
)
def test_damaged_real_recordings_end_in_order(name, tmp_path):
    for copy in damaged_copies(corpus(name).read_bytes(), 6):
        (tmp_path / "copy").write_bytes(copy)
        result = run("report", tmp_path / "copy", status=None, timeout=60)
        assert result.returncode == 0 or (result.returncode == 1 and result.stderr), result.stderr


def test_binary_that_is_no_file_is_not_opened(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    with open(tmp_path / "huge", "wb") as file:
        file.truncate(2**36)
    data = PerfData()
    paths = [tmp_path / "fifo", tmp_path / "huge", tmp_path, "/dev/null"]
    for number, path in enumerate(paths, 1):
        data.map(7, path, number << 12, 4096)
        data.sample(7, number << 12)
    assert len(folded(data.write(tmp_path / "perf.data"), timeout=30)) == len(paths)


def test_failure_leaves_the_old_output(chain_recording, tmp_path):
    output = tmp_path / "out.folded"
    output.write_text("good")
    run("export", "-o", output, tmp_path / "missing", status=1)

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))

    error = run(
        "export", "-o", output, chain_recording, status=1, preexec_fn=limit_file_size
    ).stderr
    assert "File too large" in error
    assert output.read_text() == "good" and os.listdir(tmp_path) == ["out.folded"]


def test_full_disk_is_an_error(chain_recording):
    with open("/dev/full", "w") as full:
        assert "No space left" in run("report", chain_recording, stdout=full, status=1).stderr


def test_closed_pipe_ends_quietly(chain_recording):
    assert run("report", chain_recording).stdout
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run(
        [*COMMAND, "report", chain_recording], stdout=writing, stderr=subprocess.PIPE
    )
    os.close(writing)
    assert (result.returncode, result.stderr) == (0, b"")


@pytest.mark.parametrize("words", ["", "perf.data", "-i perf.data -i FILE", "-"])
def test_output_may_not_replace_an_input(words, chain_recording, tmp_path):
    path = shutil.copy(chain_recording, tmp_path / "perf.data")
    inputs = [chain_recording if word == "FILE" else word for word in words.split()]
    with open(path) as file:
        run("export", "-f", "folded", "-o", path, *inputs, stdin=file, cwd=tmp_path, status=2)
    assert path.read_bytes() == chain_recording.read_bytes()
