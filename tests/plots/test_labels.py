from dataclasses import replace

import holoviews as hv
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import workbench as wb
from workbench import plots
from workbench.engine.results.figures.labels import bokeh_label, text_label
from workbench.plots import charts
from workbench.plots.charts import posteriors, regression
from workbench.plots.live import Canvas

BOX = [(-4, 4)] * 2
ESCAPED = {
    "a$_$b": r"a\$_\$b",
    "US$/AU$": r"US\$/AU\$",
    r"$\nonsense$": r"\$\nonsense\$",
    "$": r"\$",
    "a\tb": "a b",
} | {name: name for name in ("<b>", "5%", "Weight", "a\\", "{x}", r"$\alpha$", r"$\mu$ in \$")}


def log_density(x):
    return -0.5 * (x**2).sum(1)


@pytest.fixture(scope="module")
def result():
    return wb.sample(log_density, bounds=BOX, vectorized=True, ess=300, seed=0)


def drawn_texts(figure):
    figure.draw_without_rendering()
    return {text.get_text() for text in figure.findobj(Text)}


@pytest.mark.parametrize(("name", "escaped"), ESCAPED.items())
def test_any_name_can_be_drawn(result, name, escaped):
    assert text_label(name) == text_label(escaped) == escaped
    named = replace(result, names=(name, "y"))
    assert escaped in drawn_texts(named.plot(kind="marginals"))
    fit = plots.fit(named, log_density, BOX)
    assert escaped in drawn_texts(hv.render(fit, backend="matplotlib"))
    assert hv.render(fit, backend="bokeh").xaxis[0].axis_label == name


@pytest.mark.parametrize("kind", ["corner", "weights", "convergence"])
def test_a_legend_shows_any_name(result, kind):
    texts = drawn_texts(result.plot(result, kind=kind, legend=["a$_$b", "_null"]))
    assert {r"a\$_\$b", "\u200b_null"} <= {text.partition(":")[0] for text in texts}


def test_other_figures_show_names_as_text(result):
    name, draws = "a$_$b", np.exp(result.draws)
    named, x = replace(result, names=(name, "y")), np.arange(2)
    band = plots.band(x, draws, axes=("$^$", name), label=name)
    elements = (plots.draws(named), plots.draws(named, name), band, band * hv.Curve(x, label="b"))
    figures = [hv.render(element, backend="matplotlib") for element in elements]
    table = pd.DataFrame({name: [1.0, 2.0], "method": [name, "$^$"]})
    figure, (first, second, third) = charts.panels(3, titles=[name])
    charts.curves(first, table, name, name, by="method")
    charts.ranking(second, table, name, title=name)
    charts.heatmap(third, table.assign(z=1.0), "method", name, "z")
    figures += [
        figure,
        charts.side_by_side({name: result}, log_density, BOX, names=[name, name]),
        posteriors.stacked_marginals({name: draws}, draws, [name, name]),
        posteriors.pairs({name: draws}, [name, name], [(0, 1)]),
        regression.marginals({name: draws}, draws, [name, name]),
    ]
    for figure in figures:
        assert ESCAPED[name] in drawn_texts(figure)
    both = hv.render(band * plots.band(x, draws, label="b"), backend="bokeh")
    assert [item.label.value for item in both.legend[0].items] == [name, "b"]


def test_bokeh_typesets_only_well_formed_formulas(result):
    assert bokeh_label(r"$$\alpha$$") == r"$$\alpha$$"
    for name in ("a$$_$$b", r"x\[0\]", r"\(%\)"):
        figure = hv.render(plots.draws(replace(result, names=(name, "y"))), backend="bokeh")
        for shown in (figure.xaxis[0].axis_label, Canvas().labels([name])[0].values["axis_label"]):
            assert shown.replace("\u200b", "") == name
            assert not any(mark in shown for mark in ("$$", r"\[", r"\("))
