"""Open saved results and checkpoints. No code in a file is ever run."""

import os
from collections.abc import Sequence
from pathlib import Path

from workbench.engine.results import Result
from workbench.engine.results.loading import load
from workbench.engine.target.following import is_checkpoint
from workbench.errors import CheckpointError
from workbench.viewer.job import FollowedJob
from workbench.viewer.sample import ViewedSample

Source = ViewedSample | FollowedJob


def open_files(paths: Sequence[str | os.PathLike[str]]) -> list[Source]:
    """Raises ValueError, with a line for each file that cannot be shown."""
    files = list(dict.fromkeys(Path(path).expanduser().absolute() for path in paths))
    sources, faults = [], []
    for name, path in zip(_names(files), files, strict=True):
        try:
            sources.append(_opened(name, path))
        except OSError as error:
            faults.append(f"{path} cannot be read: {error.strerror or error}.")
        except ValueError as error:
            faults.append(str(error))
    if faults:
        raise ValueError("\n".join(faults))
    return sources


def posterior_so_far(checkpoint: str | os.PathLike[str]) -> Result:
    """The latest draws that a run has reported in its checkpoint, which may still be in use.

    There are 1,000 of them, without extras. The result is reliable only if the run has finished
    and passed its checks.
    """
    standing = FollowedJob("", Path(checkpoint).expanduser()).poll()
    if standing.sample is None:
        raise CheckpointError(f"{checkpoint}: {' '.join(standing.remarks)}")
    return standing.sample.given


def _opened(name: str, path: Path) -> Source:
    if path.exists() and not path.is_file():
        kind = "a folder" if path.is_dir() else "no regular file"
        raise ValueError(f"{path} is {kind}. Give a saved result or a checkpoint.")
    if is_checkpoint(path):
        return FollowedJob(name, path)
    return ViewedSample(name, load(path), f"wb.load({str(path)!r})")


def _names(files: Sequence[Path]) -> list[str]:
    """The shortest that tell the files apart."""
    forms = [(path.stem, path.name, f"{path.parent.name}/{path.name}", str(path)) for path in files]
    return next(list(names) for names in zip(*forms, strict=True) if len(set(names)) == len(files))
