"""A binary with no build id that was written over never lends its successor's names."""

import os
import subprocess
import time

import pytest
from support import programs, recorder
from support.command import COMMAND, folded, run, share
from support.finding import (
    IMPOSTORS,
    causes,
    is_unnamed,
    one_sample,
    only_stack,
    place,
    stacks_and_warnings,
)
from support.programs import build, record

NO_ID = ["-O2", "-g", "-fno-omit-frame-pointer", "-Wl,--build-id=none"]


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("builds")
    flags = {"own": [], "alike": IMPOSTORS, "larger": [*IMPOSTORS, "-falign-functions=4096"]}
    return {name: build(folder, "chain.c", *NO_ID, *flags[name], name=name) for name in flags}


def ways_to_read(recording):
    copy = place(recording, recording.with_name("copy.data"))
    pipe = ["sh", "-c", 'cat "$0" | "$@" export -f folded -', recording, *COMMAND]
    yield subprocess.run(pipe, capture_output=True, text=True, check=True).stdout
    yield "\n".join(folded(copy))
    for root in ["/", "/usr/..", "/proc/self/root"]:
        yield "\n".join(folded(recording, env={"SYSROOT": root}))


def test_however_the_recording_is_read(builds, tmp_path):
    program = place(builds["own"], tmp_path / "prog")
    recording = record(tmp_path, program, 30, options=["-B"], stacks=None)
    assert all("leaf" in text for text in ways_to_read(recording))
    time.sleep(0.8)  # past what the clocks may differ by
    place(builds["alike"], program)
    assert all("[prog]+0x" in t and "impostor" not in t for t in ways_to_read(recording))


def test_a_write_that_keeps_the_time(builds, tmp_path):
    program = place(builds["own"], tmp_path / "prog")
    recording = record(tmp_path, program, 30, options=["-B"], stacks=None)
    time.sleep(0.02)
    program.chmod(0o700)
    assert share(folded(recording), "leaf") > 0.7
    os.utime(place(builds["larger"], program), (1, 1))
    assert share(folded(recording), "[prog]+0x") > 0.7


def test_a_sysroots_file_has_to_fit_the_map(builds, tmp_path):
    recording = one_sample(builds["own"], tmp_path / "r", "/prog", False, inode=(8, 1, 12, 0))
    place(builds["own"], tmp_path / "prog")
    assert "leaf" in only_stack(recording, "--sysroot", tmp_path)
    place(builds["larger"], tmp_path / "prog")
    assert is_unnamed(only_stack(recording, "--sysroot", tmp_path))


def test_return_addresses_have_to_follow_calls(tmp_path):
    flags = [*NO_ID, "-O0"]
    program = place(build(tmp_path, "chain.c", *flags), tmp_path / "bin/prog")
    recording = record(tmp_path, program, 10, options=["-B"], stacks="fp")
    copy = place(program, tmp_path / "saved/prog")
    program.unlink()
    stacks, warnings = stacks_and_warnings(recording, "--search", copy.parent)
    assert share(stacks, "main;outer;middle;leaf") > 0.5 and not warnings
    shifted = build(tmp_path, "chain.c", *flags, *IMPOSTORS, "-fpatchable-function-entry=3")
    ends = {
        s.offset + s.size >> 12 for p in [copy, shifted] for s in programs.segments(p) if s.is_code
    }
    assert len(ends) == 1  # so the maps cannot tell them apart
    place(shifted, copy)
    run("pack", recording, "--search", copy.parent, "-o", tmp_path / "packed")
    for arguments in [[recording, "--search", copy.parent], [tmp_path / "packed"]]:
        stacks = folded(*arguments)
        assert share(stacks, "[prog]+0x") > 0.7 and share(stacks, "middle") == 0
        assert "binary_changed" in causes(*arguments)


def test_between_runs_under_record(builds, tmp_path, sampler):
    recorder.need_events()
    for name in ["first", "second"]:
        (tmp_path / name).symlink_to("app")
    runs = f"cp {builds['own']} app; ./first 3; cp {builds['alike']} app; ./second 3"
    script = f"cd {tmp_path}; for i in 1 2 3 4 5; do {runs}; done; ./second 40"
    run("record", *sampler, "-e", "cpu-clock:u", "-o", tmp_path / "r", "--", "sh", "-c", script)
    stacks = folded(tmp_path / "r")
    first, second = (
        "\n".join(s for s in stacks if s.startswith(name)) for name in ["first;", "second;"]
    )
    assert first and "impostor" not in first
    assert "impostor" in second and ";leaf" not in second
