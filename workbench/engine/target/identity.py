"""Tell whether a checkpoint belongs to this prior, this seed and this function."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.calling.calls import Values
from workbench.engine.coordinates import Chain, Coordinates, Prior, SideBySide
from workbench.engine.coordinates.circular import family_name, off_its_circle
from workbench.engine.kernels.spread import representative_rows
from workbench.engine.mixture.priors import earlier_posteriors
from workbench.engine.target.changed_extras import changed_extras, drop_extras_absent_from
from workbench.engine.target.replay import Replay
from workbench.engine.variables import Variable, describe_point

_PRIOR_PROBES = 4
_NOISE_FACTOR = 8.0
_SHARE_CHECKED, _CHECKS, _GRADIENT_CHECKS = 0.015, (4, 100), 3
_SHARE_IF_SHORT, _CHECKS_IF_SHORT = 0.035, 20
_LEAST_SHIFT, _SHIFT_SDS = 0.05, 6.0
_DEPTH = 12.0  # nats below the best point, within which a light mode could come to matter
_ABSOLUTE, _DOUBLE_RELATIVE, _SINGLE_RELATIVE = 1e-7, 1e-11, 1e-5


def header_for(prior: Prior, seed: int) -> dict[str, Any]:
    """A checkpoint's header. A prior may be any code, so its values at fixed points identify it."""
    wave = np.sin(np.arange(1.0, 1 + _PRIOR_PROBES * prior.dimension) ** 2)
    z = prior.centre + prior.scale * 1.5 * wave.reshape(_PRIOR_PROBES, prior.dimension)
    with np.errstate(all="ignore"):
        columns = [prior.low, prior.high, prior.periodic, *prior.coordinates.to_user(z)]
        log_density = prior.log_density_unconstrained(z)
    return {
        "seed": seed,
        "names": list(prior.names),
        "corrected_mixtures": True,
        "prior": {
            "columns": np.column_stack(columns).tolist(),
            "log_density": log_density.tolist(),
        },
    }


def header_mismatch(stored: dict[str, Any], prior: Prior, seed: int) -> str | None:
    """Stored values hold in any coordinates, so a header from before `Circle` serves as well."""
    mismatch = _difference(stored, header_for(prior, seed))
    if mismatch is None or stored["names"] != list(prior.names):
        return mismatch
    earlier = _header_without_circles(prior, stored)
    for fitted in [] if stored.get("corrected_mixtures") else earlier_posteriors(prior):
        # A fitted mixture was once a prior as it stood, so its parameters cannot be compared.
        earlier["prior"]["columns"][fitted.columns] = stored["prior"]["columns"][fitted.columns]
        earlier["prior"]["log_density"] = stored["prior"]["log_density"]
    return mismatch if _difference(stored, earlier) else _seed_difference(stored, seed)


def _header_without_circles(prior: Prior, stored: dict[str, Any]) -> dict[str, Any]:
    """Every prior had its quantile map, no family was periodic, and von Mises had no limits."""
    periodic = [name for name, flag in zip(prior.names, prior.periodic, strict=True) if flag]
    plain = Prior([off_its_circle(factor) for factor in prior.factors], periodic, prior.flat)
    header = header_for(plain, stored["seed"])
    columns = header["prior"]["columns"], stored["prior"]["columns"]
    for family, column, old in zip(_families(plain.coordinates), *columns, strict=True):
        if family == "vonmises":
            column[:3] = -np.inf, np.inf, 0.0
        elif family == "wrapcauchy" and not old[2]:
            column[2] = 0.0
    return header


def _families(coordinates: Coordinates) -> list[str | None]:
    """For each column, the SciPy family whose quantiles give it, if any."""
    if isinstance(coordinates, Chain):
        return _families(coordinates.outer)
    if isinstance(coordinates, SideBySide):
        return [family for part in coordinates.parts for family in _families(part)]
    return [family_name(coordinates)] * coordinates.columns


def _difference(stored: dict[str, Any], present: dict[str, Any]) -> str | None:
    if stored["names"] != present["names"]:
        old, new = (", ".join(header["names"]) for header in (stored, present))
        return f"another prior: its parameters are {old}, not {new}"
    before, now = stored["prior"], present["prior"]
    columns = zip(present["names"], before["columns"], now["columns"], strict=True)
    if changed := [name for name, old, new in columns if not _alike(old, new)]:
        return f"another prior, other bounds or another x0 for {', '.join(changed)}"
    if not _alike(before["log_density"], now["log_density"]):
        return "another prior: its density differs"
    return _seed_difference(stored, present["seed"])


def _seed_difference(stored: dict[str, Any], seed: int) -> str | None:
    if stored["seed"] != seed:
        return f"seed={stored['seed']}, not seed={seed} (without a seed, it resumes)"
    return None


def function_mismatch(
    replay: Replay,
    variables: Sequence[Variable],
    evaluate: Callable[[Array], Values],
    most_calls: float,
) -> str | None:
    """Call the function again at some stored points, and twice if noise might explain a gap."""
    rows = _telling_rows(replay, check_count(replay))[: int(min(most_calls, len(replay)))]
    if not len(rows):
        return None
    points, then = replay.points[rows], replay.values.take(rows)
    now = evaluate(points)
    if len(now.failures) >= max(len(rows) / 2, 2):
        return f"another function: this one raises {min(now.failures.values())} where that did not"
    gaps, changed = _gaps(then.log_likelihood, now), changed_extras(then, now)
    if shift := _common_shift(then.log_likelihood, now.log_likelihood):
        return f"another function or other data: this one's values are {shift:+.3g} from its own"
    if not gaps.any() and not changed:
        return None
    scatter = _without_rounding(replay.repeat_gaps(), then.log_likelihood[0])
    if 2 * len(rows) <= most_calls:
        again = evaluate(points)
        scatter = np.concatenate([scatter, _gaps(now.log_likelihood, again)])
        changed -= changed_extras(now, again)
    if gaps.any() and not (scatter.any() and _size(gaps) <= _NOISE_FACTOR * _size(scatter)):
        worst = int(gaps.argmax())
        return (
            f"another function or other data: at {describe_point(variables, points[worst])} "
            f"it holds {then.log_likelihood[worst]:.12g}, and the function now gives "
            f"{now.log_likelihood[worst]:.12g}"
        )
    if changed:
        return (
            f"other extras: {', '.join(sorted(changed))} (the run resumes if the function "
            "returns those as it did, or not at all)"
        )
    drop_extras_absent_from(now, replay.values)
    return None


def gradient_mismatch(replay: Replay, evaluate: Callable[[Array], Values]) -> str | None:
    rows = representative_rows(replay.points, _GRADIENT_CHECKS)
    points, then = replay.points[rows], replay.values.log_likelihood[rows]

    def alike(one: Array, other: Array) -> bool:
        slack = 1e-3 * np.abs(np.nan_to_num(then, posinf=0, neginf=0)).max(0)
        return bool(np.allclose(one, other, rtol=1e-3, atol=slack + 1e-9, equal_nan=True))

    now = evaluate(points).log_likelihood
    noisy_or_same = alike(then, now) or not alike(now, evaluate(points).log_likelihood)
    return None if noisy_or_same else "another gradient"


def failed_rows(replay: Replay) -> Array:
    """Where the function raised or returned NaN."""
    failed = np.isnan(replay.values.log_likelihood)
    failed[list(replay.values.failures)] = True
    return replay.current[failed[replay.current]]


def check_count(replay: Replay) -> int:
    """A short file gets a larger share, so that each of a few modes has a point."""
    for_a_few_modes = min(_SHARE_IF_SHORT * len(replay), _CHECKS_IF_SHORT)
    return int(np.clip(max(_SHARE_CHECKED * len(replay), for_a_few_modes), *_CHECKS))


def _telling_rows(replay: Replay, count: int) -> Array:
    """The best point, and then high ones, low ones and those of zero density from all over."""
    rows = np.setdiff1d(replay.current, failed_rows(replay))
    numbers = replay.values.log_likelihood[rows]
    if not len(rows):
        return rows
    high = numbers > numbers.max() - _DEPTH - replay.points.shape[1]
    dead = numbers == -np.inf
    few = max(count // 6, 1)
    groups = (rows[high], count - 2 * few - 1), (rows[~high & ~dead], few), (rows[dead], few)
    chosen = [group[representative_rows(replay.points[group], n)] for group, n in groups]
    return np.array(list(dict.fromkeys([rows[numbers.argmax()], *chain(*chosen)])), int)


def _common_shift(then: Array, now: Array) -> float:
    """A constant that each point alone would pass as noise or as single-precision rounding."""
    shifts = now[both := np.isfinite(then) & np.isfinite(now)] - then[both]
    if len(shifts) < _CHECKS[0] + 2:
        return 0.0
    error = shifts.std(ddof=1) / np.sqrt(len(shifts))
    return float(shifts.mean()) * bool(abs(shifts.mean()) > max(_LEAST_SHIFT, _SHIFT_SDS * error))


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
