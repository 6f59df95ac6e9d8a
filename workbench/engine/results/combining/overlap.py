"""Test whether two runs saw the same density where both of them drew.

No two runs share a point, so the test compares integrals. Any function of a point and its stored
log density has one integral, which both runs estimate without bias if their targets are the same.
"""

from dataclasses import dataclass

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.resampling import stratified
from workbench.engine.mixture.clustering import k_means
from workbench.engine.results.combining.checks import different_targets
from workbench.engine.results.combining.pooled_runs import PooledRuns

_REFUSAL_SCORE, _FAULT_SCORE = 6.0, 5.0
_LEAST_COMMON_DRAWS = 30
_DRAWS_PER_TERM, _AT_FRINGES, _MOSTLY_COMMON = 15, 200, 0.85
_MOST_FITTED, _POINTS_PER_TERM, _MOST_CLUSTERS, _MOST_TERMS = 3000, 6, 8, 250
# Two machines may round a log density differently.
_ROUNDING, _RELATIVE_ROUNDING = 1e-3, 1e-6
_LEAST_STRAYS, _STRAY_MARGIN, _FAITHFUL_SPREAD = 3, 10.0, 1.0


@dataclass(frozen=True)
class Overlap:
    """The share of mass that two runs have in common, and whether they differ on its amount.

    `compared` says whether the overlap is large enough to detect different targets.
    """

    first: int
    second: int
    mass: float
    inconsistent: bool
    compared: bool


def checked_overlap(
    coverage: PooledRuns, first: int, second: int, rng: np.random.Generator
) -> Overlap:
    """Raise an error if the two runs are seen to be of different targets."""
    pair = [first, second]
    rows = np.r_[coverage.rows[first], coverage.rows[second]]
    is_first = coverage.owners[rows] == first
    # The common density is below both posteriors and both proposals, so its weights are bounded.
    log_reach = np.minimum(coverage.log_reach[pair][:, rows], 0)
    log_common = (log_reach - coverage.log_evidences[pair, None]).min(0)
    terms = np.exp(coverage.log_terms[rows] + log_common)
    sizes = coverage.sizes[pair]
    masses = np.array([terms[is_first].sum(), terms[~is_first].sum()])

    nearer_first = coverage.log_reach[first, rows] > coverage.log_reach[second, rows]
    cells = np.array([np.ones(len(rows), bool), nearer_first, ~nearer_first])
    score, cause = _score(cells, terms, is_first, sizes), None
    if (masses * sizes).min() >= _LEAST_COMMON_DRAWS:
        # Masses alone can differ through one run's bad luck, so here only the values refuse.
        shares = terms * masses.min() / np.where(is_first, *masses)
        cause = _different_surface(coverage, rows, is_first, shares, sizes, rng)
    elif (
        score > _REFUSAL_SCORE
        or _strays_disagree(coverage, first, second)
        or _strays_disagree(coverage, second, first)
    ):
        cause = "likelihoods, data or priors"
    if cause is not None:
        raise different_targets(
            first, second, f"their {cause} differ, since they found other values where both drew"
        )
    # Fewer draws tell where one run lies within the other than where two fringes meet.
    within = masses.min() > _MOSTLY_COMMON * np.exp(-np.ptp(coverage.log_evidences[pair]))
    needed = max(_DRAWS_PER_TERM * (coverage.points.shape[1] + 2), 0 if within else _AT_FRINGES)
    compared = bool((masses * sizes).min() >= needed)
    return Overlap(first, second, float(masses.min()), score > _FAULT_SCORE, compared)


def _score(cells: Array, terms: Array, is_first: Array, sizes: Array) -> float:
    """The largest gap between the two runs' estimates of a cell's mass, in standard errors."""
    masses = np.array([cells @ (terms * is_first), cells @ (terms * ~is_first)])
    # A run with no draw in a cell has the error of a Poisson count.
    poisson = sizes @ masses / sizes.prod()
    variances = np.maximum(cells @ terms**2, poisson)
    return float((np.abs(masses[0] - masses[1]) / np.sqrt(variances + 1e-300)).max())


def _different_surface(
    coverage: PooledRuns,
    rows: Array,
    is_first: Array,
    terms: Array,
    sizes: Array,
    rng: np.random.Generator,
) -> str | None:
    """Fit local quadratics to half of one run, and compare both runs' residuals from them."""
    fitted = is_first & (rng.random(len(rows)) < 0.5)
    picked = np.unique(stratified(terms * fitted, _MOST_FITTED, rng))
    terms = np.where(is_first, 2 * terms * ~fitted, terms)
    tested = np.flatnonzero(terms > 1e-6 * terms.max())
    x = coverage.points[rows][:, np.ptp(coverage.points[rows[picked]], axis=0) > 0]
    if len(picked) < _POINTS_PER_TERM * (x.shape[1] + 2) or not is_first[tested].any():
        return None
    values = np.column_stack([coverage.log_prior[rows], coverage.log_likelihood[rows]])
    # The run's own density carries the posterior's shape where a quadratic has too many terms.
    shape = coverage.log_draws[coverage.owners[rows[0]], rows] - values[:, 0]
    residuals = _residuals(x, shape, values, picked, tested, rng)
    terms, is_first = terms[tested], is_first[tested]
    for column, cause in enumerate(("priors", "likelihoods or data")):
        gaps = residuals[:, column]
        slack = _ROUNDING + _RELATIVE_ROUNDING * np.abs(np.median(values[picked, column]))
        levels = np.quantile(
            gaps[is_first], (0.1, 0.5, 0.9), weights=terms[is_first], method="inverted_cdf"
        )
        low, high = np.minimum(levels[:2], -slack), np.maximum(levels[1:], slack)
        below, above = gaps < low[:, None], gaps > high[:, None]
        cells = np.vstack([below, above, below[0] | above[1]])
        if _score(cells, terms, is_first, sizes / [2, 1]) > _REFUSAL_SCORE:
            return cause
    return None


def _residuals(
    x: Array, shape: Array, values: Array, picked: Array, tested: Array, rng: np.random.Generator
) -> Array:
    """What regressions on clusters of the picked rows leave of the values at the tested rows."""
    dimension, x = x.shape[1], (x - x[picked].mean(0)) / x[picked].std(0)
    affordable = len(picked) // _POINTS_PER_TERM
    quadratic_terms = (dimension + 1) * (dimension + 2) // 2 + 1
    quadratic = quadratic_terms <= min(affordable, _MOST_TERMS)
    count = affordable // (2 * (quadratic_terms if quadratic else dimension + 2))
    equal = np.full(len(picked), 1 / len(picked))
    labels = k_means(x[picked], equal, int(np.clip(count, 1, _MOST_CLUSTERS)), rng)
    clusters = [picked[labels == label] for label in range(labels.max() + 1)]
    nearest = np.argmin([((x[tested] - x[rows].mean(0)) ** 2).sum(1) for rows in clusters], 0)
    left, right = np.triu_indices(dimension if quadratic else 0)
    residuals = np.empty((len(tested), values.shape[1]))
    for label, members in enumerate(clusters):
        rows, n = np.r_[members, tested[nearest == label]], len(members)
        u = (x[rows] - x[members].mean(0)) / (x[members].std(0) + 1e-12)
        design = np.column_stack([np.ones(len(u)), u, u[:, left] * u[:, right], shape[rows]])
        design[:, -1] -= shape[members].mean()
        centred = values[rows] - values[members].mean(0)
        coefficients = np.linalg.lstsq(design[:n], centred[:n])[0]
        residuals[nearest == label] = centred[n:] - design[n:] @ coefficients
    return residuals


def _strays_disagree(coverage: PooledRuns, host: int, visitor: int) -> bool:
    """Whether the few draws of one run in another's bulk all found a far lower density there.

    This is the only test left for posteriors that lie apart. It needs a host whose mixture follows
    its posterior closely, since otherwise the visitor's draws may just have missed a thin ridge.
    """
    own, theirs = coverage.rows[host], coverage.rows[visitor]
    weights, log_draws = coverage.runs[host].weights, coverage.log_draws[host]
    log_reach = coverage.log_reach[host]
    low, high = np.quantile(log_reach[own], (0.1, 0.9), weights=weights, method="inverted_cdf")
    if not coverage.sound[host] or not high - low < _FAITHFUL_SPREAD:
        return False
    bulk = log_draws >= np.quantile(log_draws[own], 0.01, weights=weights, method="inverted_cdf")
    strays, usual = log_reach[theirs][bulk[theirs]], log_reach[own][bulk[own]]
    return len(strays) >= _LEAST_STRAYS and strays.min() > usual.max() + _STRAY_MARGIN
