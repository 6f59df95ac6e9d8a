"""The Markdown that stands between the surrogate's marker comments in docs/peers.md."""

from collections.abc import Iterable, Sequence

from surrogates.measure import REFERENCE_ESS
from surrogates.records import Record
from surrogates.samplers import OURS, PEERS, SAMPLERS
from workbench.problems.smooth import SMOOTH

_COLUMNS = {
    "calls": "Calls",
    "batches": "Batches",
    "own_seconds": "Own time (s)",
    "cdf_error": "CDF error",
    "evidence_error": "Evidence error",
}
_MARGINS = {"cdf_error": 0.005, "evidence_error": 0.01}
_FAR_OFF = 0.1

Runs = dict[str, Record]


def blocks(records: Sequence[Record]) -> dict[str, str]:
    """A later record of the same sampler and model replaces an earlier one."""
    models = {name: {r.sampler: r for r in records if r.model == name} for name in SMOOTH}
    shown = [run for runs in models.values() for run in runs.values()]
    return {
        "surrogate setup": _setup(shown),
        "surrogate runs": _runs(models),
        "surrogate wins": _wins(models),
    }


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def _title(model: str) -> str:
    return f"{model.replace('_', ' ').capitalize()}, {len(SMOOTH[model]().prior)}-D"


def _setup(records: Sequence[Record]) -> str:
    rows = {
        (
            f"{SAMPLERS[run.sampler].distribution} {run.version}",
            run.day,
            run.cpu,
            str(run.seed),
            f"{run.cap_seconds:g}",
        )
        for run in records
    }
    table = _table(["Package", "Measured on", "One thread of", "Seed", "Cap (s)"], sorted(rows))
    return f"The reference is an exact `wb.sample` run to an ESS of {REFERENCE_ESS:,}.\n\n{table}"


def _cells(run: Record) -> list[str]:
    seconds = f"{run.own_seconds:.{int(run.own_seconds < 10)}f}"
    costs = [f"{run.calls:,}", f"{run.batches:,}", seconds]
    return [
        run.status.partition(":")[0],
        *("≥ " * (run.status == "capped") + cost for cost in costs),
        "–" if run.cdf_error is None else f"{run.cdf_error:.3f}",
        "–" if run.evidence_error is None else f"{run.evidence_error:+,.3f}",
    ]


def _runs(models: dict[str, Runs]) -> str:
    rows = []
    for model, runs in models.items():
        for place, name in enumerate(name for name in SAMPLERS if name in runs):
            rows.append(["" if place else _title(model), SAMPLERS[name].title, *_cells(runs[name])])
    return _table(["Model", "Sampler", "Own verdict", *_COLUMNS.values()], rows)


def winners(runs: Runs, measure: str) -> list[Record]:
    """The peers with less of a cost or an error than ours, best first."""
    ours = runs[OURS]

    def size(run: Record) -> float:
        value = getattr(run, measure)
        counts = value is not None and (run.finished or measure in _MARGINS)
        return abs(value) if counts else float("inf")

    rivals = [runs[name] for name in PEERS if name in runs]
    if measure == "own_seconds":
        rivals = [run for run in rivals if run.cpu == ours.cpu]
    bar = size(ours) - _MARGINS.get(measure, 0)
    return sorted((run for run in rivals if size(run) < bar), key=size)


def _headline(models: dict[str, Runs]) -> str:
    sentences = []
    for measure, title in {"calls": "calls", "batches": "batches", "own_seconds": "time"}.items():
        ratios = []
        for runs in models.values():
            ours = runs.get(OURS)
            costs = [
                getattr(run, measure)
                for run in runs.values()
                if ours and run is not ours and run.status == "converged"
                if measure != "own_seconds" or run.cpu == ours.cpu
            ]
            if costs:
                ratios.append(getattr(ours, measure) / min(costs))
        if ratios:
            sentences.append(
                f"On {title}, a peer wins {sum(ratio > 1 for ratio in ratios)} of {len(ratios)} "
                f"models: `wb.sample` takes {min(ratios):.2g} to {max(ratios):.2g} times what the "
                "cheapest converged peer does."
            )
    return "\n".join(f"- {sentence}" for sentence in sentences)


def _wins(models: dict[str, Runs]) -> str:
    def named(run: Record) -> str:
        far_off = run.cdf_error is None or run.cdf_error > _FAR_OFF
        return SAMPLERS[run.sampler].title + " (far off)" * far_off

    rows = (
        [_title(model), *("; ".join(map(named, winners(runs, name))) for name in _COLUMNS)]
        for model, runs in models.items()
        if OURS in runs and len(runs) > 1
    )
    rule = (
        f"A cost counts if the run finished. A CDF error must be smaller by "
        f"{_MARGINS['cdf_error']} and an evidence error by {_MARGINS['evidence_error']}, since "
        f"less can be noise. *Far off* marks a CDF error above {_FAR_OFF}."
    )
    titles = _COLUMNS | {"own_seconds": "Own time"}
    return f"{_headline(models)}\n\n{_table(['Model', *titles.values()], rows)}\n\n{rule}"
