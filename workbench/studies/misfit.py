"""How far a fitted mixture is from a density that can be drawn from exactly."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from workbench._typing import Array
from workbench.engine.mixture import Mixture
from workbench.engine.mixture.mixture import as_rows
from workbench.engine.results import Result


class Misfit:
    """A score for `sweep` and `contest` that judges the mixture q itself, not its draws.

    It averages over exact draws of the target p, so it sees a missed mode, needs no bins, and has
    no noise floor: it is 0 where q is p.

    Parameters
    ----------
    log_density
        log p at (n, d) points, up to a constant.
    exact_draws
        Independent draws from p, as (n, d).
    log_evidence
        The log of the integral of exp(`log_density`).

    Examples
    --------
    >>> normal = Mixture([0.0], 1.0)
    >>> misfit = Misfit(normal.logpdf, normal.sample(100_000, 0), log_evidence=0)
    >>> round(misfit(Mixture([1.0], 1.0))["forward_kl"], 1)
    0.5
    """

    def __init__(
        self, log_density: Callable[[Array], Array], exact_draws: ArrayLike, *, log_evidence: float
    ) -> None:
        self._draws = as_rows("exact_draws", exact_draws)
        self._log_target = np.asarray(log_density(self._draws), float) - log_evidence
        if self._log_target.shape != (len(self._draws),) or not np.isfinite(self._log_target).all():
            raise ValueError("log_density must give one finite value for each of the exact draws.")

    def __call__(self, fit: Mixture | Result) -> dict[str, float]:
        """`total_variation`, the mean of max(0, 1 - q / p), and `forward_kl`, KL(p ‖ q).

        A `corrected()` result has the same mixture as before, and so the same score.
        """
        mixture = fit.mixture if isinstance(fit, Result) else fit
        if mixture is None:
            raise ValueError("This result has no mixture. Score its draws with metrics.Reference.")
        log_ratios = mixture.logpdf(self._draws) - self._log_target
        return {
            "total_variation": float(-np.expm1(np.minimum(log_ratios, 0)).mean()),
            "forward_kl": float(-log_ratios.mean()),
        }
