"""The exact variances of stratified sampling and of resampling (Huang 2025, Appendix D)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from workbench._checks import check_choice, check_count
from workbench._typing import Array
from workbench.engine.coordinates.parsing import finite_box
from workbench.engine.kernels.resampling import RESAMPLERS
from workbench.engine.mixture import Mixture


@dataclass(frozen=True, eq=False)
class Strata:
    """A quantity Y whose stratum i has probability `masses[i]`, and that mean and sd."""

    masses: Array
    means: Array
    sds: Array

    def __post_init__(self) -> None:
        vars(self).update({name: np.asarray(part, float) for name, part in vars(self).items()})
        if self.masses.ndim != 1 or not self.masses.shape == self.means.shape == self.sds.shape:
            raise ValueError("masses, means and sds need one number each for every stratum.")
        if min(self.masses.min(), self.sds.min()) < 0 or not np.isclose(self.masses.sum(), 1):
            raise ValueError("The masses must sum to 1, and no mass or sd may be negative.")

    @property
    def mean(self) -> float:
        return float(self.masses @ self.means)

    def simple_variance(self, n: float, population: int | None = None) -> float:
        """That of the mean of n draws that ignore the strata.

        From a finite `population` they are taken without replacement.
        """
        total = self.masses @ (self.sds**2 + (self.means - self.mean) ** 2)
        return float(total / n * _finite_correction(n, population))

    def variance(self, counts: ArrayLike, populations: ArrayLike | None = None) -> float:
        """That of Σ p_i Ȳ_i, where Ȳ_i is the mean of `counts[i]` draws from stratum i.

        From finite `populations` they are taken without replacement.
        """
        terms = (self.masses * self.sds) ** 2 * _finite_correction(counts, populations)
        with np.errstate(divide="ignore"):
            return float(np.divide(terms, counts, out=np.zeros_like(terms), where=terms > 0).sum())

    def allocation(self, n: float, spreads: ArrayLike = 1.0) -> Array:
        """n draws shared in proportion to mass times spread, unrounded.

        By default it is proportional allocation. With `sds` it is Neyman's.
        """
        shares = self.masses * np.asarray(spreads)
        return n * shares / shares.sum()

    def simulate(self, ranges: ArrayLike, counts: ArrayLike, repeats: int, seed: Any) -> Array:
        """`repeats` stratified means, each stratum being a symmetric beta law over its range."""
        rng, widths = np.random.default_rng(seed), np.asarray(ranges, float)
        if not ((self.sds > 0) & (2 * self.sds < widths)).all():
            raise ValueError("Each sd must be positive, and less than half of its range.")
        shapes = ((widths / (2 * self.sds)) ** 2 - 1) / 2
        averages = [
            rng.beta(shape, shape, (repeats, check_count("counts", count))).mean(1)
            for shape, count in zip(shapes, np.asarray(counts).tolist(), strict=True)
        ]
        return self.mean + (self.masses * widths) @ (np.array(averages) - 0.5)


def bank_strata(
    log_density: Callable[[Array], Array], mixture: Mixture, bounds: Any, *, cells: int = 200
) -> Strata:
    """The ratio p / q under each component of an equal-weight q, by the midpoint rule.

    p is cut to `bounds`, which have one or two axes of `cells` cells. The mean is the evidence.
    """
    limits = finite_box(bounds)
    if len(limits) > 2:
        raise ValueError(f"The grid covers one or two parameters, not {len(limits)}.")
    widths = np.ptp(limits, axis=1) / cells
    axes = limits[:, :1] + widths[:, None] * (np.arange(cells) + 0.5)
    points = np.stack(np.meshgrid(*axes), -1).reshape(-1, len(limits))
    gaussians, count = mixture.gaussians, len(mixture)
    masses = np.full(count, 1 / count)
    log_ratios = log_density(points) - gaussians.reweighted(masses).log_density(points)
    log_parts = gaussians.log_components(points) + np.log(widths.prod())
    first, second = (np.exp(log_parts + k * log_ratios[:, None]).sum(0) for k in (1, 2))
    return Strata(masses, first, np.sqrt(np.maximum(second - first**2, 0)))


def resampling_variance(weights: Array, values: Array, n: int, resampling: str) -> float:
    """The variance that resampling adds to the mean of `values`, as n draws by these weights."""
    check_choice("resampling", resampling, RESAMPLERS)
    shares = weights / weights.sum()
    if resampling == "multinomial":
        return float(shares @ (values - shares @ values) ** 2 / n)
    # As the shared offset rises from 0 to 1, a draw crosses each boundary between points once.
    crossings = (n * np.cumsum(shares)[:-1]) % 1
    order = np.argsort(crossings)
    means = np.append(0, np.cumsum(np.diff(values)[order])) / n
    chances = np.diff(crossings[order], prepend=0, append=1)
    return float(chances @ (means - chances @ means) ** 2)


def _finite_correction(drawn: ArrayLike, population: ArrayLike | None) -> Any:
    if population is None:
        return 1.0
    size, n = np.asarray(population), np.asarray(drawn)
    if (n > size).any():
        raise ValueError("Without replacement, the draws cannot outnumber their population.")
    return (size - n) / np.maximum(size - 1, 1)
