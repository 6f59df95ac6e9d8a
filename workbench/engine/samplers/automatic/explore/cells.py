"""Move the discrete parameters of a point from one value to another.

A *cell* is the region of the continuous coordinates that maps to one discrete value.
"""

import numpy as np

from workbench._typing import Array
from workbench.engine.coordinates import Coordinates, SideBySide
from workbench.engine.coordinates.discrete import Discrete, SortedDiscrete
from workbench.engine.samplers.automatic.frame import Frame
from workbench.engine.variables import FEW_VALUES

# An integer with few likely values may well be an index of models. One whose values are seen
# to have separate peaks is searched value by value up to a higher limit.
_FEW_IF_SEPARATE, _LIKELY = 256, np.array([-3.0, 3.0])
_ONE_SD = 0.5 + np.array([-1, 1]) / np.sqrt(12)  # in a uniform cell


class DiscreteCells:
    """The discrete coordinates of a frame. Their values are handled as ranks, from 0 upwards.

    Attributes
    ----------
    axes, continuous
        The indices of the discrete coordinates, and a mask of the others.
    counts, spans, ordinal
        For each of `axes`: its number of values, the number of those that the prior makes likely,
        and whether neighbouring ranks are alike.
    """

    def __init__(self, frame: Frame) -> None:
        self._straightening, prior = frame.straightening, frame.prior
        self._parts = list(_discrete_parts(prior.coordinates, 0))
        self.axes = np.array([a for _, axes in self._parts for a in axes], int)
        self.continuous = ~np.isin(np.arange(frame.dimension), self.axes)
        self._joined = SideBySide([part for part, _ in self._parts])
        self._singles = [_single(part) for part, axes in self._parts for _ in axes]
        self.counts = np.array([single.count for single in self._singles])
        choices = [name for v in prior.variables if v.options is not None for name in v.columns]
        self.ordinal = ~np.isin(np.array(prior.inner_names)[self.axes], choices)
        likely = np.array([s.ranks(s.to_user(_LIKELY)) for s in self._singles])
        self._first_likely, self.spans = likely[:, 0], likely[:, 1] - likely[:, 0] + 1

    def categories(self, separate: Array) -> list[Array]:
        """For each of `axes`, the ranks that need a search of their own."""
        limits = np.where(separate, _FEW_IF_SEPARATE, FEW_VALUES)
        every = ~self.ordinal | (self.counts <= limits)
        firsts = np.where(every, 0, self._first_likely)
        counts = np.where(every, self.counts, self.spans * (self.spans <= limits))
        return [first + np.arange(count) for first, count in zip(firsts, counts, strict=True)]

    def ranks(self, v: Array) -> Array:
        x = self._joined.to_user(self._straightening.to_user(v)[:, self.axes])
        return np.column_stack([s.ranks(c) for s, c in zip(self._singles, x.T, strict=True)])

    def placed(self, v: Array, ranks: Array) -> Array:
        """The points moved to the middle of those cells, or NaN where there is no such cell."""
        x = np.column_stack([s.values(c) for s, c in zip(self._singles, ranks.T, strict=True)])
        z = np.zeros(v.shape)
        z[:, self.axes] = self._joined.from_user(x)
        possible = np.isfinite(z).all(1, keepdims=True)
        moved = np.where(self.continuous, v, self._straightening.from_user(np.nan_to_num(z)))
        return np.where(possible, moved, np.nan)

    def log_volumes(self, v: Array) -> Array:
        """The log volume of each point's cell. Added to a height, it includes the cell's mass."""
        return -self._joined.log_jacobian(self._straightening.to_user(v)[:, self.axes])

    def sds(self, v: Array) -> Array:
        """The spread of one point's cell along each of `axes`."""
        z = self._straightening.to_user(v[None])
        sds = []
        for part, axes in self._parts:
            single = _single(part)
            x = part.to_user(z[:, axes]).T
            low, high = (single.within_cells(x, np.full(x.shape, at)) for at in _ONE_SD)
            sds.append((high - low)[:, 0] / 2)
        return np.concatenate(sds) / np.exp(self._straightening.log_slopes(v[None])[0, self.axes])


def _discrete_parts(
    coordinates: Coordinates, first: int
) -> list[tuple[Discrete | SortedDiscrete, Array]]:
    if isinstance(coordinates, Discrete | SortedDiscrete):
        return [(coordinates, first + np.arange(coordinates.dimension))]
    if not isinstance(coordinates, SideBySide):
        return []
    layout = coordinates.layout()
    return [found for part, z, _ in layout for found in _discrete_parts(part, first + z.start)]


def _single(part: Discrete | SortedDiscrete) -> Discrete:
    return part.single if isinstance(part, SortedDiscrete) else part


def has_cells(frame: Frame) -> bool:
    return bool(_discrete_parts(frame.prior.coordinates, 0))
