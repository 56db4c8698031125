"""pprof profiles as input, labels, and the export of a line of JSON for each sample."""

import collections
import datetime
import gzip
import json
import random
import re
import shutil
import time

import pytest

from support import consumers, programs
from support.command import BUILD, RUNNER, folded, run, run_json
from support.perf_data import PerfData
from support.pprof import Pprof, field, message
from support.programs import SOURCES, tool
from support.syscap import Capture

TENANT = 'b, "c"=d'


def expanded(path):
    path.with_suffix("").write_bytes(gzip.decompress(path.read_bytes()))
    return path.with_suffix("")


def exported(path, folder, *options):
    run("export", path, "-o", folder / "export.pb.gz", *options)
    return expanded(folder / "export.pb.gz")


def lines(*arguments):
    return [json.loads(x) for x in run("export", "-f", "jsonl", *arguments).stdout.splitlines()]


def rows(*arguments):
    return run_json("report", *arguments)["rows"]


def weight(*arguments):
    return sum(row["self"] for row in rows(*arguments))


@pytest.fixture(scope="module")
def go(tmp_path_factory):
    folder = tmp_path_factory.mktemp("profiles")
    tool("go", "build", "-o", "app", SOURCES / "profiles.go", cwd=folder)
    tool(folder / "app", cwd=folder)
    (folder / "app").unlink()
    return {name: expanded(folder / f"{name}.pb.gz") for name in ["cpu", "heap", "block"]}


@pytest.mark.parametrize(
    "kind, event, unit, function",
    [
        ("cpu", "cpu", "ns", "main.step"),
        ("cpu", "samples", "count", "main.spin"),
        ("heap", "inuse_space", "B", "main.keep"),
        ("heap", "alloc_objects", "count", "main.keep"),
        ("block", "delay", "ns", "main.wait"),
        ("block", "contentions", "count", "main.wait"),
    ],
)
def test_figures_are_those_of_go_tool_pprof(go, kind, event, unit, function):
    theirs = consumers.pprof_functions(go[kind], event, unit)
    ours = {row["name"]: (row["self"], row["total"]) for row in rows(go[kind], "--event", event)}
    ours.pop("[unknown]+0x0", None)  # pprof has no row for the samples that have no stack
    assert function in ours and ours == {k: v for k, v in theirs.items() if v[1]}


def test_events(go):
    def events(kind):
        found = run_json("report", go[kind])["events"]
        return [(each["name"], each["unit"], each["counts_samples"]) for each in found]

    assert events("cpu") == [("cpu", "nanoseconds", True)]
    assert events("block") == [("delay", "nanoseconds", False), ("contentions", "count", False)]
    assert events("heap")[0] == ("inuse_space", "bytes", False) and len(events("heap")) == 4
    info = run_json("info", go["cpu"].with_suffix(".pb.gz"))
    assert info["samples"] * 10**7 == info["period"] == weight(go["cpu"])
    assert info["facts"]["sampling_period"] == "10000000 nanoseconds"


def test_inlined_calls_and_lines(go):
    assert any("main.main;main.spin;main.step" in s for s in folded(go["cpu"]))
    assert not any("main.step" in s for s in folded(go["cpu"], "--no-inline"))
    found = rows(go["cpu"], "--sort", "symbol,srcline")
    places = [row["srcline"] for row in found if row["symbol"] == "main.step"]
    assert places and all(re.fullmatch(r".*/profiles\.go:(1[6-9]|20)", each) for each in places)


def test_labels_are_those_of_go_tool_pprof(go, tmp_path):
    def by_tenant(path):
        tags = consumers.pprof(path, "-tags", "-unit=ns").split("tenant:")[1].split("\n\n")[0]
        return {name: float(ns) for ns, name in re.findall(r"([\d.]+)ns \(.*?\): (.*)", tags)}

    theirs = by_tenant(go["cpu"])
    ours = {row["label:tenant"]: row["self"] for row in rows(go["cpu"], "--sort", "label:tenant")}
    unlabelled = ours.pop(None)
    assert set(ours) == {"a", TENANT} and ours == theirs == by_tenant(exported(go["cpu"], tmp_path))
    for labels, expected in [
        ([f"tenant={TENANT}"], ours[TENANT]),
        (["tenant=a", "region=eu", f"tenant={TENANT}"], sum(ours.values())),
        (["tenant=a", "region=us"], 0),
        (["tenant="], unlabelled),
    ]:
        assert weight(go["cpu"], *(f"--label={each}" for each in labels)) == expected
    text = run("report", go["cpu"], "--sort", "label:region,label:tenant").stdout
    assert re.search(r"region +tenant\n", text) and re.search(r"\[none\] +\[none\]\n", text)


def test_numeric_labels_stay_numbers(go, tmp_path):
    size = weight(go["heap"], "--event=inuse_space", "--label=bytes=4096")
    assert size >= 990 * 4096
    top = consumers.pprof(exported(go["heap"], tmp_path), "-top", "-unit=B", "-tagfocus=bytes=4kb")
    assert f"accounting for {size}B" in top


def test_bad_label_options(go):
    assert "give KEY=VALUE" in run("report", go["cpu"], "--label", "tenant", status=2).stderr
    assert "label:KEY" in run("report", go["cpu"], "--sort", "label:", status=2).stderr
    many = ",".join(f"label:{key}" for key in "abcde")
    assert "more than 4" in run("report", go["cpu"], "--sort", many, status=2).stderr


@pytest.mark.parametrize("kind", ["cpu", "heap"])
def test_every_output(go, kind, tmp_path):
    function = {"cpu": b"main.spin", "heap": b"main.keep"}[kind]
    for name in "folded svg firefox perfetto callgrind pmcstat jsonl".split():
        assert function in run("export", "-f", name, go[kind], text=False).stdout, name
    assert function in exported(go[kind], tmp_path).read_bytes()
    assert function in run("script", go[kind], text=False).stdout
    assert "<html" in run("export", "-f", "html", go[kind]).stdout
    run("doctor", go[kind])
    run("pack", go[kind], "-o", tmp_path / "packed")
    sort = "--sort=symbol,label:tenant,label:bytes"
    assert rows(tmp_path / "packed", sort) == rows(go[kind], sort)
    run("diff", "--fail-above=1", go[kind], tmp_path / "packed")


def test_pack_keeps_only_what_has_the_label(go, tmp_path):
    run("pack", go["cpu"], "--label=tenant=a", "-o", tmp_path / "packed")
    assert {line["labels"]["tenant"] for line in lines(tmp_path / "packed")} == {"a"}


def test_time_and_duration_are_passed_on(go, tmp_path):
    def times(path):
        return re.findall(r"^(?:Time|Duration): .*", consumers.pprof(path, "-raw"), re.M)

    assert len(times(go["cpu"])) == 2 and times(exported(go["cpu"], tmp_path)) == times(go["cpu"])
    (start,) = {line["time"] for line in lines(go["cpu"])}
    assert 0 < go["cpu"].with_suffix(".pb.gz").stat().st_mtime - start / 1e9 < 120


def test_our_export_reads_back(chain_recording, tmp_path):
    def figures(path):
        found = rows(path, "--sort=pid,tid,comm,dso,symbol,srcline")
        return sorted((r["name"], r["self"], r["total"], r["total_samples"]) for r in found)

    back = exported(chain_recording, tmp_path)
    assert figures(back) == figures(chain_recording) and folded(back) == folded(chain_recording)
    assert all(line["labels"] == {} for line in lines(back)) and lines(back)


@pytest.mark.parametrize("text", ["[truncated];a;b 3\nmain;[stitched];c 4\n", "a;b 0.25\na 1.5\n"])
def test_bare_weights_and_markers_read_back(tmp_path, text):
    (tmp_path / "stacks").write_text(text)
    back = exported(tmp_path / "stacks", tmp_path)
    assert sorted(run("export", "-f", "folded", back).stdout.splitlines()) == sorted(
        text.splitlines()
    )
    assert rows(back) == [{**row, "event": "weight"} for row in rows(tmp_path / "stacks")]
    assert not run_json("report", back)["events"][0]["counts_samples"]


def test_an_export_without_names_gets_them_later(chain, tmp_path):
    data = PerfData()
    where = data.map_program(chain, 7, path="/gone/chain")
    data.add_build_id("/gone/chain", programs.build_id(chain))
    data.sample(7, where["leaf"], chain=[where["leaf"], where["middle"] + 1])
    recording = data.write(tmp_path / "perf.data")
    back = exported(recording, tmp_path)
    assert folded(back) == folded(recording) and "[chain]+0x" in min(folded(back))
    assert list(folded(back, "--search", chain.parent)) == [":7;middle;leaf"]


def bare_addresses(chain, path, build_id, start=0x7000_0000):
    profile = Pprof()
    mapping = profile.mapping(path, start, start + 0x10_0000, build_id=build_id)
    addresses = [start + programs.symbols(chain)[name].address for name in ["leaf", "middle"]]
    profile.sample([profile.location(mapping=mapping, address=each) for each in addresses], 5)
    return profile


def test_addresses_are_named_only_from_the_same_file(chain, tmp_path):
    def stack(path, build_id, *options, **where):
        profile = bare_addresses(chain, path, build_id, **where).write(tmp_path / "bare.pb")
        return re.sub("0x[0-9a-f]+", "N", min(folded(profile, *options)))

    right = programs.build_id(chain).hex()
    unnamed = "chain;[chain]+N;[chain]+N"
    (tmp_path / "files").mkdir()
    shutil.copy(chain, tmp_path / "files/chain")
    search = f"--search={tmp_path}/files"
    assert stack(chain, right) == stack("/gone/chain", right, search) == "chain;middle;leaf"
    assert stack("/gone/chain", right) == stack(chain, "ab" * 20, search) == unnamed
    assert stack(chain, "") == stack(chain, "", search) == unnamed
    assert stack(chain, right, start=0) == "chain;[unknown]+N;[unknown]+N"


def test_locations_that_share_an_address_keep_their_names(tmp_path):
    profile = Pprof()
    where = {"mapping": profile.mapping("/app", 4096, 8192, build_id="ab" * 20), "address": 5000}
    profile.sample([profile.location("one", **where)], 1)
    profile.sample([profile.location(profile.function("f(int)", "_Z1fi"), **where)], 2)
    path = profile.write(tmp_path / "shared.pb")
    assert folded(path) == {"app;one": 1, "app;f": 2}
    assert folded(path, "--no-demangle") == {"app;one": 1, "app;_Z1fi": 2}


@pytest.mark.parametrize("build_id", ["", "ab" * 20])
@pytest.mark.parametrize("module", ["/app", "[kernel.kallsyms]"])
def test_a_function_is_one_row_at_all_its_addresses(module, build_id, tmp_path):
    profile = Pprof()
    mapping = profile.mapping(module, 4096, 8192, build_id=build_id)
    function = profile.function("work")
    for address in (5000, 5010):
        profile.sample([profile.location(function, mapping=mapping, address=address)], 1)
    path = profile.write(tmp_path / "two.pb")
    run("pack", path, "-o", tmp_path / "packed.data")
    for each in (path, tmp_path / "packed.data"):
        assert [(row["name"], row["self"]) for row in rows(each)] == [("work", 2)]


def test_units(tmp_path):
    profile = Pprof("wall/milliseconds", "space/KB", "energy/joules")
    profile.add(14, profile.string("space"))
    profile.sample([profile.location("f")], 2, 3, 4)
    found = run_json("report", profile.write(tmp_path / "units.pb"))["events"]
    assert [(each["name"], each["weight"], each["unit"]) for each in found] == [
        ("space", 3072, "bytes"),
        ("wall", 2_000_000, "nanoseconds"),
        ("energy_joules", 4, "count"),
    ]


def test_negative_values(go, tmp_path):
    base = exported(go["cpu"], tmp_path, "--label=tenant=a")
    consumers.pprof(go["cpu"], "-proto", f"-diff_base={base}", f"-output={tmp_path}/diff.pb.gz")
    refusal = run("report", expanded(tmp_path / "diff.pb.gz"), status=1).stderr
    assert re.search(r"at offset \d+: a sample has a negative value.*unspool diff", refusal)
    profile = Pprof("alloc_space/bytes", "inuse_space/bytes")
    profile.sample([profile.location("f")], 8, -8)
    result = run("export", "-f", "folded", profile.write(tmp_path / "delta.pb"))
    assert result.stdout == "f 8\n" and "inuse_space has negative values" in result.stderr


@pytest.mark.parametrize(
    "number, body, status, cause",
    [
        (2, message(b"\x63", b"\1"), 0, "no location has the id 99"),
        (2, message(b"\1", b"\1\1"), 0, "2 values for 1 sample types"),
        (2, message(b"\x81", b"\1"), 0, "a sample is damaged"),
        (2, message(b"\1", b"\1") + field(3, message(1, 1)) * 65, 0, "a label is left out"),
        (4, message(2, 9), 0, "no mapping has the id 9"),
        (4, message(2, 0, 0, message(9)), 0, "no function has the id 9"),
        (5, message(2, 99), 0, "refers to string 99"),
        (5, message(1, 1), 1, "a second function has the id 1"),
        (1, message(99), 1, "a sample type refers to string 99"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damage(tmp_path, number, body, status, cause):
    profile = Pprof()
    profile.sample([profile.location("sound")], 3)
    profile.add(number, body)
    result = run("export", "-f", "folded", profile.write(tmp_path / "bad.pb"), status=status)
    assert re.search(rf"bad\.pb: at offset \d+: .*{cause}", result.stderr)
    assert status or re.search("^sound [34]$", result.stdout, re.M)


def test_limits_and_cuts(go, tmp_path):
    many = Pprof(*(f"t{i}/count" for i in range(65))).write(tmp_path / "many.pb")
    assert "more than 64 sample types" in run("report", many, status=1).stderr
    (tmp_path / "cut").write_bytes(go["cpu"].read_bytes()[:100])
    assert "before its table of strings" in run("report", tmp_path / "cut", status=1).stderr
    profile = Pprof()
    profile.sample([profile.location(*(f"f{i}" for i in range(300)))], 1)
    profile.sample([], 2)
    deep, empty = (line["stack"] for line in lines(profile.write(tmp_path / "deep.pb")))
    assert deep == ["f299", *(f"f{i}" for i in range(254, -1, -1))] and empty == ["[unknown]+0x0"]


def test_changed_bytes_do_no_harm(go, tmp_path):
    chance, inputs = random.Random(1), []
    for number in range(300):
        data = bytearray(go[chance.choice(sorted(go))].read_bytes()) + field(9, 1) * (number % 40)
        for _ in range(chance.randint(1, 8)):
            data[chance.randrange(len(data))] = chance.choice([0, 1, 0x7F, 0x80, 0xFF])
        inputs.append(tmp_path / str(number))
        inputs[-1].write_bytes(data)
    assert len(tool(*RUNNER, BUILD / "fuzz/fuzz_pprof", *inputs).splitlines()) == len(inputs)


def test_jsonl_line(tmp_path):
    profile = Pprof("samples/count", "cpu/nanoseconds")
    labels = [("z\n", "1"), ("pid", 4), ("tid", 5), ("process", "p"), ("thread", "t")]
    labels += [("z\n", "2"), ("size", -3)]
    profile.sample([profile.location("leaf", "f"), profile.location("main")], 2, 9, labels=labels)
    assert lines(profile.write(tmp_path / "one.pb")) == [
        {
            "time": None,
            "event": "cpu",
            "count": 2,
            "weight": 9,
            "pid": 4,
            "tid": 5,
            "comm": "t",
            "labels": {"size": "-3", "z\n": "1,2"},
            "stack": ["main", "f", "leaf"],
        }
    ]


def test_jsonl_adds_up_to_folded_stacks(chain_recording):
    sums, found = collections.Counter(), lines(chain_recording)
    for line in found:
        sums[";".join([line["comm"], *line["stack"]])] += line["weight"]
    assert sums == folded(chain_recording, weight="period")
    assert {(line["time"], line["count"]) for line in found} == {(None, 1)}


def test_time_of_day_from_perf(chain, tmp_path):
    programs.need_perf()
    path, before = tmp_path / "perf.data", time.time_ns()
    tool(*"perf record -q -N -B --no-bpf-event -e cpu-clock:u -k mono -o".split(), path, chain)
    times = [line["time"] for line in lines(path)]
    assert before < times[0] < times[-1] < time.time_ns()
    assert {line["time"] for line in lines(exported(path, tmp_path))} == {times[0]}


def test_time_of_day_from_sysprof(tmp_path):
    capture = Capture()
    capture.sample(7, [0x1000], time=3 * 10**9)
    start = datetime.datetime.fromisoformat("2024-05-06T07:08:09+00:00").timestamp()
    (line,) = lines(capture.write(tmp_path / "capture"))
    assert line["time"] == (int(start) + 2) * 10**9
