"""What the recorder holds on to, and what it cannot see."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support import programs, recorder
from support.command import BUILD, COMMAND, ROOT, folded, run, run_json, share

WHOLE = r"\w+;_start;.*;main;outer;middle;{};step"
RECORD = ["record", "-e", "cpu-clock:u"]
CPUS = "/sys/devices/system/cpu"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    recorder.need_events()
    monkeypatch.chdir(tmp_path)


def need_unshare(*options):
    programs.need("unshare")
    if subprocess.run(["unshare", *options, "true"], stderr=subprocess.DEVNULL).returncode:
        pytest.skip(f"unshare {' '.join(options)} is not allowed")


def build(folder, number, *flags):
    flags = ["-O2", "-g", f"-Dleaf=leaf{number}", *flags]
    return programs.build(folder, "chain.c", *flags, name=f"build{number}")


def whole_share(stacks, leaf="leaf"):
    return share(stacks, re.compile(WHOLE.format(leaf)).fullmatch)


def held_by(process, folder):
    """The copies that it has, and its maps and descriptors of files in the folder."""
    lines = Path(f"/proc/{process.pid}/maps").read_text().splitlines()
    lines += [os.path.realpath(fd) for fd in Path(f"/proc/{process.pid}/fd").iterdir()]
    return [line for line in lines if re.search(f"{folder}/app|/memfd:|/dev/zero", line)]


@pytest.mark.parametrize("command", [RECORD, ["top", "-e", "cpu-clock:u", "--window", 60]])
def test_programs_that_have_ended_are_let_go_and_keep_their_names(tmp_path, command):
    builds = [build(tmp_path, n) for n in range(3)]
    script = "".join(
        f"cp {each} app{n}; ./app{n} 60; rm app{n};" for n, each in enumerate(builds * 2)
    )
    script += "rm build?; : >done; read go || :"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with recorder.start(*command, "sh", "-c", script, **pipes) as process:
        recorder.wait_until(lambda: os.path.exists("done") and not held_by(process, tmp_path), 20)
        shown, _ = process.communicate("", 60)
    for n in range(3):
        if command == RECORD:
            assert whole_share(folded(), f"leaf{n}") > 0.2
        else:
            assert re.search(rf"step .*app{n}", shown.split("in the last")[-1])


def test_a_program_that_runs_again_after_it_was_let_go(tmp_path, chain):
    shutil.copy(chain, "app")
    script = "./app 0; : >done; read go; ./app 150; rm app"
    with recorder.start(*RECORD, "sh", "-c", script, stdin=subprocess.PIPE) as process:
        recorder.wait_until(lambda: os.path.exists("done") and held_by(process, tmp_path))
        recorder.wait_until(lambda: not held_by(process, tmp_path), 20)
        process.communicate("\n", 60)
    assert whole_share(folded()) > 0.8


def test_large_data_is_neither_copied_nor_kept_on_the_disk(tmp_path):
    (tmp_path / "data.c").write_text("const char data[80 << 20] = { 1 };")
    build(tmp_path, 0, "data.c").rename("app")
    with recorder.start(*RECORD, "./app", 600_000) as process:
        recorder.wait_until(lambda: "leaf0;step" in run("export", "-ffolded", status=None).stdout)
        assert [" /dev/zero" in line for line in held_by(process, tmp_path)] == [True]
        status = Path(f"/proc/{process.pid}/status").read_text()
        assert int(re.search(r"RssShmem:\s*(\d+)", status)[1]) < 4096


def test_programs_with_no_build_id_that_overwrite_each_other(tmp_path):
    builds = [build(tmp_path, n, "-Wl,--build-id=none") for n in range(3)]
    run(*RECORD, "sh", "-c", "".join(f"cp {each} app; ./app 250;" for each in builds))
    for n in range(3):
        assert 0.2 < whole_share(folded(), f"leaf{n}") < 0.45


@pytest.mark.parametrize("event", ["cpu-clock:u", "task-clock:u"])
def test_a_clock_period_that_the_kernel_would_not_keep_to_is_refused(event):
    assert "none under 10000" in run("record", "-e", event, "-c", 9999, "true", status=2).stderr
    assert not os.listdir()
    run("record", "-e", event, "-c", 10000, "true")


def test_a_recorder_in_a_time_namespace():
    recorder.need_events(kernel=True)
    need_unshare("-Tf")
    shifted = ["unshare", "-Tf", "--monotonic", 100000, "--boottime", 100000]
    programs.tool(*shifted, *COMMAND, "record", "--off-cpu", "-d", 0.5, "sleep", 60)
    assert 0.2e9 < sum(folded("--event", "off-cpu", weight="period").values()) < 30e9


@pytest.mark.parametrize("offset", [100000, -5])
@pytest.mark.parametrize("recorded_by", ["unspool", "unspool inside", "perf"])
def test_a_jit_in_a_time_namespace(tmp_path, recorded_by, offset):
    if os.uname().machine != "x86_64":
        pytest.skip("the generator makes x86-64 code")
    need_unshare("-Tf")
    # The dump has to hold the code by the time that it is sampled.
    source = (programs.SOURCES / "generator.c").read_text()
    (tmp_path / "jit.c").write_text(
        source.replace("\tfor (clock_t", "\tfflush(dump); for (clock_t")
    )
    program = programs.build(tmp_path, tmp_path / "jit.c", "-O2", "-g")
    shifted = ["unshare", "-Tf", f"--monotonic={offset}"]
    if recorded_by == "perf":
        programs.record(tmp_path, *shifted, program, options=["-k", "mono"])
    elif recorded_by == "unspool":
        run(*RECORD, *shifted, program)
    else:
        programs.tool(*shifted, *COMMAND, *RECORD, program)
    stacks = folded()
    assert share(stacks, "early;run;first") > 0.2 and share(stacks, "late;run;second") > 0.2
    assert share(stacks, "early;run;second") == share(stacks, "late;run;first") == 0


def record_with_late_cpu(chain, hidden, *options, wait=""):
    """The recorder is shown lists that lack a CPU, until the command runs on that one."""
    need_unshare("-m")
    programs.need("taskset")
    first, *others = sorted(os.sched_getaffinity(0))
    if not others:
        pytest.skip("it takes two CPUs")
    setup = "".join(f"echo {first} >{name}; mount --bind {name} {CPUS}/{name};" for name in hidden)
    job = f"echo {first},{others[0]} 1<>online; {wait} echo $$ >pid;"
    job += f"exec taskset -c {others[0]} {chain} 200"
    command = ["unshare", "-m", "sh", "-ec", setup + 'exec "$@"', "sh", *COMMAND, *RECORD, *options]
    result = subprocess.run([*command, "sh", "-c", job], capture_output=True, text=True, timeout=99)
    assert result.returncode == 0, result.stderr
    return result.stderr


def test_a_command_is_sampled_on_a_cpu_that_comes_online(chain):
    assert "CPU" not in record_with_late_cpu(chain, ["online"], "--no-bpf")
    assert whole_share(folded()) > 0.8 and run_json("info")["samples"] > 150


def test_with_bpf_a_command_is_sampled_there_after_a_moment(chain):
    options = recorder.options_for("bpf")
    assert "came online" in record_with_late_cpu(chain, ["online"], *options, wait="sleep 0.6;")
    assert whole_share(folded()) > 0.8 and run_json("info")["samples"] > 150


def test_all_cpus_include_one_that_comes_online(chain):
    recorder.need_events(everyone=True)
    said = record_with_late_cpu(chain, ["online"], "-a", "--no-debuginfod", wait="sleep 0.6;")
    stacks = folded("--pid", int(Path("pid").read_text()))
    os.unlink("perf.data")
    assert "came online" in said and whole_share(stacks) > 0.8 and sum(stacks.values()) > 150


def test_a_cpu_that_is_plugged_in_is_a_blind_spot(chain):
    assert "was added during the recording" in record_with_late_cpu(chain, ["online", "present"])


@pytest.fixture
def setuid(tmp_path, chain):
    if not recorder.AS_NOBODY or os.statvfs(tmp_path).f_flag & os.ST_NOSUID:
        pytest.skip("it takes root, and a file system that honours setuid")
    if "NoNewPrivs:\t1" in Path("/proc/self/status").read_text():
        pytest.skip("setuid has no effect here")
    shutil.copy(chain, "other")
    os.chown("other", recorder.NOBODY, -1)
    os.chmod("other", 0o4755)
    return "./other"


def test_a_setuid_program_is_a_blind_spot(setuid, chain, sampler):
    said = run(*RECORD, *sampler, "sh", "-c", f"{setuid} 20; {setuid} 20; {chain} 20").stderr
    assert whole_share(folded()) > 0.5
    assert said.count("were not sampled") == 1 and "'other' and its children" in said
    assert "'other' and its children" in run("report").stderr + run("info").stdout


def test_all_cpus_see_a_setuid_program(setuid):
    recorder.need_events(everyone=True)
    said = run(*RECORD, "-a", "--no-debuginfod", setuid, 900).stderr
    stacks = folded("--comm", "other")
    os.unlink("perf.data")
    assert "not sampled" not in said and whole_share(stacks) > 0.9


def test_a_recording_outlives_the_thread_that_opened_it(tmp_path, chain):
    library = BUILD / "src/libunspool.so"
    if not library.exists() or "libasan" in programs.tool("readelf", "-d", library):
        pytest.skip("there is no plain shared library")
    flags = [f"-I{ROOT}/include", f"-I{BUILD}/include", f"-Wl,-rpath,{library.parent}", library]
    program = programs.build(tmp_path, "orphaned_recording.c", "-pthread", *flags)
    with recorder.started(chain, 600_000) as target:
        busy, report = programs.tool(program, target.pid).split("\n", 1)
    assert int(busy) < 100 and "step" in report
