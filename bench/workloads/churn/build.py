"""Builds and runs programs for ever, each of them new. It takes the given share of a core."""

import itertools
import os
import subprocess
import sys
import time

FUNCTIONS = 40
FUNCTION = """
__attribute__((noinline)) double step_{name}(double x)
{{
    for (int i = 0; i < 300000; i++)
        x = x * 0.5 + (i % {divisor} ? sqrt(i) : 1);
    return x;
}}
"""


def source_of(number: int) -> str:
    names = [f"{number}_{i}" for i in range(FUNCTIONS)]
    functions = (FUNCTION.format(name=name, divisor=i + 2) for i, name in enumerate(names))
    calls = "".join(f"x = step_{name}(x);" for name in names)
    main = f"int main(void) {{ double x = 1; {calls} return x < 0; }}"
    return "#include <math.h>\n" + "".join(functions) + main


share, start = float(sys.argv[1]), time.monotonic()
for number in itertools.count():
    step = f"cc -O2 -g -xc - -o job{number} -lm && ./job{number} && rm job{number}"
    subprocess.run(step, shell=True, input=source_of(number), text=True, check=True)
    time.sleep(max(0, sum(os.times()[:4]) / share - (time.monotonic() - start)))
