"""The explorer of one's own posterior: its settings, and what happens when one changes."""

import asyncio
import io
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Self

import panel as pn
import param
from bokeh.events import SelectionGeometry

from workbench.engine.results import Result
from workbench.engine.results.quantities import columns_named
from workbench.pages import connection, layout, page
from workbench.pages.background import BackgroundTask, Worker
from workbench.pages.figures import Update
from workbench.pages.markup import note
from workbench.viewer import server, texts
from workbench.viewer.drawing import Drawing
from workbench.viewer.files import Source
from workbench.viewer.job import FollowedJob, Standing
from workbench.viewer.sample import ViewedSample
from workbench.viewer.scene import Scene
from workbench.viewer.script import script
from workbench.viewer.sidebar import Sidebar
from workbench.viewer.view import ExplorerLayout

SETTINGS = ("focus", "parameters", "region", "mode", "priors", "zoom", "normalised", "show_code")

_SHOWN_AT_FIRST, _MOST_SHOWN = 5, 30
_NOTEBOOK_PATIENCE = 3.0
_REST_BEFORE_CHECKS, _POLL_SECONDS = 0.25, 1.0


class PosteriorExplorer(pn.viewable.Viewer):
    """Get one from `Result.explore`. Its settings are attributes, and the page follows them.

    Parameters
    ----------
    focus
        The name of the result that the selection, the priors and the tables are for.
    parameters
        Those in the corner plot. By default the first five.
    region, mode
        The selection, as for `select`.
    priors
        The sliders' values for each parameter, as in `{"a": {"location": 1, "width": 0.5}}`. The
        limits are "low" and "high", and a category's sliders are named after its options.
        `"form": "normal"` puts a normal prior in the place of another.
    zoom
        Whether the axes close in on the selection.
    normalised
        As for `wb.compare`.
    """

    focus: Any = param.String(None, allow_None=True)
    parameters: Any = param.Parameter(None)
    region: Any = param.Dict({})
    mode: Any = param.Integer(None, bounds=(0, None))
    priors: Any = param.Dict({})
    zoom: Any = param.Boolean(False)
    normalised: Any = param.Boolean(False)
    show_code: Any = param.Boolean(False, label="Show code")

    def __init__(self, sources: Sequence[Source], **settings: Any) -> None:
        if unknown := [name for name in settings if name not in SETTINGS]:
            raise TypeError(f"{unknown[0]!r} is not a setting. They are {list(SETTINGS)}.")
        super().__init__(**settings)
        self._sources, self._started, self._dragging = list(sources), False, False
        self._samples = _samples(self._sources, self._standings())
        self.scene = self._scene()
        if self.scene is not None:
            _ = self.scene.prior, self.scene.inside  # a wrong setting raises here
        self._drawing: Drawing | None = None
        self._on_show: Drawing | None = None
        self._checked: tuple[Scene, list[Update]] | None = None
        self._painter, self._checker, self._follower = (Worker(self._fail) for _ in range(3))
        toggle = pn.widgets.Toggle.from_param(
            self.param.show_code,
            sizing_mode="stretch_width",
            margin=(3, 0),
            stylesheets=[layout.WIDGET],
        )
        self.view = ExplorerLayout(len(sources) - 1, toggle, self._pdf, self._csv)
        self.view.corner.figure.on_event(SelectionGeometry, self._drag)
        self._sidebar = Sidebar(self, self.view)
        self.param.watch(self._react, list(SETTINGS))

    @property
    def posterior(self) -> Result:
        """The result in focus under the sliders' priors, with the selection marked."""
        return self._present().posterior

    @property
    def code(self) -> str:
        """What "Show code" shows."""
        return script(self._present())

    def wait(self, timeout: float | None = None) -> Self:
        """Block until the page shows the present settings, as a script or a test must."""
        self._start()
        if not (self._painter.wait(timeout) and self._checker.wait(timeout)):
            raise TimeoutError(f"The page is still being worked out after {timeout} s.")
        return self

    def close(self) -> None:
        for worker in (self._painter, self._checker, self._follower):
            worker.restart(None)

    def show(self, port: int = 0, open: bool = True) -> None:  # type: ignore[override]
        """Serve the page to this computer alone, until Ctrl-C."""
        settings = {name: getattr(self, name) for name in SETTINGS}
        server.serve(partial(PosteriorExplorer, self._sources, **settings), port, open)

    @property
    def title(self) -> str:
        return ", ".join(source.name for source in self._sources)

    def __panel__(self) -> Any:
        def attach(schedule: Any) -> None:
            for worker in (self._painter, self._checker, self._follower):
                worker.attach(schedule)

        # A coroutine, since Bokeh 3.10 calls plain functions on threads that have no event loop.
        async def begin() -> None:
            attach(page.scheduler(document))
            self._start()

        if (document := page.served_document()) is None:
            self._start()
            # A notebook stores the first picture, so it is worth a short wait.
            if self._painter.wait(_NOTEBOOK_PATIENCE):
                self._checker.wait(_NOTEBOOK_PATIENCE)
            return connection.in_notebook(self.view.layout, partial(attach, page.scheduler(None)))
        pn.state.onload(begin)
        pn.state.on_session_destroyed(lambda _: self.close())
        return self.view.layout

    def _start(self) -> None:
        if not self._started:
            self._started = True
            self._refresh()
            if any(isinstance(source, FollowedJob) for source in self._sources):
                self._follower.restart(self._follow)

    def _present(self) -> Scene:
        if (scene := self._scene()) is None:
            raise ValueError("There is no posterior yet.")
        return scene

    def _scene(self) -> Scene | None:
        if self.focus not in (None, *(names := [source.name for source in self._sources])):
            raise ValueError(f"focus must be one of {names}, not {self.focus!r}.")
        if not (samples := self._samples):
            return None
        sample = next((each for each in samples if each.name == self.focus), samples[0])
        known = {n: q.variable for each in (sample, *samples) for n, q in each.quantities.items()}
        shown = list(known)[:_SHOWN_AT_FIRST]
        if self.parameters is not None:
            shown = columns_named("parameters", self.parameters, known)
        if not 0 < len(shown) <= _MOST_SHOWN:
            raise ValueError(f"Choose from 1 to {_MOST_SHOWN} parameters to show.")
        for name, settings in self.priors.items():
            if not isinstance(settings, Mapping):
                raise ValueError(
                    f"priors takes sliders' values, as in {{{name!r}: {{'width': 0.5}}}}. For a "
                    "distribution, use result.reweighted(prior).explore()."
                )
        chosen = dict(self.region), self.mode, dict(self.priors), self.zoom, self.normalised
        return Scene(samples, sample, tuple(shown), *chosen)

    def _react(self, *_: Any) -> None:
        if self._started:
            with pn.io.hold():
                self._refresh()

    def _refresh(self) -> None:
        """Take down what no longer holds at once, and then have the rest worked out."""
        view = self.view
        self._checker.restart(None)
        try:
            scene = self.scene = self._scene()
        except ValueError as error:
            self.scene = self._checked = None
            self._apply(self._refused(error))
            return
        self._apply([Update(view.body, {"visible": scene is not None})])
        if scene is None:
            return
        if self._checked is not None and not scene.has_posterior_of(self._checked[0]):
            self._checked = None
        if not self._dragging:
            self._sidebar.follow(scene)
        self._apply(self._verdict())
        self._painter.then(partial(self._draw, scene))

    def _verdict(self) -> list[Update]:
        """All that rests on the checks, which is withheld unless they were of this very prior."""
        view, waiting = self.view, '<p class="quiet fact">Checking…</p>'
        withheld = [
            view.verdict.showing(texts.CHECKING),
            view.reasons.showing(""),
            *(pane.showing(waiting) for pane in view.tables.values()),
            *(Update(button, {"disabled": True}) for button in view.downloads),
        ]
        code = view.code.showing(texts.code("# Checking…") if self.show_code else "")
        known = withheld if self._checked is None else self._checked[1]
        return [*known, code, view.verdict.acknowledging()]

    def _draw(self, scene: Scene, job: BackgroundTask) -> None:
        view = self.view
        try:
            result = scene.sample.under(scene.prior)
            if self._drawing is None or not self._drawing.suits(scene):
                self._drawing = Drawing(scene)
                axes = view.corner.axes(self._drawing.corner)
                self._painter.publish(job, partial(self._reframe, self._drawing, axes))
            updates = [
                *self._drawing.picture(view.corner, scene, result.weights),
                view.numbers.showing(texts.numbers(scene, result)),
                view.key.showing(texts.key(scene)),
                Update(view.corner.figure, {"visible": True}),
            ]
        except Exception as error:
            self._painter.publish(job, partial(self._apply_for, scene, self._refused(error)))
            return

        def paint() -> None:
            if self.scene is not None:
                self._apply(updates)
            if scene is self.scene:
                self._checker.restart(partial(self._check, scene, result))

        self._painter.publish(job, paint)

    def _check(self, scene: Scene, quick: Result, job: BackgroundTask) -> None:
        """`quick` is the scene's posterior on all the points, before any check."""
        view = self.view
        try:
            if scene.prior or scene.selecting:
                job.sleep(_REST_BEFORE_CHECKS)  # the picture comes first, and more may follow
            if job.stale:
                return
            if (known := self._checked) is None:
                result = scene.reweighted(scene.sample.result)
                badge, reasons = texts.verdict(scene, result)
                verdict = [
                    view.verdict.showing(badge),
                    view.reasons.showing(reasons),
                ]
                self._checker.publish(job, partial(self._apply_for, scene, verdict))
                if job.stale:
                    return
                known = scene, [*verdict, *self._tables(scene, result, quick)]
            updates = list(known[1])
            if self.show_code:
                updates.append(view.code.showing(texts.code(script(scene))))
        except Exception as error:
            self._checker.publish(job, partial(self._apply_for, scene, self._refused(error)))
            return

        def paint() -> None:
            self._checked = known
            self._sidebar.follow(scene)
            self._apply_for(scene, updates)

        self._checker.publish(job, paint)

    def _tables(self, scene: Scene, result: Result, quick: Result) -> list[Update]:
        tables = {
            "summary": texts.summary(scene, result),
            "modes": texts.modes(scene, quick),
            "diagnostics": texts.diagnostics(scene, result),
            "ranking": texts.ranking(scene, result) if len(self._sources) > 1 else "",
        }
        asked = scene.normalised or texts.TICK in tables["ranking"]
        return [
            *(self.view.tables[name].showing(html) for name, html in tables.items()),
            *(Update(button, {"disabled": False}) for button in self.view.downloads),
            Update(self.view.normalised, {"visible": asked}),
        ]

    def _refused(self, error: Exception) -> list[Update]:
        view, (badge, reasons) = self.view, texts.refusal(error)
        blank = (view.numbers, view.key, view.code, *view.tables.values())
        return [
            view.verdict.showing(badge),
            view.reasons.showing(reasons),
            Update(view.corner.figure, {"visible": False}),
            view.verdict.acknowledging(),
            *(pane.showing("") for pane in blank),
            *(Update(button, {"disabled": True}) for button in view.downloads),
        ]

    def _fail(self, job: BackgroundTask, error: Exception) -> None:
        self._follower.publish(job, partial(self._apply, self._refused(error)))

    def _apply(self, updates: Iterable[Update]) -> None:
        page.apply(updates, self.view.layout)

    def _apply_for(self, scene: Scene, updates: Iterable[Update]) -> None:
        if scene is self.scene:
            self._apply(updates)

    def _reframe(self, drawing: Drawing, axes: list[Update]) -> None:
        self._on_show = drawing
        self._apply(axes)

    def _drag(self, event: Any) -> None:
        box, drawing = event.geometry, self._on_show
        if event.final and drawing is not None and self.scene is not None:
            x, y = (box["x0"], box["x1"]), (box["y0"], box["y1"])
            self._dragging = True  # new widgets would delay the picture, so they follow it
            try:
                self.region = self.region | drawing.region(self.scene.sample, x, y)
            finally:
                self._dragging = False

    def _standings(self) -> list[Standing]:
        return [source.poll() for source in self._sources if isinstance(source, FollowedJob)]

    def _follow(self, job: BackgroundTask) -> None:
        while not job.stale:
            if not self._follower.behind:
                self._follower.publish(job, partial(self._show_jobs, self._standings()))
            job.sleep(_POLL_SECONDS)

    def _show_jobs(self, standings: Sequence[Standing]) -> None:
        self._apply([self.view.jobs.showing("".join(map(texts.job, standings)))])
        if (samples := _samples(self._sources, standings)) != self._samples:
            self._samples = samples
            self._refresh()

    async def _pdf(self) -> io.BytesIO:
        return await self._download(self.view.downloads[0], "posterior", "pdf", Scene.pdf)

    async def _csv(self) -> io.BytesIO:
        return await self._download(self.view.downloads[1], "draws", "csv", Scene.csv)

    async def _download(
        self, button: Any, stem: str, suffix: str, make: Callable[[Scene], bytes]
    ) -> io.BytesIO:
        """The file and its name are of the scene at the click, whatever has changed since."""
        scene, label = self._present(), button.label
        button.label = "Preparing…"
        try:
            content = await asyncio.to_thread(make, scene)
        except Exception as error:
            reasons, words = self.view.reasons, note("bad", "The download failed.", [str(error)])
            self._apply([reasons.showing(reasons.html + words)])
            raise
        finally:
            button.label = label
        button.filename = scene.file_name(stem, suffix)
        return io.BytesIO(content)


def explore(items: Sequence[Any], legend: Any, settings: Mapping[str, Any]) -> PosteriorExplorer:
    results = [r for item in items for r in (item if isinstance(item, list | tuple) else [item])]
    if strangers := [each for each in results if not isinstance(each, Result)]:
        raise TypeError(
            f"explore overlays other results, not {strangers[0]!r:.60}. Give options by name, as "
            "in parameters=['a', 'b'] or legend=['first', 'second']."
        )
    names = [f"Result {index + 1}" for index in range(len(results))]
    if legend is not None:
        names = [legend] if isinstance(legend, str) else list(map(str, legend))
    if not len(names) == len(set(names)) == len(results):
        raise ValueError(f"legend must hold {len(results)} different names, not {names}.")
    explorer = PosteriorExplorer(list(map(ViewedSample, names, results)), **settings)
    ipython = sys.modules.get("IPython")
    if ipython is not None and hasattr(ipython.get_ipython(), "kernel"):
        pn.extension(inline=True)  # or an offline notebook stays blank
    return explorer


def _samples(sources: Sequence[Source], standings: Sequence[Standing]) -> tuple[ViewedSample, ...]:
    so_far = {standing.name: standing.sample for standing in standings}
    found = (each if isinstance(each, ViewedSample) else so_far[each.name] for each in sources)
    return tuple(sample for sample in found if sample is not None)
