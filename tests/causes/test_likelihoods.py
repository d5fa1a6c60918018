"""Likelihoods against brute-force sums and closed forms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats
from scipy.special import logsumexp

from priorlens.models.errors import InputError
from priorlens.models.likelihoods import BinaryFeatures, Gaussian
from priorlens.models.regions import ConsequentialRegions, RegionSums, infer_resolution


def predictive(likelihood, seen, candidates):
    """Each candidate's probability under a cause that holds `seen`."""
    (events,), statistics = likelihood.start([np.array([*seen, *candidates], dtype=float)])
    for event in events[: len(seen)]:
        statistics = likelihood.update(statistics, np.asarray(event)[..., None])
    copies = tuple(np.repeat(array, len(candidates), axis=-1) for array in statistics)
    return np.exp(likelihood.log_predictive(copies, events[len(seen) :].T))


def all_regions(low, high, scale, shape):
    """The first cell, size and prior of every region that touches the range."""
    sizes = range(1, int(60 * scale) + 2 * (high - low))
    first = np.concatenate([np.arange(low - size + 1, high + 1) for size in sizes])
    size = np.concatenate([np.full(high - low + size, float(size)) for size in sizes])
    prior = stats.gamma.pdf(size, shape, scale=scale)
    return first, size, prior / prior.sum()


@given(
    seen=st.lists(st.integers(1, 20), max_size=8),
    event=st.integers(1, 20),
    scale=st.floats(0.3, 8),
    shape=st.sampled_from([1, 2, 3.5]),
    form=st.sampled_from(["predictive", "printed"]),
)
def test_regions_equal_a_sum_over_every_region(seen, event, scale, shape, form):
    first, size, posterior = all_regions(1, 20, scale, shape)
    for value in seen:
        posterior = posterior * ((first <= value) & (value < first + size)) / size
    covers = (first <= event) & (event < first + size)
    expected = np.sum(posterior * covers / (size if form == "predictive" else 1)) / posterior.sum()

    likelihood = ConsequentialRegions((1, 20), scale, shape=shape, resolution=1, form=form)
    assert predictive(likelihood, seen, [event]) == pytest.approx(expected, rel=1e-7, abs=0)


@pytest.mark.parametrize("seen", [[0], [0, 0, 0, 0], [-3, 5, 1], [2, 4] * 50])
@pytest.mark.parametrize("resolution", [1, 0.01])  # a column for every span, and interpolation
def test_region_predictive_sums_to_one(seen, resolution):
    grid = np.arange(-200, 200, resolution)
    likelihood = ConsequentialRegions((-200, 200), 5, resolution=resolution)
    assert predictive(likelihood, seen, grid).sum() * resolution == pytest.approx(1, abs=1e-5)


def test_new_cause_predictive_sums_to_one_with_the_part_beyond_the_range():
    first, size, prior = all_regions(1, 20, 4, 2)
    cells_inside = np.minimum(first + size - 1, 20) - np.maximum(first, 1) + 1
    beyond = np.sum(prior * (1 - cells_inside / size))
    inside = predictive(ConsequentialRegions((1, 20), 4), [], range(1, 21)).sum()
    assert inside + beyond == pytest.approx(1, abs=1e-8)


@pytest.mark.parametrize("widest", [300, 100_000])
def test_region_sums_hold_for_large_causes_and_fine_grids(widest):
    scales, longest = np.array([0.5, 40, 9_000.0]), 2_000
    sums = RegionSums(scales, 2, longest, widest, 1)
    for which, scale in enumerate(scales):
        for n in 0, 1, 3, 40, longest:
            for span in 0, 1, 7, widest // 3, widest:
                size = span + np.arange(1, 50 + 40 * scale)
                terms = np.log(size - span) + (1 - n) * np.log(size) - (size - 1) / scale
                found = sums(np.array([which * (longest + 1) + n]), np.array([span]))
                assert found == pytest.approx(logsumexp(terms), abs=1e-7 if sums.exact else 1e-5)


@given(unit=st.floats(1e-6, 1e6), shift=st.floats(-1000, 1000))
def test_regions_do_not_depend_on_units(unit, shift):
    def convert(values):
        return (np.array(values) + shift) * unit

    seen, events = [40, 40, 40, 43], [40, 45, 90]
    expected = predictive(ConsequentialRegions((1, 100), 30), seen, events)
    converted = ConsequentialRegions(convert([1, 100]), 30 * unit)
    assert predictive(converted, convert(seen), convert(events)) * unit == pytest.approx(expected)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([3, 5, 10], 1),
        ([10, 25, 35, 35], 5),
        ([0.1 + 0.2, 0.3, 0.5, 0.8], 0.1),
        ([1.25, 1.31, 7.02], 0.01),
        ([7, 7, 7], 1),
        ([11, 51, 91], 1),
        (np.arange(20) * 4 + 0.3, 4),
        ([1, 2, 1e12], 1),
    ],
)
def test_resolution_is_read_from_the_data(values, expected):
    assert infer_resolution(values, (0, max(100, *values))) == pytest.approx(expected)


def test_gaussian_equals_quadrature_over_mean_and_variance():
    seen, event = [1.2, 0.4, 2.9], 2.2

    def evidence(values):
        # Given the variance, the values are jointly normal, with the unknown mean in common.
        covariance = np.eye(len(values)) + 1 / 0.5

        def joint(variance):
            normal = stats.multivariate_normal(np.ones(len(values)), variance * covariance)
            return normal.pdf(values) * stats.invgamma.pdf(variance, 3 / 2, scale=3 * 2**2 / 2)

        return integrate.quad(joint, 0, np.inf)[0]

    found = predictive(Gaussian(1, 2, mean_strength=0.5, sd_strength=3), seen, [event])
    assert found == pytest.approx(evidence([*seen, event]) / evidence(seen), rel=1e-6)


def test_binary_features_follow_the_rule_of_succession_and_skip_the_unseen():
    seen = [[1, 0], [1, np.nan], [0, 0]]
    found = predictive(BinaryFeatures(2, 1), seen, [[1, 1], [0, np.nan], [np.nan, np.nan]])
    assert found == pytest.approx([4 / 6 * 2 / 5, 2 / 6, 1])


def test_many_unlikely_features_do_not_underflow():
    likelihood = BinaryFeatures(1e-9, 1e9)
    events, empty = likelihood.start([np.ones((1, 50))])
    assert likelihood.log_predictive(empty, events[0].T) == pytest.approx(50 * np.log(1e-18))


@pytest.mark.parametrize(
    ("likelihood", "events"),
    [
        (ConsequentialRegions((0, 10)), [1, 11]),
        (ConsequentialRegions((0, 10)), [1, np.nan]),
        (Gaussian(0, 1), [1, np.inf]),
        (BinaryFeatures(), [1, 2]),
    ],
)
def test_a_bad_event_is_named(likelihood, events):
    with pytest.raises(InputError, match=r"vent 2 of sequence 1"):
        likelihood.start([np.array(events, dtype=float)])
