"""The four applications: the data that each fits, the code that says so, and what it shows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from html import escape
from typing import Any, ClassVar, NamedTuple

import numpy as np

from workbench._typing import Array
from workbench.engine.target import Target
from workbench.explorers import readouts
from workbench.pages import markup
from workbench.pages.figures import Update
from workbench.plots.predictions import BandChart, NetworkMap, WellChart
from workbench.problems import dose_design, lotka_volterra, sensor_network, sir
from workbench.problems.dose_design.screen import PAPER_NEW_LINE
from workbench.studies.forecasts import Spread, finer, misses, repeated

_PELTS, _CASES, _DOSES = (1.0, 400.0), (5.0, 20_000.0), (0.0007, 4.0)
# A logarithmic axis cannot reach a count of zero.
_FEWEST_PELTS, _FEWEST_CASES = 0.001, 0.5
_POINTS_A_YEAR, _CURVE_POINTS, _MOST_MIRRORS = 5, 150, 4
_RATES = (
    "α, hare births",
    "β, hare deaths per 1,000 lynx",
    "γ, lynx deaths",
    "δ, lynx births per 1,000 hares",
)
_FORECAST_KEY = readouts.key(
    used="Used", unused="Held out", curves="Median", bands="Predicted counts, with noise: 50, 95%"
)


class Figures(NamedTuple):
    prey: BandChart
    predators: BandChart
    cases: BandChart
    network: NetworkMap
    response: BandChart
    wells: WellChart
    findings: Any


class Case:
    """One application. Its fields are settings of the demo, and `settings` get its own controls."""

    title: ClassVar[str]
    settings: ClassVar[tuple[str, ...]]
    words: ClassVar[str]
    key: ClassVar[str] = _FORECAST_KEY

    def target(self) -> Target:
        raise NotImplementedError

    def code(self) -> tuple[str, str]:
        """The import, and the lines that define the same `target`."""
        raise NotImplementedError

    def picture(self, figures: Figures, draws: Array | None) -> Iterator[Update]:
        """The data, and what the posterior's `draws` make of them once there are any."""
        raise NotImplementedError


@dataclass
class PredatorAndPrey(Case):
    title = "Lotka-Volterra"
    settings = ("years",)
    words = (
        "Lynx and hare pelts traded by the Hudson's Bay Company, fitted with two differential "
        "equations and eight parameters. A cycle lasts about ten years: see what can be foretold "
        "from less than one."
    )

    years: int

    def target(self) -> Target:
        return lotka_volterra.problem(lotka_volterra.read().first(self.years)).target()

    def code(self) -> tuple[str, str]:
        return (
            "from workbench.problems import lotka_volterra",
            f"target = lotka_volterra.problem(lotka_volterra.read().first({self.years})).target()",
        )

    def picture(self, figures: Figures, draws: Array | None) -> Iterator[Update]:
        census, findings = lotka_volterra.read(), ""
        times = finer(census.times, _POINTS_A_YEAR)
        spreads: list[Spread | None] = [None, None]
        if draws is not None:
            counts = lotka_volterra.predict(census, repeated(draws), times, seed=0)
            spreads = [Spread.of(counts[..., species]) for species in (0, 1)]
            covered = Spread.of(counts[:, ::_POINTS_A_YEAR]).covers(census.counts)
            rates = dict(zip(_RATES, draws.T, strict=False))
            findings = _held_out(covered[self.years :]) + _intervals("Rates per year", rates)
        for species, chart in enumerate((figures.prey, figures.predators)):
            labels = "Year", f"{census.species[species].capitalize()} pelts, thousands"
            limits = chart.holding(_PELTS, spreads[species], _FEWEST_PELTS)
            yield from chart.frame(labels, [(times[0] - 0.5, times[-1] + 0.5), limits])
            yield from chart.data(census.times, census.counts[:, species], self.years)
            yield chart.bands(times, spreads[species], floor=limits[0])
        yield Update(figures.findings, {"object": findings})


@dataclass
class Epidemic(Case):
    title = "SIR epidemic"
    settings = ("days",)
    words = (
        "New COVID-19 cases in England, as raw counts with negative binomial noise. They fix the "
        "growth rate, but R0 also rests on the prior of about seven infectious days. The model "
        "knows of no change in testing or contacts."
    )

    days: int

    def target(self) -> Target:
        return sir.problem(sir.read().first(self.days)).target()

    def code(self) -> tuple[str, str]:
        target = f"target = sir.problem(sir.read().first({self.days})).target()"
        return "from workbench.problems import sir", target

    def picture(self, figures: Figures, draws: Array | None) -> Iterator[Update]:
        cases, spread, findings = sir.read(), None, ""
        if draws is not None:
            spread = Spread.of(sir.predict(cases, repeated(draws), seed=0))
            quantities = {
                "R0": sir.reproduction_number(draws),
                "β, infections caused a day": draws[:, 0],
                "γ, removals a day": draws[:, 1],
                "ρ, share reported": draws[:, 3],
            }
            findings = _held_out(spread.covers(cases.counts)[self.days :])
            findings += _intervals("Posterior", quantities)
        labels = f"Day of {cases.dates[0].item():%B %Y}", "New cases"
        limits = figures.cases.holding(_CASES, spread, _FEWEST_CASES)
        yield from figures.cases.frame(labels, [(0.5, len(cases) + 0.5), limits])
        yield from figures.cases.data(cases.days, cases.counts, self.days)
        yield figures.cases.bands(cases.days, spread, floor=limits[0])
        yield Update(figures.findings, {"object": findings})


@dataclass
class Sensors(Case):
    title = "Sensor network"
    settings = ("ranges",)
    words = (
        "The paper's simulated network: six sensors, located from noisy ranges. One range leaves a "
        "sensor on an arc, and two can leave it a mirror image. A link whose range is withheld "
        "still says that its ends are near. This fit can be slow."
    )
    key = readouts.key(
        block="Anchor",
        places="True place",
        cloud="Draws, by sensor",
        target="Range used",
        dashed="Withheld",
    )

    ranges: int

    def target(self) -> Target:
        return sensor_network.problem(sensor_network.read().with_ranges(self.ranges)).target()

    def code(self) -> tuple[str, str]:
        return (
            "from workbench.problems import sensor_network",
            f"network = sensor_network.read().with_ranges({self.ranges})\n"
            "target = sensor_network.problem(network).target()",
        )

    def picture(self, figures: Figures, draws: Array | None) -> Iterator[Update]:
        network, positions, findings = sensor_network.read().with_ranges(self.ranges), None, ""
        if draws is not None and network.truth is not None:
            positions = sensor_network.positions(draws)
            names = [f"Sensor {name}" for name in network.sensors]
            gaps = dict(zip(names, misses(positions, network.truth).T, strict=True))
            findings = _intervals("Distance from the true place", gaps) + _mirrors(network, draws)
        yield from figures.network.show(network, positions)
        yield Update(figures.findings, {"object": findings})


@dataclass
class Doses(Case):
    title = "Dose design"
    settings = ("wells", "design")
    words = (
        "The paper's simulated screen gives a mixture prior, from which the design places wells "
        "for a held-out cell line. Their outcomes are simulated, anew for each seed. The EC50 is "
        "the dose at which half the wells respond."
    )
    key = readouts.key(
        used="Share seen",
        dashed="True curve",
        bands="Posterior: 50, 95%",
        block="Responded",
        idle="Did not",
    )
    designs: ClassVar[dict[str, str]] = {
        "greedy": "Greedy, by information",
        "d_optimal": "D-optimal",
        "uniform": "Uniform",
    }

    wells: int
    design: str
    seed: int

    def __post_init__(self) -> None:
        self._prior, self._curve = _screened()
        self._counts = getattr(dose_design, f"{self.design}_design")(self._prior, self.wells)
        rng = np.random.default_rng(self.seed)
        self._responded = rng.binomial(self._counts, self._prior.chances(self._curve))
        self._exact = dose_design.Posterior(self._prior, self._counts, self._responded)

    def target(self) -> Target:
        return self._exact.target()

    def code(self) -> tuple[str, str]:
        return (
            "from numpy.random import default_rng\nfrom workbench.problems import dose_design",
            "screen, curves = dose_design.simulate()\n"
            f'prior = dose_design.fit_prior(screen.without("{PAPER_NEW_LINE}"))\n'
            f"counts = dose_design.{self.design}_design(prior, {self.wells})\n"
            f"responded = default_rng({self.seed}).binomial(counts, prior.chances(curves[0]))\n"
            "target = dose_design.Posterior(prior, counts, responded).target()",
        )

    def picture(self, figures: Figures, draws: Array | None) -> Iterator[Update]:
        fine = replace(self._prior, doses=np.geomspace(*_DOSES, _CURVE_POINTS))
        doses, tested, chart = self._prior.doses, self._counts > 0, figures.response
        shares = self._responded[tested] / self._counts[tested]
        yield from chart.frame(("Dose", "Chance that a well responds"), [_DOSES, (-0.04, 1.04)])
        yield from chart.data(doses[tested], shares, len(shares))
        yield chart.truth(fine.doses, fine.chances(self._curve))
        yield chart.bands(fine.doses, None if draws is None else Spread.of(fine.chances(draws)))
        yield from figures.wells.show(doses, self._counts, self._responded, _DOSES)
        yield Update(figures.findings, {"object": "" if draws is None else self._findings(draws)})

    def _findings(self, draws: Array) -> str:
        prior, nothing = self._prior, 0 * self._counts
        uniform = dose_design.information(prior, dose_design.uniform_design(prior, self.wells))
        gain = f"{dose_design.information(prior, self._counts):.2f} nats"
        truth = f"{np.exp(prior.log_ec50(self._curve)):.3g}"
        logs = Spread.of(prior.log_ec50(draws))
        rows = {
            "Before the wells": dose_design.Posterior(prior, nothing, nothing).ec50(),
            "After, by wb.sample": np.exp([logs.low, logs.median, logs.high]),
            "After, by quadrature": self._exact.ec50(),
        }
        return markup.tiles(
            markup.tile("Expected information", gain, f"uniform design: {uniform:.2f}"),
            markup.tile("True EC50", truth, f"top dose: {prior.doses.max():g}"),
        ) + _table("EC50", rows)


CASES: dict[str, type[Case]] = {
    "lotka_volterra": PredatorAndPrey,
    "sir": Epidemic,
    "sensor_network": Sensors,
    "dose_design": Doses,
}


@cache
def _screened() -> tuple[dose_design.Prior, Array]:
    """The prior from the past lines, and the true curve of the new one."""
    screen, curves = dose_design.simulate()
    return dose_design.fit_prior(screen.without(PAPER_NEW_LINE)), curves[0]


def _held_out(covered: np.ndarray) -> str:
    share = f"{covered.sum()} of {covered.size}" if covered.size else "None is held out"
    return markup.tiles(markup.tile("Held-out counts within the 95% band", share))


def _mirrors(network: sensor_network.Network, draws: Array) -> str:
    mirrors = sensor_network.Mirrors(network, draws)
    if not mirrors.lines:
        return ""
    masses = mirrors.masses(draws).head(_MOST_MIRRORS)
    rows = {str(name): [f"{mass:.1%}"] for name, mass in masses.items()}
    meaning = "Each sensor named lies left or right of a line through two of its neighbours."
    table = _html(["Heaviest mirror modes", "Mass"], rows)
    return f'{table}<p class="quiet">{meaning}</p>'


def _intervals(heading: str, quantities: Mapping[str, Array]) -> str:
    spreads = {name: Spread.of(values) for name, values in quantities.items()}
    return _table(heading, {name: (s.low, s.median, s.high) for name, s in spreads.items()})


def _table(heading: str, rows: Mapping[str, Any]) -> str:
    """Each row is a median, between the ends of its interval."""
    cells = {
        name: [f"{median:#.3g}", f"{low:#.3g} to {high:#.3g}"]
        for name, (low, median, high) in rows.items()
    }
    return _html([heading, "Median", "95% interval"], cells)


def _html(headings: list[str], rows: Mapping[str, list[str]]) -> str:
    lines = ["".join(f"<th>{escape(heading)}</th>" for heading in headings)]
    lines += ["".join(f"<td>{escape(c)}</td>" for c in (n, *row)) for n, row in rows.items()]
    return f'<table class="wide">{"".join(f"<tr>{line}</tr>" for line in lines)}</table>'
