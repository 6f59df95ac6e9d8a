"""Chosen methods on one target: their draws side by side, and their error against their cost."""

import math
from collections.abc import Iterator
from html import escape
from typing import Any

import panel as pn

from workbench.explorers import advice, race_methods, readouts, setting_types, subjects
from workbench.explorers.code import Call
from workbench.explorers.race_controller import BUDGETS, Lane, Race, RaceDemo
from workbench.explorers.race_methods import BASELINES, MIXTURES, RACE_METHODS
from workbench.explorers.subjects import Subject
from workbench.pages import layout, markup
from workbench.pages.figures import Update
from workbench.plots.live import Canvas
from workbench.plots.race import CostChart, Style
from workbench.studies.races import SCORED_DRAWS, Lap

_COSTS = {"n_evaluations": "Evaluations", "seconds": "Seconds, without compilation"}
_SYMBOLS = {"circle": "●", "square": "■", "triangle": "▲", "diamond": "◆"}
_CHART_HEIGHT, _CARD_HEIGHT = (
    "clamp(220px, min(100vh - 540px, 30cqw), 420px)",
    "clamp(170px, 12.5cqw, 280px)",
)
_CARDS = {
    "display": "grid",
    "grid-template-columns": "repeat(auto-fill, minmax(max(150px, 15%), 1fr))",
    "gap": "10px",
    "flex": "0 0 auto",
}
_READING = (
    "Each dot is what stopping there would give, and the large one is the latest. The dashed line "
    f"is the noise of {SCORED_DRAWS:,} exact draws; a hollow dot has fewer draws, and so more "
    "noise. An evaluation with its gradient counts as one."
)
_FIXED_SETTINGS = (
    '<p class="quiet" style="margin-top:6px">The race keeps every method at its defaults. To try '
    "advice on a setting, start from Show code.</p>"
)


class RaceExplorer(RaceDemo):
    """`methods` lists names from `race_methods.RACE_METHODS`. `Explorer` has the arguments."""

    title = "Race"
    introduction = (
        "Each method samples the same target at its default settings, one after another. "
        "<b>Lower and further left is better.</b> Tick more methods, or press <b>Play</b> to see "
        "what each has to show for the same number of evaluations. A verdict is the method's own, "
        "made without the exact draws."
    )
    step_label = "Evaluations allowed"

    problem = setting_types.choice("double_banana", subjects.FLAT, "Target")
    methods = setting_types.several(
        [*MIXTURES, *["nuts"] * race_methods.baselines_installed()],
        {name: method.style.label for name, method in RACE_METHODS.items()},
    )

    def samplers(self, subject: Subject) -> dict[str, Call]:
        return {
            name: each.call(subject) for name, each in RACE_METHODS.items() if name in self.methods
        }

    def build(self) -> Any:
        self._charts = {cost: CostChart(cost, label) for cost, label in _COSTS.items()}
        self._key, self._faults = layout.text(name="key"), layout.text(name="faults")
        self._cards: list[tuple[Canvas, Any, Any]] = []
        self._grid = pn.Column(sizing_mode="stretch_width", margin=0, styles=_CARDS)
        self._deal_cards()
        self.param.watch(self._deal_cards, "methods")
        labels = ["all" if budget is None else f"{budget:,}" for budget in BUDGETS]
        with self.deaf():
            self.player.slider.param.update(
                format=layout.stop_labels(labels), end=Race.last, value=Race.last
            )
        installed = race_methods.baselines_installed()
        hint = f"These need JAX. In your clone, run <code>{escape(race_methods.INSTALL)}</code>"
        controls = [
            *self.widgets("problem", "seed"),
            layout.heading("Gaussian mixtures"),
            setting_types.checklist(self, "methods", MIXTURES),
            layout.heading("Baselines"),
            *([] if installed else [layout.text(f'<p class="quiet">{hint}</p>', "install")]),
            setting_types.checklist(self, "methods", BASELINES, offered=installed),
        ]
        charts = [
            layout.column(layout.plot(chart.figure, _CHART_HEIGHT), flex="1 1 230px")
            for chart in self._charts.values()
        ]
        parts = layout.row(*charts), self._key, self.player.layout, self._grid, self._faults
        return layout.row(
            layout.sidebar(*controls), layout.column(*parts, flex="1 1 340px", gap="4px")
        )

    def picture(self, race: Race, index: int | None) -> Iterator[Update]:
        subject, reference = race.subject, race.subject.reference
        budget = BUDGETS[race.last if index is None else min(index, race.last)]
        curves = {RACE_METHODS[name].style: lane.track.laps for name, lane in race.lanes.items()}
        floor = reference.noise_floor(SCORED_DRAWS) if reference else None
        yield from self._charts["n_evaluations"].show(curves, floor, SCORED_DRAWS, budget)
        yield from self._charts["seconds"].show(curves, floor, SCORED_DRAWS)
        reading = _READING if reference else "To measure the error, give exact_draws=."
        axes = " against ".join([*subject.names, "density"][1::-1])
        reading += f" The panels show {escape(axes)}."
        names = "".join(f"<span>{_name(style)}</span>" for style in curves)
        key = f'<div class="key">{names}</div><p class="quiet">{reading}</p>'
        yield Update(self._key, {"object": key})
        for (name, lane), (canvas, caption, _) in zip(
            race.lanes.items(), self._cards, strict=False
        ):
            lap = lane.track.within(budget or math.inf)
            yield canvas.target(subject.outline)
            yield canvas.weight(fine=len(subject.columns) == 2)
            yield from canvas.draws(lap.draws if lap else None, subject.window[0].tolist())
            yield Update(caption, {"object": _caption(RACE_METHODS[name].style, lane, lap)})
        faults = "".join(map(_faults, race.lanes.items()))
        yield Update(self._faults, {"object": faults and faults + _FIXED_SETTINGS})

    def _deal_cards(self, *_: Any) -> None:
        """A figure slows the page's opening, so each is made only once a method needs it."""
        count = max(len(set(self.methods)), 1)
        for place in range(len(self._cards), count):
            canvas = Canvas(f"card{place}", beside=self.canvas) if place else self.canvas
            if place:
                canvas.figure.on_event("rangesupdate", self.note_zoom)
            caption = layout.text(name="caption", styles={"min-height": "72px"})
            card = layout.column(caption, layout.plot(canvas.figure, _CARD_HEIGHT))
            self._cards.append((canvas, caption, card))
        self._grid.objects = [card for *_, card in self._cards[:count]]


def _name(style: Style) -> str:
    return f'<span style="color:{style.colour}">{_SYMBOLS[style.marker]}</span> {style.label}'


def _caption(style: Style, lane: Lane, lap: Lap | None) -> str:
    track = lane.track
    if lane.failure:
        state = "✗ failed"
    elif track.result is None:
        state = escape(lane.news)
    elif lap is not track.laps[-1]:
        state = "No verdict yet" if lap else "No draws yet"
    elif not track.result.finished:
        state = "✗ unfinished"
    else:
        state = "✓ reliable" if track.result.reliable else "✗ not reliable"
    facts = []
    if lap is not None:
        if lap.distance is not None:
            facts.append(f"Distance <b>{lap.distance:.3f}</b>, noise&nbsp;{lap.noise_floor:.3f}")
        facts.append(f"{lap.n_evaluations:,} evaluations")
        compiling = f" + {readouts.duration(track.compile_seconds)} compiling"
        facts.append(readouts.duration(lap.seconds) + compiling * bool(track.compile_seconds))
    heading = f'<p class="line"><b>{_name(style)}</b></p><p class="line">{state}</p>'
    return f'{heading}<p class="quiet">{"<br>".join(facts)}</p>'


def _faults(entry: tuple[str, Lane]) -> str:
    name, lane = entry
    label, result = RACE_METHODS[name].style.label, lane.track.result
    if lane.failure:
        return markup.note("bad", f"{label} failed.", [lane.failure])
    if result is None or not result.warnings:
        return ""
    kind, verdict = ("good", "reliable") if result.reliable else ("bad", "not reliable")
    fixes = [each.style.label for each in RACE_METHODS.values() if each.corrects == name]
    correction = f"Tick “{fixes[0]}”" if fixes else ""
    warnings = advice.page_warnings(result, correction, stopped=lane.stopped)
    return markup.note(kind, f"{label}: {verdict}.", warnings)
