import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import entr, expit

import workbench as wb
from workbench import problems
from workbench.errors import DataError, WorkbenchWarning
from workbench.problems import dose_design
from workbench.problems.dose_design import published

SCREEN, CURVES = dose_design.simulate()
PAST = SCREEN.without("CL_0001")
FITTED, CLUSTERED = dose_design.fit_prior(PAST), published.clustered_prior(PAST, components=2)
SMALL = dose_design.Prior(
    wb.Mixture([[-1.0, 2.0], [1.5, 1.0]], [[[1.0, 0.2], [0.2, 0.3]], np.eye(2) / 2], [0.7, 0.3]),
    doses=[0.3, 1.0, 4.0],
    centre=0.0,
)


def plain_grid(prior, reach=9, cells=300):
    axis = (np.arange(cells) + 0.5) * 2 * reach / cells - reach
    curves = np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2)
    return curves, np.exp(prior.mixture.logpdf(curves)) * (2 * reach / cells) ** 2


def enumerated_information(prior, counts):
    curves, masses = plain_grid(prior, cells=60)
    chances = expit(curves[:, :1] + curves[:, 1:] * np.log(prior.doses))
    tables = [
        stats.binom.pmf(np.arange(n + 1)[:, None], n, p)
        for n, p in zip(counts, chances.T, strict=True)
    ]
    outcomes = [masses @ np.prod(rows, axis=0) for rows in itertools.product(*tables)]
    return entr(outcomes).sum() - sum(entr(table).sum(0) @ masses for table in tables)


def as_frame(screen):
    lines, doses = np.meshgrid(screen.lines, screen.doses, indexing="ij")
    columns = {"line": lines, "dose": doses, "outcome": screen.responded, "n": screen.wells}
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()})


def test_the_simulated_screen_is_the_papers():
    assert SCREEN.responded[:3].tolist() == [[0] * 6 + [top] for top in (1, 2, 3)]
    assert SCREEN.binarised().responded[:3, -1].tolist() == [0, 1, 1]
    mixture = CLUSTERED.mixture
    order = np.argsort(-mixture.weights)
    np.testing.assert_allclose(mixture.weights[order], [0.61, 0.39], atol=1e-3)
    np.testing.assert_allclose(mixture.means[order], [[-4.946, 0], [-7.184, 2.7]], atol=1e-3)
    variances = mixture.covariances[order].diagonal(axis1=1, axis2=2)
    np.testing.assert_allclose(variances, [[0.01, 0.01], [0.148, 0.1]], atol=1e-3)


def test_simulated_curves_follow_the_population():
    _, curves = dose_design.simulate(2000, seed=0)
    single = dose_design.population().moment_matched().mixture
    np.testing.assert_allclose(curves.mean(axis=0), single.means[0], rtol=0.03)
    np.testing.assert_allclose(np.cov(curves.T), single.covariances[0], rtol=0.08)


def test_the_papers_designs_and_ec50s_come_back():
    rules = published.surrogate_design, dose_design.d_optimal_design, dose_design.uniform_design
    designs = [rule(CLUSTERED, 21).tolist() for rule in rules]
    assert designs == [[1] * 6 + [15], [0, 0, 0, 0, 10, 0, 11], [3] * 7]
    for design, ec50 in zip(designs, [0.06972, 0.06949, 0.07778], strict=True):
        fit = published.reversed_update(CLUSTERED, design, [0] * 7)
        assert np.exp(CLUSTERED.log_ec50(fit.means[0])) == pytest.approx(ec50, abs=2e-5)


@pytest.mark.parametrize(
    ("counts", "error"), [([0, 1, 0], 1e-3), ([2, 3, 1], 2e-3), ([9] * 3, 0.01)]
)
def test_information_agrees_with_enumeration(counts, error):
    exact = enumerated_information(SMALL, counts)
    assert dose_design.information(SMALL, counts) == pytest.approx(exact, abs=error)
    assert published.surrogate(SMALL, counts) > exact - error


def test_each_greedy_well_is_the_best_next_one():
    designs, totals = dose_design.greedy_path(SMALL, 6)
    for before, total in zip([np.zeros(3, int), *designs], totals, strict=False):
        best = max(enumerated_information(SMALL, before + one) for one in np.eye(3, dtype=int))
        assert total == pytest.approx(best, abs=2e-3)
    assert (dose_design.greedy_design(SMALL, 6) == designs[-1]).all()


def test_too_few_lines_or_nodes_are_reported():
    with pytest.warns(WorkbenchWarning, match="8 past lines say little"):
        dose_design.fit_prior(dose_design.simulate(8)[0])
    with pytest.warns(WorkbenchWarning, match="more nodes"):
        dose_design.information(SMALL, [10, 10, 10], nodes=32)


def test_the_d_optimal_design_finds_the_textbook_doses():
    prior = dose_design.Prior(wb.Mixture([[0.0, 1.0]], 1.0), np.exp(np.linspace(-4, 4, 17)), 0.0)
    counts = dose_design.d_optimal_design(prior, 100)
    assert counts[np.isclose(np.abs(prior.x), 1.5)].min() >= 45


@pytest.mark.parametrize("wells", [1, 5, 7, 20])
def test_the_uniform_design_is_even(wells):
    counts = dose_design.uniform_design(FITTED, wells)
    assert counts.sum() == wells
    assert np.ptp(counts) <= 1


@pytest.mark.parametrize("responded", [[0, 0, 0], [1, 4, 9]])
def test_the_posterior_agrees_with_a_plain_grid(responded):
    counts, (curves, masses) = np.array([5, 8, 10]), plain_grid(SMALL, cells=500)
    odds = curves[:, :1] + curves[:, 1:] * np.log(SMALL.doses)
    masses *= np.prod(expit(odds) ** responded * expit(-odds) ** (counts - responded), axis=1)
    exact, weights = dose_design.Posterior(SMALL, counts, responded), masses / masses.sum()
    assert exact.log_evidence == pytest.approx(np.log(masses.sum()), abs=1e-6)
    assert exact.entropy() == pytest.approx(entr(weights).sum() + 2 * np.log(18 / 500), abs=1e-5)
    draws = exact.sample(50_000, seed=0)
    np.testing.assert_allclose(draws.mean(axis=0), weights @ curves, atol=0.01)
    np.testing.assert_allclose(np.cov(draws.T), np.cov(curves.T, aweights=weights), atol=0.01)
    below = [weights @ (-curves[:, 0] / curves[:, 1] < np.log(end)) for end in exact.ec50()]
    np.testing.assert_allclose(below, [0.025, 0.5, 0.975], atol=0.005)


def test_a_laplace_step_reaches_the_mode_from_far_away():
    prior, counts, responded = CLUSTERED.moment_matched(), [30] * 7, [0, 3, 9, 20, 28, 30, 30]
    target = dose_design.Posterior(prior, counts, responded).target()
    best = optimize.minimize(lambda x: -target.log_density(x[None])[0], [0.0, 1.0])
    fit = dose_design.laplace_mixture(prior, counts, responded)
    np.testing.assert_allclose(fit.means[0], best.x, atol=1e-4)


def test_laplace_weights_approach_the_exact_ones():
    counts, responded = [200, 200, 200], [50, 120, 180]
    draws = dose_design.Posterior(SMALL, counts, responded).sample(20_000, seed=0)
    shares = np.exp(SMALL.mixture.gaussians.log_joint(draws) - SMALL.mixture.logpdf(draws)[:, None])
    weights = dose_design.laplace_mixture(SMALL, counts, responded).weights
    np.testing.assert_allclose(weights, shares.mean(axis=0), atol=0.01)


def test_the_automatic_sampler_matches_the_quadrature():
    exact = dose_design.Posterior(FITTED, *SCREEN.outcome("CL_0001"))
    result, draws = wb.sample(exact.target(), seed=0), exact.sample(20_000, seed=0)
    assert result.log_evidence == pytest.approx(exact.log_evidence, abs=0.05)
    assert (np.abs(result.draws.mean(0) - draws.mean(0)) < 0.1 * draws.std(0)).all()
    assert problems.load("dose_design").log_evidence == pytest.approx(exact.log_evidence)


def test_the_fitted_prior_recovers_a_known_population():
    doses, rng = np.geomspace(0.1, 10, 5), np.random.default_rng(0)
    truth = dose_design.Prior(wb.Mixture([[-2, 1.5], [2, 2.5]], 0.2, [0.7, 0.3]), doses, 0.0)
    wells = rng.integers(0, 100, (500, 5))
    responded = rng.binomial(wells, truth.chances(truth.mixture.sample(500, rng)))
    screen = dose_design.Screen(tuple(map(str, range(500))), doses, wells, responded)
    fit = dose_design.fit_prior(screen, components=2).mixture
    np.testing.assert_allclose(fit.weights, [0.7, 0.3], atol=0.1)
    np.testing.assert_allclose(fit.means, truth.mixture.means, atol=0.3)
    np.testing.assert_allclose(fit.covariances[0], 0.2 * np.eye(2), atol=0.15)


def test_intervals_cover_and_better_designs_err_less():
    truth = dose_design.population()
    curves, errors = truth.mixture.sample(2000, seed=0), []
    for rule in dose_design.greedy_design, dose_design.uniform_design:
        own, fitted = (dose_design.rehearse(p, rule(p, 14), curves) for p in (truth, FITTED))
        assert own["covers"].mean() == pytest.approx(0.95, abs=0.02)
        assert fitted["covers"].mean() > 0.92
        errors.append(fitted["error"].abs().median())
    assert errors[0] < errors[1]


def test_the_delta_method_agrees_with_the_exact_interval_given_many_wells():
    counts, curves = [300, 300, 300], [[-1.0, 2.0]]
    exact, paper = (
        dose_design.rehearse(SMALL, counts, curves, update=u) for u in ("exact", "paper")
    )
    ends = ["low", "estimate", "high"]
    np.testing.assert_allclose(exact[ends], paper[ends], rtol=0.015)


def test_a_file_in_other_units_and_order_gives_the_same_design(tmp_path):
    frame = as_frame(PAST).sample(frac=1, random_state=0).assign(dose=lambda rows: 1000 * rows.dose)
    frame.columns = ["Cell", "nM", "Killed", "Tested"]
    frame.to_csv(path := tmp_path / "screen.csv", sep=";", decimal=",", index=False)
    names = {"line": "cell", "dose": "nM", "outcome": "killed", "wells": "tested"}
    prior = dose_design.fit_prior(dose_design.read(path, **names))
    np.testing.assert_allclose(prior.mixture.means, FITTED.mixture.means, rtol=1e-6)
    assert (dose_design.greedy_design(prior, 9) == dose_design.greedy_design(FITTED, 9)).all()
    assert problems.load("dose_design", path, **names).log_evidence == pytest.approx(0, abs=1e-6)
    assert problems.load("dose_design", path, new_line="CL_0002", **names).log_evidence < -0.5


def test_replicates_add_up_and_lines_may_have_their_own_doses():
    frame = pd.DataFrame({"line": list("aaab"), "dose": [1, 1, 5, 2], "live": [80, 50, 3, 101]})
    screen = dose_design.read(frame, viability="live", threshold=50)
    assert screen.wells.tolist() == [[2, 0, 1], [0, 1, 0]]
    assert screen.responded.tolist() == [[1, 0, 1], [0, 0, 0]]
    with pytest.raises(DataError, match=r"no well responded.*threshold"):
        dose_design.read(frame, viability="live")


@pytest.mark.parametrize(
    ("column", "value", "cause"),
    [("dose", 0, "above 0"), ("outcome", 4, "more than the 3"), ("outcome", -1, "negative")],
)
def test_bad_values_are_located(column, value, cause):
    frame = as_frame(PAST)
    frame.loc[11, column] = value
    with pytest.raises(DataError, match=f"row 11.*{column}.*{cause}"):
        dose_design.read(frame, wells="n")


def test_mistakes_are_named():
    with pytest.raises(DataError, match="wells="):
        dose_design.read(as_frame(PAST))
    with pytest.raises(DataError, match="at least two"):
        dose_design.read(as_frame(PAST).assign(dose=1), wells="n")
    with pytest.raises(ValueError, match="at least 5 past lines"):
        dose_design.fit_prior(dose_design.simulate(3)[0])
    with pytest.raises(ValueError, match="no line 'CL_1'"):
        problems.load("dose_design", new_line="CL_1")
    with pytest.raises(ValueError, match="each of the 3 doses"):
        dose_design.information(SMALL, [1, 2])
    with pytest.raises(ValueError, match="whole numbers"):
        dose_design.information(SMALL, [1, 2, 0.5])
    with pytest.raises(ValueError, match="more wells responded"):
        dose_design.Posterior(SMALL, [1, 1, 1], [0, 2, 0])
    with pytest.raises(ValueError, match="floor takes 3"):
        published.surrogate_design(SMALL, 2)
    with pytest.raises(ValueError, match="above 0"):
        replace(SMALL, doses=[0, 1])
