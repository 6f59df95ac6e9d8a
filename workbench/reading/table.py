"""Read the columns that a model asks for, with every value checked."""

import difflib
import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from workbench._checks import check_choice
from workbench.errors import DataError
from workbench.reading import dates, numbers
from workbench.reading.cells import RawColumn, as_dates, as_labels, as_numbers, decimal_mark
from workbench.reading.columns import Column, Label, Number
from workbench.reading.header import Header, find_header
from workbench.reading.options import FileOptions, Source
from workbench.reading.sheets import MAX_ROWS, Row, Sheet, first_filled, sheets_of

_SUMMARY = re.compile(r"\W*(((grand|sub)\W*)?totals?\b.*|(sum|mean|average)\W*)", re.IGNORECASE)
_SUBTOTAL = re.compile(r"\W*(sub\W*totals?\b.*|(.*\s)?totals?\W*)", re.IGNORECASE)
_SUMMARY_ROWS = 4


class Table:
    """Checked columns, as `table[key]`, which remember where each value came from."""

    def __init__(
        self, origin: str, values: dict[str, np.ndarray], cells: dict[str, RawColumn]
    ) -> None:
        self.origin, self._values, self._cells = origin, values, cells

    def __getitem__(self, key: str) -> np.ndarray:
        return self._values[key]

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def __len__(self) -> int:
        return len(next(iter(self._values.values())))

    def row(self, index: int) -> Any:
        """The number by which the file knows the row at `index`."""
        return next(iter(self._cells.values())).rows[index]

    def error(self, index: int, key: str, cause: str) -> DataError:
        """An error to raise about one value, which names its file, row and column."""
        return self._cells[key].error(index, cause)

    def order_by(self, key: str) -> np.ndarray:
        """The indices that sort the rows by a column, in which no value may come twice."""
        order = np.argsort(self[key], kind="stable")
        for place in np.flatnonzero(self[key][order][1:] == self[key][order][:-1]):
            first, second = order[place : place + 2]
            shown = self._cells[key].shown(second)
            raise self.error(second, key, f"{shown} is also in row {self.row(first)}. Keep one.")
        return order


def read(
    source: Source,
    columns: Mapping[str, Column],
    *,
    min_rows: int = 1,
    **options: Unpack[FileOptions],
) -> Table:
    """Read and check some columns of a DataFrame, or of a CSV, TSV or xlsx file.

    Parameters
    ----------
    columns
        Each under the name of the option with which the user can name another column.
    **options
        See `FileOptions`.

    Raises
    ------
    DataError
        If a column is absent, or a value is missing, ambiguous or not one that the model can take.
    """
    _check(options, columns)
    skipped = options.get("skip_rows", ())
    header = find_header([_without(skipped, each) for each in _sheets(source, options)], columns)
    origin = header.sheet.origin
    _refuse_misshapen_rows(header)
    if len(header.body) < min_rows:
        count = len(header.body)
        raise DataError(f"{origin} has {count} rows of data. The model needs at least {min_rows}.")
    places = _places(header, columns)
    cells = {key: _cells(header, place) for key, place in places.items()}
    numeric = [(kind, cells[k]) for k in cells if isinstance(kind := columns[k], Number)]
    mark = options.get("decimal") or decimal_mark(
        numeric, _unused_cells(header, places.values()), header.sheet.separator
    )

    def values_of(column: Column, given: RawColumn) -> np.ndarray:
        if isinstance(column, Number):
            return as_numbers(given, column, mark)
        if isinstance(column, Label):
            return as_labels(given, column)
        return as_dates(given, options.get("date_order"))

    return Table(origin, {key: values_of(columns[key], cells[key]) for key in cells}, cells)


def _check(options: FileOptions, columns: Mapping[str, Column]) -> None:
    known = [*FileOptions.__annotations__, *filter(str.isidentifier, columns)]
    for name in options.keys() - FileOptions.__annotations__.keys():
        close = difflib.get_close_matches(name, known, 1)
        hint = f"Did you mean {close[0]!r}?" if close else f"Those for data are {', '.join(known)}."
        raise TypeError(f"There is no option {name!r}. {hint}")
    for option, column in columns.items():
        if not isinstance(column.name, str):
            raise TypeError(f"{option} must be the name of a column, not {column.name!r:.60}.")
    check_choice("decimal", options.get("decimal", "."), numbers.MARKS)
    check_choice("date_order", options.get("date_order", "ymd"), dates.ORDERS)
    rows = options.get("skip_rows", ())
    if not isinstance(rows, Collection) or not all(isinstance(row, Integral) for row in rows):
        raise TypeError(f"skip_rows must list the rows' numbers, such as [2], not {rows!r}.")


def _sheets(source: Source, options: FileOptions) -> list[Sheet]:
    if not isinstance(source, str | os.PathLike):
        return [_frame(source)]
    sheets = sheets_of(Path(source).expanduser(), options.get("encoding"))
    if "sheet" not in options:
        return sheets
    if chosen := [each for each in sheets if each.name == options["sheet"]]:
        return chosen
    names = ", ".join(repr(each.name) for each in sheets if each.name) or "none, as it is text"
    raise DataError(f"{source} has no sheet {options['sheet']!r}. It has {names}.")


def _frame(frame: Any) -> Sheet:
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        kind = type(frame).__name__
        raise TypeError(f"data must be a pandas DataFrame or the path of a file, not {kind}.")
    if len(frame) > MAX_ROWS:
        raise DataError(f"The DataFrame has more rows than the limit of {MAX_ROWS:,}.")
    numbered = frame.index.dtype.kind in "iu" and frame.index.is_unique
    labels = frame.index.tolist() if numbered else range(len(frame))
    if named := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(named)
    cells = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    rows = [Row.dense(None, list(map(str, frame.columns))), *map(Row.dense, labels, cells)]
    return Sheet("The DataFrame", partial(first_filled, rows))


def _without(skipped: Collection[int], sheet: Sheet) -> Sheet:
    def rows(count: int) -> list[Row]:
        return [row for row in sheet.rows(count + len(skipped)) if row.number not in skipped][
            :count
        ]

    return replace(sheet, rows=rows)


def _refuse_misshapen_rows(header: Header) -> None:
    """A text row with a cell too many or too few may have its values in the wrong columns."""

    def error(row: Row, cause: str) -> DataError:
        remedy = f"If it is not data, leave it out with skip_rows=[{row.number!r}]."
        return DataError(f"{header.sheet.origin}, row {row.number}: {cause} {remedy}")

    if not header.body:
        return
    for row in header.body[-_SUMMARY_ROWS:]:
        for cell in (
            cell for cell in row.cells if isinstance(cell, str) and _SUMMARY.fullmatch(cell)
        ):
            if sum(cell in other.cells for other in header.body) == 1:
                raise error(row, f"{cell.strip()!r} looks like a summary of the rows above.")
    _refuse_subtotals(header)
    if (separator := header.sheet.separator) is None:
        return
    named = header.width
    usual = Counter(len(row.cells) for row in header.body).most_common(1)[0][0]
    for row in header.body:
        if any(_holds_a_row(cell, separator, named) for cell in row.cells):
            raise DataError(
                f"{header.sheet.origin}, row {row.number}: a quote is left open, and takes in the "
                "rows that follow. Close it or remove it."
            )
        counts = f"it has {len(row.cells)} cells, and the header {named}."
        if header.overflows(row):
            raise error(row, f"{counts} Put quotes round a value that holds the separator.")
        if len(row.cells) < min(usual, named):
            absent = header.names[len(row.cells)]
            raise error(row, f"{counts} A value is missing, in column {absent!r} or before it.")


def _refuse_subtotals(header: Header) -> None:
    """A label that most rows of its column bear names a kind of data, and is no subtotal."""
    labelled: dict[int, list[Row]] = {}
    for row in header.body:
        for place, cell in row.filled():
            if isinstance(cell, str) and "total" in cell.lower() and _SUBTOTAL.fullmatch(cell):
                labelled.setdefault(place, []).append(row)
    for place, rows in labelled.items():
        if 2 * len(rows) <= len(header.body):
            raise DataError(
                f"{header.sheet.origin}, row {rows[0].number}: {rows[0].at(place).strip()!r} looks "
                "like a summary of other rows. If it is data, change that label. If not, leave "
                f"such rows out with skip_rows={[row.number for row in rows]!r:.400}."
            )


def _holds_a_row(cell: str, separator: str, width: int) -> bool:
    """A quoted note may run over several lines, but none of them should look like data."""
    lines = [line.split(separator) for line in cell.split("\n")] if "\n" in cell else []
    return any(len(parts) >= width and any(map(numbers.readings, parts)) for parts in lines)


def _places(header: Header, columns: Mapping[str, Column]) -> dict[str, int]:
    places: dict[str, int] = {}
    for key, column in columns.items():
        found = header.places(column.name)
        if len(found) > 1:
            both = " and ".join(f"{place + 1} ({header.names[place]!r})" for place in found)
            cause = f"columns {both} could each be {column.name!r}. Rename all but one."
            raise DataError(f"{header.sheet.origin}: {cause}")
        for other in (other for other, place in places.items() if [place] == found):
            raise DataError(f"{header.sheet.origin}: {other} and {key} both name {column.name!r}.")
        if found:
            places[key] = found[0]
    return places


def _cells(header: Header, place: int) -> RawColumn:
    rows, values = [row.number for row in header.body], [row.at(place) for row in header.body]
    return RawColumn(header.sheet.origin, header.names[place], rows, values)


def _unused_cells(header: Header, used: Collection[int]) -> Iterator[Any]:
    for row in header.body:
        yield from (cell for place, cell in row.filled() if place not in used)
