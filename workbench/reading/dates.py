"""Calendar days as people spell them."""

import re
from datetime import date, datetime
from typing import Any, NamedTuple

from dateutil.parser import parserinfo

ORDERS = ("dmy", "mdy", "ymd")

_TIME = r"(?:(?:T|,? +)\d{1,2}:\d\d.*)?"
_DIGITS = re.compile(rf"(\d{{1,4}})([-/.]) ?(\d{{1,2}})\2 ?(\d{{1,4}})\.?{_TIME}", re.ASCII)
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)(?:T\d{4}.*)?", re.ASCII)
_HALF_DAY = r" ?[ap]\.?m\b\.?"
_CLOCK = re.compile(
    rf"(?:(?<=\d)T|\b)\d\d?(?:(?:[:h]\d\d){{1,2}}(?:\.\d+)?(?:{_HALF_DAY})?|{_HALF_DAY})"
    r"(?: ?(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?)?",
    re.ASCII | re.IGNORECASE,
)
_WORD = re.compile(r"[^\W\d_]+")
_SPREADSHEET_DAY = re.compile(r"\d{5}(\.0)?")
_CENTURY_TURNS = 69  # as in POSIX: the year 68 is 2068, and 69 is 1969
# Only dateutil's vocabulary is used: its parser fills in missing parts and guesses the order.
_NAMES = parserinfo()


class _Parts(NamedTuple):
    """The months and weekdays that a text names, and its digits without the time of day."""

    months: list[int]
    weekdays: list[int]
    digits: str

    @property
    def numbers(self) -> list[str]:
        return re.findall("[0-9]+", self.digits)


def readings(cell: Any, *, year_first: bool = False) -> dict[str, date]:
    """The cell's day under each order that it can be read in.

    Without `year_first`, 01/02/03 and 01 Feb 03 are not taken to begin with the year.
    """
    if isinstance(cell, date):
        return dict.fromkeys(ORDERS, cell.date() if isinstance(cell, datetime) else cell)
    text = str(cell).strip()
    if days := _in_digits(text, year_first):
        return days
    if (parts := _parts(text)) is None:
        return {}
    days = _in_words(parts, year_first)
    return {order: day for order, day in days.items() if set(parts.weekdays) <= {day.weekday()}}


def fault(cell: Any, *, year_first: bool = False) -> str:
    """Why a cell has no reading."""
    text = str(cell).strip()
    if _SPREADSHEET_DAY.fullmatch(text):
        return "is a count of days, which a spreadsheet can format as a date"
    needed = "a day, a month and a year, such as 2020-03-31"
    if (parts := _parts(text)) is not None:
        if days := _in_words(parts, year_first):
            day = next(iter(days.values()))
            return f"names the wrong weekday: {day:%d %B %Y} is a {day:%A}"
        if lacking := _lacking(parts):
            return f"has no {lacking}. A date needs {needed}"
    return f"is not a date with {needed}"


def _lacking(parts: _Parts) -> str | None:
    numbers = parts.numbers
    has_year = any(len(number) == 4 for number in numbers)
    if numbers and len(numbers) + len(parts.months) == 2:
        return "day of the month" if has_year else "year, or no day of the month"
    return "day or month" if has_year and len(numbers) == 1 else None


def _parts(text: str) -> _Parts | None:
    """None if a word has no place in a date."""
    text, clocks = _CLOCK.subn(" ", text, count=1)
    months, weekdays = [], []
    for word in _WORD.findall(text):
        if (month := _NAMES.month(word)) is not None:
            months.append(month)
        elif (weekday := _NAMES.weekday(word)) is not None:
            weekdays.append(weekday)
        elif not (_NAMES.jump(word) or (clocks and word.isupper() and len(word) <= 5)):  # a zone
            return None
    digits = _WORD.sub(" ", text).strip(" ,.()")
    return _Parts(months, weekdays, digits) if re.fullmatch(r"[\d\s,./:'()-]*", digits) else None


def _in_digits(text: str, year_first: bool) -> dict[str, date]:
    if match := _COMPACT.fullmatch(text):
        return _in_any_order(_day(*match.groups()))
    if not (match := _DIGITS.fullmatch(text)):
        return {}
    first, mark, second, third = match.groups()
    if len(first) == 4:
        return _in_any_order(_day(first, second, third))
    days = {"dmy": _day(third, second, first), "mdy": _day(third, first, second)}
    if year_first or mark == "-":
        days["ymd"] = _day(first, second, third)
    return {order: day for order, day in days.items() if day is not None}


def _in_words(parts: _Parts, year_first: bool) -> dict[str, date]:
    if not parts.months:
        return _in_digits(parts.digits, year_first)
    if len(parts.months) > 1 or len(parts.numbers) != 2:
        return {}
    day, year = parts.numbers
    if len(day) == 4 or (year_first and len(year) != 4):
        day, year = year, day
    return _in_any_order(_day(year, str(parts.months[0]), day))


def _in_any_order(day: date | None) -> dict[str, date]:
    return {} if day is None else dict.fromkeys(ORDERS, day)


def _day(year: str, month: str, day: str) -> date | None:
    if len(year) == 2:
        year = ("19" if int(year) >= _CENTURY_TURNS else "20") + year
    try:
        return date(int(year), int(month), int(day)) if len(year) == 4 else None
    except (ValueError, OverflowError):
        return None
