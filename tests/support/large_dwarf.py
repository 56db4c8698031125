"""A library with any amount of debug information, of which each function needs only a little."""

from .programs import tool

ABBREVIATIONS = """
    .section .debug_abbrev
    .byte 1, 0x11, 1,  0x11, 0x01, 0x12, 0x0b, 0, 0              # unit: low_pc, high_pc
    .byte 2, 0x2e, 1,  0x11, 0x01, 0x12, 0x0b, 0, 0              # function: the same
    .byte 3, 0x1d, 0,  0x11, 0x01, 0x12, 0x0b, 0x03, 0x08, 0, 0  # inlined call: and a name
    .byte 4, 0x34, 0,  0x1c, 0x04, 0, 0                          # variable: a block
    .byte 0
"""

UNIT = """
    .text
    .type f{n}, @function
f{n}: .zero 16
    .size f{n}, 16
    .section .debug_info
unit{n}: .long 2f - 1f
1:  .short 4; .long 0; .byte 8
    .byte 1; .quad f{n}; .byte 16
    .byte 2; .quad f{n}; .byte 16
    .byte 3; .quad f{n}; .byte 8; .asciz "inlined{n}"
    .byte 0
    .byte 4; .long {size}; .zero {size}
    .byte 0
2:
"""

ARANGES = """
    .section .debug_aranges
    .long 44; .short 2; .long unit{n}; .byte 8, 0; .long 0
    .quad f{n}, 16, 0, 0
"""


def build(folder, units, unit_size, has_aranges):
    """The first half of each function fN is a call of inlinedN. `outside` is in no unit."""
    template = UNIT + (ARANGES if has_aranges else "")
    text = "".join(template.format(n=n, size=unit_size) for n in range(units))
    (folder / "large.s").write_text(f"{ABBREVIATIONS}{text}.text\noutside: .zero 16\n")
    tool("cc", "-shared", "-nostdlib", "large.s", "-o", "large.so", cwd=folder)
    return folder / "large.so"
