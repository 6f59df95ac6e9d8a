"""Follow a funnel by Laplace approximations that are conditional on its scale parameter.

Neither draws nor chains reach far down a funnel's neck. But with the scale held fixed the other
parameters are nearly Gaussian, which is the idea of INLA (Rue, Martino and Chopin, 2009).
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.moments import triangular_root
from workbench.engine.mixture import Full
from workbench.engine.samplers.automatic.explore.cells import DiscreteCells, has_cells
from workbench.engine.samplers.automatic.frame import Frame
from workbench.engine.samplers.automatic.measured_fit import MeasuredFit
from workbench.engine.samplers.plan import Plan, Step
from workbench.engine.samplers.search.lockstep import in_lockstep
from workbench.engine.samplers.search.peaks import Peak
from workbench.engine.samplers.search.slopes import Noise, Probe
from workbench.engine.samplers.search.subspace import conditional_peak

# One sd of a scale parameter changes the others' log widths by this much each, and in all.
_LEAST_CHANGE, _LEAST_TOTAL_CHANGE = 0.12, 1.0
_MOST_SCALES, _LARGEST_DIMENSION = 3, 120
_MOST_SLICES, _LOG_NEGLIGIBLE = 30, -7.0
_WIDTH_CHANGE = 0.7  # in e-folds, from one slice to the next
_SPACING, _MOST_CANDIDATES = 1.2, 80
_WORST_CONDITION = 1e12


@dataclass(frozen=True)
class _Slice:
    """The peak at one value of the scale parameter. `root` is for the other continuous ones."""

    v: Array
    height: float
    root: Array

    @property
    def log_marginal(self) -> float:
        return float(self.height + np.linalg.slogdet(self.root)[1])

    def stretch_to(self, other: "_Slice") -> tuple[Array, Array]:
        """Axes in which both are diagonal, and the log of the other's length along each."""
        turn, lengths, _ = np.linalg.svd(np.linalg.solve(self.root, other.root))
        return self.root @ turn, np.log(lengths)


class Funnels:
    name = "funnels"

    def __init__(
        self, noise: Noise, rng: np.random.Generator, report: Callable[[Array], Step]
    ) -> None:
        self._noise, self._rng, self._report = noise, rng, report

    def search(self, known: MeasuredFit, effort: float) -> Plan[list[Peak]]:
        frame, sample = known.frame, known.sample(1000, self._rng)
        if not 2 <= frame.dimension <= _LARGEST_DIMENSION:
            return []
        v, heights = frame.from_z(sample)
        start = int(np.argsort(heights)[len(heights) // 2])
        components = known.fit.linearised()
        assert isinstance(components.form, Full)
        root = components.form.roots[components.log_joint(v[[start]]).argmax()]
        sds = np.linalg.norm(root, axis=1)
        continuous, within_cell = np.ones(frame.dimension, bool), np.zeros(frame.dimension)
        if has_cells(frame):
            cells = DiscreteCells(frame)
            continuous, within_cell[cells.axes] = cells.continuous, cells.sds(v[start])
        if continuous.sum() < 2:
            return []
        columns = yield from self._scale_parameters(frame, v[start], root, sds, continuous)
        others = [continuous & (np.arange(frame.dimension) != column) for column in columns]
        probes = [
            self._follow(frame, v[start], heights[start], root, free, column, sign * sds[column])
            for column, free in zip(columns, others, strict=True)
            for sign in (-0.3, 0.3)
        ]
        found = yield from in_lockstep(frame, probes, lambda: self._report(sample.z[[start]]))
        peaks = []
        for free, back, forth in zip(others, found[::2], found[1::2], strict=True):
            peaks += _between(back[:0:-1] + forth, free, within_cell)
        return [frame.peak_to_z(peak) for peak in peaks]

    def _scale_parameters(
        self, frame: Frame, v: Array, root: Array, sds: Array, continuous: Array
    ) -> Plan[list[int]]:
        """The coordinates that, moved by one sd, clearly change the curvature along the others."""
        dimension = len(v)
        direction = root @ self._rng.choice([-1.0, 1.0], dimension) / np.sqrt(dimension)
        direction *= continuous
        middles = v + np.array([np.diag(sds), -np.diag(sds)])
        across = np.multiply.outer([-1, 0, 1], direction * (1 - np.eye(dimension)))
        stencil = (middles + across[:, None]).reshape(-1, dimension)
        heights = (yield from frame.evaluate(stencil)).log_density.reshape(3, 2, dimension)
        log_widths = -np.log(2 * heights[1] - heights[0] - heights[2]) / 2
        changes = np.abs(log_widths[0] - log_widths[1]) / 2
        changes[~(np.isfinite(changes) & continuous)] = 0.0
        least = max(_LEAST_CHANGE, _LEAST_TOTAL_CHANGE / (dimension - 1), changes.max() / 3)
        return [int(k) for k in np.argsort(-changes)[:_MOST_SCALES] if changes[k] > least]

    def _follow(
        self,
        frame: Frame,
        v: Array,
        height: float,
        root: Array,
        free: Array,
        column: int,
        step: float,
    ) -> Probe[list[_Slice]]:
        """Slices in one direction, until their mass has fallen away."""
        scale = frame.prior.scale
        root, slices = triangular_root(root[free]), list[_Slice]()
        for _ in range(_MOST_SLICES):
            shape = yield from conditional_peak(self._noise, v, height, root, free, scale, 30)
            if shape is None or _is_degenerate(shape.root):
                break
            v = v.copy()
            v[free], height, root = shape.z, shape.height, shape.root
            slices.append(latest := _Slice(v, height, root))
            if latest.log_marginal < max(each.log_marginal for each in slices) + _LOG_NEGLIGIBLE:
                break
            if len(slices) > 1:
                change = np.abs(slices[-2].stretch_to(latest)[1]).max()
                step *= np.clip(_WIDTH_CHANGE / max(change, 1e-9), 0.3, 2.0)
                step = float(np.clip(step, -scale[column] / 2, scale[column] / 2))
            v = v + step * (np.arange(len(v)) == column)
        return slices


def _is_degenerate(root: Array) -> bool:
    """Whether the root is ill-conditioned, as when a Hessian spans a jump in the density."""
    scaled = root / np.linalg.norm(root, axis=1, keepdims=True)
    return not (np.isfinite(scaled).all() and np.linalg.cond(scaled) < _WORST_CONDITION)


def _between(slices: list[_Slice], free: Array, within_cell: Array) -> list[Peak]:
    """Overlapping Gaussians that interpolate the slices which hold mass."""
    top, peaks = max((each.log_marginal for each in slices), default=0.0), []
    for one, other in pairwise(slices):
        if max(one.log_marginal, other.log_marginal) < top + _LOG_NEGLIGIBLE:
            continue
        axes, stretches = one.stretch_to(other)
        count = int(np.clip(np.ceil(np.linalg.norm(stretches) / _SPACING), 1, 8))
        along = (other.v - one.v) / count
        for share in (np.arange(count) + 0.5) / count:
            across = np.zeros((len(free), len(axes)))
            across[free] = axes * np.exp(share * stretches)
            held = np.diag(within_cell)[:, within_cell > 0]
            root = triangular_root(np.column_stack([across, 0.6 * along, held]))
            height = one.height + share * (other.height - one.height)
            peaks.append(Peak(one.v + share * count * along, height, root, regular=False))
    return sorted(peaks, key=lambda peak: -peak.log_mass)[:_MOST_CANDIDATES]
