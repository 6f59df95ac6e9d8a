import re
from contextlib import ExitStack

import pytest
from browsing import STYLED, fading, jupyterlab, settled_dots, watch

pytestmark = pytest.mark.slow

SETUP = (
    "import panel as pn\nimport workbench as wb\nfrom workbench import explorers\n"
    "pn.extension(inline=True)"
)


@pytest.fixture
def lab(page, tmp_path):
    """Runs a cell in JupyterLab. Returns what goes wrong."""
    with ExitStack() as stack:

        def run(cell):
            url = stack.enter_context(jupyterlab(tmp_path, SETUP, cell))
            page.set_viewport_size({"width": 1500, "height": 1400})
            page.goto(url)
            page.get_by_text("| Idle").wait_for()
            faults = watch(page)
            page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
            page.locator(".key .key").wait_for()
            return faults

        yield run


def test_a_slider_works_in_jupyterlab_on_the_users_target(page, lab):
    faults = lab(
        "target = wb.Target(lambda x: -(x[0] ** 2) - (x[1] - x[0]) ** 2, bounds=[(-4, 4)] * 2)\n"
        "explorers.WGMAExplorer(target=target, components=100, variance=0.25)"
    )
    before = settled_dots(page)
    page.locator(".knob-draws_per_component .noUi-base").click(position={"x": 1, "y": 2})
    assert len(settled_dots(page, unlike=before).split(",")) == 100
    assert faults == []

    silence = page.get_by_role("alert").get_by_text("Python is not answering")
    silence.wait_for(state="hidden")
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
    page.get_by_text("Importance correction", exact=True).click()
    silence.wait_for()


def test_play_ends_on_one_step_in_a_slow_jupyterlab(page, lab):
    faults = lab("explorers.StabilisersExplorer(iterations=100, show_code=True)")
    settled_dots(page)
    echoes = []
    page.context.new_cdp_session(page).send("Emulation.setCPUThrottlingRate", {"rate": 4})
    page.expose_function("echo", echoes.append)
    page.evaluate(
        """() => {
            const send = WebSocket.prototype.send
            WebSocket.prototype.send = function (frame) {
                const text = typeof frame == "string" ? frame : new TextDecoder().decode(frame)
                if (/"attr":"(data|text|label)"/.test(text)) echo(text.slice(0, 200))
                send.call(this, frame)
            }
        }"""
    )

    def steps():
        """Of the player, the figures and the code, once a round trip has drained the queue."""
        for _ in range(2):
            page.evaluate(
                "async () => { await jupyterapp.shell.currentWidget.sessionContext.session.kernel"
                ".requestExecute({code: '0', silent: true}).done }"
            )
            page.wait_for_timeout(1500)
        code = re.search(r"iteration == (\d+)", page.locator(".code pre").inner_text())
        dot = "[...Bokeh.documents.at(-1).all_models].find(m => m.name == 'now').data.x[0]"
        return (
            page.evaluate(f"({STYLED})('player').value"),
            page.evaluate(dot),
            code and int(code[1]),
        )

    play, pause = (page.get_by_role("button", name=n, exact=True) for n in ("Play", "Pause"))
    play.click()
    pause.wait_for()
    play.wait_for()
    assert steps() == (101, 100, None)  # the audit follows the last iteration

    play.click()
    pause.wait_for()
    page.locator(".player .noUi-base").click()
    play.wait_for()
    player, figure, code = steps()
    assert 40 < player == figure == code < 60
    assert echoes == [] and faults == []


def test_slow_motion_outlasts_the_time_limit_and_stays_reliable(page, lab):
    faults = lab("explorers.AutomaticExplorer(ess=500, max_seconds=4)")
    page.locator(".corner img").wait_for()
    with fading(page, "report"):
        page.get_by_role("button", name="Run again").click()
    began = page.evaluate("performance.now()")
    page.locator(".report").get_by_text("No verdict yet").wait_for()
    assert "✓" in page.locator(".report").get_by_text("Verdict: ").inner_text()
    assert page.evaluate("performance.now()") - began > 4000
    assert faults == []
