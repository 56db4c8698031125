"""What the files in tests/stored hold. They are a promise, and are never made again.

The generated ones were packed from the writers in tests/support, with programs/chain.c as their
program. The others are as `record` left them. test_packed_format.py has the rest of version 1.
"""

import collections
import gzip
import json
from pathlib import Path

import pytest

from support import packed
from support.command import folded, run, run_json
from support.exported import message
from test_sysprof import timeline

STORED = Path(__file__).parent / "stored"
SEGMENTS = STORED / "version-2-segments"
FILES = sorted(STORED.glob("version-2-*.data"))


def stored(name):
    return STORED / f"version-2-{name}.data"


@pytest.fixture(params=["as stored", "packed again"])
def opened(request, tmp_path):
    """Whatever a later release writes has to keep all of it too."""

    def opened(path):
        if request.param == "as stored":
            return path
        run("pack", "--keep-private", path, "-o", tmp_path / "again.data")
        return tmp_path / "again.data"

    return opened


def weights(path, event):
    return folded(path, "--event", event, weight="period")


def below_main(stacks):
    return {stack.partition(";main;")[2]: weight for stack, weight in stacks.items()}


def rows(path, keys, *options):
    found = run_json("report", "--sort", keys, *options, path)["rows"]
    return {row["name"]: row["self"] for row in found if row["self"]}


def samples(path, *options):
    lines = run("export", "-f", "jsonl", *options, path).stdout.splitlines()
    return [json.loads(line) for line in lines]


def test_the_files_have_every_kind_of_entry():
    kinds, words = set(), set()
    for path in {*FILES, *SEGMENTS.iterdir()} - {stored("unfinished")}:
        kinds |= {kind for kind, _ in packed.entries(path.read_bytes())}
        words |= set(packed.strings(path.read_bytes()))
    assert kinds == set(range(1, 20))
    assert words >= set("map unmap fork exec name exit switch loss mark gauge end".split())


@pytest.mark.parametrize("path", [*FILES, *sorted(SEGMENTS.iterdir())], ids=lambda path: path.stem)
def test_only_what_was_damaged_says_so(path):
    info = run_json("info", path)
    assert info["facts"]["packed_version"] == "2"
    assert info["damaged"] == (path in (stored("linux"), stored("unfinished")))


def test_linux_with_guests_and_all_that_limits_trust(opened):
    path = opened(stored("linux"))
    assert weights(path, "cycles") == {
        "app;[truncated];outer;middle": 3,
        "worker;outer;host_work": 5,
        ":7;guest_work": 7,
        # The chain had `middle` three times, each after its call of `leaf`.
        "app;[truncated];middle;leaf;[gap];middle;leaf;[gap];middle;compiled": 11,
        "app;[truncated];outer;[gone.so]+0x10": 13,
    }
    assert weights(path, "instructions") == {":21;[unknown]+0x1010": 17}
    assert rows(path, "srcline,symbol_daddr")["/opt/app/chain.c:24 sink"] == 3
    assert folded(path, "--kernel", "--tid", 8, "--cpu", 1) == {"worker;outer;host_work": 1}
    info = run_json("info", path)
    assert (info["lost"], info["throttled"], info["throttled_nanoseconds"]) == (7, 1, 4000)
    assert info["damaged"] and "--overwrite" in info["blind_spot"]
    causes = {cause["cause"] for cause in run_json("doctor", path)["causes"]}
    assert causes >= {"depth_limit", "no_frame_pointer", "no_map", "binary_missing"}


def test_groups_switches_and_a_tracepoint_of_another_byte_order(opened):
    path = opened(stored("switches"))
    assert weights(path, "cpu-clock") == {"app;[gone]+0x10": 2 * 10**6}
    assert weights(path, "page-faults") == {"app;[gone]+0x10": 9}
    assert weights(path, "blocked") == {"app;[gone]+0x20": 10 * 10**6}
    assert weights(path, "runnable") == {"app;[gone]+0x30": 3 * 10**6}
    assert run("script", "-F", "trace", "--event", "my:it", path).stdout == "has 42\n"
    info = run_json("info", path)
    assert (info["arch"], info["byte_order"], info["samples"]) == ("ppc64", "big", 5)


def test_sysprof_with_its_private_parts(opened):
    path = opened(stored("sysprof"))
    assert weights(path, "cpu") == {"app;outer;middle": 1, "app;outer": 1}
    assert weights(path, "allocated") == {"app;middle": 64, "app;outer": 100}
    assert weights(path, "leaked") == {"app;outer": 100}
    assert run_json("info", "--environment", path)["environment"] == ["MODE=fast"]
    marks, counters = timeline(path, "--keep-private")
    assert [mark[:3] for mark in marks] == [
        ("Gtk", "warning", "careful"),
        ("frames", "paint", "first"),
    ]
    assert counters == [[1.5, 2.5]]
    assert [mark[2] for mark in timeline(path)[0]] == ["", "first"]


def test_freebsd(opened):
    path = opened(stored("freebsd"))
    assert weights(path, "iap-0x6a") == {
        "chain;[truncated];outer;[lib.so]+0x10": 10,
        "chain;[truncated];outer;[unknown]+0x800010": 10,  # The library was unmapped by then.
        "chain;[zfs.ko]+0x30": 10,
    }
    assert folded(path, "--ldlat", 500, "--thread", "worker") == {"chain;middle": 1}
    assert not folded(path, "--ldlat", 501, may_be_empty=True)
    assert folded(path, "--kernel", "--pid", 8, "--cpu", 1) == {"chain;[zfs.ko]+0x30": 1}


def test_pprof_with_counts_labels_and_a_time_of_day(opened):
    path = opened(stored("pprof"))
    found = samples(path)
    assert [(each["stack"], each["count"], each["weight"], each["labels"]) for each in found] == [
        (["main", "serve", "parse"], 3, 30 * 10**6, {"region": "eu", "bytes": "4096"}),
        (["main"], 2, 20 * 10**6, {"region": "us"}),
        (["main"], 1, 10 * 10**6, {"wait": "15"}),
    ]
    assert [found[0][key] for key in ("pid", "tid", "comm")] == [7, 8, "worker"]
    assert rows(path, "srcline") == {"main.go:10": 30 * 10**6, "parse.go:20": 30 * 10**6}
    profile = message(gzip.decompress(run("export", "-f", "pprof", path, text=False).stdout))
    assert (profile[9], profile[10]) == ([1700000000 * 10**9], [10**10])  # start and duration
    assert {b"milliseconds", b"0123456789abcdef", b"server"} <= set(profile[6])  # strings


def test_firefox_with_addresses_in_a_library(opened):
    path = opened(stored("firefox"))
    assert folded(path) == {"app;[gone]+0x10": 1, "app;[gone]+0x10;[gone]+0x20": 3}
    assert [mark[1::2] for mark in timeline(path)[0]] == [("tick", 0.75)]


def test_folded_stacks_with_fractions_and_hidden_frames(opened):
    result = run("export", "-f", "folded", opened(stored("folded")))
    assert result.stdout == "[hidden] 1\n[truncated];deep 2\nmain;parse 30.25\nmain;work 11.5\n"


def test_names(opened):
    """The linker folded `parse` and `print`, which `main` also calls through a pointer."""
    path = opened(stored("names"))
    assert below_main(folded(path)) == {
        "scale(int)": 18,
        "scale(double)": 17,
        "process (a.cc)": 22,
        "other;process (b.cc)": 26,
        "load;parse": 5,
        "save;print": 6,
        "parse [folded]": 5,
        "exported;[libstripped.so]+0x1100": 10,
        "shapes::area": 20,
    }
    assert below_main(folded(path, "--no-demangle"))["__shapes_MOD_area"] == 20


def test_every_call_of_the_allocator(opened):
    """`churn` frees each of its 100 blocks, and another thread frees that of `hand_over`."""
    path = opened(stored("heap"))
    kept = {
        "leak": 10 * 1000,
        "pthread_create;allocate_stack;_dl_allocate_tls;allocate_dtv;calloc": 288,
    }
    assert below_main(weights(path, "allocated")) == {**kept, "churn": 100 * 64, "hand_over": 5000}
    assert below_main(weights(path, "leaked")) == kept
    assert below_main(folded(path, "--event", "allocated"))["churn"] == 100


def test_waits_that_the_kernel_timed(opened):
    """A thread naps and then writes to a pipe. The other reads that, and then hangs to the end."""
    path = opened(stored("waits"))
    calls, wakers = (rows(path, key, "--event", "blocked") for key in ("syscall", "waker"))
    assert calls == {"clock_nanosleep": 200056833, "read": 200245024, "pause": 1276612898}
    assert wakers == {
        "[interrupt]: hrtimer_wakeup": calls["clock_nanosleep"],
        "ringer: ring": calls["read"],
        "[none]": calls["pause"],
    }
    # The program timed these two itself.
    for function, nanoseconds in [("nap", 200130823), ("receive", 200311912)]:
        waits = folded(path, "--event", "off-cpu", "--focus", f"^{function}$", weight="period")
        assert 0 < nanoseconds - sum(waits.values()) < 100000
    assert sum(weights(path, "runnable").values()) == 7103894


def test_the_frames_of_runtimes(opened):
    """In each language `outer` calls `leaf`. The file was packed with --focus on that."""
    path = opened(stored("runtimes"))
    ends = collections.Counter((each["comm"], *each["stack"][-2:]) for each in samples(path))
    assert ends == {
        ("python3", "outer", "leaf"): 1,
        ("node", "outer", "leaf"): 3,
        ("java", "Spin.outer", "Spin.leaf"): 13,
        ("java", "[truncated]", "Spin.leaf"): 2,
    }
    lines = rows(path, "srcline", "--weight", "samples")
    assert lines == {"/opt/app/spin.py:2": 1, "/opt/app/spin.js:5": 3, "Spin.java:4": 15}
    assert {"python", "java", "javascript"} <= set(packed.strings(path.read_bytes()))


def test_segments_with_labels_and_a_step_of_the_clock(opened):
    """The clock was set an hour ahead in the second of three."""
    path = opened(SEGMENTS)
    assert below_main(folded(path)) == {"outer;middle;leaf;step": 160}
    found = samples(path)
    labels = {"service": "shop", "host": "example", "process": "chain"}
    assert [each["labels"] for each in found] == [labels] * 160
    began = 1798720340  # The run took under five seconds.
    hours = collections.Counter((each["time"] // 10**9 - began) // 5 * 5 / 3600 for each in found)
    assert hours == {0: 101, 1: 59}
    assert sum(folded(path, "--time", "2026-12-31T13:00:00Z,").values()) == 59
    assert "packed_from" not in run_json("info", path)["facts"]


@pytest.mark.parametrize(
    "version, stacks",
    [
        (1, {"outer;middle;leaf;step": 48, "clock;clock_gettime;clock_gettime": 1}),
        (2, {"outer;middle;leaf;step": 33}),
    ],
)
def test_a_recorder_that_was_killed(opened, version, stacks):
    path = opened(STORED / f"version-{version}-unfinished.data")
    assert below_main(folded(path)) == stacks and run_json("info", path)["damaged"]
