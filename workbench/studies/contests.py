"""Several methods on one target, over the same seeds and with the same score."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from workbench._checks import check_count
from workbench.engine.results import Result
from workbench.engine.results.text import html_table
from workbench.engine.samplers.automatic.sampler import sample
from workbench.engine.samplers.base import refuse_unknown
from workbench.metrics import Reference
from workbench.studies import summaries
from workbench.studies.grid import RUN_OPTIONS, planned, seed_list
from workbench.studies.runs import PlannedRun, Score, carry_out, tabulate

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Method:
    """An entry of a `contest` that needs more than a sampler.

    Attributes
    ----------
    sampler
        A sampler, `wb.sample`, or a function of the seed that returns a sampler.
    seeds
        Run only this many of the contest's seeds, for a costly method.
    corrected
        A label under which each run's `corrected()` is scored too, at no further run.
    options
        Options of `run` for this method alone, such as `max_evaluations`.
    """

    sampler: Any
    _: KW_ONLY
    seeds: int | None = None
    corrected: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False)
class Contest:
    """What `contest` found. Shown in a notebook, it is the table of `formatted`.

    Attributes
    ----------
    runs
        One row per run, as `sweep` gives, with a `method` column in the order given.
    results
        The first seed's `Result` by label, for figures. A method whose first run failed has none.
    reference
        The `Reference` that scored the runs, if one did.
    """

    runs: "pd.DataFrame"
    results: dict[str, Result]
    reference: Reference | None = None

    def summary(self) -> "pd.DataFrame":
        """One row per method, over its runs that did not fail.

        Returns
        -------
        pandas.DataFrame
            Each score's mean, and its sd over the seeds as `<score>_sd`; the mean `n_draws`,
            `n_evaluations`, `seconds`, `processor_seconds` and `compile_seconds`; the share of
            runs called `reliable`; the number of `seeds`; and, if any, of runs that `failed`. With
            a `Reference`, the row "exact draws" is the noise floor of the smallest sample. "more
            exact draws" is that of the largest, if it is much larger.
        """
        return self._summary.copy()

    def formatted(self) -> "pd.DataFrame":
        """The summary as text to read, with each score as "mean ± sd"."""
        return summaries.formatted(self._summary)

    def __repr__(self) -> str:
        return self.formatted().to_string()

    def _repr_html_(self) -> str:
        return html_table(self.formatted())

    @cached_property
    def _summary(self) -> "pd.DataFrame":
        return summaries.by_method(self.runs, self.reference)


def contest(
    methods: Mapping[str, Any],
    target: Any,
    *,
    seeds: int | Iterable[int] = 3,
    score: Score = None,
    progress: bool | None = None,
    **options: Any,
) -> Contest:
    """Run each method on one target over the same seeds, and score them alike.

    Failures and Ctrl-C are treated as in `sweep`. The package's kernels are loaded beforehand, so
    no method's time includes that.

    Parameters
    ----------
    methods
        By label: a sampler, `wb.sample`, a function of the seed that returns a sampler, or a
        `Method`. What such a function spends is not counted in the run's cost.
    target, seeds, score, progress
        As in `sweep`.
    **options
        Options of `run` for every method, such as `max_evaluations`.
    """
    if not isinstance(methods, Mapping) or not methods:
        raise TypeError(f"methods must be a dict from labels to samplers, not {methods!r:.80}.")
    entries = {
        label: entry if isinstance(entry, Method) else Method(entry)
        for label, entry in methods.items()
    }
    labels = [
        name
        for label, entry in entries.items()
        for name in (label, entry.corrected)
        if name is not None
    ]
    for label in labels:
        if [*labels, *summaries.FLOOR_LABELS].count(label) > 1:
            raise ValueError(f"The label {label!r} is taken. Give each row its own.")
    listed = seed_list(seeds)
    runs = [run for pair in entries.items() for run in _runs_of(*pair, listed, options)]
    outcomes = carry_out(runs, target, score, progress)
    outcomes.sort(key=lambda row: labels.index(row.labels["method"]))
    results = {row.labels["method"]: row.result for row in outcomes if row.result is not None}
    return Contest(tabulate(outcomes), results, score if isinstance(score, Reference) else None)


def _runs_of(
    label: str, method: Method, seeds: list[int], shared: Mapping[str, Any]
) -> list[PlannedRun]:
    options = {**shared, **method.options}
    refuse_unknown(options, [*RUN_OPTIONS, "seeds", "score"])
    if method.seeds is not None:
        seeds = seeds[: check_count(f"seeds of {label!r}", method.seeds)]
    given = method.sampler
    of_seed = callable(given) and given is not sample and not isinstance(given, type)
    sampler = (lambda seed: given(seed)) if of_seed else given
    return [
        replace(
            run,
            labels={"method": label, "seed": seed},
            corrected_labels=(
                None if method.corrected is None else {"method": method.corrected, "seed": seed}
            ),
            options=run.options | options,
            keep_result=seed == seeds[0],
        )
        for seed, run in zip(seeds, planned(sampler, {}, seeds), strict=True)
    ]
