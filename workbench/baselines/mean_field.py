"""Mean-field variational inference, from BlackJAX."""

from dataclasses import dataclass
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
import optax
from blackjax.vi import meanfield_vi

from workbench._typing import Array
from workbench.baselines.density import Density
from workbench.baselines.optimisation import Descent, OptimiserState
from workbench.baselines.variational import (
    Variational,
    VariationalDensity,
    VariationalRun,
    diagonal,
)
from workbench.engine.samplers.plan import Plan


@dataclass(frozen=True, eq=False, kw_only=True)
class MeanFieldVI(Variational):
    """The axis-aligned Gaussian q, in unconstrained coordinates, that minimises KL(q ‖ p).

    This is ADVI (Kucukelbir et al., 2017). It finds one mode, and understates the spread of
    correlated parameters. The result is q, and `corrected()` reweights its draws to the target.
    `history["objective"]` is minus the ELBO at each iteration. The verdict comes from importance
    weights, and in many dimensions it will not see a mode that q has missed.

    Parameters
    ----------
    iterations, draws_per_step
        Training takes their product in evaluations, each with its gradient.
    draws
        The size of the final sample, which is evaluated too. So are 1,024 points scattered over
        the prior, which place the start and reveal modes that q has missed.
    learning_rate
        The first rate. By default it is scaled to the spread of the start.
    optimiser
        "adam", "adagrad", or "plain" for steps of `learning_rate` times the gradient.
    decay
        Whether the rate falls, to a thousandth by the end.
    clip
        The largest norm of the gradient, or None. "spikes" allows three times its recent norm,
        and makes the first quarter a warm-up, in which Adam soon forgets steep early gradients.
    start
        Points, a `Mixture` or a `Result`, whose centre and spread q takes at first.
    """

    draws_per_step: int = 16

    _remedy: ClassVar[str] = "Use more iterations or a richer family, such as GMADVI, or wb.sample."

    def _check(self) -> None:
        super()._check()
        self._check_counts(draws_per_step=1)

    def _train(self, run: VariationalRun) -> Plan[None]:
        mean, sds = yield from run.first_gaussian()
        descent = Descent(
            run.engine,
            _update,
            (self.draws_per_step,),
            optimiser=self.optimiser,
            rule=self._rule((run.spread, 1.0)),
            parameters=(mean, np.log(sds)),
            cost=self.draws_per_step,
            rng=run.rng,
        )
        yield from run.follow(descent, _fit)


def _fit(parameters: tuple[Array, Array]) -> VariationalDensity:
    return VariationalDensity(diagonal(parameters[0], np.exp(parameters[1])))


def _update(
    density: Density,
    optimiser: optax.GradientTransformation,
    draws: int,
    state: OptimiserState,
    key: Any,
) -> tuple[OptimiserState, Any]:
    log_q = meanfield_vi.generate_meanfield_logdensity(*state.parameters)

    def log_density(z: Any) -> Any:
        # Where p is zero q stands in for it, so that such a draw pulls in no direction.
        value = density.log_density(z)
        return jnp.where(jnp.isfinite(value), value, log_q(z))

    before = meanfield_vi.MFVIState(*state.parameters, state.momentum)
    after, info = meanfield_vi.step(key, before, log_density, optimiser, draws)
    return OptimiserState(
        (after.mu, after.rho), after.opt_state
    ), info.elbo  # BlackJAX's is the loss
