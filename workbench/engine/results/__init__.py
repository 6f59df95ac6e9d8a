"""The result of a run: its weighted sample, diagnostics and verdict."""

from workbench.engine.results.result import Result

__all__ = ["Result"]
