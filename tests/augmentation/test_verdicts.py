"""A comparison trains on the past, scores what was observed, and says what to use."""

import signal
from functools import partial

import numpy as np
import pandas as pd
import pytest
from darts import TimeSeries
from darts.dataprocessing.transformers import Diff, Scaler
from darts.metrics import mae, mase, mql, rmse, rmsse
from darts.models import ExponentialSmoothing, LinearRegressionModel, NaiveDrift
from pytorch_lightning import Callback

from darts_timevae import compare_augmentation
from darts_timevae.augmentation import RandomScaling, references
from darts_timevae.augmentation.comparison import relative_change

MODEL = LinearRegressionModel(lags=4, output_chunk_length=3)


def compare(series, model=MODEL, **options):
    defaults = {"generator": RandomScaling(), "ratio": 1, "n_seeds": 1, "n_origins": 2}
    return compare_augmentation(model, series, verbose=False, **defaults | options)


def rows_of(result, method):
    return result.errors[result.errors["method"] == method]


def with_values_at(series, where, value):
    return series.with_values(np.where(np.asarray(where)[:, None], value, series.values()))


def ragged(seasonal, kind):
    panel = [seasonal(60, seed)[seed * 3 : 60 - 7 * seed] for seed in range(4)]
    if kind == "numbered":
        steps = [pd.RangeIndex(6 * i, 6 * i + 2 * len(one), 2) for i, one in enumerate(panel)]
        return [TimeSeries(index, one.values()) for index, one in zip(steps, panel, strict=True)]
    if kind == "anchors":
        weeks = enumerate(["W-MON", "W-THU", "W-SUN"])
        return [seasonal(50 - 6 * i, i, freq=freq) for i, freq in weeks]
    return panel


@pytest.mark.parametrize(
    ("kind", "start"),
    [
        *[(kind, None) for kind in ("dated", "numbered", "anchors")],
        *[("dated", start) for start in (0.7, 40, -20, pd.Timestamp("2003-02-15"))],
    ],
)
def test_nothing_from_an_origin_on_in_any_series_reaches_its_forecasts(seasonal, kind, start):
    def forecasts(panel):
        seen = []

        def record(actual, forecast):
            seen.append(forecast)
            return 1.0

        options = {"metric": record, "data_transformers": {"series": Scaler()}, "season_length": 1}
        return compare(panel, start=start, n_origins=1, **options).errors["time"][0], seen

    panel = ragged(seasonal, kind)
    origin, expected = forecasts(panel)
    assert min(one.start_time() for one in expected) == origin
    changed = [with_values_at(one, one.time_index >= origin, 1000) for one in panel]
    assert forecasts(changed) == (origin, expected)


def test_a_series_that_ended_is_trained_on_and_does_not_hold_the_origins_back(seasonal, spy):
    panel = [seasonal(20), seasonal(3, start="2004-10-01"), seasonal(), seasonal(seed=1) * 100]
    options = {"data_transformers": {"series": Scaler()}, "metric": mae}
    result = compare(panel, generator=spy, **options)
    assert set(result.errors["time"]) == set(panel[2].time_index[[54, 57]])
    assert [sorted(map(len, seen["series"])) for seen in spy.log] == [[20, 54, 54], [20, 57, 57]]
    errors = rows_of(result, "no augmentation").groupby("series")["error"].mean()
    assert errors.index.tolist() == [2, 3]
    assert errors[2] < 3 < errors[3] < 300, "Each forecast must return to its own units."
    assert "Left out 2 series" in str(result)


def test_transformers_that_need_the_history_are_undone_on_a_ragged_panel(seasonal):
    result = compare(ragged(seasonal, "dated"), start=44, data_transformers={"series": Diff()})
    assert result.table.loc["no augmentation", "error"] < 4


@pytest.mark.parametrize(
    ("lag", "horizon", "reads"), [(-1, 3, False), (-1, 4, True), (-2, 4, False)]
)
def test_it_says_when_a_long_horizon_reads_later_past_covariates(seasonal, lag, horizon, reads):
    model = LinearRegressionModel(4, [lag], output_chunk_length=3)
    known = seasonal(seed=1)
    changed = with_values_at(known, np.arange(60) >= 60 - horizon, 1000)
    one, other = (
        compare(seasonal(), model, past_covariates=past, forecast_horizon=horizon, n_origins=1)
        for past in (known, changed)
    )
    assert ("after the origin" in str(one)) == reads == (not one.table.equals(other.table))


def test_the_interval_rarely_finds_an_effect_where_series_are_scored_unevenly():
    rng, scored = np.random.default_rng(0), np.arange(8)[:, None] <= np.arange(2, 8)

    def errors():
        noise = rng.lognormal(0, 0.2, (1, 8, 1)) * rng.lognormal(0, 0.2, (2, 8, 6))
        return np.where(scored, noise, np.nan)

    verdicts = [relative_change(errors(), errors()).verdict for _ in range(400)]
    assert verdicts.count("no clear effect") >= 0.93 * 400
    assert relative_change(errors() / 3, errors()).verdict == "helped"


@pytest.mark.parametrize("metric", [None, mae, rmse, mase])
def test_only_observed_values_are_scored(metric):
    line = TimeSeries.from_values(np.arange(42.0))
    gaps = np.isin(np.arange(42), [0, 10, 31, 32, 34, 35, 36, 37, 40, 41])
    result = compare(with_values_at(line, gaps, np.nan), metric=metric, n_origins=3)
    # From 30 to 33, and from 33 to 38 and 39. Nothing is observed after the origin between them.
    naive = rows_of(result, "naive")
    assert naive["time"].tolist() == [31, 37]
    assert naive["error"].tolist() == pytest.approx([3, 5.5], rel=0.005)
    assert result.table.loc["drift", "error"] == pytest.approx(0, abs=1e-9)
    assert "Filled 7 missing values" in str(result)


@pytest.mark.parametrize("sample_weight", [None, "linear"])
def test_filled_values_teach_neither_model_nor_generator(seasonal, spy, sample_weight):
    gaps = np.arange(60) % 5 == 1
    series = with_values_at(seasonal(), gaps, np.nan)
    model = LinearRegressionModel(lags_future_covariates=[0])
    options = {"future_covariates": seasonal(), "sample_weight": sample_weight, "n_origins": 1}
    result = compare(series, model, generator=spy, **options)
    assert result.table.loc["no augmentation", "error"] < 1e-4
    np.testing.assert_array_equal(np.isnan(spy.log[0]["series"][0].values()[1:, 0]), gaps[1:59])


def test_the_seasonal_naive_forecast_repeats_observed_values_only():
    history = np.array([[1.0], [5], [9], [2], [np.nan], [8]])
    assert references.seasonal_naive(history, 4, 3)[:, 0].tolist() == [2, 5, 8, 2]


@pytest.mark.parametrize(
    ("metric", "options", "lag"),
    [
        (mase, {}, 12),
        (rmsse, {"season_length": 6}, 6),
        (mase, {"metric_kwargs": {"m": 2}}, 2),
        (partial(mase, m=1), {}, 1),
    ],
)
@pytest.mark.parametrize("shift", [0, 2])
def test_a_scaled_metric_gets_the_season_length(seasonal, metric, options, lag, shift):
    series, model = seasonal(), LinearRegressionModel(4, output_chunk_shift=shift)
    error = compare(series, model, metric=metric, n_origins=1, **options).table["error"].iloc[0]
    forecast = model.fit(series[: 59 - shift]).predict(1)
    assert error == pytest.approx(metric(series, forecast, series, m=lag), rel=1e-3)


def test_metric_kwargs_reach_the_metric(seasonal):
    model = LinearRegressionModel(2, likelihood="quantile", quantiles=[0.1, 0.5, 0.9])
    rising = seasonal(30).with_values(np.arange(30.0))
    low, high = (
        compare(rising, model, metric=mql, metric_kwargs={"q": q}).table.loc["naive", "error"]
        for q in (0.1, 0.9)
    )
    assert high == pytest.approx(9 * low)
    with pytest.raises(ValueError, match="needs a `metric`"):
        compare(rising, metric_kwargs={"q": 0.9})


def test_drift_and_exponential_smoothing_are_darts_own(seasonal):
    series = seasonal().astype(np.float64)
    errors = compare(series, metric=mae, n_origins=1).table["error"]
    models = {"drift": NaiveDrift(), "exponential smoothing": ExponentialSmoothing(damped=True)}
    for name, model in models.items():
        assert errors[name] == pytest.approx(mae(series, model.fit(series[:57]).predict(3)), 1e-3)


@pytest.mark.parametrize("length", [4, 7, 11, 13, 30])
def test_references_cope_with_short_constant_and_falling_components(length):
    falling = np.linspace(length, 0, length) ** 4
    series = TimeSeries.from_values(np.column_stack([np.zeros(length), falling]))

    def below_zero(actual, forecast):
        return -forecast.values().clip(max=0).sum()

    table = compare(
        series, LinearRegressionModel(1), metric=below_zero, ratio=0, season_length=4
    ).table
    assert (table.loc[["drift", "exponential smoothing"], "error"] == 0).all()


@pytest.mark.parametrize("length", [80, 120])
def test_weekly_data_sees_last_year(length):
    rng = np.random.default_rng(0)
    values = 50 + np.resize(rng.normal(0, 10, 52), length) + rng.normal(0, 0.5, length)
    series = TimeSeries(pd.date_range("2020", periods=length, freq="W"), values)
    result = compare(series, forecast_horizon=8, n_origins=10)
    assert result.recommended == "seasonal naive"
    assert rows_of(result, "seasonal naive")["error"].max() < 2


def test_bias_and_coverage_describe_each_method():
    noise = np.random.default_rng(0).normal(size=(4, 80))
    panel = [TimeSeries.from_values(100 + one) for one in noise]
    model = LinearRegressionModel(1, likelihood="quantile", quantiles=[0.1, 0.5, 0.9])
    table = compare(panel, model, n_origins=14, ratio=0).table
    assert table["coverage"].dropna().to_dict() == pytest.approx(
        dict.fromkeys(["no augmentation", "RandomScaling", "random scaling"], 0.8)
        | dict.fromkeys(["exponential smoothing", "TimeVAEForecaster"], 0.8),
        abs=0.12,
    )
    line = TimeSeries.from_values(np.arange(41.0))
    bias = compare(line).table["bias"]
    assert bias[["naive", "drift"]].tolist() == pytest.approx([-2 / 20, 0])


def test_it_ends_with_the_method_of_lowest_error_and_prefers_the_simpler_of_equals(
    seasonal, monkeypatch
):
    monkeypatch.delitem(references.REFERENCES, "TimeVAEForecaster")
    panel = [TimeSeries.from_values(seasonal(80, seed).values()) for seed in range(3)]
    result = compare(panel, LinearRegressionModel(12, output_chunk_length=3), ratio=0, n_origins=5)
    assert result.recommended == "no augmentation" == result.table["error"].idxmin()
    assert str(result).splitlines()[-1] == result.recommendation
    assert result.recommendation.startswith("Use the model with no augmentation: its error is")
    assert "augmented" not in result.recommendation
    assert compare(TimeSeries.from_values(np.arange(40.0))).recommended == "drift"
    assert compare(TimeSeries.from_values(np.ones(40))).recommended == "naive"


def test_the_pretrained_forecaster_is_a_reference_and_reads_known_covariates(seasonal):
    plans = [seasonal(n, 9).with_values(np.random.default_rng(n).normal(size=n)) for n in (20, 60)]
    panel = [seasonal(len(plan), 1) + 5 * plan for plan in plans]
    model = LinearRegressionModel(4, lags_future_covariates=[-1])
    errors = compare(panel, model, future_covariates=plans).table["error"]
    assert errors.idxmin() == "TimeVAEForecaster"
    assert errors.min() < 0.5 * errors["exponential smoothing"]


@pytest.mark.parametrize("stop", [KeyboardInterrupt, SystemExit])
def test_an_interrupted_run_prints_what_it_has(seasonal, capsys, stop):
    expected = compare(seasonal(), metric=mae, start=48, n_origins=2)

    def mae_until_the_third_origin(actual, forecast):
        if forecast.start_time() == seasonal().time_index[54]:
            raise stop
        return mae(actual, forecast)

    with pytest.raises(stop):
        compare(seasonal(), metric=mae_until_the_third_origin, start=48, n_origins=4, n_seeds=2)
    shown = capsys.readouterr().out
    assert "Interrupted after 2 of 8 folds" in shown
    assert shown.endswith(f"{expected.recommendation}\n")


def test_ctrl_c_inside_lightning_stays_ctrl_c(seasonal, network):
    class Interrupt(Callback):
        def on_train_start(self, *args):
            raise KeyboardInterrupt

    handler = signal.getsignal(signal.SIGINT)
    model = network(pl_trainer_kwargs={"accelerator": "cpu", "callbacks": [Interrupt()]})
    with pytest.raises(KeyboardInterrupt):
        compare(seasonal(), model)
    assert signal.getsignal(signal.SIGINT) == handler


def test_panels_that_share_no_time_or_values_are_refused(seasonal):
    for panel, message in [
        ([seasonal(), TimeSeries.from_values(seasonal().values())], "mixes dates and integer"),
        ([seasonal(), seasonal() * np.nan], r"`series\[1\]` is all NaN"),
    ]:
        with pytest.raises(ValueError, match=message):
            compare(panel)
    with pytest.raises(ValueError, match="`start` is 99"):
        compare(seasonal(), start=99)
