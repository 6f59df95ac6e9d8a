"""The weighted samples that a figure overlays."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.resampling import stratified
from workbench.engine.results import Result
from workbench.engine.results.figures.conventions import PALETTE
from workbench.engine.results.figures.figure import captioned
from workbench.engine.results.modes import modes_of
from workbench.engine.results.quantities import quantities
from workbench.engine.results.saving import draws_to_show
from workbench.engine.variables import Variable

_MOST_POINTS = 60_000
_MOST_FILLED = 2
_ROUNDING = 1e-14


@dataclass(frozen=True)
class PlottedSample:
    """One sample, by column.

    Attributes
    ----------
    variables
        What each column and each fixed parameter belongs to.
    free, derived, extras
        The columns that are free parameters, and those of the other two kinds that vary.
    modes
        The mode of each point.
    filled
        Whether it is shaded, or only outlined.
    """

    name: str
    colour: str
    columns: dict[str, Array]
    variables: dict[str, Variable]
    weights: Array
    modes: Array
    limits: dict[str, Array]
    free: tuple[str, ...]
    derived: tuple[str, ...]
    extras: tuple[str, ...]
    names: tuple[str, ...]
    periodic: tuple[str, ...]
    filled: bool = True

    @property
    def fixed(self) -> tuple[str, ...]:
        return tuple(name for name in self.names if name not in self.free)


def result_layer(
    result: Result, name: str, index: int, asked: Collection[str] = ()
) -> PlottedSample:
    """Thinned by resampling, which bounds the work and drops points of negligible weight."""
    picked = stratified(result.weights, _MOST_POINTS, np.random.default_rng(0))
    rows, counts = np.unique(picked, return_counts=True)
    listed = quantities(result, asked)
    columns = {quantity.name: quantity.values[rows] for quantity in listed if not quantity.fixed}
    further = [q for q in listed if not q.parameter and _varies(columns[q.name])]
    has_modes = result.mode_labels is not None or (
        result.mixture is not None and result.log_likelihood is not None
    )
    return PlottedSample(
        name=captioned(name, result.reliable),
        colour=PALETTE[index % len(PALETTE)],
        columns=columns,
        variables={quantity.name: quantity.variable for quantity in listed},
        weights=counts / counts.sum(),
        modes=modes_of(result)[rows] if has_modes else np.zeros(len(rows), int),
        limits=dict(zip(result.names, result.limits, strict=True)),
        free=tuple(name for name in result.names if name in columns),
        derived=tuple(q.name for q in further if q.variable.name in result.derived),
        extras=tuple(q.name for q in further if q.variable.name not in result.derived),
        names=result.names,
        periodic=result.periodic,
        filled=index < _MOST_FILLED,
    )


def _varies(values: Array) -> bool:
    finite = values[np.isfinite(values)]
    return len(finite) > 0 and bool(np.ptp(finite) > _ROUNDING * np.abs(finite).max())


def mixture_layers(result: Result, asked: Collection[str] = ()) -> list[PlottedSample]:
    """The target as the weighted points show it, and over it draws from the mixture."""
    if result.mixture is None or result.log_likelihood is None:
        raise ValueError(
            "kind='mixture' needs a fitted mixture and evaluated points. A single mode and a "
            "reweighted result have no mixture: plot the result that they came from."
        )
    target = replace(result_layer(result.corrected(), "Target", 0, asked), derived=(), extras=())
    draws = draws_to_show(result.mixture)
    mixture = replace(
        target,
        name=f"Mixture, N = {len(result.mixture):,}",
        colour=PALETTE[1],
        columns={name: draws[:, result.names.index(name)] for name in target.free},
        weights=np.full(len(draws), 1 / len(draws)),
        modes=np.zeros(len(draws), int),
        filled=False,
    )
    return [target, mixture]
