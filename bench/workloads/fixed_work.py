"""A Python job that does the same work however long it takes, and prints its own time.

usage: fixed_work.py ROUNDS
"""

import json
import re
import sys
import time
import zlib


def nested(depth: int) -> int:
    """sorted() calls back into Python, so each level adds to the C stack too."""
    return sorted([depth - 1], key=nested)[0] if depth else sum(n * n for n in range(4000))


def one_round(seed: int) -> None:
    rows = [{"id": n, "name": f"row {n * seed}", "tags": [n % 7, n % 11]} for n in range(400)]
    text = json.dumps(rows)
    re.findall(r"row \d*7\b", text)
    zlib.decompress(zlib.compress(text.encode()))
    sorted(json.loads(text), key=lambda row: str(row["name"]))
    nested(seed % 20)


start = time.perf_counter()
for number in range(int(sys.argv[1])):
    one_round(number)
print(time.perf_counter() - start)
