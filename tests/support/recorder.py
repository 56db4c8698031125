"""Running `unspool record` and `unspool top`, also as a user without privileges."""

import contextlib
import ctypes
import errno
import functools
import os
import platform
import re
import shutil
import signal
import struct
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from support.command import COMMAND, RUNNER, UNSPOOL

CAP_PERFMON = 38  # CAP_BPF comes next.
NOBODY = 65534
AS_NOBODY = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}


def paranoia():
    return int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())


@functools.cache
def _why_refused(kernel, everyone, hardware):
    """Asks the kernel itself, so that a broken recorder cannot pass for a machine without one."""
    number = {"x86_64": 298, "aarch64": 241, "riscv64": 241}.get(platform.machine())
    flags = 1 | (0 if kernel else 3 << 5)  # disabled, and perhaps for the user side alone
    attr = struct.pack("IIQQQQQ", not hardware, 64, 0, 10**6, 0, 0, flags).ljust(64, b"\0")
    libc = ctypes.CDLL(None, use_errno=True)
    task, cpu = (-1, min(os.sched_getaffinity(0))) if everyone else (0, -1)
    fd = libc.syscall(number, attr, task, cpu, -1, 0) if number and not RUNNER else -1
    if fd < 0:
        return os.strerror(ctypes.get_errno() or errno.ENOSYS)
    return os.close(fd)


def has_pmu():
    return not _why_refused(False, False, True)


def need_events(kernel=False, everyone=False):
    if reason := _why_refused(kernel, everyone, False):
        pytest.skip(f"perf_event_open does not allow it here: {reason}")


@functools.cache
def why_no_bpf():
    """Asks the build and the kernel, so that a refused program cannot pass for such a machine."""
    status = Path("/proc/self/status").read_text()
    capabilities = int(status.split("CapEff:")[1].split()[0], 16)
    release = tuple(map(int, re.match(r"(\d+)\.(\d+)", platform.release()).groups()))
    if RUNNER or b"unspool_sample" not in UNSPOOL.read_bytes():
        return "this build has none"
    if ~capabilities >> CAP_PERFMON & 3 or _why_refused(True, True, False):
        return "it takes privileges"
    if release < (6, 4) or not os.path.exists("/sys/kernel/btf/vmlinux"):
        return "this kernel may be too old"


def options_for(sampler):
    """Skips the test if that sampler cannot run here."""
    if sampler == "bpf" and (reason := why_no_bpf()):
        pytest.skip(f"no BPF: {reason}")
    return ["--no-bpf"] if sampler == "perf" else []


@contextlib.contextmanager
def started(*command, **options):
    """A process in a group of its own, all of which is ended afterwards."""
    options.setdefault("stdin", subprocess.DEVNULL)
    process = subprocess.Popen(list(map(str, command)), start_new_session=True, **options)
    with process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def start(*arguments, **options):
    options.setdefault("stderr", subprocess.PIPE)
    return started(*COMMAND, *arguments, text=True, **options)


def wait_until(condition, seconds=60):
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end, "waited in vain"
        time.sleep(0.05)
    return result


@contextlib.contextmanager
def open_folder(*files):
    """A folder that anyone may use, with unspool and these files in it."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        os.chmod(name, 0o777)
        for path in [UNSPOOL, *files]:
            shutil.copy(path, name)
        yield Path(name)


def run_unprivileged(folder, *arguments, **options):
    return subprocess.run(
        [folder / UNSPOOL.name, *map(str, arguments)],
        cwd=folder,
        env={**os.environ, "HOME": str(folder)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
        **AS_NOBODY,
        **options,
    )
