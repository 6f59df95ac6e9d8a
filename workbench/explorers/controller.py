"""Runs a demo's samplers in the background, and sends its page the picture of each moment."""

import logging
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from html import escape
from typing import Any

from workbench._typing import Array
from workbench.engine.samplers.base import Sampler
from workbench.errors import EvaluationError
from workbench.explorers import readouts
from workbench.explorers.code import Call, script
from workbench.explorers.demo import Demo
from workbench.explorers.player import film
from workbench.explorers.runs import DisplayedRun, Moment, Moments
from workbench.explorers.subjects import Subject
from workbench.pages import layout, markup, page
from workbench.pages.background import BackgroundTask, Worker
from workbench.pages.figures import Update

# The time between pictures of a run that is under way.
PROGRESS_SECONDS = 0.4
EXPECTED_ERRORS = (ValueError, MemoryError, EvaluationError)


@dataclass
class _Take:
    """The runs for one set of settings."""

    subject: Subject
    calls: Mapping[str, Call]
    runs: dict[str, DisplayedRun] = field(default_factory=dict)

    @property
    def last(self) -> int:
        return max(len(run.steps) for run in self.runs.values()) - 1

    @property
    def finished(self) -> bool:
        return all(run.result is not None and run.result.finished for run in self.runs.values())


class Controller:
    """Methods that take a `job` run on the worker's thread, and touch the page only by `_send`.

    Attributes
    ----------
    scrubbed
        Where the visitor last put the player. Sending that back would fight their hand.
    """

    def __init__(self, demo: Demo) -> None:
        self.worker, self.started = Worker(self._fail), False
        self.scrubbed: int | None = None
        self.status = layout.text(readouts.progress("Starting…", None), "status", align="center")
        self.stop_button = layout.button("Stop", self.stop, width=64, disabled=True)
        self.again_button = layout.button("Run again", self.rerun, width=92)
        self.message = layout.text(name="message", visible=False)
        self.code = layout.text(name="code", visible=demo.param.show_code)
        self._demo, self._playing = demo, False
        demo.param.watch(self._print_code, "show_code")
        self._take: Any = None  # the player needs only its `last` and `finished`
        self._framed: list[list[float]] | None = None
        self._framed_subject: Subject | None = None

    def restart(self) -> None:
        self.started, self._playing, self.scrubbed = True, False, None
        self.worker.restart(self._run)
        # Not left to the worker, which may be a long while yet in a step of the old run.
        self._fade(*self._busy("Running…", None), self._demo.player.playing(False))
        self._demo.code = self._demo.message = ""
        self._demo.quietly(results={})

    def rerun(self) -> None:
        self._demo.quietly(step=None)
        self.restart()

    def stop(self) -> None:
        if not (self.stop_button.disabled or self.worker.job.stopped):
            words = "Stopping, once the step or the compilation under way ends…"
            page.apply(
                self._state(readouts.progress(words, None), stoppable=True), self._demo.layout
            )
        self.worker.job.stop()

    def redraw(self, *, reframe: bool, outdated: bool = False) -> None:
        """If `outdated`, the picture on show no longer fits the settings."""
        self._playing = False
        if outdated and self.started:
            self._fade()
        if self.scrubbed != self._demo.step:
            self.scrubbed = None
        if reframe:
            self._framed_subject = None
        self.worker.then(lambda job: self._show(job, self._demo.step))

    def toggle_play(self) -> None:
        self._playing, self.scrubbed = not self._playing, None
        if self._playing:
            self.worker.then(self._play)

    def close(self) -> None:
        self.worker.restart(None)
        self._take = None

    def _fade(self, *updates: Update) -> None:
        with self._demo.deaf():
            page.apply([*self._faded(True), *self._demo.withdraw(), *updates], self._demo.layout)

    def _faded(self, faded: bool) -> list[Update]:
        return [layout.fade(part, faded) for part in (self._demo.body, self.code)]

    def _print_code(self, *_: Any) -> None:
        """Only while it is on show, since each pane that changes slows an update."""
        if self._demo.show_code:
            self.code.object = self._demo.code and f"<pre>{escape(self._demo.code)}</pre>"

    def _run(self, job: BackgroundTask) -> None:
        demo, self._take = self._demo, None
        subject = demo.subject
        take = _Take(subject, demo.samplers(subject))
        samplers = {name: call.build() for name, call in take.calls.items()}
        for sampler in samplers.values():
            demo.check(take.subject, sampler)
        demo.load_kernels()
        self._survey(job, take.subject)
        for name, sampler in samplers.items():
            take.runs[name] = DisplayedRun()
            self._follow(job, take, sampler, take.runs[name])
        self._take, self.scrubbed = take, None
        # With the step in the URL, a link to a run that was cut short shows the same moment.
        index = demo.step if take.finished or demo.step is not None else take.last
        self._show(job, index, step=index)
        job.check()
        if closing := list(demo.conclude(self._moments(take, None))):
            self._send(job, closing)

    def _survey(self, job: BackgroundTask, subject: Subject) -> None:
        def check() -> None:
            job.check()
            if job.stopped:
                raise ValueError("It was stopped before the target had been drawn.")

        subject.survey(check)

    def _follow(
        self, job: BackgroundTask, take: _Take, sampler: Sampler, run: DisplayedRun
    ) -> None:
        demo, due = self._demo, time.monotonic() + PROGRESS_SECONDS
        spare = demo.most_pause_seconds() if self.worker.attached else 0.0

        def on_step() -> None:
            nonlocal due, spare
            began = time.monotonic()
            pause = 0.0 if job.stopped else min(demo.pause_after(run), max(spare, 0.0))
            if (pause or began > due) and not self.worker.behind and not job.stopped:
                step, moments = run.steps[-1], self._moments(take, None)
                words = f"{step.stage.capitalize()}: step {step.iteration:,}, "
                words += f"{step.n_evaluations:,} evaluations"
                updates = [*demo.draw(moments), demo.player.move(step.iteration, step.iteration)]
                updates += self._busy(words, demo.share_done(sampler, run))
                self._send(job, updates, self._view(moments), results={})
                due = time.monotonic() + PROGRESS_SECONDS
            if pause:
                job.sleep(max(began + pause - time.monotonic(), 0.0))
            spare -= time.monotonic() - began

        # The driver's clock runs on through the pauses, so the run keeps to the limit by its own.
        # The driver's is still needed, to end a slow batch.
        target, limit = take.subject.target(), demo.max_seconds + spare
        steps = sampler.steps(target, seed=demo.seed, max_seconds=limit, progress=False)
        run.follow(steps, job, on_step, demo.max_seconds)

    def _play(self, job: BackgroundTask) -> None:
        if self._take is None:
            self._playing = False
            return
        last, index = self._take.last, self._demo.step
        frames, seconds = film(last)
        if index is not None and index < last:
            frames = [frame for frame in frames if frame > index]
        player = self._demo.player
        player.begin()
        for frame in frames:
            due = time.monotonic() + seconds
            job.check()
            if not self._playing:
                self._send(job, [player.playing(False)])
                return
            if frame == last:
                self._playing = False
                self._show(job, frame, step=None if self._take.finished else last)
            elif not (self.worker.behind or (self.worker.attached and player.behind)):
                self._show(job, frame, step=frame)
                time.sleep(max(due - time.monotonic(), 0))
            else:
                time.sleep(seconds)

    def _show(self, job: BackgroundTask, index: int | None, **state: Any) -> None:
        demo, take = self._demo, self._take
        if take is None:
            return
        moments = self._moments(take, index)
        shown = max(moment.index for moment in moments.values())
        code, status = script(take.calls, moments, demo.seed), ""
        if not take.finished:
            cause = "Stopped" if job.stopped else "Cut short by the time limit"
            status = f"{cause} at step {take.last:,}. This is the best result until then."
        if index is not None and index > take.last:
            status = f"{self._no_such_step(index, take.last)} {status}".rstrip()
            state["step"] = None if take.finished else take.last
        updates = [
            *demo.draw(moments),
            *self._calm(status),
            demo.player.playing(self._playing),
            demo.player.move(shown, take.last, held=self.scrubbed is not None),
        ]
        results = {name: moment.result for name, moment in moments.items()}
        self._send(job, updates, self._view(moments), code=code, results=results, **state)

    def _no_such_step(self, index: int, last: int) -> str:
        return f"There is no step {index:,}, so this is the last, step {last:,}."

    def _moments(self, take: _Take, index: int | None) -> Moments:
        corrected = getattr(self._demo, "corrected", False)
        control = self._demo.correction_control()
        wanted = take.last if index is None else index
        return {
            name: Moment(take.subject, run, min(wanted, len(run.steps) - 1), corrected, control)
            for name, run in take.runs.items()
        }

    def _view(self, moments: Moments) -> tuple[Subject, Array]:
        return next(iter(moments.values())).subject, self._demo.home(moments)

    def _fail(self, job: BackgroundTask, error: Exception) -> None:
        if not isinstance(error, EXPECTED_ERRORS):
            logging.getLogger(__name__).error("A demo failed.", exc_info=error)
        heading = "Refused." if isinstance(error, MemoryError) else "The run failed."
        reason = str(error) if isinstance(error, EXPECTED_ERRORS) else repr(error)
        self._take, self._playing = None, False
        note = markup.note("bad", heading, [reason])
        updates = [
            Update(self.stop_button, {"disabled": True}),
            Update(self.status, {"visible": False}),
            Update(self.message, {"object": note, "visible": True}),
            *self._faded(True),
        ]
        self._send(job, updates, code="", message=f"{heading} {reason}", results={})

    def _busy(self, words: str, share: float | None) -> list[Update]:
        return self._state(readouts.progress(words, share), stoppable=True)

    def _calm(self, status: str) -> list[Update]:
        return self._state(status, stoppable=False)

    def _state(self, status: str, *, stoppable: bool) -> list[Update]:
        return [
            Update(self.status, {"object": status, "visible": True}),
            Update(self.message, {"visible": False}),
            Update(self.stop_button, {"disabled": not stoppable}),
        ]

    def _send(
        self,
        job: BackgroundTask,
        updates: Iterable[Update],
        view: tuple[Subject, Array] | None = None,
        **state: Any,
    ) -> None:
        """A `view`, a subject with its limits, marks a whole new picture and clears any message."""
        demo, listed = self._demo, list(updates)
        subject, home = view or (None, None)
        if view is not None:
            listed += self._faded(False)
            state["message"] = ""

        def paint() -> None:
            if home is not None:
                moved = home.tolist() != self._framed and demo.zoom is None
                if moved or subject is not self._framed_subject:
                    listed.extend(demo.canvas.frame(home, demo.zoom))
                    self._framed, self._framed_subject = home.tolist(), subject
            with demo.deaf():
                demo.code = state.pop("code", demo.code)
                demo.message = state.pop("message", demo.message)
                self._print_code()
                page.apply(listed, demo.layout)
                demo.param.update(**state)

        self.worker.publish(job, paint)
