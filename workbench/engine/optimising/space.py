"""The prior's support, in the form that the optimiser works with.

A *row* is a point in the user's coordinates, followed by the inner coordinates of any unit-cube
transform, which is costly to invert.
"""

from itertools import pairwise

import numpy as np
from scipy.special import gammaln

from workbench._typing import Array
from workbench.engine.coordinates import Chain, Coordinates, Prior, SideBySide
from workbench.engine.coordinates.bounds import Interval
from workbench.engine.coordinates.discrete import Discrete, SortedDiscrete
from workbench.engine.coordinates.prior import Factor
from workbench.engine.coordinates.quantiles import Ascending, Quantile
from workbench.engine.coordinates.simplex import Dirichlet
from workbench.engine.coordinates.unit_cube import UnitCube
from workbench.engine.kernels.logspace import log_standard_normal
from workbench.engine.optimising.box_coordinates import (
    BoxCoordinates,
    Scales,
    Separate,
    Shares,
    Sorted,
)
from workbench.engine.optimising.cube import Cube, CubePiece

_DRAWS, _SMALLEST_GAP = 128, 1e-300
# In widths of the prior: where a climb counts as diverged, and where no point is evaluated.
_RUNAWAY, _HORIZON = 1e20, 1e24


class Space:
    """Rows, their prior density, and the pieces that map a box onto them.

    Attributes
    ----------
    draws, centre, widths
        Rows from the prior, and the median and a robust standard deviation of each column.
    tables
        For each discrete column, its possible values.
    categories, integers
        The discrete columns that can vary, by kind.
    """

    def __init__(self, prior: Prior, rng: np.random.Generator) -> None:
        self.prior, self.size = prior, len(prior.names)
        self._factors: list[tuple[Factor, Array, slice]] = []
        self._cubes: list[tuple[Cube, slice]] = []
        self.tables: dict[int, Discrete] = {}
        self._length, self._informative = self.size, np.ones(prior.dimension, bool)
        layout = SideBySide([factor.coordinates for factor in prior.factors]).layout()
        for factor, (part, axes, span) in zip(prior.factors, layout, strict=True):
            columns = np.arange(self.size)[span]
            self._informative[axes] = not isinstance(part, Interval | UnitCube) and (
                not prior.discrete[span].any() or np.isinf(prior.high[span]).any()
            )
            if isinstance(part, UnitCube):
                inner = self._length + np.arange(part.dimension)
                self._cubes.append((Cube(part, columns, inner), axes))
                self._length += part.dimension
            elif part.dimension:
                self._factors.append((factor, columns, axes))
            table = part.single if isinstance(part, SortedDiscrete) else part
            if isinstance(table, Discrete):
                self.tables |= dict.fromkeys(columns.tolist(), table)
        options = [v.options is not None for v in prior.variables for _ in v.columns]
        varying = [column for column, table in self.tables.items() if table.count > 1]
        self.categories = [column for column in varying if options[column]]
        self.integers = [column for column in varying if not options[column]]
        self._least = np.maximum(np.nextafter(prior.low, np.inf), prior.low + _SMALLEST_GAP)
        self._most = np.minimum(np.nextafter(prior.high, -np.inf), prior.high - _SMALLEST_GAP)
        self.draws = self.draw(_DRAWS, rng)
        self.centre, self.widths = np.median(self.draws, axis=0), spread_of(self.draws)
        self._scales = Scales(prior, self.draws[:, : self.size])

    def draw(self, n: int, rng: np.random.Generator, stretch: float | Array = 1.0) -> Array:
        """Rows from the prior, `stretch` times as far from its centre where it is not uniform."""
        prior = self.prior
        z = prior.spread(rng.standard_normal((n, prior.dimension)), rng)
        z = np.where(self._informative, prior.centre + stretch * (z - prior.centre), z)
        hidden = [cube.from_scores(z[:, axes]) for cube, axes in self._cubes]
        return np.hstack([prior.coordinates.to_user(z), *hidden])

    def rows_of(self, points: Array) -> Array:
        hidden = [cube.from_user(points[:, cube.columns], self.draws) for cube, _ in self._cubes]
        rows = np.hstack([np.where(self.prior.free, points, self.prior.low), *hidden])
        for cube, _ in self._cubes:
            rows[:, cube.columns] = cube.to_user(rows[:, cube.inner])
        return self.tidied(rows)

    def tidied(self, rows: Array) -> Array:
        """The rows, with any that rounded onto an edge moved just inside it."""
        x, prior = rows[:, : self.size], self.prior
        movable = prior.free & ~prior.discrete
        x[:, movable] = x[:, movable].clip(self._least[movable], self._most[movable])
        for factor, columns, _ in self._factors:
            if _single_of(factor) is not None:
                for below, above in pairwise(columns):
                    x[:, above] = np.maximum(x[:, above], np.nextafter(x[:, below], np.inf))
                x[:, columns[-1]] = np.minimum(x[:, columns[-1]], self._most[columns[-1]])
                for above, below in pairwise(columns[::-1]):
                    x[:, below] = np.minimum(x[:, below], np.nextafter(x[:, above], -np.inf))
        return rows

    def log_prior(self, rows: Array) -> Array:
        """The prior's density in the user's coordinates, at rows that it `contains`."""
        total = np.zeros(len(rows))
        if not self.prior.flat:
            for factor, columns, _ in self._factors:
                total += _log_density(factor, rows[:, columns])
            for cube, _ in self._cubes:
                total += cube.log_density(rows[:, cube.inner])
        return np.where(np.isfinite(total), total, -np.inf)

    def contains(self, rows: Array) -> Array:
        inside = self.prior.contains(rows[:, : self.size]) & ~self.far(rows, _HORIZON).any(1)
        for factor, columns, _ in self._factors:
            if len(columns) > 1 or self.prior.discrete[columns].any():
                inside[inside] = _log_density(factor, rows[inside][:, columns]) > -np.inf
        return inside

    def far(self, rows: Array, widths: float = _RUNAWAY) -> Array:
        """Which of the user's columns have run off towards an infinite limit."""
        scores = ((rows - self.centre) / self.widths)[..., : self.size]
        return np.isinf(np.where(scores < 0, self.prior.low, self.prior.high)) & (
            np.abs(scores) > widths
        )

    def limits(self, column: int) -> tuple[float, float]:
        """The least and the greatest value of a column that can be evaluated."""
        if (table := self.tables.get(column)) is not None:
            return tuple(table.values(np.array([0, table.count - 1])))
        for cube, _ in self._cubes:
            if column in cube.columns:
                piece, rows = CubePiece(cube, self.prior.names, self.draws[0], None), self.draws
                sides = np.array(
                    [np.corrcoef(rows[:, i], rows[:, column])[0, 1] for i in cube.inner]
                )
                ends = np.where([sides < 0, sides >= 0], piece.high, piece.low)
                values = np.append(cube.to_user(ends)[:, column - cube.columns[0]], rows[:, column])
                return np.nanmin(values), np.nanmax(values)
        low, high = self.prior.low[column], self.prior.high[column]
        gap = 1e-12 * min(self.widths[column], np.abs(self.draws[:, column] - low).min())
        return (
            max(self._least[column], low + gap) if np.isfinite(low) else low,
            min(self._most[column], high - gap) if np.isfinite(high) else high,
        )

    def pieces(self, anchor: Array, held: int | None) -> list[BoxCoordinates]:
        """Maps onto the rows that share `anchor`'s discrete columns, and its `held` one."""
        prior, scales, separate = self.prior, self._scales, list[int]()
        pieces: list[BoxCoordinates] = [
            CubePiece(c, prior.names, anchor, held) for c, _ in self._cubes
        ]
        for factor, columns, _ in self._factors:
            loose = columns[(columns != held) & ~prior.discrete[columns] & prior.free[columns]]
            if isinstance(factor.coordinates, Dirichlet):
                total = 1 - anchor[held] if held in columns else 1.0
                pieces.append(Shares(prior, loose, float(total), anchor))
            elif _single_of(factor) is None:
                separate += loose.tolist()
            else:
                ends = [prior.low[columns[0]], prior.high[columns[0]]]
                names, groups = ["its lower limit", "its upper limit"], [loose]
                if held is not None and held in columns:
                    ends.insert(1, anchor[held])
                    names.insert(1, prior.names[held])
                    groups = [loose[loose < held], loose[loose > held]]
                for i, group in enumerate(groups):
                    if len(group):
                        named = [names[i], *(prior.names[each] for each in group), names[i + 1]]
                        pieces.append(
                            Sorted(scales, group, np.array(ends[i : i + 2]), named, anchor)
                        )
        return [Separate(prior, scales, np.array(separate, int), anchor), *pieces]


def spread_of(values: Array) -> Array:
    """A standard deviation for each column that ignores heavy tails, and is never zero."""
    low, high = np.quantile(values, [0.16, 0.84], axis=0)
    return np.where(high > low, (high - low) / 2, 1.0)


def _single_of(factor: Factor) -> Coordinates | None:
    """The map of one member, if the factor is `Ordered`."""
    part = factor.coordinates
    if isinstance(part, Chain) and isinstance(part.inner, Ascending):
        assert isinstance(part.outer, SideBySide)
        return part.outer.parts[0]
    return None


def _log_density(factor: Factor, x: Array) -> Array:
    """A factor's log density. Where possible it avoids z, which is imprecise in tails and edges."""
    part = factor.coordinates
    if (single := _single_of(factor)) is not None:
        each = _log_density(Factor((), single), x.reshape(-1, 1)).reshape(x.shape)
        ascending = (np.diff(x) > 0).all(1)
        return np.where(ascending, gammaln(x.shape[1] + 1) + each.sum(1), -np.inf)
    if isinstance(part, Dirichlet):
        return gammaln(part.alpha.sum()) - gammaln(part.alpha).sum() + np.log(x) @ (part.alpha - 1)
    if isinstance(part, Interval):
        return np.full(len(x), -np.log(part.high - part.low))
    if isinstance(part, Quantile):
        return part.distribution.logpdf(x[:, 0])
    z = part.from_user(x)
    placed, values = np.isfinite(z).all(1), np.full(len(x), -np.inf)
    if placed.any():
        z = z[placed]
        values[placed] = (factor.log_density or log_standard_normal)(z) - part.log_jacobian(z)
    return values
