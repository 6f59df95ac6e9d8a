"""Choose the next search method and its budget, which grows with any signs of further modes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.samplers.automatic.explore.admission import Finder
from workbench.engine.samplers.automatic.explore.audit import AuditChains
from workbench.engine.samplers.automatic.explore.categories import Categories
from workbench.engine.samplers.automatic.explore.climbs import Climbs, ClimbsFromDraws
from workbench.engine.samplers.automatic.explore.curvature import Curvature
from workbench.engine.samplers.automatic.explore.first_climbs import FirstClimbs
from workbench.engine.samplers.automatic.explore.funnels import Funnels
from workbench.engine.samplers.automatic.explore.ladder import Ladder
from workbench.engine.samplers.automatic.explore.mixed_climbers import MixedClimbers
from workbench.engine.samplers.automatic.explore.residuals import ResidualFinder
from workbench.engine.samplers.automatic.explore.symmetries import Symmetries
from workbench.engine.samplers.automatic.explore.tempering import Tempering
from workbench.engine.samplers.automatic.explore.variational import VariationalFinder
from workbench.engine.samplers.automatic.frame import Frame
from workbench.engine.samplers.automatic.tuning import Tuning
from workbench.engine.samplers.plan import Step
from workbench.engine.samplers.search.slopes import Noise

Task = tuple[Finder, float]

_TEMPERING_SHARE = 0.2
_WAVES, _MOST_EFFORTS = 10, 2.5
_LATE, _LATE_SHARE = 0.7, 0.03
_SPARSE_SHARE, _LIVING_DRAWS, _MOST_FOR_ISLANDS = 0.1, 600, 80_000


class Schedule:
    """The finders of one run, and what they have shown of the target."""

    def __init__(
        self,
        plain: Frame,
        noise: Noise,
        tuning: Tuning,
        rng: np.random.Generator,
        report: Callable[[Array], Step],
    ) -> None:
        self._plain, self._tuning, self._dimension = plain, tuning, plain.dimension
        self.noise = noise
        self.climbs = Climbs(plain, noise, rng, report)
        self.climbs.crosses = tuning.uses("crossover")
        self.from_draws = ClimbsFromDraws(self.climbs)
        self.curvature = Curvature(noise, rng, report)
        self.residuals = ResidualFinder(plain, self.climbs.climbers, noise, report)
        self._funnels = Funnels(noise, rng, report)
        self.chains = AuditChains(plain, rng, report)
        self._tempering = Tempering(plain, rng, report, self.climbs.climbers.focus)
        self._variational = VariationalFinder(plain, noise, rng, report)
        self._ladder, self.symmetries = Ladder(), Symmetries(plain, noise, rng)
        self.first = FirstClimbs(plain, self.climbs, self.symmetries, rng)
        self.by_category: list[tuple[Categories, float]] = []
        if isinstance(climbers := self.climbs.climbers, MixedClimbers):
            effort = tuning.rugged_effort(self._dimension)
            self.by_category.append((Categories(plain, climbers, rng), effort))
        self._waiting: list[Task] = []
        self._multimodal = self.rugged = False
        self._finds: list[tuple[int, float]] = []  # the effort spent by then, and the share
        self.restart()

    @property
    def spent(self) -> int:
        return sum(self._plain.archive.costs[finder.name] for finder in self._counted)

    @property
    def settled(self) -> bool:
        """False if the search reached its budget while it was still finding much mass.

        If modes turn up at a steady rate each, 3% found late means that about 1% is left.
        """
        late = sum(share for spent, share in self._finds if spent > _LATE * self.spent)
        return self._wanted() <= self._budget or late < _LATE_SHARE

    def progress(self) -> dict[str, Any]:
        """For a checkpoint: what `restore` needs."""
        climbs = self.climbs
        return {
            "costs": {each.name: self._plain.archive.costs[each.name] for each in self._counted},
            "finds": self._finds,
            "waiting": [finder.name for finder, _ in self._waiting],
            "signs": (self._multimodal, self.rugged, climbs.parabolic),
            "climbs": (climbs.waves, climbs.prior_draws, climbs.zero_draws),
            "climbers": climbs.climbers.progress(),
            "categories": [finder.progress() for finder, _ in self.by_category],
        }

    def restore(self, progress: dict[str, Any]) -> None:
        climbs = self.climbs
        self._finds = list(progress["finds"])
        self._waiting = [task for task in self._waiting if task[0].name in progress["waiting"]]
        self._multimodal, self.rugged, climbs.parabolic = progress["signs"]
        climbs.waves, climbs.prior_draws, climbs.zero_draws = progress["climbs"]
        climbs.climbers.restore(progress["climbers"])
        for (finder, _), own in zip(self.by_category, progress.get("categories", ()), strict=True):
            finder.restore(own)
        self._plain.archive.costs.update(progress["costs"])

    def rescues(self) -> list[Task]:
        """For a first fit that failed: the finders that follow the mass and not the height."""
        many = self._dimension >= self._tuning.variational_dimension
        first: list[Task] = [*[(self._variational, 0.0)] * many, (self._funnels, 0.0)]
        return [*first, (self._tempering, self._tempering_effort)]

    def restart(self) -> None:
        """The fit is new, so the finders that start from it have work again."""
        self._waiting = [(self._funnels, 0.0), (self._ladder, 0.0), self._symmetry_task]

    def note_find(self, finder: Finder, share: float) -> None:
        """Record that a finder found notable mass, which may prolong the search."""
        if finder in self._counted:
            self._finds.append((self.spent, share))
        if not self.rugged and self._symmetry_task not in self._waiting:
            self._waiting.append(self._symmetry_task)

    def next_task(self, modes: int) -> Task | None:
        """The next finder and its effort, or None once the search has done enough."""
        climbers, spent, tuning = self.climbs.climbers, self.spent, self._tuning
        self._multimodal |= modes > 1 or climbers.lonely_ends > 1
        # A model with a phase usually has a frequency too, and so very many peaks.
        phased = self._multimodal and bool(self._plain.periodic.any())
        self.rugged |= climbers.rugged or phased or tuning.search > 1
        for task in self.by_category:
            if task[0].has_work and tuning.uses(task[0].name):
                return task
        if self._waiting and (self._has_sampled_prior or not climbers.lonely_ends):
            return self._waiting.pop(0)
        wanted = min(self._wanted(), self._budget)
        done = wanted < 1.1 * spent and self._has_sampled_prior and not self.climbs.has_candidates
        if done or not tuning.uses(self.climbs.name):
            return None
        tempered = self._plain.archive.costs[self._tempering.name]
        due = tempered < _TEMPERING_SHARE / 2 * spent
        if self.rugged and tuning.uses(self._tempering.name) and due:
            return self._tempering, self._tempering_effort
        least = tuning.least_effort(self._dimension)
        most = max(least, min(spent, wanted / _WAVES if self.rugged else np.inf))
        return self.climbs, float(np.clip(wanted - spent, least / 4, most))

    def details(self) -> dict[str, float]:
        climbs = self.climbs
        details = {"search_evaluations": float(self.spent), "climbs": float(climbs.climbers.count)}
        for finder, _ in self.by_category:
            details |= finder.details()
        details["prior_draws"] = float(climbs.prior_draws)
        if climbs.prior_draws and self._plain.prior.proper.all():
            details["zero_density_share"] = climbs.zero_draws / climbs.prior_draws
            # The share of the prior that n draws all miss with probability 0.05.
            details["smallest_basin"] = 1 - 0.05 ** (1 / climbs.prior_draws)
        return details

    @property
    def _counted(self) -> tuple[Finder, Finder]:
        """The finders whose evaluations are the search's effort."""
        return self.climbs, self._tempering

    @property
    def _has_sampled_prior(self) -> bool:
        return self.climbs.waves > 0

    @property
    def _symmetry_task(self) -> Task:
        return self.symmetries, 40.0 + 8 * self._dimension

    @property
    def _tempering_effort(self) -> float:
        return _TEMPERING_SHARE * self._tuning.rugged_effort(self._dimension)

    @property
    def _budget(self) -> float:
        return _MOST_EFFORTS * self._tuning.rugged_effort(self._dimension)

    def _wanted(self) -> float:
        tuning, dimension, climbs = self._tuning, self._dimension, self.climbs
        efforts = [
            tuning.least_effort(dimension) + climbs.parabolic * tuning.blind_effort(dimension),
            *(tuning.persistence(share) * spent for spent, share in self._finds),
            self.rugged * tuning.rugged_effort(dimension),
            self._multimodal * tuning.multimodal_effort(dimension),
        ]
        for finder, _ in self.by_category:
            each = finder.count * tuning.least_effort(dimension)
            own = self._plain.archive.costs[finder.name]
            efforts.append(min(each, tuning.multimodal_effort(dimension)) - own)
        living = 1 - climbs.zero_draws / max(climbs.prior_draws, 1)
        if living < _SPARSE_SHARE:
            # No gradient crosses zero density, so only prior draws can find disconnected regions.
            efforts.append(
                tuning.search * min(_LIVING_DRAWS / max(living, 1e-9), _MOST_FOR_ISLANDS)
            )
        return max(efforts)
