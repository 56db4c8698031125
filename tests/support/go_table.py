"""A tiny x86-64 program with a Go function table, in the layout of any release.

`main.outer` has `main.inner` inlined into its second half, and `runtime.goexit` follows it. Real Go
programs are too large for a fuzzer to start from.
"""

from support.programs import tool

MAGICS = {2: 0xFFFFFFFB, 16: 0xFFFFFFFA, 18: 0xFFFFFFF0, 20: 0xFFFFFFF1}
FUNCTION_SIZE = 16


def program(*runs):
    """A value for each run of code, as (value, length). Changes are zigzag numbers from -1 on."""
    changes = [value - before for (value, _), (before, _) in zip(runs, [(-1, 0), *runs])]
    pairs = [f"{c << 1 ^ c >> 31}, {length}" for c, (_, length) in zip(changes, runs)]
    return f".uleb128 {', '.join(pairs)}, 0"


def header(minor):
    words = ["2"]
    if minor >= 16:
        words += ["1", *(["outer"] if minor >= 18 else [])]
        words += [f"{part} - table" for part in "names units files programs functions".split()]
    return f"table: .long {MAGICS[minor]}; .byte 0, 0, 1, 8; .quad {', '.join(words)}"


def start(minor, label):
    return f".long {label} - outer" if minor >= 18 else f".quad {label}"


def index(minor):
    field, base = ".long" if minor >= 18 else ".quad", "functions" if minor >= 16 else "table"
    rows = [f"{start(minor, f)}; {field} {f}_entry - {base}" for f in ["outer", "goexit"]]
    return "; ".join(["functions:", *rows, start(minor, "end"), ".long units - table"])


def function(minor, label, lines, has_tree):
    names, programs = ("names", "programs") if minor >= 16 else ("table", "table")
    text = f".balign 8; {label}_entry: {start(minor, label)}; .long {label}_name - {names}, 0, 0"
    text += f"; .long sizes - {programs}, file_numbers - {programs}, {lines} - {programs}"
    if minor < 16:
        return text + ", 0, 0"
    text += f", {3 * has_tree}, 0{', 10' if minor >= 20 else ''}"
    text += f"; .byte 0, {int(label == 'goexit' and minor >= 18)}, 0, {4 * has_tree}"
    if not has_tree:
        return text
    data = ".long -1, -1, -1, tree - trees" if minor >= 18 else ".balign 8; .quad 0, 0, 0, tree"
    return f"{text}; .long 0, 0, inlined - programs; {data}"


def source(minor):
    call = ".long 0" if minor >= 20 else ".short -1, 0; .long 0, 11"
    return f"""
        .text; .globl outer
        outer: .fill {FUNCTION_SIZE}, 1, 0x90; goexit: .fill {FUNCTION_SIZE}, 1, 0x90; end:
        .section .gopclntab, "a"; .balign 8
        {header(minor)}
        {index(minor) if minor < 16 else ""}
        names: .byte 0
        outer_name: .asciz "main.outer"; inner_name: .asciz "main.inner"
        goexit_name: .asciz "runtime.goexit"
        .balign 4; units: .long 2, file - {"files" if minor >= 16 else "table"}
        files: file: .asciz "/src/main.go"
        programs: .byte 0
        sizes: {program((0, 4), (24, 12))}
        file_numbers: {program((1, 16))}
        outer_lines: {program((10, 4), (11, 4), (5, 8))}
        goexit_lines: {program((30, 16))}
        inlined: {program((-1, 8), (0, 8))}
        .balign 8; {index(minor) if minor >= 16 else ""}
        {function(minor, "outer", "outer_lines", True)}
        {function(minor, "goexit", "goexit_lines", False)}
        .section .rodata; trees: .long 0
        tree: {call}; .long inner_name - names, 4, 0
        .data; .balign 8
        module: .quad table, names; .fill 20, 8, 0; .quad outer; .fill 15, 8, 0; .quad trees
        .fill 8, 8, 0
    """


def build(folder, minor):
    """Gives the program's path. Its code starts at 0x401000, and it has no symbols."""
    (folder / "table.s").write_text(source(minor))
    link = ["-fuse-ld=lld", "-Wl,-s,-N,-e,outer,-Ttext=0x401000"]
    options = ["--target=x86_64-linux-gnu", "-nostdlib", "-static", *link]
    tool("clang", *options, "table.s", "-o", "program", cwd=folder)
    return folder / "program"
