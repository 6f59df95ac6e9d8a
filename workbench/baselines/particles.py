"""What SVGD and EVI share: the cloud of particles, the kernel and the verdict."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from workbench._checks import check_choice, check_fits_in_memory, check_range
from workbench._typing import Array
from workbench.baselines.density import Density, equal_weighting
from workbench.baselines.engine import Engine
from workbench.baselines.optimisation import (
    Descent,
    OptimiserState,
    Optimising,
    start_cloud,
    start_extent,
    stepped,
)
from workbench.engine.results import Result
from workbench.engine.samplers.plan import Plan, Step
from workbench.errors import ZeroDensityError

_DEFAULT_PARTICLES = 500
_RULES = ("median", "wide", "neighbours")
_PAIRS = 8192
_NEIGHBOURS, _NEAR_SHARE_PER_AXIS = 6, 0.1
_BISECTIONS, _LOG_RANGE = 16, 64.0
_REDRAWS = 20
_SETTLING_SHARE = 0.25
_MAX_DRIFT = 0.05
_MAX_IMBALANCE = 0.25
_UNCHECKED = (
    "Particles have no density to compare with the target's, so nothing confirms these draws: the "
    "share of each mode, above all, depends on the start. Compare them with wb.sample."
)


class ParticleValues(NamedTuple):
    """The log density and its gradient at each particle, and a method's own values."""

    log_densities: Any
    scores: Any
    own: Any = None


@dataclass(frozen=True, eq=False, kw_only=True)
class ParticleMethod(Optimising):
    """A baseline that moves a set of interacting points. `SVGD` describes these settings."""

    particles: int | None = None
    bandwidth: float | str | None = None

    _memory: ClassVar[float] = 0.9

    def _check(self) -> None:
        super()._check()
        if self.particles is not None:
            self._check_counts(particles=2)
        if isinstance(self.bandwidth, str):
            check_choice("bandwidth, unless a number,", self.bandwidth, _RULES)
        elif self.bandwidth is not None:
            check_range("bandwidth", self.bandwidth, above=True)

    @abstractmethod
    def _descent(
        self,
        engine: Engine,
        z: Array,
        cloud: ParticleValues,
        spread: Array,
        rng: np.random.Generator,
    ) -> Descent:
        """The descent from particles z, whose start has this `spread`."""

    def _iterate(self, density: Density, engine: Engine, rng: np.random.Generator) -> Plan[None]:
        given = len(self.start) if isinstance(self.start, np.ndarray) else 1
        count = self.particles or (given if given > 1 else _DEFAULT_PARTICLES)
        check_fits_in_memory(
            f"The kernel between {count:,} particles", 16.0 * count**2, "Use fewer particles."
        )
        z = start_cloud(density, self.start, count, rng)
        yield _step(density, z, partial(_result, density, z, None, {}, None), {})
        z, cloud = yield from self._alive(engine, z, rng)
        descent = self._descent(engine, z, cloud, start_extent(density, self.start, rng)[1], rng)
        mark, earlier = int((1 - _SETTLING_SHARE) * descent.length), z
        while not descent.finished:
            yield from descent.advance(mark if descent.done < mark else None)
            z, _, cloud = descent.state
            earlier = z if descent.done == mark else earlier
            since = earlier if descent.finished else None
            result = partial(_result, density, z, cloud, descent.history, since)
            yield _step(density, z, result, descent.record)

    def _alive(
        self, engine: Engine, z: Array, rng: np.random.Generator
    ) -> Plan[tuple[Array, ParticleValues]]:
        """Redraw the particles that start at zero density, where no gradient would guide them."""
        found = np.empty((0, 2 * z.shape[1] + 1))
        for _ in range(_REDRAWS):
            yield from engine.afford(len(z))
            values, scores = engine.compile(_probe)(z)
            engine.charge(len(z))
            found = np.vstack([found, np.column_stack([values, z, scores])[values > -np.inf]])
            if len(found) >= len(z):
                z, scores = np.hsplit(found[: len(z), 1:], 2)
                return z, ParticleValues(found[: len(z), 0], scores)
            fresh = start_cloud(engine.density, self.start, len(z), rng)
            z = fresh + 0.1 * fresh.std(0) * rng.standard_normal(z.shape)
        raise ZeroDensityError(
            f"The target has zero density at all but {len(found):,} of {_REDRAWS * len(z):,} "
            "starting points. Give a start where it is positive."
        )


def moved(
    density: Density, optimiser: optax.GradientTransformation, state: OptimiserState, slopes: Any
) -> OptimiserState:
    """One step against `slopes`. A particle that would land on zero density stays put."""
    (before, _, cloud), (z, momentum, _) = state, stepped(optimiser, state, slopes)
    values, scores = _probe(density, z)
    alive = jnp.isfinite(values)
    cloud = cloud._replace(
        log_densities=jnp.where(alive, values, cloud.log_densities),
        scores=jnp.where(alive[:, None], scores, cloud.scores),
    )
    return OptimiserState(jnp.where(alive[:, None], z, before), momentum, cloud)


def kernel_units(z: Any, bandwidth: float | str) -> tuple[Any, Any]:
    """Centred particles u for which the kernel is exp(-|u_i - u_j|²), and each axis's unit √2 h.

    They are in single precision, which halves the time of the n² kernel values.
    """
    scales = z.std(0) if bandwidth in ("wide", "neighbours") else jnp.ones(z.shape[1])
    z = (z - z.mean(0)) / scales
    if isinstance(bandwidth, str):
        squared = squared_distance_quantile(z, 0.5)
        if bandwidth != "wide":
            squared /= np.log(len(z) + 1)
        if bandwidth == "neighbours":
            # Under a still narrower kernel the particles jam, and take far longer to settle.
            level = max(_NEIGHBOURS / len(z), _NEAR_SHARE_PER_AXIS ** z.shape[1])
            near = squared_distance_quantile(z, min(0.5, level))
            squared = jnp.minimum(squared, near)
    else:
        squared = 2 * bandwidth**2
    unit = jnp.sqrt(squared)
    return (z / unit).astype(jnp.float32), unit * scales


def kernel_matrix(u: Any) -> Any:
    squares = (u**2).sum(1)
    return jnp.exp(jnp.minimum(2 * u @ u.T - squares - squares[:, None], 0.0))


def squared_distance_quantile(z: Any, level: float) -> Any:
    """From a fixed random set of pairs, and by bisection: a sort would cost more than the step."""
    count, rng = len(z), np.random.default_rng(0)
    first, second = np.triu_indices(min(count, 128), 1)
    if count > 128:
        first = np.arange(_PAIRS) % count
        second = (first + rng.integers(1, count, _PAIRS)) % count
    squares = ((z[first] - z[second]) ** 2).sum(1)

    def halve(index: Any, guess: Any) -> Any:
        too_low = (squares < jnp.exp(guess)).mean() < level
        return guess + jnp.where(too_low, 1, -1) * _LOG_RANGE / 4 / 2.0**index

    middle = jnp.log(squares.max()) - _LOG_RANGE / 2
    return jnp.exp(jax.lax.fori_loop(0, _BISECTIONS, halve, middle))


def _probe(density: Density, z: Any) -> tuple[Any, Any]:
    return jax.vmap(density.value_and_gradient)(z)


def _step(density: Density, z: Array, result: Any, record: dict[str, float]) -> Step:
    return Step("moving the particles", None, result, record, density.coordinates.to_user(z))


def _result(
    density: Density,
    z: Array,
    cloud: ParticleValues | None,
    history: dict[str, Array],
    earlier: Array | None,
) -> Result:
    """`earlier` holds the particles before the last quarter of a finished run."""
    details = {} if cloud is None or earlier is None else _measures(z, cloud.scores, earlier)
    return density.result(
        z,
        None if cloud is None else cloud.log_densities,
        weighting=equal_weighting(len(z), (*(_faults(**details) if details else ()), _UNCHECKED)),
        history=history,
        details=details,
        finished=earlier is not None,
    )


def _measures(z: Array, scores: Array, earlier: Array) -> dict[str, float]:
    """How far the marginals still move, in sds, and Stein's identity -E[(z - μ) ∂ log p] = 1."""
    shifts = np.abs(np.sort(z, 0) - np.sort(earlier, 0)).mean(0)
    ratios = -((z - z.mean(0)) * scores).mean(0)
    return {
        "drift": float((shifts / np.maximum(z.std(0), 1e-300)).max()),
        "stein_ratio": float(ratios[np.abs(ratios - 1).argmax()]),
    }


def _faults(drift: float, stein_ratio: float) -> list[str]:
    faults = []
    if drift > _MAX_DRIFT:
        faults.append(
            f"The particles are still moving: they shifted by {drift:.2g} standard deviations in "
            "the last quarter of the run. Use more iterations, or a start nearer the target."
        )
    if abs(stein_ratio - 1) > _MAX_IMBALANCE:
        faults.append(
            f"The particles' spread does not match the target's slopes: -E[(z - mean) ∂ log p] is "
            f"{stein_ratio:.2g} along one axis, where a smooth target's own draws give 1. Less "
            "means that they have bunched, as they do in many dimensions. Use more particles or "
            "iterations, or another bandwidth."
        )
    return faults
