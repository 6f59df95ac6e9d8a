"""Print the table of docs/best-fit.md: evaluations, and the shortfall in log-likelihood."""

import numpy as np
from scipy import optimize
from test_maximise import ROUGH, Gaussian

import workbench as wb

METHODS = ("L-BFGS-B", "Powell", "Nelder-Mead")


def problems():
    wide, model = Gaussian(21), Gaussian(10, thinnest=0.1)
    yield "Correlated Gaussian, 21", wide, wide.bounds, 0
    yield "Rosenbrock, 5", lambda x: -optimize.rosen(x.T), np.tile([-5, 5], (5, 1)), 0
    cut, scales = model.bounds.copy(), model.scales
    cut[::3, 0] = (model.mean + scales / 2)[::3]
    rows, wanted = model.whiten * scales, model.whiten @ model.mean
    exact = optimize.lsq_linear(rows, wanted, cut.T / scales, method="bvls")
    yield "Maximum on the prior's edges, 10", model, cut, -exact.cost
    for name, kind in (("Kinks", "kinks"), ("Maximum on a wall", "wall")):
        shape, top, _ = ROUGH[kind]
        yield f"{name}, 10", lambda x, shape=shape: shape(model.scores(x)), model.bounds, top


def row(name, fn, bounds, top):
    target = wb.Target(fn, bounds=bounds, vectorized=True)
    result = wb.sample(target, seed=0)
    best = wb.maximise(target, start=result, seed=0)
    start, spread = result.points[result.log_likelihood.argmax()], result.draws.std(0)
    cells = [(result.n_evaluations, result.log_likelihood.max())]
    cells.append((best.n_evaluations, best.log_likelihood))
    for method in METHODS:
        found = optimize.minimize(
            lambda step: -fn((start + spread * step)[None])[0],
            np.zeros(len(start)),
            method=method,
            bounds=(bounds - start[:, None]) / spread[:, None],
        )
        cells.append((found.nfev, -found.fun))
    return " | ".join(["", name, *(f"{n:,}; {abs(top - height):.1g}" for n, height in cells), ""])


if __name__ == "__main__":
    with np.errstate(invalid="ignore"):
        for problem in problems():
            print(row(*problem).strip())
