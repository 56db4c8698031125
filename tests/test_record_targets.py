"""What `unspool record` can be asked for: children, cgroups, tracepoints and raw events."""

import os
import re
import secrets
import signal
import subprocess
from pathlib import Path

import pytest

from support import programs, recorder
from support.command import folded, run, run_json

KNOWN = ";main;outer;middle;leaf"
FOR_EVER = 600_000
CALLS = r"""
#include <unistd.h>
__attribute__((noipa)) int ask(int fd) { return close(fd) + 1; }
int main(void) { for (int i = 0; i < 30; i++) ask(i % 3 ? 77 : 99), usleep(1000); }
"""


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    recorder.need_events()
    monkeypatch.chdir(tmp_path)


def known_samples(*options):
    return sum(n for stack, n in folded("--weight", "samples", *options).items() if KNOWN in stack)


def children_of(process):
    return Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()


def test_children_that_already_run_are_recorded_or_pointed_to(chain, sampler):
    with recorder.started("sh", "-c", f"({chain} {FOR_EVER}; :) & wait") as server:
        recorder.wait_until(lambda: children_of(server))
        command = ["record", *sampler, "-e", "cpu-clock:u", "-p", server.pid, "-d", 0.6]
        assert "add --children" in run(*command).stderr
        assert run_json("info")["samples"] == 0
        assert "--children" not in run(*command, "--children").stderr
        assert known_samples() > 10


def test_the_recorder_is_not_one_of_the_children(chain):
    command = " ".join(map(str, recorder.COMMAND))
    script = f"{chain} {FOR_EVER} & {command} record -e cpu-clock:u -p $$ --children -d 0.5"
    with recorder.started("sh", "-c", f"{script}; :") as shell:
        assert shell.wait() == 0
    assert {row["name"] for row in run_json("report", "-s", "comm")["rows"]} == {chain.name}


@pytest.fixture
def container():
    """A cgroup that is named as Docker names them."""
    recorder.need_events(everyone=True)
    mounts = Path("/proc/mounts").read_text()
    root = re.search(r" (/sys/fs/cgroup\S*) cgroup2 rw", mounts)
    if not root or not os.access(root[1], os.W_OK):
        pytest.skip("no cgroup can be made here")
    folder = Path(root[1], f"docker-{secrets.token_hex(32)}.scope")
    (folder / "inner").mkdir(parents=True)
    yield folder
    recorder.wait_until(lambda: "populated 0" in (folder / "cgroup.events").read_text())
    (folder / "inner").rmdir()
    folder.rmdir()


def short_id(container):
    return container.name.removeprefix("docker-")[:12]


@pytest.mark.parametrize("spell", [str, lambda folder: "/" + folder.name, short_id])
def test_a_cgroup_gets_its_processes_and_no_others(chain, sampler, container, spell):
    with recorder.started(chain, FOR_EVER) as inside, recorder.started(chain, FOR_EVER):
        (container / "inner/cgroup.procs").write_text(str(inside.pid))
        run("record", *sampler, "-e", "cpu-clock:u", "--cgroup", spell(container), "-d", 0.3)
    assert [row["pid"] for row in run_json("report", "-s", "pid")["rows"]] == [inside.pid]
    assert known_samples("--label", f"container={short_id(container)}") == known_samples() > 5


def test_a_process_that_is_moved_into_the_cgroup_has_its_names(chain, container):
    with recorder.started(chain, FOR_EVER) as late:
        move = f"echo {late.pid} >{container}/cgroup.procs; sleep 0.5"
        run("record", "-e", "cpu-clock:u", "--cgroup", container, "sh", "-c", move)
    assert known_samples("--label", f"container={short_id(container)}") > 5
    assert run_json("doctor")["whole_percent"] > 95


def test_a_command_is_labeled_once_it_runs_in_a_container(chain, container):
    script = f"{chain} 100; echo $$ >{container}/cgroup.procs; exec {chain} 500"
    run("record", "-e", "cpu-clock:u", "sh", "-c", script)
    assert 0 < known_samples("--label", f"container={short_id(container)}") < known_samples()


@pytest.fixture
def calls(tmp_path):
    recorder.need_events(kernel=True)
    if not os.access("/sys/kernel/tracing/events/syscalls", os.R_OK):
        pytest.skip("tracefs cannot be read")
    Path("calls.c").write_text(CALLS)
    programs.tool("cc", "-O2", "-g", "calls.c", "-o", "calls")
    return tmp_path / "calls"


def test_each_hit_of_a_tracepoint_has_its_stack_and_its_fields(calls, sampler):
    run("record", *sampler, "-e", "syscalls:sys_*_close", calls)
    for event in ["syscalls:sys_enter_close", "syscalls:sys_exit_close"]:
        stacks = folded("--event", event)
        assert sum(n for stack, n in stacks.items() if ";main;ask;" in stack) == 30
    rows = run_json("report", "--event", "syscalls:sys_enter_close", "-s", "fd")["rows"]
    assert [(row["name"], row["self"]) for row in rows[:2]] == [("77", 20), ("99", 10)]
    assert run("script").stdout.count("fd: 0x0000004d") == 20
    assert programs.tool("perf", "script", "-G").count("fd: 0x0000004d") == 20
    assert "cannot sort by 'fdd'" in run("report", "-s", "fdd", status=2).stderr


def test_a_tracepoint_names_no_process_that_was_not_asked_for(calls, chain, tmp_path):
    (tmp_path / "bystander").symlink_to(chain)
    pinned = ["taskset", "-c", min(os.sched_getaffinity(0))]
    with recorder.started(*pinned, "./bystander", FOR_EVER):
        run("record", "--no-compress", "-e", "sched:sched_switch", *pinned, calls)
    assert run("script").stdout.count("prev_comm=calls") >= 30
    assert b"bystander" not in Path("perf.data").read_bytes()


def test_a_raw_event_goes_to_the_cpu_with_its_number(chain):
    result = run("record", "-e", "r00c0:u", chain, 50, status=None)
    if result.returncode:
        assert "rc0" in result.stderr and "has no counter" in result.stderr
    else:
        assert "rc0" in run_json("info")["events"][0]["name"]


@pytest.mark.parametrize(
    "options, status, message",
    [
        (["--children", "true"], 2, "--children goes with -p"),
        (["--cgroup", "/", "-a"], 2, "choose one of"),
        (["--cgroup", "/tmp"], 1, "there is no cgroup '/tmp'"),
        (["-e", "rxyz", "true"], 2, "there is no event 'rxyz'"),
        (["-e", "../..:kernel", "true"], 2, "there is no event"),
    ],
)
def test_a_wrong_target_is_refused(options, status, message):
    assert message in run("record", *options, status=status).stderr


def test_sigusr2_leaves_the_recorder_and_the_command_as_they_were():
    script = "grep SigIgn /proc/self/status; read line"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with recorder.start("record", "-e", "cpu-clock:u", "sh", "-c", script, **pipes) as process:
        ignored = int(process.stdout.readline().split()[1], 16)
        process.send_signal(signal.SIGUSR2)
        assert "wrote" in process.communicate("\n")[1] and process.returncode == 0
    assert not ignored >> (signal.SIGUSR2 - 1) & 1
