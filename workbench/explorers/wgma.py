"""WGMA on a 2-D density, with a slider for each main setting."""

from typing import Any

import panel as pn
import param

import workbench as wb
from workbench import plots, problems
from workbench.explorers.background import LatestRun

_INTRODUCTION = (
    "WGMA lays N Gaussians on a grid, draws M points from each, and fits only their weights. "
    "Black contours hold 50, 90 and 99% of the target in view, blue discs are the components, "
    "and orange dots are the draws. Change the covariance scale: wide components blur the target, "
    "and narrow ones leave gaps."
)
# label: (WGMA's setting, its value at full strength, its value when off)
_STABILISERS = {
    "Tempering β, rising to 1": ("tempering", 0.0, 1.0),
    "Temperature τ, falling to 1": ("temperature", 3.0, 1.0),
    "Entropy penalty λ, falling to 0": ("entropy_penalty", 2.0, 0.0),
    "Convex mixing α, rising to 1": ("mixing", 0.02, 1.0),
}
_CHOICES = ("problem", "stabiliser")
_SLIDERS = ("components", "draws_per_component", "variance", "strength", "ramp")
_MAX_SECONDS = 10.0


class WGMAExplorer(pn.viewable.Viewer):
    """Refits whenever a setting changes. The bounds of the sliders cap its time and memory."""

    problem: Any = param.Selector(
        default="double_banana",
        objects={problems.load(name).title: name for name in problems.PLANES},
        label="Target",
    )
    components: Any = param.Selector(
        default=625, objects=[side**2 for side in range(3, 37)], label="N, components"
    )
    draws_per_component = param.Integer(20, bounds=(1, 40), label="M, draws per component")
    variance: Any = param.Selector(
        default=0.03,
        objects=[0.003, 0.005, 0.01, 0.02, 0.03, 0.04, 0.06, 0.1, 0.15, 0.2, 0.3],
        label="σ², covariance scale",
    )
    stabiliser: Any = param.Selector(objects=["None", *_STABILISERS], label="Stabiliser")
    strength = param.Number(0.8, bounds=(0, 1), step=0.05, label="Strength at the start")
    ramp = param.Integer(30, bounds=(2, 150), label="Iterations until it is off")

    result = param.ClassSelector(class_=wb.Result, doc="The fit that is on show.")

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._runs = LatestRun()
        self._report = pn.pane.Markdown("Fitting…", width=390, css_classes=["report"])
        self._fit = pn.pane.HoloViews(backend="bokeh", linked_axes=False)
        self._convergence = pn.pane.HoloViews(backend="bokeh", linked_axes=False)
        beside = pn.Column(self._convergence, self._report, width=410)
        self._figures = pn.FlexBox(self._fit, beside, sizing_mode="stretch_width")
        self.layout = pn.Column(
            pn.pane.Markdown(_INTRODUCTION, max_width=1100),
            pn.Row(self._controls(), self._figures, sizing_mode="stretch_width"),
            sizing_mode="stretch_width",
        )

    def __panel__(self) -> pn.viewable.Viewable:
        pn.state.onload(self.refit)
        return self.layout

    def sampler(self) -> wb.WGMA:
        """The sampler that the present settings describe."""
        bounds = problems.load(self.problem).plot_bounds
        start = wb.Mixture.grid(bounds, round(self.components**0.5), variance=self.variance)
        schedule: dict[str, Any] = {}
        if self.stabiliser in _STABILISERS:
            setting, full, off = _STABILISERS[self.stabiliser]
            schedule[setting] = wb.schedules.Ramp(
                off + self.strength * (full - off), off, self.ramp
            )
        return wb.WGMA(start, draws_per_component=self.draws_per_component, **schedule)

    @param.depends(*_CHOICES, *_SLIDERS, watch=True)
    async def refit(self) -> None:
        problem = problems.load(self.problem)
        self._figures.loading = True
        try:
            steps = self.sampler().steps(
                problem.target(), seed=0, max_seconds=_MAX_SECONDS, progress=False
            )
            result = await self._runs.finish(steps)
            if result is None:
                return
            self._show(problem, result)
        except (ValueError, MemoryError) as error:
            self.result = self._fit.object = self._convergence.object = None
            self._report.object = f"**The run failed.** {error}"
        self._figures.loading = False

    def _controls(self) -> pn.Column:
        def slider(name: str) -> pn.widgets.Widget:
            discrete = isinstance(self.param[name], param.Selector)
            kind = {"widget_type": pn.widgets.DiscreteSlider} if discrete else {}
            options = {name: {**kind, "throttled": True, "width": 210}}
            return pn.Param(self.param[name], widgets=options).widget(name)

        problem, stabiliser = (
            pn.widgets.Select.from_param(self.param[name], width=210) for name in _CHOICES
        )
        *sizes, strength, ramp = map(slider, _SLIDERS)
        strength.disabled = ramp.disabled = self.param["stabiliser"].rx() == "None"
        return pn.Column(problem, *sizes, stabiliser, strength, ramp)

    def _show(self, problem: problems.Problem, result: wb.Result) -> None:
        figure = plots.fit(result, problem.log_density, problem.plot_bounds)
        self._fit.object = figure.opts(toolbar="above", backend="bokeh")
        self._convergence.object = plots.convergence(result).opts(toolbar=None, backend="bokeh")
        self._report.object = _describe(result)
        self.result = result


def _describe(result: wb.Result) -> str:
    def verdict(judged: wb.Result) -> str:
        return "reliable" if judged.reliable else "not reliable"

    lines = [
        f"**Time:** {1000 * result.seconds:,.0f} ms for {result.n_evaluations:,} evaluations and "
        f"{len(result.history['objective'])} iterations",
        f"**Verdict:** {verdict(result)} as drawn; {verdict(result.corrected())} once corrected",
        "\n".join(f"- {warning}" for warning in result.warnings),
    ]
    return "\n\n".join(lines)
