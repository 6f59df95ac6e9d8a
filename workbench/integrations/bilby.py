"""The sampler behind `bilby.run_sampler(..., sampler="gma")`."""

import logging
import math
import signal
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from bilby.core.result import Result as BilbyResult
from bilby.core.sampler.base_sampler import Sampler
from bilby.core.utils import logger, random

from workbench.engine.coordinates import Prior, build_prior
from workbench.engine.results import Result
from workbench.engine.results.loading import load
from workbench.engine.samplers.automatic.sampler import DEFAULT_ESS, sample
from workbench.engine.target import Target
from workbench.errors import CheckpointError
from workbench.integrations.bilby_priors import translate
from workbench.integrations.bilby_target import ConstrainedLikelihood, columns_by_name

_PASSED_ON = ("ess", "search", "surrogate", "max_evaluations", "max_seconds", "progress")
_SIGNALS = [getattr(signal, n) for n in ("SIGTERM", "SIGINT", "SIGALRM") if hasattr(signal, n)]
_TEST_EVALUATIONS = 1000


class GMA(Sampler):
    """`workbench.sample` as a Bilby sampler: importance sampling from a fitted Gaussian mixture.

    The Bilby result has the verdict in `meta_data["gma"]`, and the workbench's own as `.gma`.

    Parameters
    ----------
    ess, search, surrogate, max_evaluations, max_seconds, on_error, progress
        As for `workbench.sample`.
    start
        Points or draws to start from: a dict, a DataFrame, an array in the order of
        `search_parameter_keys`, or an earlier result.
    seed
        Also `sampling_seed` or `random_seed`. By default it is drawn from Bilby's generator.
    pool
        An open pool or executor to use instead of `npool` new processes. It is left open.
    resume
        Whether to go on from the checkpoint in `{outdir}/gma_{label}/`, or to delete it.
    check_point
        Whether to keep a checkpoint.
    """

    sampler_name = "gma"
    sampling_seed_key = "seed"
    default_kwargs: ClassVar[dict[str, Any]] = {
        "ess": DEFAULT_ESS,
        "search": 1.0,
        "surrogate": False,
        "max_evaluations": None,
        "max_seconds": None,
        "on_error": "raise",
        "progress": None,
        "start": None,
        "seed": None,
        "pool": None,
        "resume": True,
        "check_point": True,
    }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._folder = Path(self.get_expected_outputs(self.outdir, self.label)[1][0])
        self._vet_cached_result()

    @property
    def external_sampler_name(self) -> str:
        return "workbench"

    def run_sampler(self) -> BilbyResult:
        self._folder.mkdir(parents=True, exist_ok=True)
        checkpoint, clock = self._folder / "checkpoint", self._folder / "seconds"
        if not self.kwargs["resume"]:
            checkpoint.unlink(missing_ok=True)
        resuming = self.kwargs["check_point"] and checkpoint.exists()
        if resuming:
            logger.info(f"Resuming from {checkpoint}, with the seed that it holds")
        with _timed(clock, resuming), _exiting_on_signals(self.exit_code), _logging_to_bilby():
            try:
                result = self._sample(
                    checkpoint=checkpoint if self.kwargs["check_point"] else None,
                    seed=None if resuming else self._seed(),
                )
            except CheckpointError as error:
                error.add_note("To start afresh, give run_sampler resume=False or another label.")
                raise
        self.result.sampling_time = timedelta(seconds=_stored_seconds(clock))
        result.save(self._folder / "result.npz")
        return self.result

    def _run_test(self) -> BilbyResult:
        self._sample(seed=self._seed(), max_evaluations=_TEST_EVALUATIONS)
        return self.result

    def _translate_kwargs(self, kwargs: dict[str, Any]) -> dict[str, Any]:
        for name in self.npool_equiv_kwargs:
            self._npool: int | None = kwargs.pop(name, self._npool)
        if kwargs.get("seed") is not None:
            random.seed(kwargs["seed"])
        return super()._translate_kwargs(kwargs)

    def _vet_cached_result(self) -> None:
        """Bilby returns a stored result without running the sampler, whatever its verdict."""
        cached: BilbyResult | None = self.cached_result
        if cached is None or not (verdict := (cached.meta_data or {}).get("gma")):
            return
        if not verdict["finished"]:
            self.cached_result: BilbyResult | None = None
            return
        _log_verdict(verdict)
        stored = self._folder / "result.npz"
        cached.gma = load(stored) if stored.exists() else None

    def _seed(self) -> int:
        seed = self.kwargs["seed"]
        return int(random.rng.integers(2**31)) if seed is None else seed

    def _sample(self, **options: Any) -> Result:
        entries, periodic = translate(self.priors, self.search_parameter_keys)
        prior = build_prior(entries, None, None, None, periodic)
        function = ConstrainedLikelihood(
            self.likelihood, self.priors, self.fixed_parameter_keys, prior, bool(self.use_ratio)
        )
        pool = self.kwargs["pool"]
        result = sample(
            Target(function, prior, by_name=True, on_error=self.kwargs["on_error"]),
            start=self._start(prior),
            executor=pool,
            workers=self.npool if pool is None else None,
            **{name: self.kwargs[name] for name in _PASSED_ON} | options,
        )
        self._fill_result(result, prior, function)
        return result

    def _start(self, prior: Prior) -> Any:
        start = self.kwargs["start"]
        if start is None or isinstance(start, Result):
            return start
        if isinstance(start, BilbyResult):
            start = start.posterior
        if not isinstance(start, Mapping | pd.DataFrame):
            start = pd.DataFrame(np.atleast_2d(start), columns=self.search_parameter_keys)
        columns = dict(start)
        for variable in prior.variables:
            if variable.options and variable.name in columns:
                gaps = np.subtract.outer(np.ravel(start[variable.name]), variable.options)
                columns[variable.name] = np.abs(gaps).argmin(1)
        return columns

    def _fill_result(self, result: Result, prior: Prior, function: ConstrainedLikelihood) -> None:
        """Bilby adds the noise evidence and the fixed parameters."""
        filled, rows = self.result, result.weighting.draw_indices
        table = pd.DataFrame(columns_by_name(prior, result.points))[self.search_parameter_keys]
        log_likelihood = np.full(len(table), np.nan)  # a Laplace approximation has none
        if result.log_likelihood is not None:
            log_likelihood = result.log_likelihood + function.log_allowed
        log_evidence, error = (
            math.nan if number is None else number
            for number in (result.log_evidence, result.log_evidence_error)
        )
        filled.samples = table.to_numpy(float)[rows]
        filled.log_likelihood_evaluations = log_likelihood[rows]
        # Row by row, because not every prior takes the table that Bilby would give it.
        filled.log_prior_evaluations = np.ravel(
            [self.log_prior(x) for x in filled.samples.tolist()]
        )
        filled.nested_samples = table.assign(weights=result.weights, log_likelihood=log_likelihood)
        filled.log_evidence = log_evidence
        filled.log_evidence_err = math.hypot(error, function.log_allowed_error)
        filled.information_gain = float(result.weights @ log_likelihood - log_evidence)
        filled.num_likelihood_evaluations = result.n_evaluations
        # Bilby could not save a pool or a start.
        filled.sampler_kwargs = self.kwargs | {"seed": result.settings["seed"]}
        for name in ("pool", "start"):
            if self.kwargs[name] is not None:
                filled.sampler_kwargs[name] = type(self.kwargs[name]).__name__
        verdict = {
            "reliable": result.reliable,
            "finished": result.finished,
            "warnings": result.warnings,
            "ess": result.ess,
            "pareto_k": result.pareto_k,
            "log_constrained_prior_mass": function.log_allowed,
        }
        filled.meta_data = {**(filled.meta_data or {}), "gma": verdict}
        filled.gma = result
        _log_verdict(verdict)


def _log_verdict(verdict: Mapping[str, Any]) -> None:
    if verdict["reliable"]:
        logger.info("The gma result is reliable")
    else:
        logger.warning("The gma result is NOT reliable")
    for warning in verdict["warnings"]:
        logger.warning(warning)


def _stored_seconds(clock: Path) -> float:
    with suppress(OSError, ValueError):
        return float(clock.read_text())
    return 0.0


@contextmanager
def _timed(clock: Path, resuming: bool) -> Iterator[None]:
    """Keep in a file the seconds that all jobs of a run have taken."""
    earlier, started = _stored_seconds(clock) if resuming else 0.0, time.perf_counter()
    try:
        yield
    finally:
        clock.write_text(repr(earlier + time.perf_counter() - started))


@contextmanager
def _exiting_on_signals(exit_code: int) -> Iterator[None]:
    """Stop the run as Ctrl-C does, and then exit with the code that a scheduler waits for."""
    received = []

    def interrupt(number: int, frame: Any) -> None:
        received.append(number)
        raise KeyboardInterrupt

    handled = _SIGNALS if threading.current_thread() is threading.main_thread() else []
    previous = {number: signal.signal(number, interrupt) for number in handled}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        # A signal to the whole job also kills the workers, so the run may end in any way.
        if received:
            logger.info(f"Run interrupted by signal {received[0]}: exiting with {exit_code}")
            raise SystemExit(exit_code)


@contextmanager
def _logging_to_bilby() -> Iterator[None]:
    """Show the run's progress in Bilby's log."""
    own = logging.getLogger("workbench")
    level, added = own.level, [h for h in logger.handlers if h not in own.handlers]
    own.setLevel(level or logger.level)
    for handler in added:
        own.addHandler(handler)
    try:
        yield
    finally:
        own.setLevel(level)
        for handler in added:
            own.removeHandler(handler)
