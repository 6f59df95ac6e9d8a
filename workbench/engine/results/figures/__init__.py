"""The Matplotlib figures behind `Result.plot` and `plot_predictive`, which describe them."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure

from workbench._checks import check_choice, check_range
from workbench.engine.results import Result
from workbench.engine.results.figures.corner import corner, marginals
from workbench.engine.results.figures.figure import ReportFigure
from workbench.engine.results.figures.health import convergence, weights
from workbench.engine.results.figures.labels import legend_label
from workbench.engine.results.figures.layers import mixture_layers, result_layer
from workbench.engine.results.figures.predictive import predictive
from workbench.engine.results.figures.views import choose_views

_KINDS = ("corner", "marginals", "mixture", "weights", "convergence")
_MOST_IN_A_CORNER = 10


def figure_of(
    items: Sequence[Any], kind: str, legend: Any, masses: Any, **choices: Any
) -> ReportFigure:
    results = _results(items)
    names = _legend(legend, len(results))
    if check_choice("kind", kind, _KINDS) in ("weights", "convergence"):
        if unused := [option for option, value in choices.items() if value is not None]:
            raise ValueError(f"kind={kind!r} shows no parameters, and so takes no {unused[0]}.")
        return (weights if kind == "weights" else convergence)(results, names)
    if (given := choices["parameters"]) is not None:
        choices["parameters"] = [given] if isinstance(given, str) else list(given)
    asked = choices["parameters"] or ()
    if kind != "mixture":
        layers = [
            result_layer(*pair, index, asked)
            for index, pair in enumerate(zip(results, names, strict=True))
        ]
    elif len(results) == 1:
        layers = mixture_layers(results[0], asked)
    else:
        raise ValueError("kind='mixture' shows one result at a time.")
    views = choose_views(layers, _MOST_IN_A_CORNER, **choices)
    if kind == "marginals":
        return marginals(layers, views)
    notes = []
    if choices["parameters"] is None and len(views) > _MOST_IN_A_CORNER:
        notes.append(f"The first {_MOST_IN_A_CORNER} of {len(views)} parameters")
        views = views[:_MOST_IN_A_CORNER]
    return corner(layers, views, _masses(masses), notes)


def predictive_figure(result: Result, *data: Any, masses: Any, **options: Any) -> Figure:
    return predictive(result, *data, masses=_masses(masses), **options)


def _results(given: Sequence[Any]) -> list[Result]:
    results = [r for item in given for r in (item if isinstance(item, list | tuple) else [item])]
    for result in results:
        if not isinstance(result, Result):
            raise TypeError(
                f"plot overlays other results, not {result!r:.60}. Give options by name, as in "
                "kind='weights', parameters=['a', 'b'] or legend=['first', 'second']."
            )
    return results


def _legend(legend: Any, count: int) -> list[str]:
    if legend is None:
        return [f"Result {index + 1}" for index in range(count)] if count > 1 else [""]
    names = [legend] if isinstance(legend, str) else [str(name) for name in legend]
    if len(names) != count:
        raise ValueError(f"legend has {len(names)} names, but there are {count} results.")
    return list(map(legend_label, names))


def _masses(masses: Any) -> list[float]:
    listed = list(masses) if hasattr(masses, "__iter__") else [masses]
    return sorted({check_range("Each of masses", mass, 0, 0.999, above=True) for mass in listed})
