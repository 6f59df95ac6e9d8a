"""Run a JAX function of one point on any number of rows, in double precision."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from workbench._typing import Array
from workbench.integrations.models.sites import RowFunction

_ROWS = 256


def over_rows(function: Callable[[Any], Sequence[Any]]) -> RowFunction:
    """A loop of variable length over a fixed buffer, which JAX compiles only once.

    Unlike `vmap`, it pays for no padding, and a row's value does not depend on its batch.
    """
    function = jax.jit(function)  # so that it is traced only once

    @jax.jit
    def loop(rows: Any, n: Any) -> Any:
        def step(i: Any, outputs: Any) -> Any:
            return [out.at[i].set(new) for out, new in zip(outputs, function(rows[i]), strict=True)]

        forms = jax.eval_shape(function, rows[0])
        return jax.lax.fori_loop(0, n, step, [jnp.zeros((_ROWS, *f.shape), f.dtype) for f in forms])

    def apply(points: Array) -> list[Array]:
        pieces = []
        with jax.enable_x64(True):
            for start in range(0, max(len(points), 1), _ROWS):
                rows = points[start : start + _ROWS]
                buffer = np.zeros((_ROWS, points.shape[1]))
                buffer[: len(rows)] = rows
                pieces.append([np.asarray(out)[: len(rows)] for out in loop(buffer, len(rows))])
        return [np.concatenate(each) for each in zip(*pieces, strict=True)]

    return apply
