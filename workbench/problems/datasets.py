"""The tables that come with the package. Their credits are in the README beside them."""

from pathlib import Path
from typing import TYPE_CHECKING

from workbench._checks import check_choice

if TYPE_CHECKING:
    import pandas as pd

_IN_WHEEL = Path(__file__).parent / "tables"
_IN_CHECKOUT = Path(__file__).parents[2] / "data"


def read_table(name: str) -> "pd.DataFrame":
    """A bundled table, by its file name without ".csv"."""
    import pandas as pd

    folder = _IN_WHEEL if _IN_WHEEL.is_dir() else _IN_CHECKOUT
    paths = {path.stem: path for path in sorted(folder.glob("*.csv"))}
    if not paths:
        raise FileNotFoundError(f"The bundled tables are missing from {folder}. Reinstall.")
    return pd.read_csv(paths[check_choice("name", name, paths)])
