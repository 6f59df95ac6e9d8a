"""Each run's calls and outcome, by problem."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from comparison.problems import PROBLEMS
from comparison.records import Outcome, Record
from comparison.samplers import ESS, SETTINGS
from comparison.tables import select

_MARKS = {
    Outcome.RIGHT: {"marker": "o", "color": "#0072B2", "alpha": 0.75},
    Outcome.DECLARED: {"marker": "s", "color": "#E69F00", "alpha": 0.85},
    Outcome.SILENT: {"marker": "X", "color": "#C0200E", "markersize": 8},
    Outcome.UNFINISHED: {"marker": ">", "color": "0.3", "markerfacecolor": "white"},
}
_COLUMNS, _SEED_OFFSET = 2, 0.2


def draw(runs: list[Record], path: Path) -> None:
    figure = Figure((9, 9.5), layout="constrained")
    panels = figure.subplots(-(-len(PROBLEMS) // _COLUMNS), _COLUMNS, sharex=True, sharey=True)
    for axes, (name, problem) in zip(panels.flat, PROBLEMS.items(), strict=False):
        for row, setting in enumerate(SETTINGS):
            chosen = select(runs, setting, name)
            for index, run in enumerate(chosen):
                height = row + _SEED_OFFSET * (index - (len(chosen) - 1) / 2)
                axes.plot(run.calls, height, **_MARKS[run.outcome])
            if not chosen:
                frame = axes.get_yaxis_transform()
                axes.text(0.02, row, "not run", transform=frame, va="center", color="0.5", size=8)
        axes.set_title(problem.title, loc="left", fontsize=10, fontweight="bold")
        axes.set(xscale="log", ylim=(len(SETTINGS) - 0.4, -0.6))
        axes.set_yticks(range(len(SETTINGS)), SETTINGS.values(), fontsize=9)
        axes.tick_params(labelbottom=True)
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0, 0].set_xlim(left=ESS)
    for axes in panels[-1]:
        axes.set_xlabel("Likelihood calls")
    keys = [Line2D([], [], ls="", label=end.value, **mark) for end, mark in _MARKS.items()]
    figure.legend(handles=keys, loc="outside upper center", ncols=len(keys), frameon=False)
    figure.savefig(path, dpi=110)
