"""Reading Sysprof captures."""

import collections
import itertools
import json
import random
import shutil
import struct
import time

import pytest

from support import dumps, programs, syscap
from support.command import corpus, folded, run, run_json
from support.syscap import JIT, KERNEL, USER, Capture

KALLSYMS = "ffffffff81000100 T second\nffffffff81000000 T first\nffffffff81000200 T _etext\n"
FIRST, SECOND = 0xFFFFFFFF81000010, 0xFFFFFFFF81000110


@pytest.fixture(params=["little", "big"])
def capture(request):
    return Capture(big_endian=request.param == "big")


@pytest.fixture
def stacks(tmp_path):
    def read(capture, *options, **more):
        return folded(capture.write(tmp_path / "test.syscap"), "--no-inline", *options, **more)

    return read


def self_samples(path, *options):
    rows = run_json("report", path, *options)["rows"]
    return {row["name"]: row["self_samples"] for row in rows if row["self_samples"]}


def timeline(path, *options):
    """The marks and the counters, as the Firefox Profiler gets them."""
    profile = json.loads(run("export", "-f", "firefox", path, *options).stdout)
    marks = []
    for thread in profile["threads"]:
        names = thread.get("stringArray") or profile["shared"]["stringArray"]
        columns = [thread["markers"][key] for key in ("name", "data", "startTime", "endTime")]
        for name, data, start, end in zip(*columns):
            marks.append((data["group"], names[name], data["message"], round(end - start, 3)))
    counters = profile.get("counters", [])
    return sorted(marks), [counter["samples"]["number"][1:] for counter in counters]


def test_real_samples():
    path = corpus("syscap/spin-samples-3.46.syscap")
    info = run_json("info", path)
    assert (info["format"], info["arch"], info["samples"]) == ("sysprof", "x86_64", 378)
    assert not info["damaged"]
    assert self_samples(path) == {
        "leaf": 311,
        "read_zero": 62,
        "irqentry_exit": 2,
        "__read": 2,
        "alloc_pages_mpol": 1,
    }
    assert sum(self_samples(path, "--kernel").values()) == 65
    assert all(";main;" in stack and stack.startswith("spin;") for stack in folded(path))
    assert "libm.so.6" in run("info", "--maps", 250, path).stdout
    assert sum(len(readings) for readings in timeline(path)[1]) >= 141


def test_real_samples_get_lines_from_a_copy_of_the_program(tmp_path):
    (tmp_path / "usr/bin").mkdir(parents=True)
    shutil.copy(corpus("syscap/spin.elf"), tmp_path / "usr/bin/spin")
    path = corpus("syscap/spin-samples-3.46.syscap")
    lines = self_samples(path, "--sort", "srcline", "--sysroot", tmp_path)
    assert sum(count for line, count in lines.items() if line.endswith("spin.c:13")) == 311


def test_real_allocations():
    path = corpus("syscap/spin-memprof-3.46.syscap")
    events = {e["name"]: (e["samples"], e["period"]) for e in run_json("info", path)["events"]}
    assert events == {"allocated": (50, 127500), "leaked": (5, 15000)}
    assert sum(folded(path, "--event", "leaked", weight="period").values()) == 15000


def test_real_header_alone():
    result = run("report", corpus("syscap/roobuilder-header-only.syscap"))
    assert "has no samples" in result.stderr and "has no end time" in result.stderr


def test_what_sysprofs_own_writer_wrote(tmp_path):
    path = tmp_path / "peer.syscap"
    programs.tool(dumps.sysprof_peer(tmp_path), "write", path)
    assert folded(path, "--event", "cpu") == {"gjs;outer;inner;kernel_work": 1}
    assert folded(path, "--event", "leaked", weight="period") == {"gjs;outer;inner": 48}
    assert run_json("info", path)["lost"] == 9
    assert timeline(path, "--keep-private") == (
        [("GTK", "paint", "frame 1", 1000), ("Sampler", "warning", "Lost 9 samples", 0)],
        [[87.5]],
    )


def test_context_markers(capture, chain, stacks):
    capture.process(7, "app")
    at = capture.map_program(chain, 7)
    user = [at["leaf"], at["_start"] + 9]
    capture.sample(7, [USER, *user])
    capture.sample(7, user)
    capture.sample(7, [KERNEL, FIRST, SECOND, USER, *user])
    capture.sample(7, [KERNEL, FIRST, SECOND, *user])  # as the live unwinder writes it
    capture.sample(7, [KERNEL, *user])
    capture.sample(7, [KERNEL, FIRST, USER])
    capture.sample(7, [])
    capture.file("/proc/kallsyms.gz", KALLSYMS, chunk_size=10)
    assert stacks(capture) == {
        "app;_start;leaf": 3,
        "app;_start;leaf;second;first": 2,
        "app;first": 1,
        "app;[unknown]+0x0": 1,
    }
    assert sum(stacks(capture, "--kernel").values()) == 3


def test_guests_do_not_get_the_hosts_names(capture, stacks):
    capture.file("/proc/kallsyms", KALLSYMS)
    capture.sample(7, [syscap.GUEST_KERNEL, FIRST])
    capture.sample(7, [syscap.HYPERVISOR, FIRST])
    found = stacks(capture)
    assert sum(found.values()) == 2 and not any("first" in stack for stack in found)


def test_order_in_the_file_does_not_matter(capture, chain, stacks):
    capture.process(7, "before")
    at = capture.map_program(chain, 7)
    for _ in range(30):
        capture.sample(7, [USER, at["leaf"]])
    capture.process(7, "after")
    capture.map(7, at["leaf"], at["leaf"] + 1, 0, "/gone/other")
    for _ in range(20):
        capture.sample(7, [USER, at["leaf"]])
    random.Random(1).shuffle(capture.frames)
    assert stacks(capture) == {"before;leaf": 30, "after;[other]+0x0": 20}


def test_maps_and_name_that_come_after_the_sample(capture, chain, stacks):
    at = capture.map_program(chain, 7, time=5000)
    capture.process(7, "app", time=5000)
    capture.map(7, at["leaf"], at["leaf"] + 1, 0, "/gone/later", time=9000)
    capture.sample(7, [USER, at["leaf"]], time=1000)
    assert stacks(capture) == {"app;leaf": 1}


def test_forks_of_threads_and_processes(capture, chain, stacks):
    capture.process(7, "app")
    capture.fork(7, 8)  # a thread, which has no samples
    at = capture.map_program(chain, 7)
    capture.fork(7, 9)
    capture.sample(7, [USER, at["leaf"]], tid=9)
    capture.fork(8, 20)
    capture.exit(7)
    capture.sample(20, [USER, at["middle"]])
    capture.process(20, "/bin/child -x")
    capture.map(20, at["middle"], at["middle"] + 1, 0, "/gone/child")
    capture.sample(20, [USER, at["middle"]])
    assert stacks(capture) == {"app;leaf": 1, "app;middle": 1, "child;[child]+0x0": 1}
    assert stacks(capture, "--tid", 9, "--pid", 7) == {"app;leaf": 1}


def test_maps_of_a_later_process_with_the_same_pid_are_not_used(capture, chain, stacks):
    capture.sample(7, [USER, 0x5500_0000_0000 + programs.symbols(chain)["leaf"].address])
    capture.exit(7)
    capture.fork(1, 7)
    capture.map_program(chain, 7)
    assert "[unknown]" in next(iter(stacks(capture)))


@pytest.mark.parametrize(
    "command, path, name",
    [
        ("/usr/bin/python3 -m http.server", "", "python3"),
        ("python3 x.py", "/usr/bin/python3.11", "python3"),
        ("build/app", "/home/a/build/app", "app"),
        ("/opt/My App/run me --fast", "/opt/My App/run me", "run me"),
        ("Web Content", "/usr/lib/firefox/firefox", "Web Content"),
        ("kworker/u16:3-events_unbound", "", "kworker/u16:3-events_unbound"),
    ],
)
def test_command_names(command, path, name, stacks):
    capture = Capture()
    capture.process(7, command)
    capture.map(7, 0x1000, 0x2000, 0, path)
    capture.sample(7, [0x9000])
    assert next(iter(stacks(capture))).split(";")[0] == name


def test_build_id_of_a_map_is_checked(capture, chain, stacks):
    for pid, build_id in [(7, programs.build_id(chain)), (8, b"\x11" * 20)]:
        capture.sample(pid, [USER, capture.map_program(chain, pid, build_id=build_id)["leaf"]])
    assert stacks(capture, "--pid", 7) == {":7;leaf": 1}
    assert "[chain]+0x" in next(iter(stacks(capture, "--pid", 8)))


def test_capture_from_this_machine_is_checked_by_inode(chain, stacks):
    capture = Capture()
    capture.now = time.monotonic_ns()  # The program was built before it ran.
    capture.metadata("hostname", programs.tool("uname", "-n").strip())
    for pid, inode in [(7, chain.stat().st_ino), (8, chain.stat().st_ino + 1)]:
        capture.sample(pid, [USER, capture.map_program(chain, pid, inode=inode)["leaf"]])
    assert stacks(capture, "--pid", 7) == {":7;leaf": 1}
    assert "[chain]+0x" in next(iter(stacks(capture, "--pid", 8)))


@pytest.mark.parametrize("mark", [JIT, 0xE0000000])
def test_jit_ids_are_looked_up_exactly(capture, stacks, mark):
    capture.sample(7, [mark | 1, mark | 2, mark | 3])
    capture.sample(8, [mark | 4])
    capture.jit_map({mark | 1: "one", mark | 2: "two;2", mark | 3: "three"})
    assert stacks(capture) == {":7;three;two:2;one": 1, f":8;[unknown]+{mark | 4:#x}": 1}


def test_bundle_with_exclusive_ends(capture, stacks):
    capture.map(7, 0x10000, 0x20000, 0x3000, "/gone/lib.so")
    capture.map(7, 0x30000, 0x40000, 0, "//anon")
    capture.map(8, 0x30000, 0x40000, 0, "//anon")
    for address in (0x11000, 0x110FF, 0x11100, 0x11200, 0x12000, 0x30000, 0x50000):
        capture.sample(7, [address])
    capture.sample(8, [0x30000])
    capture.symbols(
        [
            (7, 0x11000, 0x11100, "ns::first(int)", "lib"),
            (7, 0x11100, 0x11200, "second"),
            (7, 0x12000, 0x12001, "In File /gone/lib.so+0x5000"),
            (7, 0x30000, 0x30010, "generated"),
            (7, 0x50000, 0x50010, "mapless"),
        ]
    )
    assert stacks(capture) == {
        ":7;ns::first(int)": 2,
        ":7;second": 1,
        ":7;[lib.so]+0x4200": 1,
        ":7;[lib.so]+0x5000": 1,
        ":7;generated": 1,
        ":7;mapless": 1,
        ":8;[anon]+0x30000": 1,
    }


def test_bundle_with_inclusive_ends(capture, stacks):
    capture.map(7, 0x10000, 0x20000, 0, "/gone/lib.so")
    capture.sample(7, [KERNEL, FIRST, USER, 0x11020, 0x11000, 0x12000])
    capture.sample(7, [0x11021])
    records = [(7, 0x11000, 0x11020, "range"), (7, 0x12000, 0x12000, "point")]
    capture.symbols([*records, (7, FIRST, FIRST, "inside", "Kernel")], path="__symbols__")
    assert stacks(capture) == {":7;point;range;range;inside": 1, ":7;[lib.so]+0x1021": 1}


def test_bundle_overrules_a_file_that_disagrees(capture, chain, tmp_path):
    at, sizes = capture.map_program(chain, 7), programs.symbols(chain)
    inlined = at["leaf"] + sizes["leaf"].size // 2
    capture.sample(7, [USER, inlined, at["middle"] + 1, at["outer"] + 1])
    capture.symbols(
        [
            (7, at["leaf"], at["leaf"] + sizes["leaf"].size, "leaf"),
            (7, at["middle"], at["middle"] + 2, "what_really_ran"),
            (7, at["outer"], at["outer"] + 2, "In File chain+0x0"),
        ]
    )
    assert folded(capture.write(tmp_path / "a")) == {":7;outer;what_really_ran;leaf;step": 1}


def test_interleaved_and_repeated_files(capture, stacks):
    capture.chunk("/proc/kallsyms", KALLSYMS[:30].encode(), False)
    capture.chunk("/etc/os-release", b'PRETTY_NAME="Some OS"\n', True)
    capture.chunk("/proc/kallsyms", KALLSYMS[30:].encode(), True)
    capture.file("/proc/kallsyms", KALLSYMS.replace("first", "later"))
    capture.sample(7, [KERNEL, FIRST])
    assert stacks(capture) == {":7;first": 1}


@pytest.mark.parametrize("is_last, problem", [(True, "damaged"), (False, "cut short")])
def test_bad_embedded_file(tmp_path, is_last, problem):
    capture = Capture()
    capture.chunk("/proc/kallsyms.gz", b"\x1f\x8bnonsense", is_last)
    capture.sample(7, [KERNEL, FIRST])
    result = run("report", capture.write(tmp_path / "a"))
    assert f"at offset 256: the embedded file /proc/kallsyms.gz is {problem}" in result.stderr
    assert "1 sample" in result.stdout


def test_embedded_files_share_one_allowance(tmp_path):
    capture = Capture()
    for path in ["/proc/cpuinfo.gz", "/proc/kallsyms.gz"]:
        capture.file(path, b"x" * (30 << 20))
    warnings = run("info", capture.write(tmp_path / "a")).stderr
    assert "/proc/kallsyms.gz expands beyond any real one" in warnings and "cpuinfo" not in warnings


def install(program, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(program, path)


def test_flatpak_with_its_debug_extension(capture, chain, tmp_path):
    app = install(chain, tmp_path / "my apps/files/bin/app")
    debug = install(chain, tmp_path / "debug/files/bin/app.debug")
    programs.tool("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", app)
    capture.file("/proc/mounts.gz", f"/dev/vda1 / ext4 rw 0 0\n/dev/vdb {tmp_path} xfs rw 0 0\n")
    capture.file(
        "/proc/7/mountinfo.gz",
        "1 0 0:9 /newroot / rw - tmpfs tmpfs rw\n"
        "2 1 8:2 /my\\040apps/files /app ro shared:1 master:2 - xfs /dev/vdb rw\n"
        "3 2 8:2 /debug/files /app/lib/debug ro - xfs /dev/vdb rw\n"
        "4 1 8:2 /elsewhere /ap ro - xfs /dev/vdb rw\n",
    )
    capture.sample(7, [USER, capture.map_program(chain, 7, path="/app/bin/app")["middle"]])
    path = capture.write(tmp_path / "a")
    assert self_samples(path) == {"middle": 1}
    assert self_samples(path, "--sort", "dso") == {"/app/bin/app": 1}


def test_btrfs_subvolumes(capture, chain, stacks, tmp_path):
    install(chain, tmp_path / "home/user/app/bin/app")
    capture.file(
        "/proc/mounts",
        "/dev/vda / btrfs rw,subvol=/root 0 0\n"
        f"/dev/vda {tmp_path}/home btrfs rw,subvolid=2,subvol=/home 0 0\n",
    )
    capture.file(
        "/proc/7/mountinfo", "2 1 0:3 /home/user/app /app ro - btrfs /dev/vda subvol=/home\n"
    )
    capture.sample(7, [USER, capture.map_program(chain, 7, path="/app/bin/app")["middle"]])
    assert stacks(capture) == {":7;middle": 1}


def test_containers_have_their_own_files_under_one_path(capture, chain, stacks, tmp_path):
    """So does the host, at the very path that they map."""
    for layer, name in [("a", "in_a"), ("b", "in_b"), ("hidden", "in_hidden")]:
        copy = install(chain, tmp_path / layer / chain.relative_to("/"))
        programs.tool(
            "objcopy",
            "--strip-debug",
            f"--redefine-sym=middle={name}",
            "-R",
            ".note.gnu.build-id",
            copy,
        )
    capture.overlay(7, tmp_path / "hidden", layer=2)
    capture.overlay(7, tmp_path / "empty", layer=0)
    capture.overlay(7, tmp_path / "a", layer=1)
    layers = f"lowerdir={tmp_path}/b:{tmp_path}/hidden,upperdir={tmp_path}/empty"
    capture.file("/proc/8/mountinfo", f"1 0 0:9 / / rw - overlay overlay rw,{layers}\n")
    capture.overlay(9, tmp_path / "empty")
    for pid in (7, 8, 9, 10):
        capture.sample(pid, [USER, capture.map_program(chain, pid)["middle"]])
    offset = programs.symbols(chain)["middle"].address
    assert set(stacks(capture)) == {":7;in_a", ":8;in_b", f":9;[chain]+{offset:#x}", ":10;middle"}


@pytest.mark.parametrize("mounts, paths", [(20000, 1), (1, 1000)])
def test_too_many_mounts_and_paths(tmp_path, mounts, paths):
    capture = Capture()
    layers = ":".join(f"/{n}" for n in range(256))
    line = f"1 0 0:9 /{'r' * 3000} / rw - overlay overlay lowerdir={layers}\n"
    capture.file("/proc/7/mountinfo.gz", line + "1 0 0:9 / /a rw - x y z\n" * (mounts - 1))
    for n in range(paths):
        capture.map(7, n << 12, n + 1 << 12, 0, f"/gone/{n}")
    assert "too many mounts and paths" in run("info", capture.write(tmp_path / "a")).stderr


def test_allocations_against_a_model(capture, chain, stacks):
    chance = random.Random(4)
    at = [capture.map_program(chain, pid) for pid in (7, 8)][0]
    allocated, live = collections.Counter(), {}
    for _ in range(2000):
        pid, pointer = chance.choice([7, 8]), 16 * chance.randrange(1, 150)
        name, size = chance.choice(["leaf", "middle"]), chance.choice([0, chance.randrange(1, 999)])
        capture.allocation(pid, pointer, size, [at[name] + 1] * bool(size))
        live[pid, pointer] = (f":{pid};{name}", size)
        allocated[f":{pid};{name}"] += size
    leaked = collections.Counter()
    for stack, size in live.values():
        leaked[stack] += size
    chance.shuffle(capture.frames)
    assert stacks(capture, "--event", "allocated", weight="period") == allocated
    assert stacks(capture, "--event", "leaked", weight="period") == leaked


def test_traces_are_events_of_their_own(capture, tmp_path):
    capture.sample(7, [1])
    for is_entering in (True, True, False):
        capture.sample(7, [1], kind=syscap.TRACE, flag=is_entering)
    events = run_json("info", capture.write(tmp_path / "a"))["events"]
    assert {e["name"]: e["samples"] for e in events} == {
        "cpu": 1,
        "trace-enter": 2,
        "trace-leave": 1,
    }


def dbus_signal():
    fields = b""
    for code, kind, text in [(1, b"o", b"/a"), (2, b"s", b"org.Some"), (3, b"s", b"Changed")]:
        fields += bytes(-len(fields) % 8) + bytes([code, 1]) + kind + b"\0"
        fields += struct.pack("<I", len(text)) + text + b"\0"
    return b"l\4\0\1" + struct.pack("<III", 0, 1, len(fields)) + fields


def test_marks_logs_and_counters(capture, tmp_path):
    capture.sample(7, [1])
    capture.mark("g" * 24, "layout", "<b>", duration=2_500_000, pid=7)
    capture.log("Gtk", "careful", level=8, pid=7)
    capture.log("Sampler", "Lost 12 samples")
    capture.dbus(dbus_signal())
    capture.set_counters({70000 + n: -n for n in range(9)} | {5: 0.25, 99: 1})
    for number in range(9):
        capture.define_counter(70000 + number, "Memory", f"pool {number}", 0)
    capture.define_counter(5, "CPU", "load", 1.5, time=10**9 + 1001)
    capture.frame(syscap.TIMESTAMP, bytes(8))
    capture.frame(99, b"unknown!")
    capture.sample(7, [1])
    path = capture.write(tmp_path / "a")
    marks, counters = timeline(path, "--keep-private")
    assert marks == [
        ("D-Bus session", "signal", "org.Some.Changed", 0),
        ("Gtk", "critical", "careful", 0),
        ("Sampler", "warning", "Lost 12 samples", 0),
        ("g" * 24, "layout", "<b>", 2.5),
    ]
    assert sorted(counters) == sorted([[1.5, 0.25]] + [[-n] for n in range(9)])
    info = run_json("info", path)
    assert (info["samples"], info["lost"], info["damaged"]) == (2, 12, False)


@pytest.mark.parametrize(
    "key, value",
    [
        ("local-profiler", "[profiler]\nspawn-env=A=1\\;2;TOKEN=hunter2;\n"),
        ("spawnable.environ", "['A=1;2', 'TOKEN=hunter2']"),
        ("spawnable.environ", "A=1;2\nTOKEN=hunter2\n"),
    ],
)
def test_environment_is_shown_only_on_request(tmp_path, key, value):
    capture = Capture()
    capture.metadata(key, value)
    capture.metadata("DEBUGINFOD_URLS", "https://user:hunter2@example.invalid")
    capture.metadata("uname.machine", "aarch64")
    capture.sample(7, [1])
    path = capture.write(tmp_path / "a")
    exports = [["export", "-f", name] for name in ("html", "firefox", "perfetto", "callgrind")]
    for command in [["info"], ["info", "--json"], ["script"], *exports]:
        output = run(*command, path, text=False).stdout
        assert output and b"hunter2" not in output
    info = run_json("info", "--environment", path)
    assert (info["environment"], info["arch"]) == (["A=1;2", "TOKEN=hunter2"], "aarch64")


def every_kind(capture):
    capture.process(7, "app")
    capture.map(7, 0x1000, 0x2000, 0, "/gone/app", build_id=b"\1" * 20)
    capture.fork(7, 8)
    capture.jit_map({JIT | 1: "script"})
    capture.sample(7, [KERNEL, FIRST, 0x1100, JIT | 1])
    capture.stack(7, bytes(32), [0x1100] * 17)
    capture.allocation(7, 16, 5, [0x1100])
    capture.define_counter(1, "a", "b", 1.0)
    capture.set_counters({1: 2.0})
    capture.mark("a", "b")
    capture.log("Sampler", "Lost 1 samples")
    capture.dbus(dbus_signal())
    capture.overlay(7, "/gone/layer")
    capture.metadata("spawnable.environ", "['A=1']")
    capture.file("/proc/7/mountinfo", "1 0 0:9 / / rw - overlay overlay lowerdir=/a:/b\n")
    capture.symbols([(7, 0x1000, 0x1200, "f")], path="__symbols__")
    capture.sample(8, [USER, 0x1100])
    capture.exit(7)
    return capture


def test_cut_files_keep_what_came_before(tmp_path):
    capture = every_kind(Capture())
    data, path = capture.bytes(), tmp_path / "cut"
    starts = itertools.accumulate(map(len, capture.frames[:-1]), initial=256)
    for number, start in enumerate(starts):
        path.write_bytes(data[:start])
        whole = run_json("info", path)["samples"]
        result = run("info", "--json", "-", input=data[: start + 1 + number], text=False)
        assert json.loads(result.stdout)["samples"] == whole
        assert f"at offset {start}: the file ends inside a frame".encode() in result.stderr
    path.write_bytes(data[:100])
    assert "ends inside its header" in run("info", path, status=1).stderr


def test_bad_frames(tmp_path):
    capture = Capture()
    capture.sample(7, [1])
    capture.frame(syscap.SAMPLE, capture.pack("H6x", 500), 7)
    capture.sample(7, [1])
    capture.frames.append(bytes(64))
    capture.sample(7, [1])
    result = run("info", "--json", capture.write(tmp_path / "a"))
    assert json.loads(result.stdout)["samples"] == 2
    assert "at offset 296: a frame of type 2 is shorter" in result.stderr
    assert "at offset 368: no frame starts here" in result.stderr


def test_random_damage_is_survived(capture, tmp_path):
    chance, whole = random.Random(2), every_kind(capture).bytes()
    for _ in range(40):
        data = bytearray(whole)
        for _ in range(12):
            data[chance.randrange(256, len(data))] = chance.choice([0, 255, chance.randrange(256)])
        (tmp_path / "a").write_bytes(data)
        assert json.loads(run("export", "-f", "firefox", tmp_path / "a").stdout)["threads"]
        assert run("stacktrace", "-i", tmp_path / "a", text=False).stdout


@pytest.mark.parametrize("option", ["--pid=8", "--tid=8", "--comm=eight", "--thread=eight"])
def test_marks_obey_the_filters(tmp_path, option):
    capture = syscap.Capture()
    for pid, name in [(7, "seven"), (8, "eight")]:
        capture.process(pid, name)
        capture.sample(pid, [64])
        capture.mark("group", name, pid=pid)
    capture.mark("group", "machine")
    marks, _ = timeline(capture.write(tmp_path / "marks.syscap"), option)
    assert [name for _, name, _, _ in marks] == ["eight", "machine"]


def test_info_counts_a_leak_once(capture, tmp_path):
    capture.allocation(7, 0x1000, 30, [1])
    capture.allocation(7, 0x2000, 500, [1])
    capture.allocation(7, 0x1000, 0)
    path = capture.write(tmp_path / "a")
    run("pack", path, "-o", tmp_path / "packed")
    for each in (path, tmp_path / "packed"):
        info = run_json("info", each)
        assert (info["samples"], info["period"]) == (2, 530)


def cut_depths(stacks):
    """For each stack's number of frames, whether it is marked as cut."""
    return {stack.count("leaf"): "[truncated]" in stack for stack in stacks}


@pytest.mark.parametrize("event", ["allocated", "leaked"])
@pytest.mark.parametrize(
    "depths",
    [
        {63: False, 64: True},
        {64: False, 125: False, 126: True},
        {126: False, 128: True},
        {64: False, 126: False, 128: False, 200: False},
    ],
)
def test_allocation_stacks_at_a_recorders_limit(capture, chain, stacks, event, depths):
    at = capture.map_program(chain, 7)
    for depth in depths:
        capture.allocation(7, 0x1000 * depth, 8, [at["leaf"] + 1] * depth)
    assert cut_depths(stacks(capture, "--event", event)) == depths


@pytest.mark.parametrize("kind", [syscap.SAMPLE, syscap.TRACE])
def test_other_stacks_at_the_collectors_limit(capture, chain, stacks, kind):
    for pid, depth in enumerate([64, 126, 128], 7):
        at = capture.map_program(chain, pid)
        capture.sample(pid, [at["leaf"] + 1] * (depth - 1) + [at["_start"] + 9], kind=kind)
    assert cut_depths(stacks(capture)) == {63: False, 125: True, 127: True}
