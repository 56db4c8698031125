"""Names for kernels, their modules, BPF programs and guests."""

import os
import re
import socket
import subprocess
import time

import pytest
from support import known_stacks, programs
from support.command import folded, run, run_json, share
from support.finding import (
    IMPOSTORS,
    by_id,
    causes,
    debug_file,
    in_loop,
    is_unnamed,
    only_stack,
    place,
    stacks_and_warnings,
    stripped,
    written,
)
from support.perf_data import (
    GUEST_KERNEL,
    GUEST_USER,
    IN_GUEST_KERNEL,
    IN_GUEST_USER,
    IN_KERNEL,
    KERNEL,
    KSYMBOL,
    PerfData,
    c_string,
)
from support.programs import build, record, tool

LINKED, SLIDE, MODULES = 0xFFFFFFFF81000000, 0x1E200000, 0xFFFFFFFFC0000000
TEXT = LINKED + SLIDE
SCRIPT = f"""SECTIONS {{ . = {LINKED:#x}; _text = .; _stext = .; .text : {{ *(.text*) }} _etext = .;
    .note.gnu.build-id : {{ *(.note.gnu.build-id) }} .data : {{ *(.data*) }} _edata = .; }}"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "caches"))


def build_kernel(folder, name, *flags):
    """chain.c, linked where a kernel would be."""
    (folder / "script").write_text(SCRIPT)
    linking = "-T,script,--build-id,--defsym=clock=main,--defsym=strtol=main,--entry=main"
    return build(
        folder,
        "chain.c",
        "-O2",
        "-g",
        "-nostdlib",
        "-static",
        "-fpie",
        f"-Wl,{linking}",
        *flags,
        name=name,
    )


@pytest.fixture(scope="module")
def vmlinux(tmp_path_factory):
    return build_kernel(tmp_path_factory.mktemp("vmlinux"), "vmlinux")


@pytest.fixture(scope="module")
def other_vmlinux(vmlinux):
    return build_kernel(vmlinux.parent, "other", "-falign-functions=256", *IMPOSTORS)


def listing(binary, slide=0):
    """As System.map or /proc/kallsyms would have it."""
    rows = (line.split() for line in tool("nm", "-n", "--defined-only", binary).splitlines())
    kept = (row for row in rows if row[2] not in ("clock", "strtol"))
    return "".join(f"{int(at, 16) + slide:016x} {kind} {name}\n" for at, kind, name in kept)


def text_size(binary):
    return int(re.search(r"(\w+) . _etext", listing(binary))[1], 16) - LINKED


def with_kernel(vmlinux, with_id=True, hidden=False, size=None, **strings):
    data = PerfData(release="9.9.9", **strings)
    if with_id:
        data.add_build_id("[kernel.kallsyms]", programs.build_id(vmlinux), IN_KERNEL)
    where = (0, 0, 0) if hidden else (TEXT, size or text_size(vmlinux), TEXT)
    data.map_kernel("[kernel.kallsyms]_text", *where)
    data.comm(7, "app")
    return data


def calls(binary, slide):
    return [in_loop(binary) + slide, programs.symbols(binary)["middle"].address + slide + 1]


def sampled(data, folder, chain):
    data.sample(7, chain=[KERNEL, *chain], mode=IN_KERNEL)
    return data.write(folder / "perf.data")


@pytest.mark.parametrize("has_orc", [False, True])
def test_kernel_that_follows_frame_pointers_gets_a_frameless_leafs_caller(has_orc, tmp_path):
    known_stacks.need_x86()
    (tmp_path / "orc.s").write_text('.section .orc_unwind, ""\n.long 0\n' * has_orc)
    flags = ["-fno-omit-frame-pointer", "-momit-leaf-frame-pointer", tmp_path / "orc.s"]
    vmlinux = build_kernel(tmp_path, "vmlinux", "-Wl,-z,noexecstack", *flags)
    code = tool("objdump", "-d", "--no-show-raw-insn", vmlinux)
    after_call = int(re.search(r"call +\w+ <middle>\n *(\w+):", code)[1], 16)
    chain = [in_loop(vmlinux) + SLIDE, after_call + SLIDE]
    (stack,) = folded(sampled(with_kernel(vmlinux), tmp_path, chain), "--vmlinux", vmlinux)
    assert stack.endswith(";outer;leaf;step" if has_orc else ";outer;middle;leaf;step")


@pytest.mark.parametrize("with_id", [True, False])
def test_vmlinux_is_relocated_and_checked(vmlinux, other_vmlinux, tmp_path, with_id):
    recording = sampled(with_kernel(vmlinux, with_id), tmp_path, calls(vmlinux, SLIDE))
    assert is_unnamed(only_stack(recording)) and causes(recording) == ["kernel_symbols_missing"]
    assert stacks_and_warnings(recording, "--vmlinux", vmlinux) == ({"app;middle;leaf;step": 1}, [])
    stacks, (warning,) = stacks_and_warnings(recording, "--vmlinux", other_vmlinux)
    assert all(map(is_unnamed, stacks)) and f"{other_vmlinux} is another kernel" in warning


@pytest.mark.parametrize(
    "where",
    [
        "boot/vmlinux-9.9.9",
        "usr/lib/debug/boot/vmlinux-9.9.9",
        "usr/lib/debug/lib/modules/9.9.9/vmlinux",
        "lib/modules/9.9.9/build/vmlinux",
        "usr/lib/debug/{id}.debug",
    ],
)
def test_installed_vmlinux_is_found_by_its_id(vmlinux, other_vmlinux, tmp_path, where):
    recording = sampled(with_kernel(vmlinux), tmp_path, calls(vmlinux, SLIDE))
    path = place(other_vmlinux, tmp_path / where.format(id=by_id(vmlinux)))
    assert is_unnamed(only_stack(recording, "--sysroot", tmp_path))
    debug_file(vmlinux, path) if "debug" in where else place(vmlinux, path)
    assert only_stack(recording, "--sysroot", tmp_path) == "app;middle;leaf;step"
    assert only_stack(recording, "--search", tmp_path) == "app;middle;leaf;step"


@pytest.mark.parametrize("slide", [0, SLIDE, 0x200000])
def test_kallsyms_of_any_boot(vmlinux, tmp_path, slide):
    recording = sampled(with_kernel(vmlinux), tmp_path, calls(vmlinux, SLIDE))
    text = listing(vmlinux, slide)
    for variant in [text, "\ufeff" + text.replace("\n", " \r\n\r\n"), text.replace(" ", "\t")]:
        path = written(tmp_path / "kallsyms", variant)
        assert stacks_and_warnings(recording, "--kallsyms", path) == ({"app;middle;leaf": 1}, [])
    written(tmp_path / ".debug" / by_id(vmlinux) / "kallsyms", text)
    assert only_stack(recording) == "app;middle;leaf"


def test_kallsyms_of_another_kernel(vmlinux, other_vmlinux, tmp_path):
    data = with_kernel(vmlinux, hostname=socket.gethostname())
    recording = sampled(data, tmp_path, calls(vmlinux, SLIDE))
    stacks, (warning,) = stacks_and_warnings(recording)
    assert all(map(is_unnamed, stacks)) and "/proc/kallsyms is not used" in warning
    path = written(tmp_path / "kallsyms", listing(other_vmlinux, SLIDE))
    stacks, warnings = stacks_and_warnings(recording, "--kallsyms", path)
    assert all(map(is_unnamed, stacks)) and f"{path} is of another kernel" in warnings[0]


def test_interrupt_at_a_functions_first_instruction(tmp_path):
    vmlinux = build_kernel(tmp_path, "vmlinux", "-falign-functions=256")
    start = programs.symbols(vmlinux)["outer"].address
    recording = sampled(with_kernel(vmlinux), tmp_path, [in_loop(vmlinux) + SLIDE, start + SLIDE])
    assert only_stack(recording, "--vmlinux", vmlinux) == "app;outer;leaf;step"
    path = written(tmp_path / "kallsyms", listing(vmlinux) + f"{start - 16:x} t __pfx_outer\n")
    assert only_stack(recording, "--kallsyms", path) == "app;outer;leaf"


def test_old_perf_let_the_image_reach_to_the_first_module(vmlinux, tmp_path):
    data = with_kernel(vmlinux, size=1 << 24)
    data.map_kernel("[first]", TEXT + (1 << 24), 4096)
    recording = sampled(data, tmp_path, calls(vmlinux, SLIDE))
    path = written(tmp_path / "kallsyms", listing(vmlinux))
    assert only_stack(recording, "--kallsyms", path) == "app;middle;leaf"


def test_code_that_ran_at_boot_is_past_the_images_map(vmlinux, tmp_path):
    boot = TEXT + (32 << 20)
    chain = [in_loop(vmlinux) + SLIDE, boot + 0x30, boot + 0x200]
    recording = sampled(with_kernel(vmlinux), tmp_path, chain)
    assert causes(recording) == ["kernel_symbols_missing"]
    at = boot - SLIDE
    lines = f"{at:x} T _sinittext\n{at + 16:x} T start_kernel\n{at + 256:x} T _einittext\n"
    path = written(tmp_path / "kallsyms", listing(vmlinux) + lines)
    expected = f"app;[unknown]+{boot + 0x200:#x};start_kernel;leaf"
    assert only_stack(recording, "--kallsyms", path) == expected
    assert "start_kernel+0x20 " in run("script", recording, "--kallsyms", path).stdout
    run("pack", recording, "--kallsyms", path, "-o", tmp_path / "packed")
    assert only_stack(tmp_path / "packed") == expected


def test_hidden_addresses(vmlinux, tmp_path):
    recording = sampled(with_kernel(vmlinux, hidden=True), tmp_path, calls(vmlinux, SLIDE))
    # Neither of these says where the kernel was on that boot.
    written(tmp_path / ".debug" / by_id(vmlinux) / "kallsyms", listing(vmlinux, SLIDE + 16))
    assert is_unnamed(only_stack(recording, "--search", vmlinux.parent))
    assert causes(recording) == ["kernel_addresses_hidden"]
    _, (warning,) = stacks_and_warnings(recording, "--vmlinux", vmlinux)
    assert "only if it was not relocated" in warning
    path = written(tmp_path / "kallsyms", listing(vmlinux, SLIDE))
    both = ["--kallsyms", path, "--vmlinux", vmlinux]
    assert stacks_and_warnings(recording, *both) == ({"app;middle;leaf;step": 1}, [])


def test_kernel_that_perf_could_not_map(vmlinux, tmp_path):
    data, path = PerfData(), written(tmp_path / "kallsyms", listing(vmlinux, SLIDE))
    data.comm(7, "app")
    recording = sampled(data, tmp_path, calls(vmlinux, SLIDE))
    assert causes(recording) == ["kernel_addresses_hidden"]
    assert only_stack(recording, "--kallsyms", path) == "app;middle;leaf"
    assert only_stack(recording, "--kallsyms", path, "--vmlinux", vmlinux) == "app;middle;leaf;step"
    guest_sample(data, 50, calls(vmlinux, SLIDE))
    assert all(map(is_unnamed, folded(data.write(recording), "--kallsyms", path)))


@pytest.mark.parametrize(
    "option, content, message",
    [
        ("--kallsyms", "0000000000000000 T _text\n", "address other than 0"),
        ("--vmlinux", "MZ", "not an ELF file"),
        *((f"--guest{x}", None, "No such file") for x in "kallsyms modules vmlinux mount".split()),
    ],
)
def test_useless_file_is_an_error(vmlinux, tmp_path, option, content, message):
    path = written(tmp_path / "file", content) if content else tmp_path / "file"
    recording = sampled(with_kernel(vmlinux), tmp_path, [TEXT])
    error = run("report", recording, option, path, status=1).stderr
    assert f"{path}: " in error and message in error


@pytest.mark.parametrize(
    "where", [".debug/{id}/kallsyms", "guests/50/proc/kallsyms", "guests/50/proc/modules"]
)
def test_list_that_is_too_large(vmlinux, tmp_path, where):
    data = with_kernel(vmlinux)
    guest_sample(data, 50, calls(vmlinux, SLIDE))
    recording = sampled(data, tmp_path, calls(vmlinux, SLIDE))
    path = written(tmp_path / where.format(id=by_id(vmlinux)), listing(vmlinux, SLIDE))
    os.truncate(path, 2**30 + 1)
    (tmp_path / "guests").mkdir(exist_ok=True)
    stacks, (warning,) = stacks_and_warnings(recording, "--guestmount", tmp_path / "guests")
    assert all(map(is_unnamed, stacks)) and f"{path} is past the limit of 1 GiB" in warning


MODULE_PATH = "/lib/modules/9.9.9/kernel/my-driver.ko"
MODULE_SOURCE = """
__attribute__((section(".init.text"))) int start_up(int x) { return x * 7 + 1; }
static inline __attribute__((always_inline)) void poke(volatile int *p) { *p = 1; }
void usual(volatile int *p) { poke(p); }
__attribute__((section(".text.rare"), aligned(256))) int rare(int x) { return x * 5; }
"""
MODULE_CALLS = [MODULES + 1, MODULES + 257]


def build_module(folder, *flags, name="module.ko"):
    source = written(folder / "module.c", MODULE_SOURCE)
    options = ["-O2", "-g", "-fcf-protection=none", "-nostdlib", "-r", "-Wl,--build-id,-unique"]
    return build(folder, source, *options, *flags, name=name)


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    if os.uname().machine != "x86_64":
        pytest.skip("the offsets in the module are those of x86-64 code")
    return build_module(tmp_path_factory.mktemp("module"))


def with_module(vmlinux, module, path):
    data = with_kernel(vmlinux)
    data.add_build_id(path, programs.build_id(module), IN_KERNEL)
    data.map_kernel(path, MODULES, 0x4000)
    return data


@pytest.mark.parametrize(
    "packer, ending", [(None, ""), ("xz", ".xz"), ("gzip", ".gz"), ("zstd", ".zst")]
)
def test_module_file(vmlinux, module, tmp_path, packer, ending):
    recording = sampled(with_module(vmlinux, module, MODULE_PATH + ending), tmp_path, MODULE_CALLS)
    path = place(module, tmp_path / "root" / MODULE_PATH[1:])
    if packer:
        tool(packer, "-q", path)
    assert only_stack(recording, "--sysroot", tmp_path / "root") == "app;rare;usual;poke"
    recording = sampled(with_module(vmlinux, module, "[my_driver]"), tmp_path, MODULE_CALLS)
    assert only_stack(recording, "--search", tmp_path / "root") == "app;rare;usual;poke"


def test_module_with_a_debug_file_or_of_another_build(vmlinux, module, tmp_path):
    recording = sampled(with_module(vmlinux, module, MODULE_PATH), tmp_path, MODULE_CALLS)
    path = place(build_module(tmp_path, "-Dusual=impostor"), tmp_path / MODULE_PATH[1:])
    stacks, (warning,) = stacks_and_warnings(recording, "--sysroot", tmp_path)
    assert all(map(is_unnamed, stacks)) and f"{MODULE_PATH} has changed" in warning
    tool("objcopy", "--strip-debug", module, path)
    assert only_stack(recording, "--sysroot", tmp_path) == "app;rare;usual"
    debug_file(module, tmp_path / f"usr/lib/debug{MODULE_PATH}.debug")
    assert only_stack(recording, "--sysroot", tmp_path) == "app;rare;usual;poke"


def module_listing(start, name="my_driver"):
    return f"{start:x} t usual\t[{name}]\n{start + 256:x} t rare\t[{name}]\n"


def test_module_in_a_list_has_to_be_where_it_was(vmlinux, module, tmp_path):
    recording = sampled(with_module(vmlinux, module, MODULE_PATH), tmp_path, MODULE_CALLS)

    def stack(slide, modules):
        written(
            tmp_path / ".debug" / by_id(vmlinux) / "kallsyms", listing(vmlinux, slide) + modules
        )
        return only_stack(recording)

    assert stack(SLIDE, module_listing(MODULES)) == "app;rare;usual"
    assert is_unnamed(stack(0, module_listing(MODULES)))
    assert is_unnamed(stack(SLIDE, module_listing(MODULES, "my_driver2")))
    assert is_unnamed(stack(SLIDE, module_listing(MODULES - 4096)))


def test_bpf_programs_by_time(vmlinux, tmp_path):
    data = with_kernel(vmlinux)
    for name in ["bpf_prog_1_first", "bpf_prog_2_second"]:
        for is_removal in [False, True]:
            body = data.pack("QIHH", MODULES, 64, 1, is_removal) + c_string(name)
            data.kernel_record(KSYMBOL, body, IN_KERNEL)
            recording = sampled(data, tmp_path, [MODULES + 8])
    assert folded(recording) == {
        "app;bpf_prog_1_first": 1,
        "app;bpf_prog_2_second": 1,
        f"app;[unknown]+{MODULES + 8:#x}": 2,
    }


def test_real_bpf_programs(tmp_path):
    programs.need_perf("cpu-clock:k")
    program = build(tmp_path, "bpf_runner.c", "-O2")
    if subprocess.run([program, "0"]).returncode:
        pytest.skip("BPF programs cannot be loaded and run here")
    tool(*"perf record -q -N -e cpu-clock:k -o perf.data".split(), program, cwd=tmp_path)
    stacks = folded(tmp_path / "perf.data")
    if "jited" not in tool(program, "0"):
        pytest.skip("this kernel interprets BPF")
    for name in ["first", "second"]:
        assert share(stacks, lambda s: re.search(f";bpf_prog_[0-9a-f]+_{name}$", s)) > 0.2


@pytest.fixture(scope="module")
def running_kernel(tmp_path_factory):
    """Recordings with and without the kernel's id, and perf's count for each function."""
    programs.need_perf("cpu-clock:k")
    programs.need_kernel_addresses()
    folder = tmp_path_factory.mktemp("running")
    copy = ["dd", "if=/dev/zero", "of=/dev/null", "bs=4k", "count=100000"]
    found = []
    for name, options in {"with_id": [], "without": ["-B"]}.items():
        path = record(folder, *copy, event="cpu-clock:k", stacks=None, options=options, name=name)
        found.append((path, tool("perf", "script", "-F", "ip", "-i", path).split()))
    return found


def test_running_kernel_with_and_without_the_cache(running_kernel, tmp_path):
    names = {}
    with open("/proc/kallsyms") as rows:
        for at, _, name, *_ in map(str.split, rows):
            names.setdefault(int(at, 16), set()).add(name.removeprefix("__pfx_"))
    for recording, addresses in running_kernel:
        stacks, warnings = stacks_and_warnings(recording, "--no-demangle", "--no-inline")
        starts = (next(x for x in range(int(at, 16), 0, -1) if x in names) for at in addresses)
        aliases = [names[start] for start in starts]
        assert not warnings and sum(stacks.values()) == len(aliases) > 0
        for stack, count in stacks.items():
            assert count == sum(stack.split(";")[1] in each for each in aliases)


def test_running_kernel_names_an_unmapped_one_of_this_boot_alone(running_kernel, tmp_path):
    def stack(when, modified=None):
        data = PerfData(hostname=socket.gethostname(), release=os.uname().release)
        data.map(7, "/gone", 0x1000, 0x1000, time=when)
        recording = sampled(data, tmp_path, [int(running_kernel[0][1][0], 16)])
        os.utime(recording, modified)
        return only_stack(recording)

    assert not is_unnamed(stack(time.monotonic_ns()))
    assert is_unnamed(stack(time.monotonic_ns() + 3600 * 10**9))
    assert is_unnamed(stack(time.monotonic_ns(), (1, 1)))


def test_cache_that_is_damaged_or_cannot_be_written(running_kernel, tmp_path):
    recording = running_kernel[0][0]
    wanted = folded(recording, env={"XDG_CACHE_HOME": "/dev/null/x"})
    assert folded(recording) == wanted
    caches = list((tmp_path / "caches/unspool").glob("*"))
    if not caches:
        pytest.skip("this kernel has a vmlinux installed, or no build id")
    whole = caches[0].read_bytes()
    text = int(tool("grep", "-m1", " _stext$", "/proc/kallsyms").split()[0], 16)
    assert text.to_bytes(8, "little") not in whole
    places = [0, 8, 24, 36, 38, len(whole) // 3, len(whole) * 9 // 10, len(whole) - 1]
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in places]
    zeroed = whole[: len(whole) * 9 // 10].ljust(len(whole), b"\0")
    for damaged in [b"", whole[:-1], zeroed, *flipped]:
        caches[0].write_bytes(damaged)
        assert folded(recording) == wanted and caches[0].read_bytes() == whole
    inode = caches[0].stat().st_ino
    assert folded(recording) == wanted and caches[0].stat().st_ino == inode
    caches[0].chmod(0o666)
    assert folded(recording) == wanted
    assert [path.stat().st_mode & 0o777 for path in (caches[0], caches[0].parent)] == [0o600, 0o700]


def guest_sample(data, pid, chain, mode=IN_GUEST_KERNEL):
    marker = GUEST_KERNEL if mode == IN_GUEST_KERNEL else GUEST_USER
    data.sample(pid, chain=[marker, *chain], mode=mode)


def guest_names(recording, *options):
    return {stack.split(";", 1)[1] for stack in folded(recording, *options)}


def test_default_guest(vmlinux, other_vmlinux, tmp_path):
    data = with_kernel(other_vmlinux)
    guest_sample(data, 50, calls(vmlinux, SLIDE))
    guest_sample(data, 51, MODULE_CALLS)
    recording = data.write(tmp_path / "perf.data")
    host = ["--vmlinux", other_vmlinux]
    assert all(map(is_unnamed, folded(recording, *host)))
    path = written(tmp_path / "kallsyms", listing(vmlinux, SLIDE) + module_listing(MODULES))
    options = [*host, "--guestkallsyms", path]
    assert guest_names(recording, *options) == {"middle;leaf", "rare;usual"}
    options += ["--guestvmlinux", vmlinux]
    assert guest_names(recording, *options) == {"middle;leaf;step", "rare;usual"}
    modules = f"""my_driver 16384 0 - Live {MODULES:#x} (OE)
        larger 65536 1 my_driver, Live {MODULES - 4096:#x}"""
    options += ["--guestmodules", written(tmp_path / "modules", modules)]
    rows = run_json("report", "--sort", "dso", recording, *options)["rows"]
    assert {row["name"] for row in rows} == {"[guest.kernel.kallsyms]", "[my_driver]"}
    assert guest_names(recording, *options) == {"middle;leaf;step", "rare;usual"}


def test_recorded_guest_map_relocates_a_list_of_another_boot(vmlinux, tmp_path):
    data = PerfData()
    where = (TEXT, text_size(vmlinux), TEXT)
    data.map_kernel("[guest.kernel.kallsyms]_text", *where, pid=0, mode=IN_GUEST_KERNEL)
    guest_sample(data, 50, calls(vmlinux, SLIDE))
    recording = data.write(tmp_path / "perf.data")
    path = written(tmp_path / "System.map", listing(vmlinux))
    assert guest_names(recording, "--guestkallsyms", path) == {"middle;leaf"}
    assert guest_names(recording, "--guestvmlinux", vmlinux) == {"middle;leaf;step"}
    assert all(map(is_unnamed, folded(recording, "--kallsyms", path)))


def test_each_mounted_guest_has_its_own_kernel_and_files(vmlinux, other_vmlinux, chain, tmp_path):
    mount, data = tmp_path / "guests", PerfData()
    written(mount / "50/proc/kallsyms", listing(vmlinux, SLIDE))
    written(mount / "51/proc/kallsyms", listing(other_vmlinux, SLIDE))
    written(mount / "notes", "not a guest")
    impostor = programs.symbols(other_vmlinux)["impostor"].address
    guest_sample(data, 50, calls(vmlinux, SLIDE))
    guest_sample(data, 51, [impostor + SLIDE])
    guest_sample(data, 52, [programs.symbols(vmlinux)["outer"].address])
    at = data.map_program(chain, 50, mode=IN_GUEST_USER)
    guest_sample(data, 50, [at["main"]], IN_GUEST_USER)
    recording = data.write(tmp_path / "perf.data")
    assert all(map(is_unnamed, folded(recording)))  # though this machine has a file at that path
    stripped(chain, mount / f"50{chain}")
    debug_file(chain, mount / "50/usr/lib/debug" / f"{by_id(chain)}.debug")
    default = written(tmp_path / "default", listing(vmlinux))
    names = guest_names(recording, "--guestmount", mount, "--guestkallsyms", default)
    assert names == {"middle;leaf", "impostor", "outer", "main"}
