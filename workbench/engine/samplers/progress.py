"""A progress bar for terminals and notebooks, which stays out of log files."""

import logging
import sys
import threading
import time
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, Self

from workbench.engine.samplers.plan import Step

logger = logging.getLogger("workbench")

_QUIET_SECONDS = 1.0
_REDRAW_SECONDS, _TICK_SECONDS = 0.1, 1.0
_LOG_SECONDS = 60.0
_COUNTS = "{desc}: {n:,} evaluations{postfix} [{elapsed}"
_WITH_TIME_LEFT = _COUNTS + ", about {remaining} left] {bar}"
_WITH_BATCH_LEFT = _COUNTS + ", {remaining} left in this batch] {bar}"
_WITHOUT_AN_END = _COUNTS + "] {bar}"


class Progress:
    """Shows the stage, the evaluations, the ESS and the time left.

    The time is to the end of the run if the sampler can tell, and otherwise to the end of the
    batch. With `wanted=None` the bar appears only on a screen, and only once a run has lasted a
    second. A thread draws it while the run itself cannot, as during a slow call.
    """

    def __init__(self, wanted: bool | None) -> None:
        self._enabled = _on_screen() if wanted is None else bool(wanted)
        self._delay = 0.0 if wanted else _QUIET_SECONDS
        self._bar: Any = None
        self._stage, self._ess = "starting", ""
        self._count = self._run_ends_at = self._batch_ends_at = 0
        self._draw_at = self._log_at = float("inf")
        # The function may redirect stderr during the very call in which the bar appears.
        self._stream = sys.stderr
        self._drawing, self._ended, self._paused = threading.RLock(), threading.Event(), False

    def __enter__(self) -> Self:
        now = time.monotonic()
        self._log_at = now + _LOG_SECONDS
        if self._enabled:
            _bar_class()  # here, since filtering warnings is not safe in the thread that draws
            self._draw_at = now + self._delay
            self.count(0)
            threading.Thread(target=self._tick, name="workbench progress", daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._ended.set()
        with self._drawing:
            if self._bar is not None:
                self._bar.close()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stop redrawing between steps, when the caller has control and may never resume."""
        self._paused = True
        try:
            yield
        finally:
            self._paused = False

    def show(self, step: Step) -> None:
        changed, self._stage = step.stage != self._stage, step.stage
        if "ess" in step.record:
            self._ess = f"ESS {step.record['ess']:,.0f}"
        self._run_ends_at = self._count + int(step.record.get("evaluations_left", 0))
        if changed:
            self._log()
        self.count(self._count)

    def expect(self, evaluations: int) -> None:
        """A batch of this size begins."""
        self._batch_ends_at = self._count + evaluations

    def count(self, evaluations: int) -> None:
        self._count, now = evaluations, time.monotonic()
        if now >= self._log_at:
            self._log()
        if now >= self._draw_at:
            self._refresh()

    def _tick(self) -> None:
        wait = self._delay or _TICK_SECONDS
        while not self._ended.wait(wait):
            wait = _TICK_SECONDS
            if not self._paused:
                self._refresh()

    def _refresh(self) -> None:
        with self._drawing:
            if not self._ended.is_set():
                self._draw_at = time.monotonic() + _REDRAW_SECONDS
                self._draw()

    def _log(self) -> None:
        self._log_at = time.monotonic() + _LOG_SECONDS
        ess = self._ess and f", {self._ess}"
        logger.info("%s, after %d evaluations%s", self._stage, self._count, ess)

    def _draw(self) -> None:
        if self._bar is None:
            self._bar = _bar_class()(
                file=self._stream,
                desc=self._stage,
                initial=self._count,
                bar_format=_WITHOUT_AN_END,
                leave=False,
                mininterval=0,
                miniters=1,
                smoothing=0.05,
                dynamic_ncols=True,
            )
        bar = self._bar
        bar.set_description_str(self._stage, refresh=False)
        bar.set_postfix_str(self._ess, refresh=False)
        if self._run_ends_at > self._count:
            bar.total, bar.bar_format = self._run_ends_at, _WITH_TIME_LEFT
        elif self._batch_ends_at > self._count:
            bar.total, bar.bar_format = self._batch_ends_at, _WITH_BATCH_LEFT
        else:
            bar.total, bar.bar_format = None, _WITHOUT_AN_END
        if self._count > bar.n:
            bar.update(self._count - bar.n)
        else:
            bar.refresh()


def counted(items: Collection[Any], stage: str, show: bool | None) -> Iterable[Any]:
    """The items, under a bar of their own. If `show` is None, only on a screen and once slow."""
    if show is False or (show is None and not _on_screen()):
        return items
    return _bar_class()(items, desc=stage, leave=False, delay=0 if show else 2, dynamic_ncols=True)


def run_counter(total: int, wanted: bool | None) -> Any:
    """A bar to update after each run. With `wanted=None`, only on a screen and after a second."""
    return _bar_class()(
        total=total,
        unit="run",
        leave=False,
        disable=not (_on_screen() if wanted is None else wanted),
        delay=0.0 if wanted else _QUIET_SECONDS,
        miniters=0,
        mininterval=0,
        smoothing=0,
    )


@cache
def _bar_class() -> Any:
    """tqdm chooses between text and a widget. Its advice to install ipywidgets is not needed."""
    with warnings.catch_warnings(action="ignore"):
        from tqdm import autonotebook, std
    if autonotebook.tqdm is std.tqdm:
        return std.tqdm
    from workbench.engine.samplers.notebook_bar import NotebookBar

    return NotebookBar


def _on_screen() -> bool:
    """tqdm's own test, `disable=None`, would hide the bar in a notebook without ipywidgets."""
    ipython = sys.modules.get("IPython")
    in_notebook = ipython is not None and hasattr(ipython.get_ipython(), "kernel")
    return in_notebook or bool(getattr(sys.stderr, "isatty", bool)())
