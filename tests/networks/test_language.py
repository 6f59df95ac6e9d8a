"""One tiny model serves every test, and few shapes of batch, since JAX compiles for each."""

from dataclasses import replace

import equinox as eqx
import jax
import numpy as np
import pytest
from scipy import stats
from scipy.special import log_softmax, softmax

from workbench.errors import DataError
from workbench.metrics import Predictions
from workbench.networks import NetworkWGMA, language
from workbench.networks.language import Committee, Decoding, Examples, Recipe, generate
from workbench.networks.language.posterior import HeadPosterior, softmax_curvature

pytestmark = pytest.mark.xdist_group("networks.language")

RECIPE = Recipe(
    vocabulary_size=300, context=8, layers=2, heads=2, width=16, steps=150, learning_rate=0.02
)
SPLIT = language.split_lines(language.TOY_LINES)[0]
TRAINING, PROMPT = SPLIT.training[:90], "she sells"
CHANCES = np.array([0.1, 0.4, 0.3, 0.2])


@pytest.fixture(scope="module", autouse=True)
def cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WORKBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield language.cache_folder()


@pytest.fixture(scope="module", autouse=True)
def quick_compiling():
    """These programs take far longer to optimise than to run."""
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.fixture(scope="module")
def model(cache):
    return language.train(TRAINING, RECIPE, cache=cache)


@pytest.fixture(scope="module")
def examples(model):
    return model.examples(SPLIT.validation)


@pytest.fixture(scope="module")
def trained_values(model):
    return [np.array(leaf) for leaf in jax.tree.leaves(model.network)]


@pytest.fixture(scope="module")
def rivals(model, trained_values):
    split = SPLIT._replace(training=TRAINING, test=None)  # any use of the test part would fail
    paper = NetworkWGMA(preset="paper", components=13, draws_per_component=4, iterations=10)
    return language.fit_rivals(model, split, paper=paper, members=4, scoring_tokens=64)


@eqx.filter_jit
def logits(network, window):
    return network(window[None])[0]


def plain_logs(network, tokens):
    """For each token but the first, from the whole network and the window that it is due."""
    rows = []
    for place in range(len(tokens) - 1):
        start = max(place // 4 * 4 - 4, 0)
        seen = tokens[start : place + 1]
        rows.append(np.asarray(logits(network, np.pad(seen, (0, 8 - len(seen)))))[len(seen) - 1])
    return log_softmax(np.array(rows, float), axis=1)


def test_training_learns_the_text_once_for_each_seed(model, cache):
    assert Committee(model.network).nll(model.examples(TRAINING)) < 1 < 5 < model.losses[0]
    again = language.train(TRAINING, RECIPE, cache=cache)
    assert again.seconds == model.seconds
    assert all(map(np.array_equal, *map(jax.tree.leaves, (again.network, model.network))))
    assert language.train(TRAINING, RECIPE, seed=1, cache=cache).losses[0] != model.losses[0]
    assert len(list(cache.iterdir())) == 2


def test_the_recipe_counts_the_networks_parameters(model):
    count = sum(leaf.size for leaf in jax.tree.leaves(model.network)) - model.head.size
    assert RECIPE.replace(vocabulary_size=len(model.head)).parameter_count() == count


def test_no_position_sees_a_later_token(model):
    window = model.vocabulary.encode(TRAINING)[:8]
    before = np.asarray(logits(model.network, window))
    for place in range(8):
        after = np.asarray(logits(model.network, window + (np.arange(8) == place)))
        assert (after != before).any(1).tolist() == [row >= place for row in range(8)]


@pytest.mark.parametrize("length", [2, 5, 6, 9, 30, 1100])
def test_examples_predict_each_token_but_the_first_once(length, model):
    tokens = np.random.default_rng(length).integers(256, size=length, dtype=np.int32)
    examples = Examples.of(model.network, tokens, None)
    assert (examples.targets == tokens[1:]).all()
    assert (np.concatenate([batch.targets for batch in examples.batches()]) == tokens[1:]).all()
    assert len(examples.features(model.network)) == length - 1
    assert (examples.columns[1:] >= 4).all()


def test_a_limit_keeps_runs_from_end_to_end(model):
    kept = Examples.of(model.network, np.arange(201, dtype=np.int32), 12).targets
    assert kept.tolist() == [1, 2, 3, 4, 97, 98, 99, 100, 197, 198, 199, 200]


def test_a_temperature_divides_the_whole_networks_logits(model, examples):
    plain = plain_logs(model.network, model.vocabulary.encode(SPLIT.validation))
    found = Committee(model.network, None, 2.0).log_probabilities(examples)
    assert found == pytest.approx(log_softmax(plain / 2, axis=1), abs=1e-4)
    cold = Committee(model.network, None, 0.01).log_probabilities(examples)
    assert -np.inf < cold.min() < -200  # far below what a probability in single precision holds


@pytest.mark.parametrize("name", ["Paper's WGMA", "WGMA last block"])
def test_a_committee_averages_its_members_probabilities(name, model, examples, rivals):
    tokens, committee = model.vocabulary.encode(SPLIT.validation), rivals.committee(name)
    members = rivals.ensembles[name].members(4)
    each = np.exp([plain_logs(member, tokens) for member in members])
    mean = each.mean(0)
    nll = -np.log(mean[np.arange(len(mean)), tokens[1:]]).mean()
    information = stats.entropy(mean, axis=1) - stats.entropy(each, axis=2).mean(0)
    assert np.abs(committee.member_probabilities(examples) - each).max() < 1e-4
    assert np.abs(committee.log_probabilities(examples) - np.log(mean)).max() < 1e-3
    assert [committee.nll(examples), committee.predict(examples).nll()] == pytest.approx(
        [nll, nll], abs=1e-4
    )
    assert committee.disagreement(examples) == pytest.approx(information, abs=1e-4)
    assert information.max() > 1e-3


def test_a_committee_refuses_an_ensemble_of_another_part(model, rivals):
    for name, subset in (("WGMA last block", "head"), ("Laplace head", "last_block")):
        with pytest.raises(ValueError, match=f"outside the subset '{subset}'"):
            Committee.drawn(model.network, rivals.ensembles[name], subset, 4)


def test_the_posterior_and_its_curvature_match_plain_formulas(model, examples):
    tokens, network = model.vocabulary.encode(SPLIT.validation), model.network
    moved = eqx.tree_at(lambda net: net.head, network, 1.1 * network.head)
    fit = plain_logs(moved, tokens)[np.arange(len(tokens) - 1), tokens[1:]].sum()
    prior = -np.sum((0.1 * np.asarray(network.head) / 0.5) ** 2) / 2
    posterior = eqx.filter_jit(HeadPosterior.of(network, "head", examples, 3.0, 0.5))
    assert float(posterior(moved)) == pytest.approx(3 * fit + prior, rel=1e-4)
    hessians = [np.diag(p) - np.outer(p, p) for p in np.exp(plain_logs(network, tokens))]
    assert np.abs(softmax_curvature(network, examples) - np.mean(hessians, axis=0)).max() < 1e-5


def test_rivals_are_chosen_on_validation_and_leave_the_network_alone(
    model, examples, rivals, trained_values
):
    def nll(name):
        return rivals.committee(name).nll(examples)

    for network in (model.network, rivals.committee("Trained network").network):
        assert all(map(np.array_equal, jax.tree.leaves(network), trained_values))
    for name, tried in rivals.search.groupby("method")["validation NLL"]:
        assert nll(name) == pytest.approx(tried.min())
        assert rivals.chosen().loc[name, "validation NLL"] == tried.min()
    for factor in (0.9, 1.1):
        nearby = Committee(model.network, None, factor * rivals.temperature)
        assert nll("Temperature scaling") < nearby.nll(examples)
    assert np.ptp(rivals.ensembles["WGMA head, equal weights"].weights) == 0


@pytest.mark.parametrize(
    ("rules", "tokens", "shares"),
    [
        ({}, [1], [1, 4, 3, 2]),
        ({"temperature": 0.5}, [1], [1, 16, 9, 4]),
        ({"top_k": 2}, [1], [0, 4, 3, 0]),
        ({"top_p": 0.75}, [1], [0, 4, 3, 2]),
        ({"top_p": 0.01}, [1], [0, 1, 0, 0]),
        ({"top_k": 3, "top_p": 0.75}, [1], [0, 4, 3, 0]),
        ({"repetition_penalty": 2}, [1, 1, 3], [1, 2, 3, 1]),
        ({"repetition_penalty": 2}, [1] + [3] * 128, [1, 4, 3, 1]),
        ({"no_repeat": 3}, [0, 1, 2, 1, 3, 0, 1], [1, 4, 0, 2]),
        ({"no_repeat": 3}, [0, 1], [1, 4, 3, 2]),
        ({"no_repeat": 1, "top_k": 1}, [1], [0, 0, 1, 0]),
        ({"no_repeat": 1}, [0, 1, 2, 3], [1, 4, 3, 2]),
    ],
)
def test_decoding_rules(rules, tokens, shares):
    found = Decoding(**rules).probabilities(np.log(CHANCES), np.array(tokens))
    assert found == pytest.approx(np.array(shares) / sum(shares))


def test_a_ban_gives_way_when_no_other_token_is_possible():
    found = Decoding(no_repeat=1).probabilities(np.array([0, -np.inf]), np.array([0]))
    assert found.tolist() == [1, 0]


def test_greedy_text_follows_the_network_and_sampled_text_the_seed(model):
    greedy = generate(model, PROMPT, length=12, decoding=Decoding(top_k=1))
    tokens = np.append(model.vocabulary.encode(PROMPT), greedy.tokens)
    last = softmax(np.asarray(logits(model.network, tokens[-9:-1]))[-1])
    assert last.argmax() == tokens[-1]
    assert greedy.entropies[-1] == pytest.approx(stats.entropy(last), abs=1e-4)
    assert greedy.text == model.vocabulary.decode(greedy.tokens)
    hot = Decoding(temperature=100)
    runs = [generate(model, PROMPT, length=40, decoding=hot, seed=seed) for seed in (0, 0, 1)]
    assert runs[0].text == runs[1].text != runs[2].text
    assert max(run.tokens.max() for run in runs) < len(model.vocabulary) < len(model.head)


def test_adaptive_decoding_hands_over_when_the_network_is_unsure(model):
    def write(committee, **options):
        return generate(model, PROMPT, committee, length=30, seed=0, **options)

    alone, flat = write(None), Committee(model.network, None, 1000.0)
    threshold = np.mean(np.sort(alone.entropies)[-5:-3])
    unsure = np.flatnonzero(alone.entropies > threshold)
    held = {step for first in unsure for step in (first, first + 1) if step < 30}
    twin = write(Committee(model.network), threshold=threshold, hold=2)
    assert set(np.flatnonzero(twin.by_committee)) == held
    assert write(flat, threshold=100).text == alone.text
    always = write(flat, threshold=0)
    assert always.text == write(flat).text != alone.text
    assert always.entropies == pytest.approx(np.log(len(model.head)), abs=0.01)


def test_reranking_sets_the_committee_beside_the_networks_favourites(model, rivals):
    tokens, name = model.vocabulary.encode(SPLIT.validation)[:8], "Paper's WGMA"
    networks = [model.network, *rivals.ensembles[name].members(4)]
    trained, *each = (softmax(np.asarray(logits(net, tokens))[-1]) for net in networks)
    best = np.argsort(-trained)[:5]
    table = language.rerank(model, model.vocabulary.decode(tokens), rivals.committee(name), count=5)
    assert list(table.index) == model.vocabulary.labels(best)
    expected = [trained, np.mean(each, axis=0), *np.quantile(each, [0.05, 0.95], axis=0)]
    found = table[["trained", "committee", "low", "high"]].to_numpy()
    assert found == pytest.approx(np.transpose(expected)[best], abs=1e-5)
    assert table.sort_values("rank")["committee"].is_monotonic_decreasing


def test_differences_are_paired_and_include_the_twin_with_equal_weights():
    rng = np.random.default_rng(0)
    base = Predictions.of(log_softmax(rng.normal(size=(60, 3)), axis=1), rng.integers(3, size=60))
    shifts = {"trained": 0, "WGMA": -0.25, "WGMA, equal weights": 0.5}
    methods = {name: replace(base, losses=base.losses + shift) for name, shift in shifts.items()}
    table = language.differences(methods, block=5, scores=["NLL"], resamples=20).loc["NLL"]
    assert list(table.index) == [
        ("WGMA", "trained"),
        ("WGMA, equal weights", "trained"),
        ("WGMA", "WGMA, equal weights"),
    ]
    assert table.to_numpy() == pytest.approx(np.repeat([[-0.25], [0.5], [-0.75]], 3, axis=1))
    assert language.score_table(methods).loc["WGMA", "NLL"] == pytest.approx(base.nll() - 0.25)


def test_word_like_tokens_are_letters_or_closing_marks(model):
    tokens = np.concatenate([model.vocabulary.encode(text) for text in ("x", ".", "7", "\n", " ")])
    assert language.word_like(model.vocabulary, tokens).tolist() == [1, 1, 0, 0, 0]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda model: language.train("", RECIPE), DataError, "makes 0 tokens"),
        (lambda model: language.train("abcdefgh", RECIPE), DataError, "a context of 8 needs more"),
        (lambda model: language.train([TRAINING], RECIPE), TypeError, "one string, not list"),
        (lambda model: model.examples("a"), DataError, "at least two tokens"),
        (lambda model: generate(model, ""), DataError, "prompt is empty"),
        (lambda model: generate(model, "a", threshold=1), ValueError, "needs a `committee`"),
        (lambda model: Committee(model.network, None, -1), ValueError, "temperature must be"),
        (lambda model: Decoding(top_p=0), ValueError, "top_p must be"),
        (lambda model: RECIPE.replace(heads=3), ValueError, "multiple of heads"),
        (lambda model: RECIPE.replace(vocabulary_size=99), ValueError, "at least 256"),
    ],
)
def test_bad_input_names_its_cause(call, error, message, model):
    with pytest.raises(error, match=message):
        call(model)
