import os
import subprocess
import sys

import numpy as np
import pytest
from right_answers import LOG_ROOT_2PI, assert_right, bowl, box, sampled
from small_runs import PRIOR, Counted, emgma, unreliable_is_fine

import workbench as wb
from workbench.engine.samplers.automatic import proposal
from workbench.engine.samplers.surface import Surface
from workbench.engine.target.replay import Replay
from workbench.problems.challenges import CHALLENGES, MODELS

pytestmark = unreliable_is_fine


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.checkpoint"


@pytest.fixture
def diverge(monkeypatch):
    """From now on no replay follows its checkpoint, though draws can still be made again."""
    recall = Replay.recall
    return lambda: monkeypatch.setattr(Replay, "recall", lambda r, at, x: recall(r, at, x + 1))


def bent(x):
    return bowl(np.column_stack([x[:, 0], (x[:, 1] - x[:, 0] ** 2 / 4) / 0.2, x[:, 2]]))


BOX = box(3, -10, 10)
LOG_EVIDENCE = 3 * (LOG_ROOT_2PI - np.log(20)) + np.log(0.2)


def new_calls(path, function=bent, prior=BOX, **options):
    counted = Counted(function)
    return sampled(counted, prior, checkpoint=path, **options), counted.count


@pytest.mark.parametrize("seed", range(3))
def test_a_takeover_searches_the_stored_draws_for_a_narrow_mode(path, diverge, seed):
    def spiked(x):
        return np.logaddexp(bowl(x), bowl((x - 0.6) / 0.02) - 3 * np.log(0.02))

    options = {"ess": 4000, "seed": seed, "checkpoint": path}
    sampled(spiked, BOX, max_evaluations=7000, **options)
    diverge()
    assert_right(sampled(spiked, BOX, **options), np.log(2) + 3 * (LOG_ROOT_2PI - np.log(20)))


@pytest.mark.parametrize("share", [0.85, 2])
def test_a_run_that_cannot_be_repeated_is_taken_over_where_it_stood(path, diverge, share):
    total = sampled(bent, BOX, ess=3000).n_evaluations
    _, paid = new_calls(path, ess=3000, max_evaluations=int(share * total))
    diverge()
    result, calls = new_calls(path, ess=3000)
    assert_right(result, LOG_EVIDENCE)
    assert result.ess >= 3000 and calls - (total - paid) < 0.05 * paid
    again, calls = new_calls(path, ess=3000)
    assert again.log_evidence == pytest.approx(result.log_evidence) and calls < 0.02 * total


@pytest.mark.parametrize("stored", [100, 400, 900, 2000])
def test_an_early_stop_is_taken_over_too(path, diverge, stored):
    new_calls(path, max_evaluations=stored)
    diverge()
    assert_right(new_calls(path)[0], LOG_EVIDENCE)


def test_draws_from_another_version_of_the_proposal_are_not_weighed_as_its_own(path, monkeypatch):
    first, paid = new_calls(path)
    monkeypatch.setattr(proposal, "_TAIL_SHARES", np.array([0.6, 0.3, 0.1]))
    result, calls = new_calls(path)
    assert_right(result, LOG_EVIDENCE)
    assert not np.isin(result.log_likelihood, first.log_likelihood).any() and calls < paid


def test_short_jobs_after_a_takeover_add_up_to_one_long_job(path, tmp_path):
    options, other = {"start": [1.0, 1.0, 1.0]}, tmp_path / "other"
    for each in (path, other):
        new_calls(each, max_evaluations=150)
    whole, paid = new_calls(other, **options)
    for budget in range(210, 500, 60):
        new_calls(path, **options, max_evaluations=budget)
    result, calls = new_calls(path, **options)
    assert calls < paid - 200
    np.testing.assert_array_equal(result.draws, whole.draws)


def needle_on_a_plain(x):
    return np.logaddexp(bowl((x - 0.5) / 0.1), bowl((x - 0.05) / 1e-5) + 2 * np.log(1e4))


def test_a_new_start_is_climbed_from_and_a_longer_search_is_made(path):
    first, _ = new_calls(path, needle_on_a_plain, box(2))
    second, _ = new_calls(path, needle_on_a_plain, box(2), start=[0.05001, 0.05])
    assert_right(second, np.log(4 * np.pi * 0.01))
    assert first.log_evidence < second.log_evidence - 0.5
    third, _ = new_calls(path, needle_on_a_plain, box(2), start=[0.05001, 0.05], search=1.1)
    assert_right(third, np.log(4 * np.pi * 0.01))
    assert third.details["search_evaluations"] > 1.5 * second.details["search_evaluations"]


def test_a_prior_transform_is_taken_over(path, diverge):
    options = {"prior": lambda u: 20 * u - 10, "names": ["a", "b", "c"]}
    new_calls(path, **options, max_evaluations=2000)
    diverge()
    assert_right(new_calls(path, **options)[0], LOG_EVIDENCE)


def test_points_that_differ_by_rounding_take_the_stored_points_and_values(path, monkeypatch):
    first = emgma(wb.Target(bowl, PRIOR), seed=0, checkpoint=path)
    locate = Surface.locate
    monkeypatch.setattr(Surface, "locate", lambda surface, z: locate(surface, z * (1 + 1e-13)))
    target = wb.Target(bowl, PRIOR)
    np.testing.assert_array_equal(emgma(target, checkpoint=path).points, first.points)
    assert target.n_evaluations < 0.02 * first.n_evaluations


RESUMED = """
import sys
from workbench import sample
from workbench.problems.challenges import CHALLENGES, MODELS
target = (CHALLENGES | MODELS)[sys.argv[1]]().target()
result = sample(target, checkpoint=sys.argv[2])
print(target.n_evaluations, result.log_evidence, int(result.reliable))
"""


@pytest.mark.parametrize(
    "name",
    [
        "parabolas_6",
        *(pytest.param(n, marks=pytest.mark.slow) for n in ("lost_signs_6", "strong_signal_4")),
    ],
)
def test_a_finished_run_resumes_under_another_blas_kernel(path, name):
    first = wb.sample((CHALLENGES | MODELS)[name]().target(), seed=0, checkpoint=path)
    environment = os.environ | {"OPENBLAS_CORETYPE": "Sandybridge"}
    command = [sys.executable, "-c", RESUMED, name, str(path)]
    output = subprocess.run(command, env=environment, capture_output=True, check=True).stdout
    calls, log_evidence, reliable = map(float, output.split())
    assert reliable and calls < 0.05 * first.n_evaluations
    assert log_evidence == pytest.approx(first.log_evidence, abs=first.log_evidence_error)
