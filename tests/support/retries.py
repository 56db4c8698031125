"""A pytest plugin that decides which failures deserve another try.

A stall of the machine can tip a share in a real recording, so a test that records may be tried
again. Nothing else may, and never a test in which a sanitizer spoke: a race that shows one time in
ten is a fault. If every failure may, pytest exits with MAY_RETRY, which scripts/run-tests acts on.
"""

import itertools
import os
import re
import sys
import tempfile
from pathlib import Path

import pytest

MAY_RETRY = os.EX_TEMPFAIL
RECORDERS = {("perf", "record"), ("unspool", "record"), ("unspool", "top")}
# The exit status keeps a report from passing for one of unspool's own.
SANITIZER_OPTIONS = {
    "ASAN_OPTIONS": "exitcode=99:allocator_may_return_null=1",
    "UBSAN_OPTIONS": "exitcode=99:halt_on_error=1:print_stacktrace=1:print_summary=1",
    "TSAN_OPTIONS": "exitcode=99:halt_on_error=1",
}
SANITIZER_REPORT = re.compile(r"(ERROR|SUMMARY): \w+Sanitizer|: runtime error: ")


def starts_recorder(arguments):
    """Whether a command has a recorder in it, also behind a wrapper or in a shell's script."""
    words = arguments if isinstance(arguments, (list, tuple)) else [arguments]
    words = [os.path.basename(part) for word in words for part in os.fsdecode(word).split()]
    return not RECORDERS.isdisjoint(itertools.pairwise(words))


class Retries:
    def __init__(self):
        self.recorders_started = 0
        self.recording_fixtures = set()
        self.verdicts = []  # For each failure, whether it may be tried again.
        # Reports go to files, so that they are seen whatever a test does with a command's output
        # and status. Some tests run commands as another user.
        self.reports = tempfile.TemporaryDirectory(prefix="unspool-sanitizers-")
        os.chmod(self.reports.name, 0o1733)
        for name, options in SANITIZER_OPTIONS.items():
            os.environ[name] = f"{options}:log_path={self.reports.name}/report"
        sys.addaudithook(self.watch_commands)

    def watch_commands(self, event, details):
        if event == "subprocess.Popen" and starts_recorder(details[1]):
            self.recorders_started += 1

    def take_sanitizer_reports(self):
        texts = []
        for path in Path(self.reports.name).iterdir():
            texts.append(path.read_text(errors="replace"))
            path.unlink()
        return "".join(filter(SANITIZER_REPORT.search, texts))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef):
        before = self.recorders_started
        yield
        if self.recorders_started > before:
            self.recording_fixtures.add(fixturedef)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_setup(self):
        self.recorders_started = 0
        yield

    def has_recorded(self, item):
        """A fixture that several tests share records only once, but for all of them."""
        used = getattr(item, "_request", None) and item._request._fixture_defs.values()
        return self.recorders_started or not self.recording_fixtures.isdisjoint(used or [])

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item):
        report = (yield).get_result()
        if self.has_recorded(item):
            item.add_marker("recording")
        if found := self.take_sanitizer_reports():
            report.outcome, report.longrepr = "failed", f"{found}\n{report.longreprtext}"
        is_clean = not SANITIZER_REPORT.search(report.longreprtext + report.capstderr)
        # The report carries this from a worker to the process that sums up.
        report.may_retry = is_clean and item.get_closest_marker("recording") is not None

    def pytest_runtest_logreport(self, report):
        if report.failed:
            self.verdicts.append(getattr(report, "may_retry", False))

    pytest_collectreport = pytest_runtest_logreport

    def pytest_sessionfinish(self, session, exitstatus):
        if exitstatus == pytest.ExitCode.TESTS_FAILED and set(self.verdicts) == {True}:
            session.exitstatus = MAY_RETRY


def pytest_configure(config):
    config.addinivalue_line("markers", "recording: judges a real recording, so may be tried again")
    config.pluginmanager.register(Retries())
