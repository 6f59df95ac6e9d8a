"""How fast an error falls: distances on a line that add no noise, and fitted powers."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy import integrate

from workbench._checks import check_count
from workbench._typing import Array
from workbench.engine.coordinates.parsing import finite_box
from workbench.engine.mixture.mixture import as_rows, as_weights

if TYPE_CHECKING:
    import pandas as pd

_NODES = 4001


class Line:
    """A density in one dimension, tabulated so that distances from it need no reference draws.

    Parameters
    ----------
    log_density
        Takes points as (n, 1). It need not be normalised.
    bounds
        One pair of limits that holds all of the mass, as in `[(-8, 8)]`.
    """

    def __init__(self, log_density: Callable[[Array], Array], bounds: ArrayLike) -> None:
        limits = finite_box(bounds)
        if len(limits) != 1:
            raise ValueError(f"A line has one pair of bounds, not {len(limits)}.")
        self._nodes = np.linspace(limits[0, 0], limits[0, 1], _NODES)
        heights = log_density(self._nodes[:, None])
        if not np.isfinite(heights.max()):
            raise ValueError("log_density must be finite somewhere, and never NaN or +inf.")
        below = integrate.cumulative_trapezoid(np.exp(heights - heights.max()), initial=0)
        self._below = below / below[-1]

    def cdf(self, x: ArrayLike) -> Array:
        """The mass below each value."""
        return np.interp(np.asarray(x, float), self._nodes, self._below)

    def l1(self, other: "Line") -> float:
        """∫ |p - q|, from 0 to 2: twice the total variation distance."""
        edges = np.union1d(self._nodes, other._nodes)
        return float(np.abs(np.diff(self.cdf(edges) - other.cdf(edges))).sum())

    def binned_l1(self, points: ArrayLike, weights: ArrayLike | None = None, *, bins: int) -> float:
        """The L1 distance from weighted points, once both are summed over equal bins."""
        values, masses = _weighted(points, weights)
        edges = np.linspace(self._nodes[0], self._nodes[-1], check_count("bins", bins) + 1)
        counted = np.histogram(values, edges, weights=masses)[0]
        return float(np.abs(counted - np.diff(self.cdf(edges))).sum() + 1 - counted.sum())

    def kolmogorov_smirnov(self, points: ArrayLike, weights: ArrayLike | None = None) -> float:
        """The largest gap between the distribution function and that of weighted points."""
        values, masses = _weighted(points, weights)
        order = np.argsort(values)
        above = np.cumsum(masses[order]) - self.cdf(values[order])
        return float(max(above.max(), (masses[order] - above).max()))


def fit_slopes(table: "pd.DataFrame", x: str, y: str, *, by: str) -> "pd.DataFrame":
    """Fit y ∝ x ** slope by least squares in logs, for each value of the column `by`.

    Returns
    -------
    pandas.DataFrame
        The `slope` and its `standard error`. Runs that share a seed are not independent, so with
        several values in a column `seed`, each gets its own fit and the error is that of their
        mean. Otherwise it comes from the residuals, and says how far the curve is from a power.
    """
    import pandas as pd
    from scipy import stats

    if not (np.isfinite(table[[x, y]]) & (table[[x, y]] > 0)).all(axis=None):
        raise ValueError(f"A power can be fitted only where {x} and {y} are positive and finite.")
    fitted = {}
    for label, rows in table.groupby(by, sort=False):
        runs = [run for _, run in rows.groupby("seed")] if "seed" in rows else [rows]
        if min(run[x].nunique() for run in runs) < 3:
            raise ValueError(f"{label!r} needs at least three values of {x} for each seed.")
        fits = [stats.linregress(np.log(run[x]), np.log(run[y])) for run in runs]
        slopes = [fit.slope for fit in fits]
        fitted[label] = np.mean(slopes), stats.sem(slopes) if len(fits) > 1 else fits[0].stderr
    return pd.DataFrame(fitted, index=["slope", "standard error"]).T


def _weighted(points: ArrayLike, weights: ArrayLike | None) -> tuple[Array, Array]:
    rows = as_rows("points", points)
    if rows.shape[1] != 1:
        raise ValueError(f"points must have one column, not {rows.shape[1]}.")
    return rows[:, 0], as_weights(weights, len(rows))
