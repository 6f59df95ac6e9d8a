"""From releasing a slider to the new figure on screen, timed inside headless Chromium."""

import argparse
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import machine
import numpy as np
from playwright.sync_api import Page, sync_playwright

# The page's query. Moving the seed redoes all the work, and leaves every size at its default.
_PAGES = {
    "WGMA": "demo=wgma",
    "Stabilisers": "demo=stabilisers",
    "Moving: EM-GMA": "demo=moving",
    "Moving: LMA": "demo=moving&method=lma",
    "Moving: multi-stage": "demo=moving&method=multi_stage",
    "Automatic, full speed": "demo=automatic&slow_motion=0",
}
_SEEDS, _REST_MILLISECONDS, _STARTUP_SECONDS = 20, 700, 120
_DRAWS = "Bokeh.documents[0].get_model_by_name('canvas.draws')"
# It resolves in the frame after the figure has painted the draws of a finished run.
_ARM = f"""() => {{
    const figure = Bokeh.documents[0].get_model_by_name("canvas")
    const view = Bokeh.index.find_one(figure), before = {_DRAWS}.data
    const stop = [...Bokeh.documents[0].all_models].find(model => model.label === "Stop")
    let released
    addEventListener("mouseup", event => released = event.timeStamp, {{capture: true, once: true}})
    window.latency = new Promise((resolve, reject) => {{
        setTimeout(() => reject(new Error("The figure did not change.")), 20000)
        const painted = () => {{
            if ({_DRAWS}.data === before || !{_DRAWS}.get_length() || !stop.disabled) return
            view.repainted.disconnect(painted)
            requestAnimationFrame(() => resolve(performance.now() - released))
        }}
        view.repainted.connect(painted)
    }})
}}"""


@contextmanager
def served() -> Iterator[str]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "panel", "serve", "apps/", "--address", "127.0.0.1"]
    command += ["--port", str(port), "--allow-websocket-origin", f"127.0.0.1:{port}"]
    with tempfile.NamedTemporaryFile() as output:
        log, deadline = Path(output.name), time.monotonic() + _STARTUP_SECONDS
        server = subprocess.Popen(
            command, cwd=Path(__file__).parents[1], stdout=output, stderr=output
        )
        try:
            while "Bokeh app running" not in log.read_text():
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"The server did not start:\n{log.read_text()}")
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/apps"
        finally:
            server.kill()
            server.wait()


def release_at(page: Page, seed: int) -> float:
    """Drag the seed's slider there, and return the milliseconds that the update took."""
    if "automatic" in page.url:
        page.locator(".corner img").wait_for()
    page.wait_for_timeout(_REST_MILLISECONDS)
    track = page.locator(".knob-seed .noUi-base").bounding_box()
    assert track is not None
    page.locator(".knob-seed .noUi-handle").hover()
    page.evaluate(_ARM)
    page.mouse.down()
    page.mouse.move(track["x"] + track["width"] * seed / _SEEDS, track["y"])
    page.mouse.up()
    return page.evaluate("window.latency")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--releases", type=int, default=15, choices=range(1, _SEEDS))
    releases = parser.parse_args().releases
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if executable is None:
        parser.error("this needs Chromium on PATH (on Debian: apt install chromium)")
    print(machine.describe())
    print(f"{'':24}{'median ms':>10}{'slowest ms':>12}")
    with served() as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable)
        for name, query in _PAGES.items():
            page = browser.new_page(viewport={"width": 1280, "height": 800})
            page.goto(f"{address}?{query}")
            page.locator(".key .key").first.wait_for(timeout=1000 * _STARTUP_SECONDS)
            _, *times = (release_at(page, seed) for seed in range(1, releases + 2))
            print(f"{name:24}{np.median(times):10.0f}{max(times):12.0f}", flush=True)
            page.close()


if __name__ == "__main__":
    main()
