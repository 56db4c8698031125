"""The manual's own SQL, in a real ClickHouse on loopback and in DuckDB."""

import collections
import contextlib
import json
import re
import socket
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from support import consumers, recorder
from support.command import ROOT, folded, parse_folded, run
from support.programs import missing, tool

SERVICES = ["bank", "shop"]
PASSWORD = "only-for-this-test"
CONFIG = """<yandex>
<logger><level>warning</level><console>1</console></logger>
<listen_host>127.0.0.1</listen_host><http_port>{port}</http_port>
<path>{folder}/data/</path><mark_cache_size>10000000</mark_cache_size><timezone>UTC</timezone>
<users><default>
<password>{password}</password><networks><ip>127.0.0.1</ip></networks>
<profile>default</profile><quota>default</quota>
</default></users>
<profiles><default><background_pool_size>1</background_pool_size></default></profiles>
<quotas><default/></quotas>
</yandex>"""
DUCKDB = """
const [library, query] = process.argv.slice(1);
const options = { autoinstall_known_extensions: "false", threads: "1" };
require(library).DuckDBInstance.create(":memory:", options)
  .then((database) => database.connect())
  .then((connection) => connection.runAndReadAll(query))
  .then((result) => console.log(JSON.stringify(result.getRowsJson())));
"""


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def blocks_of_manual(heading):
    section = (ROOT / "docs/always-on.md").read_text().split(f"### {heading}\n")[1].split("\n##")[0]
    return re.findall(r"```\w+\n(.*?)\n```", section, re.S)


def ask(address, query):
    request = urllib.request.Request(f"http://{address}/", query.encode())
    request.add_header("X-ClickHouse-User", "default")
    request.add_header("X-ClickHouse-Key", PASSWORD)
    try:
        with urllib.request.build_opener().open(request, timeout=60) as answer:
            return answer.read().decode()
    except urllib.error.HTTPError as refusal:
        pytest.fail(refusal.read().decode())


def is_up(server, address):
    assert server.poll() is None, Path("log").read_text()
    with contextlib.suppress(urllib.error.URLError):
        return ask(address, "SELECT 1")


@pytest.fixture
def clickhouse(tmp_path):
    program = consumers.installed("debian/usr/sbin/clickhouse-server")
    if "not found" in tool("ldd", program):
        missing("clickhouse-common")
    # While this is bound and does not listen, the server can have the port, and no other test.
    with socket.socket() as reserved, open("log", "w") as log:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        config = tmp_path / "config.xml"
        config.write_text(CONFIG.format(port=port, folder=tmp_path, password=PASSWORD))
        with recorder.started(
            program, f"--config-file={config}", stdout=log, stderr=subprocess.STDOUT
        ) as server:
            recorder.wait_until(lambda: is_up(server, f"127.0.0.1:{port}"))
            yield f"127.0.0.1:{port}"


def record_services(chain, *options):
    """Runs a recorder for each at once, into a folder of its name."""
    recorder.need_events()
    with contextlib.ExitStack() as stack:
        recorders = [
            stack.enter_context(
                recorder.start(
                    *("record", "-e", "cpu-clock:u", "--every", 0.2, "-o", service, *options),
                    *("--label", f"service={service}", "--label", "unlisted=x", chain, 300),
                )
            )
            for service in SERVICES
        ]
        for each in recorders:
            said = each.communicate()[1]
            assert each.returncode == 0 and "push" not in said, said


def test_clickhouse_merges_what_two_recorders_push(clickhouse, chain, monkeypatch):
    table, url, query = blocks_of_manual("ClickHouse")
    ask(clickhouse, table)
    headers = f"X-ClickHouse-User: default\nX-ClickHouse-Key: {PASSWORD}"
    monkeypatch.setenv("UNSPOOL_PUSH_HEADERS", headers)
    record_services(chain, "-f", "jsonl", "--push", url.replace("localhost:8123", clickhouse))

    counts = "SELECT `labels.service` AS name, sum(count) FROM samples GROUP BY name FORMAT CSV"
    assert sorted(ask(clickhouse, counts).splitlines()) == [
        f'"{service}",{sum(folded(service).values())}' for service in SERVICES
    ]
    Path("fleet.folded").write_text(ask(clickhouse, query))
    recorded = sum((folded(each, weight="period") for each in SERVICES), collections.Counter())
    assert parse_folded(Path("fleet.folded").read_text()) == recorded
    run("view", "-o", "fleet.html", "fleet.folded")
    assert folded("fleet.folded", weight="period") == recorded
    assert "middle" in run("report", "fleet.folded").stdout and Path("fleet.html").stat().st_size


def test_duckdb_finds_the_busiest_function_of_each_service(chain):
    library = consumers.package("@duckdb/node-api")
    record_services(chain)
    run("export", "-o", "samples.jsonl", *SERVICES)
    (query,) = blocks_of_manual("DuckDB")
    expected = []
    for service in SERVICES:
        stacks = folded(service, weight="period")
        weight = sum(stacks[stack] for stack in stacks if stack.endswith(";step"))
        expected.append([service, "step", str(weight)])
    assert json.loads(tool("node", "-e", DUCKDB, library, query)) == expected
