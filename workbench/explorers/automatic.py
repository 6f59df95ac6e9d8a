"""`wb.sample`, stage by stage."""

import base64
import io
import threading
import weakref
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any

import numpy as np
import panel as pn

from workbench._typing import Array
from workbench.engine.results import Result
from workbench.engine.results.text import csv_text, html_table
from workbench.engine.samplers.automatic.sampler import Automatic
from workbench.explorers import readouts, setting_types
from workbench.explorers.base import Explorer
from workbench.explorers.code import Call
from workbench.explorers.runs import DisplayedRun, Moment, Moments
from workbench.explorers.subjects import Subject
from workbench.pages import layout, markup
from workbench.pages.figures import Update
from workbench.plots.live import HistoryChart
from workbench.studies.warm_up import warm_up

_PROBLEMS = {
    "scattered_2": "Eight Gaussians (2-D)",
    "ring_2": "Thin ring (2-D)",
    "double_banana": "Double banana (2-D)",
    "star": "Star (2-D)",
    "funnel": "Neal's funnel (2-D)",
    "aliased_3": "Aliased frequency (3-D)",
    "spike_on_slab_3": "Spike on a slab (3-D)",
    "two_shells_5": "Two shells (5-D)",
    "parabolas_6": "Curved ridges (6-D)",
    "scattered_6": "Six Gaussians (6-D)",
    "funnel_10": "Funnel (10-D)",
    "lotka_volterra": "Lynx and hare (real data)",
}
_MODE_NOTES = {
    "scattered_2": "Gaussians with no clear valley between them count as one mode. Of these eight, "
    "the two near (0.4, 6.4) and (1.7, 6.9) overlap in that way."
}
_STAGE_PAUSE, _STEP_PAUSE, _SLOW_STEPS, _ALL_PAUSES = 0.5, 0.08, 80, 15.0
_DOWNLOAD = "Download the draws as CSV"
_FIT_DRAWS, _MOST_IN_THE_CORNER, _MOST_MODES, _MOST_MODE_COLUMNS = 600, 5, 12, 3
# Matplotlib's text layout is shared between figures, and is not safe in two threads.
_PLOTTING = threading.Lock()


class AutomaticExplorer(Explorer):
    """The automatic sampler, on any number of parameters. `Explorer` describes the arguments."""

    title = "Automatic"
    introduction = (
        "<b>wb.sample</b> puts the pieces together with nothing to tune: it samples the prior, "
        "climbs to modes, fits a mixture, and draws until the importance weights are sound. Notice "
        "how many evaluations go on searching for <b>modes it may have missed</b>, and how the "
        "evidence settles. The corner plot, the modes and the verdict come at the end."
    )
    step_label = "Step"
    surveys = False

    problem = setting_types.choice("scattered_2", _PROBLEMS, "Problem")
    ess = setting_types.slider(
        4000, (500, 1000, 2000, 4000, 10_000, 20_000), "ESS, effective draws"
    )
    slow_motion = setting_types.switch(True, "Slow motion")

    def samplers(self, subject: Subject) -> dict[str, Call]:
        return {"result": Call("wb.Automatic", ess=self.ess)}

    def share_done(self, sampler: Automatic, run: DisplayedRun) -> float | None:
        sizes = run.series("ess")[1]
        return sizes[-1] / sampler.ess if sizes else None

    def pause_after(self, run: DisplayedRun) -> float:
        if not self.slow_motion or not 1 < len(run.steps) <= _SLOW_STEPS:
            return 0.0
        return _STEP_PAUSE if run.steps[-1].positions is not None else _STAGE_PAUSE

    def most_pause_seconds(self) -> float:
        return _ALL_PAUSES if self.slow_motion else 0.0

    def load_kernels(self) -> None:
        warm_up(self.subject.problem)

    def withdraw(self) -> Iterator[Update]:
        yield Update(self._download, {"disabled": True, "label": _DOWNLOAD})

    def csv(self) -> io.StringIO:
        """The draws on show, with a header row.

        Those that cannot be trusted get a last column of ones, `unfinished` or `unreliable`.
        """
        if self.result is None:
            raise ValueError("There are no draws until a run has ended.")
        table = self.result.to_dataframe()
        if mark := _mark(self.result):
            table.insert(table.shape[1], mark, 1, allow_duplicates=True)
        return io.StringIO(csv_text(table), newline="")

    def build(self) -> Any:
        self._key, self._stages, self._corner, self._modes = (
            layout.text(name=name) for name in ("key", "stages", "corner", "modes")
        )
        self._report = layout.report()
        self._concluded: Callable[[], DisplayedRun | None] = lambda: None
        self._size = HistoryChart("ess", "Evaluations", "ESS")
        self._evidence = HistoryChart("evidence", "Evaluations", "Log evidence")
        for chart in (self._size, self._evidence):
            chart.abbreviate_x()
        self._download = pn.widgets.FileDownload(
            callback=self.csv,
            filename="draws.csv",
            label=_DOWNLOAD,
            disabled=True,
            sizing_mode="stretch_width",
            margin=(3, 0),
            stylesheets=[layout.WIDGET],
        )
        controls = [*self.widgets("problem", "ess", "seed", "slow_motion"), self._download]
        charts = [
            layout.column(layout.plot(c.figure, layout.CHART_HEIGHT), flex="1 1 170px")
            for c in (self._size, self._evidence)
        ]
        return layout.stage(
            [*controls, self._stages],
            [self._key, layout.plot(self.canvas.figure, layout.MAIN_SIDE), self.player.layout],
            [layout.row(*charts, gap=4), self._report, self._modes, self._corner],
        )

    def home(self, moments: Moments) -> Array:
        """A user's target with no bounds is framed by where the run has put its mixture."""
        moment = moments["result"]
        subject, mixture = moment.subject, moment.run.steps[-1].mixture
        assert mixture is not None
        if subject.bounds is not None and len(subject.columns) == 2:
            return subject.bounds
        draws = mixture.sample(_FIT_DRAWS, seed=0)[:, subject.columns]
        low, high = np.quantile(draws, [0.005, 0.995], axis=0)
        limits = np.column_stack([low - (high - low) / 4, high + (high - low) / 4])
        if len(subject.columns) == 2:
            return limits
        limits = limits if subject.bounds is None else subject.bounds
        peak = np.histogram(draws, 60, tuple(limits[0]))[0].max() * 60 / len(draws)
        return np.array([limits[0], [0, 1.3 * max(peak, 1) / np.ptp(limits)]])

    def draw(self, moments: Moments) -> Iterator[Update]:
        moment = moments["result"]
        subject, run, canvas = moment.subject, moment.run, self.canvas
        plane, entries = len(subject.columns) == 2, {}
        drawable = plane or moment.step.mixture is None or moment.step.mixture.dimension == 1
        yield from canvas.labels(subject.names)
        yield canvas.target(subject.outline)
        yield canvas.exact(subject.exact if plane and not subject.outline else None)
        yield from canvas.components(moment.step.mixture if drawable else None, subject.columns)
        yield from canvas.paths(_climbs(moment) if plane else None)
        span = None if plane else self.home(moments)[0].tolist()
        yield from canvas.draws(moment.draws if moment.final else None, span)
        if subject.outline:
            entries["target"] = "Target"
        elif subject.exact is not None:
            entries["exact"] = "Exact draws"
        entries |= {"weights": "Components at 2 sd", "paths": "Climbs", "draws": "Draws"}
        yield Update(self._key, {"object": readouts.key(**entries)})
        for chart, quantity in ((self._size, "ess"), (self._evidence, "log_evidence")):
            steps, values = run.series(quantity)
            costs = [run.steps[step].n_evaluations for step in steps]
            yield from chart.curve(costs, values, moment.step.n_evaluations)
        yield Update(self._stages, {"object": _stages(moment)})
        yield Update(self._report, {"object": _report(moment)})
        ended = moment.final and moment.raw.ess is not None
        yield Update(self._download, {"disabled": not ended})
        if ended:
            mark = _mark(moment.result)
            label = f"Download the {mark} draws" if mark else _DOWNLOAD
            name = f"draws-{mark}.csv" if mark else "draws.csv"
            yield Update(self._download, {"label": label, "filename": name})
        # These describe the end of the run, and so have no place beside an earlier step.
        for pane in (self._corner, self._modes):
            cleared = {} if run is self._concluded() else {"object": ""}
            yield Update(pane, {"visible": moment.final, **cleared})

    def conclude(self, moments: Moments) -> Iterator[Update]:
        moment = moments["result"]
        self._concluded = weakref.ref(moment.run)
        if moment.result.ess is None:
            return
        note = "" if self._own else _MODE_NOTES.get(self.problem, "")
        yield Update(self._modes, {"object": _modes(moment.result, note)})
        yield Update(self._corner, {"object": _corner(moment.result)})


def _mark(result: Result) -> str:
    return "" if result.reliable else "unreliable" if result.finished else "unfinished"


def _climbs(moment: Moment) -> Array | None:
    """The paths of the wave of climbs that is under way."""
    wave: list[Array] = []
    for step in moment.run.steps[moment.index :: -1]:
        if step.positions is None or (wave and step.positions.shape != wave[0].shape):
            break
        wave.append(step.positions)
    return np.array(wave[::-1])[..., moment.subject.columns] if wave else None


def _stages(moment: Moment) -> str:
    """The evaluations that each stage has cost so far."""
    costs: dict[str, int] = {}
    spent = 0
    for stage, steps in groupby(moment.run.steps[1 : moment.index + 1], lambda step: step.stage):
        *_, last = steps
        costs[stage], spent = costs.get(stage, 0) + last.n_evaluations - spent, last.n_evaluations
    made = [
        markup.tile(
            stage.capitalize(),
            f"{cost:,}",
            current=stage == moment.step.stage and not moment.final,
        )
        for stage, cost in costs.items()
    ]
    return f'<p style="margin-top:10px"><b>Evaluations by stage</b></p>{markup.stack(*made)}'


def _report(moment: Moment) -> str:
    if not moment.final:  # sound weights mean little while the search for modes goes on
        later = ["It comes at the last step, with the modes and the draws."]
        return markup.tiles(readouts.cost(moment)) + markup.note("open", "No verdict yet.", later)
    result, exact = moment.result, moment.subject.log_evidence
    made = [readouts.cost(moment)]
    if result.log_evidence is not None and result.log_evidence_error is not None:
        value = f"{result.log_evidence:.3f} ± {result.log_evidence_error:.3f}"
        detail = "exact value unknown" if exact is None else f"exactly {exact:.3f}"
        made.insert(0, markup.tile("Log evidence", value, detail))
    return markup.tiles(*made) + readouts.verdict(moment)


def _modes(result: Result, note: str) -> str:
    table = result.modes()
    means = [column for column in table if column.endswith(" mean")][:_MOST_MODE_COLUMNS]
    shown = table[["mass", "mass error", *means]].head(_MOST_MODES).reset_index()
    shown["mass error"] = shown["mass error"].round(10)  # a lone mode's is rounding error
    count = f"{len(table)} mode{'s' * (len(table) > 1)}"
    more = f", of which the heaviest {_MOST_MODES}" * (len(table) > _MOST_MODES)
    html = html_table(shown, index=False, border=0, float_format="{:.3g}".format)
    if mark := _mark(result):
        more += f". The run is {mark}, so modes may be missing and masses wrong"
    return f'<p style="margin-top:6px"><b>{count}{more}.</b> {note}</p>{html}'


def _corner(result: Result) -> str:
    low, high = result.limits.T
    free = [name for name, wide in zip(result.names, high > low, strict=True) if wide]
    image = io.BytesIO()
    with _PLOTTING:
        figure = result.plot(parameters=free[:_MOST_IN_THE_CORNER])
        figure.savefig(image, format="png", dpi=100, bbox_inches="tight")
    which = f"The first {_MOST_IN_THE_CORNER} of {len(free)} parameters" * (
        len(free) > _MOST_IN_THE_CORNER
    )
    source = f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
    return f'<p class="quiet">{which}</p><img alt="Corner plot of the draws" src="{source}">'
