"""What the tests of pages and pictures share: a browser, and recordings with known contents."""

import contextlib
import os

from support import programs
from support.perf_data import IN_KERNEL, KERNEL, KSYMBOL, USER, Event, PerfData, c_string

# Each name as a file has it, and as it has to be shown.
HOSTILE_NAMES = {
    b"</script><b>bold": "</script><b>bold",
    b"<img src=x onerror=alert(1)>": "<img src=x onerror=alert(1)>",
    b"]]><!--\"'&amp;\\`${1}": "]]><!--\"'&amp;\\`${1}",
    b"two\nlines\x1b[31m\xff\xe2\x80\xae": r"two\x0alines\x1b[31m\xff\xe2\x80\xae",
}
HOSTILE_TITLE = "</title></text><b>&"


@contextlib.contextmanager
def started_browser(kind, folder):
    if not kind.find():
        programs.missing(kind.__name__)
    with contextlib.closing(kind(folder)) as started:
        started.skip_painting()
        yield started


@contextlib.contextmanager
def watched(started):
    """No page may throw, show a dialog, or ask for any file but itself."""
    started.problems.clear()
    yield started
    started.next_frame()
    assert not started.problems
    page = started.evaluate("location.href").partition("#")[0]
    assert [url for url in started.requests if not url.startswith(("data:", page))] == []


def add_samples(data, at, stack, count, pid=7, **options):
    """`stack` is function names with spaces between, outermost first."""
    leaf, *callers = reversed(stack.split())
    for _ in range(count):
        data.sample(pid, chain=[USER, at[leaf], *(at[name] + 1 for name in callers)], **options)


def sampler_of(data, stacks):
    """Gives a way to add a sample of one of these stacks, such as "main;parse", whose functions
    need no binary."""
    names = sorted({name for stack in stacks for name in stack.split(";")})
    at = {name: 0xFFFFFFFFA0000000 + 16 * number for number, name in enumerate(names)}
    for name, address in at.items():
        symbol = data.pack("QIHH", address, 16, 1, 0) + c_string(name)
        data.kernel_record(KSYMBOL, symbol, IN_KERNEL)

    def add(stack, pid=7, **options):
        leaf, *callers = reversed(stack.split(";"))
        chain = [KERNEL, at[leaf], *(at[name] + 1 for name in callers)]
        data.sample(pid, chain=chain, mode=IN_KERNEL, **options)

    return add


def named_data(stacks, *events, **options):
    """Samples of such stacks. `stacks` has their counts. The default event has a weight of 1."""
    data = PerfData(*events or [Event("page-faults", config=2)])
    add = sampler_of(data, stacks)
    data.exec(7, "app")
    for stack, count in stacks.items():
        add(stack, **options)
        data.records += [data.records.pop()] * round(count)
    return data


def recording_of(path, stacks, *events, **options):
    return named_data(stacks, *events, **options).write(path)


def hostile_recording(folder, count=10):
    """Each hostile name is a function. The first is also the command, the file and the event."""
    first, names = next(iter(HOSTILE_NAMES)), ["main", "outer", "middle", "leaf"]
    plain = programs.build(folder, "chain.c", "-O2")
    renamed = folder / "<i>\"'&\n"
    renames = [f"--redefine-sym={a}={os.fsdecode(b)}" for a, b in zip(names, HOSTILE_NAMES)]
    programs.tool("objcopy", *renames, plain, renamed)
    data = PerfData(hostname=first)
    data.events[0].name = first
    data.exec(7, first)
    at = data.map_program(plain, 7, path=renamed)
    add_samples(data, at, " ".join(names), count)
    return data.write(folder / f"<u>{count}.data")
