"""Rank models by their evidence."""

from collections.abc import Collection, Iterable, Mapping
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench._typing import Array
from workbench.engine.coordinates.circular import off_its_circle
from workbench.engine.kernels.logspace import normalise
from workbench.engine.results.result import Result
from workbench.errors import warn

if TYPE_CHECKING:
    import pandas as pd

_NOTABLE_LOG_VOLUME, _ROUNDING = 0.01, 1e-6


def compare(
    results: Mapping[Any, Result] | Iterable[Result], *, normalised: bool = False
) -> "pd.DataFrame":
    """A table of models, highest evidence first.

    The evidences must be of the same data, with normalised priors and every constant of the
    likelihood kept. A run with `bounds` or `x0` has no prior but what its function includes.

    Parameters
    ----------
    results
        Results by name, or a list of them, which are then named by their position.
    normalised
        True says that each function which ran with `bounds` or `x0` includes a normalised prior.

    Returns
    -------
    pandas.DataFrame
        `log_evidence` and `log_bayes_factor`, against the best model, each with its standard
        error; `probability`, if the models were equally likely beforehand; and `reliable`, the
        verdict on the importance weights behind the evidence. A result without an evidence comes
        last, with NaN.

    Raises
    ------
    ValueError
        If some runs had a prior and others had none, unless `normalised` is true.
    """
    import pandas as pd

    from workbench.engine.results.whole_table import Ranking

    named = _by_name(results)
    evidences = np.array([result.log_evidence for result in named.values()], float)
    errors = np.array([result.log_evidence_error for result in named.values()], float)
    known = np.isfinite(evidences)
    if not known.any():
        raise ValueError("None of these results has an evidence, so there is nothing to rank.")
    if not normalised:
        _check_priors({name: named[name] for name in compress(named, known)})
    for (name, result), has_evidence in zip(named.items(), known, strict=True):
        if not has_evidence:
            warn(f"Model {name!r} has no evidence, and is left out of the probabilities.")
        elif not result.reliable:
            reason = "".join(result.warnings[:1])
            warn(f"The evidence of model {name!r} is not reliable, nor is the ranking. {reason}")
    ranked = np.where(known, evidences, -np.inf)
    order = np.argsort(-ranked, kind="stable")
    factor_errors = np.hypot(errors, errors[order[0]])
    factor_errors[order[0]] = 0.0
    columns = {
        "log_evidence": evidences,
        "log_evidence_error": errors,
        "log_bayes_factor": evidences - evidences[order[0]],
        "log_bayes_factor_error": factor_errors,
        "probability": np.where(known, normalise(ranked), np.nan),
        "reliable": known & [result.reliable for result in named.values()],
    }
    index = pd.Index(list(named), name="model", tupleize_cols=False)
    return Ranking(pd.DataFrame(columns, index).iloc[order])


def _check_priors(named: Mapping[Any, Result]) -> None:
    """Bounds are easily taken for a uniform prior, which favours the model with the larger box."""
    log_volumes = {name: _log_volume(result) for name, result in named.items()}
    bare = {name: volume for name, volume in log_volumes.items() if abs(volume) > _ROUNDING}
    volumes = {name: volume if np.isfinite(volume) else 0.0 for name, volume in bare.items()}
    listed = ", ".join(f"{volume:.3f} for {name!r}" for name, volume in volumes.items() if volume)
    remedy = "If each function that ran without a prior includes a normalised one, pass "
    remedy += "normalised=True. Otherwise sample again with a prior, such as stats.uniform."
    if listed:
        remedy += f" That would lower the log evidence by the box's log volume: {listed}."
    if 0 < len(bare) < len(named):
        others = [name for name in named if name not in bare]
        raise ValueError(
            f"These evidences cannot be ranked: {_models(bare)} ran with bounds or x0, which add "
            f"no prior, and {_models(others)} with a normalised prior. {remedy}"
        )
    if bare and np.ptp(list(volumes.values())) > _NOTABLE_LOG_VOLUME:
        warn(f"Bounds add no prior, so this ranking favours the larger box. {remedy}")


def _models(names: Collection[Any]) -> str:
    return f"model{'s' * (len(names) > 1)} {', '.join(map(repr, names))}"


def _log_volume(result: Result) -> float:
    """The log volume of the limits of the parameters that have no prior."""
    widths = np.ptp(result.limits[_lacks_prior(result)], axis=1)
    return float(np.log(widths[widths > 0]).sum())


def _lacks_prior(result: Result) -> Array:
    """Mask of the columns whose prior density is 1. Reweighting may leave only some of them so."""
    if result.log_prior is None:  # the prior is a transform of the unit cube
        return np.zeros(len(result.names), bool)
    if np.allclose(result.log_prior[np.isfinite(result.log_prior)], 0, atol=_ROUNDING):
        return np.ones(len(result.names), bool)
    prior = result.kept_prior and result.kept_prior.prior
    factors = map(off_its_circle, prior.factors if prior else ())
    flat = [each for each in factors if each.log_density == each.coordinates.log_jacobian]
    return np.isin(result.names, [name for each in flat for name in each.names])


def _by_name(results: Any) -> dict[Any, Result]:
    if not isinstance(results, Iterable) or isinstance(results, str):
        raise TypeError(f"compare takes a list or a dict of results, not {results!r:.80}.")
    named = dict(results if isinstance(results, Mapping) else enumerate(results))
    if not named:
        raise ValueError("compare needs at least one result.")
    for name, result in named.items():
        if not isinstance(result, Result):
            raise TypeError(f"Model {name!r} must be a Result, not {type(result).__name__}.")
    return {name: result.corrected() for name, result in named.items()}
