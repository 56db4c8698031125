"""Every key of every `--json`. Scripts rely on them, so a key may be added here, and never changed.

A shape gives the test of each value, which null passes too. A list holds the shape of its items.
"""

import json
import re

import pytest

from support import hostile, pmclog, programs, pt, pt_fixtures
from support.command import run
from support.perf_data import USER, Event, PerfData

KINDS = {
    "integers": lambda value: type(value) is int,
    "reals": lambda value: type(value) in (int, float),
    "flags": lambda value: type(value) is bool,
    "texts": lambda value: type(value) is str,
    "addresses": lambda value: type(value) is str and re.fullmatch("0x[0-9a-f]+", value),
}


def keys(**kinds):
    return {key: KINDS[kind] for kind, names in kinds.items() for key in names.split()}


def table_of(kind):
    """An object whose keys depend on the recording."""
    return lambda table: all(map(KINDS[kind], table.values()))


COSTS = keys(integers="self total self_samples total_samples")
PLACE = keys(texts="file", integers="line")
TRUST = keys(
    integers="lost throttled throttled_nanoseconds",
    reals="lost_percent throttled_percent damaged_percent",
    flags="damaged",
    texts="blind_spot",
)
SAMPLING = keys(flags="counts_samples") | {"modes": lambda modes: set(modes) <= {"user", "kernel"}}
TOTALS = keys(texts="unit", integers="samples weight") | SAMPLING
EVENTS = {"events": [keys(texts="name") | TOTALS]} | TRUST
ROW = COSTS | keys(texts="name event dso", reals="self_percent total_percent")
TABLE_ROW = ROW | keys(texts="symbol srcline comm symbol_daddr", integers="pid tid cpu calls")
TREE_ROW = ROW | keys(flags="inlined")
IBS_ROW = keys(
    texts="name event kind dso",
    integers="self self_samples",
    addresses="address",
    reals="""self_percent latency completed_percent op_cache_miss_percent icache_miss_percent
    l2_miss_percent l3_miss_percent l1_tlb_miss_percent l2_tlb_miss_percent tag_to_retire
    load_miss_latency memory_percent load_percent store_percent dcache_miss_percent branch_percent
    taken_percent branch_miss_percent""",
)
INFO = (
    keys(
        texts="file format arch byte_order hostname kernel",
        integers="""samples period processes threads first_time last_time marks counters
    trace_bytes""",
    )
    | TRUST
    | {
        "facts": table_of("texts"),
        "events": [
            keys(texts="name unit stacks", integers="samples period stack_dump_size throttled")
            | SAMPLING
        ],
        "maps": [keys(addresses="start end offset", flags="executable", texts="path build_id")],
        "environment": lambda variables: type(variables) is list,
    }
)
CAUSE = keys(
    texts="cause title meaning fix command",
    integers="samples truncated unnamed dump_size",
    reals="percent",
) | {"binaries": [keys(texts="path build_id", integers="samples", reals="percent")]}
DOCTOR = (
    keys(
        integers="samples whole stitched named fully_named affected",
        reals="whole_percent stitched_percent named_percent fully_named_percent affected_percent",
    )
    | {"causes": [CAUSE]}
    | EVENTS
)
SIDE = keys(texts="file event") | TOTALS | TRUST
CHANGE = keys(
    integers="before after before_samples after_samples",
    reals="change_percent noise_percent low_percent high_percent score",
    flags="significant regression",
)
DIFF = keys(
    texts="compares verdict",
    flags="judges_noise judges_totals has_enough_runs",
    integers="tests",
    reals="drift_percent critical_score confidence_percent",
) | {
    "before": SIDE,
    "after": SIDE,
    "whole": CHANGE,
    "rows": [keys(texts="name dso") | {"self": CHANGE, "total": CHANGE}],
}
CALLEE = keys(texts="name", flags="inlined", integers="total total_samples")
INSTRUCTION = keys(addresses="address", texts="text target") | PLACE | COSTS
INSTRUCTION |= {"inlined_calls": [keys(texts="name") | PLACE]}
ANNOTATE = keys(texts="name event") | TOTALS | TRUST | COSTS
ANNOTATE |= {
    "lines": [keys(texts="text") | PLACE | COSTS | {"callees": [CALLEE]}],
    "code": [keys(texts="symbol dso") | COSTS | {"instructions": [INSTRUCTION]}],
}
CENSUS = keys(integers="trace_bytes packets tnt_bits") | {"packet_kinds": table_of("integers")}
TRACE = CENSUS | keys(integers="instructions calls errors first_time last_time", texts="time_unit")
TRACE |= {
    "gaps": keys(
        integers="""overflow lost unmapped no_code unknown_cr3 bad_packet mismatch not_recorded
        unknown_return"""
    ),
    "missing_code": [keys(texts="path build_id reason", integers="count")],
    "unknown_cr3s": [keys(addresses="cr3", integers="count")],
    "streams": [keys(integers="id cpu tid") | CENSUS],
}


def document(*arguments):
    """Refuses what Python lets pass: invalid UTF-8, NaN, infinity, and a key that comes twice."""

    def without_repeats(pairs):
        assert len(dict(pairs)) == len(pairs)
        return dict(pairs)

    text = run(*arguments, "--json", text=False).stdout.decode()
    return json.loads(text, parse_constant=pytest.fail, object_pairs_hook=without_repeats)


def check(shape, *values):
    """Between them, the values have each key of the shape, and no other."""
    if isinstance(shape, dict):
        assert {key for value in values for key in value} == set(shape)
        for key, inner in shape.items():
            check(inner, *(value[key] for value in values if key in value))
    elif isinstance(shape, list):
        check(shape[0], *(item for value in values for item in value))
    else:
        assert all(value is None or shape(value) for value in values), values


def test_report(chain_recording, tmp_path):
    every_key = "symbol,dso,srcline,comm,pid,tid,cpu,symbol_daddr"
    trace = pt_fixtures.bare_run(tmp_path, pt_fixtures.whole_run(tmp_path))
    tables = [document("report", chain_recording, "--sort", every_key), document("report", *trace)]
    check(EVENTS | {"rows": [TABLE_ROW]}, *tables)
    assert set(ROW) < set(tables[1]["rows"][0])


@pytest.mark.parametrize("view", ["--tree", "--callers=leaf", "--callees=main"])
def test_report_trees(chain_recording, view):
    def without_children(rows):
        for row in rows:
            yield from without_children(row.pop("children"))
            yield row

    tree = document("report", chain_recording, view)
    check(EVENTS | {"rows": [TREE_ROW]}, tree | {"rows": list(without_children(tree["rows"]))})


def test_report_of_ibs(tmp_path):
    log = pmclog.Log(cpu=1, cpuid="AuthenticAMD-26-02-1")
    for pmc, kind in enumerate([pmclog.IBS_FETCH, pmclog.IBS_OP]):
        log.allocate(0x300 + pmc, 0x2000 + pmc)
        log.sample(7, [64], pmc=0x300 + pmc, parts=[(kind, [0] * 9)])
    report = document("report", "--ibs", "--sort", "address", log.write(tmp_path / "log"))
    check(EVENTS | {"rows": [IBS_ROW]}, report)


def test_info(chain, chain_recording, tmp_path):
    path = hostile.recording(chain, tmp_path)
    check(INFO, document("info", path, "--maps", 7, "--environment"))
    assert {"command", "cpus", "recorder_version"} <= set(
        document("info", chain_recording)["facts"]
    )


def test_doctor(tmp_path):
    depths = programs.build(tmp_path, "depths.c", "-O2", "-g")
    check(DOCTOR, document("doctor", programs.record(tmp_path, depths, 12, stacks="dwarf,4096")))


def test_diff(chain_recording):
    check(DIFF, document("diff", chain_recording, chain_recording))


def test_annotate(chain_recording):
    check(ANNOTATE, document("annotate", "leaf", chain_recording))


def test_trace_summary(tmp_path):
    ran, bundle = pt_fixtures.whole_run(tmp_path), pt.Bundle(tmp_path)
    bundle.start_process(7, 0x5000, ran.images)
    bundle.ids.clear()
    for cr3 in [0x5000, 0x9000]:
        bundle.traces.append(pt.encode(tmp_path, [pt.Step("cr3", cr3), *ran.steps], ran.images))
    check(TRACE, document("trace", "--summary", *bundle.write()))


def test_documents_stay_valid_whatever_the_recording(chain, tmp_path):
    weightless = PerfData(Event(""))
    weightless.sample(7, chain=[USER, weightless.map_program(chain, 7)["main"]], period=0)
    sampled = [hostile.recording(chain, tmp_path), weightless.write(tmp_path / "weightless")]
    for path in [*sampled, PerfData().write(tmp_path / "empty")]:
        count = document("info", path)["samples"]
        assert document("doctor", path)["samples"] == count
        for view in ["--tree", "--sort=symbol,dso,comm"]:
            assert bool(document("report", path, view)["rows"]) == bool(count)
    for path in sampled:
        assert document("annotate", "main", path)["name"] == "main"
    (tmp_path / "other").write_text("app;other 5\n")
    rows = document("diff", sampled[0], tmp_path / "other")["rows"]
    assert [row["self"]["change_percent"] for row in rows if row["name"] == "other"] == [None]


def test_periods_that_pass_64_bits_do_not_wrap(tmp_path):
    data = PerfData(Event("a"), Event("b"))
    for event in [0, 0, 1]:
        data.sample(7, 64, period=2**63, event=event)
    info = document("info", data.write(tmp_path / "perf.data"))
    assert info["period"] == info["events"][0]["period"] == 2**64 - 1
