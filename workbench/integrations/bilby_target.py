"""Bilby's likelihood and constraints as the function that is sampled."""

import inspect
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from bilby.core.prior import Constraint, JointPrior

from workbench._typing import Array
from workbench.engine.coordinates import Prior
from workbench.integrations.bilby_priors import ancestry, fixed_value

# Bilby's likelihoods return the least float where they mean -inf.
_ZERO_BELOW = -1e300
_DRAWS_AT_ONCE, _ACCEPTED_DRAWS, _MOST_DRAWS = 50_000, 200_000, 20_000_000


class ConstrainedLikelihood:
    """The log-likelihood minus `log_allowed`, or -inf where a constraint fails.

    Attributes
    ----------
    log_allowed, log_allowed_error
        The log of the prior mass that meets the constraints, and its standard error.
    """

    def __init__(
        self, likelihood: Any, priors: Any, fixed: Sequence[str], prior: Prior, use_ratio: bool
    ) -> None:
        self._likelihood, self._priors, self._use_ratio = likelihood, priors, use_ratio
        self._fixed = [key for key in ancestry(priors, fixed) if key in fixed]
        self._constrained = any(isinstance(each, Constraint) for each in priors.values())
        self._bounds = {
            key: (each.minimum, each.maximum)
            for key, each in priors.items()
            if isinstance(each, JointPrior) and np.isfinite([each.minimum, each.maximum]).any()
        }
        self._takes_parameters = _takes_parameters(self._method)
        # The inherited ratio accepts parameters, but cannot hand them to an older log_likelihood.
        self._has_state = not (
            self._takes_parameters and _takes_parameters(likelihood.log_likelihood)
        )
        self.log_allowed = self.log_allowed_error = 0.0
        if self._constrained or self._bounds:
            self._measure_allowed_mass(prior)

    def __call__(self, sampled_values: Mapping[str, Any]) -> float:
        parameters = self._with_fixed(sampled_values)
        if not self._allows(parameters):
            return -math.inf
        if self._has_state:
            self._likelihood.parameters.update(parameters)
        value = self._method(parameters=parameters) if self._takes_parameters else self._method()
        if np.size(value) != 1 or value is None:
            return value  # for the error that says so
        return -math.inf if value < _ZERO_BELOW else value - self.log_allowed

    @property
    def _method(self) -> Any:
        likelihood = self._likelihood
        return likelihood.log_likelihood_ratio if self._use_ratio else likelihood.log_likelihood

    def _with_fixed(self, sampled: Mapping[str, Any]) -> dict[str, Any]:
        parameters = dict(sampled)
        for key in self._fixed:
            parameters[key] = fixed_value(self._priors[key], parameters)
        return parameters

    def _allows(self, parameters: Mapping[str, Any]) -> Any:
        """For one point, or for arrays of them."""
        allowed: Any = True
        for key, (low, high) in self._bounds.items():
            allowed = allowed & (parameters[key] >= low) & (parameters[key] <= high)
        if self._constrained:
            allowed = allowed & (self._priors.evaluate_constraints(dict(parameters)) > 0)
        return allowed

    def _measure_allowed_mass(self, prior: Prior) -> None:
        """Bilby's own estimate is rounded and unseeded, so a checkpoint would not match it."""
        rng, accepted, drawn = np.random.default_rng(0), 0, 0
        while accepted < _ACCEPTED_DRAWS and drawn < _MOST_DRAWS:
            z = prior.spread(rng.standard_normal((_DRAWS_AT_ONCE, prior.dimension)), rng)
            values = self._with_fixed(columns_by_name(prior, prior.coordinates.to_user(z)))
            arrays = {k: np.full(len(z), v) if np.isscalar(v) else v for k, v in values.items()}
            accepted += int(np.count_nonzero(self._allows(arrays)))
            drawn += len(z)
        if not accepted:
            raise ValueError(
                f"None of {drawn:,} draws from the priors meets the constraints. Check their "
                "limits and the conversion function, or narrow the priors."
            )
        self.log_allowed = math.log(accepted / drawn)
        self.log_allowed_error = math.sqrt(1 / accepted - 1 / drawn)


def columns_by_name(prior: Prior, points: Array) -> dict[str, Array]:
    """A discrete prior's column holds an index, for which this gives the value."""
    pairs = zip(prior.variables, points.T, strict=True)
    return {
        v.name: np.array(v.options)[column.astype(int)] if v.options else column
        for v, column in pairs
    }


def _takes_parameters(method: Any) -> bool:
    return "parameters" in inspect.signature(method).parameters
