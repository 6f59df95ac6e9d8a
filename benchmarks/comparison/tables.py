"""The Markdown that stands between the marker comments of the README and docs/peers.md."""

import re
from collections.abc import Iterable, Sequence
from statistics import geometric_mean

from comparison.problems import PROBLEMS
from comparison.records import Outcome, Record
from comparison.samplers import OURS, SAMPLERS, SETTINGS


def fill(page: str, contents: dict[str, str]) -> str:
    for name, content in contents.items():
        start, end = f"<!-- {name} -->", f"<!-- end {name} -->"
        found = re.search(f"{start}.*?{end}", page, re.DOTALL)
        if found is None:
            raise ValueError(f"The page lacks the markers {start} and {end}.")
        page = page.replace(found[0], f"{start}\n\n{content}\n\n{end}")
    return page


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def select(runs: Iterable[Record], setting: str, problem: str) -> list[Record]:
    chosen = (run for run in runs if (run.setting, run.job.problem) == (setting, problem))
    return sorted(chosen, key=lambda run: run.job.seed)


def calls_ratio(runs: list[Record], setting: str, problem: str) -> float | None:
    """A setting's calls over ours, from the runs that ended with a right or declared answer."""
    counted = [run for run in runs if run.outcome in (Outcome.RIGHT, Outcome.DECLARED)]
    theirs, ours = (
        [run.calls for run in select(counted, name, problem)] for name in (setting, OURS)
    )
    return geometric_mean(theirs) / geometric_mean(ours) if theirs and ours else None


def summary(runs: list[Record]) -> str:
    """Over the problems that every sampler was run on, so that no row has easier ones."""
    common = [name for name in PROBLEMS if all(select(runs, each, name) for each in SETTINGS)]
    rows = []
    for setting, title in SETTINGS.items():
        ends = [run.outcome for name in common for run in select(runs, setting, name)]
        ratios = [ratio for name in common if (ratio := calls_ratio(runs, setting, name))]
        cost = f"{geometric_mean(ratios):.1f}×" if ratios else "–"
        counts = [f"{ends.count(end)} of {len(ends)}" if end in ends else "0" for end in Outcome]
        rows.append([title, *counts, cost])
    return _table(["Sampler", *(end.value.capitalize() for end in Outcome), "Calls"], rows)


def setup(runs: list[Record]) -> str:
    versions = {run.job.sampler: run.job.version for run in runs}
    peers = ", ".join(
        f"{sampler.settings[name]} {versions[name]}"
        for name, sampler in SAMPLERS.items()
        if name != OURS and name in versions
    )
    cpus = " or ".join(sorted({run.cpu for run in runs}))
    ours = f"`wb.sample` at commit `{versions[OURS]}`"
    return f"The runs are of {ours}, {peers}, on one thread of an {cpus}."


def _cells(run: Record) -> list[str]:
    if run.outcome is Outcome.UNFINISHED:
        return [run.status, f"over {run.calls:,}", f"over {run.seconds:,.0f}", "–", "–"]
    outcome = f"**{run.outcome.value}**" if run.outcome is Outcome.SILENT else run.outcome.value
    if run.outcome is Outcome.RIGHT and run.reliable is False:
        outcome += ", but flagged"
    evidence = "–"
    if run.evidence_error is not None:
        evidence = f"{run.evidence_error:+.3f} ± {run.stated_error:.3f}"
    return [outcome, f"{run.calls:,}", f"{run.seconds:,.1f}", f"{run.cdf_error:.3f}", evidence]


def every_run(runs: list[Record]) -> str:
    header = ["Sampler", "Seed", "Outcome", "Calls", "Time (s)", "CDF error", "Evidence error"]
    sections = []
    for name, problem in PROBLEMS.items():
        rows = [
            ["" if index else title, str(run.job.seed), *_cells(run)]
            for setting, title in SETTINGS.items()
            for index, run in enumerate(select(runs, setting, name))
        ]
        sections.append(f"### {problem.title}\n\n{_table(header, rows)}")
    return "\n\n".join(sections)
