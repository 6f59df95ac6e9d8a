"""Evaluate a job on a pool of workers, in pieces whose size follows the function's speed."""

import itertools
import math
import os
import queue
import time
import uuid
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future

from workbench.errors import EvaluationError
from workbench.target import worker
from workbench.target.calls import Caller, describe_point
from workbench.target.clock import Clock
from workbench.target.job import Job, Piece
from workbench.target.pools import Pool

# Shorter pieces are mostly overhead. Longer ones delay the checkpoint and leave workers idle.
_SHORTEST_PIECE, _LONGEST_PIECE = 0.005, 0.1
_BRIEF_CALL = 0.5
_POLL_SECONDS = 0.2
_MEMORY = 0.98
_SUSPECTS_NAMED = 3


class Parallel:
    """The pool is opened when it is first needed. `on_wait` is called while nothing arrives."""

    def __init__(
        self, open_pool: Callable[[], Pool], caller: Caller, on_wait: Callable[[], None]
    ) -> None:
        self._open_pool, self._caller, self._on_wait = open_pool, caller, on_wait
        self._pool: Pool | None = None
        self._token, self._tickets = uuid.uuid4().hex, itertools.count()
        self._out: dict[Future, Piece] = {}
        self._ended: queue.SimpleQueue[Future] = queue.SimpleQueue()
        self._seconds: dict[Caller, float] = defaultdict(float)
        self._calls: dict[Caller, float] = defaultdict(float)

    @property
    def pool(self) -> Pool:
        if self._pool is None:
            self._pool = self._open_pool()
            worker.at_home[self._token] = self._caller, os.getpid()
        return self._pool

    @property
    def workers(self) -> int:
        return self.pool.workers

    def run(self, job: Job, clock: Clock) -> None:
        try:
            while job.error is None and clock.left > 0 and (job.ready or self._out):
                self._send(job)
                self._receive(job, clock, min(_POLL_SECONDS, clock.left))
            self._wind_down(job, clock, interrupted=False)
        except KeyboardInterrupt:
            self._wind_down(job, clock, interrupted=True)
            raise
        finally:
            abandoned, self._out = self._out, {}
            for future in abandoned if self._pool and self._pool.cancels_abandoned else ():
                future.cancel()

    def close(self) -> None:
        worker.at_home.pop(self._token, None)
        if self._pool is not None:
            self._pool.close()

    def _send(self, job: Job) -> None:
        calls = self._calls[job.caller]
        per_call = self._seconds[job.caller] / calls if calls else math.inf
        while job.ready and self.pool.room(len(self._out), per_call < _BRIEF_CALL) > 0:
            piece = job.take(self._piece_size(job.rows_waiting, per_call))
            ticket = next(self._tickets)
            task = worker.Task(self._token, ticket, piece.points, piece.probe, job.of_gradient)
            try:
                future = self.pool.submit(task)
            except Exception as cause:
                job.give_back(piece)
                job.fail(self._lost(cause, list(self._out.values())), piece.start)
                break
            self._out[future] = piece
            future.add_done_callback(self._ended.put)
        self.pool.flush()

    def _piece_size(self, waiting: int, per_call: float) -> int:
        """Pieces shrink towards the end of a batch, so that all workers finish together."""
        per_call = max(per_call, 1e-9)
        share = max(waiting / (3 * self.workers), _SHORTEST_PIECE / per_call)
        return max(int(min(share, _LONGEST_PIECE / per_call)), 1)

    def _receive(self, job: Job, clock: Clock, timeout: float) -> None:
        try:
            future = self._ended.get(timeout=max(timeout, 0.0))
        except queue.Empty:
            self._on_wait()
            return
        if (piece := self._out.pop(future, None)) is None:
            return
        try:
            reply = future.result()
            outcome = worker.unpack(reply) if reply else None
        except (Exception, SystemExit) as cause:
            if job.error is None:
                job.fail(self._lost(cause, [piece, *self._out.values()]), piece.start)
            return
        if outcome is None:
            job.give_back(piece)
            if reply != worker.WITHDRAWN:
                self.pool.note_request()
            return
        self._seconds[job.caller] = _MEMORY * self._seconds[job.caller] + outcome.seconds
        self._calls[job.caller] = _MEMORY * self._calls[job.caller] + outcome.calls
        clock.note_call(outcome.slowest)
        job.settle(piece, outcome)

    def _wind_down(self, job: Job, clock: Clock, interrupted: bool) -> None:
        """Take back what has not begun, and keep what ends in time."""
        if not self._out:
            return
        for future in list(self._out):
            if self.pool.withdraw(future):
                job.give_back(self._out.pop(future))
        until = time.monotonic() + self.pool.patience(clock.patience, interrupted)
        while self._out and (time.monotonic() < until or not self._ended.empty()):
            self._receive(job, clock, min(_POLL_SECONDS, until - time.monotonic()))

    def _lost(self, cause: BaseException, pieces: list[Piece]) -> EvaluationError:
        points = [
            point for piece in sorted(pieces, key=lambda p: p.start) for point in piece.points
        ]
        named = "; ".join(describe_point(self._caller.names, p) for p in points[:_SUSPECTS_NAMED])
        held = f" Points under way: {len(points):,}, beginning with {named}." if points else ""
        error = EvaluationError(
            f"A worker died, or the executor failed ({type(cause).__name__}: {cause!s:.200}).{held}"
            " The usual causes are a crash in compiled code, a call to exit and too little memory.",
            points[0] if len(points) == 1 else None,
        )
        error.__cause__ = cause
        return error
