"""Mirror modes, told apart by geometry, so that any sampler's draws are sorted alike."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from workbench.problems.sensor_network.model import positions
from workbench.problems.sensor_network.network import Network

if TYPE_CHECKING:
    import pandas as pd


def mirror_lines(network: Network) -> dict[str, tuple[str, str]]:
    """Each sensor with just two ranges, and the two nodes in whose line it has a mirror image."""
    names, ranged = network.anchors + network.sensors, ~np.isnan(network.pair_tables()[1])
    ends = {names[i]: np.flatnonzero(ranged[i]) for i in range(len(network.anchors), len(names))}
    return {name: (names[to[0]], names[to[1]]) for name, to in ends.items() if len(to) == 2}


def mirror_masses(network: Network, draws: ArrayLike) -> "pd.Series":
    """The share of the draws in each mirror mode that has any, largest first.

    A mode is named like "7 left, 9 right": the side on which each sensor of `mirror_lines` lies,
    looking from the first node of its line to the second. A group of sensors can also flip
    together, which these names may not tell apart.
    """
    import pandas as pd

    places = positions(draws)
    if places.shape[1:] != (len(network.sensors), 2):
        shape, count = np.shape(draws), len(network.sensors)
        raise ValueError(f"draws has shape {shape}, but {count} sensors need (n, {2 * count}).")
    if not (lines := mirror_lines(network)):
        return pd.Series({"no mirrors": 1.0})
    columns = [*(network.anchor_positions @ [1, 1j]), *(places @ [1, 1j]).T]
    at = dict(zip(network.anchors + network.sensors, columns, strict=True))
    left = {
        name: ((at[name] - at[start]) * np.conj(at[end] - at[start])).imag > 0
        for name, (start, end) in lines.items()
    }
    shares = pd.DataFrame(left).value_counts(normalize=True)
    labels = [
        ", ".join(
            f"{name} {'left' if side else 'right'}" for name, side in zip(left, sides, strict=True)
        )
        for sides in shares.index
    ]
    return pd.Series(shares.to_numpy(), labels)
