"""Firefox, over WebDriver BiDi on a loopback port. $FIREFOX names the program."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

from support.browser import PATIENCE, Browser

# Under remote control it stops its updates and telemetry by itself.
SETTINGS = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "ui.prefersReducedMotion": 1,
    "ui.systemUsesDarkTheme": 0,
    # The rest saves processes, and work that no page sees.
    "fission.autostart": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "network.process.enabled": False,
    "extensions.webextensions.remote": False,
    "browser.newtabpage.enabled": False,
    "browser.newtab.preload": False,
    "browser.pagethumbnails.capturing_disabled": True,
    "browser.sessionhistory.max_total_viewers": 0,
    "browser.translations.enable": False,
    "places.history.enabled": False,
    "ui.caretBlinkTime": 0,
    "remote.events.async.enabled": False,
    "browser.sessionstore.interval": 10**9,
}
# WebDriver's codes.
KEYS = {
    **{"Backspace": "\ue003", "Tab": "\ue004", "Enter": "\ue006", "Control": "\ue009"},
    **{"Escape": "\ue00c", "End": "\ue010", "Home": "\ue011", "ArrowLeft": "\ue012"},
    **{"ArrowUp": "\ue013", "ArrowRight": "\ue014", "ArrowDown": "\ue015"},
}
BUTTONS = {"left": 0, "right": 2}
EVENTS = ["log.entryAdded", "browsingContext.userPromptOpened", "network.beforeRequestSent"]


class Firefox(Browser):
    @staticmethod
    def find():
        return shutil.which(os.environ.get("FIREFOX", "firefox-esr"))

    def __init__(self, folder, width=1280, height=800):
        super().__init__()
        lines = [f'user_pref("{key}", {json.dumps(value)});\n' for key, value in SETTINGS.items()]
        Path(folder, "user.js").write_text("".join(lines))
        flags = ["--headless", "--no-remote", "--remote-debugging-port=0", "--profile", folder]
        self.process = subprocess.Popen(
            [self.find(), *flags, "--kiosk", "about:blank"],
            env={**os.environ, "HOME": str(folder), "MOZ_CRASHREPORTER_DISABLE": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        try:
            self._connect(Path(folder, "WebDriverBiDiServer.json"))
            self.resize(width, height)
        except BaseException:
            self.close()
            raise

    def _connect(self, address_file):
        import websocket

        deadline = time.monotonic() + PATIENCE
        while not (address_file.exists() and "}" in address_file.read_text()):
            assert self.process.poll() is None and time.monotonic() < deadline
            time.sleep(0.05)
        url = f"ws://127.0.0.1:{json.loads(address_file.read_text())['ws_port']}/session"
        self.socket = websocket.create_connection(
            url, PATIENCE, suppress_origin=True, http_no_proxy=["127.0.0.1"]
        )
        self.call("session.new", capabilities={})
        # In the first tab, the address bar has the keyboard.
        self.tab = self.call("browsingContext.create", type="tab")["context"]
        self.call("session.subscribe", events=EVENTS, contexts=[self.tab])

    def close(self):
        self.process.kill()  # Its other processes follow, and it has nothing to save.
        self.process.wait()

    def _send(self, message):
        self.socket.send(json.dumps(message))

    def _receive(self):
        return json.loads(self.socket.recv())

    def _note(self, method, details):
        if method == "network.beforeRequestSent":
            self.requests.append(details["request"]["url"])
        elif method != "log.entryAdded" or details["level"] == "error":
            self.problems.append(details)

    def resize(self, width, height):
        size = {"width": width, "height": height}
        self.call("browsingContext.setViewport", context=self.tab, viewport=size)

    def evaluate(self, code):
        # BiDi has a notation of its own for values, which JSON gets round.
        as_json = f"Promise.resolve({code}).then((value) => JSON.stringify(value ?? null))"
        target = {"context": self.tab}
        reply = self.call("script.evaluate", expression=as_json, target=target, awaitPromise=True)
        assert reply["type"] == "success", reply
        return json.loads(reply["result"]["value"])

    def visit(self, url):
        self.call("browsingContext.navigate", context=self.tab, url=url, wait="complete")

    def _perform(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self.call("input.performActions", context=self.tab, actions=[source])

    def _use_mouse(self, steps, button="left", holds_control=False):
        actions = []
        for kind, (x, y) in steps:
            if kind != "up":
                actions.append({"type": "pointerMove", "x": x, "y": y})
            if kind != "move":
                actions.append({"type": f"pointer{kind.title()}", "button": BUTTONS[button]})
        if holds_control:
            self._perform("key", [{"type": "keyDown", "value": KEYS["Control"]}])
        self._perform("pointer", actions)
        # This also keeps the next click from counting as the second of a double one.
        self.call("input.releaseActions", context=self.tab)

    def press(self, *keys):
        values = [KEYS.get(key, key) for key in keys]
        kinds = ["keyDown", "keyUp"]
        self._perform("key", [{"type": kind, "value": each} for each in values for kind in kinds])

    def _preload(self, code):
        self.call("script.addPreloadScript", functionDeclaration=f"() => {code}")

    def _capture(self):
        return self.call("browsingContext.captureScreenshot", context=self.tab)
