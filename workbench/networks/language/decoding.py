"""Writing text with the trained network, or with a committee."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import entr

from workbench._checks import check_count, check_range
from workbench._typing import Array, Seed
from workbench.engine.kernels.logspace import normalise
from workbench.networks.language.committee import Committee
from workbench.networks.language.examples import Examples
from workbench.networks.language.model import LanguageModel

_PENALISED_TOKENS = 128


@dataclass(frozen=True, kw_only=True)
class Decoding:
    """How the next token is picked from its distribution. The defaults leave that unchanged.

    Parameters
    ----------
    top_k, top_p
        Keep the k likeliest tokens, and of those the fewest that hold the share p.
    repetition_penalty
        Divides the probability of each of the last 128 tokens.
    no_repeat
        No run of this many tokens occurs twice, while any other token is possible.
    """

    temperature: float = 1.0
    top_k: int | None = None
    top_p: float = 1.0
    repetition_penalty: float = 1.0
    no_repeat: int | None = None

    def __post_init__(self) -> None:
        check_range("temperature", self.temperature, above=True)
        check_range("top_p", self.top_p, 0, 1, above=True)
        check_range("repetition_penalty", self.repetition_penalty, 1)
        for name in ("top_k", "no_repeat"):
            if getattr(self, name) is not None:
                vars(self)[name] = check_count(name, getattr(self, name))

    def probabilities(self, log_next: Array, tokens: Array) -> Array:
        """What is drawn from, given the model's log probabilities and the tokens so far."""
        logs = log_next.astype(float) / self.temperature
        logs[np.unique(tokens[-_PENALISED_TOKENS:])] -= np.log(self.repetition_penalty)
        if self.no_repeat and len(tokens) >= self.no_repeat:
            runs = np.lib.stride_tricks.sliding_window_view(tokens, self.no_repeat)
            banned = np.unique(runs[(runs[:, :-1] == runs[-1, 1:]).all(1), -1])
            if np.isfinite(np.delete(logs, banned)).any():
                logs[banned] = -np.inf
        likeliest = np.argsort(-logs, kind="stable")[: self.top_k]
        shares = normalise(logs[likeliest])
        kept = np.searchsorted(shares.cumsum(), self.top_p) + 1
        probabilities = np.zeros(len(logs))
        probabilities[likeliest[:kept]] = shares[:kept] / shares[:kept].sum()
        return probabilities


class Continuation(NamedTuple):
    """The new text, and for each of its tokens the entropy behind it and who predicted it."""

    text: str
    tokens: Array
    entropies: Array
    by_committee: Array


def generate(
    model: LanguageModel,
    prompt: str,
    committee: Committee | None = None,
    *,
    length: int = 100,
    decoding: Decoding | None = None,
    threshold: float | None = None,
    hold: int = 5,
    seed: Seed = None,
) -> Continuation:
    """Continue `prompt` with the trained network, or with a committee's mean probabilities.

    With a `threshold` the decoding is adaptive: the trained network writes, and the committee takes
    over for `hold` tokens whenever its entropy exceeds that many nats.
    """
    if threshold is not None:
        check_range("threshold", threshold)
        if committee is None:
            raise ValueError("Adaptive decoding needs a `committee` to switch to.")
    rng, tokens = np.random.default_rng(seed), model.vocabulary.encode(prompt)
    length, hold, owed = check_count("length", length), check_count("hold", hold), 0
    entropies, by_committee = np.empty(length), np.zeros(length, bool)
    real = len(model.vocabulary)  # the head may have spare rows, which are no tokens
    for step in range(length):
        context = Examples.after(model.network, tokens)
        logs = Committee(model.network).log_probabilities(context)[0]
        if threshold is not None and entr(np.exp(logs)).sum() > threshold:
            owed = hold
        if committee is not None and (threshold is None or owed > 0):
            logs, by_committee[step], owed = committee.log_probabilities(context)[0], True, owed - 1
        entropies[step] = entr(np.exp(logs)).sum()
        chances = (decoding or Decoding()).probabilities(logs[:real], tokens)
        tokens = np.append(tokens, np.int32(rng.choice(real, p=chances)))
    new = tokens[-length:]
    return Continuation(model.vocabulary.decode(new), new, entropies, by_committee)


def rerank(
    model: LanguageModel, prompt: str, committee: Committee, *, count: int = 10
) -> pd.DataFrame:
    """The trained network's likeliest next tokens, with what a committee makes of each.

    `low` and `high` bound the central 90% of the members' own probabilities.
    """
    context = Examples.after(model.network, model.vocabulary.encode(prompt))
    trained = np.exp(Committee(model.network).log_probabilities(context)[0])
    best = np.argsort(-trained[: len(model.vocabulary)])[: check_count("count", count)]
    each = committee.member_probabilities(context)[:, 0, best]
    low, high = np.quantile(each, [0.05, 0.95], axis=0)
    table = pd.DataFrame(
        {"trained": trained[best], "committee": each.mean(0), "low": low, "high": high},
        index=pd.Index(model.vocabulary.labels(best), name="token"),
    )
    return table.assign(rank=table["committee"].rank(ascending=False, method="first").astype(int))
