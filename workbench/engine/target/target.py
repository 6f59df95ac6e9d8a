"""The density to sample."""

from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from workbench._checks import check_choice, check_count
from workbench._typing import Array
from workbench.engine.calling.calls import Caller, GradientCaller
from workbench.engine.coordinates import Coordinates, build_prior
from workbench.engine.target.evaluator import Evaluator
from workbench.engine.variables import by_column, describe_point


class Target:
    """An unnormalised density: exp(fn), times the prior where one is given.

    Parameters
    ----------
    fn
        The log-likelihood, or the log density if there is no prior. It takes one point as a 1-D
        array, in the prior's order with fixed values in place, and returns a number or `(number,
        extras)`. -inf means zero density. So does NaN, but the result is marked unreliable if NaN
        removes posterior mass. `fn` is never called on or outside the edge of the support.
    prior
        A dict from names to scipy.stats distributions, a `Choice` or fixed numbers. A discrete
        distribution gives an integer. One with array arguments, a `multivariate_normal`, a
        `multivariate_t` or a `dirichlet` gives an array. A tuple of names may share any of those
        four, an `Ordered` prior or a `Mixture`.
        A list of distributions, a `Mixture`, or a function from the unit cube (with `names`)
        serves too.
    bounds
        Instead of a prior: one pair (low, high) per parameter, possibly infinite. The evidence is
        then the integral of exp(fn) over the bounds.
    x0
        A rough guess. Alone, it defines an unbounded target and sets the scale of the search.
    names
        The parameters' names, where the prior does not give them. By default x0, x1, ...
    periodic
        Names of parameters whose two limits are the same point, such as angles.
    vectorized
        Whether `fn` takes an (n, d) array and returns n values.
    by_name
        Pass the parameters as keyword arguments, or as a dict if `fn` takes one argument. A vector
        is then passed as one array, an integer as an int, and a category as its option.
    gradient
        The gradient of `fn`, called in the same way, with one point per call. The search for modes
        uses it instead of finite differences.
    on_error
        "raise" stops at an exception from `fn`; "zero" counts that point as zero density.
    max_batch
        The most rows that a vectorized `fn` gets at once; by default 16,384.

    Attributes
    ----------
    n_evaluations, n_gradient_evaluations
        The number of points given to `fn` and to `gradient` so far, over all runs.
    formula
        None, or the whole log density as `formula(x, xp)`, which the baselines then trace with
        `xp=jax.numpy` in place of `fn` and the prior. A `Problem` sets it.
    """

    def __init__(
        self,
        fn: Callable[..., Any],
        prior: Any = None,
        *,
        bounds: Any = None,
        x0: ArrayLike | Mapping[str, float] | None = None,
        names: Sequence[str] | None = None,
        periodic: Sequence[str] | str | None = None,
        vectorized: bool = False,
        by_name: bool = False,
        gradient: Callable[..., Any] | None = None,
        on_error: str = "raise",
        max_batch: int | None = None,
    ) -> None:
        if not callable(fn):
            raise TypeError(f"fn must be a function that returns a log density, not {fn!r:.80}.")
        if gradient is not None and not callable(gradient):
            raise TypeError(f"gradient must be a function, not {gradient!r:.80}.")
        self.prior = build_prior(prior, bounds, x0, names, periodic)
        self.x0 = None if x0 is None else self._checked_start(x0)
        tolerant = check_choice("on_error", on_error, ("raise", "zero")) == "zero"
        variables, slopes = self.prior.variables, None
        if gradient is not None:
            slopes = GradientCaller(gradient, variables, vectorized, by_name)
        self.caller = Caller(fn, variables, vectorized, by_name, tolerant, slopes)
        self.max_batch = None if max_batch is None else check_count("max_batch", max_batch)
        self.n_evaluations = self.n_gradient_evaluations = 0
        self.formula: Callable[[Any, ModuleType], Any] | None = None

    @property
    def names(self) -> tuple[str, ...]:
        """The entries of a point, in order, fixed ones included."""
        return self.prior.names

    @property
    def dimension(self) -> int:
        """The number of free parameters."""
        return self.prior.dimension

    @property
    def coordinates(self) -> Coordinates:
        """Unconstrained coordinates, in which an independent prior is standard normal."""
        return self.prior.coordinates

    @property
    def has_gradient(self) -> bool:
        return self.caller.gradient is not None

    def __repr__(self) -> str:
        return f"<Target over {', '.join(self.names)}; {self.n_evaluations:,} evaluations so far>"

    def log_density(self, x: ArrayLike) -> Any:
        """fn plus the log prior, at one point or at each row; -inf outside the support."""
        points = np.asarray(x, float)
        if points.shape[-1:] != (len(self.names),):
            raise ValueError(f"x has shape {points.shape}, but a point is {self.names}.")
        rows = points.reshape(-1, len(self.names))
        values = self.prior.log_density(rows)
        inside = np.isfinite(values)
        with Evaluator(self) as evaluator:
            values[inside] += evaluator.evaluate_all(rows[inside])
        return values.reshape(points.shape[:-1])[()]

    def gradient_at(self, point: Array, *, counted: bool = True) -> Array:
        """The user's gradient of `fn` at one point, with an entry for every column."""
        assert self.caller.gradient is not None
        self.n_gradient_evaluations += counted
        return self.caller.gradient.at(point)

    def _checked_start(self, x0: Any) -> Array:
        prior = self.prior
        if isinstance(x0, Mapping):
            x0 = by_column(prior.variables, x0)
            if not set(prior.free_names) <= set(x0) <= set(self.names):
                raise ValueError(f"x0 names {tuple(x0)}, but the parameters are {self.names}.")
            x0 = [x0[name] for name in prior.free_names]
        given, point = np.ravel(np.asarray(x0, float)), prior.low.copy()
        if len(given) not in (len(point), prior.free.sum()):
            raise ValueError(f"x0 has {len(given)} values, but the parameters are {self.names}.")
        point[prior.free] = given[prior.free] if len(given) == len(point) else given
        if not (np.isfinite(point) & (point >= prior.low) & (point <= prior.high)).all():
            where = describe_point(self.prior.variables, point)
            raise ValueError(f"x0 ({where}) must be finite and within the limits.")
        if (point != np.round(point))[prior.discrete].any():
            whole = ", ".join(np.array(self.names)[prior.discrete])
            raise ValueError(f"x0 must have whole numbers for {whole}.")
        return point
