import numpy as np
import pytest
import torch
from torch.nn import functional

from darts_timevae import TimeVAE
from darts_timevae.models.windows.prior import Prior
from darts_timevae.nn.layers import Double, Halve, TrendMap, initialise
from darts_timevae.nn.vae import VAE
from darts_timevae.nn.windows import Windows
from darts_timevae.training.descent import Descent


def noise(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(0))


def network(**options):
    defaults = {"length": 28, "width": 2, "latent": 4, "channels": [8, 8], "trend_degree": 2}
    vae = VAE(**defaults | {"seasons": [(7, 1)], "residual": True, "published": False} | options)
    initialise(vae, 0)
    return vae


def weekdays(vae, first):
    return vae.season_maps(((first + torch.arange(vae.length)) % 7)[None, :, None])


@pytest.mark.parametrize("length", [1, 2, 7, 24])
def test_matrix_products_equal_the_convolutions_they_stand_for(length):
    x, halve, double = noise(2, length, 3), Halve(3, 5), Double(3, 5)
    initialise(torch.nn.Sequential(halve, double), 0)
    kernel = halve.kernel.weight.view(5, 3, 3).mT
    expected = functional.conv1d(functional.pad(x.mT, (0, 1 + length % 2)), kernel, stride=2)
    torch.testing.assert_close(halve(x), expected.mT)
    before, now = double.even.weight.chunk(2, dim=1)
    kernel = torch.stack([now.T, double.odd.weight.T, before.T], dim=2)
    torch.testing.assert_close(
        double(x), functional.conv_transpose1d(x.mT, kernel, stride=2).mT[:, :-1]
    )


@pytest.mark.parametrize("width", [1, 3, 12])
def test_the_trend_map_fits_polynomials_by_least_squares(width):
    values, trend, time = noise(2, 15, width), TrendMap(15, 2, width), np.arange(15)
    expected = [np.vander(time, 3) @ np.polyfit(time, one, 2) for one in values]
    np.testing.assert_allclose(trend.to_steps(trend.fit(values)), expected, atol=1e-5)
    torch.testing.assert_close(trend.fit(values)[:, 0], values.mean(1))


def test_seasons_follow_the_calendar_and_not_the_window():
    vae, z = network(), noise(1, 4)
    monday, tuesday = (vae.decode(z, weekdays(vae, first)).seasons[0] for first in (0, 1))
    torch.testing.assert_close(monday[:, 1:], tuesday[:, :-1])
    assert monday.std() > 1e-3


def test_the_residual_holds_no_trend_and_no_season():
    vae = network()
    residual = vae.decode(10 * noise(1, 4), weekdays(vae, 0)).residual[0]
    assert (
        np.abs(np.polyfit(np.linspace(-1, 1, 28), residual.detach(), 2)).max()
        < 1e-4 * residual.norm()
    )
    assert residual.view(4, 7, 2).mean(0).std() < 0.2 * residual.std()


def test_short_series_are_padded_and_never_show_their_neighbour():
    values = torch.tensor([[100.0], [200], [1], [torch.nan], [3]])
    windows = Windows(values, torch.zeros(5, 0), torch.tensor([0, 2, 5]), 4, torch.tensor([1e-3]))
    window = windows(torch.tensor([4]))
    assert window.observed.flatten().tolist() == [0, 1, 0, 1]
    assert (window.level.item(), window.spread.item()) == (2, 1)
    assert window.values.flatten().tolist() == [0, -1, 0, 1]


@pytest.mark.parametrize(
    "model",
    [
        TimeVAE(12, seasons=[(4, 1), (3, 2)], trend_degree=2),
        TimeVAE(13, seasons=None, trend_degree=None),
        TimeVAE(12, seasons=[(4, 1)], trend_degree=None, residual=False),
        TimeVAE(12, seasons=None, trend_degree=0, residual=False),
        TimeVAE.paper(),
        TimeVAE.paper(trend_degree=None),
        TimeVAE.paper(seasons=[(4, 1)], trend_degree=2),
    ],
    ids=repr,
)
@pytest.mark.parametrize("columns", ["a", "ab"])
def test_every_parameter_gets_a_gradient(model, columns, wavy, monkeypatch):
    seen, step = {}, Descent.on_before_optimizer_step

    def spy(plan, optimizer):
        for name, weight in plan.named_parameters():
            seen[name] = seen.get(name) or (weight.grad is not None and bool(weight.grad.any()))
        step(plan, optimizer)

    monkeypatch.setattr(Descent, "on_before_optimizer_step", spy)
    model.untrained_model(max_steps=3, random_state=0).fit(wavy(40, columns))
    assert seen
    assert [name for name, moved in seen.items() if not moved] == []


def test_a_chain_of_states_moves_as_real_ones_do_and_keeps_its_distribution():
    rng = np.random.default_rng(0)
    path = np.zeros((4001, 3))
    for t in range(1, 4001):
        path[t] = [0.0, 0.9, 0.5] * path[t - 1] + rng.normal(size=3)
    zeros = np.zeros(4000, np.int64)
    prior = Prior.fit(
        path[:-1], path[1:], series=zeros, labels=zeros, strata=zeros, starts=zeros,
        latent=1, phases=np.zeros((4000, 0)), independent=4000, private=False, rng=rng,
    )  # fmt: skip
    states = prior.sample(400, 40, np.ones(1, bool), rng)[0]
    np.testing.assert_allclose(states[:, -10:].std((0, 1)), path.std(0), rtol=0.1)
    memory = [
        np.corrcoef(states[:, :-1, j].ravel(), states[:, 1:, j].ravel())[0, 1] for j in range(3)
    ]
    np.testing.assert_allclose(memory, [0.0, 0.9, 0.5], atol=0.08)
