"""Go on from a checkpoint whose run cannot be repeated, as on another processor or version.

The checkpoint's memos give back the fit, its rounds and the state of the search. Without usable
memos, the stored points still shape the first fit and stand in for trial points.
"""

import logging
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.calling.calls import Values
from workbench.engine.kernels.logspace import log_sum
from workbench.engine.results import Result
from workbench.engine.samplers.automatic import memos, warm_start
from workbench.engine.samplers.automatic.archive import Points
from workbench.engine.samplers.automatic.explore.schedule import Schedule
from workbench.engine.samplers.automatic.fitting.adaptation import Adaptation, OpenRound
from workbench.engine.samplers.automatic.frame import Frame
from workbench.engine.samplers.automatic.proposal import Proposal
from workbench.engine.samplers.automatic.run import Run
from workbench.engine.samplers.automatic.start import peak_from_sample
from workbench.engine.samplers.automatic.surrogate.stage import MEMO as SURROGATE
from workbench.engine.samplers.automatic.surrogate.stage import Stage
from workbench.engine.samplers.plan import Plan
from workbench.engine.samplers.search.peaks import Peak
from workbench.engine.samplers.search.slopes import Noise
from workbench.engine.samplers.starts import dequantised
from workbench.engine.samplers.surface import Evaluated
from workbench.engine.target.stored import CLOSING, FORKED, MENDED, Stored, StoredMemo

logger = logging.getLogger("workbench")

_MOST_INVERTED, _BEST_POINTS, _SAMPLE_SIZE = 2000, 2, 4000
_LEAST_DRAWS, _STARTS_ADDED = 20, 8
_MUCH_MENDED = 0.005  # a share of the stored points
# In prior sds per coordinate. Consecutive points of a climb lie closer, and prior draws further.
_LEAST_STRIDE = 0.3
_LOG_CONCENTRATED = np.log(10)


def restore(run: Run, start: Any, stored: Stored) -> tuple[bool, OpenRound | None]:
    """Whether the memos could be used, and the round that was under way if it may go on."""
    noted = [memo for memo in stored.memos if memo.kind == memos.PROGRESS]
    if not noted:
        return False, None
    progress, before = noted[-1], dict(vars(run))
    mended = [memo for memo in stored.memos if memo.kind == MENDED and memo.rows >= progress.rows]
    if mended and len(stored.since(mended[0].rows)) > _MUCH_MENDED * len(stored.replay):
        # The fit and its draws are those of another target.
        return False, None
    try:
        last_round, next_row = _restore_fit(run, progress, stored)
        _restore_search(run, progress.content)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        logger.info("the checkpoint's memos do not suit this version: %r", error)
        vars(run).update(before)
        return False, None

    same_start = progress.content["start"] == run.start_checksum
    if same_start and progress.content["extends"] and isinstance(start, Result):
        run.update(earlier=start)
    if mended or not same_start or progress.content["search"] != run.tuning.search:
        _search_again(run, None if same_start else start, stored, bool(mended))
        return True, None
    later = stored.since(max(progress.rows, next_row))
    if stored.memos[-1].kind not in (CLOSING, FORKED) and len(later):
        searching = run.state.search_settled is None
        run.schedule.climbs.adopt(_into_archive(run, later), credit=len(later) * searching)
        return True, None
    return True, last_round if progress.content["drawing"] else None


def restore_stage(run: Run, stage: Stage, start: Any, stored: Stored) -> Plan[bool]:
    """Whether the run had reached its surrogate, which the stored points can then train again."""
    noted = [memo for memo in stored.memos if memo.kind in (SURROGATE, MENDED)]
    if not noted or noted[-1].kind == MENDED:
        return False
    _restore_search(run, noted[-1].content)
    stage.restore(noted[-1].content)
    trial_points = _into_archive(run, stored.since(0))
    run.use_peaks()
    run.schedule.first.trial_points, run.started_cold = _trials_among(trial_points, run), True
    yield run.step("fitting")
    if start is not None and noted[-1].content["start"] != run.start_checksum:
        z = warm_start.starting_points(run.target, start, run.rng)[:_STARTS_ADDED]
        yield from run.schedule.first.climb_from(
            Points(z, (yield from run.plain.evaluate(z)).log_density)
        )
        stage.reopen()
    return True


def first_peak_from(run: Run, start: Any, stored: Stored) -> Plan[Peak]:
    """Set up the fit and the finders from the stored points alone."""
    points = _into_archive(run, stored.since(0))
    yield run.step("fitting")
    guesses = points.z[np.argsort(-points.heights)[:_BEST_POINTS]]
    given = np.empty((0, run.target.dimension))
    if start is not None:
        given = warm_start.starting_points(run.target, start, run.rng)
    sample = points.take(slice(0)) if run.surrogate else _posterior_sample(points, run)
    peak = yield from peak_from_sample(run, sample, guesses, given)
    trial_points = _trials_among(points, run)
    run.schedule.climbs.adopt(trial_points, credit=len(trial_points))
    return peak


def _restore_fit(run: Run, progress: StoredMemo, stored: Stored) -> tuple[OpenRound | None, int]:
    """Returns the last round, if it followed `progress`, and the row after its stored points."""
    content = progress.content
    frame, group = memos.restored_frame(content["frame"], run.plain)
    image = memos.restored_fit(content["image"])
    run.adaptation = adaptation = Adaptation(frame, image, run.tuning, run.rng, group)
    adaptation.troubled, adaptation.rugged = content["troubled"], content["run"]["many_modes"]
    rounds = [memo for memo in stored.memos if memo.kind == memos.ROUND]
    firsts = [index for index, memo in enumerate(rounds) if memo.content["first"]]
    first = max(index for index in firsts if rounds[index].rows < progress.rows)
    rounds = rounds[first : min((index for index in firsts if index > first), default=None)]
    last_round, next_row = None, 0
    for memo in {memo.at: memo for memo in rounds}.values():
        proposals, points = _drawn_again(memo.content, adaptation)
        draws, end = _stored_draws(frame, points, memo.at, stored)
        if len(draws) < min(len(points), stored.replay.end - memo.at, 10) and not end:
            # Another version draws different points, so these would get the wrong proposal density.
            raise ValueError("the stored draws are not those of their fit")
        if not stored.memos[-1].content.get("draws_searched"):
            with run.archive.spending_on("draws"):
                run.archive.add(frame.straightening, draws.z, draws.log_likelihood)
        last_round, next_row = None, max(next_row, end)
        if len(proposals) == 1 and memo is rounds[-1] and memo.at == progress.at:
            last_round = OpenRound(adaptation, proposals[0], points)
            last_round.add(draws)
        else:
            adaptation.weigh(proposals, draws)
        adaptation.count += 1
    if not adaptation.balance.has_density:
        raise ValueError("no stored draw has a positive density")
    return last_round, next_row


def _drawn_again(content: dict[str, Any], adaptation: Adaptation) -> tuple[list[Proposal], Array]:
    rng = np.random.default_rng()
    rng.bit_generator.state = content["rng"]
    images = [memos.restored_fit(image) for image in content["images"]]
    return adaptation.draw_in_turn(images, content["exploring"], content["size"], rng)


def _stored_draws(frame: Frame, v: Array, at: int, stored: Stored) -> tuple[Evaluated, int]:
    x, log_prior = frame.locate(v)
    values, end = stored.leading(at, x[log_prior > -np.inf])
    return frame.assemble(v, x, log_prior, values), end


def _restore_search(run: Run, content: dict[str, Any]) -> None:
    for name in Run.NOTED:
        setattr(run, name, content["run"][name])
    run.update(**content["state"])
    noise = Noise(*content["noise"])
    run.schedule = Schedule(run.plain, noise, run.tuning, run.rng.spawn(1)[0], run.report)
    run.schedule.restore(content["schedule"])


def _search_again(run: Run, start: Any, stored: Stored, mended: bool) -> None:
    """For a new start, a longer search, or a function that now has values where it failed."""
    run.update(search_settled=None)
    points, climbs = _into_archive(run, stored.since(0)), run.schedule.climbs
    climbs.adopt(_trials_among(points, run) if mended else points.take(slice(0)), credit=0)
    if start is not None:
        climbs.given = warm_start.starting_points(run.target, start, run.rng)


def _into_archive(run: Run, values: Values) -> Points:
    """The points in z and in their order. The finders follow up any that the fit leaves out."""
    assert values.points is not None
    x, numbers, coordinates = values.points, values.log_likelihood, run.target.coordinates
    if run.target.prior.opaque and len(x) > _MOST_INVERTED:
        # The user's transform is inverted numerically, at many calls a point.
        best = np.argsort(-numbers)[:_BEST_POINTS]
        rows = np.union1d(best, np.linspace(0, len(x) - 1, _MOST_INVERTED).astype(int))
        x, numbers = x[rows], numbers[rows]
    z = dequantised(coordinates, x)
    sound = np.flatnonzero(np.isfinite(z).all(1))
    sound = sound[np.isclose(coordinates.to_user(z[sound]), x[sound], 1e-6, 1e-12).all(1)]
    z, numbers = z[sound], numbers[sound]
    with run.archive.spending_on("stored"):
        run.archive.add(run.plain.straightening, z, numbers)
    return Points(z, numbers + run.target.prior.log_density_unconstrained(z))


def _strides(z: Array, scale: Array) -> Array:
    """Each point's root mean square distance from the one before."""
    return np.sqrt((np.diff(z / scale, axis=0, prepend=np.inf) ** 2).mean(1))


def _posterior_sample(points: Points, run: Run) -> Points:
    """The latest high points, which as a rule are draws from the run's best fit."""
    dimension, none = run.target.dimension, points.take(slice(0))
    alive = points.take(points.heights > -np.inf)
    if not len(alive):
        return none
    floor = np.quantile(alive.heights, 0.95) - 5 - dimension / 2 - 2 * np.sqrt(dimension)
    high = alive.take(alive.heights > floor)
    # Finite differences crowd around a few places, and say nothing of the shape.
    high = high.take(_strides(high.z, high.z.std(0) + 1e-300) > _LEAST_STRIDE)
    high = high.take(slice(-_SAMPLE_SIZE, None))
    return high if len(high) >= _LEAST_DRAWS * (10 + dimension) else none


def _trials_among(points: Points, run: Run) -> Points:
    """The points that explored the prior: neither steps of a climb nor draws from a fit."""
    frame, prior = run.adaptation.frame, run.target.prior
    trial_points = points.take(_strides(points.z, prior.scale) > _LEAST_STRIDE)
    if not len(trial_points):
        return trial_points
    v = frame.straightening.from_user(trial_points.z)
    log_fit = log_sum(run.adaptation.fit.log_pieces(v), axis=1)
    return trial_points.take(log_fit < frame.log_prior_density(v) + _LOG_CONCENTRATED)
