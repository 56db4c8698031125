#!/usr/bin/env python3
"""Fuzzes each parser under ASan and UBSan, starting from the files that the tests generate.

What a target finds is left in BUILD/found/TARGET. Once fixed, a small one goes into
fuzz/regressions/TARGET, which the tests replay.
"""

import argparse
import hashlib
import os
import re
import struct
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LARGEST_SEED = 64 * 1024
PACKED_PREFACE = b"UNSPOOL\0\1\0\0\0"

# Which of the tests' files start each target, by name and content.
SEEDS: dict[str, Callable[[str, bytes], object]] = {
    "perf": lambda name, data: data[:8] in (b"PERFILE2", b"2ELIFREP"),
    "packed": lambda name, data: data[:8] == b"PERFILE2" and PACKED_PREFACE in data,
    "sysprof": lambda name, data: data[:4] == b"\x5e\x97\xca\xfd",
    "pmclog": lambda name, data: data[:4] in (b"LCMP", b"PMCL") or name.endswith(".pmc"),
    "binary": lambda name, data: data[:4] == b"\x7fELF",
    "unwind": lambda name, data: data[:4] == b"\x7fELF",
    "names": lambda name, data: name.endswith((".map", ".dump", "kallsyms")),
    "trace": lambda name, data: name.endswith((".pt", ".ktrace", "log.txt", "ids.txt")),
    "folded": lambda name, data: name.endswith((".folded", "stacks.txt")),
}


def build(folder: Path) -> None:
    if not (folder / "build.ninja").exists():
        options = "-Dlibfuzzer=true -Db_sanitize=address,undefined -Db_lundef=false"
        command = ["meson", "setup", str(folder), *options.split()]
        subprocess.run(command, cwd=ROOT, env={"CC": "clang", **os.environ}, check=True)
    subprocess.run(
        ["ninja", "-C", str(folder), *(f"fuzz/fuzz_{name}" for name in SEEDS)], check=True
    )


def with_plain_section(packed: bytes) -> bytes:
    """Stores a packed file's section as one raw zstd block, so that changes reach its entries."""
    at = packed.rindex(PACKED_PREFACE)
    start, place = at + len(PACKED_PREFACE), struct.pack("<QQ", at, len(packed) - at)
    plain = subprocess.run(["zstd", "-dc"], input=packed[start:], capture_output=True).stdout
    frame = b"\x28\xb5\x2f\xfd\0\x58" + (len(plain) << 3 | 1).to_bytes(3, "little") + plain
    return packed[:start].replace(place, struct.pack("<QQ", at, start - at + len(frame))) + frame


def collect_seeds(files: Path, folder: Path) -> None:
    for path in files.rglob("*"):
        if path.is_symlink() or not path.is_file() or not 0 < path.stat().st_size <= LARGEST_SEED:
            continue
        data = path.read_bytes()
        for name, is_seed in SEEDS.items():
            # Damaged copies of other people's recordings must not end up among the regressions.
            if is_seed(path.name, data) and "real_recordings" not in str(path):
                seed = with_plain_section(data) if name == "packed" else data
                (folder / "corpus" / name).mkdir(parents=True, exist_ok=True)
                (folder / "corpus" / name / hashlib.sha1(data).hexdigest()).write_bytes(seed)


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
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=" ".join(SEEDS))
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
        collect_seeds(arguments.seeds, folder)
    results = [fuzz(folder, name, arguments.seconds) for name in arguments.targets or SEEDS]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
