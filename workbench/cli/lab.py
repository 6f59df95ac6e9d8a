"""`workbench lab`: the user's own copy of the notebooks, opened in JupyterLab."""

import argparse
import os
from pathlib import Path

from workbench.cli import listening
from workbench.engine.results.optional import require

SUMMARY = "copy the notebooks to a folder, keeping your edits, and open JupyterLab there"

_FIRST_PAGE = "/lab/tree/notebooks/00_start_here.ipynb"
_SUFFIXES = {".ipynb", ".md", ".png", ".svg", ".csv", ".txt"}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        default=Path("gma-notebooks"),
        metavar="FOLDER",
        help="where your copy lives (default: %(default)s)",
    )
    listening.add_options(parser, "the first free one from 8888")
    parser.add_argument("--copy-only", action="store_true", help="do not start JupyterLab")


def run(options: argparse.Namespace) -> int:
    folder = options.folder.expanduser().absolute()
    if options.copy_only:
        _copy(folder)
        return 0
    port = listening.free_port(options.address, options.port or 0)
    jupyterlab = require("jupyterlab.labapp", "lab")
    _copy(folder)
    arguments = [f"--ServerApp.root_dir={folder}", f"--LabApp.default_url={_FIRST_PAGE}"]
    arguments.append(f"--ip={options.address}")
    if options.port is not None:
        arguments += [f"--port={port}", "--ServerApp.port_retries=0"]
    if options.no_browser:
        arguments.append("--no-browser")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        # Containers often have no other user. Jupyter's token still guards the server.
        print("You are root, so the notebooks will run as root too.", flush=True)
        arguments.append("--allow-root")
    jupyterlab.LabApp.launch_instance(arguments)
    return 0


def _copy(folder: Path) -> None:
    """Add the files that `folder` lacks, and name those that differ. None is ever replaced."""
    copied, kept = 0, []
    for name, source in _bundled_files().items():
        destination, content = folder / name, source.read_bytes()
        try:
            if not os.path.lexists(destination):
                _create(destination, content)
                copied += 1
            elif not destination.is_file() or destination.read_bytes() != content:
                kept.append(name)
        except OSError as error:
            cause = f"Cannot copy to {destination}: {error.strerror}."
            raise OSError(f"{cause} Name another folder: workbench lab FOLDER.") from None
    print(f"Copied {copied} new file{'s' * (copied != 1)} to {folder}.", flush=True)
    if kept:
        heading = "Kept your version of these. To get a fresh copy of one, rename it and run again."
        print(heading, *kept, sep="\n  ", flush=True)


def _create(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("xb")
    try:
        with file:
            file.write(content)
    except BaseException:
        path.unlink()  # or half a file would pass for an edit next time
        raise


def _bundled_files() -> dict[Path, Path]:
    """The notebooks and all that they link to, each under the name that it has in a clone."""
    from workbench.problems.datasets import table_path
    from workbench.reproduce.catalogue import bundled_folder

    notebooks = bundled_folder()
    folders = {
        "notebooks": notebooks,
        "docs": notebooks.parent / "docs",
        "data": table_path("iris").parent,
    }
    return {
        name / path.relative_to(folder): path
        for name, folder in folders.items()
        for path in sorted(folder.glob("*.ipynb" if name == "notebooks" else "**/*"))
        if path.suffix in _SUFFIXES and ".ipynb_checkpoints" not in path.parts
    }
