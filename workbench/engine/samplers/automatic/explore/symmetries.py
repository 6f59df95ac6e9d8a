"""Test the target for symmetries, and copy the fit's components to their images."""

from functools import cached_property
from itertools import product

import numpy as np

from workbench._typing import Array
from workbench.engine.samplers.automatic.archive import Points
from workbench.engine.samplers.automatic.frame import Frame
from workbench.engine.samplers.automatic.measured_fit import MeasuredFit
from workbench.engine.samplers.automatic.symmetry import (
    Symmetry,
    generated_group,
    plausible_symmetries,
)
from workbench.engine.samplers.plan import Plan
from workbench.engine.samplers.search.peaks import Peak
from workbench.engine.samplers.search.slopes import Noise

_NEARLY_SAME_HEIGHT, _POINTS_FOR_PROOF = 0.05, 4
_MOST_IMAGES, _LEAST_SHARE = 200, 1e-3
_LARGEST_GROUP, _MOST_TESTED = 8, 1000
_IMAGES_PER_PARAMETER = 2


class Symmetries:
    """Tests each map with one evaluation. An inexact map still leaves a start for a climb."""

    name = "symmetries"

    def __init__(self, plain: Frame, noise: Noise, rng: np.random.Generator) -> None:
        self._frame, self._noise, self._rng = plain.for_many_modes(), noise, rng
        self._found: list[Symmetry] = []

    def search(self, known: MeasuredFit, effort: float) -> Plan[list[Peak]]:
        frame, point = self._frame, self._sample(known, 1)
        untried = [each for each in self._plausible if each not in self._found]
        images = np.concatenate([point, *(each.apply(point) for each in untried)])[1:]
        # Where the fit has the image already, the map has nothing to add.
        rows = np.flatnonzero(known.remoteness(frame.straightening.to_user(images)) > 1)
        chosen = [untried[row] for row in self._rng.permutation(rows)[: int(effort)]]
        self._found += yield from self._invariant(chosen, point, _NEARLY_SAME_HEIGHT)
        return self._uncovered_images(known)

    def group(self, known: MeasuredFit) -> Plan[list[Symmetry]]:
        """A small group of exact symmetries, without the identity."""
        maps = self._plausible[:_MOST_TESTED]
        spread = self._frame.draw_prior(_POINTS_FOR_PROOF, self._rng)
        for point in np.concatenate([self._sample(known, _POINTS_FOR_PROOF), spread]):
            maps = yield from self._invariant(maps, point[None], 1e-6)
        return generated_group(maps, _LARGEST_GROUP)

    def images_of(self, z: Array) -> Array:
        """One point in z under the plausible maps, or under a few for each parameter."""
        point = self._frame.straightening.from_user(z)
        maps = self._plausible
        if len(maps) > (most := _IMAGES_PER_PARAMETER * (point.size + 2)):
            maps = [maps[row] for row in self._rng.permutation(len(maps))[:most]]
        images = np.concatenate([point, *(each.apply(point) for each in maps)])[1:]
        return self._frame.straightening.to_user(images)

    @cached_property
    def _plausible(self) -> list[Symmetry]:
        x, periodic = self._frame.profile.x[::16], self._frame.periodic
        alike = np.isclose(x[:, :, None], x[:, None], rtol=1e-9, atol=0, equal_nan=True).all(0)
        return list(plausible_symmetries(alike & (periodic[:, None] == periodic), periodic))

    def _sample(self, known: MeasuredFit, n: int) -> Array:
        return self._frame.straightening.from_user(known.sample(n, self._rng).z)

    def _invariant(self, maps: list[Symmetry], point: Array, slack: float) -> Plan[list[Symmetry]]:
        """The maps that leave the density at the point as it is."""
        if not maps:
            return []
        images = np.concatenate([point, *(each.apply(point) for each in maps)])
        own, *others = (yield from self._frame.evaluate(images)).log_density
        same = np.isclose(others, own, rtol=0, atol=slack + min(100 * self._noise.at(own), 1e100))
        return [each for each, holds in zip(maps, same, strict=True) if holds]

    def _uncovered_images(self, known: MeasuredFit) -> list[Peak]:
        frame, images = self._frame, dict[bytes, Peak]()
        heavy = [each for each in known.fit.components() if each.log_mass > np.log(_LEAST_SHARE)]
        for component, symmetry in product(heavy, self._found):
            own = frame.peak_from_z(known.frame.peak_to_z(component))
            v, root = symmetry.apply(own.z[None])[0], symmetry.apply_to_roots(own.root)
            images[v.round(9).tobytes()] = frame.peak_to_z(Peak(v, own.height, root, regular=False))
        if not (peaks := list(images.values())):
            return []
        z, heights = np.array([p.z for p in peaks]), np.array([p.height for p in peaks])
        covered = known.covers(Points(z, heights + known.log_evidence))
        return [peak for peak, done in zip(peaks, covered, strict=True) if not done][:_MOST_IMAGES]
