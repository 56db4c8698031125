"""The instructions that come out of a trace are those that ran, in every container."""

import dataclasses
import random
import re
import subprocess
from pathlib import Path

import pytest

from support import programs, pt
from support.command import ROOT, UNSPOOL, corpus, limiter, run, run_json
from support.pt import Step
from support.pt_fixtures import bare, bare_run, dynamic_run, whole_run

PSB = b"\x02\x82" * 8
SETTINGS = ["64", "2048,noretcomp", "999999,long", "512,deferred", "4096,deferred,long,notsc"]
SETTINGS += ["1024,mtc,cyc,pad"]


def summary(*arguments, **options):
    return run_json("trace", "--summary", *arguments, **options)


def disturbed(steps, kind, every, lost=0):
    """Puts in a step of that kind now and then, and leaves out the `lost` that follow it."""
    result, at, generator = [], 0, random.Random(1)
    while (end := at + generator.randrange(1, 2 * every)) + lost < len(steps):
        result += [*steps[at:end], Step(kind, steps[end].value)]
        at = end + lost
    return result + steps[at:]


@pytest.mark.parametrize("settings", SETTINGS)
def test_a_bare_trace_decodes_exactly_as_libipt_does(tmp_path, settings):
    ran = whole_run(tmp_path)
    options = bare_run(tmp_path, ran, settings, disturbed(ran.steps, "pause", 300))
    expected = pt.addresses(ran.steps)
    assert pt.decoded(*options) == expected
    assert [int(at, 16) for at in pt.libipt("instructions", options[1], ran.images)] == expected
    figures = summary(*options)
    assert (figures["instructions"], figures["errors"]) == (len(expected), 0)
    assert figures["packets"] == int(pt.libipt("packets", options[1])[0])


@pytest.mark.parametrize("pipe", [False, True])
@pytest.mark.parametrize("config", [pt.TSC, 0])
def test_perf_data_decodes_exactly(tmp_path, config, pipe):
    ran = dynamic_run(tmp_path)
    data = pt.encode(tmp_path, ran.steps, ran.images, "100" if config else "100,notsc")
    recording = pt.per_thread(ran.images, data, piece_size=1001, config=config)
    path = recording.write(tmp_path / "perf.data", pipe)
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat:
        source = ["-"] if pipe else [path]
        assert pt.decoded(*source, stdin=cat.stdout) == pt.addresses(ran.steps)


@pytest.mark.parametrize("per_cpu", [False, True])
def test_perf_itself_reads_what_the_generator_writes(tmp_path, per_cpu):
    ran = whole_run(tmp_path)
    steps = ran.steps[: ran.index_of("ask_time") + 1]  # perf would need the vDSO in its cache
    steps[-1] = Step("pause", steps[-1].value)
    data = pt.encode(tmp_path, steps, ran.images, "2048,mtc,cyc")
    options = {"config": pt.TSC | pt.MTC | pt.CYC, "per_cpu": per_cpu}
    # No process can have this number. perf would look for files in the namespace of one that has.
    path = pt.per_thread(ran.images, data, pid=5_000_000, **options).write(tmp_path / "perf.data")
    listed = programs.tool("perf", "script", "-i", path, "--itrace=i1ie", "-F", "ip").split()
    assert [int(address, 16) for address in listed] == pt.decoded(path) == pt.addresses(steps)


def test_a_fuchsia_bundle_decodes_exactly(tmp_path):
    ran = dynamic_run(tmp_path)
    bundle = pt.Bundle(tmp_path)
    bundle.start_process(3001, 0x5000, ran.images)
    bundle.start_process(3002, 0x6000, [])
    bundle.traces = [pt.encode(tmp_path, [Step("cr3", 0x5000), *ran.steps], ran.images)] * 2
    assert pt.decoded(*bundle.write()) == pt.addresses(ran.steps) * 2


def test_the_result_does_not_depend_on_threads_or_on_chunks(tmp_path):
    ran = whole_run(tmp_path)
    steps = ran.steps * 12
    expected = pt.addresses(steps)
    for settings in ["24,cyc", "99999999"]:  # many chunks; one that is too long for one go
        options = bare_run(tmp_path, ran, settings, steps)
        assert pt.decoded(*options, "-j5") == expected
        outputs = {run("export", "-f", "folded", *options, f"-j{n}").stdout for n in (1, 4)}
        assert len(outputs) == 1 and "fibonacci" in outputs.pop()


def test_overflows_lose_only_what_was_lost(tmp_path):
    ran = whole_run(tmp_path)
    steps = disturbed(ran.steps, "overflow", 2000, lost=150)
    options = bare_run(tmp_path, ran, steps=steps)
    listing = run("trace", "--instructions", *options).stdout.split("[gap: the CPU overflowed]\n")
    parts = [[]]
    for step in steps:
        if step.kind == "overflow":
            parts.append([])
        elif step.kind == "I":
            parts[-1].append(f"{step.value:x}")
    assert len(listing) == len(parts) > 5
    for listed, true in zip(listing, parts):
        found = re.findall(r"^\d+  (\w+)  ", listed, re.M)
        # What ran after the last packet cannot be told from what did not.
        assert found == true[: len(found)] and len(found) > len(true) - 100
    figures = summary(*options)
    assert figures["errors"] == figures["gaps"]["overflow"] == len(parts) - 1


def test_decoding_resumes_at_the_sync_point_after_damage(tmp_path):
    ran = whole_run(tmp_path)
    data, expected = pt.encode(tmp_path, ran.steps, ran.images, "512"), pt.addresses(ran.steps)
    third, fourth = [found.start() for found in re.finditer(PSB, data)][2:4]
    rest = pt.decoded(*bare(tmp_path, ran.images, data[fourth:]))
    options = bare(tmp_path, ran.images, data[:third] + b"\x02\xff" + data[third + 2 :])
    found = pt.decoded(*options)
    assert found[-len(rest) :] == rest == expected[-len(rest) :]
    assert found[: -len(rest)] == expected[: len(found) - len(rest)]
    assert summary(*options)["gaps"]["bad_packet"] == 1
    assert f"a packet is damaged (at trace offset {third}" in run("report", *options).stderr


@pytest.mark.parametrize("settings", ["2048", "2048,noretcomp", "256,deferred"])
def test_missing_code_is_a_gap_and_nothing_is_made_up(tmp_path, settings):
    ran = dynamic_run(tmp_path)
    libc = next(image for image in ran.images if "libc" in image.name)
    recording = pt.per_thread(
        [
            dataclasses.replace(each, name="/gone/libc.so") if each is libc else each
            for each in ran.images
        ],
        pt.encode(tmp_path, ran.steps, ran.images, settings),
    )
    path = recording.write(tmp_path / "perf.data")
    found, remaining = pt.decoded(path), iter(pt.addresses(ran.steps))
    assert all(address in remaining for address in found) and len(found) > 5000
    if "deferred" not in settings:
        assert found.count(ran.symbols["compare"].address) == pt.addresses(ran.steps).count(
            ran.symbols["compare"].address
        )
    figures = summary(path)
    assert figures["errors"] == figures["gaps"]["no_code"] > 0
    assert [missing["path"] for missing in figures["missing_code"]] == ["/gone/libc.so"]
    assert "no code for /gone/libc.so: the file was not found" in run("report", path).stderr


def test_snapshots_that_overlap_are_joined_and_others_leave_a_gap(tmp_path):
    ran = whole_run(tmp_path)
    data, expected = pt.encode(tmp_path, ran.steps, ran.images, "256"), pt.addresses(ran.steps)

    def snapshots(*spans):
        recording = pt.TracedPerfData(snapshot=True)
        recording.start_process(7, "app", ran.images)
        for start, end in spans:
            recording.trace(data[start:end], tid=7)
        return recording.write(tmp_path / "perf.data")

    assert pt.decoded(snapshots((0, 1501), (703, 2003), (703, 2003), (1300, None))) == expected
    figures = summary(snapshots((0, 1001), (1700, None)))
    assert (figures["gaps"]["not_recorded"], figures["errors"]) == (1, 0)


def test_a_full_buffer_is_a_gap_even_where_the_packets_would_fit(tmp_path):
    ran = whole_run(tmp_path)
    data = pt.encode(tmp_path, ran.steps, ran.images)
    recording = pt.per_thread(ran.images, data)
    recording.truncated(7)
    recording.trace(data, tid=7)
    figures = summary(recording.write(tmp_path / "perf.data"))
    assert figures["gaps"]["lost"] == figures["errors"] == 1
    assert figures["instructions"] == 2 * len(pt.addresses(ran.steps))


@pytest.mark.parametrize("settings, slack", [("4096,mtc,cyc", 0), ("4096,mtc", 400)])
def test_timing_packets_give_the_time_of_each_branch(tmp_path, settings, slack):
    ran = whole_run(tmp_path)
    options = bare_run(tmp_path, ran, settings + ",noretcomp")
    text = run("trace", "-f", "raw", *options, "--pt-setup", pt.SETUP).stdout
    rows = re.findall(r"^(\d+): \w+: (\w+)$", text, re.M)
    lags = [
        pt.FIRST_TICK + 2 * number - int(time)
        for number, (time, kind) in enumerate(rows, 1)
        if kind == "return"
    ]
    assert len(lags) > 500 and min(lags) >= 0 and max(lags) <= slack


def test_random_damage_never_stops_the_decoder(tmp_path):
    ran, generator = whole_run(tmp_path), random.Random(2)
    data = bytearray(pt.encode(tmp_path, ran.steps * 4, ran.images, "200,mtc,cyc"))
    for _ in range(len(data) // 150):
        data[generator.randrange(len(data))] = generator.randrange(256)
    options = bare(tmp_path, ran.images, bytes(data))
    assert summary(*options)["errors"] > 50
    for command in [["trace", "-f", form] for form in ("tree", "calls", "chrome", "packets")]:
        assert run(*command, *options).stdout
    assert run("report", *options).stdout


def test_a_loop_with_no_way_out_ends(tmp_path):
    (tmp_path / "code").write_bytes(b"\xeb\xfe")
    data = PSB + b"\x99\x01\x7d\x00\x10\x00\x00\x00\x00\x02\x23" + b"\x06"
    assert summary(*bare(tmp_path, [f"{tmp_path}/code@0x1000"], data))["gaps"]["mismatch"] == 1


def at(opcode, offset):
    return bytes([opcode | 0x60]) + (0x1000 + offset).to_bytes(6, "little")


FUP, TIP, PGE, PGD, OVF, PSBEND = 0x1D, 0x0D, 0x11, b"\x01", b"\x02\xf3", b"\x02\x23"
RUNNING = PSB + b"\x99\x01" + at(FUP, 0) + PSBEND


def test_a_loop_that_is_entered_again_and_again_costs_little(tmp_path):
    (tmp_path / "code").write_bytes(b"\xeb\xfe")
    data = (RUNNING + b"\x06") * 2000
    figures = summary(*bare(tmp_path, [f"{tmp_path}/code@0x1000"], data))
    assert figures["gaps"]["mismatch"] == 2000 and figures["instructions"] < 20 * len(data)


def long_loop(tmp_path, trace_bytes):
    """Each bit of the trace stands for 8,000 jumps and the branch back to the first."""
    jumps = b"\xeb\x00" * 8000
    back = b"\x0f\x84" + (-len(jumps) - 6).to_bytes(4, "little", signed=True)
    (tmp_path / "code").write_bytes(jumps + back)
    return bare(tmp_path, [f"{tmp_path}/code@0x1000"], RUNNING + b"\xfe" * trace_bytes)


def test_a_long_loop_is_counted_within_the_budget(tmp_path):
    assert summary(*long_loop(tmp_path, 100))["instructions"] // 8001 in (600, 601)


@pytest.mark.skipif(not limiter(), reason="using up a budget takes too long in this build")
@pytest.mark.parametrize(
    "command, cause",
    [
        (["report"], "past the limit of work"),
        (["trace", "--summary"], "past the limit of work"),
        (["trace", "--instructions"], "the output passes the limit"),
    ],
)
def test_a_trace_that_outruns_its_budget_is_refused(tmp_path, command, cause):
    options = long_loop(tmp_path, 1_000_000)
    result = run(*command, *options, status=1, stdout=subprocess.DEVNULL, preexec_fn=limiter())
    assert f"{tmp_path}/trace.pt: " in result.stderr and cause in result.stderr


def test_deep_stacks_get_fewer_samples_that_weigh_the_same(tmp_path):
    descent = b"\x74\x05\xe8\xf9\xff\xff\xff"  # calls itself until the branch is taken
    loop = b"\xe8\x02\0\0\0\xeb\xf9\xc3"  # calls a return, for ever
    (tmp_path / "code").write_bytes(descent + loop)
    data = RUNNING + b"\x80" * 1000 + b"\xfe" * 5000
    options = bare(tmp_path, [f"{tmp_path}/code@0x1000"], data)
    weights = run("script", "-F", "period", *options).stdout.split()
    assert sum(map(int, weights)) == summary(*options)["instructions"]
    assert len(weights) < 15_000


def test_very_many_cpus_are_merged_in_time_order(tmp_path):
    recording, count = pt.TracedPerfData(per_cpu=True), 3000
    recording.start_trace(7)
    cpus = random.Random(3).sample(range(2**31), count)
    for cpu in sorted(cpus):
        time = b"\x19" + (pt.FIRST_TICK + 2 * cpus.index(cpu)).to_bytes(7, "little")
        recording.trace(PSB + time + RUNNING[len(PSB) :], cpu)
    listing = run("trace", recording.write(tmp_path / "perf.data")).stdout
    assert list(map(int, re.findall(r"on CPU (\d+)", listing))) == cpus


def test_a_loss_breaks_only_its_own_stream(tmp_path):
    recording, idle = pt.TracedPerfData(), PSB + PSBEND
    for stream in range(3):
        recording.trace(idle, stream, tid=10 + stream)
    for _ in range(2):
        recording.truncated(11, stream=1)
    for stream in range(3):
        recording.trace(idle, stream, tid=10 + stream)
    assert summary(recording.write(tmp_path / "perf.data"))["gaps"]["lost"] == 1


ERRATA = {
    "BDM70": (RUNNING + at(PGE, 0) + PGD, [0, 1], 0),
    "SKD007": (RUNNING + b"\x07" + OVF + at(FUP, 3) + PGD, [3, 4], 1),
    "SKD010": (RUNNING + OVF + b"\x06" + at(TIP, 3) + PGD, [3, 4], 1),
    "SKD022": (RUNNING + at(TIP, 3) + at(FUP, 4) + PGD, [0, 1, 3, 4], 0),
    "APL11": (RUNNING + OVF + PGD + at(PGE, 3) + PGD, [3, 4], 1),
    "APL12": (RUNNING + OVF + at(FUP, 0) + at(PGE, 3) + PGD, [3, 4], 1),
}


@pytest.mark.parametrize("erratum", ERRATA)
def test_errata_are_worked_around(tmp_path, erratum):
    if "pt_cpu_errata" not in programs.tool("nm", UNSPOOL):
        pytest.skip("this build has no libipt, which knows the errata")
    data, offsets, overflows = ERRATA[erratum]
    (tmp_path / "code").write_bytes(b"\x90\xff\xe0\x90\x0f\x01\xc3")  # nop, jmp, nop, vmresume
    options = [*bare(tmp_path, [f"{tmp_path}/code@0x1000"], data), "--pt-setup=cpu=6/94/3"]
    assert pt.decoded(*options) == [0x1000 + offset for offset in offsets]
    assert summary(*options)["errors"] == overflows


def test_a_branch_out_of_an_address_filter_ends_the_trace_there(tmp_path):
    """By erratum SKL014, the packet that says so has no address."""
    ran = whole_run(tmp_path)
    start, end = ran.index_of("tail_first"), ran.index_of("tail_second")
    data = pt.encode(
        tmp_path, ran.steps[start : end - 1] + [Step("pause", ran.steps[end - 1].value)], ran.images
    )
    data = data[:-4] + b"\x01"  # without the FUP
    address, size = ran.symbols["tail_first"]
    offset = address - ran.images[0].address + ran.images[0].offset
    recording = pt.per_thread(
        ran.images, data, filters=f"filter {offset:#x}/{size:#x}@{ran.program}"
    )
    assert pt.decoded(recording.write(tmp_path / "perf.data")) == pt.addresses(ran.steps[start:end])


@pytest.mark.parametrize(
    "library, bits",
    [
        ("x86_64-linux-gnu/libc.so.6", 64),
        ("x86_64-linux-gnu/libmvec.so.1", 64),
        ("../lib32/libc.so.6", 32),
    ],
)
def test_instruction_lengths_and_kinds_are_those_of_objdump(tmp_path, library, bits):
    if not (path := Path("/usr/lib", library)).exists():
        programs.missing(path)
    listing = programs.tool("objdump", "-d", "-j", ".text", "--insn-width=15", path)
    known = dict(re.findall(r"^ *\w+:\t((?:\w\w )+) *\t(?!\(bad|\.byte)(.*)$", listing, re.M))
    # objdump takes a wait and the x87 instruction after it for one.
    known = {code: text for code, text in known.items() if not code.startswith("9b ")}
    decoder = ROOT / "src/pt/decode/x86.c"
    checker = programs.build(tmp_path, "pt_lengths.c", f"-I{ROOT}/src", decoder)
    found = programs.tool(checker, bits, input="".join(f"{code}\n" for code in known)).splitlines()
    kinds = r"^(?:(?:bnd|notrack|repz|addr32|data16|rex\.W|ds|cs) +)*"
    kinds += r"(?:(call)|(ret)|(jmp)|(j|loop)|(syscall|int\b|int3))?"
    for (code, text), line in zip(known.items(), found, strict=True):
        assert line == f"{len(code) // 3} {re.match(kinds, text).lastindex or 0}", (code, text)


QUIPPER = "intel-pt/quipper/perf.data.intel_pt-4.14"
KINDS = "pad psb tnt tip pge pgd fup mode pip cbr tsc tma mtc cyc".split()
REAL_STREAMS = {
    QUIPPER: [
        (9980, 47456, [874, 1, 8242, 505, 1, 1, 10, 2, 15, 1, 1, 1, 325, 0]),
        (95129, 329792, [19142, 9, 61274, 11534, 9, 9, 139, 32, 426, 23, 23, 23, 2477, 0]),
    ],
    "intel-pt/dynamorio-hello/pt.bin": [(1141, 0, [45, 1, 0, 0, 3, 3, 1, 1, 0, 1, 1, 1, 538, 545])],
    "intel-pt/keeper-noretcomp/traced_data.bin": [
        (7966, 21391, [1996, 2, 4285, 1377, 112, 112, 74, 2, 0, 4, 0, 0, 0, 0])
    ],
}


@pytest.mark.parametrize("name", REAL_STREAMS)
def test_real_traces_have_the_packets_that_libipt_counts(name):
    figures = summary(*["--pt"] * name.endswith(".bin"), corpus(name))
    assert REAL_STREAMS[name] == [
        (each["packets"], each["tnt_bits"], [each["packet_kinds"].get(kind, 0) for kind in KINDS])
        for each in figures["streams"]
    ]
    assert figures["gaps"]["bad_packet"] == 0


def test_a_real_trace_has_the_times_that_perf_gives():
    text = run("trace", "--packets", corpus(QUIPPER)).stdout
    found = re.findall(r" psb\n(?:.*\n)*?\d+ 641.(\d+) tsc", text)
    assert sorted(map(int, found)) == [
        *(256845844, 257059924, 257183253, 257315823, 257482598),
        *(257552806, 257676734, 257740308, 257866038, 257928663),
    ]


def test_a_real_trace_gives_its_eight_instructions(tmp_path):
    # Instructions of the lengths that the program's have, with its two system calls.
    move, wide_move, system_call = b"\xb8" + bytes(4), b"\x48\xbe" + bytes(8), b"\x0f\x05"
    code = move * 2 + wide_move + move + system_call + move * 2 + system_call
    (tmp_path / "hello").write_bytes(bytes(0x1000) + code)
    options = ["--pt", corpus("intel-pt/dynamorio-hello/pt.bin")]
    options += ["--image", f"{tmp_path}/hello:0x1000:0x27@0x401000"]
    assert pt.decoded(*options) == [0x401000 + at for at in (0, 5, 10, 20, 25, 27, 32, 37)]
    assert summary(*options)["errors"] == 0
