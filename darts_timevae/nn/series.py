"""The series-level VAE. Its latent holds a series' character and none of its values."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from darts_timevae.nn.layers import Dense
from darts_timevae.nn.views import HARMONIC_VIEWS, SEASON_VIEWS, SERIES_VIEWS, STEP_VIEWS, Views

# The centre and width of each trait's prior. Sizes are log standard deviations, in ordinary steps.
# Memories, fading, smoothness and the power are logits.
_TRAITS = {
    "noise": (-0.5, 0.8),
    "walk": (-1.2, 1.2),
    "residual": (-1.1, 1.0),
    "residual_memory": (0.3, 1.0),
    "drift": (-2.4, 1.3),
    "slope": (-3.0, 1.3),
    "slope_memory": (2.0, 0.8),
    "power": (0.0, 2.0),
    "growth": (0.0, 0.15),
}
# Size, smoothness and fading per cycle: of a profile that lasts, and of one that comes and goes.
_SEASON_TRAITS = [(0.0, 1.3), (0.0, 1.0), (-4.2, 1.0), (-1.2, 1.3), (1.0, 1.0), (-0.5, 1.0)]
_WIDTH, _TRUNK, _SEASON_WIDTH, _QUIET = 24, 96, 32, 0.05
_DILATIONS = (2, 4)


class SeasonCharacter(NamedTuple):
    period: float
    weights: Tensor  # (series, 2, harmonic): variances of the lasting and the passing profile
    fading: Tensor  # (series, 2, 1): the rate per cycle, below 0, at which each is forgotten


class Character(NamedTuple):
    """How large and how persistent each branch is. Unless noted, each is (series, 1) float64."""

    noise: Tensor  # Variances: this, the next two, the drift and the slope
    walk: Tensor
    residual: Tensor
    residual_memory: Tensor
    drift: Tensor  # The part of the slope that never changes
    slope: Tensor
    slope_memory: Tensor
    growth: Tensor  # The slope to expect before the values are seen
    power: Tensor  # Of the Box-Cox transform
    seasons: list[SeasonCharacter]
    outliers: Tensor  # (series, point): variance that one point alone has
    shifts: Tensor  # (series, point): variance of a lasting jump since the point before
    errors: Tensor  # (series, 5): how forecast errors depart from the Gaussian ones
    divergence: Tensor  # (series,): the KL divergence, and the price of outliers and shifts


class SeriesVAE(nn.Module):
    """Reads a series of any length, with any number of seasons, and gives its `Character`."""

    def __init__(self) -> None:
        super().__init__()
        traits, seasonal, context = len(_TRAITS), len(_SEASON_TRAITS), SERIES_VIEWS + _SEASON_WIDTH
        self.season_reader = _perceptron(SEASON_VIEWS, _SEASON_WIDTH, _SEASON_WIDTH, 1.0)
        self.first, self.context = Dense(5 * STEP_VIEWS, _WIDTH), Dense(context, _WIDTH)
        self.wider = nn.ModuleList(Dense(3 * _WIDTH, _WIDTH) for _ in _DILATIONS)
        self.trunk = _perceptron(2 * _WIDTH + context, _TRUNK, _TRUNK, 1.0)
        self.posterior = Dense(_TRUNK, 2 * traits, _QUIET)
        self.season_posterior = _perceptron(_TRUNK + _SEASON_WIDTH, 48, 2 * seasonal, _QUIET)
        self.shocks, self.errors = Dense(_WIDTH, 2, _QUIET), Dense(_TRUNK, 5, _QUIET)
        self.decoder = _perceptron(traits, 32, traits, _QUIET)
        self.season_decoder = _perceptron(traits + seasonal, 32, seasonal, _QUIET)
        self.harmonics = _perceptron(HARMONIC_VIEWS + seasonal, 16, 2, _QUIET)

    def forward(
        self, views: Views, periods: list[float], generator: torch.Generator | None = None
    ) -> Character:
        """Decode the posterior mean of the latent or, with a `generator`, a draw from it."""
        read = [functional.silu(self.season_reader(one)) for one in views.seasons]
        none = views.series.new_zeros(len(views.series), _SEASON_WIDTH)
        context = torch.cat([views.series, sum(read, none) / max(len(read), 1)], 1)
        hidden = self.first(_neighbours(views.steps, 2, 1)) + self.context(context)[:, None]
        hidden = functional.silu(hidden)
        for layer, dilation in zip(self.wider, _DILATIONS, strict=True):
            hidden = hidden + functional.silu(layer(_neighbours(hidden, 1, dilation)))
        recent = (torch.arange(hidden.shape[1]) / 6).softmax(0) @ hidden
        summary = functional.silu(self.trunk(torch.cat([hidden.mean(1), recent, context], 1)))

        z, divergence = _latent(self.posterior(summary), generator)
        traits = _around(list(_TRAITS.values()), z) + self.decoder(z)
        of = dict(zip(_TRAITS, traits.double().T[..., None], strict=True))
        seasons = []
        for period, own, harmonics in zip(periods, read, views.harmonics, strict=True):
            z_season, cost = _latent(self.season_posterior(torch.cat([summary, own], 1)), generator)
            seasons.append(self._season(period, z, z_season, harmonics))
            divergence = divergence + cost

        noise, walk, residual = (_variance(of[name]) for name in ("noise", "walk", "residual"))
        shocks = (3 * self.shocks(hidden) - 5).clamp(-20, 8).exp().double()
        shocks = shocks * (1 + views.surprise.double() ** 2 / 4).clamp(max=1e10)
        # A shock is a rare event, whose price stops rising once it is beyond doubt.
        divergence = divergence + 2.5 * shocks.log1p().clamp(max=5).sum((1, 2))
        outliers, shifts = (shocks * (noise + walk + residual)[..., None]).unbind(2)
        memory = 0.2 + 0.78 * of["residual_memory"].sigmoid()
        return Character(
            noise=noise + 1e-3,
            walk=walk,
            residual=residual / (1 - memory**2),
            residual_memory=memory,
            drift=_variance(of["drift"]),
            slope=_variance(of["slope"]),
            slope_memory=0.005 + 0.99 * of["slope_memory"].sigmoid(),
            growth=of["growth"],
            power=0.05 + 0.95 * of["power"].sigmoid(),
            seasons=seasons,
            outliers=outliers,
            shifts=shifts,
            errors=self.errors(summary).double(),
            divergence=divergence,
        )

    def _season(self, period: float, z: Tensor, own: Tensor, views: Tensor) -> SeasonCharacter:
        traits = _around(_SEASON_TRAITS, own) + self.season_decoder(torch.cat([z, own], 1))
        size, smoothness, fading = traits.double().view(-1, 2, 3, 1).unbind(2)
        order = torch.arange(1, views.shape[1] + 1)
        emphasis = self.harmonics(torch.cat([views, own[:, None].expand(-1, len(order), -1)], 2))
        shares = (2 * emphasis.mT - 4 * smoothness.sigmoid() * order.log()).softmax(2)
        return SeasonCharacter(period, _variance(size) * shares, functional.logsigmoid(-fading))


def _perceptron(inputs: int, hidden: int, outputs: int, gain: float) -> nn.Sequential:
    return nn.Sequential(Dense(inputs, hidden), nn.SiLU(), Dense(hidden, outputs, gain))


def _neighbours(x: Tensor, reach: int, dilation: int) -> Tensor:
    """Lay each (series, point, channel) row beside those around it, for a convolution."""
    padded, n = functional.pad(x, (0, 0, reach * dilation, reach * dilation)), x.shape[1]
    return torch.cat([padded[:, k * dilation :][:, :n] for k in range(2 * reach + 1)], 2)


def _latent(posterior: Tensor, generator: torch.Generator | None) -> tuple[Tensor, Tensor]:
    mean, log_sd = posterior.chunk(2, 1)
    log_sd = log_sd.clamp(max=2) - 0.7
    divergence = (mean**2 + (2 * log_sd).exp() - 1 - 2 * log_sd).sum(1) / 2
    if generator is None:
        return mean, divergence
    return mean + log_sd.exp() * torch.randn(mean.shape, generator=generator), divergence


def _around(priors: list[tuple[float, float]], z: Tensor) -> Tensor:
    center, width = torch.tensor(priors).T
    return center + width * z


def _variance(log_sd: Tensor) -> Tensor:
    return (2 * log_sd.clamp(-8, 5)).exp()
