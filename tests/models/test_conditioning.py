"""The conditioning routine agrees with a textbook Gaussian process, and with itself."""

import numpy as np
import pytest
import torch

from darts_timevae import TimeVAE
from darts_timevae.models.series import branches, stretches
from darts_timevae.models.series.conditioning import Posterior
from darts_timevae.models.series.weights import PATH, shipped

SPAN = 48


@pytest.fixture(params=["whole", "gaps"])
def case(request):
    """A posterior, and the covariance of all steps, built densely from the same character."""
    rng, t = np.random.default_rng(0), np.arange(SPAN)
    values = rng.normal(size=SPAN).cumsum() + 3 * (t % 6 == 0) + 12 * (t > 20) + 25 * (t == 9) - 20
    known = t[:40] if request.param == "whole" else t[2:40][rng.random(38) < 0.7]
    posterior = Posterior(
        shipped("default"), torch.tensor(values[None, known]), torch.tensor(known[None]), SPAN, [6]
    )
    of, lag = posterior.character, np.abs(t[:, None] - t)
    slopes = of.drift.item() + of.slope.item() * of.slope_memory.item() ** lag
    shifted = np.interp(t, known, np.append(0, of.shifts[0, 1:].cumsum(0)))
    covariance = (slopes + of.walk.item() * np.eye(SPAN)).cumsum(0).cumsum(1)
    covariance += (
        np.minimum.outer(shifted, shifted) + of.residual.item() * of.residual_memory.item() ** lag
    )
    slow, quick = (-rate.item() * lag / 6 for rate in of.seasons[0].fading[0])
    fadings = np.exp(-slow), (1 + 2 * quick) * np.exp(-2 * quick)
    for weights, fading in zip(of.seasons[0].weights[0], fadings, strict=True):
        waves = np.cos(2 * np.pi * lag[..., None] * np.arange(1, 4) / 6) @ weights.numpy()
        covariance += waves * fading
    noise = np.full(SPAN, of.noise.item())
    noise[known] += of.outliers[0].numpy()
    return posterior, known, covariance + 1e7, np.diag(noise)  # The constant frees the level.


def test_means_and_covariances_are_those_of_the_dense_model(case):
    posterior, known, signal, noise = case
    t, growth = np.arange(SPAN), posterior.character.growth.item()
    gain = np.linalg.solve((signal + noise)[np.ix_(known, known)], signal[known]).T
    mean = growth * t + gain @ (posterior.y[0].numpy() - growth * known)
    trend, (season,), residual = posterior.means()
    np.testing.assert_allclose((trend + season + residual)[0], mean, atol=1e-3)

    wanted = np.setdiff1d(t, known)
    steps = torch.tensor(wanted[None])
    median = posterior.box_cox.invert(torch.tensor(mean[None, wanted]))
    np.testing.assert_allclose(posterior.median(steps), median, atol=1e-2)
    # So close to the median, the tails' calibration only scales each step.
    small = 1e-4 * torch.eye(len(wanted), dtype=torch.float64)[:, None]
    root = (posterior.draw(steps, small) - posterior.median(steps))[:, 0].numpy()
    drawn, exact = root.T @ root, (signal + noise - gain @ signal[known])[np.ix_(wanted, wanted)]
    scale = np.sqrt(np.diag(exact) / np.diag(drawn))
    np.testing.assert_allclose(drawn * np.outer(scale, scale), exact, rtol=1e-2, atol=1e-2)
    marginal = posterior.quantiles(steps, torch.tensor([1e-4]).double())[0] - posterior.median(
        steps
    )
    np.testing.assert_allclose(marginal[0], np.sqrt(np.diag(drawn)), rtol=1e-2)


def test_fresh_chance_has_the_variogram_of_residual_and_noise(case):
    character = case[0].character
    response = branches.chance_response(character)[0].numpy()
    covariance = np.correlate(response, response, "full")[len(response) - 1 :][:10]
    expected = branches.residual(character, torch.arange(10.0).double()) + character.noise
    np.testing.assert_allclose((covariance[0] - covariance)[1:], expected[0, 1:], rtol=1e-4)


@pytest.mark.parametrize("gaps", [False, True])
def test_a_long_series_has_no_seams_and_is_never_factorised_whole(dated, week, gaps, monkeypatch):
    t = np.arange(3000)
    truth = 50 + 5 * np.sin(t / 150) + week[t % 7]
    values = truth + 0.5 * np.random.default_rng(0).normal(size=len(t))
    if gaps:
        values[:20] = values[1000:1030] = values[5::11] = np.nan
    model = TimeVAE(max_steps=1, seasons=[(7, 1)]).fit(dated(values))
    sizes, cholesky = [], torch.linalg.cholesky
    monkeypatch.setattr(torch.linalg, "cholesky", lambda x: sizes.append(x.shape[1]) or cholesky(x))
    errors = (model.denoise(dated(values)).values()[:, 0] - truth)[20:]
    assert np.abs(errors).mean() < 0.2
    assert np.abs(errors).max() < 1.2
    paths = model.impute(dated(values), num_samples=20).all_values()[20:, 0]
    assert np.abs(np.median(paths, axis=1) - truth[20:]).max() < 2.5
    assert max(sizes) <= stretches.WHOLE


def test_a_stuck_stretch_and_a_huge_gap_are_taken_in_stride(dated):
    values = 10 + np.random.default_rng(0).normal(size=6000)
    values[500:1200], values[2000:5500] = 7.0, np.nan
    model = TimeVAE(max_steps=1, seasons=None, random_state=0).fit(dated(values))
    twin = model.generate(dated(values))[0].values()[:, 0]
    np.testing.assert_allclose(twin[700:1000], 7.0, atol=1e-3)
    assert twin[:400].std() == pytest.approx(1, rel=0.25)
    assert np.isfinite(model.impute(dated(values), num_samples=3).all_values()).all()


def test_the_weights_are_one_small_file():
    assert list(PATH.parents[2].rglob("*.safetensors")) == [PATH]
    assert PATH.stat().st_size < 1_000_000
