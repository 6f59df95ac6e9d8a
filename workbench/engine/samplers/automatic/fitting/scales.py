"""Find the scales, linear or logarithmic, on which the parameters are most strongly correlated.

Data that fix only a sum or a product leave a ridge that is flat in the parameters or in their
logarithms. The map to the sampler's coordinates bends it, and these splines bend it back.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from workbench._typing import Array
from workbench.engine.coordinates.spline import Spline
from workbench.engine.samplers.automatic.frame import Frame

# In nats a point.
_LEAST_GAIN, _LEAST_GAIN_EACH = 0.3, 0.03
# A little of z is added to each scale, so that it keeps rising at the parameter's limits.
_LEAK_PER_SD, _LEAST_LEAK = 0.5, 1e-9


@dataclass(frozen=True)
class _Scale:
    """A rising function y of one coordinate, tabulated against z in units of the prior's width."""

    column: int
    z: Array
    v: Array
    dz_dv: Array
    y: Array
    dy_dz: Array

    def spline(self, leak: float = 0.0) -> Spline:
        leak = max(leak, _LEAST_LEAK * float(np.median(self.dy_dz)))
        values, slopes = self.y + leak * self.z, (self.dy_dz + leak) * self.dz_dv
        kept = _rising(self.v) & _rising(values) & (slopes > 0) & np.isfinite(slopes)
        return Spline(self.v[kept], values[kept], slopes[kept])


def helpful_splines(v: Array, weights: Array, frame: Frame) -> dict[int, Spline]:
    """A spline for each column whose change puts the points on a much thinner flat ridge.

    Only correlations count, since a warp mends the skew of a single parameter without help.
    """
    dimension, scales = v.shape[1], list(_scales(frame))
    if dimension < 2 or not scales:
        return {}
    table = np.column_stack([v, *(s.spline().at(v[:, s.column])[0] for s in scales)])
    table -= weights @ table
    covariance = (table.T * weights) @ table
    sds = np.sqrt(np.diag(covariance))
    if not (np.isfinite(sds).all() and sds.all()):
        return {}
    correlation = covariance / sds / sds[:, None] + 1e-14 * np.eye(len(sds))
    options = [[column] for column in range(dimension)]
    for row, scale in enumerate(scales, dimension):
        options[scale.column].append(row)
    rows = _thinnest(correlation, options)
    across = sds[rows] / np.sqrt(np.abs(np.diag(np.linalg.pinv(correlation[np.ix_(rows, rows)]))))
    return {
        column: scales[row - dimension].spline(_LEAK_PER_SD * across[column])
        for column, row in enumerate(rows)
        if row != column
    }


def _scales(frame: Frame) -> Iterator[_Scale]:
    """Each parameter itself, then its logarithm if it is positive."""
    profile, units = frame.profile, frame.prior.scale
    v = frame.straightening.from_user(profile.z)
    dz_dv = np.exp(frame.straightening.log_slopes(v))
    table = np.array([profile.z / units, v, dz_dv / units, profile.x, profile.slopes * units])
    for column in np.flatnonzero(~frame.periodic).tolist():
        z, knots, steepness, x, slopes = table[:, np.isfinite(table[..., column]).all(0), column]
        if _rising(x).sum() > len(v) / 2 and (np.diff(x) >= 0).all() and np.median(slopes) > 0:
            yield _Scale(column, z, knots, steepness, x, slopes)
            if x[0] > 0:
                yield _Scale(column, z, knots, steepness, np.log(x), slopes / x)


def _thinnest(correlation: Array, options: list[list[int]]) -> list[int]:
    """One row for each column, chosen greedily. A column's first option leaves it as it is."""

    def merit(rows: list[int]) -> float:
        changes = sum(row != column for column, row in enumerate(rows))
        log_volume = np.linalg.slogdet(correlation[np.ix_(rows, rows)])[1] / 2
        return float(-log_volume - _LEAST_GAIN_EACH * changes - _LEAST_GAIN * bool(changes))

    found = [[choices[0] for choices in options]]
    for kind in (1, 2):
        rows = [choices[min(kind, len(choices) - 1)] for choices in options]
        for column, choices in enumerate(options):
            rows = max(([*rows[:column], row, *rows[column + 1 :]] for row in choices), key=merit)
        found.append(rows)
    return max(found, key=merit)


def _rising(values: Array) -> Array:
    return values > np.maximum.accumulate(np.append(-np.inf, values))[:-1]
