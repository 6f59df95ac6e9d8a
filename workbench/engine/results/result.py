"""The one result type that every sampler returns."""

import copy
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from workbench._typing import Array
from workbench.engine.kernels.logspace import normalise
from workbench.engine.mixture import Mixture
from workbench.engine.mixture.survey import Origin
from workbench.engine.results import deriving, export, getdist_export, modes, reweighting, summary
from workbench.engine.results.kept_prior import KeptPrior
from workbench.engine.results.optional import require
from workbench.engine.results.quantities import values_at
from workbench.engine.variables import Variable, scalars

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from getdist import MCSamples
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Weighting:
    """One way to weigh a result's points, with the equal-weight draws and verdict it leads to.

    Attributes
    ----------
    log_weights
        Normalised, one per point.
    draw_indices
        The rows of the points that make up the draws.
    faults
        Reasons not to trust this weighting.
    """

    log_weights: Array
    draw_indices: Array
    faults: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    """A sample, the evidence and a verdict on reliability. A field that does not apply is None.

    The weighted `points` and the equal-weight `draws` represent the same distribution. For WGMA,
    LMA and EM-GMA that is the fitted mixture, and `corrected()` reweights it to the target.

    Attributes
    ----------
    names
        The columns of `points` and `draws`, as the function sees them.
    variables
        The parameters as they were named in the prior, with their shapes and any options.
    points
        The weighted sample, as (n, d). Points of zero density are left out.
    log_likelihood, log_prior
        The function's value and the log prior density at each point.
    extras
        What the function returned beside its value, one row per point: an array, or a dict of
        arrays if it returned a dict.
    derived
        The names of the extras that `derive` added.
    log_evidence, log_evidence_error
        The log of the target's integral, and its standard error.
    ess, pareto_k
        The effective sample size and the Pareto tail index of the importance weights. For Markov
        chains, `ess` is the smallest bulk effective sample size of any parameter.
    chains, r_hat
        The draws of Markov chains in their order, as (chains, draws, d), and each parameter's
        rank-normalised split R-hat, which is NaN for a fixed one.
    mixture
        The fitted density. It can start any sampler, and be the prior of a later run.
    history
        For each recorded quantity, an array with one entry per iteration.
    n_evaluations, seconds, settings
        The cost of the run, and the sampler's settings with the seed.
    finished
        False if a budget or an interruption ended the run early.
    limits, periodic
        The support of each column, as (d, 2), and the names of the periodic ones.
    mode_labels
        The mode of each point, where the sampler worked it out. See `modes`.
    details
        Further numbers that the sampler measured.
    kept_prior
        The prior's entries, from which `reweighted` takes those that do not change.
    """

    names: tuple[str, ...]
    points: Array
    weighting: Weighting
    limits: Array
    variables: tuple[Variable, ...] = ()
    correction: Weighting | None = None
    log_likelihood: Array | None = None
    log_prior: Array | None = None
    extras: Array | dict[str, Array] | None = None
    derived: tuple[str, ...] = ()
    log_evidence: float | None = None
    log_evidence_error: float | None = None
    ess: float | None = None
    pareto_k: float | None = None
    chains: Array | None = None
    r_hat: Array | None = None
    mixture: Mixture | None = None
    history: dict[str, Array] = field(default_factory=dict)
    periodic: tuple[str, ...] = ()
    mode_labels: Array | None = None
    details: dict[str, float] = field(default_factory=dict)
    n_evaluations: int = 0
    seconds: float = 0.0
    settings: dict[str, Any] = field(default_factory=dict)
    finished: bool = True
    run_faults: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    kept_prior: KeptPrior | None = None

    def __post_init__(self) -> None:
        if [name for variable in self.variables for name in variable.columns] != list(self.names):
            object.__setattr__(self, "variables", scalars(self.names))
        # As a later run's prior, the mixture must bring this result's verdict and sample along.
        if self.mixture is not None:
            mixture, fault = copy.copy(self.mixture), None
            if not self.reliable:
                fault = (*self.run_faults, *self.weighting.faults, "The run is unfinished.")[0]
            mixture.origin = Origin(
                fault,
                self.limits,
                self.points,
                (self.correction or self.weighting).log_weights,
                self.log_likelihood,
                self.log_prior,
                self.log_evidence,
            )
            mixture.periodic, mixture.variables = self.periodic, self.variables
            object.__setattr__(self, "mixture", mixture)

    @property
    def log_weights(self) -> Array:
        """The normalised log weight of each point."""
        return self.weighting.log_weights

    @property
    def weights(self) -> Array:
        """The weight of each point. They sum to 1."""
        return normalise(self.log_weights)

    @cached_property
    def draws(self) -> Array:
        """Equal-weight draws, as (n, d), in random order. Their statistics need no weights."""
        return self.points[self.weighting.draw_indices]

    @property
    def reliable(self) -> bool:
        """Whether the run finished and no check failed. `warnings` says why not."""
        return self.finished and not self.run_faults and not self.weighting.faults

    @property
    def warnings(self) -> list[str]:
        """Messages for the failed checks, followed by notes that do not affect `reliable`."""
        return [*self.run_faults, *self.weighting.faults, *self.notes]

    def __getitem__(self, name: str) -> Array:
        """The draws of a parameter, a named extra or a derived quantity, or of an element of one.

        A vector gives an array of shape (n, length), an integer int64, and a category its options.
        An angle stays within its limits.
        """
        return values_at(self, name, self.weighting.draw_indices)

    __iter__ = None

    def corrected(self) -> "Result":
        """Reweight the points by importance sampling to follow the target, and check them anew.

        It costs no evaluation. A result that is already corrected returns itself, as do Markov
        chains, which have no importance weights.
        """
        if self.correction is None:
            return self
        return replace(self, weighting=self.correction, correction=None)

    def derive(self, /, **functions: Callable[..., Any]) -> "Result":
        """A result with further quantities, as in `derive(ratio=lambda a, b: a / b)`.

        A function names its arguments among the parameters, the extras and the quantities derived
        before it. It is called for one point at a time, or on arrays with a row for each point if
        it cannot take a single one. The likelihood is not called.
        """
        return deriving.derive(self, functions)

    def summary(self, *, mass: float | None = None) -> summary.Summary:
        """Means, intervals, probabilities and their errors, the best fit, the cost and the verdict.

        Each interval is central, and holds the share `mass` of the posterior: by default 95%, or
        68% in the summary's `to_latex()`.
        """
        return summary.summarise(self, mass)

    def modes(self) -> "pd.DataFrame":
        """One row per mode of the target, heaviest first: its mass, and each mean and sd.

        Modes are separated by valleys in the target's density, however many components fit each.
        `mode(i)` gives the draws of row i.
        """
        return modes.table(self)

    def mode(self, index: int) -> "Result":
        """The part of this result that lies in one row of `modes()`, with that part's evidence."""
        return modes.restricted(self, index)

    def to_dataframe(self) -> "pd.DataFrame":
        """The draws, with a column for each parameter and each extra."""
        return export.to_dataframe(self)

    def to_xarray(self) -> "xr.Dataset":
        """The draws and extras over `chain` and `draw`, as ArviZ takes them. Chains are kept."""
        return export.to_xarray(self)

    def to_netcdf(self, path: str | os.PathLike[str]) -> None:
        """Write `to_xarray()` as the group `posterior` of a file for `arviz.from_netcdf`."""
        export.to_netcdf(self, path)

    def to_getdist(
        self, labels: Mapping[str, str | Sequence[str]] | None = None, *, label: str | None = None
    ) -> "MCSamples":
        """The weighted points for GetDist, with their limits and minus their log posterior.

        `gain[0]` is named `gain_0` there. Extras and derived quantities are marked as derived. A
        result that is not reliable gives a warning, and says so in its label.

        Parameters
        ----------
        labels
            LaTeX for the parameters, by name, with or without dollar signs.
        label
            The name of these samples in a legend.
        """
        return getdist_export.to_getdist(self, labels, label)

    def reweighted(self, prior: Any, *, old_prior: Any = None) -> "Result":
        """The posterior and the evidence under another prior, with a fresh verdict.

        The existing points are reweighted, at no further evaluation. The result is marked
        unreliable if the new prior favours regions that those points do not cover.

        Parameters
        ----------
        prior
            A dict of the entries that change, or a whole prior in any form that `Target` takes.
        old_prior
            The prior of this run. It is needed only where an error or a note asks for it.
        """
        return reweighting.reweighted(self, prior, old_prior)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything to one .npz file, at exactly `path`. `wb.load` reads it back."""
        from workbench.engine.results.saving import save

        save(self, path)

    def plot(
        self,
        *others: "Result | Sequence[Result]",
        kind: str = "corner",
        parameters: Sequence[str] | str | None = None,
        truths: Mapping[str, Any] | Sequence[Any] | None = None,
        labels: Mapping[str, str | Sequence[str]] | Sequence[str] | None = None,
        legend: Sequence[str] | str | None = None,
        masses: Sequence[float] = (0.68, 0.95),
        log: Sequence[str] | str | None = None,
    ) -> "Figure":
        """A Matplotlib figure, to edit, `savefig` or `show`. pyplot does not keep it.

        Parameters
        ----------
        *others
            Further results to overlay.
        kind
            "corner" shows each parameter and each pair, "marginals" each parameter alone, and
            "mixture" the fitted mixture over the target. "weights" shows the importance weights,
            and "convergence" the history; of the options below, these two take only `legend`.
        parameters
            The parameters or named extras to show. By default the free parameters and the derived
            quantities, of which a corner plot takes the first ten, and the scalar extras if they
            make no more than ten in all.
        truths, labels
            Values to mark, and axis labels: by name, or one for each parameter. A vector's name
            takes one for each element, or one for all. A category's truth is an option.
        legend
            A name for each result, this one first.
        masses
            The shares of the posterior that the contours enclose.
        log
            The parameters to show as their logarithm. By default, those that span many decades.
        """
        require("matplotlib", "plots")
        from workbench.engine.results.figures import figure_of

        return figure_of(
            [self, *others],
            kind,
            legend,
            masses,
            parameters=parameters,
            truths=truths,
            labels=labels,
            log=log,
        )

    def plot_predictive(
        self,
        model: Callable[..., Any] | str,
        x: ArrayLike | None = None,
        y: ArrayLike | None = None,
        yerr: ArrayLike | None = None,
        *,
        grid: ArrayLike | None = None,
        masses: Sequence[float] = (0.68, 0.95),
        label: str | None = None,
        axes: "Axes | None" = None,
    ) -> "Figure":
        """The median and pointwise credible bands of a predicted curve, over the data.

        Parameters
        ----------
        model
            A function as for `derive`, such as `lambda t, a, b: a * t + b`. It gets the curve's
            positions as an argument that comes first or is called `x`. Or the name of a vector:
            an extra, a derived quantity or a parameter.
        x, y, yerr
            The data's positions, values and errors, as for Matplotlib's `errorbar`.
        grid
            The curve's positions, if they are not `x`.
        masses
            The share of the posterior that each band holds.
        label
            The curve's name in the legend.
        axes
            Where to draw, if not in a new figure. Each further curve there takes a new colour.
        """
        require("matplotlib", "plots")
        from workbench.engine.results.figures import predictive_figure

        return predictive_figure(
            self, model, x, y, yerr, grid=grid, masses=masses, label=label, axes=axes
        )

    def explore(
        self,
        *others: "Result | Sequence[Result]",
        legend: Sequence[str] | str | None = None,
        **settings: Any,
    ) -> Any:
        """An interactive page: a linked corner plot, sliders for the priors, and the diagnostics.

        It shows as a notebook cell's last value. From a script, its `show()` opens a browser.

        Parameters
        ----------
        *others
            Further results to overlay, and to rank by evidence.
        legend
            A name for each result, this one first.
        **settings
            What the page opens with: `parameters`, `region`, `mode`, `priors` and the other
            settings of `workbench.viewer.PosteriorExplorer`.
        """
        for library in ("panel", "holoviews"):
            require(library, "lab")
        from workbench.viewer.explorer import explore

        return explore([self, *others], legend, settings)

    def __repr__(self) -> str:
        evidence = "" if self.log_evidence is None else f", log evidence {self.log_evidence:.3f}"
        verdict = "reliable" if self.reliable else "NOT reliable"
        size = f"{len(self.draws):,} draws of {len(self.names)} parameters"
        return f"<Result: {size}{evidence}, {verdict}>"

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
