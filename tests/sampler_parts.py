"""What the tests of the automatic sampler's parts share: exact targets, and fits made by hand."""

import numpy as np
from scipy import stats
from scipy.special import logsumexp

import workbench as wb
from workbench.engine.calling.calls import Values
from workbench.engine.coordinates.straightening import PERIOD
from workbench.engine.mixture.gaussians import Gaussians
from workbench.engine.mixture.wrapped import WrappedGaussians
from workbench.engine.samplers.automatic.archive import Points
from workbench.engine.samplers.automatic.balance import BalanceHeuristic
from workbench.engine.samplers.automatic.explore.admission import admit
from workbench.engine.samplers.automatic.fitting.fit import Fit
from workbench.engine.samplers.automatic.fitting.warp_fit import fit_warp
from workbench.engine.samplers.automatic.frame import Frame
from workbench.engine.samplers.automatic.measured_fit import MeasuredFit
from workbench.engine.samplers.automatic.proposal import Proposal
from workbench.engine.samplers.plan import Batch
from workbench.engine.samplers.search.peaks import Peak


class Case:
    """A target, with a stand-in for the driver that answers a part's requests for values."""

    def __init__(self, log_likelihood, prior, **options):
        self._log_likelihood = log_likelihood
        self.frame = Frame.plain(wb.Target(log_likelihood, prior, vectorized=True, **options))
        self.rng = np.random.default_rng(0)

    @classmethod
    def with_density(cls, log_density, dimension):
        """Under a standard normal prior, so that z is x and the evidence is the density's mass."""
        prior = {f"x{i}": stats.norm() for i in range(dimension)}
        return cls(lambda x: log_density(x) - log_normal(x, 0, 1), prior)

    def run(self, plan):
        reply = None
        with np.errstate(all="ignore"):
            while True:
                try:
                    request = plan.send(reply)
                except StopIteration as end:
                    return end.value
                is_batch = isinstance(request, Batch)
                reply = Values(self._log_likelihood(request.points)) if is_batch else None

    def points(self, z):
        z = np.array(z, float)
        return Points(z, self.run(self.frame.evaluate(z)).log_density)

    def round(self, fit, n, frame=None):
        """A proposal and n evaluated draws from it."""
        proposal = Proposal(frame or self.frame, fit)
        return proposal, self.run(proposal.frame.evaluate(proposal.draw(n, self.rng)))

    def balance(self, fits, n, frame=None):
        balance = BalanceHeuristic.empty(frame or self.frame)
        for fit in fits:
            balance = balance.plus(*self.round(fit, n, frame))
        return balance

    def known(self, fit, n=3000, frame=None, group=()):
        return MeasuredFit(self.balance([fit], n, frame), fit, np.log(12), group)

    def admitted(self, candidates, known):
        return self.run(admit(candidates, known, 1e-3, self.rng))

    def efficiency(self, peaks, exact_draws, log_evidence=0.0):
        """The ESS per draw of a proposal on these peaks, from exact draws of the target."""
        proposal = Proposal(self.frame, Fit.of(self.frame.gaussians_on(peaks)))
        log_q = proposal.log_density(exact_draws, self.frame.log_prior_density(exact_draws))
        return 1 / np.exp(self.points(exact_draws).heights - log_evidence - log_q).mean()


def no_report(z):
    return None


def log_normal(x, mean, sd):
    return (-0.5 * ((x - mean) / sd) ** 2 - np.log(sd) - np.log(2 * np.pi) / 2).sum(1)


def blobs(means, sds, masses):
    """The log density of round Gaussians with these masses."""
    rows = list(zip(np.array(means, float), sds, np.log(masses), strict=True))
    return lambda x: logsumexp([log_normal(x, mean, sd) + mass for mean, sd, mass in rows], axis=0)


def round_fit(means, sds, weights=None):
    means = np.array(means, float)
    weights = np.ones(len(means)) if weights is None else np.array(weights, float)
    roots = np.multiply.outer(sds, np.eye(means.shape[1]))
    return Fit.of(Gaussians(means, wb.Full.from_roots(roots), weights / weights.sum()))


def round_peak(mean, sd, height=0.0):
    return Peak(np.array(mean, float), height, sd * np.eye(len(mean)))


def tilted_gaussians(count, periodic, sd=0.6):
    """Correlated components, which wrap round any coordinate that is `periodic`."""
    rng, dimension = np.random.default_rng(count), len(periodic)
    slants = np.tril(rng.normal(0, 0.7, (count, dimension, dimension)), -1)
    form = wb.Full.from_roots(sd * (slants + np.eye(dimension)))
    parts = rng.normal(0, 0.6, (count, dimension)), form, rng.dirichlet(np.full(count, 3))
    if not any(periodic):
        return Gaussians(*parts)
    return WrappedGaussians(*parts, PERIOD * np.array(periodic))


def bent_warp(dimension):
    """It bends the second coordinate by the first, and scales it too."""
    points = np.random.default_rng(0).normal(size=(2000, dimension))
    along = points[:, 0]
    points[:, 1] = 0.4 * along**2 - 0.4 + 0.6 * np.exp(0.3 * along) * points[:, 1]
    weights, belief = np.full(len(points), 1 / len(points)), np.linalg.cholesky(np.cov(points.T))
    return fit_warp(0.7 * points, weights, 0.7 * belief, np.full(dimension, np.nan), False)


def cell_masses(log_density, limits, cells=10, per_cell=24):
    """The midpoint rule's integral over each cell of the box from -limits to limits, in 2-D."""
    nodes = (np.arange(cells * per_cell) + 0.5) / (cells * per_cell) * 2 - 1
    grid = np.stack(np.meshgrid(nodes, nodes, indexing="ij"), -1).reshape(-1, 2) * limits
    masses = np.exp(log_density(grid)) * np.prod(2 * np.array(limits)) / len(grid)
    return masses.reshape(cells, per_cell, cells, per_cell).sum((1, 3))


def assert_draws_match(draws, masses, limits):
    """Pearson's test against `cell_masses`. Sparse cells and the outside count as one."""
    counts = np.histogram2d(*draws.T, len(masses), [(-limit, limit) for limit in limits])[0]
    full = len(draws) * masses > 20
    counts, expected = counts[full], len(draws) * masses[full]
    squares = ((counts - expected) ** 2 / expected).sum()
    squares += (counts.sum() - expected.sum()) ** 2 / max(len(draws) - expected.sum(), 20)
    assert stats.chi2.sf(squares, full.sum()) > 1e-3
