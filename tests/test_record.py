"""unspool record, on real programs."""

import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import time

import pytest

from support import programs, recorder
from support.command import COMMAND, folded, parse_folded, run, run_json, share

KNOWN = ";main;outer;middle;leaf"
FOR_EVER = 600_000


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    recorder.need_events()
    monkeypatch.chdir(tmp_path)


def record(*arguments, **options):
    return run("record", "-e", "cpu-clock:u", *arguments, **options)


def info(path="perf.data"):
    return run_json("info", path)


def is_whole_and_known(stack):
    return re.fullmatch(rf"\w+;_start;.*{KNOWN}(;step)?", stack)


def named_samples():
    """Of a file that may still be growing."""
    return run("export", "-f", "folded", status=None).stdout.count(KNOWN)


def test_a_command_gets_its_stacks_at_the_rate_asked_for(chain, sampler):
    result = record(*sampler, "-F", 2000, "--", chain, 200)
    stacks = folded()
    assert share(stacks, is_whole_and_known) > 0.9 and share(stacks, ";leaf;step") > 0.9
    assert sum(stacks.values()) == pytest.approx(400, rel=0.25)
    assert f"wrote perf.data: {sum(stacks.values())} samples, 0 lost" in result.stderr
    assert os.stat("perf.data").st_mode & 0o777 == 0o600 and os.listdir() == ["perf.data"]


def test_the_default_is_cycles_where_there_are_any_and_large_dumps(chain):
    run("record", chain, 30)
    [event] = info()["events"]
    assert event["name"].split(":")[0] == ("cycles" if recorder.has_pmu() else "cpu-clock")
    assert event["stack_dump_size"] >= 16384 and event["samples"]


def test_perf_lists_every_sample(chain):
    record(chain, 100)
    listed = programs.tool("perf", "script", "-F", "comm,ip,sym", "--no-inline").split("\n\n")[:-1]
    assert len(listed) == info()["samples"]
    assert sum(bool(re.search(r"leaf\n.*middle\n.*outer\n.*main", each)) for each in listed) > 70


def test_kernel_frames_have_names(sampler):
    recorder.need_events(kernel=True)
    if "0000000000000000 T" in open("/proc/kallsyms").read(4096):
        pytest.skip("the kernel hides its addresses")
    run(
        "record",
        *sampler,
        "-e",
        "cpu-clock",
        "dd",
        "if=/dev/urandom",
        "of=/dev/null",
        "bs=1M",
        "count=30",
    )
    assert share(folded(), lambda stack: re.search(r"read.*;vfs_read;", stack)) > 0.7


def test_frame_pointers(tmp_path, sampler):
    program = programs.build(tmp_path, "chain.c", "-O0", "-g")
    record(*sampler, "--call-graph", "fp", program, 100)
    assert share(folded(), KNOWN) > 0.9 and info()["events"][0]["stacks"] == "chain"


def test_a_small_dump_cuts_stacks_and_the_file_says_why(chain, sampler):
    record(*sampler, "--call-graph", "dwarf,64", chain, 100)
    assert share(folded(), "chain;[truncated];") > 0.9
    assert "stack_dump_too_small" in run("doctor", "--json").stdout


def test_several_events_and_a_period(sampler):
    touch = "import mmap\nfor _ in range(5000): mmap.mmap(-1, 1)[0] = 1"
    run(
        "record",
        *sampler,
        "-e",
        "page-faults:u,minor-faults:u",
        "-c",
        100,
        sys.executable,
        "-Sc",
        touch,
    )
    events = info()["events"]
    assert [event["name"] for event in events] == ["page-faults:u", "minor-faults:u"]
    assert all(4500 < event["period"] == 100 * event["samples"] < 10_000 for event in events)


def test_no_stack_memory_reaches_the_file(chain, sampler):
    secret = "top-of-the-stack-" * 4
    record(*sampler, "--no-compress", chain, 50, env={"SECRET": secret})
    assert info()["samples"] and secret.encode() not in open("perf.data", "rb").read()
    assert os.path.getsize("perf.data") < 1000 * info()["samples"] + 20_000


@pytest.mark.parametrize("make", ["cp {0} app{1}; ./app{1} 30; rm app{1}", "cp {0} app; ./app 250"])
def test_programs_that_are_soon_deleted_or_overwritten_have_names(tmp_path, make):
    """Each is built to call its innermost function by another name."""
    builds = [
        programs.build(tmp_path, "chain.c", "-O2", "-g", f"-Dleaf=leaf{n}", name=f"build{n}")
        for n in range(3)
    ]
    record("sh", "-c", ";".join(make.format(each, n) for n, each in enumerate(builds)) + ";: >app")
    for each in builds:
        each.unlink()
    stacks = folded()
    for n in range(3):
        assert share(stacks, f"{KNOWN}{n};step") > 0.2


def test_a_program_that_only_its_own_mount_namespace_has(tmp_path, chain, sampler):
    programs.need("unshare")
    if subprocess.run(["unshare", "-mpf", "mount", "-t", "tmpfs", "none", tmp_path]).returncode:
        pytest.skip("mount namespaces are not allowed")
    (tmp_path / "inside").mkdir()
    script = f"mount -t tmpfs none inside && cp {chain} inside/app && inside/app 150"
    record(*sampler, "unshare", "-mpf", "sh", "-c", script)
    assert not os.listdir("inside") and share(folded(), is_whole_and_known) > 0.8


def test_generated_code_keeps_its_names_without_the_map():
    programs.need("node")
    script = """function generated() { let s = 0; for (let i = 0; i < 1e6; i++) s += i; return s }
        while (process.cpuUsage().user < 4e5) generated(); console.log(process.pid)"""
    pid = int(record("--no-runtimes", "node", "--perf-basic-prof", "-e", script).stdout)
    os.unlink(f"/tmp/perf-{pid}.map")
    assert share(folded(), "generated") > 0.3


def test_time_off_the_cpu(tmp_path, sampler):
    recorder.need_events(kernel=True)
    program = programs.build(tmp_path, "waits.c", "-O2", "-g")
    run("record", *sampler, "--off-cpu", program, "took")
    took = parse_folded((tmp_path / "took").read_text())
    rows = {row["name"]: row["total"] for row in run_json("report", "--event", "off-cpu")["rows"]}
    for name in ["short_naps", "long_nap"]:
        assert rows[name] == pytest.approx(took[name], rel=0.15)


def test_a_wait_that_outlasts_the_recording_counts_to_its_end():
    recorder.need_events(kernel=True)
    with recorder.started("sh", "-c", "read go; exec sleep 600", stdin=subprocess.PIPE) as target:
        with recorder.start("record", "--off-cpu", "-p", target.pid) as process:
            recorder.wait_until(lambda: os.path.exists("perf.data"))
            target.stdin.close()
            recorder.wait_until(lambda: "nanosleep" in run("script", status=None).stdout)
            time.sleep(0.5)
            process.terminate()
            assert process.wait(60) == 0
    assert max(folded("--event", "off-cpu", weight="period").values()) > 0.5e9


@pytest.mark.parametrize("how", [[], ["churn"]])
def test_a_running_process_with_threads_present_and_future(tmp_path, how, sampler):
    program = programs.build(tmp_path, "workers.c", "-O2", "-g", "-pthread")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with recorder.started(program, *how, **pipes) as target:
        target.stdout.readline()
        program.unlink()
        with recorder.start("record", *sampler, "-e", "cpu-clock:u", "-p", target.pid) as process:
            recorder.wait_until(lambda: ";early" in run("export", "-ffolded", status=None).stdout)
            target.stdin.close()
            assert process.wait(60) == 0, process.stderr.read()
    stacks = folded(weight="period")
    late = sum(weight for stack, weight in stacks.items() if ";late" in stack)
    assert late == pytest.approx(200e6, rel=0.25)  # so it was not counted twice
    assert all(stack.startswith("workers;") for stack in stacks)


def test_several_processes_are_recorded_until_the_last_exits(chain, sampler):
    with recorder.started("sh", "-c", f"read go; exec {chain} 200", stdin=subprocess.PIPE) as one:
        with recorder.started("sh", "-c", "read go", stdin=subprocess.PIPE) as other:
            pids = f"{one.pid},{other.pid},{one.pid}"
            with recorder.start("record", *sampler, "-e", "cpu-clock:u", "-p", pids) as process:
                recorder.wait_until(lambda: os.path.exists("perf.data"))
                other.stdin.close()
                one.stdin.close()
                assert process.wait(60) == 0
    assert info()["period"] == pytest.approx(200e6, rel=0.25)


def test_all_cpus(chain, sampler):
    recorder.need_events(everyone=True)
    with recorder.started(chain, FOR_EVER) as before:
        record(*sampler, "-a", "--no-debuginfod", "sh", "-c", f"echo $$ >pid; exec {chain} 100")
    for pid in [before.pid, int(open("pid").read())]:
        assert share(folded("--pid", pid), is_whole_and_known) > 0.8


def test_a_duration_ends_the_recording_and_the_command(chain):
    record("--duration", 0.3, chain, FOR_EVER)
    assert 0 < info()["last_time"] - info()["first_time"] < 5e9 and not info()["damaged"]


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 42", 42), ("kill -USR1 $$", 138)])
def test_the_exit_status_is_passed_on(script, status):
    record("sh", "-c", script, status=status)
    assert not info()["damaged"]


def test_the_command_gets_its_streams_and_nothing_else_of_ours(sampler):
    script = "cat; ls /proc/$$/fd; grep -E 'SigIgn|SigBlk' /proc/self/status; ulimit -n"
    options = {"input": "in\n", "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    alone = subprocess.run(["sh", "-c", script], capture_output=True, text=True, **options)
    assert record(*sampler, "sh", "-c", script, **options).stdout == alone.stdout


def test_standard_output_can_take_the_recording(chain):
    result = record("-o", "-", "sh", "-c", f"echo hello; {chain} 50", text=False)
    assert b"hello" in result.stderr
    assert KNOWN.encode() in run("export", "-ffolded", "-", input=result.stdout, text=False).stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_finishes_the_file(chain, number):
    with recorder.start("record", chain, FOR_EVER) as process:
        recorder.wait_until(named_samples)
        process.send_signal(number)
        assert process.wait(60) == 128 + number
        assert "wrote perf.data" in process.stderr.read()
    assert not info()["damaged"] and share(folded(), KNOWN) > 0.8


def test_after_kill_9_all_but_the_last_second_is_there_with_names(tmp_path, chain):
    program = shutil.copy(chain, tmp_path)
    with recorder.start("record", "-e", "cpu-clock:u", program, FOR_EVER) as process:
        recorder.wait_until(named_samples)
        os.unlink(program)
        time.sleep(1.2)
        killed_at = time.monotonic_ns()
        process.kill()
    assert info()["damaged"] and info()["last_time"] > killed_at - 1e9
    assert share(folded(), is_whole_and_known) > 0.9
    assert "did not finish" in run("pack", "-o", "whole.data").stderr
    assert folded("whole.data") == folded()
    assert info("whole.data")["damaged"]  # Packing does not bring back the end of the run.


def test_a_full_disk_keeps_what_was_written_and_lets_the_command_finish(chain):
    limit = 60_000
    with recorder.start(
        *["record", "-e", "cpu-clock:u", "-F", 2000, "--no-compress"],
        *["sh", "-c", f"{chain} 400; : >done"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    ) as process:
        assert process.wait(100) == 1
        assert re.search(r"File too large\n.*perf.data has what was", process.stderr.read())
    assert os.path.exists("done") and os.path.getsize("perf.data") == limit
    assert info()["samples"] > 250 and share(folded(), KNOWN) > 0.8


def test_lost_samples_are_counted(chain, sampler):
    script = f"kill -STOP $PPID; {chain} 600; kill -CONT $PPID"
    result = record(
        *[*sampler, "-F", 8000, "--call-graph", "dwarf,65528", "sh", "-c", script],
        preexec_fn=lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]),  # one buffer
    )
    if not info()["lost"] and int(os.uname().release.split(".")[0]) < 6:
        pytest.skip("this kernel does not tell of a loss that no record follows")
    if not info()["lost"] and os.cpu_count() > 2 and not sampler:
        pytest.skip("the buffer that all CPUs share had room for everything")
    assert info()["lost"] > 200 and f"{info()['lost']} lost" in result.stderr
    assert info()["samples"] + info()["lost"] == pytest.approx(4800, rel=0.25)


def test_an_old_output_is_kept_and_a_mistake_does_not_displace_it(tmp_path):
    (tmp_path / "perf.data").write_text("earlier")
    assert "cannot run no-such-program" in record("no-such-program", status=127).stderr
    record(tmp_path, status=126)
    record("-e", "no-such-event", "true", status=2)
    assert os.listdir() == ["perf.data"]
    record("true")
    assert (tmp_path / "perf.data.old").read_text() == "earlier" and info()["format"] == "perf"


def test_the_command_does_not_run_if_its_recording_cannot_be_written():
    assert "cannot write no/such" in record("-o", "no/such", "touch", "ran", status=1).stderr
    assert not os.listdir()


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        ([], 2, "say what to record"),
        (["-a", "-p", os.getpid()], 2, "one of -p, -a and --cgroup"),
        (["-p", "12x"], 2, "no list of process ids"),
        (["-p", 2**31 - 1], 1, "there is no process 2147483647"),
        (["-F", 0, "true"], 2, "cannot be 0"),
        (["-F", 10, "-c", 10, "true"], 2, "not both"),
        (["--call-graph", "lbr", "true"], 2, "dwarf, dwarf,BYTES or fp"),
        (["--call-graph", "dwarf,100000", "true"], 2, "at most 65528"),
        (["-e", "cycles:x", "true"], 2, "there is no event 'cycles:x'"),
        (["--duration", 0, "true"], 2, "a millisecond or more"),
    ],
)
def test_wrong_requests(arguments, status, message):
    assert message in run("record", *arguments, status=status).stderr and not os.listdir()


def test_a_frequency_above_the_limit_is_lowered():
    assert "perf_event_max_sample_rate" in record("-F", 10**9, "true").stderr


def test_a_missing_counter_is_explained():
    if recorder.has_pmu():
        pytest.skip("this CPU has counters")
    assert "use -e cpu-clock" in run("record", "-e", "cache-misses", "true", status=1).stderr


@pytest.fixture
def unprivileged(chain):
    if recorder.paranoia() != 2:
        pytest.skip("kernel.perf_event_paranoid is not 2")
    with recorder.open_folder(chain) as folder:
        yield folder


@pytest.mark.parametrize("lockable", [0, 8 << 20])
def test_without_privileges_user_stacks_fit_the_locked_memory_limit(unprivileged, lockable):
    limit = min(lockable, resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] % 2**64)
    result = recorder.run_unprivileged(
        *[unprivileged, "record", "sh", "-c", "./chain 200; rm -f chain"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (limit, limit)),
    )
    if not limit and "too little memory may be locked" in result.stderr:
        pytest.skip("another recorder of this user has the memory")
    assert result.returncode == 0 and "user stacks only" in result.stderr, result.stderr
    assert info(unprivileged / "perf.data")["events"][0]["name"].endswith(":u")
    assert share(folded(unprivileged / "perf.data"), is_whole_and_known) > 0.85


@pytest.mark.parametrize(
    "arguments, advice",
    [
        (["-a"], "all CPUs while kernel.perf_event_paranoid is 2.*paranoid=0"),
        (["--off-cpu", "true"], "in the kernel.*paranoid=1"),
        (["-e", "cpu-clock:k", "true"], "in the kernel.*paranoid=1"),
    ],
)
def test_without_privileges_a_refusal_says_what_to_run(unprivileged, arguments, advice):
    result = recorder.run_unprivileged(unprivileged, "record", *arguments)
    assert result.returncode == 1 and re.search(advice, result.stderr), result.stderr
    assert not list(unprivileged.glob("perf.data*"))


def test_without_privileges_the_process_of_another_user_is_refused(unprivileged):
    if not recorder.AS_NOBODY:
        pytest.skip("it takes root to be two users")
    with recorder.started("sleep", 600) as target:
        result = recorder.run_unprivileged(unprivileged, "record", "-p", target.pid)
    assert result.returncode == 1 and "belongs to another user" in result.stderr


def test_too_few_descriptors_are_explained(tmp_path):
    program = programs.build(tmp_path, "workers.c", "-O2", "-pthread")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    few = 50 + 2 * os.cpu_count()
    with recorder.started(program, "churn", **pipes) as target:
        target.stdout.readline()
        script = f'ulimit -n {few}; exec "$@" record -p {target.pid}'
        result = subprocess.run(["sh", "-c", script, "sh", *COMMAND], capture_output=True)
    assert result.returncode == 1 and b"ulimit -n" in result.stderr


@pytest.fixture(scope="module")
def short_lives(tmp_path_factory):
    return programs.build(tmp_path_factory.mktemp("lives"), "short_lives.c", "-O1", "-pthread")


@pytest.mark.parametrize("event", ["cpu-clock", "cpu-clock:u"])
def test_without_bpf_short_threads_are_a_frame_of_their_own(short_lives, event):
    recorder.need_events(kernel=":u" not in event)
    run("record", "--no-bpf", "-e", event, short_lives, "threads")
    stacks = folded()
    short = share(stacks, "short_lives;[unsampled]") + share(stacks, "short_work")
    assert 0.6 < short / share(stacks, "long_work") < 1.6
    assert "unsampled" in run("doctor", "--json").stdout


def test_time_in_the_kernel_is_no_shortfall_of_the_user_side():
    script = "for n in 1 2 3; do dd if=/dev/urandom of=/dev/null bs=1M count=30; done"
    record("--no-bpf", "sh", "-c", script)
    assert "unsampled" not in run("export", "-ffolded").stdout


def test_stacks_stay_right_after_the_recorder_has_forgotten_earlier_ones(tmp_path):
    """Some 20,000 stacks have twice as many callers as it remembers, and fill a temporary file."""
    record("-F", 15000, programs.build(tmp_path, "many_stacks.c", "-O1"), 1500)
    paths = [stack.split(";main;")[-1].split(";") for stack in folded()]
    paths = [path for path in paths if path[-1] in ("even", "odd")]
    assert len(paths) > 10_000 and not info()["damaged"]
    assert all(len(path) == 25 and path.count("left") % 2 == (path[-1] == "odd") for path in paths)
    listed = programs.tool("perf", "script", "-F", "comm", "-G").splitlines()
    assert len(listed) == info()["samples"]
