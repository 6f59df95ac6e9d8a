"""What workers gain and what a checkpoint costs, over whole runs of `wb.sample`.

Give any of "speedup", "busy" and "checkpoint" to run only those.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import machine
import numpy as np
from scipy import stats

import workbench as wb
from workbench.engine.target.evaluator import Evaluator
from workbench.problems.smooth import SMOOTH

_MANY_WORKERS = 32
_MEAN_SLEEP, _SLEEP_SPREAD = 0.1, 0.5
_REPEATS = 5


def uniform_prior(dimension: int) -> dict[str, Any]:
    return {f"x{index}": stats.uniform(-10, 20) for index in range(dimension)}


def gaussian(x: np.ndarray) -> float:
    """With unit variances, and correlations of 0.6."""
    return -0.5 * float(x @ x - 0.6 * x.sum() ** 2 / (0.4 + 0.6 * len(x))) / 0.4


def computing(seconds: float, x: np.ndarray) -> float:
    """Uses this much processor time, however long it has to wait for it."""
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        sum(range(200))
    return gaussian(x)


def sleep_for(x: np.ndarray) -> float:
    """Log-normal, and fixed by the point."""
    normal = np.random.default_rng(x.view(np.uint64)).normal()
    return _MEAN_SLEEP * float(np.exp(_SLEEP_SPREAD * normal - _SLEEP_SPREAD**2 / 2))


def sample(function: Callable[[np.ndarray], float], **options: Any) -> wb.Result:
    return wb.sample(function, uniform_prior(5), seed=0, progress=False, **options)


def speedup() -> None:
    one, two = (sample(partial(computing, 0.01), workers=n) for n in (1, 2))
    assert np.array_equal(one.draws, two.draws)
    print(
        f"10 ms of computing, {one.n_evaluations:,} evaluations: {one.seconds:.1f} s serially, "
        f"{two.seconds:.1f} s with 2 workers, {one.seconds / two.seconds:.2f} times faster"
    )


def busy_share(function: Callable[[np.ndarray], float], prior: Any) -> str:
    """Of threads that sleep through each call, from the first call to the end of the run."""
    calls = []

    def sleeping(x: np.ndarray) -> float:
        calls.append((time.perf_counter(), seconds := sleep_for(x)))
        time.sleep(seconds)
        with np.errstate(over="ignore"):
            return function(x)

    with ThreadPoolExecutor(_MANY_WORKERS) as threads:
        result = wb.sample(sleeping, prior, seed=0, progress=False, executor=threads)
    starts, work = np.array(calls).T
    seconds = time.perf_counter() - starts.min()
    assert len(calls) == result.n_evaluations
    share = work.sum() / (_MANY_WORKERS * seconds)
    return f"{result.n_evaluations:,} evaluations, {seconds:.1f} s, {share:.0%} busy"


def busy() -> None:
    model = SMOOTH["spectral_line"]()
    cases = {f"Gaussian, {d}-D": (gaussian, uniform_prior(d)) for d in (2, 5, 10)}
    cases["spectral line, 6-D"] = (lambda x: model.log_likelihood(x[None])[0], model.prior)
    print(f"100 ms of uneven sleep, {_MANY_WORKERS} threads")
    for name, case in cases.items():
        print(f"  {name}: {busy_share(*case)}")
        with mock.patch.object(Evaluator, "announce"):
            print(f"    with nothing evaluated ahead: {busy_share(*case)}")


def checkpoint() -> None:
    function, ratios = partial(computing, 0.001), []
    with tempfile.TemporaryDirectory() as folder:
        for repeat in range(_REPEATS):
            path = Path(folder, str(repeat))
            ratios.append(sample(function, checkpoint=path).seconds / sample(function).seconds)
        resumed = sample(function, checkpoint=path)
        print(
            f"1 ms of computing: a checkpoint costs {statistics.median(ratios) - 1:.1%} (median of "
            f"{_REPEATS}, from {min(ratios) - 1:.1%} to {max(ratios) - 1:.1%}) and "
            f"{path.stat().st_size / resumed.n_evaluations:.0f} bytes a point; replaying "
            f"{resumed.n_evaluations:,} evaluations takes {resumed.seconds:.1f} s"
        )


def main() -> None:
    print(machine.describe())
    sample(gaussian)  # compiles the kernels
    parts = {part.__name__: part for part in (speedup, busy, checkpoint)}
    for name in sys.argv[1:] or parts:
        parts[name]()


if __name__ == "__main__":
    main()
