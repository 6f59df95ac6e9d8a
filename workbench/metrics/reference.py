"""Trusted draws that score many samples, and say what exact draws would score."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from workbench._checks import check_choice, check_count
from workbench._typing import Array, Seed
from workbench.metrics.binned import BinnedReference, Bins
from workbench.metrics.marginals import DIRECTIONS, SortedLine, slicing_directions
from workbench.metrics.mmd import KernelMean, bandwidths_for, checked_bandwidths
from workbench.metrics.moments import MOMENT_ERRORS, Moments
from workbench.metrics.quadrature import Quadrature
from workbench.metrics.samples import Sample, check_same_order, names_of, rows_of, thinned

if TYPE_CHECKING:
    import pandas as pd

_UNBINNED = ("kolmogorov_smirnov", "wasserstein", "mmd_squared")
_BINNED = ("total_variation", "kl_divergence")
_METRICS = (*_UNBINNED, *_BINNED, *MOMENT_ERRORS)

_QUADRATURE_DRAWS = 400_000
# A reference this many times larger than the sample adds about 3% to the noise floor.
_AMPLE = 16


class Reference:
    """Trusted draws, prepared once to score many samples. Each score is that of its function.

    Parameters
    ----------
    draws
        Exact draws, or a long run that is trusted. Take many more than a sample will have.
    bounds, bins
        The cells of `total_variation` and `kl_divergence`. To see a thin ridge, a cell must be no
        wider than the ridge; the noise floor then rises.
    metrics
        The scores to give. By default "kolmogorov_smirnov", "wasserstein", "mmd_squared",
        "total_variation" and "kl_divergence". Above two dimensions, "mean_error", "sd_ratio" and
        "correlation_error" take the place of the last two.
    max_draws
        Thin every sample evenly to this size, so that samplers share one noise floor.
    bandwidth, biased
        As in `mmd_squared`.
    mmd_draws
        The most draws of either side that the MMD uses, as its cost grows with their square.

    Attributes
    ----------
    draws
        The trusted draws, as (n, d).
    log_evidence
        From quadrature, for a reference made by `from_density`. Otherwise None.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> reference = Reference(rng.normal(size=100_000))
    >>> round(reference.score(rng.normal(0.5, size=10_000))["wasserstein"], 1)
    0.5
    """

    def __init__(
        self,
        draws: Sample,
        *,
        bounds: Any = None,
        bins: Bins = None,
        metrics: str | Sequence[str] | None = None,
        max_draws: int | None = None,
        bandwidth: ArrayLike | None = None,
        biased: bool = False,
        mmd_draws: int = 2000,
    ) -> None:
        self.draws, self._names = rows_of("draws", draws), names_of(draws)
        self.draws.flags.writeable = False
        self.log_evidence: float | None = None
        default = (*_UNBINNED, *(_BINNED if self.draws.shape[1] <= 2 else MOMENT_ERRORS))
        self.metrics = _chosen(default if metrics is None else metrics)
        self.max_draws = None if max_draws is None else check_count("max_draws", max_draws)
        self._mmd_draws = check_count("mmd_draws", mmd_draws, 2)
        self._bandwidth = None if bandwidth is None else checked_bandwidths(bandwidth)
        self._bounds, self._bins, self._biased = bounds, bins, biased
        if bounds is not None or bins is not None:
            _ = self._cells  # so that bad bounds are refused now, not after a long run

    @classmethod
    def from_density(
        cls,
        log_density: Callable[[Array], Any],
        bounds: Any,
        *,
        nodes: int | None = None,
        **options: Any,
    ) -> Self:
        """A reference by quadrature, for a density on a line or a plane with no exact draws.

        It warns if the density goes on beyond `bounds`, or changes too fast for the grid. It
        cannot see a mode that lies wholly outside the bounds or between the nodes.

        Parameters
        ----------
        log_density
            Takes points as (n, d) and returns n values. It need not be normalised.
        bounds
            A box that holds all of the mass. It is also the box of the bins.
        nodes
            The grid's size along each axis: by default 20,000 on a line and 1,000 in a plane.
        **options
            The other options of `Reference`.
        """
        grid = Quadrature(log_density, bounds, nodes)
        draws = grid.draws(_QUADRATURE_DRAWS, np.random.default_rng(0))
        reference = cls(draws, bounds=bounds, **options)
        reference.log_evidence = grid.log_evidence
        return reference

    def score(
        self, sample: Sample, *, metrics: str | Sequence[str] | None = None
    ) -> dict[str, float]:
        """The distances of an array or a `Result` from the reference: all, or those named."""
        check_same_order(names_of(sample), self._names)
        rows = thinned(rows_of("sample", sample, self.draws.shape[1]), self.max_draws)
        names = self.metrics if metrics is None else _chosen(metrics)
        return {name: self._distance(name, rows) for name in names}

    def noise_floor(self, n: int, seed: Seed = 0, *, repeats: int = 20) -> "pd.DataFrame":
        """What n independent, exact draws score: a row for each metric, with `mean` and `sd`.

        The draws are resampled from the reference. A reference small enough for its own noise to
        matter is resampled too. A score within a few sd of the mean is as good as exact.
        """
        import pandas as pd

        n, rng = check_count("n", n), np.random.default_rng(seed)
        n = min(n, self.max_draws or n)
        noisy = self.log_evidence is None and len(self.draws) < _AMPLE * n
        scores = pd.DataFrame(
            (self._resampled(rng) if noisy else self).score(rng.choice(self.draws, n))
            for _ in range(check_count("repeats", repeats, 2))
        )
        return pd.DataFrame({"mean": scores.mean(), "sd": scores.std()}).rename_axis("metric")

    def __repr__(self) -> str:
        count, dimension = self.draws.shape
        return f"<Reference: {count:,} draws in {dimension}-D, for {', '.join(self.metrics)}>"

    def _distance(self, name: str, rows: Array) -> float:
        match name:
            case "kolmogorov_smirnov":
                return max(map(SortedLine.kolmogorov_smirnov, self._columns, rows.T))
            case "wasserstein":
                return float(np.mean([line.wasserstein(rows @ u) for u, line in self._slices]))
            case "mmd_squared":
                return self._kernel_mean.mmd_squared(thinned(rows, self._mmd_draws))
            case "total_variation":
                return self._cells.total_variation(rows)
            case "kl_divergence":
                return self._cells.kl_divergence(rows)
        return self._moments.errors(rows)[name]

    def _resampled(self, rng: np.random.Generator) -> "Reference":
        return Reference(
            rng.choice(self.draws, len(self.draws)),
            bounds=self._bounds,
            bins=self._bins,
            metrics=self.metrics,
            bandwidth=self._bandwidth,
            biased=self._biased,
            mmd_draws=self._mmd_draws,
        )

    @cached_property
    def _columns(self) -> list[SortedLine]:
        return [SortedLine(column) for column in self.draws.T]

    @cached_property
    def _slices(self) -> list[tuple[Array, SortedLine]]:
        directions = slicing_directions(self.draws.shape[1], DIRECTIONS)
        return [(u, SortedLine(self.draws @ u)) for u in directions]

    @cached_property
    def _kernel_mean(self) -> KernelMean:
        bandwidths = bandwidths_for(self.draws, self._bandwidth)
        return KernelMean(thinned(self.draws, self._mmd_draws), bandwidths, self._biased)

    @cached_property
    def _cells(self) -> BinnedReference:
        return BinnedReference(self.draws, self._bounds, bins=self._bins)

    @cached_property
    def _moments(self) -> Moments:
        return Moments(self.draws)


def _chosen(metrics: str | Sequence[str]) -> tuple[str, ...]:
    names = [metrics] if isinstance(metrics, str) else list(metrics)
    if not names:
        raise ValueError(f"metrics is empty. Choose from {', '.join(_METRICS)}.")
    return tuple(check_choice("metrics", name, _METRICS) for name in names)
