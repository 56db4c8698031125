"""Reading FreeBSD's hwpmc logs."""

import collections
import itertools
import json
import random
import re
import shutil
import struct

import pytest

from support import pmclog, programs
from support.command import corpus, corpus_names, folded, run, run_json
from support.pmclog import KERNEL_PID, Log

LINKER = "/libexec/ld-elf.so.1"
KERNEL_START = 0xFFFFFFFF80200000
LAYOUTS = list(itertools.product([3, 9, 10], [4, 8], [False, True]))


class Root:
    """A FreeBSD system's files, linked by lld."""

    def __init__(self, folder, target):
        programs.need("clang", "ld.lld")
        self.folder, self.target = folder, target

    def add(self, path, name, *link_flags, flags=("-fPIC",)):
        file = self.folder / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        options = [f"--target={self.target}", "-c", "-O1", "-g", f"-DPREFIX={name}_", *flags]
        code = programs.build(self.folder, "bsd.c", *options, compiler="clang", name=f"{name}.o")
        entry = [] if "-r" in link_flags else ["-e", f"{name}_start"]
        programs.tool("ld.lld", code, "-o", file, *entry, *link_flags)

    def at(self, path, symbol, bias=0):
        return bias + programs.symbols(self.folder / path.lstrip("/"))[symbol].address

    def code_page(self, path, bias, page=4096):
        segments = programs.segments(self.folder / path.lstrip("/"))
        return bias + next(each.address for each in segments if each.is_code) // page * page


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = Root(tmp_path_factory.mktemp("root"), "x86_64-unknown-freebsd14")
    root.add("/lib/libc.so.7", "libc", "-shared")
    root.add("/lib/libbig.so", "big", "-shared", "-z", "max-page-size=16384")
    root.add(LINKER, "rtld", "-shared")
    dynamic = ["--dynamic-linker", LINKER, root.folder / "lib/libc.so.7"]
    root.add("/bin/pie", "pie", "-pie", *dynamic)
    root.add("/bin/fixed", "fixed", *dynamic)
    root.add("/bin/static", "static", "-static")
    root.add("/bin/static-pie", "spie", "-pie", "--no-dynamic-linker")
    kernel = ["-mcmodel=kernel", "-fno-pic"]
    root.add("/boot/kernel/kernel", "kern", f"--image-base={KERNEL_START:#x}", flags=kernel)
    root.add("/boot/kernel/object.ko", "object", "-r", flags=kernel)
    root.add("/boot/kernel/shared.ko", "shared", "-shared")
    return root


@pytest.fixture
def stacks(tmp_path):
    def read(log, *options, **more):
        return folded(log.write(tmp_path / "test.pmc"), *options, **more)

    return read


def new_log(abi=10, width=8, big_endian=False):
    log = Log(abi, width, big_endian, cpu=pmclog.POWERPC if big_endian else pmclog.INTEL)
    log.allocate()
    return log


def self_samples(path, *options):
    rows = run_json("report", path, *options)["rows"]
    return {row["name"]: row["self_samples"] for row in rows if row["self_samples"]}


def read_graph(text):
    """For each counter, its samples and its leaf samples per image. Checks the layout too."""
    blocks = []
    for block in re.split(r"^@ ", text, flags=re.M)[1:]:
        heading, body = block.split("\n\n", 1)
        totals = [int(re.fullmatch(r"\S+ \[(\d+) samples\]", heading)[1])]
        blocks.append((totals[0], collections.Counter()))
        assert body.endswith("\n\n")
        for tree in body[:-2].split("\n\n"):
            image = None
            for line in tree.split("\n"):
                found = re.fullmatch(r"( *)\S+  \[(\d+)\] +(\S+)(?: @ (\S+))?", line)
                indent, count, name, path = found[1], int(found[2]), found[3], found[4]
                whole, totals = totals[len(indent)], [*totals[: len(indent) + 1], count]
                share = "100.0" if count == whole else f"{100 * count / whole:05.2f}"
                assert line.startswith(f"{indent}{share}%  {f'[{count}]':11}{indent}{name}")
                assert (not indent) == (image is None) and path != image
                image = path or image
                blocks[-1][1][image] += 0 if indent else count
    return [(total, +images) for total, images in blocks]


@pytest.mark.parametrize("name", corpus_names("pmclog", "*.pmc"))
def test_real_logs_agree_with_pmcstat(name):
    path = corpus(name)
    theirs = read_graph(path.with_suffix(".graph").read_text())
    assert self_samples(path, "--sort", "dso") == sum(
        (each for _, each in theirs), collections.Counter()
    )
    by_cpu = sorted((int(cpu), n) for cpu, n in self_samples(path, "--sort", "cpu").items())
    assert [n for _, n in reversed(by_cpu)] == [total for total, _ in theirs]
    assert read_graph(run("export", "-f", "pmcstat", path).stdout) == theirs


def test_real_log_comes_out_in_time_order():
    path = corpus("pmclog/abi10-ipf-stateful-inet6.pmc")
    times = [float(time) for time in re.findall(r" (\d+\.\d+): ", run("script", path).stdout)]
    assert len(times) == 18825 and times == sorted(times)


@pytest.mark.parametrize("abi, width, big_endian", LAYOUTS)
def test_every_layout(abi, width, big_endian, stacks, tmp_path):
    log = new_log(abi, width, big_endian)
    kernel = KERNEL_START if width == 8 else 0xC0400000
    log.map(KERNEL_PID, kernel, "kernel")
    log.allocate(0x712, event=0x10001, rate=1 << 33, flags=0x180)
    log.attach(7, "/gone/first")
    log.map(7, 0x1000_0000, "/gone/lib")
    log.sample(7, [0x1000_0010, 0x1000_0020], cpu=3)
    log.record(99, bytes(40))
    log.record(pmclog.PMCDETACH, bytes(8))
    log.record(pmclog.DROPNOTIFY)
    log.fork(7, 8)
    log.exec(7, "/gone/second", entry=0x40_1000)
    log.sample(7, [0x40_1000, 0x1000_0000 + (1 << 31)])
    log.exit(8)
    log.record(pmclog.CLOSELOG)
    log.sample(8, [kernel + 1, kernel + 2, 0x1000_0030], user=False, pmc=0x712)
    assert stacks(log, "--event", "iap-0x6a") == {
        "first;[lib]+0x20;[lib]+0x10": 1,
        "second;[unknown]+0x90000000;[second]+0x401000": 1,
    }
    assert stacks(log, "--event", "CPU_CLK_UNHALTED_CORE", weight="period") == {
        "first;[lib]+0x30;[kernel]+0x2;[kernel]+0x1": 1 if abi == 3 else 1 << 33
    }
    assert sum(stacks(log, "--cpu", 3).values()) == 1
    info = run_json("info", tmp_path / "test.pmc")
    arch = [["i386", "x86_64"], ["ppc", "ppc64"]][big_endian][width == 8]
    assert (info["arch"], info["samples"], info["lost"], info["damaged"]) == (arch, 3, 1, False)


def test_single_addresses_of_abi_3(stacks):
    log = new_log(3)
    log.map(7, 0x1000, "/gone/app")
    log.record(pmclog.PCSAMPLE, struct.pack("<IQII", 7, 0x1010, pmclog.PMC, 1))
    assert stacks(log, "--user") == {"app;[app]+0x10": 1}


def test_times_follow_the_cycle_counter(tmp_path):
    log = new_log()
    log.sample(7, [1], tsc=pmclog.FREQUENCY * 3600 + 1000)
    info = run_json("info", log.write(tmp_path / "a"))
    assert info["first_time"] == (pmclog.START_SECONDS + 3600) * 10**9 + 500


@pytest.mark.parametrize(
    "abi, version, name",
    [(3, 0x02000000, "2.0.0"), (3, 0x06010000, "6.1.0"), (10, 0x0B020001, "11.2.1")],
)
def test_unknown_versions_are_refused_by_name(abi, version, name, tmp_path):
    path = Log(abi, version=version).write(tmp_path / "a")
    assert f"version {name} ({version:#010x})" in run("info", path, status=1).stderr


@pytest.mark.parametrize("big_endian", [False, True])
def test_file_of_pmc_record(big_endian, tmp_path):
    log = Log(big_endian=big_endian)
    vendor = struct.unpack("<III", b"AuthenticAMD")
    leaves = [1, vendor[0], vendor[2], vendor[1], 0x00A10F11, 0, 0, 0, 0x80000009, 0, 0, 0]
    log.set_file_header(
        (77, b"unknown"),
        (1, b"".join(pmclog.field(text, 64) for text in ["EPYC 9654", "16.0-CURRENT", "ab" * 20])),
        (2, log.pack("Q", 4096) + b"ls_not_halted_cyc\0"),
        (3, log.pack("12I", *leaves)),
    )
    log.allocate(0x211, 5, rate=99)
    log.allocate(0x212, 6, rate=4096)
    info = run_json("info", log.write(tmp_path / "a"))
    assert [event["name"] for event in info["events"]] == ["k8-0x5", "ls_not_halted_cyc"]
    assert (info["arch"], info["kernel"]) == ("x86_64", "16.0-CURRENT")
    assert {
        "cpu": "EPYC 9654",
        "kernel_build_id": "ab" * 20,
        "cpuid": "AuthenticAMD-25-11-1",
        "requested_events": "ls_not_halted_cyc every 4096",
    }.items() <= info["facts"].items()
    assert "EPYC 9654" in run("info", tmp_path / "a").stdout
    log.set_file_header(version=1)
    assert "version 1;" in run("info", log.write(tmp_path / "a"), status=1).stderr


@pytest.mark.parametrize("abi", [3, 9, 10])
def test_event_names(abi, tmp_path):
    log = new_log(abi)
    log.allocate(0xF01, 0x20001, name="PAGE_FAULT.ALL")
    log.allocate(0x601, 0x10001, flags=pmclog.TABLE_INDEX)
    log.sample(7, [1])
    log.sample(7, [1], pmc=0x999)
    path = log.write(tmp_path / "a")
    events = run_json("info", path, "--event-name", "iap-0x6a=cycles")["events"]
    assert [e["name"] for e in events] == ["cycles", "PAGE_FAULT.ALL", "iaf-0x10001", "unknown"]
    assert folded(path, "--event-name", "iap-0x6a=cycles", "--event", "cycles")
    assert "has no event 'x' to rename" in run("info", path, "--event-name", "x=y").stderr
    assert "OLD=NEW" in run("info", path, "--event-name", "cycles", status=2).stderr


def test_too_many_events(tmp_path):
    log = Log()
    for event in range(65537):
        log.allocate(event=0x30000 + event)
        if event in (0, 65536):
            log.sample(7, [1])
    result = run("info", "--json", log.write(tmp_path / "a"))
    assert result.stderr.count("has more than 65536 events") == 1
    assert json.loads(result.stdout)["samples"] == 1


@pytest.mark.parametrize("abi", [3, 9, 10])
def test_biases_of_programs_and_the_linker(abi, root, stacks):
    log = new_log(abi)
    linker, bias = 0x8_0020_0000, 0x1021000
    entry = root.at(LINKER, "rtld_start", linker)
    log.exec(1, "/bin/fixed", 0, linker, entry)
    log.exec(2, "/bin/static", 0, entry=root.at("/bin/static", "static_start"))
    log.exec(3, "/bin/static-pie", bias, entry=root.at("/bin/static-pie", "spie_start", bias))
    log.exec(4, "/bin/pie", bias, linker, entry)
    log.map(1, root.code_page("/lib/libc.so.7", 0x8_0040_0000), "/lib/libc.so.7")
    libc = root.at("/lib/libc.so.7", "libc_leaf", 0x8_0040_0000)
    log.sample(1, [libc, root.at("/bin/fixed", "fixed_caller") + 1, entry + 1])
    log.sample(2, [root.at("/bin/static", "static_leaf")])
    log.sample(3, [root.at("/bin/static-pie", "spie_leaf", bias)])
    pie = root.at("/bin/pie", "pie_leaf", bias)
    log.sample(4, [pie, entry + 1])
    expected = {
        "fixed;rtld_start;fixed_caller;libc_leaf": 1,
        "static;static_leaf": 1,
        "static-pie;spie_leaf": 1,
        "pie;rtld_start;" + ("pie_leaf" if abi == 10 else f"[unknown]+{pie:#x}"): 1,
    }
    assert stacks(log, "--sysroot", root.folder) == expected
    assert stacks(log, env={"SYSROOT": root.folder}) == expected
    assert stacks(log, "--search", root.folder) == expected


def test_32_bit_program_under_a_64_bit_kernel(stacks, tmp_path):
    root = Root(tmp_path, "i386-unknown-freebsd14")
    root.add("/libexec/ld-elf32.so.1", "rtld", "-shared")
    root.add("/bin/old", "old", "-pie", "--dynamic-linker", LINKER)
    log = new_log()
    log.exec(7, "/bin/old", 0x401000, 0x2040_0000)
    caller = root.at("/libexec/ld-elf32.so.1", "rtld_start", 0x2040_0000) + 1
    log.sample(7, [root.at("/bin/old", "old_leaf", 0x401000), caller])
    assert stacks(log, "--sysroot", tmp_path) == {"old;rtld_start;old_leaf": 1}


def test_larger_pages(root, stacks):
    start = root.code_page("/lib/libbig.so", 0x4000_0000, 16384)
    assert start != root.code_page("/lib/libbig.so", 0x4000_0000)
    log = new_log()
    log.map(7, start, "/lib/libbig.so", page_shift=14)
    log.sample(7, [root.at("/lib/libbig.so", "big_leaf", 0x4000_0000)])
    assert stacks(log, "--sysroot", root.folder) == {"libbig.so;big_leaf": 1}


def section_addresses(module, address):
    """Where the kernel's loader puts each section of a relocatable module."""
    found = {}
    for line in programs.tool("readelf", "-SW", module).splitlines():
        row = line.partition("]")[2].split()
        if len(row) == 10 and row[1] in ("PROGBITS", "NOBITS", "X86_64_UNWIND") and "A" in row[6]:
            found[row[0]] = address = address + -address % int(row[9])
            address += int(row[4], 16)
    return found


def test_kernel_and_modules(root, stacks):
    log = new_log()
    start, shared = 0xFFFFFFFF82000000, 0xFFFFFFFF83000000
    log.map(KERNEL_PID, KERNEL_START, "/boot/kernel/kernel")
    log.map(KERNEL_PID, start, "object.ko")
    log.map(KERNEL_PID, shared, "shared.ko")
    sections = section_addresses(root.folder / "boot/kernel/object.ko", start)
    chain = [
        root.at("/boot/kernel/object.ko", "object_apart", sections[".text.apart"]),
        root.at("/boot/kernel/object.ko", "object_caller", sections[".text"]) + 1,
        root.at("/boot/kernel/shared.ko", "shared_caller", shared) + 1,
        root.at("/boot/kernel/kernel", "kern_start") + 1,
    ]
    log.sample(0, chain, user=False)
    log.unmap(KERNEL_PID, start, start + 0x100000)
    log.sample(0, chain[:1], user=False)
    assert stacks(log, "--sysroot", root.folder, "--kernel") == {
        "kernel;kern_start;shared_caller;object_caller;object_apart": 1,
        f"kernel;[unknown]+{chain[0]:#x}": 1,
    }


@pytest.mark.parametrize("place", ["usr/lib/debug/bin/static.debug", "bin/static.debug"])
def test_debug_file_locations(root, place, tmp_path):
    for path in ("bin/static", place):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
    programs.tool("objcopy", "--only-keep-debug", root.folder / "bin/static", tmp_path / place)
    programs.tool("objcopy", "--strip-all", root.folder / "bin/static", tmp_path / "bin/static")
    log = new_log()
    log.exec(7, "/bin/static")
    log.sample(7, [root.at("/bin/static", "static_leaf")])
    [line] = self_samples(log.write(tmp_path / "a"), "--sysroot", tmp_path, "--sort", "srcline")
    assert re.search(r"bsd\.c:\d+$", line)


def test_this_machines_programs_are_not_taken_for_freebsds(stacks):
    program = shutil.which("ls", path="/bin:/usr/bin")
    code = next(each for each in programs.segments(program) if each.is_code)
    log = new_log()
    log.map(7, 0x10000, program)
    for into in range(0, code.size, 64):
        log.sample(7, [0x10000 + into])
    assert all(stack.startswith("ls;[ls]+0x") for stack in stacks(log))


def test_fork_exec_unmap_and_late_samples(root, stacks):
    log, bias = new_log(), 0x8_0040_0000
    leaf, page = root.at("/lib/libc.so.7", "libc_leaf", bias), root.code_page(
        "/lib/libc.so.7", bias
    )
    log.process(7, "parent")
    log.map(7, page, "/lib/libc.so.7")
    log.map(7, page, "/lib/libc.so.7")
    log.fork(7, 8)
    log.process(8, "parent")
    log.sample(7, [leaf])
    log.unmap(7, page, page + 4096)
    log.sample(7, [leaf])
    log.sample(8, [leaf])
    log.exec(8, "/bin/static")
    log.sample(8, [leaf])
    log.exit(8)
    log.sample(8, [root.at("/bin/static", "static_leaf")])
    expected = {
        "parent;libc_leaf": 2,
        f"parent;[unknown]+{leaf:#x}": 1,
        f"static;[unknown]+{leaf:#x}": 1,
        "static;static_leaf": 1,
    }
    assert stacks(log, "--sysroot", root.folder) == expected
    log.records[1:] = random.Random(3).sample(log.records[1:], len(log.records) - 1)
    assert stacks(log, "--sysroot", root.folder) == expected


def test_missing_file_reaches_only_to_the_next_thing(root, stacks):
    log, bias = new_log(), 0x8_0040_0000
    log.process(7, "app")
    log.map(7, 0x8_0000_0000, "/gone/low")
    log.map(7, root.code_page("/lib/libc.so.7", bias), "/lib/libc.so.7")
    log.map(7, 0x9_0000_0000, "/gone/high")
    log.unmap(7, 0x9_0010_0000, 0x9_0010_1000)
    for address in (0x8_0000_0010, 0x8_0080_0000, 0x9_0000_0010, 0x9_0020_0000):
        log.sample(7, [address])
    assert set(stacks(log, "--sysroot", root.folder)) == {
        "app;[low]+0x10",
        "app;[unknown]+0x800800000",
        "app;[high]+0x10",
        "app;[unknown]+0x900200000",
    }


def test_threads(stacks):
    log = new_log()
    log.process(7, "sh")
    log.thread(7, 100100, "sh")
    log.exec(7, "/gone/app")
    log.thread(7, 100101, "worker")
    log.sample(7, [1], tid=100100)
    log.sample(7, [2], tid=100101)
    log.record(pmclog.THR_EXIT, struct.pack("<II", 100101, 0))
    log.sample(7, [3], tid=100101)
    assert set(stacks(log, "--thread", "worker")) == {"app;[app]+0x2", "app;[app]+0x3"}
    assert stacks(log, "--thread", "app") == stacks(log, "--tid", 100100) == {"app;[app]+0x1": 1}


def test_chains_at_the_depth_limit_are_truncated(stacks):
    log = new_log()
    log.sample(7, [1] * 128)
    log.sample(7, [1] * 127)
    assert sorted("[truncated]" in stack for stack in stacks(log)) == [False, True]
    log.sample(7, [1] * 129)
    assert not any("[truncated]" in stack for stack in stacks(log))


def test_pmcstat_trees(root, tmp_path):
    log = new_log()
    log.allocate(0x100711)
    log.exec(7, "/bin/static")
    log.map(7, 0x8_0000_0000, "/gone/lib.so")
    leaf, caller, start = (
        root.at("/bin/static", f"static_{n}") for n in ("leaf", "caller", "start")
    )
    for chain in [[leaf, caller + 1, start + 1]] * 2 + [
        [leaf, 0x8_0000_0040, 0x99, start + 1],
        [caller],
        [0x99],
    ]:
        log.sample(7, chain)
    log.sample(7, [leaf], cpu=1, pmc=0x100711)
    result = run("export", "-f", "pmcstat", log.write(tmp_path / "a"), "--sysroot", root.folder)
    assert "1 sample is in no known file" in result.stderr
    assert result.stdout == (
        "@ iap-0x6a [1 samples]\n\n"
        "100.0%  [1]        static_leaf @ /bin/static\n\n"
        "@ iap-0x6a [4 samples]\n\n"
        "75.00%  [3]        static_leaf @ /bin/static\n"
        " 66.67%  [2]         static_caller\n"
        "  100.0%  [2]          static_start\n"
        " 33.33%  [1]         0x40 @ /gone/lib.so\n"
        "  100.0%  [1]          static_start @ /bin/static\n\n"
        "25.00%  [1]        static_caller @ /bin/static\n\n"
    )


def bits(*numbers):
    return sum(1 << number for number in numbers)


def ibs_log(root, cpuid="AuthenticAMD-26-02-1", width=8):
    """The interrupts land in `static_start`, and the instructions are elsewhere."""
    log = Log(cpu=1, cpuid=cpuid, width=width)
    log.allocate(0x300, 0x2000, rate=1000)
    log.allocate(0x301, 0x2001, rate=1000)
    log.exec(7, "/bin/static")
    leaf, caller, start = (
        root.at("/bin/static", f"static_{n}") for n in ("leaf", "caller", "start")
    )
    counter = root.at("/bin/static", "static_counter")

    def fetch(address, latency, *flags):
        registers = [latency << 32 | bits(49, 50, *flags), 0, address, 0]
        log.sample(7, [start], pmc=0x300, parts=[(pmclog.IBS_FETCH, registers)])

    def op(address, retire, data=0, data3=0, miss=0):
        registers = [0, address, retire | 50 << 16 | data, 0, data3 | miss << 32, counter, 0, 0, 0]
        log.sample(7, [start], pmc=0x301, parts=[(4, [1, 2]), (pmclog.IBS_OP, registers)])

    fetch(leaf, 10)
    fetch(leaf, 20, 51, 55)
    fetch(leaf + 2, 90, 51, 56, 58, 60, 61)
    fetch(leaf + 2, 40)
    fetch(caller, 7)
    op(leaf, 4, data3=bits(0, 17))
    op(leaf, 300, data3=bits(0, 2, 7, 17, 20), miss=250)
    op(leaf, 6, data3=bits(1, 14))
    op(leaf, 10, data3=bits(0, 7, 20, 21), miss=50)
    op(caller, 1, data=bits(35, 37))
    op(caller, 30, data=bits(36, 37))
    op(leaf, 2, data=bits(38))
    return log


def ibs_rows(path, root, *options):
    rows = run_json("report", "--ibs", path, "--sysroot", root.folder, *options)["rows"]
    return {(row["kind"], row["name"]): row for row in rows}


@pytest.mark.parametrize("width", [4, 8])
def test_ibs_report(root, width, tmp_path):
    path = ibs_log(root, width=width).write(tmp_path / "a")
    rows = ibs_rows(path, root)
    assert {
        "event": "ibs-fetch",
        "self_samples": 4,
        "self_percent": 80,
        "latency": 40,
        "icache_miss_percent": 50,
        "op_cache_miss_percent": 25,
        "l2_miss_percent": 25,
        "l3_miss_percent": 25,
        "l1_tlb_miss_percent": 25,
        "l2_tlb_miss_percent": 25,
    }.items() <= rows["fetch", "static_leaf"].items()
    assert {
        "self_samples": 4,
        "latency": 80,
        "tag_to_retire": 50,
        "load_miss_latency": 150,
        "load_percent": 75,
        "dcache_miss_percent": 50,
        "l2_miss_percent": 50,
        "l1_tlb_miss_percent": 25,
        "branch_miss_percent": None,
    }.items() <= rows["op", "static_leaf"].items()
    assert rows["op", "static_caller"]["branch_miss_percent"] == 50
    assert rows["op", "static_start"]["self_samples"] == 1  # its own address is marked invalid
    row = ibs_rows(path, root, "--sort", "address")["fetch", "static_leaf+0x2"]
    assert (row["latency"], row["address"]) == (65, hex(root.at("/bin/static", "static_leaf") + 2))
    text = run("report", "--ibs", path, "--sysroot", root.folder).stdout
    assert re.search(
        r"57\.14% +4 +80\.0 +150\.0 +50\.0% +50\.0% +25\.0% +- +static_leaf +static", text
    )


def test_ibs_leaves_out_what_zen_3_gets_wrong(root, tmp_path):
    rows = ibs_rows(ibs_log(root, "AuthenticAMD-25-01-1").write(tmp_path / "a"), root)
    assert rows["fetch", "static_leaf"]["icache_miss_percent"] is None
    assert rows["op", "static_leaf"]["l2_miss_percent"] == 25


def test_ibs_filters_and_data_addresses(root, tmp_path):
    path = ibs_log(root).write(tmp_path / "a")
    for options, expected in [
        (["--ldlat", 50], {"ibs-fetch": 1, "ibs-op": 2}),
        (["--oplat", 30], {"ibs-op": 2}),
        (["--oplat", 30, "--ldlat", 1], {"ibs-op": 1}),
        (["--mmio"], {"ibs-op": 1}),
    ]:
        events = run_json("report", path, *options)["events"]
        assert {event["name"]: event["samples"] for event in events} == expected
    data = self_samples(
        path, "--sysroot", root.folder, "--sort", "symbol_daddr", "--event", "ibs-op"
    )
    assert data["static_counter"] == 2
    plain = new_log().write(tmp_path / "plain")
    for option in ("--ibs", "--mmio"):
        assert "no AMD IBS samples" in run("report", option, plain, status=1).stderr


def test_ibs_instruction_on_the_other_side_of_the_interrupt(stacks):
    log = new_log()
    log.map(KERNEL_PID, KERNEL_START, "kernel")
    log.exec(7, "/gone/app")
    log.sample(7, [KERNEL_START, 0x10, 0x20], user=False, parts=[(pmclog.IBS_OP, [0, 0x11])])
    log.sample(7, [0x30], parts=[(pmclog.IBS_OP, [0, KERNEL_START + 5])])
    log.sample(7, [], parts=[(pmclog.IBS_OP, [0, 0x40])])
    assert stacks(log, "--user") == {"app;[app]+0x20;[app]+0x11": 1, "app;[app]+0x40": 1}
    assert stacks(log, "--kernel") == {"app;[app]+0x30;[kernel]+0x5": 1}


@pytest.mark.parametrize("abi", [3, 10])
def test_cut_and_damaged_logs_keep_what_came_before(abi, tmp_path):
    log = new_log(abi)
    for _ in range(5):
        log.sample(7, [1, 2, 3])
    data, offset = log.bytes(), sum(map(len, log.records[:5]))
    short = new_log(abi)
    short.record(pmclog.CALLCHAIN, bytes(4))
    for damaged, problem in [
        (data[: offset + 2], "the file ends inside a record"),
        (data[: offset + 30], "the file ends inside a record"),
        (data[:offset] + bytes(4) + data[offset + 4 :], "no record starts here"),
        (data[:offset] + b"\0\0" + data[offset + 2 :], "no record starts here"),
        (data[:offset] + short.records[-1], "a record of type 16 is shorter"),
    ]:
        result = run("info", "--json", "-", input=damaged, text=False)
        assert json.loads(result.stdout)["samples"] == 3
        assert f"at offset {offset}: {problem}".encode() in result.stderr
    assert b"ends" in run("info", "-", input=data[:10], text=False, status=1).stderr


def test_random_damage_is_survived(root, tmp_path):
    log, chance = ibs_log(root), random.Random(5)
    log.map(KERNEL_PID, 0xFFFFFFFF82000000, "object.ko")
    log.fork(7, 8)
    log.thread(8, 100200, "thread")
    log.unmap(8, 0, 0x300000)
    log.set_file_header((2, bytes(8) + b"name"), (3, bytes(32)))
    for _ in range(60):
        data = bytearray(log.bytes())
        for _ in range(10):
            data[chance.randrange(len(data))] = chance.choice([0, 255, chance.randrange(256)])
        (tmp_path / "a").write_bytes(data)
        result = run("report", tmp_path / "a", "--sysroot", root.folder, status=None)
        assert result.returncode == 0 or re.search(r"at offset \d+", result.stderr)
        assert result.stdout or result.stderr
