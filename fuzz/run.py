#!/usr/bin/env python3
"""Fuzzes each parser under ASan and UBSan, starting from the files that the tests generate.

What a target finds is left in BUILD/found/TARGET. Once fixed, a small one goes into
fuzz/regressions/TARGET, which the tests replay.
"""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path

from seeds import LARGEST_SEED, MAKERS, collect

ROOT = Path(__file__).resolve().parents[1]


def build(folder: Path) -> None:
    if not (folder / "build.ninja").exists():
        options = "-Dlibfuzzer=true -Db_sanitize=address,undefined -Db_lundef=false"
        command = ["meson", "setup", str(folder), *options.split()]
        subprocess.run(command, cwd=ROOT, env={"CC": "clang", **os.environ}, check=True)
    subprocess.run(
        ["ninja", "-C", str(folder), *(f"fuzz/fuzz_{name}" for name in MAKERS)], check=True
    )


def fuzz(folder: Path, name: str, seconds: int) -> bool:
    found = folder / "found" / name
    found.mkdir(parents=True, exist_ok=True)
    options = f"-max_total_time={seconds} -timeout=10 -rss_limit_mb=2048 -max_len={LARGEST_SEED}"
    command = [
        f"{folder}/fuzz/fuzz_{name}",
        f"{folder}/corpus/{name}",
        f"-artifact_prefix={found}/",
    ]
    log = folder / f"{name}.log"
    with open(log, "w") as output:
        status = subprocess.run([*command, *options.split()], stderr=output).returncode
    outcome = re.findall(r"^(#\d+\s+DONE.*|SUMMARY.*)", log.read_text(errors="replace"), re.M)
    print(f"{name}: {outcome[-1] if outcome else 'did not run'} ({log})", flush=True)
    return status == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=" ".join(MAKERS))
    parser.add_argument("--build", type=Path, default=ROOT / "build-fuzz")
    parser.add_argument("--seconds", type=int, default=600, help="for each target")
    parser.add_argument("--seeds", type=Path, help="what the tests left in pytest's --basetemp")
    arguments = parser.parse_args()
    folder = arguments.build.resolve()
    build(folder)
    if not arguments.seeds and not (folder / "corpus").exists():
        arguments.seeds = folder / "test-files"
        subprocess.run(["make", "test", f"PYTEST_OPTIONS=--basetemp={arguments.seeds}"], cwd=ROOT)
    if arguments.seeds:
        collect(arguments.seeds, folder / "corpus")
    results = [fuzz(folder, name, arguments.seconds) for name in arguments.targets or MAKERS]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
