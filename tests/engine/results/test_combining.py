from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

import workbench as wb
from workbench.engine.results.verdict import NOT_AUDITED

PRIOR = {"a": stats.norm(0, 5), "b": stats.norm(0, 5)}
CENTRES, SHARES, SD = (
    np.array([[-4.0, 0.0], [4.0, 1.0], [0.0, 8.0]]),
    np.array([0.7, 0.3, 0.2]),
    0.3,
)
MASSES = SHARES * stats.norm.pdf(CENTRES, 0, np.hypot(5, SD)).prod(1)
MEANS = CENTRES / (1 + SD**2 / 25)


def log_likelihood(x):
    terms = np.log(SHARES) - ((x[:, None] - CENTRES) ** 2).sum(2) / (2 * SD**2)
    return special.logsumexp(terms, 1) - np.log(2 * np.pi * SD**2)


def run(modes, seed, function=log_likelihood, prior=PRIOR, *, draws=2000, own=False, **options):
    """EM-GMA sees only the modes that it starts on, and passes as if an audit had seen no more.

    `own` works in the prior's coordinates.
    """
    names = ["a", "b"] if callable(prior) else None
    target = wb.Target(function, prior, names=names, vectorized=True)
    start = wb.Mixture(CENTRES[modes], 2 * SD**2)
    if own:
        z = target.coordinates.from_user(CENTRES[modes])
        start = wb.Mixture(z, 2 * (SD / 5) ** 2, coordinates=target.coordinates)
    sampler = wb.EMGMA(start, sweeps=options.pop("sweeps", 0), draws_per_sweep=draws)
    result = sampler.replace(audit=False).run(target, seed=seed, **options).corrected()
    faults = tuple(fault for fault in result.weighting.faults if fault != NOT_AUDITED)
    return replace(result, weighting=replace(result.weighting, faults=faults))


def assert_right(result, modes):
    masses = MASSES[modes]
    assert abs(result.log_evidence - np.log(masses.sum())) < 4 * result.log_evidence_error < 0.1
    table = result.modes()
    order = np.argsort(-masses)
    assert len(table) == len(modes)
    assert (
        abs(table["mass"] - masses[order] / masses.sum()) <= 4 * table["mass error"] + 1e-9
    ).all()
    assert table[["a mean", "b mean"]].to_numpy() == pytest.approx(MEANS[modes][order], abs=0.05)


def said(result, text):
    return any(text in warning for warning in result.warnings)


@pytest.fixture(scope="module")
def partial():
    return [run([0], 0), run([1], 1), run([0, 1], 2)]


@pytest.fixture(scope="module")
def pooled(partial):
    return wb.combine(partial)


@pytest.fixture(scope="module")
def searched():
    return [wb.sample(log_likelihood, PRIOR, vectorized=True, seed=s) for s in (0, 1)]


def test_runs_that_missed_modes_give_the_whole_target(partial, pooled):
    assert_right(pooled, [0, 1])
    assert pooled.reliable
    assert "further mass may be missing" in pooled.summary()
    assert said(pooled, "run 0 missed")
    assert not said(pooled, "run 2 missed")
    assert pooled.n_evaluations == sum(each.n_evaluations for each in partial)
    assert pooled.seconds == pytest.approx(sum(each.seconds for each in partial))
    assert np.mean(pooled["a"] < 0) == pytest.approx(MASSES[0] / MASSES[:2].sum(), abs=0.03)


def test_runs_on_separate_modes_are_reliable_only_with_one_that_joins_them(partial):
    result = wb.combine([*partial[:2], run([2], 3)])
    assert_right(result, [0, 1, 2])
    assert not result.reliable and said(result, "nothing confirms")
    assert wb.combine([*partial[:2], run([2], 3), run([0, 1, 2], 4)]).reliable
    draws = result.mixture.sample(4000, seed=0)
    assert np.mean(draws[:, 1] > 5) == pytest.approx(MASSES[2] / MASSES.sum(), abs=0.02)


@pytest.mark.parametrize("layout", [[[0], [0], [0]], [[0], [1], [0, 1]]])
def test_the_error_is_calibrated(layout):
    exact, scores = np.log(MASSES[np.unique(np.concatenate(layout))].sum()), []
    for trial in range(30):
        result = wb.combine(run(m, 3 * trial + i, draws=400) for i, m in enumerate(layout))
        scores.append((result.log_evidence - exact) / result.log_evidence_error)
    assert abs(np.mean(scores)) < 0.6
    assert 0.6 < np.std(scores) < 1.35


def test_agreeing_runs_add_their_sizes_without_warnings(searched):
    runs = [
        replace(r, details={"smallest_basin": b})
        for r, b in zip(searched, (0.03, 0.06), strict=True)
    ]
    result = wb.combine(runs)
    assert_right(result, [0, 1, 2])
    assert result.warnings == []
    assert result.ess == pytest.approx(sum(each.ess for each in runs), rel=0.1)
    assert result.log_evidence_error < min(each.log_evidence_error for each in runs)
    assert result.details["smallest_basin"] == pytest.approx(0.02)


def test_a_bank_counts_where_it_drew_whatever_its_fitted_weights(partial):
    grid = wb.Mixture.grid([(2, 6), (-1, 3)], 15)
    bank = wb.WGMA(grid).run(wb.Target(log_likelihood, PRIOR, vectorized=True), seed=5)
    assert_right(wb.combine([partial[0], bank]), [0, 1])


def test_a_negligible_mode_takes_no_weight_from_the_main_one(partial):
    def lopsided(x):
        return log_likelihood(x) - 300 * (x[:, 0] > 0)

    result = wb.combine([run([1], 1, lopsided), run([0], 0, lopsided)])
    assert_right(result, [0])
    assert result.ess == pytest.approx(partial[0].ess, rel=0.01)


def test_saved_runs_pool_alike_and_the_pool_is_an_ordinary_result(partial, pooled, tmp_path):
    for index, each in enumerate(partial):
        each.save(tmp_path / f"{index}.npz")
    wb.combine(wb.load(path) for path in sorted(tmp_path.iterdir())).save(tmp_path / "pool.npz")
    loaded = wb.load(tmp_path / "pool.npz")
    assert loaded.log_weights == pytest.approx(pooled.log_weights)
    assert loaded.warnings == pooled.warnings
    assert loaded.mode(1).log_evidence == pytest.approx(np.log(MASSES[1]), abs=0.06)
    assert_right(wb.combine([loaded, run([2], 9)]), [0, 1, 2])
    target = wb.Target(log_likelihood, PRIOR, vectorized=True)
    assert_right(wb.EMGMA(loaded, sweeps=1).run(target, seed=7).corrected(), [0, 1])
    assert len(loaded.plot(kind="mixture").axes) >= 3


def test_a_pool_starts_the_automatic_sampler(partial):
    start = wb.combine(partial[:2])
    result = wb.sample(log_likelihood, PRIOR, vectorized=True, ess=1000, start=start, seed=4)
    assert_right(result, [0, 1, 2])


def test_extras_follow_their_points(partial):
    def with_extras(x):
        return log_likelihood(x[None])[0], {"total": x.sum()}

    target = wb.Target(with_extras, PRIOR)
    starts = [wb.Mixture([centre], 2 * SD**2) for centre in CENTRES[:2]]
    runs = [wb.EMGMA(s, sweeps=0, draws_per_sweep=300).run(target, seed=8) for s in starts]
    result = wb.combine(runs)
    assert result["total"] == pytest.approx(result["a"] + result["b"])
    mixed = wb.combine([runs[0], partial[1]])
    assert mixed.extras is None
    assert said(mixed, "['total'] are left out")


def test_a_prior_transform_must_be_loaded_with_its_runs(tmp_path):
    def transform(u):
        return 5 * special.ndtri(u)

    runs = [run([mode], mode, prior=transform, draws=400, own=True, sweeps=1) for mode in (0, 1)]
    runs[0].save(path := tmp_path / "run.npz")
    with pytest.raises(ValueError, match=r"wb.load\(path, prior="):
        wb.combine([wb.load(path), runs[1]])
    assert_right(wb.combine([wb.load(path, prior=transform), runs[1]]), [0, 1])
    other = run([1], 1, prior=lambda u: 6 * special.ndtri(u), draws=100, own=True)
    with pytest.raises(ValueError, match="priors are different"):
        wb.combine([runs[0], other])


def poor(mode, seed):
    target = wb.Target(log_likelihood, PRIOR, vectorized=True)
    sampler = wb.EMGMA(wb.Mixture([CENTRES[mode]], 1.0), sweeps=0, draws_per_sweep=100)
    return sampler.run(target, seed=seed)


def test_faulty_weights_do_not_spoil_what_a_reliable_run_covers(partial):
    result = wb.combine([partial[2], poor(1, 5)])
    assert result.reliable
    assert said(result, "Run 1 has faulty weights")
    assert result.log_evidence == pytest.approx(partial[2].log_evidence, abs=1e-3)
    assert_right(result, [0, 1])


def test_mass_that_only_an_unreliable_run_found_fails_the_verdict(partial):
    for doubtful in (poor(2, 5), replace(run([2], 5), finished=False)):
        result = wb.combine([partial[2], doubtful])
        assert not result.reliable
        assert said(result, "no reliable run covers")


@pytest.mark.filterwarnings("ignore::workbench.WorkbenchWarning")
def test_an_unfinished_run_adds_its_draws_to_a_finished_one(partial):
    stopped = [run([0], seed, sweeps=5, max_evaluations=4500) for seed in (5, 6)]
    assert not any(each.finished for each in stopped)
    result = wb.combine([partial[0], stopped[0]])
    assert result.reliable
    assert result.ess > partial[0].ess + 0.9 * stopped[0].ess
    assert not wb.combine(stopped).reliable


def test_a_component_that_was_never_drawn_from_claims_nothing(partial):
    stale = replace(partial[0], mixture=partial[2].mixture)
    assert_right(wb.combine([stale, partial[1]]), [0, 1])


def test_faults_of_the_target_carry_over(partial):
    faulty = replace(partial[0], run_faults=("The function is not deterministic.",))
    result = wb.combine([faulty, partial[2]])
    assert not result.reliable
    assert "Run 0: The function is not deterministic." in result.warnings


def test_searches_that_each_found_something_else_are_not_reliable():
    def search(modes, seed):
        details = {"fingerprint_0": -80.0, "search_evaluations": 2000.0}
        return replace(run(modes, seed), details=details)

    runs = [search([0], 0), search([1], 1)]
    assert said(wb.combine(runs), "Every search")
    assert not wb.combine(runs).reliable
    assert wb.combine([*runs, search([0], 2), search([1], 3)]).reliable


def test_runs_that_disagree_on_a_mass_that_both_reach_are_not_reliable(partial):
    low = replace(other := run([0], 5), log_evidence=other.log_evidence - 0.5)
    result = wb.combine([partial[0], low])
    assert not result.reliable
    assert said(result, "far beyond their errors")


def test_overlapping_runs_with_one_seed_are_not_reliable():
    result = wb.combine([run([0], 0, sweeps=1), run([0], 0, own=True)])
    assert not result.reliable
    assert said(result, "same seed")


@pytest.mark.parametrize(
    "function",
    [
        lambda x: log_likelihood(x) + 0.02,
        lambda x: log_likelihood(x) + 100,
        lambda x: log_likelihood(x) * 1.05,
        lambda x: log_likelihood(x - 0.01),
        lambda x: log_likelihood(x - 0.7),
        lambda x: log_likelihood(x) - 100,
    ],
)
def test_another_likelihood_is_refused(partial, function):
    with pytest.raises(ValueError, match=r"Runs 0 and 1 are of different targets.*likelihoods"):
        wb.combine([partial[2], run([0], 5, function, sweeps=2)])


@pytest.mark.parametrize("gap", [3, 5, 7, 12])
@pytest.mark.parametrize("sampler", [wb.sample, wb.LMA().run])
def test_other_data_without_a_fingerprint_never_give_a_reliable_pool(sampler, gap):
    def fit(centre, seed):
        target = wb.Target(lambda x: -0.5 * ((x - centre) ** 2).sum(1), x0=[1, 1], vectorized=True)
        return sampler(target, seed=seed)

    first = fit([0, 0], 0)
    assert wb.combine([first, fit([0, 0], 1)]).reliable
    try:
        assert not wb.combine([first, fit([gap, 0], 1)]).reliable
    except ValueError as error:
        assert "different targets" in str(error)


def test_other_data_are_refused_by_stray_draws_in_a_distant_posterior():
    def fit(centre, variance, seed):
        target = wb.Target(
            lambda x: -2 * (x[:, 0] - centre) ** 2, bounds=[(-9, 9)], vectorized=True
        )
        start = wb.Mixture([centre, 0], [0.25, variance], weights=[0.98, 0.02])
        return wb.EMGMA(start, sweeps=0).run(target, seed=seed)

    with pytest.raises(ValueError, match="different targets"):
        wb.combine([fit(-4, 25.0, 0), fit(4, 25.0, 1)])


@pytest.mark.parametrize(
    ("prior", "modes", "own", "cause"),
    [
        ({"a": stats.norm(0, 5), "c": stats.norm(0, 5)}, [0], False, "names"),
        ({"a": stats.norm(0, 5), "b": stats.uniform(-5, 10)}, [0], False, "priors give 'b'"),
        ({"a": stats.norm(0, 5), "b": stats.norm(0, 6)}, [0], False, "priors have different"),
        ({"a": stats.norm(0, 5), "b": stats.norm(0, 6)}, [1], False, "priors have different"),
        ({"a": stats.norm(0, 5), "b": stats.norm(0, 6)}, [1], True, "priors have different"),
    ],
)
def test_other_parameters_or_priors_are_refused(partial, prior, modes, own, cause):
    with pytest.raises(ValueError, match=cause):
        wb.combine([partial[0], run(modes, 5, prior=prior, own=own)])


def test_what_cannot_be_pooled_is_refused(partial, pooled):
    first = partial[0]
    unweighted = wb.EMGMA(first.mixture, sweeps=1).fit(first.draws, seed=0)
    for results, cause in [
        ([], "at least one"),
        ([first, run([0], 0)], "same draws"),
        ([first, pooled], "same draws"),
        ([first, replace(partial[1], chains=partial[1].points[None])], "Run 1 holds Markov chains"),
        ([first, unweighted], "no importance weights"),
        ([first, partial[2].mode(0)], "no mixture"),
    ]:
        with pytest.raises(ValueError, match=cause):
            wb.combine(results)
    for wrong in (first, ["run.npz"]):
        with pytest.raises(TypeError):
            wb.combine(wrong)
    assert wb.combine([first]) is first
