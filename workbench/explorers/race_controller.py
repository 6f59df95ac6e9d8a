"""Runs the methods of a race in turn, and keeps each finished run for the next set of methods."""

import logging
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from workbench.engine.samplers.plan import Step
from workbench.explorers.base import Explorer
from workbench.explorers.code import Call, program
from workbench.explorers.controller import EXPECTED_ERRORS, PROGRESS_SECONDS, Controller
from workbench.explorers.race_methods import RACE_METHODS
from workbench.explorers.subjects import Subject
from workbench.pages.background import BackgroundTask, Stale
from workbench.pages.figures import Update
from workbench.studies.races import Track, follow

# The player's stops: the evaluations allowed, and lastly no limit.
BUDGETS = (*(step * 10**power for power in range(2, 6) for step in (1, 2, 5)), None)
# A baseline may also lack JAX, lack a gradient, or diverge.
_REFUSALS = (*EXPECTED_ERRORS, ImportError, TypeError, FloatingPointError)


@dataclass
class Lane:
    """One method. `news` says what it is doing, until it has a result or a `failure`."""

    track: Track = field(default_factory=Track)
    news: str = "Waiting its turn"
    failure: str = ""
    stopped: bool = False

    @property
    def finished(self) -> bool:
        return self.track.result is not None and self.track.result.finished


@dataclass
class Race:
    subject: Subject
    seed: int
    calls: Mapping[str, Call]
    lanes: dict[str, Lane]

    # As a controller's player needs them. The last stop is the end, however a run ended.
    last = len(BUDGETS) - 1
    finished = True

    def code(self) -> str:
        """Python that leaves each final result in a variable of its name."""
        lines: list[str] = []
        for name, lane in self.lanes.items():
            source, result = RACE_METHODS[name].corrects, lane.track.result
            if result is None:
                continue
            if source in self.lanes:
                lines.append(f"{name} = {source}.corrected()")
                continue
            *variables, _ = self.calls[name].statements("sampler")
            lines += [line for line in variables if line not in lines]
            run = f"{self.calls[name]!r}.run(target, seed={self.seed})"
            cut = "" if result.finished else "  # cut short on this page"
            lines.append(f"{name} = {run}{'.corrected()' * bool(source)}{cut}")
        return program(self.subject, lines)


class RaceController(Controller):
    """The runs take turns, so that none is timed while another has the processor."""

    _demo: "RaceDemo"

    def __init__(self, demo: "RaceDemo") -> None:
        super().__init__(demo)
        self._kept: dict[str, Lane] = {}
        self._kept_for: tuple[Subject, int] | None = None

    def close(self) -> None:
        super().close()
        self._kept = {}

    def _run(self, job: BackgroundTask) -> None:
        demo, self._take = self._demo, None
        subject, seed = demo.subject, demo.seed
        calls = demo.samplers(subject)
        if not calls:
            raise ValueError("No method is chosen. Tick at least one.")
        if self._kept_for != (subject, seed):
            self._kept, self._kept_for = {}, (subject, seed)
        race = Race(subject, seed, calls, {name: self._kept.get(name) or Lane() for name in calls})
        self._send(job, self._busy("Drawing the target…", None))
        self._survey(job, subject)
        for name, lane in race.lanes.items():
            if lane.track.result is None and not lane.failure and not job.stopped:
                self._run_lane(job, race, name)
            if lane.track.result is None:
                lane.news = "Not run"
        self._take, self.scrubbed = race, None
        self._show(job, demo.step)

    def _run_lane(self, job: BackgroundTask, race: Race, name: str) -> None:
        """A method and its correction are one run, which fills both their lanes."""
        source = RACE_METHODS[name].corrects or name
        names = [
            source,
            *(other for other, each in RACE_METHODS.items() if each.corrects == source),
        ]
        lanes = {each: race.lanes.get(each) or Lane() for each in names}
        due = time.monotonic() + PROGRESS_SECONDS

        def tell(news: str) -> None:
            for lane in lanes.values():
                lane.news = news
            share = list(race.lanes).index(name) / len(race.lanes)
            status = self._busy(f"{RACE_METHODS[source].style.label}: {news.lower()}", share)
            updates = [*self._demo.picture(race, self._demo.step), *status]
            self._send(job, updates, (race.subject, race.subject.view))

        def should_stop(step: Step) -> bool:
            nonlocal due
            job.check()
            wanted = time.monotonic() > due and not self.worker.behind and not job.stopped
            if step.n_evaluations and wanted:
                tell(f"{step.stage.capitalize()}, {step.n_evaluations:,} evaluations")
                due = time.monotonic() + PROGRESS_SECONDS
            for lane in lanes.values():
                lane.stopped = job.stopped
            return job.stopped

        job.check()
        tell("Compiling…" if RACE_METHODS[name].is_baseline else "Starting…")
        try:
            follow(
                race.calls[name].build(),
                race.subject.target(),
                race.subject.reference,
                track=lanes[source].track,
                corrected=lanes[names[1]].track if names[1:] else None,
                columns=race.subject.columns,
                should_stop=should_stop,
                seed=race.seed,
                max_seconds=self._demo.max_seconds,
            )
        except Stale:
            raise
        except Exception as error:
            expected = isinstance(error, _REFUSALS)
            if not expected:
                logging.getLogger(__name__).error("A method failed.", exc_info=error)
            for lane in lanes.values():
                lane.failure = str(error) if expected else repr(error)
        self._kept |= {each: lane for each, lane in lanes.items() if lane.finished}

    def _show(self, job: BackgroundTask, index: int | None, **state: Any) -> None:
        demo, race = self._demo, self._take
        if race is None:
            return
        unfinished = not all(lane.finished or lane.failure for lane in race.lanes.values())
        status = "Stopped. Press Run again to go on." if job.stopped and unfinished else ""
        if index is not None and index > race.last:
            status = f"{self._no_such_step(index, race.last)} {status}".rstrip()
            index = state["step"] = None
        updates = [*demo.picture(race, index), *self._calm(status)]
        updates.append(demo.player.playing(self._playing))
        shown = race.last if index is None else index
        updates.append(demo.player.move(shown, race.last, held=self.scrubbed is not None))
        ended = {name: lane.track.result for name, lane in race.lanes.items() if lane.track.result}
        view = race.subject, race.subject.view
        self._send(job, updates, view, code=race.code(), results=ended, **state)


class RaceDemo(Explorer):
    """What a `RaceController` needs of its page."""

    controller_class = RaceController

    def picture(self, race: Race, index: int | None) -> Iterator[Update]:
        """The race so far, with each method's draws at one of the player's stops."""
        raise NotImplementedError
