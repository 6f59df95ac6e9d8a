"""wb.sample beside nautilus, dynesty and pocoMC, each on one thread and asked for the same ESS.

uv run --group peers python benchmarks/peers.py [PROBLEM ...] [--peers nautilus dynesty]

Peers get their default settings and a vectorised likelihood where they take one. pocoMC needs
PyTorch, so it is not in the group: install it to add it.
"""

import argparse
import time
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import ndtri, softmax
from threadpoolctl import threadpool_limits

import workbench as wb
from workbench.problems.challenges import CHALLENGES, Challenge

ESS = 10_000
PROBLEMS = ["ring_2", "scattered_2", "parabolas_6", "correlated_10"]

Function = Callable[[np.ndarray], np.ndarray]
Sample = tuple[np.ndarray, np.ndarray, float]


def from_unit_cube(prior: dict) -> Function:
    """In closed form, since SciPy's quantile functions would dominate a peer's time."""
    families = np.array([each.dist.name for each in prior.values()])
    if not np.isin(families, ["uniform", "norm"]).all():
        raise SystemExit("This benchmark takes problems with uniform and normal priors only.")
    centres, sds = np.array([(each.mean(), each.std()) for each in prior.values()]).T
    if (families == "uniform").all():
        return lambda u: centres + sds * np.sqrt(12) * (u - 0.5)
    return lambda u: centres + sds * np.where(families == "norm", ndtri(u), np.sqrt(12) * (u - 0.5))


def run_workbench(function: Function, prior: dict, seed: int) -> Sample:
    result = wb.sample(function, prior, vectorized=True, ess=ESS, seed=seed, progress=False)
    return result.points, result.weights, result.log_evidence


def run_nautilus(function: Function, prior: dict, seed: int) -> Sample:
    from nautilus import Sampler

    sampler = Sampler(from_unit_cube(prior), function, len(prior), vectorized=True, seed=seed)
    sampler.run(n_eff=ESS)
    points, log_weights, _ = sampler.posterior()
    return points, softmax(log_weights), sampler.log_z


def run_dynesty(function: Function, prior: dict, seed: int) -> Sample:
    from dynesty import DynamicNestedSampler

    rng = np.random.default_rng(seed)
    sampler = DynamicNestedSampler(
        lambda x: function(x[None])[0], from_unit_cube(prior), len(prior), rstate=rng
    )
    sampler.run_nested(n_effective=ESS, print_progress=False)
    return sampler.results.samples, softmax(sampler.results.logwt), sampler.results.logz[-1]


def run_pocomc(function: Function, prior: dict, seed: int) -> Sample:
    from pocomc import Prior, Sampler

    sampler = Sampler(Prior(list(prior.values())), function, vectorize=True, random_state=seed)
    sampler.run(n_total=ESS, progress=False)
    points, weights, *_ = sampler.posterior()
    return points, weights, sampler.evidence()[0]


PEERS = {"nautilus": run_nautilus, "dynesty": run_dynesty, "pocomc": run_pocomc}


def measure(run: Callable[..., Sample], challenge: Challenge, seed: int) -> dict[str, float]:
    sizes = []

    def counted(x: np.ndarray) -> np.ndarray:
        sizes.append(len(x))
        return challenge.log_likelihood(x)

    started = time.process_time()
    with threadpool_limits(1):
        points, weights, log_evidence = run(counted, challenge.prior, seed)
    seconds = time.process_time() - started
    score = challenge.score(points[weights > 0], weights[weights > 0], log_evidence)
    return {"evaluations": sum(sizes), "cpu_seconds": seconds, **vars(score), "right": score.right}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("problems", nargs="*", default=PROBLEMS, metavar="PROBLEM")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=["nautilus", "dynesty"])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    measure(run_workbench, CHALLENGES["parabolas_6"](), 0)  # loads the kernels
    ratios = []
    for name in options.problems:
        samplers = {"workbench": run_workbench} | {peer: PEERS[peer] for peer in options.peers}
        rows = {k: measure(run, CHALLENGES[name](), options.seed) for k, run in samplers.items()}
        table = pd.DataFrame.from_dict(rows, orient="index")
        print(f"\n{name}\n{table.round(3).to_string()}", flush=True)
        costs = table[["evaluations", "cpu_seconds"]]
        ratios.append(costs.drop("workbench").min() / costs.loc["workbench"])
    means = np.exp(np.log(pd.DataFrame(ratios)).mean())
    print("\nThe cheapest peer's cost over ours, geometric mean:", means.round(1).to_dict())


if __name__ == "__main__":
    main()
