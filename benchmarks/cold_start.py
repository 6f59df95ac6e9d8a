"""Seconds from starting Python to a first small result, with and without compiled kernels."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

import machine

_REPEATS = 5
_FIRST_RESULT = """
import workbench as wb
bounds = [(-5, 5), (-5, 5)]
target = wb.Target(lambda x: -0.5 * (x**2).sum(1), bounds=bounds, vectorized=True)
wb.WGMA(wb.Mixture.grid(bounds, 15)).run(target, seed=0).draws
"""


def seconds_to_exit(cache: str) -> float:
    started = time.perf_counter()
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    subprocess.run([sys.executable, "-c", _FIRST_RESULT], env=environment, check=True)
    return time.perf_counter() - started


def main() -> None:
    print(machine.describe())
    with tempfile.TemporaryDirectory() as cache:
        print(f"First process, which compiles: {seconds_to_exit(cache):.1f} s")
        later = [seconds_to_exit(cache) for _ in range(_REPEATS)]
    print(f"Later processes: median {statistics.median(later):.2f} s, slowest {max(later):.2f} s")


if __name__ == "__main__":
    main()
