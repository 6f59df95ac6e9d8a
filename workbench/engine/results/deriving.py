"""Add quantities that are computed from a result's own."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench.engine.results.quantities import distinct_extras, named_extras, parameter_names
from workbench.engine.results.user_functions import evaluate

if TYPE_CHECKING:
    from workbench.engine.results.result import Result


def derive(result: "Result", functions: Mapping[str, Callable[..., Any]]) -> "Result":
    """Add the derived quantities to the extras, which every operation on a result keeps."""
    if not functions:
        raise TypeError("derive needs a named function, as in derive(ratio=lambda a, b: a / b).")
    taken = {*parameter_names(result), *distinct_extras(result)} - set(result.derived)
    if clashes := [name for name in functions if name in taken]:
        raise ValueError(f"{clashes[0]!r} is a parameter or an extra already. Choose another name.")
    rows = np.arange(len(result.points))
    for name, function in functions.items():
        values = evaluate(result, function, rows, f"The function for {name!r}")
        result = replace(
            result,
            extras=named_extras(result.extras) | {name: values},
            derived=tuple(dict.fromkeys([*result.derived, name])),
        )
    return result
