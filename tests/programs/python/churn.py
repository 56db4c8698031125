"""Makes functions and frees them, so that each has the address of the one before. The function
called even_N is in a file of that name, and calls only `even`. Likewise for `odd`."""

import time


def even():
    sum(range(20_000))


def odd():
    sum(range(20_000))


end = time.thread_time() + 0.5
number = 10_000
while time.thread_time() < end:
    number += 1
    callee = "odd" if number % 2 else "even"
    name = f"{callee:_<5}{number}"
    scope = {"callee": globals()[callee]}
    exec(compile(f"def {name}(): callee()", name, "exec"), scope)
    scope[name]()
    scope.clear()
