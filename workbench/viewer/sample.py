"""A result on show, with what the page works out from it only once."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from workbench._typing import Array
from workbench.engine.coordinates import Prior
from workbench.engine.kernels.logspace import log_sum
from workbench.engine.results import Result
from workbench.engine.results.figures.layers import PlottedSample, result_layer
from workbench.engine.results.modes import labels_of, listed_modes, modes_of
from workbench.engine.results.moments import error_after_reweighting, ess_share
from workbench.engine.results.quantities import Quantity, quantities
from workbench.engine.results.reweighting.priors import REMEDY, known_prior
from workbench.engine.results.reweighting.unmapped import on_an_edge
from workbench.engine.results.summary import Summary
from workbench.viewer.distributions import Distribution
from workbench.viewer.priors import Adjustable, adjustable

_PROBES, _MOST_DRAWS = 100, 20_000


@dataclass(frozen=True, eq=False)
class ViewedSample:
    """`source` is the Python that gives the result, or None for one that the user holds.

    One that is `thinned` is the draws in a checkpoint's report.
    """

    name: str
    given: Result
    source: str | None = None
    thinned: bool = False

    @cached_property
    def result(self) -> Result:
        """Under the importance weights, on which errors, reweighting and the evidence rest."""
        result = self.given.corrected()
        has_fit = result.mixture is not None and result.log_likelihood is not None
        if has_fit and result.mode_labels is None and result.chains is None:
            return replace(result, mode_labels=labels_of(result))
        return result

    @cached_property
    def weights(self) -> Array:
        return self.result.weights

    @cached_property
    def worth(self) -> float:
        """What a point counts for, which is less than one in a Markov chain."""
        return min(1.0, (self.result.ess or np.inf) * float(self.weights @ self.weights))

    @cached_property
    def quantities(self) -> dict[str, Quantity]:
        """Those that can be shown."""
        names = (*self.layer.free, *self.layer.derived, *self.layer.extras)
        listed = {quantity.name: quantity for quantity in quantities(self.result)}
        return {name: listed[name] for name in names}

    @cached_property
    def layer(self) -> PlottedSample:
        return result_layer(self.result, self.name, 0)

    @cached_property
    def mode_labels(self) -> Array | None:
        return None if self.result.mode_labels is None else modes_of(self.result)

    @cached_property
    def modes(self) -> Array:
        """The label of each row of `modes()`."""
        if self.mode_labels is None:
            return np.empty(0, int)
        return listed_modes(self.mode_labels, self.weights)[0]

    @cached_property
    def mode_table(self) -> pd.DataFrame:
        return self.result.modes()

    @cached_property
    def report(self) -> Summary:
        return self.result.summary()

    @cached_property
    def obstacle(self) -> str | None:
        """Why there are no prior sliders."""
        result = self.result
        if result.chains is not None:
            return "Markov chains cannot be reweighted. Explore a result of wb.sample."
        if self.thinned:
            return "A checkpoint does not hold its prior. For sliders, explore the saved result."
        if result.log_likelihood is None or result.log_evidence is None:
            return "This result has no evaluated points to reweight. Run longer."
        if result.log_prior is None or self._prior is None:
            return (
                "The prior was your own code, so it has no sliders. Pass another one to "
                "result.reweighted(), and explore that."
            )
        return None

    def adjustable(self, name: str) -> Adjustable:
        if self.obstacle is not None:
            raise ValueError(self.obstacle)
        if name not in self.layer.free:
            raise ValueError(f"{name!r} has no prior. Choose among {list(self.layer.free)}.")
        if name not in self._adjustable:
            assert self._prior is not None
            factor = next(each for each in self._prior.factors if name in each.names)
            quantity = self.quantities[name]
            draws = quantity.values[self.result.weighting.draw_indices[:_MOST_DRAWS]]
            self._adjustable[name] = adjustable(factor, quantity, draws)
        return self._adjustable[name]

    def under(self, prior: Mapping[str, Distribution]) -> Result:
        """The weights and evidence of `reweighted`, with none of its checks, on all the points.

        Only the changed entries are evaluated, so that it keeps up with a slider.
        """
        result = self.result
        if not prior:
            return result
        assert result.log_evidence is not None
        log_ratios = np.sum([self._log_ratios(*each) for each in prior.items()], 0) + self._offset
        kept = np.isfinite(log_ratios)
        if not kept.any():
            raise ValueError(f"The new prior is zero at every point of this result. {REMEDY}")
        if (clear := kept & ~self._on_an_edge).any():
            log_ratios = np.minimum(log_ratios, log_ratios[clear].max())
        log_weights = np.where(kept, result.log_weights + log_ratios, -np.inf)
        log_gain = float(log_sum(log_weights))
        weights = np.exp(log_weights - log_gain)
        return replace(
            result,
            weighting=replace(result.weighting, log_weights=log_weights - log_gain),
            log_evidence=result.log_evidence + log_gain,
            log_evidence_error=error_after_reweighting(result, weights),
            ess=float(ess_share(result) / (weights @ weights)),
            mixture=None,
            finished=False,
        )

    def _log_ratios(self, name: str, new: Distribution) -> Array:
        if (known := self._last_ratios.get(name)) and known[0] == new:
            return known[1]
        quantity, (low, high) = self.quantities[name], new.limits
        x = np.ascontiguousarray(quantity.values)
        if name not in self._log_priors:
            assert self._prior is not None
            factor = next(each for each in self._prior.factors if name in each.names)
            self._log_priors[name] = Prior([factor], (), False).log_density(x[:, None])
        if quantity.periodic and np.isclose(high - low, np.ptp(quantity.limits), 1e-9, 0):
            x = low + (x - low) % (high - low)
        with np.errstate(invalid="ignore"):
            ratios = new.log_density(x) - self._log_priors[name]
        self._last_ratios[name] = new, ratios
        return ratios

    @cached_property
    def _prior(self) -> Prior | None:
        return known_prior(self.result)

    @cached_property
    def _offset(self) -> float:
        """A prior that was recovered from the mixture is known only up to a constant."""
        result, prior = self.result, self._prior
        assert prior is not None and result.log_prior is not None
        rows = result.weighting.draw_indices[:_PROBES]
        x = result.points[rows][:, [result.names.index(name) for name in prior.names]]
        return float(np.median(prior.log_density(x) - result.log_prior[rows]))

    @cached_property
    def _on_an_edge(self) -> Array:
        return on_an_edge(self.result, self.result.points)

    @cached_property
    def _adjustable(self) -> dict[str, Adjustable]:
        return {}

    @cached_property
    def _log_priors(self) -> dict[str, Array]:
        return {}

    @cached_property
    def _last_ratios(self) -> dict[str, tuple[Distribution, Array]]:
        return {}
