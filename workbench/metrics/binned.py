"""Distances over a grid of bins: total variation and Kullback-Leibler."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from scipy.special import rel_entr

from workbench._checks import check_count, check_fits_in_memory, check_range
from workbench._typing import Array, Seed
from workbench.engine.coordinates.parsing import finite_box
from workbench.metrics.samples import Sample, paired, rows_of

Bins: TypeAlias = int | Sequence[int] | None

_NOISE_REPEATS = 20
_LINE_BINS = 60
_GRID_CELLS = 400
_PSEUDOCOUNT = 0.5


def total_variation(
    sample: Sample, reference: Sample, *, bounds: Any = None, bins: Bins = None
) -> float:
    """The share of the sample that would have to change cell to match the reference: 0 to 1.

    Parameters
    ----------
    bounds
        The box that is cut into cells, by default the reference's range. All that lies outside it
        is one more cell, so no draw is dropped.
    bins
        The number of cells along every axis, or along each. By default 60 on a line, and about 400
        in all in more dimensions. An error finer than a cell goes unseen.

    Examples
    --------
    >>> total_variation([0.1, 0.3, 0.8, 7.0], [0.2, 0.7], bounds=[(0, 1)], bins=2)
    0.25
    """
    rows, trusted = paired(sample, reference)
    return BinnedReference(trusted, bounds, bins=bins).total_variation(rows)


def kl_divergence(
    sample: Sample,
    reference: Sample,
    *,
    bounds: Any = None,
    bins: Bins = None,
    pseudocount: float = _PSEUDOCOUNT,
) -> float:
    """KL(sample ‖ reference) in nats, over the cells that `total_variation` describes.

    It punishes draws where the reference has few, and is mild on a missed mode. For the other
    direction swap the two, and give `bounds`.

    Parameters
    ----------
    pseudocount
        The draws credited to the reference in a cell that only the sample reaches. With 0, one
        such cell makes the divergence infinite.
    """
    rows, trusted = paired(sample, reference)
    return BinnedReference(trusted, bounds, bins=bins).kl_divergence(rows, pseudocount=pseudocount)


class BinnedReference:
    """Trusted draws, counted in `bins` cells along each axis of `bounds` and one for all outside.

    It suits few dimensions, and cannot see an error finer than a cell.

    Examples
    --------
    >>> reference = BinnedReference([0.2, 0.7], [(0, 1)], bins=2)
    >>> reference.total_variation([0.1, 0.3])
    0.5
    """

    def __init__(self, draws: Sample, bounds: Any = None, *, bins: Bins = 20) -> None:
        rows = rows_of("draws", draws)
        self._limits = _range_of(rows) if bounds is None else finite_box(bounds)
        self._bins = _bins_per_axis(bins, len(self._limits))
        self._count, self._shares = len(rows), self._binned(rows)

    def total_variation(self, draws: Sample) -> float:
        """The share of equal-weight `draws` that would have to change cell to match: 0 to 1."""
        return float(np.abs(self._binned(rows_of("draws", draws)) - self._shares).sum() / 2)

    def kl_divergence(self, draws: Sample, *, pseudocount: float = _PSEUDOCOUNT) -> float:
        """KL(draws ‖ reference), as the function `kl_divergence` describes it."""
        credit = check_range("pseudocount", pseudocount) / self._count
        shares = self._binned(rows_of("draws", draws))
        trusted = np.where((shares > 0) & (self._shares == 0), credit, self._shares)
        return max(float(rel_entr(shares, trusted / trusted.sum()).sum()), 0.0)

    def noise_floor(self, n: int, seed: Seed = 0) -> float:
        """The mean total variation of n independent draws from the reference's own distribution.

        It is simulated, and includes the noise of the reference.
        """
        rng = np.random.default_rng(seed)
        sample, reference = (
            rng.multinomial(size, self._shares, _NOISE_REPEATS) / size
            for size in (check_count("n", n), self._count)
        )
        return float(np.abs(sample - reference).sum(1).mean() / 2)

    def _binned(self, rows: Array) -> Array:
        if rows.shape[1] != len(self._limits):
            raise ValueError(
                f"draws has {rows.shape[1]} columns, but bounds has {len(self._limits)} pairs."
            )
        inside = np.histogramdd(rows, self._bins, self._limits.tolist())[0].ravel()
        return np.append(inside, len(rows) - inside.sum()) / len(rows)


def _range_of(rows: Array) -> Array:
    low, high = rows.min(0), rows.max(0)
    margin = np.where(low == high, 1e-9 * np.maximum(np.abs(low), 1), 0.0)
    return np.column_stack([low - margin, high + margin])


def _bins_per_axis(bins: Any, dimension: int) -> list[int]:
    if bins is None:
        bins = _LINE_BINS if dimension == 1 else max(round(_GRID_CELLS ** (1 / dimension)), 2)
    counts = [bins] * dimension if np.ndim(bins) == 0 else list(bins)
    if len(counts) != dimension:
        raise ValueError(f"bins has {len(counts)} counts, but there are {dimension} columns.")
    counts = [check_count("bins", count) for count in counts]
    cells = float(np.prod(counts, dtype=float))
    with_margins = float(np.prod(np.add(counts, 2), dtype=float))  # as NumPy counts them
    check_fits_in_memory(
        f"A grid of {cells:.3g} bins",
        max(32 * _NOISE_REPEATS * cells, 16 * with_margins),
        "Use fewer bins or columns.",
    )
    return counts
