"""Running the command under test. $UNSPOOL names it, and $UNSPOOL_RUNNER an emulator for it."""

import collections
import functools
import json
import os
import resource
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
UNSPOOL = Path(os.environ.get("UNSPOOL", ROOT / "build/unspool")).resolve()
BUILD = UNSPOOL.parent
RUNNER = shlex.split(os.environ.get("UNSPOOL_RUNNER", ""))
COMMAND = [*RUNNER, str(UNSPOOL)]
CORPUS = ROOT.parent / "shared/corpus"


@functools.cache
def sanitizer_flags():
    """What a program needs to link with this build of the library; nothing for a plain one."""
    symbols = subprocess.run(["nm", UNSPOOL], capture_output=True, text=True, check=True).stdout
    marks = {"__asan_init": "-fsanitize=address,undefined", "__tsan_init": "-fsanitize=thread"}
    return tuple(flag for mark, flag in marks.items() if mark in symbols)


def limiter():
    """What keeps a plain build to 10 s of CPU time and 2 GB."""

    def set_limits():
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
        resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))

    return None if RUNNER or sanitizer_flags() else set_limits


def run(*arguments, status=0, env=None, text=True, timeout=120, **options):
    """Runs unspool, and checks its exit status unless that is None. `env` adds to ours."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("stdout", subprocess.PIPE)
    options.setdefault("stderr", subprocess.PIPE)
    result = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
        timeout=timeout,
        **({"encoding": "utf-8", "errors": "surrogateescape"} if text else {}),
        **options,
    )
    assert status is None or result.returncode == status, result.stderr
    return result


def run_json(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options).stdout)


def parse_folded(text, may_be_empty=False):
    """Refuses an empty text, since whatever is claimed of all its stacks would hold."""
    assert text or may_be_empty, "there are no stacks"
    stacks = collections.Counter()
    for line in text.splitlines():
        stack, weight = line.rsplit(" ", 1)
        stacks[stack] += int(weight)
    return stacks


def folded(*arguments, weight="samples", may_be_empty=False, **options):
    """The weight of each folded stack."""
    result = run("export", "-f", "folded", "--weight", weight, *arguments, **options)
    return parse_folded(result.stdout, may_be_empty)


def share(stacks, wanted):
    """The part of the weight whose stack passes the test `wanted`, or holds that text."""
    passes = wanted if callable(wanted) else lambda stack: wanted in stack
    return sum(weight for stack, weight in stacks.items() if passes(stack)) / sum(stacks.values())


def corpus(path):
    """A path among other people's recordings, which are not part of the project."""
    if not (CORPUS / path).exists():
        pytest.skip(f"there is no ../shared/corpus/{path if CORPUS.exists() else ''}")
    return CORPUS / path


def corpus_names(folder, pattern):
    """Parameters for a test of each such recording; one that skips if there are none."""
    paths = sorted((CORPUS / folder).glob(pattern))
    return [f"{folder}/{path.name}" for path in paths] or [f"{folder}/{pattern}"]
