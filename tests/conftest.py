import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

_PATIENCE_SECONDS = 120
_ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


@pytest.fixture(scope="session")
def root():
    """The top of the repository."""
    return Path(__file__).parents[1]


@pytest.fixture(scope="session")
def app_url(root, tmp_path_factory):
    """The address of `panel serve apps/`, running on loopback."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    log = tmp_path_factory.mktemp("server") / "log.txt"
    command = [sys.executable, "-m", "panel", "serve", "apps/", "--address", "127.0.0.1"]
    command += ["--port", str(port), "--allow-websocket-origin", f"127.0.0.1:{port}"]
    with log.open("w") as output:
        server = subprocess.Popen(command, cwd=root, stdout=output, stderr=subprocess.STDOUT)
    try:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while "Bokeh app running" not in log.read_text():
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}/apps"
    finally:
        server.kill()
        server.wait()


@pytest.fixture
def page():
    """An offline page of Chromium. Not shared, as Playwright occupies the thread's event loop."""
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if executable is None:
        pytest.skip("Browser tests need Chromium on PATH (on Debian: apt install chromium).")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=[_ONLY_LOOPBACK])
        context = browser.new_context(viewport={"width": 1280, "height": 800})
        context.set_default_timeout(1000 * _PATIENCE_SECONDS)
        yield context.new_page()
        browser.close()
