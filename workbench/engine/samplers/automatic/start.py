"""The first fit of an automatic run: from the user's start, or from trial points and climbs."""

from dataclasses import replace
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.mixture import Mixture
from workbench.engine.results import Result
from workbench.engine.samplers.assembly import spare_seed
from workbench.engine.samplers.automatic import extension, limits, warm_start
from workbench.engine.samplers.automatic.archive import Points
from workbench.engine.samplers.automatic.balance import BalanceHeuristic
from workbench.engine.samplers.automatic.explore.climbers import LOG_WORTH_KEEPING
from workbench.engine.samplers.automatic.explore.first_climbs import few_trials
from workbench.engine.samplers.automatic.explore.schedule import Schedule
from workbench.engine.samplers.automatic.fitting.adaptation import Adaptation
from workbench.engine.samplers.automatic.fitting.fit import Fit
from workbench.engine.samplers.automatic.frame import Frame
from workbench.engine.samplers.automatic.noise import fingerprint, measure_noise
from workbench.engine.samplers.automatic.pooling import Pool
from workbench.engine.samplers.automatic.proposal import Proposal
from workbench.engine.samplers.automatic.run import Run
from workbench.engine.samplers.plan import Plan
from workbench.engine.samplers.search.peaks import Peak
from workbench.engine.samplers.search.trial_points import (
    FIRST_TRIALS,
    evaluate_trial_points,
    guessed_points,
    prior_gaussian,
)
from workbench.engine.samplers.surface import Evaluated

_WARM_ROUNDS, _BEST_DRAWS = 4, 4
_FIRST_CLIMBS, _FROM_A_SAMPLE, _DRAWS_TRIED = 3, 2, 16
_USEFUL_SURROGATE = 0.25  # the share of the mass that it misplaces


def first_peak(run: Run, start: Any) -> Plan[Peak]:
    """Set up the fit and the finders. Returns the highest peak found, in z."""
    outcome: Peak | Array = np.empty((0, run.target.dimension))
    if start is not None and run.surrogate:
        outcome = warm_start.starting_points(run.target, start, run.rng)
    elif start is not None:
        outcome = yield from _start_warm(run, start)
    return outcome if isinstance(outcome, Peak) else (yield from _start_cold(run, outcome))


def complete_start(run: Run) -> Plan[None]:
    """Make the further prior draws and climbs that a run ending on its surrogate skips."""
    first, climbers = run.schedule.first, run.schedule.climbs.climbers
    modelled = climbers.notable()
    with run.archive.spending_on("start"):
        yield from first.sample_prior_up_to(FIRST_TRIALS)
    with run.archive.spending_on(run.schedule.climbs.name):
        trial_points = first.take_trials(
            run.tuning.first_climbs(run.target.dimension) - climbers.count
        )
        yield from first.climb_from(trial_points)
    for finder, effort in run.schedule.by_category * run.tuning.uses("categories"):
        with run.archive.spending_on(finder.name):
            yield from finder.search(None, effort)
    run.use_peaks()
    approximation = run.state.approximation
    if approximation is None:
        return
    if climbers.notable() != modelled:
        run.update(approximation=None)
        return
    # The surrogate lacks the light peaks, which a fit on the peaks would draw from.
    whole = len(climbers.heavy_peaks(LOG_WORTH_KEEPING)) == len(modelled)
    if whole and approximation.error.total_variation < _USEFUL_SURROGATE:
        run.adaptation = Adaptation(approximation.frame, approximation.fit, run.tuning, run.rng)


def first_fit(run: Run) -> Plan[None]:
    """Fit roughly. If the mass lies away from the peaks, as in a funnel, search for it."""
    schedule, tuning = run.schedule, run.tuning
    if not run.adaptation.count:
        run.update(frame=run.adaptation.frame, fit=run.adaptation.fit, pool=None)
        yield run.step("fitting")
        yield from run.small_round()
    for finder, effort in schedule.rescues():
        if effort:
            # Further rounds are cheaper than this finder, and may be all that the fit needs.
            yield from run.fit_roughly(tuning.rough_rounds)
        if run.adaptation.efficiency < tuning.poor_efficiency:
            yield from run.find(finder, effort)
            # Ridges that wind round periodic parameters are a likely cause of the failure.
            schedule.rugged |= bool(run.plain.periodic.any())
    if not schedule.rugged:
        yield from run.fit_roughly(tuning.rough_rounds)
    run.first_fit_made = True


def peak_from_sample(run: Run, sample: Points, best: Array, given: Array) -> Plan[Peak]:
    """As `first_peak`, from evaluated points that roughly follow the target, if there are any."""
    outcome: Peak | Array = np.concatenate([best, given])
    if warm_start.is_a_sample(sample.z):
        frame, fit = warm_start.fit_to_sample(run.plain, sample.z, run.rng)
        outcome = yield from _start_from_fit(run, frame, fit, given, sample)
        outcome = outcome if isinstance(outcome, Peak) else np.concatenate([best, outcome])
    return outcome if isinstance(outcome, Peak) else (yield from _start_cold(run, outcome))


def _start_warm(run: Run, start: Any) -> Plan[Peak | Array]:
    """Begin from `start` if its shape is near the target's. If not, return points to climb from."""
    mixture = start.mixture if isinstance(start, Result) else start
    found = warm_start.own_fit(run.plain, mixture) if isinstance(mixture, Mixture) else None
    guesses = np.empty((0, run.target.dimension))
    if found is None:
        guesses = warm_start.starting_points(run.target, start, run.rng)
        if not warm_start.is_a_sample(guesses):
            return guesses
        found = warm_start.fit_to_sample(run.plain, guesses, run.rng)
    elif isinstance(start, Result) and (yield from extension.can_extend(start, run.target)):
        run.update(earlier=start, details=start.details)
        # With the earlier run's seed, these draws must still be new ones.
        run.rng = np.random.default_rng([spare_seed(run.rng), len(start.points)])
    return (yield from _start_from_fit(run, *found, guesses))


def _start_from_fit(
    run: Run, frame: Frame, fit: Fit, guesses: Array, sample: Points | None = None
) -> Plan[Peak | Array]:
    """Start from a given fit. This saves draws and climbs, but does not shorten the search."""
    run.adaptation = adaptation = Adaptation(frame, fit, run.tuning, run.rng)
    run.update(frame=frame, fit=fit)
    yield run.step("fitting")
    yield from run.small_round()
    if sample is not None and adaptation.balance.has_density:
        equal = np.full(len(sample), 1 / len(sample))
        adaptation.balance = adaptation.balance.plus_states(*frame.from_z(sample), equal)
        adaptation.refit()
    yield from run.fit_roughly(_WARM_ROUNDS)
    draws = adaptation.balance.rounds[-1].draws
    best = draws.take(np.argsort(-draws.log_density)[:_BEST_DRAWS])
    if adaptation.efficiency < run.tuning.poor_efficiency or not draws.alive.any():
        run.update(earlier=None, details={})
        return np.concatenate([frame.straightening.to_user(best.z), guesses])
    yield from _prepare_search(run, draws)
    run.schedule.climbs.given = guesses
    shape = adaptation.fit.components()[0]
    return frame.peak_to_z(replace(shape, z=best.z[0], height=best.log_density[0]))


def _start_cold(run: Run, guesses: Array) -> Plan[Peak]:
    """Climb from the user's starts and the best trial points, and put Gaussians on the peaks."""
    plain, sampled = run.plain, warm_start.is_a_sample(guesses)
    z = np.concatenate(
        [guessed_points(plain), guesses[: _DRAWS_TRIED if sampled else FIRST_TRIALS]]
    )
    given = yield from plain.evaluate(z, divisible=True)
    count = few_trials(plain.dimension)
    if given.alive.any():
        yield run.step("sampling the prior")
        yield from _prepare_search(run, given)
        first, points = run.schedule.first, Points(given.z, given.log_density)
        with run.archive.spending_on(run.schedule.climbs.name):
            yield from first.climb_from(
                first.best(points, _FROM_A_SAMPLE if sampled else len(points))
            )
        run.schedule.climbs.given = guesses if sampled else guesses[:0]
        yield from first.sample_prior_up_to(count)
    else:
        trial_points = yield from evaluate_trial_points(
            plain, count, run.rng, divisible=True, with_x0=False
        )
        # The prior draws are a first, crude importance sample.
        fair = BalanceHeuristic.empty(plain).plus(
            Proposal(plain, None), trial_points.take(slice(count))
        )
        run.update(frame=plain, fit=Fit.of(prior_gaussian(plain)), pool=Pool.of(fair))
        yield run.step("sampling the prior")
        yield from _prepare_search(run, trial_points)
        first = run.schedule.first
        first.add(Points(trial_points.z, trial_points.log_density), fair=count)
    with run.archive.spending_on(run.schedule.climbs.name):
        climbs = min(_FIRST_CLIMBS, run.tuning.first_climbs(plain.dimension))
        yield from first.climb_from(first.take_trials(climbs - bool(given.alive.any())))
    run.started_cold = True
    return run.use_peaks()


def _prepare_search(run: Run, evaluated: Evaluated) -> Plan[None]:
    """Set up the finders, with steps that suit the precision of the function."""
    noise = yield from measure_noise(evaluated)
    faults, notes = limits.noise_messages(noise.absolute)
    own, before = {} if noise.absolute else (yield from fingerprint(run.plain)), run.state.details
    if not all(np.isclose(value, before.get(key, value), 1e-9) for key, value in own.items()):
        run.update(earlier=None, details={})
    details = run.state.details | own
    run.update(faults=tuple(faults), notes=tuple(notes), details=details)
    run.schedule = Schedule(run.plain, noise, run.tuning, run.rng.spawn(1)[0], run.report)
    trial_points = run.schedule.climbs.prior_trials
    if run.tuning.uses("climbs") and not run.archive.costs["stored"]:
        trial_points.draw_ahead(run.tuning.sure_trials - min(len(evaluated), FIRST_TRIALS))
    if run.target.prior.proper.all():  # otherwise the run may end at the test for properness
        yield from run.announce(trial_points.requests)
