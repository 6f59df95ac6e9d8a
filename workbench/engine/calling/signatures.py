"""What a function's signature says about how to call it, and advice for a call that it refused."""

import inspect
from collections.abc import Callable
from typing import Any


def takes_one_dict(function: Callable[..., Any], names: tuple[str, ...]) -> bool:
    try:
        parameters = inspect.signature(function).parameters
    except (TypeError, ValueError):
        return False
    takes_keywords = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    required = [p for p in parameters.values() if p.default is p.empty]
    return not takes_keywords and len(required) == 1 and not set(names) & set(parameters)


def refused_its_arguments(
    function: Callable[..., Any], keywords: tuple[str, ...], error: Exception
) -> bool:
    """Whether `error` says that no call with these keywords, or else one argument, can work.

    A decorator may hide the true signature, so the signature alone is not trusted.
    """
    if not isinstance(error, TypeError) or "argument" not in str(error):
        return False
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        return False
    try:
        signature.bind(*([] if keywords else [None]), **dict.fromkeys(keywords))
    except TypeError:
        return True
    return False


def may_be_miscalled(error: Exception) -> bool:
    """Whether `error` is of a kind that the wrong form of argument leads to."""
    return isinstance(error, TypeError | LookupError) or "values to unpack" in str(error)


def calling_advice(names: tuple[str, ...], by_name: bool, as_dict: bool) -> str:
    listed = ", ".join(names)
    if as_dict:
        return (
            f"It is given one dict with the keys {listed}. If it takes an array, leave out "
            "by_name=True."
        )
    if by_name:
        return (
            f"It is given the keyword arguments {listed}. Bind any others with functools.partial."
        )
    return (
        f"It is given one array with the entries {listed}. If it takes them as separate arguments "
        "or as a dict, set by_name=True, and bind any data with functools.partial."
    )
