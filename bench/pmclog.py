"""Reading a FreeBSD hwpmc log of some hundred megabytes, names included."""

import random
import struct
from pathlib import Path

import harness
from support import programs
from support.pmclog import Log

CPUS = 8
BUFFER_SIZE = 256 * 1024
BIAS = 0x8_0000_0000
STACKS = 20_000


def make_stacks(program: Path, chance: random.Random) -> list[list[int]]:
    """As a router's log has them: some thousands of paths, 12 deep on average."""
    code = next(each for each in programs.segments(program) if each.is_code)
    symbols = [each.address for each in programs.symbols(program).values() if each.size > 1]
    places = [BIAS + at + 1 for at in symbols if 0 <= at - code.address < code.size]
    paths = [[chance.choice(places) for _ in range(9)] for _ in range(4)]
    while len(paths) < STACKS // 5:
        parent = chance.choice(paths)
        paths.append([chance.choice(places), *parent[chance.choice([0, 0, 1, 2]) % len(parent) :]])
    return [[chance.choice(places), *chance.choice(paths)] for _ in range(STACKS)]


def write_log(path: Path, program: Path, samples: int) -> None:
    """Each CPU has a buffer that is written when full, so all of them overlap in time."""
    chance, log = random.Random(1), Log()
    for cpu in range(CPUS):
        log.allocate(cpu << 20 | 0x711, rate=65536)
    log.exec(7, program, BIAS)
    start, buffers = log.bytes(), [bytearray() for _ in range(CPUS)]
    chains = [log.addresses(*stack) for stack in make_stacks(program, chance)]
    weights = [1 / rank for rank in range(1, STACKS + 1)]
    head = struct.Struct("<I4xQ4I")
    with open(path, "wb") as out:
        out.write(start)
        for number, chain in enumerate(chance.choices(chains, weights, k=samples)):
            cpu = chance.randrange(CPUS)
            word, time = 0xEE10_0000 | head.size + len(chain), 10**6 + number * 1000
            ids = (7, 100100 + cpu, cpu << 20 | 0x711, cpu << 16 | 1)
            buffers[cpu] += head.pack(word, time, *ids) + chain
            if len(buffers[cpu]) >= BUFFER_SIZE:
                out.write(buffers[cpu])
                buffers[cpu].clear()
        out.writelines(buffers)


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--samples", type=int, default=3_000_000)
    options = parser.parse_args()
    # Any program with some thousands of functions would do. This one is at hand.
    program, path = options.folder / "pmclog-program", options.folder / f"{options.samples}.pmc"
    if not path.exists():
        program.write_bytes(options.unspool.read_bytes())
        write_log(options.folder / "unfinished", program, options.samples)
        (options.folder / "unfinished").rename(path)
    files = ["--sysroot", "/", harness.warm(path)]
    commands = {
        name: [options.unspool, *name.split(), *files]
        for name in ["report", "report -j 1", "export -f folded", "export -f pmcstat", "info"]
    }
    print(f"{options.samples:,} samples, {path.stat().st_size / 1e6:.0f} MB")
    harness.print_heading("Command", "Seconds", "Million samples a second", "Peak MB")
    for name, cost in harness.compare(commands, options.runs).items():
        rate = options.samples / cost.seconds / 1e6
        harness.print_row(name, f"{cost.seconds:.3f}", f"{rate:.1f}", f"{cost.megabytes:.0f}")


if __name__ == "__main__":
    main()
