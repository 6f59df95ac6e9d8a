"""Charts that compare ways to predict the next token."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from workbench.engine.results.figures.conventions import INK
from workbench.plots.charts.calibration import changes
from workbench.plots.charts.layout import panels

if TYPE_CHECKING:
    import pandas as pd


def changes_by_score(differences: "pd.DataFrame") -> Figure:
    """A panel for each score of `language.differences`."""
    scores = differences.index.unique("score")
    titles = [f"Change in {score}" for score in scores]
    size = (10.5 / len(scores), 3.6)
    figure, cells = panels(len(scores), columns=len(scores), size=size, titles=titles, sharey=True)
    for axes, score in zip(cells, scores, strict=True):
        changes(axes, differences.loc[score])
        axes.tick_params(axis="x", labelsize="small")
        axes.locator_params(axis="x", nbins=3)
    against = differences.index[0][-1].lower()
    figure.supxlabel(
        f"Left of zero is better. Above the line: against the {against}.", size="small"
    )
    return figure


def candidates(axes: Axes, reranked: "pd.DataFrame") -> None:
    """The probabilities of `language.rerank`, with the range of the committee's members."""
    places = np.arange(len(reranked))
    axes.bar(places - 0.2, reranked["trained"], 0.4, label="Trained")
    axes.bar(places + 0.2, reranked["committee"], 0.4, label="Ensemble")
    axes.vlines(places + 0.2, reranked["low"], reranked["high"], color=INK, linewidth=1)
    axes.set_xticks(places, reranked.index, parse_math=False)
    axes.set_ylabel("Probability")
    axes.legend(frameon=False, fontsize="small")
