"""A file that is not the one that ran gives no names and no unwind rules."""

import os
import re
import socket
import subprocess
import time

import pytest
from support import programs
from support.command import COMMAND, share
from support.finding import (
    FROM_DWARF,
    IMPOSTORS,
    attach,
    causes,
    is_unnamed,
    need_containers,
    one_sample,
    only_stack,
    place,
    running,
    stacks_and_warnings,
)
from support.perf_data import USER, PerfData
from support.programs import build, record

RIGHT = ";main;outer;middle;leaf"
WAYS_TO_RECORD = {"id_in_header": [], "id_in_maps": ["--buildid-mmap"], "no_id": ["-B"]}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture(scope="module")
def impostor(tmp_path_factory):
    """The same code at the same addresses, under other names."""
    return build(tmp_path_factory.mktemp("impostor"), "chain.c", "-O2", "-g", *IMPOSTORS)


@pytest.mark.parametrize("way", WAYS_TO_RECORD)
@pytest.mark.parametrize("change", ["rebuilt", "overwritten", "moved_in"])
def test_changed_binary(chain, impostor, tmp_path, way, change):
    program = place(chain, tmp_path / "prog")
    twice = ["sh", "-c", "./prog 30; ./prog 30"]
    recording = record(tmp_path, *twice, options=WAYS_TO_RECORD[way])
    stacks, warnings = stacks_and_warnings(recording)
    assert share(stacks, RIGHT) > 0.7 and not warnings
    if change == "rebuilt":
        program.unlink()  # its inode's number is likely to be used again
    place(impostor, tmp_path / "new" if change == "moved_in" else program)
    if change == "moved_in":
        os.utime(tmp_path / "new", (1, 1))
        os.rename(tmp_path / "new", program)
    stacks, warnings = stacks_and_warnings(recording)
    assert not any(
        "impostor" in stack or ";main" in stack and "[prog]" in stack for stack in stacks
    )
    assert share(stacks, "[truncated];[prog]+0x") > 0.7
    assert warnings == [
        f"unspool: warning: {program} has changed since the recording, so it is not used"
    ]
    assert "binary_changed" in causes(recording)
    place(chain, tmp_path / "saved/prog")
    stacks, warnings = stacks_and_warnings(recording, "--search", tmp_path)
    assert share(stacks, RIGHT) > 0.7 and not warnings


def test_the_same_build_put_back_is_used(chain, tmp_path):
    program = place(chain, tmp_path / "prog")
    recording = record(tmp_path, program, 50)
    program.unlink()
    assert "binary_missing" in causes(recording)
    os.utime(recording, ns=(0, recording.stat().st_mtime_ns - 10**7))  # past the clock's grain
    place(chain, program)
    assert share(stacks_and_warnings(recording)[0], RIGHT) > 0.7


def test_binary_replaced_while_recording(chain, impostor, tmp_path):
    """perf notes the id of whatever is at the path when it ends."""
    place(chain, tmp_path / "prog")
    place(impostor, tmp_path / "new")
    script = "ln -s prog first; ./first 60; mv new prog; ./prog 60"
    stacks, warnings = stacks_and_warnings(record(tmp_path, "sh", "-c", script))
    assert share(stacks, lambda s: s.startswith("first;") and "impostor" in s) == 0
    assert share(stacks, "first;[truncated];[prog]+0x") > 0.3
    assert share(stacks, lambda s: s.startswith("prog;") and "impostor2;middle" in s) > 0.3
    assert len(warnings) == 1


def test_binary_overwritten_in_place_while_recording(chain, impostor, tmp_path):
    """It keeps its inode, and perf notes the new id."""
    program = place(chain, tmp_path / "prog")
    script = f"./prog 30; sleep 1.5; cp {impostor} prog; sleep 0.1"
    stacks, (warning,) = stacks_and_warnings(record(tmp_path, "sh", "-c", script))
    assert f"{program} has changed" in warning and share(stacks, "impostor") == 0


def test_binary_written_while_recording_but_before_it_ran(chain, impostor, tmp_path):
    place(impostor, tmp_path / "prog")
    recording = record(tmp_path, "sh", "-c", f"sleep 0.1; cp {chain} prog; ./prog 30; sleep 0.3")
    for path in [recording, place(recording, tmp_path / "copy.data")]:
        stacks, warnings = stacks_and_warnings(path)
        assert share(stacks, RIGHT) > 0.5 and not warnings


def test_a_file_of_another_machine_is_checked_as_far_as_can_be(chain, tmp_path):
    larger = build(tmp_path, "chain.c", "-O2", "-g", "-falign-functions=4096", *IMPOSTORS)
    path = place(chain, tmp_path / "prog")
    recording = one_sample(chain, tmp_path / "perf.data", path, False, inode=(8, 1, 12, 0))
    stacks, (warning,) = stacks_and_warnings(recording)
    assert list(stacks) == [FROM_DWARF] and "another machine with no build id" in warning
    place(larger, path)
    stacks, (warning,) = stacks_and_warnings(recording)
    assert all(map(is_unnamed, stacks)) and "has changed" in warning


def test_deleted_file_is_not_mistaken_for_its_successor(chain, impostor, tmp_path):
    path = f"{place(impostor, tmp_path / 'prog')} (deleted)"
    assert is_unnamed(only_stack(one_sample(chain, tmp_path / "perf.data", path, False)))
    place(chain, tmp_path / "prog")
    assert only_stack(one_sample(chain, tmp_path / "perf.data", path)) == FROM_DWARF


@pytest.fixture(scope="module")
def resident(tmp_path_factory):
    folder = tmp_path_factory.mktemp("resident")
    library = ["-shared", "-fPIC", "-Dmain=unused", "-Wl,-soname,libchain.so"]
    build(folder, "chain.c", "-O2", "-g", *library, name="libchain.so")
    build(folder, "resident.c", "-O2", "-g", "libchain.so", "-Wl,-rpath,$ORIGIN")
    return folder


def test_deleted_files_are_read_through_their_process(resident, tmp_path):
    if os.geteuid():
        pytest.skip("only root may open /proc/PID/map_files")
    files = [place(resident / name, tmp_path / name) for name in ["resident", "libchain.so"]]
    with running(files[0]) as pid:
        for file in files:
            file.unlink()
        recording = attach(tmp_path, pid, "-B")
        assert share(stacks_and_warnings(recording)[0], RIGHT) > 0.8
    assert share(stacks_and_warnings(recording)[0], RIGHT) == 0


@pytest.mark.parametrize("way", WAYS_TO_RECORD)
def test_container(resident, impostor, tmp_path, way):
    need_containers()
    inside = tmp_path / "app"
    for name in ["resident", "libchain.so"]:
        place(impostor, inside / name)
        place(resident / name, tmp_path / "image" / name)
    script = 'mount --bind "$0" "$1" && exec "$1/resident"'
    with running("unshare", "-m", "sh", "-c", script, tmp_path / "image", inside) as pid:
        recording = attach(tmp_path, pid, *WAYS_TO_RECORD[way])
        stacks, warnings = stacks_and_warnings(recording)
        assert share(stacks, RIGHT) > 0.8 and not warnings
    stacks, _ = stacks_and_warnings(recording)
    assert share(stacks, RIGHT) == share(stacks, "impostor") == 0
    assert share(stacks_and_warnings(recording, "--search", tmp_path / "image")[0], RIGHT) > 0.8


@pytest.mark.parametrize("layers", ["true", "mount -t tmpfs none top"])
def test_files_on_an_overlay_are_known_by_their_inodes(chain, tmp_path, layers):
    """Recorded and read inside the container, where stat() tells of made-up inodes and devices."""
    need_containers()
    programs.need_perf()
    place(chain, tmp_path / "image/prog")
    mount = f"""mkdir -p top app && {layers} && mkdir -p top/upper top/work &&
        mount -t overlay -o lowerdir=image,upperdir=top/upper,workdir=top/work none app"""
    if subprocess.run(["unshare", "-m", "sh", "-c", mount], cwd=tmp_path).returncode:
        pytest.skip("overlays cannot be mounted here")
    script = f"""{mount} && cp app/prog app/copy &&
        perf record -q -N -B --no-bpf-event -e cpu-clock:u -o perf.data sh -c \
            'app/prog 40; app/copy 40' && exec "$@" export -f folded 2>&1"""
    output = programs.tool("unshare", "-m", "sh", "-c", script, "sh", *COMMAND, cwd=tmp_path)
    assert "prog;leaf;step" in output and "copy;leaf;step" in output
    assert not re.search("(prog|copy) has changed", output)


def test_container_that_was_gone_before_perf_read_the_ids(chain, impostor, tmp_path):
    """perf then notes the id of the host's file of that path."""
    need_containers()
    larger = build(tmp_path, "chain.c", "-O2", "-g", "-falign-functions=4096", *IMPOSTORS)
    place(chain, tmp_path / "image/prog")
    for on_host, warning in [(larger, "has changed"), (impostor, "--buildid-mmap")]:
        place(on_host, tmp_path / "app/prog")
        time.sleep(0.02)  # past the grain of the file system's clock
        script = "mount --bind image app && app/prog 50"
        recording = record(tmp_path, "unshare", "-m", "sh", "-c", script)
        stacks, warnings = stacks_and_warnings(recording)
        assert len(warnings) == 1 and warning in warnings[0]
        assert on_host == impostor or share(stacks, "impostor") == 0


def test_program_run_from_memory_is_found_by_its_id(chain, tmp_path):
    recording = one_sample(chain, tmp_path / "perf.data", "/memfd:prog (deleted)")
    assert only_stack(recording, "--search", chain.parent) == FROM_DWARF


def test_real_vdso(tmp_path):
    program = build(tmp_path, "clock_reader.c", "-O2", "-g")
    for options in WAYS_TO_RECORD.values():
        stacks, warnings = stacks_and_warnings(record(tmp_path, program, options=options))
        assert share(stacks, lambda s: re.match("clock_reader;_start;.*;main", s)) > 0.9
        assert not warnings


@pytest.mark.parametrize("case", ["other_id", "other_release"])
def test_vdso_of_another_kernel(tmp_path, case):
    def stacks(release=os.uname().release, build_id=None):
        start = 0x7FFF00000000
        data = PerfData(hostname=socket.gethostname(), release=release, arch=os.uname().machine)
        data.map(7, "[vdso]", start, 0x2000, build_id=build_id)
        for offset in range(0, 0x2000, 16):
            data.sample(7, chain=[USER, start + offset])
        return stacks_and_warnings(data.write(tmp_path / "perf.data"))

    if all(map(is_unnamed, stacks()[0])):
        pytest.skip("unspool is given no vDSO here")
    changes = {
        "other_id": {"build_id": b"x" * 20},
        "other_release": {"release": "2.6.32"},
    }
    found, warnings = stacks(**changes[case])
    assert all(map(is_unnamed, found))
    assert len(warnings) == 1 and "[vdso] has changed" in warnings[0]
