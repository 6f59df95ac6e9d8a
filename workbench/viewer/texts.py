"""The verdict, the numbers and the tables beside the corner plot, as HTML."""

import re
import threading
import warnings
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from itertools import cycle

import numpy as np
import pandas as pd

from workbench._typing import Array
from workbench.engine.results import Result, selection
from workbench.engine.results.comparison import compare
from workbench.engine.results.figures.conventions import BLUE, ORANGE
from workbench.engine.results.moments import ess_share
from workbench.engine.results.text import html_table
from workbench.engine.results.verdict import MAX_PARETO_K, MIN_ESS
from workbench.errors import WorkbenchWarning
from workbench.pages.figures import GREY
from workbench.pages.markup import note, tile, tiles
from workbench.viewer.job import Standing
from workbench.viewer.linked_corner import OTHER_COLOURS
from workbench.viewer.scene import Scene

TICK = "tick the box below"

_FEW_POINTS = 20
_STATES = {"finished": "good", "running": "open", "unknown": "open"}
_catching_warnings = threading.Lock()


def badge(kind: str, verdict: str, detail: str, label: str = "Verdict") -> str:
    return tile(label, verdict, detail).replace('class="tile', f'class="tile {kind}', 1)


CHECKING = badge("open", "Checking…", "not yet known")


def verdict(scene: Scene, result: Result) -> tuple[str, str]:
    """The badge, and the reasons."""
    under = "under the new prior" if scene.prior else "as sampled"
    label = f"Verdict on {scene.sample.name}" if scene.others else "Verdict"
    if result.reliable:
        notes = note("open", "Notes", result.warnings) if result.warnings else ""
        return badge("good", "✓ Reliable", under, label), notes
    heading, under = "Not reliable.", under if result.finished else "the run is unfinished"
    if scene.prior and scene.sample.result.reliable:
        heading = "This sample can no longer answer for that prior."
    return badge("bad", "✗ Not reliable", under, label), note("bad", heading, result.warnings)


def refusal(error: Exception) -> tuple[str, str]:
    words = str(error) if isinstance(error, ValueError) else repr(error)
    return badge("bad", "✗ No answer", "for these settings"), note("bad", "No answer.", [words])


def numbers(scene: Scene, result: Result) -> str:
    """`result` is the scene's own, on all of its sample's points."""
    before, change, was = scene.sample.result, "", ""
    if scene.prior and result.log_evidence is not None and before.log_evidence is not None:
        change = f"{result.log_evidence - before.log_evidence:+.3f} by this prior"
        was = "" if before.ess is None else f"of {before.ess:,.0f} as sampled"
    selected = tile("Selection's probability", *_probability(scene, result))
    if scene.sample.thinned:  # the job's own numbers are newer
        return tiles(selected)
    return tiles(
        tile("Log evidence", with_error(result.log_evidence, result.log_evidence_error), change),
        tile("Effective sample size", _count(result.ess), was),
        selected,
    )


def _probability(scene: Scene, result: Result) -> tuple[str, str]:
    if not scene.selecting:
        return "–", "drag in any panel"
    weights = result.weights * scene.inside
    if not weights.any():
        cut = scene.prior and scene.inside.any()
        return "No points", "the new prior excludes them" if cut else "too rare for this sample"
    probability, error = selection.probability_of(result, scene.inside)
    shown = with_error(probability, error) if error > 1e-12 else f"{probability:.3f}"
    fewest = min(_effective(weights), _effective(result.weights * ~scene.inside))
    if not fewest:
        return shown, "no point lies outside"
    if (fewest := fewest * ess_share(result) * scene.sample.worth) < _FEW_POINTS:
        return shown, f"rough: an ESS of only {max(fewest, 1):.0f}"
    return shown, "± Monte Carlo error"


def _effective(weights: Array) -> float:
    scaled = weights / (weights.max() or 1.0)
    return float(scaled.sum() ** 2 / (scaled @ scaled or 1.0))


def with_error(value: float | None, error: float | None) -> str:
    if value is None or np.isnan(value):
        return "–"
    if error is None or not 0 < error < np.inf:
        return f"{value:.3f}"
    decimals = int(np.clip(1 - np.floor(np.log10(error)), 1, 10))
    return f"{value:.{decimals}f} ± {error:.{decimals}f}"


def key(scene: Scene) -> str:
    name = scene.sample.name if scene.others else "Posterior"
    lines = [(f"{name}, reweighted" if scene.prior else name, f"solid {BLUE}")]
    lines += [("As sampled", f"dashed {GREY}")] * bool(scene.prior)
    selected = scene.selection_text(",\n")
    lines += [(f"Selection: {selected}", f"solid {ORANGE}")] * scene.selecting
    for sample, colour in zip(scene.others, cycle(OTHER_COLOURS)):
        words = sample.name + " (not reliable)" * (not sample.result.reliable)
        lines.append((words, f"solid {colour}"))
    marks = (
        f'<span><i style="width:18px;border-top:2px {s}"></i>{escape(w)}</span>' for w, s in lines
    )
    return f'<div class="key">{"".join(marks)}<span class="quiet">68% and 95% regions</span></div>'


def summary(scene: Scene, result: Result) -> str:
    report = result.summary() if scene.prior else scene.sample.report
    facts = {
        k: v
        for k, v in report.facts.items()
        if k in ("Best fit", "Modes", "Periodic", "Not finite")
    }
    if scene.prior:
        facts = {"New prior": scene.prior_text()} | facts
    # The tables as a notebook rounds them.
    tables = re.findall(r"<table.*?</table>", report._repr_html_(), re.DOTALL)
    return "".join(map(_scrolling, tables)) + _facts(facts)


def modes(scene: Scene, result: Result) -> str:
    """`result` is the scene's own, on all of its sample's points. Rows keep their first order."""
    sample = scene.sample
    if sample.mode_labels is None:
        return _quiet("Finding modes needs a fitted mixture and its evaluated points.")
    table, headings = sample.mode_table, [f"Mode {i}" for i in range(len(sample.modes))]
    rows = {"Mass": list(map(with_error, table["mass"], table["mass error"]))}
    if scene.prior:
        found = (selection.probability_of(result, sample.mode_labels == m) for m in sample.modes)
        rows["Under the new prior"] = [with_error(*each) for each in found]
    for name in sample.layer.free:
        if f"{name} option" in table:
            pairs = zip(table[f"{name} option"], table[f"{name} probability"], strict=True)
            rows[name] = [f"{option} ({share:.0%})" for option, share in pairs]
        else:
            rows[name] = list(map(_with_sd, table[f"{name} mean"], table[f"{name} sd"]))
    words = "Each parameter's mean ± sd within the mode" + ", as sampled" * bool(scene.prior)
    return _table(headings, rows) + _quiet(f"{words}. Modes under 0.05% are left out.")


def diagnostics(scene: Scene, result: Result) -> str:
    rows = {"Effective sample size": [_count(result.ess), f"at least {MIN_ESS}"]}
    if result.pareto_k is not None:
        rows["Pareto k"] = [
            f"{result.pareto_k:.2f}",
            f"under {MAX_PARETO_K}, if one weight matters",
        ]
    if result.chains is None and result.log_likelihood is not None:
        rows["Largest weight"] = [f"{100 * result.weights.max():.2g}%", "under about 1%"]
    if result.r_hat is not None and np.isfinite(result.r_hat).any():
        rows["Largest R-hat"] = [f"{np.nanmax(result.r_hat):.3f}", "close to 1"]
    wanted = ("Surrogate", "Chains", "Zero density", "Search", "Cost")
    facts = {k: v for k, v in scene.sample.report.facts.items() if k in wanted}
    if scene.sample.given.correction is not None:
        facts["Weights"] = "the page shows corrected(), and not the mixture's own draws"
    faults = [*result.run_faults, *result.weighting.faults]
    listed = [note("bad", "Failed check.", [fault]) for fault in faults]
    listed += [note("open", "Note.", [text]) for text in result.notes]
    if result.reliable:
        listed.insert(0, note("good", "Every check passed."))
    return "".join(listed) + _table(["Value", "Wanted"], rows) + _facts(facts)


def ranking(scene: Scene, result: Result) -> str:
    named = {each.name: result if each is scene.sample else each.result for each in scene.samples}
    with _catching_warnings, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", WorkbenchWarning)
        try:
            table = compare(named, normalised=scene.normalised)
        except ValueError as error:
            return note("bad", "No ranking.", [_for_the_page(str(error))])
    doubts = [_for_the_page(str(w.message)) for w in caught if w.category is WorkbenchWarning]
    if any(each.thinned for each in scene.samples) and not scene.normalised:
        doubts.append(
            f"A checkpoint does not tell whether its prior was normalised. If so, {TICK}."
        )
    rows = {
        str(name)
        + ", reweighted" * (name == scene.sample.name and bool(scene.prior))
        + " (not reliable)" * (not named[name].reliable): [
            with_error(row.log_evidence, row.log_evidence_error),
            with_error(row.log_bayes_factor, row.log_bayes_factor_error),
            f"{row.probability:{'.1e' if 0 < row.probability < 0.001 else '.3f'}}",
        ]
        if np.isfinite(row.log_evidence)
        else ["–"] * 3
        for name, row in table.iterrows()
    }
    words = "The evidences must be of the same data. The models count as equally likely beforehand."
    headings = ["Log evidence", "Log Bayes factor", "Probability"]
    warning = note("bad", "Take care.", doubts) if doubts else ""
    return _table(headings, rows) + _quiet(words) + warning


def job(standing: Standing) -> str:
    running, left = standing.state in ("running", "unknown"), standing.seconds_left
    stage = standing.stage if standing.state == "running" else standing.state
    evidence = with_error(standing.log_evidence, standing.log_evidence_error)
    row = tiles(
        tile("Stage", str(stage).capitalize(), f"last write {_duration(standing.silence)} ago"),
        tile("Calls", f"{standing.evaluations:,}"),
        tile("ESS so far" if running else "ESS", _count(standing.ess)),
        tile("Log evidence so far" if running else "Log evidence", evidence),
        tile("Time left", "–" if left is None else _duration(left), standing.left_for),
    )
    heading = f"{standing.name}: {'state ' * (standing.state == 'unknown')}{standing.state}."
    words = note(_STATES.get(standing.state, "bad"), heading, [" ".join(standing.remarks)])
    return f'<div class="job">{words}{row}</div>'


def code(source: str) -> str:
    return f"<pre>{escape(source)}</pre>"


def _for_the_page(message: str) -> str:
    return message.replace("pass normalised=True", TICK)


def _count(value: float | None) -> str:
    return "–" if value is None else f"{value:,.0f}"


def _with_sd(mean: float, sd: float) -> str:
    return with_error(mean, sd) if 1e-6 < sd < 1e4 else f"{mean:.6g} ± {sd:.2g}"


def _duration(seconds: float) -> str:
    units = ((86_400, "days"), (3600, "h"), (60, "min"))
    size, unit = next(((size, unit) for size, unit in units if seconds >= 2 * size), (1, "s"))
    return f"{seconds / size:.0f} {unit}"


def _table(headings: Sequence[str], rows: Mapping[str, Iterable[str]]) -> str:
    table = pd.DataFrame.from_dict(dict(rows), orient="index", columns=list(headings))
    return _scrolling(html_table(table, border=0))


def _scrolling(table: str) -> str:
    return f'<div class="scrolling">{table}</div>'


def _facts(facts: Mapping[str, str]) -> str:
    return "".join(f'<p class="fact"><b>{k}:</b> {escape(v)}</p>' for k, v in facts.items())


def _quiet(words: str) -> str:
    return f'<p class="quiet fact">{escape(words)}</p>'
