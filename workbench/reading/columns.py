"""The kinds of column that a model can ask for. `name` is the column's header."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TypeAlias


@dataclass(frozen=True)
class Number:
    """Finite numbers, read as floats. A column that is `optional` may be absent, but not patchy."""

    name: str
    _: KW_ONLY
    above: float | None = None
    at_least: float | None = None
    at_most: float | None = None
    whole: bool = False
    optional: bool = False

    def fault(self, value: float) -> str | None:
        """Why the model cannot take the value, if it cannot."""
        problem = "is negative" if value < 0 and 0 in (self.above, self.at_least) else "is too low"
        if self.above is not None and value <= self.above:
            return f"{problem}: the model needs values above {self.above:g}"
        if self.at_least is not None and value < self.at_least:
            return f"{problem}: the model needs values of at least {self.at_least:g}"
        if self.at_most is not None and value > self.at_most:
            return f"is too high: the model needs values of at most {self.at_most:g}"
        if self.whole and not value.is_integer():
            return "is not a whole number, which the model needs"
        return None


@dataclass(frozen=True)
class Label:
    """Names of groups, read as text. With `choices`, only those, in any case."""

    name: str
    _: KW_ONLY
    choices: Sequence[str] | None = None
    optional: bool = False


@dataclass(frozen=True)
class Date:
    """Calendar days, read as `datetime64[D]`. A time of day may follow each, and is not used."""

    name: str
    _: KW_ONLY
    optional: bool = False


Column: TypeAlias = Number | Label | Date
