"""Figures as plain images, which show without JavaScript and keep a notebook small."""

import io
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import holoviews as hv
from matplotlib import pyplot
from matplotlib.figure import Figure
from PIL import Image as Bitmap

from workbench.engine.results.figures.conventions import FIGURE_FOLDER_VARIABLE

if TYPE_CHECKING:
    from IPython.display import Image

_PRINT_DPI = 200
_LARGE_BYTES = 120_000


def png(figure: Any, name: str = "figure", *, dpi: int = 100) -> "Image":
    """A HoloViews or Matplotlib figure as an image that a notebook stores. `data` is the PNG.

    Under `workbench reproduce` it is also written out under `name`, as PNG and as PDF.
    """
    from IPython.display import Image

    if not re.fullmatch(r"[\w-]+", name):
        raise ValueError(f"name becomes a file name, so use letters, digits and _, not {name!r}.")
    if not isinstance(figure, Figure):
        figure = hv.render(figure, backend="matplotlib")
    pyplot.close(figure)
    if folder := os.environ.get(FIGURE_FOLDER_VARIABLE):
        _export(figure, Path(folder), name)
    return Image(_compact_png(figure, dpi), format="png")


def _export(figure: Figure, folder: Path, name: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    number = len(list(folder.glob("*.pdf"))) + 1
    for suffix in ("png", "pdf"):
        path = folder / f"{number:02}_{name}.{suffix}"
        figure.savefig(path, dpi=_PRINT_DPI, bbox_inches="tight")


def _compact_png(figure: Figure, dpi: int) -> bytes:
    """A palette of 256 colours cuts a crowded figure to a third, but puts bands in a gradient."""
    full, compact = io.BytesIO(), io.BytesIO()
    figure.savefig(full, format="png", dpi=dpi, bbox_inches="tight", facecolor="white")
    if full.tell() < _LARGE_BYTES:
        return full.getvalue()
    colours = Bitmap.open(full).convert("RGB")
    colours.quantize(256, Bitmap.Quantize.MAXCOVERAGE).save(compact, "png", optimize=True)
    return compact.getvalue()
