"""A result in a few lines, as text and as HTML."""

import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from workbench._checks import check_range
from workbench.results.chains import errors_of_means
from workbench.results.modes import listed_modes
from workbench.results.moments import ess_share, mean_and_sd, quantiles, unwrapped
from workbench.results.text import html_table, html_text

if TYPE_CHECKING:
    import pandas as pd

    from workbench.results.result import Result

_NOTABLE_ZERO_SHARE = 0.002


@dataclass(frozen=True, repr=False)
class Summary:
    """Prints as a report, and shows as one in a notebook.

    Attributes
    ----------
    table
        One row per parameter: mean, sd, quantiles, the mean's Monte Carlo error and the best fit.
        Markov chains add R-hat.
    facts
        The evidence, the diagnostics and the cost, by label.
    """

    table: "pd.DataFrame"
    facts: dict[str, str]
    reliable: bool
    warnings: list[str]

    @property
    def _verdict(self) -> str:
        return "reliable" if self.reliable else "NOT reliable"

    def __repr__(self) -> str:
        lines = [self._rounded().to_string(), ""]
        lines += [_wrapped(f"{label}: {fact}") for label, fact in self.facts.items()]
        lines.append(f"Verdict: {self._verdict}")
        lines += [_wrapped(f"- {text}") for text in self.warnings]
        return "\n".join(lines)

    def __contains__(self, text: str) -> bool:
        return text in " ".join(repr(self).split())

    def _repr_html_(self) -> str:
        colour = "#0072b2" if self.reliable else "#d55e00"
        facts = "<br>".join(f"<b>{k}:</b> {html_text(v)}" for k, v in self.facts.items())
        warnings = "".join(f"<li>{html_text(warning)}</li>" for warning in self.warnings)
        return (
            f"<div>{html_table(self._rounded(), border=0)}<p>{facts}<br><b>Verdict: "
            f'<span style="color:{colour}">{self._verdict}</span></b></p><ul>{warnings}</ul></div>'
        )

    def _rounded(self) -> "pd.DataFrame":
        """Each row to the third digit of its spread."""
        rows = {}
        for name, row in self.table.iterrows():
            width = min(row["sd"], np.ptp(row.filter(like="%").to_numpy()))
            rows[name] = {key: _formatted(value, width) for key, value in row.items()}
            rows[name]["mc error"] = f"{row['mc error']:.2g}"
            if "R-hat" in row:
                rows[name]["R-hat"] = "" if np.isnan(row["R-hat"]) else f"{row['R-hat']:.3f}"
        return type(self.table).from_dict(rows, orient="index")


def _wrapped(line: str) -> str:
    return textwrap.fill(line, 96, subsequent_indent="  ", break_on_hyphens=False)


def _formatted(value: float, width: float) -> str:
    if not 0 < width < np.inf:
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


def summarise(result: "Result", mass: float) -> Summary:
    import pandas as pd

    tail = (1 - check_range("mass", mass, 0.01, 0.9999)) / 2
    levels = {f"{100 * level:.6g}%": level for level in (tail, 0.5, 1 - tail)}
    weights = result.weights
    points = unwrapped(result, result.points, weights)
    mean, sd = mean_and_sd(points, weights)
    columns = {"mean": mean, "sd": sd}
    columns |= zip(levels, quantiles(points, weights, tuple(levels.values())), strict=True)
    if result.chains is None:
        columns["mc error"] = np.sqrt(weights**2 @ (points - mean) ** 2 / ess_share(result))
    else:
        columns["mc error"] = errors_of_means(points.reshape(result.chains.shape))
    if result.r_hat is not None:
        columns["R-hat"] = result.r_hat
    facts = {}
    if result.log_likelihood is not None:
        by_posterior = result.log_prior is not None
        heights = result.log_likelihood + (result.log_prior if result.log_prior is not None else 0)
        best = int(np.argmax(heights))
        columns["best fit"] = points[best]
        facts["Best fit"] = (
            f"the sampled point of highest {'posterior density' if by_posterior else 'likelihood'}"
            f", with log-likelihood {result.log_likelihood[best]:.2f}"
            + " by the surrogate"
            * ("surrogate_error" in result.details)
        )
    facts |= _facts(result)
    table = pd.DataFrame(columns, index=list(result.names))
    return Summary(table, facts, result.reliable, result.warnings)


def _facts(result: "Result") -> dict[str, str]:
    facts, details = {}, result.details
    if "surrogate_error" in details:
        facts["Surrogate"] = (
            f"the draws come from a surrogate of the function, and have no extras. It misplaced "
            f"{details['surrogate_error']:.1%} of the mass, as measured on "
            f"{details['surrogate_checks']:,.0f} fresh evaluations"
        )
    if result.mode_labels is not None:
        masses = listed_modes(result.mode_labels, result.weights)[1]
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
            f"a further mode whose basin is {percentage}% of the prior would have been found with "
            "95% probability; search= looks for smaller ones"
        )
    if "surrogate_error" in details and "prior_scouts" in details:
        facts["Search"] = (
            f"only {details['climbs']:,.0f} climbs and {details['prior_scouts']:,.0f} draws from "
            "the prior; without surrogate=True it goes much further"
        )
    facts["Cost"] = f"{result.n_evaluations:,} evaluations in {result.seconds:.3g} s"
    if (compiling := result.details.get("compile_seconds")) is not None:
        facts["Cost"] += f", and {compiling:.2g} s to compile"
    return facts
