"""Drives a headless browser as a user would: by mouse and keys.

It opens local files only, and can resolve no host name. chromium.py and firefox.py start one and
speak its protocol.
"""

import base64
import itertools
import json
import time

PATIENCE = 120
# Painting the window is most of a browser's work. Layout, input and canvases do not depend on it.
UNPAINTED = """{
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(":root, dialog, ::backdrop { opacity: 0 }");
  document.adoptedStyleSheets = [sheet];
}"""


class Browser:
    """A subclass has close(), resize(), evaluate(), visit(), and the calls that are used below."""

    def __init__(self):
        self.problems, self.requests = [], []
        self.numbers = itertools.count(1)

    def call(self, method, **parameters):
        number = next(self.numbers)
        self._send({"id": number, "method": method, "params": parameters})
        while (reply := self._receive()).get("id") != number:
            self._note(reply.get("method"), reply.get("params"))
        assert "error" not in reply, reply
        return reply["result"]

    def wait_for(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not self.evaluate(f"Boolean({condition})"):
            assert time.monotonic() < deadline and not self.problems, (condition, self.problems)
            time.sleep(0.05)

    def next_frame(self):
        self.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")

    def open(self, path, fragment=""):
        assert not self.problems
        self.requests = []
        # With a query of its own, a page loads anew, and yet needs no new process.
        query = f"?{next(self.numbers)}"
        self.visit(path.as_uri() + query + fragment)
        is_drawn = "document.body.className" if path.suffix == ".html" else "true"
        is_loaded = f"location.search == '{query}' && document.readyState == 'complete'"
        self.wait_for(f"{is_loaded} && {is_drawn}")
        self.next_frame()
        return self

    def skip_painting(self):
        self._preload(UNPAINTED)

    def back(self):
        self.evaluate("new Promise((done) => (onpopstate = () => done(), history.back()))")

    def each(self, selector, expression):
        """The value of an expression of `it` for each element that the selector finds."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{found}.map((it) => {expression})")

    def texts(self, selector):
        return self.each(selector, "it.textContent")

    def text(self, selector):
        (only,) = self.texts(selector)
        return only

    def is_shown(self, selector):
        return any(self.each(selector, "it.checkVisibility()"))

    def box(self, selector, text=""):
        """Where the first such element is that holds the text."""
        holds = f"it.textContent.includes({json.dumps(text)})"
        boxes = self.each(selector, f"{holds} && it.getBoundingClientRect().toJSON()")
        return next(box for box in boxes if box and box["width"])

    def middle(self, selector, text=""):
        box = self.box(selector, text)
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def hover(self, point):
        self._use_mouse([("move", point)])

    def click_at(self, point, button="left", holds_control=False):
        self._use_mouse([("down", point), ("up", point)], button, holds_control)

    def click(self, selector, text="", **how):
        self.click_at(self.middle(selector, text), **how)

    def drag(self, start, end):
        self._use_mouse([("down", start), ("move", end), ("up", end)])

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self._capture()["data"]))
