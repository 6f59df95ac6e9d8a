"""What every demo shares: its page, its link, and its reactions to a change of settings."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, ClassVar, Self

import panel as pn
from bokeh.events import RangesUpdate

from workbench.engine.results import Result
from workbench.explorers import setting_types, subjects
from workbench.explorers.controller import Controller
from workbench.explorers.demo import Demo
from workbench.explorers.player import Player
from workbench.explorers.runs import Moment
from workbench.pages import connection, layout, page
from workbench.pages.figures import Update
from workbench.plots.live import Canvas

_NOTEBOOK_PATIENCE = 3.0
_NOT_STATE = ("name", "results", "max_seconds")


class Explorer(Demo):
    """A demo. A subclass declares its settings, and writes `samplers`, `build` and `draw`.

    Parameters
    ----------
    target
        A `Target` of your own, in place of the built-in `problem`.
    bounds
        The part of it to show. By default its support, or nearly all of its prior.
    exact_draws
        Trusted draws from it, as (n, d), against which to measure the distance.
    **settings
        Any of the demo's settings, which are also its attributes.

    Attributes
    ----------
    results, result, code, message
        The results on show by name, the first of them, the Python that gives them, and why there
        are none if the run was refused or failed.
    """

    title: ClassVar[str]
    introduction: ClassVar[str]
    step_label: ClassVar[str] = "k, iteration"
    # Settings that redraw the present run, rather than start another.
    redraws: ClassVar[tuple[str, ...]] = ("step", "corrected")
    # Whether the target is drawn whole, which takes one or two parameters.
    surveys: ClassVar[bool] = True
    controller_class: ClassVar[type[Controller]] = Controller

    def __init__(
        self, target: Any = None, *, bounds: Any = None, exact_draws: Any = None, **settings: Any
    ) -> None:
        if unknown := [name for name in settings if name not in type(self).param]:
            raise TypeError(f"{unknown[0]!r} is not a setting. They are {self.state_names()}.")
        if target is None and (bounds is not None or exact_draws is not None):
            raise TypeError("bounds and exact_draws describe a target of your own: give target=.")
        super().__init__(**settings)
        if target is not None:
            self._own = subjects.own(target, bounds, exact_draws, surveyed=self.surveys)
        self.param.update(**self.suited_settings() | settings)
        self._controller = self.controller_class(self)
        self.canvas = Canvas()
        self.canvas.figure.on_event(RangesUpdate, self.note_zoom)
        self.player = Player(self.step_label, self._scrub, self.toggle_play)
        self.layout = self._page()
        self.param.watch(self._react, self.state_names())

    def build(self) -> Any:
        """The controls and figures, which include `canvas` and `player`. Called once."""
        raise NotImplementedError

    def suited_settings(self) -> dict[str, Any]:
        """Settings to take on when the target changes to one for which these differ."""
        return {}

    @property
    def result(self) -> Result | None:
        return next(iter(self.results.values()), None)

    @classmethod
    def state_names(cls) -> list[str]:
        return [name for name in cls.param if name not in _NOT_STATE]

    def query(self) -> dict[str, str]:
        """The whole state, as the fields of a URL."""
        return {name: setting_types.to_text(getattr(self, name)) for name in self.state_names()}

    @classmethod
    def from_query(cls, query: Mapping[str, str]) -> tuple[Self, list[str]]:
        """The demo in that state, and a sentence for each field that could not be used."""
        settings, complaints = {}, []
        for name in filter(query.__contains__, cls.state_names()):
            try:
                settings[name] = setting_types.from_text(cls.param[name], query[name])
            except (ValueError, OverflowError):
                complaints.append(f"{name} must be {setting_types.allowed(cls.param[name])}.")
        return cls(**settings), complaints

    def widgets(self, *names: str) -> list[Any]:
        """The controls for settings. A user's own target leaves no problem to choose."""
        return [setting_types.widget(self, n) for n in names if n != "problem" or self._own is None]

    def scenery(self, canvas: Canvas, moment: Moment, *, crowd: bool) -> Iterator[Update]:
        """The target, the draws and the components, which in WGMA are a `crowd`."""
        subject = moment.subject
        yield from canvas.labels(subject.names)
        yield canvas.target(subject.outline)
        yield from canvas.components(moment.step.mixture, subject.columns, crowd=crowd)
        yield from canvas.draws(moment.draws, subject.window[0].tolist())

    def note_zoom(self, event: Any) -> None:
        x, y = self.canvas.x_range, self.canvas.y_range
        limits = (event.x0, event.x1, event.y0, event.y1)
        at_home = limits == (x.reset_start, x.reset_end, y.reset_start, y.reset_end)
        self.quietly(zoom=None if at_home else tuple(float(f"{v:.8g}") for v in limits))

    def rerun(self) -> None:
        """Start again with the present settings."""
        self._controller.rerun()

    def stop(self) -> None:
        """End the run at its next step, and show what it has."""
        self._controller.stop()

    def toggle_play(self) -> None:
        self._controller.toggle_play()

    def close(self) -> None:
        """Drop the run and its memory."""
        self._controller.close()

    def wait(self, timeout: float | None = None) -> Self:
        """Block until the figures show the present settings, as a script or a test must."""
        if not self._controller.started:
            self._controller.restart()
        if not self._controller.worker.wait(timeout):
            raise TimeoutError(f"The run is still going after {timeout} s.")
        return self

    def __panel__(self) -> Any:
        controller, document = self._controller, page.served_document()

        # A coroutine, since Bokeh 3.10 calls plain functions on threads that have no event loop.
        async def begin() -> None:
            controller.worker.attach(page.scheduler(document))
            controller.restart()

        if document is None:
            if not controller.started:
                controller.restart()
            # A notebook stores the first picture, so it is worth a short wait.
            controller.worker.wait(_NOTEBOOK_PATIENCE)
            attach = partial(controller.worker.attach, page.scheduler(None))
            return connection.in_notebook(self.layout, attach)
        pn.state.onload(begin)
        pn.state.on_session_destroyed(lambda _: self.close())
        return self.layout

    def _page(self) -> Any:
        controller = self._controller
        toggle = pn.widgets.Toggle.from_param(
            self.param.show_code, width=96, margin=(3, 0), stylesheets=[layout.WIDGET]
        )
        self.body = self.build()
        self.body.css_classes = [*self.body.css_classes, "body"]
        buttons = toggle, controller.stop_button, controller.again_button
        return layout.column(
            layout.text(f'<p class="intro">{self.introduction}</p>', "introduction"),
            layout.row(*buttons, controller.status, controller.message, gap=8),
            controller.code,
            self.body,
            gap="6px",
            background="white",
            container_type="inline-size",  # sizes in cqw follow a notebook's cell
        )

    def _react(self, *events: Any) -> None:
        if self._deaf:
            return
        changed = {event.name: event for event in events}
        if changed.keys() - {*self.redraws, "zoom", "show_code"}:
            fresh: dict[str, Any] = {"step": None}
            if "problem" in changed and self._own is None:
                fresh |= {"zoom": None, **self._resuited(changed["problem"].old)}
            self.quietly(**{name: new for name, new in fresh.items() if name not in changed})
            if self._controller.started:
                self._controller.restart()
        elif changed.keys() - {"show_code"}:
            outdated = bool(changed.keys() - {"step", "zoom", "show_code"})
            self._controller.redraw(reframe="zoom" in changed, outdated=outdated)

    def _resuited(self, old_problem: str) -> dict[str, Any]:
        same = len(subjects.built_in(old_problem).columns) == len(self.subject.columns)
        return {} if same else self.suited_settings()

    def _scrub(self, index: int) -> None:
        if not self._deaf:
            self._controller.scrubbed = self.step = index
