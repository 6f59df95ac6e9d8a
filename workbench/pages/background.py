"""Work off the page's thread, with its pictures handed back unless a newer job has begun."""

import threading
from collections import deque
from collections.abc import Callable
from typing import TypeAlias

Paint: TypeAlias = Callable[[], None]
Task: TypeAlias = Callable[["BackgroundTask"], None]


class Stale(Exception):
    """Raised inside a job that a newer one has replaced."""


class BackgroundTask:
    """The work for one set of settings. `stopped` asks it to end with what it has."""

    def __init__(self) -> None:
        self.stale = self.stopped = False
        self._interrupted = threading.Event()

    def stop(self) -> None:
        self.stopped = True
        self._interrupted.set()

    def abandon(self) -> None:
        self.stale = True
        self._interrupted.set()

    def sleep(self, seconds: float) -> None:
        self._interrupted.wait(seconds)

    def check(self) -> None:
        if self.stale:
            raise Stale


class Worker:
    """One viewer's thread. Jobs take turns, so a burst of changes holds one run in memory."""

    def __init__(self, on_error: Callable[[BackgroundTask, Exception], None]) -> None:
        self.job = BackgroundTask()
        self._schedule: Callable[[Paint], object] | None = None
        self._on_error, self._lock = on_error, threading.Lock()
        self._first: Task | None = None
        self._next: Task | None = None
        self._paints: deque[tuple[BackgroundTask, Paint]] = deque()
        self._idle = threading.Event()
        self._idle.set()

    @property
    def behind(self) -> bool:
        """Whether the page has yet to paint what it was sent."""
        return bool(self._paints)

    @property
    def attached(self) -> bool:
        return self._schedule is not None

    def attach(self, schedule: Callable[[Paint], object] | None) -> None:
        """`schedule` has the page's thread call a function soon. Without it, only `wait` paints."""
        self._schedule = schedule
        if schedule is not None:
            schedule(self._paint)

    def restart(self, task: Task | None) -> None:
        """Begin a new job. Nothing from an earlier one is painted after this."""
        with self._lock:
            self.job.abandon()
            self.job, self._first, self._next = BackgroundTask(), task, None
            self._paints.clear()
            self._wake()

    def then(self, task: Task) -> None:
        """Carry on the present job. Of the tasks that pile up, only the last is done."""
        with self._lock:
            self._next = task
            self._wake()

    def publish(self, job: BackgroundTask, paint: Paint) -> None:
        if job.stale:
            return
        self._paints.append((job, paint))
        if self._schedule is not None:
            self._schedule(self._paint)

    def wait(self, timeout: float | None = None) -> bool:
        """Block until the work is done, and paint it. False if `timeout` came first."""
        done = self._idle.wait(timeout)
        self._paint()
        return done

    def _paint(self) -> None:
        while self._paints:
            job, paint = self._paints.popleft()
            if not job.stale:
                paint()

    def _wake(self) -> None:
        if self._idle.is_set():
            self._idle.clear()
            threading.Thread(target=self._work, name="explorer", daemon=True).start()

    def _work(self) -> None:
        while True:
            with self._lock:
                job, task = self.job, self._first
                self._first = None
                if task is None:
                    task, self._next = self._next, None
                if task is None:
                    self._idle.set()
                    return
            try:
                task(job)
            except Stale:
                continue
            except Exception as error:
                self._on_error(job, error)
