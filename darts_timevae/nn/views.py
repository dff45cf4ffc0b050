"""What the series-level encoder reads: views of a series that do not depend on its units.

Only observed points are passed, each with its time, so a gap is a long step and needs no filling.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

STEP_VIEWS, SERIES_VIEWS, SEASON_VIEWS, HARMONIC_VIEWS = 11, 22, 14, 4
_TINY = 1e-6


class Views(NamedTuple):
    steps: Tensor  # (series, point, STEP_VIEWS)
    series: Tensor  # (series, SERIES_VIEWS)
    seasons: list[Tensor]  # (series, SEASON_VIEWS) each
    harmonics: list[Tensor]  # (series, harmonic, HARMONIC_VIEWS) each
    surprise: Tensor  # (series, point, 2): the size of a spike and of a jump there, in `unit`
    center: Tensor  # (series, 1): the median. This and the next two are float64.
    unit: Tensor  # The size of an ordinary step
    room: Tensor  # From the median down to where swings would vanish. Infinite if values are < 0.


class _Season(NamedTuple):
    period: float
    wiggle: Tensor  # The values less their moving average over one cycle
    level: Tensor
    profile: Tensor  # The mean wiggle at each point's place in the cycle, as far as it repeats
    others: Tensor  # The same mean from the other cycles alone
    means: Tensor  # (series, place in the cycle)
    before: Tensor  # The position of the point one cycle earlier
    paired: Tensor  # Whether that point was observed


def view(values: Tensor, times: Tensor, periods: list[float]) -> Views:
    """Describe (series, point) float64 `values`, which must vary, at ascending integer `times`."""
    count, n = values.shape
    center = values.median(1, keepdim=True).values
    distance = (values - center).abs()
    spread = distance.kthvalue(math.ceil(0.8 * n), 1, keepdim=True).values
    spread = torch.where(spread > 1e-9 * distance.amax(1, True), spread, _mean(distance))
    lowest = values.amin(1, keepdim=True)
    origin = (lowest - 0.1 * torch.maximum(center, spread)).clamp(max=0)
    room = torch.where(lowest >= 0, center - origin, torch.inf)
    raw = ((values - center) / spread).float()
    x = 4 * (raw / 4).asinh()  # One wild value must not drown the others.

    times = times.expand(count, n)
    elapsed = (times - times[:, :1]).float()
    time = _centred(elapsed) / (elapsed[:, -1:] + 1)
    plain, seasons = x, []
    for period in periods:
        seasons.append(_season(plain, times, period))
        plain = plain - seasons[-1].profile
    step = functional.pad(_centred(plain.diff()), (1, 0))
    unit = _mean(step.abs().minimum(4 * _mean(step.abs()))).clamp(min=1e-3)
    slope = _mean(plain * time) / _mean(time**2)
    rest = _centred(plain) - slope * time
    spike, jump = _spikes_and_jumps(plain + (raw - x))
    cycle_step = _cycle_step(x, seasons[0]) if seasons else step
    unexplained = seasons[-1].wiggle - seasons[-1].others if seasons else step
    age = (times[:, -1:] - times).float()
    steps = [
        _centred(plain) / _rms(_centred(plain)),
        (cycle_step / (_mean(cycle_step.abs()) + _TINY)).asinh(),
        *((each / unit).asinh() for each in (step, rest, x - plain, spike, jump, unexplained)),
        (-age / 3).exp(),
        2 * time,
        functional.pad(times.diff().float().log(), (1, 0)),
    ]

    change = (plain.diff() / unit).asinh()
    late, relative = slice(-max(n // 4, 2), None), (spread / room).float()
    series = [
        *(_memory(step, lag) for lag in (1, 2, 3)),
        *(_memory(rest, lag) for lag in (1, 2, 6)),
        _memory(_centred(step.abs()), 1),
        (_rms(rest) / unit + 0.05).log(),
        (_rms(x - plain) / unit + 0.05).log(),
        (3 * slope / unit / n).asinh(),
        _mean(change),
        _mean(change[:, late]),
        (_rms(step[:, late]) / _rms(step) + 0.05).log(),
        2 * (_rms(step) / unit + 0.05).log(),
        _mean((spike / _rms(spike)) ** 3).asinh(),
        2 * _mean(_centred(x) / _rms(x) * (step.abs() / unit).clamp(max=5)),
        # Both fade to 0 far above zero, where a series behaves as one that can be negative.
        (relative / 0.03).asinh() / 2,
        (relative * unit / 0.01).asinh() / 2,
        2 * _mean((values.diff() == 0).float()),
        torch.full((count, 1), math.log(n / 50)),
        ((elapsed[:, -1:] + 1) / n).log().clamp(max=2),
        torch.full((count, 1), float(min(len(periods), 2))),
    ]
    return Views(
        torch.stack(steps, 2),
        torch.cat(series, 1),
        [_describe(one, rank, x, rest, time, unit) for rank, one in enumerate(seasons)],
        [_harmonics(one, unit) for one in seasons],
        torch.stack([spike, jump], 2).abs() / unit[..., None],
        center,
        spread * unit,
        room,
    )


def _season(x: Tensor, times: Tensor, period: float) -> _Season:
    places, n = round(period), x.shape[1]
    place = (times.double() * (places / period)).round().long() % places
    start = (torch.arange(n) - places // 2).clamp(0, n - places)
    total = functional.pad(x.cumsum(1), (1, 0))
    level = (total[:, start + places] - total[:, start]) / places
    # The average cannot be centred near the ends, so it goes on along the mean slope there.
    slope = (level[:, -1:] - level[:, :1]) / max(n - places, places)
    level = level + slope * (torch.arange(n) - start - (places - 1) / 2)
    wiggle = x - level
    sums = x.new_zeros(len(x), places).scatter_add(1, place, wiggle)
    seen = x.new_zeros(len(x), places).scatter_add(1, place, torch.ones_like(x))
    others = (sums.gather(1, place) - wiggle) / (seen.gather(1, place) - 1).clamp(min=1)
    trust = (_mean(others * wiggle) / (_mean(others**2) + _TINY**2)).clamp(0, 1)
    means = sums / seen.clamp(min=1)
    before = torch.searchsorted(times.contiguous(), times - places)
    paired = times.gather(1, before) == times - places
    profile = trust * torch.where(seen > 1, means, 0).gather(1, place)
    return _Season(period, wiggle, level, profile, others, means, before, paired)


def _describe(
    season: _Season, rank: int, x: Tensor, rest: Tensor, time: Tensor, unit: Tensor
) -> Tensor:
    def repeats(values: Tensor) -> Tensor:
        return _agreement(values * season.paired, values.gather(1, season.before) * season.paired)

    wiggle, others, (count, n) = season.wiggle, season.others, x.shape
    change, miss = _cycle_step(x, season), wiggle - others
    last = slice(-season.means.shape[1], None)
    views = [
        torch.full((count, 1), math.log(season.period / 12)),
        torch.full((count, 1), math.log(n / season.period / 4)),
        torch.full((count, 1), float(min(rank, 1))),
        _agreement(wiggle, others),
        _agreement(wiggle.diff(), others.diff()),
        _agreement(wiggle[:, last], others[:, last]),
        (_rms(season.means) / unit + 0.05).log(),
        (_rms(season.means.diff()) / _rms(season.means) + 0.05).log(),
        repeats(functional.pad(_centred(x.diff()), (1, 0))),
        repeats(change),
        repeats(rest),
        _memory(change, 1),
        _agreement(miss, others * _centred(season.level)),
        _agreement(miss, others * time),
    ]
    return torch.cat(views, 1)


def _harmonics(season: _Season, unit: Tensor) -> Tensor:
    """How far each harmonic of the mean profile stands above the noise and above the others."""
    places, n = season.means.shape[1], season.wiggle.shape[1]
    size = torch.fft.rfft(season.means)[:, 1:].abs() / places
    order = torch.arange(1, size.shape[1] + 1).expand_as(size)
    views = [(size * n**0.5 / unit).asinh(), (size / _rms(size)).asinh(), order.log() - 1]
    return torch.stack([*views, 4 * order / places - 1], 2)


def _spikes_and_jumps(x: Tensor) -> tuple[Tensor, Tensor]:
    """Each point's distance from the median around it, and the median from it on less before it."""
    n = x.shape[1]
    around = torch.arange(n)[:, None] + torch.arange(-3, 4)
    mirrored = (n - 1 - (n - 1 - around.abs()).abs()).clamp(0, n - 1)
    padded = x[:, torch.arange(-3, n + 2).clamp(0, n - 1)]
    first, second, third = padded[:, :-2], padded[:, 1:-1], padded[:, 2:]
    of_three = third.clamp(first.minimum(second), first.maximum(second))
    return x - x[:, mirrored].median(2).values, of_three[:, 3:] - of_three[:, :-3]


def _cycle_step(x: Tensor, season: _Season) -> Tensor:
    change = (x - x.gather(1, season.before)) * season.paired
    return (change - _mean(change) / (_mean(season.paired.float()) + _TINY)) * season.paired


def _mean(x: Tensor) -> Tensor:
    return x.mean(1, keepdim=True)


def _centred(x: Tensor) -> Tensor:
    return x - _mean(x)


def _rms(x: Tensor) -> Tensor:
    return _mean(x * x).sqrt() + 1e-4  # Far above rounding, which would pass for a pattern.


def _agreement(a: Tensor, b: Tensor) -> Tensor:
    return 2 * _mean(a * b) / (_rms(a) * _rms(b))


def _memory(x: Tensor, lag: int) -> Tensor:
    return 2 * (x[:, lag:] * x[:, :-lag]).sum(1, keepdim=True) / (x.shape[1] * _rms(x) ** 2)
