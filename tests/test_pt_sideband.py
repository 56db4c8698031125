"""Whose code a trace is of: threads on CPUs, the kernel, and Fuchsia's processes."""

import collections
import re

import pytest

from support import perf_data, programs, pt
from support.command import folded, run, run_json
from support.pt import Step, nanoseconds
from support.pt_fixtures import OWN, bare, chrome_slices, own_stacks, recorded, whole_run

TURN_TICKS = 100_000


def two_runs(tmp_path):
    """Programs that have different code at the same addresses."""
    return whole_run(tmp_path), recorded(
        tmp_path, "pt_calls.c", "-static", "-Os", start="from-start"
    )


def turns_of(ran, count):
    size = len(ran.steps) // count + 1
    for at in range(0, len(ran.steps), size):
        yield ran.steps[at : at + size] + [
            Step("pause", s.value) for s in ran.steps[at + size :][:1]
        ]


@pytest.mark.parametrize("switches", [2, 3])
def test_threads_keep_their_stacks_as_they_move_between_cpus(tmp_path, switches):
    runs = dict(zip((11, 22), two_runs(tmp_path)))
    recording = pt.TracedPerfData(per_cpu=True, switches=switches)
    for pid, ran in runs.items():
        recording.start_process(pid, f"app{pid}", ran.images)
    streams = collections.defaultdict(bytes)
    for number, turns in enumerate(zip(*(turns_of(ran, 9) for ran in runs.values()))):
        start = pt.FIRST_TICK + number * TURN_TICKS
        for pid, steps in zip(runs, turns):
            cpu = (pid + number) % 3
            streams[cpu] += pt.encode(tmp_path, [Step("time", start), *steps], runs[pid].images)
            # The kernel starts the trace a little before it writes of the switch.
            for out, ticks in (False, start + 50), (True, start + TURN_TICKS - 1000):
                kind, body = (14, b"") if switches == 2 else (15, bytes(8))
                recording.kernel_record(
                    kind, body, out << 13, pid, time=nanoseconds(ticks), cpu=cpu
                )
                if switches == 3 and not out:
                    recording.kernel_record(
                        15,
                        recording.pack("ii", pid, pid),
                        1 << 13,
                        0,
                        time=nanoseconds(start - 50),
                        cpu=cpu,
                    )
    for cpu, data in streams.items():
        recording.trace(data, cpu, piece_size=512)
    path = recording.write(tmp_path / "perf.data")
    for pid, ran in runs.items():
        assert own_stacks(path, "--pid", pid) == collections.Counter(ran.stacks(OWN))
        assert pt.decoded(path, "--comm", f"app{pid}", "--cpu", 5) == []
    for view, tracks in ("process", 2), ("cpu", 6):
        slices = chrome_slices(run("trace", "-f", "chrome", "--view", view, path).stdout)
        assert len({track for track, *_ in slices}) == tracks
    rows = run_json("report", "--sort", "cpu", path)["rows"]
    assert len(rows) == 3
    assert sum(row["self"] for row in rows) == sum(
        len(pt.addresses(r.steps)) for r in runs.values()
    )


def test_exec_changes_the_code_at_the_right_time(tmp_path):
    first, second = two_runs(tmp_path)
    later = pt.FIRST_TICK + 10 * TURN_TICKS
    data = pt.encode(tmp_path, first.steps, first.images)
    data += pt.encode(tmp_path, [Step("time", later), *second.steps], second.images)
    recording = pt.TracedPerfData()
    recording.start_process(7, "first", first.images)
    recording.start_process(7, "second", second.images, time=nanoseconds(later - 100))
    recording.trace(data, tid=7)
    path = recording.write(tmp_path / "perf.data")
    slices = chrome_slices(run("trace", "-f", "chrome", path).stdout)
    assert [stack for _, stack, *_ in slices if stack[-1] == "_start"] == [("_start",)] * 2
    assert own_stacks(path, "--comm", "second") == collections.Counter(second.stacks(OWN))
    assert pt.decoded(path, "--time", f",{nanoseconds(later - 100) / 1e9}") == pt.addresses(
        first.steps
    )


def with_kernel(ran, kernel, inside=()):
    """The run up to its signals, with the kernel's side of system calls and one interrupt."""
    steps, end, interrupted = [], ran.index_of("signaller"), ran.index_of("leaf", 3) + 1
    for at, step in enumerate(ran.steps[:end]):
        if at == interrupted:
            steps += [Step("interrupt", step.value), *sum(kernel.timer_halves(), [])]
        steps.append(step)
        if ran.code_at(step.value)[:2] == b"\x0f\x05":
            steps += kernel.system_call(inside)
    return [*steps, Step("pause", ran.steps[end].value)]


@pytest.mark.parametrize("source", ["kcore", "vmlinux", "nothing"])
def test_the_kernel_is_called_from_the_user_stack(tmp_path, source):
    ran, kernel = whole_run(tmp_path), pt.Kernel(tmp_path)
    steps = with_kernel(ran, kernel)
    data = pt.encode(tmp_path, steps, ran.images + kernel.images, "99999")
    recording = pt.per_thread(ran.images, data, kernel=True)
    kernel.add_to(recording, tmp_path / "recording")
    path = recording.write(tmp_path / "recording/data")
    options = [path.parent] if source == "kcore" else [recording.write(tmp_path / "perf.data")]
    options += ["--vmlinux", kernel.path] * (source == "vmlinux")
    user = [step for step in steps if step.value < pt.KERNEL_START]
    assert pt.decoded(*options) == pt.addresses(user if source == "nothing" else steps)
    count = len(pt.addresses(user))
    assert own_stacks(*options, "--user") == collections.Counter(list(ran.stacks(OWN))[:count])
    inside = folded(*options, "--kernel", may_be_empty=source == "nothing")
    assert source == "nothing" or any(
        stack.endswith("fibonacci;leaf;asm_timer;schedule;__switch_to") for stack in inside
    )


def test_a_patch_of_the_kernel_applies_from_its_time_on(tmp_path):
    kernel = pt.Kernel(tmp_path)
    site, probe = kernel.functions["do_syscall_64"][0].value, kernel.functions["probe"]
    nop, call = b"\x0f\x1f\x44\0\0", b"\xe8" + (probe[0].value - site - 5).to_bytes(4, "little")
    patched = tmp_path / "patched"
    patched.write_bytes(kernel.path.read_bytes().replace(nop, call))
    later, data, expected = pt.FIRST_TICK + TURN_TICKS, b"", []
    for time, path, inside in (pt.FIRST_TICK, kernel.path, []), (later, patched, probe):
        *steps, last = kernel.system_call(inside)
        steps = [Step("time", time), *steps, Step("pause", last.value)]
        data += pt.encode(tmp_path, steps, pt.images_of(path))
        expected += pt.addresses(steps)
    recording = pt.per_thread([], data, kernel=True)
    recording.patch(site, nop, call, time=nanoseconds(later - 100))
    kernel.path = patched  # perf copies the kernel's memory when it has finished
    kernel.add_to(recording, tmp_path / "recording")
    assert pt.decoded(recording.write(tmp_path / "recording/data").parent) == expected


def test_threads_change_where_the_kernel_switches(tmp_path):
    ran, kernel = whole_run(tmp_path), pt.Kernel(tmp_path)
    leaving, coming = kernel.timer_halves()
    cut, end = ran.index_of("compare", 5), ran.index_of("jumper")
    other = ran.steps[ran.index_of("fibonacci", 2) : ran.index_of("fibonacci", 9) + 1]
    steps = [
        *ran.steps[ran.index_of("sort") : cut],
        Step("interrupt", ran.steps[cut].value),
        *leaving,
    ]
    times = [len(pt.addresses(steps)) - 1]
    steps += [*coming, *other[:-1], Step("interrupt", other[-1].value), *leaving]
    times += [len(pt.addresses(steps)) - 1]
    steps += [*coming, *ran.steps[cut:end], Step("pause", ran.steps[end].value)]
    recording = pt.TracedPerfData(pt.TSC | pt.MTC, per_cpu=True, switches=3, kernel=True)
    recording.start_process(7, "app", ran.images)
    recording.fork(7, 7, tid=8)
    recording.start_trace(7)
    for count, (old, new) in zip(times, [(7, 8), (8, 7)]):
        time = nanoseconds(pt.FIRST_TICK + 2 * count)
        body = recording.pack("ii", 7, new)
        recording.kernel_record(perf_data.SWITCH_CPU_WIDE, body, 1 << 13, 7, old, time)
    recording.trace(pt.encode(tmp_path, steps, ran.images + kernel.images, "99999,mtc,noretcomp"))
    kernel.add_to(recording, tmp_path / "recording")
    path = recording.write(tmp_path / "recording/data").parent
    assert pt.decoded(path, "--tid", 8) == pt.addresses([*coming, *other[:-1], *leaving])
    assert not any("[gap]" in stack for stack in folded(path))


def reused_cr3(tmp_path):
    first, second = two_runs(tmp_path)
    later = pt.FIRST_TICK + 10 * TURN_TICKS
    bundle = pt.Bundle(tmp_path)
    bundle.start_process(3001, 0x5000, first.images, name="first")
    bundle.exit(3001, later - 200)
    bundle.start_process(3002, 0x5000, second.images, later - 100, name="second")
    bundle.traces = [
        pt.encode(tmp_path, [Step("time", time), Step("cr3", 0x5000), *ran.steps], ran.images)
        for time, ran in ((later, second), (pt.FIRST_TICK, first))
    ]
    return bundle, first, second


def test_a_reused_cr3_belongs_to_the_process_of_its_time(tmp_path):
    bundle, first, second = reused_cr3(tmp_path)
    for name, ran in ("first", first), ("second", second):
        assert own_stacks(*bundle.write(), "--comm", name) == collections.Counter(ran.stacks(OWN))


def test_unknown_cr3s_and_build_ids_are_summed_up(tmp_path):
    bundle, first, second = reused_cr3(tmp_path)
    bundle.traces.append(pt.encode(tmp_path, [Step("cr3", 0x9000), *first.steps], first.images))
    missing = programs.build_id(second.program).hex()
    del bundle.ids[missing]
    figures = run_json("trace", *bundle.write())
    assert figures["instructions"] < len(first.steps) + 100
    assert [each["cr3"] for each in figures["unknown_cr3s"]] == ["0x9000"]
    assert [each["build_id"] for each in figures["missing_code"]] == [missing]
    warnings = run("trace", *bundle.write()).stderr
    assert "no known process has cr3 0x9000" in warnings and missing in warnings
    found = run_json("trace", *bundle.write(), "--search", second.program.parent)
    assert found["missing_code"] == []


def test_the_text_files_of_a_bundle_may_vary(tmp_path):
    bundle, first, second = reused_cr3(tmp_path)
    stale = [line.replace("0x4", "0x7") for line in bundle.log]
    bundle.log = [*stale, "[00000.000] welcome to Zircon", *bundle.log]
    (tmp_path / "a b").symlink_to(first.program)
    bundle.ids = {
        key.upper(): "a b" if path == first.program else path for key, path in bundle.ids.items()
    }
    options = bundle.write()
    (tmp_path / "x.ptlist").write_text("# CPUs\n0 /tmp/on/the/target/x.cpu0.pt\n1\tx.cpu1.pt")
    for name in "x.ptlist", "ids.txt", "log.txt":
        text = (tmp_path / name).read_text().replace("\n", " \r\n\r\n")
        (tmp_path / name).write_text("\ufeff" + text, encoding="utf-8")
    assert pt.decoded(*options) == pt.addresses(second.steps + first.steps)
    assert run("trace", *options).stderr == ""


def test_fuchsias_layouts(tmp_path):
    ran, kernel = whole_run(tmp_path), pt.Kernel(tmp_path)
    bundle = pt.Bundle(tmp_path)
    bundle.start_process(3001, 0x5000, ran.images)
    steps = [Step("cr3", 0x5000), *with_kernel(ran, kernel)]
    bundle.traces = [pt.encode(tmp_path, steps, ran.images + kernel.images, "99999")]
    options, entry = [*bundle.write(), f"--kernel={kernel.path}"], ran.steps[0].value
    raw = run("trace", *options, "--output-format=raw").stdout
    assert raw.splitlines()[:6] == [
        f"Dump of PT file {tmp_path}/x.cpu0.pt, id 0x0",
        "Core bus ratio is now 30",
        "CR3 is now 0x5000",
        "Space is now user",
        f"Current function is now {ran.program}:_start",
        f"{pt.FIRST_TICK}: {entry:x}: other",
    ]
    assert "fcall\nSpace is now kernel\n" in raw
    run("trace", *options, "--time=rel", "--pc", f"--output-file={tmp_path}/calls")
    calls = (tmp_path / "calls").read_text()
    assert calls.splitlines()[:4] == [
        "PT dump for id 0",
        "REF#       TIME      DELTA         INSNs   @ ICLASS  LOCATION",
        "frequency 30",
        f"[       1] 0         [0]           [+   1] U other   _start [5000:{entry:x}]",
    ]
    row = r"^\[ *\d+\] {25}\[\+ *\d+\] "
    indent = re.search(
        row + r"U call    ( *)main\+\d+ \[5000:\w+\] -> fibonacci \[\w+\]$", calls, re.M
    )[1]
    assert re.search(row + rf"U return  {indent}    sort\+\d+ ", calls, re.M)
    assert re.search(row + r"K freturn +asm_timer\+5 ", calls, re.M)
    assert "\ninterrupted leaf+" in calls


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        (["--image", "a@1"], 2, "--image needs --pt"),
        (["--pt", "{}", "--image", "nowhere"], 2, "PATH:OFFSET:SIZE@ADDRESS"),
        (["--pt", "{}", "--image", "{}:99@0x1000"], 1, "no bytes to map at offset 99"),
        (["--pt", "{}", "--pt-list", "{}"], 2, "either --pt or --pt-list"),
        (["--pt", "{}", "--elf", "{}"], 1, "is not an ELF file"),
        (["--pt", "{}", "--pt-setup", "cpu=x"], 2, "cpu=FAMILY/MODEL/STEPPING"),
        (["--pt", "{}", "-o", "{}"], 2, "would be overwritten"),
        (["--pt", "{}", "--output-format=xml"], 2, "perfetto, not 'xml'"),
        (["--pt", "{}", "--pt", "{}"], 2, "--pt can be given only once"),
        (["--pt", "{}", "--id", " -1"], 2, "needs a hexadecimal number"),
        (["--pt", "-", "--ids", "{}", "--output-file", "{}"], 2, "would be overwritten"),
        (["--pt", "{}", "--summary", "--pc"], 0, "--pc makes no difference"),
        (["--pt", "{}", "--packets", "--cpu", "1"], 0, "--cpu makes no difference"),
        (["--pt", "{}", "--format", "chrome", "--user"], 0, "whatever --dso, --kernel, --user"),
        (["--pt-list", "{}"], 1, "lists no trace"),
        (["--pt", "{}"], 0, "has no sync point"),
    ],
)
def test_wrong_input_is_explained(tmp_path, arguments, status, message):
    path = bare(tmp_path, [], b"no packets")[1]
    assert message in run("trace", *(each.format(path) for each in arguments), status=status).stderr


def test_a_recording_without_a_trace_says_so(tmp_path):
    path = perf_data.PerfData().write(tmp_path / "perf.data")
    assert "has no Intel PT trace" in run("trace", path, status=1).stderr
