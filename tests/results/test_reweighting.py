import numpy as np
import pytest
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
    with pytest.raises(ValueError, match="whole prior"):
        wide.reweighted({"a": stats.norm()})
    with pytest.raises(ValueError, match="zero at every point"):
        wide.reweighted(dict.fromkeys(NAMES, stats.uniform(500, 1)))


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
