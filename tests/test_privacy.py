"""What files that are passed on must not hold: secrets, and processes that were filtered out."""

import shutil
import struct
from pathlib import Path

import pytest

from support import packed, programs, recorder, syscap
from support.command import folded, run, run_json
from support.perf_data import USER, USUAL_FIELDS, Event, PerfData

SECRET = b"kumquat7391"
CMDLINE, TRACING_DATA = 11, 1
OUTPUTS = [
    ["pack", "--no-compress"],
    ["script", "--header"],
    *(["export", "-f", name] for name in "html firefox pprof perfetto svg callgrind".split()),
    *(["export", "-f", name] for name in ["pmcstat", "folded"]),
]


def output(path, *arguments):
    return packed.expanded(run(*arguments, path.name, cwd=path.parent, text=False).stdout)


def pack(path, *options):
    run("pack", *options, path, "-o", path.with_suffix(".packed"))
    return path.with_suffix(".packed")


def command_of(path):
    return run_json("info", path)["facts"].get("command")


def with_command(data, words):
    data.features[CMDLINE] = data.pack("I", len(words)) + b"".join(map(data.string, words))
    return data


@pytest.mark.parametrize(
    "line, program",
    [
        ("/usr/bin/perf record -g ./app S", "./app"),
        ("perf record -F 99 -e cycles -o out -- ./app S -- S", "./app"),
        ("perf record --call-graph dwarf -gF99 app -- S", "app"),
        ("perf_5.10 record -gc 1000 --freq=9 -z app record S", "app"),
        ("perf --no-pager record --switch-output --a-later-option app S", "app"),
        ("perf record -Ipc app S", "app"),
        ("perf record --filter a~==~S /opt/My~App/run S", "/opt/My App/run"),
        ("perf record -a", "perf"),
        ("perf sched record app S", "app"),
        ("perf c2c record -u app S", "perf"),
        ("/system/bin/simpleperf record -f 100 --duration 3 app S", "app"),
        ("unspool record --output x --quiet -- app -- S", "app"),
        ("perf_test record S", "perf_test"),
        ("app~S", "app"),
        ("TOKEN=S app", None),
    ],
)
def test_only_the_program_is_left_of_a_command(tmp_path, line, program):
    words = [word.replace("~", " ").replace("S", SECRET.decode()) for word in line.split()]
    data = with_command(PerfData(), words)
    data.sample(7, 0x10)
    original = data.write(tmp_path / "a.data")
    assert command_of(original) == " ".join(words)
    result = pack(original)
    assert command_of(result) == program and SECRET not in packed.expanded(result.read_bytes())
    kept = pack(original, "--keep-private")
    assert command_of(kept) == " ".join(words)
    assert command_of(pack(kept.rename(tmp_path / "kept.data"))) == program


def capture_with_secrets(path):
    capture = syscap.Capture()
    capture.metadata("spawnable.argv", f"['app', '--key={SECRET.decode()}']")
    capture.metadata("spawnable.environ", f"['KEY={SECRET.decode()}']")
    for pid, command in [(7, "app --key="), (8, "sh ")]:
        capture.process(pid, command + SECRET.decode())
        capture.map(pid, 0x1000, 0x2000, 0, "/bin/other")
        capture.sample(pid, [syscap.USER, 0x1010])
    capture.log("domain", "logged " + SECRET.decode(), pid=7)
    return capture.write(path)


@pytest.mark.parametrize("arguments", OUTPUTS, ids=" ".join)
def test_no_output_holds_a_secret(tmp_path, arguments):
    original = capture_with_secrets(tmp_path / "a.syscap")
    for path in [original, pack(original, "--keep-private")]:
        found = output(path, *arguments)
        assert found and SECRET not in found


def test_secrets_are_kept_on_request(tmp_path):
    kept = pack(capture_with_secrets(tmp_path / "a.syscap"), "--keep-private")
    info = run_json("info", "--environment", kept)
    assert SECRET.decode() in info["facts"]["command"] and "KEY" in str(info["environment"])
    for name in ["html", "firefox", "perfetto"]:
        assert b"logged " + SECRET in output(kept, "export", "-f", name, "--keep-private")


def test_secrets_in_version_1_are_not_passed_on(tmp_path):
    data = (Path(__file__).parent / "stored/version-1-sysprof.data").read_bytes()
    first = len(packed.strings(data)) + 1
    words = [b"command", b"app " + SECRET, b"mark", b"warning", b"logged " + SECRET]
    key, line, mark, level, text = (packed.number(first + n) for n in range(len(words)))
    log = b"\0\0" + mark + b"\x7f\7\7\x7f" + packed.number(2 * 10**9) + key + level + text + b"\0"
    entries = [(packed.STRING, word + b"\0") for word in words]
    entries += [(packed.FACT, key + line), (packed.EVENT, log)]
    path = tmp_path / "a.data"
    path.write_bytes(packed.with_entries(data, packed.entries(data) + entries))
    for arguments in [["pack"], ["export", "-ffirefox"]]:
        assert SECRET not in output(path, *arguments)
        kept = output(path, *arguments, "--keep-private")
        assert b"app " + SECRET in kept and b"logged " + SECRET in kept


def test_the_recorder_keeps_only_the_program(tmp_path, chain):
    recorder.need_events()
    for options, is_kept in [([], False), (["--keep-private"], True)]:
        run("record", *options, "-o", tmp_path / "a.data", "--", chain, 5, SECRET.decode())
        data = (tmp_path / "a.data").read_bytes()
        assert (SECRET in packed.expanded(data)) == is_kept
        assert str(chain) in command_of(tmp_path / "a.data")


def family(folder, chain):
    """A parent that is filtered out, a child with the parent's maps, and a child that execs."""
    shared = Path(shutil.copy(chain, folder / "shared"))
    data = PerfData(Event(), Event("page-faults", config=2))
    with_command(data, ["perf", "record", "./hush-parent"])
    data.exec(4242, "hush-parent")
    data.map(4242, "/hush/parent", 0x1000, 0x1000, build_id=b"hush" * 5)
    at = data.map_program(shared, 4242)
    data.sample(4242, 0x1010, chain=[USER, 0x1010], event=1, cpu=1)
    data.fork(8, 4242)
    data.comm(8, "wanted")
    data.fork(9, 4242)
    data.exec(9, "hush-child")
    data.map(9, "/hush/child", 0x1000, 0x1000)
    data.sample(9, 0x1020, chain=[USER, 0x1020], event=1, cpu=1)
    data.switch(9, out=True)
    for time in [5 * 10**9, 6 * 10**9]:
        data.sample(8, at["middle"], chain=[USER, at["middle"], at["outer"] + 1], time=time)
    return data.write(folder / "a.data")


FILTERS = [
    *(["--pid", 8], ["--tid", 8], ["--comm", "wanted"], ["--thread", "wanted"]),
    *(["--dso", "shared"], ["--cpu", 0], ["--time", "4,7"], ["--event", "cpu-clock"]),
]


@pytest.mark.parametrize("options", FILTERS, ids=lambda options: options[0])
def test_a_filtered_pack_holds_no_other_process(tmp_path, chain, options):
    original = family(tmp_path, chain)
    assert b"/hush/child" in output(original, "pack")
    result = pack(original, "--no-compress", "--keep-private", "--sysroot", "/", *options)
    found = packed.expanded(result.read_bytes())
    assert b"hush" not in found and struct.pack("<II", 4242, 4242) not in found
    assert packed.number(4242) not in b"".join(
        body for _, body in packed.entries(result.read_bytes())
    )
    assert folded(result) == {"wanted;outer;middle": 2}
    named = programs.tool("perf", "script", "-i", result, "-F", "comm,ip,sym")
    assert [named.count(name) for name in ["wanted", "middle", "outer"]] == [2, 2, 2]


@pytest.mark.parametrize("options", FILTERS, ids=lambda options: options[0])
def test_a_filtered_export_holds_no_other_process(tmp_path, chain, options):
    original = family(tmp_path, chain)
    forms = "html firefox pprof perfetto svg callgrind pmcstat folded".split()
    for command in [["script", "--header"], *(["export", "-f", form] for form in forms)]:
        found = output(original, *command, "--keep-private", "--sysroot", "/", *options)
        assert b"middle" in found and b"hush" not in found, command


def test_a_filtered_pack_holds_no_data_of_dropped_samples(tmp_path):
    data = PerfData(Event(fields=USUAL_FIELDS + " addr"))
    for pid, name in [(7, "app"), (8, "hush")]:
        data.map(pid, f"/bin/{name}", 0x1000, 0x1000)
        data.map(pid, f"/data/{name}", 0x8000, 0x1000, prot=1)
        data.sample(pid, 0x1010, address=0x8010)
    found = packed.expanded(pack(data.write(tmp_path / "a.data"), "--dso", "app").read_bytes())
    assert b"/data/app" in found and b"hush" not in found


@pytest.mark.parametrize("options", [["--comm", "app"], ["--dso", "app"], ["--time", "4,7"]])
def test_marks_and_counters_go_with_their_process(tmp_path, options):
    capture = syscap.Capture()
    capture.metadata("spawnable.argv", "['/bin/app', '-v']")
    for pid, name, time in [(8, "hush", 2 * 10**9), (7, "app", 5 * 10**9)]:
        capture.process(pid, name, time=time)
        capture.map(pid, 0x1000, 0x2000, 0, "/bin/" + name, time=time)
        capture.mark(name + "-group", "paint", pid=pid, time=time + 1)
        capture.define_counter(pid, name + "-counter", "fps", 1.5, pid=pid, time=time + 1)
        capture.sample(pid, [syscap.USER, 0x1010], time=time + 2)
    result = pack(capture.write(tmp_path / "a.syscap"), *options)
    for form in ["html", "firefox", "perfetto"]:
        exported = output(tmp_path / "a.syscap", "export", "-f", form, *options)
        assert b"app-group" in exported and b"app-counter" in exported and b"hush" not in exported
    assert b"hush" not in packed.expanded(result.read_bytes())
    exported = output(result, "export", "-ffirefox")
    assert b"app-group" in exported and b"app-counter" in exported
    assert command_of(result) == "/bin/app"


@pytest.mark.parametrize(
    "rest",
    [
        struct.pack("<IIQ", 0, 0, 7) + b"9 hush\n",
        struct.pack("<IIQ", 0, 0, 0),
        struct.pack("<IIQ", 0, 999, 7) + b"9 hush\n",
    ],
    ids=["with a list of processes", "without", "damaged"],
)
def test_tracepoints_name_no_other_process(tmp_path, rest):
    description = (
        b"name: sched_switch\nID: 5\nformat:\n"
        b"\tfield:char prev_comm[8];\toffset:0;\tsize:8;\tsigned:0;\n"
        b"\tfield:char next_comm[8];\toffset:8;\tsize:8;\tsigned:0;\n"
        b'\nprint fmt: "%s to %s.", REC->prev_comm, REC->next_comm\n'
    )
    data = PerfData(Event("sched:sched_switch", type=2, config=5, fields=USUAL_FIELDS + " raw"))
    data.features[TRACING_DATA] = (
        b"\x17\x08\x44tracing0.6\0\0\x08"
        + struct.pack("<I12sQ13sQII", 4096, b"header_page", 0, b"header_event", 0, 0, 1)
        + struct.pack("<6sIQ", b"sched", 1, len(description))
        + description
        + rest
    )
    data.comm(7, "app")
    data.sample(7, 0x10, raw=struct.pack("8s12s", b"app", b"hush"))
    original = data.write(tmp_path / "a.data")
    assert "hush" in run("script", original).stdout
    result = pack(original, "--no-compress", "--pid", 7)
    assert b"hush" not in packed.expanded(result.read_bytes())
    assert run("script", result).stdout == run("script", original).stdout.replace("hush", "")


def test_a_filtered_pack_keeps_the_waits_of_its_threads(tmp_path):
    data = PerfData(Event(), Event("context-switches", config=3))
    for start in [10, 20]:  # The second process has the first one's pid.
        data.fork(7, 1, time=start * 10**9)
        data.sample(7, start, event=1, time=(start + 1) * 10**9)
        data.switch(7, out=True, time=(start + 2) * 10**9)
        data.switch(7, out=False, time=(start + 3) * 10**9)
        data.exit(7, time=(start + 4) * 10**9)
    result = pack(data.write(tmp_path / "a.data"), "--pid", 7)
    waits = folded("--event", "off-cpu", result, weight="period")
    assert waits == {":7;[unknown]+0xa": 10**9, ":7;[unknown]+0x14": 10**9}
