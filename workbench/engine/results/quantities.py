"""A result's parameters and extras, one number at a time, as tables and figures list them."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench._typing import Array
from workbench.engine.variables import Variable, spans

if TYPE_CHECKING:
    from workbench.engine.results.result import Result

FEW_VALUES = 12

_LARGEST_LISTED_ARRAY = 20


class OptionLabel(str):
    """What a file keeps of an option that it cannot hold, such as a function."""


@dataclass(frozen=True)
class Quantity:
    """A scalar, or one element of an array.

    Attributes
    ----------
    variable
        The variable that it belongs to.
    values
        A float for each point. For a category it is the option's index.
    parameter
        False for an extra or a derived quantity.
    """

    name: str
    variable: Variable
    values: Array
    parameter: bool = False
    limits: tuple[float, float] = (-np.inf, np.inf)
    periodic: bool = False

    @property
    def categorical(self) -> bool:
        return self.variable.options is not None

    @property
    def fixed(self) -> bool:
        return self.limits[0] == self.limits[1]


def named_extras(extras: Array | dict[str, Array] | None) -> dict[str, Array]:
    if extras is None:
        return {}
    return extras if isinstance(extras, dict) else {"extras": extras}


def parameter_names(result: "Result") -> set[str]:
    return {*result.names, *(variable.name for variable in result.variables)}


def distinct_extras(result: "Result") -> dict[str, Array]:
    """The extras, renamed where a parameter has the same name."""
    taken = parameter_names(result)
    return {
        f"extra_{name}" if name in taken else name: values
        for name, values in named_extras(result.extras).items()
    }


def quantities(result: "Result", asked: Collection[str] = ()) -> list[Quantity]:
    """The parameters, the scalar extras, short derived arrays, and any array that is `asked`."""
    return [*parameters(result), *_extras(result, asked)]


def parameters(result: "Result") -> list[Quantity]:
    owners = (variable for variable in result.variables for _ in variable.columns)
    return [
        Quantity(name, variable, values, True, (low, high), name in result.periodic)
        for name, variable, values, (low, high) in zip(
            result.names, owners, result.points.T, result.limits, strict=True
        )
    ]


def _extras(result: "Result", asked: Collection[str]) -> Iterator[Quantity]:
    for name, values in distinct_extras(result).items():
        shape = values.shape[1:]
        listed = not shape or (name in result.derived and math.prod(shape) <= _LARGEST_LISTED_ARRAY)
        if not listed and not any(str(each).partition("[")[0] == name for each in asked):
            continue
        options: tuple[Any, ...] | None = None
        if values.dtype.kind == "b":
            options = (False, True)
        elif values.dtype.kind == "U":
            texts, values = np.unique(values, return_inverse=True)
            if not 1 < len(options := tuple(texts.tolist())) <= FEW_VALUES:
                continue
        elif values.dtype.kind not in "iuf":
            continue
        variable = Variable(name, shape, values.dtype.kind != "f", options)
        columns = values.reshape(len(result.points), math.prod(shape)).T
        for label, column in zip(variable.columns, columns, strict=True):
            yield Quantity(label, variable, column.astype(float, copy=False))


def undefined(quantity: Quantity, weights: Array) -> str | None:
    """Where it is NaN or infinite, as in "ratio for 12%"."""
    share = weights[~np.isfinite(quantity.values)].sum()
    return f"{quantity.name} for {100 * share:.3g}%" if share > 0 else None


def values_at(result: "Result", name: str, rows: Array) -> Array:
    """A parameter, an extra or an element of either at those points, in its own type."""
    for variable, span in spans(result.variables):
        if name == variable.name:
            return variable.values(result.points[rows, span])
        if name in variable.columns:
            place = np.unravel_index(variable.columns.index(name), variable.shape)
            return variable.values(result.points[rows, span])[:, *place]
    extras = named_extras(result.extras) | distinct_extras(result)
    if name in extras:
        return extras[name][rows]
    if (array := extras.get(str(name).rpartition("[")[0])) is not None:
        columns = Variable(name.rpartition("[")[0], array.shape[1:]).columns
        if name in columns:
            return array[rows, *np.unravel_index(columns.index(name), array.shape[1:])]
    known = (*(variable.name for variable in result.variables), *distinct_extras(result))
    raise KeyError(f"{name!r} is not in this result, which has {known}.")


def option_labels(variable: Variable) -> tuple[str, ...]:
    """Each option as text, with its index if another reads the same, as two lambdas do."""
    counts = Counter(variable.labels)
    return tuple(
        f"{label} ({index})" if counts[label] > 1 else str(label)
        for index, label in enumerate(variable.labels)
    )


def lacks_options(variable: Variable) -> bool:
    return any(isinstance(option, OptionLabel) for option in variable.options or ())


def option_keys(variable: Variable) -> Sequence[Any]:
    """What a table calls each option: itself, if all are distinct numbers, or else its label."""
    options = variable.options or ()
    numbers = all(isinstance(option, int | float | np.number) for option in options)
    if numbers and len(set(options)) == len(options) and not np.isnan(options).any():
        return options
    return option_labels(variable)


def columns_named(option: str, given: Any, variables: Mapping[str, Variable]) -> list[str]:
    """The columns that these names stand for, an array's name standing for all of its own.

    `variables` maps each column to what it belongs to.
    """
    columns = []
    for name in [given] if isinstance(given, str) else given:
        found = [column for column, owner in variables.items() if name in (column, owner.name)]
        if not found:
            known = list(dict.fromkeys(owner.name for owner in variables.values()))
            raise ValueError(f"{option} names {name!r}, which is unknown. Choose among {known}.")
        columns += found
    return list(dict.fromkeys(columns))


def labels_by_column(
    labels: Mapping[str, Any], variables: Mapping[str, Variable]
) -> dict[str, str]:
    """An array's label gets each element's index, unless it is a list of one for each element."""
    found = {}
    for name, label in sorted(labels.items(), key=lambda item: item[0] in variables):
        columns = columns_named("labels", [name], variables)
        if name in variables:
            found[name] = str(label)
        elif isinstance(label, str):
            found |= {column: _indexed(label, column[len(name) + 1 : -1]) for column in columns}
        else:
            found |= per_element("labels", name, label, variables[columns[0]])
    return found


def per_element(option: str, name: str, given: Any, variable: Variable) -> dict[str, Any]:
    entries = np.array(given, object)
    if entries.shape not in (variable.shape, (len(variable.columns),)):
        raise ValueError(
            f"{option} gives {name!r} the shape {entries.shape}, but it has {variable.shape}."
        )
    return dict(zip(variable.columns, entries.flat, strict=True))


def _indexed(label: str, index: str) -> str:
    if not label.startswith("$") or label.count("$") < 2:
        return f"{label}[{index}]"
    formula, _, rest = label[1:].partition("$")
    base = f"{{{formula}}}" if "_" in formula else formula
    return f"${base}_{{{index.replace(' ', '')}}}${rest}"
