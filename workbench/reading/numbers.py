"""Numbers as people spell them, with a decimal point or comma and with grouped thousands."""

import math
import re
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

MARKS = (".", ",")

_TIDY = str.maketrans({"\u2212": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "\u2019": "'"})


def _pattern(mark: str, other: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?P<group>[ '{other}])\d{{3}}(?:(?P=group)\d{{3}})*"
    body = rf"(?:{grouped}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+"
    return re.compile(rf"[+-]?(?:{body})(?:[eE][+-]?\d+)?", re.ASCII)


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def readings(cell: Any) -> dict[str, float]:
    """The cell's finite value under each decimal mark that it can be read with."""
    if isinstance(cell, Real | Decimal | np.bool_):
        values = dict.fromkeys(MARKS, float(cell))
    elif isinstance(cell, str):
        text = cell.translate(_TIDY).strip()
        values = {
            mark: float((text.replace(m["group"], "") if m["group"] else text).replace(mark, "."))
            for mark in MARKS
            if (m := _PATTERNS[mark].fullmatch(text))
        }
    else:
        values = {}
    return {mark: value for mark, value in values.items() if math.isfinite(value)}


def is_ambiguous(values: dict[str, float]) -> bool:
    return len(set(values.values())) > 1
