import numpy as np
import pytest
from right_answers import bowl, box
from scipy import stats

import workbench as wb
from workbench.engine.coordinates.straightening import UNCHANGED, Straightening
from workbench.engine.samplers.automatic.fitting.fit import Fit, Piece
from workbench.engine.samplers.automatic.fitting.warp_fit import fit_warp
from workbench.engine.samplers.automatic.frame import Frame
from workbench.engine.samplers.automatic.proposal import Proposal

DRAWS = 100_000


def components(count):
    rng = np.random.default_rng(count)
    roots = np.tril(rng.normal(0, 0.1, (count, 2, 2))) + 0.6 * np.eye(2)
    covariances = wb.Full(roots @ roots.transpose(0, 2, 1))
    return wb.Mixture(rng.normal(0, 0.5, (count, 2)), covariances, rng.random(count)).gaussians


def parabola(n=3000):
    along, across = np.random.default_rng(0).normal(size=(2, n))
    return np.column_stack([0.6 * along, 0.3 * along**2 + 0.3 * across])


def warp_of(points, turn=False):
    weights, belief = np.full(len(points), 1 / len(points)), np.linalg.cholesky(np.cov(points.T))
    return fit_warp(points, weights, belief, np.full(2, np.nan), turn)


FITS = {
    "prior": lambda: None,
    "plain": lambda: Fit.of(components(3)),
    "warped": lambda: Fit.of(components(2), warp_of(parabola())),
    "patched": lambda: Fit.of(components(9), warp_of(parabola(), turn=True)),
    "pieces": lambda: Fit(
        (Piece(components(2), warp_of(parabola())), Piece(components(1))), np.array([0.9, 0.1])
    ),
}
FRAMES = {
    "straightened": Frame(wb.Target(bowl, box(2)), Straightening([0.2, UNCHANGED], [0, 0.4])),
    "unbounded": Frame.plain(wb.Target(bowl, x0=[0.5, -0.7])),
    "mixture": Frame.plain(wb.Target(bowl, wb.Mixture([[0, 0], [2, 1]], 1.0))),
}


@pytest.mark.parametrize(
    ("frame", "fit"),
    [*(("straightened", fit) for fit in FITS), ("unbounded", "prior"), ("mixture", "prior")],
)
def test_draws_follow_the_density(frame, fit):
    """Cell by cell, the count of draws against the integral of the density."""
    frame, edges, per_cell = FRAMES[frame], np.linspace(-3, 3, 13), 30
    proposal = Proposal(frame, FITS[fit]())
    draws = proposal.draw(DRAWS, np.random.default_rng(0))
    counts = np.histogram2d(*draws.T, [edges, edges])[0].ravel()
    width = 0.5 / per_cell
    nodes = np.arange(-3 + width / 2, 3, width)
    grid = np.stack(np.meshgrid(nodes, nodes, indexing="ij"), -1).reshape(-1, 2)
    density = np.exp(proposal.log_density(grid, frame.log_prior_density(grid)))
    expected = DRAWS * width**2 * density.reshape(12, per_cell, 12, per_cell).sum((1, 3)).ravel()
    full = expected > 20
    counts, expected = (np.append(c[full], DRAWS - c[full].sum()) for c in (counts, expected))
    assert stats.chisquare(counts, expected).pvalue > 1e-3


def test_the_first_part_of_a_round_is_a_fair_sample_too():
    proposal = Proposal(FRAMES["unbounded"], FITS["patched"]())
    draws = proposal.draw(20_000, np.random.default_rng(0))
    for column in draws.T:
        assert stats.ks_2samp(column[:2000], column[2000:]).pvalue > 1e-3


@pytest.mark.parametrize("turn", [False, True])
def test_a_fitted_warp_straightens_a_parabola(turn):
    points = parabola() @ ([[0.8, 0.6], [-0.6, 0.8]] if turn else np.eye(2))
    u, log_jacobian = warp_of(points, turn).pull_back(points)
    exact = -np.log(2 * np.pi * np.e * 0.6 * 0.3)
    assert (stats.norm.logpdf(u).sum(1) - log_jacobian).mean() == pytest.approx(exact, abs=0.06)


def test_a_gaussian_needs_no_warp():
    assert warp_of(np.random.default_rng(0).normal(size=(3000, 2)) @ [[1, 2], [0, 1]]) is None
