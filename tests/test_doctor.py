"""The doctor, and the line by which other commands point to it."""

import os
import shutil

import pytest

from support import command, known_stacks, pmclog, programs, syscap
from support.perf_data import DWARF_FIELDS, IN_KERNEL, KERNEL, USER, Event, PerfData

POINTER = "`unspool doctor` says why"


def causes(*arguments):
    return {cause["cause"]: cause for cause in command.run_json("doctor", *arguments)["causes"]}


def paths(cause):
    return [binary["path"] for binary in cause["binaries"]]


@pytest.fixture
def mapped(chain):
    data = PerfData()
    data.exec(pid=1, name="app")
    return data, data.map_program(chain, pid=1)


def test_nothing_is_missing(mapped, tmp_path):
    data, at = mapped
    data.sample(pid=1, chain=[USER, at["leaf"], at["main"] + 1])
    path = data.write(tmp_path / "perf.data")
    report = command.run_json("doctor", path)
    assert report["causes"] == []
    assert [report[key] for key in ["samples", "whole", "named", "fully_named"]] == [1, 1, 1, 1]
    assert "Nothing is missing" in command.run("doctor", path).stdout
    result = command.run("report", path)
    assert "leaf" in result.stdout and result.stderr == ""


def test_each_gap_in_names_has_its_cause(mapped, chain, tmp_path):
    data, at = mapped
    stripped = tmp_path / "stripped"
    programs.tool("strip", "-R", ".note.gnu.build-id", chain, "-o", stripped)
    changed = shutil.copy(chain, tmp_path / "changed")
    places = {
        "no_symbols": data.map_program(chain, 1, bias=1 << 32, path=stripped)["leaf"],
        "binary_missing": data.map_program(chain, 1, bias=2 << 32, path="/gone/\x1b[31m")["leaf"],
        "binary_changed": data.map_program(chain, 1, 3 << 32, changed, build_id=b"x" * 20)["leaf"],
        "jit_without_map": 4 << 32,
        "no_map": 5 << 32,
    }
    data.map(1, "//anon", 4 << 32, 4096)
    for count, address in enumerate(places.values(), 1):
        for _ in range(count):
            data.sample(pid=1, chain=[USER, address, address + 1, at["main"] + 1])
    for _ in range(5):
        data.sample(pid=1, chain=[USER, at["leaf"], places["no_symbols"] + 1])
    data.lost(5)
    path = data.write(tmp_path / "perf.data")

    report, found = command.run_json("doctor", path), causes(path)
    assert [report[key] for key in ["samples", "named", "fully_named"]] == [20, 5, 0]
    assert report["affected"] == 15, "a caller in a stripped file is no worry"
    assert {name: (cause["samples"], cause["percent"]) for name, cause in found.items()} == {
        "no_symbols": (6, 30),
        "binary_missing": (2, 10),
        "binary_changed": (3, 15),
        "jit_without_map": (4, 20),
        "no_map": (5, 25),
        "records_lost": (5, 20),
    }
    assert list(found)[:2] == ["no_symbols", "no_map"]
    assert paths(found["no_symbols"]) == [str(stripped)]
    assert found["binary_changed"]["binaries"][0]["build_id"] == (b"x" * 20).hex()
    assert all(cause["fix"] and cause["command"] for cause in found.values())
    text = command.run("doctor", path)
    assert "/gone/\\x1b[31m" in text.stdout and POINTER not in text.stderr


@pytest.mark.parametrize(
    "image, cause", [(None, "kernel_addresses_hidden"), ("_text", "kernel_symbols_missing")]
)
def test_kernel_without_names(mapped, tmp_path, image, cause):
    data, at = mapped
    start = 0xFFFFFFFF81000000
    if image:
        programs.need_kernel_addresses()
        data.map_kernel(f"[kernel.kallsyms]{image}", start, 1 << 20, start)
    data.sample(pid=1, mode=IN_KERNEL, chain=[KERNEL, start + 64, USER, at["leaf"]])
    assert list(causes(data.write(tmp_path / "perf.data"))) == [cause]


def test_depth_limit_and_no_stacks(chain, tmp_path):
    data = PerfData(Event(max_stack=3), Event("faults", "identifier ip tid time cpu period"))
    at = data.map_program(chain, pid=1)
    data.sample(pid=1, chain=[USER, at["leaf"], at["middle"] + 1, at["outer"] + 1])
    data.sample(pid=1, ip=at["leaf"], event=1)
    path = data.write(tmp_path / "perf.data")
    assert set(causes(path)) == {"depth_limit", "no_call_stacks"}
    assert POINTER not in command.run("report", "--event", "faults", path).stderr


def test_dumps_of_an_unknown_cpu(tmp_path):
    data = PerfData(Event(fields=DWARF_FIELDS, register_mask=3, stack_size=64), arch="s390x")
    data.sample(pid=1, ip=4096, registers=[1, 2], stack=bytes(64))
    assert causes(data.write(tmp_path / "perf.data"))["unsupported_architecture"]["truncated"] == 1


def test_rules_that_need_a_missing_register(tmp_path):
    known_stacks.need_x86()
    program = programs.build(tmp_path, "chain.c", "-O0")
    data = PerfData(Event(fields=DWARF_FIELDS, register_mask=3 << 7, stack_size=64))
    in_frame = data.map_program(program, pid=1)["leaf"] + 8
    data.sample(pid=1, ip=in_frame, registers=[0x7000, in_frame], stack=bytes(64))
    assert paths(causes(data.write(tmp_path / "perf.data"))["bad_unwind_rules"]) == [str(program)]


@pytest.mark.parametrize("unnamed, is_pointed_to", [(5, False), (6, True)])
def test_other_commands_point_to_it_past_five_percent(mapped, tmp_path, unnamed, is_pointed_to):
    data, at = mapped
    for number in range(100):
        data.sample(pid=1, chain=[USER, 64 if number < unnamed else at["leaf"]])
    path = data.write(tmp_path / "perf.data")
    for arguments in [["report"], ["export", "-f", "folded"], ["script"]]:
        result = command.run(*arguments, path)
        assert "leaf" in result.stdout and result.stderr.count(POINTER) == is_pointed_to


# With 1024 bytes no stack is whole, and only the stack's mapping says where it ends.
@pytest.mark.parametrize("dump_size", [1024, 8192])
def test_the_advised_dump_size_is_enough(tmp_path, dump_size):
    depths = programs.build(tmp_path, "depths.c", "-O2")
    small = programs.record(tmp_path, depths, 12, stacks=f"dwarf,{dump_size}")
    cause = causes(small)["stack_dump_too_small"]
    assert cause["percent"] > 20 and paths(cause)[0] == str(depths)
    assert cause["command"] == f"perf record --call-graph dwarf,{cause['dump_size']}"
    # The mapping also holds the environment, and a random gap below it.
    environment = sum(len(name) + len(value) + 10 for name, value in os.environ.items())
    above_frames = environment + 12 * 1024 if dump_size == 1024 else 0
    assert 13 * 1000 < cause["dump_size"] <= 16 * 1024 + above_frames
    again = programs.record(tmp_path, depths, 12, stacks=cause["command"].split()[-1])
    assert "stack_dump_too_small" not in causes(again)


def test_no_dump_is_large_enough(tmp_path):
    depths = programs.build(tmp_path, "depths.c", "-O2")
    cause = causes(programs.record(tmp_path, depths, 200, stacks="dwarf,8192"))[
        "stack_dump_too_small"
    ]
    assert "all" not in cause["fix"].split() and "%" in cause["fix"]


def test_alternate_signal_stack(tmp_path):
    shop = known_stacks.Workshop(tmp_path, known_stacks.record_with_perf)
    known_stacks.CASES["alternate-stack"].run(shop)
    assert causes(shop.recording)["alternate_signal_stack"]["percent"] > 90


def test_signal_frame_in_a_recorded_chain_has_its_name(tmp_path):
    known_stacks.need_x86()
    flags = ["-O1", "-static", "-DSTATIC", "-fno-omit-frame-pointer"]
    program = programs.build(tmp_path, "known/shapes.c", *flags)
    recording = programs.record(tmp_path, program, "signal", stacks="fp")
    command.run("pack", recording, "-o", tmp_path / "packed")
    for path in [recording, tmp_path / "packed"]:
        assert command.share(command.folded(path), ";__restore_rt;handler;") > 0.9
    assert (tmp_path / "packed").stat().st_mode & 0o077 == recording.stat().st_mode & 0o077 == 0


def test_code_that_cannot_be_unwound(tmp_path):
    known_stacks.need_x86()
    source = tmp_path / "lost.s"
    source.write_text(
        ".globl main; .type main, @function; main: xor %ebp, %ebp; sub %rdi, %rsp; sub $999, %rsp;"
        "mov $200000000, %ecx; 1: imul %eax, %eax; dec %ecx; jnz 1b;"
        "xor %edi, %edi; mov $231, %eax; syscall; hlt; .size main, . - main\n"
    )
    program = programs.build(tmp_path, source)
    cause = causes(programs.record(tmp_path, program))["no_unwind_rules"]
    assert cause["percent"] > 90 and paths(cause)[0] == str(program)


def test_the_advice_suits_the_recorder(mapped, tmp_path):
    data, _ = mapped
    data.sample(pid=1, chain=[USER, 64, 65])
    capture, log = syscap.Capture(), pmclog.Log()
    capture.sample(1, [64, 65])
    log.allocate()
    log.sample(1, [64, 65])
    for recording, advised in [
        (data, "perf record --call-graph dwarf"),
        (capture, "unspool record --call-graph dwarf"),
        (log, "cc -fno-omit-frame-pointer"),
    ]:
        path = recording.write(tmp_path / "recording")
        command.run("pack", path, "-o", tmp_path / "packed")
        for cause in causes(path)["no_map"], causes(tmp_path / "packed")["no_map"]:
            assert cause["command"] == advised
            assert ("unspool record" in cause["fix"]) == (recording is data)


def test_a_missing_freebsd_kernel_has_the_same_cause_when_packed(tmp_path):
    log = command.corpus("pmclog/abi10-ring-1024.pmc")
    command.run("pack", log, "-o", tmp_path / "packed")
    assert list(causes(tmp_path / "packed")) == list(causes(log)) == ["binary_missing"]
    assert "DEBUGINFOD" not in causes(log)["binary_missing"]["fix"]  # a log has no build ids


def test_gaps_in_folded_stacks(tmp_path):
    path = tmp_path / "stacks"
    path.write_text("app;f;[unknown] 1\napp;[truncated];f 2\napp;[libc]+0x10;f 4\napp;[f] 8\n")
    report = command.run_json("doctor", path)
    assert [report[key] for key in ["samples", "whole", "named", "fully_named"]] == [15, 13, 14, 10]
    assert [(each["cause"], each["samples"], each["command"]) for each in report["causes"]] == [
        ("missing_in_input", 7, "unspool record")
    ]
