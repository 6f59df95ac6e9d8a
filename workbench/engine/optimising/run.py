"""The control flow of `maximise` and `profile`, and their best answer at any step."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from workbench._checks import check_choice
from workbench._typing import Array
from workbench.engine.kernels.blas import one_blas_thread
from workbench.engine.optimising import verdict
from workbench.engine.optimising.answers import Maximum, Profile
from workbench.engine.optimising.objective import EvaluatedRow, Objective
from workbench.engine.optimising.peak import CandidateMaximum
from workbench.engine.optimising.search import Search
from workbench.engine.optimising.space import Space
from workbench.engine.optimising.starts import checked_start
from workbench.engine.optimising.tracing import Tracing
from workbench.engine.samplers.base import Sampler
from workbench.engine.samplers.plan import Plan, Step
from workbench.engine.samplers.search.slopes import Probe
from workbench.engine.target import Target


@dataclass(frozen=True, eq=False, kw_only=True)
class Optimiser(Sampler):
    """The settings of `maximise`, and with a `column` those of `profile`."""

    of: str
    start: Any
    column: int | None = None
    values: Array | None = None
    depth: float = 0.0

    _takes_discrete: ClassVar[bool] = True

    @property
    def settings(self) -> dict[str, Any]:
        return {"of": self.of} | ({} if self.column is None else {"depth": self.depth})

    def _check(self) -> None:
        check_choice("of", self.of, ("posterior", "likelihood"))

    def _plan(self, target: Target, rng: np.random.Generator) -> Plan[None]:
        plan, reply = _plan(self, target, rng), None
        while True:
            # These settings apply only to the optimiser's arithmetic, not to the user's function.
            with one_blas_thread(), np.errstate(all="ignore"):
                try:
                    event = plan.send(reply)
                except StopIteration:
                    return
            reply = yield event


def _plan(settings: Optimiser, target: Target, rng: np.random.Generator) -> Plan[None]:
    yield from _OptimisationRun(settings, target, rng).plan()


class _OptimisationRun:
    def __init__(self, settings: Optimiser, target: Target, rng: np.random.Generator) -> None:
        self._settings, self._prior, self._of = settings, target.prior, settings.of
        self._start = checked_start(
            target.x0 if settings.start is None else settings.start, target.prior
        )
        self._space = Space(target.prior, rng)
        if (
            self._of == "posterior"
            and (self._space.log_prior(self._space.draws[:8]) == -np.inf).all()
        ):
            raise ValueError(
                "The prior transform has no density, since it has steps or constant outputs. Use "
                'of="likelihood", or give the prior as a dict.'
            )
        self._objective = Objective(self._space, self._of == "posterior", target.has_gradient)
        self._search = Search(target, self._objective, rng, settings.depth / 2)
        self._tracing: Tracing | None = None
        self._final: EvaluatedRow | None = None
        if settings.column is not None:
            wanted = np.empty(0) if settings.values is None else settings.values
            self._tracing = Tracing(self._search, settings.column, settings.depth, wanted)

    def plan(self) -> Plan[None]:
        yield self._step()
        yield from self._search.plan(self._start, self._step)
        if self._tracing is not None:
            yield from self._objective.plan(self._tracing.trace(), self._step)
        yield from self._objective.plan(self._revisit(), self._step)

    def _revisit(self) -> Probe[None]:
        """Evaluate the maximum once more, to get its extras."""
        yield self._search.peaks[0].row[None]
        self._final = self._objective.latest

    def _step(self) -> Step:
        tracing = self._tracing
        answer: Callable[[], Any] = self._maximum if tracing is None else self._profile
        return Step("profiling" if tracing and tracing.nodes else self._search.stage, None, answer)

    def _shared(self, peaks: list[CandidateMaximum]) -> dict[str, Any]:
        prior, size = self._prior, self._space.size
        walls = [np.empty((0, size)), *(peak.walls[:, :size] for peak in peaks if len(peak.walls))]
        named = {"names": prior.names, "variables": prior.variables}
        return {"of": self._of, "walls": np.concatenate(walls), **named}

    @np.errstate(all="ignore")
    def _maximum(self) -> Maximum:
        search, fit = self._search, self._final or self._objective.best
        faults, notes = [search.doubt] if search.doubt else [], []
        if self._final is not None:
            faults = verdict.faults_of_the_best(search.peaks[0], self._of) + faults
            faults += self._cut_faults(search.peaks[:1])
            notes = verdict.notes_on_the_best(search.peaks, self._of)
            if not (search.sample.searched or faults):
                notes.append(verdict.UNSEARCHED.format(climbs=search.climbs))
        return Maximum(
            **self._shared(search.peaks[:1]),
            point=fit.row[: self._space.size].copy(),
            log_likelihood=fit.log_likelihood,
            log_prior=float(self._log_priors([fit])[0]),
            extras=fit.extras,
            details={"climbs": search.climbs},
            finished=self._final is not None,
            run_faults=tuple(faults),
            notes=(*notes, *[verdict.WRONG_GRADIENT] * self._objective.wrong_gradient),
        )

    def _log_priors(self, fits: list[EvaluatedRow] | list[CandidateMaximum]) -> Array:
        alive, values = (
            np.array([fit.height > -np.inf for fit in fits], bool),
            np.full(len(fits), np.nan),
        )
        if alive.any():
            values[alive] = self._space.log_prior(np.array([fit.row for fit in fits])[alive])
        return values

    @np.errstate(all="ignore")
    def _profile(self) -> Profile:
        tracing, column, wanted = self._tracing, self._settings.column, self._settings.values
        assert tracing is not None and column is not None
        name, nodes, size = self._prior.names[column], tracing.nodes, self._space.size
        values = places = np.array(sorted(nodes))
        if wanted is not None:
            done = np.isin(tracing.wanted(), places)
            values, places = wanted[done], tracing.wanted()[done]
        peaks = [nodes[place] for place in places.tolist()]
        heights, log_prior = np.array([peak.height for peak in peaks]), self._log_priors(peaks)
        points = np.reshape([peak.row[:size] for peak in peaks], (-1, size))
        points[heights == -np.inf] = np.nan
        variable = next(v for v in self._prior.variables if name in v.columns)
        shown: Any = values.astype(int) if variable.discrete else values
        best, table = self._maximum(), self._space.tables.get(column)
        curve, limits = tracing.curve() if nodes else None, tracing.limits()
        notes = list(best.notes)
        if curve is not None and variable.options is None:
            notes += verdict.notes_on_the_ends(curve, limits, name)
        return Profile(
            **self._shared(list(tracing.relevant().values())),
            name=name,
            values=shown if variable.options is None else [variable.options[i] for i in shown],
            delta_chi2=2 * (max((peak.height for peak in nodes.values()), default=0.0) - heights),
            points=points,
            log_likelihood=heights - np.nan_to_num(log_prior) * self._objective.with_prior,
            log_prior=log_prior,
            best=best,
            depth=self._settings.depth,
            _curve=curve,
            _limits=limits,
            _consecutive=table is not None and np.ptp(self._space.limits(column)) < table.count,
            finished=best.finished,
            run_faults=tuple(self._profile_faults(tracing, name) if best.finished else ()),
            notes=tuple(notes),
        )

    def _cut_faults(self, peaks: list[CandidateMaximum]) -> list[str]:
        return [
            verdict.BEYOND_THE_TABLE.format(name=self._prior.names[column], value=cut)
            for column, table in self._space.tables.items()
            for cut in table.cuts
            if any(peak.row[column] == cut for peak in peaks)
        ]

    def _profile_faults(self, tracing: Tracing, name: str) -> list[str]:
        """A maximum that lies at infinity is no fault here, since only its height matters."""
        faults = verdict.faults_at(self._search.peaks[0], self._of)
        faults = faults or verdict.faults_along(sorted(tracing.relevant().items()), name, self._of)
        faults += self._cut_faults([self._search.peaks[0], *tracing.relevant().values()])
        if not (tracing.resolved or faults):
            faults.append(verdict.RAGGED.format(count=len(tracing.nodes), name=name))
        return faults + ([self._search.doubt] if self._search.doubt else [])
