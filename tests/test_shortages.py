"""Running out of memory or descriptors, and files that shrink."""

import os
import resource
import shutil
import subprocess

import pytest

from support.command import COMMAND, RUNNER, run, sanitizer_flags
from support.perf_data import PerfData
from support.programs import build


FORMATS = "folded svg html pprof firefox perfetto callgrind pmcstat otlp".split()
WRITERS = [["report"], ["script"], *(["export", "-f", name] for name in FORMATS)]


def need_plain_build():
    if RUNNER or sanitizer_flags():
        pytest.skip("an emulator or a sanitizer would meet the limit first")


def outcomes(command, kind, limits, **options):
    """Under each limit, unspool gives the right answer or says why not."""
    need_plain_build()
    answer, messages = run(*command, **options).stdout, set()
    assert answer
    for limit in limits:
        result = run(
            *command,
            status=None,
            **options,
            preexec_fn=lambda: resource.setrlimit(kind, (limit, limit)),
        )
        if result.returncode != 127:  # the loader's
            assert (result.returncode, result.stdout) in [(0, answer), (1, "")], (
                limit,
                result.stderr,
            )
            messages.add(result.stderr.strip().split(": ")[-1] if result.returncode else "done")
    return messages


def test_out_of_memory(chain_recording):
    limits = [int(4e6 * 1.07**step) for step in range(80)]
    messages = outcomes(["export", "-f", "folded", chain_recording], resource.RLIMIT_AS, limits)
    assert "done" in messages and "out of memory" in messages
    assert messages <= {"done", "out of memory", "Cannot allocate memory"}


@pytest.fixture(scope="module")
def failing_allocator(tmp_path_factory):
    need_plain_build()
    return build(tmp_path_factory.mktemp("preload"), "failing_allocator.c", "-shared", "-fPIC")


def fail_in_turn(allocator, command, first, stride):
    """With one allocation failing, unspool gives the right answer or says why not."""

    def attempt(number):
        env = {"LD_PRELOAD": allocator, "FAIL_AT": number}
        return run(*command, "-j1", env=env, status=None, text=False)

    right = attempt(0)
    count = int(right.stderr.split()[-1])
    first, stride = (1, 1) if "EVERY_ALLOCATION" in os.environ else (first, stride)
    results = {number: attempt(number) for number in range(first, count + 1, stride)}
    for number, result in results.items():
        if result.returncode:
            assert result.returncode == 1 and b"memory" in result.stderr, (number, result.stderr)
        else:
            assert result.stdout == right.stdout and b"damaged" not in result.stderr, number
    assert any(result.returncode for result in results.values())


@pytest.mark.parametrize("writer", WRITERS, ids=lambda writer: writer[-1])
def test_one_allocation_fails(chain_recording, failing_allocator, writer):
    """The commands start alike, so each tries other numbers. $EVERY_ALLOCATION has all tried."""
    first = 1 + 2 * WRITERS.index(writer)
    fail_in_turn(failing_allocator, [*writer, chain_recording], first, 2 * len(WRITERS))


def test_a_failed_allocation_is_not_damage(chain_recording, failing_allocator, tmp_path):
    run("pack", chain_recording, "-o", tmp_path / "packed")
    fail_in_turn(failing_allocator, ["export", "-f", "folded", tmp_path / "packed"], 1, 1)


def test_a_failed_allocation_changes_no_match_and_no_verdict(failing_allocator, tmp_path):
    """The patterns have no anchors, for which glibc 2.36 frees twice if an allocation fails."""
    runs = [tmp_path / str(number) for number in range(6)]
    for number, path in enumerate(runs):
        path.write_text(f"main;parse;alloc {100 + number}\nmain;render {50 - number}\nidle 9\n")
    command = ["diff", "--focus", "ma.n", "--hide", "pars|rend", *runs[:3], "--vs", *runs[3:]]
    fail_in_turn(failing_allocator, command, 1, 7)


def test_out_of_descriptors(chain_recording, tmp_path):
    """The output holds the last descriptor, so the limit is met when a binary is to be opened."""
    need_plain_build()

    def limit_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (4, 4))

    command = ["export", "-o", tmp_path / "out.folded", chain_recording]
    error = run(*command, status=1, preexec_fn=limit_descriptors).stderr
    assert "Too many open files" in error and not os.listdir(tmp_path)


def test_binary_shrinks_while_it_is_read(chain, tmp_path):
    """The recording comes through a pipe, so that we can cut the binary between two samples."""
    binary = shutil.copy(chain, tmp_path / "app")
    data = PerfData()
    at = data.map_program(binary, 7)
    for _ in range(20000):
        data.sample(7, at["leaf"])
        data.finish_round()
    command = [*COMMAND, "report", "-j2", "--sort", "srcline", "-"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        while str(binary) not in open(f"/proc/{child.pid}/maps").read():
            child.stdin.write(data.pipe_bytes() if data.events else b"".join(data.records))
            data.events = []
        os.truncate(binary, 0)
        output, errors = child.communicate()
    assert child.returncode == 0 and b"100.00%" in output
    assert f"{binary} shrank while it was read" in errors.decode()
