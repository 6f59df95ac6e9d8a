"""What `maximise` and `profile` return."""

import math
import textwrap
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench._checks import check_range
from workbench._typing import Array
from workbench.engine.optimising.curve import Curve
from workbench.engine.optimising.grid import LEVELS
from workbench.engine.results.optional import require
from workbench.engine.variables import Variable, by_name, describe_point

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Answer:
    of: str
    names: tuple[str, ...]
    variables: tuple[Variable, ...]
    walls: Array
    details: dict[str, float] = field(default_factory=dict)
    n_evaluations: int = 0
    seconds: float = 0.0
    settings: dict[str, Any] = field(default_factory=dict)
    finished: bool = True
    run_faults: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def reliable(self) -> bool:
        """Whether the run finished and no check failed. `warnings` says why not."""
        return self.finished and not self.run_faults

    @property
    def warnings(self) -> list[str]:
        """Messages for the failed checks, followed by notes that do not affect `reliable`."""
        return [*self.run_faults, *self.notes]

    def undefined_faults(self, nan_points: Array) -> list[str]:
        """A fault if NaN lies beside the maximum. Only the driver can tell NaN from -inf."""
        undefined = {point.tobytes() for point in nan_points}
        return [
            f"The function returned NaN just beside the maximum, at "
            f"{describe_point(self.variables, point)}, so the true one may lie beyond. Fix the "
            "function, or return -inf at points that are really impossible."
            for point in self.walls
            if point.tobytes() in undefined
        ][:1]

    def _footer(self) -> list[str]:
        gradients = int(self.details.get("gradient_evaluations", 0))
        cost = f"{self.n_evaluations:,} evaluations" + f" and {gradients:,} gradients" * bool(
            gradients
        )
        return [
            f"Cost: {cost} in {self.seconds:.3g} s",
            f"Verdict: {'reliable' if self.reliable else 'NOT reliable'}",
            *(textwrap.fill(f"- {text}", 100, subsequent_indent="  ") for text in self.warnings),
        ]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Maximum(_Answer):
    """The best fit. `best["a"]` is one parameter's value.

    Attributes
    ----------
    of
        "posterior" or "likelihood".
    point, names
        The point as the function takes it, and the names of its columns. The point is NaN if every
        evaluation had zero density.
    log_likelihood, log_prior
        The function's value, and the log prior density in the user's coordinates.
    extras
        What the function returned beside its value.
    n_evaluations, seconds, settings, finished
        As in a `Result`.
    """

    point: Array
    log_likelihood: float
    log_prior: float
    extras: Any = None

    @property
    def log_posterior(self) -> float:
        """`log_likelihood + log_prior`, which is not divided by the evidence."""
        return self.log_likelihood + self.log_prior

    @property
    def values(self) -> dict[str, Any]:
        """The parameters by name, as `by_name=True` passes them."""
        if np.isnan(self.point).any():
            return {variable.name: math.nan for variable in self.variables}
        named = by_name(self.variables, self.point).items()
        return {name: v.item() if isinstance(v, np.number) else v for name, v in named}

    def __getitem__(self, name: str) -> Any:
        if name in (values := self.values):
            return values[name]
        if name in self.names:
            return float(self.point[self.names.index(name)])
        raise KeyError(f"{name!r} is not one of the parameters, {self.names}.")

    __iter__ = None

    def __repr__(self) -> str:
        owners = [variable for variable in self.variables for _ in variable.columns]
        width = max(map(len, self.names))
        lines = [
            f"  {name:<{width}}  {_shown(variable, value)}"
            for name, variable, value in zip(self.names, owners, self.point, strict=True)
        ]
        heights = (
            f"Log-likelihood: {self.log_likelihood:z.4f}, log posterior: {self.log_posterior:z.4f}"
        )
        return "\n".join([f"Maximum of the {self.of}", *lines, heights, *self._footer()])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Profile(_Answer):
    """At each value of one parameter, the maximum over all the others.

    Attributes
    ----------
    name, values
        The parameter, and its values: an array, or for a category a list of its options.
    delta_chi2
        Twice the drop from the overall maximum, at each value.
    points, log_likelihood, log_prior
        The best point at each value, with one column for each of `names`, and the log-likelihood
        and log prior there.
    best
        The overall `Maximum`.
    depth
        The Δχ² up to which the profile is complete.
    """

    name: str
    values: Any
    delta_chi2: Array
    points: Array
    log_likelihood: Array
    log_prior: Array
    best: Maximum
    depth: float
    _curve: Curve | None
    _limits: tuple[float, float]
    _consecutive: bool

    @property
    def log_posterior(self) -> Array:
        return self.log_likelihood + self.log_prior

    @property
    def point(self) -> Array:
        """The point of the overall maximum."""
        return self.best.point

    def intervals(self, delta_chi2: float = 1.0) -> list[tuple[float, float]]:
        """The intervals (low, high) on which Δχ² ≤ `delta_chi2`: 1 for 68.3%, 3.84 for 95%.

        An interval that reaches a limit of the prior ends there, even if that is infinite. An end
        that an unfinished run did not reach is NaN. For an angle, an end may lie beyond its limits.
        """
        level = self._checked(delta_chi2)
        if self._variable.options is not None:
            raise ValueError(f"{self.name!r} is a category, and has no intervals: use allowed().")
        if (curve := self._curve) is None:
            return [(math.nan, math.nan)]
        inside, crossings = curve.delta_chi2 <= level, curve.crossings(level)
        ends = [self._limits[0]] * int(inside[0])
        for gap, crossing in crossings.items():
            if self._consecutive:
                crossing = math.floor(crossing) if inside[gap] else math.ceil(crossing)
            elif self._variable.discrete:
                crossing = curve.values[gap + int(inside[gap + 1])]
            ends.append(crossing)
        ends += [self._limits[1]] * int(inside[-1])
        return [(float(low), float(high)) for low, high in zip(ends[::2], ends[1::2], strict=True)]

    def interval(self, delta_chi2: float = 1.0) -> tuple[float, float]:
        """The least and the greatest value in `intervals`."""
        pieces = self.intervals(delta_chi2)
        return pieces[0][0], pieces[-1][1]

    def allowed(self, delta_chi2: float = 1.0) -> list[Any]:
        """The entries of `values` at which Δχ² is at most `delta_chi2`."""
        values = self.values if isinstance(self.values, list) else self.values.tolist()
        return [
            values[index] for index in np.flatnonzero(self.delta_chi2 <= self._checked(delta_chi2))
        ]

    def plot(self, *, label: str | None = None) -> "Figure":
        """A Matplotlib figure of Δχ², to edit, `savefig` or `show`. `label` names the axis."""
        require("matplotlib", "plots")
        from workbench.engine.optimising.figure import profile_figure

        if (curve := self._curve) is None:
            raise ValueError("The run stopped before it reached the profile: there is no curve.")
        options, drawn = self._variable.labels, None
        if not self._variable.discrete:
            fine = np.linspace(curve.values[:-1], curve.values[1:], 12).T.ravel()
            drawn = fine, curve(fine)
        levels = [level for level in (*LEVELS, 9.0) if level <= self.depth]
        return profile_figure(
            curve.values,
            curve.delta_chi2,
            drawn,
            {level: [] if options else self.intervals(level) for level in levels},
            label=label or self.name,
            ticks=[options[int(value)] for value in curve.values] if options else None,
            depth=self.depth,
            reliable=self.reliable,
            of=self.of,
        )

    def __repr__(self) -> str:
        variable, best = self._variable, self.best.point[self.names.index(self.name)]
        lines = [f"Profile {self.of} of {self.name}", f"Best: {_shown(variable, best)}"]
        if variable.options is not None and self._curve is not None:
            pairs = zip(self._curve.values, self._curve.delta_chi2, strict=True)
            lines += [f"  {_shown(variable, value)}: Δχ² = {delta:.2f}" for value, delta in pairs]
        for level in LEVELS if variable.options is None else ():
            pieces = self.intervals(level)
            digits = _digits(pieces)
            text = ", and ".join(f"{low:.{digits}g} to {high:.{digits}g}" for low, high in pieces)
            lines.append(f"Δχ² ≤ {level:g}: {text}")
        return "\n".join([*lines, *self._footer()])

    @property
    def _variable(self) -> Variable:
        return next(variable for variable in self.variables if self.name in variable.columns)

    def _checked(self, delta_chi2: float) -> float:
        level = check_range("delta_chi2", delta_chi2, above=True)
        if level > self.depth:
            raise ValueError(
                f"This profile is complete up to Δχ² = {self.depth:g}. For {level:g}, compute it "
                f"with depth={level:g} or more."
            )
        return level


def _shown(variable: Variable, value: float) -> str:
    if variable.options is not None and not math.isnan(value):
        return variable.labels[int(value)]
    return f"{value:.0f}" if variable.discrete else f"{value:.8g}"


def _digits(pieces: list[tuple[float, float]]) -> int:
    """The significant digits needed to give each interval's length to three figures."""
    sized = [(low, high) for low, high in pieces if 0 < high - low < math.inf]
    ratio = max((max(abs(low), abs(high)) / (high - low) for low, high in sized), default=1.0)
    return min(4 + max(int(math.log10(ratio)), 0), 16)
