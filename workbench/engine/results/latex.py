"""A summary as a LaTeX table, which needs no package."""

import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench._checks import check_count
from workbench._typing import Array
from workbench.engine.results.moments import central, centred, quantiles
from workbench.engine.results.probabilities import NEGLIGIBLE, probabilities, probability_text
from workbench.engine.results.quantities import (
    Quantity,
    columns_named,
    labels_by_column,
    option_labels,
    quantities,
)
from workbench.engine.results.text import latex_text

if TYPE_CHECKING:
    from workbench.engine.results.result import Result

_SMALLEST_PLAIN_POWER, _LARGEST_PLAIN_POWER = -3, 4
_RULE = r"\hline\noalign{\smallskip}"


def table(
    result: "Result",
    mass: float,
    labels: Mapping[str, Any] | Sequence[str] | None,
    parameters: Sequence[str] | str | None,
    digits: int,
) -> str:
    levels, digits = central(mass), check_count("digits", digits)
    asked = [parameters] if isinstance(parameters, str) else list(parameters or ())
    listed = {quantity.name: quantity for quantity in quantities(result, asked)}
    variables = {name: quantity.variable for name, quantity in listed.items()}
    names = list(listed) if parameters is None else columns_named("parameters", asked, variables)
    if not names:
        raise ValueError(f"parameters is empty. Choose among {list(listed)}.")
    if labels is not None and not isinstance(labels, Mapping):
        if isinstance(labels, str) or len(labels) != len(names):
            raise ValueError(
                f"labels must be a dict by name, or a list with one for each of {names}."
            )
        labels = dict(zip(names, labels, strict=True))
    given = labels_by_column(labels or {}, variables)
    numbers, options = list[str](), list[str]()
    for name in names:
        label, quantity = _label(given[name]) if name in given else latex_text(name), listed[name]
        if quantity.categorical:
            options += _option_rows(result, quantity, label)
        else:
            numbers.append(_row(label, _estimate(quantity, result.weights, levels, digits)))
    lines = [r"\begin{tabular}{ll}", _RULE]
    if numbers:
        heading = _row("Parameter", rf"Median and {100 * mass:.6g}\% interval")
        lines += [heading, _RULE, *numbers, _RULE]
    if options:
        lines += [_row("Category", "Probability"), _RULE, *options, _RULE]
    if not result.reliable:
        lines.append(r"\multicolumn{2}{l}{\textbf{Not reliable:} this fit failed its checks.} \\")
        lines += [f"% {' '.join(warning.split())}" for warning in result.warnings]
    return "\n".join([*lines, r"\end{tabular}", ""])


def _row(label: str, value: str) -> str:
    """Without the explicit space, LaTeX would read a next label such as [Fe/H] as one."""
    return rf"{label} & {value} \\[0.8ex]"


def _label(label: str) -> str:
    """With a command outside any formula, it is LaTeX that the user wrote."""
    text = re.sub(r"(?<!\\)\$.*?(?<!\\)\$", "", label)
    if not re.search(r"\\[A-Za-z%&_#,; ]", text):
        return latex_text(label)
    bare_formula = "$" not in label and not re.search(r"\\(text|emph|[%&_#(])", label)
    return f"${label}$" if bare_formula else label


def _option_rows(result: "Result", quantity: Quantity, label: str) -> Iterator[str]:
    chances = probabilities(result, quantity)
    assert chances is not None
    for option, mass in zip(option_labels(quantity.variable), chances["probability"], strict=True):
        yield _row(f"{label} = {latex_text(option)}", f"${probability_text(mass)}$")


def _estimate(quantity: Quantity, weights: Array, levels: tuple[float, ...], digits: int) -> str:
    if quantity.fixed:
        return f"${_exact(quantity.limits[0])}$ (fixed)"
    values = centred(quantity, weights)
    finite = np.isfinite(values)
    if not (share := weights[finite].sum()) > 0:
        return "undefined"
    low, median, high = map(float, quantiles(values[finite], weights[finite], levels))
    if quantity.variable.discrete:
        text = f"${median:.0f}^{{+{high - median:.0f}}}_{{-{median - low:.0f}}}$"
        if low == high:
            text = f"${median:.0f}$ ($P {_relation(weights[values == median].sum())}$)"
    else:
        text = f"${with_errors(median, median - low, high - median, digits)}$"
    if 1 - share >= NEGLIGIBLE:
        text += rf" (undefined for {100 * (1 - share):.3g}\%)"
    return text


def _relation(probability: float) -> str:
    text = probability_text(probability)
    return f"= {text}" if text[0].isdigit() else text


def with_errors(value: float, lower: float, upper: float, digits: int) -> str:
    """All three end at one decimal place, which leaves `digits` digits of the smaller error."""
    if not (errors := [error for error in (lower, upper) if error > 0]):
        return _exact(value)
    # A one-sided posterior must not fill the row with digits.
    place = max(_power(min(errors), digits), _power(max(errors), digits) - 3) - digits + 1
    rounded = [
        Decimal(round(Decimal(x).scaleb(-place))).scaleb(place) for x in (value, lower, upper)
    ]
    power = max(map(abs, rounded)).adjusted()
    # A date such as 2459000.123 is large but precise, and a power of ten would only add zeros.
    if power >= _SMALLEST_PLAIN_POWER and place <= (1 if power <= _LARGEST_PLAIN_POWER else 0):
        power = 0
    middle, down, up = (f"{number.scaleb(-power):f}" for number in rounded)
    text = f"{middle}^{{+{up}}}_{{-{down}}}"
    return rf"\left({text}\right) \times 10^{{{power}}}" if power else text


def _power(number: float, digits: int) -> int:
    """The power of ten of the first digit after rounding, so that 0.0996 counts as 0.10."""
    return Decimal(f"{number:.{digits - 1}e}").adjusted()


def _exact(value: float) -> str:
    mantissa, _, power = f"{value:.12g}".partition("e")
    return rf"{mantissa} \times 10^{{{int(power)}}}" if power else mantissa
