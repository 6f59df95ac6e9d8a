"""The messages of the optimiser's checks. Faults make an answer unreliable, and notes do not."""

import math
from collections.abc import Iterable

from workbench.engine.optimising.cube import BEYOND_THE_CUBE
from workbench.engine.optimising.curve import Curve
from workbench.engine.optimising.grid import LEVELS
from workbench.engine.optimising.peak import CandidateMaximum

_NOTABLE_NOISE, _HARMFUL_NOISE = 1e-5, 0.02

UNSEARCHED = (
    "This is the highest of {climbs} local searches, which could all miss a narrow peak "
    "elsewhere. To exclude that, give start= a reliable result of wb.sample for this target."
)
RAGGED = (
    "The profile is not resolved by {count} values of {name}, so its intervals may be wrong. "
    "Narrow the prior, or lower depth."
)
BEYOND_THE_TABLE = (
    "The search stopped at {name} = {value:.0f}, where the prior's probability becomes too small "
    "to represent, and the answer may lie beyond. Use a wider prior, such as stats.randint."
)
WRONG_GRADIENT = (
    "The gradient disagrees with differences of the function, which were used in its place. "
    "It must be the gradient of the function alone, without the prior."
)


def faults_at(peak: CandidateMaximum, of: str) -> list[str]:
    if peak.unbounded:
        return [
            f"The {of} has no maximum: it grows without bound where {peak.unbounded}. This is "
            "only where the search stopped. Keep the prior's limits away from there."
        ]
    faults = [
        f"The {of} is still rising where {edge}. Give that prior as a SciPy distribution."
        for edge in peak.edges
        if BEYOND_THE_CUBE in edge
    ]
    if not peak.converged:
        faults.append(
            f"The search did not converge, so the {of} may be higher elsewhere. Start again from "
            "this answer, or remove any jumps and noise from the function."
        )
    if peak.noise > _HARMFUL_NOISE:
        faults.append(
            f"The function has noise of about {peak.noise:.1g}, which hides its maximum. Make it "
            "deterministic, or tighten its tolerances."
        )
    return faults


def faults_of_the_best(peak: CandidateMaximum, of: str) -> list[str]:
    if not peak.receding:
        return faults_at(peak, of)
    return [
        f"The {of} has no single maximum: it levels off, and never falls, towards infinite values "
        f"of {', '.join(peak.receding)}. This height is the limit, but the point is arbitrary.",
        *faults_at(peak, of),
    ]


def notes_on_the_best(peaks: list[CandidateMaximum], of: str) -> list[str]:
    best, notes = peaks[0], list[str]()
    if best.unbounded or best.receding:
        return notes
    if best.edges:
        notes.append(f"The maximum lies on an edge of the prior: {'; '.join(best.edges)}.")
    if len(best.walls):
        notes.append("The maximum lies beside points at which the density is zero.")
    if best.flat:
        notes.append(
            f"The {of} is flat at its maximum along a direction in {', '.join(best.flat)}, so "
            "other values fit as well."
        )
    elif rivals := sum(peak.height > best.height - 10 * best.slack for peak in peaks[1:]):
        notes.append(f"The maximum is not unique: {rivals} more of the same height turned up.")
    if _NOTABLE_NOISE < best.noise <= _HARMFUL_NOISE:
        notes.append(f"The function has noise of about {best.noise:.1g}, and so has this maximum.")
    return notes


def notes_on_the_ends(curve: Curve, limits: tuple[float, float], name: str) -> list[str]:
    return [
        f"The data do not bound {name} from {side}: Δχ² is only {curve.delta_chi2[end]:.2f} at "
        f"{curve.values[end] if math.isinf(limits[end]) else limits[end]:.6g}. Intervals that "
        "reach this far end at the prior's limit."
        for side, end in (("below", 0), ("above", -1))
        if curve.delta_chi2[end] <= LEVELS[-1] and not math.isnan(limits[end])
    ]


def faults_along(nodes: Iterable[tuple[float, CandidateMaximum]], name: str, of: str) -> list[str]:
    """The faults at the first value of a profile that has any."""
    for value, peak in nodes:
        if peak.checked and (faults := faults_at(peak, of)):
            return [f"With {name} held at {value:.6g}: {fault}" for fault in faults]
    return []
