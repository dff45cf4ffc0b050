from dataclasses import replace

import numpy as np
import pytest
from darts.models import SKLearnModel
from sklearn.dummy import DummyRegressor

from darts_timevae.benchmark import augmentation, forecasters
from darts_timevae.benchmark.forecasters import build, fit_and_score
from darts_timevae.benchmark.levelled import Levelled
from darts_timevae.benchmark.panels import load_panel
from darts_timevae.benchmark.settings import SETTINGS, draw_task
from darts_timevae.evaluation import next_step

PANEL = "m3_quarterly"


@pytest.fixture(scope="module")
def data(write_panels):
    return write_panels(PANEL)


def task(data, setting="standard", **changes):
    return draw_task(replace(SETTINGS[setting], **changes), PANEL, load_panel(data, PANEL), 0)


@pytest.mark.parametrize("season", [1, 4])
def test_the_level_is_the_mean_of_the_last_season_of_each_component(wavy, season):
    series, nothing = wavy(columns="ab"), DummyRegressor(strategy="constant", constant=[0] * 6)
    model = SKLearnModel(lags=8, output_chunk_length=3, model=Levelled(nothing, season, 2))
    level = series.values()[-season:].mean(axis=0)
    np.testing.assert_allclose(model.fit(series).predict(3).values(), [level] * 3)


def test_dividing_uses_the_spread_of_the_lags():
    lags, one = np.array([[1.0, 5.0, 1.0, 5.0]]), DummyRegressor(strategy="constant", constant=1)
    model = Levelled(one, season_length=2, divide=True).fit(lags, np.zeros(1))
    assert model.predict(lags).item() == pytest.approx(3 + 2.02)


@pytest.mark.parametrize("name", ["ridge_levelled", "trees_levelled"])
def test_levelled_forecasts_follow_a_shift_of_one_component(data, name):
    drawn = task(data, "multivariate")
    model, series = build(name, drawn, 1, 0).fit(drawn.train), drawn.train[0].astype(float)
    shifted = series.with_values(series.values() + np.array([0, 8]))
    gap = model.predict(8, shifted).values() - model.predict(8, series).values()
    np.testing.assert_allclose(gap, [[0, 8]] * 8, atol=1e-5)


@pytest.mark.parametrize("name", forecasters.PROBABILISTIC)
def test_quantiles_stay_with_their_component(data, name):
    if forecasters.unavailable([name]):
        pytest.skip("LightGBM is not installed.")
    drawn, offset = task(data, "two_seasons", width=2), np.array([0, 100], np.float32)
    train = [one.with_values(one.values() + offset) for one in drawn.train]
    drawn = replace(drawn, train=train, histories=train, actuals=drawn.actuals + offset)
    scores = fit_and_score(build(name, drawn, 2, 0), train, drawn)
    assert scores["pinball"] < scores["mase"] < 1 / drawn.scales.min()


def test_a_wrapped_network_takes_as_many_steps_as_a_plain_one(data, monkeypatch):
    steps = []

    def fit(model, series, task, plans):
        model.fit(series, verbose=False)
        steps.append(getattr(model, "trainer", None) or model.model.trainer)
        return {}

    monkeypatch.setattr("darts_timevae.benchmark.arms.fit_and_score", fit)
    options = {"settings": ["single"], "draws": [0], "panels": [PANEL], "ratio": 9}
    augmentation.run(data, arms=["default"], forecasters=["nbeats"], neural_steps=3, **options)
    assert [trainer.global_step for trainer in steps] == [3, 3]


@pytest.mark.parametrize("setting", ["standard", "two_seasons"])
def test_the_lstm_is_scored_on_every_held_out_step_and_no_other(data, setting, monkeypatch):
    def scored(inputs, runs, forecasts, unit):
        return [len(one) for one in forecasts]

    monkeypatch.setattr(next_step, "_STEPS", 5)
    monkeypatch.setattr(next_step, "_mean_error", scored)
    drawn = task(data, setting)
    assert forecasters.score_lstm(drawn.train, drawn) == {
        "next_step_score": [drawn.protocol.horizon] * 10
    }


def test_lightgbm_is_skipped_with_a_note_where_it_is_missing(data, monkeypatch):
    monkeypatch.setattr(forecasters, "find_spec", lambda name: None)
    options = {"draws": [0], "panels": [PANEL], "arms": ["none"]}
    results = augmentation.run(data, forecasters=["linear", "quantile_lightgbm"], **options)
    assert "Skipped quantile_lightgbm: It needs LightGBM" in augmentation.format_table(results)
    with pytest.raises(RuntimeError, match="pip install lightgbm"):
        augmentation.run(data, forecasters=["quantile_lightgbm"], **options)
