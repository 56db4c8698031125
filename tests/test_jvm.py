"""Java's frames, judged by what the JVM itself says. $JAVA chooses another JVM than Debian's."""

import math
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
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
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
    """Each sample's time in nanoseconds, and its frames as names and lines, innermost first."""
    text = run(
        "script", "--ns", "-F", "time,ip,sym,srcline", *options, recording, status=None
    ).stdout
    for sample in filter(None, text.strip().split("\n\n")):
        at, *lines = sample.splitlines()
        frames = []
        for line in lines:
            if line.startswith("\t"):
                frames.append([line.split(None, 1)[1].removesuffix(" (inlined)"), None])
            elif found := re.search(r"\.java:(\d+)", line):
                frames[-1][1] = int(found[1]) or None
        yield int(re.sub(r"\D", "", at)), frames


def held_command(classes, mode, tier):
    return [JAVA, *QUIET, *TIERS[tier], "-cp", classes, "Held", mode, classes / "through.so"]


def read_truth(output):
    """The held thread's frames, and since when it has had them."""
    frames = []
    while len(words := output.readline().split()) == 2:
        frames.append([words[0], int(words[1]) if int(words[1]) > 0 else None])
    assert frames[0][0] == "Held.spin" and len(frames) >= 8
    return frames, int(words[0])


def held_stacks(recording, since, until=math.inf):
    return [frames for at, frames in samples_of(recording, "--comm", "held") if since < at <= until]


def check_held(recording, truth, since, until=math.inf):
    """Gives the stacks that were sampled while the thread was held."""
    stacks = held_stacks(recording, since, until)
    assert len(stacks) >= 5
    java = [[frame for frame in stack if frame[0].startswith("Held.")] for stack in stacks]
    assert java.count(truth) > len(java) / 2
    for stack, methods in zip(stacks, java):
        # Not every instruction of the sampled method has a line.
        assert methods in (truth, [[truth[0][0], None], *truth[1:]])
        assert "clone" in stack[-1][0], stack
    return [";".join(name for name, _ in reversed(stack)) for stack in stacks]


def record_held(classes, folder, mode, tier, *options):
    """The JVM lives until some of its samples are in the file, however busy the machine is."""
    words = ["record", *options, "-e", "cpu-clock:u", "--", *held_command(classes, mode, tier)]
    recording = folder / "perf.data"
    with recorder.start(*words, cwd=folder, **PIPES) as process:
        truth, since = read_truth(process.stdout)
        recorder.wait_until(lambda: len(held_stacks(recording, since)) >= 5)
        until = max(at for at, _ in samples_of(recording))
        process.communicate("")
    return check_held(recording, truth, since, until)


@pytest.mark.parametrize("tier", TIERS)
def test_a_held_thread_has_the_frames_and_lines_that_java_gives(classes, tmp_path, tier):
    record_held(classes, tmp_path, "plain", tier)
    physical = folded("--no-inline", "--comm", "held", tmp_path / "perf.data")
    spinning = [stack for stack in physical if stack.endswith("Held.spin")]
    assert (max(spinning, key=physical.get).count("Held.") == 8) == (tier == "interpreted")


def test_a_deoptimized_frame_keeps_its_inlined_calls(classes, tmp_path):
    record_held(classes, tmp_path, "deoptimized", "c2")


@pytest.mark.parametrize("tier", ["interpreted", "c2"])
def test_c_stands_between_the_methods_that_call_it_and_that_it_calls(classes, tmp_path, tier):
    for stack in record_held(classes, tmp_path, "jni", tier, "--no-bpf"):
        assert re.search(
            r"Held.throughC;Java_Held_throughC;call_back;.*;call_stub;Held.outer", stack
        )


def test_a_running_jvm(classes, tmp_path, sampler):
    with recorder.started(*held_command(classes, "plain", "c2"), text=True, **PIPES) as java:
        truth, since = read_truth(java.stdout)
        options = [*sampler, "-e", "cpu-clock:u", "-p", java.pid, "-d", 0.4]
        run("record", *options, cwd=tmp_path)
        run("record", *options, "--no-runtimes", "-o", "native.data", cwd=tmp_path)
    check_held(tmp_path / "perf.data", truth, since)
    assert share(folded(tmp_path / "native.data"), "Held.") == 0


def test_the_viewer_tells_java_from_other_code(classes, tmp_path, one_browser):
    record_held(classes, tmp_path, "plain", "c1")
    run("export", "-o", tmp_path / "page.html", tmp_path / "perf.data")
    one_browser.open(tmp_path / "page.html")
    keys = one_browser.texts("#legend > span")
    assert "Java" in keys and "Python" not in keys


def test_a_class_is_never_taken_for_one_that_had_its_addresses(classes, tmp_path):
    command = [JAVA, "-XX:+UseSerialGC", "-Xmx32m", "-cp", classes, "Churn", 45]
    said = run("record", "-e", "cpu-clock:u", "--", *command, cwd=tmp_path).stdout
    spans = {name: (int(a), int(b)) for name, a, b in map(str.split, said.splitlines())}
    seen = set()
    for at, frames in samples_of(tmp_path / "perf.data"):
        for name in (name[:8] for name, _ in frames if name.startswith("Work")):
            assert spans[name][0] <= at <= spans[name][1], frames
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
