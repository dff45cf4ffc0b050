"""`TimeVAEForecaster`: what it forecasts, and that it behaves as a Darts model."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from darts import TimeSeries
from darts.metrics import mae
from darts.models import (
    ConformalNaiveModel,
    LinearRegressionModel,
    NaiveEnsembleModel,
    RegressionEnsembleModel,
)
from statsmodels.datasets import elec_equip, sunspots

from darts_timevae import TimeVAEForecaster


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.fixture(scope="module")
def series(dated, week):
    t = np.arange(84)
    return dated(30 + 0.1 * t + week[t % 7] + 0.4 * normal(84))


def test_trend_and_season_go_on(series, week):
    forecast, t = TimeVAEForecaster().fit(series).predict(14), np.arange(84, 98)
    assert forecast.start_time() == series.end_time() + series.freq
    assert np.abs(forecast.values()[:, 0] - (30 + 0.1 * t + week[t % 7])).max() < 0.8


def test_pretraining_pays_on_real_data_that_it_never_saw():
    real = TimeSeries.from_dataframe(elec_equip.load().data, freq="MS")
    histories = [real[end - 40 : end] for end in range(40, len(real) - 12, 5)]
    errors = {
        name: np.mean(
            mae(
                [real] * len(histories),
                TimeVAEForecaster(weights=name).fit(histories).predict(12, histories),
            )
        )
        for name in ("default", "untrained")
    }
    assert errors["default"] < errors["untrained"]


@pytest.mark.parametrize("kind", ["noise", "walk", "growth"])
def test_intervals_cover_and_paths_have_the_memory_of_the_series(dated, kind):
    steps = normal(150, 66)
    values = {
        "noise": 50 + steps,
        "walk": 50 + steps.cumsum(1),
        "growth": np.exp((0.03 + 0.03 * steps).cumsum(1)),
    }[kind]
    history = [dated(one[:60], freq="MS") for one in values]
    made = TimeVAEForecaster(0).fit(history).predict(6, history, num_samples=200)
    paths = np.array([one.all_values()[:, 0] for one in made])
    low, high = np.quantile(paths, [0.1, 0.9], axis=2)
    assert 0.72 < np.mean((low < values[:, 60:]) & (values[:, 60:] < high)) < 0.9
    memory = np.mean([np.corrcoef(one[-2], one[-1])[0, 1] for one in paths])
    assert memory < 0.3 if kind == "noise" else memory > 0.7


def test_one_sample_is_the_median_and_seeds_repeat(series):
    model = TimeVAEForecaster(random_state=1).fit(series)
    median, paths = model.predict(7), model.predict(7, num_samples=400)
    np.testing.assert_allclose(paths.quantile(0.5).values(), median.values(), atol=0.02)
    assert paths == TimeVAEForecaster(random_state=1).fit(series).predict(7, num_samples=400)
    assert paths != model.predict(7, num_samples=400)
    assert model.predict(7, None, num_samples=9, random_state=2) == model.predict(
        7, num_samples=9, random_state=2
    )


def test_far_paths_are_finite_joined_and_begin_as_near_ones(dated):
    model = TimeVAEForecaster(0).fit(dated(normal(200).cumsum()))
    np.testing.assert_allclose(model.predict(900)[:5].values(), model.predict(5).values())
    paths = model.predict(900, num_samples=200).all_values()[:, 0]
    steps = np.median(np.abs(np.diff(paths, axis=0)), axis=1)
    assert steps.max() < 2 * np.median(steps)
    assert paths[-1].std() > 3 * paths[10].std()


@pytest.mark.parametrize("length", [3, 4, 7, 600])
@pytest.mark.parametrize("freq", [2, "YS", "W", "B", "15min"])
def test_any_length_and_index_is_forecast(length, freq):
    index = (
        pd.RangeIndex(0, 2 * length, 2)
        if freq == 2
        else pd.date_range("1700", periods=min(length, 500) if freq == "YS" else length, freq=freq)
    )
    one = TimeSeries(index, (100 + normal(len(index))).astype(np.float32))
    forecast = TimeVAEForecaster(0).fit(one).predict(3, num_samples=50)
    assert forecast.dtype == np.float32
    assert forecast.time_index[0] == index[-1] + one.freq
    assert np.abs(forecast.quantile(0.5).values() - 100).max() < 5
    assert forecast.all_values().std() > 0.2


def test_gaps_and_a_mistyped_value_hardly_move_the_forecast(series):
    values = series.values()
    values[[3, 40, 41, 42, 83]], values[60] = np.nan, 30_000
    clean, damaged = (
        TimeVAEForecaster().fit(x).predict(7) for x in (series, series.with_values(values))
    )
    assert np.abs((clean - damaged).values()).max() < 0.6


def test_a_cycle_of_no_fixed_length_is_forecast_better_than_by_its_last_value_or_mean():
    spots = sunspots.load().data["SUNACTIVITY"].to_numpy()
    windows = np.lib.stride_tricks.sliding_window_view(spots, 103)[::4]
    history = [TimeSeries.from_values(one[:100]) for one in windows]
    forecasts = np.array([TimeVAEForecaster().fit(x).predict(3).values()[:, 0] for x in history])
    error, *naive = (
        np.abs(one - windows[:, 100:]).mean()
        for one in (forecasts, windows[:, 99:100], spots.mean())
    )
    assert error < 0.7 * min(naive)


@pytest.mark.parametrize(("freq", "day"), [("h", 24), ("30min", 48)])
def test_a_weekend_seen_once_is_expected_again(dated, freq, day):
    t = np.arange(14 * day)
    load = (10 + 3 * np.sin(2 * np.pi * t / day)) * np.where(np.isin(t // day % 7, [2, 3]), 0.6, 1)
    load += 0.1 * normal(len(t))
    seen = int(9.5 * day)
    forecast = (
        TimeVAEForecaster().fit(dated(load[:seen], freq=freq)).predict(2 * day).values()[:, 0]
    )
    assert np.abs(forecast - load[seen:][: 2 * day]).mean() < 1.5  # The weekend is 4 lower.


def test_a_level_shift_is_followed(dated):
    shifted = dated(20 + 8 * (np.arange(60) >= 52) + 0.5 * normal(60))
    assert np.abs(TimeVAEForecaster().fit(shifted).predict(10).values() - 28).max() < 1.5


def test_components_move_together_and_may_have_other_names(dated):
    values = 50 + normal(100, 1).cumsum(0) * [1, -2] + 0.1 * normal(100, 2, seed=1)
    model = TimeVAEForecaster(0).fit(dated(values, components=["a", "b"]))
    other = dated(values + 7, components=["x", "y"])
    forecast = model.predict(4, other, num_samples=300)
    assert list(forecast.components) == ["x", "y"]
    assert np.corrcoef(forecast.all_values()[-1])[0, 1] < -0.8


def test_a_planned_promotion_is_forecast(dated, week):
    promotion = 1.0 * (normal(150) > 1)
    sales = (100 + 5 * week[np.arange(150) % 7]) * (1 + promotion) + 3 * normal(150, seed=1)
    model = TimeVAEForecaster().fit(dated(sales[:120]), future_covariates=dated(promotion))
    assert np.abs(model.predict(30).values()[:, 0] - sales[120:]).mean() < 5
    with pytest.raises(ValueError, match="does not cover"):
        model.predict(31)


@pytest.mark.parametrize("retrain", [True, False])
@pytest.mark.parametrize("planned", [True, False])
def test_later_values_cannot_change_a_forecast(series, dated, retrain, planned):
    def forecasts(target, plan):
        given = {"future_covariates": dated(plan)} if planned else {}
        model = TimeVAEForecaster(0)
        if not retrain:
            model.fit(target[:50], **given)
        return model.historical_forecasts(
            target, **given, start=series.time_index[60], forecast_horizon=5, stride=5,
            num_samples=4, retrain=retrain, last_points_only=False,
        )  # fmt: skip

    step, plan = np.arange(84), normal(84, seed=2)
    before = forecasts(series, plan)
    after = forecasts(
        series.with_values(series.values() * (1 + (step >= 65))[:, None]), plan + (step >= 70)
    )
    assert before[:2] == after[:2]
    assert before[2] != after[2]


def test_backtests_residuals_ensembles_and_conformal_models_work(series):
    options = {"start": 0.7, "forecast_horizon": 3, "stride": 3}
    assert TimeVAEForecaster().backtest(series, metric=mae, **options) < 0.7
    assert abs(TimeVAEForecaster().residuals(series, start=0.7).values().mean()) < 0.3
    assert len(TimeVAEForecaster().historical_forecasts(series[:8])) >= 4
    train, members = series[:-7], [TimeVAEForecaster(), LinearRegressionModel(7)]
    conformal = ConformalNaiveModel(
        TimeVAEForecaster().fit(train[:40]), [0.1, 0.5, 0.9], cal_length=20
    )
    for model in (NaiveEnsembleModel(members), RegressionEnsembleModel(members, 20), conformal):
        assert mae(series, model.fit(train).predict(7)) < 1


def test_saving_keeps_the_weights_and_the_stream_and_is_loaded_safely(series, tmp_path, run_script):
    model = TimeVAEForecaster(0, weights="untrained").fit(series)
    model.predict(2, num_samples=3)
    model.save(tmp_path / "model.pkl")
    model.save(tmp_path / "clean.pkl", clean=True)
    copied, expected = copy.deepcopy(model), model.predict(5, num_samples=3)
    assert copied.predict(5, num_samples=3) == expected
    run_script("""
        import pickle
        from darts_timevae import TimeVAEForecaster

        with open("result", "wb") as file:
            pickle.dump(TimeVAEForecaster.load("model.pkl").predict(5, num_samples=3), file)
    """)
    assert pickle.loads((tmp_path / "result").read_bytes()) == expected
    clean = TimeVAEForecaster.load(tmp_path / "clean.pkl")
    assert clean.training_series is None
    assert clean.predict(5, series) == model.predict(5)


def test_mistakes_are_named(series, dated):
    with pytest.raises(ValueError, match="not fitted"):
        TimeVAEForecaster().predict(1)
    with pytest.raises(ValueError, match="`weights` must be one of"):
        TimeVAEForecaster(weights="large")
    with pytest.raises(ValueError, match="at least 3"):
        TimeVAEForecaster().fit(series[:2])
    with pytest.raises(ValueError, match="no `past_covariates`"):
        TimeVAEForecaster().fit(series, series)
    model = TimeVAEForecaster().fit(series).fit([series, series])
    with pytest.raises(ValueError, match="Pass `series`"):
        model.predict(1)
    with pytest.raises(ValueError, match="one model per frequency"):
        model.predict(1, dated(normal(30), freq="MS"))
