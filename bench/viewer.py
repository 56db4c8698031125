"""How long headless Chromium takes to open, and to zoom, a page of a million samples or more."""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import harness
from support.chromium import Chromium

LEAST_SAMPLES = 1_000_000
# From the start of an input event to the end of the first frame that shows its result.
WATCH = """
for (const kind of ["click", "keydown", "input", "pointerup"])
  addEventListener(kind, ({timeStamp}) => {
    window.shown = new Promise((done) =>
      requestAnimationFrame(() => setTimeout(() => done(performance.now() - timeStamp))));
  }, true);
"""


def time_steps(page: Chromium, path: Path) -> dict[str, float]:
    """In milliseconds. Opening counts from the start of loading to the first whole frame."""
    times = {"open": page.open(path).evaluate("performance.now()")}
    page.evaluate(WATCH)
    flame, ruler = page.box("#flame"), page.box("#ruler")
    thirds = [(ruler["x"] + ruler["width"] * part / 3, ruler["y"] + 5) for part in (1, 2)]
    steps: dict[str, Callable[[], object]] = {
        "zoom": lambda: page.click_at((flame["x"] + 5, flame["y"] + 150)),
        "zoom out": lambda: page.press("Escape"),
        "invert": lambda: page.press("i"),
        "choose a range": lambda: page.drag(*thirds),
        "search": lambda: page.press("/", "m"),
    }
    for name, step in steps.items():
        time.sleep(0.4)  # for the last one's animation
        step()
        times[name] = page.evaluate("window.shown")
    assert not page.problems, page.problems
    return times


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("recordings", nargs="*", type=Path, help="to use instead of a new one")
    options = parser.parse_args()
    if not Chromium.find():
        sys.exit("chromium is not installed")
    folder = harness.made_folder(options.folder / "viewer")
    recordings = options.recordings or [harness.workload(folder, "pointers", seconds=28)]
    path = folder / "page.html"
    writing = harness.cost_of([options.unspool, "export", "-o", path, *recordings])
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as settings:
        page = Chromium(settings, 1600, 900)
        try:
            runs = [time_steps(page, path) for _ in range(options.runs)]
            summary = page.open(path).text("#summary")
        finally:
            page.close()
    print(f"{summary}: {path.stat().st_size / 1e6:.1f} MB, written in {writing.seconds:.2f} s")
    if int(summary.split()[0].replace(",", "")) < LEAST_SAMPLES:
        print("That is under a million samples.")
    harness.print_heading("Step", "Median ms", "Slowest ms")
    for step in runs[0]:
        times = [run[step] for run in runs]
        harness.print_row(step, round(statistics.median(times)), round(max(times)))


if __name__ == "__main__":
    main()
