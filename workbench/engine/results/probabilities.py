"""The posterior probability of each value of a category or an integer."""

from typing import TYPE_CHECKING

import numpy as np

from workbench.engine.results.chains import errors_of_means
from workbench.engine.results.moments import ess_share
from workbench.engine.results.quantities import FEW_VALUES, Quantity, option_keys

if TYPE_CHECKING:
    import pandas as pd

    from workbench.engine.results.result import Result

NEGLIGIBLE = 1e-3

_MOST_IN_A_TAIL = 0.005


def probabilities(result: "Result", quantity: Quantity) -> "pd.DataFrame | None":
    """A row for each option, or for each sampled value of an integer that has few likely ones."""
    import pandas as pd

    if not quantity.variable.discrete:
        return None
    weights = result.weights
    if quantity.categorical:
        keys, codes = list(option_keys(quantity.variable)), quantity.values.astype(int)
    else:
        values, codes = np.unique(quantity.values.astype(np.int64), return_inverse=True)
        keys = values.tolist()
    masses = np.bincount(codes, weights, len(keys))
    if not quantity.categorical and np.sort(masses)[:-FEW_VALUES].sum() > _MOST_IN_A_TAIL:
        return None
    if result.chains is None:
        inside = np.bincount(codes, weights**2, len(keys))
        variances = inside * (1 - masses) ** 2 + (inside.sum() - inside) * masses**2
        errors = np.sqrt(variances / ess_share(result))
    else:
        errors = errors_of_means(
            1.0 * (codes.reshape(*result.chains.shape[:2], 1) == np.arange(len(keys)))
        )
    index = pd.Index(keys, name=quantity.name)
    return pd.DataFrame({"probability": masses, "mc error": errors}, index)


def probability_text(probability: float) -> str:
    """A probability as text, never rounded so that an uncertain outcome looks certain."""
    if 0 < probability < 0.001:
        return "< 0.001"
    return "> 0.999" if 0.999 < probability < 1 - 1e-12 else f"{probability:.3f}"
