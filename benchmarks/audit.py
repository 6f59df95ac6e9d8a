"""How often the audit of the paper's samplers catches a missed mode, and doubts a full fit."""

import argparse
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

import workbench as wb
from workbench._typing import Array
from workbench.engine.results.verdict import MAX_MISSED_SHARE

_MODES = 6
Builder = Callable[[Array], wb.WGMA | wb.MultiStage | wb.LMA | wb.EMGMA]


def layout(dimension: int, rng: np.random.Generator) -> wb.Mixture:
    """Tilted Gaussians of unequal widths and masses, scattered over a box."""
    axes = np.linalg.qr(rng.standard_normal((_MODES, dimension, dimension)))[0]
    roots = (
        axes * rng.uniform(0.3, 0.8, (_MODES, 1, 1)) * rng.uniform(0.7, 1, (_MODES, 1, dimension))
    )
    means, weights = rng.uniform(-7, 7, (_MODES, dimension)), rng.dirichlet(np.full(_MODES, 4.0))
    return wb.Mixture(means, wb.Full(roots @ roots.transpose(0, 2, 1)), weights)


def staged(centres: Array) -> wb.MultiStage:
    crowd = wb.Mixture(centres, 0.5).sample(400, seed=0)
    return wb.MultiStage(wb.WGMA(wb.Mixture(crowd, 0.1)))


SAMPLERS: dict[str, tuple[Builder, tuple[int, ...]]] = {
    "WGMA": (lambda at: wb.WGMA(wb.Mixture(at, 0.5), draws_per_component=2000), (2, 4)),
    "MultiStage": (staged, (2,)),
    "LMA": (lambda _: wb.LMA(), (2, 4, 8)),
    "EMGMA": (lambda at: wb.EMGMA(wb.Mixture(at, 0.5)), (2, 4, 8)),
}


def runs(build: Builder, dimension: int, seeds: int) -> Iterator[dict[str, float]]:
    """Every other start lacks a mode. LMA gets no start, and misses what it misses."""
    for seed in range(seeds):
        truth = layout(dimension, np.random.default_rng([dimension, seed]))
        target = wb.Target(truth.logpdf, bounds=[(-10, 10)] * dimension, vectorized=True)
        sampler = build(truth.means[seed % 2 :])
        result = sampler.run(target, seed=seed, progress=False).corrected()
        owners = truth.gaussians.log_joint(result.points).argmax(1)
        held = np.bincount(owners, result.weights, _MODES)
        missed = truth.weights[held < truth.weights / 2].sum() > MAX_MISSED_SHARE
        cost = result.details.get("audit_evaluations", 0)
        yield {
            "missed a mode": missed,
            "yet reliable": missed and result.reliable,
            "had all": not missed,
            "failed the audit": not missed and cost > 0 and not result.reliable,
            "failed another check": not missed and not cost,
            "audit": cost if result.reliable else np.nan,
            "fit": result.n_evaluations - cost,
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=40)
    seeds, rows = parser.parse_args().seeds, {}
    for name, (build, dimensions) in SAMPLERS.items():
        for dimension in dimensions:
            table = pd.DataFrame(runs(build, dimension, seeds))
            costs = ["audit", "fit"]
            rows[name, dimension] = {**table.drop(columns=costs).sum(), **table[costs].median()}
    print(pd.DataFrame(rows).T.to_string(float_format="{:,.0f}".format))


if __name__ == "__main__":
    main()
