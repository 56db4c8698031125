"""Making pages of the viewer, and reading them as a user would."""

import json
import re
import shlex
import subprocess

from support import pages, perf_data as pd
from support.command import COMMAND, run

MS = 10**6
ROW = 20  # pixels, in the flame graph


def page_of(recording, *options):
    path = recording.with_name(recording.name + ".html")
    run("export", "-o", path, recording, *options)
    return path


def page_of_folded(folder, text):
    (folder / "stacks").write_text(text)
    return page_of(folder / "stacks")


def known_page(chain, folder):
    """100 samples, a millisecond apart and in this order, and 5 of another event."""
    data = pd.PerfData(pd.Event(), pd.Event("page-faults", config=2))
    data.exec(7, "app")
    at = data.map_program(chain, 7)
    data.fork(7, 7, tid=8)
    data.comm(7, "worker", tid=8)
    phases = [
        ("main outer middle leaf", 50, 7),
        ("main outer middle outer", 20, 7),
        ("main leaf", 10, 7),
        ("middle leaf", 20, 8),
    ]
    for stack, count, tid in phases:
        for _ in range(count):
            pages.add_samples(data, at, stack, 1, tid=tid, period=MS, time=data.now + MS)
    pages.add_samples(data, at, "main", 5, event=1, period=3)
    return page_of(data.write(folder / "known.data"), "--no-inline")


def in_flame(browser, part, depth):
    box = browser.box("#flame canvas")
    return box["x"] + part * box["width"], box["y"] + (depth + 0.5) * ROW


def frame_at(browser, part, depth, figure="#tooltip .figures b"):
    """The name and total share that pointing there shows."""
    browser.hover(in_flame(browser, part, depth))
    browser.next_frame()
    if browser.is_shown("#tooltip"):
        return browser.text("#tooltip .whole-name"), browser.texts(figure)[0]
    return None


def color_at(browser, part, depth):
    point = f"{part} * it.width, {depth * ROW + 3}, 1, 1"
    return browser.each("#flame canvas", f"[...it.getContext('2d').getImageData({point}).data]")[0]


def rows_of(browser, selector):
    browser.next_frame()
    return browser.each(selector, "[...it.children].map((cell) => cell.textContent)")


def functions(browser):
    """The self and total share of each, in the table's order."""
    return {row[5]: tuple(row[:2]) for row in rows_of(browser, "#functions .row")}


def section(browser, title):
    return {name: rest for name, *rest in rows_of(browser, f"[data-title='{title}'] .entry")}


def on_timeline(browser, part, track=None):
    ruler = browser.box("#ruler")
    y = browser.middle(".track", track)[1] if track else ruler["y"] + 5
    return ruler["x"] + part * ruler["width"], y


def tree_names(browser):
    browser.next_frame()
    return browser.texts("#tree .scoped")


def tracks(browser):
    """The name and note of each row of the timeline that is in sight, or nearly."""
    return [" ".join(cells).strip() for cells in rows_of(browser, ".track .label")]


def chips(browser):
    return browser.texts(".chip .name")


def search(browser, query):
    """Puts a query in the place of the last, and gives the share that it is said to match."""
    typed = f"it.focus(), it.value = {json.dumps(query)}, it.dispatchEvent(new Event('input'))"
    return browser.each("#search", f"({typed}, document.getElementById('matched').textContent)")[0]


def drawn_labels(browser):
    """What the flame graph writes, row by row. The theme is changed to have it drawn again."""
    browser.evaluate(
        """((canvas, original) => {
          window.drawn = {};
          canvas.fillText = function (text, x, y) {
            if (this.canvas.closest("#flame")) (drawn[Math.floor(y / 20)] ||= {})[x | 0] = text;
            original.call(this, text, x, y);
          };
        })(CanvasRenderingContext2D.prototype, CanvasRenderingContext2D.prototype.fillText)"""
    )
    browser.click("#theme")
    return browser.evaluate("Object.values(drawn).map(Object.values)")


def cut_off(browser, selector):
    """The texts of those that are hidden, clipped, or past the edge of the window."""
    is_whole = """((box) => box.width && it.scrollWidth <= it.clientWidth + 1 &&
      box.right <= Math.min(innerWidth,
        it.parentNode.closest(":not(#chips)").getBoundingClientRect().right) + 1
    )(it.getBoundingClientRect())"""
    found = browser.each(selector, f"[it.textContent, Boolean({is_whole})]")
    assert found, selector
    return [text for text, is_seen in found if not is_seen]


def offered_command(browser):
    asked = "document.getElementById('show-command').click(), command.close()"
    return browser.each("#command-text", f"({asked}, it.textContent)")[0]


def run_offered(browser, folder, shell="bash"):
    """What the command that the page offers gives, as JSON, when a shell runs it in that folder."""
    command = f'unspool() {{ {shlex.join(COMMAND)} "$@"; }}; {offered_command(browser)}'
    command += " --json --min-percent 0"
    result = subprocess.run([shell, "-c", command], cwd=folder, capture_output=True)
    assert result.returncode == 0, (command, result.stderr)
    return json.loads(result.stdout)


def shown_count(browser):
    return int(re.match(r"[\d,]+", browser.text("#summary"))[0].replace(",", ""))


def facts(browser):
    return dict(zip(browser.texts("#recording dt"), browser.texts("#recording dd")))
