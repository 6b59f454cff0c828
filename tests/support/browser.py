"""Headless Chromium, driven through chromedriver's own HTTP interface on a loopback port."""

import base64
import json
import os
import re
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from urllib.request import ProxyHandler, Request, build_opener

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--hide-scrollbars",
]


def is_installed():
    return bool(shutil.which("chromium") and shutil.which("chromedriver"))


class Browser:
    def __init__(self, url):
        self._url = url

    def open(self, path, width):
        """Show a file in a window this wide."""
        metrics = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self._devtools("Emulation.setDeviceMetricsOverride", metrics)
        _call(f"{self._url}/url", {"url": path.absolute().as_uri()})

    def value(self, expression):
        return _call(f"{self._url}/execute/sync", {"script": f"return {expression}", "args": []})

    def type(self, selector, text):
        (element,) = _call(f"{self._url}/element", {"using": "css selector", "value": selector}).values()
        _call(f"{self._url}/element/{element}/value", {"text": text})

    def complaints(self):
        """What the console has said since the last call: errors in scripts, and anything that the page may not load."""
        return [entry["message"] for entry in _call(f"{self._url}/se/log", {"type": "browser"})]

    def screenshot(self, top, height):
        """A band of the page, as PNG bytes."""
        clip = {"x": 0, "y": top, "width": self.value("innerWidth"), "height": height, "scale": 1}
        shot = self._devtools("Page.captureScreenshot", {"clip": clip, "captureBeyondViewport": True})
        return base64.b64decode(shot["data"])

    def _devtools(self, command, parameters):
        return _call(f"{self._url}/goog/cdp/execute", {"cmd": command, "params": parameters})


@contextmanager
def open_browser():
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile,
        subprocess.Popen(["chromedriver", "--port=0"], stdout=subprocess.PIPE, text=True) as driver,
    ):
        try:
            port = next(found[1] for line in driver.stdout if (found := re.search(r"successfully on port (\d+)", line)))
            flags = [*FLAGS, f"--user-data-dir={profile}", *(["--no-sandbox"] if as_root else [])]
            wanted = {
                "goog:chromeOptions": {"binary": shutil.which("chromium"), "args": flags},
                "goog:loggingPrefs": {"browser": "ALL"},
            }
            sessions = f"http://127.0.0.1:{port}/session"
            url = f"{sessions}/{_call(sessions, {'capabilities': {'alwaysMatch': wanted}})['sessionId']}"
            try:
                yield Browser(url)
            finally:
                _call(url, {}, "DELETE")
        finally:
            driver.terminate()


def _call(url, body, method="POST"):
    request = Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"}, method=method)
    with build_opener(ProxyHandler({})).open(request, timeout=120) as reply:
        return json.load(reply)["value"]
