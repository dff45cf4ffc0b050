"""The states of training windows (latent, level and spread), to which the prior is fitted."""

import numpy as np

from darts_timevae.data.panel import Panel, evenly
from darts_timevae.models.windows.codes import encode
from darts_timevae.models.windows.growth import Growth
from darts_timevae.models.windows.model import WindowModel
from darts_timevae.models.windows.prior import Prior

_VALUES, _WINDOWS = 20_000_000, (500, 16_000)  # That the prior is fitted to
_PHASE_WEIGHT = 0.7  # Of the date in clustering, where the level has 1


def fit_prior(
    model: WindowModel,
    panel: Panel,
    adjusted: np.ndarray,
    ends: np.ndarray,
    labels: np.ndarray,
    strata: np.ndarray,
    private: bool,
    rng: np.random.Generator,
) -> tuple[Prior, Growth | None, np.ndarray]:
    """Also return how states grow with age, and the `Units.knee` that their levels have."""
    most = int(np.clip(_VALUES // (model.window * model.width), *_WINDOWS))
    picks = np.sort(rng.choice(len(ends), min(len(ends), most), replace=False))
    # Every label needs a window, or it could not be asked for.
    firsts = np.unique(labels[panel.owner[ends]], return_index=True)[1]
    picked = ends[np.union1d(picks, firsts)]
    later = picked[evenly(len(picked), most // 4)] + model.hop
    later = later[np.isin(later, ends)]
    later = later[panel.owner[later] == panel.owner[later - model.hop]]

    codes = encode(model, panel, adjusted, np.append(picked, later), rng)
    z, level, spread = codes.z, codes.level, codes.spread
    knee = np.array([_knee(*pair) for pair in zip(level.T, spread.T, strict=True)])
    states = np.hstack([z, np.arcsinh(level / knee), np.log(spread)])
    following = np.full((len(picked), states.shape[1]), np.nan)
    following[np.searchsorted(picked, later - model.hop)] = states[len(picked) :]
    series = panel.owner[picked]
    calendar = model.calendar
    stamps = panel.stamps[np.maximum(picked - model.window + 1, panel.bounds[series])]
    # Effects of slow seasons are put back by date, so a part must know the dates that suit it.
    angles = [2 * np.pi * calendar.season_index(stamps, s) / s[0] for s in model.effects.seasons]
    phases = [wave(angle) / np.sqrt(len(angles)) for angle in angles for wave in (np.sin, np.cos)]
    prior = Prior.fit(
        states[: len(picked)],
        following,
        series=series,
        labels=labels[series],
        strata=strata[series],
        starts=calendar.position(stamps),
        latent=model.latent,
        phases=_PHASE_WEIGHT * np.reshape(phases, (-1, len(picked))).T,
        independent=min((panel.lengths / model.window).clip(1).sum(), len(picked)),
        private=private,
        rng=rng,
    )
    ages = (picked + 1 - model.window / 2 - panel.bounds[series]) / panel.lengths[series] - 0.5
    long = panel.lengths[series] > model.window
    return prior, Growth.fit(states[: len(picked), model.latent :], ages * long, series), knee


def _knee(level: np.ndarray, spread: np.ndarray) -> float:
    """Where levels turn from a linear to a log scale, chosen to make them most nearly normal."""
    level, spread = level[:: len(level) // 2000 + 1], spread[:: len(level) // 2000 + 1]
    low = np.quantile(spread, 0.05)
    knees = np.geomspace(low, 100 * max(np.abs(level).max(), low), 12)[:, None]
    deviation = np.arcsinh(level / knees).std(1) + 1e-300
    return float(knees[np.argmin(np.log(deviation) + np.log(np.hypot(level, knees)).mean(1)), 0])


def size_classes(panel: Panel) -> np.ndarray:
    """Split series at wide gaps in size or level, where a single Gaussian would fill the gap."""
    classes = np.zeros(len(panel), np.int64)
    for column in evenly(panel.values.shape[1], 4):
        center, scale = panel.center[:, column], panel.scale[:, column]
        by_level, by_scale = np.argsort(center), np.argsort(scale)
        reach = np.maximum(scale[by_level][1:], scale[by_level][:-1])
        level_gap = np.diff(center[by_level])
        level_cuts = (level_gap > 3 * reach) & (level_gap > 0.3 * np.ptp(center))
        sizes = np.log(scale[by_scale])
        scale_cuts = (np.diff(sizes) > 1.5) & (np.diff(sizes) > 0.2 * np.ptp(sizes))
        for order, cuts in ((by_level, level_cuts), (by_scale, scale_cuts)):
            split = classes * 8
            split[order] += np.append(0, cuts.cumsum())
            split = np.unique(split, return_inverse=True)[1]
            classes = split if split.max() < 8 else classes
    return classes
