"""What the methods that fit a density q share: the start, the final draws and the verdict."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from workbench._typing import Array
from workbench.baselines.density import Density
from workbench.baselines.engine import Engine
from workbench.baselines.optimisation import (
    Descent,
    Optimising,
    log_densities,
    prior_extent,
    start_extent,
)
from workbench.engine.coordinates import Chain, Coordinates
from workbench.engine.kernels.logspace import log_sum
from workbench.engine.mixture import Diagonal, Mixture
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.results import Result
from workbench.engine.samplers.assembly import mixture_result, spare_seed, unevaluated_result
from workbench.engine.samplers.plan import Plan, Step
from workbench.engine.samplers.starts import carried_over
from workbench.engine.samplers.surface import Evaluated, Surface

_TRIALS = 1024
_TRIAL_WIDENING = 1.5
_OUT_OF_REACH = 1000.0
_NEGLIGIBLE_MASS = 0.05
_FIRST_WIDTH = 0.1


@dataclass(frozen=True)
class VariationalDensity:
    """q, as Gaussians in z or behind a `warp` that leads to z."""

    gaussians: Gaussians
    warp: Coordinates | None = None

    def log_density(self, z: Array) -> Array:
        if self.warp is None:
            return self.gaussians.log_density(z)
        inner = self.warp.from_user(z)
        return self.gaussians.log_density(inner) - self.warp.log_jacobian(inner)

    def surface(self, density: Density) -> Surface:
        outer = density.coordinates
        return Surface(density.target, outer if self.warp is None else Chain(self.warp, outer))

    def mixture(self, density: Density) -> Mixture | None:
        return self.surface(density).mixture(self.gaussians) if self.warp is None else None


@dataclass(frozen=True)
class TrialPoints:
    """Draws from a Gaussian somewhat wider than the prior, with the target's log density there."""

    source: Gaussians
    z: Array
    log_density: Array

    def log_missed_mass(self, fit: VariationalDensity, log_evidence: float) -> float:
        """The target's mass where q is far too thin to draw from, which its weights cannot show."""
        with np.errstate(invalid="ignore"):
            excess = self.log_density - log_evidence - fit.log_density(self.z)
        missed = excess > np.log(_OUT_OF_REACH)
        if not missed.any():
            return -np.inf
        log_weights = self.log_density[missed] - self.source.log_density(self.z[missed])
        return float(log_sum(log_weights) - np.log(len(self.z)))


@dataclass(frozen=True, eq=False, kw_only=True)
class Variational(Optimising):
    """A baseline whose result is a fitted density, judged by importance weights."""

    draws: int = 4000

    _remedy: ClassVar[str]

    def _check(self) -> None:
        super()._check()
        self._check_counts(draws=2)

    @abstractmethod
    def _train(self, run: "VariationalRun") -> Plan[None]:
        """Fit q, and `show` it after each chunk."""

    def _iterate(self, density: Density, engine: Engine, rng: np.random.Generator) -> Plan[None]:
        run = VariationalRun(density, engine, self.start, rng)
        yield run.show(
            VariationalDensity(diagonal(run.centre, run.spread)), {}, "sampling the prior"
        )
        yield from run.evaluate_trial_points()
        yield from self._train(run)
        yield from run.conclude(self.draws, self._remedy)


class VariationalRun:
    """One run of a `Variational` method.

    Attributes
    ----------
    centre, spread
        The extent of the start in z.
    """

    trial_points: TrialPoints

    def __init__(
        self, density: Density, engine: Engine, start: Any, rng: np.random.Generator
    ) -> None:
        self.density, self.engine, self.rng, self._start = density, engine, rng, start
        self.centre, self.spread = start_extent(density, start, rng)
        self._seed = spare_seed(rng)

    def evaluate_trial_points(self) -> Plan[None]:
        centre, spread = prior_extent(self.density, self.rng)
        source = diagonal(centre, _TRIAL_WIDENING * spread)
        z = source.draw(_TRIALS, self.rng)
        self.trial_points = TrialPoints(source, z, (yield from log_densities(self.engine, z)))

    def first_gaussian(self) -> Plan[tuple[Array, Array]]:
        """A mean and sds: those of the start, or narrow ones at the best point that is known."""
        if self._start is not None:
            return self.centre, self.spread
        at_centre = yield from log_densities(self.engine, self.centre[None])
        best = np.argmax(np.append(at_centre, self.trial_points.log_density))
        return np.vstack([self.centre, self.trial_points.z])[best], _FIRST_WIDTH * self.spread

    def first_mixture(self) -> Gaussians | None:
        """The start's own components in z, if it has any."""
        mixture = mixture_of(self._start)
        if mixture is None:
            return None
        in_order = mixture.names is None or tuple(mixture.names) == self.density.target.names
        if in_order and mixture.coordinates == self.density.coordinates:
            return mixture.gaussians
        return carried_over(mixture, self.density.target, self.density.coordinates)

    def follow(self, descent: Descent, fit_of: Any) -> Plan[None]:
        """Run a descent to its end. `fit_of` turns its parameters into a `VariationalDensity`."""
        while not descent.finished:
            yield from descent.advance()
            yield self.show(fit_of(descent.state.parameters), descent.history)

    def show(
        self, fit: VariationalDensity, history: dict[str, Array], stage: str = "training"
    ) -> Step:
        """A step whose result holds draws from q that have not been compared with the target."""
        self._fit, self._history = fit, history
        mixture, surface = fit.mixture(self.density), fit.surface(self.density)

        def result() -> Result:
            unchecked = unevaluated_result(surface, fit.gaussians, self._seed)
            return replace(unchecked, mixture=mixture, history=history)

        return Step(stage, mixture, result, self._record)

    def conclude(self, count: int, remedy: str) -> Plan[None]:
        """Evaluate draws from the fit last shown."""
        fit, surface = self._fit, self._fit.surface(self.density)
        inner = fit.gaussians.draw(count, self.rng)
        z = inner if fit.warp is None else fit.warp.to_user(inner)
        values = yield from log_densities(self.engine, z)
        if fit.warp is not None:
            values = values + fit.warp.log_jacobian(inner)
        x, log_prior = surface.locate(inner)
        values = np.where(log_prior > -np.inf, values, -np.inf)
        with np.errstate(invalid="ignore"):
            draws = Evaluated(inner, x, values - log_prior, values)
        surface.require_density(draws, "Give a start where it is positive, or a lower rate.")
        result = partial(self._result, draws, remedy)
        yield Step("drawing", fit.mixture(self.density), result, self._record)

    @property
    def _record(self) -> dict[str, float]:
        return {name: float(values[-1]) for name, values in self._history.items()}

    def _result(self, draws: Evaluated, remedy: str) -> Result:
        fit, surface = self._fit, self._fit.surface(self.density)
        result = mixture_result(surface, fit.gaussians, draws, self._seed, remedy)
        assert result.log_evidence is not None
        log_missed = self.trial_points.log_missed_mass(fit, result.log_evidence)
        share = np.exp(log_missed - np.logaddexp(log_missed, result.log_evidence))
        fault = (
            f"The fit misses part of the target: points scattered over the prior put roughly "
            f"{share:.0%} of the mass where it all but never draws. That part is absent from the "
            f"draws and the evidence. {remedy}"
        )
        return replace(
            result,
            mixture=fit.mixture(self.density),
            history=self._history,
            run_faults=(fault,) if share > _NEGLIGIBLE_MASS else (),
        )


def mixture_of(start: Any) -> Mixture | None:
    mixture = start.mixture if isinstance(start, Result) else start
    return mixture if isinstance(mixture, Mixture) else None


def diagonal(means: Array, sds: Array, weights: Array | None = None) -> Gaussians:
    """Axis-aligned Gaussians, by default one."""
    with np.errstate(over="ignore"):
        variances = sds**2
    if not (np.isfinite(means).all() and np.isfinite(variances).all() and variances.all()):
        raise FloatingPointError(
            "The fit has diverged. Lower learning_rate, and check that the target has a finite "
            "integral."
        )
    return Gaussians(
        np.atleast_2d(means), Diagonal(variances), np.ones(1) if weights is None else weights
    )


def log_ratios(density: Density, z: Any, log_q: Any) -> tuple[Any, Any]:
    """log p - log q at each row, and whether p is positive there.

    A draw of zero density would make the objective infinite. It gets the lowest ratio of the
    others instead, and no gradient, so q is fitted where the target lives.
    """
    log_p = jax.vmap(density.log_density)(z)
    alive = jnp.isfinite(log_p)
    ratios = jnp.where(alive, log_p - log_q, jnp.inf)
    lowest = jax.lax.stop_gradient(jnp.where(alive.any(), ratios.min(), 0.0))
    return jnp.where(alive, ratios, lowest), alive
