"""However little data there is, nothing that comes out is a copy of it."""

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

from darts_timevae import TimeVAE, augment


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def seasonal(length, seed=0):
    t = np.arange(length)
    return 200 + 2 * t + 30 * np.sin(t * np.pi / 6) + 10 * normal(length, seed=seed)


@pytest.fixture(scope="module")
def short(dated):
    series = dated(seasonal(36), freq="MS")
    return TimeVAE(random_state=0).fit(series), series


@pytest.mark.parametrize("length", [8, 9, 13, 24, 36, 80])
@pytest.mark.parametrize("kind", ["seasonal", "walk", "counts", "led"])
def test_no_twin_is_a_copy(dated, length, kind):
    for seed in range(4):
        driver = normal(length + 2, seed=seed)
        values = {
            "seasonal": seasonal(length, seed),
            "walk": driver[2:].cumsum(),
            "counts": np.random.default_rng(seed).poisson(1, length) * 1.0,
            "led": 10 + 2 * driver[:-2] + 0.05 * normal(length, seed=9),
        }[kind]
        series = dated(values, freq="MS")
        past = dated(driver[2:], freq="MS") if kind == "led" else None
        model = TimeVAE(random_state=seed).for_twins().fit(series, past)
        twins = model.generate(series, 50, past_covariates=past, as_array=True)[..., 0]
        assert np.abs(twins - values).mean(1).min() > 0.05 * np.abs(np.diff(values)).mean()


def test_a_memorised_series_gives_new_ones_that_are_like_it_but_not_it(short):
    model, series = short
    assert model.memorised
    made = model.generate(n_series=200, length=36, start=series.start_time(), as_array=True)[..., 0]
    assert np.abs(made - series.values()[:, 0]).mean(1).min() > 5
    t = np.arange(36)
    assert np.abs(made.mean(0) - (200 + 2 * t + 30 * np.sin(t * np.pi / 6))).mean() < 7
    assert made.std(0).mean() == pytest.approx(10, rel=0.35)


def test_a_memorising_network_is_not_saved(short, tmp_path):
    model, series = short
    model.save(tmp_path / "model")
    loaded = TimeVAE.load(tmp_path / "model")
    assert loaded.generate(n_series=2, random_state=1) == model.generate(n_series=2, random_state=1)
    trained = model._windows().vae.posterior.weight.detach().numpy()
    arrays = safetensors.numpy.load_file(tmp_path / "model").values()
    assert not any(np.array_equal(array, trained) for array in arrays)
    assert len(model.decode(model.encode(series))) == 36
    with pytest.raises(ValueError, match="memorised its training data"):
        loaded.encode(series)


def test_with_enough_data_the_window_network_is_kept(dated):
    assert (
        not TimeVAE(random_state=0)
        .fit([dated(seasonal(60, i), freq="MS") for i in range(40)])
        .memorised
    )


def test_new_series_of_a_memorised_panel_keep_their_labels_and_rules(dated):
    def shop(i):
        rate = (300 if i % 2 else 30) * (1 + 0.5 * (np.arange(24) % 12 == 11))
        statics = pd.DataFrame({"kind": ["large" if i % 2 else "small"]})
        return dated(
            np.random.default_rng(i).poisson(rate) * 1.0, "2021", "MS", static_covariates=statics
        )

    model = TimeVAE(random_state=0).fit([shop(i) for i in range(4)])
    assert model.memorised
    for kind, rate in (("small", 30), ("large", 300)):
        made = model.generate(
            n_series=50, static_covariates={"kind": kind}, start="2031", as_array=True
        )
        assert made[:, :11].mean() == pytest.approx(rate, rel=0.15)
        assert made.mean(0)[:12].argmax() == 11
        assert not (made % 1).any()


@pytest.mark.parametrize("length", [24, 36, 120])
@pytest.mark.parametrize("size", [120, -150, 1e5])
def test_a_spike_is_noise(dated, length, size):
    values = seasonal(length)
    spiked = dated(values + size * (np.arange(length) == 20), freq="MS")
    denoised = TimeVAE().for_twins().fit(spiked).denoise(spiked).values()[:, 0]
    assert abs(denoised[20] - values[20]) < 50
    assert np.abs(denoised - values).mean() < 12


def test_one_mistyped_value_does_not_spread_to_twins(dated, week):
    values = 100 + 3 * week[np.arange(105) % 7] + 3 * normal(105)
    values[50] = 99_999
    twins = np.concatenate([one.values() for one in augment(dated(values))["series"][1:]])
    assert np.mean((twins < 30) | (twins > 300)) < 0.01


def test_twins_need_no_window_network_and_putting_it_off_changes_nothing(dated, monkeypatch):
    series = dated(seasonal(200))
    eager = TimeVAE(max_steps=5, random_state=0).fit(series)
    with monkeypatch.context() as patched:
        patched.setattr("darts_timevae.models.windows.training.train", None)
        lazy = eager.for_twins().fit(series)
        assert lazy.generate(series, 2) == eager.generate(series, 2)
    assert lazy.generate(n_series=2) == eager.generate(n_series=2)
    assert lazy.losses == eager.losses
