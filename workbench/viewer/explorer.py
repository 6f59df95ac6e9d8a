"""The explorer of one's own posterior: its settings, and the scene that they stand for."""

import sys
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Self

import panel as pn
import param
from bokeh.events import SelectionGeometry

from workbench.engine.results import Result
from workbench.engine.results.quantities import columns_named
from workbench.pages import connection, layout, page
from workbench.pages.background import BackgroundTask, Worker
from workbench.viewer import server, texts
from workbench.viewer.downloads import connect_downloads
from workbench.viewer.files import Source
from workbench.viewer.job import FollowedJob, Standing
from workbench.viewer.presenter import ScenePresenter
from workbench.viewer.sample import ViewedSample
from workbench.viewer.scene import Scene
from workbench.viewer.script import script
from workbench.viewer.sidebar import Sidebar
from workbench.viewer.view import ExplorerLayout

SETTINGS = ("focus", "parameters", "region", "mode", "priors", "zoom", "normalised", "show_code")

_SHOWN_AT_FIRST, _MOST_SHOWN = 5, 30
_NOTEBOOK_PATIENCE, _POLL_SECONDS = 3.0, 1.0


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
        if (scene := self._scene()) is not None:
            _ = scene.prior, scene.inside  # a wrong setting raises here
        toggle = pn.widgets.Toggle.from_param(
            self.param.show_code,
            sizing_mode="stretch_width",
            margin=(3, 0),
            stylesheets=[layout.WIDGET],
        )
        self.view = ExplorerLayout(len(sources) - 1, toggle)
        self.view.corner.figure.on_event(SelectionGeometry, self._drag)
        self._sidebar = Sidebar(self, self.view)
        self._presenter = ScenePresenter(self.view, scene, self._sidebar.follow)
        self._follower = Worker(self._fail)
        self._workers = *self._presenter.workers, self._follower
        connect_downloads(self._presenter)
        # After `region |= ...` the old value is the new one, so param would see no change.
        self.param.watch(self._react, list(SETTINGS), onlychanged=False)

    @property
    def scene(self) -> Scene | None:
        """What the page shows, or is about to."""
        return self._presenter.scene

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
        if not self._presenter.wait(timeout):
            raise TimeoutError(f"The page is still being worked out after {timeout} s.")
        return self

    def close(self) -> None:
        for worker in self._workers:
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
            for worker in self._workers:
                worker.attach(schedule)

        # A coroutine, since Bokeh 3.10 calls plain functions on threads that have no event loop.
        async def begin() -> None:
            attach(page.scheduler(document))
            self._start()

        if (document := page.served_document()) is None:
            self._start()
            # A notebook stores the first picture, so it is worth a short wait.
            self._presenter.wait(_NOTEBOOK_PATIENCE)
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
        # Copies, or a later change in place would alter a scene that has had its verdict.
        region = {name: _plain(span) for name, span in self.region.items()}
        priors = {name: dict(settings) for name, settings in self.priors.items()}
        switches = self.zoom, self.normalised, self.show_code
        return Scene(samples, sample, tuple(shown), region, self.mode, priors, *switches)

    def _react(self, *_: Any) -> None:
        if self._started:
            with pn.io.hold():
                self._refresh()

    def _refresh(self) -> None:
        try:
            scene = self._scene()
        except ValueError as error:
            self._presenter.refuse(error)
            return
        if scene is not None and not self._dragging:
            self._sidebar.follow(scene)
        self._presenter.show(scene)

    def _drag(self, event: Any) -> None:
        box, drawing = event.geometry, self._presenter.on_show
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
        self._presenter.apply([self.view.jobs.showing("".join(map(texts.job, standings)))])
        if (samples := _samples(self._sources, standings)) != self._samples:
            before, self._samples = self._samples, samples
            if self.focus is None and before and before[0] in samples[1:]:
                self.focus = before[0].name  # a job's first draws must not take over its settings
            else:
                self._refresh()

    def _fail(self, job: BackgroundTask, error: Exception) -> None:
        self._follower.publish(job, partial(self._presenter.refuse, error))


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


def _plain(span: Any) -> Any:
    """A copy without arrays, in which a function among a category's options is its name."""
    span = span.tolist() if hasattr(span, "tolist") else span
    if isinstance(span, list | tuple):
        return tuple(map(_plain, span)) if isinstance(span, tuple) else list(map(_plain, span))
    return getattr(span, "__name__", span)


def _samples(sources: Sequence[Source], standings: Sequence[Standing]) -> tuple[ViewedSample, ...]:
    so_far = {standing.name: standing.sample for standing in standings}
    found = (each if isinstance(each, ViewedSample) else so_far[each.name] for each in sources)
    return tuple(sample for sample in found if sample is not None)
