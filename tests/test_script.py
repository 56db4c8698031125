"""`unspool script`, beside `perf script` and in the tools that read it."""

import re
import struct

import pytest

from support import consumers, hostile, programs
from support.command import corpus, folded, parse_folded, run, run_json
from support.perf_data import FEATURES, USER, Event, PerfData


def script(*arguments):
    return run("script", *arguments).stdout


def comparable(text):
    """perf's columns differ between releases, and it prefers other names in the C library."""
    text = re.sub(r"(?<=[0-9a-f] )\S+ \(\S*/(libc|ld-linux)\S*\)", r"\1", text)
    return re.sub(r" +(?=\d+/|\d+ )|(?<=/\d) +|(?<=\d) +(?=[\d\[])", " ", text).splitlines()


def check_same_as_perf(path, *options):
    theirs = programs.tool("perf", "script", "-i", path, *options)
    assert theirs and comparable(script("-i", path, *options)) == comparable(theirs)


@pytest.fixture(scope="module")
def with_pointers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pointers")
    program = programs.build(folder, "chain.c", "-O0", "-g", "-no-pie")
    return programs.record(folder, program, 50, stacks="fp", options=["--sample-cpu"])


@pytest.mark.parametrize(
    "options",
    [
        "",
        "-G",
        "--ns -F +pid",
        "-F -period,-dso",
        "-F comm,pid,tid,time,event",
        "-F cpu,ip,sym",
        "-F sw:comm,ip,dso --max-stack 2",
    ],
)
def test_fields_are_laid_out_as_in_perf(with_pointers, options):
    text = script(with_pointers, "--ns", "-Ftime,sym", "--no-inline")
    times = re.findall(r"(\d+\.\d+): \n\t *\w+ leaf\n", text)
    # Start-up is left out, since perf names some of it otherwise.
    span = ["--time", f"{times[0]},{times[-1]}", "--no-inline"]
    ours = comparable(script(with_pointers, *span, *options.split()))
    theirs = comparable(
        programs.tool("perf", "script", "-i", with_pointers, *span, *options.split())
    )
    assert len(ours) > 10 and ours[: len(ours) // 2] == theirs[: len(ours) // 2]


def test_unwound_and_inlined_frames_are_as_in_perf(chain_recording):
    def own_frames(text):
        return re.findall(r"^\t *\w+ (?:step|leaf|middle|outer|main)\+.*$", text, re.M)

    ours = own_frames(script(chain_recording))
    assert any(re.fullmatch(r"\t +\w+ step\+0x\w+ \(inlined\)", line) for line in ours)
    theirs = own_frames(programs.tool("perf", "script", "--inline", "-i", chain_recording))
    if not any("step" in line for line in theirs):
        pytest.skip("this perf cannot unwind, or cannot find inlined calls")
    # Loading perf's addr2line can lose it a frame, so this compares the distinct lines.
    assert set(ours) == set(theirs)


def test_tracepoint_fields_are_as_in_perf(tmp_path):
    events = "sched:sched_process_exec,sched:sched_process_exit,kmem:kmalloc,raw_syscalls:sys_enter"
    path = programs.record(tmp_path, "true", event=events, rate=None, stacks=None)
    check_same_as_perf(path)
    check_same_as_perf(path, "-F", "trace:event,trace")


def test_real_recordings_of_tracepoints():
    text = script(corpus("perf/tracepoints-6.6.data"), "--event", "sched:sched_switch", "-Ftrace")
    assert text and all(line.startswith("prev_comm=") for line in text.splitlines())


@pytest.fixture
def simple(chain, tmp_path):
    data = PerfData(Event(max_stack=3, fields="identifier ip tid time addr cpu period callchain"))
    data.exec(7, "my app")
    at = data.map_program(chain, 7)
    stack = [USER, at["middle"], 0x1234, at["main"] + 1]
    data.sample(7, chain=stack, tid=7, cpu=3, period=250, time=12_000_345_678, address=at["outer"])
    return data.write(tmp_path / "perf.data")


def test_the_default_layout_says_where_a_stack_is_cut(simple, chain):
    middle, main = (programs.symbols(chain)[name].address for name in ["middle", "main"])
    assert script(simple).split("\n") == [
        "my app     7 [003]    12.000345:        250 cpu-clock: ",
        f"\t{middle:16x} middle+0x0 ({chain})",
        "\t            1234 [unknown] ([unknown])",
        f"\t{main + 1:16x} main+0x1 ({chain})",
        "\t               0 [truncated] ([unknown])",
        "",
        "",
    ]


def test_further_fields(simple, chain):
    offset, outer = (programs.symbols(chain)[name].address for name in ["middle", "outer"])
    lines = script(simple, "-F", "sym,dsoff,srcline", "--max-stack", 1).split("\n")
    assert lines[1] == f"\t{offset:16x} middle ({chain}+0x{offset:x})"
    assert re.fullmatch(r"  chain.c:2[34]", lines[2]) and lines[3:] == ["", ""]
    assert script(simple, "-F", "addr") == f"{0x555500000000 + outer:16x}\n"
    assert script(simple, "--header").startswith("# ========\n# hostname : elsewhere\n")
    assert "there is no field 'bogus'" in run("script", simple, "-F+bogus", status=2).stderr


def tracepoint(folder, fields, printing, raw, order="<"):
    """What `script` says of a record of a tracepoint with that description."""
    text = "name: it\nID: 5\nformat:\n"
    for line in ["unsigned short common_type 0 2", "int common_pid 4 4", "", *fields]:
        if line:
            declaration, offset, size = line.rsplit(" ", 2)
            signed = int(declaration.startswith("int"))
            text += f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:{signed};"
        text += "\n"
    text = f"{text}\nprint fmt: {printing}\n".encode()
    data = PerfData(Event("my:it", "identifier tid raw", type=2, config=5), big_endian=order == ">")
    data.features[FEATURES["tracing_data"]] = b"".join(
        [
            b"\x17\x08\x44tracing0.6\0" + data.pack("BBI", order == ">", 8, 4096),
            b"header_page\0" + bytes(8) + b"header_event\0" + bytes(8),
            data.pack("II", 0, 1) + b"my\0" + data.pack("IQ", 1, len(text)) + text + bytes(16),
        ]
    )
    data.sample(7, raw=data.pack("H2xi", 5, 7) + raw)
    return run("script", "-F", "trace", data.write(folder / "perf.data"))


FIELDS = ["int count 8 4", "__data_loc char[] name 12 4", "u8 bytes[4] 16 4"]


def record_of(count, name=b"abc", order="<"):
    return struct.pack(order + "iI4B", count, len(name) + 1 << 16 | 20, 1, 2, 3, 4) + name + b"\0"


@pytest.mark.parametrize("order", "<>")
def test_a_tracepoint_in_either_byte_order(tmp_path, order):
    printing = '"%s has %d, %s", __get_str(name), REC->count / 2, __print_hex(REC->bytes, 2)'
    result = tracepoint(tmp_path, FIELDS, printing, record_of(6, hostile.NAME, order), order)
    assert result.stdout == f"{hostile.SHOWN} has 3, 01 02\n"


# The values follow from C and from the kernel's printk-formats.rst. The count is -6.
@pytest.mark.parametrize(
    "printing, expected",
    [
        ('"%c|%5d|%-4d|%04d|%+d|%%", 65, REC->count, 7, REC->count, 1', "A|   -6|7   |-006|+1|%"),
        (
            '"%u %hhx %#llx %#o", REC->count, REC->count, 1ULL << 40, 8',
            "4294967290 fa 0x10000000000 010",
        ),
        ('"%d %d %d", REC->count / 4, REC->count % 4, REC->count >> 1', "-1 -2 -3"),
        ('"%d %d %d", REC->count < 1, REC->count < 1U, (u8)REC->count', "1 0 250"),
        ('"%d %d %d", 1 + 2 * 3 - 4 - 1, 1 | 2 & 4 == 4, (bool)256', "2 1 1"),
        ('"%d %s", 0 && REC->count / 0, !REC->count ? "a" : REC->bytes[1] ? "b" "c" : "d"', "0 bc"),
        ('"%.*s|%*s|", 2, __get_str(name), REC->count, __get_str(name)', "ab|abc   |"),
        ('"%s", __print_flags(REC->bytes[2] | 8, "|", {1, "A"}, {2, "B"}, {4, "C"})', "A|B|0x8"),
        ('"%s", __print_symbolic(REC->count, {UNKNOWN, "A"}, {-6, "ENXIO"}, {})', "ENXIO"),
        ('"%s", __print_array(REC->bytes, 2, sizeof(u16))', "{0x201,0x403}"),
        (
            '"%pI4 %pi4 %*pbl", REC->bytes, REC->bytes, 24, REC->bytes',
            "1.2.3.4 001.002.003.004 0,9,16-17",
        ),
        ('"%p %p %p", (void *)16, NULL, (struct page *)vmemmap_base + 1', "0x10 (nil) ?"),
        ('"%d %s", REC->ent.pid, __print_symbolic(REC->bytes[3])', "7 0x4"),
    ],
)
def test_print_formats_are_evaluated_as_c(tmp_path, printing, expected):
    assert tracepoint(tmp_path, FIELDS, printing, record_of(-6)).stdout == expected + "\n"


@pytest.mark.parametrize(
    "count, printing",
    [
        (0, '"%d", 1 / REC->count'),
        (0, '"%d", 1 / 0'),
        (0, '"%d", 4 / (1 - 1)'),
        (-1, '"%s", __print_hex(REC->bytes, REC->count)'),
        (1 << 30, '"%*s", REC->count, __get_str(name)'),
        (-9, '"%d", REC->bytes[REC->count]'),
        (1, '"%d %d", REC->count'),
        (1, '"%d", jiffies_to_msecs(REC->count)'),
        (1, '"%d", REC->count + HZ'),
        (1, '"%pU", REC->bytes'),
        (64, '"%d", 1 << REC->count'),
        pytest.param(1, '"%d", 1' + "+REC->count" * 999, id="tall"),
        pytest.param(1, '"%d", ' + "1?1:" * 9000 + "1", id="conditionals"),
        (1, '"%n", REC->count'),
        (1, '"%s", __print_flags(REC->absent, "|", { 1, "A" })'),
        (1, '"%s", __print_symbolic(REC->count'),
        pytest.param(1, '"%d", ' + "(" * 9000 + "1" + ")" * 9000, id="deep"),
    ],
)
def test_fields_are_just_listed_where_their_format_is_unsafe(tmp_path, count, printing):
    result = tracepoint(tmp_path, FIELDS, printing, record_of(count))
    assert result.stdout == f"count={count} name=abc bytes=01020304\n"


def test_a_record_that_its_description_does_not_fit(tmp_path):
    raw = struct.pack("<iI4x", 1, 4000 << 16 | 20)
    result = tracepoint(tmp_path, FIELDS, '"%s", __get_str(name)', raw)
    assert (
        result.stdout == "\n"
        and "has no description that fits the fields of my:it" in result.stderr
    )


def test_hostile_names_stay_on_their_lines(chain, tmp_path):
    text = run("script", "-F+srcline", hostile.recording(chain, tmp_path), text=False).stdout
    assert hostile.is_plain_text(text)
    heading, frame, *rest = text.decode().split("\n\n")[0].split("\n")
    assert heading.count(hostile.SHOWN) == 2 and f" {hostile.SHOWN}+0x0 (" in frame
    assert len(rest) == 3


def test_speedscope_agrees_with_report(chain, tmp_path):
    data = PerfData()
    at = data.map_program(chain, 7)
    for turn, name in enumerate(["outer"] * 5 + ["middle"] * 12 + ["outer"] * 4):
        data.sample(7, chain=[USER, at[name], at["main"] + 1], time=2 * 10**9 + turn * 10**6)
    path = data.write(tmp_path / "perf.data")
    run("script", path, "-o", tmp_path / "app.linux-perf.txt")
    rows = consumers.speedscope_rows(tmp_path / "app.linux-perf.txt", tmp_path)
    shown = {name: re.match(r"[\d.]+(ms|ns)", own)[0] for _, own, name in rows}
    # It goes by the times, 1 ms apart here, and gives the first and last samples half of that.
    assert shown == {"middle": "12.00ms", "outer": "8.00ms", "main": "0.00ns"}
    reported = {row["name"]: row["self_samples"] for row in run_json("report", path)["rows"]}
    assert reported == {"middle": 12, "outer": 9, "main": 0}


def test_the_flame_graph_collapser_gives_our_folded_stacks(chain_recording):
    programs.need_extra("stackcollapse-perf.pl")
    stacks = programs.tool("stackcollapse-perf.pl", input=script(chain_recording))
    assert parse_folded(stacks) == folded(chain_recording, weight="period")


def test_a_long_output_is_whole_and_in_order_on_any_number_of_threads(chain, tmp_path):
    data = PerfData()
    at = data.map_program(chain, 7)
    names = ["outer", "middle", "main"]
    for turn in range(6000):
        data.sample(7, chain=[USER, at[names[turn % 3]], *[at["main"] + 1] * 9], period=turn + 1)
    path = data.write(tmp_path / "perf.data")
    text = script(path, "-j", 3, "-F", "period,sym")
    samples = [sample.split() for sample in text.split("\n\n")[:-1]]
    assert [(int(words[0]), words[2], len(words)) for words in samples] == [
        (turn + 1, names[turn % 3], 21) for turn in range(6000)
    ]
    assert text == script(path, "-j", 1, "-F", "period,sym")
    with open("/dev/full", "w") as full:
        assert "No space left" in run("script", path, stdout=full, status=1).stderr
