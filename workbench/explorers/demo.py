"""What a controller sees of a demo: its state, and the methods that a subclass fills in."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import panel as pn
import param

from workbench.explorers import setting_types, subjects
from workbench.explorers.code import Call
from workbench.explorers.player import Player
from workbench.explorers.runs import DisplayedRun, Moments, load_kernels
from workbench.explorers.subjects import Subject
from workbench.pages.figures import Update
from workbench.plots.live import Canvas


class Demo(pn.viewable.Viewer):
    """The base of `Explorer`, which adds the controller and builds the parts of the page."""

    canvas: Canvas
    player: Player
    body: Any
    layout: Any

    problem: Any = param.Selector()
    seed = setting_types.slider(0, range(21), "Seed")
    step: Any = param.Integer(None, bounds=(0, None), doc="The step on show. None is the last.")
    zoom: Any = param.NumericTuple(None, length=4, doc="The limits of x, and then those of y.")
    show_code: Any = param.Boolean(False, label="Show code")
    max_seconds: Any = param.Number(30.0, bounds=(0, None), doc="A run ends after this long.")
    results: Any = param.Dict({})

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.code = self.message = ""
        self._own: Subject | None = None
        self._deaf = False

    def samplers(self, subject: Subject) -> Mapping[str, Call]:
        """The samplers to run, each under the name of its result."""
        raise NotImplementedError

    def draw(self, moments: Moments) -> Iterable[Update]:
        """The picture of one moment of each run. Called off the page's thread."""
        raise NotImplementedError

    def conclude(self, moments: Moments) -> Iterable[Update]:
        """Slower additions to the picture, made once when the runs end."""
        return ()

    def check(self, subject: Subject, sampler: Any) -> None:
        """Raise MemoryError or ValueError to refuse a sampler, with the reason for the page."""

    def share_done(self, sampler: Any, run: DisplayedRun) -> float | None:
        """How far a run has come, from 0 to 1, if that can be told."""
        return None

    def pause_after(self, run: DisplayedRun) -> float:
        """Seconds to linger on a run's latest step."""
        return 0.0

    def most_pause_seconds(self) -> float:
        """How long a run may linger in all. That is not counted against `max_seconds`."""
        return 0.0

    def load_kernels(self) -> None:
        """Load the compiled code that the samplers need, before a run's clock starts."""
        load_kernels()

    def withdraw(self) -> Iterable[Update]:
        """What to switch off, besides fading the page, the moment that a setting changes."""
        return ()

    def correction_control(self) -> str:
        """How a visitor gets the corrected draws, as the start of a sentence, if they can."""
        return "Switch on the importance correction" * ("corrected" in self.param)

    def home(self, moments: Moments) -> Any:
        """The canvas's limits before any zoom, as (2, 2)."""
        return next(iter(moments.values())).subject.view

    @property
    def subject(self) -> Subject:
        return self._own or subjects.built_in(self.problem)

    @contextmanager
    def deaf(self) -> Iterator[None]:
        """Changes made within neither run nor redraw. Widgets and the URL still follow them."""
        before, self._deaf = self._deaf, True
        try:
            yield
        finally:
            self._deaf = before

    def quietly(self, **values: Any) -> None:
        with self.deaf():
            self.param.update(**values)
