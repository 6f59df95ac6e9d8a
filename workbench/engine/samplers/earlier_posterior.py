"""Check a result whose prior is an earlier run's mixture against what that run measured."""

import math
from dataclasses import dataclass, replace

import numpy as np

from workbench._typing import Array
from workbench.engine.coordinates import Identity
from workbench.engine.mixture import Mixture
from workbench.engine.mixture.accuracy import REMEDY, accuracy_at, evidence_error, prior_faults
from workbench.engine.mixture.posterior import CorrectedMixture
from workbench.engine.mixture.priors import Earlier, earlier_posteriors
from workbench.engine.mixture.survey import UNEXPLAINED, ThinnedEvaluations, split
from workbench.engine.results import Result
from workbench.engine.samplers.plan import Batch, Plan
from workbench.engine.samplers.search.trial_points import promising
from workbench.engine.target import Target
from workbench.engine.variables import describe_point

_DRAWS, _BEST_PROBES, _RANDOM_PROBES, _BLIND_PROBES, _BLIND_WIDTH = 1000, 64, 64, 512, 10.0
# What a run leaves out of its mixture is too light to matter unless the new data favour it so much.
_LOG_LEAST_GAIN, _LOG_NOTABLE_HEIGHT = np.log(10), np.log(3e-3)
# A search follows no mode under 1e-6 of the mass, and a mixture holds none under 2e-4.
_LOG_GAIN_BEYOND_SEARCH, _LOG_GAIN_BEYOND_MIXTURE = np.log(0.01 / 1e-6), np.log(0.01 / 2e-4)


@dataclass(frozen=True)
class _Probes:
    """Places where the earlier posterior may have mass that draws from the prior would not meet.

    Attributes
    ----------
    excess
        The true log density less the prior's, or NaN where the earlier run never evaluated it.
    """

    x: Array
    u: Array
    excess: Array


def earlier_posterior_faults(target: Target, result: Result) -> Plan[list[str]]:
    """Check the result against each earlier posterior, and update its mixture's survey."""
    faults: list[str] = []
    for factor in earlier_posteriors(target.prior):
        faults += yield from _faults(target, result, factor)
    return faults


def with_error_of_prior(target: Target, result: Result) -> Result:
    """The error of the log evidence, widened by that of each earlier posterior in the prior."""
    errors, draws = [], result.points[result.weighting.draw_indices[:_DRAWS]]
    for factor in earlier_posteriors(target.prior):
        if (earlier := factor.posterior).survey is not None:
            u = factor.inner_points(draws)
            accuracy = accuracy_at(earlier, draws[:, factor.columns], u)
            errors.append(evidence_error(earlier, u, accuracy))
    if not errors or result.log_evidence_error is None:
        return result
    return replace(result, log_evidence_error=math.hypot(result.log_evidence_error, *errors))


def _faults(target: Target, result: Result, factor: Earlier) -> Plan[list[str]]:
    earlier, columns = factor.posterior, factor.columns
    posterior, rng = result.corrected(), np.random.default_rng(0)
    rows = rng.permutation(posterior.weighting.draw_indices)[:_DRAWS]
    draws = posterior.points[rows]
    u = factor.inner_points(draws)
    if faults := prior_faults(earlier, draws[:, columns], u):
        return faults
    if posterior.log_likelihood is None:
        return []
    probes = _probes(earlier, rng)
    x = draws[rng.integers(len(draws), size=len(probes.x))]
    x[:, columns] = probes.x
    values, inside = np.full(len(x), -np.inf), target.prior.contains(x)
    if inside.any():
        values[inside] = (yield Batch(x[inside])).log_likelihood
    with np.errstate(all="ignore"):
        if result.mixture is not None:
            _hand_on(target, result.mixture, factor, x, values, probes.excess)
        usual = posterior.log_likelihood[rows]
        heights = values + earlier.log_density(probes.u) + probes.excess
        heights -= np.nanmedian(usual + earlier.log_density(u))
        heavy = (heights > _LOG_NOTABLE_HEIGHT) & (values > np.median(usual) + _LOG_LEAST_GAIN)
        drawn = heavy & (probes.excess == 0)
        if drawn.any():
            heavy[drawn] = ~_covered(target, posterior, x[drawn], values[drawn])
        limits = np.where(np.isnan(heights), _LOG_GAIN_BEYOND_MIXTURE, _LOG_GAIN_BEYOND_SEARCH)
        # Data that agree with the earlier ones still fit best about d / 2 nats higher elsewhere.
        gains = values - usual.max()
        favoured = (gains > limits + u.shape[1] / 2) & (probes.excess != 0)
    if heavy.any():
        where = describe_point(target.prior.variables, x[heavy][heights[heavy].argmax()])
        return [
            f"The two data sets together favour a region that these draws miss, around {where}. "
            f"The mixture given as the prior has too little mass there. {REMEDY}"
        ]
    if favoured.any():
        where = describe_point(target.prior.variables, x[favoured][gains[favoured].argmax()])
        return [
            f"The log-likelihood is {gains[favoured].max():,.0f} higher at {where} than at any of "
            "these draws. The earlier run did not map that region, so the mixture given as the "
            f"prior may lack a mode that now matters. {REMEDY}"
        ]
    return []


@np.errstate(all="ignore")
def _probes(earlier: CorrectedMixture, rng: np.random.Generator) -> _Probes:
    survey, own, dimension = earlier.survey, earlier.gaussians, earlier.gaussians.dimension
    assert survey is not None
    rows = np.flatnonzero(earlier.residuals > UNEXPLAINED)
    points = earlier.whitened(earlier.u[rows])
    best = promising(points, survey.log_density[rows], _BEST_PROBES, np.ones(dimension))
    rows = np.union1d(rows[best], rng.permutation(rows)[:_RANDOM_PROBES])
    blind = np.empty((0, dimension))
    if not survey.explored:
        z = rng.standard_normal((_BLIND_PROBES, dimension))
        blind = earlier.inner.from_user(z)
        if isinstance(earlier.outer, Identity):
            typical = own.draw(_BLIND_PROBES, rng)
            blind = typical.mean(0) + typical.std(0) * z * rng.uniform(1, _BLIND_WIDTH, (len(z), 1))
    extra = np.concatenate([earlier.landmarks, blind])
    unknown = np.arange(len(extra)) >= len(earlier.landmarks)
    x = np.concatenate([survey.points[rows], earlier.coordinates.to_user(extra)])
    excess = np.append(earlier.residuals[rows], np.where(unknown, np.nan, 0.0))
    low, high = earlier.origin.limits.T
    inside = (((x > low) & (x < high)) | (low == high)).all(1)
    return _Probes(x[inside], np.concatenate([earlier.u[rows], extra])[inside], excess[inside])


def _covered(target: Target, result: Result, x: Array, log_likelihood: Array) -> Array:
    """Whether the new run drew there, which a warm start or a sampler with no search may not."""
    if result.mixture is None or result.log_evidence is None:
        return np.zeros(len(x), bool)
    log_density = log_likelihood + target.prior.log_density(x) - result.log_evidence
    return log_density < result.mixture.logpdf(x) + 2 * UNEXPLAINED


def _hand_on(
    target: Target,
    mixture: Mixture,
    factor: Earlier,
    x: Array,
    log_likelihood: Array,
    excess: Array,
) -> None:
    """Add the probes to the new mixture's survey, and the prior's errors to its other points."""
    earlier, origin, outer = factor.posterior, mixture.origin, split(mixture.coordinates)[1]
    assert origin is not None and earlier.survey is not None
    survey = mixture.survey or origin.sample_survey(mixture.coordinates)
    if survey is None or origin.log_evidence is None:
        return
    if outer == target.coordinates:
        u = factor.density.to_inner(survey.z[:, factor.axes])[0]
    else:
        u = factor.inner_points(survey.points)
    accuracy = accuracy_at(earlier, survey.points[:, factor.columns], u)
    errors = np.hypot(survey.errors, np.where(accuracy.forbidden, np.inf, accuracy.errors))
    exact = (excess >= 0) & (log_likelihood > -np.inf)
    x, z = x[exact], outer.from_user(x[exact])
    log_prior = target.prior.log_density(x) + excess[exact] + outer.log_jacobian(z)
    log_density = log_likelihood[exact] + log_prior - origin.log_evidence
    probed = ThinnedEvaluations.of(x, z, log_likelihood[exact], log_density)
    joined = ThinnedEvaluations.join([probed, replace(survey, errors=errors)])
    mixture.survey = replace(joined, explored=survey.explored and earlier.survey.explored)
