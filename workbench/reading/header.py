"""Find the header among title rows, sheets and separators, by the names that it must hold."""

import difflib
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from workbench.errors import DataError
from workbench.reading.columns import Column
from workbench.reading.sheets import MAX_ROWS, Row, Sheet, is_blank

_TITLE_ROWS = _TRIAL_ROWS = 100


@dataclass(frozen=True)
class Header:
    """A row of a sheet as `names` by place, with how many of the wanted ones it has.

    `position` counts the rows above it, and `body` holds those below.
    """

    sheet: Sheet
    position: int
    number: int | None
    names: dict[int, str]
    found: int
    body: list[Row]

    @property
    def width(self) -> int:
        """The number of columns up to the last that has a name."""
        return max((place + 1 for place, name in self.names.items() if name), default=0)

    def places(self, name: str) -> list[int]:
        """The columns of exactly this name, or else those that differ in case and punctuation."""
        exact = [place for place, each in self.names.items() if each == name.strip()]
        key = plain(name)
        return exact or [place for place, each in self.names.items() if plain(each) == key != ""]

    def overflows(self, row: Row) -> bool:
        return not all(map(is_blank, row.cells[len(self.names) :]))


def plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def find_header(sheets: Sequence[Sheet], columns: Mapping[str, Column]) -> Header:
    needed = {option: column for option, column in columns.items() if not column.optional}
    headers = [best for sheet in sheets if (best := _best_row(sheet, list(columns.values())))]
    if not headers:
        raise DataError(f"{sheets[0].origin} is empty.")
    complete = [each for each in headers if all(each.places(c.name) for c in needed.values())]
    if not complete:
        raise _missing(max(headers, key=lambda each: (_is_cut(each), _merit(each))), needed)
    if len(complete) > 1 and complete[0].sheet.name is not None:
        names = ", ".join(repr(each.sheet.name) for each in complete)
        origin = complete[0].sheet.origin.rpartition(", sheet ")[0]
        raise DataError(f"{origin}: the sheets {names} all have these columns. Choose with sheet=.")
    return _with_whole_body(max(complete, key=_merit))


def _with_whole_body(header: Header) -> Header:
    start = header.position + 1
    body = header.sheet.rows(start + MAX_ROWS + 1)[start:]
    if len(body) > MAX_ROWS:
        raise DataError(f"{header.sheet.origin} has more rows than the limit of {MAX_ROWS:,}.")
    if header.sheet.name is not None:
        # A lone cell to the right of a workbook's table is not a row of it.
        width = header.width
        body = [row for row in body if len(row.cells) > 1 or row.places[0] < width]
    return replace(header, body=body)


def _best_row(sheet: Sheet, columns: Sequence[Column]) -> Header | None:
    """Its body is only the first rows, which are enough to choose among sheets and separators."""
    wanted = {plain(column.name) for column in columns}
    rows, candidates = sheet.rows(_TITLE_ROWS + 1 + _TRIAL_ROWS), []
    for position, row in enumerate(rows[: _TITLE_ROWS + 1]):
        texts = ["" if cell is None else str(cell).strip() for cell in row.cells]
        names, found = dict(zip(row.places, texts, strict=True)), wanted & set(map(plain, texts))
        body = rows[position + 1 :][:_TRIAL_ROWS]
        candidates.append(Header(sheet, position, row.number, names, len(found), body))
    if not candidates:
        return None
    best = max(candidates, key=lambda each: (each.found, sum(map(bool, each.names.values()))))
    # One name may be a title. Several head a table, which a wider one below must not hide.
    return next(each for each in candidates if each.found == best.found) if best.found > 1 else best


def _is_cut(header: Header) -> bool:
    """Whether the separator parts most of the rows, and not just the words of the header."""
    return 2 * sum(len(row.cells) > 1 for row in header.body) > len(header.body)


def _merit(header: Header) -> tuple[int, bool, bool, int]:
    """A text is cut at the separator that shows the names, and that the rows agree with."""
    fits = not any(map(header.overflows, header.body))
    wide = len(header.names) > 1 and header.sheet.separator != " "
    return header.found, wide, fits, len(header.names)


def _missing(header: Header, needed: Mapping[str, Column]) -> DataError:
    option, column = next(pair for pair in needed.items() if not header.places(pair[1].name))
    names = [name for name in header.names.values() if name]
    shown = ", ".join(map(repr, names[:20])) + (", …" if len(names) > 20 else "")
    keys = {plain(name): name for name in names}
    close = difflib.get_close_matches(plain(column.name), keys, 1)
    example = repr(keys[close[0]]) if close else "'its name'"
    where = "Its columns are" if header.number is None else f"Row {header.number} has"
    remedy = f"Name the right one with {option}={example}" if option.isidentifier() else "Check it"
    return DataError(
        f"{header.sheet.origin} has no column {column.name!r}. {where} {shown}. {remedy}."
    )
