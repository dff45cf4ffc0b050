"""What every generator promises, whatever is inside it."""

import copy
import os
import pickle
import random
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from darts import TimeSeries
from darts.models import LinearRegressionModel

from darts_timevae import TimeVAE, augment, evaluate, next_step_score
from darts_timevae.baselines import RCGAN, TForcing, TimeGAN

WINDOW = 12
MAKERS = {
    "TimeVAE": TimeVAE,
    "TimeVAE.paper": TimeVAE.paper,
    "TimeGAN": partial(TimeGAN, batch_size=8),
    "RCGAN": partial(RCGAN, batch_size=8),
    "TForcing": partial(TForcing, batch_size=8),
}


def waves(length=90, dtype=np.float32, seed=0):
    noise = np.random.default_rng(seed).normal(size=(length, 2))
    angle = 2 * np.pi * np.arange(length) / 6
    values = np.column_stack([1000 + 50 * np.sin(angle), -3 + np.cos(angle)]) + noise * [5, 0.1]
    return TimeSeries.from_times_and_values(
        pd.date_range("2020-01-01", periods=length, freq="D"),
        values.astype(dtype),
        columns=["load", "chill"],
        static_covariates=pd.DataFrame({"site": [7.0]}),
    )


def draw(model, **options):
    return model.generate(n_series=6, as_array=True, **options)


@pytest.fixture(scope="module", params=MAKERS)
def make(request):
    return partial(MAKERS[request.param], window_length=WINDOW, max_steps=6, random_state=0)


@pytest.fixture(scope="module")
def fitted(make):
    return make().fit(waves())


def test_new_series_have_the_form_and_the_units_of_the_real_one(fitted):
    real, new = waves(), fitted.generate(n_series=20)
    assert len(new) == 20
    for one in new:
        assert (len(one), one.freq, one.dtype) == (WINDOW, real.freq, real.dtype)
        assert one.components.equals(real.components)
        assert one.static_covariates.equals(real.static_covariates)
        assert one.metadata["synthetic"]
    values = np.stack([one.values() for one in new])
    assert (abs(values.mean((0, 1)) - real.values().mean(0)) < np.ptp(real.values(), axis=0)).all()
    assert len(np.unique(values, axis=0)) == 20


@pytest.mark.parametrize("length", [1, 5, 40])
def test_length_and_start_are_honoured(fitted, length):
    (one,) = fitted.generate(length=length, start=pd.Timestamp("2031-03-04"))
    assert one.time_index.equals(pd.date_range("2031-03-04", periods=length, freq="D"))
    assert np.isfinite(one.values()).all()


def test_an_array_holds_the_same_values_as_the_series(fitted):
    series = fitted.generate(n_series=6, random_state=1)
    np.testing.assert_array_equal(draw(fitted, random_state=1), [one.values() for one in series])


def test_the_seed_decides_the_result_and_each_call_moves_on(make):
    first, second, other = (make(random_state=seed).fit(waves()) for seed in (1, 1, 2))
    drawn = draw(first)
    np.testing.assert_array_equal(drawn, draw(second))
    assert not np.array_equal(drawn, draw(first))
    assert not np.array_equal(draw(first, random_state=5), draw(other, random_state=5))


def test_a_second_fit_starts_from_scratch(make, fitted):
    again = make().fit(waves(seed=1)["load"]).fit(waves())
    np.testing.assert_array_equal(draw(again, random_state=1), draw(fitted, random_state=1))
    assert len(again.losses) == 6


def test_a_saved_or_copied_model_carries_on_exactly(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    copies = [type(fitted).load(tmp_path / "model"), pickle.loads(pickle.dumps(fitted))]
    copies.append(copy.deepcopy(fitted))
    expected = fitted.generate(n_series=3)
    for one in copies:
        assert one.generate(n_series=3) == expected
        assert repr(one) == repr(fitted)
    wrong = RCGAN if isinstance(fitted, TimeGAN) else TimeGAN
    with pytest.raises(ValueError, match=f"{type(fitted).__name__}.load"):
        wrong.load(tmp_path / "model")


def test_nothing_global_changes_and_nothing_is_written(make, tmp_path, monkeypatch, capfd):
    def state():
        legacy = np.random.get_state()  # noqa: NPY002
        streams = torch.get_rng_state().tolist(), legacy[1].tolist(), legacy[2], random.getstate()
        return streams, dict(os.environ), torch.is_grad_enabled()

    monkeypatch.chdir(tmp_path)
    real, before = waves(), state()
    copy.deepcopy(make(random_state=None).fit(real)).generate()
    assert state() == before
    assert real == waves()
    assert not list(tmp_path.iterdir())
    assert capfd.readouterr() == ("", "")


def test_gaps_constants_and_short_series_give_finite_values(make):
    panel = []
    for length in (40, 5):
        values = waves(length, np.float64).values()
        values[1:3, 0], values[:, 1] = np.nan, 4.0
        panel.append(waves(length, np.float64).with_values(values))
    assert np.isfinite(draw(make().fit(panel))).all()


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 0.01), (0, 1e-11)])
def test_extreme_units_keep_their_detail(make, offset, scale):
    real = offset + scale * waves(dtype=np.float64)["load"].values()
    new = draw(make().fit(real.reshape(6, 15, 1)[:, :WINDOW]))
    assert len(np.unique(new)) > WINDOW
    assert abs(new.mean() - real.mean()) < np.ptp(real)


def test_misuse_is_refused_with_a_way_out(make, fitted, tmp_path):
    with pytest.raises(ValueError, match="Call `fit`"):
        make().generate()
    with pytest.raises(ValueError, match="Call `fit`"):
        make().save(tmp_path / "model")
    with pytest.raises(ValueError, match="Too little data"):
        make().fit(waves(7))
    with pytest.raises(ValueError, match="`max_steps`"):
        make(max_steps=0)
    with pytest.raises(TypeError, match="max_step"):
        make(max_step=5)
    with pytest.raises(ValueError, match="`n_series`"):
        fitted.generate(n_series=0)


def test_augment_feeds_a_forecaster(make):
    arguments = augment(waves(), generator=make(), ratio=2, random_state=0)
    real, *synthetic = arguments["series"]
    assert real == waves()
    assert sum(map(len, synthetic)) == 2 * len(real)
    forecast = LinearRegressionModel(lags=3).fit(**arguments).predict(2, real)
    assert np.isfinite(forecast.values()).all()


def test_the_scores_take_new_series_and_tell_them_from_copies(fitted):
    real, new = waves(), fitted.generate(n_series=40, random_state=0)
    forecaster = LinearRegressionModel(lags=6)
    assert next_step_score(real, real, forecaster) < next_step_score(real, new, forecaster) < np.inf
    assert evaluate(real, new, scores=["novelty"], verbose=False).scores["novelty"] > 0.5


@pytest.mark.parametrize("name", MAKERS)
def test_an_option_that_is_assigned_is_used(name):
    model = MAKERS[name](window_length=WINDOW, max_steps=6, random_state=0)
    model.max_steps = 9
    assert len(model.fit(waves()).losses) == model.untrained_model().max_steps == 9
    model.max_steps = 12
    assert len(model.fit(waves()).losses) == 12
