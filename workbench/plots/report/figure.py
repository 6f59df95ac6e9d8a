"""A figure that stands apart from pyplot, so that any thread may draw one."""

import io
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

FONT_SIZE = 10

_SCREEN_DPI, _WIDEST_ON_SCREEN = 110, 1500


class ReportFigure(Figure):
    """It shows as a cell's last value, and only so, because pyplot does not know of it."""

    def _repr_png_(self) -> bytes:
        image, dpi = io.BytesIO(), min(_SCREEN_DPI, _WIDEST_ON_SCREEN / self.get_figwidth())
        self.savefig(image, format="png", dpi=dpi, bbox_inches="tight")
        return image.getvalue()

    def show(self, warn: bool = True) -> None:
        """Hand the figure to pyplot and show it: in a window, or under a notebook's cell."""
        import matplotlib.pyplot as plt

        if self.canvas.manager is None:
            adopt: Any = lambda *args, **kwargs: self  # noqa: E731
            plt.figure(FigureClass=adopt)
        plt.show()


def tidy(axes: Axes) -> None:
    axes.tick_params(labelsize=FONT_SIZE - 1.5, length=3, width=0.6)
    for spine in axes.spines.values():
        spine.set_linewidth(0.6)


def captioned(name: str, reliable: bool) -> str:
    """A legend's entry. A figure never passes off a doubtful result as a sound one."""
    if reliable:
        return name
    return f"{name} (not reliable)" if name else "Not reliable"
