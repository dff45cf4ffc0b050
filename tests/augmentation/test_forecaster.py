import copy
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from darts.dataprocessing.transformers import Scaler
from darts.metrics import mae
from darts.models import (
    ARIMA,
    ConformalNaiveModel,
    LinearRegressionModel,
    NaiveDrift,
    NaiveEnsembleModel,
    RegressionEnsembleModel,
    SKLearnClassifierModel,
    SKLearnModel,
    TiDEModel,
)
from darts.utils.likelihood_models import QuantileRegression
from darts.utils.serialization.base import UnpicklingError
from pytorch_lightning.callbacks import EarlyStopping
from sklearn.ensemble import ExtraTreesRegressor

from darts_timevae import AugmentedForecaster
from darts_timevae.augmentation import RandomScaling

ALL_LAGS = {"lags_past_covariates": 2, "lags_future_covariates": [0]}


def linear(**options):
    return LinearRegressionModel(**{"lags": 12, "output_chunk_length": 3, **options})


def wrap(model, generator=None, **options):
    options = {"ratio": 2, "random_state": 0, **options}
    return AugmentedForecaster(model, generator or RandomScaling(), **options)


def changed_from(series, position):
    values = series.values()
    values[position:] = 1000 - values[position:]
    return series.with_values(values)


@pytest.mark.parametrize("kind", ["linear", "torch"])
def test_a_ratio_of_zero_equals_the_inner_model(seasonal, network, spy, kind):
    inner = linear() if kind == "linear" else network()
    expected = inner.untrained_model().fit(seasonal()).predict(3)
    assert wrap(inner, spy, ratio=0).fit(seasonal()).predict(3) == expected
    assert not spy.log
    assert wrap(inner, spy).fit(seasonal()).predict(3) != expected


@pytest.mark.parametrize("width", [1, 2])
def test_a_fold_gives_the_forecast_of_a_fit_on_its_history(seasonal, tiny, width):
    series = seasonal() if width == 1 else seasonal().stack(seasonal(seed=1, name="z"))
    model = AugmentedForecaster(LinearRegressionModel(lags=6), tiny, ratio=2, random_state=0)
    fold = model.historical_forecasts(series, start=-1, start_format="position")
    np.testing.assert_array_equal(fold.values(), model.fit(series[:-1]).predict(1).values())
    # Folds skip what only new series need, but the generator that a user gets is whole.
    alone = tiny.untrained_model(random_state=model.fitted_generator.random_state).fit(series[:-1])
    assert model.fitted_generator.generate(random_state=0) == alone.generate(random_state=0)


def test_one_seed_fixes_the_generator_and_an_unseeded_inner_model(seasonal, tiny):
    inner = SKLearnModel(lags=6, model=ExtraTreesRegressor(3))
    first, other = (wrap(inner, tiny, random_state=seed) for seed in (1, 2))
    forecast = first.fit(seasonal()).predict(3)
    assert first.fit(seasonal()).predict(3) == forecast
    assert other.fit(seasonal()).predict(3) != forecast
    assert inner.model.random_state is None
    assert not tiny.is_fitted


def test_fitting_leaves_numpys_global_generator_alone(seasonal):
    model = wrap(linear())
    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    model.fit(seasonal())
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002


@pytest.mark.parametrize("generator", ["spy", "tiny"])
def test_nothing_after_the_origin_changes_a_forecast(seasonal, generator, request):
    data = [seasonal(60, seed) for seed in range(3)]
    future = seasonal(60, 3)

    def first_forecast(series, past, weight):
        # The generator arrives fitted on everything, the future included.
        fitted = (
            request.getfixturevalue(generator).untrained_model().fit([series], [past], [future])
        )
        return wrap(linear(**ALL_LAGS), fitted).historical_forecasts(
            series, past, future, 3, start=48, stride=12, sample_weight=weight
        )

    expected = first_forecast(*data)
    assert first_forecast(*(changed_from(one, 48) for one in data)) == expected
    assert first_forecast(changed_from(data[0], 47), *data[1:]) != expected


@pytest.mark.parametrize(
    ("options", "first", "last"),
    [
        ({}, 0, 48),
        ({"train_length": 30}, 18, 48),
        ({"val_length": 6}, 0, 42),
        ({"fit_kwargs": {"max_samples_per_ts": 5}}, 29, 48),
    ],
)
def test_the_generator_sees_only_what_the_inner_model_trains_on(
    seasonal, spy, options, first, last
):
    series = seasonal()
    model = wrap(linear(**ALL_LAGS), spy)
    model.historical_forecasts(series, series, series, 3, start=48, stride=12, **options)
    [seen] = spy.log
    assert seen["series"] == seen["past"] == seen["future"] == [series[first:last]]


def test_a_panel_is_backtested_series_by_series_or_globally(seasonal, spy):
    panel, model = [seasonal(), seasonal(seed=1)], wrap(linear(), spy)
    options = {"start": 57, "forecast_horizon": 3}
    assert len(model.backtest(panel, **options)) == 2
    assert len(model.backtest(panel, apply_globally=True, **options)) == 2
    assert [len(seen["series"]) for seen in spy.log] == [1, 1, 2]


def test_data_transformers_run_before_the_generator_and_are_undone(seasonal, spy):
    forecasts = wrap(linear(), spy).historical_forecasts(
        seasonal(), start=58, data_transformers={"series": Scaler()}
    )
    assert spy.log[0]["series"][0].values().max() == pytest.approx(1)
    assert mae(seasonal(), forecasts) < 2


@pytest.mark.parametrize("multi_models", [True, False])
def test_without_retraining_the_fast_path_gives_the_slow_paths_values(
    seasonal, spy, multi_models, monkeypatch
):
    series, covariate = seasonal(), seasonal(70, 1)
    inner = linear(multi_models=multi_models, **ALL_LAGS)
    model = wrap(inner, spy).fit(series[:40], covariate, covariate)
    arguments = {"past_covariates": covariate, "future_covariates": covariate}
    slow = model.historical_forecasts(series, **arguments, retrain=False, enable_optimization=False)
    monkeypatch.setattr(LinearRegressionModel, "predict", None)
    monkeypatch.setattr(AugmentedForecaster, "predict", None)
    fast = model.historical_forecasts(series, retrain=False)
    np.testing.assert_allclose(fast.values(), slow.values(), rtol=1e-4)
    assert len(spy.log) == 1


def test_predict_continues_the_latest_single_series_only(seasonal):
    series, covariate = seasonal(), seasonal(70, 1)
    model = wrap(linear(**ALL_LAGS))
    with pytest.raises(ValueError, match="Call `fit`"):
        model.predict(3)
    model.fit([series], [covariate], [covariate])
    assert model.predict(3) == model.predict(3, series, covariate, covariate)
    model.fit([series] * 2, [covariate] * 2, [covariate] * 2)
    with pytest.raises(ValueError, match="series"):
        model.predict(3)


def test_a_history_too_short_for_a_generator_is_fitted_alone(seasonal):
    inner = LinearRegressionModel(lags=2)
    expected = inner.historical_forecasts(seasonal(8))
    assert AugmentedForecaster(inner).historical_forecasts(seasonal(8)) == expected


def test_weight_zero_rows_stay_out_of_the_fit_in_every_twin(seasonal):
    weight = seasonal().with_values(np.arange(60.0)[:, None] < 40)
    forecasts = [
        wrap(linear()).fit(series, sample_weight=weight).predict(3, seasonal())
        for series in (seasonal(), changed_from(seasonal(), 40))
    ]
    np.testing.assert_allclose(forecasts[0].values(), forecasts[1].values(), rtol=1e-3)


def test_daily_data_with_encoders_and_a_shift(seasonal, tiny):
    index = pd.date_range("2024-01-01", periods=70, freq="D")
    series = seasonal(70, start=index[0], freq="D")
    series = series.with_values(series.values() / 20 + 5 * (index.dayofweek == 5)[:, None])
    inner = LinearRegressionModel(
        lags=7,
        lags_future_covariates=[0],
        output_chunk_length=7,
        output_chunk_shift=2,
        add_encoders={"cyclic": {"future": ["dayofweek"]}},
    )
    forecast = wrap(inner, tiny).fit(series, sample_weight="linear").predict(7)
    assert forecast.start_time() == index[-1] + pd.Timedelta(days=3)
    assert forecast.time_index[forecast.values().argmax()].dayofweek == 5


def test_lightgbm_validates_on_the_real_series_alone(seasonal, spy):
    pytest.importorskip("lightgbm")
    from darts.models import LightGBMModel

    series = seasonal(80)
    inner = LightGBMModel(lags=6, n_estimators=3, min_child_samples=3, verbose=-1)
    model = wrap(inner, spy).fit(series[:60], val_series=series[60:])
    errors = model.residuals(series[60:], retrain=False).values()
    assert model.model.model.best_score_["valid_0"]["l2"] == pytest.approx((errors**2).mean(), 1e-4)
    assert spy.log[0]["series"] == [series[:60]]


def test_a_probabilistic_torch_model_takes_every_kind_of_input(seasonal, network, tiny):
    panel = [seasonal(n, n).with_static_covariates(pd.Series({"store": n / 60})) for n in (60, 30)]
    # Past covariates may end where the last training sample's input does.
    past, future = [seasonal(57, 1), seasonal(27, 1)], [seasonal(70, 2)] * 2
    inner = network(TiDEModel, hidden_size=4, likelihood=QuantileRegression([0.1, 0.5, 0.9]))
    validation = {"val_past_covariates": past, "val_future_covariates": future}
    model = wrap(inner, tiny).fit(panel, past, future, val_series=panel, **validation)
    assert model.uses_static_covariates
    assert len(model.model.trainer.val_dataloaders.dataset) == 2 * (60 - 14)
    assert len(model.model.trainer.train_dataloader.dataset) == (2 + model.n_synthetic) * (60 - 14)
    inputs = (3, panel[0], seasonal(60, 1), future[0])
    assert model.predict(*inputs, num_samples=20).std().values().min() > 0
    assert model.predict(*inputs, predict_likelihood_parameters=True).width == 3


def test_short_synthetic_series_do_not_crowd_out_a_long_real_one(seasonal, network, windows):
    model = wrap(network(), windows(20), ratio=1).fit(seasonal(200))
    # 186 real windows and 10 x 6 synthetic. Uncut, an epoch would draw 10 x 186 synthetic ones.
    assert len(model.model.trainer.train_dataloader.dataset) == 186 + 60
    assert model.predict(3).start_time() == seasonal(201).end_time()
    assert wrap(linear(), windows()).fit(seasonal()).fitted_generator.window_length == 16
    with pytest.raises(ValueError, match="window_length=16"):
        wrap(linear(), windows(10)).fit(seasonal())


def test_gridsearch_picks_the_ratio_with_the_lowest_error(seasonal):
    fixed = {"model": [linear()], "generator": [RandomScaling()], "random_state": [0]}
    options = {"forecast_horizon": 3, "start": 54, "stride": 3, "metric": mae}
    best, _, error = AugmentedForecaster.gridsearch(
        {**fixed, "ratio": [0, 2]}, seasonal(), **options
    )
    errors = {
        ratio: wrap(linear(), ratio=ratio).backtest(seasonal(), **options) for ratio in (0, 2)
    }
    assert errors[0] != errors[2]
    assert error == pytest.approx(errors[best.ratio]) == min(errors.values())


def test_it_works_inside_and_around_ensembles(seasonal):
    series, members = seasonal(), [wrap(linear()), wrap(linear(lags=6))]
    alone = [one.untrained_model().fit(series).predict(3).values() for one in members]
    together = NaiveEnsembleModel(members).fit(series).predict(3)
    np.testing.assert_allclose(together.values(), np.mean(alone, axis=0), rtol=1e-5)
    for model in (
        RegressionEnsembleModel([one.untrained_model() for one in members], 9),
        wrap(RegressionEnsembleModel([linear(), linear(lags=6)], 9)),
    ):
        assert mae(seasonal(63), model.fit(series).predict(3)) < 1.5


def test_a_conformal_model_calibrates_it_and_keeps_its_weights(seasonal, network, tmp_path):
    series = seasonal(80)
    model = ConformalNaiveModel(wrap(network()).fit(series[:50]), [0.1, 0.5, 0.9])
    forecast = model.predict(3, series[50:], predict_likelihood_parameters=True)
    assert (np.diff(forecast.values(), axis=1) > 0).all()
    model.save(str(tmp_path / "model.pkl"))
    loaded = ConformalNaiveModel.load(str(tmp_path / "model.pkl"))
    assert loaded.predict(3, series[50:], predict_likelihood_parameters=True) == forecast


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("in_ensemble", [False, True])
def test_copies_and_files_keep_torch_weights(seasonal, network, tmp_path, dtype, in_ensemble):
    inner = NaiveEnsembleModel([network(), linear()]) if in_ensemble else network()
    model = wrap(inner).fit(seasonal().astype(dtype))
    expected = model.predict(3)
    for _ in range(2):
        pickle.loads(pickle.dumps(copy.deepcopy(model))).save(tmp_path / "model.pkl")
        model = AugmentedForecaster.load(tmp_path / "model.pkl")
    assert model.predict(3) == expected
    assert model.fit(seasonal().astype(dtype)).predict(3) == expected


def test_tensors_in_likelihoods_and_callbacks_pass_the_safe_loader(seasonal, network, tmp_path):
    inner = network(
        TiDEModel,
        hidden_size=4,
        likelihood=QuantileRegression([0.1, 0.5, 0.9]),
        pl_trainer_kwargs={"accelerator": "cpu", "callbacks": [EarlyStopping("train_loss")]},
    )
    model, options = wrap(inner).fit(seasonal()), {"predict_likelihood_parameters": True}
    model.save(tmp_path / "model.pkl")
    for other in (AugmentedForecaster.load(tmp_path / "model.pkl"), copy.deepcopy(model)):
        assert other.predict(3, **options) == model.predict(3, **options)
        assert other.fit(seasonal()).predict(3, **options) == model.predict(3, **options)


def test_a_deep_copy_gets_past_a_local_function(seasonal, network):
    def month(index):
        return index.month

    model = wrap(network(add_encoders={"custom": {"past": [month]}}))
    assert copy.deepcopy(model.fit(seasonal())).predict(3) == model.predict(3)


def test_a_clean_file_holds_no_series_and_loads_safely_in_a_new_process(
    seasonal, network, tiny, tmp_path
):
    series, path = seasonal(), tmp_path / "model.pkl"
    model = wrap(network().fit(series), tiny).fit(series)
    model.save(path, clean=True)
    assert series.values()[20:40].tobytes() not in path.read_bytes()
    series.to_pickle(tmp_path / "series.pkl")
    script = (
        "import sys, darts_timevae; assert 'torch' not in sys.modules\n"
        "import darts\n"
        "model = darts_timevae.AugmentedForecaster.load('model.pkl')\n"
        "series = darts.TimeSeries.from_pickle('series.pkl')\n"
        "print(model.predict(3, series, verbose=False).values().sum())"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert float(done.stdout) == pytest.approx(model.predict(3).values().sum(), rel=1e-5)


def test_the_safe_loader_still_guards_the_inner_model(seasonal, network, tmp_path):
    model = wrap(network(add_encoders={"custom": {"past": [np.ones_like]}})).fit(seasonal())
    model.save(tmp_path / "model.pkl")
    with pytest.raises(UnpicklingError, match="ones_like"):
        AugmentedForecaster.load(tmp_path / "model.pkl")
    loaded = AugmentedForecaster.load(tmp_path / "model.pkl", trusted=True)
    assert loaded.predict(3) == model.predict(3)


def test_models_that_cannot_be_augmented_are_refused_with_a_way_out(seasonal):
    for model, message in [
        (ARIMA(), "local model.*Use a global model"),
        (NaiveEnsembleModel([NaiveDrift(), linear()]), "local model"),
        (SKLearnClassifierModel(lags=2), "class labels"),
        (ConformalNaiveModel(linear().fit(seasonal()), [0.1, 0.5, 0.9]), "other way round"),
        (LinearRegressionModel, "must be a Darts forecaster"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            AugmentedForecaster(model)
    with pytest.raises(ValueError, match="above the limit of 10"):
        wrap(linear(), variation=50)
    with pytest.raises(ValueError, match=r"`series\[1\]` has 10 steps"):
        wrap(linear()).fit([seasonal(), seasonal(10)])
