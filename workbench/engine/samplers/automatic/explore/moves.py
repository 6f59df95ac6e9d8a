"""Metropolis moves for the automatic sampler's chains, which a fit can guide."""

import numpy as np

from workbench._typing import Array
from workbench.engine.kernels.logspace import log_sum
from workbench.engine.mixture import Full
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.samplers.automatic.archive import Points
from workbench.engine.samplers.automatic.frame import Frame
from workbench.engine.samplers.automatic.measured_fit import MeasuredFit
from workbench.engine.samplers.plan import Plan
from workbench.engine.samplers.search.moves import BlindMoves, Proposed, Repertoire

# The chances of a redraw, a short step, differential evolution and a step within the fit.
_GUIDED = (0.2, 0.05, 0.25, 0.5)
_SHORTEST_GUIDED_STEP = 0.06


class Moves(BlindMoves):
    """The moves that need no fit, and steps within the components of a fit if one is `known`."""

    def __init__(
        self,
        frame: Frame,
        rng: np.random.Generator,
        known: MeasuredFit | None = None,
        focus: Array | None = None,
    ) -> None:
        super().__init__(frame, rng, frame.periodic, focus)
        self._known = known

    def step(self, states: Points, partners: Array, beta: float = 1.0) -> Plan[Points]:
        return Points(*(yield from self.advance(states.z, states.heights, partners, beta)))

    def _repertoire(self, partners: Array) -> Repertoire:
        blind = super()._repertoire(partners)
        if self._known is None:
            return blind
        return list(zip([*(move for move, _ in blind), self._guided_step], _GUIDED, strict=True))

    def _guided_step(self, z: Array) -> Proposed:
        """A Crank-Nicolson step within a component that is picked by its responsibility.

        That is reversible under the fit, and follows its warp.
        """
        assert self._known is not None
        fit, straightening, rng = self._known.fit, self._known.frame.straightening, self._rng
        v = straightening.from_user(z)
        log_joint = fit.log_joint(v)
        log_old = log_sum(log_joint)
        shares = np.exp(log_joint - log_old[:, None]).cumsum(1)
        picks = (shares < rng.random((len(z), 1))).sum(1).clip(max=len(fit) - 1)
        subsets = self._subsets(len(z)) | (rng.random((len(z), 1)) < 0.6)
        lengths = np.minimum(2 * self._log_uniform(_SHORTEST_GUIDED_STEP, len(z)), 1.0) * subsets
        moved = np.empty(v.shape)
        for piece in fit.pieces:
            gaussians = piece.gaussians
            own, picks = picks, picks - len(gaussians)
            rows = np.flatnonzero((own >= 0) & (picks < 0))
            if len(rows):
                u = self._within(gaussians, own[rows], piece.pull_back(v[rows])[0], lengths[rows])
                moved[rows] = piece.push_forward(u)
        new, log_jacobian = straightening.push_forward(moved)
        log_old -= straightening.log_slopes(v, z).sum(1)
        return new, log_old - log_sum(fit.log_pieces(moved)) + log_jacobian

    def _within(self, gaussians: Gaussians, picks: Array, u: Array, lengths: Array) -> Array:
        form, means = gaussians.form, gaussians.means[picks]
        assert isinstance(form, Full)
        white = form.whitened(picks, gaussians.unwrap_each(u - means, picks))
        offsets = form.coloured(picks, self._crank_nicolson(white, lengths))
        # A step across the cut of a periodic component would not be reversible.
        beyond = (gaussians.unwrap_each(offsets.copy(), picks) != offsets).any(1, keepdims=True)
        return np.where(beyond, np.nan, gaussians.wrap(means + offsets))
