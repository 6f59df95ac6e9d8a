"""Evaluate batches of points for one run, within its budgets."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from workbench._checks import check_count, check_range
from workbench._typing import Array
from workbench.engine.calling.calls import Caller, CallOutcome, Values
from workbench.engine.target.checkpoint import Checkpoint, Evaluations, PathLike, checked_path
from workbench.engine.target.clock import Clock
from workbench.engine.target.job import BatchDispatch, Chunk
from workbench.engine.target.lookahead import Lookahead
from workbench.engine.target.records import Entry
from workbench.engine.target.runners import choose_runner
from workbench.engine.target.serial import Overdue, Serial
from workbench.engine.target.shapes import Shapes
from workbench.engine.target.stored import Diverged, Stored
from workbench.engine.target.tally import Tally
from workbench.errors import EvaluationError, OutOfMemoryError, warn

if TYPE_CHECKING:
    from workbench.engine.target.target import Target


class Evaluator:
    """The only caller of the user's function and its gradient. Use it as a context manager.

    Attributes
    ----------
    count
        The points that this run has given to the function, in this process or before a checkpoint.
    gradient_count
        Likewise for `gradients`. These are no part of `count`, or of `max_evaluations`.
    seed
        The run's seed. A checkpoint replaces it unless `seed_given`.
    stopped
        Why evaluation has ended, or None while it may go on.
    interrupted
        Whether Ctrl-C was pressed.
    error
        The failure that ended it, if one did.
    can_take_over
        Whether `evaluate` may raise `Diverged`, after which the sampler will `take_over`.
    """

    def __init__(
        self,
        target: "Target",
        *,
        seed: int = 0,
        seed_given: bool = True,
        max_evaluations: int | None = None,
        max_seconds: float | None = None,
        workers: int | None = None,
        executor: Any = None,
        checkpoint: PathLike | None = None,
        on_progress: Callable[[int], None] = lambda count: None,
    ) -> None:
        self._target, self._on_progress = target, on_progress
        self._max_evaluations = self._max_seconds = math.inf
        if max_evaluations is not None:
            self._max_evaluations = check_count("max_evaluations", max_evaluations)
        if max_seconds is not None:
            self._max_seconds = check_range("max_seconds", max_seconds, above=True)
        self._path = None if checkpoint is None else checked_path(checkpoint)
        self._checkpoint: Checkpoint | None = None
        self._job: BatchDispatch | None = None
        caller = target.caller
        self._lookahead = Lookahead(self._charge, self._record_ahead)
        self._runner = choose_runner(
            caller, workers, executor, self._lookahead, self._report, self._path is not None
        )
        self._shapes = Shapes(caller.function, target.max_batch) if caller.vectorized else None
        self.seed, self._seed_given = seed, seed_given
        self.tally = Tally(target.prior.variables)
        self.count = self._position = 0
        self.gradient_count = self._gradient_position = 0
        self._called = self._answered = self._out_of_budget = False
        self.can_take_over = self._diverged = False
        self.stopped: str | None = None
        self.interrupted = False
        self.error: EvaluationError | None = None

    def __enter__(self) -> Self:
        self._clock = Clock(self._max_seconds)
        with ExitStack() as stack:
            stack.callback(self._runner.close)
            if self._path is not None:
                opened = Checkpoint(self._path, self._target.prior, self.seed, self._seed_given)
                stack.callback(opened.journal.close)
                self._checkpoint, self.seed = opened, opened.seed
                if opened.replay is not None:
                    self._clock.hold()
                    caller, aside = self._target.caller, self._evaluate_aside
                    gradient = partial(aside, caller.gradient) if caller.gradient else None
                    opened.resume(partial(aside, caller), gradient, self._max_evaluations)
                    self._lookahead.restore(opened.ahead)
            self.evaluations = Evaluations(self._target.prior, self.seed, self._lookahead.entries)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    @property
    def saved_to(self) -> str | None:
        """The checkpoint, if it has kept up with the run."""
        working = self._checkpoint is not None and not self._checkpoint.journal.failure
        return str(self._path) if working else None

    @property
    def resumable(self) -> bool:
        """Whether this call has added to its checkpoint, and the same call would add more."""
        grown = self._checkpoint is not None and self._checkpoint.grown
        return grown and bool(self.saved_to) and self.error is None and not self._out_of_budget

    def notes(self) -> list[str]:
        return [*self.tally.notes(), *(self._checkpoint.remarks() if self._checkpoint else ())]

    def sync(self) -> None:
        if self._checkpoint is not None:
            self._checkpoint.journal.sync()

    def add_memo(self, kind: str, content: Callable[[], dict[str, Any]]) -> None:
        if self._checkpoint is not None:
            self._checkpoint.add_memo(self._position, kind, content)

    def has_memo(self, kind: str) -> bool:
        """Whether the checkpoint has such a memo beyond this position."""
        memos = self._checkpoint.memos if self._checkpoint else []
        return any(memo.kind == kind and memo.at > self._position for memo in memos)

    def take_over(self) -> Stored:
        """Abandon the replay. The stored evaluations are returned, and count as spent."""
        assert self._checkpoint is not None
        self.tally, self._diverged = Tally(self._target.prior.variables), False
        stored = self._checkpoint.take_over(self.tally)
        self.count, self._position = len(stored.replay.current), stored.replay.end
        self.gradient_count = self._gradient_position = 0
        if (gradients := stored.gradient_replay) is not None:
            self.gradient_count, self._gradient_position = len(gradients), gradients.end
        self._lookahead.clear()
        self._lookahead.restore(self._checkpoint.ahead)
        return stored

    @property
    def allowance(self) -> float:
        """The evaluations left, which may be infinite."""
        return self._max_evaluations - self.count - self._lookahead.reserved

    @property
    def spent_ahead(self) -> int:
        """Evaluations that the run has not yet asked for, which are no part of `count`."""
        return self._lookahead.spent

    def announce(self, points: Array) -> None:
        """Announce points that the run will ask for, unless it is stopped."""
        # A vectorized function rounds a row differently in another batch.
        if not self._target.caller.vectorized:
            self._lookahead.announce(points, self._max_evaluations - self.count)

    def cost(self, points: Array) -> int:
        """What the points take from `allowance`, which already provides for announced ones."""
        return int(self._lookahead.costs(points).max(initial=0))

    def finish(self) -> None:
        self._runner.finish(self._clock)

    def account(self, evaluations: int, gradients: int, untimed_seconds: float) -> None:
        """Count evaluations that compiled code made, and time that `max_seconds` leaves out."""
        self.count += evaluations
        self._target.n_evaluations += evaluations
        self._target.n_gradient_evaluations += gradients
        self._clock.extend(untimed_seconds)
        self._on_progress(self.count)

    def can_afford(self, n: int) -> bool:
        """Whether n more evaluations fit the budget. If not, evaluation ends."""
        if n > self.allowance:
            self._out_of_budget = True
            self.stopped = self.stopped or f"it reached max_evaluations={self._max_evaluations:,}"
        return self.stopped is None

    def has_time(self) -> bool:
        if self._clock.left <= 0:
            reason = f"it reached max_seconds={self._max_seconds:g}"
            if self._called and not self._answered:
                reason += " before any call of the function had returned"
                reason += " (max_batch makes calls shorter)" * self._target.caller.vectorized
            self.stopped = self.stopped or reason
        return self.stopped is None

    def stop(self, cause: BaseException) -> None:
        """End evaluation, for a failure or for Ctrl-C."""
        if isinstance(cause, EvaluationError):
            self.error, self.stopped = self.error or cause, "the function failed"
            if isinstance(self.error, MemoryError):
                self.stopped = "it ran out of memory"
        elif isinstance(cause, Overdue):
            self.has_time()
        else:
            self.interrupted, self.stopped = True, self.stopped or "it was interrupted"

    def evaluate(self, points: Array) -> Values:
        """The values of all `points`, or of the leading ones if evaluation ends meanwhile."""
        affordable = points[: (self._lookahead.costs(points) <= self.allowance).sum()]
        announced = self._lookahead.ask(affordable)
        resumed = self._checkpoint is not None and self._checkpoint.replay is not None
        caller, first = self._target.caller, self._position == 0 and not resumed
        job = BatchDispatch(
            affordable, caller, self._shapes, self.allowance, self._charge, first, self._record
        )
        self._job = job
        try:
            cuts = self._recall(job)
            self._lookahead.serve(job, announced)
            self._run(job, cuts)
        except (KeyboardInterrupt, EvaluationError) as cause:
            job.fail(cause)
        except MemoryError as cause:
            job.fail(OutOfMemoryError.caused_by(cause))
        self.count = int(min(self.count + job.spent, self._max_evaluations))
        if job.error is not None:
            self.stop(job.error)
        leading = self._keep(job, self._position)
        self._position += len(leading)
        if len(leading) < len(points) and self.has_time():
            self.can_afford(len(points))
        self._on_progress(self.count)
        done = job.points[: len(leading)]
        return replace(self.tally.check(done, leading), points=done if resumed else None)

    def gradients(self, points: Array) -> Array:
        """The gradient at all `points`, or at the leading ones if evaluation ends meanwhile."""
        caller = self._target.caller.gradient
        assert caller is not None
        charge, record = self._charge_gradient, self._record_gradient
        job = BatchDispatch(points, caller, None, math.inf, charge, on_outcome=record)
        self._job = None
        try:
            self._recall_gradients(job)
            self._run(job, [])
        except (KeyboardInterrupt, EvaluationError) as cause:
            job.fail(cause)
        self.gradient_count += job.spent
        if job.error is not None:
            self.stop(job.error)
        leading = self._keep(job, self._gradient_position)
        self._gradient_position += len(leading)
        if len(leading) < len(points):
            self.has_time()
        return leading.log_likelihood

    def evaluate_all(self, points: Array) -> Array:
        """For use outside a run, where there is no result to carry warnings or an interruption."""
        values = self.evaluate(points)
        if self.stopped:
            raise self.error or KeyboardInterrupt
        for note in self.tally.notes():
            warn(note)
        return values.log_likelihood

    def _recall(self, job: BatchDispatch) -> list[int]:
        """Fill in what the checkpoint knows. Returns the rows at which earlier calls were cut."""
        checkpoint, cuts = self._checkpoint, list[int]()
        self._lookahead.paused = False
        if checkpoint is not None and (replay := checkpoint.replay):
            job.recall(replay, self._position)
            # The announced points may be stored further on.
            self._lookahead.paused = self._position + len(job.points) < replay.end
            if replay.diverged_at is not None and not self._diverged:
                self._diverged = True
                if checkpoint.diverges_at_a_loss():
                    if self.can_take_over:
                        raise Diverged
                    checkpoint.warn_of_divergence()
            wasted, cuts = replay.waste(self._position, len(job.points))
            job.spent += wasted
        if not job.done.all():
            self._clock.release()
        return cuts

    def _recall_gradients(self, job: BatchDispatch) -> None:
        if self._checkpoint is not None and (replay := self._checkpoint.gradient_replay):
            job.recall(replay, self._gradient_position)
        if not job.done.all():
            self._clock.release()

    def _run(self, job: BatchDispatch, cuts: list[int]) -> None:
        if job.done.all():
            return
        if job.shapes is not None:
            workers = None if isinstance(self._runner, Serial) else self._runner.workers
            cuts = [*cuts, *job.shapes.cuts(len(job.points), workers)]
        job.queue(cuts)
        self._runner.run(job, self._clock)
        job.finish()

    def _charge(self, calls: int) -> None:
        self._target.n_evaluations += calls
        self._called = True

    def _charge_gradient(self, calls: int) -> None:
        self._target.n_gradient_evaluations += calls

    def _record(self, chunk: Chunk, outcome: CallOutcome) -> None:
        self._answered |= len(outcome.values) > 0
        if self._checkpoint is not None:
            self._checkpoint.add_outcome(self._position, chunk, outcome, self._target.caller)
        self._report()

    def _record_gradient(self, chunk: Chunk, outcome: CallOutcome) -> None:
        if self._checkpoint is not None:
            self._checkpoint.add_gradients(self._gradient_position, chunk, outcome)
        self._report()

    def _record_ahead(self, entry: Entry) -> None:
        if self._checkpoint is not None:
            self._checkpoint.add(entry)

    def _report(self) -> None:
        self._on_progress(self.count + (self._job.rows_done if self._job else 0))

    def _keep(self, job: BatchDispatch, position: int) -> Values:
        """Remember every stretch of rows that has values, and return the leading one."""
        leading = Values.join([])
        for rows in job.stretches():
            points, values = job.points[rows], job.values(np.arange(rows.start, rows.stop))
            entry = Entry(position + rows.start, points, values, of_gradient=job.of_gradient)
            self.evaluations.add(entry)
            leading = leading if rows.start else values
        return leading

    def _evaluate_aside(self, caller: Caller, points: Array) -> Values:
        """Calls that check a checkpoint, and are no part of the run."""
        charge = self._charge if caller is self._target.caller else self._charge_gradient
        job = BatchDispatch(
            points, caller, self._shapes if caller.vectorized else None, math.inf, charge
        )
        self._run(job, [])
        if job.error is not None:
            raise job.error
        return job.values(np.arange(len(points)))
