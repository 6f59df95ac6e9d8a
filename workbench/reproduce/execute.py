"""Run one notebook through papermill, in a process of its own."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat

from workbench.engine.results.figures.conventions import FIGURE_FOLDER_VARIABLE
from workbench.reproduce.catalogue import Notebook

LIVE_TAG = "live"

_INJECTED_TAG = "injected-parameters"
_WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
_CLOSED_BAR = {"text/plain": ""}
_SECONDS_TO_SHUT_DOWN = 20
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@dataclass(frozen=True)
class Execution:
    """`executed` holds the outputs up to the `failure`, which is None if every cell ran."""

    notebook: Notebook
    executed: nbformat.NotebookNode
    seconds: float
    failure: str | None


def execute(
    notebook: Notebook,
    parameters: Mapping[str, Any],
    *,
    figures: Path | None = None,
    one_thread: bool = False,
    max_seconds: float | None = None,
) -> Execution:
    """Run it with those of the `parameters` that it takes, writing its figures to `figures`.

    A notebook that is still running after `max_seconds` is stopped, and has failed.
    """
    taken = {name: parameters[name] for name in notebook.parameters() if name in parameters}
    environment = (_ONE_THREAD if one_thread else {}) | dict(os.environ)
    if figures is not None:
        shutil.rmtree(figures, ignore_errors=True)
        environment[FIGURE_FOLDER_VARIABLE] = str(figures.resolve())
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, notebook.path.name)
        command = [
            sys.executable,
            "-m",
            __name__,
            f"{notebook.path}",
            f"{output}",
            json.dumps(taken),
        ]
        cause = _run(command, environment, max_seconds)
        executed = Notebook(output).read() if output.exists() else notebook.read()
    failure = cause and _failure(executed, cause)
    _tidy(executed)
    return Execution(notebook, executed, time.perf_counter() - started, failure)


def _run(command: list[str], environment: dict[str, str], max_seconds: float | None) -> str | None:
    """Why the process failed, if it did."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=log)
        try:
            if not process.wait(max_seconds):
                return None
        except subprocess.TimeoutExpired:
            return f"it was still running after {max_seconds:g} s"
        finally:
            process.terminate()  # at which the client shuts its kernel down
            with suppress(subprocess.TimeoutExpired):
                process.wait(_SECONDS_TO_SHUT_DOWN)
            process.kill()
            process.wait()
        log.seek(0)
        return (log.read().strip().splitlines() or ["the process was killed"])[-1]


def _failure(executed: nbformat.NotebookNode, cause: str) -> str:
    """Name the cell that failed, by its place in the stored notebook and its first line."""
    stored = [cell for cell in executed.cells if not _added_by_papermill(cell)]
    # Only the clock tells which cell a kernel died in: papermill marks them all as completed.
    begun = [cell for cell in stored if cell.metadata.get("papermill", {}).get("start_time")]
    if not begun:
        return cause
    cell = begun[-1]
    for error in (each for each in cell.get("outputs", []) if each.output_type == "error"):
        cause = f"{error.ename}: {error.evalue}".removesuffix(": ") + _failing_line(error.traceback)
    return f"cell {stored.index(cell) + 1}, which begins `{cell.source.splitlines()[0]}`: {cause}"


def _failing_line(traceback: list[str]) -> str:
    plain = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(traceback))
    arrow = re.search(r"^-+> +(\d+) +(.*)$", plain, re.MULTILINE)
    return f"\n    at its line {arrow[1]}: {arrow[2]}" if arrow else ""


def _added_by_papermill(cell: nbformat.NotebookNode) -> bool:
    return bool({_INJECTED_TAG, "papermill-error-cell-tag"} & set(cell.metadata.get("tags", [])))


def _tidy(executed: nbformat.NotebookNode) -> None:
    """Drop paths, clocks, progress bars and widgets, which mean nothing without the kernel."""
    for key in ("papermill", "widgets"):
        executed.metadata.pop(key, None)
    for cell in executed.cells:
        tags = cell.metadata.get("tags", [])
        cell.metadata = {"tags": tags} if tags else {}
        if LIVE_TAG in tags:
            cell.outputs = [each for each in cell.outputs if each.output_type == "error"]
        elif cell.cell_type == "code":
            cell.outputs = [each for each in cell.outputs if not _is_progress_bar(each)]


def _is_progress_bar(output: nbformat.NotebookNode) -> bool:
    data = output.get("data", {})
    return "\r" in output.get("text", "") or _WIDGET_VIEW in data or data == _CLOSED_BAR


if __name__ == "__main__":
    import papermill
    from papermill.clientwrap import PapermillNotebookClient

    # The client plays a browser for output widgets, and its replies can leave both sides waiting.
    PapermillNotebookClient.on_comm_open_jupyter_widget = lambda self, message: None
    source, destination, given = sys.argv[1:]
    papermill.execute_notebook(
        source,
        destination,
        json.loads(given),
        kernel_name="python3",
        language="python",
        progress_bar=False,
    )
