"""Turn a sampler, settings and seeds into a list of runs, refusing mistakes before any starts."""

import inspect
import numbers
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from workbench._checks import check_count
from workbench.engine.samplers.automatic.sampler import Automatic, sample
from workbench.engine.samplers.base import Sampler, refuse_unknown
from workbench.engine.samplers.driver import RunOptions
from workbench.studies.runs import PlannedRun

RUN_OPTIONS = [name for name in RunOptions.__annotations__ if name not in ("seed", "progress")]

_OWN_OPTIONS = ["seeds", "score", "keep_results", "progress"]
_LONGEST_LABEL = 60


def seed_list(seeds: int | Iterable[int]) -> list[int]:
    """A count n stands for the seeds 0 to n - 1."""
    if not isinstance(seeds, Iterable) or isinstance(seeds, str):
        return list(range(check_count("seeds", seeds)))
    listed = [check_count("Each seed", seed, 0) for seed in seeds]
    if not listed or len(set(listed)) < len(listed):
        raise ValueError(f"seeds must hold at least one seed, and none twice, not {listed}.")
    return listed


def planned(sampler: Any, settings: Mapping[str, Any], seeds: list[int]) -> list[PlannedRun]:
    """One run for each combination of the settings and each seed, the seed changing fastest."""
    build, signature = _builder(sampler)
    parameters = signature.parameters.values()
    named = [p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    if all(p.kind is not p.VAR_KEYWORD for p in parameters):
        refuse_unknown(settings, [*named, *RUN_OPTIONS, *_OWN_OPTIONS])
    axes = [_axis(name, values) for name, values in settings.items()]
    runs = []
    for choices, seed in product(product(*axes), seeds):
        labels = {name: label for name, label, _ in choices} | {"seed": seed}
        values = {name: value for name, _, value in choices}
        options = {name: values.pop(name) for name in RUN_OPTIONS if name in values}
        if "seed" in named:
            values["seed"] = seed
        runs.append(PlannedRun(labels, partial(build, **values), options | {"seed": seed}))
    if not isinstance(sampler, Sampler):
        try:
            signature.bind(**values)
        except TypeError as error:
            raise TypeError(f"The sampler cannot be built from these settings: {error}.") from None
    return runs


def _builder(sampler: Any) -> tuple[Callable[..., Any], inspect.Signature]:
    """What makes a sampler from settings, and the settings that it takes."""
    if sampler is sample:
        sampler = Automatic
    if isinstance(sampler, Sampler):
        return sampler.replace, _signature(type(sampler))
    if callable(sampler):
        return sampler, _signature(sampler)
    raise TypeError(
        f"Give a sampler, its class, or a function that returns a sampler, not {sampler!r:.80}."
    )


def _signature(build: Any) -> inspect.Signature:
    """A sampler's `__new__` takes anything, so its settings are read from `__init__`."""
    if isinstance(build, type) and issubclass(build, Sampler):
        return inspect.signature(partial(build.__init__, None))
    return inspect.signature(build)


def _axis(name: str, given: Any) -> list[tuple[str, Any, Any]]:
    """The setting's name, label and value, for each of its values."""
    if isinstance(given, np.ndarray) and given.ndim <= 1:
        given = given.tolist()
    if isinstance(given, Mapping):
        labels, values = list(given), list(given.values())
    else:
        several = isinstance(given, Collection | Iterator) and not isinstance(given, str | bytes)
        values = list(given) if several else [given]
        labels = _labels(values)
    if not values:
        raise ValueError(f"{name} has no values, so there is nothing to run.")
    return [(name, label, value) for label, value in zip(labels, values, strict=True)]


def _labels(values: list[Any]) -> list[Any]:
    """Plain values stand for themselves. Others are named, and numbered where names coincide."""
    labels = [value if _is_plain(value) else _name_of(value) for value in values]
    return [
        label if _is_plain(value) or labels.count(label) == 1 else f"{label} #{place}"
        for place, (label, value) in enumerate(zip(labels, values, strict=True), 1)
    ]


def _is_plain(value: Any) -> bool:
    return value is None or isinstance(value, numbers.Number | np.generic | str | os.PathLike)


def _name_of(value: Any) -> str:
    name = getattr(value, "__name__", None) or repr(value)
    return name if len(name) <= _LONGEST_LABEL and "\n" not in name else type(value).__name__
