"""`maximise` and `profile`."""

from typing import Any


def maximise(*arguments: Any, **options: Any) -> Any:
    raise NotImplementedError


def profile(*arguments: Any, **options: Any) -> Any:
    raise NotImplementedError
