"""The density of every component at every draw of a bank, held sparsely."""

import numpy as np
from scipy.spatial import cKDTree

from workbench._checks import check_fits_in_memory
from workbench._typing import Array
from workbench.engine.kernels import overlap
from workbench.engine.kernels.threads import slices, spread
from workbench.engine.mixture.covariances import Diagonal, Full
from workbench.engine.mixture.gaussians import Gaussians

_MAX_TREE_DIMENSION = 12
_BYTES_PER_ENTRY = 8
_ROWS_PER_BLOCK = 16_384
_ENTRIES_PER_BLOCK = 2_000_000
_SMALL_TABLE_BYTES = 2e8
_MIN_ROWS_TO_SHARE = 2_000


class DensityTable:
    """Gives log q(s) = log Σ_l w_l N_l(s) at the draws s of an (N, M, d) bank, for any weights.

    Densities more than `cutoff` nats below the largest at a draw count as zero. Where components
    overlap only locally, time and memory therefore grow with N, not with N². Without
    `precompute`, each block of the table is built when needed and then dropped.
    """

    def __init__(self, gaussians: Gaussians, bank: Array, cutoff: float, precompute: bool) -> None:
        self._gaussians, self._bank, self._cutoff = gaussians, bank, float(cutoff)
        self._whiteners = _triangular_whiteners(gaussians)
        self._tree = None if self._whiteners is None else self._reach_tree()
        count, draws = bank.shape[:2]
        rows = count * draws
        per_row = self._entries_per_row()
        if precompute:
            check_fits_in_memory(
                f"The table of {count:,} overlapping components at {rows:,} draws",
                _BYTES_PER_ENTRY * rows * per_row,
                "Use fewer or narrower components, fewer draws, or precompute=False.",
            )
        visited = per_row if self._tree is not None else max(count, gaussians.dimension)
        block_rows = min(_ROWS_PER_BLOCK, _ENTRIES_PER_BLOCK / visited)
        if rows >= _MIN_ROWS_TO_SHARE:
            block_rows = min(block_rows, rows / 2 + draws)
        self._pieces = slices(count, int(block_rows // draws))
        self._blocks = (
            spread(lambda piece: self._block(bank[piece]), self._pieces) if precompute else None
        )

    def log_mixture(self, log_weights: Array, draws: Array | None = None) -> Array:
        """log q as (N, M), or at (N, B) chosen `draws`: B indices for each component."""
        in_order = np.arange(self._bank.shape[1] if draws is None else draws.shape[1])[None]
        # Subnormal weights would slow every product they enter.
        weights = np.where(log_weights > -660, np.exp(np.maximum(log_weights, -660)), 0.0)
        values = np.empty((len(self._bank), in_order.size))

        def fill(index: int) -> None:
            piece = self._pieces[index]
            chosen = in_order if draws is None else np.ascontiguousarray(draws[piece])
            if self._blocks is None:
                bank = np.take_along_axis(self._bank[piece], chosen[..., None], axis=1)
                block, rows = self._block(bank), in_order
            else:
                block, rows = self._blocks[index], chosen
            overlap.log_mixture(block, weights, log_weights, rows, self._cutoff, values[piece])

        spread(fill, range(len(self._pieces)))
        return values

    def _block(self, bank: Array) -> overlap.Block:
        gaussians, bank = self._gaussians, np.ascontiguousarray(bank)
        if self._tree is None or self._whiteners is None:
            dense = gaussians.log_components(bank.reshape(-1, gaussians.dimension))
            return overlap.sparsified_block(dense, self._cutoff)
        return overlap.near_block(
            bank, gaussians.means, self._whiteners, gaussians.log_peaks, self._tree, self._cutoff
        )

    def _entries_per_row(self) -> float:
        """An upper bound if even that makes a small table, else an estimate from a few rows."""
        count, draws = self._bank.shape[:2]
        if _BYTES_PER_ENTRY * count**2 * draws < _SMALL_TABLE_BYTES:
            return min(count, 200)
        probes = self._bank[:: max(count // 64, 1), :1]
        return len(self._block(probes)[1]) / len(probes)

    def _reach_tree(self) -> tuple[Array, Array, Array]:
        """A tree of boxes, one per component, outside which it is below every draw's cutoff."""
        gaussians = self._gaussians
        faintest = own_log_densities(gaussians, self._bank).min() - self._cutoff
        sds = np.sqrt(gaussians.form.marginal_variances(gaussians.dimension))
        reach = sds * np.sqrt(2 * (gaussians.log_peaks - faintest))[:, None]
        order = cKDTree(gaussians.means / sds.mean(0), leafsize=2).indices
        return *overlap.box_tree(gaussians.means - reach, gaussians.means + reach, order), order


def own_log_densities(gaussians: Gaussians, bank: Array) -> Array:
    """log N_i(s_ij), as (N, M): each draw's density under the component that it came from."""
    form = gaussians.form
    if isinstance(form, Diagonal):
        white = (bank - gaussians.means[:, None]) / np.sqrt(form.variances)[:, None]
    elif isinstance(form, Full):
        white = (bank - gaussians.means[:, None]) @ form.whiteners.transpose(0, 2, 1)
    else:
        alone = gaussians.reweighted(np.ones(len(gaussians)))
        return np.array(
            [alone.take(np.array([i])).log_components(draws)[:, 0] for i, draws in enumerate(bank)]
        )
    return gaussians.log_peaks[:, None] - 0.5 * np.einsum("nmd,nmd->nm", white, white)


def _triangular_whiteners(gaussians: Gaussians) -> Array | None:
    """What the tree kernel needs, or None where boxes prune too little and BLAS is faster."""
    form, dimension = gaussians.form, gaussians.dimension
    if dimension > _MAX_TREE_DIMENSION:
        return None
    if isinstance(form, Diagonal):
        return np.ascontiguousarray(form.marginal_variances(dimension)[..., None] ** -0.5)
    return form.whiteners if isinstance(form, Full) else None
