"""Call the user's function and check the shape and type of what it returns."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.errors import EvaluationError


@dataclass(frozen=True)
class Values:
    """What the function gave for n points.

    Attributes
    ----------
    log_likelihood
        Shape (n,).
    extras
        An object array with whatever came beside each value, or None if nothing did.
    failures
        The message of each exception that was counted as zero density, by row.
    """

    log_likelihood: Array
    extras: Array | None = None
    failures: dict[int, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.log_likelihood)

    @staticmethod
    def join(parts: Sequence["Values"]) -> "Values":
        if len(parts) <= 1:
            return parts[0] if parts else Values(np.empty(0))
        sizes = [len(part) for part in parts]
        starts = np.cumsum([0, *sizes]).tolist()
        return Values(
            np.concatenate([part.log_likelihood for part in parts]),
            join_extras([part.extras for part in parts], sizes),
            {
                start + row: message
                for start, part in zip(starts, parts, strict=False)
                for row, message in part.failures.items()
            },
        )


def join_extras(parts: Sequence[Array | None], sizes: Sequence[int]) -> Array | None:
    if all(part is None for part in parts):
        return None
    pairs = zip(parts, sizes, strict=True)
    return np.concatenate([np.empty(size, object) if p is None else p for p, size in pairs])


def describe_point(names: Sequence[str], point: Array) -> str:
    return ", ".join(f"{name}={value:.8g}" for name, value in zip(names, point, strict=True))


class Caller:
    """The function with its calling convention."""

    def __init__(
        self,
        function: Callable[..., Any],
        names: tuple[str, ...],
        vectorized: bool,
        by_name: bool,
        tolerate_errors: bool,
    ) -> None:
        self.function, self.names, self.vectorized = function, names, vectorized
        self._by_name, self._tolerate_errors = by_name, tolerate_errors
        self._as_dict = by_name and _takes_one_dict(function, names)

    def __call__(self, points: Array) -> Values:
        if self.vectorized:
            return self._call_on_batch(points)
        return Values.join([self._call_on_point(point) for point in points])

    def invoke(self, argument: Array) -> Any:
        """The function gets a copy, which it may overwrite."""
        if not self._by_name:
            return self.function(argument.copy())
        named = dict(zip(self.names, argument.T.copy(), strict=True))
        return self.function(named) if self._as_dict else self.function(**named)

    def _call_on_point(self, point: Array) -> Values:
        try:
            returned = self.invoke(point)
        except Exception as error:
            return self._failed(point, error)
        if isinstance(returned, float):
            return Values(np.array([returned]))
        value, extra = _split(returned)
        numbers = self._as_numbers(value, point)
        if numbers.size != 1:
            raise EvaluationError(
                f"The function must return one number per point, but returned shape "
                f"{numbers.shape}. Sum the terms of the log-likelihood, or set vectorized=True if "
                "it takes many points at once.",
                point,
            )
        return Values(numbers.reshape(1), None if extra is None else _objects([extra]))

    def _call_on_batch(self, points: Array) -> Values:
        n = len(points)
        try:
            returned = self.invoke(points)
        except Exception as error:
            return self._failed(points[0], error) if n == 1 else self._bisect(points, error)
        value, extra = _split(returned)
        numbers = self._as_numbers(value, points[0])
        if numbers.shape not in ((n,), (n, 1)) and not (n == 1 and numbers.ndim == 0):
            raise EvaluationError(
                f"With vectorized=True the function must return one value per row, shape ({n},), "
                f"for points of shape {points.shape}, but it returned shape {numbers.shape}."
            )
        return Values(numbers.reshape(n), None if extra is None else _extras_by_row(extra, n))

    def _bisect(self, points: Array, error: Exception) -> Values:
        """Find the rows at fault in a batch that raised."""
        middle = len(points) // 2
        values = Values.join([self(points[:middle]), self(points[middle:])])
        if not self._tolerate_errors:
            raise EvaluationError(
                f"The function raised {error!r} on a batch of {len(points)} points, but not on "
                f"its halves. Set max_batch={middle} or lower."
            ) from error
        return values

    def _failed(self, point: Array, error: Exception) -> Values:
        if self._tolerate_errors:
            return Values(np.array([-np.inf]), failures={0: repr(error)})
        raise EvaluationError(
            f"The function raised {error!r} at {describe_point(self.names, point)}. "
            'To count such points as zero density, set on_error="zero".',
            point,
        ) from error

    def _as_numbers(self, value: Any, point: Array) -> Array:
        try:
            if value is None or isinstance(value, str) or np.iscomplexobj(value):
                raise TypeError
            if np.ma.isMaskedArray(value):
                return np.array(np.ma.filled(value.astype(float), np.nan))
            return np.asarray(value).astype(float)
        except (TypeError, ValueError):
            raise EvaluationError(
                f"The function must return a real number, but returned {value!r:.80} at "
                f"{describe_point(self.names, point)}.",
                point,
            ) from None


def _takes_one_dict(function: Callable[..., Any], names: tuple[str, ...]) -> bool:
    try:
        parameters = inspect.signature(function).parameters
    except (TypeError, ValueError):
        return False
    takes_keywords = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    required = [p for p in parameters.values() if p.default is p.empty]
    return not takes_keywords and len(required) == 1 and not set(names) & set(parameters)


def _split(returned: Any) -> tuple[Any, Any]:
    if not isinstance(returned, tuple) or not returned:
        return returned, None
    value, *rest = returned
    return value, rest[0] if len(rest) == 1 else (tuple(rest) or None)


def _objects(items: Sequence[Any]) -> Array:
    """Arrays are copied, because a function may reuse its buffers."""
    return np.fromiter(map(_snapshot, items), object, len(items))


def _snapshot(extra: Any) -> Any:
    if isinstance(extra, Mapping):
        return {key: _snapshot(value) for key, value in extra.items()}
    if isinstance(extra, tuple | list):
        return tuple(map(_snapshot, extra))
    return np.array(extra) if hasattr(extra, "__array__") else extra


def _extras_by_row(extra: Any, n: int) -> Array:
    named = isinstance(extra, Mapping)
    given = list(extra.values()) if named else list(extra) if isinstance(extra, tuple) else [extra]
    columns = [part if isinstance(part, list) else np.atleast_1d(part) for part in given]
    if any(len(column) != n for column in columns):
        raise EvaluationError(
            f"With vectorized=True each extra must have one entry per point, here {n}, but their "
            f"lengths are {[len(column) for column in columns]}."
        )
    rows = [[column[i] for column in columns] for i in range(n)]
    if named:
        return _objects([dict(zip(extra, row, strict=True)) for row in rows])
    return _objects(rows if isinstance(extra, tuple) else columns[0])  # type: ignore[arg-type]
