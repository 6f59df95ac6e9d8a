"""What the runs' own verdicts, and their disagreements, mean for the pooled result."""

from collections.abc import Iterable, Sequence

import numpy as np

from workbench._typing import Array
from workbench.engine.results.combining.checks import fingerprint_of
from workbench.engine.results.combining.overlap import Overlap
from workbench.engine.results.combining.pooled_runs import PooledRuns
from workbench.engine.results.moments import searched_for_modes
from workbench.engine.results.result import Result

_NOTABLE_MASS, _SIGNIFICANT_SCORE = 0.005, 3.0
_NOTABLE_OVERLAP = 0.05


def missed_masses(coverage: PooledRuns) -> Array:
    """The share of the pooled mass that each run failed to reach, or 0 if that could be noise."""
    missed = np.zeros(len(coverage.runs))
    for index, reached in enumerate(coverage.reached):
        weights = coverage.weights[~reached]
        # A run's mixture can be thinner than its proposal was, so its own draws are credited.
        gap = weights.sum() - coverage.own_mass(index, ~reached)
        if gap > _NOTABLE_MASS and gap > _SIGNIFICANT_SCORE * np.linalg.norm(weights):
            missed[index] = gap
    return missed


def messages(
    coverage: PooledRuns, missed: Array, overlaps: Sequence[Overlap]
) -> tuple[list[str], list[str]]:
    """The faults and the notes."""
    runs = coverage.runs
    faults, notes = _unreliable_messages(coverage)
    # Running out of budget is a fault of one run. Any other may be a fault of the target.
    faults += _carried(run.run_faults[_was_stopped(run) :] for run in runs)
    faults += _pair_faults(runs, overlaps) + _search_faults(coverage, missed)
    if missed.any():
        listed = ", ".join(f"run {i} missed {missed[i]:.1%}" for i in np.flatnonzero(missed))
        notes.append(
            f"The runs disagree: of the pooled mass, {listed}. The pooled result holds all that "
            "any run found, but further mass may be missing from all of them. Add more runs."
        )
    return faults + _unconfirmed_faults(coverage, overlaps), notes + _carried(r.notes for r in runs)


def _was_stopped(run: Result) -> bool:
    """Whether the run was stopped early. If so, its first fault says why."""
    return not run.finished and "resumable" in run.details


def _unreliable_messages(coverage: PooledRuns) -> tuple[list[str], list[str]]:
    runs = coverage.runs
    reliable = np.array([run.finished and not run.weighting.faults for run in runs])
    trusted = np.flatnonzero(reliable).tolist()
    beyond = coverage.reached[trusted].sum(0) == 0
    known = max((coverage.own_mass(index, beyond) for index in trusted), default=0.0)
    # Faulty weights can understate a mode's mass by any factor, but not its height.
    heights = np.nan_to_num(coverage.log_target, nan=-np.inf)
    typical = np.quantile(heights, 0.5, weights=coverage.weights, method="inverted_cdf")
    high = set(coverage.owners[beyond & (heights > typical)])
    high = set() if high & set(trusted) else high
    faults, notes = [], []
    for index in np.flatnonzero(~reliable).tolist():
        run = runs[index]
        state = "has faulty weights" if run.finished else "is unfinished"
        cause = "".join(f" {fault}" for fault in run.weighting.faults[:1])
        found = coverage.own_mass(index, beyond) - known > _NOTABLE_MASS
        if found or not len(trusted) or (index in high and not coverage.sound[index]):
            faults.append(
                f"Run {index} {state}, and found mass that no reliable run covers. Finish or "
                f"repeat it, or add a run with start= set to it.{cause}"
            )
        else:
            notes.append(
                f"Run {index} {state}. Reliable runs cover all the mass that it sampled, and it "
                f"holds {coverage.weights[coverage.rows[index]].sum():.1%} of the pooled weight."
            )
    return faults, notes


def _pair_faults(runs: Sequence[Result], overlaps: Sequence[Overlap]) -> list[str]:
    keys = [(run.settings.get("sampler"), run.settings.get("seed")) for run in runs]
    dependent = [
        f"Runs {pair.first} and {pair.second} overlap and have the same seed, so they are not "
        "independent and the pooled errors may be too small. Give each run its own seed."
        for pair in overlaps
        if keys[pair.first] == keys[pair.second]
        and keys[pair.first][1] is not None
        and pair.mass > _NOTABLE_OVERLAP
    ]
    inconsistent = [
        f"Runs {pair.first} and {pair.second} disagree, far beyond their errors, on the mass of a "
        "region where both drew. Either their targets differ, or one of them is wrong. Check the "
        "function and the data, and compare both with a further run."
        for pair in overlaps
        if pair.inconsistent
    ]
    return dependent[:1] + inconsistent[:1]


def _search_faults(coverage: PooledRuns, missed: Array) -> list[str]:
    """Faults for mass that only one run found, which suggests more that none did (Good-Turing)."""
    searches = [
        index for index, run in enumerate(coverage.runs) if searched_for_modes(run) and run.finished
    ]
    if len(searches) < 2 or not missed[searches].all():
        return []
    once = coverage.weights @ (coverage.reached[searches].sum(0) == 1)
    if once <= _NOTABLE_MASS:
        return []
    return [
        f"Every search missed a mode, and {once:.1%} of the mass was found by only one, so "
        "more is likely to be missing. Check that the runs had the same data. Then add runs or "
        "raise search=, until one run finds everything or each mode is found twice."
    ]


def _unconfirmed_faults(coverage: PooledRuns, overlaps: Sequence[Overlap]) -> list[str]:
    """A chain of overlaps and shared fingerprints must join all the runs that count."""
    prints = [fingerprint_of(run).keys() for run in coverage.runs]
    groups = np.arange(len(prints))
    for pair in overlaps:
        if pair.compared or prints[pair.first] & prints[pair.second]:
            groups[groups == groups[pair.second]] = groups[pair.first]
    shares = np.bincount(coverage.owners, coverage.weights)
    first, *others = np.flatnonzero(coverage.sound | (shares > _NOTABLE_MASS)).tolist() or [0]
    if not (apart := [index for index in others if groups[index] != groups[first]]):
        return []
    return [
        f"{_named(apart)} barely overlapped with run {first}, so nothing confirms that they had "
        "the same likelihood and data. Runs on different data can look like separate modes. Add a "
        "run that covers them all, such as wb.sample with start= set to this result and a high ess."
    ]


def _carried(texts_by_run: Iterable[Iterable[str]]) -> list[str]:
    """Each distinct text once, after the runs that gave it."""
    sources: dict[str, list[int]] = {}
    for index, texts in enumerate(texts_by_run):
        for text in texts:
            sources.setdefault(text, []).append(index)
    return [f"{_named(indices)}: {text}" for text, indices in sources.items()]


def _named(indices: Sequence[int]) -> str:
    return f"Run{'s' * (len(indices) > 1)} {', '.join(map(str, indices))}"
