"""Call a user's function of named quantities at a result's points.

The function gets one point at a time wherever it can take one. On stacked arrays a function such as
`gain / gain.sum()` would run too, and give a wrong answer of the right shape.
"""

import inspect
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench._typing import Array
from workbench.engine.results.quantities import distinct_extras, lacks_options, values_at

if TYPE_CHECKING:
    from workbench.engine.results.result import Result

_PROBES = 7
_NO_OTHER_POINTS = (
    "gives a point a value that depends on the other points, as `a - a.mean()` does. Those points "
    "are weighted: take such a number from the summary, and use it as a constant."
)


def evaluate(
    result: "Result",
    function: Callable[..., Any],
    rows: Array,
    what: str,
    constants: Mapping[str, Any] | None = None,
) -> Array:
    """One row of values for each of `rows`. `what` names the function in errors."""
    constants = dict(constants or {})
    names = _wanted(result, function, what, constants)
    arguments = {name: values_at(result, name, rows) for name in names}
    call = _Calls(_with_keywords(function), arguments, constants, len(rows), what)
    for variable in result.variables:
        if variable.name in names and lacks_options(variable):
            raise ValueError(
                f"{what} takes {variable.name!r}, whose options the file holds only as labels. "
                "Load it with wb.load(path, prior=prior)."
            )
        if variable.name in names and variable.options is not None and not variable.shape:
            indices = result.points[rows, result.names.index(variable.name)].astype(int)
            call.options[variable.name] = [variable.options[index] for index in indices]
    with np.errstate(all="ignore"):  # the summary reports values that are not finite
        return call.values()


def position_argument(result: "Result", model: Callable[..., Any], what: str) -> str | None:
    """The argument that takes a curve's positions: `x`, or else the first as in `curve_fit`.

    Any other unknown name is likelier to be a misspelt parameter.
    """
    arguments = _signature(model, what).parameters
    if "x" in arguments and "x" not in _known(result):
        return "x"
    first = next(iter(arguments), None)
    return first if first in _unknown(result, arguments) else None


def _unknown(result: "Result", arguments: Mapping[str, inspect.Parameter]) -> list[str]:
    known = _known(result)
    return [
        name
        for name, argument in arguments.items()
        if _is_named(argument) and name not in known and argument.default is argument.empty
    ]


def _known(result: "Result") -> list[str]:
    return [*(variable.name for variable in result.variables), *distinct_extras(result)]


def _wanted(
    result: "Result", function: Callable[..., Any], what: str, constants: Mapping[str, Any]
) -> list[str]:
    known, arguments = _known(result), _signature(function, what).parameters
    if unknown := [name for name in _unknown(result, arguments) if name not in constants]:
        raise TypeError(
            f"{what} takes {unknown[0]!r}, which is not in this result. Name its arguments among "
            f"{known}, or take them all with **values."
        )
    if any(argument.kind is argument.VAR_KEYWORD for argument in arguments.values()):
        return known
    if not (names := [name for name in known if name in arguments and _is_named(arguments[name])]):
        raise TypeError(f"{what} takes nothing from this result. Name its arguments among {known}.")
    return names


def _is_named(argument: inspect.Parameter) -> bool:
    return argument.kind not in (argument.VAR_KEYWORD, argument.VAR_POSITIONAL)


def _signature(function: Any, what: str) -> inspect.Signature:
    try:
        return inspect.signature(function)
    except (TypeError, ValueError):
        raise TypeError(
            f"{what} must be a function with named arguments, such as `lambda a, b: a / b`, "
            f"not {function!r:.60}."
        ) from None


def _with_keywords(function: Callable[..., Any]) -> Callable[..., Any]:
    """A wrapper of `function` that takes its positional-only arguments as keywords."""
    arguments = inspect.signature(function).parameters.values()
    if not (leading := [each for each in arguments if each.kind is each.POSITIONAL_ONLY]):
        return function

    def call(**named: Any) -> Any:
        return function(*[named.pop(each.name, each.default) for each in leading], **named)

    return call


class _Calls:
    def __init__(
        self,
        function: Callable[..., Any],
        arguments: dict[str, Array],
        constants: dict[str, Any],
        count: int,
        what: str,
    ) -> None:
        self._function, self._arguments, self._constants = function, arguments, constants
        self._count, self._what = count, what
        self.options: dict[str, list[Any]] = {}

    def values(self) -> Array:
        try:
            self._at(0)
        except ValueError as error:
            stacked = self._on_arrays()
            if stacked is None:
                raise
            if not self._is_pointwise(stacked):
                raise ValueError(f"{self._what} {_NO_OTHER_POINTS}") from error.__cause__
            return self._checked(stacked)
        values = self._joined([self._at(row) for row in range(self._count)])
        # As from np.outer(a, x), which makes a table of one row out of one point.
        padded = values.ndim > 1 and values.shape[1] == 1
        if padded and _alike(self._on_arrays(), values[:, 0]):
            return values[:, 0]
        # As from a - a.mean(), which is zero for each point alone.
        scalars = all(each.ndim == 1 for each in self._arguments.values())
        if scalars and values.ndim == 1 and len(np.unique(values)) == 1:
            stacked = self._on_arrays()
            if stacked is not None and stacked.ndim == 1 and not _alike(stacked, values):
                raise ValueError(f"{self._what} {_NO_OTHER_POINTS}")
        return values

    def _at(self, row: int) -> Array:
        point = {name: values[row] for name, values in self._arguments.items()}
        point |= {name: options[row] for name, options in self.options.items()}
        try:
            # Both are copied, since the function may overwrite its input or reuse its output.
            return np.array(self._function(**_copies(point | self._constants)))
        except Exception as error:
            where = ", ".join(f"{name}={value!s:.60}" for name, value in point.items())
            raise ValueError(
                f"{self._what} raised {type(error).__name__} at {where:.300}: {error}"
            ) from error

    def _on_arrays(self, rows: Any = slice(None)) -> Array | None:
        """None unless the function takes stacked points, and returns a row for each."""
        stacked = {name: values[rows] for name, values in self._arguments.items()}
        try:
            values = np.array(self._function(**_copies(stacked | self._constants)))
        except Exception:
            return None
        return values if values.shape[:1] == np.arange(self._count)[rows].shape else None

    def _is_pointwise(self, values: Array) -> bool:
        probes = np.linspace(0, self._count - 1, _PROBES).astype(int)
        return all(_alike(self._on_arrays(rows), values[rows]) for rows in (probes, probes[2::-1]))

    def _joined(self, values: list[Array]) -> Array:
        if len(shapes := {value.shape for value in values}) > 1:
            raise ValueError(
                f"{self._what} must return one shape at every point, but it returned "
                f"{' and '.join(map(str, sorted(shapes)[:2]))}."
            )
        if len({self._checked(value).dtype.kind == "U" for value in values}) > 1:
            raise TypeError(f"{self._what} returned text at some points and numbers at others.")
        return np.array(values)

    def _checked(self, values: Array) -> Array:
        if values.dtype.kind not in "biufU":
            raise TypeError(
                f"{self._what} must return real numbers, booleans or text, but it returned "
                f"{values.ravel()[:1].tolist()[0]!r:.60}. Return NaN where it has no value."
            )
        return values


def _copies(values: Mapping[str, Any]) -> dict[str, Any]:
    return {k: v.copy() if isinstance(v, np.ndarray) else v for k, v in values.items()}


def _alike(first: Array | None, second: Array) -> bool:
    if first is None or first.shape != second.shape:
        return False
    if first.dtype.kind != "f" or second.dtype.kind != "f":
        return bool(np.array_equal(first, second))
    # Sums in another order round differently, and a value near zero may be a difference of those.
    size = np.abs(second[np.isfinite(second)]).max(initial=0.0)
    return bool(np.allclose(first, second, 1e-5, 1e-5 * size, equal_nan=True))
