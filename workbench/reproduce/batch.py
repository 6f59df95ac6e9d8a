"""Run many notebooks, and write out everything that they made."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

import nbformat
import pandas as pd
from tqdm import tqdm

from workbench.engine.results.text import csv_text
from workbench.reproduce.catalogue import Notebook, UsageError, check_parameters
from workbench.reproduce.execute import Execution, execute
from workbench.reproduce.findings import recorded

_TABLES = {
    "merits": ["table", "row", "column", "value", "source"],
    "claims": ["claim", "where", "published", "ours", "verdict", "reason"],
}


def reproduce(
    notebooks: Sequence[Notebook],
    out: Path,
    *,
    scale: str,
    parameters: Mapping[str, Any],
    jobs: int,
) -> list[Execution]:
    """Write the executed notebooks, `figures/NAME/`, `merits.csv` and `claims.csv` into `out`.

    Each notebook's output is written as soon as it ends, and replaces only its own earlier output.
    """
    check_parameters(parameters, notebooks)
    _prepare(out, notebooks)
    outcomes = []
    for outcome in _run(notebooks, {"scale": scale, **parameters}, jobs, out / "figures"):
        nbformat.write(outcome.executed, out / outcome.notebook.path.name)
        for kind in _TABLES:
            _update_table(out / f"{kind}.csv", kind, outcome, scale)
        outcomes.append(outcome)
    return outcomes


def refresh(notebooks: Sequence[Notebook], *, jobs: int) -> list[Execution]:
    """Store fresh outputs in the notebooks themselves. One that fails is left as it was."""
    outcomes = []
    for outcome in _run(notebooks, {}, jobs, None):
        if outcome.failure is None:
            nbformat.write(outcome.executed, outcome.notebook.path)
        outcomes.append(outcome)
    return outcomes


def _prepare(out: Path, notebooks: Sequence[Notebook]) -> None:
    if any(each.path.parent.resolve() == out.resolve() for each in notebooks):
        raise UsageError(f"{out} holds the notebooks themselves. Choose another, or --in-place.")
    try:
        (out / "figures").mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot write into {out}: {error.strerror}.") from None


def _run(
    notebooks: Sequence[Notebook], parameters: Mapping[str, Any], jobs: int, figures: Path | None
) -> Iterator[Execution]:
    def run_one(notebook: Notebook) -> Execution:
        tqdm.write(f"{notebook.name}: running", sys.stderr)
        folder = figures / notebook.name if figures else None
        return execute(notebook, parameters, figures=folder, one_thread=jobs > 1)

    for notebook in notebooks:
        notebook.parameters()  # an unreadable notebook is refused before any runs
    pool = ThreadPoolExecutor(jobs)
    try:
        runs = as_completed([pool.submit(run_one, each) for each in notebooks])
        for done, run in enumerate(tqdm(runs, total=len(notebooks), disable=None), start=1):
            outcome = run.result()
            state = "FAILED" if outcome.failure else "done"
            line = f"{outcome.notebook.name}: {state} after {outcome.seconds:.0f} s"
            tqdm.write(f"[{done}/{len(notebooks)}] {line}", sys.stderr)
            yield outcome
    finally:
        pool.shutdown(cancel_futures=True)


def _update_table(path: Path, kind: str, outcome: Execution, scale: str) -> None:
    """A notebook that failed has no rows: its own checks did not pass."""
    name = outcome.notebook.name
    rows = []
    if path.exists():
        earlier = pd.read_csv(path, dtype=str, keep_default_na=False).to_dict("records")
        rows = [row for row in earlier if row.get("notebook") != name]
    if outcome.failure is None:
        rows += [{"notebook": name, "scale": scale, **r} for r in recorded(outcome.executed, kind)]
    table = pd.DataFrame(rows, columns=["notebook", "scale", *_TABLES[kind]])
    text = csv_text(table.sort_values("notebook", kind="stable"))
    path.write_text(text, encoding="utf-8", newline="")
