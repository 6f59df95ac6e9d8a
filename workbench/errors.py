"""The package's own errors and warnings."""

import inspect
import os
import warnings
from typing import Any

_PACKAGE = os.path.dirname(__file__) + os.sep


class WorkbenchWarning(RuntimeWarning):
    """Something about the function or the result deserves attention."""


class ZeroDensityError(ValueError):
    """The target had zero density at every point that was tried."""


class CheckpointError(ValueError):
    """The checkpoint cannot be used for this run. The file is left as it was."""


class DataError(ValueError):
    """A table cannot be used as it stands. The message names the file, row, column and cause."""


class EvaluationError(RuntimeError):
    """The user's function failed, or returned something that is not a log density.

    Attributes
    ----------
    point
        The point at which it failed, where that is known.
    result
        The run's best result until then, marked unfinished, or None if there was none.
    evaluations
        The evaluations made so far, as `points` and `log_likelihood`. Its `save(path)` writes a
        checkpoint from which the run resumes. None outside a run.
    """

    def __init__(self, message: str, point: Any = None) -> None:
        super().__init__(message)
        self.point = point
        self.result: Any = None
        self.evaluations: Any = None


class OutOfMemoryError(EvaluationError, MemoryError):
    """The run ran out of memory. It holds the work so far, as any `EvaluationError` does."""

    @classmethod
    def caused_by(cls, cause: BaseException) -> "OutOfMemoryError":
        error = cls(
            f"The run ran out of memory ({cause!r}). Give it more, or lower ess, max_batch or the "
            "size of the extras."
        )
        error.__cause__ = cause
        return error


def warn(message: str) -> None:
    """Warn at the first line on the stack that is not the package's."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, WorkbenchWarning, stacklevel=level)
