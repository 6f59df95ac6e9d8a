"""Common symmetries of models: label switching, changes of sign and shifts of angles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

import numpy as np

from workbench._typing import Array
from workbench.engine.coordinates.straightening import PERIOD
from workbench.engine.kernels.moments import triangular_root
from workbench.engine.mixture.wrapped import wrap

_LONGEST_BLOCK, _MOST_LABELS, _MOST_ANGLES_PAIRED = 10, 6, 12
_TURNS = (0.5, 0.25)


@dataclass(frozen=True, eq=False)
class Symmetry:
    """Permutes the coordinates of `Frame.for_many_modes`, flips signs and turns periodic ones."""

    order: Array
    signs: Array
    turns: Array

    def apply(self, v: Array) -> Array:
        moved = v[:, self.order] * self.signs
        return wrap(moved + PERIOD * self.turns, PERIOD * (self.turns != 0))

    def apply_to_roots(self, roots: Array) -> Array:
        return triangular_root(roots[..., self.order, :] * self.signs[:, None])

    @cached_property
    def inverse(self) -> "Symmetry":
        back = np.argsort(self.order)
        return Symmetry(back, self.signs[back], -(self.signs * self.turns)[back] % 1)

    @property
    def key(self) -> tuple[float, ...]:
        return (*self.order, *self.signs, *self.turns)

    def after(self, first: "Symmetry") -> "Symmetry":
        turns = (self.signs * first.turns[self.order] + self.turns) % 1
        return Symmetry(first.order[self.order], self.signs * first.signs[self.order], turns)


def generated_group(generators: Sequence[Symmetry], largest: int) -> list[Symmetry]:
    """All products of the generators but the identity, without any that would exceed `largest`."""
    group: list[Symmetry] = []
    for generator in generators:
        larger, size = {each.key: each for each in (*group, generator)}, 0
        while size < len(larger) <= largest:
            size, members = len(larger), list(larger.values())
            larger |= {c.key: c for c in (a.after(b) for a, b in product(members, members))}
        group = list(larger.values()) if len(larger) <= largest else group
    return [each for each in group if each.after(each).key != each.key]


def plausible_symmetries(alike: Array, periodic: Array) -> Iterator[Symmetry]:
    """The maps to test. `alike` says which pairs of coordinates have the same prior."""
    dimension = len(periodic)
    same, plus, none = np.arange(dimension), np.ones(dimension), np.zeros(dimension)
    for first, second in _exchanges(dimension):
        if alike[first, second].all():
            order = same.copy()
            order[first], order[second] = second, first
            yield Symmetry(order, plus, none)
    flips = 1 - 2 * np.eye(dimension)
    for signs in (-plus, *flips) if dimension > 1 else flips:
        yield Symmetry(same, signs, none)
    angles = np.eye(dimension)[periodic]
    for angle, turn in product(angles, _TURNS):
        yield Symmetry(same, plus, turn * angle)
    angles = angles[:_MOST_ANGLES_PAIRED]
    for (one, other), turn, other_turn in product(combinations(angles, 2), _TURNS, _TURNS):
        yield Symmetry(same, plus, turn * one + other_turn * other)
    for angle, signs in product(angles, flips[~periodic]):
        yield Symmetry(same, signs, angle / 2)


def _exchanges(dimension: int) -> Iterator[tuple[Array, Array]]:
    """The coordinates of two neighbouring labels, listed label by label or kind by kind."""
    for start, length in product(range(dimension), range(1, _LONGEST_BLOCK + 1)):
        if start + 2 * length <= dimension:
            block = start + np.arange(length)
            yield block, block + length
        for labels in range(2, _MOST_LABELS + 1):
            if length > 1 and start + labels * (length - 1) + 1 < dimension:
                places = start + labels * np.arange(length)
                yield places, places + 1
