"""A changed prior as plain values, from which it is both built and printed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from workbench._typing import Array
from workbench.engine.coordinates import Choice
from workbench.engine.coordinates.quantiles import support


@dataclass(frozen=True)
class SciPyPrior:
    """A distribution of scipy.stats, which is truncated to `cut` if that is given."""

    name: str
    parameters: dict[str, float]
    cut: tuple[float, float] | None = None

    def build(self) -> Any:
        if self.cut is None:
            return self._frozen()
        shapes, ends, loc, scale = self._parts()
        standard = stats.make_distribution(getattr(stats, self.name))(**shapes)
        with np.errstate(divide="ignore"):
            return stats.truncate(standard, *ends) * scale + loc

    def code(self) -> str:
        if self.cut is None:
            return f"stats.{self.name}({_keywords(self.parameters)})"
        shapes, ends, loc, scale = self._parts()
        standard = f"stats.make_distribution(stats.{self.name})({_keywords(shapes)})"
        cut = f"stats.truncate({standard}, {', '.join(map(_number, ends))})"
        return f"{cut} * {_number(scale)} + {_number(loc)}"

    def __str__(self) -> str:
        given = self.parameters
        if self.name == "uniform":
            return f"uniform on {interval_text(given['loc'], given['loc'] + given['scale'])}"
        name, cut = self.name, self.cut
        if name == "truncnorm":
            name, cut, given = "norm", self.limits, {key: given[key] for key in ("loc", "scale")}
        scale = given.get("scale", np.inf)
        listed = ", ".join(
            f"{key}={_resolved(value, scale if key == 'loc' else np.inf)}"
            for key, value in given.items()
        )
        return f"{name}({listed})" + (f" on {interval_text(*cut, scale)}" if cut else "")

    @property
    def limits(self) -> tuple[float, float]:
        return self.cut or support(self._frozen())

    @np.errstate(all="ignore")
    def log_density(self, x: Array) -> Array:
        frozen, (low, high) = self._frozen(), self.limits
        if isinstance(frozen.dist, stats.rv_discrete):
            values, rows = np.unique(x, return_inverse=True)
            return frozen.logpmf(values)[rows]
        mass = 1.0
        if self.cut is not None:
            upper = frozen.cdf(low) > 0.5
            mass = np.ptp(frozen.sf(self.cut) if upper else frozen.cdf(self.cut))
        return np.where((x > low) & (x < high), frozen.logpdf(x) - np.log(mass), -np.inf)

    def _frozen(self) -> Any:
        return getattr(stats, self.name)(**self.parameters)

    def _parts(self) -> tuple[dict[str, float], list[float], float, float]:
        """The shapes, the cut of the standard distribution, its shift and its scale."""
        shapes = dict(self.parameters)
        loc, scale = shapes.pop("loc", 0.0), shapes.pop("scale", 1.0)
        return shapes, [(end - loc) / scale for end in self.limits], loc, scale


@dataclass(frozen=True)
class ProbabilityTable:
    """A probability for each of some whole numbers, or with `labels` for a category's options."""

    values: tuple[int, ...]
    probabilities: tuple[float, ...]
    labels: tuple[str, ...] | None = None

    def build(self) -> Any:
        if self.labels is not None:
            return Choice(self.labels, self.probabilities)
        return stats.rv_discrete(values=(self.values, self.probabilities))()

    def code(self) -> str:
        if self.labels is not None:
            return f"wb.Choice({list(self.labels)!r}, {list(self.probabilities)!r})"
        return f"stats.rv_discrete(values=({list(self.values)}, {list(self.probabilities)}))()"

    def __str__(self) -> str:
        pairs = zip(self.labels or self.values, self.probabilities, strict=True)
        return ", ".join(f"{value} {probability:.3g}" for value, probability in pairs)

    @property
    def limits(self) -> tuple[float, float]:
        return self.values[0] - 0.5, self.values[-1] + 0.5

    def log_density(self, x: Array) -> Array:
        rows = np.searchsorted(self.values, x).clip(max=len(self.values) - 1)
        with np.errstate(divide="ignore"):
            logs = np.log(self.probabilities)
        return np.where(np.array(self.values)[rows] == x, logs[rows], -np.inf)


Distribution = SciPyPrior | ProbabilityTable


def interval_text(low: float, high: float, scale: float = np.inf) -> str:
    width = min(high - low, scale)
    return f"[{_resolved(low, width)}, {_resolved(high, width)}]"


def _resolved(value: float, width: float) -> str:
    """Six digits, or enough for a thousandth of `width`, as a date in seconds needs."""
    ratio = abs(value) / width if np.isfinite(value) else 1.0
    return f"{value:.{int(np.clip(np.log10(max(ratio, 1.0)) + 5, 6, 15))}g}"


def _keywords(values: dict[str, float]) -> str:
    return ", ".join(f"{key}={_number(value)}" for key, value in values.items())


def _number(value: float) -> str:
    return repr(float(value)).replace("inf", "np.inf")
