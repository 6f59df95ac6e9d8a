"""`maximise` and `profile`."""

from collections.abc import Callable
from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np

from workbench._checks import check_range
from workbench._typing import Array
from workbench.engine.coordinates import Prior
from workbench.engine.optimising.answers import Maximum, Profile
from workbench.engine.optimising.grid import LEVELS
from workbench.engine.optimising.run import Optimiser
from workbench.engine.optimising.starts import checked_start
from workbench.engine.samplers.base import refuse_unknown
from workbench.engine.samplers.driver import RunOptions
from workbench.engine.target import Target
from workbench.errors import warn

_TARGET_OPTIONS = [name for name in signature(Target).parameters if name != "fn"]


def maximise(
    target: Target | Callable[..., Any],
    prior: Any = None,
    *,
    start: Any = None,
    of: str = "posterior",
    **options: Any,
) -> Maximum:
    """The best fit: the highest point of the posterior density or of the likelihood.

    Parameters
    ----------
    target, prior
        A `Target`, or a function and a prior as `sample` takes them.
    start
        A `Result`, to start a local optimisation from each of its modes; or a point, as an array or
        by name. Further optimisations always start from across the prior.
    of
        "posterior" is the density in the user's own parameters, with no Jacobian. "likelihood"
        uses only the prior's support.
    **options
        The options of `Target`, and those of every run: `seed`, `max_evaluations`, `max_seconds`,
        `workers`, `executor`, `checkpoint`, `progress`.

    Examples
    --------
    >>> from scipy import stats
    >>> best = maximise(lambda x: -0.5 * (x[0] - 1) ** 2, {"a": stats.norm(0, 1)}, seed=0)
    >>> round(best["a"], 4), best.reliable
    (0.5, True)
    """
    if prior is not None:
        options["prior"] = prior
    built = _target_of(target, options, ["start", "of"])
    return _run(Optimiser(of=of, start=checked_start(start, built.prior)), built, options)


def profile(
    target: Target | Callable[..., Any],
    name: str,
    *,
    start: Any = None,
    of: str = "likelihood",
    values: Any = None,
    depth: float = 9.0,
    **options: Any,
) -> Profile:
    """The profile likelihood: at each value of one parameter, the maximum over all the others.

    Parameters
    ----------
    name
        The parameter, or an element of a vector, as in "gain[1]".
    values
        The values to report. By default, all values that were computed to resolve the curve.
    depth
        The Δχ² up to which the profile is traced, at least 4.
    target, start, of, **options
        As for `maximise`. With a function in place of a `Target`, give `prior` by name.
    """
    built = _target_of(target, options, ["start", "of", "values", "depth"])
    column = _column_of(name, built.prior)
    optimiser = Optimiser(
        of=of,
        start=checked_start(start, built.prior),
        column=column,
        values=None if values is None else _checked_values(values, column, built.prior),
        depth=check_range("depth", depth, LEVELS[-1]),
    )
    found: Profile = _run(optimiser, built, options)
    run = {key: getattr(found, key) for key in ("n_evaluations", "seconds", "settings")}
    faults = found.best.run_faults if found.finished else found.run_faults
    return replace(found, best=replace(found.best, **run, run_faults=faults))


def _target_of(given: Any, options: dict[str, Any], own: list[str]) -> Target:
    """Takes the options that describe the target out of `options`."""
    refuse_unknown(options, [*own, *_TARGET_OPTIONS, *RunOptions.__annotations__])
    described = {name: options.pop(name) for name in _TARGET_OPTIONS if name in options}
    if not callable(given) and not isinstance(given, Target):
        raise TypeError(
            f"The first argument must be a Target or a function, not {type(given).__name__}. A "
            "result holds no function: give it as start=result."
        )
    if not isinstance(given, Target):
        return Target(given, **described)
    if described:
        raise TypeError(
            f"A Target is complete already: give {', '.join(described)} to wb.Target instead, and "
            "a start by name, as start=result."
        )
    return given


def _run(optimiser: Optimiser, target: Target, options: dict[str, Any]) -> Any:
    answer = optimiser.run(target, **options)
    if not answer.reliable:
        warn(f"The {type(answer).__name__.lower()} is not reliable. {answer.warnings[0]}")
    return answer


def _column_of(name: str, prior: Prior) -> int:
    if not isinstance(name, str):
        raise TypeError(f"name must be one of {prior.free_names}, not {name!r:.80}.")
    for variable in prior.variables:
        if variable.name == name and variable.shape:
            raise ValueError(
                f"{name!r} is an array. Name one element, as in {variable.columns[0]!r}."
            )
    if name not in prior.names:
        raise ValueError(f"There is no parameter {name!r}. They are {prior.free_names}.")
    if name not in prior.free_names:
        raise ValueError(f"{name!r} is fixed. To profile it, give it a prior.")
    return prior.names.index(name)


def _checked_values(given: Any, column: int, prior: Prior) -> Array:
    name, low, high = prior.names[column], prior.low[column], prior.high[column]
    options = next(v.options for v in prior.variables if name in v.columns)
    try:
        values = np.array(
            given if options is None else list(map(options.index, given)), float, ndmin=1
        )
    except (TypeError, ValueError):
        raise ValueError(f"values must list {options or 'numbers'}, not {given!r:.80}.") from None
    if values.ndim > 1 or not len(values):
        raise ValueError(f"values must be a flat list that is not empty, not {given!r:.80}.")
    allowed = np.isfinite(values) & (((values >= low) & (values <= high)) | prior.periodic[column])
    if prior.discrete[column]:
        allowed &= values == np.round(values)
    if not allowed.all():
        raise ValueError(
            f"values has {values[~allowed][0]:g}, which the prior of {name!r} does not allow."
        )
    return values
