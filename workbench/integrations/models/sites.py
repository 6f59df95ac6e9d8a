"""What a model must tell about itself.

Each latent site is a function of *inner values* and of the sites before it. Where the site's family
is known, its inner values have a fixed distribution: `mu + sigma * v` with a standard normal v,
say. Otherwise they are the library's unconstrained values.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from math import prod
from typing import Any

import numpy as np
from scipy import stats

from workbench._typing import Array

Shape = tuple[int, ...]
# Takes one point per row, and returns arrays with one entry per row.
RowFunction = Callable[[Array], Sequence[Array]]


@dataclass(frozen=True)
class SiteDistribution:
    """A distribution in SciPy's terms. Its arguments are expressions of the model's library."""

    name: str
    shapes: tuple[Any, ...] = ()
    loc: Any = 0.0
    scale: Any = 1.0


@dataclass(frozen=True)
class Site:
    """A latent variable.

    Attributes
    ----------
    entry
        The exact prior of its inner values, as an entry of a prior's dict, or None.
    direct
        Whether its inner values are its own values.
    low, high
        Limits that hold whatever the other sites are.
    guess
        Where to look for its inner values, if it has no prior to draw from.
    used
        Which of its entries are part of the model. By default all are.
    """

    name: str
    shape: Shape
    inner_shape: Shape
    entry: Any = None
    direct: bool = False
    discrete: bool = False
    periodic: bool = False
    low: Any = -np.inf
    high: Any = np.inf
    guess: Array | None = None
    used: Array | None = None


class FlatModel(ABC):
    """Functions of flat rows: x holds the sites' values in order, and v their inner values.

    Each is compiled on first use, and again after pickling.
    """

    sites: list[Site]
    extra_names: list[str]

    @cached_property
    def forward(self) -> RowFunction:
        """From v: x, its log prior, and the log density in v of the sites with no `entry`."""
        return self._compile_forward()

    @cached_property
    def inverse(self) -> RowFunction:
        """From x: v alone."""
        return self._compile_inverse()

    @cached_property
    def likelihood(self) -> RowFunction:
        """From x: the log-likelihood, and then each extra."""
        return self._compile_likelihood()

    @abstractmethod
    def draw_inner(self, n: int) -> Array:
        """The same n draws of v on every call. They need only be roughly from the prior."""

    def log_prior_mass(self) -> float:
        """What `forward`'s prior integrates to, if the library leaves out a constant."""
        return 0.0

    @abstractmethod
    def _compile_forward(self) -> RowFunction: ...

    @abstractmethod
    def _compile_inverse(self) -> RowFunction: ...

    @abstractmethod
    def _compile_likelihood(self) -> RowFunction: ...

    def __getstate__(self) -> dict[str, Any]:
        compiled = ("forward", "inverse", "likelihood")
        return {key: value for key, value in vars(self).items() if key not in compiled}


def slices(shapes: Sequence[Shape]) -> list[slice]:
    """Where arrays of these shapes lie in a flat row."""
    return [slice(*ends) for ends in pairwise([0, *accumulate(map(prod, shapes))])]


def entry_for(
    family: SiteDistribution, shape: Shape, constant: Callable[[Any], Array | None], whole: bool
) -> Any:
    """The family as a SciPy distribution: `whole`, or else with `loc` 0 and `scale` 1.

    `constant` gives an argument's value, or None if it depends on a latent site. Then, or if SciPy
    has no such distribution, the result is None.
    """
    given = [*family.shapes, *((family.loc, family.scale) if whole else (0.0, 1.0))]
    values = [value for each in given if (value := constant(each)) is not None]
    if len(values) < len(given):
        return None
    *shapes, loc, scale = values
    if family.name in ("dirichlet", "multivariate_normal"):
        single = whole and len(shape) == 1 and shape[0] > 1
        return getattr(stats, family.name)(*shapes) if single else None
    if family.name == "categorical":
        rows = shapes[0].reshape(-1, shapes[0].shape[-1])
        if not whole or (rows != rows[0]).any():
            return None
        table = stats.rv_discrete(values=(np.arange(rows.shape[1]), rows[0] / rows[0].sum()))
        return table(loc=np.zeros(shape)[()])
    *shapes, loc, scale = (np.broadcast_to(value, shape)[()] for value in values)
    generator = getattr(stats, family.name)
    if isinstance(generator, stats.rv_discrete):
        return generator(*shapes, loc=loc) if whole else None
    return generator(*shapes, loc=loc, scale=scale)
