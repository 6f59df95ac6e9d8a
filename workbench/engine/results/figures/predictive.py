"""Credible bands of a model's curve, over the data."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from workbench._typing import Array
from workbench.engine.kernels.resampling import stratified
from workbench.engine.results import Result
from workbench.engine.results.figures.conventions import INK, PALETTE
from workbench.engine.results.figures.figure import FONT_SIZE, ReportFigure, captioned, tidy
from workbench.engine.results.figures.labels import legend_label, text_label
from workbench.engine.results.moments import central, quantiles
from workbench.engine.results.quantities import values_at
from workbench.engine.results.user_functions import evaluate, position_argument

_MODEL_DRAWS, _MOST_UNKNOWN = 4000, 0.001
_GROUP = "predictive median"


def predictive(
    result: Result,
    model: Callable[..., Any] | str,
    x: Any,
    y: Any,
    yerr: Any,
    *,
    grid: Any,
    masses: Sequence[float],
    label: str | None,
    axes: Axes | None,
) -> Figure:
    x = None if x is None else _vector("x", x)
    grid = None if grid is None else _vector("grid", grid)
    at = x if grid is None else grid
    curves, weights = _curves(result, model, at)
    if at is None:
        at = np.arange(curves.shape[1])
    if len(at) != curves.shape[1]:
        raise ValueError(
            f"The prediction has {curves.shape[1]} values, but {'x' if grid is None else 'grid'} "
            f"has {len(at)}."
        )
    data = _data(at if x is None else x, y, yerr)
    if axes is None:
        axes = ReportFigure((6.4, 4.0), layout="constrained").add_subplot()
        axes.set_ylabel(text_label(model) if isinstance(model, str) else "Prediction")
        axes.set_xlabel("Index" if x is None and grid is None else "x")
        tidy(axes)
    _bands(axes, at, curves, weights, masses, label, result.reliable)
    if data is not None:
        name = "" if "Data" in axes.get_legend_handles_labels()[1] else "Data"
        axes.errorbar(*data, fmt="o", color=INK, markersize=3, elinewidth=0.7, label=name)
    axes.legend(frameon=False, fontsize=FONT_SIZE - 1)
    return axes.figure.figure


def _vector(name: str, values: Any) -> Array:
    if (array := np.asarray(values)).ndim != 1:
        raise ValueError(f"{name} must have one dimension, but it has the shape {array.shape}.")
    return array


def _curves(result: Result, model: Any, at: Array | None) -> tuple[Array, Array]:
    """A curve in each row, and their weights."""
    if isinstance(model, str):
        rows = np.flatnonzero(result.weights > 0)
        curves, weights, what = values_at(result, model, rows), result.weights[rows], repr(model)
    else:
        picked = stratified(result.weights, _MODEL_DRAWS, np.random.default_rng(0))
        rows, counts = np.unique(picked, return_counts=True)
        what, weights = "The model", counts / counts.sum()
        along = None if at is None else position_argument(result, model, what)
        curves = evaluate(result, model, rows, what, {along: at} if along else {})
        if curves.ndim == 1 and along and at is not None:  # a model that is constant in x
            curves = np.repeat(curves[:, None], len(at), axis=1)
    if curves.ndim != 2 or curves.dtype.kind not in "biuf":
        raise ValueError(
            f"{what} must give a row of numbers for each point, but it gives {curves.dtype} "
            f"values of the shape {curves.shape[1:]}."
        )
    return curves.astype(float, copy=False), weights


def _data(x: Array, y: Any, yerr: Any) -> tuple[Array, Array, Any] | None:
    if y is None:
        if yerr is not None:
            raise ValueError("yerr needs the data, y.")
        return None
    if len(y := _vector("y", y)) != len(x):
        raise ValueError(f"y has {len(y)} values, but x has {len(x)}.")
    if yerr is not None and np.shape(yerr) not in ((), y.shape, (2, len(y))):
        raise ValueError(
            f"yerr has the shape {np.shape(yerr)}. Give one error, one for each of the {len(y)} "
            "data, or two rows of lower and upper errors."
        )
    if yerr is not None and (np.asarray(yerr) < 0).any():
        raise ValueError("yerr must not be negative.")
    return x, y, yerr


def _bands(
    axes: Axes,
    at: Array,
    curves: Array,
    weights: Array,
    masses: Sequence[float],
    label: str | None,
    reliable: bool,
) -> None:
    order = np.argsort(at, kind="stable")
    levels = (0.5, *(level for mass in masses for level in central(mass)[::2]))
    median, *edges = np.array([_quantiles(curves[:, i], weights, levels) for i in order]).T
    if np.isnan(median).all():
        raise ValueError("The prediction is NaN for part of the posterior at every x.")
    earlier = sum(line.get_gid() == _GROUP for line in axes.lines)
    colour, name = PALETTE[earlier % len(PALETTE)], captioned(label or "Median", reliable)
    axes.plot(at[order], median, color=colour, linewidth=1.3, label=legend_label(name), gid=_GROUP)
    opacities = np.linspace(0.35, 0.18, len(masses))
    for mass, low, high, opacity in zip(masses, edges[::2], edges[1::2], opacities, strict=True):
        name = "" if earlier else f"{100 * mass:.3g}% credible band"
        axes.fill_between(
            at[order], low, high, color=to_rgba(colour, opacity), linewidth=0, label=name
        )


def _quantiles(values: Array, weights: Array, levels: tuple[float, ...]) -> Array:
    """NaN, which leaves a gap, where the posterior's predictions are not all known."""
    known = ~np.isnan(values)
    if weights[~known].sum() > _MOST_UNKNOWN:
        return np.full(len(levels), np.nan)
    return quantiles(values[known], weights[known], levels)
