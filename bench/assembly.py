"""How many stacks in libraries of hand-written SIMD code are whole and true. For x86-64."""

import collections
import dataclasses
import os
import struct
import subprocess
from collections.abc import Iterator
from pathlib import Path

import harness
import stacks
from support import perf_data

DRIVERS = harness.WORKLOADS / "simd"
REGISTER_MASK = 0xFF01FF
REGISTER_COUNT, SP, PC = 17, 7, 8
# The frames above main()'s caller, or a thread's start, never return, so the sampler has none.
OUTER_FRAMES = 2
VERDICTS = ["true", "too deep", "truncated", "wrong"]

# For each, its driver, the library to link and the driver's arguments.
LIBRARIES = {
    "OpenBLAS": "blas openblas",
    "OpenBLAS, Haswell": "blas openblas",
    "BLIS": "blas blis",
    "OpenSSL": "openssl crypto",
    "libgcrypt": "gcrypt gcrypt",
    "Nettle": "nettle nettle",
    "GMP": "gmp gmp",
    "libsodium": "sodium sodium",
    "x264": "codec avcodec libx264",
    "x265": "codec avcodec libx265",
    "dav1d": "codec avcodec libaom-av1 libdav1d",
    "libvpx": "codec avcodec libvpx-vp9",
    "libaom": "codec avcodec libaom-av1",
    "libavcodec, H.264": "codec avcodec libx264 h264",
    "libavcodec, HEVC": "codec avcodec libx265 hevc",
    "libavcodec, VP9": "codec avcodec libvpx-vp9 vp9",
    "libswscale": "swscale swscale",
    "libjpeg-turbo": "jpeg turbojpeg",
    "ISA-L": "isal isal",
    "zstd": "zstd zstd",
    "FFTW": "fftw fftw3",
}
ENVIRONMENTS = {"OpenBLAS, Haswell": {"OPENBLAS_CORETYPE": "Haswell"}}

Place = tuple[int, str]  # an offset in a file


@dataclasses.dataclass
class Mapping:
    start: int
    end: int
    offset: int
    path: str


@dataclasses.dataclass
class Truth:
    frames: list[Place]
    dumped: int  # how many of them the sample holds


def sampled(folder: Path, name: str) -> bytes:
    """What the sampler writes of the library's driver, which is run unless it has been."""
    driver, library, *arguments = LIBRARIES[name].split()
    program = folder / f"simd-{name.replace(', ', '-')}"
    path = Path(f"{program}.samples")
    if not path.exists():
        sources = [DRIVERS / "sampler.c", DRIVERS / f"{driver}.c"]
        libraries = [f"-l{library}", *["-lavutil"] * (driver == "codec")]
        harness.run("gcc", "-O2", "-D_GNU_SOURCE", *sources, *libraries, "-o", program)
        env = {**os.environ, "OMP_NUM_THREADS": "1", **ENVIRONMENTS.get(name, {})}
        path.write_bytes(subprocess.check_output([program, *arguments], env=env))
    return path.read_bytes()


def mapping_of(line: str) -> Mapping:
    addresses, _, offset, _, _, path = line.split(None, 5)
    start, end = addresses.split("-")
    return Mapping(int(start, 16), int(end, 16), int(offset, 16), path)


def samples_in(data: bytes) -> Iterator[tuple[list[int], bytes, list[int]]]:
    """The registers, the stack and the slots and values of the true return addresses of each."""
    at = 0
    while at < len(data):
        *registers, words = struct.unpack_from(f"<{REGISTER_COUNT + 1}Q", data, at)
        start = at + 8 * (REGISTER_COUNT + 1)
        end = start + 8 * words
        (count,) = struct.unpack_from("<Q", data, end)
        yield registers, data[start:end], [*struct.unpack_from(f"<{count}Q", data, end + 8)]
        at = end + 8 * (count + 1)


def write_recording(path: Path, written: bytes) -> list[Truth]:
    """Puts the sampler's output in perf's format, and gives the true frames of each sample."""
    maps, samples = written.split(b"\n\n", 1)
    mappings = [mapping_of(line) for line in maps.decode().splitlines()]
    data = perf_data.PerfData(
        perf_data.Event(fields=perf_data.DWARF_FIELDS, register_mask=REGISTER_MASK, stack_size=8192)
    )
    data.exec(pid=1, name="driver")
    for each in mappings:
        data.map(1, each.path, each.start, each.end - each.start, each.offset)

    def place_of(address: int) -> Place:
        mapping = next(each for each in mappings if each.start <= address < each.end)
        return address - mapping.start + mapping.offset, mapping.path

    truths = []
    for registers, stack, callers in samples_in(samples):
        data.sample(pid=1, ip=registers[PC], registers=registers, stack=stack)
        frames = [place_of(address) for address in [registers[PC], *callers[1::2]]]
        dumped = 1 + sum(slot < registers[SP] + len(stack) for slot in callers[::2])
        truths.append(Truth(frames, dumped))
    data.write(path)
    return truths


def verdict(stack: stacks.Stack, truth: Truth) -> str:
    """`script` may show a return address less one."""
    found = stacks.places(stack)
    for (offset, path), (true_offset, true_path) in zip(found, truth.frames):
        if path != true_path or true_offset - offset not in (0, 1):
            return "wrong"
    if not stacks.is_whole(stack):
        return "too deep" if truth.dumped <= len(found) < len(truth.frames) else "truncated"
    return "true" if 0 < len(found) - len(truth.frames) <= OUTER_FRAMES else "wrong"


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("names", nargs="*", default=LIBRARIES, metavar="LIBRARY")
    options = parser.parse_args()
    harness.print_heading(
        "Library", "Whole and true", "True as far as the dump goes", "Truncated", "Wrong"
    )
    for name in options.names:
        recording = options.folder / "simd.data"
        truths = write_recording(recording, sampled(options.folder, name))
        found = stacks.read(options.unspool, recording).values()
        counts = collections.Counter(verdict(*pair) for pair in zip(found, truths, strict=True))
        shares = (f"{counts[each] / len(truths):.2%}" for each in VERDICTS)
        harness.print_row(name, *shares)


if __name__ == "__main__":
    main()
