"""Find the notebooks by name, and the parameters that each takes."""

import ast
import difflib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.engine.results.optional import require

if TYPE_CHECKING:
    from nbformat import NotebookNode

_IN_WHEEL = Path(__file__).parent / "notebooks"
_IN_CHECKOUT = Path(__file__).parents[2] / "notebooks"


class UsageError(ValueError):
    """A request that cannot be run as it was given."""


@dataclass(frozen=True)
class Notebook:
    path: Path

    @property
    def name(self) -> str:
        """The file's name without its number, as "moon" for 12_moon.ipynb."""
        return re.sub(r"^\d+_", "", self.path.stem)

    def read(self) -> "NotebookNode":
        nbformat = require("nbformat", "lab")
        try:
            return nbformat.read(self.path, as_version=4)
        except (ValueError, AttributeError, nbformat.ValidationError) as error:
            raise UsageError(f"{self.path} is not a readable notebook: {error}") from None

    def parameters(self) -> list[str]:
        """The names that its cell tagged "parameters" assigns."""
        cells = [c for c in self.read().cells if "parameters" in c.metadata.get("tags", [])]
        try:
            nodes = [node for cell in cells for node in ast.walk(ast.parse(cell.source))]
        except SyntaxError as error:
            raise UsageError(f"The parameters of {self.path} are not Python: {error}") from None
        return [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]


def bundled_folder() -> Path:
    return _IN_WHEEL if _IN_WHEEL.is_dir() else _IN_CHECKOUT


def select(names: Sequence[str] = (), folder: Path | None = None) -> list[Notebook]:
    """The named notebooks, or all, in reading order. A name may have its number and suffix."""
    folder = folder or bundled_folder()
    notebooks = [Notebook(path) for path in sorted(folder.glob("*.ipynb"))]
    if not notebooks:
        raise UsageError(f"There are no notebooks in {folder}.")
    wanted = {Path(name).name.removesuffix(".ipynb") for name in names}
    for name in sorted(wanted):
        if not any(name in (each.name, each.path.stem) for each in notebooks):
            known = [each.name for each in notebooks]
            raise UsageError(f"There is no notebook {name!r}. {_hint(name, known)}")
    return [each for each in notebooks if not wanted or wanted & {each.name, each.path.stem}]


def check_parameters(parameters: Mapping[str, Any], notebooks: Iterable[Notebook]) -> None:
    """Refuse a parameter that none of the notebooks takes, which papermill would only warn of."""
    known = list(dict.fromkeys(name for each in notebooks for name in each.parameters()))
    for name in parameters:
        if name not in known:
            raise UsageError(f"No chosen notebook has a parameter {name!r}. {_hint(name, known)}")


def _hint(name: str, known: list[str]) -> str:
    close = difflib.get_close_matches(name, known, n=1)
    suggestion = f"Did you mean {close[0]!r}? " if close else ""
    return f"{suggestion}The choices are: {', '.join(known) or 'none'}."
