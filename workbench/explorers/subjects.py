"""What a demo samples: a target, the window on it, and its exact answer where one is known."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from workbench import problems
from workbench._typing import Array
from workbench.engine.coordinates.parsing import finite_box
from workbench.engine.mixture.mixture import as_rows
from workbench.engine.target import Target
from workbench.metrics import BinnedReference
from workbench.plots import shapes
from workbench.problems.challenges import CHALLENGES

FLAT = {name: problems.load(name).title for name in (*problems.LINES, *problems.PLANES)}

# Where the first two parameters would hide what makes a challenge hard.
_TELLING_COLUMNS = {"parabolas_6": [3, 0]}
_EXACT_DRAWS = 200_000
_LINE_BINS, _PLANE_BINS = 56, 20
_OWN_GRID_POINTS, _ROWS_BETWEEN_CHECKS = 100, 200
_PRIOR_TAIL, _MARGIN, _HEADROOM = 0.002, 0.3, 1.35


@dataclass(eq=False)
class Subject:
    """A target as the figures see it.

    Attributes
    ----------
    columns, bounds
        The one or two parameters on show, and their window, if one is known.
    code
        The imports, and lastly the line, that define `target`.
    log_density
        Over `columns`, if those are all the free parameters.
    draw_exact
        Gives exact draws with every column.
    """

    target: Callable[[], Target]
    columns: list[int]
    names: list[str]
    bounds: Array | None
    code: tuple[str, ...]
    log_density: shapes.LogDensity | None = None
    draw_exact: Callable[[], Array] | None = None
    log_evidence: float | None = None
    problem: problems.Problem | None = None
    grid: shapes.DensityGrid | None = None

    @property
    def window(self) -> Array:
        assert self.bounds is not None, "a demo that needs bounds refuses a subject without them"
        return self.bounds

    def survey(self, check: Callable[[], None]) -> None:
        """Tabulate the density, once. A user's function may be slow, so `check` can break in."""
        log_density = self.log_density
        if self.grid is not None or log_density is None or self.bounds is None:
            return

        def in_pieces(x: Array) -> Array:
            values = []
            for piece in np.array_split(x, len(x) // _ROWS_BETWEEN_CHECKS):
                check()
                values.append(log_density(piece))
            return np.concatenate(values)

        if self.problem is None:
            self.grid = shapes.tabulate(in_pieces, self.bounds, _OWN_GRID_POINTS)
        else:
            self.grid = shapes.tabulate(log_density, self.bounds)

    @cached_property
    def outline(self) -> list[Array]:
        """The target's curve or contours, once surveyed."""
        if self.grid is None:
            return []
        flat = len(self.columns) == 1
        return [np.column_stack(self.grid.marginal())] if flat else self.grid.contours()

    @cached_property
    def marginal_view(self) -> Array:
        """Limits that suit the density of the first parameter."""
        assert self.grid is not None
        return np.array([self.window[0], [0, _HEADROOM * self.grid.marginal()[1].max()]])

    @property
    def view(self) -> Array:
        return self.window if len(self.columns) == 2 else self.marginal_view

    @cached_property
    def exact(self) -> Array | None:
        """Exact draws of the columns on show."""
        return None if self.draw_exact is None else self.draw_exact()[:, self.columns]

    @cached_property
    def reference(self) -> BinnedReference | None:
        if self.exact is None or self.bounds is None:
            return None
        bins = _LINE_BINS if len(self.columns) == 1 else _PLANE_BINS
        return BinnedReference(self.exact, self.bounds, bins=bins)


@cache
def built_in(name: str) -> Subject:
    """One of the paper's problems or of the challenges. All visitors share it."""
    if name in CHALLENGES:
        return _challenge(name)
    problem = problems.load(name)
    columns = list(range(min(problem.dimension, 2)))
    return Subject(
        problem.target,
        columns,
        list(problem.names[:2]),
        finite_box(problem.plot_bounds)[columns],
        ("from workbench import problems", f'target = problems.load("{name}").target()'),
        problem.log_density if problem.dimension <= 2 else None,
        problem.draw and (lambda: problem.exact_draws(_EXACT_DRAWS, seed=0)),
        problem.log_evidence,
        problem,
    )


def _challenge(name: str) -> Subject:
    challenge = CHALLENGES[name]()
    exact = challenge.draw(_EXACT_DRAWS // 4, np.random.default_rng(0))
    columns = _TELLING_COLUMNS.get(name, [0, 1])
    low, high = np.quantile(exact[:, columns], [0.005, 0.995], axis=0)
    bounds = np.column_stack([low - _MARGIN * (high - low), high + _MARGIN * (high - low)])
    code = (
        "from workbench.problems.challenges import CHALLENGES",
        f'target = CHALLENGES["{name}"]().target()',
    )
    names = [challenge.target().names[column] for column in columns]
    return Subject(
        challenge.target, columns, names, bounds, code, None, lambda: exact, challenge.log_evidence
    )


def own(target: Any, bounds: Any, exact_draws: Any, *, surveyed: bool) -> Subject:
    """The user's target. One that is `surveyed` is drawn whole, and so needs a window."""
    if not isinstance(target, Target):
        raise TypeError(
            f"target must be a Target, not {type(target).__name__}. Wrap the function: "
            "wb.Target(fn, bounds=...). A built-in target is chosen with problem=."
        )
    free = np.flatnonzero(target.prior.free).tolist()
    if surveyed and len(free) > 2:
        raise ValueError(
            f"This explorer draws one or two free parameters, but the target has {len(free)}. "
            "Fix the others in the prior, or use AutomaticExplorer."
        )
    columns = free[:2]
    names = [target.names[column] for column in columns]
    window = (
        finite_box(bounds) if bounds is not None else _window(target, columns) if surveyed else None
    )
    if window is not None and len(window) != len(columns):
        raise ValueError(f"bounds has {len(window)} pairs, but the figure shows {names}.")
    exact = None if exact_draws is None else as_rows("exact_draws", exact_draws)
    if exact is not None and exact.shape[1] != len(target.names):
        raise ValueError(f"exact_draws has {exact.shape[1]} columns, not {target.names}.")

    def log_density(x: Array) -> Array:
        return target.log_density(target.prior.plain_coordinates.to_user(x))

    return Subject(
        lambda: target,
        columns,
        names,
        window,
        ("# target is the wb.Target that you gave the explorer",),
        log_density if surveyed else None,
        None if exact is None else lambda: exact,
    )


def _window(target: Target, columns: list[int]) -> Array:
    """The support where it is finite, and else nearly all of the prior."""
    prior = target.prior
    limits = np.column_stack([prior.low, prior.high])[columns]
    if np.isfinite(limits).all():
        return limits
    if prior.flat:
        raise ValueError(
            "The target is unbounded and has no prior, so say which part to show: "
            "bounds=[(low, high), ...]."
        )
    rng = np.random.default_rng(0)
    z = prior.spread(rng.standard_normal((20_000, target.dimension)), rng)
    x = prior.coordinates.to_user(z)[:, columns]
    likely = np.quantile(x, [_PRIOR_TAIL, 1 - _PRIOR_TAIL], axis=0).T
    return np.where(np.isfinite(limits), limits, likely)
