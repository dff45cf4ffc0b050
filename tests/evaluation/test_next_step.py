import logging
import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from darts import TimeSeries
from darts.models import (
    LinearRegressionModel,
    NaiveEnsembleModel,
    NaiveSeasonal,
    NLinearModel,
)

from darts_timevae import next_step_score


def dated(values, start="2020-01-01", **options):
    times = pd.date_range(start, periods=len(values), freq="D")
    return TimeSeries.from_times_and_values(times, values, **options)


def least_squares_error(real, synthetic, lags, shift=0):
    low, span = np.nanmin(real, axis=0), np.nanmax(real, axis=0) - np.nanmin(real, axis=0)

    def examples(values):
        values = (values - low) / span
        rows = [[1, *values[t - lags : t].ravel()] for t in range(lags, len(values) - shift)]
        return np.array(rows), values[lags + shift :]

    features, targets = map(np.concatenate, zip(*map(examples, synthetic), strict=True))
    weights = np.linalg.lstsq(features, targets, rcond=None)[0]
    features, targets = examples(real)
    return np.nanmean(np.abs(features @ weights - targets))


@pytest.mark.parametrize("shift", [0, 2])
def test_score_is_the_scaled_one_step_error_of_a_model_fitted_on_synthetic(simulate, shift):
    real, synthetic = simulate(1, 90, 2, 0)[0] * [1, 500], simulate(30, 8, 2, 1) * [2, 300]
    model = LinearRegressionModel(lags=3, output_chunk_shift=shift)
    score = next_step_score(dated(real), [dated(values) for values in synthetic], model)
    assert score == pytest.approx(least_squares_error(real, synthetic, 3, shift))


def test_every_observed_value_with_a_whole_history_is_scored(simulate):
    real, synthetic = simulate(1, 90, 2, 0)[0], simulate(40, 4, 2, 1)
    real[[20, 22, 60], 0] = real[40:45] = np.nan
    score = next_step_score(real[None], synthetic, LinearRegressionModel(lags=3))
    assert score == pytest.approx(least_squares_error(real, synthetic, 3))


def test_components_match_by_name_and_a_fitted_model_is_neither_used_nor_changed(simulate):
    real, synthetic = (dated(simulate(1, 80, 2, i)[0] * [1, 9], columns=["a", "b"]) for i in (0, 1))
    fitted = LinearRegressionModel(lags=2).fit(real)
    forecast = fitted.predict(3)
    expected = next_step_score(real, synthetic, LinearRegressionModel(lags=2))
    assert next_step_score(real, synthetic[["b", "a"]], fitted) == pytest.approx(expected)
    assert fitted.predict(3) == forecast


def test_model_sees_dates_and_shared_numeric_static_covariates():
    def panel(start, seed):
        noise = np.random.default_rng(seed).normal(0, 0.01, (2, 70))
        times = pd.date_range(start, periods=70, freq="D")
        statics = [pd.Series({"size": size, "name": "shop"}) for size in (0, 1)]
        return [
            dated(times.dayofweek.values + 9.0 * i + noise[i], start, static_covariates=statics[i])
            for i in (0, 1)
        ]

    real, synthetic = panel("2020-01-01", 0), panel("2021-03-05", 1)
    model = LinearRegressionModel(
        lags=1,
        lags_future_covariates=[0],
        add_encoders={"datetime_attribute": {"future": ["dayofweek"]}},
    )
    assert next_step_score(real, synthetic, model) < 0.002
    bare = [one.with_static_covariates(None) for one in synthetic]
    assert next_step_score(real, bare, model) > 0.02


@pytest.mark.parametrize(
    "build",
    [
        lambda: NLinearModel(4, 2, n_epochs=2, random_state=0),
        lambda: LinearRegressionModel(lags=4, output_chunk_length=3, multi_models=False),
        lambda: LinearRegressionModel(lags=4, likelihood="quantile", quantiles=[0.1, 0.5, 0.9]),
        lambda: NaiveEnsembleModel([LinearRegressionModel(lags=n) for n in (2, 4)]),
    ],
    ids=["torch", "one model for all steps", "probabilistic", "ensemble"],
)
def test_other_global_models_repeat_their_score_across_dtypes(simulate, build):
    real = [dated(simulate(1, n, 1, n)[0].astype(np.float32)) for n in (30, 5, 3)]
    synthetic = [dated(values) for values in simulate(4, 30, 1, 1)]
    model = build()
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    score = next_step_score(real, synthetic, model)
    np.testing.assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002
    assert 0 < score == next_step_score(real, synthetic, build())


def test_default_lstm_learns_from_short_series_quietly_and_repeatably(
    simulate, tmp_path, monkeypatch, capfd
):
    monkeypatch.chdir(tmp_path)
    real, synthetic = simulate(1, 200, 2, 0), simulate(300, 6, 2, 1)
    real[..., 1] = synthetic[..., 1] = 7
    real[0, 50] = np.nan
    noise = np.random.default_rng(0).permuted(synthetic, axis=0)
    state, level = torch.get_rng_state(), logging.getLogger("pytorch_lightning").level
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        score = next_step_score(dated(real[0]), synthetic)
    assert [w for w in caught if issubclass(w.category, UserWarning)] == []
    assert capfd.readouterr() == ("", "")
    assert list(tmp_path.iterdir()) == []
    assert torch.equal(torch.get_rng_state(), state)
    assert logging.getLogger("pytorch_lightning").level == level
    assert next_step_score(dated(real[0]), synthetic) == score
    assert score < 0.7 * next_step_score(real, noise)


def test_errors_name_the_cause(simulate):
    real = simulate(1, 50, 1, 0)
    with pytest.raises(TypeError, match="global Darts forecaster"):
        next_step_score(real, real, NaiveSeasonal())
    with pytest.raises(ValueError, match=r"needs 13 steps .* `synthetic` has at most 8"):
        next_step_score(real, real[:, :8], LinearRegressionModel(lags=12))
    with pytest.raises(ValueError, match=r"needs 13 steps .* `real` has at most 8"):
        next_step_score(real[:, :8], real, LinearRegressionModel(lags=12))
