"""Tell whether a checkpoint belongs to this prior, this seed and this function."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.coordinates import Prior
from workbench.target.calls import Values, describe_point
from workbench.target.replay import Replay

_PRIOR_PROBES = 4
_NOISE_FACTOR = 8.0
_ABSOLUTE, _DOUBLE_RELATIVE, _SINGLE_RELATIVE = 1e-7, 1e-11, 1e-5


def header_for(prior: Prior, seed: int) -> dict[str, Any]:
    """A prior may be any code, so it is known by what it does at a few fixed points."""
    wave = np.sin(np.arange(1.0, 1 + _PRIOR_PROBES * prior.dimension) ** 2)
    z = prior.centre + prior.scale * 1.5 * wave.reshape(_PRIOR_PROBES, prior.dimension)
    with np.errstate(all="ignore"):
        columns = [prior.low, prior.high, prior.periodic, *prior.coordinates.to_user(z)]
        log_density = prior.log_density_unconstrained(z)
    return {
        "seed": seed,
        "names": list(prior.names),
        "prior": {
            "columns": np.column_stack(columns).tolist(),
            "log_density": log_density.tolist(),
        },
    }


def header_mismatch(stored: dict[str, Any], present: dict[str, Any]) -> str | None:
    if stored["names"] != present["names"]:
        old, new = (", ".join(header["names"]) for header in (stored, present))
        return f"another prior: its parameters are {old}, not {new}"
    before, now = stored["prior"], present["prior"]
    columns = zip(present["names"], before["columns"], now["columns"], strict=True)
    if changed := [name for name, old, new in columns if not _alike(old, new)]:
        return f"another prior, other bounds or another x0 for {', '.join(changed)}"
    if not _alike(before["log_density"], now["log_density"]):
        return "another prior: its density differs"
    if stored["seed"] != present["seed"]:
        return f"seed={stored['seed']}, not seed={present['seed']} (without a seed, it resumes)"
    return None


def function_mismatch(
    replay: Replay, names: Sequence[str], evaluate: Callable[[Array], Values], most_calls: float
) -> str | None:
    """Call the function again at a few stored points, and twice if noise might explain a gap."""
    rows = _telling_rows(replay.values)[: int(min(most_calls, len(replay)))]
    if not len(rows):
        return None
    points, then = replay.points[rows], replay.values.log_likelihood[rows]
    now = evaluate(points)
    if len(now.failures) == len(rows) > 1:
        return f"another function: this one raises {now.failures[0]} where that one did not"
    gaps = _gaps(then, now)
    if not gaps.any():
        return None
    scatter = _without_rounding(replay.repeat_gaps(), then[0])
    if 2 * len(rows) <= most_calls:
        scatter = np.concatenate([scatter, _gaps(now.log_likelihood, evaluate(points))])
    if scatter.any() and _size(gaps) <= _NOISE_FACTOR * _size(scatter):
        return None
    worst = int(gaps.argmax())
    return (
        f"another function or other data: at {describe_point(names, points[worst])} it holds "
        f"{then[worst]:.12g}, and the function now gives {now.log_likelihood[worst]:.12g}"
    )


def _telling_rows(values: Values) -> Array:
    """The best, the first and the last point, and one of zero density. A failure may not recur."""
    numbers = values.log_likelihood
    alive = np.flatnonzero(np.isfinite(numbers))
    dead = np.setdiff1d(np.flatnonzero(~np.isfinite(numbers)), list(values.failures))
    rows = [alive[numbers[alive].argmax()], alive[0], alive[-1]] if len(alive) else []
    return np.array(list(dict.fromkeys([*rows, *dead[:1]])), int)


def _gaps(then: Array, now: Values) -> Array:
    old, new = (np.where(np.isnan(v), -np.inf, v) for v in (then, now.log_likelihood))
    with np.errstate(invalid="ignore"):
        gaps = np.where(old == new, 0.0, np.abs(old - new))
    gaps[list(now.failures)] = 0.0
    return _without_rounding(gaps, old)


def _without_rounding(gaps: Array, values: Array) -> Array:
    """Another processor or batch size may change the last digits."""
    sizes = np.where(np.isfinite(values), np.abs(values), 0.0)
    with np.errstate(over="ignore"):
        single = bool((sizes.astype(np.float32) == sizes).all())
    rounding = _ABSOLUTE + (sizes + 1) * (_SINGLE_RELATIVE if single else _DOUBLE_RELATIVE)
    return np.where(gaps > rounding, gaps, 0.0)


def _size(gaps: Array) -> float:
    """A noisy function may give zero density now and then, which says nothing of its scatter."""
    return float(gaps[np.isfinite(gaps)].max(initial=0.0))


def _alike(old: Sequence[float], new: Sequence[float]) -> bool:
    return len(old) == len(new) and bool(np.allclose(old, new, rtol=1e-11, atol=0, equal_nan=True))
