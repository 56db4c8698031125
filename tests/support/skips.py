"""A pytest plugin for tests that lack a tool.

Under `make test` they skip. `make test-all` has installed the tools, so there they fail: a skip
would hide that the set-up has fallen behind the tests. CI runs one target after the other, and
--passed keeps the second from repeating the first.
"""

import collections
from pathlib import Path

import pytest

from support.programs import HINT


def pytest_addoption(parser):
    parser.addoption(
        "--fail-if-missing",
        action="store_true",
        help="fail the tests that lack something that `make test-all` installs",
    )
    parser.addoption(
        "--passed",
        type=Path,
        metavar="FILE",
        help="leave out the tests that FILE lists, and add those that pass",
    )


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if report.skipped and HINT in str(call.excinfo.value) and item.config.option.fail_if_missing:
        report.outcome = "failed"
        report.longrepr = f"{call.excinfo.value}, or should have: see scripts/packages"


def pytest_terminal_summary(terminalreporter):
    """Has a line for each reason, where pytest's -rs has one for each place, and so hundreds."""
    reasons = collections.Counter(
        report.longrepr[2].removeprefix("Skipped: ")
        for report in terminalreporter.stats.get("skipped", [])
    )
    if reasons:
        terminalreporter.section("skipped")
    for reason, count in reasons.most_common():
        terminalreporter.line(f"{count:5} {reason}")


class Passed:
    def __init__(self, path):
        self.path = path
        self.tests = set(path.read_text().splitlines()) if path.exists() else set()

    def pytest_collection_modifyitems(self, config, items):
        config.hook.pytest_deselected(items=[item for item in items if item.nodeid in self.tests])
        items[:] = [item for item in items if item.nodeid not in self.tests]

    def pytest_runtest_logreport(self, report):
        if not report.passed:
            self.tests.discard(report.nodeid)
        elif report.when == "call":
            self.tests.add(report.nodeid)

    def pytest_sessionfinish(self, session):
        if not hasattr(session.config, "workerinput"):  # A worker has seen only its own share.
            self.path.write_text("".join(f"{test}\n" for test in sorted(self.tests)))


def pytest_configure(config):
    if config.option.passed:
        config.pluginmanager.register(Passed(config.option.passed))
