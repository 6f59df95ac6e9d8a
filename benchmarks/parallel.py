"""What workers gain and what a checkpoint costs, over whole runs of `wb.sample`.

Give any of "speedup", "busy" and "checkpoint" to run only those.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import machine
import numpy as np
from scipy import stats

import workbench as wb
from workbench.target.evaluator import Evaluator

_PRIOR = {name: stats.uniform(-10, 20) for name in "abcde"}
_PRECISION = np.linalg.inv(0.6 + 0.4 * np.eye(5))
_MANY_WORKERS = 32
_MEAN_SLEEP, _SLEEP_SPREAD = 0.1, 0.5
_SMALL_BATCH = 4 * _MANY_WORKERS
_REPEATS = 5


def gaussian(x: np.ndarray) -> float:
    return -0.5 * float(x @ _PRECISION @ x)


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


def sleeping(x: np.ndarray) -> float:
    time.sleep(sleep_for(x))
    return gaussian(x)


def sample(function: Callable[[np.ndarray], float], **options: Any) -> wb.Result:
    return wb.sample(function, _PRIOR, seed=0, progress=False, **options)


def speedup() -> None:
    one, two = (sample(partial(computing, 0.01), workers=n) for n in (1, 2))
    assert np.array_equal(one.draws, two.draws)
    print(
        f"10 ms of computing, {one.n_evaluations:,} evaluations: {one.seconds:.1f} s serially, "
        f"{two.seconds:.1f} s with 2 workers, {one.seconds / two.seconds:.2f} times faster"
    )


def busy() -> None:
    """Also splits the run by batch, to show where workers stand idle."""
    batches, evaluate = [], Evaluator.evaluate

    def timed(evaluator: Evaluator, points: np.ndarray) -> Any:
        started = time.perf_counter()
        values = evaluate(evaluator, points)
        batches.append((len(points), time.perf_counter() - started, sum(map(sleep_for, points))))
        return values

    Evaluator.evaluate = timed  # type: ignore[assignment]
    try:
        result = sample(sleeping, workers=_MANY_WORKERS)
    finally:
        Evaluator.evaluate = evaluate  # type: ignore[method-assign]
    sizes, seconds, work = np.array(batches).T
    work /= _MANY_WORKERS
    first, small = np.arange(len(sizes)) == 0, sizes < _SMALL_BATCH
    print(
        f"100 ms of uneven sleep, {result.n_evaluations:,} evaluations, {_MANY_WORKERS} workers: "
        f"{result.seconds:.1f} s, {work.sum() / result.seconds:.0%} busy; after the first batch "
        f"{work[1:].sum() / (result.seconds - seconds[0]):.0%}"
    )
    for name, rows in {
        "the first batch, with the workers' start": first,
        f"batches below {_SMALL_BATCH} points": small & ~first,
        "larger batches": ~small & ~first,
    }.items():
        if rows.any():
            print(
                f"  {name}: {rows.sum()} with {sizes[rows].sum():,.0f} points, "
                f"{seconds[rows].sum():.1f} s, {work[rows].sum() / seconds[rows].sum():.0%} busy"
            )
    print(f"  between batches: {result.seconds - seconds.sum():.1f} s")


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
