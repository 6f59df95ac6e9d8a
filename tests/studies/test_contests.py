import numpy as np
import pytest

import workbench as wb
from workbench import problems
from workbench.metrics import Reference
from workbench.studies import Method, contest

PROBLEM = problems.load("connected_trimodal")
WGMA = wb.WGMA(wb.Mixture.grid(PROBLEM.plot_bounds, 12), draws_per_component=50, audit=False)
REFERENCE = Reference(PROBLEM.exact_draws(50_000, 0), mmd_draws=200)


@pytest.fixture(scope="module")
def held():
    methods = {
        "weights": Method(WGMA, corrected="corrected"),
        "paper": PROBLEM.paper_sampler,
        "automatic": Method(wb.sample, seeds=1),
    }
    return contest(methods, PROBLEM, seeds=[5, 6], score=REFERENCE)


def test_rows_follow_the_order_given(held):
    assert list(held.runs.method) == [*np.repeat(["weights", "corrected", "paper"], 2), "automatic"]
    assert list(held.runs.seed) == [5, 6, 5, 6, 5, 6, 5]
    assert list(held.results) == ["weights", "corrected", "paper", "automatic"]


def test_the_results_are_the_first_seeds(held):
    result = WGMA.run(PROBLEM.target(), seed=5)
    assert np.array_equal(held.results["weights"].draws, result.draws)
    assert np.array_equal(held.results["corrected"].draws, result.corrected().draws)
    assert held.runs.wasserstein[2] == REFERENCE.score(result.corrected())["wasserstein"]


def test_the_summary_has_means_spreads_costs_and_noise_floors(held):
    summary, scores = held.summary(), held.runs.total_variation[:2]
    row = summary.loc["weights"]
    assert (row.total_variation, row.total_variation_sd) == pytest.approx(
        (np.mean(scores), np.std(scores, ddof=1))
    )
    assert (row.n_evaluations, row.seeds) == (600, 2)
    assert summary.loc["automatic", "reliable"] == 1
    assert np.isnan(summary.loc["automatic", "wasserstein_sd"])
    floor = REFERENCE.noise_floor(600).loc["wasserstein"]
    assert list(summary.loc["exact draws", ["wasserstein", "wasserstein_sd"]]) == list(floor)
    assert summary.loc["more exact draws", "n_draws"] == held.runs.n_draws.max()


def test_it_prints_as_means_with_spreads(held):
    cell = held.formatted().loc["weights", "wasserstein"]
    assert "±" in cell
    assert cell in repr(held)
    assert "nan" not in held._repr_html_().lower()


def test_a_corrected_row_costs_no_run():
    sizes = []

    def log_density(x):
        sizes.append(len(x))
        return PROBLEM.log_density(x)

    target = wb.Target(log_density, bounds=PROBLEM.limits, vectorized=True)
    contest({"plain": Method(WGMA, corrected="corrected")}, target, seeds=2)
    assert sum(sizes) == 2 * 600


def test_a_methods_options_override_the_shared_ones():
    sampler = wb.EMGMA(WGMA.start, draws_per_sweep=100)
    methods = {"shared": sampler, "own": Method(sampler, options={"max_evaluations": 300})}
    found = contest(methods, PROBLEM, seeds=1, max_evaluations=200)
    assert list(found.summary().n_evaluations) == [200, 300]


def test_failed_runs_are_counted_and_left_out_of_the_means():
    methods = {"never": lambda seed: None, "odd": lambda seed: WGMA if seed % 2 else 1 / 0}
    with pytest.warns(wb.WorkbenchWarning, match="must return a sampler"):
        found = contest(methods, PROBLEM, seeds=2, score=lambda result: {"width": 2})
    summary = found.summary()
    assert (list(summary.seeds), list(summary.failed)) == ([0, 1], [2, 1])
    assert list(found.formatted().width) == ["", "2"]


def test_ctrl_c_while_scoring_keeps_the_run():
    def impatient(result):
        raise KeyboardInterrupt

    with pytest.warns(wb.WorkbenchWarning, match="Interrupted"):
        found = contest({"a": WGMA, "b": WGMA}, PROBLEM, score=impatient)
    assert list(found.results) == list(found.formatted().index) == ["a"]


@pytest.mark.parametrize(
    ("methods", "options", "message"),
    [
        ([WGMA], {}, "dict from labels"),
        ({"a": Method(WGMA, corrected="b"), "b": WGMA}, {}, "'b' is taken"),
        ({"exact draws": WGMA}, {}, "is taken"),
        ({"a": Method(WGMA, seeds=0)}, {}, "seeds of 'a'"),
        ({"a": WGMA}, {"seed": 1}, "Did you mean 'seeds'"),
        ({"a": WGMA}, {"worker": 1}, "Did you mean 'workers'"),
    ],
)
def test_mistakes_are_named(methods, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        contest(methods, PROBLEM, **options)
