"""From the parts of a series to the `Decomposition` that users get."""

import numpy as np
from darts import TimeSeries

from darts_timevae.data.panel import group_mean
from darts_timevae.data.seasons import period
from darts_timevae.models.decomposition import Decomposition
from darts_timevae.models.series.model import Explained, SeriesModel


def decomposition_of(
    model: SeriesModel, source: TimeSeries, one: Explained, degree: int
) -> Decomposition:
    """Name the parts of `source`, and dress them as it is. `degree` is that of its polynomial."""
    parts, signal = one.parts, one.parts.signal
    seasons = {name: signal * x.share + x.amount for name, x in one.known.seasons.items()}
    for names, part in zip(model.branches.values(), parts.seasons, strict=True):
        # Weekdays and hours of the week share a branch, and the coarser takes its means.
        *coarser, finest = sorted(names)
        for season in coarser:
            place = model.calendar.season_index(one.panel.stamps, season)
            means = group_mean(part, place, season[0])[0][place]
            seasons[season], part = seasons.get(season, 0) + means, part - means
        if finest in model.seasons or part.any():
            seasons[finest] = seasons.get(finest, 0) + part
    # Covariates, holidays and closed steps are left. Those that recur with a season join it.
    fitted = one.known.restore(signal)
    rest = fitted - parts.trend - parts.residual - sum(seasons.values())
    for season in sorted(seasons, key=period) if one.known.closed.any() else []:
        place = model.calendar.season_index(one.panel.stamps, season)
        always = (group_mean(1.0 * one.known.closed, place, season[0])[0] == 1)[place]
        seasons[season], rest = seasons[season] + rest * always, rest * ~always
    level = np.broadcast_to(parts.trend.mean(0), signal.shape)

    def dress(part: np.ndarray) -> TimeSeries:
        return model.schema.like(source, part)

    return Decomposition(
        series=source,
        level=dress(level),
        trend=dress(parts.trend - level),
        seasons={season: dress(seasons[season]) for season in sorted(seasons, key=period)},
        residual=dress(parts.residual if model.schema.future else parts.residual + rest),
        covariates=dress(rest) if model.schema.future else None,
        noise=dress(one.values - fitted),
        _calendar=model.calendar,
        _degree=degree,
    )
