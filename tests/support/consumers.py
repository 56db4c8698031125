"""Other people's programs that read what unspool writes, and what each makes of a file."""

import base64
import collections
import contextlib
import json
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from support.browser import PATIENCE
from support.chromium import Chromium
from support.command import ROOT
from support.programs import missing, need, tool

CONSUMERS = ROOT / "build/consumers"


def installed(path):
    if not (CONSUMERS / path).exists():
        missing(path)
    return CONSUMERS / path


def conda_folder():
    if not (CONSUMERS / "conda.installed").exists():
        pytest.skip("conda-forge's packages are missing; `make test-all` gets them with micromamba")
    return installed("conda")


def package(path):
    return installed(f"node_modules/{path}")


def _outcome(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, **options)


def pprof(path, *options):
    return tool("go", "tool", "pprof", *options, path)


def pprof_functions(path, index, unit):
    """Self and total by name, for the sample type with that index."""
    options = ["-top", "-nodefraction=0", f"-sample_index={index}", f"-unit={unit}"]
    row = (
        r"^ *(\d+)[a-zA-Z]* +\S+% +\S+% +(\d+)[a-zA-Z]* +\S+%  (.*?)(?: \((?:partial-)?inline\))?$"
    )
    rows = re.findall(row, pprof(path, *options), re.M)
    return {name: (int(own), int(total)) for own, total, name in rows}


def callgrind_costs(path, inclusive):
    """The cost of each function in every column, by name; and the totals, under None."""
    options = ["--auto=no", "--threshold=100", "--show-percs=no", f"--inclusive={inclusive}"]
    need("callgrind_annotate")
    result = _outcome("callgrind_annotate", *options, path, cwd=path.parent)
    assert (result.returncode, result.stderr) == (0, "")
    costs = collections.defaultdict(collections.Counter)
    for numbers, name in re.findall(r"^((?: *[\d,.]+ )+) (\S.*)$", result.stdout, re.M):
        if name.startswith("[command]:"):
            continue
        name = None if "PROGRAM TOTALS" in name else name.split(":", 1)[1].rsplit(" [", 1)[0]
        for column, number in enumerate(numbers.split()):
            costs[name][column] += int(number.replace(",", "").replace(".", "0"))
    return costs


def _logs_in(folder):
    return "".join(path.read_text() for path in folder.glob("*.log"))


@contextlib.contextmanager
def firefox_profiler(path):
    """Loads a profile into the Firefox Profiler's own command, and gives a way to ask it."""
    command = ["node", package("@firefox-devtools/profiler-cli/dist/profiler-cli.js")]
    if int(tool("node", "--version")[1:].split(".")[0]) < 20:
        pytest.skip("this Node is too old for the Firefox Profiler's command")
    # Its server's socket goes there, so the path has to be short.
    with tempfile.TemporaryDirectory() as sessions:
        env = {
            **os.environ,
            "PROFILER_CLI_SESSION_DIR": sessions,
            "PROFILER_CLI_NO_SYMBOLICATE": "1",
        }
        session = ["--session", "test"]

        def ask(*words):
            return json.loads(tool(*command, *words, *session, "--json", env=env))

        # Started here, since `load` gives it just half a second, which a busy machine can miss.
        server = subprocess.Popen([*command, "--daemon", path, *session], env=env)
        try:
            deadline = time.monotonic() + PATIENCE
            # A question that comes before it listens would delete the session as a dead one.
            while "Profile loaded" not in (log := _logs_in(Path(sessions))):
                assert server.poll() is None and "[ERROR]" not in log, log
                assert time.monotonic() < deadline
                time.sleep(0.05)
            yield ask
        finally:
            server.kill()
            server.wait()


def speedscope_rows(path, folder):
    """The cells of speedscope's table of functions: total, self and name."""
    page = package("speedscope/dist/release/index.html")
    if not Chromium.find():
        missing("Chromium")
    loader = folder / "profile.js"
    encoded = base64.b64encode(path.read_bytes()).decode()
    loader.write_text(f"speedscope.loadFileFromBase64('{path.name}', '{encoded}')")
    with contextlib.closing(Chromium(folder / "browser", has_webgl=True)) as browser:
        browser.call("Page.navigate", url=f"{page.as_uri()}#localProfilePath={loader}")
        browser.wait_for("document.body?.textContent.includes('Sandwich')")
        browser.click("div:not(:has(div))", "Sandwich")
        browser.wait_for("document.querySelector('tr td')")
        return browser.each("tr:has(td)", "[...it.cells].map((cell) => cell.textContent)")
