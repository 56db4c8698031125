"""Times `unspool symbolize` beside addr2line, and on a gigabyte of debug information."""

import argparse
import shutil
from pathlib import Path

import harness
from support import large_dwarf, symbolizing

ADDRESSES = 100_000


def default_binary(folder: Path) -> Path:
    """python3's library if it has debug information, else the C++ workload."""
    code = "import sysconfig as s; print(*s.get_config_vars('LIBDIR', 'INSTSONAME'), sep='/')"
    library = Path(harness.run("python3", "-c", code).strip())
    if library.exists() and ".debug_info" in harness.run("readelf", "-SW", library):
        return library
    harness.run("g++", "-O2", "-g", harness.WORKLOADS / "templates.cc", "-o", folder / "symbolized")
    return folder / "symbolized"


def print_costs(costs: dict[str, harness.Cost]) -> None:
    harness.print_heading("Tool", "Seconds", "Peak MB")
    for name, cost in costs.items():
        harness.print_row(name, f"{cost.seconds:.3f}", round(cost.megabytes))


def compare_tools(options: argparse.Namespace, binary: Path, addresses: list[int]) -> None:
    questions = options.folder / "addresses.txt"
    questions.write_text(symbolizing.lines_of(addresses))
    tools: dict[str, harness.Command] = {"unspool": [options.unspool, "symbolize"]}
    tools |= {name: [name] for name in ["addr2line", "llvm-addr2line"] if shutil.which(name)}
    print(f"\n{len(addresses):,} addresses in {binary.name}, with -afiC")
    commands = {name: [*tool, "-afiC", "-e", binary] for name, tool in tools.items()}
    print_costs(harness.compare(commands, options.runs, questions))


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--binary", type=Path, help="one with debug information")
    options = parser.parse_args()
    binary = options.binary or default_binary(options.folder)
    known = symbolizing.functions(binary)
    compare_tools(options, binary, symbolizing.sample_addresses(known, ADDRESSES))

    questions = options.folder / "addresses.txt"
    large = large_dwarf.build(options.folder, 10_000, 100_000, has_aranges=False)
    functions = symbolizing.functions(large)
    questions.write_text(symbolizing.lines_of(symbolizing.sample_addresses(functions, 100)))
    print("\n100 addresses in 1 GB of debug information, in 10,000 units with no .debug_aranges")
    command = [options.unspool, "symbolize", "-afi", "-e", large]
    print_costs(harness.compare({"unspool": command}, options.runs, questions))
    large.unlink()


if __name__ == "__main__":
    main()
