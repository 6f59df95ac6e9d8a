"""A file's cells, before anything is made of them."""

import csv
import io
import math
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

from workbench.errors import DataError

MAX_BYTES, MAX_ROWS = 20_000_000, 200_000

Row: TypeAlias = tuple[Any, list[Any]]

_MAX_UNPACKED_BYTES = 20 * MAX_BYTES
_SEPARATORS = ",;\t| "
_ENCODINGS = ["utf_32", "utf_16", "utf_8", "ascii", "cp1252"]  # the strictest first
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_SAVE_AS = "Save it as xlsx or CSV."


@dataclass(frozen=True)
class Sheet:
    """One way to see a file: a workbook's sheet, or a text cut at one `separator`.

    Each of the `rows` is its number, as an editor shows it, and its cells. Empty ones are left out.
    """

    origin: str
    rows: list[Row]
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
    return _cuts(path, _text(path, content, encoding))


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def _text(path: Path, content: bytes, encoding: str | None) -> str:
    if encoding is not None:
        try:
            return content.decode(encoding).removeprefix("\ufeff")
        except (UnicodeError, LookupError) as error:
            raise DataError(f"{path} cannot be read with encoding={encoding!r}: {error}.") from None
    from charset_normalizer import from_bytes

    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf)
    match = min(matches, key=lambda each: _ENCODINGS.index(each.encoding), default=None)
    if match is None or "\0" in str(match):
        raise DataError(f"{path} is not text in a usual encoding. Give encoding=, or save as CSV.")
    return str(match)


def _cuts(path: Path, text: str) -> list[Sheet]:
    used = [separator for separator in _SEPARATORS if separator in text or separator == "\t"]
    return [
        Sheet(f"{path}", _filled(path, _records(path, text, separator)), separator=separator)
        for separator in used
    ]


def _records(path: Path, text: str, separator: str) -> Iterator[Row]:
    lines = io.StringIO(text, newline=None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    first_line = 1
    try:
        for cells in reader:
            yield first_line, cells
            first_line = reader.line_num + 1
    except csv.Error as error:
        raise DataError(f"{path}, row {first_line}: {error}. Is a quote left open?") from None


def _workbook(path: Path, content: bytes) -> list[Sheet]:
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > _MAX_UNPACKED_BYTES:
            limit = f"The limit is {_MAX_UNPACKED_BYTES / 1e6:g} MB."
            raise DataError(f"{path} unpacks to {unpacked / 1e6:,.0f} MB. {limit}")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles, which are not read
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            return [_worksheet(path, sheet) for sheet in book.worksheets]
    except DataError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise DataError(f"{path} is damaged, or is not an xlsx workbook. {_SAVE_AS}") from error


def _worksheet(path: Path, sheet: Any) -> Sheet:
    sheet.reset_dimensions()  # some programs record too small a size, which would drop rows
    rows = enumerate(map(list, sheet.iter_rows(values_only=True)), start=1)
    return Sheet(f"{path}, sheet {sheet.title!r}", _filled(path, rows), name=sheet.title)


def _filled(path: Path, rows: Iterable[Row]) -> list[Row]:
    kept = list(islice((row for row in rows if not all(map(is_blank, row[1]))), MAX_ROWS + 1))
    if len(kept) > MAX_ROWS:
        raise DataError(f"{path} has more rows than the limit of {MAX_ROWS:,}.")
    return kept
