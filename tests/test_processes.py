"""Address spaces and names over time."""

import pytest

from support import perf_data as pd
from support import programs
from support.command import folded, run
from support.perf_data import PerfData


@pytest.fixture
def data():
    data = PerfData()
    data.exec(7, "app")
    return data


def stacks_of(data, folder, *options):
    return folded(data.write(folder / "perf.data"), "--no-inline", *options)


def test_map_in_the_middle_of_another_splits_it(data, tmp_path):
    data.map(7, "/gone/old.so", 0x10000, 0x9000, offset=0x1000)
    data.sample(7, 0x14010)
    data.map(7, "/gone/new.so", 0x14000, 0x1000)
    for address in [0x13FFF, 0x14010, 0x15000, 0x19000]:
        data.sample(7, address)
    places = [
        "[old.so]+0x5010",
        "[old.so]+0x4fff",
        "[new.so]+0x10",
        "[old.so]+0x6000",
        "[unknown]+0x19000",
    ]
    assert stacks_of(data, tmp_path) == {"app;" + place: 1 for place in places}
    maps = run("info", "--maps", 7, tmp_path / "perf.data").stdout
    assert [line.split("/")[-1] for line in maps.splitlines() if "/gone/" in line] == [
        "old.so",
        "new.so",
        "old.so",
    ]


def test_child_gets_a_copy_and_a_thread_shares(data, tmp_path):
    data.map(7, "/gone/first.so", 0x1000, 0x1000)
    data.fork(8, parent=7)
    data.fork(7, parent=7, tid=9)
    data.map(7, "/gone/second.so", 0x1000, 0x1000)
    data.sample(8, 0x1001)
    data.sample(7, 0x1002, tid=9)
    assert stacks_of(data, tmp_path) == {"app;[first.so]+0x1": 1, "app;[second.so]+0x2": 1}


def test_exec_forgets_the_old_program(data, chain, tmp_path):
    at = data.map_program(chain, 7)
    data.sample(7, at["leaf"])
    data.exec(7, "next")
    data.sample(7, at["leaf"])
    assert stacks_of(data, tmp_path) == {"app;leaf": 1, f"next;[unknown]+{at['leaf']:#x}": 1}


def test_threads_have_names_of_their_own(data, chain, tmp_path):
    at = data.map_program(chain, 7)
    data.fork(7, parent=7, tid=8)
    data.sample(7, at["leaf"], tid=8)
    data.comm(7, "worker", tid=8)
    data.sample(7, at["leaf"], tid=8)
    data.sample(7, at["main"])
    assert stacks_of(data, tmp_path) == {"app;leaf": 1, "worker;leaf": 1, "app;main": 1}


def test_sample_after_exit_keeps_its_names_until_the_pid_is_reused(data, chain, tmp_path):
    data.exec(1, "init")
    data.map(1, "/gone/init", 0x555500000000, 0x100000)
    at = data.map_program(chain, 7)
    data.exit(7)
    data.sample(7, at["leaf"])
    data.fork(7, parent=1)
    data.sample(7, at["leaf"])
    offset = at["leaf"] - 0x555500000000
    assert stacks_of(data, tmp_path) == {"app;leaf": 1, f"init;[init]+{offset:#x}": 1}


def test_kernel_symbols_follow_the_slide(data, chain, tmp_path):
    """The list is from a boot in which the kernel was loaded 16 MiB lower."""
    text = 0xFFFFFFFF81000000
    kallsyms = tmp_path / "kallsyms"
    names = enumerate(["T _text", "T entry", "t work", "T _etext"])
    kallsyms.write_text("".join(f"{text + 0x100 * number:x} {name}\n" for number, name in names))
    loaded = text + 0x1000000
    data.map_kernel("[kernel.kallsyms]_text", loaded, 0x300, offset=loaded)
    at = data.map_program(chain, 7)
    chain = [pd.KERNEL, loaded + 0x210, loaded + 0x200, pd.USER, at["leaf"], at["main"] + 1]
    data.sample(7, chain=chain, mode=pd.IN_KERNEL)
    assert stacks_of(data, tmp_path, "--kallsyms", kallsyms) == {"app;main;leaf;entry;work": 1}


def test_real_processes_come_and_go(chain, tmp_path):
    other = programs.build(tmp_path, "chain.c", "-O2", "-Dleaf=other_leaf", name="other")
    script = f"for i in 1 2 3 4 5; do '{chain}' 20; '{other}' 20; done"
    stacks = folded(programs.record(tmp_path, "sh", "-c", script), "--no-inline")
    leaves = {
        (stack.split(";")[0], stack.split(";")[-1])
        for stack in stacks
        if "leaf" in stack.split(";")[-1]
    }
    assert leaves == {("chain", "leaf"), ("other", "other_leaf")}
