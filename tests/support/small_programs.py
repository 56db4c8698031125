"""Programs of a few lines that spin, and the rows that their recordings have."""

from support import programs
from support.command import run, run_json
from support.programs import tool

SPIN = """
#define KEEP __attribute__((noinline))
#define INLINE inline __attribute__((always_inline))
#define SPIN(n) for (volatile int i = 0; i < n * 3000000; i = i + 1) continue
"""


def compiled(folder, compiler, *flags, name="prog", **sources):
    """`a_c="..."` is the file a.c, and `x__a_c` is x/a.c."""
    files = []
    for key, text in sources.items():
        file = folder / ".".join(key.replace("__", "/").rsplit("_", 1))
        file.parent.mkdir(exist_ok=True)
        file.write_text((SPIN if file.suffix in (".c", ".cc") else "") + text)
        files += [] if file.suffix == ".h" else [file.relative_to(folder)]
    tool(compiler, *files, *flags, "-o", name, cwd=folder)
    return folder / name


def recorded(program):
    return programs.record(program.parent, program, stacks=None, rate=4000)


def rows(recording, *options):
    """The samples in each function, which a packed copy has to agree on."""
    packed = recording.with_suffix(".packed")
    if not packed.exists():
        run("pack", recording, "-o", packed)
    found, again = (
        sorted(
            (row["name"], row["self_samples"])
            for row in run_json("report", "--json", "-n", "0", *options, file)["rows"]
            if row["self_samples"]
        )
        for file in (recording, packed)
    )
    assert found == again
    return dict(found)
