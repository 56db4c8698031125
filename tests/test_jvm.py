"""Java's frames, judged by what the JVM itself says. $JAVA chooses another JVM than Debian's."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support import programs, recorder
from support.command import ROOT, folded, run, run_json, share

JAVA = os.environ.get("JAVA", "java")
SOURCES = ROOT / "tests/programs/jvm"
QUIET = ["-Xbatch", "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Held::spin"]
TIERS = {
    "interpreted": ["-Xint"],
    "c1": ["-XX:TieredStopAtLevel=1"],
    "c2": ["-XX:-TieredCompilation"],
}


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    programs.need(JAVA, "javac")
    recorder.need_events()
    if os.uname().machine != "x86_64":
        pytest.skip("a JVM is read only on x86-64")
    folder = tmp_path_factory.mktemp("jvm")
    programs.tool("javac", "--release", 11, "-d", folder, *SOURCES.glob("*.java"))
    include = Path(shutil.which("javac")).resolve().parents[1] / "include"
    flags = ["-O2", "-shared", "-fPIC", f"-I{include}", f"-I{include}/linux"]
    programs.tool("cc", *flags, SOURCES / "through.c", "-o", folder / "through.so")
    return folder


def samples_of(recording, *options):
    """The time of each sample in nanoseconds, and its frames as names and lines, innermost first."""
    text = run("script", "--ns", "-F", "time,ip,sym,srcline", *options, recording).stdout
    for sample in text.strip().split("\n\n"):
        time, *lines = sample.splitlines()
        frames = []
        for line in lines:
            if line.startswith("\t"):
                frames.append([line.split(None, 1)[1].removesuffix(" (inlined)"), None])
            elif found := re.search(r"\.java:(\d+)", line):
                frames[-1][1] = int(found[1]) or None
        yield int(re.sub(r"\D", "", time)), frames


def held_command(classes, mode, tier, milliseconds=300):
    arguments = [mode, milliseconds, classes / "through.so"]
    return [JAVA, *QUIET, *TIERS[tier], "-cp", classes, "Held", *arguments]


def check_held(recording, lines):
    """Gives the stacks that were sampled while the thread was held."""
    *frames, since = lines
    truth = [[name, int(line) if int(line) > 0 else None] for name, line in map(str.split, frames)]
    assert truth[0][0] == "Held.spin" and len(truth) >= 8
    stacks = [
        frames
        for time, frames in samples_of(recording, "--comm", "held", "--user")
        if time > int(since) and any(name == "Held.spin" for name, _ in frames)
    ]
    assert len(stacks) >= 5
    for stack in stacks:
        assert [frame for frame in stack if frame[0].startswith("Held.")] == truth
        assert "clone" in stack[-1][0], stack
    return [";".join(name for name, _ in reversed(stack)) for stack in stacks]


def record_held(classes, folder, mode, tier, *options):
    command = held_command(classes, mode, tier)
    said = run("record", *options, "-e", "cpu-clock:u", "--", *command, cwd=folder).stdout
    return check_held(folder / "perf.data", said.splitlines())


@pytest.mark.parametrize("tier", TIERS)
def test_a_held_thread_has_the_frames_and_lines_that_java_gives(classes, tmp_path, tier):
    record_held(classes, tmp_path, "plain", tier)
    physical = folded("--no-inline", "--comm", "held", tmp_path / "perf.data")
    spinning = [stack for stack in physical if stack.endswith("Held.spin")]
    assert ("Held.inner" in max(spinning, key=physical.get)) == (tier == "interpreted")


def test_a_deoptimized_frame_keeps_its_inlined_calls(classes, tmp_path):
    record_held(classes, tmp_path, "deoptimized", "c2")


@pytest.mark.parametrize("tier", ["interpreted", "c2"])
def test_c_stands_between_the_methods_that_call_it_and_that_it_calls(classes, tmp_path, tier):
    for stack in record_held(classes, tmp_path, "jni", tier, "--no-bpf"):
        assert re.search(
            r"Held.throughC;Java_Held_throughC;call_back;.*;call_stub;Held.outer", stack
        )


def test_a_running_jvm(classes, tmp_path, sampler):
    command = held_command(classes, "plain", "c2", 600_000)
    with recorder.started(*command, stdout=subprocess.PIPE, text=True) as java:
        lines = [java.stdout.readline().strip()]
        while not lines[-1].isdigit():
            assert lines[-1]
            lines.append(java.stdout.readline().strip())
        options = [*sampler, "-e", "cpu-clock:u", "-p", java.pid, "-d", 0.4]
        run("record", *options, cwd=tmp_path)
        run("record", *options, "--no-runtimes", "-o", "native.data", cwd=tmp_path)
    check_held(tmp_path / "perf.data", lines)
    assert share(folded(tmp_path / "native.data"), "Held.") == 0


def test_a_class_is_never_taken_for_one_that_had_its_addresses(classes, tmp_path):
    command = [JAVA, "-XX:+UseSerialGC", "-Xmx32m", "-cp", classes, "Churn", 45]
    said = run("record", "-e", "cpu-clock:u", "--", *command, cwd=tmp_path).stdout
    spans = {name: (int(a), int(b)) for name, a, b in map(str.split, said.splitlines())}
    seen = set()
    for time, frames in samples_of(tmp_path / "perf.data"):
        for name in (name[:8] for name, _ in frames if name.startswith("Work")):
            assert spans[name][0] <= time <= spans[name][1], frames
            seen.add(name)
    assert seen


def test_an_unknown_jvm_keeps_its_native_frames_and_doctor_says_why(tmp_path):
    recorder.need_events()
    source = tmp_path / "spin.c"
    source.write_text("int main(void) { for (volatile int i = 0; i < 100000000; i++); }")
    programs.tool("cc", source, "-o", tmp_path / "libjvm.so")
    run("record", "-e", "cpu-clock:u", "--", tmp_path / "libjvm.so", cwd=tmp_path)
    assert share(folded(tmp_path / "perf.data"), ";main") > 0.5
    causes = {each["cause"]: each for each in run_json("doctor", tmp_path / "perf.data")["causes"]}
    assert "JVM" in causes["runtime_not_read"]["meaning"]
