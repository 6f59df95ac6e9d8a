"""The fits and rounds of a run as plain data, for its checkpoint. `takeover` reads them back."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.engine.coordinates.description import describe, rebuild
from workbench.engine.coordinates.straightening import Straightening
from workbench.engine.coordinates.warp import Warp
from workbench.engine.mixture import Full
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.mixture.wrapped import WrappedGaussians
from workbench.engine.samplers.automatic.fitting.fit import Fit, Piece
from workbench.engine.samplers.automatic.frame import Frame
from workbench.engine.samplers.automatic.symmetry import Symmetry
from workbench.engine.samplers.plan import Memo

ROUND, PROGRESS = "round 1", "progress 1"  # with the version of their contents


def round_memo(
    images: Sequence[Fit], exploring: bool, size: int, first: bool, rng: np.random.Generator
) -> Memo:
    """A memo of the fits and random state, from which `size` draws of each can be repeated."""
    state = rng.bit_generator.state
    content = {"exploring": exploring, "size": size, "first": first, "rng": state}
    return Memo(ROUND, lambda: content | {"images": [plain_fit(image) for image in images]})


def plain_fit(fit: Fit) -> dict[str, Any]:
    pieces = []
    for piece in fit.pieces:
        gaussians = piece.gaussians
        assert isinstance(gaussians.form, Full)
        periods = gaussians.periods if isinstance(gaussians, WrappedGaussians) else None
        warp = None if piece.warp is None else describe(piece.warp)
        pieces.append((gaussians.means, gaussians.form.roots, gaussians.weights, periods, warp))
    return {"pieces": pieces, "shares": fit.shares}


def restored_fit(plain: dict[str, Any]) -> Fit:
    pieces = []
    for means, roots, weights, periods, described in plain["pieces"]:
        form, warp = Full.from_roots(roots), described and rebuild(described)
        if not isinstance(warp, Warp | None):
            raise ValueError("not a warp")
        if periods is None:
            pieces.append(Piece(Gaussians(means, form, weights), warp))
        else:
            pieces.append(Piece(WrappedGaussians(means, form, weights, periods), warp))
    return Fit(tuple(pieces), plain["shares"])


def plain_frame(frame: Frame, group: Sequence[Symmetry]) -> dict[str, Any]:
    return {
        "margins": frame.straightening.margins,
        "seams": frame.straightening.seams,
        "periods": frame.periods,
        "group": [(each.order, each.signs, each.turns) for each in group],
    }


def restored_frame(plain: dict[str, Any], base: Frame) -> tuple[Frame, list[Symmetry]]:
    frame = base.straightened(Straightening(plain["margins"], plain["seams"]))
    frame.periods = plain["periods"]
    return frame, [Symmetry(*each) for each in plain["group"]]
