"""Weights-only GMA, with a control for each main setting."""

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
from workbench.paper.schedules import Harmonic
from workbench.paper.wgma import WGMA
from workbench.plots.live import Canvas, HistoryChart

_UPDATES = {
    "mirror": "Mirror descent",
    "projected": "Projected descent",
    "clip": "Clip and rescale",
}
_GRADIENTS = {
    "monte_carlo": "Monte Carlo: all M draws",
    "mini_batch": "Mini-batch: 4 draws",
    "single_draw": "A single draw",
    "mean_draw": "At the mean draw",
    "density_weighted": "Density-weighted (biased)",
}
_BATCH_SIZE, _MARGIN = 4, 1.4


class WGMAExplorer(Explorer):
    """Fixed components, fitted weights. `Explorer` describes the arguments."""

    title = "WGMA"
    introduction = (
        "<b>Weights-only GMA</b> lays out N fixed Gaussians, draws M points from each, and fits "
        "only their weights. Press <b>Play</b> to watch the weight drain towards the target, then "
        "move <b>σ²</b>: wide components blur the target, and narrow ones leave gaps. Switch on "
        "the <b>importance correction</b>, and the distance falls without one more evaluation."
    )

    problem = setting_types.choice("double_banana", subjects.FLAT, "Target")
    components = setting_types.slider(625, [side**2 for side in range(2, 41)], "N, components")
    draws_per_component = setting_types.slider(
        20, (1, 2, 3, 5, 10, 15, 20, 30, 40, 60, 100, 200), "M, draws per component"
    )
    variance = setting_types.slider(0.03, placement.VARIANCES, "σ², covariance scale")
    iterations = setting_types.slider(
        200, (1, 2, 5, 10, 20, 50, 120, 200, 300, 600, 800, 1500), "K, most iterations"
    )
    step_size = setting_types.slider(
        None, (None, 1e-4, 3e-4, 0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.5, 1, 2, 5), "η, step size"
    )
    update = setting_types.choice("mirror", _UPDATES, "Update")
    gradient = setting_types.choice("monte_carlo", _GRADIENTS, "Gradient")
    placement = setting_types.choice("grid", placement.PLACEMENTS, "Placement")
    paper_rules = setting_types.switch(False, "Paper's rules: η / k, floors, all K")
    corrected = setting_types.switch(False, "Importance correction")

    def suited_settings(self) -> dict[str, Any]:
        if len(self.subject.columns) == 1:
            return {"components": 49, "draws_per_component": 100, "variance": 0.03}
        return {"components": 625, "draws_per_component": 20, "variance": 0.03}

    def load_paper_settings(self) -> None:
        """Take on the settings of the paper's WGMA run on this target."""
        paper = _paper_sampler(self.subject)
        if paper is None:
            raise ValueError("The paper has no WGMA run on this target.")
        assert isinstance(paper.step_size, Harmonic)
        variances = paper.start.covariances
        self.param.update(
            components=len(paper.start),
            draws_per_component=paper.draws_per_component,
            variance=float(variances[0]),
            iterations=paper.iterations,
            step_size=paper.step_size.scale,
            update=paper.update,
            gradient=paper.gradient,
            placement="graded" if np.ptp(variances) else "grid",
            paper_rules=True,
        )

    def reset(self) -> None:
        """Go back to the default settings for this target."""
        kept = ("problem", "zoom", "show_code")
        defaults = {n: type(self).param[n].default for n in self.state_names() if n not in kept}
        self.param.update(**defaults | self.suited_settings())

    def samplers(self, subject: Subject) -> dict[str, Call]:
        start = placement.start(subject, self.placement, self.components, self.variance, self.seed)
        options: dict[str, Any] = {"step_size": self.step_size}
        if self.gradient == "mini_batch":
            options["batch_size"] = min(_BATCH_SIZE, self.draws_per_component)
        if self.paper_rules:
            options["preset"] = "paper"
            if self.step_size is not None:
                options["step_size"] = Call("wb.schedules.Harmonic", self.step_size)
            if paper := _paper_sampler(subject):
                options["target_floor"] = paper.target_floor
        sampler = Call(
            "wb.WGMA",
            start,
            draws_per_component=self.draws_per_component,
            iterations=self.iterations,
            update=self.update,
            gradient=self.gradient,
            **options,
        )
        return {"result": sampler}

    def check(self, subject: Subject, sampler: WGMA) -> None:
        placement.refuse_large_table(subject, sampler)

    def share_done(self, sampler: WGMA, run: DisplayedRun) -> float:
        return len(run.steps) / sampler.iterations

    def home(self, moments: Moments) -> Array:
        """The target's contours with a margin, where those fill little of the window."""
        subject = moments["result"].subject
        if len(subject.columns) == 1 or not subject.outline:
            return subject.view
        traced, window = np.concatenate(subject.outline), subject.window
        centre = window.mean(1)
        share = np.max(np.abs(traced - centre) / np.diff(window).T * 2)
        return centre[:, None] + (window - centre[:, None]) * min(_MARGIN * share, 1)

    def build(self) -> Any:
        self._key, self._report = layout.text(name="key"), layout.report()
        self._convergence = HistoryChart("convergence", "k, iteration", "KL(q ‖ p) − log Z")
        self._side = Canvas("side")
        self._side.figure.toolbar_location = None
        self._side.figure.tools = []
        self._side.figure.yaxis[0].ticker.desired_num_ticks = 3
        self._paper = layout.button(
            "Paper's settings", self.load_paper_settings, sizing_mode="stretch_width"
        )
        self._offer_paper()
        self.param.watch(self._offer_paper, "problem")
        controls = self.widgets(
            *("problem", "components", "draws_per_component", "variance", "iterations"),
            *("step_size", "update", "gradient", "placement", "seed", "paper_rules"),
        )
        controls.append(layout.buttons(self._paper, layout.button("Reset", self.reset, width=64)))
        charts = [self._convergence.figure, self._side.figure]
        return layout.stage(
            controls,
            [self._key, layout.plot(self.canvas.figure, layout.MAIN_SIDE), self.player.layout],
            [
                *self.widgets("corrected"),
                *(layout.plot(chart, layout.CHART_HEIGHT) for chart in charts),
                self._report,
            ],
        )

    def draw(self, moments: Moments) -> Iterator[Update]:
        moment = moments["result"]
        yield from self.scenery(self.canvas, moment, crowd=True)
        yield from self._convergence.curve(*moment.run.series("objective"), moment.index)
        yield from self._side_view(moment)
        yield Update(self._key, {"object": readouts.canvas_key(moment)})
        yield Update(self._report, {"object": readouts.report(moment)})

    def _offer_paper(self, *_: Any) -> None:
        absent = _paper_sampler(self.subject) is None
        label = "No WGMA run in paper" if absent else "Paper's settings"
        self._paper.param.update(disabled=absent, label=label)

    def _side_view(self, moment: Moment) -> Iterator[Update]:
        """In a plane, the first parameter's marginal. On a line, the weights where they sit."""
        subject, mixture, side = moment.subject, moment.step.mixture, self._side
        assert subject.grid is not None and mixture is not None
        if len(subject.columns) == 2:
            yield from side.labels([subject.names[0], "Marginal density"])
            yield from side.frame(subject.marginal_view)
            yield side.target([np.column_stack(subject.grid.marginal())])
            draws = None if moment.draws is None else moment.draws[:, :1]
            yield from side.draws(draws, subject.window[0].tolist())
            yield side.stems(None)
        else:
            yield from side.labels([f"μ, mean in {subject.names[0]}", "w, weight"])
            yield from side.frame(np.array([subject.window[0], [0, 1.1 * mixture.weights.max()]]))
            yield side.target([])
            yield from side.draws(None)
            yield side.stems(
                np.column_stack([mixture.centres[:, subject.columns], mixture.weights])
            )


def _paper_sampler(subject: Subject) -> WGMA | None:
    paper = subject.problem and subject.problem.paper_sampler(0)
    return paper if isinstance(paper, WGMA) else None
