"""The weighted samples that a figure overlays."""

from dataclasses import dataclass, replace

import numpy as np

from workbench._typing import Array
from workbench.kernels.resampling import stratified
from workbench.plots.conventions import PALETTE
from workbench.plots.report.figure import captioned
from workbench.results import Result
from workbench.results.export import named_extras
from workbench.results.modes import labels_of
from workbench.results.saving import draws_to_show

_MOST_POINTS = 60_000
_MOST_FILLED = 2


@dataclass(frozen=True)
class Layer:
    """One sample, by column.

    Attributes
    ----------
    free
        The columns that are free parameters. The rest are extras.
    modes
        The mode of each point.
    filled
        Whether it is shaded, or only outlined.
    """

    name: str
    colour: str
    columns: dict[str, Array]
    weights: Array
    modes: Array
    limits: dict[str, Array]
    free: tuple[str, ...]
    names: tuple[str, ...]
    periodic: tuple[str, ...]
    filled: bool = True

    @property
    def fixed(self) -> tuple[str, ...]:
        return tuple(name for name in self.names if name not in self.free)


def result_layer(result: Result, name: str, index: int) -> Layer:
    """Thinned by resampling, which bounds the work and drops points of negligible weight."""
    picked = stratified(result.weights, _MOST_POINTS, np.random.default_rng(0))
    rows, counts = np.unique(picked, return_counts=True)
    limits = dict(zip(result.names, result.limits, strict=True))
    free = tuple(name for name, (low, high) in limits.items() if low < high)
    columns = {
        name: values[rows].astype(float)
        for name, values in named_extras(result.extras).items()
        if values.ndim == 1 and values.dtype.kind in "biuf" and name not in limits
    }
    columns |= {name: result.points[rows, result.names.index(name)] for name in free}
    has_modes = result.mode_labels is not None or (
        result.mixture is not None and result.log_likelihood is not None
    )
    return Layer(
        name=captioned(name, result.reliable),
        colour=PALETTE[index % len(PALETTE)],
        columns=columns,
        weights=counts / counts.sum(),
        modes=labels_of(result)[rows] if has_modes else np.zeros(len(rows), int),
        limits=limits,
        free=free,
        names=result.names,
        periodic=result.periodic,
        filled=index < _MOST_FILLED,
    )


def mixture_layers(result: Result) -> list[Layer]:
    """The target as the weighted points show it, and over it draws from the mixture."""
    if result.mixture is None or result.log_likelihood is None:
        raise ValueError(
            "kind='mixture' needs a fitted mixture and evaluated points. A single mode and a "
            "reweighted result have no mixture: plot the result that they came from."
        )
    target = result_layer(result.corrected(), "Target", 0)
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
