"""Downloads, from elfutils' debuginfod and from servers that misbehave. All are on loopback."""

import contextlib
import http.server
import os
import pty
import socket
import subprocess
import threading
import time
import urllib.request

import pytest
from support import programs
from support.command import RUNNER, folded, run, share
from support.finding import (
    FROM_DWARF,
    IMPOSTORS,
    debug_file,
    is_unnamed,
    one_sample,
    only_stack,
    stacks_and_warnings,
    stripped,
)
from support.perf_data import PerfData

pytestmark = pytest.mark.skipif(bool(RUNNER), reason="the emulated system has no libdebuginfod")


@pytest.fixture(autouse=True)
def apart(tmp_path, monkeypatch):
    programs.need("debuginfod-find")
    for name in list(os.environ):
        if name.startswith("DEBUGINFOD_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "cache"))


def url_of(port):
    return f"http://127.0.0.1:{port}"


def wait_until_served(server, url):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(600):
        assert server.poll() is None
        with contextlib.suppress(OSError), direct.open(url, timeout=10):
            return
        time.sleep(0.05)
    pytest.fail(f"debuginfod does not serve {url}")


@pytest.fixture(scope="module")
def server(chain, tmp_path_factory):
    """The environment that points to a debuginfod, which has `chain` and its debug file."""
    programs.need("debuginfod")
    folder = tmp_path_factory.mktemp("server")
    stripped(chain, folder / "files/binary")
    debug_file(chain, folder / "files/debug")
    shim = programs.build(folder, "loopback_only.c", "-shared", "-fPIC")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["debuginfod", "-F", "-p", str(port), "-d", folder / "index", folder / "files"]
    env = {"PATH": os.environ["PATH"], "HOME": folder, "LD_PRELOAD": shim}
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=-2) as process:
        try:
            for kind in ["executable", "debuginfo"]:
                url = f"{url_of(port)}/buildid/{programs.build_id(chain).hex()}/{kind}"
                wait_until_served(process, url)
            yield {"DEBUGINFOD_URLS": url_of(port)}
        finally:
            process.kill()


@contextlib.contextmanager
def mock_server(content=None, pause=0.0, status=None, length=None):
    """Answers every request with `content`, in ten pieces, or with 404. Lists the requests.
    `status` and `length` replace the true ones."""
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(status or (200 if content else 404))
            self.send_header("Content-Length", str(length or len(content or b"")))
            self.end_headers()
            with contextlib.suppress(ConnectionError):
                for n in range(10 if content else 0):
                    self.wfile.write(content[len(content) * n // 10 : len(content) * (n + 1) // 10])
                    time.sleep(pause)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as mock:
        threading.Thread(target=mock.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield {"DEBUGINFOD_URLS": url_of(mock.server_port)}, asked
        finally:
            mock.shutdown()


@pytest.fixture
def recording(chain, tmp_path):
    return one_sample(chain, tmp_path / "perf.data", stripped(chain, tmp_path / "prog"))


def test_debug_file_is_downloaded_unless_that_is_turned_off(server, recording):
    assert is_unnamed(only_stack(recording))
    assert is_unnamed(only_stack(recording, "--no-debuginfod", env=server))
    assert stacks_and_warnings(recording, env=server) == ({FROM_DWARF: 1}, [])


def test_a_binary_that_is_gone_is_downloaded_and_unwound(server, chain, tmp_path):
    program = stripped(chain, tmp_path / "prog")
    recording = programs.record(tmp_path, program, 100)
    program.unlink()
    assert share(folded(recording), "[truncated]") > 0.9
    stacks = folded(recording, env=server)
    assert share(stacks, lambda s: "prog;_start;" in s and s.endswith("middle;leaf;step")) > 0.9


def test_only_sampled_binaries_that_lack_something_are_asked_for(chain, tmp_path):
    data = PerfData()
    data.map(8, "/gone/unsampled", 0x1000, 0x1000, build_id=b"u" * 20)
    with mock_server() as (env, asked):
        recording = one_sample(chain, tmp_path / "perf.data", chain, data=data)
        assert only_stack(recording, env=env) == FROM_DWARF and not asked
        recording = one_sample(chain, recording, stripped(chain, tmp_path / "prog"))
        assert stacks_and_warnings(recording, env=env)[1] == []
        assert asked == [f"/buildid/{programs.build_id(chain).hex()}/debuginfo"]


@pytest.fixture(scope="module")
def faults(chain, tmp_path_factory):
    """How a server misbehaves, and what the warning then says."""
    impostor = programs.build(tmp_path_factory.mktemp("other"), "chain.c", "-O2", "-g", *IMPOSTORS)
    whole = chain.read_bytes()
    return {
        **{str(status): ({"status": status}, f"error: {status}") for status in (403, 429, 500)},
        "html": ({"content": b"<html>Log in</html>"}, "is not an ELF file"),
        "empty": ({"status": 200}, "$DEBUGINFOD_URLS"),
        "cut": ({"content": whole[:-100]}, "is cut short"),
        "dropped": ({"content": whole[:-100], "length": len(whole)}, "download failed"),
        "wrong": ({"content": impostor.read_bytes()}, "has another build id"),
    }


@pytest.mark.parametrize("is_gone", [False, True])
@pytest.mark.parametrize("fault", "403 429 500 html empty cut dropped wrong".split())
def test_a_fault_is_named_and_not_remembered(server, faults, recording, tmp_path, fault, is_gone):
    answer, said = faults[fault]
    if is_gone:
        (tmp_path / "prog").unlink()
    with mock_server(**answer) as (env, _):
        stacks, warnings = stacks_and_warnings(recording, env=env)
    assert all(map(is_unnamed, stacks)) and sum(said in line for line in warnings) == 1
    assert not list((tmp_path / "cache").glob("*/*"))
    assert stacks_and_warnings(recording, env=server) == ({FROM_DWARF: 1}, [])


def test_a_miss_is_remembered_unless_another_server_failed(recording):
    with mock_server() as (lacking, asked), mock_server(status=503) as (failing, _):
        urls = f"{failing['DEBUGINFOD_URLS']} {lacking['DEBUGINFOD_URLS']}"
        _, (warning,) = stacks_and_warnings(recording, env={"DEBUGINFOD_URLS": urls})
        assert "503" in warning
        asked.clear()
        for _ in range(2):
            assert stacks_and_warnings(recording, env=lacking)[1] == [] and len(asked) == 1


def test_what_another_program_cached_wrongly_is_replaced(server, chain, recording, tmp_path):
    cached = tmp_path / "cache" / programs.build_id(chain).hex() / "debuginfo"
    cached.parent.mkdir(parents=True)
    for wrong in [b"<html>Log in</html>", (tmp_path / "prog").read_bytes()]:
        cached.unlink(missing_ok=True)
        cached.write_bytes(wrong)
        assert stacks_and_warnings(recording, env=server) == ({FROM_DWARF: 1}, [])


def test_the_librarys_log_is_still_shown(recording):
    with mock_server() as (env, _):
        assert "404" in run("report", recording, env={**env, "DEBUGINFOD_VERBOSE": 1}).stderr


def test_server_that_refuses(server, recording):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        env = {"DEBUGINFOD_URLS": url_of(closed.getsockname()[1])}
        _, (warning,) = stacks_and_warnings(recording, env=env)
    assert "could not be reached" in warning
    assert only_stack(recording, env=server) == FROM_DWARF


def test_silent_server_is_given_up_once_and_not_for_good(server, chain, tmp_path):
    data = PerfData()
    for n in range(1, 200):
        data.map(8, f"/gone/{n}", n << 12, 0x1000, build_id=bytes([n] * 20))
        data.sample(8, ip=n << 12)
    recording = one_sample(chain, tmp_path / "perf.data", "/gone/prog", data=data)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = {"DEBUGINFOD_URLS": url_of(silent.getsockname()[1]), "DEBUGINFOD_TIMEOUT": 1}
        _, (warning,) = stacks_and_warnings(recording, env=env)
    assert "debuginfod does not answer" in warning
    assert FROM_DWARF in folded(recording, "--pid", 7, env=server)


def test_time_limit_on_a_slow_download(chain, recording):
    with mock_server(chain.read_bytes(), pause=0.6) as (env, _):
        stacks, (warning,) = stacks_and_warnings(recording, env={**env, "DEBUGINFOD_MAXTIME": 1})
    assert all(map(is_unnamed, stacks)) and "used up its time" in warning


@pytest.mark.parametrize("threads", [1, 4])
def test_progress_on_a_terminal(chain, recording, threads):
    ours, theirs = pty.openpty()
    with mock_server(chain.read_bytes(), pause=0.2) as (env, _):
        result = run(
            "report", recording, "-j", threads, env={**env, "TERM": "xterm"}, stderr=theirs
        )
    shown = os.read(ours, 65536).decode()
    os.close(ours)
    os.close(theirs)
    assert "downloading prog [#" in shown and "leaf" in result.stdout
