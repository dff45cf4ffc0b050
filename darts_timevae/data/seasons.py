"""Finding the seasons of a panel, a window that suits them, and their profiles."""

import numpy as np
from scipy import fft, stats

from darts_timevae.data.calendar import Calendar, Season
from darts_timevae.data.panel import Panel, evenly, group_mean

_LONGEST_SEARCHED = 1500
_DEFAULT_WINDOW = 24
_LONGEST_WINDOW = 168


def period(season: Season) -> int:
    return season[0] * season[1]


def find_seasons(panel: Panel, calendar: Calendar) -> list[Season]:
    """Test the cycles that the frequency suggests, then search for up to two others."""
    columns = evenly(panel.values.shape[1], 32)
    budget = 200_000 // len(columns)
    tail = max(budget, 20_000)
    typical = min(int(np.median(panel.lengths)), tail)
    sample = panel.select(evenly(len(panel), max(budget // typical, 1)), tail)
    sample = sample.with_values(sample.values[:, columns])
    left = np.where(sample.flat[sample.owner], np.nan, sample.standardised())
    whole, found = left, list[Season]()

    def accept(season: Season, level: float, share: float) -> bool:
        nonlocal left
        index = calendar.season_index(sample.stamps, season)
        wiggle = left - sample.smooth(left, period(season))
        # Shares are of all movement, or the crumbs of a strong season would pass for another.
        movement = np.nansum((whole - sample.smooth(whole, period(season))) ** 2, axis=0)
        if not _is_seasonal(sample, wiggle, movement, index, season[0], level, share):
            return False
        left = left - sample.season_means(wiggle, index, season[0])[0][sample.owner, index]
        found.append(season)
        return True

    def accept_period(steps: int) -> bool:
        known = [period(season) for season in found]
        nested = not any(steps % each for each in known)
        # A second cycle is rarer than a chance pattern in what the first leaves over.
        cycles, share = (2.5, 0.05) if not known else (4, 0.05) if nested else (8, 0.2)
        enough = sample.lengths.max() >= cycles * steps
        return steps not in known and enough and accept((steps, 1), 1e-6, share)

    for rank, season in enumerate(calendar.natural_seasons()):
        # The shortest natural cycle gets the benefit of the doubt: missing it costs more.
        accept(season, *((0.01, 0.0) if rank == 0 else (1e-4, 0.01)))
    for _ in range(2 - bool(found)):
        if not any(map(accept_period, _likely_periods(sample, left))):
            break
    return sorted(found, key=period)


def pick_window(lengths: np.ndarray, seasons: list[Season]) -> int:
    """Three or more cycles of the shortest season, as far as the series are long enough."""
    typical = int(np.median(lengths))
    cycle = min(map(period, seasons), default=1)
    wanted = cycle * max(3, -(-_DEFAULT_WINDOW // cycle))
    if wanted > _LONGEST_WINDOW:
        # Cycles that do not fit are followed on the calendar, outside the window.
        wanted = cycle * (_LONGEST_WINDOW // cycle) if 2 * cycle <= _LONGEST_WINDOW else 48
    return max(min(wanted, typical), 2)


def shrink_profile(means: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Centre (..., season, component) means, and damp the harmonics that noise would explain.

    `variance` is that of one mean, and broadcasts against `means`.
    """
    count = means.shape[-2]
    spectrum = fft.rfft(means, axis=-2)
    power = np.abs(spectrum) ** 2 / count
    keep = 1 - variance / np.maximum(power, np.finfo(float).tiny ** 0.5)
    spectrum[..., 0, :] = 0
    return fft.irfft(spectrum * keep.clip(0), count, axis=-2)


def season_profiles(panel: Panel, values: np.ndarray, index: np.ndarray, count: int) -> np.ndarray:
    """Return the shrunk (series, season, component) profile of detrended `values`."""
    means, seen = panel.season_means(values, index, count)
    squares, total = group_mean((values - means[panel.owner, index]) ** 2, panel.owner, len(panel))
    free = total - (seen > 0).sum(axis=1)
    variance = np.where(free > 0, squares * count / np.maximum(free, 1), np.inf)
    return shrink_profile(means, 1.5 * variance[:, None])


def _whiten(panel: Panel, values: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """Take out the first-order memory of `noise`, which would pass for a season in a test."""
    before = panel.lagged(noise, 1)
    memory = np.nansum(noise * before, 0) / np.maximum(np.nansum(before**2, 0), 1e-12)
    # Estimates of a long memory fall short, and what they leave has the look of a slow season.
    return values - np.where(memory > 0.8, 1, memory.clip(0)) * panel.lagged(values, 1)


def _is_seasonal(
    panel: Panel,
    wiggle: np.ndarray,
    movement: np.ndarray,
    index: np.ndarray,
    count: int,
    level: float,
    share: float,
) -> bool:
    """Test whether season means differ, within series or pooled over them."""
    begins, means, seen = panel.run_means(wiggle, index)
    bounds = np.append(0, begins.cumsum())[panel.bounds]
    runs = Panel(means, index[begins], bounds)
    profile, cycles = runs.season_means(runs.values, runs.stamps, count)
    noise = runs.values - np.where(cycles > 1, profile, 0)[runs.owner, runs.stamps]
    white = _whiten(runs, runs.values, noise)
    limit = 3 * np.sqrt(group_mean(white**2, runs.owner, len(runs))[0])[runs.owner]
    white = white.clip(-limit, limit)  # The F test fails on a few huge values.
    weight = np.nansum(seen * means**2, 0) / np.maximum(movement, 1e-12)
    pooled = Panel(white, runs.stamps, np.array([0, len(white)]))
    for groups in (runs, pooled):
        between, df_between, within, df_within = _variance_table(groups, white, count)
        usable = (df_within >= 0.75 * df_between) & (df_between > 0) & (between > 1e-12)
        if not usable.any():
            continue
        ratio = between * df_within / np.maximum(within * df_between, 1e-12 * between + 1e-300)
        p = stats.f.sf(ratio[usable], df_between[usable], df_within[usable]).clip(1e-12)
        together = stats.chi2.sf(-2 * np.log(p).sum(), 2 * len(p))
        between, df_between, within, df_within = _variance_table(groups, runs.values, count)
        excess = between - df_between * within / np.maximum(df_within, 1)
        explained = np.where(usable, excess, 0).sum(0) / np.maximum(
            (between + within).sum(0), 1e-12
        )
        if min(together, p.min() * len(p)) < level and (explained * weight).max() >= share:
            return True
    return False


def _variance_table(panel: Panel, values: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
    """Sums of squares and degrees of freedom, between and within the seasons in `stamps`."""
    values = values - group_mean(values, panel.owner, len(panel))[0][panel.owner]
    means, seen = panel.season_means(values, panel.stamps, count)
    squares, total = group_mean(values**2, panel.owner, len(panel))
    between, filled = (seen * means**2).sum(1), (seen > 0).sum(1)
    return between, filled - 1, (squares * total - between).clip(0), total - filled


def _likely_periods(panel: Panel, values: np.ndarray) -> list[int]:
    """The periods whose multiples carry the most autocorrelation, against what chance gives.

    The first is that of the values, which shows smooth cycles. The second is that of their
    changes, which shows cycles on top of a random walk.
    """
    size = int(panel.lengths.max())
    longest = min(int(size / 2.5), _LONGEST_SEARCHED)
    if longest < 2:
        return []
    wiggle = values - panel.smooth(values, longest)
    periods, best = np.arange(2, longest + 1), []
    for view in np.nan_to_num([wiggle, _whiten(panel, wiggle, wiggle)]):
        covariance = np.zeros(size)
        for series in evenly(len(panel), 64):
            one = view[panel.rows(series)]
            one = (one - one.mean(0)) / (one.std(0) + 1e-12)
            power = (np.abs(fft.rfft(one, 2 * len(one), axis=0)) ** 2).sum(1)
            covariance[: len(one)] += fft.irfft(power)[: len(one)]
        if covariance[0] > 1e-6:
            comb = np.array([covariance[m::m].sum() for m in periods]) / covariance[0]
            best.append(int(periods[np.argmax(comb * periods**0.6)]))
    return list(dict.fromkeys(best))
