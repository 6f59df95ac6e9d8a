"""The container of a saved result: a zip of .npy arrays and JSON. See docs/saved-format.md."""

import json
import math
import os
import secrets
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from workbench._typing import Array

FORMAT, VERSION = "gma-workbench-result", 2
HEADER = "header.json"

_ZIP_START, _SHOWN_BYTES = b"PK\x03\x04", 24


def write(path: Path, header: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
    """Write beside `path` and then rename, so that it holds the old file or the whole new one."""
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Give a file name, such as result.npz.")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {path}: the folder {path.parent} does not exist.")
    whole = {"format": FORMAT, "version": VERSION, **header, "arrays": list(arrays)}
    text = json.dumps(_tagged(whole), allow_nan=False)
    draft = path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        with draft.open("xb") as file:
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr(zipfile.ZipInfo(HEADER), text, zipfile.ZIP_DEFLATED)
                for name, array in arrays.items():
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                        np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read(path: Path) -> tuple[dict[str, Any], dict[str, Array]]:
    """The header and the arrays, or a ValueError that says what kind of file this is instead."""
    with path.open("rb") as file:
        start = file.read(_SHOWN_BYTES)
        if not start:
            raise ValueError(f"{path} is empty: it was truncated, or never written. Copy it again.")
        # zipfile raises the same error for a truncated archive as for any other kind of file.
        if not _ZIP_START.startswith(start[:4]):
            raise _foreign(
                path,
                f"not an .npz archive, and begins with {start!r}. Give the file that result.save "
                "wrote, uncompressed. For a checkpoint's result, repeat the run with checkpoint=",
            )
        try:
            archive = zipfile.ZipFile(file)
        except (zipfile.BadZipFile, NotImplementedError, OSError, ValueError):
            raise ValueError(
                f"{path} is truncated or damaged: the end of the archive is missing. Copy it again."
            ) from None
        header = _checked_header(path, archive)
        if not isinstance(names := header.get("arrays"), list):
            raise damaged(path, "its header does not list its arrays")
        return header, {str(name): _member(path, archive, f"{name}.npy") for name in names}


def damaged(path: Path, cause: object) -> ValueError:
    return ValueError(f"{path} is damaged: {cause}. Copy or save it again.")


def _foreign(path: Path, what: str) -> ValueError:
    return ValueError(f"{path} is not a saved result of gma-workbench: it is {what}.")


def _checked_header(path: Path, archive: zipfile.ZipFile) -> dict[str, Any]:
    if HEADER not in archive.namelist():
        raise _foreign(path, f"an archive without a {HEADER}")
    header = _member(path, archive, HEADER)
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise _foreign(path, "an archive in another format")
    version = header.get("version")
    if not isinstance(version, int) or version < 1:
        raise damaged(path, f"its format version is {version!r}")
    if version > VERSION:
        raise ValueError(
            f"{path} was saved by a newer gma-workbench: its format is version {version}, and "
            f"this one reads up to version {VERSION}. Upgrade gma-workbench."
        )
    return header


def _member(path: Path, archive: zipfile.ZipFile, name: str) -> Any:
    try:
        with archive.open(name) as member:
            if name == HEADER:
                return json.load(member, object_hook=_untagged)
            array = np.lib.format.read_array(member, allow_pickle=False)
            member.read()  # the checksum is tested only at a member's end
            return array
    except MemoryError:
        raise
    except Exception as error:  # the zip, JSON and .npy parsers raise many kinds on bad bytes
        raise damaged(path, f"{name} cannot be read ({error})") from error


def _tagged(value: Any) -> Any:
    """Strict JSON, with tags for what it lacks: non-finite numbers, tuples and arrays."""
    if isinstance(value, np.ndarray):
        return {"$array": _tagged(value.tolist())}
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    if isinstance(value, Mapping):
        return {key: _tagged(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return {"$tuple": _tagged(list(value))}
    return [_tagged(item) for item in value] if isinstance(value, list) else value


def _untagged(value: dict[str, Any]) -> Any:
    match list(value.items()):
        case [("$float", text)]:
            return float(text)
        case [("$tuple", items)]:
            return tuple(items)
        case [("$array", items)]:
            return np.array(items)
    return value
