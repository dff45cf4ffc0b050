"""The TimeVAE model that users call."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
from darts import TimeSeries
from darts.models.filtering.filtering_model import FilteringModel

from darts_timevae.data.calendar import Season
from darts_timevae.data.checks import (
    Seed,
    SeriesLike,
    as_panel,
    require_integer,
    require_number,
    require_variation,
)
from darts_timevae.data.events import require_country
from darts_timevae.data.panel import Panel
from darts_timevae.data.request import Request, require_output
from darts_timevae.data.rules import Bounds, Rules
from darts_timevae.data.seasons import find_seasons, period, pick_window
from darts_timevae.models.base import GenerativeModel
from darts_timevae.models.latent import Latent
from darts_timevae.models.option_checks import (
    as_bounds,
    as_names,
    as_profile,
    as_profiles,
    as_seasons,
)
from darts_timevae.models.recipes import RECIPES
from darts_timevae.models.sampler import Sampler
from darts_timevae.models.series.model import Explained, SeriesModel
from darts_timevae.models.series.naming import decomposition_of
from darts_timevae.models.series.surprises import fresh_noise
from darts_timevae.models.series.training_twins import Piece, Rows, steps_ahead, training_twins
from darts_timevae.models.series.weights import require_weights, shipped
from darts_timevae.models.twinning import Twinned, twins_of
from darts_timevae.models.windows.codes import Codes, decode, encode, overlapping_ends
from darts_timevae.models.windows.model import Design, WindowModel
from darts_timevae.models.windows.training import Trainer
from darts_timevae.training.modes import plain_torch
from darts_timevae.training.trainer_kwargs import step_budget

_MAX_BATCH_VALUES = 64_000_000
_LATENT = (12, 16)  # More has not helped, even with 28 components.


class TimeVAE(GenerativeModel, FilteringModel):
    """A variational auto-encoder whose decoder sums level, trend, seasons and a residual.

    It works at two scales. A pretrained network reads whole series, and gives twins, parts, filled
    gaps, forecasts and whole panels. A second one is trained on windows of your data, and gives new
    windows and long recordings. The options from `window_length` to `max_steps`, but for `seasons`,
    shape the second alone.

    Methods on given series take the covariates that `fit` had, and give one result for one series
    or a list for a sequence. All but `extend` use the whole series, later values included.

    Every option has a default that works. After `fit`, printing the model shows what it picked.

    Parameters
    ----------
    window_length
        The steps that the network sees at once. By default, three or more seasonal cycles.
    latent_dim
        The size of the latent. By default it grows with the number of components.
    trend_degree
        The degree of the polynomial trend in a window. 0 is the level alone. With None and
        ``seasons=None``, the model is the paper's Base TimeVAE.
    seasons
        ``"auto"``, None, or a list of (m, d) pairs: m seasons that last d steps each. Weekdays
        are (7, 1) in daily data and (7, 24) in hourly data.
    residual
        Whether the paper's base decoder is added as a residual branch.
    reconstruction_weight
        The weight of the reconstruction against the KL divergence.
    max_steps
        The number of training steps. By default it grows with the data, from 200 to 1,200.
    random_state
        Seeds training, and the stream that `generate` draws from.
    pl_trainer_kwargs
        Options for Lightning's `Trainer`. By default, one GPU is used if there is one.
    bounds
        (low, high) limits for generated values, or a dict of them by component. Either end may
        be None. Limits that the data shows, such as never being negative, need not be stated.
    season_profiles
        Seasonal patterns that you know and the history is too short to show: by (m, d) pair, m
        offsets in the original units, or a table with a column for each component.
    batch_size, learning_rate
        Of the optimiser. The defaults suit the recipe and the window.
    recipe
        ``"paper"`` turns off all additions to the published window model. See `TimeVAE.paper`.
    country, categorical_covariates
        Whose public holidays to learn, and which covariates hold codes. See `TimeVAEForecaster`.
    weights
        Of the pretrained network. See `TimeVAEForecaster`.
    keep_identifiers
        Whether static covariates that tell series apart are saved, and can be asked for. The model
        then describes single series, so share it only as you would share the data.

    Examples
    --------
    >>> model = TimeVAE(random_state=0).fit(series)
    >>> new = model.generate(n_series=100)
    >>> twins = model.generate(series, n_series=5)
    """

    supports_twins = True
    _series: SeriesModel
    _new_series: Sampler
    _training: Callable[[], tuple[Sampler, list[float]]] | None = None  # While it is put off

    def __init__(
        self,
        window_length: int | None = None,
        *,
        latent_dim: int | None = None,
        trend_degree: int | None = 1,
        seasons: Literal["auto"] | Sequence[Season] | None = "auto",
        residual: bool = True,
        reconstruction_weight: float = 1.0,
        max_steps: int | None = None,
        random_state: Seed = None,
        pl_trainer_kwargs: dict[str, Any] | None = None,
        bounds: Bounds | None = None,
        season_profiles: Mapping[Season, Any] | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        recipe: Literal["default", "paper"] = "default",
        country: str | None = None,
        categorical_covariates: Sequence[str] | None = None,
        weights: str = "default",
        keep_identifiers: bool = False,
    ) -> None:
        def integer(name: str, value: int | None, low: int, high: int) -> int | None:
            return None if value is None else require_integer(name, value, low, high)

        if recipe not in list(RECIPES):
            raise ValueError(f"`recipe` must be 'default' or 'paper', not {recipe!r}.")
        for name, flag in (("residual", residual), ("keep_identifiers", keep_identifiers)):
            if not isinstance(flag, bool):
                raise ValueError(f"`{name}` must be True or False, not {flag!r}.")
        self.keep_identifiers = keep_identifiers
        self.latent_dim = integer("latent_dim", latent_dim, 1, 1024)
        self.trend_degree = integer("trend_degree", trend_degree, 0, 10)
        automatic = isinstance(seasons, str) and seasons == "auto"
        self.seasons: Any = seasons if automatic or seasons is None else as_seasons(seasons) or None
        self.season_profiles = None if season_profiles is None else as_profiles(season_profiles)
        self.residual, self.recipe, self.weights = residual, recipe, require_weights(weights)
        self.country = require_country(country)
        self.categorical_covariates = as_names(categorical_covariates)
        self.bounds = None if bounds is None else as_bounds(bounds)
        self.reconstruction_weight = require_number(
            "reconstruction_weight", reconstruction_weight, 1e-6
        )
        self.batch_size = integer("batch_size", batch_size, 1, 65_536)
        self.learning_rate = (
            None if learning_rate is None else require_number("learning_rate", learning_rate, 1e-12)
        )
        if trend_degree is None and self.seasons is None and not residual:
            raise ValueError(
                "The decoder has no branch. Set `trend_degree`, `seasons` or `residual=True`."
            )
        super().__init__(
            window_length=window_length,
            max_steps=max_steps,
            random_state=random_state,
            pl_trainer_kwargs=pl_trainer_kwargs,
            **vars(self),
        )
        self.supports_conditions = recipe == "default"

    @classmethod
    def paper(cls, window_length: int | None = 24, **options: Any) -> Self:
        """The published recipe, as the official code runs it by default. Takes the same options.

        That is a level plus the base decoder with a dense head, widths 50/100/200, a latent of
        8, min-max scaling, a reconstruction weight of 3, and Adam at 1e-3 on batches of 16 for
        1,000 epochs. The prior is a standard normal and samples are decoder means.
        """
        recipe: dict[str, Any] = {
            "latent_dim": 8,
            "trend_degree": 0,
            "seasons": None,
            "reconstruction_weight": 3.0,
        }
        return cls(window_length, **recipe | options, recipe="paper")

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
    ) -> Twinned:
        """As `generate(series)`, but also return the past covariates that go with each twin.

        `n_series` may hold one count for each series.
        """
        self._window()  # An unfitted model raises here.
        sources, rng = as_panel(series), self._stream(random_state)
        counts = np.atleast_1d(np.asarray(n_series, object)).tolist()
        counts = [require_integer("n_series", count, 0) for count in counts]
        counts = counts if np.ndim(n_series) else counts * len(sources)
        if len(counts) != len(sources):
            raise ValueError(f"`n_series` holds {len(counts)} counts for {len(sources)} series.")
        pasts = None if past_covariates is None else as_panel(past_covariates, "past_covariates")
        made = twins_of(
            self._series, sources, counts, pasts, future_covariates, 0, noise,
            require_variation(variation),
            lambda maker, _, count: [Piece(maker.draw(count, rng), 0, 0)],
        ).values()  # fmt: skip
        covariates = [one for _, own in made for one in own or []]
        return [one for own, _ in made for one in own], covariates if pasts else None

    @plain_torch()
    def training_twins(
        self,
        sources: list[TimeSeries],
        counts: list[int],
        pasts: list[TimeSeries] | None,
        plans: list[TimeSeries] | None,
        *,
        reach: Sequence[int] | None,
        rows: Rows | None,
        variation: float,
        random_state: Seed,
    ) -> dict[int, Twinned]:
        """What `augment` adds, by the position of the source. It has checked the arguments.

        The twins have as many points as `counts` whole ones. They suit a forecaster's `rows`, and
        may outlast their source by the `reach` of its future covariates.
        """
        rng = self._stream(random_state)
        ahead = [steps_ahead(len(one), self._series.window, rows) for one in sources]
        ahead = ahead if reach is None else np.minimum(ahead, reach).tolist()
        return twins_of(
            self._series, sources, counts, pasts, plans, ahead, True, variation,
            lambda maker, longer, count: training_twins(maker, longer, count, rows, rng),
        )  # fmt: skip

    @plain_torch()
    def decompose(
        self,
        series: SeriesLike,
        past_covariates: SeriesLike | None = None,
        future_covariates: SeriesLike | None = None,
    ) -> Any:
        """Split series into level, trend, seasons, residual and noise. See `Decomposition`."""
        explained = self._explain(series, past_covariates, future_covariates)
        return _as_given(
            series,
            [decomposition_of(self._series, *each, self.trend_degree or 0) for each in explained],
        )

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
            model, adjusted = self._series, one.parts.signal[None]
            if count > 1:
                adjusted = adjusted + fresh_noise(one.parts, count, model.cycle, rng)
            values = one.known.restore(adjusted)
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
        windows, sources, results = self._windows(), as_panel(series), []
        whole = self._sampler().instruments.hide(
            self.schema.encode(sources, past_covariates, future_covariates)
        )
        # A window's level and spread must not depend on its gaps.
        filled = self._series.impute(whole, 1, self._rng)
        for i, (source, (values,)) in enumerate(zip(sources, filled, strict=True)):
            panel = whole.select(np.array([i]))
            effects, ends = windows.own_effects(panel), overlapping_ends(panel, windows.window)
            codes = encode(windows, panel, windows.effects.remove(values, effects), ends)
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
        schema, windows, panel = self.schema, self._windows(), latents._panel
        ends = overlapping_ends(panel, windows.window)
        sizes = {"z": windows.latent, "level": len(schema.names), "spread": len(schema.names)}
        for name, size in sizes.items():
            array = getattr(latents, name)
            if np.shape(array) != (len(ends), size) or not np.isfinite(array).all():
                raise ValueError(
                    f"`{name}` must hold finite numbers in the shape {len(ends), size}."
                )
        *parts, _, _ = decode(windows, panel, Codes(ends, latents.z, latents.level, latents.spread))
        return schema.like(
            latents._source, windows.effects.restore_to(np.sum(parts, 0), latents._effects)
        )

    def _samples(self, series: SeriesLike, num_samples: int) -> int:
        count = require_integer("num_samples", num_samples, 1)
        require_output(count * sum(map(len, as_panel(series))) * len(self.schema.names))
        return count

    def _explain(
        self,
        series: SeriesLike,
        past_covariates: SeriesLike | None,
        future_covariates: SeriesLike | None,
    ) -> Iterator[tuple[TimeSeries, Explained]]:
        sources = as_panel(series)
        panel = self.schema.encode(sources, past_covariates, future_covariates)
        return zip(sources, self._series.explain(panel), strict=True)

    @property
    def losses(self) -> list[float]:
        if self.is_fitted:
            self._sampler()
        return self._losses

    @property
    def memorised(self) -> bool:
        """Whether the window network memorised the data, so that new series do without it."""
        return self._sampler().memorised

    def _title(self) -> str:
        return RECIPES[self.recipe].title

    def _picked(self) -> dict[str, Any]:
        return super()._picked() | {"seasons": self.seasons, "latent_dim": self.latent_dim}

    def _fit(
        self, panel: Panel, labels: np.ndarray, rng: np.random.Generator, verbose: bool | None
    ) -> None:
        schema, recipe, private = self.schema, RECIPES[self.recipe], not self.keep_identifiers
        # The published window model has no seasons, but a twin without them would be none.
        unasked = recipe.published and not self.seasons
        usual = self.seasons == "auto" or unasked
        seasons, given = self._settle_seasons(panel)
        window = self._settle_window(panel, seasons)
        self.latent_dim = self.latent_dim or int(np.clip(11 + len(schema.names), *_LATENT))
        budget = recipe.budget(panel, window, self.batch_size)
        budget.learning_rate = self.learning_rate or budget.learning_rate
        budget.steps = self.max_steps = self.max_steps or step_budget(
            budget.steps, budget.steps_per_epoch, self.pl_trainer_kwargs
        )
        rules = recipe.rules(panel, schema, window, private)
        if self.bounds is not None:
            rules.restrict(self.bounds, schema.components)
        seasons = find_seasons(panel, schema.calendar) if unasked else seasons
        self._series = SeriesModel.fit(
            shipped(self.weights), schema, panel, rules, seasons, self.country, usual, given
        )
        trainer = Trainer(budget, self.reconstruction_weight, self.pl_trainer_kwargs, verbose)
        job = (self._series, self._design(), panel, labels, given, private, trainer)
        seed = int(rng.integers(2**63))
        self._training = lambda: recipe.fit(*job, np.random.default_rng(seed))

    def _settle_seasons(self, panel: Panel) -> tuple[list[Season], dict[Season, np.ndarray]]:
        """Return those that are to be learned, and the profiles of those that are stated."""
        schema = self.schema
        found = find_seasons(panel, schema.calendar) if self.seasons == "auto" else self.seasons
        no_covariates = ((0, 0), (0, len(schema.past)))
        given = {
            season: np.pad(as_profile(season, offsets, len(schema.components)), no_covariates)
            for season, offsets in self.season_profiles or []
        }
        seasons = [season for season in found or [] if period(season) not in map(period, given)]
        self.seasons = sorted([*seasons, *given], key=period)
        return seasons, given

    def _settle_window(self, panel: Panel, seasons: list[Season]) -> int:
        window = self.window_length = self.window_length or pick_window(panel.lengths, seasons)
        width = len(self.schema.names)
        if window > (longest := RECIPES[self.recipe].longest_window(width)):
            raise ValueError(
                f"A window of {window:,} steps is above the limit of {longest:,} for "
                f"{self._title()} with {width:,} components. Lower `window_length`."
            )
        if self.batch_size:
            require_integer("batch_size", self.batch_size, 1, _MAX_BATCH_VALUES // (window * width))
        if self.trend_degree is not None and self.trend_degree >= max(window, 2):
            raise ValueError(
                f"`trend_degree` is {self.trend_degree}, which a window of {window} steps cannot "
                "show. Lower it, or raise `window_length`."
            )
        return window

    def _design(self) -> Design:
        assert self.latent_dim is not None
        return Design(
            calendar=self.schema.calendar,
            window=self._window(),
            latent=self.latent_dim,
            trend_degree=self.trend_degree and min(self.trend_degree, self._window() - 1),
            seasons=self.seasons,
            residual=self.residual,
            published=RECIPES[self.recipe].published,
            may_use_gpu=self.pl_trainer_kwargs.get("accelerator") != "cpu",
        )

    def _finish(self) -> None:
        if self._training is None:
            return
        sampler, losses = self._training()
        # Gradients are clipped, so a rate that is far too high leaves the loss finite.
        chosen = self.learning_rate and self.recipe == "default" and len(losses) >= 100
        if chosen and np.median(losses[-20:]) > losses[0] + 1:
            raise FloatingPointError(
                "Training diverged: the loss ended above where it began. Lower `learning_rate`."
            )
        self._new_series, self._losses, self._training = sampler, losses, None
        super()._finish()
        self._new_series.lone = sampler.lone
        self._new_series.windows = self._new_series.windows or sampler.windows

    @plain_torch()
    def _sampler(self) -> Sampler:
        self._window()  # An unfitted model raises here.
        self._finish()
        return self._new_series

    def _windows(self) -> WindowModel:
        if (windows := self._sampler().windows) is None:
            raise ValueError(
                "The window network memorised its training data, so it was not saved. `encode` "
                "and `decode` need it: fit again, and use them before saving."
            )
        return windows

    def _sample(
        self, request: Request, noise: bool, variation: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        return self._sampler().sample(request, noise, variation, rng)

    def _rehearse(self) -> None:
        super()._rehearse()
        with np.errstate(all="ignore"):
            self._sampler().rehearse(self._small_request())

    def _state(self) -> dict[str, Any]:
        state = self._sampler().state()
        return {"rules": self._series.rules.state(), "series": self._series.state(), **state}

    def _restore(self, state: dict[str, Any]) -> None:
        self.seasons, rules = as_seasons(self.seasons), Rules(**state["rules"])
        if "series" in state:
            self._series = SeriesModel.restore(state["series"], self.schema, rules)
        else:
            usual = self.model_params["seasons"] == "auto" or self.recipe == "paper"
            self._series = SeriesModel.from_version_1(
                state["effects"], self.schema, rules, self.seasons, usual, self._window()
            )
        self._new_series = Sampler.restore(state, self._series, self._design())


def _as_given(series: SeriesLike, results: list[Any]) -> Any:
    return results[0] if isinstance(series, TimeSeries) else results
