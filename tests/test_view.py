"""Where `unspool view` puts its page, and how it starts a browser."""

import time

import pytest

from support.command import run

NO_DISPLAY = {"DISPLAY": "", "WAYLAND_DISPLAY": ""}
NAME = "-a b;$(touch x)'.data"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / NAME).write_text("app;main 1\n")
    return tmp_path.resolve()


def opener(folder, name, then=""):
    """A stand-in for a browser, which notes its arguments."""
    path = folder / name
    path.write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" >"$0.log"\n{then}\n')
    path.chmod(0o755)
    return path


def given_to(path):
    log = path.with_suffix(".log")
    deadline = time.monotonic() + 60
    while not (log.exists() and log.stat().st_size) and time.monotonic() < deadline:
        time.sleep(0.05)
    return log.read_text().splitlines()


def view(folder, *arguments, **env):
    return run("view", *arguments, "--", NAME, cwd=folder, env={**NO_DISPLAY, **env})


def test_with_no_browser_it_says_where_the_page_is(folder):
    text_browser = opener(folder, "xdg-open")
    result, page = view(folder, PATH=folder), folder / f"{NAME}.unspool.html"
    assert result.stdout == f"{page}\n" and f"open {page} in one" in result.stderr
    assert page.read_text() == run("export", "-f", "html", "--", NAME, cwd=folder).stdout
    assert not text_browser.with_suffix(".log").exists()


def test_the_page_is_one_argument_and_meets_no_shell(folder):
    desktop = opener(folder, "xdg-open")
    result = view(folder, PATH=folder, DISPLAY=":9")
    assert given_to(desktop) == [f"{folder}/{NAME}.unspool.html"]
    assert not result.stderr and not (folder / "x").exists()


def test_the_first_browser_that_starts_is_used(folder):
    good = opener(folder, "good")
    view(folder, "-o", "page.html", PATH=folder, BROWSER="missing:good --new %s --last")
    assert given_to(good) == ["--new", f"{folder}/page.html", "--last"]


def test_a_browser_that_stays_open_holds_nothing_up(folder):
    lasting = opener(folder, "lasting", 'while [ -e "$0" ]; do sleep 0.2; done')
    try:
        assert not view(folder, BROWSER=lasting).stderr
    finally:
        given_to(lasting)
        lasting.unlink()


@pytest.mark.parametrize("arguments", [["--no-open"], ["-o", "-"]])
def test_only_writing(folder, arguments):
    browser = opener(folder, "browser")
    result = view(folder, *arguments, BROWSER=browser)
    assert "html" in result.stdout and not result.stderr
    assert not browser.with_suffix(".log").exists()


def test_a_failure_leaves_no_page(tmp_path):
    assert not run("view", cwd=tmp_path, status=1).stdout
    assert not list(tmp_path.iterdir())
