"""Long statistical checks of the automatic sampler. `pytest -m slow -s` prints their figures."""

from itertools import product

import numpy as np
import pytest
from right_answers import sampled
from scipy import stats

import workbench as wb
from workbench.engine.samplers.automatic.sampler import DEFAULT_ESS
from workbench.problems.challenges import CHALLENGES, MODELS, models, modes, scales

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::workbench.WorkbenchWarning")]


@pytest.mark.parametrize("name", CHALLENGES | MODELS)
def test_a_challenge_is_right_and_reliable(name):
    challenge = (CHALLENGES | MODELS)[name]()
    result = wb.sample(challenge.target(), ess=10_000, seed=0)
    score = challenge.score(result.points, result.weights, result.log_evidence)
    assert score.right and result.reliable, (score, result.warnings)


EASY = {"skewed": lambda: scales.skewed(4, rotated=True), "modes": lambda: modes.skewed_modes(2, 3)}
HARD = {"funnel": lambda: scales.hierarchy(4, 0.5), "forest": lambda: models.phased_signal(2.5)}


@pytest.mark.parametrize(
    ("name", "ess"), [*product(EASY, [1000]), *product(EASY | HARD, [DEFAULT_ESS])]
)
def test_two_standard_errors_cover_the_evidence(name, ess):
    challenge = (EASY | HARD)[name]()
    results = [wb.sample(challenge.target(), ess=ess, seed=seed) for seed in range(100)]
    scores = np.array(
        [(each.log_evidence - challenge.log_evidence) / each.log_evidence_error for each in results]
    )
    covered, flagged = (np.abs(scores) < 2).sum(), sum(not each.reliable for each in results)
    print(f"covered {covered}, flagged {flagged}, scores {scores.mean():+.2f} ± {scores.std():.2f}")
    assert covered >= 90 and flagged < 5


def test_the_truth_has_a_uniform_rank_among_the_draws():
    """Simulation-based calibration, on a decay with unknown noise and few data."""
    prior = {"size": stats.norm(1, 1), "rate": stats.lognorm(0.7), "noise": stats.uniform(0.1, 0.9)}
    times, rng, ranks, flagged = np.linspace(0, 3, 8), np.random.default_rng(0), [], 0

    def curves(x):
        return x[:, :1] * np.exp(-x[:, 1:2] * times)

    for seed in range(600):
        truth = np.array([[each.rvs(random_state=rng) for each in prior.values()]])
        data = rng.normal(curves(truth), truth[0, 2])

        def log_likelihood(x, data=data):
            return stats.norm.logpdf(data, curves(x), x[:, 2:]).sum(1)

        result = sampled(log_likelihood, prior, seed=seed)
        flagged += not result.reliable
        below = [*(result.points < truth).T, result.log_likelihood < log_likelihood(truth)]
        ranks.append(np.array(below) @ result.weights)
    p_values = [stats.kstest(column, "uniform").pvalue for column in np.array(ranks).T]
    print("p-values for the three parameters and the likelihood:", np.round(p_values, 2))
    assert min(p_values) > 0.01 / len(p_values) and flagged < 0.05 * len(ranks)
