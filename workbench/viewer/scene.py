"""Everything that the page's controls say, and the figure and the draws of that."""

import io
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from workbench._typing import Array
from workbench.engine.results import Result, selection
from workbench.engine.results.figures.labels import text_label
from workbench.engine.results.quantities import quantities
from workbench.engine.results.selection import Region
from workbench.engine.results.text import csv_text
from workbench.viewer.distributions import Distribution
from workbench.viewer.priors import Settings
from workbench.viewer.sample import ViewedSample

CAPTION_STYLE: dict[str, Any] = {"x": 0.02, "y": 0.01, "va": "top", "fontsize": 8}

_CAPTION_LETTERS = 90


@dataclass(frozen=True, eq=False)
class Scene:
    """`sample` is the one of `samples` that the selection and the priors apply to."""

    samples: tuple[ViewedSample, ...]
    sample: ViewedSample
    parameters: tuple[str, ...]
    region: Region = field(default_factory=dict)
    mode: int | None = None
    priors: Mapping[str, Settings] = field(default_factory=dict)
    zoom: bool = False
    normalised: bool = False
    show_code: bool = False

    @property
    def others(self) -> list[ViewedSample]:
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

    def selection_text(self, between: str = ", ") -> str:
        parts = [] if self.mode is None else [f"mode {self.mode}"]
        for name, span in self.region.items():
            quantity = self.sample.quantities.get(name)
            if quantity is not None and quantity.categorical:
                options = span if isinstance(span, list | tuple) else [span]
                parts.append(f"{name} is {' or '.join(map(str, options))}")
                continue
            low, high = self.ends(name)
            text = name if low == -np.inf else f"{low:.15g} ≤ {name}"
            parts.append(text if high == np.inf else f"{text} ≤ {high:.15g}")
        return between.join(parts)

    def ends(self, name: str) -> tuple[float, float]:
        """Of a span. An angle's open end is at its limit, which may lie within its axis."""
        low, high = self.region[name]
        low, high = float(-np.inf if low is None else low), float(np.inf if high is None else high)
        quantity = self.sample.quantities.get(name)
        if quantity is not None and quantity.periodic and np.isinf([low, high]).any():
            return max(low, quantity.limits[0]), min(high, quantity.limits[1])
        return low, high

    def figure(self) -> Figure:
        results = {"posterior": self.posterior}
        results |= {self.variable(each): each.result for each in self.samples}
        if self._has_part:
            results["part"] = selection.selected_part(self.posterior)
        first, *rest = (results[variable] for variable in self.legend)
        figure = first.plot(*rest, **self.plot_options)
        if self.caption:
            figure.text(s=self.caption, **CAPTION_STYLE)
        return figure

    def pdf(self) -> bytes:
        file = io.BytesIO()
        self.figure().savefig(file, format="pdf", bbox_inches="tight")
        return file.getvalue()

    def csv(self) -> bytes:
        """The marks are columns, since a line of comment would trip most readers."""
        return csv_text(self.posterior.to_dataframe().assign(**self._marks)).encode()

    def file_name(self, stem: str, suffix: str) -> str:
        marks = "-reweighted" * bool(self.prior) + "-not-reliable" * (not self.posterior.reliable)
        return f"{stem}{marks}.{suffix}"

    def variable(self, sample: ViewedSample) -> str:
        """What the code calls its result."""
        if len(self.samples) == 1:
            return "result"
        index = self.samples.index(sample)
        return f"result_{index + 1}"

    @cached_property
    def _has_part(self) -> bool:
        return self.selecting and selection.selected_probability(self.posterior)[0] > 0

    @property
    def legend(self) -> dict[str, str]:
        """The name of each result in the figure, by its variable in the code."""
        name = self.sample.name if self.others else ""
        legend = {"posterior": f"{name}, reweighted" if name else "Reweighted"}
        if not self.prior:
            legend = {"posterior": name or "Posterior"}
        if self._has_part:
            legend["part"] = "Selection"
            if self.zoom:
                return {"part": f"{legend['posterior']}: selection"}
        legend |= {self.variable(each): each.name for each in self.others}
        before = {self.variable(self.sample): f"{name} as sampled" if name else "As sampled"}
        return legend | (before if self.prior else {})

    @property
    def plot_options(self) -> dict[str, Any]:
        names = list(self.parameters)
        if list(self.legend) == ["part"]:  # a selection may leave an extra of text with one value
            held = {each.name for each in quantities(selection.selected_part(self.posterior))}
            names = [name for name in names if name in held]
        options: dict[str, Any] = {"parameters": names}
        if list(self.legend.values()) != ["Posterior"]:
            options["legend"] = list(self.legend.values())
        return options

    @cached_property
    def caption(self) -> str:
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
