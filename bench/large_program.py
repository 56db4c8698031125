"""Names addresses in Debian's build of Ceph's storage daemon. It downloads 520 MB."""

import subprocess
from pathlib import Path

import harness
import symbolize
from support import symbolizing

PACKAGES = ["ceph-osd", "ceph-osd-dbg"]


def debug_file(folder: Path) -> Path:
    """The packages are only unpacked, since installing them would start services."""
    if not (folder / "root").exists():
        harness.run("apt-get", "-qq", "download", *PACKAGES, cwd=folder)
        for package in folder.glob("*.deb"):
            harness.run("dpkg-deb", "--extract", package, folder / "unfinished")
            package.unlink()
        (folder / "unfinished").rename(folder / "root")
    notes = harness.run("readelf", "-n", folder / "root/usr/bin/ceph-osd")
    build_id = notes.split("Build ID:")[1].split()[0]
    return folder / f"root/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"


def print_agreement(unspool: Path, binary: Path, known: list[symbolizing.Function]) -> None:
    addresses = symbolizing.sample_addresses(known, 2000)
    command = [str(unspool), "symbolize", "-afi", "-e", str(binary)]
    text = subprocess.check_output(command, input=symbolizing.lines_of(addresses), text=True)
    theirs = symbolizing.theirs(binary, addresses)
    unlike = symbolizing.differences(known, addresses, symbolizing.parse_answers(text), theirs)
    print(f"\nLLVM answers otherwise at {len(unlike)} of {len(addresses):,} addresses")


def main() -> None:
    options = harness.parser(__doc__).parse_args()
    binary = harness.warm(debug_file(harness.made_folder(f"{options.folder}/ceph")))
    known = symbolizing.functions(binary)
    for count in (100, symbolize.ADDRESSES):
        symbolize.compare_tools(options, binary, symbolizing.sample_addresses(known, count))
    print_agreement(options.unspool, binary, known)


if __name__ == "__main__":
    main()
