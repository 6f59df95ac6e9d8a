"""The reference answers and the arithmetic behind docs/peers.md. No peer is run."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))

from comparison import posteriordb, records, references, tables
from comparison.problems import PROBLEMS
from comparison.records import Outcome
from comparison.samplers import SETTINGS
from comparison.unit_cube import from_unit_cube

from workbench.problems.datasets import read_table

ROOT = Path(__file__).parents[1]


def run(setting="workbench", calls=10, problem="shells", version="1", **changes):
    job = records.Job(setting, version, problem, 0)
    return replace(records.Record(job, setting, "finished", "", calls, 1, 0.01, 0, 0.01), **changes)


@pytest.mark.parametrize(
    ("changes", "outcome"),
    [
        ({"evidence_error": -0.09, "reliable": False}, Outcome.RIGHT),
        ({"evidence_error": None, "stated_error": None}, Outcome.RIGHT),
        ({"evidence_error": None, "stated_error": None, "cdf_error": 0.04}, Outcome.SILENT),
        ({"evidence_error": -0.2, "reliable": True}, Outcome.SILENT),
        ({"evidence_error": -0.2, "reliable": False}, Outcome.DECLARED),
        ({"evidence_error": -0.2, "stated_error": 0.1}, Outcome.DECLARED),
        ({"evidence_error": -0.2, "stated_error": 0.1, "cdf_error": 0.04}, Outcome.SILENT),
        ({"status": "stopped", "cdf_error": None}, Outcome.UNFINISHED),
    ],
)
def test_outcomes(changes, outcome):
    assert run(**changes).outcome is outcome


def test_the_summary_counts_only_problems_that_all_ran():
    runs = [run(setting, 40) for setting in SETTINGS if setting != "workbench"]
    runs += [run(), run(calls=1, cdf_error=0.5), run(problem="funnel")]
    runs += [run("dynesty", 5, status="stopped")]
    lines = tables.summary(runs).splitlines()
    assert "| wb.sample | 1 of 2 | 0 | 1 of 2 | 0 | 1.0× |" in lines
    assert "| dynesty | 1 of 2 | 0 | 0 | 1 of 2 | 4.0× |" in lines


def test_records_survive_the_file_and_the_last_version_counts(tmp_path):
    kept = [run(), run("emcee", warnings=["slow"]), run(version="2")]
    for record in kept:
        records.append(tmp_path / "kept.jsonl", record)
    assert records.read(tmp_path / "kept.jsonl") == kept
    assert records.latest(kept) == kept[1:]


def test_filling_a_page_keeps_its_prose():
    page = "Before\n<!-- a -->old<!-- end a -->\nAfter"
    assert tables.fill(page, {"a": "new"}) == page.replace("old", "\n\nnew\n\n")
    with pytest.raises(ValueError, match="lacks the markers"):
        tables.fill(page, {"b": "new"})


def test_the_published_tables_are_those_of_the_records():
    runs = records.latest(records.read(records.KEPT))
    assert tables.summary(runs) in (ROOT / "README.md").read_text("utf-8")
    assert tables.every_run(runs) in (ROOT / "docs" / "peers.md").read_text("utf-8")


@pytest.mark.parametrize("name", ["eight_schools", "lynx_hare", "planet_1"])
def test_the_peers_prior_is_scipys(name):
    prior = PROBLEMS[name].load(ROOT).prior
    transform, u = from_unit_cube(prior), np.random.default_rng(0).random((20, len(prior)))
    x = np.column_stack([each.ppf(u[:, i]) for i, each in enumerate(prior.values())])
    np.testing.assert_allclose(transform(u), x, rtol=1e-7)
    np.testing.assert_allclose(transform(u[0]), x[0], rtol=1e-7)


def straight_line(folder):
    data = {"x": [1, 2, 3, 4, 5], "y": [3, 9, 4, 12, 10]}
    data |= {"pmualpha": 1, "psalpha": 5, "pmubeta": 0.5, "psbeta": 2}
    (folder / "line.json").write_text(json.dumps(data))
    return posteriordb.kilpisjarvi(folder / "line.json")


@pytest.mark.parametrize("name", ["shells", "funnel", "rosenbrock", "eight_schools", "line"])
def test_an_exact_answer_matches_draws_from_the_prior(name, tmp_path):
    if name == "line":
        problem = straight_line(tmp_path)
    else:
        problem = PROBLEMS[name].build(**{"pairs": 1} if name == "rosenbrock" else {})
    u = np.random.default_rng(0).random((3_000_000 // len(problem.prior), len(problem.prior)))
    points = from_unit_cube(problem.prior)(u)
    weights = np.exp(problem.log_likelihood(points))
    score = problem.score(points, weights, np.log(weights.mean()))
    assert score.cdf_error < 0.03
    assert abs(score.evidence_error) < 0.04


def test_a_tabulated_answer_scores_a_known_shift():
    x = np.random.default_rng(0).normal(0, 2, (100_000, 1))
    log_weights = stats.norm.logpdf(x[:, 0]) - stats.norm.logpdf(x[:, 0], 0, 2) + 3
    table = references.summarise(x, x[:, 0], log_weights)
    assert table["log_evidence"] == pytest.approx(3, abs=0.01)
    problem = references.Tabulated(lambda x: x[:, 0], None, 3, percentiles=table["percentiles"])
    score = problem.score(x / 2 + 0.5, np.ones(len(x)), 2.5)
    assert score.cdf_error == pytest.approx(2 * stats.norm.cdf(0.25) - 1, abs=0.01)
    assert score.evidence_error == -0.5


def test_the_lynx_and_hare_reference_matches_posteriordbs():
    published, percentiles = read_table("lynx_hare_reference"), posteriordb.lynx_hare().percentiles
    gaps = (percentiles[:-1].mean(1) - published["mean"]) / published["sd"]
    assert gaps.abs().max() < 0.05
