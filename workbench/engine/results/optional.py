"""Libraries that only an optional extra installs."""

import os
import re
import shlex
import shutil
import sys
from importlib import import_module, metadata
from importlib.util import find_spec
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say how to install it and the rest of its extra."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        library = module.partition(".")[0]
        if (error.name or "").partition(".")[0] != library:
            raise
        raise ModuleNotFoundError(
            f'This needs {library}, which comes with the extra "{extra}". '
            f"Run `{install_command(extra, library)}`, "
            f'or in a clone of gma-workbench `python -m pip install ".[{extra}]"`.',
            name=library,
        ) from None


def install_command(extra: str, library: str) -> str:
    """The command that adds `library`, and whatever else `extra` lacks, to the running Python.

    It names the libraries and never this project, whose name on PyPI could be anyone's.
    """
    listed = _requirements(extra)
    absent = [name for name in listed if not any(metadata.distributions(name=name))]
    wanted = [listed.get(name, name) for name in dict.fromkeys([library, *absent])]
    if find_spec("pip") is None and shutil.which("uv"):
        words = ["uv", "pip", "install", *wanted, "--python", sys.executable]
    else:
        words = [sys.executable, "-m", "pip", "install", *wanted]
    if os.name == "nt":
        return " ".join(f'"{word}"' if re.search("[ <>]", word) else word for word in words)
    return shlex.join(words)


def _requirements(extra: str) -> dict[str, str]:
    """How to ask for each library of `extra`: by its name, unless its newest would not do."""
    try:
        lines = metadata.requires("gma-workbench") or []
    except metadata.PackageNotFoundError:  # a source tree that was never installed
        return {}
    of_extra = re.compile(rf"([\w.-]+)([^;]*);.*extra == ['\"]{re.escape(extra)}['\"]")
    found = [match.groups() for match in map(of_extra.match, lines) if match]
    return {name: name + versions if "<" in versions else name for name, versions in found}
