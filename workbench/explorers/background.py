"""Run a sampler without blocking the event loop, and drop it once a newer run has begun."""

import asyncio
from collections.abc import Generator

from workbench.results import Result
from workbench.samplers.plan import Step


class LatestRun:
    """One viewer's runs. They take turns, so a burst of changes holds one run in memory."""

    def __init__(self) -> None:
        self._newest = 0
        self._turn = asyncio.Lock()

    async def finish(self, steps: Generator[Step, None, Result]) -> Result | None:
        """The result of `sampler.steps(...)`, or None if a later call has made it stale."""
        self._newest += 1
        number = self._newest
        try:
            async with self._turn:
                result = await asyncio.to_thread(self._advance, steps, number)
        except Exception:
            if number == self._newest:
                raise
            return None
        return result if number == self._newest else None

    def _advance(self, steps: Generator[Step, None, Result], number: int) -> Result | None:
        while number == self._newest:
            try:
                next(steps)
            except StopIteration as end:
                return end.value
        steps.close()
        return None
