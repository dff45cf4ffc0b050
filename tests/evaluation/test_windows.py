import numpy as np
import pandas as pd
import pytest

from darts_timevae.evaluation.sliding import join_overlapping
from darts_timevae.evaluation.windows import Windows, interpolate


@pytest.mark.parametrize("stride", [1, 5])
def test_shuffled_sliding_windows_are_joined_into_their_series(simulate, stride):
    series = simulate(1, 212, 2, 0)[0]
    starts = np.random.default_rng(0).permutation(np.arange(0, 201, stride))
    (joined,) = join_overlapping([series[start : start + 12] for start in starts])
    np.testing.assert_array_equal(joined, series)


def test_a_flat_stretch_does_not_derail_the_joining(simulate):
    series = simulate(1, 200, 2, 0)[0]
    series[50:80] = series[120:150] = -200
    (joined,) = join_overlapping([series[start : start + 12] for start in range(189)])
    np.testing.assert_array_equal(joined, series)


def test_sparse_counts_that_match_by_chance_are_not_joined():
    counts = np.random.default_rng(0).poisson(0.05, (200, 24, 1)).astype(float)
    assert len(join_overlapping(list(counts))) == 200


def test_windows_cross_neither_series_nor_rare_gaps():
    first, second = np.arange(20.0)[:, None], 100 + np.arange(8.0)[:, None]
    first[10] = np.nan
    values = Windows.cut([first, first[:2], second], 4).values()[..., 0]
    assert values[:, 0].tolist() == [*range(7), *range(11, 17), *range(100, 105)]
    assert (np.diff(values) == 1).all()


def test_overlap_means_sharing_a_point():
    windows = Windows.cut([np.zeros((30, 1))], 5)
    assert np.flatnonzero(windows.overlaps(windows[10:11])).tolist() == list(range(6, 15))
    assert windows.n_independent == 6


def test_interpolation_agrees_with_pandas(simulate):
    values = simulate(1, 40, 3, 0)
    values[np.random.default_rng(0).random(values.shape) < 0.4] = np.nan
    values[:, [0, -1]] = np.nan
    expected = pd.DataFrame(values[0]).interpolate(limit_direction="both")
    np.testing.assert_allclose(interpolate(values)[0], expected)
