"""What the metrics accept as a sample: an array, or a `Result`."""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from workbench._typing import Array
from workbench.engine.mixture.mixture import as_rows
from workbench.engine.results import Result

Sample: TypeAlias = ArrayLike | Result

_GOLDEN_RATIO = (1 + 5**0.5) / 2


def rows_of(name: str, sample: Sample, columns: int | None = None) -> Array:
    """Finite, equal-weight draws as (n, d), where d must be the reference's `columns` if given."""
    rows = as_rows(name, sample.draws if isinstance(sample, Result) else sample)
    if columns not in (None, rows.shape[1]):
        raise ValueError(
            f"{name} has {rows.shape[1]} columns, but the reference has {columns}. Each row is one "
            "draw, and a flat array is many draws of one parameter."
        )
    return rows


def paired(sample: Sample, reference: Sample) -> tuple[Array, Array]:
    check_same_order(names_of(sample), names_of(reference))
    trusted = rows_of("reference", reference)
    return rows_of("sample", sample, trusted.shape[1]), trusted


def names_of(sample: Sample) -> tuple[str, ...]:
    return sample.names if isinstance(sample, Result) else ()


def check_same_order(names: tuple[str, ...], trusted: tuple[str, ...]) -> None:
    if names != trusted and set(names) == set(trusted):
        raise ValueError(
            f"The sample's columns are {names}, and the reference's are {trusted}. Pass arrays "
            "whose columns are in one order."
        )


def thinned(rows: Array, limit: int | None) -> Array:
    """At most `limit` rows, one from each equal stretch, so that all of a chain is represented.

    The place within a stretch varies, or a fixed stride could pick one of interleaved chains.
    """
    if limit is None or len(rows) <= limit:
        return rows
    edges = np.arange(limit + 1) * len(rows) // limit
    places = np.arange(limit) * _GOLDEN_RATIO % 1
    return rows[edges[:-1] + (places * np.diff(edges)).astype(int)]
