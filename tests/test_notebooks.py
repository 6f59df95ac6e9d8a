import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbformat
import pytest

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


@pytest.fixture(scope="module")
def runs(request, tmp_path_factory):
    """Start the selected notebooks, two at a time. Each test then waits for its own."""
    folder = tmp_path_factory.mktemp("notebooks")
    selected = [
        item.callspec.params["path"]
        for item in request.session.items
        if getattr(item, "function", None) is test_it_runs_at_quick_scale
    ]

    def execute(path):
        command = [sys.executable, "-m", "papermill", path, folder / path.name, "--cwd", folder]
        command += ["-p", "scale", "quick", "--execution-timeout", "600", "--no-progress-bar"]
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    pool = ThreadPoolExecutor(2)
    yield {path: pool.submit(execute, path) for path in selected}
    pool.shutdown(cancel_futures=True)


@each_notebook
def test_it_runs_at_quick_scale(path, runs):
    run = runs[path].result()
    assert run.returncode == 0, run.stderr[-4000:]
    assert "unknown parameter" not in run.stderr


@each_notebook
def test_it_is_stored_readable_and_small(path):
    cells = nbformat.read(path, as_version=4).cells
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    (parameters,) = (cell for cell in cells if "parameters" in cell.metadata.get("tags", []))
    assert 'scale = "paper"' in parameters.source
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not any(output.output_type == "error" for output in outputs)
    assert path.stat().st_size < 1_500_000
