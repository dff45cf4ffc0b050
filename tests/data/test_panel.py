import numpy as np
import pytest

from darts_timevae.data.panel import Panel, evenly, group_mean

pytestmark = pytest.mark.filterwarnings("error")
nan = np.nan


def panel_of(*series):
    values = np.concatenate(series).astype(float)[:, None]
    return Panel(values, np.arange(len(values)), np.cumsum([0, *map(len, series)]))


def test_statistics_are_per_series_and_skip_gaps():
    panel = panel_of([1, nan, 3], [10, 30])
    np.testing.assert_array_equal(panel.center[:, 0], [2, 20])
    np.testing.assert_array_equal(panel.scale[:, 0], [1, 10])
    np.testing.assert_array_equal(panel.standardised()[:, 0], [-1, nan, 1, -1, 1])


@pytest.mark.parametrize("value", [0, 0.1, -1e-9, 1e12])
def test_a_constant_is_its_own_center_and_has_a_scale(value):
    panel = panel_of([value] * 7)
    assert panel.center == value
    assert not panel.standardised().any()


def test_tiny_values_keep_their_spread():
    assert panel_of([1e-12, 3e-12]).scale == pytest.approx(1e-12, abs=0)


def test_lags_and_filling_stop_at_the_border_of_a_series():
    panel = panel_of([1, nan, 3, nan], [nan, 8])
    np.testing.assert_array_equal(panel.lagged(panel.values, 2)[:, 0], [nan, nan, 1, nan, nan, nan])
    np.testing.assert_array_equal(panel.interpolate(panel.values)[:, 0], [1, 2, 3, 3, 8, 8])


@pytest.mark.parametrize("width", [4, 5])
def test_smoothing_keeps_lines_and_cancels_a_cycle(width):
    lines = panel_of(2 * np.arange(20), 100 - np.arange(15))
    cycle = np.sin(2 * np.pi * np.arange(35) / width)[:, None]
    np.testing.assert_allclose(lines.smooth(lines.values + cycle, width), lines.values, atol=1e-9)


def test_selecting_keeps_the_order_asked_for_and_the_tail():
    chosen = panel_of([1, 2, 3], [4], [5, 6, 7]).select(np.array([2, 1]), tail=2)
    np.testing.assert_array_equal(chosen.values[:, 0], [6, 7, 4])
    np.testing.assert_array_equal(chosen.lengths, [2, 1])


def test_an_empty_group_has_mean_and_count_zero():
    mean, seen = group_mean(np.array([[1], [3], [nan]]), np.array([0, 0, 1]), 3)
    np.testing.assert_array_equal(np.hstack([mean, seen]), [[2, 2], [0, 0], [0, 0]])


def test_even_positions_reach_both_ends():
    assert evenly(101, 3).tolist() == [0, 50, 100]
    assert evenly(2, 5).tolist() == [0, 1]
