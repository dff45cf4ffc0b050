"""Twins keep what repeats and redraw what is chance."""

import numpy as np
import pytest
from darts.metrics import mae
from darts.models import LinearRegressionModel
from scipy.signal import lfilter

from darts_timevae import TimeVAE, augment
from darts_timevae.augmentation.ratio import auto_ratio

T = np.arange(280)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def test_twins_share_the_signal_but_not_the_noise(dated, week):
    truth, noise = 20 + 0.02 * T + week[T % 7], 0.5 * normal(280)
    series = dated(truth + noise)
    twins = (
        TimeVAE(max_steps=100, random_state=0)
        .fit(series)
        .generate(series, 40, as_array=True)[..., 0]
    )
    assert np.abs(twins.mean(0) - truth).mean() < 0.2
    assert twins.std(0).mean() == pytest.approx(0.5, rel=0.2)
    assert np.mean([np.corrcoef(twin - truth, noise)[0, 1] for twin in twins]) < 0.2


def test_variation_does_not_depend_on_where_zero_lies(dated, week):
    values = week[T % 7] + 0.5 * normal(280)
    made = []
    for offset in (0, -50, 1e6):
        series = dated(values + offset)
        model = TimeVAE(max_steps=5, random_state=0).fit(series)
        made.append(
            model.generate(series, 20, variation=1.0, random_state=0, as_array=True) - offset
        )
    np.testing.assert_allclose(made[1:], made[:1] * 2, atol=0.01)
    assert made[0].mean(1).std() > 0.5 * values.std()


def test_cycles_that_are_no_season_survive(dated):
    values = lfilter([1], [1, -1.4, 0.8], normal(280))
    series = dated(values)
    model = TimeVAE(seasons=None, max_steps=50, random_state=0).fit(series)
    twins = model.generate(series, 20, variation=1.0, as_array=True)[..., 0]
    twins -= twins.mean(1, keepdims=True)
    assert np.mean(twins[:, 4:] * twins[:, :-4]) / twins.var() < -0.3


@pytest.mark.parametrize("flag", [False, True])
def test_a_past_covariate_still_leads_its_twin(dated, flag):
    driver = (normal(283) > 0.8).astype(float) if flag else normal(283)
    series, past = dated(10 + 2 * driver[:-3] + 0.1 * normal(280, seed=1)), dated(driver[3:])
    model = TimeVAE(max_steps=50, random_state=0).fit(series, past)
    for twin, covariate in zip(*model.twins(series, 6, past, variation=1.0), strict=True):
        assert np.corrcoef(twin.values()[3:, 0], covariate.values()[:-3, 0])[0, 1] > 0.9


def test_augmentation_cuts_the_error_on_short_series(dated):
    t = np.arange(72)
    values = (
        50
        + 4 * normal(6, 12)[:, t % 12]
        + 0.1 * normal(6, 1, seed=1) * t
        + 2 * normal(6, 72, seed=2)
    )
    panel = [
        dated(one, "2015-01-01", "MS") for one in values + 0.5 * normal(6, 72, seed=3).cumsum(1)
    ]
    train = [one[:42] for one in panel]

    def error(arguments):
        model = LinearRegressionModel(lags=24, output_chunk_length=12).fit(**arguments)
        return np.mean(mae(panel, model.predict(12, train)))

    assert error(augment(train)) < 0.85 * error({"series": train})


def test_the_automatic_ratio_falls_to_nothing_as_data_grows(dated):
    sizes = [(1, 60), (20, 60), (200, 60), (2000, 60)], [(1, 100), (1, 700), (1, 2000), (1, 6000)]
    for growing in sizes:
        ratios = [auto_ratio([dated(np.zeros(length))] * count) for count, length in growing]
        assert ratios == sorted(set(ratios), reverse=True)
        assert ratios[-1] == 0


@pytest.mark.parametrize("kind", ["lead", "promotion", "temperature"])
def test_augmentation_does_not_cost_a_forecaster_its_covariate(dated, week, kind):
    driver = (normal(280) > 1.2) * 1.0 if kind == "promotion" else 15 + normal(280)
    base = 50 + week[T % 7] + 0.5 * normal(280, seed=1)
    effect = {"lead": 2 * np.roll(driver, 2), "promotion": base * driver, "temperature": 2 * driver}
    series = dated(base + effect[kind])
    name = "past_covariates" if kind == "lead" else "future_covariates"
    given = {name: dated(driver)}

    def error(arguments):
        lags = {f"lags_{name}": 3 if kind == "lead" else [0]}
        model = LinearRegressionModel(lags=7, **lags).fit(**arguments)
        return model.backtest(
            series, **given, start=series.time_index[120], retrain=False, metric=mae
        )

    train = series[:120]
    assert error(augment(train, **given)) < 1.08 * error({"series": train, **given})
