"""Chromium, over its debugging pipe. $CHROMIUM names the program."""

import json
import os
import select
import shutil
import subprocess

from support.browser import PATIENCE, Browser

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --disable-default-apps --disable-extensions
--disable-dev-shm-usage --no-proxy-server --remote-debugging-pipe
--disable-features=RenderDocument,BackForwardCache""".split()
WITHOUT_WEBGL = ["--in-process-gpu", "--disable-software-rasterizer"]
KEY_CODES = {"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27}
MOUSE_EVENTS = {"move": "mouseMoved", "down": "mousePressed", "up": "mouseReleased"}
CONTROL = 2


class Chromium(Browser):
    @staticmethod
    def find():
        """The headless shell is the same engine without the windows, and much less work."""
        names = [os.environ.get("CHROMIUM"), "chromium-headless-shell", "chromium", "google-chrome"]
        return next(filter(None, map(shutil.which, filter(None, names))), None)

    def __init__(self, folder, width=1280, height=800, has_webgl=False):
        super().__init__()
        commands, self.commands = os.pipe()
        self.replies, replies = os.pipe()
        flags = [*FLAGS, "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={folder}"]
        flags += [] if has_webgl else WITHOUT_WEBGL
        flags += ["--no-sandbox"] if os.geteuid() == 0 else []
        # Chromium wants the pipes as descriptors 3 and 4.
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", self.find(), *flags],
            stdin=commands,
            stdout=replies,
            stderr=subprocess.DEVNULL,
        )
        os.close(commands)
        os.close(replies)
        self.unread, self.session = b"", {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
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

    def _send(self, message):
        os.write(self.commands, json.dumps({**message, **self.session}).encode() + b"\0")

    def _receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.replies], [], [], PATIENCE)[0], "the browser hangs"
            data = os.read(self.replies, 1 << 20)
            assert data, "the browser has quit"
            self.unread += data
        text, self.unread = self.unread.split(b"\0", 1)
        return json.loads(text)

    def _note(self, method, details):
        if method in ["Runtime.exceptionThrown", "Page.javascriptDialogOpening"]:
            self.problems.append(details)
        elif method == "Log.entryAdded" and details["entry"]["level"] == "error":
            self.problems.append(details)
        elif method == "Network.requestWillBeSent":
            self.requests.append(details["request"]["url"])

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1}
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

    def visit(self, url):
        self.call("Page.navigate", url=url)

    def _use_mouse(self, steps, button="left", holds_control=False):
        how = {"button": button, "clickCount": 1} if len(steps) > 1 else {}
        how["modifiers"] = CONTROL * holds_control
        for kind, (x, y) in steps:
            self.call("Input.dispatchMouseEvent", type=MOUSE_EVENTS[kind], x=x, y=y, **how)

    def press(self, *keys):
        for key in keys:
            text = key if len(key) == 1 else "\r" if key == "Enter" else ""
            code = {"key": key, "windowsVirtualKeyCode": KEY_CODES.get(key, 0)}
            self.call("Input.dispatchKeyEvent", type="keyDown", text=text, **code)
            self.call("Input.dispatchKeyEvent", type="keyUp", **code)

    def _preload(self, code):
        self.call("Page.addScriptToEvaluateOnNewDocument", source=code)

    def _capture(self):
        return self.call("Page.captureScreenshot")
