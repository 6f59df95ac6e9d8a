import numpy as np
import pytest
from mixed_result import LAW, K, mixed_result, result_of

from workbench.engine.variables import Variable

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def result():
    return mixed_result()


def area(collection):
    return sum(
        abs(np.sum(x * np.roll(y, 1) - y * np.roll(x, 1))) / 2
        for x, y in (path.vertices.T for path in collection.get_paths())
    )


def test_bars_squares_and_violins_show_the_probabilities(result):
    figure = result.plot(parameters=["a", "k", "law"], truths={"law": "power", "k": 2})
    *_, k, violins, squares, law = figure.axes
    chances, exact_k = np.array(list(LAW.values())), K.pmf(range(5))
    np.testing.assert_allclose([bar.get_height() for bar in law.patches], chances, atol=0.02)
    np.testing.assert_allclose([bar.get_height() for bar in k.patches], exact_k, atol=0.02)
    assert [text.get_text() for text in law.get_xticklabels()] == list(LAW)
    assert (law.lines[0].get_xdata()[0], k.lines[0].get_xdata()[0]) == (1, 2)
    areas = np.array([area(violin) for violin in violins.collections])
    np.testing.assert_allclose(areas / areas.sum(), chances, atol=0.02)
    areas = np.array([square.get_width() ** 2 for square in squares.patches])
    np.testing.assert_allclose(areas / areas.sum(), np.outer(exact_k, chances).ravel(), atol=0.02)
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_an_overlay_matches_options_by_name(result):
    other = mixed_result(options=("power", "linear", "steep"))
    (axes,) = result.plot(other, parameters="law").axes
    assert [text.get_text() for text in axes.get_xticklabels()] == [*LAW, "steep"]
    heights = {round(bar.get_center()[0]): bar.get_height() for bar in axes.patches[3:]}
    assert heights == pytest.approx({0: 0.7, 1: 0.2, 3: 0.1}, abs=0.02)


def test_an_integer_with_many_values_has_no_empty_bins():
    k = np.arange(14_000) // 100
    variables = Variable("k", discrete=True), Variable("a")
    columns = {"k": 1.0 * k, "a": np.random.default_rng(0).normal(size=len(k))}
    limits = np.array([(-0.5, 139.5), (-np.inf, np.inf)])
    axes = result_of(columns, variables=variables, limits=limits).plot().axes[0]
    np.testing.assert_allclose(axes.patches[0].get_data().values, 1 / 140, rtol=0.05)


def test_a_vector_goes_by_its_name(result):
    options = {"kind": "marginals", "parameters": "gain"}
    figure = result.plot(**options, truths={"gain": [1, 2, 3]}, labels={"gain": "$g$"})
    assert [axes.get_xlabel() for axes in figure.axes] == ["$g_{0}$", "$g_{1}$", "$g_{2}$"]
    assert [axes.lines[0].get_xdata()[0] for axes in figure.axes] == [1, 2, 3]
    figure = result.plot(kind="marginals", truths=[[1, 2, 3], 0, 1, "flat", 2.5])
    assert [axes.lines[0].get_xdata()[0] for axes in figure.axes] == [1, 2, 3, 0, 1, 2]
    with pytest.raises(ValueError, match=r"shape \(2,\), but it has \(3,\)"):
        result.plot(truths={"gain": [1, 2]})
    with pytest.raises(ValueError, match="Its options are"):
        result.plot(truths={"law": "cubic"})


def test_derived_quantities_and_extras_join_the_figure_but_not_a_list_of_truths():
    a = np.random.default_rng(0).normal(size=500)
    limits = np.array([(1, 1), (-np.inf, np.inf)])
    extras = {"twice": 2 * a, "same": np.ones(500), "curve": np.outer(a, [1, 2])}
    result = result_of({"c": np.ones(500), "a": a}, limits=limits, extras=extras)
    figure = result.plot(kind="marginals", truths=[1, 0.5])
    assert [[line.get_xdata()[0] for line in axes.lines] for axes in figure.axes] == [[0.5], []]
    figure = result.derive(shifted=lambda a: a + 1).plot(kind="marginals")
    assert [axes.get_xlabel() for axes in figure.axes] == ["a", "shifted", "twice"]
    assert result.plot(parameters="curve[1]").axes[0].get_xlabel() == "curve[1]"
