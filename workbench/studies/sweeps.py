"""One sampler over a grid of settings and seeds."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from workbench.studies.grid import planned, seed_list
from workbench.studies.runs import Score, carry_out, tabulate

if TYPE_CHECKING:
    import pandas as pd


def sweep(
    sampler: Any,
    target: Any,
    /,
    *,
    seeds: int | Iterable[int] | None = None,
    score: Score = None,
    keep_results: bool = False,
    progress: bool | None = None,
    **settings: Any,
) -> "pd.DataFrame":
    """Run a sampler on every combination of settings and seeds, into a table with a row per run.

    A run that fails gets a row with its `error`, and the rest go on. Ctrl-C returns the rows so
    far. Either gives a warning.

    Parameters
    ----------
    sampler
        A sampler, whose other settings are kept; a sampler's class; `wb.sample`; or a function
        that takes the settings and returns a sampler. If it has a `seed` argument, it gets each
        run's.
    target
        A `Target`, or a `Problem`.
    seeds
        A list, or a count n for the seeds 0 to n - 1. By default the seed 0 alone. `seed=` names
        one seed or a list of them, as it does in `run`.
    score
        A `metrics.Reference`, or a function of the `Result` that returns a dict of columns, or one
        number for the column `score`. A name that the table uses, such as `error`, becomes
        `score_error`, with a warning.
    keep_results
        Whether to add the column `result`, with each run's `Result`.
    progress
        Whether to show a progress bar. By default, only on a screen and for a long sweep.
    **settings
        The sampler's settings, and options of `run` such as `max_evaluations`. A list, tuple,
        range or array is an axis of the grid. So is a dict, whose keys label its values in the
        table. Anything else is fixed. To fix a list or an array, put it in a list.

    Returns
    -------
    pandas.DataFrame
        The settings, `seed`, `n_evaluations`, `seconds`, `processor_seconds`, `compile_seconds` if
        a run has them, `n_draws`, `reliable`, `finished`, `log_evidence`, `log_evidence_error`,
        `ess`, the scores and `error`. Settings keep their names: with `ess=` given, the ESS reached
        is `result_ess`. `seconds` is wall time. `processor_seconds` is summed over threads and
        workers, without compilation, and is NaN with an `executor`.

    Examples
    --------
    >>> import workbench as wb
    >>> target = wb.Target(lambda x: -0.5 * x[0] ** 2, bounds=[(-5, 5)])
    >>> sampler = wb.WGMA(wb.Mixture.grid([(-4, 4)], 10))
    >>> sweep(sampler, target, draws_per_component=[5, 10], seeds=3).shape[0]
    6
    """
    if "seed" in settings:
        if seeds is not None:
            raise TypeError("Give seeds or seed, not both.")
        seed = settings.pop("seed")
        seeds = seed if isinstance(seed, Iterable) else [seed]
    runs = planned(sampler, settings, seed_list(1 if seeds is None else seeds))
    runs = [replace(run, keep_result=keep_results) for run in runs]
    outcomes = carry_out(runs, target, score, progress)
    table = tabulate(outcomes)
    if keep_results:
        table["result"] = table.index.to_series().map(lambda row: outcomes[row].result)
    return table
