"""WGMA's formulas in plain NumPy on a dense table: the twin that the fast sampler must match."""

import numpy as np
from random_mixtures import dense_log_densities
from scipy.special import logsumexp, softmax


def project_by_bisection(vector):
    low, high = vector.max() - 1, vector.max()
    for _ in range(60):
        level = (low + high) / 2
        low, high = (level, high) if np.maximum(vector - level, 0).sum() > 1 else (low, level)
    return np.maximum(vector - level, 0)


def dense_wgma(
    means,
    matrices,
    bank,
    log_density,
    *,
    iterations,
    update="mirror",
    gradient="monte_carlo",
    divergence_order=0,
    batches=None,
    exact_entropy=False,
    centre_gradient=True,
    **schedules,
):
    """The reported weights and each iteration's weights, from equal ones, on an (N, M, d) bank.

    `batches` lists the draws that each iteration of a noisy gradient uses.
    """
    points = bank.mean(1, keepdims=True) if gradient == "mean_draw" else bank
    count, draws, dimension = points.shape
    rows = points.reshape(-1, dimension)
    table = dense_log_densities(rows, means, matrices).reshape(count, draws, count)
    own, log_p = np.einsum("imi->im", table), log_density(rows).reshape(count, draws)
    weights, path = np.full(count, 1 / count), []

    def now(name, default):
        value = schedules.get(name, default)
        return value(len(path) + 1) if callable(value) else value

    for k in range(iterations):
        log_q = np.log(np.exp(logsumexp(table, axis=2, b=weights)) + now("density_floor", 0))
        floored = np.log(np.exp(log_p) + now("target_floor", 0))
        shaped = now("tempering", 1) * floored
        if now("standardise", 0):
            shaped = (shaped - floored.mean()) / floored.std() ** now("standardise", 0)
        gaps = log_q - shaped
        if exact_entropy:
            entropies = np.linalg.slogdet(2 * np.pi * np.e * matrices)[1] / 2
            gaps = gaps - own - entropies[:, None]
        if gradient == "density_weighted":
            slope = 1 + (np.exp(own) * gaps).sum(1)
        elif divergence_order:
            slope = 1 - np.log(np.exp(-divergence_order * gaps).mean(1)) / divergence_order
        else:
            slope = 1 + (gaps if batches is None else gaps[:, batches[k]]).mean(1)
        slope = slope + now("entropy_penalty", 0) * (1 + np.log(np.maximum(weights, 1e-12)))
        if centre_gradient:
            slope = slope - weights @ slope
        descent = now("step_size", None) * slope
        if update == "mirror":
            moved = softmax(np.log(weights) - descent)
        elif update == "projected":
            moved = project_by_bisection(weights - descent)
        else:
            moved = np.clip(weights - descent, 0, 1)
        moved = moved ** (1 / now("temperature", 1))
        weights = (1 - now("mixing", 1)) * weights + now("mixing", 1) * moved / moved.sum()
        weights = (1 - now("weight_floor", 0)) * weights + now("weight_floor", 0) / count
        window = round(now("polyak_window", 1))
        path.append(weights)
    return np.mean(path[-window:], axis=0), np.array(path)
