import numpy as np
import pytest
from right_answers import box
from sampler_parts import Case, blobs, no_report, round_fit
from scipy.special import ndtr

from workbench.engine.samplers.automatic.archive import Points
from workbench.engine.samplers.automatic.explore.climbs import Climbs
from workbench.engine.samplers.automatic.explore.first_climbs import FirstClimbs
from workbench.engine.samplers.automatic.explore.symmetries import Symmetries
from workbench.engine.samplers.automatic.fitting.fit import Fit
from workbench.engine.samplers.search.slopes import Noise
from workbench.engine.samplers.search.trial_points import evaluate_trial_points

MEANS, SDS = np.array([[0.3, 0.6, 0.4], [0.8, 0.2, 0.7]]), [0.02, 0.01]


def climbs_in(case):
    return Climbs(case.frame, Noise(), case.rng, no_report)


def first_peaks(case, climbs, trial_points):
    first = FirstClimbs(case.frame, climbs, Symmetries(case.frame, Noise(), case.rng), case.rng)
    first.add(Points(trial_points.z, trial_points.log_density))
    case.run(first.climb_from(first.take_trials(6)))
    return climbs.climbers.heavy_peaks()


def assert_is_mode(peak, index, mass):
    np.testing.assert_allclose(ndtr(peak.z), MEANS[index], atol=0.2 * SDS[index])
    assert peak.log_mass == pytest.approx(np.log(mass), abs=0.05)


def started_on_the_first_mode(masses):
    case = Case(blobs(MEANS[: len(masses)], SDS[: len(masses)], masses), box(3))
    climbs, z = climbs_in(case), case.frame.coordinates.from_user(MEANS[:1] + 0.03)
    peaks = first_peaks(case, climbs, case.run(case.frame.evaluate(z)))
    return case, climbs, case.known(Fit.of(case.frame.gaussians_on(peaks)), 300)


def test_the_first_climbs_find_each_mode_once_with_its_mass():
    case = Case(blobs(MEANS, SDS, [2, 5]), box(3))
    heavy, light = first_peaks(
        case, climbs_in(case), case.run(evaluate_trial_points(case.frame, 256, case.rng))
    )
    assert_is_mode(heavy, 1, 5)
    assert_is_mode(light, 0, 2)


def test_a_wave_finds_the_mode_that_the_fit_lacks():
    case, climbs, known = started_on_the_first_mode([2, 0.5])
    peak, *_ = case.run(climbs.search(known, 2000))
    assert_is_mode(peak, 1, 0.5)


def test_a_wave_finds_nothing_beside_a_single_gaussian():
    case, climbs, known = started_on_the_first_mode([2])
    assert case.run(climbs.search(known, 2000)) == []
    assert climbs.parabolic


@pytest.mark.parametrize("purpose", ["draws", "chains", "funnels", "curvature"])
def test_a_heavy_point_that_another_part_met_is_followed_once(purpose):
    case, climbs, known = started_on_the_first_mode([2, 0.5])
    with case.frame.archive.spending_on(purpose):
        case.points(case.frame.coordinates.from_user(MEANS[1:] + SDS[1]))
    peaks = case.run(climbs.climb_from_outliers(known, 500))
    assert peaks
    assert_is_mode(peaks[0], 1, 0.5)
    assert case.run(climbs.climb_from_outliers(known, 500)) == []


def test_the_trials_measure_the_share_of_the_prior_that_has_zero_density():
    log_blob = blobs(MEANS[:1], SDS[:1], [1])
    case = Case(lambda x: np.where(x[:, 0] < 0.7, log_blob(x), -np.inf), box(3))
    climbs, mean = climbs_in(case), case.frame.coordinates.from_user(MEANS[:1])
    case.run(climbs.search(case.known(round_fit(mean, [0.06]), 300), 2000))
    assert climbs.zero_draws / climbs.prior_draws == pytest.approx(0.3, abs=0.02)
