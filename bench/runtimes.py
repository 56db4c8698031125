"""How many of a real program's samples are whole and named, and how much recording slows it.

$CPYTHON, $JAVAC and $NODE choose other versions, and $PY_SPY names that peer.
"""

import json
import os
import re
import shutil
import signal
import statistics
import subprocess
import zipfile
from pathlib import Path

import harness

PYTHON_TESTS = (
    "test_argparse test_pprint test_difflib test_configparser test_fractions test_textwrap"
)
PEER_SECONDS = 30
JAVA_PACKAGES = "java.xml/com/sun/org/apache/xerces/"
SHORTFALL = re.compile(
    r"\[truncated\]|\[python\]|\[java\]|\[javascript\]|\[unknown\]|anon[+\]]|EvalFrameDefault"
)


def python_tests(folder: Path) -> harness.Command:
    python = os.environ.get("CPYTHON", "/usr/bin/python3")
    return [python, "-m", "test", "-q", "--tempdir", folder, *PYTHON_TESTS.split()]


def javac(folder: Path) -> harness.Command:
    """It compiles the XML parser from the JDK's own sources."""
    compiler = Path(shutil.which(os.environ.get("JAVAC", "javac")) or "javac").resolve()
    with zipfile.ZipFile(compiler.parents[1] / "lib/src.zip") as archive:
        names = [n for n in archive.namelist() if n.startswith(JAVA_PACKAGES) and n[-1] != "/"]
        archive.extractall(folder, names)
    (folder / "sources").write_text("".join(f'"{folder / name}"\n' for name in names))
    module = f"java.xml={folder / 'java.xml'}"
    return [
        compiler,
        "-nowarn",
        "--patch-module",
        module,
        "-d",
        folder / "classes",
        f"@{folder}/sources",
    ]


def tsc(folder: Path) -> harness.Command:
    """It checks the viewer."""
    script = Path(shutil.which("tsc") or "tsc").resolve()
    return [os.environ.get("NODE", "node"), script, "--project", harness.ROOT / "viewer"]


def seconds_under(tool: harness.Command, job: harness.Command, folder: Path) -> float:
    """The time of the job itself, without what the recorder does before and after it."""
    timed = [*tool, "time", "-f", "%e", "-o", folder / "seconds", *job]
    subprocess.run([*map(str, timed)], capture_output=True, check=True)
    return float((folder / "seconds").read_text())


def whole_and_named(unspool: Path, recording: Path) -> tuple[int, float]:
    """Every thread counts, also the runtime's compilers and collectors."""
    lines = harness.run(unspool, "export", "-f", "jsonl", recording).splitlines()
    samples = [each for each in map(json.loads, lines) if each["comm"] != "time"]
    total = sum(each["count"] for each in samples)
    short = sum(each["count"] for each in samples if any(map(SHORTFALL.search, each["stack"])))
    return total, 1 - short / total


def recorders(unspool: Path, folder: Path) -> dict[str, harness.Command]:
    sampling = ["-q", "-e", "cpu-clock", "-F", 999, "-o"]
    perf = ["perf", "record", "-N", "--no-bpf-event"]
    return {
        "none": [],
        "perf, no stacks": [*perf, *sampling, folder / "perf", "--"],
        "unspool": [unspool, "record", *sampling, folder / "ours", "--"],
    }


def show_py_spy(peer: str, folder: Path) -> None:
    """It stops the program for each sample, so it gets one run at each rate, and a limit."""
    for rate in (100, 999):
        options = f"record --native --subprocesses --rate {rate} --format raw -o".split()
        tool = ["timeout", "-s", "KILL", PEER_SECONDS, peer, *options, folder / "py-spy", "--"]
        try:
            seconds = f"{seconds_under(tool, python_tests(folder), folder):.2f}"
        except subprocess.CalledProcessError as error:
            if error.returncode != -signal.SIGKILL:
                raise
            seconds = f"over {PEER_SECONDS}"
        harness.print_row("python_tests", f"py-spy --native, {rate} Hz", seconds, "", "", "")


def main() -> None:
    options, programs = harness.parse_with_parts(harness.parser(__doc__), python_tests, javac, tsc)
    folder = harness.made_folder(options.folder / "runtimes")
    harness.print_heading(
        "Program", "Recorder", "Seconds", "Slowed by", "Samples", "Whole and named"
    )
    for program in programs:
        job, tools = program(folder), recorders(options.unspool, folder)
        runs = [
            {name: seconds_under(tool, job, folder) for name, tool in tools.items()}
            for _ in range(options.runs)
        ]
        samples, share = whole_and_named(options.unspool, folder / "ours")
        for name in tools:
            slowed = statistics.median(run[name] / run["none"] - 1 for run in runs)
            quality = [samples, f"{share:.1%}"] if name == "unspool" else ["", ""]
            seconds = statistics.median(run[name] for run in runs)
            harness.print_row(program.__name__, name, f"{seconds:.2f}", f"{slowed:.1%}", *quality)
        if program is python_tests and "PY_SPY" in os.environ:
            show_py_spy(os.environ["PY_SPY"], folder)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
