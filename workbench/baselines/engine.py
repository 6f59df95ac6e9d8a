"""Compile a baseline's code, keep it for later runs, and account for what it costs."""

import time
from collections.abc import Callable, Hashable
from functools import lru_cache, partial
from typing import Any

import jax
import numpy as np

from workbench._typing import Array
from workbench.baselines.density import Density
from workbench.baselines.fingerprints import Fingerprint
from workbench.engine.samplers.plan import Plan, Reserve, Spent
from workbench.engine.target import Target

_PROGRAMS_KEPT = 48
_CHUNK_SECONDS = 0.25
_CHUNK_GROWTH = 1.5


def random_key(rng: np.random.Generator) -> Array:
    """A key for `jax.random`, as a plain array that compiled code can take."""
    return rng.integers(2**32, size=2, dtype=np.uint32)


class Engine:
    """One run's access to compiled code and to its budgets.

    Attributes
    ----------
    density
        The target, as JAX sees it.
    """

    def __init__(self, target: Target, method: str, needs_gradient: bool) -> None:
        started = time.perf_counter()
        self.density = Density(target, method, needs_gradient)
        self._compile_seconds = time.perf_counter() - started
        self._evaluations = self._gradients = 0
        self._reported = Spent(0, 0, 0.0)
        self._own_programs: dict[Hashable, Any] = {}
        self._busy_seconds, self._granted, self._pace = 0.0, 0, 1.0

    @property
    def details(self) -> dict[str, float]:
        return {"compile_seconds": self._compile_seconds, "gradient_evaluations": self._gradients}

    @property
    def warnings(self) -> tuple[list[str], list[str]]:
        """The faults and the notes that the function's values have given cause for."""
        tally = self.density.host.tally
        return tally.faults(), tally.notes()

    def compile(self, function: Callable[..., Any], *static: Hashable) -> Callable[..., Any]:
        """`function(density, *static, *arguments)`, as a compiled function of the arguments.

        The arguments are numbers, arrays or trees of them, and the outcome is a tree of NumPy
        arrays. The code is kept for later runs on the same density, with the same `static` and
        the same shapes. So `function` must be defined at module level, and settings that do not
        fix a shape are better passed as arguments.
        """
        return partial(self._call, function, static)

    def afford(self, cost: int, wanted: int = 1) -> Plan[int]:
        """How many of `wanted` iterations to run now, if each takes `cost` evaluations.

        Use it with `yield from`. The answer is at least 1: if the budget or the time does not
        allow that, the run ends here with its last `Step`. Chunks start short, and grow until
        they last about a quarter of a second, which keeps Ctrl-C and `max_seconds` prompt.
        """
        allowance = yield Reserve(cost)
        return int(min(self.chunk_length(wanted), allowance / max(cost, 1)))

    def chunk_length(self, wanted: int) -> int:
        """As `afford`, for code that yields a `Reserve` and keeps to the allowance itself."""
        if self._granted and self._busy_seconds:
            timely = self._granted * _CHUNK_SECONDS / self._busy_seconds
            self._pace = max(1.0, min(self._pace * _CHUNK_GROWTH, timely, 1e9))
        self._busy_seconds, self._granted = 0.0, min(int(self._pace), wanted)
        return self._granted

    def charge(self, evaluations: int, gradients: int | None = None) -> None:
        """Count evaluations, of which `gradients` came with a gradient: by default, all."""
        self._evaluations += int(evaluations)
        self._gradients += int(evaluations if gradients is None else gradients)

    def take_spent(self) -> Spent:
        """The cost since this was last asked."""
        before, now = (
            self._reported,
            Spent(self._evaluations, self._gradients, self._compile_seconds),
        )
        self._reported = now
        return Spent(
            now.evaluations - before.evaluations,
            now.gradients - before.gradients,
            now.compile_seconds - before.compile_seconds,
        )

    def _call(self, function: Callable[..., Any], static: Hashable, *arguments: Any) -> Any:
        leaves, tree = jax.tree.flatten(arguments)
        leaves = [np.asarray(leaf) for leaf in leaves]
        arguments = jax.tree.unflatten(tree, leaves)
        key = (function, static, tree, tuple((leaf.shape, leaf.dtype) for leaf in leaves))
        if key not in self._own_programs:
            started = time.perf_counter()
            self._own_programs[key] = self._program(key, arguments)
            self._compile_seconds += time.perf_counter() - started
        started = time.perf_counter()
        with self.density.host.watched():
            outcome = jax.device_get(self._own_programs[key](*arguments))
        self._busy_seconds += time.perf_counter() - started
        return outcome

    def _program(self, key: tuple[Any, ...], arguments: Any) -> Any:
        function, static = key[:2]
        fingerprint = self.density.fingerprint
        kept = _kept(fingerprint.digest, key) if fingerprint else {}
        for earlier, program in kept.copy().items():
            if earlier.current:
                return program
        program = jax.jit(partial(function, self.density, *static)).lower(*arguments).compile()
        if fingerprint:
            kept.clear()
            kept[fingerprint] = program
        return program


@lru_cache(maxsize=_PROGRAMS_KEPT)
def _kept(digest: bytes, key: Hashable) -> dict[Fingerprint, Any]:
    """Where runs with equal code and data leave their program for each other.

    `jax.jit` keeps its own by the function's identity, and so misses a change in the data.
    """
    return {}
