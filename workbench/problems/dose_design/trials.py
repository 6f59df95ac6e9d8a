"""How well a design finds the EC50, over many lines whose curves are known."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from workbench._checks import check_choice
from workbench._typing import Array, Seed
from workbench.engine.mixture.mixture import as_rows
from workbench.problems.dose_design import published
from workbench.problems.dose_design.curves import Wells, laplace, logits
from workbench.problems.dose_design.posterior import INTERVAL
from workbench.problems.dose_design.prior import Prior

if TYPE_CHECKING:
    import pandas as pd

_NODES = 16_384


def rehearse(
    prior: Prior, counts: ArrayLike, curves: ArrayLike, *, update: str = "exact", seed: Seed = 0
) -> "pd.DataFrame":
    """Simulate a design on each of the true `curves`, and estimate its EC50 from the outcomes.

    Parameters
    ----------
    curves
        (alpha, beta) for each line, with the prior's centre.
    update
        "exact" takes the posterior's median and its central 95%, on a fine grid over the prior.
        "paper" takes a Laplace step from the moment-matched prior, and the delta method.

    Returns
    -------
    pandas.DataFrame
        For each line the `true` EC50; its `estimate`, between `low` and `high`; the `error`, which
        is the log of estimate / true; and whether the interval `covers` the truth.
    """
    import pandas as pd

    design, truths = prior.wells(counts).tested, as_rows("curves", curves)
    if truths.shape[1] != 2:
        raise ValueError(f"curves must be rows of (alpha, beta), not of shape {truths.shape}.")
    responded = np.random.default_rng(seed).binomial(design, prior.chances(truths))
    outcomes, index = np.unique(responded, axis=0, return_inverse=True)
    estimator = _exact if check_choice("update", update, ("exact", "paper")) == "exact" else _paper
    with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
        low, estimate, high = estimator(prior, Wells(prior.x, design, outcomes))[index.ravel()].T
        true = np.exp(prior.log_ec50(truths))
        error = np.log(estimate) - prior.log_ec50(truths)
    columns = {"true": true, "low": low, "estimate": estimate, "high": high, "error": error}
    return pd.DataFrame(columns | {"covers": (low <= true) & (true <= high)})


def _exact(prior: Prior, wells: Wells) -> Array:
    curves, weights = prior.nodes(_NODES)
    order = np.argsort(prior.log_ec50(curves))
    curves, weights, tested = curves[order], weights[order], wells.tested > 0
    odds = logits(curves, wells.x[tested])
    if_none_respond = np.log(weights) - np.logaddexp(0.0, odds) @ wells.tested[tested]
    places = []
    for outcome in wells.responded[:, tested]:
        logs = if_none_respond + odds @ outcome
        cumulative = np.cumsum(np.exp(logs - logs.max()))
        places.append(np.searchsorted(cumulative, cumulative[-1] * np.array(INTERVAL)))
    return np.exp(prior.log_ec50(curves[places]))


def _paper(prior: Prior, wells: Wells) -> Array:
    single = prior.moment_matched().mixture
    modes, covariances = laplace(wells, single.means, np.linalg.inv(single.covariances))
    return published.delta_method(prior, modes, covariances)
