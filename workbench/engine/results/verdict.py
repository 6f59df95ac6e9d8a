"""Reasons not to trust a result. Each names its cause and the next step."""

from collections.abc import Sequence

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.logspace import entropy, normalise
from workbench.engine.results.diagnostics import Importance

MIN_ESS = 100
MAX_PARETO_K = 0.7
MAX_TOTAL_VARIATION = 0.1
MAX_MISSED_SHARE = 0.01

NOT_AUDITED = (
    "These draws have not been audited for mass that lies out of their reach, such as another "
    "mode. The audit is the last step of a run: let it finish, with audit=True."
)

# A heavy-looking tail is harmless while no single weight matters.
_NEGLIGIBLE_SHARE = 0.005
# Between 0.5 and the limit above, averages converge, but their error bars are too small.
_INFINITE_VARIANCE_K, _NOTABLE_SHARE = 0.5, 0.01
_DOMINANT_SHARE_OF_SQUARES = 0.1
_COLLAPSE_RATIO = 3.0
_HARDLY_OVERLAPPING, _ESS_WITH_LITTLE_OVERLAP = 0.5, 400
# A Gaussian target too wide for the weights to have a variance gives a ratio of about 3.
_SPILL_RATIO, _NEGLIGIBLE_SPILL = 2.5, 0.002
_CORRECT_IT = "Use corrected(), which reweights the same draws at no cost."


def importance_faults(importance: Importance, remedy: str) -> list[str]:
    """Why the importance weights cannot correct the draws or give the evidence."""
    if importance.ess < MIN_ESS:
        return [
            f"The importance weights have an effective sample size of only {importance.ess:.3g}: "
            f"the mixture misses the target, or the draws are too few. {remedy}"
        ]
    if _heavy_tailed(importance):
        return [
            f"The importance weights are heavy-tailed (Pareto k = {importance.pareto_k:.2f}, and "
            f"one draw holds {importance.largest_share:.1%} of the weight): the mixture misses "
            f"part of the target. {remedy}"
        ]
    return []


def luck_faults(earlier: Sequence[Importance], distance: float, remedy: str) -> list[str]:
    """Faults for a poor fit whose weights may pass only because no draw reached a heavy tail.

    `earlier` assesses the last few banks before this one.
    """
    heavy = sum(map(_heavy_tailed, earlier))
    if distance <= MAX_TOTAL_VARIATION or heavy < max(2, len(earlier) / 2):
        return []
    return [
        f"The importance weights were heavy-tailed in {heavy} of the {len(earlier)} banks before "
        f"the last: the mixture misses a part of the target that these draws did not hit. {remedy}"
    ]


def overlap_faults(importance: Importance, distance: float, remedy: str) -> list[str]:
    """Faults for little overlap. A mixture can miss a curved ridge's ends with even weights."""
    if distance <= _HARDLY_OVERLAPPING or importance.ess >= _ESS_WITH_LITTLE_OVERLAP:
        return []
    return [
        f"The mixture misses most of the target (total variation {distance:.2f}), and an effective "
        f"sample size of {importance.ess:.0f} is too small to show what it never reaches. {remedy}"
    ]


def _heavy_tailed(importance: Importance) -> bool:
    shape, share = importance.pareto_k, importance.largest_share
    if shape is None:
        return False
    if share > _NOTABLE_SHARE:
        # One outlier barely moves the fitted shape, so it is looked for separately.
        outlier = share**2 * importance.ess > _DOMINANT_SHARE_OF_SQUARES
        return outlier or shape > _INFINITE_VARIANCE_K
    return share > _NEGLIGIBLE_SHARE and shape > MAX_PARETO_K


def spill_faults(found: float, expected: float, remedy: str) -> list[str]:
    """Whether the target runs on past the components, where no draw can measure it.

    `found` is the target's mass at the components' outer fringe, and `expected` what would lie
    there if the target fell away as they do.
    """
    if found <= max(_SPILL_RATIO * expected, _NEGLIGIBLE_SPILL):
        return []
    return [
        f"The mixture misses part of the target: {found:.1%} of the mass lies at the outer fringe "
        "of the components and is not falling away there. What lies beyond is absent from the "
        f"draws and the evidence. {remedy}"
    ]


def missed_fault(share: float, where: str, remedy: str) -> str:
    """An audit found `share` of the target's mass where the sample has next to no draws."""
    return (
        f"The mixture misses part of the target: an audit found {min(share, 0.99):.0%} or more of "
        f"the mass out of reach of the draws, such as near {where}. It is absent from the draws "
        f"and the evidence, even after corrected(). {remedy}"
    )


def total_variation(log_mixture_weights: Array, log_target_weights: Array) -> float:
    """The distance between two densities, from their importance weights on the same draws."""
    return float(np.abs(normalise(log_mixture_weights) - normalise(log_target_weights)).sum() / 2)


def fit_faults(distance: float, correctable: bool, remedy: str) -> list[str]:
    """Why the mixture's own draws do not stand for the target."""
    if distance <= MAX_TOTAL_VARIATION:
        return []
    step = _CORRECT_IT if correctable else remedy
    return [
        f"The mixture misses the target: their total variation distance is about {distance:.2f}, "
        f"above the {MAX_TOTAL_VARIATION} accepted. {step}"
    ]


def uncorrectable(faults: Sequence[str]) -> list[str]:
    """The faults, without the advice to correct the draws."""
    return [fault.removesuffix(_CORRECT_IT).rstrip() for fault in faults]


def collapse_faults(weights: Array, target_masses: Array) -> list[str]:
    """Whether far fewer components hold the weight than exist, or than the target reaches."""
    held, wanted = np.exp(entropy(weights)), np.exp(entropy(target_masses))
    if held >= len(weights) ** 0.25 and held * _COLLAPSE_RATIO >= wanted:
        return []
    return [
        f"Weight collapse: in effect {held:.3g} of {len(weights):,} components hold the weight, "
        f"and the largest has {weights.max():.0%}. Place the components closer to the target and "
        "match their width to its own; with projected descent, also try a smaller step or mirror "
        "descent."
    ]
