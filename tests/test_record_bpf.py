"""What the BPF sampler does that plain perf events do not, and when it gives way to them."""

import ctypes
import errno
import os
import platform
import re
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from support import programs, recorder
from support.command import COMMAND, folded, run, run_json, share

RECORD = ["record", "-e", "cpu-clock"]
FOR_EVER = 600_000


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    recorder.options_for("bpf")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def large_stack(tmp_path_factory):
    flags = ["-O1", "-g", "-pthread", "-fno-stack-clash-protection"]
    return programs.build(tmp_path_factory.mktemp("stack"), "large_stack.c", *flags)


@pytest.fixture(scope="module")
def short_lives(tmp_path_factory):
    return programs.build(tmp_path_factory.mktemp("lives"), "short_lives.c", "-O1", "-pthread")


def sampler_said(path="perf.data"):
    return re.search(r"sampler +(.*)\nsampler reason +(.*)", run("info", path).stdout).groups()


def record_within(unshare_options, setup, *arguments):
    programs.need("unshare")
    if subprocess.run(["unshare", *unshare_options, "true"]).returncode:
        pytest.skip("namespaces are not allowed")
    script = f'{setup} && exec "$@"'
    programs.tool("unshare", *unshare_options, "sh", "-c", script, "sh", *COMMAND, *arguments)


def test_info_says_which_sampler_ran():
    run(*RECORD, "true")
    assert sampler_said()[0] == "bpf"
    run(*RECORD, "--no-bpf", "true")
    assert sampler_said() == ("perf", "BPF was turned off")


def test_a_kernel_without_btf_gets_plain_events(chain):
    record_within(["-m"], "mount -t tmpfs none /sys/kernel/btf", *RECORD, chain, 50)
    assert sampler_said() == ("perf", "this kernel has no BTF")
    assert share(folded(), ";main;outer;middle;leaf") > 0.8


def test_a_program_that_does_not_load_gives_way_in_silence(chain):
    Path("btf").write_text("not BTF")
    setup = "mount --bind btf /sys/kernel/btf/vmlinux && exec 2>said"
    record_within(["-m"], setup, *RECORD, "-q", chain, 50)
    assert sampler_said()[0] == "perf" and "refused" in sampler_said()[1]
    assert "bpf" not in Path("said").read_text().lower()
    assert share(folded(), ";main;outer;middle;leaf") > 0.8


def test_a_user_without_privileges_gets_plain_events(chain):
    if recorder.paranoia() > 2 or not recorder.AS_NOBODY:
        pytest.skip("it takes root, and another user who may record")
    with recorder.open_folder(chain) as folder:
        assert recorder.run_unprivileged(folder, "record", "./chain", 20).returncode == 0
        sampler, reason = sampler_said(folder / "perf.data")
    assert sampler == "perf" and "CAP_BPF" in reason


@pytest.mark.parametrize("where", ["main", "thread"])
@pytest.mark.parametrize("how, frames", [("dense", 512), ("sparse", 8)])
def test_stacks_are_whole_up_to_512_kib(large_stack, where, how, frames):
    run(*RECORD, "-F", 500, large_stack, where, how, 512)
    root = "_start;.*;main" if where == "main" else r"\w*clone\w*;start_thread"
    whole = re.compile(rf"large_stack;{root};top(;descend){{{frames}}};spin(;.*)?")
    assert share(folded(), whole.fullmatch) > 0.85


def test_a_larger_stack_is_cut_and_says_so(large_stack):
    run(*RECORD, large_stack, "main", "dense", 700)
    assert share(folded(), r"large_stack;[truncated];descend;descend") > 0.85
    assert "stack_dump_too_small" in run("doctor", "--json").stdout


def test_a_coroutine_has_the_same_stack_as_with_plain_events(large_stack):
    commonest = []
    for options in [[], ["--no-bpf"]]:
        run(*RECORD, *options, large_stack, "coroutine", "dense", 20)
        commonest.append(folded().most_common(1)[0][0])
    assert commonest[0] == commonest[1] and ";top" + ";descend" * 20 + ";spin" in commonest[0]


@pytest.mark.parametrize(
    "what, options", [("threads", []), ("processes", []), ("threads", ["--call-graph", "fp"])]
)
def test_short_lives_get_their_share(short_lives, what, options):
    run(*RECORD, *options, short_lives, what)
    stacks = folded()
    assert 0.7 < share(stacks, "short_work") / share(stacks, "long_work") < 1.5


def test_nothing_of_another_process_reaches_the_file(chain):
    with recorder.started(shutil.copy(chain, "./bystander"), FOR_EVER):
        run(*RECORD, "-F", 4000, "--no-compress", "sh", "-c", f"sleep 0.1; exec {chain} 100")
    assert b"bystander" not in Path("perf.data").read_bytes()
    assert {stack.split(";")[0] for stack in folded()} - {"sh", "sleep"} == {"chain"}
    assert run_json("info")["processes"] <= 2


def test_a_recorder_in_a_pid_namespace(chain):
    script = f"echo $$ >pid; {chain} 50; exec unshare -pf {chain} 50"
    with recorder.started(shutil.copy(chain, "./bystander"), FOR_EVER):
        record_within(["-pf", "--mount-proc"], "true", *RECORD, "sh", "-c", script)
    assert sampler_said()[0] == "bpf"
    rows = run_json("report", "--comm", "chain", "--sort", "pid")["rows"]
    assert len(rows) == 2 and share(folded(), ";main;outer;middle;leaf") > 0.8


def loaded_by(process):
    """The kernel's ids of its programs and maps."""
    text = "".join(path.read_text() for path in Path(f"/proc/{process.pid}/fdinfo").iterdir())
    return set(re.findall(r"^(prog|map)_id:\s*(\d+)", text, re.M))


def is_loaded(kind, number):
    libc = ctypes.CDLL(None, use_errno=True)
    call = {"x86_64": 321, "aarch64": 280}[platform.machine()]
    get_fd_by_id = {"prog": 13, "map": 14}[kind]
    fd = libc.syscall(call, get_fd_by_id, struct.pack("III", int(number), 0, 0), 12)
    assert fd >= 0 or ctypes.get_errno() == errno.ENOENT
    return fd >= 0 and os.close(fd) is None


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_nothing_stays_loaded_while_the_target_runs_on(number):
    with recorder.started("sleep", 600) as target:
        with recorder.start(*RECORD, "-e", "page-faults", "-p", target.pid) as process:
            recorder.wait_until(lambda: os.path.exists("perf.data"))
            loaded = loaded_by(process)
            assert len(loaded) >= 5 and all(is_loaded(*each) for each in loaded)
            process.send_signal(number)
            process.wait(60)
        recorder.wait_until(lambda: not any(is_loaded(*each) for each in loaded), 20)


def test_what_other_processes_do_is_no_loss(chain):
    with recorder.started(chain, FOR_EVER):
        run(*RECORD, "-F", 20000, "sleep", 0.3)
    assert run_json("info")["lost"] == 0
