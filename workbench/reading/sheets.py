"""A file's cells, before anything is made of them."""

import csv
import io
import warnings
import zipfile
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from workbench.errors import DataError
from workbench.reading.text import decoded

MAX_BYTES, MAX_ROWS = 20_000_000, 200_000

_MAX_UNPACKED_BYTES = 20 * MAX_BYTES
_SEPARATORS = ",;\t| "
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_SAVE_AS = "Save it as xlsx or CSV."


class Row(NamedTuple):
    """A row's number, as an editor shows it, and its `cells`, whose columns are at `places`.

    A workbook's row leaves out its empty cells, of which there can be thousands.
    """

    number: Any
    cells: Sequence[Any]
    places: Sequence[int]

    @classmethod
    def dense(cls, number: Any, cells: Sequence[Any]) -> "Row":
        return cls(number, cells, range(len(cells)))

    @classmethod
    def sparse(cls, number: Any, cells: Sequence[Any]) -> "Row":
        places = [place for place, cell in enumerate(cells) if cell is not None]
        return cls(number, [cells[place] for place in places], places)

    def at(self, place: int) -> Any:
        index = bisect_left(self.places, place)
        return self.cells[index] if place in self.places[index : index + 1] else None

    def filled(self) -> Iterator[tuple[int, Any]]:
        """The place and the value of each cell that is not blank."""
        return (pair for pair in zip(self.places, self.cells, strict=True) if not is_blank(pair[1]))


@dataclass(frozen=True)
class Sheet:
    """One way to see a file: a workbook's sheet, or a text cut at one `separator`.

    `rows(n)` reads the first n rows that are not empty, so an unused sheet is never read whole.
    """

    origin: str
    rows: Callable[[int], list[Row]]
    name: str | None = None
    separator: str | None = None


def sheets_of(path: Path, encoding: str | None) -> list[Sheet]:
    if not path.is_file():
        cause = "is a folder, not a file" if path.is_dir() else "does not exist"
        raise FileNotFoundError(f"{path} {cause}.")
    if (size := path.stat().st_size) > MAX_BYTES:
        raise DataError(f"{path} has {size / 1e6:,.1f} MB. The limit is {MAX_BYTES / 1e6:g} MB.")
    content = path.read_bytes()
    if content.startswith(_OLD_EXCEL):
        raise DataError(f"{path} is an old-style or password-protected workbook. {_SAVE_AS}")
    if content.startswith(_ZIP):
        return _workbook(path, content)
    return _cuts(path, decoded(path, content, encoding))


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def first_filled(rows: Iterable[Row], count: int) -> list[Row]:
    return list(islice((row for row in rows if not all(map(is_blank, row.cells))), count))


def _cuts(path: Path, text: str) -> list[Sheet]:
    def rows(separator: str, count: int) -> list[Row]:
        return first_filled(_records(path, text, separator), count)

    used = [separator for separator in _SEPARATORS if separator in text or separator == "\t"]
    return [Sheet(f"{path}", partial(rows, separator), separator=separator) for separator in used]


def _records(path: Path, text: str, separator: str) -> Iterator[Row]:
    lines = io.StringIO(text, newline=None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    first_line = 1
    try:
        for cells in reader:
            yield Row.dense(first_line, cells)
            first_line = reader.line_num + 1
    except csv.Error as error:
        raise DataError(f"{path}, row {first_line}: {error}. Is a quote left open?") from None


def _workbook(path: Path, content: bytes) -> list[Sheet]:
    import openpyxl

    def rows(sheet: Any, count: int) -> list[Row]:
        with _parsing(path):
            sheet.reset_dimensions()  # some programs record too small a size, which would drop rows
            numbered = enumerate(sheet.iter_rows(values_only=True), start=1)
            return first_filled((Row.sparse(n, cells) for n, cells in numbered if cells), count)

    with _parsing(path):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > _MAX_UNPACKED_BYTES:
            limit = f"The limit is {_MAX_UNPACKED_BYTES / 1e6:g} MB."
            raise DataError(f"{path} unpacks to {unpacked / 1e6:,.0f} MB. {limit}")
        book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    return [
        Sheet(f"{path}, sheet {sheet.title!r}", partial(rows, sheet), name=sheet.title)
        for sheet in book.worksheets
    ]


@contextmanager
def _parsing(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles, which are not read
            yield
    except DataError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise DataError(f"{path} is damaged, or is not an xlsx workbook. {_SAVE_AS}") from error
