"""Turn columns of cells into values, or say which cell is at fault."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.errors import DataError
from workbench.reading import dates, numbers
from workbench.reading.columns import Label, Number
from workbench.reading.sheets import is_blank

_MISSING = {"na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—", "?", "."}
_MISSING_LABELS = {"n/a", "#n/a", "nan", "null", "?"}


@dataclass(frozen=True)
class RawColumn:
    """One column as it stands in the file, with the number of each row."""

    origin: str
    header: str
    rows: Sequence[Any]
    values: Sequence[Any]

    def error(self, index: int, cause: str) -> DataError:
        return DataError(f"{self.origin}, row {self.rows[index]}, column {self.header!r}: {cause}")

    def shown(self, index: int) -> str:
        value = self.values[index]
        return f"{value.strip()!r:.60}" if isinstance(value, str) else str(value)

    def unusable(self, index: int, cause: str) -> DataError:
        remedy = f"Correct it, or leave the row out with skip_rows=[{self.rows[index]!r}]."
        return self.error(index, f"{cause}. {remedy}")

    def refuse_missing(self, words: set[str] = _MISSING) -> None:
        for index, value in enumerate(self.values):
            if is_blank(value):
                raise self.unusable(index, "the value is missing")
            if isinstance(value, str) and value.strip().casefold() in words:
                raise self.unusable(index, f"{self.shown(index)} marks a missing value")


def decimal_mark(
    columns: Sequence[tuple[Number, RawColumn]], others: Iterable[Any], separator: str | None
) -> str:
    """The one mark that the table's own numbers point to. `others` are cells of unused columns."""
    votes = dict.fromkeys(numbers.MARKS, 0)
    doubtful: list[tuple[Number, RawColumn, int, dict[str, float]]] = []
    for column, cells in columns:
        for index, values in enumerate(map(numbers.readings, cells.values)):
            if len(values) == 1:
                votes[next(iter(values))] += 1
            elif numbers.is_ambiguous(values):
                doubtful.append((column, cells, index, values))
    if any(votes.values()) or not doubtful:
        return max(votes, key=votes.__getitem__)
    elsewhere = {next(iter(values)) for values in map(numbers.readings, others) if len(values) == 1}
    if len(elsewhere) == 1:
        return elsewhere.pop()
    if separator == "," and not any("," in cells.values[i] for _, cells, i, _ in doubtful):
        return "."
    counts = [values for column, _, _, values in doubtful if column.whole]
    whole = [mark for mark in votes if all(values[mark].is_integer() for values in counts)]
    if len(whole) == 1:
        return whole[0]
    _, cells, index, values = doubtful[0]
    raise cells.error(
        index,
        f"{cells.shown(index)} could be {values['.']:g} or {values[',']:g}. "
        "Say which with decimal='.' or decimal=','.",
    )


def as_numbers(cells: RawColumn, column: Number, mark: str) -> np.ndarray:
    cells.refuse_missing()
    result = np.empty(len(cells.values))
    for index, values in enumerate(map(numbers.readings, cells.values)):
        if mark not in values:
            cause = f"does not use the table's decimal mark, {mark!r}" if values else None
            raise cells.unusable(index, f"{cells.shown(index)} {cause or 'is not a finite number'}")
        if cause := column.fault(values[mark]):
            raise cells.unusable(index, f"{cells.shown(index)} {cause}")
        result[index] = values[mark]
    return result


def as_labels(cells: RawColumn, column: Label) -> np.ndarray:
    cells.refuse_missing(_MISSING_LABELS)
    texts = list(map(_label, cells.values))
    spellings = {_loosely(choice): choice for choice in column.choices or ()}
    for index, text in enumerate(texts):
        if text == "NA" and column.choices is None:
            raise cells.unusable(index, "'NA' may mark a missing value, so it cannot name a group")
        if column.choices is not None and _loosely(text) not in spellings:
            allowed = ", ".join(map(repr, column.choices))
            raise cells.unusable(index, f"{text!r} is not one of {allowed}")
        known = spellings.setdefault(_loosely(text), text)
        if column.choices is None and known != text:
            cause = f"{text!r} and the earlier {known!r} may be one group or two"
            raise cells.error(index, f"{cause}. Spell them alike, or plainly apart.")
    return np.array([spellings[_loosely(text)] for text in texts])


def as_dates(cells: RawColumn, order: str | None) -> np.ndarray:
    cells.refuse_missing()
    days = [dates.readings(value, year_first=order == "ymd") for value in cells.values]
    possible = list(dates.ORDERS) if order is None else [order]
    for index, options in enumerate(days):
        if not options:
            cause = dates.fault(cells.values[index], year_first=order == "ymd")
            raise cells.unusable(index, f"{cells.shown(index)} {cause}")
        if not options.keys() & possible:
            cause = f"is no date in the column's order, {' or '.join(map(repr, possible))}"
            raise cells.unusable(index, f"{cells.shown(index)} {cause}")
        possible = [each for each in possible if each in options]
    for index, options in enumerate(days):
        if len({options[each] for each in possible}) > 1:
            meanings = " or ".join(f"{options[each]:%d %B %Y}" for each in possible)
            choices = " or ".join(f"date_order={each!r}" for each in possible)
            cause = f"{cells.shown(index)} could be {meanings}. Say which with {choices}."
            raise cells.error(index, cause)
    return np.array([options[possible[0]] for options in days], "datetime64[D]")


def _label(value: Any) -> str:
    whole = isinstance(value, float) and value.is_integer()
    return str(int(value)) if whole else " ".join(unicodedata.normalize("NFC", str(value)).split())


def _loosely(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().rstrip(".,;")
