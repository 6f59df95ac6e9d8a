"""A clock for `max_seconds` that only a test moves, so that the machine's load cannot."""

from workbench.engine.target import clock


class ManualClock:
    def __init__(self, monkeypatch):
        self._now = 0.0
        monkeypatch.setattr(clock, "time", self)

    def monotonic(self):
        return self._now

    def advance(self, seconds):
        self._now += seconds
