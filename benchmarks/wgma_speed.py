"""Default WGMA against the paper's dense algorithm: time, and total variation error."""

import argparse
import time
from collections.abc import Callable

import machine
import numpy as np
import pandas as pd

import workbench as wb
from workbench import problems
from workbench._typing import Array
from workbench.metrics import BinnedReference
from workbench.studies.dense import dense_descent

_NAMES = ("moon", "double_banana", "wave", "funnel")
_BINS, _EXACT_DRAWS = 20, 2_000_000


def timed(run: Callable[[int], Array], seeds: int) -> tuple[float, list[Array]]:
    """The median seconds of a run, and each seed's draws."""
    seconds, samples = [], []
    for seed in range(seeds):
        started = time.perf_counter()
        samples.append(run(seed))
        seconds.append(time.perf_counter() - started)
    return float(np.median(seconds)), samples


def compare(problem: problems.Problem, seeds: int) -> dict[str, object]:
    paper = problem.paper_sampler()
    assert isinstance(paper, wb.WGMA)
    means, variance, size = paper.start.means, paper.start.covariances[0], paper.draws_per_component
    unbounded = wb.Target(
        lambda x: problem.formula(x, np), bounds=[(None, None)] * means.shape[1], vectorized=True
    )

    def fit(seed: int) -> wb.Result:
        sampler = wb.WGMA(wb.Mixture(means, variance), draws_per_component=size, audit=False)
        return sampler.run(problem.target(), seed=seed, progress=False)

    def dense(seed: int) -> Array:
        run, rng = dense_descent(paper, unbounded, seed=seed), np.random.default_rng(seed)
        components = rng.choice(len(means), len(means) * size, p=run.weights)
        return run.bank[components, rng.integers(size, size=len(components))]

    exact_draws = problem.exact_draws(_EXACT_DRAWS, seed=seeds)
    exact = BinnedReference(exact_draws, problem.plot_bounds, bins=_BINS)

    def error(samples: list[Array]) -> str:
        # The dense algorithm knows no walls, so its draws beyond the wave's are forgiven.
        allowed = [draws[np.isfinite(problem.log_density(draws))] for draws in samples]
        errors = [exact.total_variation(draws) for draws in allowed]
        return f"{np.mean(errors):.3f} ± {np.std(errors, ddof=1):.3f}"

    corrected = [fit(seed).corrected().draws for seed in range(seeds)]  # also loads the kernels
    seconds, samples = timed(lambda seed: fit(seed).draws, seeds)
    dense_seconds, dense_samples = timed(dense, seeds)
    return {
        "dense s": round(dense_seconds, 2),
        "default ms": round(1000 * seconds, 1),
        "speed-up": round(dense_seconds / seconds, 1),
        "TV dense": error(dense_samples),
        "TV default": error(samples),
        "TV corrected": error(corrected),
        "TV exact": error([problem.exact_draws(len(means) * size, s) for s in range(seeds)]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20, help="at least 2")
    seeds = parser.parse_args().seeds
    if seeds < 2:
        parser.error("a spread needs at least 2 seeds")
    print(machine.describe())
    rows = {name: compare(problems.load(name), seeds) for name in _NAMES}
    table = pd.DataFrame.from_dict(rows, orient="index")
    print(table.to_string())
    print(f"\nGeometric mean speed-up: {np.exp(np.log(table['speed-up']).mean()):.0f}")


if __name__ == "__main__":
    main()
