"""A run's history, iteration by iteration."""

import holoviews as hv
import numpy as np

from workbench._checks import check_choice
from workbench.engine.results import Result
from workbench.engine.results.figures.conventions import BLUE, history_label
from workbench.plots.style import framed, line


def convergence(result: Result, quantity: str = "objective") -> hv.Curve:
    """One column of `result.history` against the iteration."""
    if not result.history:
        raise ValueError("This result has no history: its run ended before the first iteration.")
    values = result.history[check_choice("quantity", quantity, result.history)]
    curve = hv.Curve(
        (np.arange(1, len(values) + 1), values),
        ("iteration", "Iteration"),
        (quantity, history_label(quantity)),
    )
    return framed(line(curve, BLUE, 2), aspect=2.0, width=340, show_grid=True)
