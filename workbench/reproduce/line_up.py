"""The methods that the paper runs on each of its five 2-D densities, and how they are shown."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from workbench import problems
from workbench._checks import check_choice
from workbench._typing import Array
from workbench.engine.mixture import Diagonal, Mixture
from workbench.engine.results import Result
from workbench.engine.results.figures.conventions import BLUE, INK
from workbench.engine.samplers.automatic.sampler import sample
from workbench.metrics import Reference
from workbench.paper.wgma import WGMA
from workbench.plots import charts
from workbench.problems.problem import Bounds
from workbench.reproduce.findings import claim
from workbench.studies import Contest, Method, contest
from workbench.studies.weights import weight_path


class _Published(NamedTuple):
    proposal_variance: float
    leapfrog_size: float
    leapfrog_steps: int
    langevin_step: float
    mean_field_iterations: int
    seconds: tuple[float, ...]


_TIMED = (
    "WGMA, paper",
    "MH, paper",
    "HMC, paper",
    "LMC, paper",
    "SVGD, paper, from N(0, I)",
    "SVGD, paper, from the grid",
    "MFVI",
    "GM-ADVI, SIWAE",
)
# Huang (2025), Sections 4.1.2 to 4.1.6. The seconds are Tables 4 to 8, in the order of _TIMED.
_PUBLISHED = {
    "four_gaussians": _Published(
        1.0, 0.1, 10, 0.1, 5000, (3.14, 6.47, 2.87, 15.94, 107.45, 107.46, 50.56, 13.91)
    ),
    "moon": _Published(
        0.1, 0.05, 20, 0.01, 20_000, (10.47, 1.09, 2.69, 4.03, 101.89, 116.32, 4.63, 60.16)
    ),
    "double_banana": _Published(
        0.05, 0.02, 20, 0.005, 30_000, (7.47, 1.62, 3.93, 9.29, 123.44, 122.67, 70.36, 71.72)
    ),
    "wave": _Published(
        0.05, 0.05, 20, 0.01, 30_000, (8.92, 1.26, 3.18, 4.70, 83.39, 89.71, 54.01, 105.63)
    ),
    "funnel": _Published(
        0.1, 0.05, 20, 0.01, 30_000, (9.27, 4.44, 3.03, 8.70, 82.97, 84.38, 47.20, 82.63)
    ),
}
_REFERENCE_DRAWS, _SCORED_DRAWS = 100_000, 4000
_PARTICLES, _COSTLY_SEEDS, _HEAVIEST = 800, 3, 60
_QUICK_COMPONENTS = 100
# GM-ADVI starts with uniform means within ± the first number, and uniform sds between the others.
_SCATTER, _MOON_SCATTER = (5.0, 0.5, 1.5), (4.0, 0.1, 1.0)
_STEADY: dict[str, Any] = {"learning_rate": 0.01, "decay": False, "clip": None}


class LineUp:
    """One of the paper's 2-D experiments: its methods, and one way to score and show them.

    The methods run when a table or a figure first needs them. The baselines need JAX.

    Parameters
    ----------
    name
        "four_gaussians", "moon", "double_banana", "wave" or "funnel".
    scale
        "paper" runs five seeds, three of the costly methods and one of the paper's GM-ADVI. "quick"
        runs two and one, shrinks that GM-ADVI, and leaves out the tuned baselines.
    seed
        The first seed.
    bounds, bins
        The box that is shown, by default the problem's, and the cells that total variation cuts it
        into. All that lies outside is one more cell.
    measure
        Further scores by name, as a function of the draws.

    Attributes
    ----------
    paper, default
        WGMA as published, and with this package's defaults on the same components and bank size.
    """

    def __init__(
        self,
        name: str,
        *,
        scale: str = "paper",
        seed: int = 0,
        bounds: Bounds | None = None,
        bins: int | Sequence[int] = 20,
        measure: Callable[[Array], Mapping[str, float]] = lambda draws: {},
    ) -> None:
        self._published = _PUBLISHED[check_choice("name", name, _PUBLISHED)]
        self._quick = check_choice("scale", scale, ("paper", "quick")) == "quick"
        self._measure, self._costly_seeds = measure, 1 if self._quick else _COSTLY_SEEDS
        self._scatter = _MOON_SCATTER if name == "moon" else _SCATTER
        self.problem = problems.load(name)
        self.seeds = range(seed, seed + (2 if self._quick else 5))
        self.bounds = bounds or self.problem.plot_bounds
        paper = self.problem.paper_sampler()
        assert isinstance(paper, WGMA)
        self.paper = paper
        self.default = WGMA(paper.start, draws_per_component=paper.draws_per_component)
        self.reference = Reference(
            self.problem.exact_draws(_REFERENCE_DRAWS, seed),
            bounds=self.bounds,
            bins=bins,
            metrics=("total_variation", "wasserstein"),
            max_draws=_SCORED_DRAWS,
        )

    def score(self, result: Result) -> dict[str, float]:
        """A result's distances from exact draws and its further scores, for `wb.sweep` too."""
        return {**self.reference.score(result), **self._measure(result.draws)}

    def chains(self) -> dict[str, Any]:
        """The paper's MH, HMC and LMC: one chain from the origin, as long as WGMA's bank."""
        from workbench.baselines import HMC, LMC, MH

        published, draws = self._published, len(self.paper.start) * self.paper.draws_per_component
        shared: dict[str, Any] = {"preset": "paper", "draws": draws}
        return {
            "MH, paper": MH(proposal_variance=published.proposal_variance, **shared),
            "HMC, paper": HMC(
                step_size=published.leapfrog_size, leapfrog_steps=published.leapfrog_steps, **shared
            ),
            "LMC, paper": LMC(step_size=published.langevin_step, **shared),
        }

    def gmadvi(self, seed: int) -> Any:
        """The paper's GM-ADVI from a random start, with WGMA's components, draws and iterations.

        The quick scale has 100 components of one draw each.
        """
        from workbench.baselines import GMADVI

        count, draws = len(self.paper.start), self.paper.draws_per_component
        if self._quick:
            count, draws = _QUICK_COMPONENTS, 1
        rng, (reach, *sds) = np.random.default_rng(seed), self._scatter
        means = rng.uniform(-reach, reach, (count, 2))
        start = Mixture(means, Diagonal(rng.uniform(sds[0], sds[1], (count, 2)) ** 2))
        steps = {"draws_per_step": draws, "iterations": self.paper.iterations, **_STEADY}
        return GMADVI(objective="siwae", start=start, **steps)

    def compare(self, methods: Mapping[str, Any]) -> Contest:
        """Further methods on this problem, with the same scores and the costly methods' seeds."""
        seeds = self.seeds[: self._costly_seeds]
        return contest(methods, self.problem, seeds=seeds, score=self.score, progress=False)

    @cached_property
    def contest(self) -> Contest:
        """Every method's runs, with `r_hat` and `chain_ess` for Markov chains."""
        # A published step is a length in z1 and z2. Given limits, a baseline would take it in
        # unconstrained coordinates, so those methods meet the limits as walls of zero density.
        walled = self.problem
        if walled.support is not None:
            walled = replace(walled, support=None, formula=walled.log_density)
        groups = [
            (self._mixtures(), self.problem),
            (self.chains() | self._particles(), walled),
            (self._variational() | ({} if self._quick else self._tuned()), self.problem),
        ]
        parts = [
            contest(methods, problem, seeds=self.seeds, score=self._diagnosed, progress=False)
            for methods, problem in groups
        ]
        runs = pd.concat([part.runs for part in parts], ignore_index=True)
        last = [*self.score(parts[0].results["wb.sample"]), "r_hat", "chain_ess", "error"]
        results = {label: result for part in parts for label, result in part.results.items()}
        return Contest(runs[[*runs.columns.drop(last), *last]], results, self.reference)

    def accuracy(self) -> pd.DataFrame:
        """Mean scores by method, the share of runs called reliable, and what exact draws score."""
        summary, exact = self.contest.summary(), self._measure(self.reference.draws)
        floors = summary.index.difference(self.contest.runs["method"], sort=False)
        for name, value in exact.items():
            summary.loc[floors, name] = value
        labels = {row: f"{summary.loc[row, 'n_draws']:,.0f} exact draws" for row in floors}
        columns = ["total_variation", "total_variation_sd", "wasserstein", *exact, "reliable"]
        return summary[[*columns, "seeds"]].rename(index=labels)

    def svgd(self) -> pd.DataFrame:
        """SVGD's rows of `accuracy`, and that of as many exact draws.

        They are labelled "normal" and "grid" for the paper's two starts, "tuned", which the quick
        scale lacks, and "exact".
        """
        labels = {
            _TIMED[4]: "normal",
            _TIMED[5]: "grid",
            "SVGD, tuned": "tuned",
            f"{_PARTICLES} exact draws": "exact",
        }
        return self.accuracy().filter(items=list(labels), axis=0).rename(index=labels)

    def cost(self) -> pd.DataFrame:
        """Published seconds beside median costs here, and the chains' median R-hat and ESS.

        Only a method's first run compiles, so `compile_seconds` is the largest.
        """
        runs = self.contest.runs
        methods = runs[~runs["method"].str.endswith("corrected")].groupby("method", sort=False)
        table = methods[["processor_seconds", "n_evaluations", "r_hat", "chain_ess"]].median()
        table.insert(0, "published seconds", pd.Series(self._published.seconds, _TIMED))
        table.insert(2, "compile_seconds", methods["compile_seconds"].max())
        return table

    def claim_cost(self, where: str) -> None:
        """Give the verdict on the published table of times, by this run's processor time.

        The claim holds if WGMA keeps half of its published lead over SVGD, which is 9-fold or more.
        Two times within a small factor of each other could swap places by chance.
        """
        cost = self.cost()
        paper, default, chain, particles = (
            cost.loc[label] for label in (_TIMED[0], "WGMA, default", _TIMED[1], _TIMED[4])
        )
        time = "processor_seconds"
        lead, published_lead = (
            particles[column] / paper[column] for column in (time, "published seconds")
        )
        claim(
            "WGMA takes a fraction of the time of SVGD.",
            where=where,
            published=f"{paper['published seconds']:.1f} s against "
            f"{particles['published seconds']:.0f} s, and "
            f"{chain['published seconds']:.1f} s for MH",
            ours=f"{paper[time]:.2f} s of processor time against {particles[time]:.2f} s, and "
            f"{chain[time]:.2f} s for MH. WGMA's defaults take {default[time]:.2f} s",
            verdict="reproduced" if lead > published_lead / 2 else "not reproduced",
            reason=f"SVGD takes {lead:.1f} times as long as WGMA here, and {published_lead:.0f} "
            "times as long in the paper. We would accept half the published ratio. On so cheap a "
            "density, time mostly measures the code, and our baselines are compiled. WGMA's "
            f"lasting advantage is in evaluations: {paper['n_evaluations']:,.0f} "
            f"against {particles['n_evaluations']:,.0f}, and no gradient.",
        )

    def weights_figure(self) -> Figure:
        """The paper's WGMA at the first seed: its draws, components and heaviest weights."""
        target, seed = self.problem.target(), self.seeds[0]
        result = self.contest.results["WGMA, paper"]
        path = weight_path(self.paper, target, seed=seed)
        assert result.mixture is not None
        titles = ["Draws", "Components, to one sd", f"The {_HEAVIEST} heaviest weights"]
        figure, (draws, components, weights) = charts.panels(3, size=(3.6, 3.3), titles=titles)
        charts.sample(draws, result, self.bounds)
        charts.components(components, result.mixture)
        for axes in (draws, components):
            charts.density(axes, self.problem.log_density, self.bounds)
            axes.set(xlabel="z1", ylabel="z2")
        heaviest = path[1:, np.argsort(path[-1])[-_HEAVIEST:]]
        weights.plot(np.arange(1, len(path)), heaviest, color=BLUE, alpha=0.5, linewidth=0.8)
        weights.axhline(path[0, 0], color=INK, linestyle="--", linewidth=1, label="At the start")
        weights.set(xscale="log", xlabel="Iteration", ylabel="Weight")
        weights.legend(frameon=False, fontsize="small")
        return figure

    def draws_figure(self, results: Mapping[str, Any] | None = None, *, columns: int = 4) -> Figure:
        """Labelled samples under the density's contours. By default, every method's first."""
        samples = results or {"Exact draws": self.reference.draws[:2000], **self.contest.results}
        return charts.side_by_side(samples, self.problem.log_density, self.bounds, columns=columns)

    def _diagnosed(self, result: Result) -> dict[str, float]:
        if result.r_hat is None or result.ess is None:
            return self.score(result) | {"r_hat": np.nan, "chain_ess": np.nan}
        return self.score(result) | {"r_hat": result.r_hat.max(), "chain_ess": result.ess}

    def _costly(self, sampler: Any) -> Method:
        return Method(sampler, seeds=self._costly_seeds)

    def _mixtures(self) -> dict[str, Any]:
        # The correction depends on the bank alone, so it is the same for both kinds of WGMA.
        return {
            "WGMA, paper": self._costly(self.paper),
            "WGMA, default": Method(self.default, corrected="WGMA, corrected"),
            "wb.sample": sample,
        }

    def _particles(self) -> dict[str, Any]:
        from workbench.baselines import SVGD

        svgd = SVGD(particles=_PARTICLES, iterations=500, optimiser="plain", **_STEADY)
        normal = Mixture(np.zeros((1, 2)), 1.0)
        return {
            "SVGD, paper, from N(0, I)": self._costly(svgd.replace(start=normal)),
            "SVGD, paper, from the grid": self._costly(svgd.replace(start=self.paper.start)),
        }

    def _variational(self) -> dict[str, Any]:
        from workbench.baselines import MeanFieldVI

        mean_field = MeanFieldVI(iterations=self._published.mean_field_iterations, draws_per_step=4)
        return {
            "MFVI": self._costly(mean_field),
            "GM-ADVI, SIWAE": Method(self.gmadvi, seeds=1, corrected="GM-ADVI, SIWAE, corrected"),
        }

    def _tuned(self) -> dict[str, Any]:
        from workbench.baselines import GMADVI, LMC, MH, NUTS, SVGD

        tuned = {
            "MH, tuned": MH(),
            "NUTS, tuned": NUTS(target_acceptance=0.95),
            "MALA, tuned": LMC(adjusted=True),
            "SVGD, tuned": SVGD(particles=_PARTICLES),
            "GM-ADVI, ELBO": GMADVI(objective="elbo"),
        }
        return {label: self._costly(sampler) for label, sampler in tuned.items()}
