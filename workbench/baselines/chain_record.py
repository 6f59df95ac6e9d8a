"""Keep what the chains leave behind, and turn it into results with a verdict."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import arviz_stats.base  # noqa: F401  (loaded now, so that no run's time includes it)
import numpy as np

from workbench._typing import Array
from workbench.baselines.density import Density, equal_weighting
from workbench.baselines.transitions import Findings, Trace
from workbench.engine.coordinates import Prior
from workbench.engine.results import Result
from workbench.engine.results.chains import FEWEST_DRAWS, r_hat_and_bulk_ess, tail_ess
from workbench.engine.samplers.plan import Step

MAX_R_HAT, MIN_ESS = 1.01, 400
_SDS_BESIDE_A_LIMIT, _SHARE_BESIDE_A_LIMIT = 0.1, 0.002

Judge: TypeAlias = Callable[[Trace, float], Findings]

_IN_WARMUP = (
    "The chains are still warming up, so these draws do not yet follow the target. Let them run "
    "on, or shorten warmup."
)
_ONE_CHAIN = (
    "A single chain cannot show that it missed a mode or a tail, as R-hat then compares only its "
    "two halves. Run chains=4 or more, from dispersed starts."
)
_ONE_START = (
    "All chains began at one point, so R-hat is less likely to reveal a missed mode. Leave out "
    "start, or give each chain its own."
)


class ChainRecord:
    """Chunks are only ever added, so a snapshot is just their count.

    Attributes
    ----------
    done
        The iterations so far, warm-up included.
    """

    def __init__(self, density: Density, starts: Array, warmup: int, thin: int, total: int) -> None:
        self._density, self._starts = density, starts
        self._warmup, self._thin, self._total = warmup, thin, total
        self._warming: list[Trace] = []
        self._kept: list[Trace] = []
        self._divergences = self.done = 0

    def add(self, trace: Trace, judge: Judge) -> Step:
        """Record a chunk, which lies wholly in the warm-up or wholly after it."""
        warming_up = self.done < self._warmup
        if warming_up:
            self._warming.append(Trace(*(rows.copy() for rows in trace)))
        else:
            self._divergences += int(trace.divergent.sum())
            first = (self._warmup - self.done - 1) % self._thin
            if first < len(trace.z):
                self._kept.append(Trace(*(rows[first :: self._thin].copy() for rows in trace)))
        self.done += len(trace.z)
        row = {
            "log_density": float(trace.log_density[-1].mean()),
            "acceptance": float(trace.acceptance.mean()),
            "evaluations_left": float(trace.evaluations.sum(1).mean() * (self._total - self.done)),
        }
        positions = self._density.coordinates.to_user(trace.z[-1].copy())
        stage = "warm-up" if warming_up else "sampling"
        self._last = Step(stage, None, self.snapshot(judge), row, positions)
        return self._last

    def conclude(self, search: Findings) -> Step:
        """The last step again, now finished, with what the search for missed modes found."""
        unfinished, (faults, notes) = self._last.result, search

        def finished() -> Result:
            result = unfinished()
            return replace(
                result, finished=True, run_faults=tuple(faults), notes=(*result.notes, *notes)
            )

        return replace(self._last, result=finished)

    def kept(self) -> Trace:
        return _joined(self._kept)

    def warmup_since(self, first: int) -> Trace:
        return _joined(self._warming, first)

    def snapshot(self, judge: Judge = lambda kept, ess: ([], [])) -> Callable[[], Result]:
        counts = len(self._warming), len(self._kept)
        return partial(self._result, counts, self._divergences, self.done, judge)

    def _result(self, counts: tuple[int, int], divergences: int, done: int, judge: Judge) -> Result:
        warming, kept = self._warming[: counts[0]], self._kept[: counts[1]]
        if not warming and not kept:
            unmoved = equal_weighting(len(self._starts), ("The chains have not yet moved.",))
            points = self._density.coordinates.to_user(self._starts)
            return self._density.result(
                self._starts, weighting=unmoved, chains=points[:, None], finished=False
            )
        trace = _joined(kept) if kept else _joined(warming, min(done, self._warmup) // 2)
        length, count, dimension = trace.z.shape
        z = trace.z.swapaxes(0, 1).reshape(-1, dimension)
        chains = self._density.coordinates.to_user(z).reshape(count, length, -1)
        r_hat, ess, faults = self._convergence(chains)
        own_faults, notes = judge(trace, ess or 1.0) if kept else ([_IN_WARMUP], [])
        if divergences:
            own_faults.append(_diverged(divergences, count * (done - self._warmup)))
        faults += _uncrossed_seams(self._density.target.prior, chains)
        if count == 1:
            faults.append(_ONE_CHAIN)
        elif not np.ptp(self._starts, axis=0).any():
            notes.append(_ONE_START)
        return self._density.result(
            z,
            trace.log_density.T.ravel(),
            weighting=equal_weighting(len(z), (*own_faults, *faults)),
            chains=chains,
            r_hat=r_hat,
            ess=ess,
            history=_history([*warming, *kept]),
            details={
                "acceptance": float(trace.acceptance.mean()),
                "divergences": divergences,
                "step_size": float(np.median(trace.step[-1])),
            },
            finished=False,
            notes=tuple(notes),
        )

    def _convergence(self, chains: Array) -> tuple[Array | None, float | None, list[str]]:
        if chains.shape[1] < FEWEST_DRAWS:
            return None, None, ["The chains are too short to be checked. Raise draws."]
        prior, faults = self._density.target.prior, []
        r_hat, sizes = r_hat_and_bulk_ess(chains)
        # A free parameter that never moved is worth one draw.
        r_hat[prior.free & np.isnan(r_hat)] = np.inf
        sizes[prior.free & np.isnan(sizes)] = 1.0
        worst, thinnest = int(np.nanargmax(r_hat)), int(np.nanargmin(sizes))
        if r_hat[worst] > MAX_R_HAT:
            faults.append(
                f"The chains disagree: R-hat is {r_hat[worst]:.3f} for {prior.names[worst]}, above "
                f"the {MAX_R_HAT} accepted. Raise draws and warmup. If it stays high, they sit in "
                "different modes, which they cannot weigh: use wb.sample."
            )
        if sizes[thinnest] < MIN_ESS:
            faults.append(
                f"The effective sample size is only {sizes[thinnest]:.0f} for "
                f"{prior.names[thinnest]}, and R-hat and the errors need {MIN_ESS}. Raise draws."
            )
        elif np.nanmin(tails := tail_ess(chains), initial=np.inf) < MIN_ESS:
            faults.append(
                f"The effective sample size of the tails is only {np.nanmin(tails):.0f} for "
                f"{prior.names[int(np.nanargmin(tails))]}, and its intervals need {MIN_ESS}. "
                "Raise draws."
            )
        return r_hat, float(sizes[thinnest]), faults


def _joined(chunks: Sequence[Trace], first: int = 0) -> Trace:
    return Trace(*(np.concatenate(parts)[first:] for parts in zip(*chunks, strict=True)))


def _history(chunks: Sequence[Trace]) -> dict[str, Array]:
    return {
        "log_density": np.concatenate([chunk.log_density.mean(1) for chunk in chunks]),
        "step_size": np.concatenate([np.median(chunk.step, axis=1) for chunk in chunks]),
    }


def _uncrossed_seams(prior: Prior, chains: Array) -> list[str]:
    """A periodic density is as high at one limit as at the other, so draws reach both or none."""
    faults = []
    for column in np.flatnonzero(prior.periodic):
        values = chains[..., column]
        gaps = values - prior.low[column], prior.high[column] - values
        shares = [np.mean(gap < _SDS_BESIDE_A_LIMIT * values.std()) for gap in gaps]
        if min(shares) == 0 and max(shares) > _SHARE_BESIDE_A_LIMIT:
            faults.append(
                f"The chains reach one limit of {prior.names[column]} and not the other, because "
                "they do not wrap round. Move the limits away from the mass, or use wb.sample."
            )
    return faults


def _diverged(divergences: int, moves: int) -> str:
    return (
        f"{divergences:,} of {moves:,} moves diverged or met zero density, so the chains may avoid "
        "part of the target. Shorten the step, by a higher target_acceptance or a lower step_size, "
        "or reparametrise. Give any hard limits as the target's bounds or prior."
    )
