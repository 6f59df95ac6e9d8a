"""Charts of a series, its forecasts and their scores, in the series' own units."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes

from workbench._typing import Array
from workbench.engine.results.figures.conventions import BLUE, INK, ORANGE
from workbench.engine.results.figures.labels import text_label
from workbench.metrics.forecasts import Forecast

if TYPE_CHECKING:
    import pandas as pd

    from workbench.networks import MixtureEnsemble
    from workbench.networks.forecasting import Series

_TOP = 10


def periods(axes: Axes, series: "Series") -> None:
    """The values, with the two held-out periods shaded."""
    axes.plot(series.dates, series.values, color=INK, linewidth=1)
    for name, colour in (("validation", BLUE), ("test", ORANGE)):
        span = series.period(name)
        ends = series.dates[[span.start - 1, span.stop - 1]]
        axes.axvspan(*ends, color=colour, alpha=0.15, linewidth=0, label=name.capitalize())
    _dress(axes, series, ticks=12)


def fitted(axes: Axes, series: "Series", forecasts: Mapping[str, Forecast]) -> None:
    """The median of each period's forecast, over the whole series."""
    axes.plot(series.dates, series.values, color="0.75", linewidth=2.5, label="Observed")
    for period, forecast in forecasts.items():
        median = series.level * np.exp(forecast.median())
        axes.plot(series.dates_of(period), median, linewidth=0.9, label=period.capitalize())
    axes.legend(frameon=False, fontsize="small")
    _dress(axes, series, ticks=7)


def band(
    axes: Axes, series: "Series", period: str, forecast: Forecast, *, title: str, history: int = 0
) -> None:
    """The median and 90% band, with the period's observed values and `history` earlier ones."""
    span, days = series.period(period), series.dates_of(period)
    low, high, median = series.level * np.exp([*forecast.band(0.9), forecast.median()])
    axes.fill_between(days, low, high, color=BLUE, alpha=0.25, linewidth=0, label="90% band")
    axes.plot(days, median, color=BLUE, linewidth=1, label="Median")
    seen = slice(max(0, span.start - history), span.stop)
    axes.plot(series.dates[seen], series.values[seen], ".", color=INK, ms=3, label="Observed")
    axes.set_title(text_label(title), fontsize="medium")
    _dress(axes, series, ticks=5)
    axes.label_outer()


def weights(row: Sequence[Axes], fit: "MixtureEnsemble", control: Array, *, title: str) -> None:
    """Three charts: the effective number, the paths, and the top weights beside a `control`'s."""
    spread, paths, top = row
    count, path = len(fit.weights), fit.history["weights"]
    steps, leaders = np.arange(1, len(path) + 1), np.argsort(-fit.weights)[:_TOP]
    spread.plot(steps, np.exp(fit.history["weight_entropy"]))
    spread.set(xlabel="Iteration", ylabel="Effective components", ylim=(0, 1.05 * count))
    spread.set_title(text_label(title), fontsize="medium", loc="left")
    paths.plot(steps, np.delete(path, leaders, axis=1), color="0.8", linewidth=0.5)
    paths.plot(steps, path[:, leaders], linewidth=1)
    paths.set(xlabel="Iteration", ylabel="Weight", ylim=(0, None))
    labels = list(map(str, leaders))
    top.bar(labels, fit.weights[leaders], color=BLUE, alpha=0.6, label="With data")
    top.plot(labels, control[leaders], "_", color=INK, markersize=12, mew=2, label="No data")
    top.set(xlabel="Component", ylabel="Final weight", ylim=(0, 1.35 * fit.weights.max()))
    top.tick_params(axis="x", labelsize="x-small")
    top.legend(frameon=False, fontsize="small", ncols=2, loc="upper right", borderaxespad=0)


def differences(axes: Axes, table: "pd.DataFrame", order: Sequence[str], **labels: Any) -> None:
    """Each row's `difference`, from `low` to `high`. It is blue if all of that is below 0."""
    for name, row in table.iterrows():
        colour = BLUE if row["high"] < 0 else ORANGE if row["low"] > 0 else "0.45"
        place = order.index(str(name))
        axes.plot([row["low"], row["high"]], [place, place], color=colour)
        axes.plot(row["difference"], place, "o", color=colour, markersize=4)
    axes.axvline(0, color=INK, linestyle="--", linewidth=1)
    axes.set_yticks(range(len(order)), map(text_label, order))
    axes.xaxis.set_major_locator(ticker.MaxNLocator(4))
    axes.grid(axis="y", color="0.92")
    axes.set(ylim=(len(order) - 0.5, -0.5), **labels)


def _dress(axes: Axes, series: "Series", ticks: int) -> None:
    locator = dates.AutoDateLocator(minticks=2, maxticks=ticks + 1)
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, show_offset=False))
    axes.set_ylabel(text_label(series.name[:1].upper() + series.name[1:]))
