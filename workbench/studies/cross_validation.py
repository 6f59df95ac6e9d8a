"""Rank models by how well they predict each observation from the others, through ArviZ."""

import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench._checks import check_count
from workbench._typing import Array
from workbench.engine.results import Result
from workbench.engine.results.optional import require
from workbench.engine.results.verdict import MAX_PARETO_K
from workbench.errors import warn

if TYPE_CHECKING:
    import pandas as pd

_TIE_BREAK = 1e-6


def cross_validate(
    results: Mapping[str, Result],
    pointwise: Callable[[str, Array], Array],
    *,
    max_draws: int = 4000,
) -> "pd.DataFrame":
    """A table of models, best first, by Pareto-smoothed leave-one-out cross-validation (PSIS-LOO).

    It takes each result's draws for the posterior, and warns where that is in doubt.

    Parameters
    ----------
    results
        Fits to the same observations, by the name of the model.
    pointwise
        `pointwise(name, draws)` gives each observation's log-likelihood, as (draws, observations).
    max_draws
        The most draws of each result to use.

    Returns
    -------
    pandas.DataFrame
        `elpd`, the expected log predictive density summed over the observations, and its standard
        error `elpd_error`; the stacking `weight`; the largest `pareto_k` of any observation; and
        `reliable`, which needs a reliable result and that k to be at most 0.7. If any model has no
        score, every weight is NaN.
    """
    import pandas as pd

    if not isinstance(results, Mapping) or len(results) < 2:
        raise ValueError("results must be a dict of two or more Results, by the model's name.")
    max_draws = check_count("max_draws", max_draws, 100)
    values = {name: _evaluated(name, results[name], pointwise, max_draws) for name in results}
    if len(set((counts := {name: each.shape[1] for name, each in values.items()}).values())) > 1:
        raise ValueError(f"The models must share their observations, but they have {counts}.")
    with warnings.catch_warnings():
        # ArviZ announces its next version, and warns of the high k that the table reports.
        warnings.simplefilter("ignore")
        arviz = require("arviz", "lab")
        found = {name: _loo(arviz, results[name], values[name]) for name in results}
        scores = {name: score for name, (score, _) in found.items()}
        weights = dict.fromkeys(results, np.nan)
        if np.isfinite([_elpd(score) for score in scores.values()]).all():
            weights |= dict(arviz.compare(scores, method="stacking", **_unrounded(arviz))["weight"])
    rows = {name: _row(name, results[name], *found[name], weights[name]) for name in results}
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")
    return table.sort_values("elpd", ascending=False)


def _evaluated(
    name: str, result: Result, pointwise: Callable[[str, Array], Array], max_draws: int
) -> Array:
    if not isinstance(result, Result):
        raise TypeError(f"Model {name!r} must be a Result, not {type(result).__name__}.")
    draws = result.draws[:max_draws]
    values = np.asarray(pointwise(name, draws), float)
    if values.ndim != 2 or len(values) != len(draws):
        raise ValueError(
            f"For model {name!r}, pointwise gave the shape {values.shape}, but it must give "
            f"({len(draws)}, observations)."
        )
    if not np.isfinite(values).all():
        raise ValueError(f"For model {name!r}, pointwise gave a value that is not finite.")
    return values


def _loo(arviz: ModuleType, result: Result, values: Array) -> tuple[Any, float]:
    """ArviZ's score, and the largest Pareto k, which is infinite if no tail could be fitted."""
    # Draws come shuffled, so ArviZ is told their relative efficiency and does not measure it.
    efficiency = min(1.0, (result.ess or len(values)) / len(values))

    def score_of(rows: Array) -> Any:
        groups = {"log_likelihood": {"observation": rows[None]}}
        data = arviz.from_dict(**groups) if _is_legacy(arviz) else arviz.from_dict(groups)
        return arviz.loo(data, pointwise=True, reff=efficiency)

    # Where the draws repeat a few points, ArviZ raises or gives NaN until the ties are broken.
    with suppress(ValueError):
        if np.isfinite(_elpd(score := score_of(values))):
            shapes = np.asarray(score.pareto_k)
            return score, float(np.where(np.isnan(shapes), np.inf, shapes).max())
    return score_of(values + np.linspace(0, _TIE_BREAK, len(values))[:, None]), np.inf


def _elpd(score: Any) -> float:
    return float(score.elpd_loo if hasattr(score, "elpd_loo") else score.elpd)


def _row(name: str, result: Result, score: Any, pareto_k: float, weight: float) -> dict[str, Any]:
    if not result.reliable:
        _warn(name, "".join(result.warnings[:1]))
    elif pareto_k > MAX_PARETO_K:
        _warn(name, f"Pareto k reaches {pareto_k:.2f}. Refit without each such observation.")
    return {
        "elpd": _elpd(score),
        "elpd_error": float(score.se),
        "weight": float(weight),
        "pareto_k": pareto_k,
        "reliable": result.reliable and pareto_k <= MAX_PARETO_K,
    }


def _is_legacy(arviz: ModuleType) -> bool:
    """ArviZ 1 reads its input otherwise, and each line misreads or refuses the other's form."""
    return arviz.__version__.startswith("0.")


def _unrounded(arviz: ModuleType) -> dict[str, str]:
    return {} if _is_legacy(arviz) else {"round_to": "none"}


def _warn(name: str, reason: str) -> None:
    warn(f"The cross-validation of model {name!r} is not reliable. {reason}")
