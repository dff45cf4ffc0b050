"""New series have the texture of measured data: its repeats, zeros, ties, readings and outages."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal

from darts_timevae import TimeVAE
from darts_timevae.data.outages import Outages
from darts_timevae.data.schema import Schema
from darts_timevae.models.noise.passes import passes

STEPS = 3000


def drift(seed, memory=0.9, steps=STEPS):
    return signal.lfilter([1], [1, -memory], np.random.default_rng(seed).normal(size=steps))


def runs(flags):
    """The lengths of the runs of True along the last axis."""
    edges = np.diff(np.pad(np.atleast_2d(flags) * 1, ((0, 0), (1, 1))).ravel())
    return np.flatnonzero(edges < 0) - np.flatnonzero(edges > 0)


@pytest.fixture(scope="module")
def station(dated, tmp_path_factory):
    """One column for each kind of texture. The model has been saved and loaded."""
    rng, t = np.random.default_rng(0), np.arange(STEPS)
    scale = np.sort(rng.uniform(-9, 9, 40))
    out = (t % 200 >= 150) & (t % 200 < 180)
    table = pd.DataFrame(
        {
            "held": drift(1)[np.maximum.accumulate(t * (rng.random(STEPS) < 0.5))],
            "rain": (rng.exponential(3, STEPS) * (rng.random(STEPS) < 0.4)).round(1),
            "close": drift(2),
            "open": np.roll(drift(2), 1) + 0.05 * rng.normal(size=STEPS),
            "uneven": scale[np.abs(drift(3)[:, None] - scale).argmin(1)],
            "coarse": np.interp(t, t[::6], drift(4, steps=STEPS // 6)),
            "gas": np.where(out, -200, 50 + drift(5)),
            "smoke": np.where(out, -200, 20 + drift(6)),
            "stuck": drift(7)[np.maximum.accumulate(t * (t % 500 >= 40))],
        }
    )
    path = tmp_path_factory.mktemp("station") / "model"
    series = dated(table.to_numpy(), freq="h", components=list(table))
    TimeVAE(12, seasons=None, max_steps=400, random_state=0).fit(series).save(path)
    return table, TimeVAE.load(path)


@pytest.fixture(scope="module", params=[(3000, 12), (20, 2201)], ids=["windows", "long"])
def made(station, request):
    table, model = station
    count, length = request.param
    values = model.generate(n_series=count, length=length, as_array=True, random_state=0)
    return dict(zip(table, np.moveaxis(values, 2, 0), strict=True))


@pytest.mark.parametrize("length", [1, 2, 3, 7, 24, 100])
def test_each_step_is_drawn_once_and_between_steps_that_are_known(length):
    known = []
    for depth, current in enumerate(passes(length)):
        assert not depth or np.isin(current.around, known).all()
        if depth > 1:
            assert ((current.around[1] < current.steps) & (current.steps < current.around[2])).all()
        known += current.steps.tolist()
    assert sorted(known) == list(range(length))


def test_repeats_and_step_sizes_are_the_same_at_every_place_in_a_window(station, made):
    real, steps = np.abs(np.diff(station[0]["held"])), np.abs(np.diff(made["held"])).reshape(-1, 11)
    assert (steps == 0).mean() == pytest.approx(0.5, abs=0.06)
    np.testing.assert_allclose((steps == 0).mean(0), 0.5, atol=0.13)
    np.testing.assert_allclose(steps.mean(0), real.mean(), rtol=0.45)


def test_zeros_and_amounts_keep_their_shares(station, made):
    real = station[0]["rain"]
    assert (made["rain"] == 0).mean() == pytest.approx((real == 0).mean(), abs=0.04)
    assert made["rain"].mean() == pytest.approx(real.mean(), rel=0.15)


def test_a_component_follows_the_last_step_of_another(made):
    steps = np.diff(made["open"])[:, 1:].ravel(), np.diff(made["close"])[:, :-1].ravel()
    assert np.corrcoef(*steps)[0, 1] > 0.8


def test_values_are_readings_that_the_instrument_can_show(station, made):
    assert np.isin(made["uneven"], station[0]["uneven"]).mean() > 0.95


def test_an_interpolated_component_bends_only_where_it_was_measured(station):
    for series in station[1].generate(n_series=5, length=50, random_state=0):
        bends = np.abs(np.diff(series["coarse"].values()[:, 0], 2)) > 1e-9
        assert bends.tolist() == (series.time_index.hour[1:-1] % 6 == 0).tolist()


def test_sensors_fail_together_for_as_long_as_they_did_and_are_otherwise_unharmed(made):
    out = made["gas"] == -200
    assert (out == (made["smoke"] == -200)).all()
    assert out.mean() == pytest.approx(0.15, abs=0.02)
    assert runs(out).max() == min(30, out.shape[1])
    assert made["gas"][~out].mean() == pytest.approx(50, abs=0.5)
    assert made["gas"][~out].std() == pytest.approx(drift(5).std(), rel=0.2)


def test_a_sensor_is_stuck_as_often_and_as_long_as_it_was(made):
    repeats = np.diff(made["stuck"]) == 0
    assert repeats.mean() == pytest.approx(0.08, abs=0.02)
    assert runs(repeats).max() <= 41


@pytest.mark.parametrize("kind", ["calm", "saturated", "night", "counts"])
def test_natural_runs_are_no_outages(dated, kind):
    values = {
        "calm": (drift(0, 0.999) / 3).round() + 100,
        "saturated": drift(0, 0.99).clip(max=4),
        "night": (np.sin(np.arange(STEPS) / 10) * (9 + drift(0))).clip(0),
        "counts": np.random.default_rng(0).poisson(0.05, STEPS) + 1.0,
    }[kind]
    panel = Schema.fit(dated(values), None, None)[1]
    assert Outages.fit(panel, np.array([np.nan]), np.arange(STEPS), 1) is None


def test_a_strong_promotion_widens_the_noise_of_sparse_sales(dated):
    rng = np.random.default_rng(0)
    plan = (rng.random(2000) < 0.15) * 1.0
    level = (1 + 0.6 * np.sin(np.arange(2000) / 40)) * (1 + 7 * plan)
    sales = (rng.random(2000) < 0.85) * rng.gamma(4, 1, 2000) * level
    model = TimeVAE(7, seasons=None, max_steps=300, random_state=0)
    model.fit(dated(sales), future_covariates=dated(plan))
    made = model.generate(n_series=20, future_covariates=dated(plan), as_array=True)[:, plan > 0]
    assert made.std() == pytest.approx(sales[plan > 0].std(), rel=0.08)
