"""Training a network with optax, with a progress bar and a cache on disk."""

import hashlib
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar
from zipfile import BadZipFile

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax

from workbench._checks import check_count
from workbench._typing import Array
from workbench.engine.samplers.progress import counted
from workbench.errors import warn
from workbench.networks.subset import Tree

Network = TypeVar("Network")
Loss = Callable[[Any, Any, jax.Array], jax.Array]


@dataclass(frozen=True, eq=False)
class Training(Generic[Network]):
    """A trained network.

    Attributes
    ----------
    losses
        The loss at each step.
    second_moments
        Adam's running mean of each squared gradient, or None unless the optimiser has just one.
    seconds
        How long the training took when it ran, which may have been in an earlier call.
    """

    network: Network
    losses: Array
    second_moments: Tree
    seconds: float


def train(
    network: Network,
    loss: Loss,
    data: Tree,
    optimiser: optax.GradientTransformation,
    *,
    steps: int,
    key: jax.Array,
    cache: Path | None = None,
    progress: bool | None = None,
) -> Training[Network]:
    """Descend `loss(network, data, key)`, which picks its own batch with a fresh key each step.

    `cache` is a file that is read if it is there, and otherwise written. Its name alone
    identifies the run, so give another when the network, data or settings change.
    """
    steps = check_count("steps", steps)
    state = optimiser.init(eqx.filter(network, eqx.is_inexact_array))

    def outcome(losses: Array, seconds: float) -> Training[Network]:
        found = optax.tree_utils.tree_get_all_with_path(state, "nu")
        return Training(network, losses, found[0][1] if len(found) == 1 else None, seconds)

    if cache is not None and (kept := _read(cache, (network, state))) is not None:
        (network, state), losses, seconds = kept
        return outcome(losses, seconds)
    started, losses = time.perf_counter(), np.empty(steps)
    for step in counted(np.arange(steps), "training", progress):
        network, state, value = _step(network, state, data, key, jnp.asarray(step), loss, optimiser)
        losses[step] = value
        if not np.isfinite(losses[step]):
            raise FloatingPointError(
                f"The loss became {losses[step]} at step {step + 1}. Lower the learning rate."
            )
    seconds = time.perf_counter() - started
    if cache is not None:
        _write(cache, (network, state), losses, seconds)
    return outcome(losses, seconds)


def cache_file(folder: str | os.PathLike[str], description: str, *arrays: Array) -> Path:
    """A name that changes with the description of a training run, and with its data."""
    digest = hashlib.sha256(description.encode())
    for array in arrays:
        digest.update(np.ascontiguousarray(array).tobytes())
    return Path(folder).expanduser() / f"network-{digest.hexdigest()[:20]}.npz"


@eqx.filter_jit
def _step(
    network: Any,
    state: Tree,
    data: Tree,
    key: jax.Array,
    step: jax.Array,
    loss: Loss,
    optimiser: optax.GradientTransformation,
) -> tuple[Any, Tree, jax.Array]:
    value, gradient = eqx.filter_value_and_grad(loss)(network, data, jax.random.fold_in(key, step))
    changes, state = optimiser.update(gradient, state, eqx.filter(network, eqx.is_inexact_array))
    return eqx.apply_updates(network, changes), state, value


def _write(path: Path, tree: Tree, losses: Array, seconds: float) -> None:
    partial = path.with_suffix(f".{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            arrays = jax.tree.leaves(eqx.filter(tree, eqx.is_array))
            np.savez(file, *arrays, losses=losses, seconds=seconds)
        partial.replace(path)
    except OSError as error:
        with suppress(OSError):
            partial.unlink()
        warn(f"The network is trained, but could not be cached: {error}")


def _read(path: Path, like: Tree) -> tuple[Tree, Array, float] | None:
    if not os.path.isfile(path):
        return None
    arrays, rest = eqx.partition(like, eqx.is_array)
    wanted, structure = jax.tree.flatten(arrays)
    try:
        with path.open("rb") as handle, np.load(handle) as file:
            found = [
                jnp.asarray(file[f"arr_{index}"].reshape(array.shape), array.dtype)
                for index, array in enumerate(wanted)
            ]
            tree = eqx.combine(jax.tree.unflatten(structure, found), rest)
            return tree, file["losses"], float(file["seconds"])
    except (OSError, ValueError, TypeError, KeyError, EOFError, BadZipFile):
        warn(f"The cached network {path} cannot be read, so it is being trained again.")
        return None
