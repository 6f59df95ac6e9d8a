"""Priors stated once: SciPy's form goes to `Target`, and the formula serves NumPy and JAX."""

import math
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Protocol

from workbench.problems.formulas import log_normal


class Distribution(Protocol):
    @property
    def support(self) -> tuple[float, float]: ...

    def log_density(self, x: Any, xp: ModuleType) -> Any:
        """The normalised log density, for x inside the support."""

    def to_scipy(self) -> Any: ...


@dataclass(frozen=True)
class Normal:
    """A normal distribution, cut off below `low`."""

    mean: float
    sd: float
    low: float = -math.inf

    @property
    def support(self) -> tuple[float, float]:
        return self.low, math.inf

    def log_density(self, x: Any, xp: ModuleType) -> Any:
        kept = math.erfc((self.low - self.mean) / (self.sd * math.sqrt(2))) / 2
        return log_normal(x, self.mean, self.sd, xp) - math.log(kept)

    def to_scipy(self) -> Any:
        from scipy import stats

        if self.low == -math.inf:
            return stats.norm(self.mean, self.sd)
        return stats.truncnorm((self.low - self.mean) / self.sd, math.inf, self.mean, self.sd)


@dataclass(frozen=True)
class LogNormal:
    """A positive quantity whose logarithm is normal with this mean and sd."""

    mean: float
    sd: float

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, math.inf

    def log_density(self, x: Any, xp: ModuleType) -> Any:
        return log_normal(xp.log(x), self.mean, self.sd, xp) - xp.log(x)

    def to_scipy(self) -> Any:
        from scipy import stats

        return stats.lognorm(self.sd, scale=math.exp(self.mean))
