import numpy as np
import pytest
from scipy import stats

import workbench as wb
from workbench.engine.calling.calls import Values
from workbench.engine.samplers.automatic.explore.variational import settle
from workbench.engine.samplers.automatic.frame import Frame
from workbench.engine.samplers.plan import Batch
from workbench.engine.samplers.search.slopes import Differences, Noise

MEANS, SDS = np.linspace(-1, 2, 25), np.geomspace(1e-3, 1, 25)


def settled(log_likelihood):
    prior = {f"x{i}": stats.norm() for i in range(25)}
    frame = Frame.plain(wb.Target(log_likelihood, prior, vectorized=True))
    plan = settle(frame, Differences(Noise()), np.random.default_rng(0), lambda: None)
    reply = None
    try:
        while True:
            request = plan.send(reply)
            reply = Values(log_likelihood(request.points)) if isinstance(request, Batch) else None
    except StopIteration as end:
        return end.value


def test_the_cloud_takes_the_place_width_and_mass_of_a_gaussian():
    cloud = settled(lambda x: stats.norm.logpdf(x, MEANS, SDS).sum(1))
    variances = 1 / (1 + SDS**-2)
    assert np.abs((cloud.z - MEANS * variances / SDS**2) / np.sqrt(variances)).max() < 0.3
    np.testing.assert_allclose(np.diag(cloud.root), np.sqrt(variances), rtol=0.2)
    exact = stats.norm.logpdf(MEANS, 0, np.hypot(1, SDS)).sum()
    assert cloud.log_mass == pytest.approx(exact, abs=0.2)


def test_it_gives_up_where_the_prior_has_no_density_in_its_middle():
    assert settled(lambda x: np.where(x[:, 0] > 2, 0.0, -np.inf)) is None
