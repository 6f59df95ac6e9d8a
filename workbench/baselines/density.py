"""A target as JAX sees it: a log density over unconstrained coordinates z."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from workbench._typing import Array
from workbench.baselines.fingerprints import fingerprint
from workbench.baselines.host import Host, with_gradient
from workbench.baselines.priors import traced_prior
from workbench.baselines.support import Support
from workbench.engine.results.result import Result, Weighting
from workbench.engine.target import Target


class Density:
    """The log density in z, Jacobian included.

    An unbounded parameter is its own z, a half-bounded one has a logarithm, and a bounded one a
    logit. Fixed parameters have no z. NaN counts as zero density, and a slope that is not finite
    as zero. Nothing here counts evaluations: `Engine.charge` does.

    Attributes
    ----------
    dimension
        The length of z.
    coordinates
        The map for NumPy rows: `to_user`, `from_user` and `log_jacobian`. A `Mixture` that is
        Gaussian in z takes it as its `coordinates`.
    log_density
        `log_density(z)` for one point, in compiled code. `jax.vmap` and `jax.grad` apply to it.
    unmasked
        The same, with NaN left as it is.
    hides_nan
        Whether the function is the user's and compiled, so that `host` never sees its values.
    fingerprint
        Identifies the compiled code and its data. None if that code must not be shared.
    """

    def __init__(self, target: Target, method: str, needs_gradient: bool) -> None:
        if target.dimension < target.prior.free.sum():
            raise ValueError(
                f"{method} needs parameters that vary freely, which a Dirichlet's shares do not. "
                "Use wb.sample, or sample independent gamma variables and divide by their sum."
            )
        self.target, self.dimension = target, target.dimension
        self._support = Support(target.prior)
        self.coordinates = self._support.coordinates
        self.host = Host(target)
        self._needs_gradient, self.hides_nan = needs_gradient, False
        if (formula := target.formula) is not None:
            self._adopt(lambda x: formula(x, jnp))
            return
        log_prior = traced_prior(target.prior, self.host)
        if not (needs_gradient and target.has_gradient):
            try:
                self._adopt(lambda x: _traced_call(target, x) + log_prior(x))
                self.hides_nan = True
                return
            except Exception as error:
                if needs_gradient:
                    raise TypeError(_no_gradient(method, error)) from error
        self._adopt(lambda x: self.host.log_likelihood(x) + log_prior(x))

    def value_and_gradient(self, z: Any) -> tuple[Any, Any]:
        """Both at one point, for the price of one evaluation."""
        value, slopes = jax.value_and_grad(self._value)(z)
        return value, jnp.where(jnp.isfinite(slopes) & jnp.isfinite(value), slopes, 0.0)

    def result(self, z: Array, log_densities: Array | None = None, **fields: Any) -> Result:
        """A `Result` of equally weighted rows of z, with any further `fields`.

        `log_densities` are those of z, if known. Pass `weighting` to weigh the rows otherwise.
        """
        prior, points = self.target.prior, self.coordinates.to_user(np.asarray(z, float))
        if log_densities is not None:
            log_prior = prior.log_density(points)
            with np.errstate(invalid="ignore"):
                values = log_densities - self.coordinates.log_jacobian(z) - log_prior
            values = np.where(np.isfinite(values), values, -np.inf)
            fields = {"log_likelihood": values, "log_prior": log_prior} | fields
        fields.setdefault("weighting", equal_weighting(len(points)))
        return Result(
            variables=prior.variables,
            names=prior.names,
            points=points,
            limits=np.column_stack([prior.low, prior.high]),
            periodic=tuple(np.array(prior.names)[prior.periodic].tolist()),
            **fields,
        )

    def _adopt(self, in_user_coordinates: Callable[[Any], Any]) -> None:
        def unmasked(z: Any) -> Any:
            x, log_jacobian = self._support.to_user(z)
            return in_user_coordinates(x) + log_jacobian

        def value(z: Any) -> Any:
            total = self.unmasked(z)
            return jnp.where(jnp.isfinite(total), total, -jnp.inf)

        # Jitted, so that the function is traced once however often a kernel uses it.
        self.unmasked, self._value = jax.jit(unmasked), jax.jit(value)
        self.log_density = with_gradient(self._value, self.value_and_gradient)
        used = self.value_and_gradient if self._needs_gradient else self._value
        self.fingerprint = fingerprint(used, np.zeros(self.dimension))


def equal_weighting(count: int, faults: tuple[str, ...] = ()) -> Weighting:
    """Every point is one draw, in shuffled order."""
    order = np.random.default_rng(0).permutation(count)
    return Weighting(np.full(count, -np.log(count)), order, faults)


def _traced_call(target: Target, x: Any) -> Any:
    returned = target.caller.invoke(x[None] if target.caller.vectorized else x)
    value = returned[0] if isinstance(returned, tuple) else returned
    # A function that catches its own errors hides JAX's too, and returns its fallback.
    if not isinstance(value, jax.core.Tracer) and np.any(np.asarray(value) != 0):
        raise TypeError(f"it returned the constant {value!r:.40}, whatever the point")
    if jnp.size(value) != 1 or jnp.iscomplexobj(value):
        raise TypeError(f"it must return one real number per point, not {jax.typeof(value)}")
    return jnp.reshape(value, ()).astype(float)


def _no_gradient(method: str, error: Exception) -> str:
    cause = str(error).strip().partition("\n")[0]
    return (
        f"{method} needs gradients, and JAX cannot differentiate this function "
        f"({type(error).__name__}: {cause:.200}). Write it with jax.numpy, or give "
        "Target(..., gradient=...). baselines.MH and wb.sample need no gradient."
    )
