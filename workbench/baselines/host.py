"""Call NumPy code from compiled code, for what JAX cannot trace."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from workbench._typing import Array
from workbench.engine.target import Target
from workbench.engine.target.tally import Tally

_Rows = Callable[[Array], Array]


def with_gradient(value: Callable[[Any], Any], both: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """`value`, which JAX differentiates by calling `both` for the value and the gradient."""
    function = jax.custom_jvp(lambda point: value(point))

    @function.defjvp
    def _(points: tuple[Any], tangents: tuple[Any]) -> tuple[Any, Any]:
        height, slopes = both(*points)
        return height, jnp.vdot(slopes, *tangents)

    return function


class Host:
    """One run's calls back into Python.

    An exception cannot pass through compiled code. It is kept, the rest of the chunk sees zero
    density without a further call, and `watched` raises it afterwards.
    """

    def __init__(self, target: Target) -> None:
        self._target, self.tally = target, Tally(target.prior.variables)
        self._error: BaseException | None = None
        self._first_call = True
        self.log_likelihood = self.wrap(self._values, self._gradients)

    def wrap(self, values: _Rows, gradients: _Rows) -> Callable[[Any], Any]:
        """A JAX function of one point, from NumPy functions of rows."""

        def call(slopes: _Rows | None, x: Any) -> Any:
            # As pairs of 32-bit words: on a thread of its own, JAX would round doubles to singles.
            shape = jax.ShapeDtypeStruct((len(x) + 1, 2), np.uint32)
            words = jax.lax.bitcast_convert_type(x, np.uint32)
            answer = partial(self._answer, values, slopes)
            packed = jax.pure_callback(answer, shape, words, vmap_method="expand_dims")
            numbers = jax.lax.bitcast_convert_type(packed, np.float64)
            return numbers[0], numbers[1:]

        return with_gradient(lambda x: call(None, x)[0], partial(call, gradients))

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Around each call of compiled code."""
        try:
            yield
        except KeyboardInterrupt as interruption:
            self._error = interruption
        except jax.errors.JaxRuntimeError as error:
            if "KeyboardInterrupt" not in str(error):
                raise
            self._error = KeyboardInterrupt()
        if self._error is not None:
            raise self._error

    def _answer(self, values: _Rows, gradients: _Rows | None, words: Any) -> Array:
        rows = np.ascontiguousarray(words).view(float).reshape(-1, words.shape[-2])
        numbers = np.zeros((len(rows), rows.shape[1] + 1))
        numbers[:, 0] = -np.inf
        try:
            if self._error is None and (finite := np.isfinite(rows).all(1)).any():
                with jax.enable_x64(True):
                    numbers[finite, 0] = values(rows[finite])
                    if gradients is not None and (live := np.isfinite(numbers[:, 0])).any():
                        numbers[live, 1:] = gradients(rows[live])
        except BaseException as error:
            self._error = error
        return numbers.view(np.uint32).reshape(*words.shape[:-2], -1, 2)

    def _values(self, rows: Array) -> Array:
        most = self._target.max_batch or len(rows)
        if len(rows) > most:
            return np.concatenate(
                [self._values(rows[i : i + most]) for i in range(0, len(rows), most)]
            )
        outcome = self._target.caller.attempt(rows, probe=self._first_call)
        self._first_call = False
        if outcome.error is not None:
            raise outcome.error
        if outcome.raised is not None:
            return np.concatenate([self._values(row[None]) for row in rows])
        return self.tally.check(rows, outcome.values).log_likelihood

    def _gradients(self, rows: Array) -> Array:
        return np.array([self._target.gradient_at(row, counted=False) for row in rows])
