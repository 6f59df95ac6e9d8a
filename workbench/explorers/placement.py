"""WGMA's starting components for a subject, and the refusal of too large a table."""

import numpy as np

from workbench._typing import Array
from workbench.explorers.code import Call
from workbench.explorers.subjects import Subject
from workbench.paper.wgma import WGMA

PLACEMENTS = {
    "grid": "Grid",
    "graded": "Grid, with σ² rising to 1.96 σ²",
    "sobol": "Sobol points",
    "random": "Uniformly random",
}
VARIANCES = (0.003, 0.005, 0.01, 0.02, 0.03, 0.04, 0.06, 0.1, 0.15, 0.25, 0.4, 0.6, 1.0)
MOST_TABLE_ENTRIES = 12_000_000

_GRADING, _NOMINAL_WIDTH = 1.96, 10.0


def start(
    subject: Subject, placement: str, components: int, variance: float | None, seed: int
) -> Call:
    """A grid in a plane takes the nearest square number. No variance means a smooth overlap."""
    limits = _box(subject)
    bounds, dimension = [tuple(pair) for pair in limits.tolist()], len(limits)
    per_axis = round(components ** (1 / dimension))
    if variance is None:
        return Call("wb.Mixture.grid", bounds, per_axis).named("start")
    first = _variances(subject, variance)
    variances: object = first if subject.problem else [first]
    if placement in ("sobol", "random"):
        call = Call(f"wb.Mixture.{placement}", bounds, components, variance=variances, seed=seed)
        return call.named("start")
    if placement == "graded":
        last = _variances(subject, _GRADING * variance)
        variances = Call("np.linspace", first, last, per_axis**dimension)
    return Call("wb.Mixture.grid", bounds, per_axis, variance=variances).named("start")


def refuse_large_table(subject: Subject, sampler: WGMA) -> None:
    """Estimate the table of densities from how many components reach a draw."""
    mixture, limits = sampler.start, _box(subject)
    sds = np.sqrt(mixture.gaussians.form.marginal_variances(len(limits)).mean(0))
    reach = np.minimum(1, 2 * sds * np.sqrt(2 * sampler.cutoff) / np.ptp(limits, axis=1))
    entries = len(mixture) ** 2 * sampler.draws_per_component * reach.prod()
    if entries > MOST_TABLE_ENTRIES:
        raise MemoryError(
            f"These components overlap so much that their table would hold about "
            f"{entries / 1e6:,.1f} million densities, and this page allows "
            f"{MOST_TABLE_ENTRIES / 1e6:.0f} million. Lower N, M or σ²."
        )


def _box(subject: Subject) -> Array:
    """Where the paper placed its components, or else the window."""
    paper = subject.problem and subject.problem.paper_sampler(0)
    if isinstance(paper, WGMA):
        return np.column_stack([paper.start.means.min(0), paper.start.means.max(0)])
    return subject.window


def _variances(subject: Subject, variance: float) -> float | list[float]:
    """A user's axes have any scale, so σ² is read as if each were as long as the paper's."""
    if subject.problem:
        return float(f"{variance:.6g}")
    scales = (np.ptp(subject.window, axis=1) / _NOMINAL_WIDTH) ** 2
    return [float(f"{variance * scale:.3g}") for scale in scales]
