"""A density to sample, with what is known about it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from workbench._checks import check_count
from workbench._typing import Array, Seed
from workbench.engine.samplers.base import Sampler
from workbench.engine.target import Target
from workbench.problems.priors import Distribution

Bounds: TypeAlias = Sequence[tuple[float, float]]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Problem:
    """An unnormalised density: exp(formula), times the prior where there is one.

    Attributes
    ----------
    name, title, names
        The key for `load`, a heading, and the parameters' names.
    formula
        `formula(x, xp)` takes points as (..., d) and `numpy` or `jax.numpy`. It is the
        log-likelihood, or the log density if there is no prior.
    compiled
        A faster twin of `formula` for NumPy rows, which `target()` prefers.
    prior, support
        One distribution per parameter, or else one pair of limits. By default neither: all space.
    plot_bounds
        A box that shows the density well. It does not restrict it.
    draw
        `draw(n, rng)` gives independent draws, where that is possible.
    log_evidence
        The log of the density's integral, from a formula or from quadrature. None if unknown.
    paper
        `paper(rng)` builds the sampler that the paper ran on this problem.
    """

    name: str
    title: str
    formula: Callable[[Any, ModuleType], Any]
    plot_bounds: Bounds
    paper: Callable[[np.random.Generator], Sampler]
    names: tuple[str, ...] = ("z1", "z2")
    compiled: Callable[[Array], Array] | None = None
    prior: Mapping[str, Distribution] | None = None
    support: Bounds | None = None
    draw: Callable[[int, np.random.Generator], Array] | None = None
    log_evidence: float | None = None

    @property
    def dimension(self) -> int:
        return len(self.names)

    @property
    def limits(self) -> Array:
        """The support, as (d, 2)."""
        if self.prior is not None:
            return np.array([self.prior[name].support for name in self.names])
        return np.array(self.support or [(-np.inf, np.inf)] * self.dimension, float)

    def __repr__(self) -> str:
        return f"<Problem {self.name!r}: {self.title}, over {', '.join(self.names)}>"

    def log_density(self, x: Any, xp: ModuleType = np) -> Any:
        """The log density, prior included, at points of shape (..., d); -inf outside the support.

        With `xp=jax.numpy`, JAX can compile and differentiate it.
        """
        x = xp.asarray(x, dtype=float)
        if x.shape[-1:] != (self.dimension,):
            raise ValueError(f"x has shape {x.shape}, but a point is {self.names}.")
        low, high = self.limits.T
        with np.errstate(all="ignore"):
            values = self.formula(x, xp)
            for distribution, columns in self._columns_by_prior().items():
                values = values + distribution.log_density(x[..., columns], xp).sum(axis=-1)
        return xp.where(xp.all((x > low) & (x < high), axis=-1), values, -xp.inf)

    def target(self) -> Target:
        """A new `Target` for this density, with its own count of evaluations."""
        function = self.compiled or self._numpy_formula
        if self.prior is None:
            target = Target(function, bounds=self.limits, names=self.names, vectorized=True)
        else:
            prior = {name: self.prior[name].to_scipy() for name in self.names}
            target = Target(function, prior, vectorized=True)
        target.formula = self.log_density
        return target

    def exact_draws(self, n: int, seed: Seed = None) -> Array:
        """n independent draws from the density itself, as (n, d)."""
        if self.draw is None:
            raise ValueError(f"There is no exact way to draw from {self.name!r}: run a sampler.")
        return self.draw(check_count("n", n), np.random.default_rng(seed))

    def paper_sampler(self, seed: Seed = None) -> Sampler:
        """The paper's sampler and settings. `seed` places the components, where that is random."""
        return self.paper(np.random.default_rng(seed))

    def _columns_by_prior(self) -> dict[Distribution, list[int]]:
        """Equal priors are taken together, or JAX would compile a term for each."""
        columns: dict[Distribution, list[int]] = {}
        for name, distribution in (self.prior or {}).items():
            columns.setdefault(distribution, []).append(self.names.index(name))
        return columns

    def _numpy_formula(self, x: Array) -> Array:
        with np.errstate(over="ignore", divide="ignore"):
            return self.formula(x, np)
