import shutil
from contextlib import closing

import numpy as np
import pytest
from fixtures import make_checkpoints as made
from right_answers import assert_mean, assert_right
from scipy import special, stats
from small_runs import Counted, most_checks, unreliable_is_fine

import workbench as wb
from workbench.engine.calling.calls import Values
from workbench.engine.target.journal import Journal
from workbench.engine.target.records import Entry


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
    assert function.count <= unbroken.n_evaluations - stored + 1.5 * most_checks(stored)
    assert path.read_bytes().startswith(before)


def angular(x):
    return np.cos(x[:, 0] - 1) - x[:, 1] ** 2


def written_before_circles(path, distribution, listed):
    """The header as it was when each prior had its quantile map, and some draws from the prior."""
    z = 1.5 * np.sin(np.arange(1.0, 9) ** 2).reshape(4, 2)
    columns = [
        [*map(float, distribution.support()), listed, *distribution.ppf(special.ndtr(z[:, 0]))],
        [-np.inf, np.inf, 0.0, *z[:, 1]],
    ]
    prior = {"columns": columns, "log_density": stats.norm.logpdf(z).sum(1).tolist()}
    u = np.random.default_rng(0).random((300, 2))
    points = np.column_stack([distribution.ppf(u[:, 0]), special.ndtri(u[:, 1])])
    with closing(Journal(path)) as journal:
        journal.read()
        journal.begin({"seed": 0, "names": ["a", "b"], "prior": prior})
        journal.append(Entry(0, points, Values(angular(points), None)))
    return path


def on_a_circle(path, distribution, listed, b=None):
    prior, periodic = {"a": distribution, "b": b or stats.norm()}, ["a"] if listed else None
    return wb.sample(angular, prior, periodic=periodic, vectorized=True, ess=1000, checkpoint=path)


@pytest.mark.parametrize(
    ("distribution", "listed"),
    [
        (stats.vonmises(2, 1), False),
        (stats.wrapcauchy(0.4), False),
        (stats.truncnorm(-10, 10, 3, 0.3), True),
        (stats.beta(9, 9, scale=2 * np.pi), True),
    ],
)
def test_a_circular_prior_resumes_from_before_it_had_its_own_map(tmp_path, distribution, listed):
    path = written_before_circles(tmp_path / "old", distribution, listed)
    mass = distribution.expect(lambda a: np.exp(np.cos(a - 1)))
    for _ in range(2):
        assert_right(on_a_circle(path, distribution, listed), np.log(mass / np.sqrt(3)))


@pytest.mark.parametrize(
    ("then", "now", "b"),
    [
        (stats.vonmises(2, 1), stats.vonmises(3, 1), stats.norm()),
        (stats.vonmises(2, 1), stats.vonmises(2, 1), stats.norm(0, 2)),
        (stats.beta(9, 9), stats.beta(9, 9), stats.norm()),
    ],
)
def test_such_a_file_is_still_refused_for_another_prior_or_period(tmp_path, then, now, b):
    path = written_before_circles(tmp_path / "old", then, False)
    with pytest.raises(wb.CheckpointError, match="another prior"):
        on_a_circle(path, now, True, b)
