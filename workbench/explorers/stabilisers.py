"""The schedules that steady WGMA, applied to projected and to mirror descent side by side."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from workbench.engine.results.figures.conventions import BLUE, INK, ORANGE
from workbench.explorers import placement, readouts, setting_types, stability, subjects
from workbench.explorers.base import Explorer
from workbench.explorers.code import Call
from workbench.explorers.runs import DisplayedRun, Moments
from workbench.explorers.subjects import Subject
from workbench.pages import layout, markup
from workbench.pages.figures import Update
from workbench.paper.wgma import WGMA
from workbench.plots.live import Canvas, HistoryChart

# WGMA's setting: (its symbol, its plain name, the value at which it does nothing)
_SCHEDULES = {
    "tempering": ("β", "tempering", 1),
    "temperature": ("τ", "temperature", 1),
    "entropy_penalty": ("λ", "entropy penalty", 0),
    "mixing": ("α", "mixing", 1),
    "polyak_window": ("L", "Polyak window", 1),
    "step_size": ("η", "step size", None),
}
_SHAPES = {"linear": "Linear", "cosine": "Cosine", "geometric": "Geometric"}
_STEP_SHAPES = _SHAPES | {"harmonic": "Start / k", "inverse_root": "Start / √k"}
_DECAYS = {"harmonic": "wb.schedules.Harmonic", "inverse_root": "wb.schedules.InverseRoot"}
_POWERS, _TEMPERATURES = (
    setting_types.evenly(0, 1, 0.05),
    (0.5, 0.8, 1, 1.05, 1.1, 1.2, 1.5, 2, 3, 5),
)
_PENALTIES = (0, 0.001, 0.01, 0.03, 0.1, 0.2, 0.5, 1, 2, 5)
_SHARES = (0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1)
_WINDOWS = (1, 2, 3, 5, 10, 20, 30, 50, 100)
_STEPS = (1e-4, 3e-4, 0.001, 0.003, 0.01, 0.03, 0.05, 0.1, 0.2, 0.5, 1, 2, 5)

_METHODS = {"projected": (ORANGE, "dashed"), "mirror": (BLUE, "solid")}
_PRESETS: dict[str, dict[str, Any]] = {
    "Collapse": {},
    "Mixing": {"mixing_start": 0.1, "mixing_end": 0.05},
    "Decay": {"step_size_end": 0.003, "step_size_shape": "geometric"},
    "0.1 / k": {"step_size_start": 0.1, "step_size_shape": "harmonic"},
}
_DRAWS_PER_COMPONENT = {1: 100, 2: 15}
_SIDE = "clamp(240px, min(100vh - 530px, 26cqw), 520px)"
_CURVE_HEIGHT = "clamp(92px, 25vh - 110px, 170px)"
# Two rows of schedules fit a narrow, low window only without their curves.
_SHORT = (
    f"@media (max-height: 1080px) {{ {layout.NARROW} {{ :host {{ display: none !important; }} }} }}"
)


class StabilisersExplorer(Explorer):
    """Each schedule has a `_start`, an `_end` and a `_shape`. `Explorer` has the arguments."""

    title = "Stabilisers"
    introduction = (
        "On the same draws, <b>projected descent collapses</b> onto a few components that change "
        "at every iteration, while <b>mirror descent</b> settles. Press <b>Play</b> to see it, "
        "then seek a cure in the schedules: <b>mixing α</b> works, as does a <b>step η</b> that "
        "falls below 1/N. Most others do not."
    )

    problem = setting_types.choice("four_gaussians", subjects.FLAT, "Target")
    components = setting_types.slider(225, [side**2 for side in range(3, 26)], "N, components")
    variance = setting_types.slider(0.15, placement.VARIANCES, "σ², covariance scale")
    iterations = setting_types.slider(30, (10, 20, 30, 50, 100, 200, 400), "K, iterations")
    ramp = setting_types.slider(20, (2, 5, 10, 20, 30, 40, 50, 100, 200, 400), "Schedules end at k")

    tempering_start = setting_types.slider(1, _POWERS, "β at the start")
    tempering_end = setting_types.slider(1, _POWERS, "β at the end")
    tempering_shape = setting_types.choice("linear", _SHAPES, "")
    temperature_start = setting_types.slider(1, _TEMPERATURES, "τ at the start")
    temperature_end = setting_types.slider(1, _TEMPERATURES, "τ at the end")
    temperature_shape = setting_types.choice("linear", _SHAPES, "")
    entropy_penalty_start = setting_types.slider(0, _PENALTIES, "λ at the start")
    entropy_penalty_end = setting_types.slider(0, _PENALTIES, "λ at the end")
    entropy_penalty_shape = setting_types.choice("linear", _SHAPES, "")
    mixing_start = setting_types.slider(1, _SHARES, "α at the start")
    mixing_end = setting_types.slider(1, _SHARES, "α at the end")
    mixing_shape = setting_types.choice("linear", _SHAPES, "")
    polyak_window_start = setting_types.slider(1, _WINDOWS, "L at the start")
    polyak_window_end = setting_types.slider(1, _WINDOWS, "L at the end")
    polyak_window_shape = setting_types.choice("linear", _SHAPES, "")
    step_size_start = setting_types.slider(0.5, _STEPS, "η at the start")
    step_size_end = setting_types.slider(0.5, _STEPS, "η at the end")
    step_size_shape = setting_types.choice("linear", _STEP_SHAPES, "")

    def suited_settings(self) -> dict[str, Any]:
        if len(self.subject.columns) == 1:
            return {"components": 49, "variance": 0.03}
        return {"components": 225, "variance": 0.15}

    def load_preset(self, name: str) -> None:
        """Set every schedule as "Collapse", "Mixing", "Decay" or "0.1 / k" does."""
        parts = [f"{s}_{part}" for s in _SCHEDULES for part in ("start", "end", "shape")]
        self.param.update(**{p: type(self).param[p].default for p in parts} | _PRESETS[name])

    def samplers(self, subject: Subject) -> dict[str, Call]:
        start = placement.start(subject, "grid", self.components, self.variance, self.seed)
        return {
            method: Call(
                "wb.WGMA",
                start,
                update=method,
                draws_per_component=_DRAWS_PER_COMPONENT[len(subject.columns)],
                iterations=self.iterations,
                divergence_order=0,
                tolerance=0,
                **{setting: self._schedule(setting) for setting in _SCHEDULES},
            )
            for method in _METHODS
        }

    def check(self, subject: Subject, sampler: WGMA) -> None:
        placement.refuse_large_table(subject, sampler)

    def share_done(self, sampler: WGMA, run: DisplayedRun) -> float:
        return (len(run.steps) / sampler.iterations + (sampler.update == "mirror")) / 2

    def build(self) -> Any:
        self._canvases = {"projected": self.canvas, "mirror": Canvas("mirror", beside=self.canvas)}
        self._canvases["mirror"].figure.on_event("rangesupdate", self.note_zoom)
        self._captions = {method: layout.text(name=f"report-{method}") for method in _METHODS}
        self._key, self._hint = layout.text(name="key"), layout.text(name="hint")
        self._measures = {
            q: HistoryChart(q, "k, iteration", label, _METHODS, framed=True)
            for q, label in stability.MEASURES.items()
        }
        self._curves = {
            setting: HistoryChart(setting, "k", symbol, {"": (INK, "solid")})
            for setting, (symbol, _, _) in _SCHEDULES.items()
        }
        presets = [
            layout.button(name, lambda n=name: self.load_preset(n), sizing_mode="stretch_width")
            for name in _PRESETS
        ]
        controls = self.widgets("problem", "components", "variance", "iterations", "ramp", "seed")
        pair = [
            layout.column(self._captions[method], layout.plot(canvas.figure, _SIDE), flex="1 1 0")
            for method, canvas in self._canvases.items()
        ]
        height = f"calc(({_SIDE} + 100px) / 3)"
        sidebar = layout.sidebar(
            *controls,
            layout.heading("Presets"),
            layout.buttons(*presets[:2]),
            layout.buttons(*presets[2:]),
        )
        centre = layout.column(
            layout.row(*pair, gap=8),
            self._key,
            self.player.layout,
            flex=f"0 1 calc(2 * {_SIDE} + 30px)",
        )
        measures = layout.column(
            layout.text(readouts.key(dashed="Projected", curves="Mirror")),
            *(layout.plot(chart.figure, height) for chart in self._measures.values()),
            flex="1 1 180px",
        )
        schedules = layout.column(
            self._hint, layout.row(*map(self._card, _SCHEDULES), gap=8), flex="1 1 100%", gap="4px"
        )
        return layout.row(
            sidebar,
            layout.when_narrow(centre, "flex: 1 1 calc(100% - 320px)"),
            layout.when_narrow(measures, "order: 1"),
            schedules,
        )

    def draw(self, moments: Moments) -> Iterator[Update]:
        now = max(moment.index for moment in moments.values())
        for method, moment in moments.items():
            yield from self.scenery(self._canvases[method], moment, crowd=True)
            measures = stability.measures(moment.run)
            state = stability.state(moment, measures["l1_movement"])
            caption = stability.caption(method, moment, state)
            yield Update(self._captions[method], {"object": caption})
            for quantity, chart in self._measures.items():
                curve = measures[quantity]
                yield from chart.curve(np.arange(len(curve)) + 1, curve, now, method)
            if method == "projected":
                ended = moment.final and moment.raw.finished
                hint = self._step_hint() if ended and state != stability.SETTLED else ""
                yield Update(self._hint, {"object": hint})
        mixture = moments["projected"].step.mixture
        assert mixture is not None
        for chart, most in zip(self._measures.values(), (np.log(len(mixture)), 1, 2), strict=True):
            yield from chart.frame(self.iterations, float(most))
        yield Update(self._key, {"object": readouts.canvas_key(moments["projected"])})
        iterations = np.arange(1, self.iterations + 1)
        for setting, chart in self._curves.items():
            schedule = self._schedule(setting)
            if isinstance(schedule, Call):
                values = list(map(schedule.build(), iterations.tolist()))
            else:
                values = [getattr(self, f"{setting}_start")] * len(iterations)
            yield from chart.curve(iterations, values, now)

    def _schedule(self, setting: str) -> Call | float | None:
        start, end, shape = (getattr(self, f"{setting}_{p}") for p in ("start", "end", "shape"))
        if shape in _DECAYS:
            return Call(_DECAYS[shape], start)
        if start == end:
            return None if start == _SCHEDULES[setting][2] else start
        ramp = Call("wb.schedules.Ramp", start, end, self.ramp, shape)
        try:
            ramp.build()
        except ValueError as error:
            symbol, name, _ = _SCHEDULES[setting]
            raise ValueError(f"The schedule of {symbol}, {name}: {error}") from None
        return ramp

    def _step_hint(self) -> str:
        """Why a falling step is no cure, if it ends too high."""
        schedule, limit = self._schedule("step_size"), 1 / self.components
        if not isinstance(schedule, Call):
            return ""
        first, last = map(schedule.build(), (1, self.iterations))
        if not limit < last < first:
            return ""
        reason = (
            f"It is still {last:.2g} at k = {self.iterations}, and projected descent settles only "
            f"below about 1 / N = {limit:.2g}. Lower η, or raise K."
        )
        return markup.note("open", "The step has not fallen far enough.", [reason])

    def _card(self, setting: str) -> Any:
        symbol, name, _ = _SCHEDULES[setting]
        start, end, shape = self.widgets(*(f"{setting}_{p}" for p in ("start", "end", "shape")))
        shape.label = f"{symbol}, {name}"
        end.disabled = self.param[f"{setting}_shape"].rx.pipe(_DECAYS.__contains__)
        curve = layout.column(layout.plot(self._curves[setting].figure, _CURVE_HEIGHT))
        curve.stylesheets = [_SHORT]
        return layout.column(
            shape,
            curve,
            start,
            end,
            flex="1 1 180px",
            border="1px solid #d5dbe0",
            border_radius="6px",
            padding="2px 8px",
        )
