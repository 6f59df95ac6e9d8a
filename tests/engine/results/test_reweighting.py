from dataclasses import replace

import numpy as np
import pytest
from round_trip import reloaded
from scipy import special, stats

import workbench as wb

NAMES = ["a", "b"]


def log_likelihood(x):
    return stats.norm.logpdf(1.0, x[:, :2], 0.5).sum(1)


def run(prior=None, seed=0, **options):
    return wb.sample(log_likelihood, prior, vectorized=True, seed=seed, ess=2000, **options)


def normals(mean, sd):
    return dict.fromkeys(NAMES, stats.norm(mean, sd))


def exact_evidence(mean, sd):
    return 2 * stats.norm.logpdf(1.0, mean, np.hypot(sd, 0.5))


def assert_right(result, mean, sd):
    table = result.summary().table.loc[NAMES]
    assert result.reliable, result.warnings
    assert abs(result.log_evidence - exact_evidence(mean, sd)) < 4 * result.log_evidence_error
    assert (abs(table["mean"] - (mean / sd**2 + 4) / (sd**-2 + 4)) < 4 * table["mc error"]).all()


@pytest.fixture(scope="module")
def wide():
    return run(normals(0, 3))


def test_a_narrower_prior_gives_its_own_posterior_and_evidence(wide):
    assert_right(wide.reweighted(prior=normals(0.5, 0.7)), 0.5, 0.7)
    same = wide.reweighted(normals(0, 3))
    assert same.log_evidence == pytest.approx(wide.log_evidence)
    assert same.log_evidence_error == pytest.approx(wide.log_evidence_error)


def test_parameters_are_matched_by_name_and_fixed_ones_may_be_left_out():
    result = run({**normals(0, 3), "c": 2.0})
    cut = result.reweighted({"b": stats.uniform(1, 4), "a": stats.norm(0, 3)})
    assert cut.reliable
    assert cut["a"].min() < 1 < cut["b"].min()
    exact = exact_evidence(0, 3) / 2 + np.log(0.5 / 4)
    assert abs(cut.log_evidence - exact) < 4 * cut.log_evidence_error
    assert not cut.reweighted(normals(0, 3)).reliable
    with pytest.raises(ValueError, match="cannot fix 'c', free it"):
        result.reweighted({**normals(0, 3), "c": stats.norm()})


def test_bounds_and_the_papers_samplers_are_reweighted_too():
    target = wb.Target(log_likelihood, bounds=dict.fromkeys(NAMES, (-9, 9)), vectorized=True)
    sampler = wb.WGMA(wb.Mixture.grid([(-2, 4)] * 2, 10), draws_per_component=100)
    for result in (wb.sample(target, seed=0), sampler.run(target, seed=0)):
        assert_right(result.reweighted(normals(0, 1)), 0, 1)


def test_unit_cube_priors_serve_on_either_side(wide, tmp_path):
    def transform(u):
        return 3 * special.ndtri(u)

    assert_right(wide.reweighted(special.ndtri), 0, 1)
    result = run(transform, names=NAMES)
    assert_right(result.reweighted(normals(0, 1)), 0, 1)
    result.save(tmp_path / "result.npz")
    with pytest.raises(ValueError, match="prior="):
        wb.load(tmp_path / "result.npz").reweighted(normals(0, 1))
    assert_right(
        wb.load(tmp_path / "result.npz").reweighted(normals(0, 1), old_prior=transform), 0, 1
    )


def test_a_transform_that_folds_the_cube_is_refused(wide):
    with pytest.raises(ValueError, match="one-to-one"):
        wide.reweighted(lambda u: special.ndtri(np.sort(u)))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (normals(0, 3), normals(3.5, 0.2), "sample is thin"),
        (normals(0, 1), normals(0, 10), "did not look for modes"),
        (dict.fromkeys(NAMES, stats.uniform(0, 2)), normals(0, 3), "support in a, b"),
        (dict.fromkeys(NAMES, stats.uniform(-2, 4)), normals(0, 0.55), "support in a, b"),
        ({("a", "b"): wb.Ordered(stats.norm(0, 3))}, normals(0, 3), "outside the old"),
        ({("a", "b"): lambda u: 2 * u}, normals(1, 1), "outside the old"),
    ],
)
def test_a_prior_that_favours_unexplored_places_is_flagged(old, new, message):
    result = run(old).reweighted(new)
    assert not result.reliable
    assert message in " ".join(result.warnings)


def test_mistakes_are_named(wide):
    with pytest.raises(ValueError, match=r"names \['c'\]"):
        wide.reweighted({"c": stats.norm()})
    with pytest.raises(ValueError, match="at least one"):
        wide.reweighted({})
    with pytest.raises(ValueError, match="share one prior"):
        run({("a", "b"): stats.multivariate_t([0, 0], df=5)}).reweighted({"a": stats.norm()})
    with pytest.raises(ValueError, match="zero at every point"):
        wide.reweighted(dict.fromkeys(NAMES, stats.uniform(500, 1)))


def test_only_the_entries_that_change_are_needed(wide, tmp_path):
    half = (exact_evidence(0.5, 0.7) + exact_evidence(0, 3)) / 2
    for result in (wide, reloaded(wide, tmp_path), replace(wide, kept_prior=None)):
        first = result.reweighted({"b": stats.norm(0.5, 0.7)})
        assert first.reliable and abs(first.log_evidence - half) < 4 * first.log_evidence_error
        for again in (first, reloaded(first, tmp_path)):
            assert_right(again.reweighted({"a": stats.norm(0.5, 0.7)}), 0.5, 0.7)


def test_bounds_that_are_kept_stay_without_a_prior(tmp_path):
    result = run(bounds=dict.fromkeys(NAMES, (-9, 9)))
    for each in (result, reloaded(result, tmp_path), replace(result, kept_prior=None)):
        new = each.reweighted({"a": stats.norm(0, 1)})
        assert abs(new.log_evidence - exact_evidence(0, 1) / 2) < 4 * new.log_evidence_error


def test_an_entry_that_a_file_cannot_hold_is_asked_for(tmp_path):
    prior = {("a", "b"): stats.multivariate_t([0, 0], df=5), "c": stats.norm()}
    loaded = reloaded(run(prior), tmp_path)
    with pytest.raises(ValueError, match="old_prior="):
        loaded.reweighted({"c": stats.norm(0, 0.8)})
    assert loaded.reweighted({"c": stats.norm(0, 0.8)}, old_prior=prior).reliable


@pytest.mark.parametrize("depth", [14, 20, 60])
def test_a_prior_that_favours_a_mode_too_light_to_sample_is_flagged(depth, tmp_path):
    def aliased(x):
        peaks = -0.5 * ((x[:, :1] - [2, 7]) / 0.01) ** 2 - [0, depth]
        return special.logsumexp(peaks, axis=1) - x[:, 1] ** 2 / 2

    def towards_the_alias(log_odds):
        sd = 5 / np.sqrt(2 * log_odds)
        return {"a": stats.truncnorm(-7 / sd, 3 / sd, 7, sd)}

    prior = {"a": stats.uniform(0, 10), "b": stats.norm(0, 3)}
    result = wb.sample(aliased, prior, vectorized=True, seed=0)
    unsurveyed, halfway = replace(result), result.reweighted(towards_the_alias(depth / 2))
    unsurveyed.mixture.survey = None
    for each in (result, reloaded(result, tmp_path), unsurveyed, halfway):
        new = each.reweighted(towards_the_alias(depth))
        assert not new.reliable and "Sample under the new prior" in new.warnings[0]
    assert result.reweighted(towards_the_alias(2)).reliable
    assert result.reweighted({"a": stats.uniform(2, 0.003)}).reliable


def test_a_prior_far_from_data_with_one_mode_is_right():
    def sharp(x):
        return stats.norm.logpdf(5.0, x, 0.02).sum(1)

    result = wb.sample(sharp, normals(0, 10), vectorized=True, seed=0).reweighted(normals(0, 1))
    assert result.reliable
    assert abs(result.log_evidence - 2 * stats.norm.logpdf(5, 0, np.hypot(1, 0.02))) < 0.03


def test_a_spike_that_falls_between_the_points_is_flagged(wide):
    spiked = stats.Mixture([stats.Normal(mu=1, sigma=1e-7), stats.Normal(sigma=3)])
    assert not wide.reweighted({"a": spiked}).reliable


def test_a_point_clamped_to_the_edge_of_a_vanishing_prior_cannot_dominate():
    result = run({"a": stats.beta(3, 1, scale=2), "b": stats.norm(0, 3)})
    row = result.log_weights.argmin()
    points, log_prior = result.points.copy(), result.log_prior.copy()
    points[row, 0], log_prior[row] = 1e-300, -1380.0
    wider = {"a": stats.uniform(0, 2)}
    clamped = replace(result, points=points, log_prior=log_prior).reweighted(wider)
    assert clamped.log_evidence == pytest.approx(result.reweighted(wider).log_evidence, abs=0.02)


@pytest.mark.slow
def test_the_errors_are_calibrated():
    scores = []
    for seed in range(100):
        original = run(normals(0, 3), seed)
        result = original.reweighted(normals(0, 1))
        row = original.summary().table.loc["a"]
        scores.append(
            [
                (result.log_evidence - exact_evidence(0, 1)) / result.log_evidence_error,
                (row["mean"] - 4 / (4 + 1 / 9)) / row["mc error"],
            ]
        )
    assert ((np.abs(scores) < 2).mean(0) >= 0.9).all()


def angular(x):
    return 2 * np.cos(x[:, 0] - 3) + stats.norm.logpdf(1.0, x[:, 1], 0.5)


def assert_right_on_the_circle(result, kappa, loc, sd):
    """A product of von Mises densities is another."""
    pull = 2 * np.exp(3j) + kappa * np.exp(1j * loc)
    exact = np.log(special.i0(abs(pull)) / special.i0(kappa)) + exact_evidence(0, sd) / 2
    assert result.reliable, result.warnings
    assert abs(result.log_evidence - exact) < 4 * result.log_evidence_error < 0.1
    mean = pull / abs(pull) * special.i1(abs(pull)) / special.i0(abs(pull))
    assert abs(result.weights @ np.exp(1j * result.points[:, 0]) - mean) < 0.05


@pytest.mark.parametrize("first", [stats.vonmises(0.5, 0), stats.uniform(-1, 2 * np.pi)])
def test_an_angle_is_wrapped_into_the_turn_of_its_new_prior(first, tmp_path):
    prior = {"a": first, "b": stats.norm(0, 3)}
    result = wb.sample(angular, prior, periodic=["a"], vectorized=True, seed=0)
    moved = result.reweighted({"a": stats.vonmises(1, 4)})
    assert_right_on_the_circle(moved, 1, 4, 3)
    assert len(moved.points) == len(result.points) and moved.periodic == ("a",)
    assert moved.limits[0] == pytest.approx([4 - np.pi, 4 + np.pi])
    assert (np.abs(moved["a"] - 4) < np.pi).all()
    again = reloaded(moved, tmp_path).reweighted({"b": stats.norm(0, 2)})
    assert_right_on_the_circle(again, 1, 4, 2)


def test_a_file_keeps_a_circular_prior(tmp_path):
    prior = {"a": stats.vonmises(1, 2), "b": stats.norm(0, 3)}
    result = reloaded(wb.sample(angular, prior, vectorized=True, seed=0), tmp_path)
    assert_right_on_the_circle(result.reweighted({"b": stats.norm(0, 2)}), 1, 2, 2)


def test_an_arc_of_a_circle_is_not_periodic():
    prior = {"a": stats.uniform(0, 2 * np.pi), "b": stats.norm(0, 3)}
    result = wb.sample(angular, prior, periodic=["a"], vectorized=True, seed=0)
    arc, a = result.reweighted({"a": stats.uniform(0, 3)}), np.linspace(0, 3, 3001)
    mean = np.average(a, weights=np.exp(2 * np.cos(a - 3)))
    assert arc.periodic == ()
    assert arc.summary().table.loc["a", "mean"] == pytest.approx(mean, abs=0.05)


def test_earlier_notes_are_kept_and_marked_once():
    result = wb.sample(lambda x: -0.5 * x[:, 0] ** 2, [stats.norm()], vectorized=True, seed=0)
    wider = result.reweighted([stats.norm(0, 1.8)])
    [note] = wider.warnings
    narrower = wider.reweighted([stats.norm(0, 0.5)])
    for each in (narrower, narrower.reweighted([stats.norm(0, 0.4)])):
        assert each.warnings == [f"Before reweighting: {note}"]
