"""The posterior of a language model's head or last block, and its curvature in the logits."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from workbench._checks import check_choice, check_range
from workbench._typing import Array
from workbench.networks.language.committee import PARTS, Committee, log_chances
from workbench.networks.language.examples import Examples
from workbench.networks.language.gpt import TinyGPT


class HeadPosterior(eqx.Module):
    """`weight` times the log-likelihood of one batch, and a prior around the trained values."""

    subset: str
    trained: Any
    batch: Examples
    fixed_features: jax.Array | None
    weight: jax.Array
    prior_sd: jax.Array

    @classmethod
    def of(
        cls, network: TinyGPT, subset: str, batch: Examples, weight: float, prior_sd: float
    ) -> "HeadPosterior":
        check_range("weight", weight)
        check_range("prior_sd", prior_sd, above=True)
        features = None
        if check_choice("subset", subset, PARTS) == "head":
            features = jnp.asarray(batch._replace(real=np.ones_like(batch.real)).features(network))
        trained = PARTS[subset](network)
        return cls(subset, trained, batch, features, jnp.float32(weight), jnp.float32(prior_sd))

    def __call__(self, network: TinyGPT) -> jax.Array:
        features, batch = self.fixed_features, self.batch
        if features is None:
            features = network.features(batch.states, batch.columns)
        fit = jnp.sum(log_chances(features, network.head, batch.following) * batch.real.ravel())
        moves = jax.tree.map(jnp.subtract, PARTS[self.subset](network), self.trained)
        distance = sum(jnp.sum(move**2) for move in jax.tree.leaves(moves))
        return self.weight * fit - distance / self.prior_sd**2 / 2


def softmax_curvature(network: TinyGPT, examples: Examples) -> Array:
    """The mean of diag(p) - p pᵀ, which is the Hessian of one example's loss in the logits."""
    total = np.zeros((len(network.embedding),) * 2)
    for batch in examples.batches():
        probabilities = np.exp(Committee(network).log_probabilities(batch))
        probabilities[probabilities < 1e-15] = 0  # subnormal products are very slow
        total -= probabilities.T @ probabilities
        total[np.diag_indices(len(total))] += probabilities.sum(0)
    return total / len(examples.targets)
