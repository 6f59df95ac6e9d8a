"""Each sampler, set up to reach an effective sample size on a vectorised log-likelihood."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from comparison.unit_cube import from_unit_cube
from workbench.problems.challenges import Challenge

Function = Callable[[np.ndarray], np.ndarray]

ESS = 10_000
_MOST_ROWS = 2048


@dataclass(frozen=True)
class Answer:
    points: np.ndarray
    weights: np.ndarray
    log_evidence: float | None = None
    stated_error: float | None = None
    reliable: bool | None = None


Answers = Iterator[tuple[str, Answer]]


def _periodic(problem: Challenge) -> list[int] | None:
    return [list(problem.prior).index(name) for name in problem.periodic] or None


def run_workbench(problem: Challenge, seed: int) -> Answers:
    import workbench as wb

    result = wb.sample(problem.target(), ess=ESS, seed=seed, progress=False)
    evidence = result.log_evidence, result.log_evidence_error
    yield OURS, Answer(result.points, result.weights, *evidence, bool(result.reliable))


def run_nautilus(problem: Challenge, seed: int) -> Answers:
    """Answers twice: by default, then carried on without the points of its exploration."""
    from nautilus import Sampler

    periodic = _periodic(problem)
    sampler = Sampler(
        from_unit_cube(problem.prior),
        problem.log_likelihood,
        len(problem.prior),
        periodic=periodic and np.array(periodic),
        vectorized=True,
        seed=seed,
    )
    for setting in ("nautilus", "nautilus_discard"):
        sampler.run(n_eff=ESS)
        points, log_weights, _ = sampler.posterior()
        yield setting, Answer(points, softmax(log_weights), sampler.log_z, sampler.n_eff**-0.5)
        sampler.discard_exploration = True


def run_pocomc(problem: Challenge, seed: int) -> Answers:
    from pocomc import Prior, Sampler

    sampler = Sampler(
        Prior(list(problem.prior.values())),
        problem.log_likelihood,
        periodic=_periodic(problem),
        vectorize=True,
        pytorch_threads=1,
        random_state=seed,
    )
    sampler.run(n_total=ESS, progress=False)
    points, weights, *_ = sampler.posterior()
    yield "pocomc", Answer(points, weights, *sampler.evidence())


def run_dynesty(problem: Challenge, seed: int) -> Answers:
    from dynesty import DynamicNestedSampler

    sampler = DynamicNestedSampler(
        lambda x: problem.log_likelihood(x[None])[0],
        from_unit_cube(problem.prior),
        len(problem.prior),
        periodic=_periodic(problem),
        rstate=np.random.default_rng(seed),
    )
    sampler.run_nested(n_effective=ESS, print_progress=False)
    run = sampler.results
    yield "dynesty", Answer(run.samples, softmax(run.logwt), run.logz[-1], run.logzerr[-1])


def run_emcee(problem: Challenge, seed: int) -> Answers:
    from emcee import EnsembleSampler, State, moves

    dimension, walkers = len(problem.prior), 128

    def log_posterior(x: np.ndarray) -> np.ndarray:
        values = sum(each.logpdf(x[:, i]) for i, each in enumerate(problem.prior.values()))
        if (inside := np.isfinite(values)).any():
            values[inside] += problem.log_likelihood(x[inside])
        return values

    mix = [
        (moves.DEMove(), 0.6),
        (moves.DEMove(gamma0=1.0), 0.1),  # jumps between modes
        (moves.DEMove(gamma0=0.238 / math.sqrt(2 * dimension)), 0.1),  # creeps along thin ridges
        (moves.StretchMove(), 0.2),  # draws stragglers in
    ]
    sampler = EnsembleSampler(walkers, dimension, log_posterior, moves=mix, vectorize=True)
    start = from_unit_cube(problem.prior)(np.random.default_rng(seed).random((walkers, dimension)))
    state = State(start, random_state=np.random.RandomState(seed).get_state())
    rows, thinning, next_check = [], 1, 256
    for step, now in enumerate(sampler.sample(state, iterations=None, store=False), start=1):
        if step % thinning == 0:
            rows.append(np.column_stack([now.coords, now.log_prob]))
        if len(rows) == _MOST_ROWS:
            rows, thinning = rows[1::2], 2 * thinning
        if step == next_check:
            next_check = math.ceil(1.15 * step)
            if (chain := settled_part(np.array(rows), ESS)) is not None:
                points = chain[..., :-1].reshape(-1, dimension)
                yield "emcee", Answer(points, np.ones(len(points)))
                return


def settled_part(chain: np.ndarray, ess: int) -> np.ndarray | None:
    """The chain less its burn-in, if that spans 50 autocorrelation times and holds the ESS."""
    from emcee.autocorr import integrated_time

    for divisor in (8, 4, 2):
        kept = chain[len(chain) // divisor :]
        longest = len(kept) / max(50, ess / kept.shape[1])
        columns = reversed(range(kept.shape[2]))  # the log density first: it fails soonest
        if all(integrated_time(kept[..., i], tol=0)[0] <= longest for i in columns):
            return kept
    return None


@dataclass(frozen=True)
class Sampler:
    """`settings` has the title of each answer that a run gives, in order."""

    distribution: str
    run: Callable[[Challenge, int], Answers]
    settings: dict[str, str]


OURS = "workbench"
SAMPLERS = {
    OURS: Sampler("gma-workbench", run_workbench, {OURS: "wb.sample"}),
    "nautilus": Sampler(
        "nautilus-sampler",
        run_nautilus,
        {"nautilus": "nautilus", "nautilus_discard": "nautilus, exploration discarded"},
    ),
    "pocomc": Sampler("pocomc", run_pocomc, {"pocomc": "pocoMC"}),
    "dynesty": Sampler("dynesty", run_dynesty, {"dynesty": "dynesty"}),
    "emcee": Sampler("emcee", run_emcee, {"emcee": "emcee"}),
}
SETTINGS = {name: title for each in SAMPLERS.values() for name, title in each.settings.items()}
