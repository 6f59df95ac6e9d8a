"""The samplers whose components move: LMA, EM-GMA and multi-stage refinement."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.explorers import placement, readouts, setting_types, subjects
from workbench.explorers.base import Explorer
from workbench.explorers.code import Call
from workbench.explorers.runs import DisplayedRun, Moment, Moments
from workbench.explorers.subjects import Subject
from workbench.pages import layout
from workbench.pages.figures import Update
from workbench.paper.emgma import EMGMA
from workbench.plots.live import HistoryChart

_METHODS = {"emgma": "EM-GMA", "lma": "LMA", "multi_stage": "Multi-stage"}
_KNOBS = {
    "emgma": ("components", "sweeps", "draws_per_sweep", "covariance"),
    "lma": ("starts", "inflation"),
    "multi_stage": ("stages", "stage_components", "draws_per_component", "shrink", "jitter"),
}
_HINTS = {
    "emgma": "Each sweep draws from the mixture, weighs the draws by p / q, and refits every "
    "component. With too few components, one must straddle several modes.",
    "lma": "Each start climbs to a mode, and each distinct mode gets the Gaussian that matches its "
    "curvature. It is cheap and finds modes, but cannot follow a bend: try the moon.",
    "multi_stage": "Each stage fits weights as WGMA does. The next puts narrower components where "
    "the weight went, so the objective jumps and then falls further.",
}
# The quantities of each method's two charts, with their labels.
_CHARTS = {
    "emgma": (("objective", "Cross-entropy of q"), ("ess", "Effective sample size")),
    "lma": (("objective", "−log p of the best climb"), ("modes", "Modes found")),
    "multi_stage": (("objective", "KL(q ‖ p) − log Z"), ("stage", "Stage")),
}
_STEP_NAMES = {
    "emgma": "Step: one bank and sweep each",
    "lma": "Step of the climbs",
    "multi_stage": "Step: iterations of all stages",
}
_FORMS = {"full": "Full", "diagonal": "Diagonal", "isotropic": "Isotropic", "tied": "Tied"}
_START_VARIANCE = 1.0


class MovingExplorer(Explorer):
    """`method` is "emgma", "lma" or "multi_stage". `Explorer` describes the arguments."""

    title = "Moving components"
    introduction = (
        "Fixed components waste most of their draws, so these three methods <b>move</b> them. "
        "Choose one and press <b>Play</b>: EM-GMA's ellipses turn and stretch sweep by sweep, "
        "LMA's starts climb to their modes, and each refinement stage packs narrower components "
        "where the weight went. Change the <b>seed</b> to see how much depends on the start."
    )
    step_label = "Step"

    problem = setting_types.choice("star", subjects.FLAT, "Target")
    method = setting_types.choice("emgma", _METHODS, "Method")
    components = setting_types.slider(8, range(1, 25), "N, components")
    sweeps = setting_types.slider(20, (1, 2, 5, 10, 15, 20, 30, 40, 80), "K, sweeps")
    draws_per_sweep = setting_types.slider(1024, [2**n for n in range(6, 14)], "M, draws per sweep")
    covariance = setting_types.choice("full", _FORMS, "Σ, covariance form")
    starts = setting_types.slider(16, (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48), "S, starts")
    inflation = setting_types.slider(1, (0.5, 0.7, 0.85, 1, 1.2, 1.5, 2, 3), "κ, inflation")
    stages = setting_types.slider(3, range(1, 6), "Stages")
    stage_components = setting_types.slider(
        225, [side**2 for side in range(3, 21)], "N, components"
    )
    draws_per_component = setting_types.slider(15, (2, 5, 10, 15, 20), "M, draws per component")
    shrink = setting_types.slider(
        None, (None, *setting_types.evenly(0.2, 1, 0.05)), "ρ, shrink per stage"
    )
    jitter = setting_types.slider(1.5, (0, 0.15, 0.5, 1, 1.5, 2, 3), "ζ, jitter")
    corrected = setting_types.switch(False, "Importance correction")

    def samplers(self, subject: Subject) -> dict[str, Call]:
        if self.method == "lma":
            starts = placement.start(subject, "sobol", self.starts, _START_VARIANCE, self.seed)
            return {"result": Call("wb.LMA", starts, inflation=self.inflation)}
        if self.method == "emgma":
            sampler = Call(
                "wb.EMGMA",
                placement.start(subject, "sobol", self.components, _START_VARIANCE, self.seed),
                sweeps=self.sweeps,
                draws_per_sweep=self.draws_per_sweep,
                covariance=self.covariance,
            )
            return {"result": sampler}
        start = placement.start(subject, "grid", self.stage_components, None, self.seed)
        first = Call("wb.WGMA", start, draws_per_component=self.draws_per_component, iterations=12)
        options = {"stages": self.stages, "shrink": self.shrink, "jitter": self.jitter}
        return {"result": Call("wb.MultiStage", first.named("first"), **options)}

    def share_done(self, sampler: Any, run: DisplayedRun) -> float | None:
        return len(run.steps) / (sampler.sweeps + 2) if isinstance(sampler, EMGMA) else None

    def build(self) -> Any:
        self._key, self._report = layout.text(name="key"), layout.report()
        self._charts = [HistoryChart(name, "", "") for name in ("convergence", "second")]
        method = self.param.method.rx()
        groups = [layout.column(*self.widgets(*_KNOBS[name]), flex="0 0 auto") for name in _KNOBS]
        for name, group in zip(_KNOBS, groups, strict=True):
            group.visible = method == name
        hint = layout.text(method.rx.pipe(_HINTS.get), "hint", margin=(10, 0), styles=layout.STEADY)
        return layout.stage(
            [*self.widgets("problem", "method"), *groups, *self.widgets("seed"), hint],
            [self._key, layout.plot(self.canvas.figure, layout.MAIN_SIDE), self.player.layout],
            [
                *self.widgets("corrected"),
                *(layout.plot(chart.figure, layout.CHART_HEIGHT) for chart in self._charts),
                self._report,
            ],
        )

    def draw(self, moments: Moments) -> Iterator[Update]:
        moment, method = moments["result"], self.method
        crowd, paths = method == "multi_stage", _paths(moment, method)
        yield from self.scenery(self.canvas, moment, crowd=crowd)
        yield from self.canvas.paths(paths, heads=method == "lma")
        for chart, (quantity, label) in zip(self._charts, _CHARTS[method], strict=True):
            yield from chart.labels(_STEP_NAMES[method], label)
            yield from chart.curve(*moment.run.series(quantity), moment.index)
        more = {} if paths is None else {"paths": "Climbs" if method == "lma" else "Paths"}
        yield Update(self._key, {"object": readouts.canvas_key(moment, 1 if crowd else 2, **more)})
        yield Update(self._report, {"object": readouts.report(moment)})


def _paths(moment: Moment, method: str) -> Array | None:
    """Where the climbs, or EM's means, have been so far. On a line, climbs follow the curve."""
    subject, steps = moment.subject, moment.run.steps[: moment.index + 1]
    if method == "lma":
        visited = [step.positions for step in steps if step.positions is not None]
    elif method == "emgma" and len(subject.columns) == 2:
        visited = [step.mixture.centres for step in steps if step.mixture is not None]
    else:
        return None
    if not visited:
        return None
    points = np.array(visited)[..., subject.columns]
    if len(subject.columns) == 2:
        return points
    assert subject.grid is not None
    return np.concatenate([points, np.interp(points, *subject.grid.marginal())], -1)
