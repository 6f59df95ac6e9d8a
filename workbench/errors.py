"""The package's own errors and warnings."""

from typing import Any


class WorkbenchWarning(RuntimeWarning):
    """Something about the function or the result deserves attention."""


class ZeroDensityError(ValueError):
    """The target had zero density at every point that was tried."""


class EvaluationError(RuntimeError):
    """The user's function failed, or returned something that is no log density.

    Attributes
    ----------
    point
        The point at which it failed, where that is known.
    result
        The run's best result until then, marked unfinished, or None if there was none.
    """

    def __init__(self, message: str, point: Any = None) -> None:
        super().__init__(message)
        self.point = point
        self.result: Any = None
