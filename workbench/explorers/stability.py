"""Whether a descent on the weights has settled, judged by the weights that its figure shows."""

import numpy as np

from workbench._typing import Array
from workbench.engine.results.verdict import MAX_TOTAL_VARIATION
from workbench.explorers.runs import DisplayedRun, Moment

MEASURES = {
    "weight_entropy": "Entropy of w",
    "top_k_mass": "Top-5 mass",
    "l1_movement": "L1 movement",
}
SETTLED = "✓ settled"

# An L1 movement of 2 is a change of all the weight.
_JUMPING, _FAR = 0.5, 0.25


def measures(run: DisplayedRun) -> dict[str, Array]:
    """`MEASURES` at k = 1, 2, …. The run's history will not do: it precedes Polyak's average."""
    steps = [run.steps[0], *(step for step in run.steps if "l1_movement" in step.record)]
    weights = np.array([step.mixture.weights for step in steps if step.mixture is not None])
    later = weights[1:]
    return {
        "weight_entropy": -np.sum(later * np.log(np.where(later > 0, later, 1)), axis=1),
        "top_k_mass": np.sort(later, axis=1)[:, -5:].sum(axis=1),
        "l1_movement": np.abs(np.diff(weights, axis=0)).sum(axis=1),
    }


def state(moment: Moment, movements: Array) -> str:
    """In a word or two, or none before the first iteration."""
    if moment.draws is None:
        return ""
    if any("collapse" in warning for warning in moment.result.warnings):
        return "✗ collapsed"
    if movements[: moment.index][-1] > _JUMPING:
        return "✗ jumping"
    return "✗ a poor fit" if moment.result.details["total_variation"] > _FAR else SETTLED


def caption(method: str, moment: Moment, state: str) -> str:
    lines, reference = ["Equal weights", "No verdict yet"], moment.subject.reference
    if moment.draws is not None and moment.step.mixture is not None:
        weights = moment.step.mixture.weights
        lines[0] = f"In effect {1 / (weights @ weights):.0f} components"
        if reference is not None:
            lines[0] += f", distance {reference.total_variation(moment.draws):.2f}"
    if moment.final:
        lines[1] = _verdict(moment)
    quiet = "".join(f'<p class="quiet line">{line}</p>' for line in lines)
    return f'<p class="line"><b>{method.capitalize()} descent {state}</b></p>{quiet}'


def _verdict(moment: Moment) -> str:
    result = moment.result
    if result.reliable:
        return "Verdict: reliable"
    if not result.finished:
        return "Not reliable: the run is unfinished"
    if (misfit := result.details["total_variation"]) > MAX_TOTAL_VARIATION:
        return f"Not reliable: misfit {misfit:.2f}, above {MAX_TOTAL_VARIATION}"
    return "Not reliable: it may miss some mass"
