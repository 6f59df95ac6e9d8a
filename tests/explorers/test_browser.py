import io
import re
import shutil
import sys
from urllib.parse import parse_qs, urlparse

import numpy as np
import pandas as pd
import pytest
from browsing import DOTS, DOWNLOAD, MODEL, STYLED, fading, settled_dots, watch
from PIL import Image
from servers import PATIENCE_SECONDS, free_port, serving

LIMITS = f"[({MODEL})('canvas').x_range.start, ({MODEL})('canvas').x_range.end]"


@pytest.fixture(scope="module")
def browser():
    """Shared, since no test in this file needs the event loop that Playwright occupies."""
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if executable is None:
        pytest.skip("Browser tests need Chromium on PATH (on Debian: apt install chromium).")
    from playwright.sync_api import sync_playwright

    offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=[offline])


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        context.set_default_timeout(1000 * PATIENCE_SECONDS)
        yield context.new_page()


def visit(page, url):
    """Open a demo and wait for its draws. Returns the list that collects what goes wrong."""
    faults = watch(page)
    page.goto(url)
    page.locator(".key .key").first.wait_for()
    return faults


def press(page, slider, key):
    page.locator(f".{slider} .noUi-handle").press(key)


def fields(page, awaited):
    page.wait_for_function("text => location.search.includes(text)", arg=awaited, polling=100)
    return {name: value for name, (value,) in parse_qs(urlparse(page.url).query).items()}


def opacity(page, selector):
    return float(page.locator(selector).first.evaluate("el => getComputedStyle(el).opacity"))


def on_the_first_screen(page, *selectors):
    page.set_viewport_size({"width": 768, "height": 900})
    for selector in selectors:
        part = page.locator(selector).last.element_handle()
        page.wait_for_function("el => el.getBoundingClientRect().bottom <= 900", arg=part)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize(
    ("query", "slider"),
    [
        ("demo=stabilisers", "knob-mixing_end"),
        ("demo=moving", "knob-components"),
    ],
)
def test_a_slider_changes_the_figure_offline(page, app_url, query, slider):
    faults = visit(page, f"{app_url}?{query}")
    before = settled_dots(page)
    press(page, slider, "ArrowLeft")
    assert settled_dots(page, unlike=before) != before
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert faults == []


def test_the_zoom_lasts_a_link_restores_the_view_and_tabs_stay_apart(page, app_url):
    faults = visit(page, app_url)
    first, home = settled_dots(page), page.evaluate(LIMITS)
    page.mouse.move(450, 400)
    page.mouse.down()
    page.mouse.move(560, 430, steps=3)
    page.mouse.up()
    page.wait_for_function("/zoom=-?\\d/.test(location.search)", polling=100)
    moved = page.evaluate(LIMITS)
    press(page, "knob-variance", "ArrowRight")
    second = settled_dots(page, unlike=first)
    assert page.evaluate(LIMITS) == moved != home
    press(page, "player", "Home")
    assert fields(page, "step=0")["variance"] == "0.04"
    page.get_by_role("button", name="Play").click()
    fields(page, "step=auto")

    other = page.context.new_page()
    other_faults = visit(other, page.url)
    assert settled_dots(other) == second
    assert other.evaluate(LIMITS) == pytest.approx(moved)
    press(other, "knob-seed", "ArrowRight")
    settled_dots(other, unlike=second)
    assert settled_dots(page) == second
    assert fields(page, "seed=")["seed"] == "0"
    assert faults + other_faults == []


def test_a_refusal_and_a_bad_link_are_explained_and_reset_recovers(page, app_url):
    faults = visit(page, f"{app_url}?components=1600&variance=0.003&seed=many")
    page.locator(".notice").get_by_text("seed must be a whole number from 0 to 20").wait_for()
    # Twice, as a slider must still answer when released where it last was.
    for _ in range(2):
        press(page, "knob-draws_per_component", "End")
        press(page, "knob-variance", "End")
        page.locator(".message").get_by_text("Lower N, M or σ²").wait_for()
        page.get_by_role("button", name="Reset").click()
        page.locator(".message .note").wait_for(state="hidden")
        # The fit's 12,500, and the audit's.
        page.locator(".report").get_by_text(re.compile(r"1[2-9],\d{3} evaluations")).wait_for()
    page.get_by_role("button", name="Show code").click()
    page.locator(".code").get_by_text("25, variance=0.03").wait_for()
    assert faults == []


def test_the_automatic_run_shows_progress_stops_and_gives_its_draws(page, app_url):
    faults = visit(page, f"{app_url}?demo=automatic&slow_motion=0&ess=500")
    before = settled_dots(page)
    press(page, "knob-ess", "ArrowRight")
    dots = settled_dots(page, unlike=before).split(",")
    page.locator(".corner img").wait_for()
    page.locator(".modes").get_by_text("mass error").wait_for()
    with page.expect_download() as download:
        page.get_by_text("Download the draws").click()
    header, first, *_ = download.value.path().read_text().splitlines()
    assert header == "x0,x1" and float(first.split(",")[0]) == float(dots[0])

    # Clicked from within the page, so that a slow test process cannot miss the run.
    page.get_by_role("button", name="Stop").evaluate(
        """button => {
            const root = button.getRootNode()
            const timer = setInterval(() => {
                const stop = root.querySelector("button")
                if (!stop.disabled) { clearInterval(timer); stop.click() }
            }, 20)
        }"""
    )
    page.get_by_text("Slow motion").click()
    page.locator(".status").get_by_text("Stopped at step").wait_for()
    page.locator(".report").get_by_text("not reliable").wait_for()
    report = page.locator(".report .note").inner_text()
    assert "press Run again" in report and "checkpoint" not in report
    assert faults == []


def test_a_new_problem_withdraws_the_old_answer_at_once(page, app_url):
    faults = visit(page, f"{app_url}?demo=automatic&slow_motion=0&step=9999&zoom=3_-3_0_1")
    page.locator(".notice").get_by_text("left below right").wait_for()
    page.locator(".status").get_by_text("There is no step 9,999").wait_for()
    assert fields(page, "step=auto")["zoom"] == "auto"
    modes = page.locator(".modes p").first.inner_text()
    assert modes.startswith("7 modes") and "count as one mode" in modes
    with fading(page, "report"):
        page.locator(".knob-problem select").select_option(label="Star (2-D)")
    page.locator(".modes").get_by_text("1 mode").wait_for()
    assert opacity(page, ".report") == 1 and not page.evaluate(f"{DOWNLOAD}.disabled")
    on_the_first_screen(page, ".report .note")
    assert faults == []


@pytest.mark.slow
def test_a_stopped_run_is_marked_and_its_link_shows_one_result(page, app_url):
    faults = visit(page, f"{app_url}?demo=automatic&problem=ring_2&ess=20000")
    page.get_by_role("button", name="Stop").evaluate(
        f"""button => {{
            const root = button.getRootNode(), sizes = ({MODEL})("ess.curve")
            const timer = setInterval(() => {{
                if (sizes.data.y.some(y => y > 1)) {{
                    clearInterval(timer)
                    root.querySelector("button").click()
                }}
            }}, 10)
        }}"""
    )
    page.locator(".modes").get_by_text("The run is unfinished").wait_for()
    with page.expect_download() as download:
        page.get_by_text("Download the unfinished draws").click()
    assert download.value.suggested_filename == "draws-unfinished.csv"
    assert pd.read_csv(download.value.path())["unfinished"].all()

    page.wait_for_function("/step=\\d/.test(location.search)", polling=100)
    page.reload()
    page.wait_for_function(f"window.Bokeh?.documents.length && ({STYLED})('corner').text")
    assert page.locator(".modes").is_hidden() and page.locator(".corner").is_hidden()
    assert page.evaluate(f"{DOWNLOAD}.disabled")
    spent = sum(int(n.replace(",", "")) for n in page.locator(".stages .tile b").all_inner_texts())
    page.locator(".report").get_by_text(f"{spent:,} evaluations").wait_for()
    assert faults == []


@pytest.mark.slow
def test_the_stabilisers_show_the_weights_on_view_and_whether_a_cure_worked(page, app_url):
    query = "polyak_window_start=10&polyak_window_end=10&step_size_shape=harmonic"
    faults = visit(page, f"{app_url}?demo=stabilisers&{query}")
    page.locator(".hint").get_by_text("still 0.017 at k = 30").wait_for()
    heaviest = np.sort(page.evaluate(f"[...({MODEL})('canvas.discs').data.weight]"))[-5:]
    curve = page.evaluate(f"[...({MODEL})('top_k_mass.projected').data.y]")
    assert curve[-1] == pytest.approx(heaviest.sum())
    assert page.locator(".report-projected").get_by_text("✓ settled").count() == 0
    with fading(page, "report-projected"):
        page.get_by_role("button", name="0.1 / k").click()
    page.locator(".report-projected").get_by_text("✓ settled").wait_for()
    on_the_first_screen(page, ".knob-step_size_end", ".report-mirror")

    page.locator(".knob-tempering_shape select").select_option(label="Geometric")
    press(page, "knob-tempering_start", "Home")
    page.locator(".message").get_by_text("The schedule of β, tempering").wait_for()
    assert opacity(page, ".report-projected") == 0.25
    assert faults == []


def assert_locked_and_explained(page):
    page.get_by_role("alert").get_by_text("connection to the server is lost").wait_for()
    handle = page.locator(".knob-seed .noUi-handle")
    bar = page.locator(".knob-seed .noUi-base").bounding_box()
    page.mouse.click(bar["x"] + bar["width"] / 2, bar["y"] + 2)
    assert float(handle.get_attribute("aria-valuenow")) == 0
    below_the_banner = np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("L"))[120:]
    assert below_the_banner.min() > 180


def test_a_lost_connection_locks_the_page_and_says_so(page, app_url):
    page.add_init_script(
        "WebSocket = class extends WebSocket { constructor(...a) { window.link = super(...a) } }"
    )
    visit(page, f"{app_url}?demo=wgma")
    report = page.locator(".report .bad").inner_text()
    assert "Switch on the importance correction" in report and "corrected()" not in report
    on_the_first_screen(page, ".report .note")
    page.evaluate("link.close()")
    assert_locked_and_explained(page)


@pytest.mark.slow
def test_the_page_of_a_server_that_has_ended_says_so(page, tmp_path):
    port = free_port()
    command = [sys.executable, "-m", "workbench.cli", "serve", "--no-browser", "--port", str(port)]
    with serving(command, "The gallery is at", tmp_path / "log.txt"):
        faults = visit(page, f"http://127.0.0.1:{port}/?demo=moving")
        settled_dots(page)
        assert faults == []
    assert_locked_and_explained(page)


@pytest.mark.slow
def test_the_race_fades_after_a_stop_during_compilation(page, app_url):
    pytest.importorskip("blackjax")
    visit(page, f"{app_url}?demo=race&methods=lma-sadvi")
    page.locator(".status").get_by_text("compiling").wait_for()
    page.get_by_role("button", name="Stop").click()
    with fading(page, "caption"):
        page.locator(".knob-problem select").select_option(index=0)


def test_a_ticked_method_joins_the_race_and_the_player_limits_the_cost(page, app_url):
    faults = visit(page, f"{app_url}?demo=race&methods=emgma")
    alone = settled_dots(page)
    page.get_by_text("WGMA, corrected").click()
    assert fields(page, "corrected")["methods"] == "corrected-emgma"
    first = settled_dots(page, unlike=alone)
    assert page.evaluate(DOTS.replace("canvas", "card1")) == alone != first
    assert page.locator(".caption").get_by_text("✓ reliable").count() == 2
    labels = page.evaluate(f"({MODEL})('seconds.laps').data.label")
    assert set(labels) == {"WGMA, corrected", "EM-GMA"}
    on_the_first_screen(page, ".caption")
    press(page, "player", "Home")
    page.locator(".caption").get_by_text("No draws yet").nth(1).wait_for()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert faults == []


def test_more_data_moves_the_bands_and_a_slow_fit_gives_way_to_the_next(page, app_url):
    faults = visit(page, f"{app_url}?demo=applications&problem=sir&days=14")
    findings, band = page.locator(".findings"), f"[...({MODEL})('cases.bands').data.high]"
    findings.get_by_text("of 7").wait_for()
    before = page.evaluate(band)
    press(page, "knob-days", "ArrowRight")
    findings.get_by_text("of 6").wait_for()
    page.wait_for_function(f"old => {band}.length == 21 && {band}.join() != old.join()", arg=before)
    assert fields(page, "days=15")["problem"] == "sir"

    press(page, "knob-days", "Home")
    findings.get_by_text("of 18").wait_for()
    assert 20_000 < max(page.evaluate(band)) < page.evaluate(f"({MODEL})('cases').y_range.end")
    on_the_first_screen(page, ".report .note")

    choice = page.locator(".knob-problem select")
    with fading(page, "report"):
        choice.select_option(label="Sensor network")
    page.locator(".key").get_by_text("Range used").wait_for()
    choice.select_option(label="Dose design")
    findings.get_by_text("by quadrature").wait_for()
    assert page.locator(".knob-wells").is_visible() and page.locator(".knob-days").is_hidden()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert faults == []
