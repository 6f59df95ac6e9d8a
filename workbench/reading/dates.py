"""Calendar days as people spell them."""

import re
from datetime import date, datetime
from typing import Any

ORDERS = ("dmy", "mdy", "ymd")

_TIME = r"(?:(?:T|,? +)\d{1,2}:\d\d.*)?"
_DIGITS = re.compile(rf"(\d{{1,4}})([-/.]) ?(\d{{1,2}})\2 ?(\d{{1,4}})\.?{_TIME}", re.ASCII)
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)", re.ASCII)
_CENTURY_TURNS = 69  # as in POSIX: the year 68 is 2068, and 69 is 1969


def readings(cell: Any, *, year_first: bool = False) -> dict[str, date]:
    """The cell's day under each order that it can be read in.

    Without `year_first`, 01/02/03 and 01.02.03 are not taken to begin with the year.
    """
    if isinstance(cell, date):
        return dict.fromkeys(ORDERS, cell.date() if isinstance(cell, datetime) else cell)
    text = str(cell).strip()
    if match := _COMPACT.fullmatch(text):
        return _in_any_order(_day(*match.groups()))
    if match := _DIGITS.fullmatch(text):
        first, mark, second, third = match.groups()
        if len(first) == 4:
            return _in_any_order(_day(first, second, third))
        days = {"dmy": _day(third, second, first), "mdy": _day(third, first, second)}
        if year_first or mark == "-":
            days["ymd"] = _day(first, second, third)
        return {order: day for order, day in days.items() if day is not None}
    return _in_any_order(_in_words(text, year_first)) if re.search("[A-Za-z]{3}", text) else {}


def _in_any_order(day: date | None) -> dict[str, date]:
    return {} if day is None else dict.fromkeys(ORDERS, day)


def _day(year: str, month: str, day: str) -> date | None:
    if len(year) == 2:
        year = ("19" if int(year) >= _CENTURY_TURNS else "20") + year
    try:
        return date(int(year), int(month), int(day)) if len(year) == 4 else None
    except ValueError:
        return None


def _in_words(text: str, year_first: bool) -> date | None:
    from dateutil import parser

    # dateutil fills a missing part from its default, so two defaults show whether one is missing.
    try:
        first, second = (
            parser.parse(text, default=default, yearfirst=year_first, ignoretz=True).date()
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
        )
    except (ValueError, OverflowError):
        return None
    return first if first == second else None
