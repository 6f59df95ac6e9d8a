"""A progress bar for terminals and notebooks, which stays out of log files."""

import logging
import sys
import time
from typing import Any, Self

from workbench.samplers.plan import Step

logger = logging.getLogger("workbench")

_QUIET_SECONDS = 1.0


class Progress:
    """Shows the stage, the evaluations, the ESS and, where a sampler can tell, the time left.

    With `wanted=None` it appears only on a screen, and only once a run has lasted a second.
    """

    def __init__(self, wanted: bool | None) -> None:
        self._enabled = _on_screen() if wanted is None else bool(wanted)
        self._due = time.monotonic() + (0.0 if wanted else _QUIET_SECONDS)
        self._bar: Any = None
        self._step: Step | None = None
        self._count = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def show(self, step: Step) -> None:
        if self._step is None or step.stage != self._step.stage:
            logger.info("%s, after %d evaluations", step.stage, self._count)
        self._step = step
        self.count(self._count)
        self._describe()

    def count(self, evaluations: int) -> None:
        self._count = evaluations
        if self._bar is None and self._enabled and time.monotonic() >= self._due:
            from tqdm.auto import tqdm

            self._bar = tqdm(unit=" evaluations", initial=evaluations, leave=False, miniters=0)
            self._describe()
        if self._bar is not None:
            self._bar.update(evaluations - self._bar.n)

    def _describe(self) -> None:
        if self._bar is None or self._step is None:
            return
        record = self._step.record
        self._bar.set_description(self._step.stage, refresh=False)
        if "ess" in record:
            self._bar.set_postfix_str(f"ESS {record['ess']:,.0f}", refresh=False)
        left = record.get("evaluations_left")
        self._bar.total = self._count + int(left) if left else None


def _on_screen() -> bool:
    return "ipykernel" in sys.modules or bool(getattr(sys.stderr, "isatty", bool)())
