"""A prior that is the user's transform of the unit cube."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, ndtri

from workbench._typing import Array
from workbench.engine.coordinates.unit_cube import UnitCube
from workbench.engine.optimising.box_coordinates import BoxCoordinates, limit_names

BEYOND_THE_CUBE = "is as far into its prior's tail as the transform resolves"

_REACH, _STEP, _SETTLED = 7.0, 1e-4, 0.01


class Cube:
    """The transform over coordinates t, which a row holds in the columns `inner`.

    Along an axis whose image is bounded, t is the cube's own coordinate, so that an edge can be
    reached. Towards an unbounded tail it is stretched.
    """

    def __init__(self, transform: UnitCube, columns: Array, inner: Array) -> None:
        self._transform, self.columns, self.inner = transform, columns, inner
        self.open_below, self.open_above = self._endless(-1), self._endless(1)
        self.low, self.high = self.from_scores(np.outer([-_REACH, _REACH], np.ones(len(inner))))

    def from_scores(self, z: Array) -> Array:
        z = z.clip(-_REACH, _REACH)
        return self._by_kind(z, np.log(ndtr(z)), -np.log(ndtr(-z)), ndtr(z))

    def to_user(self, t: Array) -> Array:
        return self._transform.to_user(ndtri(self._unit(t)))

    def from_user(self, x: Array, guesses: Array) -> Array:
        """For each point, the t whose image is nearest. `guesses` are rows drawn from the prior."""
        from scipy.optimize import least_squares

        t = self.from_scores(self._transform.from_user(x))
        images, sizes = guesses[:, self.columns], guesses[:, self.columns].std(0) + 1e-300
        for row in np.flatnonzero(np.isnan(t).any(1)):
            nearest = guesses[(((images - x[row]) / sizes) ** 2).sum(1).argmin(), self.inner]
            t[row] = least_squares(
                lambda each, point=x[row]: (self.to_user(each[None])[0] - point) / sizes,
                nearest,
                bounds=(self.low, self.high),
                max_nfev=20,
            ).x
        return t

    def log_density(self, t: Array) -> Array:
        jacobians = np.empty((len(t), len(self.inner), len(self.inner)))
        for axis in range(len(self.inner)):
            behind, ahead = t.copy(), t.copy()
            behind[:, axis] = np.maximum(t[:, axis] - _STEP, self.low[axis])
            ahead[:, axis] = np.minimum(t[:, axis] + _STEP, self.high[axis])
            widths = (self._unit(ahead) - self._unit(behind))[:, [axis]]
            jacobians[:, :, axis] = (self.to_user(ahead) - self.to_user(behind)) / widths
        return -np.linalg.slogdet(jacobians)[1]

    def swings(self, t: Array) -> Array:
        """How far each output (column) moves from one end of each axis (row) to the other."""
        along = np.eye(len(t), dtype=bool)
        ends = [self.to_user(np.where(along, end, t)) for end in (self.low, self.high)]
        return np.abs(ends[1] - ends[0])

    def _unit(self, t: Array) -> Array:
        return self._by_kind(ndtr(t), np.exp(t), -np.expm1(-t), t)

    def _by_kind(self, both: Array, below: Array, above: Array, neither: Array) -> Array:
        one_end = np.where(self.open_below, below, np.where(self.open_above, above, neither))
        return np.where(self.open_below & self.open_above, both, one_end)

    def _endless(self, side: int) -> Array:
        axes = -side * np.eye(len(self.inner))
        near, nearer, nearest = (
            self._transform.to_user(ndtri(gap) * axes) for gap in (1e-4, 1e-8, 1e-12)
        )
        return (np.abs(nearest - nearer) > _SETTLED * np.abs(nearer - near)).any(1)


class CubePiece(BoxCoordinates):
    """The cube's coordinates. To hold an output fixed, solve for the axis it depends on most."""

    def __init__(self, cube: Cube, names: Sequence[str], anchor: Array, held: int | None) -> None:
        self._cube, self._axes = cube, np.arange(len(cube.inner))
        swings = cube.swings(anchor[cube.inner])
        self._output = None if held not in cube.columns else int(held - cube.columns[0])
        if self._output is not None:
            self._value, self._pivot = anchor[held], int(swings[:, self._output].argmax())
            self._axes = np.delete(self._axes, self._pivot)
        self.low, self.high = cube.low[self._axes], cube.high[self._axes]
        self.edges = []
        for axis in self._axes:
            name = names[cube.columns[axis if swings[axis, axis] else swings[axis].argmax()]]
            lower, upper = limit_names(name)
            tail = f"{name} {BEYOND_THE_CUBE}"
            self.edges.append(
                (tail if cube.open_below[axis] else lower, tail if cube.open_above[axis] else upper)
            )

    def write(self, v: Array, rows: Array) -> None:
        cube = self._cube
        t = rows[:, cube.inner]
        t[:, self._axes] = v
        if self._output is not None:
            t[:, self._pivot] = [self._solved(each) for each in t]
        solved, x = np.isfinite(t).all(1), np.full(t.shape, np.nan)
        x[solved] = cube.to_user(t[solved])
        rows[:, cube.inner], rows[:, cube.columns] = t, x

    def read(self, rows: Array) -> Array:
        return rows[:, self._cube.inner[self._axes]]

    def _solved(self, t: Array) -> float:
        from scipy.optimize import brentq

        def excess(value: float) -> float:
            t[self._pivot] = value
            return float(self._cube.to_user(t[None])[0, self._output] - self._value)

        low, high = self._cube.low[self._pivot], self._cube.high[self._pivot]
        if not excess(low) * excess(high) <= 0:
            return np.nan
        root = brentq(excess, low, high, xtol=1e-16, disp=False)
        # A transform that jumps may pass over the value.
        return root if abs(excess(root)) <= 1e-6 * abs(excess(high) - excess(low)) else np.nan
