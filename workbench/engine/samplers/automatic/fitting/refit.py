"""Improve the fit on everything evaluated so far."""

from collections.abc import Sequence

import numpy as np

from workbench.engine.kernels.logspace import log_sum, normalise
from workbench.engine.kernels.moments import responsibilities
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.samplers.automatic.balance import BalanceHeuristic
from workbench.engine.samplers.automatic.fitting.em import (
    SMALLEST_WEIGHT,
    TrainingPoints,
    TrainingScore,
    polished,
    pruned,
)
from workbench.engine.samplers.automatic.fitting.fit import Fit, Piece, assembled
from workbench.engine.samplers.automatic.fitting.growth import flared, grown, split
from workbench.engine.samplers.automatic.fitting.warp_fit import carries_weight
from workbench.engine.samplers.automatic.symmetry import Symmetry

_GOOD_ENOUGH = 0.03
_COSTLY_COMPONENTS, _DISPENSABLE = 50, 0.01
_MAX_COMPONENTS, _MAX_TRAINING = 200, 30_000


def parameters_per_component(dimension: int) -> int:
    return (dimension + 1) * (dimension + 2) // 2


def training_set(balance: BalanceHeuristic, fit: Fit, rng: np.random.Generator) -> TrainingPoints:
    """The points that matter to the target or to the fit, thinned to what the fit can use."""
    dimension = balance.v.shape[1]
    log_target, log_source = balance.log_target, balance.log_source
    log_ratios = log_target - log_source
    # Capping the largest weights by raising their source density keeps p / q true at each point.
    enough = min(20 + 3 * dimension, int((log_ratios > -np.inf).sum()))
    level = np.partition(log_ratios, -enough)[-enough]
    cap = max(level, log_sum(np.minimum(log_ratios, level + 3)) - np.log(2 * enough))
    log_source = np.maximum(log_source, log_target - cap)
    weights = normalise(log_target - log_source)
    own = normalise(balance.log_latest_proposals - log_source)
    size = 3000 + 8 * len(fit) * parameters_per_component(dimension)
    size = max(min(size, _MAX_TRAINING), 12 * parameters_per_component(dimension))
    rare = np.sqrt(weights)
    chances = np.minimum(size * (0.6 * weights + 0.25 * own + 0.15 * rare / rare.sum()), 1.0)
    kept = np.flatnonzero(rng.random(len(chances)) < chances)
    weights = weights[kept] / chances[kept]
    log_source = log_source[kept] + np.log(chances[kept])
    return TrainingPoints(balance.v[kept], weights / weights.sum(), log_source)


def folded(training: TrainingPoints, image: Fit, group: Sequence[Symmetry]) -> TrainingPoints:
    """The part of a symmetric target that one image of the fit is responsible for."""
    points = np.concatenate([training.points, *(each.apply(training.points) for each in group)])
    count = 1 + len(group)
    shares = responsibilities(log_sum(image.log_pieces(points)).reshape(count, -1).T)[0]
    log_source = np.tile(training.log_source, count) + np.log(count)
    whole = TrainingPoints(points, np.tile(training.weights, count) / count, log_source)
    return whole.part(shares.T.ravel()) or whole


def refitted(fit: Fit, training: TrainingPoints, growths: int = 1) -> tuple[Fit, float]:
    """The fit after EM, with more components if they help; and its divergence from the target."""
    if len(fit.pieces) == 1:
        piece, divergence = _refitted(fit.pieces[0], training, growths)
        return Fit((piece,), fit.shares), divergence
    parts, log_fit = responsibilities(fit.log_pieces(training.points))
    own = normalise(np.minimum(log_fit - training.log_source, -3.0))
    ratios = (training.weights @ parts + 1e-12) / (own @ parts + 1e-12)
    shares = fit.shares * np.clip(ratios, 0.03, 30.0)
    shares /= shares.sum()
    kept = np.flatnonzero(shares > SMALLEST_WEIGHT)
    pieces, divergence = [], float(shares @ np.log(shares / fit.shares)) / 4
    for index in kept:
        piece, part = fit.pieces[index], training.part(parts[:, index])
        if part is not None:
            piece, own_divergence = _refitted(piece, part, growths)
            divergence += shares[index] * own_divergence
        pieces.append(piece)
    return assembled(pieces, shares[kept]), divergence


def _refitted(piece: Piece, training: TrainingPoints, growths: int) -> tuple[Piece, float]:
    if piece.warp is not None:
        weighty = training.points[carries_weight(training.weights)]
        piece = Piece(piece.gaussians, piece.warp.reaching(weighty))
    u, log_jacobian = piece.pull_back(training.points)
    training = TrainingPoints(u, training.weights, training.log_source + log_jacobian)
    steps = 5 if len(piece.gaussians) < _COSTLY_COMPONENTS else 2
    best = polished(_with_room(piece.gaussians), training, steps)
    per_component = parameters_per_component(piece.gaussians.dimension)
    for _ in range(growths):
        count = len(best.gaussians)
        room = min(_MAX_COMPONENTS, 5 + len(training.weights) / (2 * per_component + 10)) - count
        outliers = _uncovered_share(best) > 0.002
        if room < 1 or (best.divergence < _GOOD_ENOUGH and not outliers):
            break
        added = int(min(room, 2 + count / (3 if best.divergence > 2 * _GOOD_ENOUGH else 10)))
        larger = split(best) or (not outliers and flared(best)) or grown(best, added)
        trial = polished(larger, training, steps + 1)
        price = 0.5 * added * per_component / training.ess * min(best.divergence, 1.0)
        if not trial.divergence < best.divergence + (0.5 if outliers else -price):
            break
        best = trial
    if not np.isfinite(best.divergence + best.gaussians.log_peaks.sum()):
        raise FloatingPointError("The fit is not finite.")
    return Piece(pruned(best.gaussians), piece.warp), best.divergence


def _with_room(gaussians: Gaussians) -> Gaussians:
    """Near the limit on components, drop the lightest to make room for new ones."""
    order = np.argsort(gaussians.weights)
    light = int((np.cumsum(gaussians.weights[order]) < _DISPENSABLE).sum())
    return gaussians.take(order[np.clip(len(order) - int(0.85 * _MAX_COMPONENTS), 0, light) :])


def _uncovered_share(comparison: TrainingScore) -> float:
    usual = comparison.divergence + 3 * np.sqrt(2 * max(comparison.divergence, 0.0))
    return float(comparison.training.weights[comparison.log_excess > usual + np.log(10)].sum())
