"""Opening a pprof profile of 10 and of 100 MB, beside `go tool pprof -top`."""

import random
from pathlib import Path

import harness
from support.pprof import Pprof, field, message, varint

FUNCTIONS_FOR_EACH_MB = 500


def generate(path: Path, megabytes: int) -> Path:
    """Each stack branches off an earlier one, and its sample has one of 100 labels."""
    chance = random.Random(1)
    profile = Pprof("samples/count", "cpu/nanoseconds")
    mapping = profile.mapping("/srv/app", 1 << 22, 1 << 32)
    functions = [
        profile.function(f"service/package{i % 300}.Function{i}", file=f"file{i % 3000}.go")
        for i in range(megabytes * FUNCTIONS_FOR_EACH_MB)
    ]
    locations = []
    for i in range(4 * len(functions)):
        lines = [chance.choice(functions)] * (i % 4 == 0) + [functions[i // 4]]
        address = (1 << 22) + 16 * i
        locations.append(varint(profile.location(*lines, mapping=mapping, address=address, line=i)))
    key = profile.string("tenant")
    labels = [field(3, message(key, profile.string(str(i)))) for i in range(100)]
    stacks = [chance.choices(locations, k=24) for _ in range(100)]
    size = profile.write(path).stat().st_size
    while size < megabytes * 10**6:
        stack = chance.choices(locations, k=3) + chance.choice(stacks)[chance.randint(1, 5) :]
        stacks.append(stack)
        count = chance.randint(1, 9)
        values = varint(count) + varint(count * 10**7)
        profile.add(2, message(b"".join(stack), values) + chance.choice(labels))
        size += len(profile.fields[-1])
    return Path(profile.write(path))


def main() -> None:
    options = harness.parser(__doc__).parse_args()
    harness.print_heading("MB", "`unspool report`", "Its MB", "`go tool pprof -top`", "Its MB")
    for megabytes in 10, 100:
        path = options.folder / f"generated-{megabytes}.pb"
        if not path.exists():
            generate(path, megabytes)
        commands: dict[str, harness.Command] = {
            "unspool": [options.unspool, "report", harness.warm(path)],
            "pprof": ["go", "tool", "pprof", "-top", "-symbolize=none", path],
        }
        costs = harness.compare(commands, options.runs).values()
        cells = [(f"{cost.seconds:.2f} s", f"{cost.megabytes:.0f}") for cost in costs]
        harness.print_row(megabytes, *cells[0], *cells[1])


if __name__ == "__main__":
    main()
