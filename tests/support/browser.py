"""Drives headless Chromium over its debugging pipe, as a user would: by mouse and keys.

It opens local files only, and can resolve no host name. $CHROMIUM names the program.
"""

import base64
import json
import os
import select
import shutil
import subprocess
import time

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --disable-default-apps --disable-extensions
--disable-dev-shm-usage --no-proxy-server --remote-debugging-pipe""".split()
PATIENCE = 120
CTRL = 2
KEY_CODES = {"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27}


def find_chromium():
    names = [os.environ.get("CHROMIUM", "chromium"), "google-chrome"]
    return next(filter(None, map(shutil.which, names)), None)


class Browser:
    def __init__(self, folder, width=1280, height=800):
        commands, self.commands = os.pipe()
        self.replies, replies = os.pipe()
        flags = [*FLAGS, "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={folder}"]
        flags += ["--no-sandbox"] if os.geteuid() == 0 else []
        # Chromium wants the pipes as descriptors 3 and 4.
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", find_chromium(), *flags],
            stdin=commands,
            stdout=replies,
            stderr=subprocess.DEVNULL,
        )
        os.close(commands)
        os.close(replies)
        self.unread, self.last_id, self.session = b"", 0, None
        self.problems, self.requests = [], []
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.call("Target.attachToTarget", targetId=target, flatten=True)[
            "sessionId"
        ]
        for domain in ["Page", "Runtime", "Log", "Network"]:
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(width, height)

    def close(self):
        os.close(self.commands)  # which tells it to quit
        try:
            self.process.wait(20)
        except subprocess.TimeoutExpired:
            self.process.kill()
        os.close(self.replies)

    def _receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.replies], [], [], PATIENCE)[0], "the browser hangs"
            data = os.read(self.replies, 1 << 20)
            assert data, "the browser has quit"
            self.unread += data
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        method, details = message.get("method"), message.get("params")
        if method in ["Runtime.exceptionThrown", "Page.javascriptDialogOpening"]:
            self.problems.append(details)
        elif method == "Log.entryAdded" and details["entry"]["level"] == "error":
            self.problems.append(details)
        elif method == "Network.requestWillBeSent":
            self.requests.append(details["request"]["url"])
        return message

    def call(self, method, **parameters):
        self.last_id += 1
        message = {"id": self.last_id, "method": method, "params": parameters}
        message.update({"sessionId": self.session} if self.session else {})
        os.write(self.commands, json.dumps(message).encode() + b"\0")
        while (reply := self._receive()).get("id") != self.last_id:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def resize(self, width, height, scale=1):
        size = {"width": width, "height": height, "deviceScaleFactor": scale}
        self.call("Emulation.setDeviceMetricsOverride", mobile=False, **size)

    def prefer(self, **features):
        """Sets media features, as in prefer(color_scheme="dark")."""
        listed = [
            {"name": "prefers-" + name.replace("_", "-"), "value": value}
            for name, value in features.items()
        ]
        self.call("Emulation.setEmulatedMedia", features=listed)

    def evaluate(self, code):
        reply = self.call(
            "Runtime.evaluate", expression=code, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def wait_for(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not self.evaluate(f"Boolean({condition})"):
            assert time.monotonic() < deadline and not self.problems, (condition, self.problems)
            time.sleep(0.01)

    def next_frame(self):
        self.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")

    def _navigate(self, url):
        self.call("Page.navigate", url=url)
        self.wait_for(f"location.protocol == '{url.split(':')[0]}:'")
        self.wait_for("document.readyState == 'complete'")

    def open(self, path, fragment=""):
        self._navigate("about:blank")
        self.problems, self.requests = [], []
        self._navigate(path.as_uri() + fragment)
        if path.suffix == ".html":
            self.wait_for("document.body.className")
        self.next_frame()
        return self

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

    def _mouse(self, kind, point, **rest):
        self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", x=point[0], y=point[1], **rest)

    def hover(self, point):
        self._mouse("Moved", point)

    def click_at(self, point, **rest):
        for kind in ["Pressed", "Released"]:
            self._mouse(kind, point, button="left", **{"clickCount": 1, **rest})

    def click(self, selector, text="", **rest):
        self.click_at(self.middle(selector, text), **rest)

    def drag(self, start, end):
        self._mouse("Pressed", start, button="left", clickCount=1)
        self._mouse("Moved", end, button="left")
        self._mouse("Released", end, button="left", clickCount=1)

    def press(self, *keys):
        for key in keys:
            text = key if len(key) == 1 else "\r" if key == "Enter" else ""
            code = {"key": key, "windowsVirtualKeyCode": KEY_CODES.get(key, 0)}
            self.call("Input.dispatchKeyEvent", type="keyDown", text=text, **code)
            self.call("Input.dispatchKeyEvent", type="keyUp", **code)

    def type(self, text):
        self.call("Input.insertText", text=text)

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
