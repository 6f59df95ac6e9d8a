"""A file's bytes as text."""

import math
from pathlib import Path

from workbench.errors import DataError

_ENCODINGS = ["utf_32", "utf_16", "utf_8", "ascii", "cp1252"]  # the strictest first


def decoded(path: Path, content: bytes, encoding: str | None) -> str:
    if encoding is not None:
        try:
            return content.decode(encoding).removeprefix("\ufeff")
        except (UnicodeError, LookupError) as error:
            raise DataError(f"{path} cannot be read with encoding={encoding!r}: {error}.") from None
    from charset_normalizer import from_bytes

    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf)
    match = min(matches, key=lambda each: _ENCODINGS.index(each.encoding), default=None)
    if match is None or "\0" in str(match):
        raise DataError(
            f"{path} is not text in a usual encoding. Give encoding=, or save it as UTF-8 text."
        )
    return str(match)
