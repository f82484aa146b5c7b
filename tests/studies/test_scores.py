import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from blindpress.studies.audit import scores


def smooth(random, width):
    return gaussian_filter(random.standard_normal((48, 64)), width, mode="wrap")


def test_the_score_is_the_size_of_pearsons_correlation():
    random = np.random.default_rng(0)
    truth = smooth(random, 1)
    estimate = 5 - truth + smooth(random, 1)
    score = scores.correlation(estimate, truth)
    assert score.value == pytest.approx(-np.corrcoef(estimate.ravel(), truth.ravel())[0, 1])
    assert score.verdict == "leaks"


@pytest.mark.parametrize("width", [0, 2, 6])
def test_unrelated_pictures_score_their_chance_level_however_smooth(width):
    random = np.random.default_rng(width)
    found = [scores.correlation(smooth(random, width), smooth(random, width)) for _ in range(300)]
    assert {score.verdict for score in found} == {"chance"}
    assert np.mean([score.value for score in found]) == pytest.approx(np.mean([s.chance for s in found]), rel=0.15)


def test_the_right_magnitudes_with_random_signs_are_no_picture():
    random = np.random.default_rng(0)
    truth = random.standard_normal((32, 32, 4)) * random.lognormal(0, 1.5, (32, 32, 1))
    found = [scores.correlation(truth * random.choice((-1, 1), truth.shape), truth) for _ in range(100)]
    assert {score.verdict for score in found} == {"chance"}


def test_the_end_of_a_row_does_not_touch_the_start_of_the_next():
    next_patch = (np.arange(12) + 1) % 12
    assert scores.neighbours(next_patch, np.arange(12), 4).value == 9 / 12


def test_random_guesses_of_neighbours_are_at_chance():
    random = np.random.default_rng(0)
    found = [scores.neighbours(random.permutation(400), np.arange(400), 20) for _ in range(20)]
    assert {score.verdict for score in found} == {"chance"}
    assert found[0].chance == pytest.approx(2 * 2 * 20 * 19 / (400 * 399), rel=0.15)
