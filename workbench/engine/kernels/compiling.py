"""Compile a kernel with numba, and keep it on disk where that is possible."""

from collections.abc import Callable
from typing import Any

from numba import njit


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit`, cached and without the GIL.

    numba refuses to cache if the install and the user's home are both read-only. Each process then
    compiles for itself.
    """

    def compiled(function: Callable[..., Any]) -> Any:
        try:
            return njit(nogil=True, cache=True, **options)(function)
        except RuntimeError:
            return njit(nogil=True, **options)(function)

    return compiled
