"""`wb.sample` on four of the paper's applications, with more or less of their data."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

import param

from workbench._typing import Array
from workbench.explorers import readouts, setting_types
from workbench.explorers.base import Explorer
from workbench.explorers.cases import CASES, Case, Doses, Figures
from workbench.explorers.code import Call
from workbench.explorers.controller import Controller
from workbench.explorers.runs import Moment, Moments
from workbench.explorers.subjects import Subject
from workbench.pages import layout, markup
from workbench.pages.background import BackgroundTask
from workbench.pages.figures import Update
from workbench.plots.predictions import BandChart, NetworkMap, WellChart
from workbench.problems import sensor_network
from workbench.studies.warm_up import warm_up

_HEIGHT = "clamp(400px, min(100vh - 190px, 60cqw), 900px)"


@dataclass(eq=False, kw_only=True)
class _Scene(Subject):
    case: Case


class _Fitter(Controller):
    """There is no player, so the picture is always that of the run's end."""

    def _show(self, job: BackgroundTask, index: int | None, **state: Any) -> None:
        super()._show(job, None)

    def _calm(self, status: str) -> list[Update]:
        if self._demo.step is not None:
            status = f"This page has no steps, so it shows the end of the run. {status}".rstrip()
        return super()._calm(status)


class ApplicationsExplorer(Explorer):
    """The arguments are the settings. Each application has its own: see `cases.CASES`."""

    title = "Applications"
    introduction = (
        "Four of the paper's models, each fitted afresh by <b>wb.sample</b>. Move the slider to "
        "give the fit <b>more or less data</b>, and see what it can still predict."
    )
    controller_class = _Fitter

    problem = setting_types.choice(
        "lotka_volterra", {n: c.title for n, c in CASES.items()}, "Application"
    )
    years = setting_types.slider(12, range(4, 22), "Years of data used")
    days = setting_types.slider(14, range(3, 22), "Days of data used")
    ranges = setting_types.slider(14, range(15), "Ranges used")
    wells = setting_types.slider(21, range(1, 43), "Wells")
    design = setting_types.choice("greedy", Doses.designs, "Design")
    ess = setting_types.slider(1000, (500, 1000, 2000, 4000), "Effective draws, at least")
    max_seconds: Any = param.Number(120.0, bounds=(0, None), doc="A run ends after this long.")

    def __init__(self, target: Any = None, **settings: Any) -> None:
        if target is not None:
            raise TypeError(
                "This demo shows its own four models. For a target of yours, use AutomaticExplorer."
            )
        super().__init__(**settings)

    @property
    def subject(self) -> Subject:
        kind: Any = CASES[self.problem]
        case = kind(**{field.name: getattr(self, field.name) for field in fields(kind)})
        return _Scene(case.target, [0, 1], [], None, case.code(), case=case)

    def samplers(self, subject: Subject) -> dict[str, Call]:
        return {"result": Call("wb.Automatic", ess=self.ess)}

    def load_kernels(self) -> None:
        warm_up(None)

    def home(self, moments: Moments) -> Array:
        return NetworkMap.view(sensor_network.read())

    def build(self) -> Any:
        self._key, self._report = layout.text(name="key"), layout.report()
        self._words = layout.text(name="words", styles=layout.STEADY)
        self.figures = figures = Figures(
            prey=BandChart("prey", log_axis="y"),
            predators=BandChart("predators", log_axis="y"),
            cases=BandChart("cases", log_axis="y"),
            network=NetworkMap(self.canvas),
            response=BandChart("response", log_axis="x"),
            wells=WellChart("wells"),
            findings=layout.text(name="findings"),
        )

        def part(chart: Any, share: float) -> Any:
            return layout.plot(chart.figure, f"calc({share} * {_HEIGHT})")

        self._views = {
            "lotka_volterra": [part(figures.prey, 0.5), part(figures.predators, 0.5)],
            "sir": [part(figures.cases, 1)],
            "sensor_network": [layout.plot(self.canvas.figure, layout.MAIN_SIDE)],
            "dose_design": [part(figures.response, 0.7), part(figures.wells, 0.3)],
        }
        self._shown = layout.column(*self._views[self.problem])
        self._knobs = {name: self.widgets(*case.settings) for name, case in CASES.items()}
        self._offer()
        self.param.watch(self._offer, "problem")
        own = [widget for widgets in self._knobs.values() for widget in widgets]
        controls = [*self.widgets("problem"), *own, *self.widgets("ess", "seed"), self._words]
        return layout.stage(controls, [self._key, self._shown], [self._report, figures.findings])

    def draw(self, moments: Moments) -> Iterator[Update]:
        """Nothing is predicted before the run ends, as only then is there a verdict."""
        moment = moments["result"]
        assert isinstance(moment.subject, _Scene)
        case, ended = moment.subject.case, moment.final and moment.raw.ess is not None
        (view,) = (self._views[name] for name, kind in CASES.items() if isinstance(case, kind))
        yield from case.picture(self.figures, moment.result.draws if ended else None)
        yield Update(self._shown, {"objects": view})
        yield Update(self._key, {"object": case.key})
        yield Update(self._report, {"object": _report(moment)})

    def _offer(self, *_: Any) -> None:
        for name, widgets in self._knobs.items():
            for widget in widgets:
                widget.visible = name == self.problem
        self._words.param.update(object=CASES[self.problem].words, margin=(10, 0, 0, 0))

    def _resuited(self, old_problem: str) -> dict[str, Any]:
        return {}


def _report(moment: Moment) -> str:
    if not moment.final:
        return markup.tiles(readouts.cost(moment)) + markup.note("open", "No verdict yet.")
    size = moment.result.ess
    draws = markup.tile("Effective draws", "–" if size is None else f"{size:,.0f}")
    scope = "The verdict is on the sampling, not on whether the model suits the data."
    if not moment.result.reliable:
        scope = "So any bands, clouds and intervals on this page may be wrong."
    verdict = f'{readouts.verdict(moment)}<p class="quiet" style="margin:4px 0">{scope}</p>'
    return markup.tiles(readouts.cost(moment), draws) + verdict
