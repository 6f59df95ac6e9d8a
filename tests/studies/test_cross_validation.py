import numpy as np
import pytest
from scipy import optimize, stats

import workbench as wb
from workbench.errors import WorkbenchWarning
from workbench.studies.cross_validation import cross_validate

# Two normal models with an unknown mean under a flat prior. The data have both of their widths.
SDS = {"narrow": 1.0, "wide": 2.5}
DATA = stats.norm.ppf(np.linspace(0.02, 0.98, 40)) * np.tile([0.7, 2.2], 20)


def pointwise(name, draws, data=DATA):
    return stats.norm.logpdf(data, draws, SDS[name])


def fitted(data):
    def fit(name):
        target = wb.Target(lambda x: pointwise(name, x, data).sum(1), x0=[1.0], vectorized=True)
        return wb.sample(target, seed=0, progress=False)

    return {name: fit(name) for name in SDS}


@pytest.fixture(scope="module")
def results():
    return fitted(DATA)


def test_scores_and_weights_match_the_closed_form(results):
    n = len(DATA)
    others = (DATA.sum() - DATA) / (n - 1)
    exact = {k: stats.norm.logpdf(DATA, others, sd * np.sqrt(n / (n - 1))) for k, sd in SDS.items()}
    share = optimize.minimize_scalar(
        lambda w: -np.log(w * np.exp(exact["narrow"]) + (1 - w) * np.exp(exact["wide"])).sum(),
        bounds=(0, 1),
    ).x
    table = cross_validate(results, pointwise)
    assert table["elpd"].is_monotonic_decreasing and table["reliable"].all()
    for name, values in exact.items():
        assert table.loc[name, "elpd"] == pytest.approx(values.sum(), abs=0.25)
        assert table.loc[name, "elpd_error"] == pytest.approx(values.std() * np.sqrt(n), rel=0.04)
    assert 0.2 < share < 0.8
    assert table.loc["narrow", "weight"] == pytest.approx(share, abs=0.02)
    assert table["weight"].sum() == pytest.approx(1)


def test_an_observation_that_rules_the_fit_is_flagged():
    data = np.append(DATA[18:22], 15.0)
    with pytest.warns(WorkbenchWarning, match="Pareto k reaches"):
        table = cross_validate(fitted(data), lambda name, draws: pointwise(name, draws, data))
    assert not table.loc["narrow", "reliable"]


def test_a_fit_that_is_not_reliable_is_flagged(results):
    target = wb.Target(lambda x: pointwise("wide", x).sum(1), x0=[1.0], vectorized=True)
    poor = wb.WGMA(wb.Mixture([2.0, 3.0], 1e-4), draws_per_component=200).run(target, seed=0)
    with pytest.warns(WorkbenchWarning, match="'wide' is not reliable"):
        table = cross_validate(results | {"wide": poor}, pointwise)
    assert table["reliable"].to_dict() == {"narrow": True, "wide": False}


def test_draws_that_repeat_one_point_get_its_score_and_no_tail(results):
    def stuck(name, draws):
        return pointwise(name, np.zeros_like(draws) if name == "wide" else draws)

    with pytest.warns(WorkbenchWarning, match="Pareto k reaches inf"):
        table = cross_validate(results, stuck)
    assert table.loc["wide", "elpd"] == pytest.approx(pointwise("wide", 0.0).sum(), abs=1e-3)
    assert table["weight"].sum() == pytest.approx(1) and not table.loc["wide", "reliable"]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda name, draws: pointwise(name, draws).sum(1), "gave the shape"),
        (lambda name, draws: pointwise(name, draws) * np.nan, "not finite"),
        (lambda name, draws: pointwise(name, draws)[:, : len(name)], "share their observations"),
    ],
)
def test_a_bad_function_is_refused(results, function, message):
    with pytest.raises(ValueError, match=message):
        cross_validate(results, function)


def test_bad_results_are_refused(results):
    with pytest.raises(ValueError, match="two or more"):
        cross_validate({"wide": results["wide"]}, pointwise)
    with pytest.raises(TypeError, match="must be a Result"):
        cross_validate(results | {"wide": np.zeros(3)}, pointwise)
