"""Time and peak memory of default WGMA at the Iris size, and with ten times the components."""

import json
import statistics
import sys
from collections.abc import Iterator

import machine

import workbench as wb
from workbench import problems

_SIDES, _REPEATS = (60, 190), 5
_SD_PER_SPACING = 0.4


def case(name: str) -> tuple[wb.WGMA, wb.Target]:
    """The name is "iris", or the side of a grid whose components overlap alike at any size."""
    if name == "iris":
        iris = problems.load("iris")
        paper = iris.paper_sampler(seed=0)
        assert isinstance(paper, wb.WGMA)
        return wb.WGMA(paper.start, draws_per_component=paper.draws_per_component), iris.target()
    banana, side = problems.load("double_banana"), int(name)
    variance = (_SD_PER_SPACING * 10 / (side - 1)) ** 2
    return wb.WGMA(wb.Mixture.grid(banana.plot_bounds, side, variance=variance)), banana.target()


def measure(name: str) -> dict[str, float]:
    """Meant for a process of its own. A tiny run first loads the kernels."""
    sampler, target = case(name)
    sampler = sampler.replace(audit=False)
    tiny = wb.Mixture(sampler.start.means[:50], sampler.start.covariances[:50])
    wb.WGMA(tiny).run(target, seed=0)
    idle = machine.peak_megabytes()

    def runs() -> Iterator[tuple[float, int]]:
        for seed in range(_REPEATS):
            result = sampler.run(target, seed=seed, progress=False)
            cost = result.seconds, len(result.history["objective"])
            del result  # or the next run's peak would include it
            yield cost

    seconds, iterations = map(statistics.median, zip(*runs(), strict=True))
    peak = machine.peak_megabytes()
    return {
        "components": len(sampler.start),
        "seconds": seconds,
        "iterations": iterations,
        "process MB": peak,
        "added MB": peak - idle,
    }


def main() -> None:
    import pandas as pd

    print(machine.describe())
    machine.in_new_process(__file__, 10)  # compiling would count towards the first case's memory
    cases = {"iris": "iris", "grid": _SIDES[0], "larger grid": _SIDES[1]}
    rows = {label: machine.in_new_process(__file__, name) for label, name in cases.items()}
    table = pd.DataFrame.from_dict(rows, orient="index", dtype=float)
    table.loc["ratio"] = table.loc["larger grid"] / table.loc["grid"]
    print(table.round(2).to_string())


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps(measure(sys.argv[1])))
    else:
        main()
