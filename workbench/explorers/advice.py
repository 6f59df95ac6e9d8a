"""A result's warnings as a page gives them. They are written for code, and a page has controls."""

from workbench.engine.results import Result
from workbench.engine.results.verdict import uncorrectable

_STOPPED = "The run is unfinished: you stopped it. For the whole run, press Run again."
_OUT_OF_TIME = "The run is unfinished: it reached this page's time limit. Choose cheaper settings."
FOR_CODE = "Advice on a setting that this page lacks is for your own code: start from Show code."


def page_warnings(result: Result, correction: str, *, stopped: bool) -> list[str]:
    """Every cause is kept. To go on with a run, or to correct it, the page names its own control.

    `correction` says how to get the corrected draws, as the start of a sentence. It is empty if
    the page has no way.
    """
    run_faults, faults = list(result.run_faults), uncorrectable(result.weighting.faults)
    if was_cut_short(result):
        run_faults[0] = _STOPPED if stopped else _OUT_OF_TIME
    if correction and faults and result.correction is not None and not result.correction.faults:
        faults.append(f"{correction}, which reweights the same draws at no cost.")
    return [*run_faults, *faults, *result.notes]


def was_cut_short(result: Result) -> bool:
    """The driver then says whether the run can resume, and puts the reason first in the faults."""
    return "resumable" in result.details


def needs_code(result: Result) -> bool:
    """Whether a fault is left that neither a whole run nor the correction would cure."""
    best = result.corrected()
    return len(best.run_faults) + len(best.weighting.faults) > was_cut_short(result)
