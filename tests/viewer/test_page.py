import re
import signal
import sys
from contextlib import contextmanager
from urllib.parse import urlparse

import pandas as pd
import pytest
from browsing import jupyterlab
from scipy import stats
from servers import free_port, serving
from small_runs import PRIOR, bowl

import workbench as wb

PIXELS = """points => {
    const view = Bokeh.index.find_one(Bokeh.documents.at(-1).get_model_by_name("corner"))
    const box = view.canvas_view.el.getBoundingClientRect(), {x_scale, y_scale} = view.frame
    return points.map(([x, y]) => [box.x + x_scale.compute(x), box.y + y_scale.compute(y)])
}"""


@contextmanager
def viewing(page, path):
    """The server, with its page open. Nothing may go wrong there, or be asked of another host."""
    port, faults, log = free_port(), [], path.with_suffix(".log")
    command = [
        sys.executable,
        "-m",
        "workbench.cli",
        "view",
        path,
        f"--port={port}",
        "--no-browser",
    ]
    page.on(
        "request", lambda r: urlparse(r.url).hostname in (None, "127.0.0.1") or faults.append(r)
    )
    page.on("pageerror", lambda error: faults.append(error))
    with serving(command, "is at", log) as server:
        page.goto(f"http://127.0.0.1:{port}/")
        yield server
    assert faults == [] and "Traceback" not in log.read_text()


def select_upper_half_of_a(page):
    """Drag a box along the first panel, and check its probability against the exact one."""
    page.locator(".verdict").get_by_text("✓ Reliable").wait_for()
    page.locator(".summary table").wait_for()
    start, end = page.evaluate(PIXELS, [[0.5, 1.4], [1.1, 1.6]])
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()
    low = float(re.search(r"(\S+) ≤ a", page.get_by_text("≤ a").inner_text())[1])
    probability, error = map(float, page.locator(".numbers b").last.inner_text().split("±"))
    assert abs(probability - stats.norm.sf(low, 0.8, 0.8**0.5)) < 4 * error < 0.05


def download(page, kind):
    with page.expect_download() as pending:
        page.locator(f".{kind} button").click()
    return pending.value


def test_a_selection_a_slider_and_the_downloads_work_offline(page, gaussian, tmp_path):
    gaussian.save(tmp_path / "fit.npz")
    with viewing(page, tmp_path / "fit.npz") as server:
        select_upper_half_of_a(page)
        verdict, handle = page.locator(".verdict"), page.locator(".prior-width .noUi-handle")
        server.send_signal(signal.SIGSTOP)  # the browser alone must withdraw the verdict
        try:
            handle.press("Home")
            verdict.get_by_text("Checking").wait_for()
        finally:
            server.send_signal(signal.SIGCONT)
        page.locator(".prior-location .noUi-handle").press("End")
        page.locator(".reasons").get_by_text("can no longer answer").wait_for()
        page.locator(".summary").get_by_text("norm(loc=6").wait_for()
        draws = download(page, "csv")
        assert draws.suggested_filename == "draws-reweighted-not-reliable.csv"
        assert set(pd.read_csv(draws.path())["verdict"]) == {"NOT reliable"}
        page.get_by_role("button", name="Reset all priors").click()
        verdict.get_by_text("as sampled").wait_for()
        assert download(page, "pdf").path().read_bytes().startswith(b"%PDF")
        page.get_by_role("button", name="Show code").click()
        page.locator(".code").get_by_text("selected_probability(posterior)").wait_for()
        page.set_viewport_size({"width": 768, "height": 1000})
        page.wait_for_function("document.documentElement.scrollWidth <= innerWidth")
        server.send_signal(signal.SIGINT)
        page.get_by_text("The connection to the server is lost").wait_for()
        assert server.wait() == 0


@pytest.mark.slow
def test_the_page_follows_a_job_from_its_start_to_its_end(page, tmp_path):
    path = tmp_path / "fit.checkpoint"
    steps = wb.Automatic().steps(wb.Target(bowl, PRIOR), seed=0, checkpoint=path)
    next(steps)
    with viewing(page, path):
        page.locator(".jobs").get_by_text("holds no posterior yet").wait_for()
        step = next(step for step in steps if "ess" in step.record)
        page.locator(".jobs").get_by_text("fit: running").wait_for()
        page.locator(".jobs b").get_by_text(f"{step.n_evaluations:,}", exact=True).wait_for()
        page.locator(".verdict").get_by_text("✗").wait_for()
        list(steps)
        page.locator(".jobs").get_by_text("fit: finished").wait_for()
        page.locator(".verdict").get_by_text("✓ Reliable").wait_for()


@pytest.mark.slow
def test_it_works_offline_in_jupyterlab_with_no_setting_up(page, gaussian, tmp_path):
    gaussian.save(tmp_path / "fit.npz")
    with jupyterlab(tmp_path, "import workbench as wb\nwb.load('fit.npz').explore()") as url:
        page.set_viewport_size({"width": 1500, "height": 1200})
        page.goto(url)
        page.get_by_text("| Idle").wait_for()
        page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
        select_upper_half_of_a(page)
        page.locator(".prior-location .noUi-base").click(position={"x": 125, "y": 2})
        page.locator(".verdict").get_by_text("under the new prior").wait_for()
        page.locator(".summary").get_by_text("New prior").wait_for()
        assert "reweighted_to" in pd.read_csv(download(page, "csv").path())
        page.get_by_role("button", name="Reset all priors").click()
        page.locator(".verdict").get_by_text("as sampled").wait_for()
