"""Reading plain text, and splitting it before anything is fitted."""

import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

from workbench._checks import check_range
from workbench.errors import DataError, warn
from workbench.reading.text import decoded

Source: TypeAlias = str | os.PathLike[str]

TOY_LINES = (
    "the quick brown fox jumps over the lazy dog .",
    "a big red cat sits on a mat .",
    "she sells sea shells by the sea shore .",
    "how much wood would a woodchuck chuck .",
    "peter piper picked a peck of pickled peppers .",
    "a good cook could cook good food .",
    "i saw susie sitting in a shoe shine shop .",
)
"""The text of the paper's toy language model."""

_FEWEST_CHARACTERS = 100  # in each part of a split
_PASSAGE, _MOST_SHARED = 50, 0.05  # a shorter paragraph may recur by chance
_BOOK_START = re.compile(r"^\*+ ?START OF TH(?:E|IS) PROJECT GUTENBERG.*$", re.MULTILINE)
_BOOK_END = re.compile(r"^(?:\*+ ?)?END OF (?:THE |THIS )?PROJECT GUTENBERG", re.I | re.MULTILINE)
_PLAIN = str.maketrans({"“": '"', "”": '"', "‘": "'", "’": "'", "—": "--", "\ufeff": None})


class Split(NamedTuple):
    """Three texts, cut from different places."""

    training: str
    validation: str
    test: str


def read_texts(sources: Source | Iterable[Source], *, encoding: str | None = None) -> list[str]:
    """The text of each file. A folder stands for its `.txt` files, in the order of their names.

    Project Gutenberg's header and licence are cut, curly quotes become straight, and the lines of
    a paragraph are joined. Without an `encoding`, a file may be in any UTF or in Windows-1252.
    """
    paths: list[Path] = []
    for source in [sources] if isinstance(sources, str | os.PathLike) else sources:
        path = Path(source).expanduser()
        if os.path.isdir(path):
            found = sorted(path.glob("[!.]*.[tT][xX][tT]"))
            if not found:
                raise DataError(f"The folder {path} holds no .txt file.")
            paths += found
        elif os.path.isfile(path):
            paths.append(path)
        else:
            raise FileNotFoundError(f"There is no file or folder {str(source)[:200]!r}.")
    if not paths:
        raise DataError("No text file was given.")
    return [_read(path, encoding) for path in paths]


def python_manual() -> list[str]:
    """The help topics that ship with Python: about 300,000 characters that need no download."""
    from pydoc_data.topics import topics

    paragraphs = _tidy("\n\n".join(topics.values())).splitlines()
    return ["\n".join(dict.fromkeys(paragraphs))]  # topics quote one another at length


def split_texts(texts: Sequence[str], *, held_out: float = 0.05) -> Split:
    """The last `held_out` share of each text is for testing, and as much before it validates.

    It warns if held-out paragraphs also occur in the training part, as when two files overlap.
    """
    check_range("held_out", held_out, 0, 0.4, above=True)
    texts, pieces = [texts] if isinstance(texts, str | os.PathLike) else list(texts), []
    for text in texts:
        if not isinstance(text, str):
            raise TypeError(
                f"texts must be strings, not {type(text).__name__}. `read_texts` reads files."
            )
        first, second = (_word_end(text, round(len(text) * (1 - n * held_out))) for n in (2, 1))
        pieces.append((text[:first], text[first:second], text[second:]))
    split = Split(*("\n".join(piece[part].strip() for piece in pieces) for part in range(3)))
    if min(len(part.strip()) for part in split) < _FEWEST_CHARACTERS:
        needed = _FEWEST_CHARACTERS / min(held_out, 1 - 2 * held_out)
        raise DataError(
            f"The text is too short to split: it has {sum(map(len, texts)):,} characters, and "
            f"holding out {held_out:.0%} twice takes over {needed:,.0f}."
        )
    _warn_of_overlap(split)
    return split


def split_lines(lines: Sequence[str]) -> list[Split]:
    """One split for each line, which tests on it, validates on the next, and trains on the rest."""
    if isinstance(lines, str) or len(lines) < 3 or not all(line.strip() for line in lines):
        raise DataError("Splitting by lines takes a list of at least three, none of them blank.")
    if len(set(lines)) < len(lines):
        raise DataError("A line occurs twice, so it would be both trained on and held out.")
    turns = [[*lines[start:], *lines[:start]] for start in range(len(lines))]
    return [Split("\n".join(rest) + "\n", validation, test) for test, validation, *rest in turns]


def _warn_of_overlap(split: Split) -> None:
    seen = {line for line in split.training.splitlines() if len(line) >= _PASSAGE}
    for name, text in (("validation", split.validation), ("test", split.test)):
        share = sum(len(line) for line in text.splitlines() if line in seen) / len(text)
        if share > _MOST_SHARED:
            warn(
                f"{share:.0%} of the {name} text also occurs in the training text, so scores on it "
                "will flatter the model. Remove the repeated files or passages."
            )


def _word_end(text: str, position: int) -> int:
    space = re.search(r"\s", text[position : position + 30])
    return position + (space.start() if space else 0)


def _read(path: Path, encoding: str | None) -> str:
    lines = unicodedata.normalize("NFC", decoded(path, path.read_bytes(), encoding)).splitlines()
    text = _tidy(_without_licence("\n".join(lines)))
    if not text:
        raise DataError(f"{path.name} is empty: it holds no text to learn from.")
    return text


def _without_licence(text: str) -> str:
    if start := _BOOK_START.search(text):
        return _BOOK_END.split(text[start.end() :], maxsplit=1)[0]
    return text


def _tidy(text: str) -> str:
    """One paragraph to a line, with single spaces."""
    paragraphs = (" ".join(each.split()) for each in re.split(r"\n\s*\n", text.translate(_PLAIN)))
    return "\n".join(filter(None, paragraphs))
