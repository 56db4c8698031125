"""--push, against servers that the tests start on loopback."""

import collections
import email.utils
import gzip
import json
import os
import signal
import ssl
import time
from pathlib import Path

import pytest

from support import consumers, recorder
from support.command import folded, run
from support.pprof import field, message
from support.programs import tool
from support.store import serving

FOR_EVER = 600_000
RECORD = ("record", "-e", "cpu-clock:u", "--every", 0.2, "-o", "out")


@pytest.fixture
def store():
    with serving() as server:
        yield server


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    Path("a.folded").write_text("main;f 3\nmain;g 4\n")


def export(url, format="jsonl", **options):
    return run("export", "-f", format, "--push", url, "a.folded", **options)


def lines_in(store):
    return b"".join(map(gzip.decompress, store.taken)).decode()


def test_every_sample_arrives_once_though_the_server_is_busy_at_first(store, chain):
    recorder.need_events()
    store.answers = [(503, {}), (429, {"Retry-After": 2})]
    said = run(*RECORD, "--label", "a=b", "--push", store.url, "-f", "jsonl", chain, 500).stderr
    assert lines_in(store) == run("export", "-f", "jsonl", "out").stdout
    assert json.loads(lines_in(store).splitlines()[0])["labels"]["a"] == "b"
    assert store.asked[2][0] - store.asked[1][0] >= 2 and said.count("answered 503") == 1


def test_pprof_arrives_as_it_is_exported(store):
    run("export", "-f", "pprof", "--push", store.url, "a.folded")
    assert store.taken == [run("export", "-f", "pprof", "a.folded", text=False).stdout]
    assert store.asked[0][1] == "/in?a=b"


def test_unsent_segments_wait_for_the_next_recorder_within_the_size_to_keep(store, chain):
    recorder.need_events()
    run(*RECORD, chain, 10)
    never_meant = sorted(Path("out").glob("*.data"))
    store.otherwise = (503, {"Retry-After": 600})
    push = ("--push", store.url, "-f", "pprof")
    with recorder.start(*RECORD, *push, chain, FOR_EVER) as process:
        recorder.wait_until(lambda: len(list(Path("out").glob("*.data"))) > len(never_meant) + 4)
        process.send_signal(signal.SIGINT)
        assert "wait for the next push" in process.communicate()[1]
    waiting = [path for path in sorted(Path("out").glob("*.data")) if path not in never_meant]
    waiting[1].unlink()
    store.otherwise = (200, {})
    assert "deleted before they were pushed" in run(*RECORD, *push, chain, 10).stderr
    for number, body in enumerate(store.taken):
        Path(f"{number}.pb.gz").write_bytes(body)
    for path in never_meant:
        path.unlink()
    arrived = folded(*Path().glob("*.pb.gz"), weight="period")
    assert sum(arrived.values()) == sum(folded("out", weight="period").values())


def test_a_refused_segment_is_named_and_the_rest_go_on(store, chain):
    recorder.need_events()
    store.answers = [(400, {})]
    said = run(*RECORD, "--push", store.url, "-f", "jsonl", chain, 500).stderr
    assert said.count("s.data is not pushed, now or later") == 1 and "400" in said
    assert len(store.taken) == len(store.asked) - 1 > 0


@pytest.mark.parametrize("status", [307, 400, 401, 500])
def test_a_refusal_is_not_retried_and_a_redirect_not_followed(store, status):
    store.answers = [(status, {"Location": store.url})]
    assert f"answered {status}" in export(store.url, status=1).stderr and len(store.asked) == 1


def test_credentials_are_sent_and_never_shown_or_inherited(store):
    recorder.need_events()
    Path("headers").write_bytes(b"\xef\xbb\xbfAuthorization: Bearer secret\r\n\r\n")
    env = {"UNSPOOL_PUSH_HEADERS_FILE": "headers", "UNSPOOL_PUSH_HEADERS": "X-Key: secret"}
    export(store.url, env=env)
    headers = store.asked[0][2]
    assert (headers["Authorization"], headers["X-Key"]) == ("Bearer secret", "secret")
    results = [
        run(*RECORD, "--push", store.url, "-f", "jsonl", "env", env=env),
        export(store.url, env={"UNSPOOL_PUSH_HEADERS": "secret"}, status=2),
        export(store.url.replace("//", "//me:secret@"), status=2),
        export(store.url + "&password=secret", status=2),
        export(store.url + "&Access_Token=secret", status=2),
    ]
    assert "PATH=" in results[0].stdout
    assert [each for each in results if "secret" in each.stdout + each.stderr] == []


def test_the_recorder_shows_no_credentials_to_ps(store, chain):
    recorder.need_events()
    env = os.environ | {"UNSPOOL_PUSH_HEADERS": "X-Key: s3cret"}
    push = ("--push", store.url, "-f", "otlp")
    with recorder.start(*RECORD, *push, chain, FOR_EVER, env=env) as process:
        recorder.wait_until(lambda: store.taken)
        shown = Path(f"/proc/{process.pid}/environ").read_bytes()
    assert store.asked[0][2]["X-Key"] == "s3cret"
    assert b"PATH=" in shown and b"s3cret" not in shown


def test_a_reason_is_shown_unless_it_could_repeat_credentials(store):
    store.otherwise = (401, {}, b"who is \x1bsecret?\nmore")
    assert export(store.url, status=1).stderr.endswith("401 (who is \\x1bsecret?)\n")
    env = {"UNSPOOL_PUSH_HEADERS": "X-Key: secret"}
    assert export(store.url, env=env, status=1).stderr.endswith("answered 401\n")
    store.otherwise = (400, {}, message(3, b"too old"))
    assert export(store.url, "otlp", status=1).stderr.endswith("400 (too old)\n")


def test_a_partial_success_is_told_and_not_retried(store):
    store.answers = [(200, {}, field(1, message(count, b"so so"))) for count in (2, 0)]
    assert "rejected 2 of the profiles (so so)" in export(store.url, "otlp", status=1).stderr
    assert "with a warning (so so)" in export(store.url, "otlp").stderr
    store.answers = [(200, {}, field(1, b"")), (200, {}, b"\n\xffnot protobuf")]
    assert export(store.url, "otlp").stderr == export(store.url, "otlp").stderr == ""
    assert len(store.asked) == 4


@pytest.mark.parametrize("status", [None, 502, 504])
def test_a_failure_on_the_way_is_retried(store, status):
    store.answers = [(status, {})]
    assert "cannot push for now" in export(store.url).stderr
    assert len(store.asked) == 2 and len(lines_in(store).splitlines()) == 2


def test_a_date_to_come_back_at_is_obeyed(store):
    later = email.utils.formatdate(time.time() + 600, usegmt=True)
    store.answers = [(503, {"Retry-After": later})]
    assert "answered 503" in export(store.url, status=1).stderr and len(store.asked) == 1


def write_many_stacks(count, width):
    stacks = {f"app;main;{'f' * width}{i % 4000};g{i // 4000}": 1 + i % 7 for i in range(count)}
    Path("a.folded").write_text("".join(f"{stack} {n}\n" for stack, n in stacks.items()))
    return stacks


@pytest.mark.parametrize("count, width", [(20_000, 1), (4000, 600)])
def test_pprof_is_split_to_fit_pyroscope(store, count, width):
    stacks = write_many_stacks(count, width)
    export(store.url, "pprof")
    parts = [Path(f"{number}.pb.gz") for number in range(len(store.taken))]
    for path, body in zip(parts, store.taken):
        path.write_bytes(body)
        assert len(gzip.decompress(body)) < 10**6 and len(folded(path)) <= 16_000
    assert 1 < len(parts) < 10 and folded(*parts) == stacks
    assert f"of {sum(stacks.values())} total" in consumers.pprof(
        parts[0], "-top", "-nodecount=1", "-sample_index=1", *parts[1:]
    )


def test_lines_are_split_and_a_refusal_says_what_was_taken(store):
    write_many_stacks(5000, 2000)
    export(store.url)
    assert len(store.taken) == 3
    assert lines_in(store) == run("export", "-f", "jsonl", "a.folded").stdout
    store.answers = [(200, {}), (413, {})]
    assert "413; earlier requests were taken: 1" in export(store.url, status=1).stderr


def test_a_restart_goes_on_within_a_segment_and_every_event_arrives(store, chain):
    recorder.need_events()
    record = ("record", "-e", "cpu-clock:u", "-e", "page-faults:u", "--every", 600, "-o", "out")
    record += ("--push", store.url, "-f", "pprof", chain, 100)
    store.answers = [(200, {}), (503, {"Retry-After": 600})]
    assert "segments 1 to 1 wait" in run(*record).stderr
    run(*record)
    arrived = collections.Counter()
    for body in store.taken:
        Path("part.pb.gz").write_bytes(body)
        arrived += folded("part.pb.gz")
    events = [folded("--event", event, "out") for event in ("cpu-clock", "page-faults")]
    assert len(store.taken) == 4 and sum(arrived.values()) == sum(
        sum(events[1:], events[0]).values()
    )


def test_segments_that_are_deleted_unsent_are_named_and_sampling_goes_on(store, chain):
    recorder.need_events()
    store.otherwise = (503, {"Retry-After": 1})
    push = ("--keep", 1, "--push", store.url, "-f", "otlp")
    with recorder.start(*RECORD, *push, chain, FOR_EVER) as process:
        recorder.wait_until(lambda: store.asked)
        newest = max(Path("out").glob("*.data")).name
        recorder.wait_until(lambda: int(max(os.listdir("out"))[:8]) > int(newest[:8]) + 3)
        store.otherwise = (200, {})
        assert any("were deleted before they were pushed" in line for line in process.stderr)


def certify(name, *options):
    key = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes".split()
    files = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
    tool("openssl", "req", *key, *files, *options)


def tls_for(name):
    """A server's side of TLS under that name, as the authority in "ca.pem" attests."""
    certify("ca")
    certify("server", "-CA", "ca.pem", "-CAkey", "ca.key", "-addext", f"subjectAltName={name}")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("server.pem", "server.key")
    return tls


def test_a_verified_server_gets_the_samples():
    with serving(tls_for("IP:127.0.0.1")) as store:
        export(store.url, env={"SSL_CERT_FILE": "ca.pem"})
    assert lines_in(store) == run("export", "-f", "jsonl", "a.folded").stdout


@pytest.mark.parametrize("name, authority", [("IP:127.0.0.1", ""), ("DNS:other.test", "ca.pem")])
def test_an_unknown_authority_or_another_name_gets_nothing(name, authority):
    with serving(tls_for(name)) as store:
        push = ("export", "--push", store.url, "-f", "jsonl", "a.folded")
        with recorder.start(*push, env=os.environ | {"SSL_CERT_FILE": authority}) as process:
            assert any("certificate" in line for line in process.stderr)
        assert store.asked == []


def test_wrong_usage_sends_and_runs_nothing(store):
    export("file:///a", status=2)
    export(store.url + " c", status=2)
    run("export", "-f", "svg", "--push", store.url, "a.folded", status=2)
    run("export", "-f", "jsonl", "--push", store.url, "-o", "b", "a.folded", status=2)
    run("record", "--push", store.url, "-f", "jsonl", "touch", "ran", status=2)
    run(*RECORD, "--push", store.url, "touch", "ran", status=2)
    assert store.asked == [] and not Path("ran").exists()
