"""The first notebook invites a newcomer to replace its first cell."""

import nbformat
import pytest

from workbench.reproduce import catalogue
from workbench.reproduce.execute import LIVE_TAG, execute

# Each has an exact mean, and uses names that the notebook also uses.
ONE_NUMBER = """
from scipy.stats import beta
import math
seed, scale, data = "barley", 20, 3
prior = {"germination": beta(2, 2)}
def log_likelihood(germination):
    return data * math.log(germination) + (scale - data) * math.log1p(-germination)
"""
ONE_NUMBER_CHECK = "assert abs(result['germination'].mean() - 5 / 24) < 0.01"
MIXED = """
import numpy, scipy.stats, workbench
scale = 0.5
prior = {
    "gain": scipy.stats.norm(numpy.zeros(3), 1),
    "count": scipy.stats.randint(0, 3),
    "law": workbench.Choice(["near", "far"]),
}
def log_likelihood(gain, count, law):
    return -0.5 * (((gain - 1) / scale) ** 2).sum() - count - (law == "far")
"""
MIXED_CHECK = "assert abs(result['gain'].mean(0) - 0.8).max() < 0.05"


def with_model(source):
    (notebook,) = catalogue.select(["start_here"])
    copy = notebook.read()
    first = next(cell for cell in copy.cells if cell.cell_type == "code")
    assert first.metadata.tags == ["model"]
    first.source = source
    return copy


def test_the_first_part_runs_on_another_model_and_ends_in_the_explorer():
    names = {}
    for cell in with_model(ONE_NUMBER).cells:
        if LIVE_TAG in cell.metadata.get("tags", []):
            break
        if cell.cell_type == "code":
            exec(cell.source, names)
    exec(ONE_NUMBER_CHECK, names)
    assert type(eval(cell.source, names)).__name__ == "PosteriorExplorer"


@pytest.mark.slow
def test_the_whole_notebook_runs_on_another_model(tmp_path):
    copy = with_model(MIXED)
    copy.cells.append(nbformat.v4.new_code_cell(MIXED_CHECK))
    nbformat.write(copy, path := tmp_path / "own.ipynb")
    outcome = execute(catalogue.Notebook(path), {"scale": "quick"}, max_seconds=600)
    assert outcome.failure is None, outcome.failure
