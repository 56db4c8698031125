"""Running out of memory or descriptors, and files that shrink."""

import os
import resource
import shutil
import subprocess

import pytest

from support.command import COMMAND, RUNNER, UNSPOOL, run
from support.perf_data import PerfData
from support.programs import tool


def outcomes(recording, kind, limits, **options):
    """Under each limit, unspool gives the right answer or says why not."""
    if RUNNER or "san_init" in tool("nm", UNSPOOL):
        pytest.skip("an emulator or a sanitizer would meet the limit first")
    command = ["export", "-f", "folded", recording]
    answer, messages = run(*command, **options).stdout, set()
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
    messages = outcomes(chain_recording, resource.RLIMIT_AS, limits)
    assert "done" in messages and "out of memory" in messages
    assert messages <= {"done", "out of memory", "Cannot allocate memory"}


def test_out_of_descriptors(chain):
    """A pipe keeps its descriptor, so the limit is met when a binary is to be opened."""
    data = PerfData()
    at = data.map_program(chain, 7)
    for _ in range(5000):
        data.sample(7, at["leaf"])
        data.finish_round()
    piped = data.pipe_bytes().decode(errors="surrogateescape")
    messages = outcomes("-", resource.RLIMIT_NOFILE, range(4, 12), input=piped)
    assert messages == {"done", "Too many open files"}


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
