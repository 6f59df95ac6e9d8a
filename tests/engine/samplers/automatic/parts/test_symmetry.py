from itertools import product

import numpy as np
import pytest
from right_answers import bowl, box
from sampler_parts import (
    Case,
    assert_draws_match,
    bent_warp,
    blobs,
    cell_masses,
    round_fit,
    tilted_gaussians,
)
from scipy import stats

import workbench as wb
from workbench.engine.coordinates.straightening import PERIOD
from workbench.engine.mixture.wrapped import wrap
from workbench.engine.samplers.automatic.explore.symmetries import Symmetries
from workbench.engine.samplers.automatic.fitting.fit import Fit
from workbench.engine.samplers.automatic.proposal import Proposal
from workbench.engine.samplers.automatic.symmetry import Symmetry, generated_group
from workbench.engine.samplers.search.slopes import Noise


def symmetry(order, signs=1.0, turns=0.0):
    ones = np.ones(len(order))
    return Symmetry(np.array(order), ones * signs, ones * turns)


SWAP, FLIP = symmetry([1, 0]), symmetry([0, 1], [-1, 1])
SCREW = symmetry([1, 2, 0], [1, -1, 1], [0.25, 0.5, 0])
ON_A_TORUS = np.random.default_rng(0).uniform(-PERIOD / 2, PERIOD / 2, (50, 3))


def test_a_map_is_undone_by_its_inverse():
    np.testing.assert_allclose(SCREW.inverse.apply(SCREW.apply(ON_A_TORUS)), ON_A_TORUS)


def test_a_product_of_maps_applies_one_after_the_other():
    other = symmetry([0, 2, 1], [-1, 1, 1], [0, 0.25, 0.25])
    for first, second in product([SCREW, other], repeat=2):
        expected = second.apply(first.apply(ON_A_TORUS))
        np.testing.assert_allclose(second.after(first).apply(ON_A_TORUS), expected)


def test_roots_are_mapped_as_their_draws_are():
    root = tilted_gaussians(1, [False] * 3).form.roots[0]
    linear = symmetry(SCREW.order, SCREW.signs)
    mapped, columns = SCREW.apply_to_roots(root), linear.apply(root.T).T
    np.testing.assert_allclose(mapped @ mapped.T, columns @ columns.T)


@pytest.mark.parametrize(
    ("generators", "largest", "order"),
    [
        ([], 8, 1),
        ([SWAP, SWAP], 8, 2),
        ([SWAP, FLIP], 8, 8),
        ([SWAP, FLIP], 7, 2),
        ([symmetry([1, 0, 2]), symmetry([0, 2, 1])], 8, 6),
        ([symmetry([0], turns=0.25)], 8, 4),
        ([symmetry([0], turns=0.25), symmetry([0], -1)], 8, 8),
    ],
)
def test_a_generated_group_is_closed_and_has_the_known_order(generators, largest, order):
    group = generated_group(generators, largest)
    keys = {each.key for each in group}
    assert len(keys) == len(group) == order - 1
    assert all(a.after(b).key in keys or a.key == b.inverse.key for a, b in product(group, group))


@pytest.mark.parametrize(
    ("periodic", "generators", "warped"),
    [
        ((False, False), [SWAP, FLIP], False),
        ((False, False), [symmetry([1, 0], [-1, 1])], True),
        ((True, False), [symmetry([0, 1], [1, -1], [0.25, 0])], False),
        ((True, True), [symmetry([1, 0], turns=[0.5, 0])], False),
    ],
    ids=["plane", "warped", "cylinder", "torus"],
)
def test_a_symmetrised_fit_is_invariant_and_its_proposal_draws_from_its_density(
    periodic, generators, warped
):
    names = [name for name, turns in zip(box(2), periodic, strict=True) if turns]
    frame = Case(bowl, box(2), periodic=names).frame.for_many_modes()
    group, rng = generated_group(generators, 8), np.random.default_rng(0)
    gaussians = tilted_gaussians(8 if warped else 2, periodic, 0.35)
    fit = Fit.of(gaussians, bent_warp(2) if warped else None).symmetrised(group)
    proposal, limits = Proposal(frame, fit), np.where(periodic, PERIOD / 2, 4.0)

    def log_fit(v):
        return np.logaddexp.reduce(fit.log_pieces(v), axis=1)

    v = wrap(rng.normal(size=(100, 2)), frame.periods)
    for each in group:
        np.testing.assert_allclose(log_fit(each.apply(v)), log_fit(v), atol=1e-5)
    assert cell_masses(log_fit, limits, per_cell=16).sum() == pytest.approx(1, abs=2e-3)
    masses = cell_masses(
        lambda v: proposal.log_density(v, frame.log_prior_density(v)), limits, per_cell=16
    )
    assert_draws_match(proposal.draw(40_000, rng), masses, limits)


def test_the_finder_copies_a_mode_to_its_exchanged_labels():
    case = Case.with_density(blobs([[1, -0.5, 0.3], [-0.5, 1, 0.3]], [0.05] * 2, [1, 1]), 3)
    known = case.known(round_fit([[1, -0.5, 0.3]], [0.05]))
    (image,) = case.run(Symmetries(case.frame, Noise(), case.rng).search(known, 100))
    np.testing.assert_allclose(image.z, [-0.5, 1, 0.3])
    np.testing.assert_allclose(image.root, 0.05 * np.eye(3), atol=1e-12)


def test_the_finder_offers_nothing_where_no_symmetry_holds():
    case = Case.with_density(blobs([[1, -0.5, 0.3]], [0.05], [1]), 3)
    known = case.known(round_fit([[1, -0.5, 0.3]], [0.05]))
    assert case.run(Symmetries(case.frame, Noise(), case.rng).search(known, 100)) == []


def group_of(case):
    known = case.known(round_fit([[0.3, 0.6]], [1.0]))
    return case.run(Symmetries(case.frame, Noise(), case.rng).group(known))


def test_half_a_turn_with_a_lost_sign_is_found_as_the_only_symmetry():
    prior = {"phase": stats.uniform(0, 2 * np.pi), "amplitude": stats.norm()}
    case = Case(lambda x: x[:, 1] * np.cos(x[:, 0] - 0.4), prior, periodic="phase")
    assert [each.key for each in group_of(case)] == [symmetry([0, 1], [1, -1], [0.5, 0]).key]


def test_a_symmetry_of_the_likelihood_that_the_prior_breaks_is_not_exact():
    prior = wb.Mixture([[-1.0, 0.0], [3.0, 0.0]], 0.3, weights=[3, 1])
    case = Case(lambda x: -((x[:, 0] ** 2 - 4) ** 2) + np.sin(x[:, 1] + 0.3), prior)
    assert group_of(case) == []
