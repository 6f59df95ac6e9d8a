"""The sparse table of component densities at the bank's draws.

A block of the table is four arrays in compressed-row form, one row per draw:
`starts` (rows + 1), `columns` (component of each entry), `ratios` (the entry's density over the
row's largest) and `shifts` (the log of that largest). Entries more than `cutoff` nats below the
row's largest are left out.
"""

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.compiling import kernel
from workbench.engine.kernels.threads import SAFE_FASTMATH

Block = tuple[Array, Array, Array, Array]

_UNDERFLOW = 1e-280


@kernel()
def box_tree(lows: Array, highs: Array, order: Array) -> tuple[Array, Array]:
    """Bounding boxes of a binary tree in heap layout, whose leaves are the boxes in `order`."""
    leaves = 1
    while leaves < len(order):
        leaves *= 2
    tree_lows = np.full((2 * leaves, lows.shape[1]), np.inf)
    tree_highs = np.full((2 * leaves, lows.shape[1]), -np.inf)
    for node in range(leaves + len(order) - 1, 0, -1):
        for k in range(lows.shape[1]):
            if node >= leaves:
                tree_lows[node, k] = lows[order[node - leaves], k]
                tree_highs[node, k] = highs[order[node - leaves], k]
            else:
                tree_lows[node, k] = min(tree_lows[2 * node, k], tree_lows[2 * node + 1, k])
                tree_highs[node, k] = max(tree_highs[2 * node, k], tree_highs[2 * node + 1, k])
    return tree_lows, tree_highs


@kernel()
def _boxes_meeting(draws: Array, lows: Array, highs: Array, order: Array, found: Array) -> int:
    """Write to `found` the leaves whose box meets that of `draws`, and return their number."""
    dimension, leaves = draws.shape[1], len(lows) // 2
    low, high = draws[0].copy(), draws[0].copy()
    for j in range(len(draws)):
        for k in range(dimension):
            low[k], high[k] = min(low[k], draws[j, k]), max(high[k], draws[j, k])
    stack = np.ones(128, np.int64)
    depth, count = 1, 0
    while depth:
        depth -= 1
        node, meets = stack[depth], True
        for k in range(dimension):
            meets &= lows[node, k] <= high[k] and highs[node, k] >= low[k]
        if meets and node >= leaves:
            found[count] = order[node - leaves]
            count += 1
        elif meets:
            stack[depth], stack[depth + 1] = 2 * node + 1, 2 * node
            depth += 2
    return count


@kernel()
def _grown(array: Array, needed: int) -> Array:
    larger = np.empty(2 * needed, array.dtype)
    for i in range(len(array)):
        larger[i] = array[i]
    return larger


@kernel(fastmath=SAFE_FASTMATH)
def _log_densities(
    draws: Array, near: Array, means: Array, whiteners: Array, peaks: Array
) -> Array:
    """(draws, near) log densities. Near components run along the innermost, vectorised loop."""
    dimension, count = draws.shape[1], len(near)
    diagonal = whiteners.shape[2] == 1
    centres, scales = np.empty((dimension, count)), np.empty((dimension, dimension, count))
    heights, white = np.empty(count), np.empty(count)
    for c in range(count):
        heights[c] = peaks[near[c]]
        for k in range(dimension):
            centres[k, c] = means[near[c], k]
            for m in range(k if diagonal else 0, k + 1):
                scales[k, m, c] = whiteners[near[c], k, 0 if diagonal else m]
    values = np.empty((len(draws), count))
    for j in range(len(draws)):
        for c in range(count):
            values[j, c] = heights[c]
        for k in range(dimension):
            for c in range(count):
                white[c] = 0.0
            for m in range(k if diagonal else 0, k + 1):
                position = draws[j, m]
                for c in range(count):
                    white[c] += scales[k, m, c] * (position - centres[m, c])
            for c in range(count):
                values[j, c] -= 0.5 * white[c] * white[c]
    return values


@kernel(fastmath=SAFE_FASTMATH)
def _append_rows(
    values: Array, near: Array, cutoff: float, first_row: int, block: Block
) -> None:  # fmt: skip
    starts, columns, gaps, shifts = block
    end = starts[first_row]
    for j in range(len(values)):
        top = -np.inf
        for c in range(len(near)):
            top = max(top, values[j, c])
        for c in range(len(near)):
            gap = values[j, c] - top
            # Always writing and sometimes advancing avoids a branch that cannot be predicted.
            columns[end], gaps[end] = near[c], gap
            end += gap >= -cutoff
        starts[first_row + j + 1], shifts[first_row + j] = end, top


@kernel()
def _near_gaps(
    bank: Array,
    means: Array,
    whiteners: Array,
    peaks: Array,
    tree: tuple[Array, Array, Array],
    cutoff: float,
) -> Block:
    n_draws = bank.shape[1]
    rows = len(bank) * n_draws
    starts, shifts = np.zeros(rows + 1, np.int64), np.empty(rows)
    columns, gaps = np.empty(16 * rows, np.uint32), np.empty(16 * rows, np.float32)
    found = np.empty(len(means), np.uint32)
    for i in range(len(bank)):
        near = found[: _boxes_meeting(bank[i], tree[0], tree[1], tree[2], found)]
        needed = starts[i * n_draws] + n_draws * len(near) + 1
        if needed > len(columns):
            columns, gaps = _grown(columns, needed), _grown(gaps, needed)
        values = _log_densities(bank[i], near, means, whiteners, peaks)
        _append_rows(values, near, cutoff, i * n_draws, (starts, columns, gaps, shifts))
    return starts, columns, gaps, shifts


def _finished(block: Block) -> Block:
    """NumPy's vectorised float32 exp is three times as fast as numba's scalar one."""
    starts, columns, gaps, shifts = block
    return starts, columns[: starts[-1]].copy(), np.exp(gaps[: starts[-1]]), shifts


def near_block(
    bank: Array,
    means: Array,
    whiteners: Array,
    peaks: Array,
    tree: tuple[Array, Array, Array],
    cutoff: float,
) -> Block:
    """The block for a (components, M, d) piece of the bank, visiting only nearby components.

    `whiteners` are lower triangular (N, d, d), or diagonals as (N, d, 1). `peaks` are the log
    densities at the means. `tree` is the output of `box_tree`, followed by its `order`.
    """
    return _finished(_near_gaps(bank, means, whiteners, peaks, tree, cutoff))


def sparsified_block(log_densities: Array, cutoff: float) -> Block:
    """The block for a dense (rows, N) array of log densities."""
    rows, size = len(log_densities), log_densities.size + 1
    block = (
        np.zeros(rows + 1, np.int64),
        np.empty(size, np.uint32),
        np.empty(size, np.float32),
        np.empty(rows),
    )
    everyone = np.arange(log_densities.shape[1], dtype=np.uint32)
    _append_rows(np.ascontiguousarray(log_densities), everyone, cutoff, 0, block)
    return _finished(block)


@kernel(fastmath=SAFE_FASTMATH)
def log_mixture(
    block: Block, weights: Array, log_weights: Array, draws: Array, cutoff: float, out: Array
) -> None:
    """out[i, b] = log Σ_l w_l N_l(s), where s is draw `draws[i, b]` of the block's i-th component.

    One row of `draws` serves all components. Where every component in a row of the table has
    weight zero, the value is its upper bound: `cutoff` below the row's largest density.
    """
    starts, columns, ratios, shifts = block
    n_draws = len(shifts) // len(out)
    for i in range(len(out)):
        chosen = draws[min(i, len(draws) - 1)]
        for b in range(len(chosen)):
            row = i * n_draws + chosen[b]
            first, last = np.uint64(starts[row]), np.uint64(starts[row + 1])
            total = 0.0
            for entry in range(first, last):
                total += weights[columns[entry]] * ratios[entry]
            if total > _UNDERFLOW:
                out[i, b] = shifts[row] + np.log(total)
                continue
            top = -np.inf
            for entry in range(first, last):
                top = max(top, log_weights[columns[entry]])
            if top == -np.inf:
                out[i, b] = shifts[row] - cutoff
                continue
            total = 0.0
            for entry in range(first, last):
                gap = log_weights[columns[entry]] - top
                if gap > -cutoff - 40.0:
                    total += np.exp(gap) * ratios[entry]
            out[i, b] = shifts[row] + top + np.log(total)
