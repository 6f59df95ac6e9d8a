"""The map from unconstrained coordinates onto a prior's limits, for NumPy and for JAX."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from workbench.engine.coordinates.base import Coordinates, Fixed, Identity, SideBySide
from workbench.engine.coordinates.bounds import HalfLine, Logit, strictly_inside
from workbench.engine.coordinates.prior import Prior


class Support:
    """`coordinates` serves NumPy rows, and `to_user` is its twin for one JAX point."""

    def __init__(self, prior: Prior) -> None:
        parts = [_part(low, high) for low, high in zip(prior.low, prior.high, strict=True)]
        plain = all(isinstance(part, Identity) for part in parts)
        self.coordinates: Coordinates = Identity(len(parts)) if plain else SideBySide(parts)
        self._plain, self._template, self._free = plain, prior.low, np.flatnonzero(prior.free)
        self._low, self._high = prior.low[prior.free], prior.high[prior.free]

    def to_user(self, z: Any) -> tuple[Any, Any]:
        """The user's point, with its fixed values, and log |det dx/dz|."""
        if self._plain:
            return z, 0.0
        low, high = self._low, self._high
        x, log_jacobian = z, 0.0
        if len(rays := np.flatnonzero(np.isfinite(low) != np.isfinite(high))):
            rising = np.isfinite(low[rays])
            edges, directions = np.where(rising, low[rays], high[rays]), np.where(rising, 1, -1)
            x = x.at[rays].set(edges + directions * jnp.exp(z[rays]))
            log_jacobian += z[rays].sum()
        if len(spans := np.flatnonzero(np.isfinite(low) & np.isfinite(high))):
            logits, widths = z[spans], high[spans] - low[spans]
            from_below = low[spans] + widths * jax.nn.sigmoid(logits)
            from_above = high[spans] - widths * jax.nn.sigmoid(-logits)
            x = x.at[spans].set(jnp.where(logits < 0, from_below, from_above))
            shares = jax.nn.log_sigmoid(logits) + jax.nn.log_sigmoid(-logits)
            log_jacobian += (shares + np.log(widths)).sum()
        inner = [strictly_inside(np.array(edges), *edges) for edges in zip(low, high, strict=True)]
        x = jnp.clip(x, *np.transpose(inner))
        if len(self._free) < len(self._template):
            x = jnp.asarray(self._template).at[self._free].set(x)
        return x, log_jacobian


def _part(low: float, high: float) -> Coordinates:
    if low == high:
        return Fixed(low)
    if np.isfinite(low):
        return Logit(low, high) if np.isfinite(high) else HalfLine(low, 1)
    return HalfLine(high, -1) if np.isfinite(high) else Identity(1)
