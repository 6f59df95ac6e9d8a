import asyncio
import io
import re

import numpy as np
import pandas as pd
import panel as pn
import pytest
from bokeh.events import SelectionGeometry
from mixed_result import LAW, K, mixed_result, result_of
from scipy import stats

import workbench as wb
from workbench.viewer import (
    PosteriorExplorer,
    select,
    selected_part,
    selected_probability,
)
from workbench.viewer.distributions import SciPyPrior
from workbench.viewer.drawing import Drawing
from workbench.viewer.files import open_files


def tiles(explorer):
    """Each number on the page, with its error if it has one."""
    found = re.findall(r"<b>(.*?)</b>", explorer.wait().view.numbers.html)
    return [[float(x.replace(",", "")) for x in re.findall(r"-?\d[\d,.]*", text)] for text in found]


def pixels(figure):
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=40, bbox_inches="tight")
    return file.getvalue()


def test_regions_of_every_kind_of_parameter_have_their_exact_probability():
    result = mixed_result().derive(total=lambda gain: gain[1] + gain[2])
    exact = [
        ({"gain[0]": (0, 1.5)}, stats.norm.cdf(0.5) - stats.norm.cdf(-1)),
        ({"k": (1, 2)}, K.pmf(1) + K.pmf(2)),
        ({"law": ["linear", "flat"]}, LAW["linear"] + LAW["flat"]),
        ({"law": ["power"], "a": (None, 0.5)}, LAW["power"] * stats.norm.cdf(-1)),
        ({"total": (6, None)}, stats.norm.sf(6, 5, 2**0.5)),
    ]
    explorer = result.explore(parameters=["gain", "k", "law", "total"])
    for region, expected in exact:
        explorer.region = region
        probability, error = tiles(explorer)[2]
        assert abs(probability - expected) < 4 * error < 0.05


def test_the_error_of_a_probability_is_its_spread_over_repeats():
    found = [
        selected_probability(select(mixed_result(500, seed=seed), {"gain[0]": (1.5, None)}))
        for seed in range(200)
    ]
    probabilities, errors = np.transpose(found)
    assert errors.mean() == pytest.approx(probabilities.std(), rel=0.15)


def test_a_box_across_the_seam_of_an_angle_selects_both_sides():
    angles = np.random.default_rng(0).vonmises(0, 4, 20_000) % (2 * np.pi)
    result = result_of({"phase": angles}, limits=np.array([[0, 2 * np.pi]]), periodic=("phase",))
    scene = result.explore().scene
    drawing = Drawing(scene)
    region = drawing.region(
        scene.sample, drawing.corner.place(0, np.array([-0.5, 0.25])), (0.5, 0.5)
    )
    assert region == {"phase": (-0.5, 0.25)}
    probability, error = selected_probability(select(result, region))
    assert abs(probability - np.ptp(stats.vonmises(4).cdf([-0.5, 0.25]))) < 4 * error


def test_a_box_snaps_to_integers_and_options_and_follows_a_logarithmic_axis():
    result = mixed_result().derive(size=lambda gain: 10 ** gain[1])
    scene = result.explore(parameters=["k", "law", "size"]).scene
    drawing = Drawing(scene)
    k, law, size = (
        drawing.corner.place(axis, np.array(ends))
        for axis, ends in enumerate([(0.6, 2.3), (0.9, 1.1), (1, 3)])
    )
    assert drawing.region(scene.sample, k, 1 + law) == {"k": (1, 2), "law": ["power"]}
    assert drawing.region(scene.sample, 2 + size, (0.2, 0.4)) == {"size": (10, 1000)}
    assert drawing.region(scene.sample, (2.2, 2.8), (2.2, 2.8)) == {}  # above the diagonal


@pytest.mark.parametrize("correlation", [0.0, 0.98])
def test_the_contours_are_those_of_the_weighted_sample(correlation):
    covariance = np.array([[1, correlation], [correlation, 1]])
    x = np.random.default_rng(0).multivariate_normal([0, 0], 2 * covariance, 40_000)
    squares = np.einsum("ni,ij,nj->n", x, np.linalg.inv(covariance), x)
    explorer = result_of({"a": x[:, 0], "b": x[:, 1]}, -squares / 4).explore().wait()
    corner = Drawing(explorer.scene).corner
    data = explorer.view.corner.figure.select_one({"name": "corner.posterior.contours"}).data
    points = np.column_stack([corner.value(0, data["x"]), corner.value(1, data["y"])])
    radii = np.einsum("ni,ij,nj->n", points, np.linalg.inv(covariance), points) ** 0.5
    for mass, part in ((0.68, radii[radii < 2]), (0.95, radii[radii > 2])):
        assert np.median(part) == pytest.approx(stats.chi(2).ppf(mass), rel=0.06)


def test_a_mode_keeps_its_number_when_a_prior_makes_it_the_heavier(two_modes):
    explorer = two_modes.explore(mode=1)
    probability, error = tiles(explorer)[2]
    assert abs(probability - 0.3) < 4 * error
    explorer.priors = {"a": {"form": "normal", "location": -1, "width": 2}}
    masses = np.array([0.7, 0.3]) * stats.norm.pdf([3, -3], -1, 4.25**0.5)
    probability, error = tiles(explorer)[2]
    assert abs(probability - masses[1] / masses.sum()) < 4 * error
    assert selected_part(explorer.posterior)["a"].max() < 0
    assert "Under the new prior" in explorer.view.tables["modes"].html


def test_a_slider_gives_the_conjugate_posterior_and_evidence(gaussian):
    explorer = gaussian.explore(
        priors={"a": {"location": 0.5, "width": 1}}, region={"a": (1, None)}
    )
    (evidence, its_error), _, (probability, error) = tiles(explorer)
    assert abs(evidence - stats.norm.logpdf(1, 0.5, 2**0.5) + np.log(20)) < 4 * its_error
    assert abs(probability - stats.norm.sf(1, 0.75, 0.5**0.5)) < 4 * error
    assert "✓ Reliable" in explorer.view.verdict.html


@pytest.mark.parametrize(
    ("priors", "words"),
    [
        ({"a": {"location": 5, "width": 0.1}}, "thin where"),
        ({"b": {"width": 40}}, "outside the old one"),
        ({"a": {"low": 30}}, "zero at every point"),
        ({"a": {"low": 2, "high": 1}}, "nothing lies between its limits"),
    ],
)
def test_the_verdict_is_withdrawn_at_once_and_then_says_why_not(gaussian, priors, words):
    explorer = gaussian.explore().wait()
    view = explorer.view
    assert "✓" in view.verdict.html and not view.downloads[0].disabled
    explorer.priors = priors
    assert "Checking" in view.verdict.html and all(each.disabled for each in view.downloads)
    assert "table" not in view.tables["summary"].html
    explorer.wait()
    assert "✗" in view.verdict.html and words in view.reasons.html
    explorer.priors = {}
    assert tiles(explorer)[0][0] == pytest.approx(gaussian.log_evidence, abs=1e-3)
    assert "✓" in view.verdict.html and view.corner.figure.visible


def test_settings_that_are_changed_in_place_do_not_keep_the_old_answer(gaussian):
    explorer = gaussian.explore(priors={"a": {"location": 0, "width": 1}}).wait()
    explorer.region |= {"a": np.array([0.5, 9])}
    probability, error = tiles(explorer)[2]
    assert abs(probability - 0.5) < 4 * error and "✓" in explorer.view.verdict.html
    explorer.priors["a"].update(location=5, width=0.1)
    explorer.region = {"a": np.array([1, 9])}
    assert "✗" in explorer.wait().view.verdict.html


def test_a_control_used_just_after_a_drag_leaves_the_box_in_the_typed_limits(gaussian):
    explorer = gaussian.explore().wait()
    figure, selection = explorer.view.corner.figure, explorer.view.selection
    box = {"x0": 0.3, "x1": 0.6, "y0": 1.4, "y1": 1.6}
    explorer._drag(SelectionGeometry(figure, geometry=box, final=True))
    selection.select(pn.widgets.Checkbox)[0].value = True
    typed = tuple(each.value for each in selection.select(pn.widgets.FloatInput))
    assert typed == explorer.wait().region["a"]


def test_an_open_end_of_an_angle_is_named_and_drawn_at_its_limit():
    angles = np.random.default_rng(0).vonmises(0, 4, 4000) % (2 * np.pi)
    result = result_of({"phase": angles}, limits=np.array([[0, 2 * np.pi]]), periodic=("phase",))
    explorer = result.explore(region={"phase": (None, 0.25)}).wait()
    assert "0 ≤ phase ≤ 0.25" in explorer.view.key.html
    x = explorer.view.corner.figure.select_one({"name": "corner.boxes"}).data["x"]
    ends = Drawing(explorer.scene).corner.value(0, np.array([np.nanmin(x), np.nanmax(x)]))
    assert ends == pytest.approx([0, 0.25], abs=1e-5)


def test_a_date_in_seconds_keeps_its_digits():
    span = 1126259462.4101, 1126259462.4145
    scene = result_of({"t": np.linspace(*span)}).explore(region={"t": span}).scene
    assert scene.selection_text() == "1126259462.4101 ≤ t ≤ 1126259462.4145"
    given = {"loc": span[0], "scale": 0.0044}
    assert str(SciPyPrior("uniform", given)) == "uniform on [1126259462.4101, 1126259462.4145]"
    assert str(SciPyPrior("norm", given)) == "norm(loc=1126259462.4101, scale=0.0044)"


def test_names_reach_the_widgets_as_text_in_the_order_of_the_axes():
    long = "a_very_long_name_" * 4
    result = mixed_result(500, options=("a<b", "<i>", np.sin)).derive(
        **{"<u>": lambda a: a, f"{long}end": lambda a: -a}
    )
    shown = ["law", "<u>", f"{long}end", "a"]
    explorer = result.explore(parameters=shown, region={"law": ["a<b", np.sin]}).wait()
    parameters, options = explorer.view.layout.select(pn.widgets.MultiChoice)
    assert parameters.values[:4] == shown and parameters.labels[1] == "&lt;u&gt;"
    assert options.value == ["a<b", "sin"] and options.labels == ["a&lt;b", "sin", "&lt;i&gt;"]
    assert explorer.scene.selection_text() == "law is a<b or sin"
    names = explorer.view.corner.figure.xaxis[1].formatter.args["texts"]
    assert names[2] == "a_very_lon…_name_end"


def test_a_double_click_downloads_what_is_on_show_and_restores_the_button(gaussian):
    explorer = gaussian.explore().wait()
    button = explorer.view.downloads[1]
    explorer.priors["a"] = {"width": 1}  # which the page cannot notice

    async def click_twice():
        return await asyncio.gather(button.callback(), button.callback())

    assert all(file.read().startswith(b"a,b\r\n") for file in asyncio.run(click_twice()))
    assert (button.label, button.filename) == ("Draws (CSV)", "draws.csv")


def test_results_are_ranked_as_compare_ranks_them(gaussian, two_modes):
    explorer = two_modes.explore(gaussian, legend=["two", "<one>"]).wait()
    html, exact = explorer.view.tables["ranking"].html, stats.norm.pdf(1, 0, 5**0.5) / 20
    assert html.index("&lt;one&gt;") < html.index("two") and "<one>" not in explorer.view.key.html
    assert "Verdict on two" in explorer.view.verdict.html
    shown = [float(text) for text in re.findall(r"<td>(0\.\d+)</td>\s*</tr>", html)]
    assert shown == pytest.approx(np.array([exact, 1 / 400]) / (exact + 1 / 400), abs=0.01)


def test_the_code_and_the_downloads_reproduce_the_view(gaussian, two_modes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = [tmp_path / "one.npz", tmp_path / 'it\'s "two".npz']
    for result, path in zip((gaussian, two_modes), paths, strict=True):
        result.save(path)
    settings = {"mode": 0, "region": {"b": (0, np.inf)}, "priors": {"a": {"width": 30}}}
    explorer = PosteriorExplorer(open_files(paths), focus=paths[1].stem, **settings)
    names = {}
    with pytest.warns(wb.WorkbenchWarning, match="not reliable"):
        exec(explorer.code, names)
    (evidence, _), _, (probability, error) = tiles(explorer)
    assert (names["probability"], names["error"]) == pytest.approx((probability, error), abs=1e-4)
    assert names["ranking"].log_evidence[paths[1].stem] == pytest.approx(evidence, abs=1e-3)
    assert tiles(names["explorer"]) == tiles(explorer)
    figure = explorer.scene.figure()
    assert pixels(names["figure"]) == pixels(figure)
    assert re.match(
        "Reweighted to a ~ uniform.*NOT reliable", figure.texts[0].get_text(), re.DOTALL
    )
    draws = pd.read_csv(io.BytesIO(explorer.scene.csv()))
    assert set(draws.pop("verdict")) == {"NOT reliable"}
    assert set(draws.pop("reweighted_to")) == {"a ~ uniform on [-15, 15]"}
    pd.testing.assert_frame_equal(draws, names["draws"])


def test_a_sound_result_downloads_without_marks(gaussian):
    scene = gaussian.explore().scene
    assert scene.csv().startswith(b"a,b\r\n") and scene.file_name("draws", "csv") == "draws.csv"
    assert not scene.figure().texts


def test_a_zoom_closes_in_on_the_selection(two_modes):
    view = Drawing(two_modes.explore(mode=1, zoom=True).scene).corner.views[0]
    assert -5.5 < view.low < -4 and -2 < view.high < -0.5


@pytest.mark.parametrize("name", ["v1_automatic", "v1_wgma", "v2_automatic", "v2_chains"])
def test_released_results_open_and_their_code_runs(root, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (sample,) = open_files([root / "tests" / "fixtures" / f"{name}.npz"])
    first = sample.result.names[0]
    region = {first: (None, float(np.median(sample.result[first])))}
    explorer, names = PosteriorExplorer([sample], region=region, parameters=first), {}
    assert tiles(explorer)[2][0] == pytest.approx(0.5, abs=0.05)
    assert "<table" in explorer.view.tables["diagnostics"].html
    exec(explorer.code, names)
    assert names["probability"] == pytest.approx(tiles(explorer)[2][0], abs=1e-3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"parameters": ["c"]}, "unknown"),
        ({"region": {"a": (2, 1)}}, "lower end first"),
        ({"region": {"a": 2}}, "must be a pair"),
        ({"mode": 3}, "no mode 3"),
        ({"priors": {"a": stats.norm()}}, "reweighted"),
        ({"priors": {"a": {"scale": 1}}}, "no slider 'scale'"),
        ({"priors": {"a": {"width": -1}}}, "width positive"),
        ({"legend": ["x", "y"]}, "1 different names"),
        ({"truths": [0, 0]}, "not a setting"),
    ],
)
def test_a_wrong_setting_is_named(gaussian, settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        gaussian.explore(**settings)
