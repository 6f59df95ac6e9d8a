"""The paper's two fits: one bank around all of the LSTM's parameters, and two update rules."""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from workbench._checks import check_choice
from workbench._typing import Array
from workbench.networks import bank
from workbench.networks.ensemble import MixtureEnsemble
from workbench.networks.forecasting.lstm import LSTM, log_posterior
from workbench.networks.forecasting.series import Series
from workbench.networks.sampler import NetworkWGMA, Scoring
from workbench.networks.subset import Subset
from workbench.paper.schedules import InverseRoot, Ramp

_SCALE = 5e-4**0.5
_SHARED: dict[str, Any] = {
    "widths": 1.0,
    "jitter": 0.02 / _SCALE,
    "reduce_variance": False,
    "iterations": 100,
    "step_size": InverseRoot(0.05, 800),
    "tempering": Ramp(0.3, 1.0, 100),
    "entropy_penalty": Ramp(0.0099, 0.0, 100),
    "polyak_window": 75,
    "standardise": True,
}
_RULES: dict[str, dict[str, Any]] = {
    "projected": {},
    "mirror": {"temperature": Ramp(1.792, 1.0, 100), "mixing": Ramp(0.198, 0.05, 75)},
}


class PaperBank:
    """The paper's bank, scored once for any number of fits. `seconds` is what scoring took.

    log σ gets the same jitter as the weights, 0.02, where the paper gives it 0.05.
    """

    def __init__(
        self,
        network: LSTM,
        series: Series,
        *,
        components: int = 200,
        draws_per_component: int = 30,
        seed: int = 0,
        progress: bool | None = None,
    ) -> None:
        self._sizes = {"components": components, "draws_per_component": draws_per_component}
        sampler, posterior = self.sampler("projected"), log_posterior(series)
        self._scoring = sampler.score_bank(
            network, posterior, scale=_SCALE, seed=seed, progress=progress
        )
        self.seconds = self._scoring.seconds

    def sampler(self, update: str, *, exact_entropy: bool = False) -> NetworkWGMA:
        """The paper's schedules for "projected" or "mirror" descent."""
        rule = _RULES[check_choice("update", update, _RULES)]
        settings: dict[str, Any] = _SHARED | self._sizes | rule
        return NetworkWGMA(update=update, exact_entropy=exact_entropy, **settings)

    def fit(
        self, update: str, *, exact_entropy: bool = False, with_data: bool = True
    ) -> MixtureEnsemble:
        """The weights that `sampler(update).run` gives, or with a constant log posterior."""
        scoring = self._scoring
        if not with_data:
            blank = replace(scoring.scored, log_target=np.zeros_like(scoring.scored.log_target))
            scoring = scoring._replace(scored=blank, peak=0.0)
        return self.sampler(update, exact_entropy=exact_entropy).fit_weights(scoring)


def weights_from_noise(seed: int = 111) -> tuple[Array, dict[str, Array]]:
    """Projected descent's weights and history on the paper's random numbers, with no network.

    Its script seeds NumPy's generator with 111, and draws the 200 centres and then each one's 30
    draws. With a constant for the log posterior, only the lengths of those draws remain.
    """
    count, draws, dimension = 200, 30, 5586
    rng = np.random.default_rng(seed)
    rng.normal(size=(count, dimension))
    lengths = np.array([np.sum(rng.normal(size=(draws, dimension)) ** 2, 1) for _ in range(count)])
    ones = jnp.ones(dimension)
    components = bank.NetworkComponents(
        Subset.of(ones, "all"), ones, ones[:count], jax.random.key(0), _SHARED["jitter"], False
    )
    scored = bank.ScoredBank(components, np.zeros_like(lengths), lengths, None)
    sampler = NetworkWGMA(components=count, update="projected", exact_entropy=False, **_SHARED)
    fitted = sampler.fit_weights(Scoring(scored, 0.0, 0, 0.0, seed))
    return fitted.weights, fitted.history
