"""Logistic regression between two classes, by default versicolor against setosa.

    P(second class) = 1 / (1 + exp(-(intercept + slopes · features)))

Features are standardised, so their units do not matter, and each slope has a N(0, 1) prior. The
paper's model has no intercept. Where there is one, its prior is N(0, 2.5²).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from types import ModuleType
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from workbench import reading
from workbench._checks import check_range
from workbench._typing import Array
from workbench.engine.mixture import Mixture
from workbench.errors import DataError
from workbench.paper.wgma import WGMA
from workbench.problems.datasets import read_once, split_rows, table_path
from workbench.problems.paper import paper_wgma
from workbench.problems.priors import Normal
from workbench.problems.problem import Problem
from workbench.reading import FileOptions, Label, Number, Source
from workbench.reading.columns import Column

__all__ = ["FEATURES", "Examples", "predict", "problem", "read"]

FEATURES = ("sepal_length", "sepal_width", "petal_length", "petal_width")
"""The columns that `read` takes as features by default."""

_INTERCEPT = Normal(0.0, 2.5)
_VIEW_OF_FLOWERS = [(-2.0, 4.0), (-4.0, 2.0), (-2.0, 5.0), (-2.0, 5.0)]
_SCORES_AT_ONCE = 2**18


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows of two classes.

    Attributes
    ----------
    columns, measurements
        The features' names, and their values as given: (n, features).
    classes, labels
        The two classes, and each row's as 0 or 1.
    centre, spread
        What standardises the measurements. A slope over its spread is per unit of the measurement.
    intercept
        Whether the model has one, as its first parameter.
    left_out
        How many rows of the table were of other classes.
    """

    columns: tuple[str, ...]
    measurements: Array
    classes: tuple[str, str]
    labels: np.ndarray
    centre: Array
    spread: Array
    intercept: bool
    left_out: int

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def features(self) -> Array:
        return (self.measurements - self.centre) / self.spread

    def split(self, test_share: float = 0.3, seed: int = 111) -> tuple[Self, Self]:
        """Training and test rows, by default the paper's. The training rows standardise both."""
        parts = split_rows(len(self), test_share, seed)
        seen = self.measurements[parts[0]]
        _check_variation("The training set", self.columns, seen)
        scaled = replace(self, centre=seen.mean(axis=0), spread=seen.std(axis=0))
        training, test = (
            replace(scaled, measurements=self.measurements[rows], labels=self.labels[rows])
            for rows in parts
        )
        return training, test


def read(
    data: "Source | None" = None,
    *,
    features: str | Sequence[str] = FEATURES,
    label: str = "species",
    classes: Sequence[Any] | None = None,
    intercept: bool | None = None,
    **options: Unpack[FileOptions],
) -> Examples:
    """A table with a row per example: by default Fisher's 100 setosa and versicolor flowers.

    Parameters
    ----------
    features, label
        The numeric columns, and the column of classes.
    classes
        Two labels: the model gives the probability of the second. Rows of any other are left out.
        A table with only two needs none, and they are then taken in alphabetical order.
    intercept
        By default there is one for your own data, and none for the paper's flowers. Without it,
        an average row has even odds, which is wrong unless the classes are about equally common.
    """
    names = (features,) if isinstance(features, str) else tuple(features)
    if not isinstance(intercept, bool | None):
        raise TypeError(f"intercept must be True or False, not {intercept!r}.")
    has_intercept = data is not None if intercept is None else intercept
    if not names or (has_intercept and "intercept" in names):
        raise ValueError("features must name at least one column, and none called 'intercept'.")
    keys = ["features", *(f"features[{place}]" for place in range(1, len(names)))]
    columns: dict[str, Column] = {key: Number(name) for key, name in zip(keys, names, strict=True)}
    source = table_path("iris") if data is None else data
    table = reading.read(source, columns | {"label": Label(label)}, min_rows=2, **options)
    if data is None and classes is None:
        classes = ("setosa", "versicolor")
    pair = _two_classes(f"{table.origin}, column {label!r}", table["label"], classes)
    chosen = np.isin(table["label"], pair)
    values = np.column_stack([table[key] for key in keys])[chosen]
    _check_variation(table.origin, names, values)
    labels = (table["label"][chosen] == pair[1]).astype(int)
    centre, spread = values.mean(axis=0), values.std(axis=0)
    return Examples(names, values, pair, labels, centre, spread, has_intercept, int(sum(~chosen)))


def problem(
    data: "Examples | Source | None" = None, *, prior_sd: float = 1.0, **options: Any
) -> Problem:
    """The posterior given every row of `data`. Without data, that of the paper's training flowers.

    `prior_sd` is that of each slope, in log odds per sd of its feature. The `options` are those of
    `read`.
    """
    examples = read_once(Examples, read, data, options)
    examples = examples.split()[0] if data is None else examples
    slope = Normal(0.0, check_range("prior_sd", prior_sd, above=True))
    prior = {"intercept": _INTERCEPT} if examples.intercept else {}
    prior |= dict.fromkeys(examples.columns, slope)
    signed = _design(examples, examples.measurements).T * (2 * examples.labels - 1)
    as_published = data is None and not options and prior_sd == 1
    wide_view = [(-4 * each.sd, 4 * each.sd) for each in prior.values()]
    return Problem(
        name="iris",
        title="Iris logistic regression" if data is None else "Logistic regression",
        names=tuple(prior),
        formula=partial(_log_likelihood, signed),
        compiled=partial(_log_likelihood_in_blocks, signed),
        prior=prior,
        plot_bounds=_VIEW_OF_FLOWERS if as_published else wide_view,
        paper=partial(_paper_sampler, len(prior)),
    )


def predict(training: Examples, draws: ArrayLike, measurements: ArrayLike) -> Array:
    """The probability of the second class for each row of `measurements`, in their own units.

    It is the mean over `draws`, from a fit to `training`.
    """
    rows, points = np.array(measurements, float, ndmin=2), np.array(draws, float, ndmin=2)
    if rows.shape[1:] != (len(training.columns),):
        raise ValueError(f"measurements has shape {rows.shape}, but a row is {training.columns}.")
    design = _design(training, rows)
    if points.shape[1:] != design.shape[1:]:
        raise ValueError(f"draws has shape {points.shape}, for {design.shape[1]} parameters.")
    return np.concatenate([expit(part @ points.T).mean(1) for part in _blocks(design, len(points))])


def _two_classes(where: str, labels: np.ndarray, wanted: Sequence[Any] | None) -> tuple[str, str]:
    found = sorted(set(labels.tolist()), key=str.casefold)
    shown = ", ".join(map(repr, found[:10])) + (", …" if len(found) > 10 else "")
    if wanted is None:
        if len(found) != 2:
            remedy = "Choose two with classes=." if found[1:] else "The model needs two."
            raise DataError(f"{where}: the classes are {shown}. {remedy}")
        return found[0], found[1]
    keys = [str(each).strip().casefold() for each in wanted] if np.ndim(wanted) == 1 else []
    if len(keys) != 2 or keys[0] == keys[1]:
        raise ValueError(f"classes must be two different labels, not {wanted!r}.")
    spellings = {name.casefold(): name for name in found}
    for key, given in zip(keys, wanted, strict=True):
        if key not in spellings:
            raise DataError(f"{where}: no row is of the class {given!r}. There are {shown}.")
    return spellings[keys[0]], spellings[keys[1]]


def _check_variation(origin: str, names: Sequence[str], measurements: Array) -> None:
    for place in np.flatnonzero(np.ptp(measurements, axis=0) == 0).tolist():
        raise DataError(
            f"{origin}, column {names[place]!r}: every row of the two classes has the value "
            f"{measurements[0, place]:g}, so it cannot be standardised. Leave it out of features."
        )


def _design(examples: Examples, measurements: Array) -> Array:
    scaled = (measurements - examples.centre) / examples.spread
    return np.column_stack([np.ones(len(scaled)), scaled]) if examples.intercept else scaled


def _blocks(rows: Array, scores_per_row: int) -> list[Array]:
    return np.array_split(rows, 1 + len(rows) * scores_per_row // _SCORES_AT_ONCE)


def _log_likelihood(signed_design: Array, x: Any, xp: ModuleType) -> Any:
    return -xp.sum(xp.logaddexp(0.0, -(x @ signed_design)), axis=-1)


def _log_likelihood_in_blocks(signed_design: Array, x: Array) -> Array:
    """A large batch times a large table would not fit in memory."""
    blocks = _blocks(x, signed_design.shape[1])
    return np.concatenate([_log_likelihood(signed_design, block, np) for block in blocks])


def _paper_sampler(dimension: int, rng: np.random.Generator) -> WGMA:
    start = Mixture.around(np.zeros(dimension), 2000, variance=0.03, jitter=np.sqrt(5), seed=rng)
    return paper_wgma(start, draws=60, iterations=1500)
