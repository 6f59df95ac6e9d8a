"""Names as labels: well-formed LaTeX is typeset, and all other text is shown as it is."""

import re
from functools import lru_cache

from workbench.engine.results.text import DOLLAR, is_formula, split_formulas

INVISIBLE = "\u200b"
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f]")
_BOKEH_FORMULA = re.compile(r"\$\$(.*?)\$\$|\\\[(.*?)\\\]|\\\((.*?)\\\)", re.DOTALL)


def text_label(name: object) -> str:
    """Text that Matplotlib can draw. Applying it twice changes nothing."""
    return "\n".join(map(_line, _CONTROL.sub(" ", str(name)).split("\n")))


def legend_label(name: object) -> str:
    """A legend would leave out a name that starts with an underscore."""
    text = text_label(name)
    return INVISIBLE + text if text.startswith("_") else text


def bokeh_label(name: str) -> str:
    """Bokeh has no escape for its formulas' delimiters, so a zero-width space parts them."""

    def checked(match: re.Match[str]) -> str:
        source = match[match.lastindex or 0]
        indexed = source.isdigit()  # as in x\[0\]
        return match[0] if is_formula(source) and not indexed else _parted(match[0])

    return _BOKEH_FORMULA.sub(checked, name)


def _parted(text: str) -> str:
    return re.sub(r"[$\\]", rf"\g<0>{INVISIBLE}", text)


@lru_cache(maxsize=1024)
def _line(text: str) -> str:
    if len(split_formulas(text)) > 1:
        from matplotlib.mathtext import MathTextParser

        try:
            MathTextParser("path").parse(text)
            return text
        except ValueError:
            pass
    return DOLLAR.sub(r"\\$", text)
