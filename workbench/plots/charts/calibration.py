"""Charts of how far a classifier's confidence can be trusted."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from workbench.engine.results.figures.conventions import BLUE, INK, ORANGE
from workbench.engine.results.figures.labels import legend_label, text_label
from workbench.metrics.calibration import Predictions

if TYPE_CHECKING:
    import pandas as pd

_DASHES = ("-", "--", "-.", ":")


def reliability(axes: Axes, methods: Mapping[str, Predictions], *, bins: int = 20) -> None:
    """Accuracy against confidence. Below the diagonal a method is overconfident."""
    axes.plot([0, 1], [0, 1], color="0.75", linewidth=1)
    for label, predictions in methods.items():
        confidence, accuracy, _ = predictions.reliability(bins)
        axes.plot(confidence, accuracy, "o-", markersize=3, linewidth=1, label=legend_label(label))
    axes.set(xlabel="Confidence", ylabel="Accuracy", xlim=(0, 1), ylim=(-0.02, 1.02))


def confidences(axes: Axes, methods: Mapping[str, Predictions], *, bins: int = 20) -> None:
    """How many cases each method puts in each bin of confidence."""
    for label, predictions in methods.items():
        counts, edges = np.histogram(predictions.confidences, bins, (0, 1))
        axes.plot(
            edges,
            [*counts, counts[-1]],
            drawstyle="steps-post",
            linewidth=1,
            label=legend_label(label),
        )
    axes.set(xlabel="Confidence", ylabel="Cases", xlim=(0, 1), ylim=(0, None))


def risk_coverage(axes: Axes, methods: Mapping[str, Predictions]) -> None:
    """The error rate among the most confident cases, against their share."""
    for index, (label, predictions) in enumerate(methods.items()):
        dashes = _DASHES[index % len(_DASHES)]
        axes.plot(*predictions.risk_coverage(), dashes, linewidth=1.2, label=legend_label(label))
    axes.set(xlabel="Coverage", ylabel="Error rate", xlim=(0, 1), ylim=(0, None))


def changes(axes: Axes, table: "pd.DataFrame") -> None:
    """Each row's `value` between its `low` and `high`: blue below zero, and orange above.

    The index is (method, against). Rows that are set against another method than the first row's
    come below a line, and name it.
    """
    usual = table.index[0][1]
    labels = [
        method if against == usual else f"{method} vs {against.removeprefix(method + ', ')}"
        for method, against in table.index
    ]
    axes.axhline(sum(against == usual for _, against in table.index) - 0.5, color="0.6", lw=0.8)
    for row, (value, low, high) in enumerate(table[["value", "low", "high"]].to_numpy()):
        colour = BLUE if high < 0 else ORANGE if low > 0 else "0.45"
        axes.plot([low, high], [row, row], color=colour)
        axes.plot(value, row, "o", color=colour, markersize=4)
    axes.axvline(0, color=INK, linewidth=0.8)
    axes.set_yticks(range(len(table)), map(text_label, labels))
    axes.set_ylim(len(table) - 0.5, -0.5)
    axes.locator_params(axis="x", nbins=4)
    axes.grid(axis="y", color="0.92")
