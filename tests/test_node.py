"""JavaScript's frames, judged by Error.stack. $NODE chooses another Node."""

import json
import os
import re
import shutil
import signal
import subprocess

import pytest

from support import programs, recorder
from support.command import ROOT, folded, run, run_json, share

NODE = os.environ.get("NODE", "node")
SOURCES = ROOT / "tests/programs/node"
TIERS = {"interpreted": ["--no-sparkplug"], "baseline": ["--sparkplug"], "optimized": []}
UNNAMED = ("[javascript]", "//anon")
CLOCK = ["-e", "cpu-clock:u"]


@pytest.fixture(autouse=True)
def need_node():
    programs.need(NODE)
    recorder.need_events()
    if os.uname().machine != "x86_64":
        pytest.skip("Node is read only on x86-64")


def samples_of(recording):
    """Each sample's nanoseconds, and the names, modules and lines of its frames from the leaf."""
    text = run("script", "--ns", "-F", "time,ip,sym,dso,srcline", recording).stdout
    for sample in text.strip().split("\n\n"):
        time, *lines = sample.splitlines()
        frames = []
        for line in lines:
            if found := re.fullmatch(r"\t *\w+ (.*) \((.*)\)", line):
                frames.append([found[1], found[2], None])
            elif found := re.search(r":(\d+)$", line):
                frames[-1][2] = int(found[1]) or None
        yield int(re.sub(r"\D", "", time)), frames


def record_until_it_leaves(folder, *command, lines=1):
    """Launches it through a shell, and gives what it prints before leave() prints its pid."""
    shell = ["sh", "-c", f'("$@" 2>/dev/null &) | head -n {lines + 1}', "sh"]
    *said, pid = run("record", *CLOCK, "--", *shell, *command, cwd=folder).stdout.splitlines()
    os.kill(int(pid), signal.SIGKILL)
    return "".join(said)


def held_command(tier, milliseconds=150):
    flags = ["--allow-natives-syntax", *TIERS[tier]]
    return [NODE, *flags, SOURCES / "held.js", tier, milliseconds]


def check_held(recording, said):
    """Gives the stacks that were sampled while the program was held."""
    sites, since = json.loads(said)
    truth = [site for site in sites if site[1]]
    assert truth[0][0] == "spin" and len(truth) >= 14
    stacks = [
        frames
        for time, frames in samples_of(recording)
        if time > int(since)
        and any(name == "spin" for name, _, _ in frames)
        and not any(name in ("announce", "leave", "cpuUsage", "get") for name, _, _ in frames)
    ]
    # A frame may be in doubt, for instance while the function changes tiers.
    named = [stack for stack in stacks if not any(module in UNNAMED for _, module, _ in stack)]
    assert len(named) >= max(10, 0.8 * len(stacks))
    for stack in named:
        ours = [frame for frame in stack if re.search(r"\.js$|^node:", frame[1])]
        assert [frame[1] for frame in ours] == [site[1] for site in truth]
        for (name, script, line), (true_name, _, true_line) in zip(ours, truth):
            if script.startswith("node:"):  # Some of these are loaded without their positions.
                assert line in (true_line, None)
            else:
                # Between two bytecodes, the innermost frame may not say where it is.
                assert line == true_line or (name == "spin" and line is None), name
                assert name == true_name or (not true_name and name.startswith("<anonymous:"))
        assert stack[-1][0] == "_start" or "node" in stack[-1][1], stack
    return [";".join(name for name, _, _ in reversed(stack)) for stack in named]


@pytest.mark.parametrize("tier", TIERS)
def test_a_held_program_has_the_frames_and_lines_that_v8_gives(tmp_path, tier):
    said = record_until_it_leaves(tmp_path, *held_command(tier))
    for stack in check_held(tmp_path / "perf.data", said):
        assert re.search(r"node::Start.*;runInThisContext;.*ContextifyScript.*;outer;", stack)
    assert os.listdir(tmp_path) == ["perf.data"]


def test_a_running_node(tmp_path, sampler):
    command = held_command("optimized", 600_000)
    with recorder.started(*command, stdout=subprocess.PIPE, text=True) as node:
        said = node.stdout.readline()
        options = [*sampler, *CLOCK, "-p", node.pid, "-d", 0.4]
        run("record", *options, cwd=tmp_path)
        run("record", *options, "--no-runtimes", "-o", "native.data", cwd=tmp_path)
    check_held(tmp_path / "perf.data", said)
    assert share(folded(tmp_path / "native.data"), "outer") == 0


@pytest.mark.parametrize("maker", ["closure", "file"])
def test_a_function_is_never_taken_for_one_that_had_its_addresses(tmp_path, maker):
    script = shutil.copy(SOURCES / "churn.mjs", tmp_path / "a b.mjs")
    command = [NODE, "--expose-gc", script, maker]
    spans = json.loads(run("record", *CLOCK, "--", *command, cwd=tmp_path).stdout)
    seen, scripts = set(), set()
    for time, frames in samples_of(tmp_path / "perf.data"):
        scripts.update(module for _, module, _ in frames)
        for name in (name for name, _, _ in frames if name in spans):
            assert int(spans[name][0]) <= time <= int(spans[name][1]), frames
            seen.add(name)
    assert seen and str(script) in scripts


def test_a_node_that_hangs(tmp_path):
    (tmp_path / "p.js").write_text("(function stuck() { require(process.argv[2]).leave(); })();")
    command = [NODE, tmp_path / "p.js", SOURCES / "leave.js"]
    with recorder.started(*command, stdout=subprocess.PIPE) as node:
        node.stdout.readline()
        run("record", "--off-cpu", "-p", node.pid, "-d", 0.3, cwd=tmp_path)
    assert share(folded(tmp_path / "perf.data", "--event", "off-cpu"), ";stuck;leave;") > 0


def test_a_function_is_one_row_in_all_its_tiers(tmp_path):
    (tmp_path / "p.js").write_text(
        """function sum(n) { let x = 1; while (n--) x = (x * 3 + n) | 0; return x; }
        function match() { return /(a|b)*c/.test("ab".repeat(300)); }
        for (let i = 0; i < 300; i++) sum(2e5), match();
        require(process.argv[2]).leave();"""
    )
    record_until_it_leaves(tmp_path, NODE, "p.js", SOURCES / "leave.js", lines=0)
    stacks = folded(tmp_path / "perf.data")
    assert {name for stack in stacks for name in stack.split(";") if "sum" == name[:3]} == {"sum"}
    assert any(re.search(r";match;.*<regular expression>$", stack) for stack in stacks)
    graph = run("export", "-f", "svg", tmp_path / "perf.data").stdout
    assert ">JavaScript<" in graph and ">Python<" not in graph


def test_an_unknown_node_keeps_its_native_frames_and_doctor_gives_the_flags(tmp_path):
    source = tmp_path / "spin.c"
    source.write_text(
        "int v8dbg_Other; int main(void) { for (volatile int i = 0; i < 300000000; i++); }"
    )
    programs.tool("cc", source, "-o", tmp_path / "node")
    run("record", *CLOCK, "--", tmp_path / "node", cwd=tmp_path)
    assert share(folded(tmp_path / "perf.data"), ";main") > 0.5
    causes = {each["cause"]: each for each in run_json("doctor", tmp_path / "perf.data")["causes"]}
    assert "--perf-prof" in causes["runtime_not_read"]["meaning"]


def test_namesakes_in_one_script_have_a_row_each(tmp_path):
    spin = "{ work() { for (const end = Date.now() + 250; Date.now() < end; ); } }"
    (tmp_path / "twins.js").write_text(f"const a = {spin};\nconst b = {spin};\na.work(); b.work();")
    run("record", *CLOCK, "--", NODE, "twins.js", cwd=tmp_path)
    names = {row["name"] for row in run_json("report", cwd=tmp_path)["rows"]}
    assert {"work (twins.js:1)", "work (twins.js:2)"} <= names
    assert any(";work;" in f"{stack};" for stack in folded(tmp_path / "perf.data"))
