import numpy as np
import pytest
from right_answers import LOG_ROOT_2PI, assert_right, bowl, box, flagged, sampled

import workbench as wb
from workbench.engine.samplers.automatic import sampler
from workbench.problems.challenges import CHALLENGES

CHEAP = [
    *("scattered_1", "scattered_2", "cauchy_1", "ring_2", "spike_on_slab_3"),
    *("turned_parabolas_4", "parabolas_6", "correlated_10", "funnel_10"),
]


@pytest.mark.parametrize("name", CHEAP)
def test_a_challenge_is_met(name):
    challenge = CHALLENGES[name]()
    result = wb.sample(challenge.target(), ess=10_000, seed=0)
    assert_right(result, challenge.log_evidence)
    assert challenge.score(result.points, result.weights, result.log_evidence).right
    assert result.ess >= 10_000


@pytest.mark.parametrize("name", ["scattered_6", "swapped_labels_8"])
def test_each_mode_gets_one_row(name):
    challenge = CHALLENGES[name]()
    assert len(wb.sample(challenge.target(), seed=0).modes()) == challenge.modes


@pytest.mark.parametrize("dimension", [1, 4, 10])
def test_a_smooth_target_is_cheap(dimension):
    short, long = (sampled(bowl, box(dimension, -10, 10), ess=ess) for ess in (1000, 10_000))
    assert_right(long, dimension * (LOG_ROOT_2PI - np.log(20)))
    assert short.n_evaluations < 8000 and long.n_evaluations < 18_000


def test_a_gradient_is_used_and_the_answer_is_right():
    prior = box(2, -10, 10) | {"fixed": 0.0, "last": box(1, -9, 11)["x0"]}
    target = wb.Target(bowl, prior, gradient=np.negative)
    assert_right(wb.sample(target, ess=1000, seed=0), 3 * (LOG_ROOT_2PI - np.log(20)))
    assert target.n_gradient_evaluations > 0


def evaluated_points(name, ess, seed):
    """All that a run evaluates, and the part of it that came before its ESS was first reached."""
    challenge, seen, until_reached = CHALLENGES[name](), set(), None

    def recorded(x):
        seen.update(row.tobytes() for row in x)
        return challenge.log_likelihood(x)

    target = wb.Target(recorded, challenge.prior, vectorized=True)
    for step in wb.Automatic(ess=ess).steps(target, seed=seed):
        if until_reached is None and step.record.get("evaluations_left") == 0:
            until_reached = set(seen)
    return seen, until_reached


def test_a_longer_run_repeats_the_points_of_a_shorter_one():
    (short, _), (long, _) = (evaluated_points("scattered_2", ess, 0) for ess in (1000, 6000))
    assert not short - long and len(long) > len(short)


@pytest.mark.parametrize("seed", range(3))
def test_a_longer_run_passes_by_only_the_last_search_of_a_shorter_one(seed):
    # Here the last search feels beyond the final fit, which differs between the two.
    _, until_reached = evaluated_points("parabolas_6", 1000, seed)
    long, _ = evaluated_points("parabolas_6", 6000, seed)
    assert len(until_reached) > 1000 and not until_reached - long


def test_steps_lead_to_the_result_of_a_plain_run():
    target, automatic = wb.Target(bowl, box(2, -10, 10), vectorized=True), wb.Automatic(ess=1000)
    steps = list(automatic.steps(target, seed=0))
    stages = list(dict.fromkeys(step.stage for step in steps))
    assert stages == [
        "sampling the prior",
        "searching for modes",
        "fitting a surrogate",
        "fitting",
        "drawing",
    ]
    assert (np.diff([step.n_evaluations for step in steps]) >= 0).all()
    np.testing.assert_array_equal(steps[-1].result().draws, automatic.run(target, seed=0).draws)
    assert [step.result().reliable for step in steps] == [False] * (len(steps) - 1) + [True]


@pytest.mark.parametrize("budget", [1, 100, 260, 300, 700, 1500, 2500])
def test_a_budget_ends_the_run_at_any_stage(budget):
    result = flagged(bowl, box(2, -10, 10), max_evaluations=budget)
    assert result.n_evaluations <= budget
    assert not result.finished and "unfinished" in result.warnings[0]


def test_a_run_that_never_settles_ends_at_the_default_budget(monkeypatch):
    rng = np.random.default_rng(0)
    monkeypatch.setattr(sampler, "default_budget", lambda ess, dimension: 3 * ess * dimension)
    result = flagged(lambda x: 30 * rng.normal(size=len(x)), box(2))
    assert "max_evaluations=6,000" in result.warnings[0]


def test_the_default_budget_leaves_room_for_any_ess_served():
    for ess in (1, sampler.DEFAULT_ESS, sampler.MAX_ESS):
        assert 4 * ess < sampler.default_budget(ess, 1) < sampler.default_budget(ess, 50)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x0": np.zeros(sampler.MAX_DIMENSION + 1)}, "at most 200.*NUTS"),
        ({"x0": [0], "ess": sampler.MAX_ESS + 1}, "at most 2,000,000.*several runs"),
        ({"x0": [0], "ess": 0}, "ess"),
    ],
)
def test_past_the_limits_it_refuses_before_any_call(options, message):
    calls = []
    with pytest.raises(ValueError, match=message):
        wb.sample(calls.append, **options)
    assert not calls


def test_a_target_takes_no_further_description():
    with pytest.raises(TypeError, match=r"give bounds to wb\.Target"):
        wb.sample(wb.Target(bowl, x0=[0]), bounds=[(0, 1)])
