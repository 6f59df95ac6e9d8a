"""A result in a few lines, as text and as HTML."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from workbench.engine.results import latex
from workbench.engine.results.chains import FEWEST_DRAWS, errors_of_means, r_hat_and_bulk_ess
from workbench.engine.results.modes import listed_modes, modes_of
from workbench.engine.results.moments import central, centred, ess_share, mean_and_sd, quantiles
from workbench.engine.results.probabilities import NEGLIGIBLE, probabilities, probability_text
from workbench.engine.results.quantities import Quantity, option_labels, quantities, undefined
from workbench.engine.results.text import html_table, html_text
from workbench.engine.variables import Variable

if TYPE_CHECKING:
    import pandas as pd

    from workbench.engine.results.result import Result

_NOTABLE_ZERO_SHARE = 0.002
_SHORT = 3  # a longer array of integers would print pages of probabilities


@dataclass(frozen=True, repr=False)
class Summary:
    """Prints as a report, and shows as one in a notebook.

    Attributes
    ----------
    table
        One row per numerical parameter, derived quantity and scalar extra: mean, sd, quantiles, the
        mean's Monte Carlo error and the best fit. Markov chains add R-hat.
    probabilities
        For each category, and each integer with few likely values, a table of each value's
        `probability` and its `mc error`.
    facts
        The evidence, the diagnostics and the cost, by label.
    """

    table: "pd.DataFrame"
    probabilities: dict[str, "pd.DataFrame"]
    facts: dict[str, str]
    reliable: bool
    warnings: list[str]
    _result: "Result"
    _mass: float | None

    def to_latex(
        self,
        labels: Mapping[str, str | Sequence[str]] | Sequence[str] | None = None,
        *,
        parameters: Sequence[str] | str | None = None,
        mass: float | None = None,
        digits: int = 2,
    ) -> str:
        """A `tabular` of medians with their upper and lower errors, and of options' probabilities.

        If the result is not reliable, the table's last row says so.

        Parameters
        ----------
        labels
            By name, or one for each row. They may hold LaTeX.
        parameters
            The rows, in order. By default all that the summary has.
        mass
            The share of the posterior that the errors span, which the heading states. By default
            that given to `summary`, or else 68%.
        digits
            The significant digits of the smaller error. The median ends at the same place.
        """
        if mass is None:
            mass = 0.68 if self._mass is None else self._mass
        return latex.table(self._result, mass, labels, parameters, digits)

    @property
    def _verdict(self) -> str:
        return "reliable" if self.reliable else "NOT reliable"

    def __repr__(self) -> str:
        lines = [f"{table.to_string()}\n" for table in self._tables()]
        lines += [_wrapped(f"{label}: {fact}") for label, fact in self.facts.items()]
        lines.append(f"Verdict: {self._verdict}")
        lines += [_wrapped(f"- {text}") for text in self.warnings]
        return "\n".join(lines)

    def __contains__(self, text: str) -> bool:
        return text in " ".join(repr(self).split())

    def _repr_html_(self) -> str:
        colour = "#0072b2" if self.reliable else "#d55e00"
        tables = "".join(html_table(table, border=0) for table in self._tables())
        facts = "<br>".join(f"<b>{k}:</b> {html_text(v)}" for k, v in self.facts.items())
        warnings = "".join(f"<li>{html_text(warning)}</li>" for warning in self.warnings)
        return (
            f"<div>{tables}<p>{facts}<br><b>Verdict: "
            f'<span style="color:{colour}">{self._verdict}</span></b></p><ul>{warnings}</ul></div>'
        )

    def _tables(self) -> list["pd.DataFrame"]:
        variables = {quantity.name: quantity.variable for quantity in quantities(self._result)}
        return [
            type(self.table).from_dict(rows, orient="index")
            for rows in (self._rounded(variables), self._rounded_probabilities(variables))
            if rows
        ]

    def _rounded(self, variables: Mapping[str, Variable]) -> dict[str, dict[str, str]]:
        """Each row to the third digit of its spread."""
        rows = {}
        for name, row in self.table.iterrows():
            whole = name in variables and variables[name].discrete
            width = row["sd"] if whole else min(row["sd"], np.ptp(row.filter(like="%").to_numpy()))
            rows[name] = {key: _formatted(value, width) for key, value in row.items()}
            if whole:
                rows[name] |= {k: f"{v:.0f}" for k, v in row.filter(regex="%|best fit").items()}
            rows[name]["mc error"] = f"{row['mc error']:.2g}"
            if "R-hat" in row:
                rows[name]["R-hat"] = "" if np.isnan(row["R-hat"]) else f"{row['R-hat']:.3f}"
        return rows

    def _rounded_probabilities(
        self, variables: Mapping[str, Variable]
    ) -> dict[str, dict[str, str]]:
        return {
            f"{name} = {value}": {"probability": probability_text(mass), "mc error": f"{error:.2g}"}
            for name, table in self.probabilities.items()
            for value, mass, error in table.itertuples()
            if variables[name].options
            or (mass >= NEGLIGIBLE and len(table) > 1 and len(variables[name].columns) <= _SHORT)
        }


def _wrapped(line: str) -> str:
    return textwrap.fill(line, 96, subsequent_indent="  ", break_on_hyphens=False)


def _formatted(value: float, width: float) -> str:
    if not (0 < width < np.inf and np.isfinite(value)):
        return f"{value:.6g}"
    decimals = 2 - int(np.floor(np.log10(width)))
    if -3 <= decimals <= 8:
        return f"{value:.{max(decimals, 0)}f}"
    return f"{value:.{int(np.clip(np.log10(abs(value) / width + 1) + 3, 3, 16))}g}"


def _with_error(value: float, error: float | None) -> str:
    """With enough decimals that a small error does not print as zero."""
    if error is None:
        return f"{value:.3f}"
    decimals = int(np.clip(-np.floor(np.log10(error)), 3, 8)) if 0 < error < np.inf else 3
    return f"{value:.{decimals}f} ± {error:.{decimals}f}"


def summarise(result: "Result", mass: float | None) -> Summary:
    import pandas as pd

    levels = {f"{100 * level:.6g}%": level for level in central(0.95 if mass is None else mass)}
    listed = quantities(result)
    numerical = [quantity for quantity in listed if not quantity.categorical]
    best, facts = _best_fit(result, listed)
    columns = ["mean", "sd", *levels, "mc error"]
    columns += ["R-hat"] * (result.r_hat is not None) + ["best fit"] * (best is not None)
    with np.errstate(over="ignore", invalid="ignore"):  # an extra may be too large to square
        rows = [_row(result, quantity, levels, best) for quantity in numerical]
    table = pd.DataFrame(rows, [quantity.name for quantity in numerical], columns, float)
    if gaps := [text for quantity in numerical if (text := undefined(quantity, result.weights))]:
        facts["Not finite"] = f"{', '.join(gaps)} of the posterior; the table describes the rest"
    found = {quantity.name: probabilities(result, quantity) for quantity in listed}
    chances = {name: each for name, each in found.items() if each is not None}
    facts |= _facts(result)
    return Summary(table, chances, facts, result.reliable, result.warnings, result, mass)


def _row(
    result: "Result", quantity: Quantity, levels: Mapping[str, float], best: int | None
) -> dict[str, float]:
    values, weights = centred(quantity, result.weights), result.weights
    row = {} if best is None else {"best fit": values[best]}
    finite = np.isfinite(values)
    if not (share := weights[finite].sum()) > 0:
        return row
    kept, weights = values[finite], weights[finite] / share
    row["mean"], row["sd"] = map(float, mean_and_sd(kept, weights))
    row |= zip(levels, quantiles(kept, weights, tuple(levels.values())), strict=True)
    if result.chains is None:
        row["mc error"] = np.sqrt(weights**2 @ (kept - row["mean"]) ** 2 / ess_share(result))
        return row
    chains = np.where(finite, values, row["mean"]).reshape(*result.chains.shape[:2], 1)
    row["mc error"] = errors_of_means(chains)[0] / share
    if result.r_hat is not None and quantity.parameter:
        row["R-hat"] = result.r_hat[result.names.index(quantity.name)]
    elif finite.all() and chains.shape[1] >= FEWEST_DRAWS:
        row["R-hat"] = r_hat_and_bulk_ess(chains)[0][0]
    return row


def _best_fit(result: "Result", listed: Sequence[Quantity]) -> tuple[int | None, dict[str, str]]:
    if result.log_likelihood is None:
        return None, {}
    by_posterior = result.log_prior is not None
    heights = result.log_likelihood + (result.log_prior if result.log_prior is not None else 0)
    best = int(np.argmax(heights))
    options = [
        f", {quantity.name} = {option_labels(quantity.variable)[int(quantity.values[best])]}"
        for quantity in listed
        if quantity.categorical and quantity.parameter
    ]
    return best, {
        "Best fit": (
            f"the sampled point of highest {'posterior density' if by_posterior else 'likelihood'}"
            f", with log-likelihood {result.log_likelihood[best]:.2f}"
            + " by the surrogate" * ("surrogate_error" in result.details)
            + "".join(options)
        )
    }


def _facts(result: "Result") -> dict[str, str]:
    facts, details = {}, result.details
    if "surrogate_error" in details:
        facts["Surrogate"] = (
            f"the draws come from a surrogate of the function, and have no extras. It misplaced "
            f"{details['surrogate_error']:.1%} of the mass, as measured on "
            f"{details['surrogate_checks']:,.0f} fresh evaluations"
        )
    if result.mode_labels is not None:
        masses = listed_modes(modes_of(result), result.weights)[1]
        if len(masses) > 1:
            facts["Modes"] = (
                f"{len(masses)}, of which the heaviest holds {masses[0]:.1%}; the table averages "
                "over them, and modes() tells them apart"
            )
    if result.periodic:
        facts["Periodic"] = f"{', '.join(result.periodic)}, summarised around the circular mean"
    if result.log_evidence is not None:
        facts["Log evidence"] = _with_error(result.log_evidence, result.log_evidence_error)
    if result.chains is not None:
        facts["Chains"] = "{:,} of {:,} draws".format(*result.chains.shape)
    if result.ess is not None:
        tail = "" if result.pareto_k is None else f" (Pareto k {result.pareto_k:.2f})"
        facts["Effective sample size"] = f"{result.ess:,.0f}{tail}"
    if (share := result.details.get("zero_density_share", 0.0)) > _NOTABLE_ZERO_SHARE:
        percentage = f"{share:.1%}" if share < 0.01 else f"{share:.0%}"
        facts["Zero density"] = (
            f"about {percentage} of the prior, which the evidence counts as such"
        )
    if basin := result.details.get("smallest_basin"):
        percentage = np.format_float_positional(100 * basin, 2, fractional=False, trim="-")
        facts["Search"] = (
            f"another mode that dominates {percentage}% of the prior would have been found with "
            "95% probability; raise search= to look for smaller ones"
        )
    if (total := details.get("categories", 0)) > max(details.get("categories_searched", 0), 1):
        facts["Categories"] = (
            f"of {total:,.6g} combinations of discrete values, "
            f"{details['categories_searched']:,.0f} had a search of their own. Another may hide a "
            "peak unlike those of its neighbours"
        )
    if "surrogate_error" in details and "prior_draws" in details:
        facts["Search"] = (
            f"only {details['climbs']:,.0f} local optimisations and "
            f"{details['prior_draws']:,.0f} prior draws; a run without surrogate=True searches "
            "much longer"
        )
    facts["Cost"] = f"{result.n_evaluations:,} evaluations in {result.seconds:.3g} s"
    if (compiling := result.details.get("compile_seconds")) is not None:
        facts["Cost"] += f", and {compiling:.2g} s to compile"
    return facts
