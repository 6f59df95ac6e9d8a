"""The Sherlock Holmes books, fetched once from Project Gutenberg."""

import os
import re
from pathlib import Path
from tempfile import TemporaryFile

from workbench.engine.results.optional import require
from workbench.errors import DataError
from workbench.networks.language.texts import Source

_BOOKS = (1661, 834, 2852, 244, 2097)
# Project Gutenberg asks that programs download from its mirrors, and not from its main site.
_ADDRESS = "https://gutenberg.pglaf.org/cache/epub/{book}/pg{book}.txt"
_SECONDS = 30
_WHOLE_BOOK = re.compile(rb"\* ?START OF TH.*\* ?END OF TH", re.IGNORECASE | re.DOTALL)


def cache_folder() -> Path:
    """Where books and trained networks are kept: `WORKBENCH_CACHE`, or the user's cache."""
    chosen = os.environ.get("WORKBENCH_CACHE")
    return Path(chosen or require("pooch", "networks").os_cache("gma-workbench")).expanduser()


def holmes(*, folder: Source | None = None, address: str = _ADDRESS) -> list[Path]:
    """The paths of the paper's five books, downloading those that `folder` lacks.

    `address` may name another mirror, with `{book}` for each number. Project Gutenberg revises
    its files, so they have no fixed checksum: a download is checked for its first and last lines.
    """
    if "{book}" not in address:
        raise ValueError(
            f"address must hold {{book}}, for each book's number: {address!r} does not."
        )
    cache = cache_folder() / "books" if folder is None else Path(folder).expanduser()
    paths = {book: cache / f"{book}.txt" for book in _BOOKS}
    for book, path in paths.items():
        if not os.path.isfile(path):
            _make_room(cache)
            _fetch(address.replace("{book}", str(book)), path)
    return list(paths.values())


def _make_room(folder: Path) -> None:
    """Tried apart from the download, so that a fault of the disk is not blamed on the network."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise OSError(
            f"The books cannot be saved in {folder} ({error.strerror}). Name another `folder`, or "
            "set WORKBENCH_CACHE."
        ) from error


def _fetch(address: str, path: Path) -> None:
    pooch = require("pooch", "networks")

    def download(url: str, partial: str, registry: object) -> None:
        pooch.HTTPDownloader(timeout=_SECONDS)(url, partial, registry)
        if not _WHOLE_BOOK.search(Path(partial).read_bytes()):
            raise DataError("what came back is not a whole book")

    logger = pooch.get_logger()
    level = logger.level
    logger.setLevel("WARNING")  # or it prints a checksum for each book
    try:
        pooch.retrieve(address, None, path.name, path.parent, downloader=download)
    except (OSError, DataError) as error:
        cause = str(error) if isinstance(error, DataError) else type(error).__name__
        if status := getattr(getattr(error, "response", None), "status_code", None):
            cause = f"the server answered {status}"
        raise ConnectionError(
            f"Could not download {address} ({cause}). If you are offline, fetch that file "
            f"elsewhere and save it as {path}. Or use text files of your own: in the notebook, "
            'set `data` to their folder, or `scale` to "quick", which needs no download.'
        ) from error
    finally:
        logger.setLevel(level)
