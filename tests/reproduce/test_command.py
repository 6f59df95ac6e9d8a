import io
from contextlib import redirect_stderr

import nbformat
import pandas as pd
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from workbench.cli import main

FINDINGS = """
from workbench import plots
from workbench.plots import charts
from workbench.reproduce import claim, report

report("Errors", {"here": size / 10, "published": 0.5, "absent": float("nan")})
claim("It fits.", where="Table 1", published="0.5", ours=scale, verdict="improved", reason="Why.")
plots.png(charts.panels()[0], "empty")
"""
PROGRESS_BAR = """\
from tqdm.notebook import tqdm
from workbench.engine.samplers.progress import run_counter
tqdm(leave=False).close()
run_counter(1, True).close()
"""


def write(path, *cells):
    parameters = new_code_cell('scale = "paper"\nsize = 1', metadata={"tags": ["parameters"]})
    nbformat.write(new_notebook(cells=[new_markdown_cell("# Title"), parameters, *cells]), path)


def run(folder, *arguments):
    with redirect_stderr(io.StringIO()) as messages:
        try:
            status = main(["reproduce", "--notebooks", str(folder), *map(str, arguments)])
        except SystemExit as refusal:
            status = refusal.code
    return status, messages.getvalue()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebooks")
    write(folder / "01_broken.ipynb", new_code_cell("half = 0.5\nassert half > size, 'too small'"))
    write(folder / "02_killed.ipynb", new_code_cell("import os\nos._exit(1)"))
    live = new_code_cell("print('a widget')", metadata={"tags": ["live"]})
    write(folder / "03_sound.ipynb", new_code_cell(FINDINGS), new_code_cell(PROGRESS_BAR), live)
    return folder


@pytest.fixture(scope="module")
def batch(folder, tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    (out / "merits.csv").write_text("notebook,value\nearlier,7\nsound,8\n")
    return out, *run(folder, "--scale", "quick", "--out", out, "-p", "size", "3", "--jobs", "1")


def test_it_names_each_failing_cell_and_goes_on(batch):
    out, status, messages = batch
    assert status == 1
    assert "cell 3, which begins `half = 0.5`: AssertionError: too small" in messages
    assert "02_killed.ipynb failed: cell 3, which begins `import os`" in messages
    assert "[3/3] sound: done" in messages
    assert len(list(out.glob("*.ipynb"))) == 3


def test_it_writes_each_figure_as_png_and_pdf(batch):
    figures = batch[0] / "figures" / "sound"
    assert (figures / "01_empty.png").read_bytes().startswith(b"\x89PNG")
    assert (figures / "01_empty.pdf").read_bytes().startswith(b"%PDF")


def test_it_gathers_the_findings_and_keeps_those_of_other_notebooks(batch):
    merits = pd.read_csv(batch[0] / "merits.csv")
    assert merits["notebook"].tolist() == ["earlier", "sound", "sound"]
    assert merits["value"].tolist() == [7, 0.3, 0.5]
    assert merits["source"].tolist()[1:] == ["computed", "published"]
    (claim,) = pd.read_csv(batch[0] / "claims.csv").to_dict("records")
    assert (claim["ours"], claim["verdict"]) == ("quick", "improved")


def test_it_stores_no_live_output_and_no_path(batch, folder):
    path = batch[0] / "03_sound.ipynb"
    assert nbformat.read(path, as_version=4).cells[-1].outputs == []
    assert str(folder) not in path.read_text()


def test_it_stores_no_progress_bar(batch):
    assert "widget-view" not in (batch[0] / "03_sound.ipynb").read_text()


def test_in_place_stores_outputs_and_spares_a_notebook_that_fails(tmp_path):
    write(tmp_path / "good.ipynb", new_code_cell("print(scale)"))
    write(tmp_path / "bad.ipynb", new_code_cell("1 / 0"))
    before = (tmp_path / "bad.ipynb").read_bytes()
    assert run(tmp_path, "--in-place")[0] == 1
    assert (tmp_path / "bad.ipynb").read_bytes() == before
    cells = nbformat.read(tmp_path / "good.ipynb", as_version=4).cells
    assert len(cells) == 3
    assert cells[-1].outputs[0].text == "paper\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["sound", "suond"], "Did you mean 'sound'?"),
        (["03_sound.ipynb", "-p", "sise", "2"], "Did you mean 'size'?"),
        (["--scale", "huge"], "invalid choice"),
        (["-p", "scale", "huge"], "--scale quick"),
        (["--jobs", "0"], "at least 1"),
        (["--in-place"], "no --out"),
    ],
)
def test_a_wrong_request_is_refused_before_anything_is_written(folder, tmp_path, arguments, cause):
    status, messages = run(folder, *arguments, "--out", tmp_path / "out")
    assert status == 2
    assert cause in messages
    assert not (tmp_path / "out").exists()


def test_it_never_writes_over_its_sources(folder):
    status, messages = run(folder, "--out", folder)
    assert status == 2
    assert "holds the notebooks themselves" in messages


def test_a_damaged_notebook_is_named(tmp_path):
    (tmp_path / "torn.ipynb").write_text('{"cells": [')
    status, messages = run(tmp_path, "--out", tmp_path / "out")
    assert status == 2
    assert "torn.ipynb is not a readable notebook" in messages
