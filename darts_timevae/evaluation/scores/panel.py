"""Do whole series grow, differ in size, follow the calendar and move together as real ones do?

Each score measures traits of every series, and compares their means between the two sides.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from darts_timevae.data.calendar import Calendar, Season
from darts_timevae.data.panel import group_mean
from darts_timevae.evaluation.inputs import Side
from darts_timevae.evaluation.samples import Comparison
from darts_timevae.evaluation.verdicts import DEVIATIONS, SMALLEST_LIMIT, Score, worst_gap
from darts_timevae.evaluation.windows import filled, standardised

_MIN_SERIES = 5  # Fewer do not show how far series differ by chance.
_MIN_CYCLES = 2  # One cycle cannot be told from a trend.
_SMALLEST_SIZE = 0.01  # Of the median size, so that series of zeros have a logarithm.
_NO_DATES = "it needs TimeSeries of one frequency on both sides, and no sliding windows"


class _Trait(NamedTuple):
    """(series, entry, component) of each side, and the chance gap that more series leave as is."""

    real: np.ndarray
    synthetic: np.ndarray
    luck: np.ndarray | float = 0.0


def growth(pair: Comparison) -> Score:
    """Compare the change from the first third of a series to the last, over its size."""
    cycle = max((round(period) for period in _cycles(pair).values()), default=1)

    def change(series: np.ndarray) -> np.ndarray:
        # Whole cycles, or a season would pass for growth.
        part = max(series.shape[1] // 3 // cycle, 1) * cycle
        sizes = np.abs(series).mean(axis=1)
        return (series[:, -part:] - series[:, :part]).mean(axis=1) / np.where(sizes > 0, sizes, 1)

    return _centre_and_spread(pair, change)


def size(pair: Comparison) -> Score:
    """Compare the logarithm of each series' mean distance from the lowest real value."""
    typical = np.median([np.abs(np.nan_to_num(one)).mean(0) for one in pair.series.real.values], 0)
    least = _SMALLEST_SIZE * np.where(typical > 0, typical, 1)
    return _centre_and_spread(pair, lambda series: np.log(np.abs(series).mean(axis=1) + least))


def season(pair: Comparison) -> Score:
    """Compare the mean profile of each daily, weekly or yearly cycle, and how well it repeats."""
    if (calendar := _calendar(pair)) is None:
        return Score(obstacle=_NO_DATES)
    if not (cycles := _cycles(pair)):
        return Score(obstacle="it needs dates that show a daily, weekly or yearly cycle twice")
    traits, lengths = [], np.array(_lengths(pair))
    for cycle, period in cycles.items():
        sides = pair.series.real, pair.series.synthetic
        profiles, strengths = zip(*(_seasonal(s, calendar, cycle) for s in sides), strict=True)
        # What does not repeat may be shocks that all series share, which only more cycles average.
        unrepeated = np.clip(1 - strengths[0].sum(axis=(0, 1)) / max(len(strengths[0]), 1), 0, 1)
        traits.append(
            _Trait(profiles[0], profiles[1], luck=np.sqrt(unrepeated * (period / lengths).sum()))
        )
        # Series that peak in different months cancel out in the mean profile, but not in this.
        traits.append(_Trait(strengths[0], strengths[1], luck=lengths.min() ** -0.5))
    return _compare(pair, traits)


def _seasonal(side: Side, calendar: Calendar, cycle: Season) -> tuple[np.ndarray, np.ndarray]:
    """Return each series' profile in units of its swings, and their correlation a cycle apart."""
    lag, profiles, strengths = round(calendar.period(cycle)), [], []
    for values, stamps in _dated(side, _MIN_CYCLES * lag):
        # Near the ends, the nearest mean over a whole cycle stands for the trend.
        centres = np.arange(len(values)).clip(lag // 2, len(values) - 1 - (lag - 1) // 2)
        swings = standardised((values - uniform_filter1d(values, lag, axis=0)[centres])[None])[0]
        profiles.append(group_mean(swings, calendar.season_index(stamps, cycle), cycle[0])[0])
        strengths.append((swings[lag:] * swings[:-lag]).mean(axis=0))
    return np.array(profiles), np.reshape(strengths, (-1, 1, side.values[0].shape[1]))


def comovement(pair: Comparison) -> Score:
    """Compare the mean correlation between the steps that two series take on the same dates."""
    if obstacle := _too_short(pair) or (_NO_DATES if _calendar(pair) is None else ""):
        return Score(obstacle=obstacle)
    sides = [_with_the_others(side) for side in (pair.series.real, pair.series.synthetic)]
    if min(map(len, sides)) < _MIN_SERIES:
        return Score(obstacle=f"it needs {_MIN_SERIES} series with dates in common on each side")
    # Shared shocks are one draw for the whole panel, so more series do not average their luck out.
    return _compare(pair, [_Trait(sides[0], sides[1], luck=min(_lengths(pair)) ** -0.5)])


def _with_the_others(side: Side) -> np.ndarray:
    """Return (series, 1, component) mean correlations with the other series of the side."""
    if len(dated := _dated(side, 2)) < _MIN_SERIES:
        return np.empty(0)
    steps = np.concatenate([standardised(np.diff(values, axis=0)[None])[0] for values, _ in dated])
    owners = np.repeat(np.arange(len(dated)), [len(values) - 1 for values, _ in dated])
    unique, dates = np.unique(np.concatenate([t[1:] for _, t in dated]), return_inverse=True)
    means, counts = (each[dates] for each in group_mean(steps, dates, len(unique)))
    others = (means * counts - steps) / np.where(counts > 1, counts - 1, np.nan)
    correlations, seen = group_mean(steps * others, owners, len(dated))
    correlations = correlations[seen.all(axis=1), None]
    # Each series counts on both ends of its pairs, which doubles its sway on the mean.
    return 2 * correlations - correlations.sum(axis=0) / max(len(correlations), 1)


def _centre_and_spread(pair: Comparison, trait: Callable[[np.ndarray], np.ndarray]) -> Score:
    """Compare a trait of stretches as long as the shorter side's median series."""
    if obstacle := _too_short(pair):
        return Score(obstacle=obstacle)
    length, rng, sides = min(_lengths(pair)), pair.rng(), []
    for side in (pair.series.real, pair.series.synthetic):
        long = _filled(side, length).values()
        starts = rng.integers([len(values) - length + 1 for values in long])
        stretches = [values[i : i + length] for values, i in zip(long, starts, strict=True)]
        sides.append(trait(np.reshape(stretches, (-1, length, side.values[0].shape[1])))[:, None])
    spreads = [np.abs(side - np.median(side, axis=0)) if len(side) else side for side in sides]
    return _compare(pair, [_Trait(*sides), _Trait(*spreads)])


def _compare(pair: Comparison, traits: list[_Trait]) -> Score:
    """Grade the gaps between the two sides' means of each trait."""
    gaps, chance, limits = [], [], []
    for real, synthetic, luck in traits:
        counts = len(real), len(synthetic)
        if min(counts) == 0 or max(counts) < _MIN_SERIES:
            return Score(obstacle=f"it needs at least {_MIN_SERIES} series on one side")
        gaps.append(np.square(real.mean(axis=0) - synthetic.mean(axis=0)).mean(axis=0))
        # The wider side sets the scatter, since the other may be one series or all alike.
        variances = [s.var(axis=0, ddof=1).mean(axis=0) for s in (real, synthetic) if len(s) > 1]
        chance.append(np.max(variances, axis=0) * (1 / counts[0] + 1 / counts[1]))
        limits.append(np.maximum(DEVIATIONS * np.sqrt(chance[-1]), luck).clip(SMALLEST_LIMIT))
    return worst_gap(np.sqrt(gaps), np.sqrt(chance), np.array(limits), pair.series.components)


def _lengths(pair: Comparison) -> list[int]:
    sides = pair.series.real, pair.series.synthetic
    return [int(np.median([len(values) for values in side.values])) for side in sides]


def _too_short(pair: Comparison) -> str:
    real, synthetic = _lengths(pair)
    if 2 * synthetic >= real:
        return ""
    return f"synthetic series have {synthetic:,} steps and real ones {real:,}. Generate whole ones"


def _calendar(pair: Comparison) -> Calendar | None:
    if not (real := pair.series.real.series) or not pair.series.synthetic.series:
        return None
    return Calendar(real[0].freq, real[0].start_time(), real[0].end_time())


def _cycles(pair: Comparison) -> dict[Season, float]:
    """The calendar's cycles that most series of both sides can show, with their periods."""
    calendar, length = _calendar(pair), min(_lengths(pair))
    periods = {one: calendar.period(one) for one in calendar.natural_seasons()} if calendar else {}
    return {one: period for one, period in periods.items() if _MIN_CYCLES * round(period) <= length}


def _filled(side: Side, length: int) -> dict[int, np.ndarray]:
    """By position, the series of at least `length` steps that have every component."""
    series = enumerate(filled(side.values))
    return {i: x.astype(float) for i, x in series if len(x) >= length and not np.isnan(x).any()}


def _dated(side: Side, length: int) -> list[tuple[np.ndarray, np.ndarray]]:
    series = side.series or []
    return [(x, series[i].time_index.to_numpy()) for i, x in _filled(side, length).items()]
