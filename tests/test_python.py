"""Python's frames, judged by sys._current_frames. $CPYTHON chooses another than Debian's."""

import functools
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from support import programs, recorder
from support.command import ROOT, folded, run, run_json, share

PYTHON = os.environ.get("CPYTHON", "/usr/bin/python3")
SOURCES = ROOT / "tests/programs/python"
HELD = SOURCES / "held.py"
RECORD = ["record", "-q", "-e", "cpu-clock"]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    programs.need(PYTHON)
    recorder.need_events()
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPERFSUPPORT", raising=False)


@pytest.fixture
def bpf():
    recorder.options_for("bpf")


@functools.cache
def minor():
    return int(programs.tool(PYTHON, "-c", "import sys; print(sys.version_info[1])"))


def stacks_through(function, *options, least=10):
    """Each frame is a name, a module and a line, and the innermost comes first."""
    text = run("script", "-F", "tid,ip,sym,dso,srcline", *options).stdout
    stacks = []
    for line in text.splitlines():
        if found := re.match(r"\t\s*\w+ (.*) \((.*)\)$", line):
            stacks[-1].append([found[1], found[2], None])
        elif found := re.match(r"  .*:(\d+)$", line):
            stacks[-1][-1][2] = int(found[1])
        elif not line.startswith("\t") and line.strip().isdigit():
            stacks.append([])
    stacks = [stack for stack in stacks if any(frame[0] == function for frame in stack)]
    assert len(stacks) >= least
    return stacks


def python_frames(stack):
    frames = [frame for frame in stack if frame[1].endswith((".py", ">", "[python]"))]
    return frames[[frame[0] for frame in frames].index("hold") :]


def check_held(said, *options, leaf="spin", has_lines=True, least=10):
    truth = [[name, file, line if has_lines else 0] for name, file, line in json.loads(said)]
    assert len(truth) >= 15
    for stack in stacks_through(leaf, *options, least=least):
        assert python_frames(stack) == truth
        names = ";".join(frame[0] for frame in reversed(stack))
        assert re.match(r"(_start|_*clone3?);.*;through_c;.*qsort.*;hold;", names)
        assert "_PyEval_EvalFrameDefault" not in names.split(leaf)[0]


def unread_runtimes():
    findings = run_json("doctor", status=None)["causes"]
    return [json.dumps(found) for found in findings if "runtime_not_read" in found.values()]


@pytest.mark.parametrize("mode", ["main", "thread", "fork"])
def test_frames_are_those_that_python_gives(bpf, mode):
    check_held(run(*RECORD, PYTHON, HELD, mode, 3).stdout)
    assert not unread_runtimes()


def test_a_process_that_was_running(bpf):
    with recorder.started(PYTHON, HELD, "wait", 200, stdout=subprocess.PIPE) as process:
        said = process.stdout.readline()
        run(*RECORD, "-p", process.pid, "-d", 1)
    check_held(said)


def test_time_off_the_cpu(bpf):
    said = run(*RECORD, "--off-cpu", PYTHON, HELD, "sleep", 3).stdout
    check_held(said, "--event", "off-cpu", leaf="nap")


def test_a_thread_that_waits_through_the_whole_recording(bpf):
    with recorder.started(PYTHON, HELD, "hang", 3, stdout=subprocess.PIPE, text=True) as python:
        said = python.stdout.readline()
        run(*RECORD, "--off-cpu", "-p", python.pid, "-d", 0.3)
    check_held(said, "--event", "off-cpu", leaf="nap", least=1)


def test_a_container(bpf):
    unshare = ["unshare", "-mpf", "--mount-proc"]
    programs.need("unshare")
    if subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("namespaces are not allowed")
    check_held(run(*RECORD, "--", *unshare, PYTHON, HELD, "thread", 3).stdout)


def test_libpython(bpf, tmp_path):
    library = next(Path("/usr/lib").glob("*/libpython3.*.so.1.0"), None)
    if "CPYTHON" in os.environ:
        pytest.skip("this is for Debian's libpython")
    if not library:
        programs.missing("libpython")
    program = programs.build(tmp_path, SOURCES / "embedded.c", library)
    check_held(run(*RECORD, program, HELD, "thread", 3, env={"PYTHONHOME": "/usr"}).stdout)


def test_a_stack_past_the_limit_is_marked_as_cut(bpf):
    if minor() < 11:
        pytest.skip("such a stack keeps its native frames")
    truth = json.loads(run(*RECORD, PYTHON, HELD, "main", 1500).stdout)
    for stack in stacks_through("spin"):
        assert python_frames(stack)[:1000] == truth[:1000]
    assert all(";[truncated];descend;" in stack for stack in folded() if ";spin" in stack)


def test_code_that_is_freed_keeps_its_own_name(bpf):
    run(*RECORD, PYTHON, SOURCES / "churn.py")
    stacks = [re.findall(r";(even|odd)(_*)(?=\d|;|$)", stack) for stack in folded()]
    stacks = [stack for stack in stacks if stack and not stack[-1][1]]
    assert len(stacks) >= 50
    assert all(len(stack) == 2 and stack[0][0] == stack[1][0] for stack in stacks)


def test_no_runtimes_leaves_the_evaluator(bpf):
    run(*RECORD, "--no-runtimes", PYTHON, HELD, "main", 3)
    stacks = folded()
    assert share(stacks, "_PyEval_EvalFrameDefault") > 0.5 and not share(stacks, ";descend")


def test_without_bpf_trampolines_are_used_and_leave_no_file():
    if minor() < 12:
        pytest.skip("trampolines came with 3.12")
    said = run(*RECORD, "--no-bpf", PYTHON, HELD, "thread", 3).stdout
    check_held(said, has_lines=False)
    assert not unread_runtimes()
    script = "import os; print(os.getpid(), os.path.exists(f'/tmp/perf-{os.getpid()}.map'))"
    pid, had_map = run(*RECORD, "--no-bpf", "--", PYTHON, "-c", script).stdout.split()
    assert had_map == "True" and not Path(f"/tmp/perf-{pid}.map").exists()


def test_a_map_that_the_user_asked_for_is_kept_and_doubles_no_frame(sampler):
    if minor() < 12:
        pytest.skip("trampolines came with 3.12")
    command = ["sh", "-c", 'echo $$; exec "$@"', "sh", PYTHON, HELD, "main", 3]
    result = run(*RECORD, *sampler, "--", *command, env={"PYTHONPERFSUPPORT": 1})
    pid, said = result.stdout.splitlines()
    Path(f"/tmp/perf-{pid}.map").unlink()
    check_held(said, has_lines=not sampler)


def test_without_bpf_or_trampolines_doctor_says_what_to_do():
    run(*RECORD, "--no-bpf", "--", PYTHON, "-E", HELD, "main", 3)
    assert not share(folded(), ";descend")
    assert "-X perf" in unread_runtimes()[0]


@pytest.mark.parametrize(
    ("version", "is_free_threaded", "said"),
    [(0x031000F0, 0, "unknown"), (0x030F00A1, 0, "unknown"), (0x030D00F0, 1, "Free-threaded")],
)
def test_other_builds_are_declined(bpf, tmp_path, version, is_free_threaded, said):
    source = tmp_path / "python.c"
    source.write_text(
        f"const unsigned long Py_Version = {version};"
        "struct { char c[8]; long v[200]; }"
        f' _PyRuntime = {{ "xdebugpy", {{ 0, {is_free_threaded} }} }};'
        "void Py_GetVersion(void) {}"
        "int main(void) { for (volatile int i = 0; i < 100000000; i++); }"
    )
    run(*RECORD, programs.build(tmp_path, source, "-rdynamic"))
    assert said in unread_runtimes()[0]
    assert share(folded(), ";main") > 0.5
