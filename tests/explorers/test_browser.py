REPORT = ".report"
DRAWN_POINTS = """() => [...Bokeh.documents[0].all_models]
    .filter(model => model.type === "GlyphRenderer" && model.glyph.type === "Scatter")
    .map(renderer => renderer.data_source.get_length())"""


def test_a_slider_refits_the_served_page_offline(page, app_url):
    problems = []
    page.on("requestfailed", lambda request: "127.0.0.1" in request.url or problems.append(request))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("console", lambda line: line.type == "error" and problems.append(line.text))
    page.goto(app_url)
    page.locator(REPORT).get_by_text("12,500 evaluations").wait_for()
    assert page.evaluate(DRAWN_POINTS) == [2000]

    track = page.locator(".bk-input-group", has_text="M, draws").locator(".noUi-base")
    track.click(position={"x": 1, "y": 2})
    page.locator(REPORT).get_by_text("for 625 evaluations").wait_for()
    page.wait_for_function(f"({DRAWN_POINTS})().includes(625)")
    assert problems == []
