"""What each mechanism of wb.sample adds: switch each off in turn, on problems with exact answers.

python benchmarks/ablation.py [PROBLEM ...] [--seeds 2] [--off MECHANISM ...] [--cap 400000]
"""

import argparse
import warnings
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np
import pandas as pd

import workbench as wb
from workbench.engine.samplers.automatic.tuning import MECHANISMS, Tuning
from workbench.problems.challenges import CHALLENGES, MODELS

PROBLEMS = CHALLENGES | MODELS
NOTHING = "nothing"
# One quick problem for each kind of difficulty.
DEFAULT = [
    *("parabolas_6", "cornered_2", "scattered_6", "swapped_labels_8", "lost_signs_6"),
    *("hierarchy_10", "categories_4", "weak_signal_4", "weak_signals_12", "slab_under_spike_6"),
]


def measure(off: str, name: str, seed: int, cap: int) -> dict[str, object]:
    class Ablated(wb.Automatic):
        _tuning = Tuning(off=frozenset({off} - {NOTHING}))

    warnings.simplefilter("ignore", wb.WorkbenchWarning)
    challenge = PROBLEMS[name]()
    options = {"seed": seed, "max_evaluations": cap, "progress": False}
    result = Ablated(ess=10_000).run(challenge.target(), **options)
    right = challenge.score(result.points, result.weights, result.log_evidence).right
    return {
        "off": off,
        "problem": name,
        "log_evaluations": np.log(result.n_evaluations),
        "right_and_reliable": right and result.reliable,
        "confidently_wrong": result.reliable and not right,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("problems", nargs="*", default=DEFAULT, metavar="PROBLEM")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--off", nargs="+", default=MECHANISMS, choices=MECHANISMS)
    parser.add_argument("--cap", type=int, default=400_000, help="evaluations per run")
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    jobs = product([NOTHING, *options.off], options.problems, range(options.seeds), [options.cap])
    with ProcessPoolExecutor(options.workers) as pool:
        runs = pd.DataFrame(pool.map(measure, *zip(*jobs, strict=True)))
    costs = runs.groupby(["off", "problem"], sort=False).log_evaluations.mean().unstack()
    ratios = costs - costs.loc[NOTHING]
    table = runs.groupby("off", sort=False)[["right_and_reliable", "confidently_wrong"]].sum()
    table["evaluations"] = np.exp(ratios.mean(axis=1))
    table["worst"], table["on"] = np.exp(ratios.max(axis=1)), ratios.idxmax(axis=1)
    failed = runs[~runs.right_and_reliable].groupby("off").problem.unique()
    table["failed"] = failed.map(", ".join).reindex(table.index, fill_value="")
    print(f"Of {len(options.problems) * options.seeds} runs each. Evaluations are ratios:")
    print(table.round(2).to_string())


if __name__ == "__main__":
    main()
