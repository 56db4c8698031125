"""Firefox Profiler JSON, speedscope files and .cpuprofile as input."""

import copy
import json
import re
import sys

import pytest

from support import consumers, programs
from support.command import folded, run, run_json, share


def written(folder, profile):
    path = folder / "profile.json"
    path.write_bytes(profile if isinstance(profile, bytes) else json.dumps(profile).encode())
    return path


def weights(path, *options):
    return folded(path, *options, weight="period")


def v8_node(number, name, children=(), url="file:///my%20app/a.js", line=4):
    frame = {"functionName": name, "url": url, "lineNumber": line, "columnNumber": 0}
    return {"id": number, "callFrame": frame, "children": list(children)}


CPUPROFILE = {
    "nodes": [
        v8_node(2**53 + 1, "work"),
        v8_node(1, "(root)", [2**53, 4], "", -1),
        v8_node(2**53, "", [2**53 + 1]),
        v8_node(4, "(idle)", [], "", -1),
    ],
    "startTime": 1000,
    "endTime": 1100,
    "samples": [2**53 + 1, 4, 2**53, 2**53 + 1],
    "timeDeltas": [10, 30, -10, 40],
}

EVENTS = [("O", 0, 0), ("O", 1, 0.5), ("C", 1, 2), ("C", 0, 3)]
SPEEDSCOPE = {
    "shared": {"frames": [{"name": "main", "file": "a.py", "line": 3}, {"name": "work"}]},
    "profiles": [
        {
            "type": "sampled",
            "name": "one",
            "unit": "seconds",
            "samples": [[0, 1], [0]],
            "weights": [0.1, 0.2],
        },
        {
            "type": "evented",
            "name": "two",
            "unit": "milliseconds",
            "events": [{"type": kind, "frame": frame, "at": at} for kind, frame, at in EVENTS],
        },
    ],
}


def firefox(path="/nowhere/app", build_id=None, addresses=(16, 32)):
    """As samply writes it: tables for each thread, and functions called by their addresses."""
    thread = {
        "name": "app",
        "pid": "7.1",
        "tid": 8,
        "stringArray": [*map(hex, addresses), "tick"],
        "resourceTable": {"lib": [0]},
        "funcTable": {"name": [0, 1], "resource": [0, 0], "fileName": [None, None]},
        "frameTable": {"func": [0, 1], "address": list(addresses)},
        "stackTable": {"prefix": [None, 0], "frame": [0, 1]},
        "samples": {"stack": [1, 0], "timeDeltas": [0, 1.5], "weight": [3, 1]},
        "markers": {"name": [2], "phase": [1], "startTime": [0.25], "endTime": [1]},
    }
    readings = {"time": [0, 1], "count": [5, -2]}
    return {
        "meta": {"preprocessedProfileVersion": 49},
        "libs": [{"name": "app", "path": str(path), "codeId": build_id}],
        "threads": [thread],
        "counters": [{"name": "malloc", "category": "Memory", "samples": readings}],
    }


PROFILES = {"cpuprofile": CPUPROFILE, "speedscope": SPEEDSCOPE, "firefox": firefox()}
each_profile = pytest.mark.parametrize("name", PROFILES)


def changed(name, place, value):
    holder = profile = copy.deepcopy(PROFILES[name])
    *steps, last = [int(step) if step.isdigit() else step for step in place.split(".")]
    for step in steps:
        holder = holder[step]
    holder[last] = value
    return profile


def test_a_v8_sample_lasts_until_the_next(tmp_path):
    path = written(tmp_path, CPUPROFILE)
    outer = "(anonymous a.js:5:1)"
    assert weights(path) == {f"{outer};work": 50_000, outer: 10_000, "(idle)": 30_000}
    assert folded(path) == {f"{outer};work": 2, outer: 1, "(idle)": 1}
    assert "/my app/a.js" in run("export", path, "-f", "callgrind", "-o", "-").stdout


def test_speedscope_units_and_profiles(tmp_path):
    path = written(tmp_path, SPEEDSCOPE)
    assert weights(path, "--comm", "one") == {"main;work": 10**8, "main": 2 * 10**8}
    assert weights(path, "--comm", "two") == {"main;work": 1_500_000, "main": 1_500_000}
    assert weights(path, "--comm", "two") == folded(path, "--comm", "two"), "there are no counts"


def test_speedscope_without_a_unit_keeps_fractions(tmp_path):
    path = written(tmp_path, changed("speedscope", "profiles.1.unit", "none"))
    text = run("export", path, "-f", "folded", "--event", "samples").stdout
    assert text == "main 1.5\nmain;work 1.5\n"


@pytest.mark.parametrize("flags", [["-no-pie"], ["-fuse-ld=lld"]], ids=str)
def test_relative_addresses_are_named_only_from_the_same_build(tmp_path, flags):
    programs.need("ld.lld")
    program = programs.build(tmp_path, "chain.c", "-O1", "-Wl,--build-id", *flags)
    base, symbols = programs.segments(program)[0].address, programs.symbols(program)
    addresses = [symbols[name].address - base for name in ("outer", "middle")]
    named = {"app;outer;middle": 3, "app;outer": 1}
    outer, middle = (f"[chain]+{address:#x}" for address in addresses)
    unnamed = {f"app;{outer};{middle}": 3, f"app;{outer}": 1}
    for build_id in None, "ab" * 20:
        assert folded(written(tmp_path, firefox(program, build_id, addresses))) == unnamed
    path = written(tmp_path, firefox(program, programs.build_id(program).hex(), addresses))
    assert folded(path) == named

    hidden = program.rename(tmp_path.with_name(tmp_path.name + "-hidden"))
    run("pack", path, "-o", tmp_path / "packed")
    assert folded(tmp_path / "packed") == unnamed
    hidden.rename(program)
    assert folded(tmp_path / "packed") == named


@pytest.mark.parametrize("flags", [["-no-pie"], ["-fuse-ld=lld"]], ids=str)
def test_pprof_gets_offsets_in_the_file_or_none(tmp_path, flags):
    programs.need("ld.lld")
    program = programs.build(tmp_path, "chain.c", "-O1", "-Wl,--build-id", *flags)
    segments, symbols = programs.segments(program), programs.symbols(program)
    code = next(segment for segment in segments if segment.is_code)
    linked = [symbols[name].address for name in ("outer", "middle")]
    addresses = [address - segments[0].address for address in linked]
    path = written(tmp_path, firefox(program, programs.build_id(program).hex(), addresses))

    def offsets():
        run("export", path, "-f", "pprof", "-o", tmp_path / "out.pb.gz")
        raw = consumers.pprof(tmp_path / "out.pb.gz", "-raw", "-symbolize=none")
        start, offset = re.search(r"^1: (0x\w+)/\w+/(0x\w+) ", raw, re.M).groups()
        found = [int(each, 16) for each in re.findall(r"^ +\d+: (0x\w+) M=1", raw, re.M)]
        return {each and each - int(start, 16) + int(offset, 16) for each in found}

    assert offsets() == {address - code.address + code.offset for address in linked}
    program.unlink()
    assert offsets() == {0}


def namesakes(name):
    """Two functions `run` of a.js, at lines 5 and 10."""
    if name == "cpuprofile":
        nodes = [v8_node(1, "(root)", [2, 3], "", -1), v8_node(2, "run"), v8_node(3, "run", line=9)]
        return {**CPUPROFILE, "nodes": nodes, "samples": [2, 3, 3, 3]}
    if name == "speedscope":
        frames = [{"name": "run", "file": "a.js", "line": line, "col": 1} for line in (5, 10)]
        return changed(name, "shared.frames", frames)
    profile = changed(name, "threads.0.stringArray", ["run", "a.js", "tick"])
    functions = {"name": [0, 0], "resource": [-1, -1], "fileName": [1, 1], "lineNumber": [5, 10]}
    profile["threads"][0].update(funcTable=functions, frameTable={"func": [0, 1]})
    return profile


def functions_in(path, *options):
    return {row["name"] for row in run_json("report", "--json", path, *options)["rows"]}


@each_profile
def test_namesakes_in_one_file_stay_apart(tmp_path, name):
    path = written(tmp_path, namesakes(name))
    run("pack", path, "-o", tmp_path / "packed")
    for each in [path], [path, "--no-inline"], [tmp_path / "packed"]:
        assert functions_in(*each) == {"run (a.js:5)", "run (a.js:10)"}


def test_the_running_lines_of_a_function_do_not_split_it(tmp_path):
    frames = [{"name": "run", "file": "a.py", "line": line, "col": None} for line in (5, 10)]
    assert functions_in(written(tmp_path, changed("speedscope", "shared.frames", frames))) == {
        "run"
    }


def test_an_id_that_is_not_known_is_no_number(tmp_path):
    (thread,) = exported(written(tmp_path, CPUPROFILE), tmp_path / "out.json")["threads"]
    assert (thread["pid"], thread["tid"]) == ("unknown", "unknown")
    assert (
        exported(tmp_path / "out.json", tmp_path / "again.json")["threads"][0]["pid"] == "unknown"
    )


def exported(source, path):
    run("export", source, "-f", "firefox", "-o", path)
    return json.loads(path.read_text())


def test_markers_and_counters_survive_two_round_trips(tmp_path):
    first = exported(written(tmp_path, firefox()), tmp_path / "first.json")
    for profile in first, exported(tmp_path / "first.json", tmp_path / "second.json"):
        (thread,) = profile["threads"]
        assert (thread["pid"], thread["tid"]) == ("7", 8)
        assert thread["samples"]["weight"] == [3, 1] and thread["samples"]["time"] == [0, 1.5]
        markers = thread["markers"]
        assert (markers["startTime"], markers["endTime"]) == ([0.25], [1])
        assert profile["shared"]["stringArray"][markers["name"][0]] == "tick"
        assert profile["counters"][0]["samples"]["number"] == [0, 5, 3]
        assert profile["counters"][0]["name"] == first["counters"][0]["name"]


@pytest.mark.parametrize("options", [[], ["--no-inline"]], ids=str)
def test_our_own_export_reads_back(chain_recording, tmp_path, options):
    exported(chain_recording, tmp_path / "ours.json")
    assert weights(tmp_path / "ours.json", *options) == weights(chain_recording, *options)
    assert folded(tmp_path / "ours.json", *options) == folded(chain_recording, *options)


def test_samply(chain_recording, tmp_path):
    programs.need_extra("samply")
    path = tmp_path / "samply.json"
    programs.tool("samply", "import", "--save-only", "-o", path, chain_recording)
    stacks = folded(path)
    assert sum(stacks.values()) == sum(folded(chain_recording).values())
    assert share(stacks, ";main;outer;middle;leaf;step") > 0.8


def test_node(tmp_path):
    script = "function spin() { for (let i = 0; i < 1e7; i++); }\nfunction outer() { spin(); }\n"
    (tmp_path / "a.js").write_text(script + "outer();")
    options = "--no-opt", "--cpu-prof", "--cpu-prof-name=p"
    programs.tool("node", *options, "a.js", cwd=tmp_path)
    profile = json.loads((tmp_path / "p").read_text())
    spins = {n["id"] for n in profile["nodes"] if n["callFrame"]["functionName"] == "spin"}
    stacks = folded(tmp_path / "p")
    assert sum(stacks.values()) == len(profile["samples"])
    found = sum(count for stack, count in stacks.items() if stack.endswith(";spin"))
    assert found == sum(node in spins for node in profile["samples"]) > 0
    assert any(stack.endswith(";outer;spin") for stack in stacks)


@pytest.mark.recording
def test_py_spy(tmp_path):
    script = "import time\ndef spin():\n while time.process_time() < 0.4: pass\nspin()"
    path = tmp_path / "p.json"
    command = "--", sys.executable, "-c", script
    programs.tool("sh", "-c", '"$@" || true', "-", *py_spy(path), *command)
    stacks = folded(path)
    assert sum(stacks.values()) == len(json.loads(path.read_text())["profiles"][0]["samples"])
    assert stacks["<module>;spin"] > 0


def py_spy(path):
    """It can fail after it has written the file, if it finds its child gone."""
    programs.need_extra("py-spy")
    return "py-spy", "record", "-f", "speedscope", "-o", path


@each_profile
def test_spelling_makes_no_difference(tmp_path, name):
    wanted = weights(written(tmp_path, PROFILES[name]))
    text = json.dumps({"a": "x" * 5000, **PROFILES[name]}, sort_keys=True, indent=1)
    for start in "\ufeff", "\n", " \r\n" * 2000:
        assert weights(written(tmp_path, (start + text.replace("\n", "\r\n")).encode())) == wanted
    assert folded("-", input=text, weight="period") == wanted


@each_profile
def test_every_output(tmp_path, name):
    path = written(tmp_path, PROFILES[name])
    assert run_json("info", path)["format"] == name
    assert run_json("report", path)["rows"]
    assert run("diff", path, path).stdout and run("script", path).stdout
    for kind in "pprof", "firefox", "perfetto", "callgrind", "svg", "html":
        run("export", path, "-f", kind, "-o", tmp_path / kind)
        assert (tmp_path / kind).stat().st_size
    run("pack", path, "-o", tmp_path / "packed")
    assert weights(tmp_path / "packed") == weights(path)
    assert folded(tmp_path / "packed") == folded(path)


@pytest.mark.parametrize(
    "name, place, value, cause",
    [
        ("cpuprofile", "nodes.0.children", [1], "has a cycle"),
        ("cpuprofile", "nodes.0.children", [4], "a second parent"),
        ("cpuprofile", "nodes.0.id", 4, "for two nodes"),
        ("cpuprofile", "samples.0", 99, "the id 99, which no node has"),
        ("cpuprofile", "timeDeltas", [1], "is not as long"),
        ("cpuprofile", "timeDeltas", [4 * 10**15] * 4, "out of range"),
        ("speedscope", "profiles.0.samples.0", [2], "the index 2, in a table of 2"),
        ("speedscope", "profiles.0.weights.0", -1, "negative"),
        ("speedscope", "profiles.0.unit", "ells", "no unit"),
        ("speedscope", "profiles.1.events.2.frame", 0, "not the innermost"),
        ("speedscope", "profiles.1.events.2.at", 0, "is earlier"),
        ("firefox", "threads.0.stackTable.prefix.0", 1, "does not come before"),
        ("firefox", "threads.0.frameTable.func.0", 0.5, "a fraction"),
        ("firefox", "threads.0.funcTable.name.0", 9, "the index 9"),
        ("firefox", "threads.0.resourceTable.lib.0", 1, "the index 1"),
        ("firefox", "threads.0.samples.stack", "x", "a string where an array"),
        ("firefox", "meta.preprocessedProfileVersion", 99, "only 41 to 63"),
    ],
)
def test_faults_are_refused(tmp_path, name, place, value, cause):
    message = run("report", written(tmp_path, changed(name, place, value)), status=1).stderr
    assert cause in message and "at offset" in message


@pytest.mark.parametrize(
    "text, message",
    [
        (b'{"a": [1, 2', "at offset 11: the JSON is cut short"),
        (b'{"a": 1} x', "not valid JSON"),
        (b'{"a": ' + b"[" * 100_000, "at offset 134: the JSON is nested more than 128 deep"),
        (b'{"a": 1}', "it is JSON, but neither"),
        (b'{"profiles": 7, "shared": {"frames": []}}', 'at offset 13: "profiles" has a number'),
    ],
    ids=range(5),
)
def test_bad_json_is_refused(tmp_path, text, message):
    assert message in run("report", written(tmp_path, text), status=1).stderr


def test_expansion_is_limited(tmp_path):
    nodes = [{"id": i, "parent": i - 1, "callFrame": {"functionName": "f"}} for i in range(30_000)]
    del nodes[0]["parent"]
    samples = {"samples": [29_999] * 60_000, "timeDeltas": [1] * 60_000}
    path = written(tmp_path, {"nodes": nodes, "startTime": 0, **samples})
    assert "more frames than the limit" in run("report", path, status=1).stderr
