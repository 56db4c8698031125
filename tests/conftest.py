"""Keeps the tests apart from the settings and caches of whoever runs them."""

import os
import tempfile

import pytest

pytest.register_assert_rewrite("support")

from support import pages, programs, recorder  # noqa: E402
from support.chromium import Chromium  # noqa: E402
from support.command import ROOT  # noqa: E402
from support.firefox import Firefox  # noqa: E402

for name in ["DEBUGINFOD_URLS", "SYSROOT", "NO_COLOR", "COLUMNS", "PERF_BUILDID_DIR", "BROWSER"]:
    os.environ.pop(name, None)
# unspool caches the kernel's symbols, and libdebuginfod its downloads.
CACHE = tempfile.TemporaryDirectory(prefix="unspool-cache-")
os.environ["XDG_CACHE_HOME"] = CACHE.name
# Go's would follow it, and then have its runtime compiled anew for every run.
os.environ["GOCACHE"] = str(ROOT / "build/go-cache")
# scripts/setup-consumers puts samply and py-spy there.
os.environ["PATH"] += f":{ROOT}/build/consumers/conda/bin"


def pytest_addoption(pluginmanager):
    pluginmanager.import_plugin("support.skips")


def pytest_configure(config):
    config.pluginmanager.import_plugin("support.retries")


@pytest.fixture(scope="session")
def chain(tmp_path_factory):
    """A program for synthetic recordings to map. Its `main` calls `outer`, `middle` and `leaf`."""
    return programs.build(tmp_path_factory.mktemp("chain"), "chain.c", "-O2", "-g")


@pytest.fixture(scope="session")
def chain_recording(chain):
    """A real recording of that program, with DWARF stacks of its user side."""
    return programs.record(chain.parent, chain)


@pytest.fixture(params=["bpf", "perf"])
def sampler(request):
    """The options that make `unspool record` use each of its samplers."""
    return recorder.options_for(request.param)


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    with pages.started_browser(Chromium, tmp_path_factory.mktemp("chromium")) as started:
        started.prefer(reduced_motion="reduce", color_scheme="light")
        yield started


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    with pages.started_browser(Firefox, tmp_path_factory.mktemp("firefox")) as started:
        yield started


@pytest.fixture(params=["chromium", "firefox"])
def browser(request):
    """Each browser in turn. It starts once for a file, which costs more than many tests do."""
    with pages.watched(request.getfixturevalue(request.param)) as started:
        yield started


@pytest.fixture
def one_browser(chromium):
    """For a test of what is in a page, rather than of how a browser shows it."""
    with pages.watched(chromium):
        yield chromium
