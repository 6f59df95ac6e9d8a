"""What a notebook found: tables of figures of merit, and verdicts on published claims.

Each shows as a cell's output and keeps its values in that output's metadata. So a stored notebook
is its own record, and can be read without running it.
"""

import math
import numbers
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from workbench._checks import check_choice

VERDICTS = ("reproduced", "improved", "not reproduced")

_KEY = "workbench"


def report(name: str, table: pd.DataFrame | pd.Series | Mapping[str, Any], digits: int = 3) -> None:
    """Show a table under the caption `name`, and record its numbers as figures of merit.

    A number whose row, column or caption has the word "published" is recorded as the paper's own.
    """
    frame = table if isinstance(table, pd.DataFrame) else pd.Series(table).to_frame("value")
    texts = frame.astype(object).map(lambda value: _text(value, digits))
    merits = [
        {"table": name, "row": _label(row), "column": _label(column), "value": float(value)}
        for row, values in frame.astype(object).iterrows()
        for column, value in values.items()
        if isinstance(value, numbers.Real) and math.isfinite(value)
    ]
    for merit in merits:
        labels = f"{name} {merit['row']} {merit['column']}".lower()
        merit["source"] = "published" if "published" in labels else "computed"
    numbered = isinstance(frame.index, pd.RangeIndex)
    html = texts.to_html(border=0, index=not numbered).replace("\n", "").replace("  ", "")
    _show(
        {
            "text/html": f"<p><b>{name}</b></p>{html}",
            "text/plain": f"{name}\n{texts.to_string(index=not numbered)}",
        },
        {"merits": merits},
    )


def claim(
    statement: str, *, where: str, published: str, ours: str, verdict: str, reason: str
) -> None:
    """Show and record the verdict on one table or claim of the paper.

    Parameters
    ----------
    statement, where
        The claim in a sentence, and the section or table that makes it.
    published, ours
        The paper's value, and the value that this run computed.
    verdict
        "reproduced", "improved" (it holds, and better settings do better) or "not reproduced".
    reason
        Why, in a line.
    """
    check_choice("verdict", verdict, VERDICTS)
    text = (
        f"> **{verdict.capitalize()}.** *{statement}* ({where})\n>\n"
        f"> Published: {published}. Here: {ours}.\n>\n> {reason}"
    )
    record = {"claim": statement, "where": where, "published": published, "ours": ours}
    _show(
        {"text/markdown": text, "text/plain": f"{verdict.capitalize()}: {statement}"},
        {"claims": [record | {"verdict": verdict, "reason": reason}]},
    )


def recorded(notebook: Mapping[str, Any], kind: str) -> Iterator[dict[str, Any]]:
    """The "merits" or the "claims" in an executed notebook, in order."""
    for cell in notebook["cells"]:
        for output in cell.get("outputs", []):
            yield from output.get("metadata", {}).get(_KEY, {}).get(kind, [])


def _show(views: dict[str, str], records: dict[str, list[dict[str, Any]]]) -> None:
    from IPython.display import display

    display(views, raw=True, metadata={_KEY: records})


def _label(key: Any) -> str:
    return " / ".join(map(str, key)) if isinstance(key, tuple) else str(key)


def _text(value: Any, digits: int) -> str:
    if pd.isna(value) is True:
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, numbers.Real):
        return str(value)
    number = float(value)
    whole = number.is_integer() or abs(number) >= 10 ** (digits - 1)
    return f"{number:,.0f}" if whole and abs(number) < 1e10 else f"{number:.{digits}g}"
