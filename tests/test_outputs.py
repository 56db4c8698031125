"""Where results go: closed and named descriptors, and files that must not be overwritten."""

import gzip
import os
import shutil
import subprocess

import pytest

from support import recorder
from support.command import COMMAND, ROOT, run, run_json
from support.perf_data import PerfData
from support.syscap import Capture
from test_unwind_calls import build_client

PACKED = ROOT / "tests/stored/version-1-linux.data"
STACKS = "app;main;parse 30\napp;main;write 40\n"
WRITERS = [
    "report in",
    "export -f folded in",
    "view --no-open in",
    "script in",
    "info in",
    "doctor in",
    "diff in in",
    "annotate main in",
    "trace in",
    "pack in",
]
# Three nops and an indirect jump, and a trace of them.
CODE = b"\x90\x90\x90\xff\xe0"
TRACE = b"\x02\x82" * 8 + b"\x02\x23\x99\x01\x71\x00\x10\x00\x00\x00\x00\x01"
BARE = ["--pt", "trace.pt", "--image", "code.bin@0x1000"]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").write_text(STACKS)
    (tmp_path / "code.bin").write_bytes(CODE)
    (tmp_path / "trace.pt").write_bytes(TRACE)


def in_shell(redirections, *arguments):
    command = ["bash", "-c", f'exec "$@" {redirections}', "-", *COMMAND, *map(str, arguments)]
    return subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=120
    )


def record(*arguments, **options):
    recorder.need_events()
    return run("record", "-e", "cpu-clock:u", *arguments, **options)


def record_nothing():
    record("-c", 10**9, "true")
    assert samples("perf.data") == 0


def samples(path):
    return run_json("info", path)["samples"]


@pytest.mark.parametrize("closed", ["2>&-", "<&- 2>&-", "<&- >&- 2>&-"])
@pytest.mark.parametrize("command", ["export -f pprof", "report", "script", "pack"])
def test_no_warning_lands_in_an_output(command, closed, chain_recording, tmp_path):
    whole = chain_recording.read_bytes()
    (tmp_path / "cut").write_bytes(whole[: len(whole) // 2])
    assert "warning" in run(*command.split(), "cut", "-o", "open").stderr
    assert in_shell(closed, *command.split(), "cut", "-o", "closed").returncode == 0
    assert (tmp_path / "closed").read_bytes() == (tmp_path / "open").read_bytes()


@pytest.mark.parametrize(
    "command",
    [
        *(each for each in WRITERS if not each.startswith("view")),
        "view -o - in",
        "report -o /dev/fd/1 in",
        "report -o /dev/fd/3 in",
        "--version",
        "report --help",
        "symbolize -e /bin/sh 0",
        "top true",
    ],
)
def test_a_closed_output_is_a_failure(command):
    result = in_shell(">&-", *command.split())
    assert result.returncode == 1 and "Bad file descriptor" in result.stderr


def test_a_recording_that_goes_nowhere_is_a_failure():
    reader, writer = os.pipe()
    os.close(reader)
    assert "is lost" in record("-o", "-", "true", stdout=writer, status=1).stderr
    os.close(writer)
    result = in_shell(">&-", "record", "-o", "-", "touch", "ran")
    assert result.returncode == 1 and "Bad file descriptor" in result.stderr
    assert not os.path.exists("ran")


@pytest.mark.parametrize("fd", [0, 1, 2])
def test_a_recorded_command_gets_our_descriptors_as_they_were(fd):
    recorder.need_events()
    for closed, status in [(f"{fd}>&-", 1), ("", 0)]:
        result = in_shell(closed, "record", "test", "-e", f"/proc/self/fd/{fd}")
        assert result.returncode == status
        assert run_json("info", "perf.data")["format"] == "perf"


@pytest.mark.parametrize(
    "path, fd",
    [
        ("/dev/stderr", 2),
        ("/dev/fd/1", 1),
        ("/dev/fd/7", 7),
        ("/proc/self/fd/7", 7),
        ("/proc/thread-self/fd/7", 7),
        ("links/second", 2),
    ],
)
def test_a_named_descriptor_is_appended_to(path, fd, tmp_path):
    os.mkdir("links")
    os.symlink("/dev/stderr", "links/first")
    os.symlink("first", "links/second")
    (tmp_path / "log").write_text("earlier\n")
    assert in_shell(f"{fd}>>log", "export", "-f", "folded", "-o", path, "in").returncode == 0
    assert (tmp_path / "log").read_text() == "earlier\n" + STACKS


def test_a_descriptor_of_the_parent_is_appended_to(tmp_path):
    with open("log", "ab", 0) as log:
        log.write(b"earlier\n")
        run("export", "-f", "folded", "-o", f"/proc/{os.getpid()}/fd/{log.fileno()}", "in")
    assert (tmp_path / "log").read_text() == "earlier\n" + STACKS


@pytest.mark.parametrize(
    "command, start",
    [
        ("pack in", b"PERFILE2"),
        ("record true", b"PERFILE2"),
        ("stacktrace -i capture", Capture().bytes()),
    ],
    ids=["pack", "record", "stacktrace"],
)
def test_recordings_are_appended_too(command, start, tmp_path):
    name, *rest = command.split()
    if name == "record":
        recorder.need_events()
    (tmp_path / "capture").write_bytes(Capture().bytes())
    (tmp_path / "log").write_text("earlier\n")
    assert in_shell("7>>log", name, "-o", "/dev/fd/7", *rest).returncode == 0
    assert (tmp_path / "log").read_bytes().startswith(b"earlier\n" + start)


def assert_refused(path, command):
    before = path.read_bytes()
    name, *rest = command.split()
    result = run(name, "-o", path, *rest, status=64 if name == "stacktrace" else 2)
    assert "would be overwritten" in result.stderr and path.read_bytes() == before


@pytest.mark.parametrize("command", [*WRITERS, "stacktrace", "record true"])
def test_no_command_overwrites_an_elf_file(command, chain, tmp_path):
    shutil.copy(chain, "program")
    os.symlink("program", "link")
    assert_refused(tmp_path / "program", command)
    assert_refused(tmp_path / "link", command)


@pytest.mark.parametrize("command", [*WRITERS, "stacktrace"])
def test_only_its_own_kind_of_recording_is_replaced_by_a_command(command, tmp_path):
    os.makedirs("folder/kcore_dir")
    files = {
        "folder/data": PerfData().file_bytes(),
        "folder/data.0": b"records",
        "folder/kcore_dir/kallsyms": b"ffffffff81000000 T _text\n",
        "hwpmc": b"\x80\x00\x03\xee".ljust(128, b"\0"),
        "wrapped.pt": b"\0\0\0" + TRACE,
    }
    if command != "stacktrace":
        files["capture"] = Capture().bytes()
    if command != "pack in":
        files["packed"] = PACKED.read_bytes()
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
        assert_refused(tmp_path / name, command)


def test_an_image_is_an_input(tmp_path):
    assert_refused(tmp_path / "code.bin", "report --pt trace.pt --image code.bin:0:5@0x1000")


def test_earlier_exports_are_replaced(tmp_path):
    for name in ["pprof", "perfetto", "html", "firefox", "svg", "folded", "folded"]:
        run("export", "-f", name, "-o", "out", "in")
    assert (tmp_path / "out").read_text() == STACKS


def test_the_default_page_harms_no_other_file(tmp_path):
    shutil.copy(PACKED, "in.unspool.html")
    assert "is a recording" in run("view", "--no-open", "in", status=2).stderr
    os.remove("in.unspool.html")
    os.symlink("code.bin", "in.unspool.html")
    assert "is a link" in run("view", "--no-open", "in", status=2).stderr
    assert (tmp_path / "code.bin").read_bytes() == CODE
    assert run("view", "--no-open", *BARE).stdout.endswith("/trace.pt.unspool.html\n")


def test_a_packed_file_is_private_however_its_input_came(tmp_path):
    os.mkdir("folder")
    shutil.copy(PACKED, "folder/data")
    os.chmod("folder/data", 0o666)
    (tmp_path / "replaced").touch(0o666)
    run("pack", "folder/data", "-o", "file", umask=0)
    run("pack", "folder", "-o", "replaced", umask=0)
    run("pack", "-", "-o", "pipe", input=PACKED.read_bytes(), text=False, umask=0)
    assert [os.stat(name).st_mode & 0o777 for name in ["file", "replaced", "pipe"]] == [0o600] * 3


def test_pack_keeps_an_earlier_packed_recording(tmp_path):
    shutil.copy(PACKED, "out")
    run("pack", "in", "-o", "out")
    assert "is an input" in run("pack", "out.old", "-o", "out", status=2).stderr
    assert (tmp_path / "out.old").read_bytes() == PACKED.read_bytes()


def test_empty_runs_cost_no_recording(chain, tmp_path):
    good = []
    for _ in range(2):
        record(chain, 30)
        good.append((tmp_path / "perf.data").read_bytes())
    for _ in range(3):
        record_nothing()
        assert [(tmp_path / f"perf.data.{end}").read_bytes() for end in ["old.old", "old"]] == good
    record(chain, 30)
    assert (tmp_path / "perf.data.old").read_bytes() == good[1]


def test_good_runs_keep_one_earlier_recording(chain, tmp_path):
    for _ in range(3):
        record(chain, 30)
    assert sorted(path.name for path in tmp_path.glob("perf*")) == ["perf.data", "perf.data.old"]


def test_a_recording_of_waits_alone_is_not_empty(chain, tmp_path):
    recorder.need_events(kernel=True)
    record(chain, 30)
    record("--off-cpu", "-c", 10**9, "sleep", 0.05)
    waits = (tmp_path / "perf.data").read_bytes()
    record_nothing()
    assert (tmp_path / "perf.data.old").read_bytes() == waits


def test_a_second_recorder_leaves_the_first_its_path():
    recorder.need_events()
    with recorder.start("record", "cat", stdin=subprocess.PIPE) as first:
        recorder.wait_until(lambda: os.path.exists("perf.data"))
        assert "another recording" in record("touch", "ran", status=1).stderr
        assert "wrote perf.data" in first.communicate()[1] and first.returncode == 0
    assert not os.path.exists("ran") and not os.path.exists("perf.data.old")


def record_and_meddle(chain, meddling, status):
    script = f"{chain} 50; until [ -s perf.data ]; do sleep 0.01; done; {meddling}"
    said = record("sh", "-c", script, status=status).stderr
    assert ("wrote perf.data" in said) == (status == 0)
    return said


def test_a_deleted_recording_is_put_back(chain):
    said = record_and_meddle(chain, "rm perf.data", 0)
    assert f": {samples('perf.data')} samples" in said and samples("perf.data") > 0


@pytest.mark.parametrize("meddling", ["mv perf.data moved", "mv in perf.data"])
def test_a_recording_that_lost_its_name_is_pointed_to(meddling, chain):
    assert samples(record_and_meddle(chain, meddling, 1).split()[-1]) > 0


def test_a_recording_that_was_written_over_is_a_failure(chain):
    assert "may be damaged" in record_and_meddle(chain, "echo > perf.data", 1)


def test_stacktrace_fails_if_its_output_was_deleted():
    with recorder.start("stacktrace", "-o", "out", stdin=subprocess.PIPE) as process:
        while "starting" not in (line := process.stderr.readline()):
            assert line
        os.remove("out")
        process.stdin.buffer.write(Capture().bytes())
        assert "deleted" in process.communicate()[1] and process.returncode == 2


@pytest.mark.parametrize(
    "option, status, message",
    [
        ("--mmio", 1, "no AMD IBS samples"),
        ("--ldlat=3", 1, "no AMD IBS samples"),
        ("--oplat=3", 1, "no AMD IBS samples"),
        ("--stitch", 0, "--stitch makes no difference"),
        ("--guestmount=.", 0, "--guestmount makes no difference"),
    ],
)
def test_no_option_is_silently_ignored_with_a_bare_trace(option, status, message):
    assert message in run("report", *BARE, option, status=status).stderr


@pytest.mark.parametrize(
    "command, option",
    [
        ("script -G", "--max-stack=1"),
        ("script", "--keep-private"),
        ("info", "--kallsyms=/proc/kallsyms"),
        ("stacktrace -m passthru", "--search=."),
        ("record --call-graph fp", "--stitch"),
    ],
)
def test_an_option_that_another_cancels_is_warned_of(command, option):
    said = run(*command.split(), option, *["in"] * ("-m" not in command), status=None).stderr
    assert f"{option.split('=')[0]} makes no difference" in said


def test_only_our_own_mappings_survive_a_bus_error(chain, tmp_path):
    shutil.copy(chain, "ours")
    shutil.copy(chain, "theirs")
    program = build_client(tmp_path, "bus_error.c")
    printed = subprocess.run([program, "ours", "theirs"], capture_output=True, text=True).stdout
    assert printed.splitlines() == [
        "theirs: 0, starts with 7f",
        f"ours: 1, starts with 0, {tmp_path}/ours",
        "closed: 0",
    ]


def test_the_events_of_a_bare_trace_can_be_renamed():
    assert run("report", *BARE, "--event-name=instructions=steps").stdout.startswith("steps: ")


def test_a_bare_trace_may_be_compressed(tmp_path):
    plain = run("report", *BARE).stdout
    (tmp_path / "trace.pt").write_bytes(gzip.compress(TRACE))
    assert run("report", *BARE).stdout == plain
    (tmp_path / "trace.pt").write_bytes(gzip.compress(TRACE)[:-12])
    assert "trace.pt: offset" in run("report", *BARE, status=1).stderr
