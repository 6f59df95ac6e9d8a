"""The control flow of the automatic sampler: start, then search, audit, draw and refit."""

from typing import Any

import numpy as np

from workbench.engine.results.basins import mode_labels
from workbench.engine.samplers.automatic import limits, takeover, verdict, warm_start
from workbench.engine.samplers.automatic.early_round import EarlyRound, can_draw_early
from workbench.engine.samplers.automatic.fitting.adaptation import OpenRound
from workbench.engine.samplers.automatic.noise import largest_noise
from workbench.engine.samplers.automatic.pooling import Pool, pooling_factors
from workbench.engine.samplers.automatic.properness import endless_parameters
from workbench.engine.samplers.automatic.run import Run
from workbench.engine.samplers.automatic.start import complete_start, first_fit, first_peak
from workbench.engine.samplers.automatic.surrogate.stage import Stage
from workbench.engine.samplers.plan import Memo, Plan
from workbench.engine.target.stored import CLOSING, Stored

_DRAWS_FOR_MODES, _LEAST_MODE = 8000, 0.004


def plan(run: Run, start: Any, stored: Stored | None = None) -> Plan[None]:
    """The whole algorithm. `stored` is a checkpoint whose own run could not be repeated."""
    run.start_checksum = warm_start.checksum(run.target, start)
    restored, under_way = takeover.restore(run, start, stored) if stored else (False, None)
    if restored:
        yield run.record("fitting", Pool.of(run.adaptation.balance))
    elif not (yield from _begin(run, start, stored)):
        return
    if not run.first_fit_made:
        yield from first_fit(run)
    while True:
        if under_way is None:
            # With many modes the finders need a good fit, so alternate searching and fitting.
            if (yield from _search(run)) and not (run.many_modes and _is_immature(run)):
                continue
            search_again, under_way = yield from _inspect(run)
            if search_again:
                continue
        if (yield from _draw(run, under_way)):
            break
        under_way = None
        run.adaptation.refit()
    run.update(finished=True, approximation=None, peaks=run.schedule.climbs.climbers.peaks_in_z())
    yield run.step("drawing")


def _begin(run: Run, start: Any, stored: Stored | None) -> Plan[bool]:
    """Find a first peak, and a first answer. Returns False if the run ends there."""
    yield run.step("sampling the prior" if start is None else "fitting")
    stage = Stage(run)
    if stored is None or not (yield from takeover.restore_stage(run, stage, start, stored)):
        if stored is None:
            peak = yield from first_peak(run, start)
        else:
            peak = yield from takeover.first_peak_from(run, start, stored)
        if names := (yield from endless_parameters(run.plain, peak)):
            faults = (limits.improper_message(names, sure=True), *run.state.faults)
            run.update(faults=faults, finished=True)
            yield run.step("stopping")
            return False
        yield from run.announce(run.schedule.climbs.prior_trials.requests)
    if run.started_cold:
        if (yield from stage.passes()) and run.surrogate:
            yield Memo(CLOSING)
            run.update(finished=True, pool=None)
            yield run.step("fitting a surrogate")
            return False
        yield from complete_start(run)
    return True


def _search(run: Run) -> Plan[bool]:
    """Run the next finder, if the schedule has one."""
    schedule = run.schedule
    if run.adaptation.has_alternative:
        yield from run.small_round(alternative=False)
    if not run.adaptation.balance.has_density:
        # The finders start from the draws, so there must be more of those first.
        run.update(search_settled=None)
        return False
    if task := schedule.next_task(_count_modes(run)):
        if schedule.rugged and not run.many_modes:
            yield from _prepare_for_many_modes(run)
        yield from run.find(*task)
        yield run.step("searching for modes")
        yield run.memo()
    elif not run.noise_checked:
        yield from _check_noise(run)
    run.update(
        search_settled=None if task else schedule.settled,
        details=run.state.details | schedule.details(),
    )
    return task is not None


def _check_noise(run: Run) -> Plan[None]:
    """The first check saw only a few points, and noise may be confined to part of the posterior."""
    run.noise_checked = True
    run.note_noise((yield from largest_noise(run.adaptation.balance, run.schedule.noise)))


def _count_modes(run: Run) -> int:
    pool = run.state.pool
    if pool is None or pool.ess < run.tuning.rough_ess / 2:
        return 1
    rows = np.flatnonzero(pool.weights > 0)[-_DRAWS_FOR_MODES:]
    draws, weights = pool.draws.take(rows), pool.weights[rows] / pool.weights[rows].sum()
    labels = mode_labels(
        run.adaptation.fit, draws.z, weights, draws.log_density, run.adaptation.frame.periods > 0
    )
    # One mode in each category is no sign of more, since each category has had its own search.
    groups = np.zeros(len(rows), int)
    for finder, _ in run.schedule.by_category:
        groups = finder.labels(draws.x)
    pairs, labels = np.unique([groups, labels], axis=1, return_inverse=True)
    masses, squares = np.bincount(labels, weights), np.bincount(labels, weights**2)
    notable = (masses > _LEAST_MODE) & (masses > 2 * np.sqrt(squares))
    return int(np.bincount(pairs[0], notable).max())


def _prepare_for_many_modes(run: Run) -> Plan[None]:
    """Go on in a frame that favours no one peak, and fit only one of any symmetric images."""
    run.many_modes = run.hard = True
    known, symmetries, group = run.adaptation.coverage(), run.schedule.symmetries, []
    if run.tuning.uses(symmetries.name) and known.balance.has_density:
        with run.archive.spending_on(symmetries.name):
            group = yield from symmetries.group(known)
    frame = run.plain.for_many_modes()
    run.start_fit(frame, frame.carried_over(known.fit, known.frame, run.rng), group)
    yield from run.small_round()
    yield from run.small_round()


def _is_immature(run: Run) -> bool:
    pool = run.state.pool
    return run.adaptation.troubled or pool is None or pool.ess < run.tuning.mature_ess


def _inspect(run: Run) -> Plan[tuple[bool, OpenRound | None]]:
    """Search near the fit and audit it, if that is due.

    Returns whether the search must start again, and the next round if that has been drawn.
    """
    adaptation, schedule, tuning = run.adaptation, run.schedule, run.tuning
    due = tuning.audit_spacing(run.many_modes) * run.audited_at
    if not (adaptation.troubled or adaptation.drawn >= due):
        return False, None
    doubtful = (
        adaptation.troubled or run.many_modes or adaptation.efficiency < tuning.low_efficiency
    )
    effort = tuning.audit_effort(run.target.dimension, adaptation.next_size(), doubtful)
    found = yield from run.find(schedule.from_draws, effort / 4)
    found += yield from run.find(schedule.curvature, effort / 2)
    if found and not run.many_modes:
        return True, None
    run.audited_at = adaptation.drawn
    if run.many_modes and adaptation.efficiency < tuning.low_efficiency:
        effort = tuning.exploring_effort(run.target.dimension, adaptation.next_size())
    if early := EarlyRound(run, effort) if can_draw_early(run) and not doubtful else None:
        yield from early.announce()
    yield from _audit(run, effort)
    return False, (yield from early.after_audit()) if early else None


def _audit(run: Run, effort: float) -> Plan[None]:
    """Run the audit. Chains that leave the fit fail it, and their states guide the next refit."""
    tuning, chains = run.tuning, run.schedule.chains
    if not (tuning.uses(chains.name) and run.adaptation.balance.has_density):
        run.adaptation.troubled = False
        return
    known = run.adaptation.coverage()
    found = yield from run.find(chains, effort)
    escaped = max(found, chains.escaped_share(known, tuning.audit_ratio))
    adaptation = run.adaptation
    adaptation.troubled = escaped > tuning.audit_share
    run.hard |= adaptation.troubled
    run.update(escaped=escaped * adaptation.troubled)
    if escaped or run.many_modes or adaptation.efficiency < tuning.poor_efficiency:
        states = adaptation.frame.from_z(chains.states)
        adaptation.balance = adaptation.balance.plus_states(*states, chains.weights)
        adaptation.refit(alternative=False)


def _draws_show_nothing_new(run: Run, pool: Pool) -> Plan[bool]:
    """The last search, from draws of outlying weight and then from those of outlying residual."""
    for finder in (run.schedule.from_draws, run.schedule.residuals):
        if (yield from run.find(finder, 0.0)) or run.state.pool is not pool:
            return False
    yield Memo(CLOSING, lambda: {"draws_searched": True})  # so that a takeover does not repeat it
    return True


def _draw(run: Run, current: OpenRound | None) -> Plan[bool]:
    """One round. Returns True if a final part of it, fixed beforehand, passed every check."""
    adaptation, searching = run.adaptation, run.state.search_settled is None
    if current is None:
        size = adaptation.next_size()
        if searching:
            size = min(size, int(run.tuning.growth_while_searching * adaptation.drawn) + 1)
        yield run.memo(drawing=True)
        current = yield from adaptation.draw(max(size, run.least_round()))
    final, taken_over = not (searching or adaptation.troubled), current.begun
    factors = pooling_factors(current.before)
    factors = np.append(factors, max(factors.max(initial=0.0), 1e-300))
    pool = Pool(current.before.rounds, factors[:-1]) if factors[:-1].any() else None
    with run.archive.spending_on("draws"):
        while current.waiting or taken_over:
            if not taken_over:
                needed = max(run.still_needed(pool), adaptation.least_size // 4) if pool else None
                yield from current.evaluate(needed if final else None)
            pool, taken_over = Pool(adaptation.balance.rounds, factors), False
            yield run.record("drawing", pool)
            if final and not run.still_needed(pool):
                yield Memo(CLOSING)
                if not verdict.weight_faults(pool):
                    return (yield from _draws_show_nothing_new(run, pool))
                # Never test the same round twice: the fit must pass another audit first.
                adaptation.troubled, final = True, False
    return False
