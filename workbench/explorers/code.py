"""Calls that can be both made and printed, so that "Show code" cannot drift from what ran."""

from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any, Self

import numpy as np

import workbench as wb
from workbench.explorers.runs import Moment
from workbench.explorers.subjects import Subject

_MODULES = {"wb": wb, "np": np}
_WIDTH = 88


class Call:
    """`Call("wb.LMA", 8, draws=500)` stands for `wb.LMA(8, draws=500)`.

    Arguments are plain values or other calls. Keywords of None are left out.
    """

    def __init__(self, path: str, /, *arguments: Any, **keywords: Any) -> None:
        self._path, self._arguments = path, arguments
        self._keywords = {name: value for name, value in keywords.items() if value is not None}
        self._name: str | None = None

    def named(self, name: str) -> Self:
        """Print this call on a line of its own, as a variable."""
        self._name = name
        return self

    def build(self) -> Any:
        module, *attributes = self._path.split(".")
        function: Any = reduce(getattr, attributes, _MODULES[module])
        keywords = {name: _built(value) for name, value in self._keywords.items()}
        return function(*map(_built, self._arguments), **keywords)

    def statements(self, name: str) -> Iterator[str]:
        """The lines that bind this call to `name`, after those of the variables that it uses."""
        yield from self._variables()
        line = f"{name} = {self._path}({', '.join(self._parts())})"
        listed = "".join(f"    {part},\n" for part in self._parts())
        yield line if len(line) <= _WIDTH else f"{name} = {self._path}(\n{listed})"

    def __repr__(self) -> str:
        return self._name or f"{self._path}({', '.join(self._parts())})"

    def _parts(self) -> list[str]:
        keywords = (f"{name}={value!r}" for name, value in self._keywords.items())
        return [part.replace("'", '"') for part in (*map(repr, self._arguments), *keywords)]

    def _variables(self) -> Iterator[str]:
        for value in (*self._arguments, *self._keywords.values()):
            if isinstance(value, Call):
                yield from value.statements(value._name) if value._name else value._variables()


def script(samplers: Mapping[str, Call], moments: Mapping[str, Moment], seed: int) -> str:
    """Python that leaves each moment's result in a variable of its name."""
    subject = next(iter(moments.values())).subject
    lines: list[str] = []
    for name, moment in moments.items():
        lines += [line for line in samplers[name].statements("sampler") if line not in lines]
        if moment.final and moment.raw.finished:
            result = f"sampler.run(target, seed={seed})"
        else:
            steps = f"sampler.steps(target, seed={seed})"
            lines.append(f"step = next(s for s in {steps} if s.iteration == {moment.index})")
            result = "step.result()"
        lines.append(f"{name} = {result}{'.corrected()' * moment.corrected}")
    return program(subject, lines)


def program(subject: Subject, lines: list[str]) -> str:
    """The lines, after the imports and the target that they need."""
    imports = ["import numpy as np"] * any("np." in line for line in lines)
    imports += ["import workbench as wb", *subject.code[:-1]]
    return "\n".join([*imports, "", subject.code[-1], *lines])


def _built(value: Any) -> Any:
    return value.build() if isinstance(value, Call) else value
