"""Decomposing, denoising, imputing, extending and editing given series."""

import copy

import numpy as np
import pytest
from darts.ad import FilteringAnomalyModel, NormScorer
from scipy.ndimage import uniform_filter1d
from statsmodels.datasets import elec_equip
from statsmodels.tsa.seasonal import STL

from darts_timevae import TimeVAE

T = np.arange(350)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def correlation(series, values):
    return np.corrcoef(series.values()[:, 0], values)[0, 1]


def total(parts):
    named = [parts.level, parts.trend, parts.seasonality, parts.residual, parts.noise]
    return sum(part.values() for part in named)


def fitted(series):
    """The window network plays no part in these methods, so it takes one step."""
    return TimeVAE(max_steps=1, random_state=0).fit(series)


@pytest.fixture(scope="module")
def planted(dated, week):
    truth = 20 + 0.02 * T + week[T % 7]
    series = dated(truth + 0.5 * normal(350))
    return TimeVAE(max_steps=200, random_state=0).fit(series), series, truth


def test_planted_coefficients_are_recovered(planted, week):
    model, series, truth = planted
    parts = model.decompose(series)
    table = parts.season_coefficients[7, 1]["0"]
    assert (table.idxmax(), table.idxmin()) == ("Saturday", "Sunday")
    np.testing.assert_allclose(table, week, atol=0.2)
    np.testing.assert_allclose(
        parts.trend_coefficients["0"], [20 + 0.02 * T.mean(), 0.02], rtol=0.05
    )
    assert correlation(parts.trend, T) > 0.99
    assert parts.residual.values().std() < 0.2
    assert correlation(parts.noise, series.values()[:, 0] - truth) > 0.95


def test_the_network_alone_reads_slope_and_profile_from_one_window(dated):
    slopes, profiles = 0.1 * normal(120, 1), normal(120, 4, seed=1)
    t = np.arange(24)
    truth = slopes * t + (profiles - profiles.mean(1, keepdims=True))[:, t % 4]
    panel = [dated(one, "2000-01-01", "QS") for one in truth + 0.1 * normal(120, 24, seed=2)]
    model = TimeVAE(residual=False, max_steps=250, random_state=0).fit(panel[:100])
    decoded = np.stack([one.values()[:, 0] for one in model.decode(model.encode(panel[100:]))])
    found = (decoded[:, -4:] - decoded[:, :4]).mean(1) / 20
    np.testing.assert_allclose(found, slopes[100:, 0], atol=0.02)
    assert (
        np.corrcoef((decoded - found[:, None] * t).ravel(), (truth - slopes * t)[100:].ravel())[
            0, 1
        ]
        > 0.97
    )


def test_editing_the_latent_edits_the_series(planted):
    model, series, _ = planted
    latent = model.encode(series)
    before = model.decode(latent).values()
    latent.level += 5
    np.testing.assert_allclose(model.decode(latent).values(), before + 5, rtol=1e-5)
    latent.z = latent.z[1:]
    with pytest.raises(ValueError, match="`z` must hold"):
        model.decode(latent)


def test_real_monthly_data_agrees_with_stl(dated):
    values = elec_equip.load().data.to_numpy()[:, 0]
    series, stl = dated(values, "1995-01-01", "MS"), STL(values, period=12).fit()
    parts = fitted(series).decompose(series)
    assert correlation(parts.seasonality, stl.seasonal) > 0.97
    assert correlation(parts.trend, stl.trend) > 0.97
    assert len(parts.plot().axes) == 5


def test_growing_swings_are_followed(dated):
    t = np.arange(144)
    swing = (10 + 0.3 * t) * 0.3 * np.sin(2 * np.pi * t / 12)
    series = dated(10 + 0.3 * t + swing + 0.3 * normal(144), freq="MS")
    found = fitted(series).decompose(series).seasonality.values()
    assert found[-36:].std() / found[:36].std() == pytest.approx(
        swing[-36:].std() / swing[:36].std(), rel=0.15
    )


def test_covariates_slow_seasons_and_noise_are_told_apart_despite_gaps(dated, week):
    closed = (T % 30 == 0).astype(float)
    values = (50 + week[T % 7] + 5 * np.sin(2 * np.pi * T / 70) + normal(350)) * (1 - closed)
    series = dated(np.column_stack([values, np.where(T % 11, normal(350, seed=1), np.nan)]))
    model = TimeVAE(14, seasons=[(7, 1), (10, 7)], max_steps=10, random_state=0)
    parts = model.fit(series, future_covariates=dated(closed)).decompose(
        series, future_covariates=dated(closed)
    )
    assert correlation(parts.noise, normal(350) * (1 - closed)) > 0.85
    assert correlation(parts.seasons[7, 1], week[T % 7]) > 0.95
    np.testing.assert_array_equal(np.isnan(parts.noise.values()), np.isnan(series.values()))
    assert np.isfinite((parts.trend + parts.seasonality + parts.residual).values()).all()
    assert correlation(parts.covariates, closed) < -0.98
    assert correlation(parts.seasons[10, 7], np.sin(2 * np.pi * T / 70)) > 0.9


@pytest.mark.parametrize("period", [7, 24, 37.3])
def test_denoising_beats_the_best_moving_average(dated, period):
    truth = np.sin(2 * np.pi * T / period) + 0.005 * T
    series = dated(truth + 0.4 * normal(350))
    denoised = fitted(series).denoise(series).values()[:, 0]
    averages = [uniform_filter1d(series.values()[:, 0], width) for width in range(1, 40, 2)]
    assert np.mean((denoised - truth) ** 2) < min(np.mean((one - truth) ** 2) for one in averages)


def test_injected_outliers_are_what_darts_anomaly_model_finds(planted):
    model, series, _ = planted
    spiked, labels = model.decompose(series).inject_outliers(5, size=8, random_state=0)
    marked = np.flatnonzero(labels.values())
    np.testing.assert_array_equal(np.flatnonzero(spiked.values() != series.values()), marked)
    scores = FilteringAnomalyModel(model, NormScorer()).score(spiked).values()[:, 0]
    assert set(np.argsort(scores)[-5:]) == set(marked)
    noisy = model.filter(series, num_samples=50, random_state=0).all_values()
    assert noisy.std(2).mean() == pytest.approx(0.5, rel=0.25)


def test_imputing_keeps_what_is_known_and_halves_the_error_of_interpolation(planted):
    model, series, _ = planted
    gap, values = T % 70 >= 50, series.values()
    holed = series.with_values(np.where(gap[:, None], np.nan, values))
    filled = model.impute(holed).values()
    np.testing.assert_array_equal(filled[~gap], values[~gap])
    linear = holed.to_dataframe().interpolate().to_numpy()
    assert np.abs(filled - values)[gap].mean() < 0.5 * np.abs(linear - values)[gap].mean()
    paths = model.impute(holed, num_samples=200, random_state=0).all_values()
    assert np.all(paths[~gap] == values[~gap, :, None])
    low, high = np.quantile(paths[gap], [0.1, 0.9], axis=2)
    assert 0.65 < np.mean((low < values[gap]) & (values[gap] < high)) < 0.95


def test_extending_beats_seasonal_naive_with_a_fair_interval(dated, week):
    values = (
        30 + week[T[:112] % 7] + 0.5 * normal(12, 112) + 0.2 * normal(12, 112, seed=1).cumsum(1)
    )
    history, future = [dated(one[:98]) for one in values], values[:, 98:]
    made = fitted(history).extend(history, 14, num_samples=200)
    assert made[0].time_index.equals(dated(values[0]).time_index[98:])
    low, middle, high = np.quantile(
        [one.all_values()[:, 0] for one in made], [0.1, 0.5, 0.9], axis=2
    )
    assert np.abs(middle - future).mean() < np.abs(np.tile(values[:, 91:98], 2) - future).mean()
    assert 0.7 < np.mean((low < future) & (future < high)) < 0.92


def test_scenarios_change_only_what_they_name_and_still_add_up(planted):
    model, series, _ = planted
    parts, start, after = model.decompose(series), series.time_index[200], (T >= 200)[:, None]
    expected = {
        "shift_level": (3, 3 * after),
        "change_trend": (0.1, 0.1 * (T[:, None] - 200) * after),
        "scale_noise": (2, parts.noise.values() * after),
        "scale_season": (0, -parts.seasonality.values() * after),
    }
    for edit, (amount, change) in expected.items():
        edited = getattr(parts, edit)(amount, start=start)
        np.testing.assert_allclose(edited.series.values() - series.values(), change, atol=1e-9)
        np.testing.assert_allclose(total(edited), edited.series.values())
    edited = parts.with_season((7, 1), [7, 0, 0, 0, 0, 0, 0])
    np.testing.assert_allclose(edited.season_coefficients[7, 1]["0"], [6] + [-1] * 6)
    with pytest.raises(ValueError, match="Choose a time from"):
        parts.shift_level(1, "1999-01-01")


@pytest.mark.parametrize(("kind", "order"), [("level", 1), ("trend", 2)])
@pytest.mark.parametrize("count", [1, 4, 30])
def test_changepoint_labels_mark_the_changes(planted, kind, order, count):
    model, series, _ = planted
    changed, labels = model.decompose(series).inject_changepoints(count, kind, random_state=0)
    jumps = np.abs(np.diff((changed - series).values()[:, 0], order)) > 1e-6
    np.testing.assert_array_equal(np.flatnonzero(jumps) + 1, np.flatnonzero(labels.values()))
    assert labels.values().sum() == count


@pytest.mark.parametrize("method", ["impute", "denoise", "decompose", "encode"])
def test_a_deterministic_method_leaves_the_random_stream_alone(planted, method):
    model, series, _ = planted
    used, holed = (
        copy.deepcopy(model),
        series.with_values(np.where(T % 9, series.values().T, np.nan).T),
    )
    getattr(used, method)(holed)
    assert used.generate() == copy.deepcopy(model).generate()
