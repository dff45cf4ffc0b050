"""The methods of `TimeVAE` that take given series apart and put them together again."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from darts import TimeSeries
from darts.models.filtering.filtering_model import FilteringModel

from darts_timevae.data.checks import Seed, SeriesLike, as_panel, require_integer
from darts_timevae.data.instruments import Instruments
from darts_timevae.data.panel import group_mean
from darts_timevae.data.request import require_output
from darts_timevae.data.seasons import period
from darts_timevae.models.base import GenerativeModel
from darts_timevae.models.decomposition import Decomposition
from darts_timevae.models.latent import Latent
from darts_timevae.models.series.chance import fresh_noise
from darts_timevae.models.series.model import Explained, SeriesModel
from darts_timevae.models.windows.codes import Codes, decode, encode, overlapping_ends
from darts_timevae.models.windows.core import Core
from darts_timevae.training.modes import plain_torch


class Analysis(GenerativeModel, FilteringModel):
    """Each method takes the covariates that `fit` had, and gives one result for one series or a
    list for a sequence. All but `extend` use the whole series, later values included.
    """

    trend_degree: int | None
    _series: SeriesModel
    _instruments: Instruments

    @plain_torch()
    def decompose(
        self,
        series: SeriesLike,
        past_covariates: SeriesLike | None = None,
        future_covariates: SeriesLike | None = None,
    ) -> Any:
        """Split series into level, trend, seasons, residual and noise. See `Decomposition`."""
        explained = self._explain(series, past_covariates, future_covariates)
        return _as_given(series, [self._decomposition(*each) for each in explained])

    @plain_torch()
    def denoise(
        self,
        series: SeriesLike,
        past_covariates: SeriesLike | None = None,
        future_covariates: SeriesLike | None = None,
    ) -> Any:
        """Return the sum of all parts but the noise. Gaps are filled."""
        return self.filter(series, past_covariates, future_covariates)

    @plain_torch()
    def filter(
        self,
        series: SeriesLike,
        past_covariates: SeriesLike | None = None,
        future_covariates: SeriesLike | None = None,
        *,
        num_samples: int = 1,
        random_state: Seed = None,
    ) -> Any:
        """`denoise`, as a Darts `FilteringModel`. Several samples also carry fresh noise."""
        count, rng = self._samples(series, num_samples), self._stream(random_state)
        results = []
        for source, one in self._explain(series, past_covariates, future_covariates):
            model, plain = self._series, one.parts.signal[None]
            if count > 1:
                plain = plain + fresh_noise(one.parts, count, model.cycle, rng)
            values = one.known.restore(plain)
            values = model.rules.obeyed_by(one.values).impose(values, snap=False)
            results.append(self.schema.like(source, np.moveaxis(values, 0, 2)))
        return _as_given(series, results)

    @plain_torch()
    def impute(
        self,
        series: SeriesLike,
        past_covariates: SeriesLike | None = None,
        future_covariates: SeriesLike | None = None,
        *,
        num_samples: int = 1,
        random_state: Seed = None,
    ) -> Any:
        """Fill NaN, and leave observed values as they are.

        One sample is the best guess, which need not be a whole number in counts. Several give a
        stochastic series of plausible values.
        """
        count, rng = self._samples(series, num_samples), self._stream(random_state)
        schema, sources = self.schema, as_panel(series)
        panel = schema.encode(sources, past_covariates, future_covariates)
        filled = zip(sources, self._series.impute(panel, count, rng), strict=True)
        results = [schema.like(source, np.moveaxis(paths, 0, 2)) for source, paths in filled]
        return _as_given(series, results)

    @plain_torch()
    def extend(
        self,
        series: SeriesLike,
        n: int,
        num_samples: int = 100,
        *,
        past_covariates: SeriesLike | None = None,
        future_covariates: SeriesLike | None = None,
        random_state: Seed = None,
    ) -> Any:
        """Return the `n` steps after each series, as a stochastic series of sampled futures.

        Future covariates must cover both the series and those steps. One sample is the median.
        """
        schema, sources = self.schema, as_panel(series)
        n, count = require_integer("n", n, 1), require_integer("num_samples", num_samples, 1)
        require_output(n * count * len(sources) * len(schema.names))
        panel, indexes = schema.encode_ahead(sources, n, past_covariates, future_covariates)
        futures = self._series.forecast(panel, n, count, self._stream(random_state))
        results = [
            schema.like(source, np.moveaxis(paths, 0, 2), {"synthetic": True}, index)
            for source, paths, index in zip(sources, futures, indexes, strict=True)
        ]
        return _as_given(series, results)

    @plain_torch()
    def encode(
        self,
        series: SeriesLike,
        past_covariates: SeriesLike | None = None,
        future_covariates: SeriesLike | None = None,
    ) -> Any:
        """Return the latents of the series' overlapping windows. See `Latent`."""
        core, sources, results = self._windows(), as_panel(series), []
        whole = self._instruments.hide(
            self.schema.encode(sources, past_covariates, future_covariates)
        )
        # A window's level and spread must not depend on its gaps.
        filled = self._series.impute(whole, 1, self._rng)
        for i, (source, (values,)) in enumerate(zip(sources, filled, strict=True)):
            panel = whole.select(np.array([i]))
            effects, ends = core.own_effects(panel), overlapping_ends(panel, core.window)
            codes = encode(core, panel, core.effects.remove(values, effects), ends)
            arrays = codes.z, codes.level, codes.spread
            results.append(Latent(source.time_index[ends], *arrays, source, panel, effects))
        return _as_given(series, results)

    @plain_torch()
    def decode(self, latents: Latent | Sequence[Latent]) -> Any:
        """Return the series that the decoder makes of the result of `encode`, edited or not."""
        if isinstance(latents, Sequence):
            return [self.decode(one) for one in latents]
        if not isinstance(latents, Latent):
            raise TypeError(f"`decode` takes what `encode` returns, not {type(latents).__name__}.")
        schema, core, panel = self.schema, self._windows(), latents._panel
        ends = overlapping_ends(panel, core.window)
        sizes = {"z": core.latent, "level": len(schema.names), "spread": len(schema.names)}
        for name, size in sizes.items():
            array = getattr(latents, name)
            if np.shape(array) != (len(ends), size) or not np.isfinite(array).all():
                raise ValueError(
                    f"`{name}` must hold finite numbers in the shape {len(ends), size}."
                )
        *parts, _, _ = decode(core, panel, Codes(ends, latents.z, latents.level, latents.spread))
        return schema.like(
            latents._source, core.effects.restore_to(np.sum(parts, 0), latents._effects)
        )

    def _samples(self, series: SeriesLike, num_samples: int) -> int:
        count = require_integer("num_samples", num_samples, 1)
        require_output(count * sum(map(len, as_panel(series))) * len(self.schema.names))
        return count

    @abstractmethod
    def _windows(self) -> Core:
        """The fitted window model."""

    def _explain(
        self,
        series: SeriesLike,
        past_covariates: SeriesLike | None,
        future_covariates: SeriesLike | None,
    ) -> Iterator[tuple[TimeSeries, Explained]]:
        sources = as_panel(series)
        panel = self.schema.encode(sources, past_covariates, future_covariates)
        return zip(sources, self._series.explain(panel), strict=True)

    def _decomposition(self, source: TimeSeries, one: Explained) -> Decomposition:
        model, parts, signal = self._series, one.parts, one.parts.signal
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
            return self.schema.like(source, part)

        return Decomposition(
            series=source,
            level=dress(level),
            trend=dress(parts.trend - level),
            seasons={season: dress(seasons[season]) for season in sorted(seasons, key=period)},
            residual=dress(parts.residual if self.schema.future else parts.residual + rest),
            covariates=dress(rest) if self.schema.future else None,
            noise=dress(one.values - fitted),
            _calendar=model.calendar,
            _degree=self.trend_degree or 0,
        )


def _as_given(series: SeriesLike, results: list[Any]) -> Any:
    return results[0] if isinstance(series, TimeSeries) else results
