"""A figure that stands apart from pyplot, so that any thread may draw one."""

import io
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from workbench.engine.results.text import DOLLAR

FONT_SIZE = 10

_SCREEN_DPI, _WIDEST_ON_SCREEN = 110, 1500
_SMALLEST_FONT = 6.0
_FULLEST = 0.93  # of a panel, so that neighbouring labels do not read as one


class ReportFigure(Figure):
    """A figure unknown to pyplot, so a notebook shows it only as a cell's last value."""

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


def fit_labels(figure: Figure) -> None:
    """Break, and then shrink, each axis label that is longer than its panel."""
    for axes in figure.axes:
        _fit(axes.xaxis.label, "width", _FULLEST * axes.bbox.width)
        _fit(axes.yaxis.label, "height", _FULLEST * axes.bbox.height)


def _fit(label: Text, side: str, room: float) -> None:
    def length(text: str) -> float:
        label.set_text(text)
        return getattr(label.get_window_extent(), side)

    text = label.get_text()
    if not text or length(text) <= room:
        return
    forms = [text]
    if "\n" not in text:
        spaces = [i for i, letter in enumerate(text) if letter == " "]
        outside_formulas = [i for i in spaces if len(DOLLAR.findall(text[:i])) % 2 == 0]
        forms += [f"{text[:i]}\n{text[i + 1 :]}" for i in outside_formulas]
    if (least := length(min(forms, key=length))) > room:
        label.set_fontsize(max(float(label.get_fontsize()) * room / least, _SMALLEST_FONT))


def captioned(name: str, reliable: bool) -> str:
    """A legend's entry. A figure never passes off a doubtful result as a sound one."""
    if reliable:
        return name
    return f"{name} (not reliable)" if name else "Not reliable"
