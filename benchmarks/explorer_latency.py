"""From a selection or a prior's slider to the new corner plot, timed inside headless Chromium."""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import machine
import numpy as np
from playwright.sync_api import Page, sync_playwright
from scipy import stats

import workbench as wb

_PARAMETERS, _PATIENCE_SECONDS = 20, 600
_FIGURE = "Bokeh.index.find_one(Bokeh.documents[0].get_model_by_name('corner'))"
_IMAGE = "Bokeh.documents[0].get_model_by_name('corner.image')"
_PIXELS = f"""points => {{
    const view = {_FIGURE}, {{x_scale, y_scale}} = view.frame
    const box = view.canvas_view.el.getBoundingClientRect()
    return points.map(([x, y]) => [box.x + x_scale.compute(x), box.y + y_scale.compute(y)])
}}"""
# It resolves in the frame after the figure has painted new data.
_ARM = f"""kind => {{
    const view = {_FIGURE}, before = {_IMAGE}.data
    addEventListener(kind, event => window.began = event.timeStamp, {{capture: true, once: true}})
    window.latency = new Promise(resolve => {{
        const painted = () => {{
            if ({_IMAGE}.data === before) return
            view.repainted.disconnect(painted)
            requestAnimationFrame(() => resolve(performance.now() - began))
        }}
        view.repainted.connect(painted)
    }})
}}"""


def sampled(points: int) -> wb.Result:
    """A correlated Gaussian likelihood, under normal and uniform priors."""
    gaps = np.subtract.outer(np.arange(_PARAMETERS), np.arange(_PARAMETERS))
    likelihood = stats.multivariate_normal(np.ones(_PARAMETERS), 0.25 * 0.7 ** np.abs(gaps))
    prior = {f"p{i}": stats.uniform(-9, 20) if i % 2 else stats.norm(0, 3) for i in range(20)}
    return wb.sample(likelihood.logpdf, prior, vectorized=True, ess=points, seed=0, progress=False)


@contextmanager
def served(path: Path) -> Iterator[str]:
    command = [sys.executable, "-m", "workbench.cli", "view", str(path), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            yield next(word for word in server.stdout.readline().split() if "://" in word)
        finally:
            server.kill()


def settle(page: Page) -> None:
    page.locator(".summary table").first.wait_for()
    page.wait_for_timeout(300)


def select(page: Page, shown: int, turn: int) -> float:
    # A box that equals the one before would change nothing.
    shift, bottom = 0.04 * (turn % 3) + 0.009 * shown, shown - 2
    corners = [[0.15 + shift, bottom + 0.15], [0.65 + shift, bottom + 0.8 - shift]]
    start, end = page.evaluate(_PIXELS, corners)
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.evaluate(_ARM, "pointerup")
    page.mouse.up()
    return page.evaluate("window.latency")


def slide(page: Page) -> tuple[float, float]:
    """The milliseconds to the figure, and to the verdict."""
    handle = page.locator(".prior-width .noUi-handle")
    handle.focus()
    page.evaluate(_ARM, "keydown")
    handle.press("ArrowLeft")
    latency = page.evaluate("window.latency")
    page.locator(".verdict .good, .verdict .bad").wait_for()
    return latency, page.evaluate("performance.now() - began")


def measure(page: Page, shown: int, repeats: int) -> str:
    page.evaluate(
        "names => [...Bokeh.documents[0].all_models]"
        ".find(model => model.css_classes?.includes?.('parameters')).value = names",
        [f"p{i}" for i in range(shown)],
    )
    page.wait_for_function(f"{_IMAGE}.data.side[0] == {shown}")
    times = []
    for turn in range(repeats + 1):
        settle(page)
        selection = select(page, shown, turn)
        settle(page)
        times.append((selection, *slide(page)))
    medians, slowest = np.median(times[1:], axis=0), np.max(times[1:], axis=0)
    return "".join(f"{f'{a:,.0f} ({b:,.0f})':>18}" for a, b in zip(medians, slowest, strict=True))


def holoviews_seconds(result: wb.Result, shown: int) -> float:
    """Python's share alone of one selection in a corner of HoloViews' linked, unweighted panels."""
    import holoviews as hv
    import holoviews.plotting.bokeh
    from holoviews.selection import link_selections

    hv.Store.set_current_backend("bokeh")
    data = hv.Dataset(dict(zip(result.names, result.points.T, strict=True)), list(result.names))
    names = result.names[:shown]
    panels = [hv.Points(data, [x, y]) for row, y in enumerate(names) for x in names[:row]]
    linked: Any = link_selections.instance()
    plot = hv.renderer("bokeh").get_plot(linked(hv.Layout(panels)))
    times = []
    for edge in (0.8, 1.0, 1.2):
        began = time.perf_counter()
        linked.selection_expr = hv.dim(names[0]) > edge
        times.append(time.perf_counter() - began)
    plot.cleanup()
    return float(np.median(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--holoviews", action="store_true", help="time link_selections instead")
    options = parser.parse_args()
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if executable is None:
        parser.error("this needs Chromium on PATH (on Debian: apt install chromium)")
    print(machine.describe())
    if options.holoviews:
        result = sampled(options.points[0])
        print(f"{len(result.points):,} points, 5 shown: {holoviews_seconds(result, 5):.2f} s")
        return
    print("Median (and slowest) milliseconds")
    print(f"{'points':>10}{'shown':>7}{'selection':>18}{'slider':>18}{'its verdict':>18}")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser, path = (
            playwright.chromium.launch(executable_path=executable),
            Path(folder, "r.npz"),
        )
        for points in options.points:
            (result := sampled(points)).save(path)
            with served(path) as address:
                page = browser.new_page(viewport={"width": 1400, "height": 900})
                page.set_default_timeout(1000 * _PATIENCE_SECONDS)
                page.goto(address)
                settle(page)
                for shown in (5, _PARAMETERS):
                    row = measure(page, shown, options.repeats)
                    print(f"{len(result.points):10,}{shown:7}{row}", flush=True)
                page.close()
    print(machine.describe())


if __name__ == "__main__":
    main()
