"""Runs inside gdb, for stepping.py: takes a sample at every instruction of the step_in_ functions.

The callers of such a function are gdb's answer. Below it the truth is what the program did: a list
of the calls that it has made and not yet returned from.
"""

import json
import os

import gdb

JOB = json.loads(os.environ["STEPPING_JOB"])
WORD = JOB["word"]
PAGE = 4096
DUMP_SIZE = 8192
ADDRESS_BITS = 2**48 - 1


def execute(command):
    return gdb.execute(command, to_string=True)


def register(name):
    return int(gdb.newest_frame().read_register(name)) % 2 ** (8 * WORD) if name else 0


def memory(address, size):
    return bytes(gdb.selected_inferior().read_memory(address, size)) if size else b""


def stack_above(sp):
    """As a kernel copies it: up to the first page that cannot be read."""
    stack = b""
    try:
        while len(stack) < DUMP_SIZE:
            stack += memory(sp + len(stack), PAGE - (sp + len(stack)) % PAGE)
    except gdb.MemoryError:
        pass
    return stack


def backtrace():
    frame, found = gdb.newest_frame(), []
    while frame:
        if frame.type() in (gdb.NORMAL_FRAME, gdb.SIGTRAMP_FRAME):
            found.append(frame.pc())
        frame = frame.older()
    return found


def return_address(sp):
    if JOB["link"]:
        return register(JOB["link"]) & ADDRESS_BITS & ~1
    return int.from_bytes(memory(sp, WORD), "little")


def is_call(address, returns_to):
    """Whether the instruction ends where a return address points."""
    if not 0 < returns_to - address < 8:
        return False
    instruction = gdb.newest_frame().architecture().disassemble(address)[0]
    return address + instruction["length"] == returns_to


def step_through(outer):
    """`outer` has the frames above the function's caller."""
    pc, sp = register("pc"), register("sp")
    first_sp, above, calls = sp, stack_above(sp), [(return_address(sp), sp)]
    while calls:
        yield {
            "registers": [register(each) for each in JOB["registers"]],
            "stack": (memory(sp, first_sp - sp) + above).hex(),
            "truth": [pc, *(address for address, _ in reversed(calls)), *outer],
        }
        execute("stepi")
        last_pc, last_sp, pc, sp = pc, sp, register("pc"), register("sp")
        back = return_address(sp)
        if pc == calls[-1][0] and sp >= calls[-1][1]:
            calls.pop()
        elif pc != back and sp == last_sp - (0 if JOB["link"] else WORD) and is_call(last_pc, back):
            calls.append((back, sp))


def take_samples():
    execute("continue")
    yield from step_through(backtrace()[2:])
    for _ in ["SIGUSR1", "SIGUSR2"]:
        execute("continue")
        interrupted = backtrace()  # gdb does not get through every kind of signal frame
        execute("continue")
        yield from step_through([backtrace()[2], *interrupted])
    execute("continue")
    yield from step_through(backtrace()[2:])


for setting in [
    "trust-readonly-sections",
    "backtrace past-main",
    "backtrace past-entry",
    "suppress-cli-notifications",
]:
    execute(f"set {setting} on")
execute(f"target remote {JOB['socket']}")
for where in ["main", "handler", "thread"]:
    execute(f"break *step_in_{where}")
samples = list(take_samples())
with open(JOB["output"], "w") as output:
    json.dump(samples, output)
execute("kill")
