"""Whether a new prior stays within the region that the run searched."""

from typing import TYPE_CHECKING

import numpy as np

from workbench._typing import Array
from workbench.engine.results.moments import mean_and_sd
from workbench.engine.results.reweighting.priors import NEGLIGIBLE, REMEDY, Aligned

if TYPE_CHECKING:
    from workbench.engine.results.result import Result

_PRIOR_DRAWS = 2000
_UNSEARCHED_SCORE, _MUCH_UNSEARCHED = 5.0, 0.05


def reach_messages(
    result: "Result",
    old: Aligned | None,
    new: Aligned,
    x: Array,
    weights: Array,
    rng: np.random.Generator,
) -> tuple[list[str], list[str]]:
    """Faults and notes for new prior mass where the run never looked, which no weight can show."""
    draws = new.points_at(new.draw_scores(_PRIOR_DRAWS, rng))
    low, high = result.limits.T
    outside = ((draws < low) | (draws > high)).any(1)
    unsearched = 0.0
    if old is not None:
        scores = np.abs(old.scores(draws[~outside]))
        searched = np.abs(old.draw_scores(_PRIOR_DRAWS, rng)).max(0).clip(_UNSEARCHED_SCORE)
        searched[~old.prior.proper] = np.inf
        outside[~outside] = np.isnan(scores).any(1)
        unsearched = float((scores > searched).any(1).sum() / len(draws))
    slack = 1e-12 * np.abs(np.where(np.isfinite(result.limits), result.limits, 0.0)).max(1)
    opened = np.column_stack([new.limits[:, 0] < low - slack, new.limits[:, 1] > high + slack])
    if new.prior.opaque:  # a transform does not tell its limits
        opened &= np.column_stack([draws.min(0) < low, draws.max(0) > high])
    strips = mean_and_sd(x, weights)[1]
    beside = np.column_stack([weights @ (np.abs(x - edge) < strips) for edge in (low, high)])
    if outside.mean() > NEGLIGIBLE or (beside[opened] > NEGLIGIBLE).any():
        names = ", ".join(np.array(result.names)[opened.any(1)])
        share = f"{outside.mean():.1%}" if outside.mean() > NEGLIGIBLE else "a little"
        return [
            f"The new prior reaches outside the old one's support{names and f' in {names}'}, with "
            f"{share} of its mass. The likelihood was never evaluated there, so this answer holds "
            f"only if it is negligible there. {REMEDY}"
        ], []
    if result.details.get("points_dropped"):
        return ["An earlier reweighting dropped points. Reweight the original result instead."], []
    if unsearched > NEGLIGIBLE:
        message = (
            f"The new prior has {unsearched:.1%} of its mass far out in the old one's tails, where "
            f"the run did not look for modes. This answer holds only if none lies there. {REMEDY}"
        )
        return ([message], []) if unsearched > _MUCH_UNSEARCHED else ([], [message])
    if old is None and (result.log_prior is None or np.ptp(result.log_prior) > 1e-6):
        return [], [
            "The old prior is known only at the sampled points. Pass it as old_prior= to check "
            "that the new one stays where the run looked."
        ]
    return [], []
