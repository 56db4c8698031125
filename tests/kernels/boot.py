"""Boots Debian's own kernel under qemu, with no network, and records known stacks in it.

usage: boot.py amd64|arm64 UNSPOOL ROOT FOLDER

ROOT has the libraries that UNSPOOL and the programs are linked with. The kernel is kept in FOLDER.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
MACHINES = {
    "amd64": ("x86_64", "ttyS0", []),
    "arm64": ("aarch64", "ttyAMA0", ["-machine", "virt", "-cpu", "cortex-a57"]),
}
PROGRAMS = ["chain.c", "known/shapes.c", "large_stack.c", "waiters.c"]
MAIN = r"^\w+;_start;(.*;)?main;"
CHAIN = "outer;middle;leaf(;|$)"
CLOCK = "-e cpu-clock -F 199"
# Each has the arguments of `record`, which samples are judged, and what those have to match.
JOBS = {
    "chain": (f"{CLOCK} chain 500", ";leaf", MAIN + CHAIN),
    "signal": (f"{CLOCK} shapes signal", ";leaf", MAIN + "signalled.*;handler;" + CHAIN),
    "thread": (f"{CLOCK} shapes thread", ";leaf", r"^\w+;(?!\[trunc).*;thread;" + CHAIN),
    "vdso": (f"{CLOCK} shapes vdso", "clock", MAIN + "reading_clock"),
    "tracepoint": ("-e syscalls:sys_enter_clock_gettime chain 900", ";main;", MAIN + "clock"),
}
BPF_JOBS = {
    "deep": ("-e cpu-clock -F 499 large_stack main dense 200", ";spin", MAIN + "(top;)?descend;"),
    "waits": (f"{CLOCK} --off-cpu waiters ping-pong 1000", ";ask_", MAIN + r"(ping_pong;)?ask_"),
}


def run(*command, **options):
    words = [*map(str, command)]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, **options).stdout


def unpack_kernel(arch, folder):
    if not folder.exists():
        release = re.search(r"VERSION_CODENAME=(\w+)", Path("/etc/os-release").read_text())[1]
        new = folder.with_suffix(".new")
        shutil.rmtree(new, ignore_errors=True)
        folder.parent.mkdir(parents=True, exist_ok=True)
        packages = f"--include=busybox-static,linux-image-cloud-{arch}"
        how = ["--quiet", "--variant=extract", f"--arch={arch}", "--skip=check/qemu"]
        run("mmdebstrap", *how, packages, release, new)
        new.rename(folder)
    return next(folder.glob("boot/vmlinuz-*"))


def add_libraries(program, root, triple, image):
    dynamic = run("llvm-readelf", "--dynamic", "--program-headers", program, text=True)
    for name in re.findall(r"(?:Shared library: \[|interpreter: )([^]]+)", dynamic):
        target = image / (name[1:] if name.startswith("/") else f"lib/{name}")
        if not target.exists():
            places = [root / lib / triple / Path(name).name for lib in ("lib", "usr/lib")]
            target.parent.mkdir(exist_ok=True)
            shutil.copy(next(place for place in places if place.exists()), target)
            add_libraries(target, root, triple, image)


def make_image(image, triple, unspool, root, busybox, jobs):
    for name in "bin dev proc sys tmp".split():
        (image / name).mkdir(parents=True)
    shutil.copy(unspool, image / "bin/unspool")
    shutil.copy(busybox, image / "bin")
    shutil.copy(HERE / "init", image)
    compiler = ["clang", f"--target={triple}", f"--sysroot={root}", "-fuse-ld=lld", "-O2", "-g"]
    for source in PROGRAMS:
        program = image / "bin" / Path(source).stem
        run(*compiler, "-pthread", HERE.parent / "programs" / source, "-o", program)
    for program in list(image.glob("bin/*")):
        add_libraries(program, root, triple, image)
    (image / "jobs").write_text("".join(f"{name} {job[0]}\n" for name, job in jobs.items()))
    names = "\n".join(str(path.relative_to(image)) for path in image.rglob("*"))
    return run("cpio", "--quiet", "-o", "-H", "newc", input=names.encode(), cwd=image)


def judge(console, name, judged, expected):
    """Says how a job went, and whether that is good enough."""
    info = re.search(rf"^info {name} (.*)", console, re.M)
    facts = json.loads(info[1])["facts"] if info else {}
    lines = re.findall(rf"^stack {name} (.*) (\d+)$", console, re.M)
    total = sum(int(count) for stack, count in lines if re.search(judged, stack))
    right = sum(
        int(n) for stack, n in lines if re.search(judged, stack) and re.search(expected, stack)
    )
    sampler = facts.get("wait_sampler", facts.get("sampler"))
    print(f"{name}: {right} of {total} samples are right; the sampler was {sampler}")
    return sampler == name.split("-")[0] and total >= 10 and right >= 0.95 * total


def main():
    arch, unspool, root, folder = sys.argv[1], *map(Path, sys.argv[2:])
    cpu, terminal, machine = MACHINES[arch]
    jobs = {f"bpf-{name}": job for name, job in {**JOBS, **BPF_JOBS}.items()}
    jobs |= {f"perf-{name}": (f"--no-bpf {job[0]}", *job[1:]) for name, job in JOBS.items()}
    kernel = unpack_kernel(arch, folder)
    busybox = next(folder.glob("**/bin/busybox"))
    with tempfile.TemporaryDirectory() as scratch:
        initrd = Path(scratch, "initrd")
        image = Path(scratch, "image")
        initrd.write_bytes(make_image(image, f"{cpu}-linux-gnu", unspool, root, busybox, jobs))
        command = [f"qemu-system-{cpu}", *machine, "-m", 1024, "-nographic", "-nic", "none"]
        command += ["-icount", "shift=3,sleep=off"]  # So the load of the host does not matter.
        command += ["-no-reboot", "-kernel", kernel, "-initrd", initrd]
        command += ["-append", f"console={terminal} quiet panic=-1"]
        console = run(*command, stdin=subprocess.DEVNULL, text=True, errors="replace", timeout=1800)
    (folder / "console").write_text(console)
    print(*re.findall("kernel: .*", console))
    if not all([judge(console, name, *job[1:]) for name, job in jobs.items()]):
        sys.exit(f"see {folder / 'console'}")


if __name__ == "__main__":
    main()
