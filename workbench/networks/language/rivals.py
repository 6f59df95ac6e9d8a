"""Ways to predict with one trained language model, each tuned on the validation text alone."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar

from workbench._checks import check_choice, check_count
from workbench.engine.samplers.progress import counted
from workbench.networks.curvature import curvature_scale
from workbench.networks.ensemble import Ensemble, MixtureEnsemble
from workbench.networks.language.committee import PARTS, Committee
from workbench.networks.language.examples import Examples
from workbench.networks.language.gpt import TinyGPT
from workbench.networks.language.model import LanguageModel
from workbench.networks.language.posterior import HeadPosterior, softmax_curvature
from workbench.networks.language.scores import EQUAL_WEIGHTS
from workbench.networks.language.texts import Split
from workbench.networks.laplace import LastLayerLaplace
from workbench.networks.sampler import NetworkWGMA

_TRAINED, _TEMPERATURE, _LAPLACE = "Trained network", "Temperature scaling", "Laplace head"
_PAPER, _HEAD, _BLOCK = "Paper's WGMA", "WGMA head", "WGMA last block"
_PAPER_PRIOR_SD, _PAPER_SCALE = 0.05, 0.001**0.5
_LADDER = NetworkWGMA(components=13, draws_per_component=4, widths=(0.25, 2.0), iterations=10)
_TEMPERINGS = (1.0, 0.01)
_PRIOR_SDS = tuple(0.0125 * 2**doublings for doublings in range(10))
_LOG_TEMPERATURES = (np.log(0.2), np.log(50))
_CURVATURE_TOKENS = 32_768


@dataclass(frozen=True, eq=False, repr=False)
class Rivals:
    """What `fit_rivals` returns.

    Attributes
    ----------
    ensembles
        Each Bayesian method, by name.
    search
        Every setting that was tried, with its NLL on the validation text.
    """

    network: TinyGPT
    temperature: float
    ensembles: dict[str, Any]
    search: pd.DataFrame
    members: int

    @property
    def names(self) -> list[str]:
        return [_TRAINED, _TEMPERATURE, *self.ensembles]

    def committee(self, name: str, *, members: int | None = None) -> Committee:
        """What the named method predicts with."""
        if check_choice("name", name, self.names) not in self.ensembles:
            return Committee(self.network, None, self.temperature if name == _TEMPERATURE else 1.0)
        count = self.members if members is None else members
        return Committee.drawn(self.network, self.ensembles[name], _subset(name), count)

    def chosen(self) -> pd.DataFrame:
        """The row of `search` that each tuned method kept."""
        best = self.search.groupby("method", sort=False)["validation NLL"].idxmin()
        return self.search.loc[best].set_index("method")


def fit_rivals(
    model: LanguageModel,
    split: Split,
    *,
    paper: NetworkWGMA,
    members: int = 32,
    scoring_tokens: int = 1024,
    validation_tokens: int = 8192,
    seed: int = 0,
    progress: bool | None = None,
) -> Rivals:
    """Fit the paper's WGMA, WGMA with Adam's curvature, a Laplace head and a temperature.

    Every prior is centred on the trained values. The paper's likelihood is that of one batch. The
    others stand for the whole training text, and may be tempered. They double the prior's sd until
    the validation NLL rises. `split.test` is never read.

    Parameters
    ----------
    paper
        The sampler for the paper's set-up, such as `NetworkWGMA(preset="paper")`.
    members
        The size of each committee.
    scoring_tokens, validation_tokens
        The size of the batch that scores a bank, and the most tokens that a choice rests on.
    """
    network, members = model.network, check_count("members", members)
    training = model.examples(split.training, limit=_CURVATURE_TOKENS)
    validation = model.examples(split.validation, limit=validation_tokens)
    batch = _random_batch(training, check_count("scoring_tokens", scoring_tokens), seed)
    curvature = softmax_curvature(network, training) * model.n_tokens / len(training.targets)
    laplace = LastLayerLaplace.fit(
        network, training.features(network), curvature, prior_sd=1.0, seed=seed
    )

    def build(method: str, tempering: float, prior_sd: float) -> Ensemble:
        if method == _LAPLACE:
            return laplace.with_prior(prior_sd, tempering=tempering)
        return _curvature_aware(model, _subset(method), batch, tempering, prior_sd, seed)

    def loss(method: str, ensemble: Ensemble) -> float:
        return Committee.drawn(network, ensemble, _subset(method), members).nll(validation)

    tried: list[tuple[str, float, float, float]] = []
    best: dict[str, tuple[float, Any]] = {}
    searches = list(product((_LAPLACE, _HEAD, _BLOCK), _TEMPERINGS))
    for method, tempering in counted(searches, "tuning", progress):
        for sd, value, ensemble in _widen(partial(build, method, tempering), partial(loss, method)):
            tried.append((method, tempering, sd, value))
            if method not in best or value < best[method][0]:
                best[method] = (value, ensemble)
    published = _as_published(network, batch, paper, seed, progress)
    ensembles = {_LAPLACE: best[_LAPLACE][1]}
    for name, fitted in ((_PAPER, published), (_HEAD, best[_HEAD][1]), (_BLOCK, best[_BLOCK][1])):
        ensembles |= {name: fitted, name + EQUAL_WEIGHTS: fitted.equally_weighted()}
    search = pd.DataFrame(tried, columns=["method", "tempering", "prior sd", "validation NLL"])
    return Rivals(network, _best_temperature(network, validation), ensembles, search, members)


def fit_as_published(
    model: LanguageModel,
    text: str,
    sampler: NetworkWGMA,
    *,
    scoring_tokens: int = 1024,
    seed: int = 0,
    progress: bool | None = None,
) -> MixtureEnsemble:
    """The paper's ensemble of heads: its prior and width, and one batch of `text` for the data."""
    examples = model.examples(text, limit=_CURVATURE_TOKENS)
    batch = _random_batch(examples, check_count("scoring_tokens", scoring_tokens), seed)
    return _as_published(model.network, batch, sampler, seed, progress)


def _as_published(
    network: TinyGPT, batch: Examples, sampler: NetworkWGMA, seed: int, progress: bool | None
) -> MixtureEnsemble:
    target = HeadPosterior.of(network, "head", batch, 1.0, _PAPER_PRIOR_SD)
    return sampler.run(
        network, target, subset="head", scale=_PAPER_SCALE, seed=seed, progress=progress
    )


def _subset(method: str) -> str:
    return "last_block" if method.startswith(_BLOCK) else "head"


def _random_batch(examples: Examples, tokens: int, seed: int) -> Examples:
    windows, run = examples.columns.shape
    order = np.random.default_rng(seed).permutation(windows)
    return examples.take(np.resize(order, -(-tokens // run)))


def _curvature_aware(
    model: LanguageModel, subset: str, batch: Examples, tempering: float, prior_sd: float, seed: int
) -> MixtureEnsemble:
    weight = tempering * model.n_tokens / len(batch.targets)
    target = HeadPosterior.of(model.network, subset, batch, weight, prior_sd)
    scale = curvature_scale(PARTS[subset](model.adam_curvature), prior_sd, tempering=tempering)
    return _LADDER.run(model.network, target, subset=subset, scale=scale, seed=seed, progress=False)


def _widen(
    build: Callable[[float], Ensemble], loss: Callable[[Ensemble], float]
) -> Iterator[tuple[float, float, Ensemble]]:
    """(prior sd, loss, ensemble) for ever wider priors, up to the first that does worse."""
    previous = np.inf
    for prior_sd in _PRIOR_SDS:
        ensemble = build(prior_sd)
        yield prior_sd, (value := loss(ensemble)), ensemble
        if value > previous:
            return
        previous = value


def _best_temperature(network: TinyGPT, examples: Examples) -> float:
    found = minimize_scalar(
        lambda log_temperature: Committee(network, None, np.exp(log_temperature)).nll(examples),
        bounds=_LOG_TEMPERATURES,
        options={"xatol": 1e-3},
    )
    return float(np.exp(found.x))
