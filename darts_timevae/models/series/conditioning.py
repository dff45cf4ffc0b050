"""Conditioning on what is observed: the one routine behind parts, gaps, forecasts and twins.

Given the character, every branch is Gaussian. So the branches' coefficients are integrated out
exactly, and the level and the scale with them. A new branch is one more term of the variogram.
"""

from typing import NamedTuple

import torch
from scipy.fft import next_fast_len
from torch import Tensor
from torch.nn import functional

from darts_timevae.models.series import branches
from darts_timevae.models.series.box_cox import BoxCox
from darts_timevae.nn.series import SeriesVAE
from darts_timevae.nn.views import view

_DRAWN_AT_ONCE = 256
_CALIBRATED_STEPS = 32  # Pretraining looks 24 steps ahead, so errors are not widened far past that.


class Means(NamedTuple):
    """The (series, step) posterior mean of each branch, on the Box-Cox scale."""

    trend: Tensor  # With the level and its shifts
    seasons: list[Tensor]
    residual: Tensor


class Posterior:
    """What the model believes about some series, each observed at the same number of points.

    Parameters
    ----------
    values
        (series, point), in float64. Each series must vary.
    times
        Their ascending steps from 0 on: (series, point), or one row for all.
    span
        Every step that will be asked about is below this.
    periods
        The lengths of the seasons, in steps. Those that the points cannot show are left out.
    generator
        Draws the latent, as training does. Without it, the latent's mean is used.
    """

    def __init__(
        self,
        network: SeriesVAE,
        values: Tensor,
        times: Tensor,
        span: int,
        periods: list[float],
        generator: torch.Generator | None = None,
    ) -> None:
        self.periods = [period for period in periods if period + 2 <= values.shape[1]]
        views = view(values, times, self.periods)
        self.character = character = network(views, self.periods, generator)
        self.box_cox = BoxCox.of(values, views.center, views.unit, views.room, character.power)
        self.y, self._log_slope = self.box_cox.apply(values)
        self.times, self._lags = times, torch.arange(span + 1, dtype=torch.float64)
        self._movement = branches.movement(character, self._lags)
        self._seasons = [branches.season(one, self._lags) for one in character.seasons]
        self._variogram = sum(self._seasons, self._movement)
        self._noise = character.noise + character.outliers

        # The steps between points do not depend on the level.
        self._covariance = self._covariance_of_steps()
        self._root = torch.linalg.cholesky(self._covariance.detach())
        self._steps = self.y.diff() - character.growth * times.diff()
        self._pull = self._solve(self._steps[..., None])[..., 0]
        self.scale = ((self._steps * self._pull).mean(1, keepdim=True) + 1e-12).sqrt()
        self._weights = -functional.pad(self._pull, (1, 1)).diff()

    def negative_elbo(self) -> Tensor:
        """For each series, up to a constant that depends on its values alone."""
        # This has the value and the gradient of the log determinant, at a third of the cost.
        trace = (torch.cholesky_inverse(self._root) * self._covariance).sum((1, 2))
        volume = self._root.diagonal(0, 1, 2).log().sum(1) + (trace - trace.detach()) / 2
        misfit = volume + (self.scale.log() - self._log_slope[:, 1:]).sum(1)
        return misfit + self.character.divergence

    def signal(self) -> Tensor:
        """The observed points without noise and outliers, on the Box-Cox scale."""
        return self.y - self._noise * self._weights

    def outliers(self) -> Tensor:
        """What belongs to each observed point alone beyond ordinary noise, on that scale."""
        return self.character.outliers * self._weights

    def innovations(self) -> Tensor:
        """The surprise at each point but the first, given those before it, in standard units."""
        white = torch.linalg.solve_triangular(self._root, self._steps[..., None], upper=False)
        return white[..., 0] / self.scale

    def means(self) -> Means:
        """The branches at every step of the span."""
        span, times = len(self._lags) - 1, self.times.expand_as(self.y)
        size, steps = next_fast_len(2 * span, real=True), torch.arange(span)[None]
        weights = torch.fft.rfft(
            self.y.new_zeros(len(times), size).scatter(1, times, self._weights)
        )
        lags = torch.arange(size).minimum(size - torch.arange(size)).clamp(max=span)
        variograms = [self._movement, branches.residual(self.character, self._lags), *self._seasons]
        movement, residual, *seasons = (
            torch.fft.irfft(-torch.fft.rfft(one[:, lags]) * weights, size)[:, :span]
            for one in variograms
        )
        shifted = self._accumulated(self.character.shifts[:, 1:] * self._pull, steps)
        trend = movement - residual + shifted + self.character.growth * steps
        total = sum(seasons, trend + residual).gather(1, times)
        return Means(trend + (self.signal() - total).mean(1, keepdim=True), seasons, residual)

    def quantiles(self, wanted: Tensor, scores: Tensor) -> Tensor:
        """(score, series, step) values at unobserved steps, for standard normal `scores`."""
        mean, cross, to_last = self._ahead(wanted)
        variance = 2 * to_last - (cross * self._solve(cross)).sum(1)
        return self._values(wanted, mean, variance.clamp(min=1e-9).sqrt(), scores[:, None, None])

    def median(self, wanted: Tensor) -> Tensor:
        """(series, step) values at unobserved steps."""
        return torch.cat(
            [self.box_cox.invert(self._ahead(one)[0]) for one in wanted.split(_DRAWN_AT_ONCE, 1)], 1
        )

    def draw(self, wanted: Tensor, white: Tensor) -> Tensor:
        """Joint paths at unobserved steps, from (path, series, step) standard normal `white`.

        Many steps are drawn in pieces, each given the observed points and the piece before it.
        """
        paths, last = [], white.new_zeros(len(self.y), 0, len(white))
        for start in range(0, wanted.shape[1], _DRAWN_AT_ONCE):
            known, stop = last.shape[1], start + _DRAWN_AT_ONCE
            steps = wanted[:, start - known : stop]
            mean, cross, to_last = self._ahead(steps)
            covariance = to_last[:, None] + to_last[..., None] - self._between(steps, steps)
            covariance -= cross.mT @ self._solve(cross) + self.character.noise[..., None]
            # Far from the data, rounding could otherwise exceed the noise.
            covariance.diagonal(0, 1, 2).add_(self.character.noise + 1e-12 * to_last)
            root = torch.linalg.cholesky(covariance)
            used = torch.linalg.solve_triangular(root[:, :known, :known], last, upper=False)
            last = root[:, known:] @ torch.cat([used, white[..., start:stop].permute(1, 2, 0)], 1)
            deviation = root[:, known:].norm(dim=2)
            scores = last.permute(2, 0, 1) / deviation
            paths.append(self._values(steps[:, known:], mean[:, known:], deviation, scores))
        return torch.cat(paths, 2)

    def _covariance_of_steps(self) -> Tensor:
        n, noise = self.y.shape[1], self._noise
        if bool((self.times.diff() == 1).all()):
            row = torch.cat([self._variogram[:, 1:n].flip(1), self._variogram[:, :n]], 1).diff(n=2)
            covariance = row.unfold(1, n - 1, 1).flip(1)
        else:
            covariance = -self._at_lags(self.times, self.times).diff(dim=1).diff(dim=2)
        covariance.diagonal(0, 1, 2).add_(
            noise[:, 1:] + noise[:, :-1] + self.character.shifts[:, 1:]
        )
        for side in (-1, 1):
            covariance.diagonal(side, 1, 2).sub_(noise[:, 1:-1])
        return covariance

    def _solve(self, right: Tensor) -> Tensor:
        solved = torch.cholesky_solve(right.detach(), self._root)
        if not self._covariance.requires_grad:
            return solved
        # One step of refinement carries the gradient, which then need not pass the factorisation.
        return solved + torch.cholesky_solve(right - self._covariance @ solved, self._root)

    def _ahead(self, wanted: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Of the change from the last point to each wanted step, return three things.

        They are where it leads on average, its (series, observed step, wanted) covariance with
        the observed steps, and half its variance before those are seen.
        """
        last, noise = self.times[:, -1:], self._noise[..., None] / 2
        to_wanted = self._between(self.times, wanted) + noise + self.character.noise[..., None] / 2
        to_last = self._between(self.times, last) + noise + noise[:, -1:]
        to_last = to_last * (self.times != last)[..., None]
        cross = (to_last - to_wanted).diff(dim=1)
        expected = self.y[:, -1:] + self.character.growth * (wanted - last)
        return expected + (self._pull[:, None] @ cross)[:, 0], cross, to_wanted[:, -1]

    def _between(self, rows: Tensor, columns: Tensor) -> Tensor:
        """The variogram between two sets of steps, with level shifts but without noise."""
        first, second = (
            self._accumulated(self.character.shifts[:, 1:], t) for t in (rows, columns)
        )
        return self._at_lags(rows, columns) + (first[..., None] - second[:, None]).abs() / 2

    def _at_lags(self, rows: Tensor, columns: Tensor) -> Tensor:
        lags = (rows[..., None] - columns[:, None]).abs()
        flat = lags.flatten(1).expand(len(self.y), -1)
        return self._variogram.gather(1, flat).view(-1, *lags.shape[1:])

    def _accumulated(self, amounts: Tensor, steps: Tensor) -> Tensor:
        """Sum the `amounts` between observed points up to `steps`, spreading each over its gap."""
        times, steps = self.times.expand_as(self.y), steps.expand(len(self.y), -1)
        gap = torch.searchsorted(times.contiguous(), steps.contiguous()) - 1
        gap = gap.clamp(0, amounts.shape[1] - 1)
        to_come = (times.gather(1, gap + 1) - steps).double() / times.diff().gather(1, gap)
        return amounts.cumsum(1).gather(1, gap) - to_come.clamp(0, 1) * amounts.gather(1, gap)

    def _values(self, wanted: Tensor, mean: Tensor, deviation: Tensor, scores: Tensor) -> Tensor:
        """Turn normal scores into values, with the width, tails and skew that real errors have."""
        inside, ahead, further, tail, skew = self.character.errors.T[..., None]
        beyond = (wanted - self.times[:, -1:]).maximum(self.times[:, :1] - wanted)
        reach = (beyond.clamp(1, _CALIBRATED_STEPS) / 4).log()
        width = torch.where(beyond > 0, ahead + further * reach / 2, inside).clamp(-3, 3)
        shape = width + skew.tanh() * (scores / 2).tanh()
        errors = scores * shape.exp() * (1 + (tail - 2).sigmoid() * scores**2).sqrt()
        return self.box_cox.invert(mean + self.scale * deviation * errors)
