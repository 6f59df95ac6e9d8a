import shutil
from contextlib import closing

import numpy as np
import pytest
from fixtures import make_checkpoints as made
from right_answers import assert_mean, assert_right
from small_runs import Counted, unreliable_is_fine

from workbench.target.journal import Journal

CHECKS = 6


@pytest.fixture
def copy_of(root, tmp_path):
    """A run appends to its checkpoint, so it must never get the committed file."""

    def copy(name):
        path = tmp_path / f"{name}.checkpoint"
        return shutil.copyfile(root / "tests" / "fixtures" / path.name, path)

    return copy


def exact_evidence_and_mean():
    """By quadrature over a. The integrals over b and c are Gaussian, and b's limits are far off."""
    a, step = np.linspace(-2, 3, 2001, retstep=True)
    over_b = 0.2 * np.sqrt(2 * np.pi) / 15
    over_c = 0.5 / np.sqrt(9.25) * np.exp(-0.5 * a**2 / 9.25)
    mass = step * made.PRIOR["a"].pdf(a) * np.exp(-0.5 * ((a - 1) / 0.3) ** 2) * over_b * over_c
    return np.log(mass.sum()), np.array([a, a**2, a * 9 / 9.25]) @ mass / mass.sum()


@pytest.mark.parametrize("name", ["v1_automatic", "v1_emgma"])
def test_every_line_is_read_and_holds_the_values_of_its_points(copy_of, name):
    path = copy_of(name)
    with closing(Journal(path)) as journal:
        entries = journal.read()
    assert journal.header["seed"] == 0 and journal.header["names"] == list(made.PRIOR)
    assert len(entries) == len(path.read_bytes().splitlines()) - 2 > 0
    points = np.concatenate([entry.points for entry in entries])
    values = np.concatenate([entry.values.log_likelihood for entry in entries])
    expected = made.curved(points)
    if name == "v1_emgma":
        expected[points[:, 2] < 0], expected[points[:, 2] > 2] = np.nan, -np.inf
    np.testing.assert_allclose(values, expected, rtol=1e-12)


def test_the_automatic_sampler_resumes_to_the_right_answer_for_less(copy_of, monkeypatch):
    path, cold = copy_of("v1_automatic"), made.automatic(None)
    before, function = path.read_bytes(), Counted(made.curved)
    monkeypatch.setattr(made, "curved", function)
    result = made.automatic(path)
    log_evidence, mean = exact_evidence_and_mean()
    assert_right(result, log_evidence)
    assert_mean(result, mean)
    assert function.count < 0.8 * cold.n_evaluations
    assert path.read_bytes().startswith(before)


@unreliable_is_fine
@pytest.mark.filterwarnings("ignore:The function r")
def test_emgma_replays_its_values_extras_and_failures(copy_of, monkeypatch):
    path, unbroken = copy_of("v1_emgma"), made.emgma(None)
    before, function = path.read_bytes(), Counted(made.fragile)
    monkeypatch.setattr(made, "fragile", function)
    resumed = made.emgma(path)
    # The last digits of a draw depend on the processor that made the file.
    np.testing.assert_allclose(resumed.points, unbroken.points, rtol=1e-9)
    np.testing.assert_allclose(resumed["gap"], unbroken["gap"], atol=1e-9)
    assert resumed.n_evaluations == unbroken.n_evaluations
    stored = len(before.splitlines()) - 2
    assert function.count <= unbroken.n_evaluations - stored + CHECKS
    assert path.read_bytes().startswith(before)
