"""A contest's runs, reduced to a row per method."""

from typing import TYPE_CHECKING

import numpy as np

from workbench.metrics import Reference

if TYPE_CHECKING:
    import pandas as pd

FLOOR_LABELS = ("exact draws", "more exact draws")

_TIMES = ("seconds", "processor_seconds", "compile_seconds")
_COSTS = ("n_draws", "n_evaluations", *_TIMES)
_MUCH_LARGER = 1.5
_FORMATS = dict.fromkeys(_TIMES, "{:.2f}") | {"reliable": "{:.0%}"}


def by_method(runs: "pd.DataFrame", reference: Reference | None) -> "pd.DataFrame":
    import pandas as pd

    if runs.empty:
        return pd.DataFrame()
    sound = runs["error"].isna()
    groups = runs[sound].groupby("method", sort=False)
    table = pd.DataFrame(index=pd.Index(runs["method"].unique(), name="method"))
    scores = runs.loc[:, "ess":"error"].iloc[:, 1:-1].infer_objects()
    for name in scores.select_dtypes(["number", "bool"]):
        table[name], table[f"{name}_sd"] = groups[name].mean(), groups[name].std()
    for name in (*_COSTS, "reliable"):
        if name in runs:
            table[name] = groups[name].mean()
    table["seeds"] = sound.groupby(runs["method"]).sum()
    if not sound.all():
        table["failed"] = (~sound).groupby(runs["method"]).sum()
    if reference is not None and sound.any():
        _add_noise_floors(table, reference)
    return table


def formatted(summary: "pd.DataFrame") -> "pd.DataFrame":
    table = summary[[]].copy()
    for name in summary:
        if f"{name}_sd" in summary:
            table[name] = list(map(_with_spread, summary[name], summary[f"{name}_sd"]))
        elif name.removesuffix("_sd") not in table:
            form = _FORMATS.get(name, "{:,.0f}")
            table[name] = ["" if np.isnan(value) else form.format(value) for value in summary[name]]
    return table


def _add_noise_floors(table: "pd.DataFrame", reference: Reference) -> None:
    """The floor falls as a sample grows, so samples of unlike sizes need one at each end."""
    table["n_draws"] = table["n_draws"].clip(upper=reference.max_draws)
    fewest, most = table["n_draws"].min(), table["n_draws"].max()
    sizes = [fewest, most] if most > _MUCH_LARGER * fewest else [fewest]
    for label, size in zip(FLOOR_LABELS, map(round, sizes), strict=False):
        table.loc[label, "n_draws"] = size
        for name, mean, sd in reference.noise_floor(size).itertuples():
            table.loc[label, [name, f"{name}_sd"]] = mean, sd


def _with_spread(mean: float, sd: float) -> str:
    if np.isnan(mean):
        return ""
    return f"{mean:.3g}" if np.isnan(sd) else f"{mean:.3g} ± {sd:.2g}"
