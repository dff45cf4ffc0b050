"""The methods of `TimeVAE` that take given series apart and put them together again."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from darts import TimeSeries
from darts.models.filtering.filtering_model import FilteringModel

from darts_timevae.data.checks import Seed, SeriesLike, as_panel, require_integer, require_variation
from darts_timevae.data.orders import require_output
from darts_timevae.data.panel import Panel
from darts_timevae.models.base import GenerativeModel
from darts_timevae.models.decomposition import Decomposition
from darts_timevae.models.latent import Latent
from darts_timevae.models.series.completion import continue_series, fill_gaps, with_noise
from darts_timevae.models.series.parts import Parts, first_guess, infer
from darts_timevae.models.series.twins import make_twins
from darts_timevae.models.windows.codes import Codes, decode, encode, overlapping_ends
from darts_timevae.models.windows.core import Core
from darts_timevae.training.modes import plain_torch


class _Inferred(NamedTuple):
    position: int
    source: TimeSeries
    values: np.ndarray
    parts: Parts


class Analysis(GenerativeModel, FilteringModel):
    """Each method takes the covariates that `fit` had, and gives one result for one series or a
    list for a sequence. All but `extend` use the whole series, later values included.
    """

    supports_twins = True
    _core: Core

    @plain_torch()
    def twins(
        self,
        series: SeriesLike,
        n_series: int | Sequence[int] = 1,
        past_covariates: SeriesLike | None = None,
        future_covariates: SeriesLike | None = None,
        *,
        noise: bool = True,
        variation: float = 0.0,
        random_state: Seed = None,
    ) -> tuple[list[TimeSeries], list[TimeSeries] | None]:
        """As `generate(series)`, but also return the past covariates that go with each twin.

        `n_series` may hold one count for each series.
        """
        schema, sources = self.schema, as_panel(series)
        counts = np.atleast_1d(np.asarray(n_series, object)).tolist()
        counts = [require_integer("n_series", count, 0) for count in counts]
        counts = counts if np.ndim(n_series) else counts * len(sources)
        if len(counts) != len(sources):
            raise ValueError(f"`n_series` holds {len(counts)} counts for {len(sources)} series.")
        variation, rng = require_variation(variation), self._stream(random_state)
        require_output(sum(map(int.__mul__, counts, map(len, sources))) * len(schema.names))
        pasts = None if past_covariates is None else as_panel(past_covariates, "past_covariates")
        targets, covariates = [], []
        wanted = np.flatnonzero(counts)
        for i, source, values, parts in self._infer(sources, pasts, future_covariates, wanted):
            made = make_twins(self._core, values, parts, counts[i], noise, variation, rng)
            targets += schema.twins_like(source, made, i)
            if pasts:
                covariates += schema.pasts_like(pasts[i % len(pasts)], made, source.time_index)
        return targets, covariates if pasts else None

    @plain_torch()
    def decompose(
        self,
        series: SeriesLike,
        past_covariates: SeriesLike | None = None,
        future_covariates: SeriesLike | None = None,
    ) -> Any:
        """Split series into level, trend, seasons, residual and noise. See `Decomposition`."""
        inferred = self._infer(series, past_covariates, future_covariates)
        return _as_given(series, list(map(self._decomposition, inferred)))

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
        for one in self._infer(series, past_covariates, future_covariates):
            plain = one.parts.signal[None]
            if count > 1:
                scale, _, fresh = with_noise(self._core, one.parts, count, rng)
                plain = plain + scale * fresh
            values = self._core.effects.restore_to(plain, one.parts.effects)
            values = self._core.rules.obeyed_by(one.values).impose(values, snap=False)
            results.append(self.schema.like(one.source, np.moveaxis(values, 0, 2)))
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
        results = []
        for one in self._infer(series, past_covariates, future_covariates):
            values = fill_gaps(self._core, one.values, one.parts, count, rng)
            results.append(self.schema.like(one.source, np.moveaxis(values, 0, 2)))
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

        Future covariates must cover both the series and those steps.
        """
        schema, core, sources = self.schema, self._core, as_panel(series)
        n, count = require_integer("n", n, 1), require_integer("num_samples", num_samples, 1)
        require_output(n * count * len(sources) * len(schema.names))
        rng, results = self._stream(random_state), []
        past = schema.encode(sources, past_covariates, future_covariates)
        indexes = [
            replace(schema.calendar, freq=one.freq, name=one.time_index.name).index(
                one.start_time(), len(one) + n
            )
            for one in sources
        ]
        known = np.arange(len(past.values)) + n * past.owner
        values = np.full((len(known) + n * len(past), past.values.shape[1]), np.nan)
        values[known] = past.values
        whole = Panel(
            values,
            np.concatenate([index.to_numpy() for index in indexes]),
            past.bounds + n * np.arange(len(past) + 1),
            schema.encode_future(future_covariates, indexes),
        )
        effects, season = core.own_effects(whole), core.season_index(whole.stamps)
        parts = infer(core, past, [effect[known] for effect in effects])
        for i, source in enumerate(sources):
            rows = whole.rows(i)
            plain = continue_series(core, parts.of(past.rows(i)), season[rows], count, rng)
            paths = core.effects.restore_to(plain, [effect[rows][-n:] for effect in effects])
            paths = np.where(
                past.flat[i], past.center[i], core.rules.obeyed_by(whole.values[rows]).impose(paths)
            )
            marked = {"synthetic": True}
            results.append(schema.like(source, np.moveaxis(paths, 0, 2), marked, indexes[i][-n:]))
        return _as_given(series, results)

    @plain_torch()
    def encode(
        self,
        series: SeriesLike,
        past_covariates: SeriesLike | None = None,
        future_covariates: SeriesLike | None = None,
    ) -> Any:
        """Return the latents of the series' overlapping windows. See `Latent`."""
        sources = as_panel(series)
        whole, core = self.schema.encode(sources, past_covariates, future_covariates), self._core
        results = []
        for i, source in enumerate(sources):
            panel = whole.select(np.array([i]))
            effects, ends = core.own_effects(panel), overlapping_ends(panel, core.window)
            plain = first_guess(core, panel, core.effects.remove(panel.values, effects))
            codes = encode(core, panel, plain, ends)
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
        schema, core, panel = self.schema, self._core, latents._panel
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

    def _infer(
        self,
        series: SeriesLike,
        past_covariates: SeriesLike | None,
        future_covariates: SeriesLike | None,
        wanted: np.ndarray | None = None,
    ) -> Iterator[_Inferred]:
        sources = as_panel(series)
        whole = self.schema.encode(sources, past_covariates, future_covariates)
        wanted = np.arange(len(sources)) if wanted is None else wanted
        # Parts take many times the memory of their series, so large panels go in groups.
        group = whole.lengths[wanted].cumsum() * len(self.schema.names) // 500_000
        for positions in (
            np.split(wanted, np.flatnonzero(np.diff(group)) + 1) if len(wanted) else []
        ):
            panel = whole.select(positions)
            parts = infer(self._core, panel)
            for k, i in enumerate(positions.tolist()):
                rows = panel.rows(k)
                yield _Inferred(i, sources[i], panel.values[rows], parts.of(rows))

    def _decomposition(self, one: _Inferred) -> Decomposition:
        core, parts, signal = self._core, one.parts, one.parts.signal
        effects = [np.where(core.effects.relative, signal * term, term) for term in parts.effects]
        seasons = dict(zip(core.fast + core.effects.seasons, parts.seasons + effects, strict=False))
        explained = parts.trend + parts.residual + sum(seasons.values())
        # By difference, so that a gain cut off at 0 counts as the covariates' doing.
        fitted = core.effects.restore_to(signal, parts.effects) if self.schema.future else explained
        level = np.broadcast_to(parts.trend.mean(0), signal.shape)

        def dress(part: np.ndarray) -> TimeSeries:
            return self.schema.like(one.source, part)

        return Decomposition(
            series=one.source,
            level=dress(level),
            trend=dress(parts.trend - level),
            seasons={season: dress(seasons[season]) for season in core.seasons},
            residual=dress(parts.residual),
            covariates=dress(fitted - explained) if self.schema.future else None,
            noise=dress(one.values - fitted),
            _calendar=core.calendar,
            _degree=core.trend_degree or 0,
        )


def _as_given(series: SeriesLike, results: list[Any]) -> Any:
    return results[0] if isinstance(series, TimeSeries) else results
