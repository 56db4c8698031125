"""For each number that it reads, it spins below a chain of new functions, and prints the number."""

import sys
import time
import types

DEPTH = 400


def link(rest):
    if rest:
        return rest.pop()(rest)
    end = time.process_time() + 0.003
    while time.process_time() < end:
        sum(range(5000))


def renamed(name):
    names = {"co_name": name, **({"co_qualname": name} if sys.version_info >= (3, 11) else {})}
    return types.FunctionType(link.__code__.replace(**names), globals())


chains = []  # They stay, so that a recorder that is behind can read them.
for line in sys.stdin:
    chains.append([renamed(f"link_{int(line)}_{i}") for i in reversed(range(DEPTH))])
    link(chains[-1].copy())
    print(int(line), flush=True)
