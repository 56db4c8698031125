"""--push, against servers that the tests start on loopback."""

import contextlib
import gzip
import http.server
import json
import signal
import ssl
import subprocess
import threading
import time
from pathlib import Path

import pytest

from support import recorder
from support.command import folded, run

FOR_EVER = 600_000
RECORD = ("record", "-e", "cpu-clock:u", "--every", 0.2, "-o", "out")


class Store(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        server.asked.append((time.monotonic(), self.path, self.headers))
        status, headers = server.answers.pop(0) if server.answers else server.otherwise
        if status == 200:
            server.taken.append(body)
        self.send_response(status)
        for name, value in {"Content-Length": 0, **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def serving(tls=None):
    with http.server.HTTPServer(("127.0.0.1", 0), Store) as server:
        server.asked, server.answers, server.taken, server.otherwise = [], [], [], (200, {})
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}/in?a=b"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def store():
    with serving() as server:
        yield server


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    Path("a.folded").write_text("main;f 3\nmain;g 4\n")


def export(url, **options):
    return run("export", "-f", "jsonl", "--push", url, "a.folded", **options)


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
    ]
    assert "PATH=" in results[0].stdout
    assert [each for each in results if "secret" in each.stdout + each.stderr] == []


def test_an_unknown_certificate_gets_nothing():
    options = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=127.0.0.1"
    command = ["openssl", "req", *options.split(), "-keyout", "key", "-out", "certificate"]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("certificate", "key")
    recorder.need_events()
    with serving(tls) as store:
        push = ("--push", store.url, "-f", "jsonl")
        with recorder.start(*RECORD, *push, "sh", "-c", "while :; do :; done") as process:
            assert any("certificate" in line for line in process.stderr)
        assert store.asked == []


def test_wrong_usage_sends_and_runs_nothing(store):
    export("file:///a", status=2)
    run("export", "-f", "svg", "--push", store.url, "a.folded", status=2)
    run("export", "-f", "jsonl", "--push", store.url, "-o", "b", "a.folded", status=2)
    run("record", "--push", store.url, "-f", "jsonl", "touch", "ran", status=2)
    run(*RECORD, "--push", store.url, "touch", "ran", status=2)
    assert store.asked == [] and not Path("ran").exists()
