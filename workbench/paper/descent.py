"""One stabilised step on the mixture weights, whatever supplies the gradient."""

from collections import deque
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from workbench._checks import check_range
from workbench._typing import Array
from workbench.engine.kernels.logspace import entropy, log
from workbench.paper import updates
from workbench.paper.schedules import Schedule, value_at

# name: (lowest, highest, whether the lowest itself is excluded)
RANGES = {
    "step_size": (0.0, np.inf, True),
    "tempering": (0.0, 1.0, False),
    "temperature": (0.0, np.inf, True),
    "entropy_penalty": (0.0, np.inf, False),
    "mixing": (0.0, 1.0, True),
    "polyak_window": (1.0, np.inf, False),
    "standardise": (0.0, 1.0, False),
    "weight_floor": (0.0, 1.0, False),
}
LOG_NEGLIGIBLE_WEIGHT = np.log(1e-12)


def scheduled(
    settings: object,
    ranges: Mapping[str, tuple[float, float, bool]],
    iteration: int,
    optional: Collection[str],
) -> dict[str, Any]:
    """The checked value of each schedule at one iteration. An optional one may be None."""
    values: dict[str, Any] = {}
    for name, (low, high, above) in ranges.items():
        schedule = getattr(settings, name)
        if schedule is None and name in optional:
            values[name] = None
            continue
        value = value_at(schedule, iteration)
        label = f"{name} at iteration {iteration}" if callable(schedule) else name
        value = float(value) if isinstance(value, bool | np.bool_) else value
        values[name] = check_range(label, value, low, high, above=above)
    return values


def default_step(
    update: str | updates.UpdateRule, iteration: int, count: int, entropy_penalty: float
) -> float:
    if update == "mirror":
        return 1 / (1 + entropy_penalty)
    # The objective's curvature along a weight w is about 1 / w.
    return 1 / (count * iteration**0.5)


def advance(
    update: str | updates.UpdateRule,
    log_weights: Array,
    slope: Array,
    now: Mapping[str, Any],
    *,
    centre: bool,
) -> Array:
    """The next log weights, under the settings `now` that `scheduled` gave."""
    if now["entropy_penalty"]:
        floored = np.maximum(log_weights, LOG_NEGLIGIBLE_WEIGHT)
        slope = slope + now["entropy_penalty"] * (1 + floored)
    if centre:
        slope = slope - np.exp(log_weights) @ slope
    moved = updates.propose(update, log_weights, slope, now["step_size"], now["temperature"])
    if now["mixing"] < 1:
        moved = updates.blend(log_weights, moved, now["mixing"])
    if now["weight_floor"]:
        moved = updates.blend(moved, -np.log(len(moved)), now["weight_floor"])
    return moved


class TailAverage:
    """The mean of the latest iterates, over a window that may follow a schedule."""

    def __init__(self, window: Schedule) -> None:
        self._constant = not callable(window)
        self._recent: deque[Array] = deque()

    def add(self, log_weights: Array, window: int) -> Array:
        """Take one more iterate, and return the logarithm of the mean."""
        if self._constant and window == 1:
            return log_weights
        self._recent.append(np.exp(log_weights))
        # A schedule may widen its window later, so only a constant one forgets.
        if self._constant and len(self._recent) > window:
            self._recent.popleft()
        return log(np.mean(list(self._recent)[-window:], axis=0))


def record(objective: float, weights: Array, movement: float, top_k: int) -> dict[str, float]:
    """One row of the history."""
    top = min(top_k, len(weights))
    return {
        "objective": objective,
        "weight_entropy": entropy(weights),
        "top_k_mass": float(np.partition(weights, -top)[-top:].sum()),
        "l1_movement": movement,
    }
