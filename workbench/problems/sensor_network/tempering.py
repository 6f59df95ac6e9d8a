"""A reference posterior by parallel tempering, independent of the samplers and of `problem`.

Replica k samples prior × likelihood ** β_k, from β = 0 to 1, and neighbours trade states. A move
shifts one sensor, swings it about a linked node, or mirrors it in the line through two.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from workbench._checks import check_count
from workbench._typing import Array, Seed
from workbench.engine.kernels.compiling import kernel
from workbench.engine.results.chains import r_hat_and_bulk_ess
from workbench.errors import warn
from workbench.problems.sensor_network.network import Network

_RUNS, _FIRST_SWEEPS, _GROWTH = 4, 5000, 1.4
_HIGHEST_R_HAT, _FEWEST_TRIPS = 1.01, 20
_HALF_LOG_2PI = math.log(2 * math.pi) / 2
_UNSEEN, _COOLING, _WARMING = 0, 1, 2


@dataclass(frozen=True, eq=False)
class Tempered:
    """Four independent runs, each started from the prior.

    Attributes
    ----------
    chains
        The states at β = 1 after warm-up, as (runs, sweeps, d).
    r_hat, ess
        The worst R-hat and bulk effective sample size over the coordinates.
    round_trips
        How often a state went from the prior to the posterior and back, in the run with fewest.
    log_evidence, log_evidence_error
        By stepping stones up the ladder. The error is from the scatter of the runs.
    converged
        Whether R-hat is below 1.01, the ESS is as asked, and every run made 20 round trips.
    """

    chains: Array
    r_hat: float
    ess: float
    round_trips: int
    log_evidence: float
    log_evidence_error: float
    converged: bool

    @property
    def draws(self) -> Array:
        """All runs together, as (n, d)."""
        return self.chains.reshape(-1, self.chains.shape[2])


class _Model(NamedTuple):
    """Tables over pairs of nodes. Row i of `neighbours` begins with the nodes that range i."""

    anchors: Array
    bounds: Array
    linked: np.ndarray
    ranges: Array
    neighbours: np.ndarray
    degrees: np.ndarray
    noise: float
    decay: float


class _ReplicaExchange:
    """One ladder. `at` is the replica on each rung, and `heading` each replica's direction."""

    def __init__(self, model: _Model, betas: Array, rng: np.random.Generator) -> None:
        self._model, self._betas, self._rng = model, betas, rng
        rungs, size, known = len(betas), len(model.linked), len(model.anchors)
        self._nodes = np.empty((rungs, size, 2))
        self._nodes[:, :known] = model.anchors
        low, high = model.bounds.T
        self._nodes[:, known:] = rng.uniform(low, high, (rungs, size - known, 2))
        self._at, self._heading = np.arange(rungs), np.full(rungs, _UNSEEN)
        self.states, self.heights = np.empty((0, 2 * (size - known))), np.empty((0, rungs))
        self.trips = 0

    def extend_to(self, sweeps: int) -> None:
        more, ladder = sweeps - len(self.states), (self._nodes, self._at, self._heading)
        states, heights, trips = _advance(self._model, self._betas, *ladder, more, self._rng)
        self.states = np.vstack([self.states, states.reshape(more, -1)])
        self.heights, self.trips = np.vstack([self.heights, heights]), self.trips + trips

    def log_evidence(self, warmup: int) -> float:
        stones = np.diff(self._betas) * self.heights[warmup:, :-1]
        return float(np.sum(logsumexp(stones, axis=0) - math.log(len(stones))))


def temper(
    network: Network, *, ess: int = 1000, max_sweeps: int = 100_000, seed: Seed = None
) -> Tempered:
    """Draws from the network's posterior. The runs go on until they converge, or else it warns.

    A sweep moves each sensor of each replica once. The first tenth of the sweeps is warm-up.
    """
    ess, max_sweeps = check_count("ess", ess), check_count("max_sweeps", max_sweeps, 10)
    model, betas = _model_of(network), _ladder(network)
    runs = [_ReplicaExchange(model, betas, rng) for rng in np.random.default_rng(seed).spawn(_RUNS)]
    sweeps = min(_FIRST_SWEEPS, max_sweeps)
    while not (found := _after(sweeps, runs, ess)).converged and sweeps < max_sweeps:
        sweeps = min(round(_GROWTH * sweeps), max_sweeps)
    if not found.converged:
        warn(
            f"Parallel tempering has not converged: R-hat is {found.r_hat:.3f}, the ESS "
            f"{found.ess:.0f}, and a run made {found.round_trips} round trips. Raise max_sweeps."
        )
    return found


def _after(sweeps: int, runs: list[_ReplicaExchange], wanted_ess: int) -> Tempered:
    for run in runs:
        run.extend_to(sweeps)
    warmup, trips = sweeps // 10, min(run.trips for run in runs)
    chains = np.array([run.states[warmup:] for run in runs])
    r_hats, sizes = r_hat_and_bulk_ess(chains)
    r_hat, ess = float(r_hats.max()), float(sizes.min())
    evidences = [run.log_evidence(warmup) for run in runs]
    error = float(np.std(evidences, ddof=1)) / math.sqrt(len(runs))
    converged = r_hat < _HIGHEST_R_HAT and ess >= wanted_ess and trips >= _FEWEST_TRIPS
    return Tempered(chains, r_hat, ess, trips, float(np.mean(evidences)), error, converged)


def _model_of(network: Network) -> _Model:
    linked, ranges = network.pair_tables()
    unranged = np.isnan(ranges)
    return _Model(
        np.ascontiguousarray(network.anchor_positions, float),
        np.ascontiguousarray(network.bounds, float),
        linked,
        ranges,
        np.argsort(unranged, axis=1, kind="stable"),
        (~unranged).sum(axis=1),
        float(network.noise),
        0.0 if network.radius is None else 0.5 / network.radius**2,
    )


def _ladder(network: Network) -> Array:
    """From where a range is half as loose as the box is wide, in steps that swaps can cross."""
    hottest = min(0.01, (2 * network.noise / np.ptp(network.bounds, axis=1).max()) ** 2)
    rungs = math.ceil(-math.log(hottest) * math.sqrt(2 * len(network.sensors)) / 2) + 1
    return np.concatenate([[0.0], np.geomspace(hottest, 1, rungs)])


@kernel()
def _advance(
    model: _Model,
    betas: Array,
    nodes: Array,
    at: np.ndarray,
    heading: np.ndarray,
    sweeps: int,
    rng: np.random.Generator,
) -> tuple[Array, Array, int]:
    """The coldest states, every rung's log-likelihoods, and the number of round trips."""
    known, size, rungs = len(model.anchors), len(model.linked), len(betas)
    terms = np.zeros((rungs, size, size))
    for replica in range(rungs):
        _tabulate(model, nodes[replica], terms[replica])
    cold, heights = np.empty((sweeps, size - known, 2)), np.empty((sweeps, rungs))
    totals, scratch, trips = np.empty(rungs), np.empty(size), 0
    for sweep in range(sweeps):
        for rung in range(rungs):
            _sweep(model, nodes[at[rung]], terms[at[rung]], betas[rung], scratch, rng)
            totals[at[rung]] = terms[at[rung]].sum() / 2
        # Even and odd pairs take turns, so a state keeps its direction along the ladder.
        for rung in range(sweep % 2, rungs - 1, 2):
            gain = (betas[rung + 1] - betas[rung]) * (totals[at[rung]] - totals[at[rung + 1]])
            if -rng.standard_exponential() < gain:
                at[rung], at[rung + 1] = at[rung + 1], at[rung]
        if heading[at[-1]] == _COOLING:
            heading[at[-1]] = _WARMING
        trips += heading[at[0]] == _WARMING
        heading[at[0]] = _COOLING
        for node in range(known, size):
            for axis in range(2):
                cold[sweep, node - known, axis] = nodes[at[-1], node, axis]
        for rung in range(rungs):
            heights[sweep, rung] = totals[at[rung]]
    return cold, heights, trips


@kernel()
def _tabulate(model: _Model, nodes: Array, terms: Array) -> None:
    for i in range(len(nodes)):
        for j in range(i):
            square = (nodes[i, 0] - nodes[j, 0]) ** 2 + (nodes[i, 1] - nodes[j, 1]) ** 2
            terms[i, j] = terms[j, i] = _pair_term(
                square, model.linked[i, j], model.ranges[i, j], model.noise, model.decay
            )


@kernel()
def _sweep(
    model: _Model, nodes: Array, terms: Array, beta: float, fresh: Array, rng: np.random.Generator
) -> None:
    """Offer each sensor one symmetric move. `terms` holds every pair's log-likelihood."""
    anchors, box, linked, ranges, neighbours, degrees, noise, decay = model
    for i in range(len(anchors), len(nodes)):
        point, kind, degree = complex(nodes[i, 0], nodes[i, 1]), rng.random(), degrees[i]
        if beta == 0 or kind < 0.05:
            point = complex(rng.uniform(box[0, 0], box[0, 1]), rng.uniform(box[1, 0], box[1, 1]))
        elif kind < 0.35 and degree > 0:
            one = int(degree * rng.random())
            pivot = complex(nodes[neighbours[i, one], 0], nodes[neighbours[i, one], 1])
            if kind < 0.2 and degree > 1:
                other = neighbours[i, (one + 1 + int((degree - 1) * rng.random())) % degree]
                line = complex(nodes[other, 0], nodes[other, 1]) - pivot
                if abs(line) > 0:
                    point = pivot + line * ((point - pivot) / line).conjugate()
            else:
                angle = math.pi * (2 * rng.random() - 1) ** 3
                point = pivot + (point - pivot) * complex(math.cos(angle), math.sin(angle))
        else:
            step = noise / math.sqrt(beta) * (0.7 + 2.5 * rng.random() ** 2)
            point += step * complex(rng.standard_normal(), rng.standard_normal())
        x, y, gain = point.real, point.imag, 0.0
        if not (box[0, 0] < x < box[0, 1] and box[1, 0] < y < box[1, 1]):
            continue
        for j in range(len(nodes)):
            square = (x - nodes[j, 0]) ** 2 + (y - nodes[j, 1]) ** 2
            fresh[j] = (
                0.0 if j == i else _pair_term(square, linked[i, j], ranges[i, j], noise, decay)
            )
            gain += fresh[j] - terms[i, j]
        if -rng.standard_exponential() < beta * gain:
            nodes[i, 0], nodes[i, 1] = x, y
            for j in range(len(nodes)):
                terms[i, j] = terms[j, i] = fresh[j]


@kernel()
def _pair_term(square: float, linked: bool, measured: float, noise: float, decay: float) -> float:
    if not linked:
        return math.log(-math.expm1(-decay * square)) if decay else 0.0
    if math.isnan(measured):
        return -decay * square
    misfit = (measured - math.sqrt(square)) / noise
    return -decay * square - misfit**2 / 2 - math.log(noise) - _HALF_LOG_2PI
