"""What the stages of an automatic run share, and the steps that they have in common."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from workbench._typing import Array
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.samplers.assembly import spare_seed
from workbench.engine.samplers.automatic import extension, limits, memos
from workbench.engine.samplers.automatic.explore.admission import Finder, admit
from workbench.engine.samplers.automatic.explore.climbers import LOG_WORTH_KEEPING
from workbench.engine.samplers.automatic.explore.refinement import refined
from workbench.engine.samplers.automatic.explore.schedule import Schedule
from workbench.engine.samplers.automatic.fitting.adaptation import Adaptation
from workbench.engine.samplers.automatic.fitting.fit import Fit
from workbench.engine.samplers.automatic.frame import Frame
from workbench.engine.samplers.automatic.pooling import Pool
from workbench.engine.samplers.automatic.snapshot import Snapshot
from workbench.engine.samplers.automatic.symmetry import Symmetry
from workbench.engine.samplers.automatic.tuning import Tuning
from workbench.engine.samplers.plan import Announcement, Memo, Plan, Step
from workbench.engine.samplers.search.peaks import Peak
from workbench.engine.samplers.search.trial_points import prior_gaussian
from workbench.engine.target import Target

_ESS_TO_COMPARE, _CLEARLY_HIGHER = 100, 3.0


class Run:
    """The state of one automatic run. `start.py` sets it up, and `loop.py` takes it to the end.

    Attributes
    ----------
    state
        All that a result is built from.
    many_modes
        Whether the fit has moved to the frame for a rugged target.
    hard
        Whether the target has shown itself rugged, or has failed an audit.
    audited_at
        The number of draws from this fit when it was last audited.
    noise_checked
        Whether the test for noise has been repeated across the current posterior.
    surrogate
        Whether the run may end on a surrogate.
    start_checksum
        Tells whether a checkpoint was made with the same `start`.
    """

    NOTED = ("many_modes", "hard", "audited_at", "first_fit_made", "noise_checked")

    adaptation: Adaptation
    schedule: Schedule

    def __init__(
        self,
        target: Target,
        ess: int,
        tuning: Tuning,
        rng: np.random.Generator,
        surrogate: bool = False,
    ) -> None:
        self.target, self.ess, self.tuning, self.rng = target, ess, tuning, rng
        self.plain = Frame.plain(target)
        self.archive = self.plain.archive
        self.state = Snapshot(self.plain, Fit.of(prior_gaussian(self.plain)), spare_seed(rng))
        self.many_modes = self.hard = self.first_fit_made = self.noise_checked = False
        self.surrogate, self.started_cold, self.start_checksum = surrogate, False, 0
        self.audited_at, self._light_finds = 0, 0.0

    def update(self, **changes: Any) -> None:
        self.state = replace(self.state, **changes)

    def memo(self, drawing: bool = False) -> Memo:
        """The state that `takeover` restores. `drawing` says that a full round comes next."""

        def content() -> dict[str, Any]:
            adaptation = self.adaptation
            return self.search_progress() | {
                "drawing": drawing,
                "frame": memos.plain_frame(adaptation.frame, adaptation.group),
                "image": memos.plain_fit(adaptation.image),
                "troubled": adaptation.troubled,
            }

        return Memo(memos.PROGRESS, content)

    def search_progress(self) -> dict[str, Any]:
        kept = ("escaped", "search_settled", "faults", "notes", "records", "details")
        return {
            "start": self.start_checksum,
            "extends": self.state.earlier is not None,
            "search": self.tuning.search,
            "noise": (self.schedule.noise.relative, self.schedule.noise.absolute),
            "run": {name: getattr(self, name) for name in self.NOTED},
            "state": {name: getattr(self.state, name) for name in kept},
            "schedule": self.schedule.progress(),
        }

    def use_peaks(self) -> Peak:
        """Start the fit from the peaks of the climbs. Returns the heaviest."""
        # The best point stands in for a peak where a noisy function lost every climb.
        peaks = self.schedule.climbs.climbers.heavy_peaks(LOG_WORTH_KEEPING) or self._best_point()
        frame = self.plain.suited_to(peaks)
        self.start_fit(frame, frame.gaussians_on(peaks))
        return peaks[0]

    def note_noise(self, sd: float) -> None:
        if sd > self.schedule.noise.absolute and not self.state.faults:
            faults, notes = limits.noise_messages(sd)
            self.update(faults=tuple(faults), notes=tuple(notes), earlier=None)

    def announce(self, points: Array) -> Plan[None]:
        """Announce points for early evaluation, unless the run may end on its surrogate."""
        if not self.surrogate:
            yield Announcement(points)

    def start_fit(self, frame: Frame, gaussians: Gaussians, group: Sequence[Symmetry] = ()) -> None:
        self.adaptation = Adaptation(frame, Fit.of(gaussians), self.tuning, self.rng, group)
        self.adaptation.rugged, self.audited_at = self.many_modes, 0

    def fit_roughly(self, rounds: int) -> Plan[None]:
        for _ in range(rounds):
            if self.state.pool is not None and self.state.pool.ess > self.tuning.rough_ess:
                return
            yield from self.small_round()

    def small_round(self, alternative: bool = True) -> Plan[None]:
        with self.archive.spending_on("draws"):
            yield from self.adaptation.play(self.least_round())
        yield self.record("fitting", Pool.of(self.adaptation.balance))
        self.adaptation.refit(alternative)
        if hasattr(self, "schedule"):
            yield self.memo()

    def least_round(self) -> int:
        """The least size of a round: with many modes, enough for some effective draws."""
        adaptation, tuning = self.adaptation, self.tuning
        if not (self.many_modes and adaptation.count):
            return 0
        wanted = tuning.rugged_round_ess / max(adaptation.efficiency, 1e-9)
        return int(min(wanted, tuning.rugged_round_size + adaptation.drawn / 10))

    def find(self, finder: Finder, effort: float) -> Plan[float]:
        """Run a finder, and fit what it finds. Returns the share of the mass, if it is notable."""
        adaptation, tuning = self.adaptation, self.tuning
        if not (tuning.uses(finder.name) and adaptation.balance.has_density):
            return 0.0
        known = adaptation.coverage()
        with self.archive.spending_on(finder.name):
            if not (candidates := (yield from finder.search(known, effort))):
                return 0.0
            found = yield from admit(candidates, known, tuning.admitted_share, self.rng)
            if found.peaks and self.many_modes and tuning.uses("refinement"):
                found = yield from refined(found, known, tuning, self.rng)
        adaptation.balance = found.balance
        if not found.peaks:
            return 0.0
        if found.log_gain > tuning.log_dominant:
            frame = adaptation.frame if self.many_modes else self.plain.suited_to(found.peaks)
            self.start_fit(frame, frame.gaussians_on(found.peaks), adaptation.group)
            self.schedule.restart()
        else:
            adaptation.add(found.peaks, min(max(found.share, 0.01), 0.99))
        self._light_finds += found.share
        # A small find may be the edge of a larger region, which only draws from it can show.
        if self._light_finds < tuning.notable_share / (1 if self.many_modes else 10):
            return 0.0
        admitted, self._light_finds = self._light_finds, 0.0
        yield from self.small_round()
        yield from self.fit_roughly(rounds=1 if self.many_modes else 3)
        # Part of a gain in the evidence is the noise of two rough estimates.
        gain = (self.adaptation.balance.robust_log_evidence - known.log_evidence) / 3
        if not (share := min(max(admitted, gain), 1.0)) > tuning.notable_share:
            return 0.0
        self.update(earlier=None, search_settled=None, approximation=None)
        self.schedule.note_find(finder, share)
        self.audited_at, self.noise_checked = 0, False
        return share

    def still_needed(self, pool: Pool) -> int:
        """Roughly how many more draws reach the ESS."""
        earlier, tuning = self.state.earlier, self.tuning
        wanted = self.ess if earlier is None else 1.002 * self.ess - (earlier.ess or 0.0)
        wanted = max(wanted, tuning.least_ess_if_hard if self.hard else tuning.least_ess)
        if pool.ess >= wanted:
            return 0
        efficiency = max(self.adaptation.efficiency, pool.ess / len(pool.log_weights), 1e-4)
        return int(((1 + tuning.final_margin) * wanted - pool.ess) / efficiency) + 1

    def record(self, stage: str, pool: Pool) -> Step:
        adaptation, earlier = self.adaptation, self.state.earlier
        row = {"components": len(adaptation.fit), "efficiency": adaptation.efficiency}
        if pool.ess:
            error = pool.importance.log_evidence_error
            row |= {"ess": pool.ess, "log_evidence": pool.log_evidence, "log_evidence_error": error}
            comparable = pool.ess > _ESS_TO_COMPARE
            if earlier and comparable and extension.disagree(earlier, pool.log_evidence, error):
                earlier = None
        records = (*self.state.records, row)
        self.update(
            frame=adaptation.frame, fit=adaptation.fit, pool=pool, earlier=earlier, records=records
        )
        return replace(self.step(stage), record=row | {"evaluations_left": self.still_needed(pool)})

    def report(self, z: Array) -> Step:
        positions = self.target.coordinates.to_user(z)
        return replace(self.step("searching for modes"), positions=positions)

    def step(self, stage: str) -> Step:
        state = self.state
        if not self.first_fit_made and state.needs_gaussians:
            state = replace(state, gaussians=self._best_gaussians())
        return Step(stage, self.state.rough_mixture, state.result)

    def _best_gaussians(self) -> tuple[list[Peak], bool]:
        """The best peaks, or a higher point on the way to one, and whether they are peaks."""
        if hasattr(self, "schedule"):
            climbers = self.schedule.climbs.climbers
            peaks, climb = climbers.heavy_peaks(), climbers.highest_climb()
            highest = max((peak.height for peak in peaks), default=-np.inf)
            if climb is not None and climb.height > highest + _CLEARLY_HIGHER:
                return [climb], False
            if peaks:
                return peaks, True
        return self._best_point(), False

    def _best_point(self) -> list[Peak]:
        """A Gaussian on the best point of positive density, with the spread of the next best."""
        points = self.archive.since(0, self.archive.costs)
        best = points.take(np.argsort(-points.heights)[: self.target.dimension + 3])
        if not len(best):
            return []
        spread = np.where(best.z.std(0) > 0, best.z.std(0), self.target.prior.scale)
        return [Peak(best.z[0], float(best.heights[0]), np.diag(spread))]
