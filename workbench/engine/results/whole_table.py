"""A DataFrame for a table that is meant to be read. Import it late, since it loads pandas."""

import pandas as pd

from workbench.engine.results.text import html_table


class WholeTable(pd.DataFrame):
    """A table that prints every column, even those that do not fit the terminal."""

    def _shown(self) -> pd.DataFrame:
        return self

    def __repr__(self) -> str:
        return self._shown().to_string(line_width=120, max_rows=pd.get_option("display.max_rows"))

    def _repr_html_(self) -> str:
        return html_table(self._shown(), max_rows=pd.get_option("display.max_rows"))


class Ranking(WholeTable):
    """The table of `compare`. Only its display is rounded."""

    def _shown(self) -> pd.DataFrame:
        shown = pd.DataFrame(self).copy()
        for name in self.select_dtypes(float):
            shown[name] = self[name].map(_probability if name == "probability" else _logarithm)
        return shown


def _probability(value: float) -> str:
    return f"{value:.1e}" if 0 < value < 0.001 else f"{value:.3f}"


def _logarithm(value: float) -> str:
    """A small error does not print as zero."""
    return f"{value:.1g}" if 0 < abs(value) < 0.001 else f"{value:.3f}"
