"""Find the header among title rows, sheets and separators, by the names that it must hold."""

import difflib
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from workbench.errors import DataError
from workbench.reading.columns import Column
from workbench.reading.sheets import Row, Sheet, is_blank

_TITLE_ROWS = 100


@dataclass(frozen=True)
class Header:
    """The row at `position` in a sheet, as `names`, with how many of the wanted ones it has."""

    sheet: Sheet
    position: int
    names: list[str]
    found: int

    @property
    def body(self) -> list[Row]:
        return self.sheet.rows[self.position + 1 :]

    def places(self, name: str) -> list[int]:
        """The columns of exactly this name, or else those that differ in case and punctuation."""
        exact = [place for place, each in enumerate(self.names) if each == name.strip()]
        key = plain(name)
        return exact or [place for place, each in enumerate(self.names) if plain(each) == key != ""]

    def overflows(self, cells: list[Any]) -> bool:
        return not all(map(is_blank, cells[len(self.names) :]))


def plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def find_header(sheets: Sequence[Sheet], columns: Mapping[str, Column]) -> Header:
    needed = {option: column for option, column in columns.items() if not column.optional}
    headers = [_best_row(sheet, list(columns.values())) for sheet in sheets if sheet.rows]
    if not headers:
        raise DataError(f"{sheets[0].origin} is empty.")
    complete = [each for each in headers if all(each.places(c.name) for c in needed.values())]
    if not complete:
        raise _missing(max(headers, key=lambda each: (_is_cut(each), _merit(each))), needed)
    if len(complete) > 1 and complete[0].sheet.name is not None:
        names = ", ".join(repr(each.sheet.name) for each in complete)
        origin = complete[0].sheet.origin.rpartition(", sheet ")[0]
        raise DataError(f"{origin}: the sheets {names} all have these columns. Choose with sheet=.")
    return max(complete, key=_merit)


def _best_row(sheet: Sheet, columns: Sequence[Column]) -> Header:
    wanted = {plain(column.name) for column in columns}
    candidates = []
    for position, (_, cells) in enumerate(sheet.rows[: _TITLE_ROWS + 1]):
        names = ["" if cell is None else str(cell).strip() for cell in cells]
        candidates.append(Header(sheet, position, names, len(wanted & set(map(plain, names)))))
    best = max(candidates, key=lambda each: (each.found, sum(map(bool, each.names))))
    # One name may be a title. Several head a table, which a wider one below must not hide.
    return next(each for each in candidates if each.found == best.found) if best.found > 1 else best


def _is_cut(header: Header) -> bool:
    """Whether the separator parts most of the rows, and not just the words of the header."""
    rows = header.body[:_TITLE_ROWS]
    return 2 * sum(len(cells) > 1 for _, cells in rows) > len(rows)


def _merit(header: Header) -> tuple[int, bool, bool, int]:
    """A text is cut at the separator that shows the names, and that the rows agree with."""
    fits = not any(header.overflows(cells) for _, cells in header.body[:_TITLE_ROWS])
    wide = len(header.names) > 1 and header.sheet.separator != " "
    return header.found, wide, fits, len(header.names)


def _missing(header: Header, needed: Mapping[str, Column]) -> DataError:
    option, column = next(pair for pair in needed.items() if not header.places(pair[1].name))
    names = [name for name in header.names if name]
    shown = ", ".join(map(repr, names[:20])) + (", …" if len(names) > 20 else "")
    keys = {plain(name): name for name in names}
    close = difflib.get_close_matches(plain(column.name), keys, 1)
    example = repr(keys[close[0]]) if close else "'its name'"
    number = header.sheet.rows[header.position][0]
    where = "Its columns are" if number is None else f"Row {number} has"
    remedy = f"Name the right one with {option}={example}" if option.isidentifier() else "Check it"
    return DataError(
        f"{header.sheet.origin} has no column {column.name!r}. {where} {shown}. {remedy}."
    )
