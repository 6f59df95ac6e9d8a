import numpy as np
import pytest

from workbench.reproduce.line_up import _PUBLISHED, LineUp

NAMES = list(_PUBLISHED)


def right_share(draws):
    return {"right": np.mean(draws[:, 0] > 0)}


@pytest.mark.parametrize("options", [{"name": "star"}, {"name": "moon", "scale": "huge"}])
def test_an_unknown_problem_or_scale_is_refused(options):
    with pytest.raises(ValueError, match=list(options)[-1]):
        LineUp(**options)


@pytest.mark.parametrize("name", NAMES)
def test_chains_are_as_long_as_the_bank_of_either_wgma(name):
    line_up = LineUp(name)
    bank = len(line_up.paper.start) * line_up.paper.draws_per_component
    assert len(line_up.default.start) * line_up.default.draws_per_component == bank
    assert {(chain.draws, chain.chains) for chain in line_up.chains().values()} == {(bank, 1)}


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("four_gaussians", (225, 30, 300)),
        ("moon", (400, 20, 1500)),
        ("double_banana", (625, 20, 600)),
        ("wave", (900, 15, 800)),
        ("funnel", (900, 15, 800)),
    ],
)
def test_gmadvi_has_its_published_size(name, size):
    sampler = LineUp(name).gmadvi(seed=0)
    assert (len(sampler.start), sampler.draws_per_step, sampler.iterations) == size


def test_further_methods_get_the_seeds_and_the_scores():
    line_up = LineUp("double_banana", seed=7, measure=right_share)
    runs = line_up.compare({"default": line_up.default}).runs
    assert runs["seed"].tolist() == [7, 8, 9]
    assert runs["right"].to_numpy() == pytest.approx(0.5, abs=0.1)
    assert runs["total_variation"].between(0, 0.5).all()


@pytest.mark.slow
def test_the_tables_and_figures_cover_every_method():
    line_up = LineUp("wave", scale="quick", measure=right_share)
    accuracy, cost, results = line_up.accuracy(), line_up.cost(), line_up.contest.results
    assert accuracy.index.tolist() == [*results, "800 exact draws", "4,000 exact draws"]
    assert accuracy.loc["800 exact draws", "right"] == pytest.approx(0.5, abs=0.01)
    assert line_up.svgd().index.tolist() == ["normal", "grid", "exact"]
    assert cost["published seconds"].count() == 8
    assert cost["r_hat"].dropna().index.tolist() == list(line_up.chains())
    assert all(np.abs(result["z1"]).max() < 5 for result in results.values())
    # A step of MH is a length in z1: in unconstrained coordinates it would be much longer.
    assert np.diff(results["MH, paper"].chains[0, :, 0]).std() < 0.05**0.5
    assert len(line_up.draws_figure().axes) == len(results) + 1
    assert len(line_up.weights_figure().axes) == 3
