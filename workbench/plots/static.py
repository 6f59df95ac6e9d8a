"""Figures as plain images, which show without JavaScript and keep a notebook small."""

from typing import TYPE_CHECKING, Any

import holoviews as hv

if TYPE_CHECKING:
    from IPython.display import Image


def png(figure: Any, *, dpi: int = 100) -> "Image":
    """The figure as an image that a notebook stores as PNG. Its `data` are the file's bytes."""
    from IPython.display import Image

    data, _ = hv.Store.renderers["matplotlib"].instance(dpi=dpi)(figure, fmt="png")
    return Image(data, format="png")
