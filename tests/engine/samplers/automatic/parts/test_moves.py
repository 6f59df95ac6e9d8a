import numpy as np
import pytest
from sampler_parts import Case, bent_warp, blobs, log_normal, no_report, round_fit, tilted_gaussians
from scipy import stats

import workbench as wb
from workbench.engine.coordinates.straightening import UNCHANGED, Straightening
from workbench.engine.samplers.automatic.explore import moves
from workbench.engine.samplers.automatic.explore.audit import AuditChains
from workbench.engine.samplers.automatic.explore.tempering import Tempering
from workbench.engine.samplers.automatic.fitting.fit import Fit, Piece
from workbench.engine.samplers.automatic.symmetry import Symmetry, generated_group

CHAINS, STEPS = 8000, 4
KINDS = dict(zip(["redraw", "short", "jump", "guided"], np.eye(4), strict=True))
BOX = {"x0": stats.uniform(), "x1": stats.uniform(), "x2": stats.norm(0.5, 0.5)}
PRIORS = {
    "box": {"prior": BOX, "periodic": "x1"},
    "torus": {"prior": BOX, "periodic": ["x0", "x1"]},
    "mixture": {"prior": wb.Mixture([[0, 0, 0], [1, 0.5, 1]], 0.1)},
    "improper": {"prior": None, "x0": [2.0, -1.0, 0.5]},
}


def log_likelihood(x):
    """At most 0, with a ridge that crosses the ends of the period."""
    return np.cos(2 * np.pi * (x[:, 1] - x[:, 0])) - 1 - (x[:, 0] - x[:, 2]) ** 2 / 2


def exact_draws(case, n, beta):
    """By rejection from the prior."""
    z = case.frame.draw_prior(8 * n, case.rng)
    x = case.frame.coordinates.to_user(z)
    z = z[np.log(case.rng.random(len(z))) < beta * log_likelihood(x)]
    assert len(z) >= n
    return z[:n]


def assert_invariant(case, mover, z, partners, beta):
    """No statistic's mean may change by more than the noise of the chains' own changes."""

    def statistics(points):
        white = (points.z - z.mean(0)) / z.std(0)
        products = white * np.roll(white, 1, axis=1)
        return np.column_stack([white, white**2, np.cos(2 * white), products, points.heights])

    start = states = case.points(z)
    for _ in range(STEPS):
        states = case.run(mover.step(states, partners, beta))
    changes = statistics(states) - statistics(start)
    assert (states.z != z).any(1).mean() > 0.5
    np.testing.assert_allclose(states.heights, case.points(states.z).heights)
    assert np.abs(changes.mean(0) / stats.sem(changes)).max() < 4.5


@pytest.mark.parametrize("kind", ["redraw", "short", "jump"])
@pytest.mark.parametrize(("prior", "beta"), [("box", 1.0), ("box", 0.4), ("mixture", 0.4)])
def test_a_blind_move_leaves_the_tempered_target_invariant(kind, prior, beta, monkeypatch):
    monkeypatch.setattr("workbench.engine.samplers.search.moves._BLIND", KINDS[kind][:3])
    case = Case(log_likelihood, **PRIORS[prior])
    mover = moves.Moves(case.frame, case.rng, focus=np.array([0.2, 0.7, 0.1]))
    assert_invariant(case, mover, exact_draws(case, CHAINS, beta), exact_draws(case, 50, 1), beta)


def test_without_a_proper_prior_the_moves_temper_from_its_stand_in():
    case, beta = Case(lambda x: log_normal(x, 1, 0.7), **PRIORS["improper"]), 0.3
    prior = case.frame.prior
    precisions = beta / 0.7**2 + (1 - beta) / prior.scale**2
    means = (beta / 0.7**2 + (1 - beta) * prior.centre / prior.scale**2) / precisions
    z = case.rng.normal(means, precisions**-0.5, (CHAINS + 50, 3))
    assert_invariant(case, moves.Moves(case.frame, case.rng), z[50:], z[:50], beta)


def warped_pieces(plain):
    frame = plain.straightened(Straightening([0.1, 0.2, UNCHANGED], [0, 0.3, 0]))
    flat = [False] * 3
    pieces = Piece(tilted_gaussians(2, flat, 1.0), bent_warp(3)), Piece(tilted_gaussians(3, flat))
    return frame, Fit(pieces, np.array([0.7, 0.3]))


def wrapped_images(plain):
    screw = Symmetry(np.array([1, 0, 2]), np.array([1.0, 1, -1]), np.array([0.5, 0, 0]))
    fit = Fit.of(tilted_gaussians(2, [True, True, False], 0.9))
    return plain.for_many_modes(), fit.symmetrised(generated_group([screw], 8))


@pytest.mark.parametrize("beta", [1.0, 0.4])
@pytest.mark.parametrize(("prior", "build"), [("box", warped_pieces), ("torus", wrapped_images)])
def test_a_guided_step_leaves_the_target_invariant_under_a_wrong_fit(
    prior, build, beta, monkeypatch
):
    monkeypatch.setattr(moves, "_GUIDED", KINDS["guided"])
    case = Case(log_likelihood, **PRIORS[prior])
    frame, fit = build(case.frame)
    mover = moves.Moves(case.frame, case.rng, case.known(fit, 100, frame))
    z = exact_draws(case, CHAINS, beta)
    assert_invariant(case, mover, z, z[:0], beta)


MEANS, SDS = np.array([[1.0, 0.5], [-1.0, -1.0]]), [0.05, 0.15]


def test_a_cooled_population_has_the_masses_and_widths_of_both_modes():
    case = Case.with_density(blobs(MEANS, SDS, [3, 1]), 2)
    z = case.run(Tempering(case.frame, case.rng, no_report).cooled(3000, 8)).z
    first = z[:, 0] > 0
    assert first.mean() == pytest.approx(0.75, abs=0.06)
    for own, mean, sd in zip([z[first], z[~first]], MEANS, SDS, strict=True):
        np.testing.assert_allclose(own.mean(0), mean, atol=0.2 * sd)
        np.testing.assert_allclose(own.std(0), sd, rtol=0.15)


def test_tempering_offers_the_mode_that_the_fit_lacks():
    case = Case.with_density(blobs(MEANS, SDS, [1, 1]), 2)
    known = case.known(round_fit(MEANS[:1], SDS[:1]), 100)
    candidates = case.run(Tempering(case.frame, case.rng, no_report).search(known, 30_000))
    found = case.admitted(candidates, known)
    assert np.exp(found.log_gain + known.log_evidence) == pytest.approx(1, rel=0.25)


def test_tempering_offers_nothing_if_no_draw_from_the_prior_has_density():
    case = Case.with_density(lambda x: np.where(np.abs(x - 4).max(1) < 0.1, 0.0, -np.inf), 2)
    known = case.known(round_fit([[4, 4]], [0.1]), 200)
    assert case.run(Tempering(case.frame, case.rng, no_report).search(known, 1000)) == []


def audited(places):
    """A Gaussian ridge along x0, and a fit of small components at these places on it."""
    sds = np.array([1.0, 0.03, 0.03, 0.03])
    case = Case.with_density(lambda x: log_normal(x, 0, sds), 4)
    fit = round_fit(np.outer(places, np.eye(4)[0]), [0.035] * len(places), stats.norm.pdf(places))
    known, chains = case.known(fit), AuditChains(case.frame, case.rng, no_report)
    return case.run(chains.search(known, 8000)), chains, known


def test_chains_find_a_hole_that_is_cut_out_of_a_fit():
    places = np.arange(-4, 4, 0.05)
    candidates, chains, known = audited(places[(places < 0.3) | (places > 1.3)])
    hole = stats.norm.cdf(1.3) - stats.norm.cdf(0.3)
    assert candidates
    assert all(0.3 < peak.z[0] < 1.3 for peak in candidates)
    assert hole / 10 < chains.escaped_share(known, 40) < hole


def test_chains_pass_a_right_fit_and_follow_the_target():
    candidates, chains, known = audited(np.arange(-4, 4, 0.05))
    assert candidates == []
    assert chains.escaped_share(known, 40) == 0
    assert chains.weights.sum() == pytest.approx(1)
    sds = np.sqrt(chains.weights @ chains.states.z**2)
    np.testing.assert_allclose(sds, [1, 0.03, 0.03, 0.03], rtol=0.15)
