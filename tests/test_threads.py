"""Each path that uses several threads gives one result. CI runs these under ThreadSanitizer."""

import os

import pytest

from support import programs, recorder
from support.command import folded, run, share

BUSY = "for i in 1 2 3 4; do ls -lR /usr/include | sort | gzip >/dev/null; done"


@pytest.fixture(scope="module", params=["dwarf", "fp"])
def recording(request, tmp_path_factory):
    event = "cpu-clock" if os.geteuid() == 0 else "cpu-clock:u"
    folder = tmp_path_factory.mktemp("threads")
    return programs.record(folder, "sh", "-c", BUSY, event=event, rate=8000, stacks=request.param)


@pytest.mark.parametrize(
    "command",
    [
        "export -f folded --stitch",
        "report --tree --json",
        "report --sort srcline",
        "script",
        "pack",
        "export -f html",
        "export -f otlp",
        "export -f perfetto",
        "diff -f html {recording}",
    ],
)
def test_output_does_not_depend_on_threads(recording, command, tmp_path):
    outputs = set()
    for jobs in [1, 2, 7]:
        run(
            *command.format(recording=recording).split(),
            "-j",
            jobs,
            "-o",
            tmp_path / "out",
            recording,
        )
        outputs.add((tmp_path / "out").read_bytes())
    assert len(outputs) == 1 and len(outputs.pop()) > 2000


def test_recording_with_threads(chain, tmp_path):
    recorder.need_events()
    run("record", "-o", tmp_path / "perf.data", "--", chain, 400)
    assert share(folded(tmp_path / "perf.data"), "main;outer;middle;leaf") > 0.8


def test_symbolizing_with_threads(chain):
    addresses = "".join(f"{address:x}\n" for address in range(0x1000, 0x1300)) * 20
    one_by_one = run(
        "symbolize", "-afi", "-e", chain, input=addresses[: len(addresses) // 20]
    ).stdout
    assert "leaf" in one_by_one
    assert run("symbolize", "-afi", "-e", chain, input=addresses).stdout == one_by_one * 20
