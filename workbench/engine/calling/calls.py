"""Call the user's function and check the shape and type of what it returns."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.calling.compilation import compilations, is_jax_array
from workbench.engine.calling.returned import detached, real_numbers
from workbench.engine.calling.signatures import (
    calling_advice,
    may_be_miscalled,
    refused_its_arguments,
    takes_one_dict,
)
from workbench.engine.calling.spool import kept
from workbench.engine.variables import Variable, by_name, describe_point
from workbench.errors import EvaluationError, OutOfMemoryError

PROBE_CALLS = 2


@dataclass(frozen=True)
class Values:
    """What the function gave for n points.

    Attributes
    ----------
    log_likelihood
        Shape (n,). From a `GradientCaller` it holds the derivatives, shape (n, d).
    extras
        An object array with whatever came beside each value, or None if nothing did.
    failures
        The message of each exception that was counted as zero density, by row.
    points
        Where a checkpoint gave values, the points at which they were computed. Those may differ
        by rounding from the points that were asked for.
    """

    log_likelihood: Array
    extras: Array | None = None
    failures: dict[int, str] = field(default_factory=dict)
    points: Array | None = None

    def __len__(self) -> int:
        return len(self.log_likelihood)

    def take(self, rows: Array) -> "Values":
        chosen = enumerate(rows.tolist() if self.failures else ())
        return Values(
            self.log_likelihood[rows],
            None if self.extras is None else self.extras[rows],
            {new: self.failures[old] for new, old in chosen if old in self.failures},
        )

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


@dataclass
class CallOutcome:
    """What came of giving some points to the function.

    Attributes
    ----------
    values
        Those of the leading points, which may be none.
    calls
        The points really given to the function.
    seconds, slowest
        The time that all its calls took, and the longest of them.
    error
        What ends the run: an `EvaluationError` or a `KeyboardInterrupt`.
    raised
        What a vectorized function raised on several points, of which any may be at fault.
    compiled
        Whether a vectorized function made JAX trace or compile, or returned a JAX array.
    """

    values: Values = field(default_factory=lambda: Values(np.empty(0)))
    calls: int = 0
    seconds: float = 0.0
    slowest: float = 0.0
    error: BaseException | None = None
    raised: BaseException | None = None
    compiled: bool = False


def join_extras(parts: Sequence[Array | None], sizes: Sequence[int]) -> Array | None:
    if all(part is None for part in parts):
        return None
    pairs = zip(parts, sizes, strict=True)
    return np.concatenate([np.empty(size, object) if p is None else p for p, size in pairs])


class Caller:
    """The function with its calling convention.

    It carries the function's `gradient`, so that data which the two share reach a worker once.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        variables: tuple[Variable, ...],
        vectorized: bool,
        by_name: bool,
        tolerate_errors: bool,
        gradient: "GradientCaller | None" = None,
    ) -> None:
        self.function, self.variables, self.vectorized = function, variables, vectorized
        self.names = tuple(column for variable in variables for column in variable.columns)
        self._keywords = tuple(variable.name for variable in variables)
        self._all_scalars = not any(v.shape or v.discrete for v in variables)
        self._by_name, self.tolerate_errors = by_name, tolerate_errors
        self._as_dict = by_name and takes_one_dict(function, self._keywords)
        self.gradient = gradient
        self.value_shape: tuple[int, ...] = ()

    def attempt(self, points: Array, seconds: float = math.inf, probe: bool = False) -> CallOutcome:
        """Evaluate the points in order, until one fails or `seconds` have passed.

        With `probe`, an exception leads to at most `PROBE_CALLS` more calls, which tell whether
        `vectorized` is set the wrong way.
        """
        outcome, started = CallOutcome(), time.perf_counter()
        try:
            if self.vectorized:
                self._call_on_batch(points, outcome, probe)
            else:
                self._call_on_each(points, outcome, started + seconds, probe)
        except (EvaluationError, KeyboardInterrupt) as error:
            outcome.error = error
        outcome.seconds = time.perf_counter() - started
        if self.vectorized:
            outcome.slowest = outcome.seconds
        return outcome

    def invoke(self, argument: Array) -> Any:
        """The function gets a copy, which it may overwrite."""
        if not self._by_name:
            return self.function(argument.copy())
        if self._all_scalars:  # ten times as quick
            named = dict(zip(self.names, argument.T.copy(), strict=True))
        else:
            named = by_name(self.variables, argument)
        return self.function(named) if self._as_dict else self.function(**named)

    def _call_on_each(self, points: Array, outcome: CallOutcome, until: float, probe: bool) -> None:
        numbers: list[float] = []
        extras: dict[int, Any] = {}
        failures: dict[int, str] = {}
        before = time.perf_counter()
        try:
            for row, point in enumerate(points):
                outcome.calls += 1
                try:
                    number = self.invoke(point)
                except Exception as error:
                    if probe and self._might_want_rows(error):
                        self._refuse_if_vectorized(point, error, outcome)
                    failures[row], number = self._tolerated(point, error), -math.inf
                if not isinstance(number, float):
                    number, extra = self._one_number(number, point)
                    if extra is not None:
                        extras[row] = kept(extra)
                if number == math.inf:
                    raise self._infinite(point)
                numbers.append(number)
                now = time.perf_counter()
                outcome.slowest, before = max(outcome.slowest, now - before), now
                if now >= until:
                    break
        finally:
            n = len(numbers)
            beside = np.fromiter(map(extras.get, range(n)), object, n) if extras else None
            outcome.values = Values(np.array(numbers, float), beside, failures)

    def _one_number(self, returned: Any, point: Array) -> tuple[float, Any]:
        value, extra = _split(returned)
        numbers = self._as_numbers(value, point)
        if numbers.size != 1:
            raise EvaluationError(
                f"The function must return one number per point, but returned shape "
                f"{numbers.shape}. Sum the terms of the log-likelihood, or set vectorized=True if "
                "it takes many points at once.",
                point,
            )
        return numbers.item(), extra

    def _call_on_batch(self, points: Array, outcome: CallOutcome, probe: bool) -> None:
        n = outcome.calls = len(points)
        before = compilations()
        try:
            returned = self.invoke(points)
        except Exception as error:
            outcome.compiled = compilations() > before
            if probe:
                self._refuse_unless_vectorized(points, error, outcome)
            if n > 1:
                outcome.raised = error
            else:
                failures = {0: self._tolerated(points[0], error)}
                outcome.values = Values(np.array([-np.inf]), failures=failures)
            return
        value, extra = _split(returned)
        outcome.compiled = compilations() > before or is_jax_array(value)
        numbers = self._as_numbers(value, points[0])
        if numbers.shape not in ((n,), (n, 1)) and not (n == 1 and numbers.ndim == 0):
            raise EvaluationError(
                f"With vectorized=True the function must return one value per row, shape ({n},), "
                f"for points of shape {points.shape}, but it returned shape {numbers.shape}. Sum "
                "over the last axis only, or leave out vectorized=True if it takes one point."
            )
        values = Values(numbers.reshape(n), None if extra is None else _extras_by_row(extra, n))
        if (infinite := values.log_likelihood == np.inf).any():
            outcome.values = values.take(np.arange(infinite.argmax()))
            raise self._infinite(points[infinite.argmax()])
        outcome.values = values

    def _might_want_rows(self, error: Exception) -> bool:
        """A tolerated ValueError is more likely a point outside the function's domain."""
        suspects = IndexError if self.tolerate_errors else (IndexError, TypeError, ValueError)
        return isinstance(error, suspects)

    def _refuse_if_vectorized(self, point: Array, error: Exception, outcome: CallOutcome) -> None:
        if self._shape_returned(point[None], outcome) in ((1,), (1, 1)):
            raise EvaluationError(
                f"The function raised {error!r} at {describe_point(self.variables, point)}, but "
                f"accepts that point as an array of shape {point[None].shape}. If it takes many "
                "points at once, set vectorized=True.",
                point,
            ) from error

    def _refuse_unless_vectorized(
        self, points: Array, error: Exception, outcome: CallOutcome
    ) -> None:
        fails_on_a_row = len(points) == 1 or self._shape_returned(points[:1], outcome) is None
        if fails_on_a_row and self._shape_returned(points[0], outcome) in ((), (1,)):
            raise EvaluationError(
                f"The function raised {error!r} on points of shape {points.shape}, but accepts a "
                f"single point, shape {points[0].shape}. Leave out vectorized=True, or make it "
                "take one point per row.",
                points[0],
            ) from error

    def _shape_returned(self, argument: Array, outcome: CallOutcome) -> tuple[int, ...] | None:
        outcome.calls += 1
        try:
            return np.shape(_split(self.invoke(argument))[0])
        except Exception:
            return None

    def _tolerated(self, point: Array, error: Exception) -> str:
        if isinstance(error, MemoryError):
            raise OutOfMemoryError.caused_by(error)
        keywords = self._keywords if self._by_name and not self._as_dict else ()
        hopeless = refused_its_arguments(self.function, keywords, error)
        if self.tolerate_errors and not hopeless:
            return repr(error)
        parts = [f"The function raised {error!r} at {describe_point(self.variables, point)}."]
        if may_be_miscalled(error):
            given = self._keywords if self._by_name else self.names
            parts.append(calling_advice(given, self._by_name, self._as_dict))
        if not hopeless:
            parts.append('To count such points as zero density, set on_error="zero".')
        raise EvaluationError(" ".join(parts), point) from error

    def _infinite(self, point: Array) -> EvaluationError:
        return EvaluationError(
            f"The function returned +inf at {describe_point(self.variables, point)}. A log density "
            "must be finite or -inf: fix the overflow, or keep the prior away from that point.",
            point,
        )

    def _as_numbers(self, value: Any, point: Array) -> Array:
        try:
            return real_numbers(value)
        except Exception as error:
            raise EvaluationError(
                f"The function must return a real number, but returned {value!r:.80} at "
                f"{describe_point(self.variables, point)}: {str(error).rstrip('.')}.",
                point,
            ) from None


class GradientCaller(Caller):
    """The user's gradient. It gets one point a call, as a single row if it is `vectorized`."""

    def __init__(
        self,
        function: Callable[..., Any],
        variables: tuple[Variable, ...],
        vectorized: bool,
        by_name: bool,
    ) -> None:
        super().__init__(function, variables, False, by_name, tolerate_errors=False)
        self._takes_rows, self.value_shape = vectorized, (len(self.names),)

    def at(self, point: Array) -> Array:
        try:
            returned = self.invoke(point[None] if self._takes_rows else point)
            if isinstance(returned, Mapping):
                level = {v.name: np.zeros(v.shape) for v in self.variables if v.discrete}
                named = {**returned, **level}
                returned = np.concatenate([np.ravel(detached(named[k])) for k in self._keywords])
            # A copy, because a function may reuse its buffers.
            slopes = np.asarray(detached(returned), float).flatten()
        except Exception as error:
            where = describe_point(self.variables, point)
            raise EvaluationError(f"The gradient raised {error!r} at {where}.", point) from error
        if slopes.shape != point.shape:
            raise EvaluationError(
                f"The gradient must return {len(point)} values per point, not {len(slopes)}.", point
            )
        return slopes

    def _call_on_each(self, points: Array, outcome: CallOutcome, until: float, probe: bool) -> None:
        rows: list[Array] = []
        before = time.perf_counter()
        try:
            for point in points:
                outcome.calls += 1
                rows.append(self.at(point))
                now = time.perf_counter()
                outcome.slowest, before = max(outcome.slowest, now - before), now
                if now >= until:
                    break
        finally:
            outcome.values = Values(np.reshape(rows, (-1, *self.value_shape)))


def _split(returned: Any) -> tuple[Any, Any]:
    if not isinstance(returned, tuple) or not returned:
        return returned, None
    value, *rest = returned
    return value, rest[0] if len(rest) == 1 else (tuple(rest) or None)


def _objects(items: Sequence[Any]) -> Array:
    return np.fromiter(map(kept, items), object, len(items))


def _extras_by_row(extra: Any, n: int) -> Array:
    named = isinstance(extra, Mapping)
    given = list(extra.values()) if named else list(extra) if isinstance(extra, tuple) else [extra]
    columns = [part if isinstance(part, list) else np.atleast_1d(detached(part)) for part in given]
    if any(len(column) != n for column in columns):
        raise EvaluationError(
            f"With vectorized=True each extra must have one entry per point, here {n}, but their "
            f"lengths are {[len(column) for column in columns]}."
        )
    rows = [[column[i] for column in columns] for i in range(n)]
    if named:
        return _objects([dict(zip(extra, row, strict=True)) for row in rows])
    return _objects(rows if isinstance(extra, tuple) else columns[0])  # type: ignore[arg-type]
