"""Holds a thread still at the end of a varied chain of calls, and prints its frames as JSON.

Usage: held.py thread|fork|sleep|wait|hang DEPTH
"""

import asyncio
import ctypes
import json
import os
import sys
import threading
import time

MODE, DEPTH = sys.argv[1], int(sys.argv[2])
LIBC = ctypes.CDLL(None)


def report(thread):
    frame, frames = sys._current_frames()[thread], []
    while frame:
        code = frame.f_code
        name = getattr(code, "co_qualname", code.co_name)
        frames.append([name, code.co_filename, frame.f_lineno])
        frame = frame.f_back
    while frames[0][0] != "hold":
        del frames[0]
    print(json.dumps(frames), flush=True)


def spin():
    end = time.thread_time() + (600 if MODE == "wait" else 0.15)
    while time.thread_time() < end:
        pass


def nap():
    for _ in range(20):
        time.sleep(600 if MODE == "hang" else 0.01)


def hold(*_):
    return report(threading.get_ident()) or (nap() if MODE in ("sleep", "hang") else spin()) or 0


def through_c():
    compare = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(hold)
    LIBC.qsort((ctypes.c_int * 2)(), 2, 4, compare)


class Größe:
    def __init__(self):
        self.value = self.关数

    @property
    def 关数(self):
        return sorted([0], key=lambda _: through_c())


def generator():
    yield Größe()


def delegating():
    yield from generator()


async def inner_task():
    await asyncio.sleep(0)
    for _ in delegating():
        pass


async def outer_task():
    await inner_task()


def descend(depth):
    if depth:
        return descend(depth - 1)
    return asyncio.run(outer_task())


sys.setrecursionlimit(5000)
if MODE in ("thread", "hang"):
    idle = threading.Event()
    threading.Thread(target=descend, args=[DEPTH]).start()
    for _ in range(20):
        threading.Thread(target=idle.wait, daemon=True).start()
elif MODE == "fork" and os.fork():
    os.wait()
else:
    descend(DEPTH)
