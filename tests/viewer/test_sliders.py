"""The quick weights behind the sliders must be those of `Result.reweighted`."""

import numpy as np
import pytest
from scipy import stats

import workbench as wb
from workbench.engine.coordinates import build_prior
from workbench.engine.results.kept_prior import KeptPrior
from workbench.engine.samplers.assembly import weighting
from workbench.viewer.sample import ViewedSample

PRIORS = {
    "normal": stats.norm(1, 2),
    "uniform": stats.uniform(-1, 4),
    "half": stats.halfnorm(0, 2),
    "cut": stats.truncnorm(-1, 2, 0.5, 1),
    "lognormal": stats.lognorm(0.7, scale=2),
    "loguniform": stats.loguniform(0.01, 100),
    "gamma": stats.gamma(2.5),
    "beta": stats.beta(2, 3),
    "newer": stats.truncate(stats.Normal(), lb=0),
    "angle": stats.uniform(0, 360),
    "direction": stats.vonmises(1.5, 1),
    "vector": stats.norm(np.zeros(2), 1),
    "count": stats.poisson(3),
    "index": stats.randint(0, 8),
    "hits": stats.betabinom(6, 2, 2),
    "law": wb.Choice(["linear", "power", "flat"], [1, 2, 1]),
}


def from_its_prior(prior, n=3000):
    """The likelihood is one, so the evidence under any prior within this one is one."""
    rng = np.random.default_rng(0)
    points = prior.coordinates.to_user(prior.spread(rng.standard_normal((n, prior.dimension)), rng))
    return wb.Result(
        names=prior.names,
        variables=prior.variables,
        points=points,
        weighting=weighting(np.zeros(n), n, 0, []),
        limits=prior.coordinates.limits(),
        periodic=tuple(np.array(prior.names)[prior.periodic].tolist()),
        log_likelihood=np.zeros(n),
        log_prior=prior.log_density(points),
        log_evidence=0.0,
        log_evidence_error=0.0,
        ess=float(n),
        mode_labels=np.zeros(n, int),
        kept_prior=KeptPrior(prior),
    )


@pytest.mark.parametrize("name", PRIORS)
def test_every_slider_agrees_with_reweighted_and_with_its_code(name):
    periodic = [name] if name == "angle" else None
    given = {"other": stats.norm(), name: PRIORS[name]}
    result = from_its_prior(build_prior(given, None, None, None, periodic))
    sample, column, tried = ViewedSample("", result), result.names[-1], 0
    adjustable = sample.adjustable(column)
    assert adjustable.distribution({}) is None
    for form_name, form in adjustable.forms.items():
        for key, knob in form.knobs.items():
            index = knob.stops.index(knob.value)
            share = {"low": 0.4, "high": 0.6}.get(key, index / len(knob.stops) - 0.05)
            settings = {"form": form_name, key: knob.stops[int(share * len(knob.stops))]}
            new = adjustable.distribution(settings)
            quick = sample.under({column: new})
            written = eval(new.code(), {"np": np, "stats": stats, "wb": wb})
            for whole in (result.reweighted({column: each}) for each in (new.build(), written)):
                assert whole.weights == pytest.approx(quick.weights[quick.weights > 0], abs=1e-9)
                for number in ("log_evidence", "log_evidence_error", "ess"):
                    assert getattr(quick, number) == pytest.approx(
                        getattr(whole, number), 1e-6, 1e-9
                    )
            if whole.reliable:
                assert abs(quick.log_evidence) < 4 * quick.log_evidence_error + 1e-9
            tried += 1
    assert tried


@pytest.mark.parametrize("name", [name for name in PRIORS if name != "newer"])
def test_the_sliders_start_at_the_prior_that_was_sampled(name):
    result = from_its_prior(build_prior({name: PRIORS[name]}, None, None, None, None), 300)
    sample, column = ViewedSample("", result), result.names[0]
    form = sample.adjustable(column).forms["as sampled"]
    same = sample.under({column: form.make(form.defaults)})
    assert same.log_weights == pytest.approx(result.log_weights, abs=1e-8)
    assert same.log_evidence == pytest.approx(0, abs=1e-8)


def test_bounds_become_a_normalised_prior():
    result = from_its_prior(build_prior(None, [(0, 4), (0, 5)], None, ["a", "b"], None))
    explorer = result.explore(priors={"a": {"high": 2}}).wait()
    quick = explorer.scene.sample.under(explorer.scene.prior)
    assert quick.log_evidence == pytest.approx(explorer.posterior.log_evidence, abs=1e-9)
    assert abs(quick.log_evidence + np.log(4)) < 4 * quick.log_evidence_error


def test_a_joint_prior_says_that_it_has_no_sliders():
    prior = build_prior({"shares": stats.dirichlet([1, 2, 3])}, None, None, None, None)
    explorer = from_its_prior(prior).explore().wait()
    assert any("no sliders" in str(getattr(each, "object", "")) for each in explorer.view.prior)
    assert "✓" in explorer.view.verdict.html
