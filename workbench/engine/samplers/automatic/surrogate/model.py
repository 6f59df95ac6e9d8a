"""The surrogate over all modes, and its posterior, which costs no evaluation to sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.coordinates.probing import evenly_spread
from workbench.engine.coordinates.straightening import UNCHANGED, Straightening
from workbench.engine.results.diagnostics import clip_largest
from workbench.engine.samplers.automatic.archive import Points
from workbench.engine.samplers.automatic.fitting.adaptation import Adaptation
from workbench.engine.samplers.automatic.fitting.fit import Fit
from workbench.engine.samplers.automatic.frame import Frame
from workbench.engine.samplers.automatic.pooling import Pool
from workbench.engine.samplers.automatic.surrogate.local import Data, LocalModel, Whitening
from workbench.engine.samplers.automatic.surrogate.process import Kernel
from workbench.engine.samplers.automatic.tuning import Tuning
from workbench.engine.samplers.plan import Plan
from workbench.engine.samplers.search.peaks import Peak
from workbench.engine.samplers.surface import Evaluated

_NO_MARGIN, _LAPLACE_DRAWS = 1e-12, 1000
_SHARED = 1.5  # a point also trains a mode that is up to this many times as far as its nearest
_TUNING_STEPS = 20
_ROUND_SIZE, _GOOD_EFFICIENCY = 1500, 0.8


class Inputs:
    """The regression's coordinates u, which are linear right up to the edges of a uniform prior."""

    def __init__(self, frame: Frame) -> None:
        self._frame, self._own = frame, frame.straightening
        self._uniform = evenly_spread(frame.prior)
        margins = np.where(self._uniform, _NO_MARGIN, UNCHANGED)
        self._linear = Straightening(margins, frame.straightening.seams)

    def at(self, v: Array) -> tuple[Array, Array]:
        """u, and log |du/dv|."""
        z, log_jacobian = self._own.push_forward(v)
        return self._linear.from_user(z), log_jacobian - (z[:, self._uniform] ** 2).sum(1) / 2

    def data(self, points: Points) -> Data:
        v, heights = self._frame.from_z(points)
        u, log_jacobian = self.at(v)
        sound = np.flatnonzero(np.isfinite(u).all(1) & np.isfinite(log_jacobian))
        return Data(u, heights - log_jacobian, log_jacobian).take(sound)


@dataclass(frozen=True)
class Surrogate:
    """A local model for each mode. A point belongs to the mode that is nearest in its own sds."""

    inputs: Inputs
    models: Sequence[LocalModel]

    @classmethod
    def around(cls, peaks: list[Peak], frame: Frame, points: Points) -> "Surrogate":
        """The first surrogate, which takes its whitening from the Laplace approximations."""
        inputs, rng = Inputs(frame), np.random.default_rng(0)
        equal = np.full(_LAPLACE_DRAWS, 1 / _LAPLACE_DRAWS)
        draws = [frame.gaussians_on([peak]).draw(_LAPLACE_DRAWS, rng) for peak in peaks]
        whitenings = [Whitening.of(inputs.at(v)[0], equal) for v in draws]
        kernels = [Kernel.first(frame.dimension)] * len(peaks)
        return cls._fitted(inputs, points, whitenings, kernels, 0)

    def refitted(self, points: Points, pool: Pool) -> "Surrogate":
        """The surrogate refitted on more points. `pool` is a sample of its current posterior."""
        alive = pool.weights > 0
        u, weights = (
            self.inputs.at(pool.draws.z[alive])[0],
            clip_largest(pool.log_weights[alive], 5),
        )
        whitenings = [model.whitening for model in self.models]
        owners = _distances(whitenings, u).argmin(0)
        for index in range(len(whitenings)):
            own = weights * (owners == index)
            if own.sum() ** 2 > 10 * u.shape[1] * (own @ own):
                whitenings[index] = Whitening.of(u, own / own.sum())
        kernels = [model.regression.kernel for model in self.models]
        return self._fitted(self.inputs, points, whitenings, kernels, _TUNING_STEPS)

    @classmethod
    def _fitted(
        cls,
        inputs: Inputs,
        points: Points,
        whitenings: list[Whitening],
        kernels: list[Kernel],
        steps: int,
    ) -> "Surrogate":
        data, models = inputs.data(points), []
        distances = _distances(whitenings, data.u)
        for whitening, kernel, own in zip(whitenings, kernels, distances, strict=True):
            near = data.take(own <= _SHARED * distances.min(0))
            if (near.heights > -np.inf).any():
                models.append(LocalModel.fitted(near, whitening, kernel, steps))
        return cls(inputs, models)

    def log_density(self, v: Array) -> Array:
        """The predicted log density, in the frame's coordinates."""
        u, log_jacobian = self.inputs.at(v)
        sound = np.isfinite(u).all(1) & np.isfinite(log_jacobian)
        owners = _distances([model.whitening for model in self.models], u).argmin(0)
        values = np.full(len(v), -np.inf)
        for index, model in enumerate(self.models):
            rows = sound & (owners == index)
            values[rows] = model.log_density(u[rows], log_jacobian[rows]) + log_jacobian[rows]
        return values

    def is_extrapolated(self, v: Array) -> Array:
        u = self.inputs.at(v)[0]
        return np.all([model.is_extrapolated(u) for model in self.models], axis=0)

    def wall_log_odds(self, v: Array) -> Array:
        """The log odds of a positive likelihood at each point, or inf if no wall is known."""
        u, log_odds = self.inputs.at(v)[0], np.full(len(v), np.inf)
        owners = _distances([model.whitening for model in self.models], u).argmin(0)
        for index, model in enumerate(self.models):
            if model.wall is not None:
                log_odds[owners == index] = model.wall.log_odds(model.whitening(u[owners == index]))
        return log_odds


def _distances(whitenings: Sequence[Whitening], u: Array) -> Array:
    return np.array([np.linalg.norm(whitening(u), axis=1) for whitening in whitenings])


class SurrogateFrame(Frame):
    """A frame whose values come from a surrogate. Its points have an x only if `located`."""

    def __init__(self, frame: Frame, surrogate: Surrogate, located: bool = False) -> None:
        super().__init__(frame.target, frame.straightening)
        self._surrogate, self._located = surrogate, located

    def evaluate(self, z: Array, divisible: bool = False) -> Plan[Evaluated]:
        yield from ()
        log_density = self._surrogate.log_density(z)
        if self._located:
            x, log_prior = self.locate(z)
        else:
            own, log_jacobian = self.straightening.push_forward(z)
            x, log_prior = z[:, :0], self.prior.log_density_unconstrained(own) + log_jacobian
        log_density[~np.isfinite(log_prior)] = -np.inf
        return Evaluated(z, x, log_density - log_prior, log_density)


def sampled(
    frame: SurrogateFrame,
    fit: Fit,
    ess: float,
    rounds: int,
    tuning: Tuning,
    rng: np.random.Generator,
) -> tuple[Fit, Pool]:
    """Adaptive importance sampling from `fit`, until that ESS or that many rounds."""
    adaptation = Adaptation(frame, fit, tuning, rng)
    for _ in range(rounds):
        size = max(int(min(_ROUND_SIZE, 3 * ess)), int(ess / 3 / max(adaptation.efficiency, 0.3)))
        _exhaust(adaptation.play(size))
        pool = Pool.of(adaptation.balance)
        if adaptation.efficiency < _GOOD_EFFICIENCY:
            adaptation.refit(alternative=pool.ess < ess and adaptation.count < rounds)
        if pool.ess >= ess:
            break
    return adaptation.fit, pool


def _exhaust(plan: Plan[Any]) -> None:
    for _ in plan:
        pass
