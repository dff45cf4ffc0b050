"""The decoder's branches as Gaussian processes.

Each is given by its variogram: half the variance of its change over a lag. Unlike a covariance,
that exists for walks and trends too, and it leaves the level free.
"""

import math

import torch
from torch import Tensor

from darts_timevae.nn.series import Character, SeasonCharacter

RESPONSE_LENGTH = 128
# Movement is residual, and not trend, if it fades within half a cycle, or within these steps.
_QUICK_STEPS = (4, 24)
_LAGS_AT_ONCE = 2**15


def movement(character: Character, lags: Tensor) -> Tensor:
    """The (series, lag) variogram of trend and residual together."""
    memory = character.slope_memory
    turning = (lags * (1 - memory**2) - 2 * memory * _faded(memory, lags)) / (1 - memory) ** 2
    growing = character.drift * lags**2 + character.slope * turning + character.walk * lags
    return growing / 2 + character.residual * _faded(character.residual_memory, lags)


def residual(character: Character, lags: Tensor) -> Tensor:
    """The variogram of the quick part of `movement`. What remains is a smooth trend."""
    return torch.stack([size * _faded(memory, lags) for size, memory in _quick(character)]).sum(0)


def season(character: SeasonCharacter, lags: Tensor) -> Tensor:
    """The variogram of a profile that repeats, and slowly becomes another."""
    period, weights, fading = character
    speed = 2 * math.pi / period * torch.arange(1, weights.shape[2] + 1, dtype=lags.dtype)
    waves = [weights @ torch.outer(speed, some).cos() for some in lags.split(_LAGS_AT_ONCE)]
    lasting, passing = (fading * (lags / period)).unbind(1)
    # The passing profile changes smoothly (Matérn 3/2), as the weather changes a day's shape.
    left = torch.stack([_decay(lasting), _decay(2 * passing) * (1 - 2 * passing)], 1)
    covariance = (torch.cat(waves, 2) * left).sum(1)
    return covariance[:, :1] - covariance


def chance_response(character: Character) -> Tensor:
    """How residual and noise together answer one unit of surprise, over the steps from it on."""
    size = 4 * RESPONSE_LENGTH
    cosine = torch.linspace(0, math.pi, size // 2 + 1, dtype=torch.float64).cos()
    spectrum = character.noise
    for variance, memory in _quick(character):
        spectrum = spectrum + variance * (1 - memory**2) / (1 + memory**2 - 2 * memory * cosine)
    # Kolmogorov's factorisation: the causal half of the cepstrum gives the causal filter.
    cepstrum = torch.fft.irfft(spectrum.log())[:, : size // 2]
    cepstrum[:, 0] /= 2
    return torch.fft.irfft(torch.fft.rfft(cepstrum, size).exp())[:, :RESPONSE_LENGTH]


def _quick(character: Character) -> list[tuple[Tensor, Tensor]]:
    """The variance and memory of two autoregressions.

    A random walk, or a slow autoregression, is exactly the sum of a quick one and a smooth process.
    """
    cycle = min((one.period for one in character.seasons), default=0)
    quick = math.exp(-1 / min(max(cycle / 2, _QUICK_STEPS[0]), _QUICK_STEPS[1]))
    slow = character.residual_memory
    memory = slow.clamp(max=quick)
    share = (1 - slow**2) / slow * memory / (1 - memory**2)
    of_walk = character.walk * quick / (1 - quick**2)
    return [(character.residual * share, memory), (of_walk, torch.full_like(slow, quick))]


def _faded(memory: Tensor, lags: Tensor) -> Tensor:
    return 1 - _decay(memory.log() * lags)


def _decay(exponent: Tensor) -> Tensor:
    return exponent.clamp(min=-40).exp()  # Subnormal numbers would slow every product.
