"""Checks of the pooled draws and of the search. Each message names its cause and the next step."""

from workbench.engine.results import verdict
from workbench.engine.samplers.automatic.pooling import Pool

_MAX_DRIFT, _DRIFT_SDS = 0.02, 3.5
_REMEDY = (
    "Allow more evaluations, or reparameterise: a hierarchical model is easier in its non-centred "
    "form, and a long curved ridge in coordinates that straighten it."
)

UNSETTLED_SEARCH = (
    "The search was still finding new modes with real mass when it reached its budget, so others "
    "may be missing. Raise search=, narrow the prior, break any symmetry (see wb.Ordered), or pass "
    "likely places as start=."
)


def weight_faults(pool: Pool) -> list[str]:
    """What the importance weights reveal."""
    if not pool.ess:
        return [
            "Every recent draw had zero density. Narrow the prior to where the density is positive."
        ]
    if faults := verdict.importance_faults(pool.importance, _REMEDY):
        return faults
    drift, error = pool.drift()
    if abs(drift) > max(_MAX_DRIFT, _DRIFT_SDS * error):
        return [
            f"The log evidence still drifts, by {drift:+.3f} ± {error:.3f} between the earlier and "
            f"the later draws. {_REMEDY}"
        ]
    return []


def audit_faults(escaped: float) -> list[str]:
    """The audit's fault. `escaped` is the share of the chains that left the fit, or 0 on a pass."""
    if not escaped:
        return []
    return [
        f"Of the Markov chains started at the draws, {escaped:.1%} moved to regions that the "
        f"mixture misses. {_REMEDY}"
    ]
