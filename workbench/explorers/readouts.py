"""The numbers, keys and verdicts beside the figures, as HTML."""

from html import escape

from workbench.engine.results.figures.conventions import BLUE, INK, ORANGE, PALETTE
from workbench.explorers.runs import Moment
from workbench.pages.figures import GREY
from workbench.pages.markup import note, tile, tiles
from workbench.plots.live import GREEN, SHADES

_DOT, _STROKE = "width:7px;height:7px;border-radius:50%", "width:18px;height:2px"
_HUES = ",".join(PALETTE)
_MARKS = {
    "target": f"{_STROKE};background:{INK}",
    "curves": f"{_STROKE};background:{BLUE}",
    "paths": f"{_STROKE};background:{GREEN}",
    "weights": f"width:36px;height:10px;background:linear-gradient(90deg,{SHADES[0]},{SHADES[-1]})",
    "draws": f"{_DOT};background:{ORANGE}",
    "exact": f"{_DOT};background:{GREY}",
    "dashed": f"width:22px;border-top:2px dashed {ORANGE}",
    "used": f"{_DOT};background:{INK}",
    "unused": f"{_DOT};box-sizing:content-box;border:2px solid {ORANGE}",
    "bands": f"width:18px;height:5px;background:{BLUE}60;border-block:3px solid {BLUE}30",
    "idle": "width:9px;height:9px;background:#d5dbe0",
    "block": f"width:9px;height:9px;background:{INK}",
    "places": f"width:6px;height:6px;border:1.5px solid {INK};rotate:45deg",
    "cloud": f"width:9px;height:9px;border-radius:50%;background:conic-gradient({_HUES})",
}


def key(**entries: str) -> str:
    """A legend. Each keyword names a mark, and gives its words."""
    marks = (
        f'<span><i style="{_MARKS[m]}"></i>{escape(words)}</span>' for m, words in entries.items()
    )
    return f'<div class="key">{"".join(marks)}</div>'


def canvas_key(moment: Moment, sds: int = 1, **more: str) -> str:
    draws = "Corrected draws" if moment.corrected else "Draws"
    if len(moment.subject.columns) == 1:
        return key(target="Target", curves="Components × weight", draws=draws, **more)
    weights = f"Components at {sds} sd, by weight"
    return key(target="Target: 50, 90, 99%", weights=weights, draws=draws, **more)


def distance(moment: Moment) -> str:
    """The tile for the binned total variation from exact draws."""
    label, reference, draws = "Distance to exact draws", moment.subject.reference, moment.draws
    if reference is None or draws is None:
        return tile(label, "–", "give exact_draws=" if reference is None else "no draws yet")
    detail = f"binned total variation; noise {reference.noise_floor(len(draws)):.3f}"
    return tile(label, f"{reference.total_variation(draws):.3f}", detail)


def duration(seconds: float) -> str:
    return f"{1000 * seconds:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def cost(moment: Moment) -> str:
    if moment.final:
        label, seconds, spent = "Time of the run", moment.run.seconds, moment.raw.n_evaluations
    else:
        label, seconds = "Time to this step", moment.run.times[moment.index]
        spent = moment.step.n_evaluations
    return tile(label, duration(seconds), f"{spent:,} evaluations")


def verdict(moment: Moment) -> str:
    if moment.run.result is None or (not moment.final and moment.draws is None):
        return note("open", "No verdict yet.")
    if moment.result.reliable:
        return note("good", "✓ Verdict: reliable.", moment.warnings)
    return note("bad", "✗ Verdict: not reliable.", moment.warnings)


def report(moment: Moment) -> str:
    return tiles(distance(moment), cost(moment)) + verdict(moment)


def progress(words: str, share: float | None) -> str:
    value = "" if share is None else f' value="{min(share, 1):.3f}"'
    return f"<progress{value}></progress>{escape(words)}"
