"""KCachegrind and speedscope read our exports. `scripts/setup consumers` installs the former."""

import os
import re
import subprocess

from support import consumers, hostile, pages, programs, recorder
from support.command import run


def complaints_of_kcachegrind(path):
    """It logs each line that it cannot take, and then the function that it shows first."""
    programs.need_extra("kcachegrind", "dbus-run-session")
    home = {name: str(path.parent) for name in ["HOME", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME"]}
    env = {**os.environ, **home, "QT_QPA_PLATFORM": "offscreen", "QT_FORCE_STDERR_LOGGING": "1"}
    log = path.with_suffix(".log")
    with open(log, "w") as out, recorder.started(
        "dbus-run-session", "kcachegrind", path, env=env, stdout=out, stderr=subprocess.STDOUT
    ):
        recorder.wait_until(lambda: "Selected" in log.read_text(errors="replace"))
    return re.findall(r"^Loading .*", log.read_text(errors="replace"), re.M)


def test_kcachegrind_takes_every_line(chain, chain_recording, tmp_path):
    path = tmp_path / "app.callgrind"
    run("export", "-o", path, chain_recording, hostile.recording(chain, tmp_path))
    assert complaints_of_kcachegrind(path) == []
    path.write_bytes(path.read_bytes().replace(b"\ncalls=", b"\nnonsense\ncalls=", 1))
    assert "Invalid line" in complaints_of_kcachegrind(path)[0]


def test_speedscope_reads_pprof(tmp_path):
    path = tmp_path / "app.pprof"
    stacks = {"main;parse;alloc": 30, "main;render;alloc": 50, "main;render": 20}
    run("export", "-o", path, pages.recording_of(tmp_path / "perf.data", stacks))
    shown = {
        function: tuple(int(re.match(r"\d+", cell)[0]) for cell in (total, own))
        for total, own, function in consumers.speedscope_rows(path, tmp_path)
    }
    assert shown == {"main": (100, 0), "parse": (30, 0), "render": (70, 20), "alloc": (80, 80)}
