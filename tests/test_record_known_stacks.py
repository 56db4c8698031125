"""Programs whose true stacks are known, read back after their binaries have been deleted."""

import functools
import shutil

import pytest

from support import known_stacks, recorder
from support.command import folded, run

# How a program is unwound does not depend on its recorder, so these stand for the ways in which
# its files and names are found.
RECORDED = """pie static clang-lld debug-frame split-dwarf i386 signal thread noreturn vdso plt musl
i386-system-call dlclose debuglink minidebuginfo rebuilt go-stripped rust-v0 node-jit""".split()
PACKED = ["alternate-stack", "dlclose", "go", "node-jit", "vdso"]


def delete_all_but(kept, folder):
    for path in folder.iterdir():
        if path != kept:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    return kept


def record_with_unspool(sampler, folder, words, dump_size, with_kernel):
    recorder.need_events(kernel=with_kernel)
    options = ["-e", "cpu-clock" if with_kernel else "cpu-clock:u", "-F", 3000]
    options += ["--no-runtimes"]  # Node's names are to come from its perf map.
    options += [*sampler, "--call-graph", f"dwarf,{dump_size}"] if sampler else []
    run("record", *options, "--", *words, cwd=folder)
    return delete_all_but(folder / "perf.data", folder)


def record_with_perf_and_pack(folder, words, **options):
    original = known_stacks.record_with_perf(folder, words, **options)
    before = folded(original)
    run("pack", original, "-o", folder / "packed.data")
    assert folded(delete_all_but(folder / "packed.data", folder)) == before
    return folder / "packed.data"


@pytest.mark.parametrize("name", RECORDED)
def test_recorded(name, tmp_path, sampler):
    record = functools.partial(record_with_unspool, sampler)
    known_stacks.check(known_stacks.CASES[name], tmp_path, record)


@pytest.mark.parametrize("name", PACKED)
def test_packed(name, tmp_path):
    known_stacks.check(known_stacks.CASES[name], tmp_path, record_with_perf_and_pack)
