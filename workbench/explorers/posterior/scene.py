"""Everything that the page's controls say, and the figure, the draws and the code of that."""

import io
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from matplotlib.figure import Figure

from workbench._typing import Array
from workbench.explorers.posterior.distributions import Distribution
from workbench.explorers.posterior.priors import Settings
from workbench.explorers.posterior.sample import Sample
from workbench.plots.labels import text_label
from workbench.results import Result, selection
from workbench.results.selection import Region
from workbench.results.text import csv_text

_CAPTION_LETTERS, _CODE_WIDTH = 90, 88


@dataclass(frozen=True, eq=False)
class Scene:
    """`sample` is the one of `samples` that the selection and the priors apply to."""

    samples: tuple[Sample, ...]
    sample: Sample
    parameters: tuple[str, ...]
    region: Region = field(default_factory=dict)
    mode: int | None = None
    priors: Mapping[str, Settings] = field(default_factory=dict)
    zoom: bool = False
    normalised: bool = False

    @property
    def others(self) -> list[Sample]:
        return [each for each in self.samples if each is not self.sample]

    @property
    def selecting(self) -> bool:
        return bool(self.region) or self.mode is not None

    def has_posterior_of(self, other: "Scene") -> bool:
        """Whether the two differ at most in what is selected or shown."""
        names = ("samples", "sample", "priors", "normalised")
        return all(getattr(self, name) == getattr(other, name) for name in names)

    @cached_property
    def prior(self) -> dict[str, Distribution]:
        """The entries that have changed."""
        made = {n: self.sample.adjustable(n).distribution(s) for n, s in self.priors.items()}
        return {name: each for name, each in made.items() if each is not None}

    @cached_property
    def inside(self) -> Array:
        sample = self.sample
        inside = selection.in_region(sample.result, self.region)
        if self.mode is not None:
            if sample.mode_labels is None:
                raise ValueError("This result has no modes to select.")
            inside &= selection.in_mode(sample.mode_labels, sample.weights, self.mode)
        return inside

    def reweighted(self, result: Result) -> Result:
        prior = {name: each.build() for name, each in self.prior.items()}
        return result.reweighted(prior) if prior else result

    @cached_property
    def posterior(self) -> Result:
        """With its full verdict, and the selection marked."""
        result = self.sample.result
        if self.selecting:
            result = selection.select(result, self.region, mode=self.mode)
        return self.reweighted(result)

    def prior_text(self) -> str:
        return "; ".join(f"{name} ~ {each}" for name, each in self.prior.items())

    def selection_text(self) -> str:
        parts = [] if self.mode is None else [f"mode {self.mode}"]
        for name, span in self.region.items():
            quantity = self.sample.quantities.get(name)
            if quantity is not None and quantity.categorical:
                options = span if isinstance(span, list | tuple) else [span]
                parts.append(f"{name} is {' or '.join(map(str, options))}")
                continue
            low, high = span
            text = name if low is None else f"{low:.12g} ≤ {name}"
            parts.append(text if high is None else f"{text} ≤ {high:.12g}")
        return ", ".join(parts)

    def figure(self) -> Figure:
        results = {"posterior": self.posterior, "result": self.sample.result}
        results |= {self._variable(each): each.result for each in self.others}
        if self._has_part:
            results["part"] = selection.selected_part(self.posterior)
        first, *rest = (results[variable] for variable in self._legend)
        figure = first.plot(*rest, **self._plot_options)
        if self._caption:
            figure.text(0.02, -0.01, self._caption, va="top", fontsize=8)
        return figure

    def pdf(self) -> bytes:
        file = io.BytesIO()
        self.figure().savefig(file, format="pdf", bbox_inches="tight")
        return file.getvalue()

    def csv(self) -> str:
        """The marks are columns, since a line of comment would trip most readers."""
        return csv_text(self.posterior.to_dataframe().assign(**self._marks))

    def code(self) -> str:
        own, lines = self._variable(self.sample), list[str]()
        for sample in self.samples:
            variable = self._variable(sample)
            if sample.source is not None:
                lines.append(f"{variable} = {sample.source}")
            elif len(self.samples) > 1:
                lines.append(f"# {variable} is the result shown as {sample.name!r}.")
            if sample.given.correction is not None:
                lines.append(f"{variable} = {variable}.corrected()")
        posterior = own
        if self.selecting:
            arguments = [own, repr(dict(self.region))] if self.region else [own]
            arguments += [] if self.mode is None else [f"mode={self.mode}"]
            lines.append(_call("posterior = select", arguments))
            posterior = "posterior"
        if self.prior:
            entries = "".join(f"    {n!r}: {each.code()},\n" for n, each in self.prior.items())
            lines += [f"prior = {{\n{entries}}}", f"posterior = {posterior}.reweighted(prior)"]
        elif not self.selecting:
            lines.append(f"posterior = {own}")
        lines.append("print(posterior.summary())")
        if self.selecting:
            lines.append("probability, error = selected_probability(posterior)")
        if len(self.samples) > 1:
            names = {e.name: self._variable(e) for e in self.samples} | {
                self.sample.name: "posterior"
            }
            models = ", ".join(f"{name!r}: {variable}" for name, variable in names.items())
            flag = ["normalised=True"] * self.normalised
            ranking = _call("ranking = wb.compare", [f"{{{models}}}", *flag])
        lines += ["part = selected_part(posterior)"] * self._has_part
        first, *rest = (own if each == "result" else each for each in self._legend)
        options = [f"{key}={value!r}" for key, value in self._plot_options.items()]
        lines.append(_call(f"figure = {first}.plot", [*rest, *options]))
        if self._caption:
            caption = ["0.02", "-0.01", repr(self._caption), "va='top'", "fontsize=8"]
            lines.append(_call("figure.text", caption))
        lines.append("figure.savefig('posterior.pdf', bbox_inches='tight')")
        lines.append("draws = posterior.to_dataframe()")
        if len(self.samples) > 1:
            lines.append(ranking)
        return _with_imports("\n".join(lines))

    def _variable(self, sample: Sample) -> str:
        if len(self.samples) == 1:
            return "result"
        index = self.samples.index(sample)
        return f"result_{index + 1}"

    @cached_property
    def _has_part(self) -> bool:
        marked = self.posterior.extras[selection.SELECTED] if self.selecting else None  # type: ignore[index]
        return marked is not None and bool(self.posterior.weights[marked].sum() > 0)

    @property
    def _legend(self) -> dict[str, str]:
        """The name of each result in the figure, by its variable in the code."""
        name = self.sample.name if self.others else ""
        legend = {"posterior": f"{name}, reweighted" if name else "Reweighted"}
        if not self.prior:
            legend = {"posterior": name or "Posterior"}
        if self._has_part:
            legend["part"] = "Selection"
            if self.zoom:
                return {"part": f"Selection of {legend['posterior']}"}
        legend |= {self._variable(each): each.name for each in self.others}
        return legend | ({"result": f"{name} as sampled".strip()} if self.prior else {})

    @property
    def _plot_options(self) -> dict[str, Any]:
        options: dict[str, Any] = {"parameters": list(self.parameters)}
        if list(self._legend.values()) != ["Posterior"]:
            options["legend"] = list(self._legend.values())
        return options

    @cached_property
    def _caption(self) -> str:
        parts = [f"Reweighted to {self.prior_text()}."] if self.prior else []
        if self.selecting:
            found = "{:.4g} ± {:.2g}".format(*selection.selected_probability(self.posterior))
            parts.append(f"Selection: {self.selection_text()}, with probability {found}.")
        if not self.posterior.reliable:
            parts.append(f"NOT reliable. {''.join(self.posterior.warnings[:1])}")
        return text_label("\n".join(textwrap.fill(part, _CAPTION_LETTERS) for part in parts))

    @property
    def _marks(self) -> dict[str, str]:
        marks = {} if self.posterior.reliable else {"verdict": "NOT reliable"}
        marks |= {"reweighted_to": self.prior_text()} if self.prior else {}
        taken = {*self.posterior.names, *self.sample.quantities}
        return {f"{key}_" if key in taken else key: text for key, text in marks.items()}


def _call(start: str, arguments: list[str]) -> str:
    line = f"{start}({', '.join(arguments)})"
    listed = "".join(f"    {argument},\n" for argument in arguments)
    return line if len(line) <= _CODE_WIDTH else f"{start}(\n{listed})"


def _with_imports(body: str) -> str:
    helpers = ("posterior_so_far", "select", "selected_part", "selected_probability")
    used = ", ".join(name for name in helpers if f"{name}(" in body)
    lines = ["import numpy as np"] * ("np." in body)
    lines += ["from scipy import stats"] * ("stats." in body)
    lines += ["import workbench as wb"] * ("wb." in body)
    lines += [f"from workbench.explorers.posterior import {used}"] * bool(used)
    return "\n".join([*lines, "", body]).lstrip()
