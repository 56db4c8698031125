"""unspool top, in a terminal and without one; and Ctrl-C, which takes a terminal."""

import contextlib
import fcntl
import os
import pty
import re
import select
import signal
import struct
import termios

import pytest

from support import programs, recorder
from support.command import folded, run, run_json, share

FOR_EVER = 600_000
SAMPLING = ["-e", "cpu-clock:u"]
LEAVE_SCREEN = "\x1b[?1049l"


@pytest.fixture(autouse=True)
def need_events():
    recorder.need_events()


class Terminal:
    def __init__(self):
        self.outside, self.inside = pty.openpty()
        self.resize(12, 60)
        self.shown = ""

    def resize(self, rows, columns):
        fcntl.ioctl(self.outside, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.outside, keys.encode())

    def read(self):
        while select.select([self.outside], [], [], 0)[0]:
            self.shown += os.read(self.outside, 65536).decode(errors="replace")
        return self.shown

    def page(self):
        """The lines of the last one that was painted whole."""
        pages = re.findall(r"\x1b\[H(.*?space (?:pause|resume))", self.read(), re.S)
        return re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", pages[-1] if pages else "").splitlines()

    def wait_for(self, pattern):
        def matching_page():
            page = self.page()
            return re.search(pattern, "\n".join(page)) and page

        return recorder.wait_until(matching_page)


@contextlib.contextmanager
def in_terminal(*arguments):
    terminal = Terminal()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal.inside)
    terminal.modes = termios.tcgetattr(terminal.inside)
    with recorder.start(
        *arguments,
        **streams,
        env={**os.environ, "TERM": "xterm"},
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    ) as process:
        yield terminal, process
    os.close(terminal.inside)
    os.close(terminal.outside)


def assert_restored(terminal):
    assert LEAVE_SCREEN in terminal.read()
    assert termios.tcgetattr(terminal.inside) == terminal.modes


def test_the_table_fits_and_follows_the_keys(chain):
    with in_terminal("top", *SAMPLING, "--delay", 0.2, chain, FOR_EVER) as (terminal, process):
        page = terminal.wait_for(r"Module\n *(9\d|100)\.\d\d%.* step +chain")
        assert len(page) <= 12 and max(map(len, page)) <= 60
        terminal.resize(6, 36)  # too narrow for all of the heading
        terminal.wait_for(r"\A(.{0,36}\n){1,5}q quit")
        terminal.resize(30, 100)
        terminal.type("t")
        terminal.wait_for(r"main.*\n.*outer.*\n.*middle.*\n.*leaf")
        terminal.type("ss")
        terminal.wait_for(r"Command\n *100.00% .* chain\n")
        terminal.type(" ")
        terminal.wait_for("space resume")
        terminal.type("q")
        assert process.wait(60) == 0
        assert_restored(terminal)


def test_old_samples_leave_the_window(tmp_path, chain):
    second = programs.build(tmp_path, "chain.c", "-O2", "-Dleaf=afterwards")
    script = f"{chain} {FOR_EVER} & echo $! >{tmp_path}/pid; wait; {second} {FOR_EVER}"
    arguments = ["top", *SAMPLING, "--delay", 0.2, "--window", 0.4, "sh", "-c", script]
    with in_terminal(*arguments) as (terminal, _):
        terminal.wait_for(r" step ")
        os.kill(int((tmp_path / "pid").read_text()), signal.SIGKILL)
        terminal.wait_for(r"(?s)\A(?!.* step ).* afterwards ")


def test_ctrl_c_restores_the_terminal_and_leaves_the_last_report(chain):
    with recorder.started(chain, FOR_EVER) as target:
        with in_terminal("top", *SAMPLING, "--delay", 0.2, "-p", target.pid) as (terminal, process):
            terminal.wait_for(" step ")
            terminal.type("\x03")
            assert process.wait(60) == 0
            assert_restored(terminal)
            assert "step" in terminal.read().split(LEAVE_SCREEN)[-1]
        assert target.poll() is None


def test_ctrl_c_finishes_a_recording_and_reaches_the_command_once(tmp_path, chain):
    path = tmp_path / "perf.data"
    script = f"trap 'echo caught; sleep 0.2; exit 7' INT; {chain} {FOR_EVER}"
    with in_terminal("record", *SAMPLING, "-o", path, "sh", "-c", script) as (terminal, process):
        recorder.wait_until(lambda: "leaf" in run("export", "-ffolded", path, status=None).stdout)
        terminal.type("\x03")
        assert process.wait(60) == 7 and terminal.read().count("caught") == 1
    assert not run_json("info", path)["damaged"] and share(folded(path), "middle;leaf") > 0.8


def test_without_a_terminal_reports_follow_each_other(chain):
    result = run("top", *SAMPLING, "--delay", 0.2, "--sort", "comm,symbol", chain, 500)
    output = result.stdout
    assert not result.stderr
    assert "\x1b" not in output and output.count("cpu-clock:u: ") >= 2
    assert re.search(r"(9\d|100)\.\d\d% .* chain +step\n", output)


def test_a_key_that_it_cannot_sort_by(tmp_path):
    result = run("top", "--sort", "srcline", "touch", tmp_path / "ran", status=2)
    assert "not 'srcline'" in result.stderr and not (tmp_path / "ran").exists()
