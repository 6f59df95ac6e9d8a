"""A stacked LSTM that predicts the next value, its training, and its log posterior."""

from dataclasses import replace
from functools import cache
from typing import TypeAlias

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax

from workbench._checks import check_count, check_range
from workbench.engine.kernels.logspace import LOG_2PI
from workbench.networks import training
from workbench.networks.bank import LogPosterior
from workbench.networks.forecasting.series import Series

PRIOR_SD = 1.0

Windows: TypeAlias = tuple[jax.Array, jax.Array]
# Each layer's output and memory, as (units, sequences): the long axis comes last, for speed.
State: TypeAlias = tuple[tuple[jax.Array, jax.Array], ...]


class LSTMLayer(eqx.Module):
    """It has two biases, which only ever add, so that its parameters count as PyTorch's do."""

    weight: jax.Array
    biases: jax.Array

    def __init__(self, inputs: int, units: int, rng: np.random.Generator) -> None:
        self.weight = _initial((4 * units, inputs + units), units, rng)
        self.biases = _initial((4 * units, 2), units, rng)

    def __call__(
        self, inputs: jax.Array, output: jax.Array, memory: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        matrix = jnp.column_stack([self.weight, self.biases[:, 0] + self.biases[:, 1]])
        gates = matrix @ jnp.concatenate([inputs, output, jnp.ones_like(output[:1])])
        admit, keep, candidate, emit = jnp.split(gates, 4)
        memory = _sigmoid(keep) * memory + _sigmoid(admit) * jnp.tanh(candidate)
        return _sigmoid(emit) * jnp.tanh(memory), memory


class Head(eqx.Module):
    weight: jax.Array
    bias: jax.Array

    def __call__(self, outputs: jax.Array) -> jax.Array:
        return self.weight[0] @ outputs + self.bias[0]


class LSTM(eqx.Module):
    """The next standardised value is normal, about `head` of the top layer's last output."""

    blocks: tuple[LSTMLayer, ...]
    head: Head
    log_sigma: jax.Array

    def __init__(self, units: int = 16, layers: int = 3, *, seed: int = 0) -> None:
        units, layers = check_count("units", units), check_count("layers", layers)
        rng = np.random.default_rng(seed)
        self.blocks = tuple(LSTMLayer(units if k else 1, units, rng) for k in range(layers))
        self.head = Head(_initial((1, units), units, rng), _initial((1,), units, rng))
        self.log_sigma = jnp.zeros(())

    def __call__(self, windows: jax.Array) -> jax.Array:
        """The mean of the value after each row of `windows`."""
        return self.head(self.features(windows).T)

    def features(self, windows: jax.Array) -> jax.Array:
        """What the head sees, as (windows, units)."""
        # Recomputing each step's gates makes the gradient several times quicker than storing them.
        step = jax.checkpoint(lambda s, values: (self.step(s, values), None), prevent_cse=False)
        state, _ = jax.lax.scan(step, self.blank(len(windows)), windows.T)
        return state[-1][0].T

    def blank(self, sequences: int) -> State:
        zeros = jnp.zeros((self.head.weight.shape[1], sequences))
        return ((zeros, zeros),) * len(self.blocks)

    def step(self, state: State, values: jax.Array) -> State:
        """Give each sequence its next value."""
        inputs, after = values[None], []
        for layer, before in zip(self.blocks, state, strict=True):
            after.append(layer(inputs, *before))
            inputs = after[-1][0]
        return tuple(after)


def train(
    series: Series,
    *,
    epochs: int = 1000,
    learning_rate: float = 0.01,
    units: int = 16,
    layers: int = 3,
    seed: int = 0,
    progress: bool | None = None,
) -> training.Training[LSTM]:
    """Full-batch Adam on the training period's squared error, whose root then becomes σ."""
    key, windows = jax.random.key(seed), training_windows(series)
    optimiser = _adam(check_range("learning_rate", learning_rate, above=True))
    start, steps = LSTM(units, layers, seed=seed), check_count("epochs", epochs)
    run = training.train(start, _error, windows, optimiser, steps=steps, key=key, progress=progress)
    log_sigma = jnp.log(_error(run.network, windows, key)) / 2
    return replace(run, network=eqx.tree_at(lambda net: net.log_sigma, run.network, log_sigma))


def training_windows(series: Series) -> Windows:
    inputs, targets = series.windows("training")
    return jnp.asarray(inputs), jnp.asarray(targets)


def log_posterior(series: Series) -> LogPosterior:
    """Of the weights and log σ, given the training period.

    The weights are standard normal. σ is half-normal, and log σ is its Jacobian.
    """
    return eqx.Partial(_log_posterior, training_windows(series))


def log_likelihood(network: LSTM, windows: Windows) -> jax.Array:
    """Of several windows and their next values, or of one."""
    inputs, targets = windows
    errors = (targets - network(jnp.atleast_2d(inputs))) * jnp.exp(-network.log_sigma)
    return -jnp.sum((errors**2 + LOG_2PI) / 2 + network.log_sigma)


def _log_posterior(windows: Windows, network: LSTM) -> jax.Array:
    arrays = [*jax.tree.leaves((network.blocks, network.head)), jnp.exp(network.log_sigma)]
    normal = sum(jax.scipy.stats.norm.logpdf(array, 0, PRIOR_SD).sum() for array in arrays)
    return log_likelihood(network, windows) + normal + jnp.log(2) + network.log_sigma


@eqx.filter_jit
def _error(network: LSTM, windows: Windows, key: jax.Array) -> jax.Array:
    return jnp.mean((network(windows[0]) - windows[1]) ** 2)


@cache
def _adam(learning_rate: float) -> optax.GradientTransformation:
    """A new optimiser would make JAX compile the training step again."""
    return optax.adam(learning_rate)


def _initial(shape: tuple[int, ...], units: int, rng: np.random.Generator) -> jax.Array:
    return jnp.asarray(rng.uniform(-1, 1, shape) / units**0.5)


def _sigmoid(values: jax.Array) -> jax.Array:
    """Through tanh, which is quicker on a CPU than an exponential and a division."""
    return (1 + jnp.tanh(values / 2)) / 2
