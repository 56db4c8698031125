"""`unspool record --heap`, on programs whose allocations are known."""

import json
import os
import re
import shutil
import subprocess

import pytest

from support import programs, recorder
from support.command import BUILD, RUNNER, folded, run, run_json

LIBRARY = BUILD / "preload/libunspool-heap.so"
FLAGS = ["-O2", "-g", "-fomit-frame-pointer", "-fno-optimize-sibling-calls", "-fno-builtin"]
C_FLAGS = [*FLAGS, "-D_GNU_SOURCE", "-pthread", "-fno-ipa-cp", "-w"]
IN_OPERATORS = ";main;operators(;operator new[^;]*)*$"
ALLOCATORS = [None, "libjemalloc.so.2", "libtcmalloc_minimal.so.4"]

pytestmark = pytest.mark.skipif(bool(RUNNER), reason="an emulator does not pass the library on")


@pytest.fixture(scope="module")
def heap(tmp_path_factory):
    return programs.build(tmp_path_factory.mktemp("heap"), "heap.c", *C_FLAGS)


@pytest.fixture
def record(tmp_path):
    def make(*command, option="--heap=1", **more):
        run("record", option, "-o", tmp_path / "heap.data", "--", *command, **more)
        return tmp_path / "heap.data"

    return make


def total(path, event, pattern, *options, weight="period"):
    stacks = folded(path, "--event", event, *options, weight=weight)
    return sum(amount for stack, amount in stacks.items() if re.search(pattern, stack))


def path_of(allocator):
    path = programs.tool("cc", f"-print-file-name={allocator}").strip()
    if not os.path.isabs(path):
        programs.missing(allocator)
    return path


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_the_malloc_family(heap, record, allocator):
    path = record(heap, "family", env={"LD_PRELOAD": path_of(allocator)} if allocator else {})
    assert total(path, "leaked", "^heap;_start;.*;main;family") == 511
    assert total(path, "allocated", ";main;family") == 511 + 1000 + 6
    assert total(path, "allocated", ";main;family", weight="samples") == 12


@pytest.mark.parametrize("what, threads", [("family", 0), ("threads", 4)])
def test_every_call_against_valgrind(heap, record, what, threads):
    extra = 16 * threads  # glibc's table of each thread's storage has an entry for our library.
    options = ["--log-fd=1", "--run-libc-freeres=no", "--undef-value-errors=no"]
    log = programs.tool("valgrind", *options, heap, what).replace(",", "")
    in_use = re.search(r"in use at exit: (\d+) bytes in (\d+) blocks", log)
    usage = re.search(r"heap usage: (\d+) allocs \d+ frees (\d+) bytes", log)
    events = {e["name"]: e for e in run_json("info", record(heap, what))["events"]}
    found = [events[name][key] for name in ("leaked", "allocated") for key in ("period", "samples")]
    assert found == [int(in_use[1]) + extra, int(in_use[2]), int(usage[2]) + extra, int(usage[1])]


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_cxx_operators(tmp_path, record, allocator):
    libraries = ["-Wl,--no-as-needed", path_of(allocator)] if allocator else []
    path = record(programs.build(tmp_path, "heap_operators.cc", "-std=c++17", *FLAGS, *libraries))
    assert total(path, "leaked", IN_OPERATORS) == 199
    assert total(path, "allocated", IN_OPERATORS) == 199 + 1088


def test_operators_that_the_program_replaces_stay_its_own(tmp_path, record):
    source = tmp_path / "own.cc"
    source.write_text(
        """#include <new>
        static char pool[64], calls;
        void *operator new(std::size_t) { return calls++, pool; }
        void operator delete(void *) noexcept { calls++; }
        int main() { operator delete(operator new(1), 1); delete[] new char[2]; return calls; }"""
    )
    record(programs.build(tmp_path, source, "-w", "-Wl,--no-as-needed"), status=4)


def test_cxx_that_a_c_program_loads_for_itself(heap, tmp_path, record):
    plugin = programs.build(tmp_path, "heap_operators.cc", "-std=c++17", *FLAGS, "-shared", "-fPIC")
    assert total(record(heap, "plugin", plugin), "leaked", IN_OPERATORS) == 199


def test_a_block_that_cannot_be_resized_stays(heap, record):
    path = record(heap, "failures")
    assert total(path, "allocated", ";failures") == total(path, "leaked", ";failures") == 256


def test_threads_free_each_others_blocks(heap, record):
    path = record(heap, "threads")
    assert total(path, "allocated", "^worker;.*start_thread;worker$") == 4 * 5000 * 124
    assert total(path, "leaked", ";worker$") == 0
    assert total(path, "leaked", "^worker;.*;worker;leak$") == 4000


def test_fork_and_exec(heap, record):
    path = record("sh", "-c", f"{heap} processes; true")
    assert total(path, "allocated", ";main;(processes;)?leak$") == 15
    assert total(path, "leaked", ";main;(processes;)?leak$") == 11


def test_a_stack_of_the_programs_own(heap, record):
    assert total(record(heap, "fiber"), "leaked", ";in_fiber;leak$") == 16


def test_sampled_bytes_and_counts_are_unbiased(heap, record):
    """Each figure rests on 3,500 samples or more, so a tenth is six standard deviations."""
    path = record(heap, "sizes", option="--heap=4096")
    for name, count in ("small", 1000000), ("large", 4000):
        assert total(path, "allocated", f";{name}$") == pytest.approx(40000000, rel=0.1)
        assert total(path, "allocated", f";{name}$", weight="samples") == pytest.approx(
            count, rel=0.1
        )
    event = run_json("report", path)["events"][0]
    assert event["sampling_bytes"] == 4096
    assert event["margin_percent"] == pytest.approx(1.4, rel=0.1)
    assert "With 95% confidence the bytes are within 1.4%" in run("report", path).stdout


def test_the_peak_is_plotted_and_can_be_chosen(heap, record):
    path = record(heap, "peak")
    samples = json.loads(run("export", "-f", "firefox", path).stdout)["counters"][0]["samples"]
    assert max(samples["count"]) == 50000000
    assert total(path, "leaked", ";peak") == 7000000
    assert total(path, "leaked", ";peak", "--time", ",+0.05") == 50000000


def test_the_program_outlives_the_recorder(heap, tmp_path):
    result = run("record", "--heap=1", "-o", tmp_path / "a", heap, "orphan", status=-9)
    assert result.stdout == "done\n"


def test_it_needs_no_privileges(heap):
    if os.geteuid():
        pytest.skip("the other tests show it")
    with recorder.open_folder(heap) as folder:
        (folder / "preload").mkdir()
        shutil.copy(LIBRARY, folder / "preload")
        result = recorder.run_unprivileged(folder, "record", "-q", "--heap=1", "./heap", "leak")
        assert (result.returncode, result.stderr) == (0, "")
        assert total(folder / "perf.data", "leaked", ";main;leak$") == 8


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """This one is static."""
    return programs.build(tmp_path_factory.mktemp("static"), "heap.c", *C_FLAGS, "-static")


def test_a_static_child_is_reported(program, tmp_path):
    command = ["record", "--heap", "-o", tmp_path / "a", "-d", 60, "env", program, "wait"]
    with recorder.start(*command, stdin=subprocess.PIPE) as process:
        assert "'heap' ran without the library" in process.stderr.readline()


def test_a_child_that_is_linked_with_musl_runs_as_ever(tmp_path):
    source = tmp_path / "musl.c"
    source.write_text('#include <stdio.h>\n#include <string.h>\nint main() { puts(strdup("a")); }')
    program = programs.build(tmp_path, source, compiler="musl-gcc")
    assert run("record", "--heap=1", "env", program, cwd=tmp_path).stdout == "a\n"


def test_a_static_program_is_refused(program, tmp_path):
    script = tmp_path / "script"
    script.write_text(f"#!{program}\n")
    script.chmod(0o755)
    for command in program, script, "heap":
        result = run(
            "record", "--heap", command, cwd=tmp_path, env={"PATH": program.parent}, status=1
        )
        assert "is linked statically" in result.stderr and "-e page-faults" in result.stderr
    assert not (tmp_path / "perf.data").exists()


@pytest.mark.parametrize(
    "options, message",
    [
        (["--heap", "-p", os.getpid()], "page-faults"),
        (["--heap", "-F", "99", "true"], "--heap=BYTES"),
        (["--heap", "--every", "1", "-o", "a", "true"], "leave out --every"),
        (["--heap=0", "true"], "cannot be 0"),
    ],
)
def test_wrong_usage(tmp_path, options, message):
    assert message in run("record", *options, cwd=tmp_path, status=2).stderr


def test_an_allocator_that_is_built_in_is_reported(tmp_path):
    source = tmp_path / "own.c"
    source.write_text("void *malloc(unsigned long n) { return 0; }\nint main(void) {}\n")
    result = run("record", "--heap", programs.build(tmp_path, source), cwd=tmp_path)
    assert "'own' has an allocator built in" in result.stderr


def test_stacks_that_the_program_walks_itself(tmp_path, record):
    libraries = []
    for size in 256, 512:
        folder = tmp_path / str(size)
        folder.mkdir()
        shared = ["-shared", "-fPIC", f"-DFRAME_SIZE={size}"]
        libraries.append(programs.build(folder, "heap_walks.c", *C_FLAGS, *shared))
    path = record(programs.build(tmp_path, "heap_walks.c", *C_FLAGS), *libraries)
    stacks = folded(path, "--event", "allocated", weight="samples")

    def count(pattern):
        return sum(amount for stack, amount in stacks.items() if re.search(pattern, stack))

    for root in r"^\w+;_start;.*;main;work;", r"^\w+;\w*clone\w*;start_thread;work;":
        assert count(root + "left;stretchy;leaf$") == count(root + "right;stretchy;leaf$") == 20000
        assert [count(root + "descend;" * n + "leaf$") for n in (1, 2, 3, 4)] == [5000] * 4
        assert count(root + ".*raise.*;handler;leaf$") == 200
    assert count(r"^\w+;_start;.*;main;in_library$") == 200000
    # The program has to wait for the recorder once its dumps fill the ring.
    assert 400 <= int(run_json("info", path)["facts"]["stack_dumps"]) < 250000


def test_diff_knows_how_few_samples_are_behind_estimated_counts(heap, tmp_path):
    paths = [tmp_path / name for name in ("before", "after")]
    for path in paths:
        run("record", "--heap=1000000", "-o", path, "--", heap, "sizes")
    whole = run_json("diff", "--event", "allocated", "--weight", "samples", *paths)["whole"]
    assert whole["before"] > 100000 and whole["before_samples"] < 200
    assert whole["noise_percent"] > 20
