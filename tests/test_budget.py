"""A few bytes that stand for much work meet a budget, and files that are just regular do not."""

import re
import subprocess

import pytest

from support import packed
from support.command import limiter, run, run_json
from support.perf_data import COMPRESSED, USER, PerfData
from support.pprof import Pprof

FREE_RECORDS = 8 << 20


@pytest.fixture(autouse=True)
def plain_build():
    if not limiter():
        pytest.skip("using up a budget takes too long under an emulator or a sanitizer")


def repeated(data, times, path):
    """Writes the records so many times over, as compressed records."""
    whole = packed.zstd(b"".join(data.records)) * times
    data.records = [
        data.encode(COMPRESSED, whole[at : at + 60_000]) for at in range(0, len(whole), 60_000)
    ]
    return data.write(path)


def squeezed(path):
    path.write_bytes(packed.zstd(path.read_bytes()))
    return path


def limit_in(result, path, what):
    """The figure in the one message that names the file, an offset and the cause."""
    pattern = rf"{re.escape(str(path))}: at offset \d+: expands past the limit of (\d+) {what}"
    (limit,) = re.findall(pattern, result.stderr)
    return int(limit)


def kept_samples(path, what):
    result = run("report", "--sort", "comm", "--json", path)
    limit_in(result, path, what)
    assert "only what comes before is used" in result.stderr
    return int(re.search(r'"self_samples": ?(\d+)', result.stdout)[1])


def rounds_of_samples(count, chain):
    data = PerfData()
    data.sample(7, chain=[USER, *chain])
    data.records[0] *= count
    data.finish_round()
    return data


def test_many_samples(tmp_path):
    path = repeated(rounds_of_samples(100_000, [1]), 600, tmp_path / "perf.data")
    limit = FREE_RECORDS + path.stat().st_size
    assert limit - 200 < kept_samples(path, "records") < limit + 200


def test_records_that_give_no_event(tmp_path):
    data = rounds_of_samples(3, [1])
    data.records[1] *= 1_000_000
    assert kept_samples(repeated(data, 100, tmp_path / "perf.data"), "records") == 3 * 9


def test_many_distinct_stacks(tmp_path):
    data = PerfData()
    for root in range(1, 1000):
        data.sample(7, chain=[USER, *[4096] * 8000, root])
    assert 500 < kept_samples(repeated(data, 1, tmp_path / "perf.data"), "distinct stacks") < 999


def test_forks_of_a_large_address_space(tmp_path):
    data = PerfData()
    data.sample(7, 1)
    for number in range(3000):
        data.map(7, "//anon", number << 16, 4096, time=2 * 10**9)
    for child in range(100, 3100):
        data.fork(child, parent=7, time=2 * 10**9)
    assert kept_samples(repeated(data, 1, tmp_path / "perf.data"), "frames and other steps") == 1


def profile_of(path, functions, depth, stacks):
    """Each stack has a leaf of its own, below `depth` times a location with those functions."""
    profile = Pprof()
    location = profile.location(*functions)
    for number in range(stacks):
        profile.sample([profile.location(f"leaf{number}"), *[location] * depth], 1)
    return squeezed(profile.write(path))


def test_inlined_calls_in_deep_stacks(tmp_path):
    path = profile_of(tmp_path / "profile", [f"f{each}" for each in range(256)], 5000, 300)
    limit_in(run("report", path, status=1), path, "frames and other steps")
    assert len(run_json("report", "--no-inline", "-n", 0, path)["rows"]) == 301


@pytest.mark.parametrize("command", ["script", "export -f folded", "export -f jsonl"])
def test_long_names_in_deep_stacks(tmp_path, command):
    path = profile_of(tmp_path / "profile", ["x" * 60_000], 500, 200)
    result = run(*command.split(), path, status=1, stdout=subprocess.DEVNULL)
    assert limit_in(result, path, "bytes of output") == 2**30 + 16384 * path.stat().st_size


def test_a_stack_whose_text_is_too_large_to_hold(tmp_path):
    profile = Pprof()
    functions = [profile.function("x" * 60_000 + str(each)) for each in range(256)]
    profile.sample([profile.location(*functions, address=each + 1) for each in range(100)], 1)
    path = squeezed(profile.write(tmp_path / "profile"))
    limit_in(run("script", path, status=1, stdout=subprocess.DEVNULL), path, "bytes in one table")


def test_formats_that_are_slow_to_parse_expand_less(tmp_path):
    path = tmp_path / "profile.json.zst"
    path.write_bytes(packed.zstd(b'{"a":[') + packed.zstd(b"0," * 2**22) * 10)
    message = rf"{re.escape(str(path))}: at offset \d+: expands past the limit .*decompress it"
    assert re.search(message, run("report", path, status=1).stderr)


def test_idle_stack_dumps_are_read_whole(tmp_path):
    """Those of `perf record -z --call-graph dwarf,65528` shrink about as far as these bytes."""
    data = PerfData()
    data.sample(7, 1)
    data.record(60, bytes(65_000))  # No such type is known, so it is skipped.
    data.finish_round()
    data.records *= 300
    path = repeated(data, 150, tmp_path / "perf.data")
    assert 45_000 * 65_000 > 2**30 + 4096 * path.stat().st_size
    info = run_json("info", path)
    assert (info["samples"], info["damaged"]) == (45_000, False)


def test_pack_writes_what_its_readers_have_the_budget_for(tmp_path):
    data, count = rounds_of_samples(100_000, [1]), 9_000_000
    data.features[200] = bytes(10**6)  # This pays for the original.
    original = repeated(data, count // 100_000, tmp_path / "perf.data")
    run("pack", original, "-o", tmp_path / "packed.data")
    info = run_json("info", tmp_path / "packed.data")
    assert (info["samples"], info["damaged"]) == (count, False) and count > FREE_RECORDS
