"""Bring the page up to date with a scene: first its picture, and then its verdict and tables."""

from collections.abc import Callable, Iterable
from functools import partial

from workbench.engine.results import Result
from workbench.pages import page
from workbench.pages.background import BackgroundTask, Worker
from workbench.pages.figures import Update
from workbench.viewer import texts
from workbench.viewer.drawing import Drawing
from workbench.viewer.scene import Scene
from workbench.viewer.script import script
from workbench.viewer.view import ExplorerLayout

_REST_BEFORE_CHECKS = 0.25


class ScenePresenter:
    """`on_checked` is called with each scene whose verdict reaches the page.

    Attributes
    ----------
    scene
        The one that the page shows, or is about to.
    on_show
        The drawing whose axes are on the page.
    """

    def __init__(
        self, view: ExplorerLayout, scene: Scene | None, on_checked: Callable[[Scene], None]
    ) -> None:
        self.view, self.scene, self._on_checked = view, scene, on_checked
        self.on_show: Drawing | None = None
        self._drawing: Drawing | None = None
        self._checked: tuple[Scene, list[Update]] | None = None
        self.workers = self._painter, self._checker = Worker(self._fail), Worker(self._fail)

    def show(self, scene: Scene | None) -> None:
        """Take down what no longer holds at once, and then have the rest worked out."""
        self._checker.restart(None)
        self.scene = scene
        self.apply([Update(self.view.body, {"visible": scene is not None})])
        if scene is None:
            return
        if self._checked is not None and not scene.has_posterior_of(self._checked[0]):
            self._checked = None
        self.apply(self._verdict(scene))
        self._painter.then(partial(self._draw, scene))

    def refuse(self, error: Exception) -> None:
        self._checker.restart(None)
        self.scene = self._checked = None
        self.apply(self._refused(error))

    def wait(self, timeout: float | None) -> bool:
        return all(worker.wait(timeout) for worker in self.workers)

    def _verdict(self, scene: Scene) -> list[Update]:
        """All that rests on the checks, which is withheld unless they were of this very prior."""
        view, waiting = self.view, '<p class="quiet fact">Checking…</p>'
        withheld = [
            view.verdict.showing(texts.CHECKING),
            view.reasons.showing(""),
            *(pane.showing(waiting) for pane in view.tables.values()),
            *(Update(button, {"disabled": True}) for button in view.downloads),
        ]
        code = view.code.showing(texts.code("# Checking…") if scene.show_code else "")
        known = withheld if self._checked is None else self._checked[1]
        return [*known, code, view.verdict.acknowledging()]

    def _draw(self, scene: Scene, job: BackgroundTask) -> None:
        view = self.view
        try:
            result = scene.sample.under(scene.prior)
            if self._drawing is None or not self._drawing.suits(scene):
                drawing = Drawing(scene)
                axes = view.corner.axes(drawing.corner)
                self._painter.publish(job, partial(self._reframe, drawing, axes))
                self._drawing = drawing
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
                self.apply(updates)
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
                verdict = [view.verdict.showing(badge), view.reasons.showing(reasons)]
                self._checker.publish(job, partial(self._apply_for, scene, verdict))
                if job.stale:
                    return
                known = scene, [*verdict, *self._tables(scene, result, quick)]
            updates = list(known[1])
            if scene.show_code:
                updates.append(view.code.showing(texts.code(script(scene))))
        except Exception as error:
            self._checker.publish(job, partial(self._apply_for, scene, self._refused(error)))
            return

        def paint() -> None:
            self._checked = known
            self._on_checked(scene)
            self._apply_for(scene, updates)

        self._checker.publish(job, paint)

    def _tables(self, scene: Scene, result: Result, quick: Result) -> list[Update]:
        tables = {
            "summary": texts.summary(scene, result),
            "modes": texts.modes(scene, quick),
            "diagnostics": texts.diagnostics(scene, result),
            "ranking": texts.ranking(scene, result) if self.view.ranked else "",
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
        self._painter.publish(job, partial(self.refuse, error))

    def apply(self, updates: Iterable[Update]) -> None:
        page.apply(updates, self.view.layout)

    def _apply_for(self, scene: Scene, updates: Iterable[Update]) -> None:
        if scene is self.scene:
            self.apply(updates)

    def _reframe(self, drawing: Drawing, axes: list[Update]) -> None:
        self.on_show = drawing
        self.apply(axes)
