"""The TimeVAE network: a convolutional encoder, and a decoder that sums named parts."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from darts_timevae.nn.layers import Dense, Double, Halve, SeasonMap, TrendMap, through

_HIDDEN = 64


class Posterior(NamedTuple):
    mean: Tensor
    log_variance: Tensor

    def draw(self, noise: Tensor) -> Tensor:
        return self.mean.addcmul(noise, (self.log_variance / 2).exp())

    def kl(self) -> Tensor:
        """The divergence of the posteriors from a standard normal, summed over the batch."""
        return (self.mean.square() + self.log_variance.expm1() - self.log_variance).sum() / 2


class Decoded(NamedTuple):
    """Each part broadcasts to (batch, time, component)."""

    trend: Tensor  # With the level, which is its term of degree 0.
    seasons: list[Tensor]
    residual: Tensor
    log_scale: Tensor  # Of the noise around the sum.

    def total(self) -> Tensor:
        return sum(self.seasons, self.trend + self.residual)


class Coefficients(nn.Module):
    """Reads (batch, count, component) coefficients from the latent (paper, section 3.4).

    The head is linear: the published code's ReLU leaves the level of one component constant.
    """

    def __init__(self, inputs: int, count: int, width: int) -> None:
        super().__init__()
        self.head, self.shape = Dense(inputs, count * width, gain=0.3), (-1, count, width)

    def forward(self, features: Tensor) -> Tensor:
        return self.head(features).view(self.shape)


class BaseDecoder(nn.Module):
    """The decoder of Base TimeVAE (paper, section 3.3), and the residual branch of the other."""

    def __init__(
        self, latent: int, length: int, width: int, channels: Sequence[int], dense_head: bool
    ) -> None:
        super().__init__()
        self.length, self.dense_head = length, dense_head
        coarse = -(-length // 2 ** len(channels))
        # The published code narrows to one ReLU channel per component, which starves a single one.
        sizes = [*reversed(channels), max(width, 8) if dense_head else channels[0]]
        layers: list[nn.Module] = [
            Dense(latent, coarse * sizes[0]),
            nn.Unflatten(1, (coarse, sizes[0])),
            *([nn.ReLU()] if dense_head else []),
        ]
        for inputs, outputs in pairwise(sizes):
            layers += [Double(inputs, outputs), nn.ReLU()]
        self.body = nn.Sequential(*layers)
        steps = length if dense_head else 1
        self.head = Dense(steps * sizes[-1], steps * width)

    def forward(self, z: Tensor, bfloat16: bool) -> Tensor:
        hidden = through(self.body, z, bfloat16)[:, : self.length]
        if self.dense_head:
            return self.head(hidden.flatten(1)).view(len(z), self.length, -1)
        return self.head(hidden)


class VAE(nn.Module):
    """Base TimeVAE if `trend_degree` is None and there are no seasons, else Interpretable.

    `published` drops our additions: summaries for the encoder, a learned noise scale, and a
    residual that cannot express what the other branches can. With `bfloat16`, `encode` and `decode`
    run their large hidden layers in bfloat16. Values, parts and their sums never are.
    """

    def __init__(
        self,
        *,
        length: int,
        width: int,
        latent: int,
        channels: Sequence[int],
        trend_degree: int | None,
        seasons: Sequence[tuple[int, int]],
        residual: bool,
        published: bool,
    ) -> None:
        super().__init__()
        self.length, self.published = length, published
        self.counts = [count for count, _ in seasons]
        self.repeats = [length >= 2 * count * duration for count, duration in seasons]
        terms = (trend_degree or 0) + 1
        self.polynomials = TrendMap(length, terms - 1, width)

        layers: list[nn.Module] = []
        for inputs, outputs in pairwise([width + (not published), *channels]):
            layers += [Halve(inputs, outputs), nn.ReLU()]
        self.convolutions = nn.Sequential(*layers, nn.Flatten())
        features = -(-length // 2 ** len(channels)) * channels[-1]
        self.mixer = None
        if not published:
            self.mixer = Dense(features + width * (terms + sum(self.counts) + 1), 2 * _HIDDEN)
        self.posterior = Dense(features if published else 2 * _HIDDEN, 2 * latent)

        heads = not published or trend_degree is not None or bool(seasons)
        self.trunk = nn.Sequential(Dense(latent, _HIDDEN), nn.SiLU()) if heads else None
        inputs = latent + _HIDDEN
        self.trend = None if trend_degree is None else Coefficients(inputs, terms, width)
        self.seasons = nn.ModuleList(Coefficients(inputs, count, width) for count in self.counts)
        self.noise = None if published else Coefficients(inputs, 1, width)
        self.residual = (
            BaseDecoder(latent, length, width, channels, published) if residual else None
        )

    def season_maps(self, index: Tensor) -> list[SeasonMap]:
        """Prepare (batch, time, seasonality) season indices for `encode` and `decode`."""
        return [SeasonMap(index[..., k], count) for k, count in enumerate(self.counts)]

    def encode(
        self, values: Tensor, observed: Tensor, seasons: list[SeasonMap], bfloat16: bool = False
    ) -> Posterior:
        """`values` are 0 wherever the float mask `observed` is."""
        if self.mixer is None:
            return Posterior(*self.posterior(self.convolutions(values)).chunk(2, dim=1))
        # Convolutions alone blur the seasons, so they get the least-squares parts as a hint.
        summaries = [self.polynomials.fit(values)]
        left = values - self.polynomials.to_steps(summaries[0])
        for season in seasons:
            summaries.append(season.mean(left, observed))
            left -= season.to_steps(summaries[-1])
        summaries.append((left.mul_(observed).square_().mean(1, keepdim=True) + 1e-4).log() / 4)
        marked = torch.cat([values, 1 - observed.mean(2, keepdim=True)], dim=2)
        hidden = [
            through(self.convolutions, marked, bfloat16),
            torch.cat(summaries, dim=1).flatten(1),
        ]
        mixed = through(self.mixer, torch.cat(hidden, dim=1), bfloat16)
        mean, log_variance = self.posterior(nn.functional.silu(mixed)).chunk(2, dim=1)
        return Posterior(mean, (log_variance - 3).clamp(-12, 4))

    def decode(self, z: Tensor, seasons: list[SeasonMap], bfloat16: bool = False) -> Decoded:
        features = z if self.trunk is None else torch.cat([z, self.trunk(z)], dim=1)
        zero = z.new_zeros(len(z), self.length, 1)
        trend = zero if self.trend is None else self.polynomials.to_steps(self.trend(features))
        profiles = [head(features) for head in self.seasons]
        parts = [
            season.to_steps(profile - profile.mean(1, keepdim=True))
            for season, profile in zip(seasons, profiles, strict=True)
        ]
        residual = zero if self.residual is None else self.residual(z, bfloat16)
        if self.noise is None:
            return Decoded(trend, parts, residual, zero)
        if self.residual is not None:
            # Left free, the residual would swallow the trend and the seasons.
            for season, repeats in zip(seasons, self.repeats, strict=True):
                if repeats:
                    profile = season.mean(residual, zero + 1)
                    residual = residual - season.to_steps(profile - profile.mean(1, keepdim=True))
            if self.trend is not None:
                residual = residual + self.polynomials.to_steps(-self.polynomials.fit(residual))
        return Decoded(trend, parts, residual, (self.noise(features) / 2 - 0.5).clamp(-3, 1))


def reconstruction_loss(
    mean: Tensor, log_scale: Tensor, values: Tensor, observed: Tensor
) -> Tensor:
    """The Gaussian negative log-likelihood of a batch, up to a constant."""
    squares = (nn.functional.mse_loss(mean, values, reduction="none") * observed).sum(1, True)
    return (squares * (-2 * log_scale).exp() / 2 + observed.sum(1, True) * log_scale).sum()


def published_loss(error: Tensor) -> Tensor:
    """The official code's loss: squared errors, plus those of the mean over components."""
    return error.square().sum() + error.mean(dim=2).square().sum()
