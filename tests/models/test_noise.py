"""The noise of new series: what sampling draws is what training scored, at any length."""

import copy

import numpy as np
import pytest
import torch
from scipy import signal

from darts_timevae import TimeVAE
from darts_timevae.models.windows import noise
from darts_timevae.models.windows.stepping import Given, Stepper, Trail
from darts_timevae.nn.texture import DRAW, PARTS


@pytest.fixture(scope="module")
def sticky(dated):
    """A slow drift that stands still on half of the days, and rainfall in tenths."""
    rng = np.random.default_rng(0)
    drift = signal.lfilter([1], [1, -0.9], rng.normal(size=1500))
    held = drift[np.maximum.accumulate(np.arange(1500) * (rng.random(1500) < 0.5))]
    rain = (rng.exponential(3, 1500) * (rng.random(1500) < 0.4)).round(1)
    series = dated(np.column_stack([held, rain]))
    return series.values(), TimeVAE(12, seasons=None, max_steps=200, random_state=0).fit(series)


def test_long_series_keep_repeats_zeros_and_step_sizes_where_stretches_meet(sticky):
    real, model = sticky
    stretch = noise._stretch(20, 3201, 12)
    assert stretch < 100
    made = model.generate(n_series=20, length=3201, as_array=True)
    assert (made[..., 1] == 0).mean() == pytest.approx((real[:, 1] == 0).mean(), abs=0.05)
    steps = np.abs(np.diff(made[..., 0])).reshape(-1, stretch)
    assert (steps == 0).mean() == pytest.approx(0.5, abs=0.1)
    np.testing.assert_allclose((steps == 0).mean(0), (steps == 0).mean(), atol=0.07)
    np.testing.assert_allclose(steps.mean(0), steps.mean(), rtol=0.25)


@pytest.mark.parametrize("near", [noise._NEAR, -1.0], ids=["paths meet", "they never do"])
def test_stretches_give_the_path_of_drawing_in_order(sticky, near, monkeypatch):
    found, connect = [], noise._connect

    def unfold(values, lanes):
        return values.unflatten(2, (-1, lanes)).permute(3, 0, 1, 2).flatten(0, 1)

    def spy(stepper, given, path, ends, lanes):
        apart = unfold(path, lanes).clone()
        connect(stepper, given, path, ends, lanes)
        whole = Given(*(unfold(each, lanes) for each in given))
        trail, ordered = Trail.blank(whole.mean[0]), []
        for t, step in enumerate(zip(*whole, strict=True)):
            trail = stepper.advance(trail, Given(*step), t)
            ordered.append(trail.values[0])
        for each in (apart, unfold(path, lanes)):
            found.append(float(((each - torch.stack(ordered)).abs() > 0.1).float().mean()))

    monkeypatch.setattr(noise, "_NEAR", near)
    monkeypatch.setattr(noise, "_connect", spy)
    sticky[1].generate(n_series=8, length=400, random_state=0)
    before, after = found
    assert before > 0.02
    assert after < (0.001 if near < 0 else before / 5)


@pytest.mark.parametrize("cause", ["a mean below the range", "an unstable network"])
def test_a_long_series_does_not_run_away_from_its_mean(sticky, cause):
    core, spread = copy.deepcopy(sticky[1])._core, 0.1
    lowest = core.rules.range[0, 0]
    mean = np.zeros((4, 600, 2))
    if cause == "a mean below the range":
        mean[:, 100:200, 0] = lowest - 30 * spread
    else:  # Each part then multiplies the last error.
        core.texture.own_bias.data[0, DRAW + 2 * PARTS : DRAW + 3 * PARTS] = 5
    values, no_seasons = mean.copy(), np.zeros((4, 600, 0), np.int64)
    spreads, rng = np.full(mean.shape, spread), np.random.default_rng(0)
    noise.add_noise(core, values, mean, spreads, no_seasons, True, rng)
    assert np.abs(values - mean.clip(lowest))[..., 0].max() < 15 * spread


def test_a_strong_promotion_widens_the_noise_of_sparse_sales(dated):
    rng = np.random.default_rng(0)
    plan = (rng.random(2000) < 0.15) * 1.0
    level = (1 + 0.6 * np.sin(np.arange(2000) / 40)) * (1 + 7 * plan)
    sales = (rng.random(2000) < 0.85) * rng.gamma(4, 1, 2000) * level
    model = TimeVAE(7, seasons=None, max_steps=300, random_state=0)
    model.fit(dated(sales), future_covariates=dated(plan))
    made = model.generate(n_series=20, future_covariates=dated(plan), as_array=True)[:, plan > 0]
    assert made.std() == pytest.approx(sales[plan > 0].std(), rel=0.08)


def test_a_step_is_drawn_from_the_distribution_that_training_scores(sticky, monkeypatch):
    """Over its own draws, the gradient of a log-likelihood has a mean of zero."""
    core, rows, seen = sticky[1]._core, 40_000, []
    texture, prepare = core.texture, core.texture.prepare
    monkeypatch.setattr(texture, "prepare", lambda past: seen.append(past) or prepare(past))
    generator, one = torch.Generator().manual_seed(0), torch.ones(2, rows, dtype=torch.float64)
    with torch.no_grad():
        stepper = Stepper(core, 12, limited=False)
        # Bounds and grids are imposed on top of that distribution.
        stepper.limits = [each._replace(lower=-np.inf, step=0) for each in stepper.limits]
        trail, season = Trail.blank(one), torch.zeros(0, rows, dtype=torch.int64)
        for t in range(4):
            random = [draw(2, rows, generator=generator) for draw in (torch.rand, torch.randn)]
            trail = stepper.advance(trail, Given(one, one, one, season, *random), t)
    value, last = trail.values[:2]
    atom = value == stepper.atom
    exact = torch.stack([atom, (value == last) & ~atom, torch.zeros_like(atom)], dim=1).float()

    def score(values):
        loss = texture.loss(seen[3], values.float(), exact).mean()
        return torch.autograd.grad(loss, texture.own_bias)[0].abs().max()

    assert score(value - 1) < 0.02 < score(value - 0.8)
