"""A weighted sample with every kind of parameter, made without a sampler.

Under its weights: gain ~ N((1, 2, 3), 1), a ~ N(the law's index, 0.5²), k ~ Binomial(4, 0.3), the
law has the probabilities LAW, and c is fixed at 2.5.
"""

import numpy as np
from scipy import stats

import workbench as wb
from workbench.engine.samplers.assembly import weighting
from workbench.engine.variables import Variable

LAW = {"linear": 0.2, "power": 0.7, "flat": 0.1}
K = stats.binom(4, 0.3)


def mixed_result(n=8000, options=tuple(LAW), seed=0, **fields):
    rng = np.random.default_rng(seed)
    law, k = rng.integers(3, size=n), rng.integers(5, size=n)
    gain, a = rng.normal([0.5, 2, 3], 1, (n, 3)), rng.normal(law, 0.5)
    log_weights = 0.5 * gain[:, 0] + K.logpmf(k) + np.log(list(LAW.values()))[law]
    variables = (
        Variable("gain", (3,)),
        Variable("a"),
        Variable("k", discrete=True),
        Variable("law", discrete=True, options=options),
        Variable("c"),
    )
    return wb.Result(
        names=tuple(name for variable in variables for name in variable.columns),
        variables=variables,
        points=np.column_stack([gain, a, k, law, np.full(n, 2.5)]),
        weighting=weighting(log_weights, n, seed, []),
        limits=np.array([*[(-np.inf, np.inf)] * 4, (-0.5, 4.5), (-0.5, 2.5), (2.5, 2.5)]),
        **fields,
    )


def result_of(columns, log_weights=None, **fields):
    points = np.column_stack(list(columns.values()))
    log_weights = np.zeros(len(points)) if log_weights is None else log_weights
    fields.setdefault("limits", np.tile([-np.inf, np.inf], (len(columns), 1)))
    own = weighting(log_weights, len(points), 0, [])
    return wb.Result(names=tuple(columns), points=points, weighting=own, **fields)
