"""Samples whose chain was seen before take a short cut, which must not show in any result."""

import collections
import random

import pytest

from support.command import folded, run_json
from support.pmclog import Log

SAMPLES = 80_000  # the short cut starts after some 33,000


@pytest.fixture(scope="module")
def log_and_truth(tmp_path_factory):
    """The same few chains come from two processes, while what is mapped there changes."""
    log, chance, truth = Log(), random.Random(1), collections.Counter()
    log.allocate(1, event=1, rate=10)
    log.allocate(2, event=2, rate=7)
    for pid in (7, 8):
        log.process(pid, f"p{pid}")
    for number in range(SAMPLES):
        if number % 15_000 == 0:
            library = f"lib{number}"
            log.map(7, 0x1000, f"/gone/{library}")
        pid, pmc, cpu = chance.choice([7, 8]), chance.choice([1, 2]), chance.randrange(3)
        chain = chance.choices([0x1010, 0x1020], k=chance.randrange(1, 5))
        log.sample(pid, chain, pmc=pmc, cpu=cpu)
        names = [
            f"[{library}]+{at - 0x1000:#x}" if pid == 7 else f"[unknown]+{at:#x}" for at in chain
        ]
        truth[pmc, cpu, ";".join([f"p{pid}", *reversed(names)])] += 1
    return log.write(tmp_path_factory.mktemp("repeats") / "log.pmc"), truth


@pytest.mark.parametrize("jobs, weight, each", [(1, "period", 7), (3, "samples", 1)])
def test_stacks(log_and_truth, jobs, weight, each):
    path, truth = log_and_truth
    expected = collections.Counter()
    for (pmc, _, stack), count in truth.items():
        expected[stack] += count * each * (pmc == 2)
    assert folded(path, "--event", "tsc-0x2", "-j", jobs, weight=weight) == expected


def test_events_and_cpus(log_and_truth):
    path, truth = log_and_truth
    expected = collections.Counter()
    for (pmc, cpu, _), count in truth.items():
        expected[f"tsc-{pmc:#x}", cpu] += count
    rows = run_json("report", "--sort", "cpu", path)["rows"]
    assert {(row["event"], row["cpu"]): row["self_samples"] for row in rows} == expected


def test_filter_by_module(log_and_truth):
    path, truth = log_and_truth
    expected = sum(n for (pmc, _, stack), n in truth.items() if pmc == 1 and "lib60000" in stack)
    assert sum(folded(path, "--dso", "lib60000").values()) == expected > 0


def test_chains_of_one_hash_stay_apart(tmp_path):
    """The hash turns its sum by 11 bits for each address. One chain outgrows a slot's count."""
    log, truth = Log(), collections.Counter()
    log.allocate(1, event=1, rate=1)
    log.process(7, "p")
    for number in range(120_000):
        step = 0 if number % 20 else number % 3 + 1
        chain = [0x1000 + step, 0x9000 - (step << 11)]
        log.sample(7, chain, pmc=1)
        truth[f"p;[unknown]+{chain[1]:#x};[unknown]+{chain[0]:#x}"] += 1
    assert folded(log.write(tmp_path / "log.pmc")) == truth
