"""From a scene to the picture of its corner plot, and from a dragged box to a region."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.resampling import stratified
from workbench.engine.results.figures.layers import PlottedSample
from workbench.engine.results.figures.views import ParameterAxis, choose_views
from workbench.engine.results.quantities import option_labels
from workbench.pages.figures import Update
from workbench.viewer.binned_corner import BinnedCorner, Densities
from workbench.viewer.linked_corner import LinkedCorner, Spans, dragged
from workbench.viewer.sample import ViewedSample
from workbench.viewer.scene import Scene

_POINTS_FOR_AXES = 8000


class Drawing:
    """The axes of some scenes, with every sample binned along them."""

    def __init__(self, scene: Scene) -> None:
        self._key = _key(scene)
        layers = [_thinned(each, each.weights, scene.parameters) for each in scene.samples]
        if scene.zoom and scene.selecting and (part := scene.sample.weights * scene.inside).any():
            zoomed = _thinned(scene.sample, part / part.sum(), scene.parameters)
        else:
            zoomed = None
        views = []
        for name in scene.parameters:
            holding = [layer for layer in layers if name in layer.columns]
            if (
                zoomed is not None
                and name in zoomed.columns
                and np.isfinite(zoomed.columns[name]).any()
            ):
                holding = holding if zoomed.variables[name].options else [zoomed]
            views += choose_views(holding, 1, [name], None, None, None)
        self.corner = BinnedCorner(views)
        self._binned = {each: self.corner.binned(_along(each, views)) for each in scene.samples}
        self._as_sampled: dict[tuple[ViewedSample, bool], Densities] = {}
        self._reweighted: tuple[Any, Densities] | None = None

    def suits(self, scene: Scene) -> bool:
        return self._key == _key(scene)

    def picture(self, figure: LinkedCorner, scene: Scene, weights: Array) -> list[Update]:
        """`weights` are the scene's own, under its prior."""
        sample, before, selected = scene.sample, None, None
        main = self._sampled(sample)
        if scene.prior:
            if self._reweighted is None or self._reweighted[0] != (sample, scene.prior):
                self._reweighted = (sample, scene.prior), self._densities(sample, weights)
            before, main = main, self._reweighted[1]
        if scene.selecting:
            selected = self._densities(sample, weights * scene.inside)
        others = [self._sampled(each, overlaid=True) for each in scene.others]
        return [
            *figure.samples(self.corner, main, selected, before, others),
            figure.boxes(self.corner, self._spans(scene)),
        ]

    def region(
        self, sample: ViewedSample, x: Sequence[float], y: Sequence[float]
    ) -> dict[str, Any]:
        """What a box in the figure selects, in the parameters' own units."""
        views, spans = self.corner.views, dragged(self.corner, x, y)
        return {
            views[axis].name: _in_own_units(sample, views[axis], *span)
            for axis, span in spans.items()
            if views[axis].name in sample.quantities and np.isfinite(span).any()
        }

    def _sampled(self, sample: ViewedSample, overlaid: bool = False) -> Densities:
        if (key := (sample, overlaid)) not in self._as_sampled:
            self._as_sampled[key] = self._densities(sample, sample.weights, overlaid)
        return self._as_sampled[key]

    def _densities(self, sample: ViewedSample, weights: Array, overlaid: bool = False) -> Densities:
        outlined = overlaid or not self.corner.crowded
        return self.corner.densities(self._binned[sample], weights, sample.worth, outlined)

    def _spans(self, scene: Scene) -> Spans:
        spans = {}
        for axis, view in enumerate(self.corner.views):
            if view.name not in scene.region or view.options is not None:
                continue
            ends = np.array(scene.ends(view.name))
            if view.circle is None:
                ends = view.shown(ends.clip(0) if view.log else ends)
            elif np.isfinite(ends).all():
                ends = ends + view.shown(ends.mean()) - ends.mean()
                start, period = view.circle
                if np.abs(ends - start - period / 2).max() > 0.51 * period:
                    continue  # it runs off one end of the axis and on at the other
            if view.whole:
                ends = np.array([np.ceil(ends[0]) - 0.5, np.floor(ends[1]) + 0.5])
            spans[axis] = ends[0], ends[1]
        return spans


def _key(scene: Scene) -> tuple[Any, ...]:
    zoomed = (scene.sample, scene.region, scene.mode) if scene.zoom and scene.selecting else None
    return scene.samples, scene.parameters, zoomed


def _thinned(sample: ViewedSample, weights: Array, names: Sequence[str]) -> PlottedSample:
    picked = stratified(weights, _POINTS_FOR_AXES, np.random.default_rng(0))
    rows, counts = np.unique(picked, return_counts=True)
    known, labels = sample.quantities, sample.mode_labels
    return replace(
        sample.layer,
        columns={name: known[name].values[rows] for name in names if name in known},
        weights=counts / counts.sum(),
        modes=np.zeros(len(rows), int) if labels is None else labels[rows],
        **dict.fromkeys(("free", "derived", "extras"), ()),  # type: ignore[arg-type]
    )


def _along(sample: ViewedSample, views: Sequence[ParameterAxis]) -> Mapping[int, Array]:
    columns = {name: quantity.values for name, quantity in sample.quantities.items()}
    whole = replace(sample.layer, columns=columns)
    return {axis: view.values(whole) for axis, view in enumerate(views) if view.name in columns}


def _in_own_units(sample: ViewedSample, view: ParameterAxis, low: float, high: float) -> Any:
    if view.options is not None or view.whole:
        if np.ceil(low) > np.floor(high):  # a box within one bar
            low = high = np.round((max(low, view.low) + min(high, view.high)) / 2)
        if view.options is not None:
            own = option_labels(sample.quantities[view.name].variable)
            return [each for i, each in enumerate(view.options) if low <= i <= high and each in own]
        return tuple(int(e) if np.isfinite(e) else None for e in (np.ceil(low), np.floor(high)))
    if view.circle is not None:
        low, high = np.clip([low, high], view.circle[0], sum(view.circle))
    # A pointer places an end to about a part in a few hundred.
    decimals = 2 - int(np.floor(np.log10(view.high - view.low) - 0.3))

    def rounded(end: float) -> float:
        return (
            float(f"{10**end:.{decimals + 1}g}") if view.log else round(float(end), decimals) + 0.0
        )

    return tuple(rounded(end) if np.isfinite(end) else None for end in (low, high))
