import math

import numpy as np
import pytest
from scipy import optimize, stats

import workbench as wb

MEAN = np.array([1.0, -2.0, 0.5])
COVARIANCE = np.array([[1.0, 0.57, -0.1], [0.57, 0.36, 0.0], [-0.1, 0.0, 0.25]])


def uniform(low, high):
    return stats.uniform(low, high - low)


def gaussian(x):
    return -0.5 * ((x - MEAN) @ np.linalg.inv(COVARIANCE) * (x - MEAN)).sum(-1)


def stacked(u):
    """A transform whose second output depends on two axes."""
    return [20 * u[0] - 10, 5 * u[0] + 30 * u[1] - 20, 10 * u[2] - 5]


def assert_follows(profile, exact, tolerance=1e-4):
    inside = profile.delta_chi2 < profile.depth
    assert profile.reliable and inside.sum() > 2
    assert profile.delta_chi2[inside] == pytest.approx(exact(profile.values[inside]), abs=tolerance)


@pytest.mark.parametrize(
    ("prior", "name"),
    [
        ({"gain": stats.norm(np.zeros(3), 1)}, "gain[1]"),
        ({("a", "b", "c"): stats.multivariate_normal(np.zeros(3), np.eye(3) + 0.5)}, "b"),
        ({("a", "b", "c"): stacked}, "b"),
    ],
)
def test_a_gaussian_under_any_kind_of_prior(prior, name):
    profile = wb.profile(wb.Target(gaussian, prior), name, start=[0, 0, 0], seed=0)
    assert_follows(profile, lambda b: (b + 2) ** 2 / 0.36)
    assert profile.interval() == pytest.approx((-2.6, -1.4), abs=1e-4)
    assert profile.interval(3.84) == pytest.approx(-2 + 0.6 * 3.84**0.5 * np.array([-1, 1]))
    assert profile.log_likelihood == pytest.approx(gaussian(profile.points))
    assert profile.best.point == pytest.approx(MEAN, abs=1e-4)


def test_21_badly_scaled_dimensions_in_wide_batches():
    rng, sizes = np.random.default_rng(0), []
    scales = 10 ** rng.uniform(-4, 4, 21)
    root = scales[:, None] * np.linalg.qr(rng.normal(size=(21, 21)))[0] * np.geomspace(1, 0.01, 21)
    whiten = np.linalg.inv(root)

    def fn(x):
        sizes.append(len(x))
        return -0.5 * (((x - scales) @ whiten.T) ** 2).sum(1)

    target = wb.Target(fn, [stats.norm(0, 5 * scale) for scale in scales], vectorized=True)
    profile = wb.profile(target, "x7", start=np.zeros(21), seed=0)
    assert_follows(profile, lambda x: (x - scales[7]) ** 2 / (root[7] @ root[7]))
    assert np.mean(sizes) > 16


def test_a_scale_with_the_mean_profiled_out():
    data = np.array([0.3, 1.9, -0.8, 1.1, 2.4])

    def exact(sigma):
        return 5 * (np.log(sigma**2 / data.var()) + data.var() / sigma**2 - 1)

    prior = {"mu": stats.norm(0, 10), "sigma": stats.loguniform(1e-3, 1e3)}
    target = wb.Target(
        lambda x: -5 * math.log(x[1]) - ((data - x[0]) ** 2).sum() / 2 / x[1] ** 2, prior
    )
    profile = wb.profile(target, "sigma", start=[0, 5], seed=0)
    assert_follows(profile, exact)
    for level in (1, 2.71, 4, 9):
        assert exact(np.array(profile.interval(level))) == pytest.approx(level, abs=0.01)


def test_the_posterior_can_be_profiled_too():
    target = wb.Target(lambda x: -0.5 * (x[0] - 2) ** 2, {"a": stats.norm()})
    profile = wb.profile(target, "a", of="posterior", start=[0], seed=0)
    assert_follows(profile, lambda a: 2 * (a - 1) ** 2)
    assert profile.log_likelihood == pytest.approx(-0.5 * (profile.values - 2) ** 2)


def test_it_switches_branch_and_has_separate_intervals():
    def branches(a):
        return np.array([a**2, 0.5 + (a - 2.5) ** 2 / 0.25])

    def fn(x):
        first, second = branches(x[:, 0])
        return -0.5 * np.minimum(first + (x[:, 1] - 4) ** 2, second + (x[:, 1] + 4) ** 2 / 0.04)

    target = wb.Target(fn, bounds=[(-10, 10)] * 2, vectorized=True)
    profile = wb.profile(target, "x0", start=wb.sample(target, ess=300, seed=0), seed=0)
    assert_follows(profile, lambda a: branches(a).min(0))
    half = 0.5 * 0.5**0.5
    expected = [(-1, 1), (2.5 - half, 2.5 + half)]
    assert np.array(profile.intervals()) == pytest.approx(np.array(expected), abs=2e-3)
    assert np.array(profile.intervals(4)) == pytest.approx(
        np.array([[-2, 2.5 + 0.5 * 3.5**0.5]]), abs=2e-3
    )
    assert "-1 to 1, and 2.14" in repr(profile)
    (axes,) = profile.plot(label="$a$").axes
    assert axes.get_xlabel() == "$a$" and len(axes.patches) == 3
    x, y = axes.lines[0].get_data()
    assert y[y < 9] == pytest.approx(branches(x).min(0)[y < 9], abs=0.05)


def test_an_interval_ends_at_a_limit_or_at_a_wall():
    def fn(x):
        return -0.5 * (x[0] + 1) ** 2 - (x[1] - x[0]) ** 2 if x[0] < 0.9 else -np.inf

    profile = wb.profile(fn, "x0", bounds=[(0, 5), (-5, 5)], start=[0.5, 1], seed=0)
    assert_follows(profile, lambda a: (a + 1) ** 2 - 1)
    assert profile.interval() == (0, pytest.approx(2**0.5 - 1, abs=1e-3))
    assert profile.interval(4) == (0, pytest.approx(0.9, abs=1e-4))


def test_an_interval_may_be_endless():
    profile = wb.profile(lambda x: -1 / x[0], "a", prior={"a": stats.expon()}, start=[1], seed=0)
    assert profile.reliable and not profile.best.reliable
    assert profile.interval() == (pytest.approx(2, abs=0.01), math.inf)
    assert any("do not bound a from above" in note for note in profile.warnings)


def test_an_angles_interval_runs_through_its_seam():
    target = wb.Target(
        lambda x: 4 * np.cos(x[0] - 0.1) - (x[1] - np.sin(x[0])) ** 2,
        bounds=[(0, 2 * np.pi), (-5, 5)],
        periodic="x0",
    )
    profile, half = wb.profile(target, "x0", start=[5, 0], seed=0), math.acos(7 / 8)
    assert_follows(profile, lambda angle: 8 - 8 * np.cos(angle - 0.1))
    assert profile.interval() == pytest.approx((0.1 - half, 0.1 + half), abs=1e-3)


@pytest.mark.parametrize("single", [stats.norm(0, 3), uniform(-6, 6)])
def test_an_ordered_member_pushes_its_neighbours(single):
    target = wb.Target(
        lambda x: -0.5 * ((x - [-0.5, 0, 1]) ** 2).sum(), {("a", "b", "c"): wb.Ordered(single)}
    )
    profile = wb.profile(target, "b", start=[-2, 1, 2], seed=0)
    assert_follows(
        profile, lambda b: b**2 + np.minimum(b + 0.5, 0) ** 2 + np.maximum(b - 1, 0) ** 2
    )


def test_a_share_of_a_dirichlet():
    counts = np.array([10, 20, 70])
    target = wb.Target(lambda x: counts @ np.log(x), {"w": stats.dirichlet(np.ones(3))})
    profile = wb.profile(target, "w[2]", start=np.ones(3) / 3, seed=0)
    assert_follows(profile, lambda w: 140 * np.log(0.7 / w) + 60 * np.log(0.3 / (1 - w)))
    assert profile.points.sum(1) == pytest.approx(1)


@pytest.mark.parametrize(
    ("width", "prior"), [(5, stats.poisson(20)), (500, stats.randint(-9000, 9000))]
)
def test_an_integer(width, prior):
    target = wb.Target(
        lambda x: -0.5 * ((x[0] - 37.2) / width) ** 2 - 50 * (x[1] - x[0] / 10) ** 2,
        {"n": prior, "a": stats.norm(0, 5)},
    )
    profile = wb.profile(target, "n", start=[20, 0], of="likelihood", seed=0)
    assert_follows(profile, lambda n: ((n - 37.2) ** 2 - 0.04) / width**2)
    assert profile.interval() == (38 - width, 37 + width)
    assert profile.interval(2.25) == (math.ceil(37.2 - 1.5 * width), math.floor(37.2 + 1.5 * width))


def test_a_category_and_a_parameter_that_changes_category():
    def fn(law, a):
        return {"p": -((a - 1) ** 2) - 1, "q": -10 * (a + 3) ** 2, "r": -5 - a * a}[law]

    target = wb.Target(fn, {"law": wb.Choice(["p", "q", "r"]), "a": uniform(-5, 5)}, by_name=True)
    result = wb.sample(target, ess=200, seed=0)
    profile = wb.profile(target, "law", start=result, seed=0)
    assert profile.values == ["p", "q", "r"] and profile.allowed(4) == ["p", "q"]
    assert profile.delta_chi2 == pytest.approx([2, 0, 10], abs=1e-6)
    assert [label.get_text() for label in profile.plot().axes[0].get_xticklabels()] == list("pqr")
    profile = wb.profile(target, "a", start=result, seed=0)
    assert_follows(profile, lambda a: -2 * np.max([fn(law, a) for law in "pqr"], axis=0))
    assert len(profile.intervals(4)) == 2


def test_kinks_in_the_other_parameter():
    data = np.array([-1.0, 0.2, 0.9, 2.5, 3.1])

    def fn(x):
        return -np.abs(data - x[:, [1]] - x[:, [0]] * np.arange(5)).sum(1)

    def least(slope):
        residuals = data - slope * np.arange(5)
        return np.abs(residuals - np.median(residuals)).sum()

    lowest = optimize.minimize_scalar(least, (0, 2), tol=1e-12).fun
    profile = wb.profile(fn, "x0", x0=[0.0, 0.0], vectorized=True, depth=4, seed=0, start=[0, 0])
    assert_follows(profile, lambda slopes: [2 * (least(each) - lowest) for each in slopes], 1e-3)


def test_chosen_values_are_reported_as_given():
    profile = wb.profile(gaussian, "x1", x0=[0, 0, 0], start=MEAN + 1, values=[9, -2.3, 0], seed=0)
    assert profile.values.tolist() == [9, -2.3, 0]
    assert profile.delta_chi2 == pytest.approx((profile.values + 2) ** 2 / 0.36, abs=1e-5)
    assert profile.interval() == pytest.approx((-2.6, -1.4), abs=1e-4)
    with pytest.raises(ValueError, match="depth=25"):
        profile.interval(25)


def test_an_unfinished_profile_says_so_and_resumes(tmp_path):
    target = wb.Target(gaussian, x0=[0, 0, 0])
    options = {"start": MEAN + 1, "seed": 0}
    whole = wb.profile(target, "x1", **options)
    for budget in (10, whole.n_evaluations // 3):
        with pytest.warns(wb.WorkbenchWarning, match="unfinished"):
            early = wb.profile(
                target, "x1", max_evaluations=budget, checkpoint=tmp_path / "run", **options
            )
        assert not early.reliable and not early.best.reliable and "NOT reliable" in repr(early)
        assert np.isnan(early.interval(9)).all()
    resumed = wb.profile(target, "x1", checkpoint=tmp_path / "run", **options)
    assert (resumed.delta_chi2 == whole.delta_chi2).all()


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("b", {}, "no parameter 'b'"),
        ("gain", {}, r"as in 'gain\[0\]'"),
        ("fixed", {}, "is fixed"),
        ("n", {"values": [0.5]}, "does not allow"),
        ("n", {"values": [9]}, "does not allow"),
        ("n", {"depth": 1}, "depth must be"),
    ],
)
def test_bad_input(name, options, words):
    prior = {"gain": stats.norm(np.zeros(2), 1), "fixed": 1.0, "n": stats.randint(0, 3)}
    with pytest.raises(ValueError, match=words):
        wb.profile(wb.Target(sum, prior), name, **options)


def test_a_plateau_ends_where_its_wall_does():
    def fn(x):
        return np.where(((x - 0.3) ** 2).sum(1) < 1, 0.0, -np.inf)

    target = wb.Target(fn, bounds=[(-2, 2)] * 3, vectorized=True)
    profile = wb.profile(target, "x0", start=wb.sample(target, ess=200, seed=0), seed=0)
    assert profile.reliable and profile.interval() == pytest.approx((-0.7, 1.3), abs=1e-3)


@pytest.mark.parametrize(
    ("fn", "bounds", "ends"),
    [
        (lambda x: -1 / x[0], (0, 1e7), (0.5, 1e7)),
        (lambda x: 2.5 / (1 + x[0] ** 2), (-1e7, 1e7), (-2, 2)),
    ],
)
def test_a_feature_beside_a_far_longer_plateau(fn, bounds, ends):
    profile = wb.profile(fn, "x0", bounds=[bounds], start=[1], seed=0)
    assert profile.reliable and profile.interval(4) == pytest.approx(ends, rel=0.01)
