"""Search each category by itself, since the other parameters may mean something else in each.

If all prior draws were ranked together, those in a category with a narrow peak would all rank below
those in a category with a broad one.
"""

import itertools
import math

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.sobol import sobol_normals
from workbench.engine.samplers.automatic.explore.mixed_climbers import MixedClimbers
from workbench.engine.samplers.automatic.frame import Frame, SearchFrame
from workbench.engine.samplers.automatic.measured_fit import MeasuredFit
from workbench.engine.samplers.plan import Plan
from workbench.engine.samplers.search.peaks import Peak
from workbench.engine.samplers.search.trial_points import FIRST_TRIALS, promising

# The evaluations that may go into one search of every combination of values.
_AFFORDABLE = 150_000
_TRIALS_TO_RULE_OUT = 1000
_LONELY_SHARE = 0.1
_TRIALS_IN_ALL, _LEAST_TRIALS, _FIRST_CLIMBS, _MOST_CLIMBS = 4096, 32, 3, 48


class Categories:
    """A category is searched, with twice the effort each time, until its climbs agree."""

    name = "categories"

    def __init__(self, plain: Frame, climbers: MixedClimbers, rng: np.random.Generator) -> None:
        self._frame = SearchFrame(plain.target, plain.archive)
        self._climbers, self._rng = climbers, rng
        self._cells = climbers.cells
        self._searched: set[bytes] = set()
        cost = _LEAST_TRIALS + (_FIRST_CLIMBS + 1) * (self._cells.continuous.sum() + 4) ** 2
        self._most = max(int(_AFFORDABLE // cost), 32)

    def search(self, known: MeasuredFit | None, effort: float) -> Plan[list[Peak]]:
        waiting = self._unsearched()
        self._searched.update(each.tobytes() for each in waiting)
        trials = int(np.clip(_TRIALS_IN_ALL / max(len(waiting), 1), _LEAST_TRIALS, FIRST_TRIALS))
        costs, climbs, peaks = self._frame.archive.costs, _FIRST_CLIMBS, []
        limit, drawn = costs.total() + effort, 0
        while waiting and costs.total() < limit:
            starts, heights, held = yield from self._starts(waiting, trials, climbs)
            peaks += yield from self._climbers.climb_from(starts, heights, None, held)
            drawn += trials
            waiting = [each for each in waiting if not self._is_settled(each, drawn)]
            trials, climbs = 2 * trials, min(2 * climbs, _MOST_CLIMBS)
        return peaks

    @property
    def count(self) -> int:
        """The number of separate searches that the categories are worth."""
        if self._combinations <= self._most:
            return self._combinations
        return max(map(len, self._ranks))

    def details(self) -> dict[str, float]:
        """How many combinations of values there are, and how many had a search of their own."""
        whole = sum(
            np.isfinite(np.frombuffer(key)).sum() >= self._axes_listed for key in self._searched
        )
        return {"categories": float(self._combinations), "categories_searched": float(whole)}

    @property
    def _axes_listed(self) -> int:
        return sum(len(ranks) > 1 for ranks in self._ranks)

    @property
    def _combinations(self) -> int:
        return math.prod(max(len(ranks), 1) for ranks in self._ranks)

    def labels(self, x: Array) -> Array:
        """A number for the category of each of the user's points."""
        cells, prior = self._cells, self._frame.prior
        axes = cells.axes[[len(ranks) > 1 for ranks in self._ranks]]
        columns = [prior.names.index(prior.inner_names[axis]) for axis in axes]
        return np.unique(x[:, columns], axis=0, return_inverse=True)[1].ravel()

    def progress(self) -> tuple[list[bool], bool]:
        """For a checkpoint: what `restore` needs."""
        return self._climbers.separate.tolist(), self.has_work

    def restore(self, progress: tuple[list[bool], bool]) -> None:
        self._climbers.separate[:], has_work = progress
        self._searched = set() if has_work else {each.tobytes() for each in self._listed()}

    @property
    def has_work(self) -> bool:
        return bool(self._unsearched())

    @property
    def _ranks(self) -> list[Array]:
        return self._cells.categories(self._climbers.separate)

    def _unsearched(self) -> list[Array]:
        return [each for each in self._listed() if each.tobytes() not in self._searched]

    def _listed(self) -> list[Array]:
        """Each category as ranks, with NaN for the parameters that it leaves free."""
        options = [list(ranks) if len(ranks) > 1 else [np.nan] for ranks in self._ranks]
        if self._combinations <= self._most or self._axes_listed == 1:
            rows = np.array(list(itertools.product(*options)), float)
        else:
            alone = np.eye(len(options), dtype=bool)
            rows = np.array(
                [
                    np.where(mask, r, np.nan)
                    for mask, ranks in zip(alone, options, strict=True)
                    for r in ranks
                ]
            )
            rows = np.concatenate([rows, self._beside_notable_peaks(rows)])
        return [row for row in rows if np.isfinite(row).any()]

    def _beside_notable_peaks(self, singles: Array) -> Array:
        """The peaks' categories with one value changed, highest peak first, within the budget."""
        peaks, notable = self._climbers.peaks, np.array(self._climbers.notable(), int)
        room, found = self._most + len(singles) - len(self._searched), dict[bytes, Array]()
        if room <= 0 or not len(notable):
            return singles[:0]
        listed = np.isfinite(singles).any(0)
        for ranks in self._cells.ranks(
            peaks.positions[notable[np.argsort(-peaks.heights[notable])]]
        ):
            rows = np.where(np.isfinite(singles), singles, np.where(listed, ranks, np.nan))
            found |= {row.tobytes(): row for row in rows if row.tobytes() not in self._searched}
        return np.reshape(list(found.values())[:room], (-1, singles.shape[1]))

    def _starts(
        self, categories: list[Array], trials: int, climbs: int
    ) -> Plan[tuple[Array, Array, Array]]:
        """The best trial points of each category, and the best peak moved into it."""
        frame, cells, peaks = self._frame, self._cells, self._climbers.peaks
        best = peaks.positions[np.argsort(-peaks.heights)[:1]]
        groups = []
        for ranks in categories:
            z = frame.prior.spread(sobol_normals(trials, frame.dimension, self._rng), self._rng)
            v = np.vstack([best, frame.straightening.from_user(z)])
            v = cells.placed(v, np.where(np.isnan(ranks), cells.ranks(v), ranks))
            groups.append(v)
        v = np.concatenate(groups)
        heights = np.full(len(v), -np.inf)
        possible = np.isfinite(v).all(1)
        distinct, copies = np.unique(v[possible], axis=0, return_inverse=True)
        heights[possible] = (yield from frame.evaluate(distinct)).log_density[copies.ravel()]
        rows, held = [], []
        for ranks, own in zip(categories, np.split(np.arange(len(v)), len(groups)), strict=True):
            moved, drawn = own[: len(best)], own[len(best) :]
            chosen = drawn[promising(v[drawn], heights[drawn], climbs, frame.prior.scale)]
            chosen = np.append(moved[heights[moved] > -np.inf], chosen)
            rows += chosen.tolist()
            held += [np.isfinite(ranks)] * len(chosen)
        return v[rows], heights[rows], np.reshape(held, (len(rows), len(cells.axes)))

    def _is_settled(self, ranks: Array, trials: int) -> bool:
        """Whether a category is done: few peaks were reached only once, or it has no density."""
        peaks = self._climbers.peaks
        own = ((self._cells.ranks(peaks.positions) == ranks) | np.isnan(ranks)).all(1)
        hits = np.array([peak.hits for peak in peaks], int)[own]
        if not len(hits):
            return trials >= _TRIALS_TO_RULE_OUT
        return bool((hits == 1).sum() <= _LONELY_SHARE * hits.sum())
