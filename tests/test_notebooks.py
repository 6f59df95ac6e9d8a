import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import nbformat
import pytest

from workbench.reproduce import catalogue
from workbench.reproduce.execute import LIVE_TAG, execute

NOTEBOOKS = catalogue.select()
each_notebook = pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda each: each.path.stem)


def tagged(cells, tag):
    return [cell for cell in cells if tag in cell.metadata.get("tags", [])]


def papermill_failure(notebook, folder):
    return execute(notebook, {"scale": "quick"}, one_thread=True).failure


def nbval_failure(notebook, folder):
    """papermill passes a widget whose callback raises, and nbval does not."""
    copy = notebook.read()
    tagged(copy.cells, "parameters")[0].source += '\nscale = "quick"'
    nbformat.write(copy, folder / notebook.path.name)
    command = [sys.executable, "-m", "pytest", "-x", "--nbval-lax", notebook.path.name]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return run.stdout[-4000:] if run.returncode else None


CHECKS = [(each, papermill_failure) for each in NOTEBOOKS] + [
    (each, nbval_failure)
    for each in NOTEBOOKS
    if each.name == "start_here" or tagged(each.read().cells, LIVE_TAG)
]


@pytest.fixture(scope="module")
def runs(request, tmp_path_factory):
    """Start the selected notebooks, two at a time. Each test then waits for its own."""
    folder = tmp_path_factory.mktemp("notebooks")
    selected = [
        (item.callspec.params["notebook"], item.callspec.params["check"])
        for item in request.session.items
        if getattr(item, "function", None) is test_it_runs_at_quick_scale
    ]
    pool = ThreadPoolExecutor(2)
    yield {(each, check): pool.submit(check, each, folder) for each, check in selected}
    pool.shutdown(cancel_futures=True)


@pytest.mark.parametrize(
    ("notebook", "check"),
    CHECKS,
    ids=[f"{each.path.stem}-{check.__name__.removesuffix('_failure')}" for each, check in CHECKS],
)
def test_it_runs_at_quick_scale(notebook, check, runs):
    failure = runs[notebook, check].result()
    assert failure is None, failure


@each_notebook
def test_it_is_stored_at_paper_scale_with_plain_outputs(notebook):
    cells = notebook.read().cells
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    kinds = {kind for output in outputs for kind in output.get("data", {})}
    (parameters,) = tagged(cells, "parameters")
    assert 'scale = "paper"' in parameters.source
    assert not tagged(cells, "injected-parameters")
    assert {"image/png"} <= kinds <= {"image/png", "text/plain", "text/html", "text/markdown"}
    assert not [out for out in outputs if out.output_type == "error" or out.get("name") == "stderr"]
    assert notebook.path.stat().st_size < 1_500_000


@each_notebook
def test_its_links_lead_somewhere(notebook):
    prose = "\n".join(cell.source for cell in notebook.read().cells if cell.cell_type == "markdown")
    links = re.findall(r"\]\((?!https?:)([\w./-]+\.(?:ipynb|md))[#)]", prose)
    assert links
    assert [link for link in links if not (notebook.path.parent / link).exists()] == []
