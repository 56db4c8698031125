"""Shared reads, profiles as data, own samples and cancelling, through the public headers."""

import json
import os
import platform
import subprocess
from collections import Counter

import pytest

from support import programs, pt, pt_fixtures
from support.command import BUILD, ROOT, RUNNER, folded, parse_folded, run, sanitizer_flags
from support.programs import tool

STORED = ROOT / "tests/stored"
OUTPUTS = """report report:tid,cpu report:srcline report:symbol_daddr folded svg html pprof firefox
perfetto callgrind script script:+srcline doctor info pack profile samples""".split()


def build(folder, source):
    if RUNNER:
        pytest.skip("the programs are built for this machine")
    library = [f"-L{BUILD}/src", "-lunspool", f"-Wl,-rpath,{BUILD}/src", "-pthread"]
    flags = ["-g", "-Wl,--build-id", f"-I{ROOT}/include", *sanitizer_flags()]
    return programs.build(folder, source, *flags, *library)


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return build(tmp_path_factory.mktemp("library"), "library_data.c")


def outputs(driver, folder, *arguments, mode="path", **env):
    """Gives the bytes of each output, by name. Freed memory is overwritten."""
    env = {**os.environ, "MALLOC_PERTURB_": "85", **env}
    said = tool(driver, mode, *arguments, cwd=folder, env=env)
    assert said.endswith("done\n"), said
    return {name: (folder / name).read_bytes() for name in arguments[1:]} | {"said": said}


def rows(text, kind):
    found = [line.split("\t") for line in text.decode().splitlines()]
    return [row[1:] for row in found if row[0] == kind]


def names(frames):
    return [frame.split("|")[0] for frame in frames]


@pytest.mark.parametrize("source", ["real", "linux", "recorded", "sysprof", "freebsd", "own"])
def test_each_output_of_one_read_is_as_it_is_alone(driver, chain_recording, tmp_path, source):
    path = chain_recording if source == "real" else STORED / f"version-1-{source}.data"
    mode = "own" if source == "own" else "path"
    # Run-time addresses differ from one run of the driver to the next.
    wanted = [name for name in OUTPUTS if mode == "path" or not name.startswith(("scr", "pack"))]
    together = outputs(driver, tmp_path, path, *wanted, mode=mode)
    for name in wanted:
        assert together[name], name
        assert outputs(driver, tmp_path, path, name, mode=mode)[name] == together[name], name


def test_threads_cpus_and_data_addresses_stay_out_of_other_outputs(driver, tmp_path):
    how = {"event": "page-faults:u", "rate": None, "stacks": "fp", "name": "in"}
    options = ["-c1", "-d", "--sample-cpu"]
    programs.record(tmp_path, "sh", "-c", "env true; env true", options=options, **how)
    wanted = "report:symbol_daddr report:tid,cpu report pprof callgrind firefox pack".split()
    together = outputs(driver, tmp_path, "in", *wanted)
    assert b"[stack]" in together["report:symbol_daddr"]
    for name in wanted:
        assert outputs(driver, tmp_path, "in", name)[name] == together[name], name


def test_a_tracepoint_s_fields_stay_out_of_other_outputs(driver, tmp_path):
    how = {"event": "syscalls:sys_enter_close", "rate": None, "stacks": "fp", "name": "in"}
    programs.record(tmp_path, "sh", "-c", "env true", **how)
    wanted = "report:fd pprof jsonl pack".split()
    together = outputs(driver, tmp_path, "in", *wanted)
    for name in wanted:
        assert outputs(driver, tmp_path, "in", name)[name] == together[name], name


def test_profile_has_what_the_commands_say(driver, chain, chain_recording, tmp_path):
    got = outputs(driver, tmp_path, chain_recording, "profile", "samples")
    stacks, sums = rows(got["profile"], "stack"), Counter()
    for _, _, weight, _, *frames in stacks:
        sums[";".join(["chain", *reversed(names(frames))])] += int(weight)
    expected = Counter()
    for stack, weight in folded(chain_recording, weight="period").items():
        expected[stack.replace("[truncated];", "").replace("_[i]", "")] += weight
    assert sums == expected

    in_step = sum(weight for stack, weight in expected.items() if stack.endswith(";step"))
    below_outer = sum(weight for stack, weight in expected.items() if ";outer" in stack)
    functions = {row[0]: row[1:] for row in rows(got["profile"], "function")}
    assert int(functions["step"][0]) == in_step > 0
    assert int(functions["outer"][1]) == below_outer

    samples = rows(got["samples"], "sample")
    assert {(row[0], *row[4:]) for row in samples} == {(row[0], *row[4:]) for row in stacks}
    assert f"step|{programs.build_id(chain).hex()}|-:0" in {row[4] for row in samples}
    assert got["said"] == f"first {names(samples[0][4:])[0]}\ndone\n"


def test_findings_are_the_doctors(driver, tmp_path):
    program = programs.build(tmp_path, "chain.c", "-O2", "-s")
    recording = programs.record(tmp_path, program)
    profile = outputs(driver, tmp_path, recording, "profile")["profile"]
    doctor = json.loads(run("doctor", "--json", recording).stdout)
    causes = [[cause["cause"], str(cause["samples"]), cause["fix"]] for cause in doctor["causes"]]
    assert causes and rows(profile, "finding") == causes
    assert rows(profile, "trust") == [[str(doctor[key]) for key in ["samples", "whole", "named"]]]


def test_profile_has_no_thread_that_was_filtered_out(driver, tmp_path):
    (tmp_path / "in").write_text("kept;work 2\nsecret;work 3\n")
    profile = outputs(driver, tmp_path, "in", "profile", COMMS="kept")["profile"]
    assert rows(profile, "thread") == [["kept", "-1"]]
    assert b"secret" not in profile


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the driver knows x86-64's registers")
def test_own_samples_reach_the_exports(driver, tmp_path):
    got = outputs(driver, tmp_path, "-", "folded", "profile", "samples", "pack", mode="own")
    stacks = parse_folded(got["folded"].decode())
    assert stacks == folded(tmp_path / "pack", weight="period")
    assert stacks.pop("own;outer;inner") == 200
    assert stacks.pop("own;main;print_sample") == 7
    assert stacks.pop("own;[truncated];sample_self") == 5
    ((whole, weight),) = stacks.items()
    assert whole.startswith("own;_start;") and weight == 1
    assert whole.endswith(";main;add_own_samples;sample_self")
    labelled = [["3", "100", "route=/a,"], ["3", "100", "route=/b,"]]
    assert [row[1:4] for row in rows(got["samples"], "sample")[-2:]] == labelled
    assert [row[1:4] for row in rows(got["profile"], "stack")[-2:]] == labelled
    assert rows(got["profile"], "thread") == [["own", "7"], ["own", "8"]]


@pytest.mark.parametrize("mode", ["fd", "memory"])
def test_other_ways_to_open(driver, chain_recording, tmp_path, mode):
    got = outputs(driver, tmp_path, chain_recording, "folded", mode=mode)
    assert parse_folded(got["folded"].decode()) == folded(chain_recording, weight="period")


def test_a_descriptor_that_does_not_block_is_waited_for(driver, tmp_path):
    tool("sh", "-c", f"(sleep 0.2; echo 'a;b 2') | '{driver}' fd - folded", cwd=tmp_path)
    assert (tmp_path / "folded").read_text() == "a;b 2\n"


def test_a_hardware_trace_is_shared_only_by_outputs_that_decode_it_alike(driver, tmp_path):
    ran = pt_fixtures.whole_run(tmp_path)
    path = tmp_path / "traced.data"
    pt.per_thread(ran.images, pt.encode(tmp_path, ran.steps, ran.images)).write(path)
    together = outputs(driver, tmp_path, path, "folded", "report")
    assert parse_folded(together["folded"].decode()) == folded(path, weight="period")
    assert "open it once for each" in tool(driver, "path", path, "folded", "pack", cwd=tmp_path)
    assert tool(driver, "cancel", path, "decoding") == "done\n"


def test_mistakes_and_errno(driver, chain_recording, tmp_path):
    assert tool(driver, "mistakes", chain_recording, cwd=tmp_path) == "done\n"


@pytest.mark.parametrize("stage", ["reading", "naming"])
def test_cancel_from_a_signal_handler(driver, chain_recording, stage):
    assert tool(driver, "cancel", chain_recording, stage) == "done\n"


@pytest.mark.parametrize("size", [0, 5000])
def test_cancel_of_a_blocked_pipe(driver, chain, size):
    programs.need_perf("cpu-clock:u")
    perf = "perf record -q -N --no-bpf-event -e cpu-clock:u -g -o -".split()
    command = [*perf, *programs.UNPRIVILEGED, chain]
    start = subprocess.run(command, stdout=subprocess.PIPE).stdout[:size] if size else b""
    assert len(start) == size
    reader, writer = os.pipe()
    with open(reader), open(writer, "wb", buffering=0) as pipe:
        pipe.write(start)
        assert tool(driver, "cancel", "-", "never", stdin=reader, timeout=60) == "done\n"


def test_example(chain_recording, tmp_path):
    said = tool(build(tmp_path, ROOT / "examples/hottest.c"), chain_recording, tmp_path / "a.svg")
    in_step = sum(n for stack, n in folded(chain_recording).items() if stack.endswith(";step"))
    assert said.splitlines()[0].endswith(f" {in_step} step")
    assert (tmp_path / "a.svg").read_text() == run("export", "-f", "svg", chain_recording).stdout
