import numpy as np
import pandas as pd
import pytest
from darts import TimeSeries
from darts.dataprocessing.transformers import Scaler
from darts.metrics import mae, mase, mql
from darts.models import LinearRegressionModel
from matplotlib.figure import Figure

from darts_timevae import AugmentedForecaster, compare_augmentation
from darts_timevae.augmentation import BlockBootstrap, RandomScaling
from darts_timevae.augmentation.comparison import relative_change

MODEL = LinearRegressionModel(lags=12, output_chunk_length=3)


class Redrawn(RandomScaling):
    """Knows the process behind the `seasonal` fixture, so its twins are fresh real data."""

    def _redraw(self, values, count, rng):
        steps = np.arange(len(values))[:, None] + rng.integers(12, size=(count, 1, 1))
        return 10 + 2 * np.sin(2 * np.pi * steps / 12) + rng.normal(0, 0.5, steps.shape)


class Noise(RandomScaling):
    def _redraw(self, values, count, rng):
        return rng.normal(0, 20, (count, *values.shape))


def compare(series, model=MODEL, **options):
    defaults = {"generator": RandomScaling(), "ratio": 2, "n_seeds": 1, "n_origins": 2}
    return compare_augmentation(model, series, verbose=False, **defaults | options)


def test_good_twins_help_and_bad_ones_hurt(seasonal):
    panel = [seasonal(50, seed) for seed in range(2)]
    generators = {"noise": Noise(), "redrawn": Redrawn()}
    model = LinearRegressionModel(lags=24, output_chunk_length=1)
    result = compare(panel, model, generator=generators, ratio=10, variation=0, n_origins=18)
    assert result.table.loc["noise", "verdict"] == "hurt"
    assert (result.best, result.verdict) == ("redrawn", "helped")
    assert result.interval[0] < result.change < result.interval[1] < 0
    errors = result.table["error"]
    assert result.change == pytest.approx(errors["redrawn"] / errors["no augmentation"] - 1)

    ax = result.plot(Figure().subplots())
    assert "helped" in ax.get_title()
    assert [label.get_text() for label in ax.get_yticklabels()] == list(errors.index[1:])


def test_on_white_noise_it_says_that_the_mean_is_as_good():
    noise = TimeSeries.from_values(np.random.default_rng(0).normal(size=80))
    result = compare(noise, n_origins=10)
    assert not result.beats_naive
    assert "does not beat the mean forecast" in str(result)


def test_a_model_that_learns_the_season_beats_the_naive_forecasts(seasonal):
    panel = [TimeSeries.from_values(seasonal(100, seed).values()) for seed in range(4)]
    result = compare(panel, n_origins=8)
    assert result.beats_naive
    assert "does not beat" not in str(result)


@pytest.mark.parametrize(("shared", "n_origins"), [("seed", 6), ("origin", 6), ("series", 1)])
def test_the_interval_rarely_finds_an_effect_in_correlated_noise(shared, n_origins):
    rng, shape = np.random.default_rng(0), {"seed": 3, "origin": n_origins, "series": 5}
    common = [size if axis == shared else 1 for axis, size in shape.items()]

    def errors():
        return rng.lognormal(0, 0.2, common) * rng.lognormal(0, 0.2, list(shape.values()))

    verdicts = [relative_change(errors(), errors()).verdict for _ in range(400)]
    assert verdicts.count("no clear effect") >= 0.93 * 400


def test_overlapping_forecasts_count_for_less():
    old, new = np.random.default_rng(0).lognormal(0, 0.2, (2, 1, 12, 1))
    apart, overlapping = (relative_change(new, old, overlap) for overlap in (1, 4))
    assert overlapping.low < apart.low < apart.high < overlapping.high
    assert relative_change(new, old, 12).high == np.inf


@pytest.mark.parametrize("shift", [0, 2])
def test_the_plain_arm_is_darts_own_backtest(seasonal, shift):
    series, covariate = seasonal(level=50), seasonal(70, 1)
    model = LinearRegressionModel(6, 2, [0], output_chunk_length=3, output_chunk_shift=shift)
    shared = {
        "past_covariates": covariate,
        "future_covariates": covariate,
        "sample_weight": "linear",
        "start": pd.Timestamp("2004-01-01"),
        "stride": 2,
        "data_transformers": {"series": Scaler(), "past_covariates": Scaler()},
        "metric": mae,
    }
    errors = compare(series, model, n_origins=None, **shared).errors
    expected = model.backtest(series, forecast_horizon=3, reduction=None, **shared)
    plain = errors.loc[errors["method"] == "no augmentation", "error"]
    np.testing.assert_allclose(plain, expected, rtol=1e-3)


def test_the_default_metric_is_mase_and_the_seasonal_naive_forecast_is_darts(seasonal):
    series = seasonal()
    errors = compare(series, n_origins=1).table["error"]
    forecast = MODEL.untrained_model().fit(series[:57]).predict(3)
    assert errors["no augmentation"] == pytest.approx(mase(series, forecast, series[:57], 12), 1e-4)
    last_year = series[45:48].shift(12)
    assert errors["seasonal naive"] == pytest.approx(mase(series, last_year, series[:57], 12), 1e-4)


def test_a_quantile_metric_scores_samples_and_the_references_alike(seasonal):
    model = LinearRegressionModel(lags=2, likelihood="quantile", quantiles=[0.1, 0.5, 0.9])
    by_loss, by_median = (compare(seasonal(30), model, metric=one).table for one in (mql, mae))
    np.testing.assert_allclose(by_loss["error"], by_median["error"], rtol=1e-4)


def test_each_generator_is_refitted_before_each_origin(seasonal, spy):
    spy.fit([seasonal()])
    compare(seasonal(), generator=spy, n_seeds=2)
    assert [len(seen["series"][0]) for seen in spy.log[1:]] == [54, 57, 54, 57]


def test_neural_models_take_the_same_steps_in_every_arm(seasonal, network, tiny):
    model = network(n_epochs=2, batch_size=16)
    errors = compare(seasonal(), model, generator=tiny, ratio=5, n_origins=1, n_seeds=2).errors
    fitted = errors[errors["steps"] > 0]
    assert fitted.groupby("method")["steps"].agg(set).to_dict() == {
        name: {2 * 3} for name in ("no augmentation", "random scaling", "TimeVAE")
    }
    assert fitted["error"].is_unique, "Each seed must reach the model, though it has its own."


def test_it_says_when_nothing_was_added_or_too_little_was_measured(seasonal):
    assert "No synthetic series were added" in str(compare(seasonal(), ratio=0))
    result = compare(seasonal(), n_origins=1, n_seeds=2)
    assert result.verdict == "no clear effect"
    assert "too few forecasts" in str(result)


def test_a_dask_cluster_gives_the_same_errors(seasonal, tiny, on_dask):
    options = {"generator": [tiny, BlockBootstrap(6)], "n_seeds": 2}
    with on_dask():
        spread = compare(seasonal(), **options)
    pd.testing.assert_frame_equal(spread.errors, compare(seasonal(), **options).errors)


def test_bad_arguments_name_their_cause(seasonal):
    for options, message in [
        ({"model": AugmentedForecaster(MODEL)}, "already augmented"),
        ({"start": 5}, "needs 16 before an origin"),
        ({"forecast_horizon": 50}, "and 50 after it"),
        ({"generator": []}, "`generator` is empty"),
        ({"generator": {"mean": RandomScaling()}}, "already has rows named"),
        ({"n_seeds": 0}, "`n_seeds`"),
        ({"metric": lambda actual, forecast: np.nan}, "one finite number"),
        ({"data_transformers": {"target": Scaler()}}, "has the keys"),
    ]:
        with pytest.raises(ValueError, match=message):
            compare(seasonal(), **options)
