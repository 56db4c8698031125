"""--stitch, on real recordings of a program whose stack grows past the dump."""

import re

import pytest

from support import command, programs

LEVELS = 10


@pytest.fixture(scope="module")
def depths(tmp_path_factory):
    return programs.build(tmp_path_factory.mktemp("depths"), "depths.c", "-O2", "-g")


@pytest.fixture(scope="module")
def recording(depths):
    return programs.record(depths.parent, depths, LEVELS, rate=4000, stacks="dwarf,8192")


def test_cut_stacks_are_completed_and_marked(recording):
    plain, stitched = command.folded(recording), command.folded("--stitch", recording)
    assert sum(plain.values()) == sum(stitched.values())
    assert command.share(plain, "[truncated]") > 0.2 and not command.share(plain, "[stitched]")
    assert command.share(stitched, "[truncated]") < 0.05
    completed = [stack for stack in stitched if "[stitched]" in stack]
    for stack in completed:
        assert re.match(r"depths;_start;.*;main;(first;|descend;|\[stitched\];)+", stack)
        assert stack.count(";first;") == stack.count("[stitched]") == 1
    assert max(stack.count("descend") for stack in completed) == LEVELS + 1


def test_threads_do_not_matter(recording):
    outputs = {
        command.run("script", "--stitch", "-j", jobs, recording).stdout for jobs in [1, 2, 7]
    }
    assert len(outputs) == 1 and "[stitched]" in outputs.pop()


def test_doubtful_callers_are_not_guessed(depths, tmp_path):
    recording = programs.record(tmp_path, depths, LEVELS, "both", rate=4000, stacks="dwarf,8192")
    stacks = command.folded("--stitch", recording)
    # Until `second` has first been seen, `first` is beyond doubt.
    assert command.share(stacks, "[stitched]") < 0.05
    assert command.share(stacks, "[truncated]") > 0.2


def test_doctor_counts_them(recording):
    plain, stitched = (command.run_json("doctor", *how, recording) for how in [[], ["--stitch"]])
    assert plain["stitched"] == 0 < stitched["stitched"] == stitched["whole"] - plain["whole"]
