import subprocess
import sys

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

from workbench import networks
from workbench.networks import NetworkWGMA, bank
from workbench.networks.subset import Subset

NOISE, PRIOR_SD, INPUTS = 0.5, 2.0, 40


class LinearHead:
    """Linear regression on fixed features, whose posterior is a known Gaussian."""

    def __init__(self, correlation=0.0):
        rng = np.random.default_rng(0)
        orthogonal = np.linalg.qr(rng.normal(size=(200, INPUTS)))[0]
        shared = np.linalg.cholesky((1 - correlation) * np.eye(INPUTS) + correlation)
        self.features = orthogonal @ shared.T * np.geomspace(0.3, 30, INPUTS)
        self.targets = self.features @ rng.normal(size=INPUTS) + NOISE * rng.normal(size=200)
        self.curvature = self.features.T @ self.features / NOISE**2
        self.precision = self.curvature + np.eye(INPUTS) / PRIOR_SD**2
        self.covariance = np.linalg.inv(self.precision)
        self.mean = self.covariance @ self.features.T @ self.targets / NOISE**2
        marginal = PRIOR_SD**2 * self.features @ self.features.T + NOISE**2 * np.eye(200)
        self.log_evidence = stats.multivariate_normal(cov=marginal).logpdf(self.targets)
        self.parameters = {"body": np.ones(3), "head": self.mean[None].copy()}
        self.scale = networks.curvature_scale(np.diag(self.curvature)[None], PRIOR_SD)

    def log_posterior(self, network):
        weights, normal = network["head"][0], jax.scipy.stats.norm.logpdf
        fit = normal(self.targets, self.features @ weights, NOISE)
        return fit.sum() + normal(weights, 0, PRIOR_SD).sum()

    def run(self, sampler=None, **options):
        options = {"subset": "head", "scale": self.scale, "seed": 0} | options
        return (sampler or NetworkWGMA()).run(self.parameters, self.log_posterior, **options)


LINEAR, CORRELATED = LinearHead(), LinearHead(0.5)


def heads(ensemble, count=4000):
    return np.asarray(ensemble.map(lambda network: network["head"][0], count, batch_size=500))


def standard_normal(vector):
    return -0.5 * jnp.sum(vector**2)


@pytest.mark.parametrize("error", [1.0, 0.6, 5.0])
def test_it_recovers_the_exact_posterior_of_a_linear_head_from_a_scale_that_is_off(error):
    ensemble = LINEAR.run(NetworkWGMA(components=32), scale=error * LINEAR.scale)
    draws, sds = heads(ensemble), np.sqrt(np.diag(LINEAR.covariance))
    assert np.abs(draws.mean(0) - LINEAR.mean).max() < 1e-3
    assert draws.std(0) / sds == pytest.approx(1, abs=0.1)
    assert np.mean(draws.std(0) / sds) == pytest.approx(1, abs=0.03)
    assert ensemble.log_evidence_bound == pytest.approx(LINEAR.log_evidence, abs=0.3)
    assert ensemble.ess > 0.75 * 16  # one exact component would give all its 16 draws
    assert not ensemble.warnings
    assert np.mean(heads(ensemble.equally_weighted()).std(0) / sds) != pytest.approx(1, abs=0.1)


def test_on_correlated_features_it_finds_the_best_diagonal_gaussian():
    ensemble = CORRELATED.run(NetworkWGMA(components=32, draws_per_component=200))
    precisions = np.diag(CORRELATED.precision)
    divergence = (np.log(precisions).sum() - np.linalg.slogdet(CORRELATED.precision)[1]) / 2
    assert np.mean(heads(ensemble).std(0) * precisions**0.5) == pytest.approx(1, abs=0.06)
    assert ensemble.log_evidence_bound == pytest.approx(CORRELATED.log_evidence - divergence, abs=2)


def test_the_laplace_approximation_of_a_linear_head_is_exact():
    laplace = networks.LastLayerLaplace.fit(
        CORRELATED.parameters, CORRELATED.features, NOISE**-2, prior_sd=9.0, seed=0
    ).with_prior(PRIOR_SD)
    white = (heads(laplace, 20_000) - CORRELATED.mean) @ np.linalg.cholesky(CORRELATED.precision)
    assert np.cov(white.T) == pytest.approx(np.eye(INPUTS), abs=0.06)
    assert laplace.mean()["head"][0] == pytest.approx(CORRELATED.mean, rel=1e-6)


def test_the_laplace_approximation_takes_a_bias_and_several_outputs():
    features = np.random.default_rng(0).normal(2, 1, (30, 3))
    curvature = np.array([[2.0, 1.0], [1.0, 3.0]])
    layer = {"head": {"bias": np.zeros(2), "weight": np.zeros((2, 3))}}
    laplace = networks.LastLayerLaplace.fit(layer, features, curvature, prior_sd=1.0, seed=0)
    drawn = laplace.map(lambda network: network["head"], 20_000, batch_size=1000)
    joined = np.concatenate([drawn["weight"], drawn["bias"][..., None]], axis=2).reshape(-1, 8)
    rows = np.column_stack([features, np.ones(30)])
    precision = np.kron(curvature, rows.T @ rows) + np.eye(8)
    assert np.cov((joined @ np.linalg.cholesky(precision)).T) == pytest.approx(np.eye(8), abs=0.06)
    with pytest.raises(ValueError, match=r"shape \(examples, 3\)"):
        networks.LastLayerLaplace.fit(layer, features.T, curvature, prior_sd=1.0)
    for wrong in (-4.0, -curvature, np.triu(curvature)):
        with pytest.raises(ValueError, match="output_curvature must be"):
            networks.LastLayerLaplace.fit(layer, features, wrong, prior_sd=1.0)


def test_without_a_scale_it_measures_one_for_each_array():
    sds = {"narrow": 1e-3, "wide": 30.0}

    def log_posterior(network):
        return sum(standard_normal(network[name] / sd) for name, sd in sds.items())

    parameters = {"narrow": np.zeros(500), "wide": np.zeros(300), "steps": np.arange(3)}
    ensemble = NetworkWGMA().run(parameters, log_posterior, seed=0)
    drawn = ensemble.map(lambda network: network, 50)
    assert {name: drawn[name].std() for name in sds} == pytest.approx(sds, rel=0.15)
    assert (drawn["steps"] == np.arange(3)).all()
    assert ensemble.n_evaluations == 1 + 2 * 20 + 16 * 16
    with pytest.raises(ValueError, match=r"does not fall as \['idle'\] moves"):
        NetworkWGMA().run(parameters | {"idle": np.zeros(4)}, log_posterior, seed=0)


def test_the_fisher_diagonal_is_the_sum_of_squared_gradients():
    def log_likelihood(network, example):
        features, target = example
        return -0.5 * (target - features @ network["head"][0]) ** 2

    examples = (LINEAR.features, LINEAR.targets)
    found = networks.fisher_diagonal(LINEAR.parameters, log_likelihood, examples, subset="head")
    residuals = LINEAR.targets - LINEAR.features @ LINEAR.mean
    assert found["head"][0] == pytest.approx(residuals**2 @ LINEAR.features**2, rel=1e-3)
    assert LINEAR.run(scale=networks.curvature_scale(found, PRIOR_SD)).dimension == INPUTS
    with pytest.raises(ValueError, match=r"numbers of rows are \[64, 200\]"):
        networks.fisher_diagonal(
            LINEAR.parameters, log_likelihood, (LINEAR.features[:64], LINEAR.targets)
        )


@pytest.mark.parametrize(("jitter", "held"), [(0.0, 10**6), (0.4, 10**6), (0.4, 15)])
def test_the_scored_bank_matches_one_that_is_held_whole(jitter, held, monkeypatch):
    monkeypatch.setattr(bank, "_VALUES_HELD", held)
    trained, scale, widths = jnp.arange(6.0), jnp.linspace(1, 2, 6), jnp.array([0.5, 1, 1, 1.5, 2])
    part = Subset.of(trained, "all")
    components = bank.NetworkComponents(part, scale, widths, jax.random.key(3), jitter, True)
    scored = bank.score(components, standard_normal, 4, False)
    draws = np.array([[components(jnp.array([i, j])) for j in range(4)] for i in range(5)])
    densities = stats.norm(draws.mean(1), np.outer(widths, scale)).logpdf(draws[:, :, None]).sum(-1)
    own = np.einsum("imi->im", densities)
    assert scored.log_target == pytest.approx(-0.5 * (draws**2).sum(-1), rel=1e-5)
    assert scored.log_ratios == pytest.approx(densities - own[..., None], abs=1e-3)
    assert components.log_peaks()[:, None] - scored.squared_noise / 2 == pytest.approx(own, 1e-5)


def test_separate_components_get_the_weights_of_their_exact_divergences():
    sampler = NetworkWGMA(components=6, draws_per_component=400, widths=0.01, jitter=0.02)
    ensemble = sampler.run(np.zeros(2000), standard_normal, scale=1.0, seed=0)
    centres = ensemble.equally_weighted().map(lambda x: x, 12).reshape(6, 2, -1).mean(1)
    exact = softmax(-0.5 * np.sum(np.square(centres), axis=1))
    assert np.sort(ensemble.weights) == pytest.approx(np.sort(exact), abs=5e-4)
    assert np.ptp(exact) > 2e-3


def test_weights_that_follow_the_noise_of_the_bank_are_called_out():
    settings = {"components": 50, "widths": 1.0, "jitter": 1.0, "standardise": True}

    def run(**changes):
        sampler = NetworkWGMA(**settings, **changes)
        return sampler.run(np.zeros(5000), standard_normal, scale=0.01, seed=0)

    noisy, exact = run(exact_entropy=False), run()
    assert noisy.history["weight_entropy"][-1] < 1.5 < 3 < exact.history["weight_entropy"][-1]
    assert "may follow the bank's noise" in noisy.warnings[0]
    assert not exact.warnings


def test_the_papers_preset_keeps_weights_on_the_simplex():
    ensemble = LINEAR.run(NetworkWGMA(preset="paper", components=20), scale=0.001**0.5)
    path = ensemble.history["weights"]
    assert path.shape == (200, 20)
    assert path.min() >= 0
    assert path.sum(1) == pytest.approx(1)
    assert np.isfinite([*ensemble.history["objective"], ensemble.log_evidence_bound]).all()


@pytest.mark.parametrize(("error", "word"), [(100, "narrowest"), (0.01, "widest")])
def test_a_best_width_beyond_the_ladder_is_called_out(error, word):
    assert word in LINEAR.run(scale=error * LINEAR.scale).warnings[0]


def test_components_that_reach_zero_density_get_no_weight():
    def boxed(vector):
        return jnp.where(jnp.abs(vector).max() < 1, 0.0, jnp.nan)

    ensemble = NetworkWGMA().run(np.zeros(10), boxed, scale=0.5, seed=0)
    assert ensemble.weights[-1] == 0
    assert "NaN or infinite" in ensemble.warnings[0]
    with pytest.raises(ValueError, match="smaller `scale`"):
        NetworkWGMA().run(np.zeros(10), boxed, scale=50.0, seed=0)


class Stack(eqx.Module):
    blocks: list
    head: eqx.nn.Linear


@pytest.mark.parametrize(
    ("subset", "moved"),
    [
        ("all", [1, 1, 1, 1, 1, 1]),
        ("head", [0, 0, 0, 0, 1, 1]),
        ("last_block", [0, 0, 1, 1, 0, 0]),
        (lambda network: (network.blocks[0].bias, network.head), [0, 1, 0, 0, 1, 1]),
    ],
)
def test_only_the_subset_moves(subset, moved):
    first, second, last = (eqx.nn.Linear(2, 2, key=jax.random.key(k)) for k in range(3))
    network = Stack([first, eqx.nn.Sequential([second, eqx.nn.Lambda(jnp.tanh)])], last)
    sampler = NetworkWGMA(components=1, widths=1.0, draws_per_component=2, iterations=1)
    ensemble = sampler.run(network, lambda each: each.head.bias[0], subset=subset, scale=1, seed=0)
    (member,) = ensemble.members(1)
    before, after = (jax.tree.leaves(eqx.filter(each, eqx.is_array)) for each in (network, member))
    assert [bool((a != b).any()) for a, b in zip(before, after, strict=True)] == moved


def test_scales_are_matched_to_arrays_by_path_and_not_by_order():
    layer = eqx.nn.Linear(1, 1, key=jax.random.key(0))  # its weight comes before its bias
    network = {"body": np.zeros(1), "head": layer, "name": "line"}
    whole = {"body": 3.0, "head": {"bias": 2.0, "weight": 1.0}}
    for subset, scale, expected in [
        ("head", whole["head"], [1, 2]),
        ("head", whole, [1, 2]),
        (lambda net: (net["head"].bias, net["body"]), (2.0, 3.0), [3, 2]),
    ]:
        assert Subset.of(network, subset).flatten("scale", scale).tolist() == expected
    with pytest.raises(ValueError, match=r"at \['head/weight', 'head/bias'\], but .* \['bias'\]"):
        Subset.of(network, "head").flatten("scale", {"bias": 2.0})


@pytest.mark.parametrize("seed", range(8))
def test_one_pair_of_draws_scores_a_one_dimensional_gaussian_exactly(seed):
    sampler = NetworkWGMA(components=1, widths=1.0, draws_per_component=2, iterations=1)
    ensemble = sampler.run(np.zeros(1), standard_normal, scale=1.0, seed=seed)
    assert ensemble.log_evidence_bound == pytest.approx(np.log(2 * np.pi) / 2, abs=1e-5)


def test_a_log_posterior_lost_in_rounding_is_called_out():
    sampler = NetworkWGMA(components=1, widths=1.0, draws_per_component=2, iterations=1)
    ensemble = sampler.run(np.zeros(1), lambda x: standard_normal(x) - 1e8, scale=1.0, seed=0)
    assert "rounds it in steps of 8" in ensemble.warnings[0]


def test_the_callers_arrays_and_the_ensemble_never_change_each_other():
    linear = LinearHead()
    ensemble = linear.run()
    drawn = ensemble.map(lambda network: network, 5)
    assert (linear.parameters["head"] == linear.mean).all()
    for array in linear.parameters.values():
        array += 1
    assert eqx.tree_equal(ensemble.map(lambda network: network, 5), drawn)


def test_members_map_average_and_mean_agree_and_follow_the_seed():
    ensemble = LINEAR.run(NetworkWGMA(jitter=0.1)).equally_weighted()
    stacked = heads(ensemble, 32)
    assert np.array([m["head"][0] for m in ensemble.members(32)]) == pytest.approx(
        stacked, abs=1e-5
    )
    average = np.asarray(ensemble.average(lambda network: network["head"][0], 32))
    assert average == pytest.approx(stacked.mean(0), abs=1e-5)
    assert ensemble.mean()["head"][0] == pytest.approx(average, abs=1e-5)
    unseeded = LINEAR.run(seed=None)
    assert (heads(LINEAR.run(seed=unseeded.settings["seed"]), 3) == heads(unseeded, 3)).all()
    assert (heads(LINEAR.run(seed=1), 3) != heads(LINEAR.run(seed=2), 3)).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"subset": "tail"}, "subset must be one of"),
        ({"subset": "last_block"}, "no attribute or key 'blocks'"),
        ({"parameters": {"head": np.arange(3)}}, "nothing to sample"),
        ({"parameters": {"head": np.array([np.nan])}}, "Did training diverge"),
        ({"scale": np.ones(4)}, r"shapes are \[\(3,\)\], but its shapes are \[\(4,\)\]"),
        ({"scale": -1.0}, "finite and above 0"),
        ({"log_posterior": lambda network: network["head"]}, "Sum over the examples"),
        ({"log_posterior": lambda network: jnp.log(network["head"][0])}, "-inf at the trained"),
        ({"log_posterior": lambda network: np.asarray(network["head"]).sum()}, "jax.numpy"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    good = {"parameters": {"head": np.zeros(3)}, "log_posterior": lambda n: n["head"].sum()}
    with pytest.raises((ValueError, TypeError), match=message):
        NetworkWGMA().run(**good | change)


@pytest.mark.parametrize(
    "settings",
    [{"widths": (2, 1)}, {"widths": 0}, {"draws_per_component": 3}, {"jitter": -1}, {"mixing": 2}],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        NetworkWGMA(**settings)


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_a_missing_extra_names_the_install_command():
    run = python("import sys; sys.modules['equinox'] = None; import workbench.networks")
    assert "pip install" in run.stderr
    assert "[networks]" in run.stderr


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_the_papers_bank_of_38_gigabytes_fits_in_two():
    run = python(
        "import jax.numpy as jnp, pathlib\n"
        "from workbench.networks import NetworkWGMA\n"
        "sampler = NetworkWGMA(preset='paper', draws_per_component=30)\n"
        "head = jnp.zeros((4096, 384))\n"
        "fit = sampler.run(head, lambda x: -jnp.sum(x**2) / 0.005, scale=0.001**0.5, seed=0)\n"
        "variance = fit.average(lambda x: jnp.mean(x**2), 128)\n"
        "status = pathlib.Path('/proc/self/status').read_text()\n"
        "print(fit.n_evaluations, variance, status.split('VmHWM:')[1].split()[0])"
    )
    assert run.returncode == 0, run.stderr
    evaluations, variance, kilobytes = map(float, run.stdout.split())
    print(f"peak memory: {kilobytes * 1024 / 1e9:.2f} GB")
    assert evaluations == 6001
    assert variance == pytest.approx(0.001, rel=0.01)
    assert kilobytes * 1024 < 2e9


def test_a_wild_widest_component_does_not_make_the_weights_look_like_noise():
    def steep(network):
        squares = jnp.sum(network["head"] ** 2)
        return -squares / 2 - 1e-8 * jnp.sum(network["head"] ** 8)

    ladder = NetworkWGMA(components=19, draws_per_component=4, widths=(1 / 16, 32))
    ensemble = ladder.run({"head": jnp.zeros(50)}, steep, scale=1.0, seed=0)
    assert ensemble.widths[ensemble.weights.argmax()] == pytest.approx(1, rel=0.01)
    assert ensemble.warnings == ()
