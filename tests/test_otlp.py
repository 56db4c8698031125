"""OTLP requests, as OpenTelemetry's own schema decodes them."""

import collections
import gzip
import importlib
import os
import sys
import time
from pathlib import Path

import pytest

from support import consumers, recorder
from support.command import folded, run
from support.pprof import Pprof
from support.programs import tool
from support.store import serving

Sample = collections.namedtuple("Sample", "resource type attributes stack value")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture(scope="module")
def schema():
    conda = consumers.conda_folder()
    with pytest.MonkeyPatch.context() as patch:
        # Its compiled part may be for another Python.
        patch.setenv("PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION", "python")
        patch.setattr(
            sys, "path", [*map(str, [conda, *conda.glob("lib/*/site-packages")]), *sys.path]
        )
        return importlib.import_module(
            "opentelemetry.proto.collector.profiles.v1development.profiles_service_pb2"
        ).ExportProfilesServiceRequest


def decode(schema, data):
    """Checks what the specification asks of any request, too."""
    request = schema.FromString(data)
    size = len(request.SerializeToString())
    request.DiscardUnknownFields()
    assert len(request.SerializeToString()) == size
    tables = request.dictionary
    assert tables.string_table[0] == "" and len(set(tables.string_table)) == len(
        tables.string_table
    )
    assert [(link.trace_id, link.span_id) for link in tables.link_table] == [(bytes(16), bytes(8))]
    for name in "mapping location function attribute stack".split():
        entries = [entry.SerializeToString() for entry in getattr(tables, f"{name}_table")]
        assert entries[0] == b"" and len(set(entries)) == len(entries)
    return request


def plain(value):
    return getattr(value, value.WhichOneof("value"))


def attributes_of(tables, indices):
    pairs = [tables.attribute_table[index] for index in indices]
    found = {tables.string_table[pair.key_strindex]: plain(pair.value) for pair in pairs}
    assert len(found) == len(pairs)
    return found


def type_of(tables, kind):
    return "/".join(tables.string_table[i] for i in (kind.type_strindex, kind.unit_strindex))


def profiles_of(request):
    for resource in request.resource_profiles:
        names = {pair.key: plain(pair.value) for pair in resource.resource.attributes}
        (scope,) = resource.scope_profiles
        yield from ((names, profile) for profile in scope.profiles)


def samples_of(request):
    tables = request.dictionary
    for resource, profile in profiles_of(request):
        for sample in profile.samples:
            locations = tables.stack_table[sample.stack_index].location_indices
            lines = [line for index in locations for line in tables.location_table[index].lines]
            functions = [tables.function_table[line.function_index] for line in reversed(lines)]
            yield Sample(
                resource,
                type_of(tables, profile.sample_type),
                attributes_of(tables, sample.attribute_indices),
                [tables.string_table[function.name_strindex] for function in functions],
                *sample.values,
            )


def stacks_of(samples, kind):
    stacks = collections.Counter()
    for sample in samples:
        if sample.type == kind:
            stacks[";".join([sample.attributes["thread.name"], *sample.stack])] += sample.value
    return stacks


def exported(schema, *arguments):
    run("export", "-o", "a.otlp", *arguments)
    return decode(schema, Path("a.otlp").read_bytes())


def pushed(schema, store):
    for _, _, headers in store.asked:
        assert headers["Content-Type"] == "application/x-protobuf"
        assert headers["Content-Encoding"] == "gzip"
    return [decode(schema, gzip.decompress(body)) for body in store.taken]


def test_a_recorder_sends_its_stacks_labels_and_times(schema, chain):
    recorder.need_events()
    began = time.time_ns()
    with serving() as store:
        record = ("record", "-e", "cpu-clock:u", "--every", 0.2, "-o", "out", "-f", "otlp")
        run(*record, "--label", "service=shop", "--push", store.url, chain, 400)
    requests = pushed(schema, store)
    samples = [sample for request in requests for sample in samples_of(request)]
    assert stacks_of(samples, "samples/count") == folded("out")
    assert stacks_of(samples, "cpu/nanoseconds") == folded("out", weight="period")
    busiest, host = max(samples, key=lambda sample: sample.value), os.uname().nodename
    assert busiest.stack[-5:] == ["main", "outer", "middle", "leaf", "step"]
    assert busiest.resource == {"service.name": "shop", "host.name": host}
    assert {
        "service": "shop",
        "host": host,
        "process": "chain",
    }.items() < busiest.attributes.items()
    for request in requests:
        for _, profile in profiles_of(request):
            assert began < profile.time_unix_nano < time.time_ns() - profile.duration_nano
            assert type_of(request.dictionary, profile.period_type) == "cpu/nanoseconds"
            assert profile.period > 0


def test_an_address_is_an_offset_in_a_file_with_a_build_id(schema, chain):
    recorder.need_events()
    run("record", "-e", "cpu-clock:u", chain, 50)
    tables = exported(schema, "perf.data").dictionary
    places = {}
    for location in tables.location_table[1:]:
        function = tables.function_table[location.lines[0].function_index]
        places[tables.string_table[function.name_strindex]] = location, function
    location, function = places["middle"]
    mapping = tables.mapping_table[location.mapping_index]
    assert tables.string_table[mapping.filename_strindex] == str(chain)
    (build_id,) = attributes_of(tables, mapping.attribute_indices).values()
    assert f"Build ID: {build_id}\n" in tool("readelf", "-n", chain)
    source = f"{tables.string_table[function.filename_strindex]}:{location.lines[0].line}"
    assert tool("addr2line", "-fe", chain, hex(location.address)).split()[:2] == ["middle", source]


def test_each_service_is_a_resource_and_labels_keep_their_types(schema):
    profile = Pprof("alloc_space/bytes")
    leaf = profile.location("leaf")
    for service, size in [("shop", 8), ("bank", 16), ("shop", 32)]:
        profile.sample(
            [leaf], size, labels=[("service", service), ("bytes", size), ("a", "x"), ("a", "y")]
        )
    profile.write(Path("a.pprof"))
    samples = list(samples_of(exported(schema, "a.pprof")))
    assert {sample.type for sample in samples} == {"alloc_space/bytes"}
    assert [
        (each.resource["service.name"], each.attributes["bytes"], each.attributes["a"], each.value)
        for each in samples
    ] == [("shop", 8, "x,y", 8), ("shop", 32, "x,y", 32), ("bank", 16, "x,y", 16)]


def test_a_large_profile_is_split_with_its_totals_kept(schema):
    weights = {f"{'f' * 3000}{i}": 1 + i % 7 for i in range(600)}
    profile = Pprof("wall/nanoseconds")
    profile.add(9, 10**18)
    for name, weight in weights.items():
        profile.sample([profile.location(name)], weight)
    profile.write(Path("a.pprof"))
    with serving() as store:
        run("export", "-f", "otlp", "--push", store.url, "a.pprof")
    requests = pushed(schema, store)
    assert len(requests) > 2 and max(request.ByteSize() for request in requests) < 10**6
    samples = [sample for request in requests for sample in samples_of(request)]
    assert [(*each.stack, each.value) for each in samples] == list(weights.items())
    times = [profile.time_unix_nano for each in requests for _, profile in profiles_of(each)]
    assert times == [10**18 + i * 10**6 for i in range(len(requests))]


def test_any_name_is_valid_text_and_a_profile_may_be_empty(schema):
    Path("a.folded").write_bytes(b"app;caf\xc3\xa9;bad\xff 3\n")
    request = exported(schema, "--title", "A title", "a.folded")
    assert [(each.attributes, each.stack) for each in samples_of(request)] == [
        ({}, ["app", "café", "bad\\xff"])
    ]
    ((_, profile),) = profiles_of(request)
    (comments,) = attributes_of(request.dictionary, profile.attribute_indices).values()
    assert plain(comments.values[0]) == "A title"
    assert list(profiles_of(exported(schema, "--comm", "other", "a.folded"))) == []
