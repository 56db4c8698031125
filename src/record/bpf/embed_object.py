"""Writes the compiled BPF program as an array of C. Usage: embed.py PROGRAM OUTPUT"""

import sys
from pathlib import Path

numbers = ",".join(map(str, Path(sys.argv[1]).read_bytes()))
Path(sys.argv[2]).write_text(
    '#include "record/bpf/load.h"\n'
    f"static const _Alignas(8) uint8_t object[] = {{{numbers}}};\n"
    "const struct bytes program_object = { object, sizeof object };\n"
)
