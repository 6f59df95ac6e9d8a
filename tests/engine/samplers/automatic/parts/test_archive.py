import numpy as np
import pytest
from right_answers import box
from sampler_parts import Case, log_normal
from scipy.special import ndtr

from workbench.engine.coordinates.straightening import Straightening
from workbench.engine.samplers.automatic.frame import SearchFrame


def log_likelihood(x):
    return np.where(x[:, 0] < 0.8, -3 * x[:, 1], -np.inf)


@pytest.fixture
def case():
    return Case(log_likelihood, box(2), periodic="x1")


def test_points_from_every_frame_come_back_in_z_with_their_density_there(case):
    plain, z = case.frame, case.rng.normal(size=(50, 2))
    frames = [
        plain,
        plain.for_many_modes(),
        plain.straightened(Straightening([0.2, 0.05], [0, 0.4])),
        SearchFrame(plain.target, plain.archive),
    ]
    heights = log_likelihood(ndtr(z)) + log_normal(z, 0, 1)
    alive = heights > -np.inf
    for frame in frames:
        bookmark = len(plain.archive)
        with plain.archive.spending_on("draws"):
            case.run(frame.evaluate(frame.straightening.from_user(z)))
        points = plain.archive.since(bookmark, ["draws"])
        np.testing.assert_allclose(points.z, z[alive], atol=1e-9)
        np.testing.assert_allclose(points.heights, heights[alive], atol=1e-9)


def test_points_are_booked_to_the_innermost_purpose(case):
    archive = case.frame.archive
    with archive.spending_on("climbs"):
        case.points(np.zeros((2, 2)))
        with pytest.raises(KeyError), archive.spending_on("draws"):
            case.points(np.zeros((3, 2)))
            raise KeyError
        case.points(np.zeros((5, 2)))
    assert archive.costs == {"climbs": 7, "draws": 3}
    assert len(archive.since(0, ["climbs"])) == 7
    assert archive.since(len(archive), ["climbs", "draws"]).z.shape == (0, 2)
