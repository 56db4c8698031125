"""The packed format. The files in tests/stored are a promise, and are never made again."""

import random
import struct
from pathlib import Path

import pytest

from support import packed, programs, recorder
from support.command import folded, run, run_json

STORED = Path(__file__).parent / "stored"


def stored(name):
    return (STORED / f"version-1-{name}.data").read_bytes()


def read(folder, data, *question, status=0):
    (folder / "a.data").write_bytes(data)
    return run(*(question or ["export", "-f", "folded"]), folder / "a.data", status=status)


def packed_again(folder, data):
    read(folder, data, "pack", "-o", folder / "again.data")
    return (folder / "again.data").read_bytes()


def test_version_1_of_a_linux_recording():
    path = STORED / "version-1-linux.data"
    assert folded(path, weight="period") == {
        "app;outer;middle": 3,
        "worker;outer;host_work": 1,
        ":7;guest_work": 1,
        "app;[truncated];middle;middle;middle;compiled": 1,
    }
    info = run_json("info", path)
    assert (info["facts"]["packed_version"], info["samples"], info["lost"]) == ("1", 4, 5)
    rows = run_json("report", "--sort", "srcline,symbol_daddr", path)["rows"]
    assert rows[0]["name"] == "/opt/app/chain.c:24 sink"
    assert "depth_limit" in run("doctor", "--json", path).stdout


def test_version_1_of_a_sysprof_capture():
    path = STORED / "version-1-sysprof.data"
    assert folded(path) == {"app;outer;middle": 1, "app;outer": 1}
    info = run_json("info", path)
    assert (info["facts"]["packed_from"], info["marks"], info["counters"]) == ("sysprof", 1, 1)
    assert [event["unit"] for event in info["events"]][-1] == "bytes"


@pytest.mark.parametrize("change", [bytes, packed.unfinished])
def test_version_1_of_a_live_recording(tmp_path, change):
    (tmp_path / "a.data").write_bytes(change(stored("recorded")))
    whole = "chain;_start;__libc_start_main;__libc_start_call_main;main;outer;middle;leaf;step"
    assert folded(tmp_path / "a.data")[whole] == 58
    assert run_json("info", tmp_path / "a.data")["damaged"] == (change is packed.unfinished)


def test_version_1_of_a_freebsd_log():
    path = STORED / "version-1-freebsd.data"
    assert folded(path, weight="period") == {
        "app;[app]+0x20;[lib.so]+0x10": 10,
        "app;[lib.so]+0x10;[kernel]+0x40;[zfs.ko]+0x30": 10,
    }
    assert folded(path, "--thread", "worker") == {"app;[app]+0x20;[lib.so]+0x10": 1}
    assert sum(folded(path, "--kernel", "--pid", 8, "--cpu", 1).values()) == 1
    assert folded(path, "--ldlat", 100) == {"app;[app]+0x1f4": 1}
    assert run("export", "-f", "pmcstat", path).stdout.count("@ k8-0x6a [1 samples]") == 2
    assert "binary_missing" in run("doctor", "--json", path).stdout
    info = run_json("info", path)
    assert (info["lost"], info["first_time"]) == (1, 1700000000000010000)


def test_version_1_of_groups_and_switches(tmp_path):
    path = STORED / "version-1-switches.data"
    assert folded(path, "--event", "page-faults", weight="period") == {"app;[app]+0x10": 9}
    assert folded(path, "--event", "off-cpu", weight="period") == {"app;[app]+0x20": 10**7}
    info = run_json("info", path)
    assert (info["arch"], info["byte_order"], info["samples"]) == ("ppc64", "big", 3)

    data = path.read_bytes()
    # The end comes after all nine records, as every release has written it.
    end = bytes([0, 9, len(packed.strings(data)) + 1, *[127] * 4]) + packed.number(2042 * 10**6)
    entries = [*packed.entries(data), (packed.STRING, b"end\0"), (packed.EVENT, end)]
    waits = read(
        tmp_path, packed.with_entries(data, entries), "export", "-ffolded", "--event=off-cpu"
    )
    assert "app;[app]+0x30 30000000" in waits.stdout


def test_version_1_of_folded_stacks():
    path = STORED / "version-1-folded.data"
    assert folded(path) == {"main;parse": 7750000, "main;work": 2500000}
    assert folded(path, "--no-demangle", weight="period")["main;_Z4workv"] == 2500000


# A file, a word in it, and the words that may stand in its place.
WORDS = [
    ("linux", "x86_64", "i386 aarch64 arm riscv64 ppc64 ppc s390x loongarch64 mips unknown"),
    ("linux", "nanoseconds", "count bytes nanoseconds"),
    ("linux", "opaque", "opaque tracepoint ibs_fetch ibs_op"),
    ("linux", "file", "file vdso anonymous kernel_image kernel_module kernel_symbol unknown"),
    ("linux", "found", "found missing changed"),
    ("linux", "depth_limit", "entry_point recorded_chain kernel_only no_stack"),
    ("freebsd", "user", "user kernel_image kernel_module kernel_symbol"),
    ("freebsd", "code", "code lowest bias linker entry"),
    ("freebsd", "thread", "process thread"),
    ("freebsd", "unmap", "map unmap"),
    ("sysprof", "exit", "exit"),
]


@pytest.mark.parametrize(
    "name, old, new", [(name, old, new) for name, old, words in WORDS for new in words.split()]
)
def test_each_word_is_read_and_written_again(tmp_path, name, old, new):
    """A word that the reader has forgotten comes back as another."""
    assert new in packed.strings(packed_again(tmp_path, packed.with_word(stored(name), old, new)))


def test_a_hidden_kernel_stays_so(tmp_path):
    data = packed.with_word(stored("linux"), "elsewhere", "hidden")  # the host's name will do
    word = packed.number(packed.strings(data).index("hidden") + 1)
    entries = [
        (kind, body[:2] + word + body[3:] if kind == packed.OUTCOME else body)
        for kind, body in packed.entries(data)
        if kind != packed.NAMES
    ]
    doctor = read(tmp_path, packed.with_entries(data, entries), "doctor", "--json")
    assert "kernel_addresses_hidden" in doctor.stdout


@pytest.mark.parametrize(
    "word, shown", [("stitched", "[stitched]"), ("gap", "[gap]"), ("later", "[truncated]")]
)
def test_markers_inside_a_stack(tmp_path, word, shown):
    data = packed.with_word(stored("folded"), "samples", word)  # the event's name will do
    entries = [entry for entry in packed.entries(data) if entry[0] != packed.NAMES]
    outermost = next(n for n, (kind, _) in enumerate(entries) if kind == packed.FRAME)
    entries[outermost] = (packed.MARKER, packed.number(packed.strings(data).index(word) + 1))
    assert read(tmp_path, packed.with_entries(data, entries)).stdout.count(shown + ";") == 2


@pytest.mark.parametrize(
    "word",
    """stack_dump_too_small stack_unreadable alternate_signal_stack switched_stack no_map
    binary_missing binary_changed no_unwind_rules bad_unwind_rules unsupported_architecture
    during_exec no_frame_pointer""".split(),
)
def test_each_stored_reason_keeps_its_meaning(tmp_path, word):
    data = packed.with_word(stored("linux"), "depth_limit", word)
    assert f'"{word}"' in read(tmp_path, data, "doctor", "--json").stdout


def test_unknown_words_have_defaults(tmp_path):
    data = packed.with_word(stored("linux"), "recorded_chain", "later")
    assert read(tmp_path, data).stdout.count(";[truncated];") == 4
    data = packed.with_word(stored("sysprof"), "mark", "later")
    assert '"marks":0,"counters":1' in read(tmp_path, data, "info", "--json").stdout


def test_a_later_version_is_refused_by_name(tmp_path):
    later = packed.with_section(
        stored("linux"), packed.PREFACE + struct.pack("<I", 3) + b"whatever comes"
    )
    journal = packed.unfinished(stored("recorded"))
    for data in [
        later,
        journal.replace(packed.PREFACE + b"\1\0\0\0", packed.PREFACE + b"\3\0\0\0"),
    ]:
        assert "is in version 3 of the packed format" in read(tmp_path, data, status=1).stderr


@pytest.mark.parametrize("name", ["linux", "sysprof", "freebsd"])
def test_unknown_entries_and_fields_are_passed_over(tmp_path, name):
    data = stored(name)
    longer = [(kind, body + b"\x05\x06") for kind, body in packed.entries(data)]
    changed = packed.with_entries(data, [(900, b"new"), *longer])
    result = read(tmp_path, changed, "script")
    assert result.stdout
    assert result.stdout == read(tmp_path, data, "script").stdout and "offset" not in result.stderr


@pytest.mark.parametrize("name", ["linux", "sysprof"])
def test_damaged_entries_never_crash(tmp_path, name):
    data = stored(name)
    chance, statuses = random.Random(1), set()
    for _ in range(40):
        entries = packed.entries(data)
        index = chance.choice([n for n, (kind, _) in enumerate(entries) if kind != packed.STRING])
        kind, body = entries[index]
        at = chance.randrange(len(body))
        value = packed.number(chance.choice([0, 1, 2, 5, 127, 2**32 - 1, 2**64 - 1]))
        entries[index] = (kind, body[:at] + value + body[at + 1 :])
        question = chance.choice(
            [*packed.QUESTIONS, ["pack", "-o", "/dev/null"], ["export", "-ffirefox"]]
        )
        result = read(tmp_path, packed.with_entries(data, entries), *question, status=None)
        statuses.add(result.returncode)
    assert statuses == {0, 1}


def test_a_section_that_expands_too_far_is_not_used(tmp_path):
    data = stored("linux")
    bloated = packed.with_entries(data, [*packed.entries(data), (900, bytes(9 << 20))])
    assert "the section of names is missing or damaged" in read(tmp_path, bloated).stderr


def test_only_so_many_facts_are_read(tmp_path):
    data = stored("linux")
    entries, first = packed.entries(data), len(packed.strings(data)) + 1
    for n in range(1100):
        entries += [(packed.STRING, b"fact_%d\0" % n), (packed.FACT, packed.number(first + n) * 2)]
    assert (
        read(tmp_path, packed.with_entries(data, entries), "info", "--json").stdout.count('"fact_')
        == 2 * 1024
    )


def test_a_stack_that_its_record_has_no_room_for_is_left_out(tmp_path):
    (tmp_path / "deep").write_text("app;" + "a;" * 300 + "b 1\napp;c 1\n")
    run("pack", tmp_path / "deep", "-o", tmp_path / "deep.data")
    data = (tmp_path / "deep.data").read_bytes()
    entries = packed.entries(data)
    last = max(n for n, (kind, _) in enumerate(entries) if kind == packed.STACK)
    entries[last] = (packed.STACK, b"\1\1")  # called from the deep one
    result = read(tmp_path, packed.with_entries(data, entries))
    assert result.stdout.count("\n") == 1 and "stack is not in the file" in result.stderr


@pytest.mark.parametrize("options", [[], ["--no-compress"]])
def test_the_recorder_writes_only_sizes_that_new_perf_takes(tmp_path, chain, options):
    recorder.need_events()
    run("record", *options, "-o", tmp_path / "a.data", "--", chain, 30)
    data = (tmp_path / "a.data").read_bytes()
    records = packed.records(data)
    assert min(size for kind, size in records if kind == 65) >= 80
    assert {size % 8 for kind, size in records if kind != 81} == {0}
    (tmp_path / "b.data").write_bytes(packed.unfinished(data))
    assert folded(tmp_path / "b.data") == folded(tmp_path / "a.data") != {}


def test_damage_outlasts_packing(tmp_path):
    once = packed_again(tmp_path, packed.unfinished(stored("recorded")))
    for data in [once, packed_again(tmp_path, once)]:
        result = read(tmp_path, data, "info", "--json")
        assert '"damaged":true' in result.stdout and "packed from a damaged" in result.stderr


def test_evidence_outlasts_packing(tmp_path):
    data = packed_again(tmp_path, stored("linux"))
    entries = packed.entries(data)
    last = max(n for n, (kind, _) in enumerate(entries) if kind == packed.COUNTER)
    body = entries[last][1]
    evidence = bytes([0x7E, 90, 3, 40, 5])  # The exponent is -2.
    entries[last] = (packed.COUNTER, body[:1] + bytes([1 | 16]) + body[2:-5] + evidence)
    spot = packed.number(len(packed.strings(data)) + 1)
    entries += [(packed.DAMAGE, bytes([0, 2, 10, 100])), (packed.STRING, b"unseen\0")]
    again = packed_again(tmp_path, packed.with_entries(data, [*entries, (packed.BLIND_SPOT, spot)]))
    found = dict(packed.entries(again))
    assert found[packed.COUNTER][1] == 1 | 16 and found[packed.COUNTER].endswith(evidence)
    assert found[packed.DAMAGE] == bytes([0, 2, 10, 100]) and "unseen" in packed.strings(again)
    assert "exclude_kernel" in programs.tool("perf", "evlist", "-v", "-i", tmp_path / "again.data")
