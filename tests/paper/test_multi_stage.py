import numpy as np
import pytest
from exact_targets import BOX, MOON, WAVE

import workbench as wb

FIRST = wb.WGMA(wb.Mixture.grid(BOX, 20), iterations=30)


def test_one_stage_is_wgma():
    staged, plain = (s.run(MOON.target(), seed=0) for s in (wb.MultiStage(FIRST, stages=1), FIRST))
    np.testing.assert_array_equal(staged.draws, plain.draws)


def test_stages_resolve_a_ridge_thinner_than_the_first_components():
    results = [wb.MultiStage(FIRST, stages=n).run(MOON.target(), seed=0) for n in (1, 2, 4)]
    errors = [MOON.total_variation(result.draws) for result in results]
    assert errors[0] > errors[1] > errors[2]
    assert errors[2] < errors[0] / 2
    assert set(results[2].history["stage"]) == {1, 2, 3, 4}
    assert results[2].n_evaluations == 4 * 400 * 20 + results[2].details["audit_evaluations"]


def test_further_stages_do_not_spoil_a_good_fit():
    results = [wb.MultiStage(FIRST, stages=n).run(WAVE.target(), seed=0) for n in (2, 6)]
    two, six = (WAVE.total_variation(result.draws) for result in results)
    assert six < two + 0.02


def test_the_paper_preset_breeds_narrower_components_from_the_heaviest():
    parents = FIRST.run(MOON.target(), seed=0).mixture
    children = wb.MultiStage(FIRST, preset="paper").run(MOON.target(), seed=0).mixture
    np.testing.assert_allclose(children.covariances, 0.35**2 * parents.covariances)
    heaviest = parents.means[np.argsort(parents.weights)[-80:]]
    gaps = ((children.means[:, None] - heaviest) ** 2).sum(2).min(1)
    assert np.sqrt(gaps.mean() / 2 / children.covariances.mean()) == pytest.approx(0.15, rel=0.1)
