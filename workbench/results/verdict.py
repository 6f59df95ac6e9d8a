"""Reasons not to trust a result. Each names its cause and the next step."""

import numpy as np

from workbench._typing import Array
from workbench.kernels.logspace import entropy, normalise
from workbench.results.diagnostics import Importance

MIN_ESS = 100
MAX_PARETO_K = 0.7
MAX_TOTAL_VARIATION = 0.1

# A heavy-looking tail is harmless while no single weight matters.
_NEGLIGIBLE_SHARE = 0.005
_COLLAPSE_RATIO = 3.0


def importance_faults(importance: Importance, remedy: str) -> list[str]:
    """Why the importance weights cannot correct the draws or give the evidence."""
    if importance.ess < MIN_ESS:
        return [
            f"The importance weights have an effective sample size of only {importance.ess:.3g}: "
            f"the mixture misses the target, or the draws are too few. {remedy}"
        ]
    shape = importance.pareto_k
    if shape is not None and shape > MAX_PARETO_K and importance.largest_share > _NEGLIGIBLE_SHARE:
        return [
            f"The importance weights are heavy-tailed (Pareto k = {shape:.2f}, and one draw holds "
            f"{importance.largest_share:.1%} of the weight): the mixture misses part of the "
            f"target. {remedy}"
        ]
    return []


def total_variation(log_mixture_weights: Array, log_target_weights: Array) -> float:
    """The distance between two densities, from their importance weights on the same draws."""
    return float(np.abs(normalise(log_mixture_weights) - normalise(log_target_weights)).sum() / 2)


def fit_faults(distance: float, correctable: bool) -> list[str]:
    """Why the mixture's own draws do not stand for the target."""
    if distance <= MAX_TOTAL_VARIATION:
        return []
    step = (
        "Use corrected(), which reweights the same draws at no cost."
        if correctable
        else "Move and reshape the components with EMGMA, or use wb.sample."
    )
    return [
        f"The mixture misses the target: their total variation distance is about {distance:.2f}, "
        f"above the {MAX_TOTAL_VARIATION} accepted. {step}"
    ]


def collapse_faults(weights: Array, target_masses: Array) -> list[str]:
    """Whether far fewer components hold the weight than exist, or than the target reaches."""
    held, wanted = np.exp(entropy(weights)), np.exp(entropy(target_masses))
    if held >= len(weights) ** 0.25 and held * _COLLAPSE_RATIO >= wanted:
        return []
    return [
        f"Weight collapse: in effect {held:.3g} of {len(weights):,} components hold the weight, "
        f"and the largest has {weights.max():.0%}. Widen the components or place them closer to "
        "the target; with projected descent, also try a smaller step or mirror descent."
    ]
