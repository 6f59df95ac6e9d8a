"""Evaluate a job on a pool of workers, in chunks whose size follows the function's speed."""

import itertools
import math
import os
import queue
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import Any

from workbench._typing import Array
from workbench.engine.calling import worker
from workbench.engine.calling.calls import Caller, CallOutcome
from workbench.engine.target.clock import Clock
from workbench.engine.target.job import BatchDispatch, Chunk
from workbench.engine.target.lookahead import Lookahead
from workbench.engine.target.pools import WorkerPool
from workbench.engine.variables import describe_point
from workbench.errors import EvaluationError

# Shorter chunks are mostly overhead. Longer ones delay the checkpoint and leave workers idle.
_SHORTEST_PIECE, _LONGEST_PIECE = 0.005, 0.1
_BRIEF_CALL = 0.5
_POLL_SECONDS = 0.2
_MEMORY = 0.98
_SUSPECTS_NAMED = 3


class _Lost(Exception):
    """A task has no reply. The argument is the executor's own exception."""


class Parallel:
    """The pool is opened when it is first needed. `on_wait` is called while nothing arrives.

    Workers that a job leaves idle take points from `lookahead`, and those calls outlast the job.
    """

    def __init__(
        self,
        open_pool: Callable[[], WorkerPool],
        caller: Caller,
        lookahead: Lookahead,
        on_wait: Callable[[], None],
    ) -> None:
        self._open_pool, self._caller, self._on_wait = open_pool, caller, on_wait
        self._pool: WorkerPool | None = None
        self._token, self._tickets = uuid.uuid4().hex, itertools.count()
        self._out: dict[Future, Chunk] = {}
        self._lookahead = lookahead
        self._ahead: dict[Future, Array] = {}
        self._ended: queue.SimpleQueue[Future] = queue.SimpleQueue()
        self._seconds: dict[Caller, float] = defaultdict(float)
        self._calls: dict[Caller, float] = defaultdict(float)

    @property
    def pool(self) -> WorkerPool:
        if self._pool is None:
            self._pool = self._open_pool()
            worker.at_home[self._token] = self._caller, os.getpid()
        return self._pool

    @property
    def workers(self) -> int:
        return self.pool.workers

    def run(self, job: BatchDispatch, clock: Clock) -> None:
        for future, point in list(self._ahead.items()):
            if chunk := self._lookahead.claim(point):
                self._out[future] = chunk
                del self._ahead[future]
        try:
            while job.error is None and clock.left > 0 and (job.ready or self._out):
                self._send(job)
                self._send_ahead(job)
                self._receive(job, clock, min(_POLL_SECONDS, clock.left))
            if job.error is not None or self._out:
                self._wind_down(job, clock, interrupted=False)
        except KeyboardInterrupt:
            self._wind_down(job, clock, interrupted=True)
            raise
        finally:
            self._abandon(self._out)

    def finish(self, clock: Clock) -> None:
        """The run has ended. Keep the values that it was still evaluating ahead."""
        self._wind_down(None, clock, interrupted=False)

    def close(self) -> None:
        self._abandon(self._ahead)
        worker.at_home.pop(self._token, None)
        if self._pool is not None:
            self._pool.close()

    def _send(self, job: BatchDispatch) -> None:
        calls = self._calls[job.caller]
        per_call = self._seconds[job.caller] / calls if calls else math.inf
        while job.ready and self.pool.room(self._busy, per_call < _BRIEF_CALL) > 0:
            chunk = job.take(self._piece_size(job.rows_waiting, per_call))
            try:
                self._out[self._submit(chunk.points, chunk.probe, job.of_gradient)] = chunk
            except Exception as cause:
                job.give_back(chunk)
                job.fail(self._lost(cause), chunk.start)
        self.pool.flush()

    def _send_ahead(self, job: BatchDispatch) -> None:
        # The first calls show whether the function works at all.
        if job.ready or job.error is not None or not self._calls[self._caller]:
            return
        # A small batch tends to be followed by another, which must find its workers free.
        needed = len(job.points) if len(job.points) <= self.workers else len(self._out)
        while self._lookahead.ready and self.pool.idle(needed + len(self._ahead)) > 0:
            point = self._lookahead.take()
            try:
                self._ahead[self._submit(point)] = point
            except Exception:
                self._lookahead.give_back(point)
                return  # a job's own chunk will meet the failure, and report it

    def _submit(self, points: Array, probe: bool = False, of_gradient: bool = False) -> Future:
        task = worker.Task(self._token, next(self._tickets), points, probe, of_gradient)
        future = self.pool.submit(task)
        future.add_done_callback(self._ended.put)
        return future

    @property
    def _busy(self) -> int:
        return len(self._out) + len(self._ahead)

    def _piece_size(self, waiting: int, per_call: float) -> int:
        """Pieces shrink towards the end of a batch, so that all workers finish together."""
        per_call = max(per_call, 1e-9)
        share = max(waiting / (3 * self.workers), _SHORTEST_PIECE / per_call)
        return max(int(min(share, _LONGEST_PIECE / per_call)), 1)

    def _receive(self, job: BatchDispatch | None, clock: Clock, timeout: float) -> None:
        try:
            future = self._ended.get(timeout=max(timeout, 0.0))
        except queue.Empty:
            self._on_wait()
            return
        if (point := self._ahead.pop(future, None)) is not None:
            self._receive_ahead(future, point, clock)
        if job is None or (chunk := self._out.pop(future, None)) is None:
            return
        try:
            outcome = self._outcome(future, job.caller, clock)
        except _Lost as lost:
            if job.error is None:
                job.fail(self._lost(lost.args[0], chunk.points), chunk.start)
            return
        if outcome is None:
            job.give_back(chunk)
        else:
            job.settle(chunk, outcome)

    def _receive_ahead(self, future: Future, point: Array, clock: Clock) -> None:
        try:
            outcome = self._outcome(future, self._caller, clock)
        except _Lost as lost:
            outcome = CallOutcome(calls=1, error=self._lost(lost.args[0], point))
        if outcome is None:
            self._lookahead.give_back(point)
        else:
            self._lookahead.settle(point, outcome)

    def _outcome(self, future: Future, caller: Caller, clock: Clock) -> CallOutcome | None:
        """None if the task never reached the function."""
        try:
            reply = future.result()
            outcome = worker.unpack(reply) if reply else None
        except (Exception, SystemExit) as cause:
            raise _Lost(cause) from None
        if outcome is not None:
            self._seconds[caller] = _MEMORY * self._seconds[caller] + outcome.seconds
            self._calls[caller] = _MEMORY * self._calls[caller] + outcome.calls
            clock.note_call(outcome.slowest)
        elif reply != worker.WITHDRAWN:
            self.pool.note_request()
        return outcome

    def _wind_down(self, job: BatchDispatch | None, clock: Clock, interrupted: bool) -> None:
        """Take back what has not begun, and keep what ends in time."""
        if not self._busy:
            return
        for future in list(self._out):
            if job is not None and self.pool.withdraw(future):
                job.give_back(self._out.pop(future))
        for future in list(self._ahead):
            if self.pool.withdraw(future):
                self._lookahead.give_back(self._ahead.pop(future))
        until = time.monotonic() + self.pool.patience(clock.patience, interrupted)
        while self._busy and (time.monotonic() < until or not self._ended.empty()):
            self._receive(job, clock, min(_POLL_SECONDS, until - time.monotonic()))
        self._abandon(self._ahead)

    def _abandon(self, tasks: dict[Future, Any]) -> None:
        for future in tasks if self._pool and self._pool.cancels_abandoned else ():
            future.cancel()
        tasks.clear()

    def _lost(self, cause: BaseException, own: Iterable[Array] = ()) -> EvaluationError:
        """`own` are the points of the task that failed, if one did."""
        chunks = sorted(self._out.values(), key=lambda chunk: chunk.start)
        others = [*(chunk.points for chunk in chunks), *self._ahead.values()]
        points = [*own, *itertools.chain(*others)]
        named = "; ".join(
            describe_point(self._caller.variables, p) for p in points[:_SUSPECTS_NAMED]
        )
        held = f" Points under way: {len(points):,}, beginning with {named}." if points else ""
        error = EvaluationError(
            f"A worker died, or the executor failed ({type(cause).__name__}: {cause!s:.200}).{held}"
            " The usual causes are a crash in compiled code, a call to exit and too little memory.",
            points[0] if len(points) == 1 else None,
        )
        error.__cause__ = cause
        return error
