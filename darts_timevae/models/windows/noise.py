"""Running the noise model along whole series, around their decoded mean.

A step costs nearly the same for one row as for a thousand. So a few long series are cut into
stretches, and all are drawn at once, each as if it began a series. Every later stretch is then
drawn again, with the same random numbers, from where the one before it ended. Noise soon forgets
how it began, so the new path runs into the old one, and the rest of that is kept.
"""

import numpy as np
import torch
from torch import Tensor

from darts_timevae.models.windows.core import Core
from darts_timevae.models.windows.stepping import Given, Stepper, Trail

ROWS_AT_ONCE = 4096
_NEAR = 0.1  # Paths meet where changing over alters no step by more than this share...
_NEAR_FOR = 3  # ...so many times in a row.


@torch.inference_mode()
def add_noise(
    core: Core,
    mean: np.ndarray,
    level: np.ndarray,
    spread: np.ndarray,
    season: np.ndarray,
    limited: bool,
    rng: np.random.Generator,
) -> None:
    """Replace the (series, time, component) `mean` by noisy values, in place.

    `level` and `spread` broadcast against it, and all are in the original units. If `limited`,
    values keep close to the training range.
    """
    if core.texture is None:
        return
    count, length, _ = mean.shape
    free, device = core.rules.free, core.device
    stretch = _stretch(count, length, core.window)
    lanes = -(-length // stretch)

    def fold(values: np.ndarray, items: np.ndarray) -> Tensor:
        """Lay (series, time, item) out as (step, item, row), with a row for each stretch."""
        if lanes > 1:
            values = np.pad(values, ((0, 0), (0, -length % stretch), (0, 0)), "edge")
            values = values.reshape(count * lanes, stretch, values.shape[2])
        return torch.from_numpy(values.transpose(1, 2, 0).take(items, axis=1)).to(device)

    means, levels, spreads = (fold(values, free) for values in (mean, level, spread))
    seasons = fold(season, np.arange(season.shape[2]))
    generator = torch.Generator(device).manual_seed(int(rng.integers(2**63)))
    uniform, normal = torch.empty(2, *means.shape, device=device)
    for t in range(stretch):
        uniform[t].uniform_(generator=generator)
        normal[t].normal_(generator=generator)
    given = Given(
        means, levels.expand_as(means), spreads.expand_as(means), seasons, uniform, normal
    )
    stepper, path = Stepper(core, length, limited), means.clone() if lanes > 1 else means
    stepper.confine(means)
    trail = Trail.blank(means[0])
    for t in range(stretch):
        trail = stepper.advance(trail, Given(*(each[t] for each in given)), t)
        path[t] = trail.values[0]
    if lanes > 1:
        _connect(stepper, given, path, trail, lanes)
    values = path.cpu().numpy().reshape(stretch, len(free), count, lanes).transpose(3, 0, 1, 2)
    mean.transpose(1, 2, 0)[:, free] = values.reshape(-1, len(free), count)[:length]


def _stretch(count: int, length: int, window: int) -> int:
    """The steps in a stretch. Drawing twice pays only if there are several."""
    stretch = max(3 * window, 64, -(-count * length // (ROWS_AT_ONCE // 4)))
    return stretch if length >= 4 * stretch else length


def _connect(stepper: Stepper, given: Given, path: Tensor, ends: Trail, lanes: int) -> None:
    """Redraw stretches of `path` until each continues the one before it."""
    later = torch.arange(path.shape[2], device=path.device) % lanes > 0
    stale, forgets = later.clone(), True
    while stale.any():
        # The noise of many tied components may never forget. Then only drawing in order helps.
        first = stale.view(-1, lanes).cumsum(1).flatten() == 1
        rows = (stale if forgets else stale & first).nonzero()[:, 0]
        some = path[..., rows]
        trail, met = _redraw(
            stepper,
            Given(*(each[..., rows] for each in given)),
            some,
            Trail(*(each[..., rows - 1] for each in ends)),
        )
        path[..., rows], stale[rows] = some, False
        for end, new in zip(ends, trail, strict=True):
            end[..., rows[~met]] = new[..., ~met]
        moved = torch.zeros_like(stale).index_fill_(0, rows[~met], True)
        stale |= moved.roll(1) & later
        forgets &= bool(met.float().mean() > 0.1)


def _redraw(stepper: Stepper, given: Given, path: Tensor, trail: Trail) -> tuple[Trail, Tensor]:
    """Overwrite each row of `path` from `trail` on, until they meet. Also return where they did."""
    reach = _NEAR * path.diff(dim=0, append=path[-1:]).abs()
    near = torch.zeros(path.shape[2], dtype=torch.int64, device=path.device)
    met = near.bool()
    for t, old in enumerate(path):
        trail = stepper.advance(trail, Given(*(each[t] for each in given)), len(path) + t)
        near = (near + 1) * ((trail.values[0] - old).abs() <= reach[t]).all(0)
        old.copy_(old.where(met, trail.values[0]))
        # Until its horizon, the old path was still drawn as the beginning of a series.
        if t >= stepper.horizon:
            met |= near >= _NEAR_FOR
            if met.all():
                break
    return trail, met
