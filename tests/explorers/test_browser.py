import os
import re
import secrets
import sys
from urllib.parse import parse_qs, urlparse

import nbformat
import pytest
from servers import free_port, serving

MODEL = "name => Bokeh.documents.at(-1).get_model_by_name(name)"
DOTS = f"[...({MODEL})('canvas.draws').data.x].join()"
LIMITS = f"[({MODEL})('canvas').x_range.start, ({MODEL})('canvas').x_range.end]"


def visit(page, url):
    """Open a demo and wait for its draws. Returns the list that collects what goes wrong."""
    faults = []
    page.on("request", lambda r: r.url.startswith("http") and check_host(r.url, faults))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda line: line.type == "error" and faults.append(line.text))
    page.goto(url)
    page.locator(".key .key").first.wait_for()
    return faults


def check_host(url, faults):
    if urlparse(url).hostname != "127.0.0.1":
        faults.append(url)


def settled_dots(page, unlike=""):
    """The x of the draws on show, once a run has ended and they differ from `unlike`."""
    stop = "[...Bokeh.documents.at(-1).all_models].find(model => model.label === 'Stop')"
    ready = f"old => {stop}.disabled && {DOTS} !== old && {DOTS}"
    return page.wait_for_function(ready, arg=unlike, polling=100).json_value()


def press(page, slider, key):
    page.locator(f".{slider} .noUi-handle").press(key)


def fields(page, awaited):
    page.wait_for_function("text => location.search.includes(text)", arg=awaited, polling=100)
    return {name: value for name, (value,) in parse_qs(urlparse(page.url).query).items()}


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
    assert faults == []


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

    choice = page.locator(".knob-problem select")
    choice.select_option(label="Sensor network")
    page.locator(".key").get_by_text("Range used").wait_for()
    choice.select_option(label="Dose design")
    findings.get_by_text("by quadrature").wait_for()
    assert page.locator(".knob-wells").is_visible() and page.locator(".knob-days").is_hidden()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert faults == []


@pytest.fixture
def lab(tmp_path):
    """The address of a notebook in JupyterLab on loopback, with settings of its own."""
    source = (
        "import panel as pn\nimport workbench as wb\nfrom workbench import explorers\n"
        "pn.extension(inline=True)",
        "target = wb.Target(lambda x: -(x[0] ** 2) - (x[1] - x[0]) ** 2, bounds=[(-4, 4)] * 2)\n"
        "explorers.WGMAExplorer(target=target, components=100, variance=0.25)",
    )
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, source)))
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, tmp_path / "own.ipynb")
    port, token, log = free_port(), secrets.token_hex(), tmp_path / "log.txt"
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    environment = os.environ | {name: str(tmp_path / f".{name}") for name in folders}
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"]
    command += [f"--port={port}", f"--IdentityProvider.token={token}", "--expose-app-in-browser"]
    command += ["--LabApp.news_url=", "--LabApp.extension_manager=readonly"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    with serving(command, "is running at", log, cwd=tmp_path, env=environment):
        yield f"http://127.0.0.1:{port}/lab/tree/own.ipynb?token={token}"


@pytest.mark.slow
def test_a_slider_works_in_jupyterlab_on_the_users_target(page, lab):
    page.set_viewport_size({"width": 1500, "height": 1200})
    page.goto(lab)
    page.get_by_text("| Idle").wait_for()
    page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
    page.locator(".key .key").wait_for()
    before = settled_dots(page)
    page.locator(".knob-draws_per_component .noUi-base").click(position={"x": 1, "y": 2})
    assert len(settled_dots(page, unlike=before).split(",")) == 100
