"""Libraries that only an optional extra installs."""

from importlib import import_module
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        library = module.partition(".")[0]
        if (error.name or "").partition(".")[0] != library:
            raise
        raise ModuleNotFoundError(
            f"This needs {library}, which is not installed. Run `python -m pip install {library}`, "
            f'or in a clone of gma-workbench `python -m pip install ".[{extra}]"`.',
            name=library,
        ) from None
