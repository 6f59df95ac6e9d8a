import numpy as np
import pytest
from right_answers import box
from sampler_parts import Case, blobs, log_normal, round_fit, round_peak
from scipy import stats

from workbench.engine.coordinates.straightening import Straightening
from workbench.engine.samplers.automatic.archive import Points
from workbench.engine.samplers.automatic.explore.ladder import Ladder
from workbench.engine.samplers.automatic.fitting.fit import Fit
from workbench.engine.samplers.automatic.symmetry import Symmetry

HERE, THERE, SD = [1.0, 0.5], [-1.0, -1.5], 0.05
FIT = round_fit([HERE], [SD])


def two_modes(mass, sd=SD, place=THERE):
    return Case.with_density(blobs([HERE, place], [SD, sd], [1, mass]), 2)


def test_a_right_fit_covers_the_target_and_knows_its_usual_height():
    case = Case.with_density(blobs([HERE], [SD], [7]), 2)
    known, exact = case.known(FIT), case.points(case.rng.normal(HERE, SD, (2000, 2)))
    assert known.covers(exact).mean() > 0.98
    assert np.exp(-known.excess(exact)).mean() == pytest.approx(1, abs=0.05)
    assert known.usual_height == pytest.approx(np.log(7 / (2 * np.pi * np.e * SD**2)), abs=0.2)


def test_a_far_mode_and_a_spike_within_the_fit_are_both_uncovered():
    spike = np.add(HERE, SD)
    case = Case.with_density(blobs([HERE, THERE, spike], [SD, SD, SD / 1000], [1, 1e-3, 1e-3]), 2)
    covered = case.known(FIT).covers(case.points([HERE, THERE, spike]))
    assert covered.tolist() == [True, False, False]


def test_a_point_of_zero_density_has_no_excess():
    dead = Points(np.array([HERE]), np.array([-np.inf]))
    assert two_modes(1e-3).known(FIT).excess(dead)[0] == -np.inf


def test_the_sample_and_the_weighted_fringe_follow_the_target_in_a_straightened_frame():
    law = stats.beta(6, 3)
    case = Case(lambda x: law.logpdf(x).sum(1), box(2), periodic="x1")
    frame = case.frame.straightened(Straightening([0.1, 0.05], [0, 0.1]))
    known = case.known(round_fit([[0.1, 0.0]], [0.45]), 6000, frame)
    sample, (fringe, weights) = known.sample(500, case.rng), known.fringe(2000, case.rng)
    assert stats.kstest(stats.norm.cdf(sample.z).ravel(), law.cdf).pvalue > 1e-3
    np.testing.assert_allclose(sample.heights, case.points(sample.z).heights, atol=1e-8)
    np.testing.assert_allclose(weights @ stats.norm.cdf(fringe.z), law.mean(), atol=0.02)
    assert known.excess(fringe).mean() > known.excess(sample).mean() + 0.2


def admitted_mass(case, candidates, known, repeats=30):
    """One trial has few draws, so it is repeated."""
    log_gains = np.array([case.admitted(candidates, known).log_gain for _ in range(repeats)])
    return np.exp(log_gains + known.log_evidence).mean()


@pytest.mark.parametrize("mass", [0.02, 30.0])
@pytest.mark.parametrize("copies", [1, 3])
def test_admission_measures_the_mass_of_a_missing_mode(mass, copies):
    case = two_modes(mass)
    candidates = [round_peak(THERE, 1.3 * SD, height=100.0)] * copies
    assert admitted_mass(case, candidates, case.known(FIT, 500)) == pytest.approx(mass, rel=0.1)


def test_admitted_peaks_come_heaviest_first_and_carry_their_masses():
    third = [-1.0, 2.0]
    case = Case.with_density(blobs([HERE, THERE, third], [SD] * 3, [5, 1, 4]), 2)
    found = case.admitted([round_peak(THERE, SD), round_peak(third, SD)], case.known(FIT, 500))
    assert [peak.z.tolist() for peak in found.peaks] == [third, THERE]
    np.testing.assert_allclose([np.exp(peak.log_mass) for peak in found.peaks], [4, 1], rtol=0.2)
    assert found.share == pytest.approx(0.5, abs=0.05)
    assert found.balance.log_evidence == pytest.approx(np.log(10), abs=0.1)


def test_admission_measures_a_mode_that_straddles_the_ends_of_a_period():
    def log_likelihood(x):
        turned = np.column_stack([(x[:, 0] + 0.5) % 1, x[:, 1]])
        return np.logaddexp(log_normal(x, 0.5, 0.01), log_normal(turned, [0.505, 0.5], 0.01))

    case = Case(log_likelihood, box(2), periodic="x0")
    frame, sd = case.frame.for_many_modes(), 0.01 * np.sqrt(2 * np.pi)
    known = case.known(Fit.of(frame.gaussians_on([round_peak([0, 0], sd)])), 500, frame)
    candidate = frame.peak_to_z(round_peak([-49.5 * sd, 0], sd))
    assert admitted_mass(case, [candidate], known) == pytest.approx(1, rel=0.1)


def test_a_high_but_empty_peak_is_rejected():
    case = two_modes(1e-5, sd=1e-6)
    here, there = case.points([HERE, THERE]).heights
    found = case.admitted([round_peak(THERE, 1e-6, there)], case.known(FIT))
    assert there > here + 5
    assert (found.peaks, found.share) == ([], 0)


def test_an_empty_peak_is_not_credited_with_mass_that_lies_elsewhere():
    case = Case.with_density(blobs([HERE, THERE, [0, 1]], [SD, 1e-6, 0.5], [1, 1e-5, 1]), 2)
    known = case.known(FIT, 300)
    assert max(case.admitted([round_peak(THERE, 1e-6)], known).share for _ in range(100)) == 0


def test_a_peak_that_the_fit_has_already_is_rejected():
    case = Case.with_density(blobs([HERE], [SD], [1]), 2)
    assert case.admitted([round_peak(HERE, SD)], case.known(FIT)).peaks == []


@pytest.mark.parametrize("offered", [1, 2])
def test_a_missing_pair_of_images_counts_once_however_many_of_them_are_offered(offered):
    means = [HERE, HERE[::-1], THERE, THERE[::-1]]
    case = Case.with_density(blobs(means, [SD] * 4, [1, 1, 0.5, 0.5]), 2)
    swap = Symmetry(np.array([1, 0]), np.ones(2), np.zeros(2))
    known = case.known(round_fit(means[:2], [SD] * 2), 500, group=[swap])
    candidates = [round_peak(mean, SD) for mean in means[2 : 2 + offered]]
    assert admitted_mass(case, candidates, known, 10) == pytest.approx(1, rel=0.1)


@pytest.mark.parametrize(("dimension", "width"), [(2, 100), (8, 10), (8, 200)])
def test_the_ladder_measures_a_slab_under_a_spike(dimension, width):
    centre, sd = np.full(dimension, 0.3), 1e-3
    case = Case.with_density(blobs([centre] * 2, [sd, width * sd], [1, 3]), dimension)
    known = case.known(round_fit([centre], [sd]), 500)
    rungs = case.run(Ladder().search(known, 0))
    heaviest = case.admitted(rungs, known).peaks[0]
    assert abs(np.log(heaviest.root[0, 0] / (width * sd))) < 1
    assert admitted_mass(case, rungs, known, 10) == pytest.approx(3, rel=0.25)


def test_the_ladder_adds_nothing_to_a_right_fit():
    case = Case.with_density(blobs([HERE], [SD], [1]), 2)
    known = case.known(FIT)
    assert case.admitted(case.run(Ladder().search(known, 0)), known).peaks == []
