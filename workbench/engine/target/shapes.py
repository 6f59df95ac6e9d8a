"""How many rows a vectorized function gets in one call."""

import math
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

MOST_SHAPES = 10

# BLAS rounds a row alike in two batches only if they are cut at a multiple of its block size.
_ROW_BLOCK = 16
_PIECES_PER_WORKER = 2
# A function's temporary arrays grow with its batch, and beyond this size nothing is gained.
_MAX_ROWS = 16_384
# The most useful first, in case earlier calls have left no room for all.
_FIXED_SIZES = (16, 256, 4, 64, 1024, 4096, _MAX_ROWS)

# A later run finds its first shapes compiled already, and would see no sign of JAX in them.
_compiled_before: "weakref.WeakSet[Callable[..., Any]]" = weakref.WeakSet()


class Shapes:
    """Chooses batch sizes: any, until the function is seen to be recompiled for each size.

    From then on batches are cut into chunks of a few fixed sizes. With those used until then,
    they number at most `MOST_SHAPES`.
    """

    def __init__(self, function: Callable[..., Any], max_batch: int | None) -> None:
        self._function, self._max_batch = function, max_batch
        self._used: set[int] = set()
        self._queued: set[int] = set()
        self._sizes: set[int] = set()

    def cuts(self, n: int, workers: int | None) -> range:
        """The rows at which a batch is divided in any case. `workers` is None in a serial run."""
        if self._max_batch or workers is None:
            return range(0, n, self._max_batch or _MAX_ROWS)
        blocks = math.ceil(n / (_ROW_BLOCK * _PIECES_PER_WORKER * workers))
        return range(0, n - _ROW_BLOCK + 1, min(_ROW_BLOCK * blocks, _MAX_ROWS))

    def begin_batch(self, sizes: Iterable[int]) -> None:
        """Fix the batch's chunks as queued, so that they do not depend on the replies' timing."""
        self._queued = set() if self._sizes else set(sizes)
        self._used |= self._queued

    def choose(self, n: int) -> int:
        """How many of n rows to send next."""
        if self._sizes and n not in self._queued:
            return max(size for size in self._sizes if size <= n)
        self._used.add(n)
        return n

    def learn(self, compiled: bool) -> None:
        """Record whether a call of the function compiled. Call this after every one."""
        if self._sizes:
            return
        with suppress(TypeError):  # not every callable has a hash and weak references
            if compiled:
                _compiled_before.add(self._function)
            compiled = self._function in _compiled_before
        if compiled:
            self._sizes = self._fixed_sizes()

    def _fixed_sizes(self) -> set[int]:
        largest = min(self._max_batch or _MAX_ROWS, _MAX_ROWS)
        wanted = {size for size in _FIXED_SIZES if size < largest} | {1, largest}
        allowed = self._used | {1}
        for size in (*_FIXED_SIZES, largest):
            if size in wanted and len(allowed) < MOST_SHAPES:
                allowed.add(size)
        # Without the earlier sizes where possible, since a resumed run has other such sizes.
        return wanted if wanted <= allowed else allowed
