"""What the branches leave over: surprises that foretell later ones, as in an irregular cycle."""

import torch
from torch import Tensor

_MOST_LAGS = 12  # A short series cannot pin down more.
_FADED = 200  # Steps after which the echo is taken to be over
_LOUDEST = 3  # Standard units, so that one outlier cannot pass for a pattern
_CHANCE = 1.6  # The evidence per lag that white noise gives, with a margin


def echo(innovations: Tensor, n: int) -> Tensor:
    """The expected next `n` of (series, point) `innovations`, by a ridge autoregression.

    Its prior is as wide as their autocorrelations exceed chance, so white ones have no echo.
    """
    count, length = innovations.shape
    lags = min(_MOST_LAGS, length // 4)
    if lags < 1:
        return innovations.new_zeros(count, n)
    white = innovations.clamp(-_LOUDEST, _LOUDEST)
    white = white - white.mean(1, keepdim=True)
    products = torch.fft.irfft(torch.fft.rfft(white, 2 * length).abs() ** 2)[:, : lags + 1]
    correlations = products / (products[:, :1] + 1e-12)
    excess = (length * correlations[:, 1:].square().mean(1) - _CHANCE).clamp(min=1e-9)
    # Yule-Walker equations, whose solution is always stable.
    steps = torch.arange(lags)
    gram = correlations[:, (steps[:, None] - steps).abs()] + torch.eye(lags) / excess[:, None, None]
    weights = torch.linalg.solve(gram, correlations[:, 1:]).flip(1)
    path = torch.cat([white[:, -lags:], white.new_zeros(count, n)], 1)
    for step in range(min(n, _FADED)):
        path[:, lags + step] = (path[:, step : step + lags] * weights).sum(1)
    return path[:, lags:]
