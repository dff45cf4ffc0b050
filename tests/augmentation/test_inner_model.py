"""The wrapper treats files, weights, callbacks and explainers as its inner model would."""

import copy
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch
from darts.explainability import ShapExplainer, TFTExplainer
from darts.models import (
    Chronos2Model,
    ConformalNaiveModel,
    GlobalNaiveDrift,
    LinearRegressionModel,
    NaiveEnsembleModel,
    NLinearModel,
    RegressionEnsembleModel,
    TFTModel,
)
from darts.models.forecasting.chronos2_model import _Chronos2Module
from pytorch_lightning.callbacks import Callback, EarlyStopping, ModelCheckpoint
from pytorch_lightning.loggers import CSVLogger

from darts_timevae import AugmentedForecaster, TimeVAE, compare_augmentation
from darts_timevae.augmentation import RandomScaling

FIXTURES = Path(__file__).parents[1] / "fixtures"
QUIET = {"accelerator": "cpu", "enable_progress_bar": False, "enable_model_summary": False}
FROZEN = {"optimizer_kwargs": {"lr": 0.0}}
LAST_FOLD = {"start": 57, "forecast_horizon": 3}


def wrap(model, generator=None, ratio=1):
    return AugmentedForecaster(model, generator or RandomScaling(), ratio, random_state=0)


def compare(model, series, **options):
    defaults = {"generator": RandomScaling(), "ratio": 1, "n_seeds": 1, **LAST_FOLD}
    return compare_augmentation(model, series, verbose=False, **defaults | options)


def files_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


class Epochs(Callback):
    count = 0

    def on_train_epoch_end(self, *args):
        self.count += 1


@pytest.mark.parametrize(
    "options",
    [
        {"model_name": "mine", "force_reset": True},
        {"model_name": "mine", "log_tensorboard": True},
        {"force_reset": True},
    ],
)
def test_wrapping_copying_and_backtesting_leave_a_models_folder_alone(
    seasonal, network, tmp_path, options
):
    series, best = seasonal(), {"load_best": True}
    model = network(work_dir=str(tmp_path), save_checkpoints=True, **options)
    in_ensemble = NaiveEnsembleModel([model, LinearRegressionModel(12, output_chunk_length=3)])
    model.fit(series, val_series=series)
    before = files_in(tmp_path)
    wrapper = copy.deepcopy(wrap(model)).untrained_model()
    wrapper.backtest(series, **LAST_FOLD, val_length=6, fit_kwargs=best)
    wrap(in_ensemble).backtest(series, **LAST_FOLD)
    compare(model, series, fit_kwargs={"val_series": series[:30], **best})
    assert files_in(tmp_path) == before
    wrapper.fit(series, val_series=series)
    assert files_in(tmp_path).items() > before.items()


def test_each_fit_keeps_its_checkpoints_where_darts_finds_them(seasonal, network, tmp_path, caplog):
    folder = {"work_dir": str(tmp_path)}
    wrapper = wrap(network(model_name="mine", save_checkpoints=True, force_reset=True, **folder))
    forecasts = {}
    for seed in range(2):
        wrapper.fit(seasonal(seed=seed), val_series=seasonal(), load_best=True)
        forecasts[wrapper.model.model_name] = wrapper.predict(3, seasonal())
    assert list(forecasts) == ["mine", "mine_2"]
    assert "mine_2" in caplog.text
    for name, forecast in forecasts.items():
        assert NLinearModel.load_from_checkpoint(name, **folder).predict(3, seasonal()) == forecast


def test_folds_write_nothing_through_the_users_callbacks_and_logger(
    seasonal, network, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    callbacks = [ModelCheckpoint(tmp_path / "kept"), ModelCheckpoint(monitor="train_loss")]
    writers = {"callbacks": callbacks, "enable_checkpointing": True, "logger": CSVLogger(tmp_path)}
    model = network(pl_trainer_kwargs=QUIET | writers)
    wrap(model).backtest(seasonal(), **LAST_FOLD)
    compare(model, seasonal())
    assert files_in(tmp_path) == {}
    wrap(model).fit(seasonal())
    assert Path(callbacks[0].best_model_path).parent == tmp_path / "kept"


def test_a_failed_save_keeps_the_file_before_it(seasonal, tmp_path, full_disk):
    model = wrap(LinearRegressionModel(12)).fit(seasonal())
    model.save(path := tmp_path / "model.pkl")
    before = files_in(tmp_path)
    with pytest.raises(OSError, match=r"model\.pkl"), full_disk():
        model.save(path)
    model.note = lambda: "cannot be pickled"
    with pytest.raises((pickle.PicklingError, AttributeError)):
        model.save(path)
    assert files_in(tmp_path) == before


@pytest.fixture
def pretrained(seasonal, network, tmp_path):
    """Return a way to build a model with loaded weights, by Darts' advice on fine-tuning."""

    def build(dtype=np.float32, saved_with=None, **options):
        base = network(random_state=7, **saved_with or {})
        base.fit(seasonal(seed=5).astype(dtype)).save(str(tmp_path / "base.pt"))
        model = network(**options)
        model.load_weights(str(tmp_path / "base.pt"))
        return model

    return build


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_loaded_weights_are_the_start_of_every_fit(seasonal, pretrained, tmp_path, dtype):
    series, model = seasonal().astype(dtype), pretrained(dtype, **FROZEN)
    expected = model.predict(3, series[:57])  # A forecast does not make it a fitted model.
    wrapper = wrap(model).fit(series)
    wrapper.save(tmp_path / "wrapper.pkl", clean=True)
    loaded = AugmentedForecaster.load(tmp_path / "wrapper.pkl", QUIET)
    for other in (wrapper, loaded, wrap(loaded.model), NaiveEnsembleModel([wrap(model)])):
        [fold] = other.historical_forecasts(series, **LAST_FOLD, last_points_only=False)
        np.testing.assert_array_equal(fold.values(), expected.values())
    errors = compare(model, series, n_seeds=2).errors
    assert errors.loc[errors["steps"] > 0, "error"].nunique() == 1


def test_fine_tuning_without_twins_equals_darts_own_each_time(seasonal, pretrained):
    options = {
        "saved_with": {"add_encoders": {"cyclic": {"future": ["month"]}}},
        "enable_finetuning": {"freeze": ["layer.*"]},
    }
    wrapper = wrap(pretrained(**options), ratio=0)
    expected = pretrained(**options).fit(seasonal()).predict(3)
    assert [wrapper.fit(seasonal()).predict(3) for _ in range(2)] == [expected] * 2


@pytest.mark.parametrize("history", ["fit", "fine-tune", "fine-tune and reload"])
def test_weights_that_were_trained_here_never_reach_a_fold(
    seasonal, network, pretrained, tmp_path, history
):
    options = {"batch_size": 1000}  # One step of training is the hardest to notice.
    model = network(**options) if history == "fit" else pretrained(**options)
    model.fit([seasonal()] * 2).predict(3, seasonal())
    if "reload" in history:
        model.save(str(tmp_path / "tuned.pt"))
        model = NLinearModel.load(str(tmp_path / "tuned.pt"))
    folds = [wrap(one).backtest(seasonal(), **LAST_FOLD) for one in (model, network(**options))]
    assert folds[0] == folds[1]


def test_the_model_in_a_clean_file_does_not_pass_for_loaded_weights(seasonal, network, tmp_path):
    wrap(network(batch_size=1000)).fit(seasonal()).save(tmp_path / "model.pkl", clean=True)
    inner = AugmentedForecaster.load(tmp_path / "model.pkl", QUIET).model
    fresh = wrap(network(batch_size=1000))
    assert wrap(inner).backtest(seasonal(), **LAST_FOLD) == fresh.backtest(seasonal(), **LAST_FOLD)


def test_a_foundation_model_is_fine_tuned_from_its_own_weights(seasonal, network, tmp_path):
    patches = dict.fromkeys(["input_patch_size", "input_patch_stride", "output_patch_size"], 4)
    config = {
        **{"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2},
        "chronos_config": {
            "context_length": 16,
            "max_output_patches": 1,
            "use_reg_token": True,
            "time_encoding_scale": 16,
            "quantiles": [0.1, 0.5, 0.9],
            **patches,
        },
    }
    with torch.random.fork_rng():
        torch.manual_seed(0)
        module = _Chronos2Module(**config, input_chunk_length=12, output_chunk_length=3)
    safetensors.torch.save_file(module.state_dict(), tmp_path / "model.safetensors")
    (tmp_path / "config.json").write_text(json.dumps(config))
    zero_shot = network(Chronos2Model, local_dir=tmp_path)
    with pytest.raises(ValueError, match=r"does not train.*enable_finetuning=True"):
        wrap(zero_shot)
    expected = zero_shot.fit(seasonal()).predict(3)
    still, moved = (
        wrap(network(Chronos2Model, local_dir=tmp_path, enable_finetuning=True, **rate))
        for rate in (FROZEN, {})
    )
    assert copy.deepcopy(still.fit(seasonal())).predict(3) == expected
    assert moved.fit(seasonal()).predict(3) != expected


def test_a_model_that_does_not_train_is_refused(seasonal, network):
    fitted = [LinearRegressionModel(12).fit(seasonal())]
    for model in (
        GlobalNaiveDrift(12, 3),
        network(enable_finetuning=False),
        NaiveEnsembleModel([GlobalNaiveDrift(12, 3)]),
        NaiveEnsembleModel(fitted, train_forecasting_models=False),
    ):
        with pytest.raises(ValueError, match="does not train"):
            wrap(model)
        with pytest.raises(ValueError, match="does not train"):
            compare(model, seasonal(), ratio=0)


def test_fitted_members_are_not_backtested_on_what_they_saw(seasonal, caplog):
    def ensemble(seen):
        members = [LinearRegressionModel(lags).fit(seen) for lags in (6, 12)]
        return RegressionEnsembleModel(members, 9, train_forecasting_models=False)

    series = seasonal()
    for backtest in (lambda model, one: wrap(model).backtest(one, **LAST_FOLD), compare):
        with pytest.raises(ValueError, match="fitted on data up to 2004-10-01"):
            backtest(ensemble(series[:58]), series)
        assert "arrived fitted" not in f"{backtest(ensemble(series[:57]), series)}{caplog.text}"
        assert "arrived fitted" in f"{backtest(ensemble([series] * 2), series)}{caplog.text}"
        caplog.clear()


@pytest.mark.parametrize("in_ensemble", [False, True])
def test_the_users_callbacks_fire_and_start_afresh(seasonal, network, in_ensemble):
    epochs, stopping = Epochs(), EarlyStopping("train_loss", min_delta=1e9, patience=2)
    model = network(n_epochs=9, pl_trainer_kwargs=QUIET | {"callbacks": [epochs, stopping]})
    wrapper = wrap(NaiveEnsembleModel([model]) if in_ensemble else model)
    for total in (3, 6):
        wrapper.fit(seasonal())
        assert (epochs.count, stopping.stopped_epoch) == (total, 2)
    wrapper.backtest(seasonal(), **LAST_FOLD)  # As in Darts, folds call copies.
    assert epochs.count == 6


@pytest.mark.parametrize("in_ensemble", [False, True])
def test_a_clean_file_drops_callbacks_and_generator_and_load_takes_new_options(
    seasonal, network, tmp_path, monkeypatch, in_ensemble
):
    class Local(Epochs):
        """Cannot be pickled."""

    monkeypatch.chdir(tmp_path)
    model = network(pl_trainer_kwargs=QUIET | {"callbacks": [Local()]})
    generator = TimeVAE(max_steps=1, pl_trainer_kwargs={"callbacks": [Local()]})
    wrapper = wrap(RegressionEnsembleModel([model], 3) if in_ensemble else model, generator)
    wrapper.fit(series := seasonal()).save("model.pkl", clean=True)
    assert wrapper.fitted_generator.is_fitted
    assert series.values()[-3:].tobytes() not in Path("model.pkl").read_bytes()
    loaded = AugmentedForecaster.load("model.pkl")
    assert loaded.fitted_generator is None
    assert loaded.predict(3, series) == wrapper.predict(3)
    epochs = Epochs()
    loaded = AugmentedForecaster.load("model.pkl", QUIET | {"callbacks": [epochs]})
    assert loaded.fit(series).predict(3) == wrapper.predict(3)
    assert epochs.count == 1
    assert [path.name for path in tmp_path.iterdir()] == ["model.pkl"]


def test_a_tft_with_categories_is_copied_saved_and_calibrated(seasonal, network, tmp_path):
    statics = [pd.Series({"size": 0.5, "kind": kind}) for kind in (0, 2)]
    panel = [
        seasonal(30, i).astype(float).with_static_covariates(one) for i, one in enumerate(statics)
    ]
    options = {"hidden_size": 4, "add_relative_index": True, "loss_fn": torch.nn.MSELoss()}
    model = wrap(network(TFTModel, categorical_embedding_sizes={"kind": 3}, **options)).fit(panel)
    expected = model.predict(3, panel)
    conformal = ConformalNaiveModel(model, [0.1, 0.5, 0.9])
    quantiles = conformal.predict(3, panel[0], predict_likelihood_parameters=True)
    np.testing.assert_allclose(quantiles.values()[:, 1:2], expected[0].values(), rtol=1e-4)
    for clean in (False, True):
        copy.deepcopy(model).save(tmp_path / "model.pkl", clean=clean)
        model = AugmentedForecaster.load(tmp_path / "model.pkl", QUIET)
        assert model.predict(3, panel) == expected
    assert model.fit(panel).predict(3, panel) == expected


@pytest.mark.parametrize("own_covariate", [False, True])
def test_shap_explains_the_inner_model_with_its_encoders(seasonal, own_covariate):
    encoders = {"cyclic": {"future": ["month"]}, "datetime_attribute": {"past": ["quarter"]}}
    inner = LinearRegressionModel(3, 1, [0], add_encoders=encoders)
    series, price = seasonal(), seasonal(70, 1, name="price") if own_covariate else None
    model = wrap(inner).fit(series, future_covariates=price)
    assert model.predict(1) == model.predict(1, series, future_covariates=price)
    explained = ShapExplainer(model.model, test_stationarity=False).explain()
    plain = ShapExplainer(inner.fit(series, future_covariates=price), test_stationarity=False)
    assert explained.get_feature_values(1) == plain.explain().get_feature_values(1)
    shares = explained.get_explanation(1)
    forecasts = model.historical_forecasts(series, retrain=False).slice_intersect(shares)
    rest = forecasts.values()[:, 0] - shares.slice_intersect(forecasts).values().sum(axis=1)
    assert np.ptp(rest) < 1e-3


def test_the_tft_explainer_names_the_encoders(seasonal, network):
    inner = network(TFTModel, hidden_size=4, add_encoders={"cyclic": {"future": ["month"]}})
    result = TFTExplainer(wrap(inner).fit(seasonal()).model).explain()
    names = [name.split("_")[-2] for name in result.get_decoder_importance()]
    assert sorted(names) == ["cos", "sin"]


@pytest.mark.skipif(pd.__version__.startswith("2."), reason="They were pickled with pandas 3.")
@pytest.mark.parametrize("name", ["linear", "torch"])
def test_a_file_of_version_0_1_predicts_refits_and_saves_again(name, tmp_path):
    expected = json.loads((FIXTURES / "wrappers.json").read_text())[name]
    model = AugmentedForecaster.load(FIXTURES / f"wrapper-{name}.pkl", QUIET)
    model.save(tmp_path / "again.pkl")
    model = AugmentedForecaster.load(tmp_path / "again.pkl")
    np.testing.assert_allclose(model.predict(7).values()[:, 0], expected, rtol=1e-4)
    assert model.fitted_generator.is_fitted
    model.ratio, model.generator = 1, model.generator.untrained_model(max_steps=2)
    assert model.fit(model.training_series[:40]).n_synthetic == 1
    model.save(tmp_path / "again.pkl")
    assert AugmentedForecaster.load(tmp_path / "again.pkl").predict(7) == model.predict(7)
