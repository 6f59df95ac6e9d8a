"""Adaptive importance sampling: draw from the fit, and refit it on the draws."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.logspace import log, log_sum
from workbench.engine.results.diagnostics import clip_largest, effective_size
from workbench.engine.samplers.automatic.balance import BalanceHeuristic
from workbench.engine.samplers.automatic.fitting import refit
from workbench.engine.samplers.automatic.fitting.alternative_fits import AlternativeFits
from workbench.engine.samplers.automatic.fitting.fit import Fit
from workbench.engine.samplers.automatic.frame import Frame
from workbench.engine.samplers.automatic.measured_fit import MeasuredFit
from workbench.engine.samplers.automatic.memos import round_memo
from workbench.engine.samplers.automatic.proposal import Proposal
from workbench.engine.samplers.automatic.symmetry import Symmetry
from workbench.engine.samplers.automatic.tuning import Tuning
from workbench.engine.samplers.plan import Plan
from workbench.engine.samplers.search.peaks import Peak
from workbench.engine.samplers.surface import Evaluated

_WORTH_AN_ALTERNATIVE = 0.06
_FAIR_EFFICIENCY, _LITTLE_TO_GAIN = 0.45, 0.75
_CONTEST_ORDER, _CONTEST_ESS = 0.5, 200
_LEAST_GROWTH, _LARGEST_CONTEST = 0.2, 12_000
_COSTLY_DIMENSION, _GOOD_EFFICIENCY = 50, 0.3
_LARGEST_TOLERANCE, _EXPLORING_EFFICIENCY = 6.0, 0.25


class Adaptation:
    """A fit, and the draws that it is trained on.

    From time to time an alternative fit is built from scratch. The two share a small
    round, and the one that does better on those held-out draws is kept.

    Attributes
    ----------
    fit, group, image
        The fit, the symmetries under which it is invariant, and the one image that is fitted.
    count
        The number of rounds that have been drawn from the fit.
    troubled
        Whether a check has just failed. Rounds then grow slowly, and an alternative is built
        whenever one is due.
    rugged
        Whether the target has many modes, so that a poor fit should explore.
    """

    def __init__(
        self,
        frame: Frame,
        fit: Fit,
        tuning: Tuning,
        rng: np.random.Generator,
        group: Sequence[Symmetry] = (),
    ) -> None:
        self.frame, self.group, self._tuning, self._rng = frame, group, tuning, rng
        self._keep(fit)
        self.balance = BalanceHeuristic.empty(frame)
        self.divergence, self.count = np.inf, 0
        self.troubled = self.rugged = False
        self._alternative: Fit | None = None
        self._alternative_ess, self._alternative_round, self._alternatives_beaten = 0.0, 0, 0

    @property
    def efficiency(self) -> float:
        return self.balance.efficiency

    @property
    def has_alternative(self) -> bool:
        return self._alternative is not None

    @property
    def least_size(self) -> int:
        """The smallest round that can improve the fit."""
        dimension = self.frame.dimension
        per_component = refit.parameters_per_component(dimension)
        count = len(self.image)
        return 200 + 20 * dimension + 4 * count + min(per_component * min(count, 20) // 2, 6000)

    @property
    def drawn(self) -> int:
        return sum(len(each.draws) for each in self.balance.rounds if each.of_the_fit)

    def next_size(self) -> int:
        """Rounds grow with what has been drawn, and faster once there is little left to learn."""
        wary = self.troubled and not self._past_refitting
        growth = _LEAST_GROWTH + (0.0 if wary else self.efficiency)
        return int(max(self.least_size, growth * self.drawn))

    def coverage(self) -> MeasuredFit:
        ratio = self._tuning.uncovered_ratio / max(self.efficiency, 1e-9)
        tolerance = min(np.log(ratio), _LARGEST_TOLERANCE)
        return MeasuredFit(self.balance, self.fit, tolerance, self.group)

    def draw(self, n: int) -> Plan["OpenRound"]:
        """The points of the next round, not yet evaluated."""
        exploring = self.rugged and self.efficiency < _EXPLORING_EFFICIENCY
        (proposal,), points = yield from self._begin_round([self.image], exploring, n)
        return OpenRound(self, proposal, points)

    def play(self, size: int = 0) -> Plan[None]:
        """Draw and evaluate a small round, shared with the alternative fit if there is one."""
        if self._alternative is None:
            yield from (yield from self.draw(max(size, self.least_size))).evaluate()
            return
        alternative, self._alternative = self._alternative, None
        wanted = min(_CONTEST_ESS / max(self.efficiency, 1e-9), 0.15 * self.drawn, _LARGEST_CONTEST)
        size = int(max(self.least_size, wanted)) // 2
        proposals, points = yield from self._begin_round([self.image, alternative], False, size)
        draws = yield from self.frame.evaluate(points, divisible=True)
        self.weigh(proposals, draws)
        if len(draws) > 1 and self._alternative_wins():
            self._keep(alternative)
            self._alternatives_beaten = 0

    def draw_in_turn(
        self, images: list[Fit], exploring: bool, size: int, rng: np.random.Generator
    ) -> tuple[list[Proposal], Array]:
        """A proposal for each fit, and `size` draws from each, interleaved."""
        fits = [self.fit if each is self.image else each.symmetrised(self.group) for each in images]
        proposals = [Proposal(self.frame, fit, exploring) for fit in fits]
        points = np.stack([proposal.draw(size, rng) for proposal in proposals], axis=1)
        return proposals, points.reshape(-1, self.frame.dimension)

    def weigh(self, proposals: list[Proposal], draws: Evaluated) -> None:
        """Add the evaluated draws of `draw_in_turn`, which may be only the first ones."""
        for index, proposal in enumerate(proposals[: len(draws)]):
            own = draws.take(slice(index, None, len(proposals)))
            self.balance = self.balance.plus(proposal, own)

    def add(self, peaks: list[Peak], share: float) -> None:
        """More components, given in z, at this share of the weight."""
        self._keep(self.image.joined(self.frame.gaussians_on(peaks), share))
        self._alternative, self._alternative_ess = None, 0.0

    def refit(self, alternative: bool = True) -> None:
        """Improve the fit. After a numerical failure the old fit is kept, and checked as usual."""
        if self.balance.has_density:
            with suppress(np.linalg.LinAlgError, FloatingPointError):
                self._refit(alternative)

    @property
    def _past_refitting(self) -> bool:
        """Whether the fit is good and in many dimensions, so draws gain more than a new fit."""
        return self.frame.dimension > _COSTLY_DIMENSION and self.efficiency > _GOOD_EFFICIENCY

    def _begin_round(
        self, images: list[Fit], exploring: bool, size: int
    ) -> Plan[tuple[list[Proposal], Array]]:
        yield round_memo(images, exploring, size, not self.count, self._rng)
        self.count += 1
        return self.draw_in_turn(images, exploring, size, self._rng)

    def _keep(self, image: Fit) -> None:
        self.image, self.fit = image, image.symmetrised(self.group)

    def _refit(self, alternative: bool) -> None:
        training = refit.training_set(self.balance, self.fit, self._rng)
        growths = 0 if self._past_refitting else 1
        if self.group:
            training = refit.folded(training, self.image, self.group)
        image, self.divergence = refit.refitted(self.image, training, growths)
        self._keep(image)
        ess = effective_size(self.balance.log_target - self.balance.log_source)
        if alternative and self._wants_an_alternative(ess):
            self._alternative_ess, self._alternative_round = ess, self.count
            alternatives = AlternativeFits(
                self.image, training, self.frame, self._tuning, self._rng
            )
            self._alternative = alternatives.best(self.divergence, thorough=self.count > 3)
            self._alternatives_beaten += 1

    def _wants_an_alternative(self, ess: float) -> bool:
        """One is due once the ESS doubles, or later if a fair fit keeps winning."""
        if self.count < 2 or self._past_refitting or self.frame.periods.any():
            return False
        efficiency, beaten = 0.0 if self.troubled else self.efficiency, self._alternatives_beaten
        if efficiency > 0.6 and self.divergence < _WORTH_AN_ALTERNATIVE:
            return False
        if efficiency > _LITTLE_TO_GAIN and self.count > 3:
            return False
        growth = 2 ** (1 + min(beaten, 2) * (efficiency > _FAIR_EFFICIENCY))
        return (
            ess > growth * self._alternative_ess
            or self.count >= self._alternative_round + 3 + beaten
        )

    def _alternative_wins(self) -> bool:
        balance, log_target = self.balance, self.balance.log_target
        fresh = balance.columns.origins >= len(balance.rounds) - 2
        log_ratios = (log_target - balance.log_source)[fresh]
        if not (log_ratios > -np.inf).any():
            return False
        old_efficiency, new_efficiency = balance.efficiencies[-2:]
        # Earlier points can show a hole in either fit that the fresh ones happened to miss.
        if old_efficiency > 10 * new_efficiency + 0.05:
            return False
        if new_efficiency > 3 * old_efficiency + 0.2:
            return True
        # A Rényi divergence between orders 1 and 2: more sensitive to missed mass than KL, and
        # less noisy than the variance of the weights.
        log_excess = log_target[fresh] - balance.log_proposals[-2:, fresh]
        old_cost, new_cost = log_sum(log(clip_largest(log_ratios, 3)) + _CONTEST_ORDER * log_excess)
        return bool(new_cost < old_cost)


class OpenRound:
    """Points that were drawn at once and may be evaluated in parts.

    So the requested ESS decides only where a run stops, and a longer run repeats a shorter one.
    """

    def __init__(self, adaptation: Adaptation, proposal: Proposal, points: Array) -> None:
        self._adaptation, self._proposal, self._points = adaptation, proposal, points
        self.before = adaptation.balance
        self._parts: list[Evaluated] = []

    @property
    def begun(self) -> bool:
        return bool(self._parts)

    @property
    def waiting(self) -> int:
        return len(self._points)

    def evaluate(self, n: int | None = None) -> Plan[None]:
        """n more of the points, or as many as the budget allows."""
        self.add((yield from self._adaptation.frame.evaluate(self._points[:n], divisible=True)))

    def add(self, part: Evaluated) -> None:
        """Record the next points of the round, with their values."""
        if len(part):
            self._points = self._points[len(part) :]
            self._parts.append(part)
            self._adaptation.balance = self.before.plus(self._proposal, Evaluated.join(self._parts))
