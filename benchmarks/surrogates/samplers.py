"""Each sampler and its settings."""

import math
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from comparison.measure import Meter
from comparison.samplers import Answer

from surrogates.frame import Frame

DRAWS = 100_000
LARGER_BUDGET = 3
GPRY_MOST_CALLS = 10_000


@dataclass
class Outcome:
    """Filled in as a run goes, so that one stopped at the cap still has an answer to score."""

    answer: Callable[[], Answer] | None = None
    converged: bool = False
    batches: Callable[[], int] | None = None


def run_workbench(meter: Meter, prior: dict[str, Any], seed: int, outcome: Outcome) -> None:
    import workbench as wb

    result = wb.sample(meter, prior, surrogate=True, vectorized=True, seed=seed, progress=False)
    outcome.answer = partial(Answer, result.points, result.weights, result.log_evidence)
    outcome.converged = bool(result.reliable)


def run_pyvbmc(
    meter: Meter, prior: dict[str, Any], seed: int, outcome: Outcome, *, climb: bool, budget: int
) -> None:
    from pyvbmc import VBMC

    frame = Frame(meter, prior)
    if climb:
        frame.centre_on_mode()
    options = {"display": "off", "show_tips": False, "vectorized_target": True}
    options["max_fun_evals"] = budget * 50 * (2 + frame.dimension)
    boxes = *frame.support.T, *frame.plausible.T
    vbmc = VBMC(frame.log_posterior, frame.start, *boxes, options=options, seed=seed)

    def answer(posterior: Any, elbo: float) -> Answer:
        points = frame.parameters(posterior.sample(DRAWS)[0])
        return Answer(points, np.ones(DRAWS), elbo)

    history = vbmc.iteration_history
    outcome.answer = lambda: answer(history["vp"][-1], history["vp"][-1].stats["elbo"])
    posterior, report = vbmc.optimize()
    outcome.answer = partial(answer, posterior, report["elbo"])
    outcome.converged = bool(report["success_flag"])


def run_gpry(
    meter: Meter, prior: dict[str, Any], seed: int, outcome: Outcome, *, climb: bool, engine: str
) -> None:
    from gpry import Runner

    np.random.seed(seed)  # noqa: NPY002 - UltraNest draws from the global state
    frame, later_calls, rounds = Frame(meter, prior), 0, 0
    if climb:
        frame.centre_on_mode()
    climbing = meter.calls

    def after_round(runner: Any) -> None:
        nonlocal later_calls, rounds
        later_calls, rounds = later_calls + len(runner.new_X), rounds + 1
        outcome.answer = partial(_sample_gpry_surrogate, deepcopy(runner.surrogate), frame, seed)

    # Its default budget, but of points that it keeps: under a wide prior it discards most.
    options = {"max_finite": round(70 * frame.dimension**1.5)}
    options |= {"max_initial": GPRY_MOST_CALLS, "max_total": GPRY_MOST_CALLS}
    runner = Runner(
        lambda z: frame.log_posterior(z[None])[0],
        frame.finite,
        ref_bounds=frame.plausible,
        gp_acquisition=engine,
        # The documented default of each engine. Left out, both get NORA's.
        convergence_criterion=None if engine == "NORA" else "CorrectCounter",
        # Its final sample serves only its own last check here, so a short one saves it time.
        mc={"nested": {"nlive": 100, "num_repeats": "2d"}},
        options=options,
        callback=after_round,
        seed=seed,
        verbose=1,
    )

    def batches() -> int:
        """GPry takes one point a call, but under MPI it evaluates each round at once."""
        opening = meter.calls - climbing - later_calls
        return climbing + math.ceil(opening / runner.n_initial) + rounds

    outcome.batches = batches
    if engine == "BatchOptimizer":
        runner.acquisition.acq_func = _giving_scalars(runner.acquisition.acq_func)
    runner.run()
    outcome.converged = bool(runner.has_converged)


def _giving_scalars(acquisition: Callable[..., Any]) -> Callable[..., Any]:
    """GPry 4.1's optimiser uses one-element arrays as numbers, which NumPy 2.4 refuses."""

    def scalar(*args: Any, **options: Any) -> Any:
        found = acquisition(*args, **options)
        return (found[0].item(), found[1]) if isinstance(found, tuple) else found.item()

    return scalar


def _sample_gpry_surrogate(surrogate: Any, frame: Frame, seed: int) -> Answer:
    """GPry's own final sample is so small that its noise would hide the surrogate's error."""
    from scipy import stats

    import workbench as wb

    # GPry adds the log density of a uniform prior on its bounds, and so does this prior.
    log_volume = np.log(np.diff(frame.finite)).sum()
    box = {f"z{i}": stats.uniform(low, high - low) for i, (low, high) in enumerate(frame.finite)}
    result = wb.sample(
        lambda z: surrogate.predict(z, validate=False) + 2 * log_volume,
        box,
        start=surrogate.X_regress[[surrogate.y_regress.argmax()]],
        vectorized=True,
        ess=DRAWS // 5,
        max_evaluations=5 * DRAWS,
        seed=seed,
        progress=False,
    )
    return Answer(frame.parameters(result.points), result.weights, result.log_evidence)


@dataclass(frozen=True)
class Sampler:
    """`retries` names the setting whose failure to converge calls for this one."""

    title: str
    module: str
    distribution: str
    run: Callable[[Meter, dict[str, Any], int, Outcome], None]
    retries: str | None = None


def _pyvbmc(title: str, climb: bool, retries: str | None = None) -> Sampler:
    run = partial(run_pyvbmc, climb=climb, budget=LARGER_BUDGET if retries else 1)
    return Sampler(title, "pyvbmc", "pyvbmc", run, retries)


def _gpry(title: str, climb: bool, engine: str) -> Sampler:
    return Sampler(title, "gpry", "gpry", partial(run_gpry, climb=climb, engine=engine))


OURS = "workbench"
SAMPLERS = {
    OURS: Sampler("`wb.sample`", "workbench", "gma-workbench", run_workbench),
    "pyvbmc": _pyvbmc("PyVBMC", False),
    "pyvbmc_longer": _pyvbmc("PyVBMC, longer", False, "pyvbmc"),
    "pyvbmc_mode": _pyvbmc("PyVBMC from the mode", True),
    "pyvbmc_mode_longer": _pyvbmc("PyVBMC from the mode, longer", True, "pyvbmc_mode"),
    "gpry": _gpry("GPry", False, "NORA"),
    "gpry_batch": _gpry("GPry's optimiser", False, "BatchOptimizer"),
    "gpry_mode": _gpry("GPry's optimiser from the mode", True, "BatchOptimizer"),
}
PEERS = [name for name in SAMPLERS if name != OURS]
