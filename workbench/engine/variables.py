"""What the columns of a point stand for: numbers, arrays, integers and categories."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workbench._typing import Array

# An integer with at most this many likely values is treated as a category.
FEW_VALUES = 12


@dataclass(frozen=True)
class Variable:
    """A parameter as the user named it. It takes up consecutive columns of a point.

    Attributes
    ----------
    shape
        Empty for a single number. An array's columns are in row-major order.
    discrete
        Whether its columns hold whole numbers.
    options
        For a category, what each whole number from 0 stands for.
    """

    name: str
    shape: tuple[int, ...] = ()
    discrete: bool = False
    options: tuple[Any, ...] | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of its columns: "a" for a number, and "a[0]", "a[1]", ... for a vector."""
        if not self.shape:
            return (self.name,)
        return tuple(f"{self.name}[{', '.join(map(str, i))}]" for i in np.ndindex(self.shape))

    @property
    def labels(self) -> tuple[str, ...]:
        """Each option as text."""
        return tuple(getattr(option, "__name__", str(option)) for option in self.options or ())

    def values(self, columns: Array) -> Any:
        """Its values, from its columns of one point or of each row. A category gives options."""
        values = columns.reshape((*columns.shape[:-1], *self.shape)).copy()
        if self.discrete:
            values = values.astype(np.int64)
        if self.options is None:
            return values[()]
        return self.options[values] if values.ndim == 0 else _as_array(self.options)[values]


def describe_point(variables: Sequence[Variable], point: Array) -> str:
    """The point as text for a message, with each category as its option."""
    columns = [(name, dict(enumerate(each.labels))) for each in variables for name in each.columns]
    return ", ".join(
        f"{name}={labels.get(value, format(value, '.8g'))}"
        for (name, labels), value in zip(columns, point, strict=True)
    )


def _as_array(options: tuple[Any, ...]) -> Array:
    kinds = {type(option) for option in options}
    if len(kinds) == 1 and kinds <= {str, bool, int, float}:
        return np.array(options)
    return np.fromiter(options, object, len(options))


def scalars(names: Sequence[str]) -> tuple[Variable, ...]:
    return tuple(map(Variable, names))


def over_columns(names: tuple[str, ...], known: Sequence[Variable]) -> tuple[Variable, ...]:
    """The variables that make up these columns. An array that is not whole falls into scalars."""
    distinct = {variable.name: variable for variable in known}.values()
    owners = {column: variable for variable in distinct for column in variable.columns}
    variables, start = [], 0
    while start < len(names):
        variable = owners.get(names[start], Variable(names[start]))
        if names[start : start + len(variable.columns)] != variable.columns:
            variable = replace(variable, name=names[start], shape=())
        variables.append(variable)
        start += len(variable.columns)
    return tuple(variables)


def spans(variables: Sequence[Variable]) -> Iterator[tuple[Variable, slice]]:
    """Each variable, with its columns of a point."""
    start = 0
    for variable in variables:
        stop = start + math.prod(variable.shape)
        yield variable, slice(start, stop)
        start = stop


def by_name(variables: Sequence[Variable], points: Array) -> dict[str, Any]:
    """One point, or one in each row, as the values of each variable."""
    return {
        variable.name: variable.values(points[..., span]) for variable, span in spans(variables)
    }


def by_column(variables: Sequence[Variable], given: Any) -> dict[str, Any]:
    """The inverse of `by_name`, for a dict or a table that may name arrays or their columns."""
    columns = {key: given[key] for key in given}
    for variable in variables:
        if variable.name not in columns or not (variable.shape or variable.options):
            continue
        values = columns.pop(variable.name)
        if variable.options is not None:
            columns[variable.name] = index_of(variable, values)
            continue
        values = np.asarray(values, float)
        if values.shape[-len(variable.shape) :] != variable.shape:
            raise ValueError(
                f"{variable.name!r} has shape {variable.shape}, but its values have shape "
                f"{values.shape}."
            )
        rows = values.reshape(*values.shape[: -len(variable.shape)], -1)
        columns.update(zip(variable.columns, np.moveaxis(rows, -1, 0), strict=True))
    return columns


def index_of(variable: Variable, values: Any) -> Any:
    """The index of an option, or of each in an array of them."""
    for index, option in enumerate(variable.options or ()):
        comparable = np.isscalar(values) or isinstance(values, tuple)
        if values is option or (comparable and np.array_equal(values, option)):
            return index
    if isinstance(values, str) and values in variable.labels:
        return variable.labels.index(values)
    if np.iterable(values) and not isinstance(values, str):
        return np.array([index_of(variable, each) for each in values])
    raise ValueError(f"{values!r:.40} is not among {variable.name!r}'s options {variable.labels}.")


def discrete_columns(variables: Sequence[Variable]) -> Array:
    return np.array([v.discrete for v in variables for _ in v.columns], bool)
