"""The TimeVAE model that users call."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Literal, Self

import numpy as np

from darts_timevae.data import crowd
from darts_timevae.data.calendar import Season
from darts_timevae.data.checks import Seed, require_integer, require_number
from darts_timevae.data.effects import Effects
from darts_timevae.data.events import Events, require_country
from darts_timevae.data.instruments import Instruments
from darts_timevae.data.outages import Outages
from darts_timevae.data.panel import Panel
from darts_timevae.data.request import Request
from darts_timevae.data.rules import Bounds, Rules
from darts_timevae.data.seasons import find_seasons, period, pick_window
from darts_timevae.data.totals import Totals
from darts_timevae.data.upsampling import Upsampling
from darts_timevae.models.analysis import Analysis
from darts_timevae.models.options import as_bounds, as_names, as_profile, as_profiles, as_seasons
from darts_timevae.models.panels.population import Population
from darts_timevae.models.panels.upgrade import from_version_2
from darts_timevae.models.series.known import Shared
from darts_timevae.models.series.model import SeriesModel
from darts_timevae.models.series.weights import require_weights, shipped
from darts_timevae.models.twinning import Twinning
from darts_timevae.models.windows import fitting
from darts_timevae.models.windows.core import Core, Units
from darts_timevae.models.windows.sampling import sample
from darts_timevae.training.modes import plain_torch
from darts_timevae.training.options import step_budget
from darts_timevae.training.trainer import train

_MAX_WINDOW_VALUES = 1_000_000
_MAX_DENSE_HEAD = 20_000
_MAX_BATCH_VALUES = 64_000_000
_RECORDING = 2000  # Series longer than this have more texture than their traits can tell.


class TimeVAE(Twinning, Analysis):
    """A variational auto-encoder whose decoder sums level, trend, seasons and a residual.

    It works at two scales. A pretrained network reads whole series, and gives twins, parts, filled
    gaps and forecasts. A second one is trained on windows of your data, and gives new series. The
    options from `window_length` to `max_steps`, but for `seasons`, shape the second alone.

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

    _core: Core | None = None
    _population: Population | None = None
    _instruments = Instruments()
    _lone: dict[int, Panel]  # The series with a label of their own. They are not saved.
    _memorised = False
    _training: Callable[[], None] | None = None  # Of the window network, while it is put off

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

        if recipe not in ("default", "paper"):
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

    def _title(self) -> str:
        return "TimeVAE.paper()" if self.recipe == "paper" else "TimeVAE"

    def _picked(self) -> dict[str, Any]:
        return super()._picked() | {"seasons": self.seasons, "latent_dim": self.latent_dim}

    def _fit(
        self, panel: Panel, labels: np.ndarray, rng: np.random.Generator, verbose: bool | None
    ) -> None:
        schema, published = self.schema, self.recipe == "paper"
        calendar, width = schema.calendar, len(schema.names)
        # The published window model has no seasons, but a twin without them would be none.
        usual = self.seasons == "auto" or (published and not self.seasons)
        if self.seasons == "auto":
            self.seasons = find_seasons(panel, calendar)
        given = {
            season: np.pad(
                as_profile(season, offsets, len(schema.components)), ((0, 0), (0, len(schema.past)))
            )
            for season, offsets in self.season_profiles or []
        }
        known = [period(season) for season in given]
        seasons = [season for season in self.seasons or [] if period(season) not in known]
        self.seasons = sorted([*seasons, *given], key=period)
        window = self.window_length = self.window_length or pick_window(panel.lengths, seasons)
        # The dense head has at least 8 inputs per step, and its size is inputs times outputs.
        longest = _MAX_DENSE_HEAD // max(width, 8) if published else _MAX_WINDOW_VALUES // width
        if window > longest:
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
        self.latent_dim = self.latent_dim or int(np.clip(11 + width, 12, 16))
        budget = fitting.default_budget(panel, window, published, self.batch_size)
        budget.learning_rate = self.learning_rate or budget.learning_rate
        budget.steps = self.max_steps = self.max_steps or step_budget(
            budget.steps, budget.steps_per_epoch, self.pl_trainer_kwargs
        )
        rules = Rules.none(width)
        if not published:
            rules = Rules.fit(
                panel,
                window,
                schema.precision,
                schema.sums(),
                not self.keep_identifiers,
            )
        else:  # The published scaler maps a component of no range back onto its one value.
            low = np.nanmin(panel.values, axis=0)
            constant = low == np.nanmax(panel.values, axis=0)
            rules.lower[constant] = rules.upper[constant] = low[constant]
        if self.bounds is not None:
            rules.restrict(self.bounds, schema.components)
        shown = find_seasons(panel, calendar) if usual and published and not seasons else seasons
        network = shipped(self.weights)
        self._series = SeriesModel.fit(
            network, schema, panel, rules, shown, self.country, usual, given
        )
        lone = (i for values in schema.statics.rare.values() for i, _ in values.values())
        self._lone = {i: panel.select(np.array([i])) for i in lone}
        self._training = partial(
            self._fit_windows, panel, labels, given, budget, int(rng.integers(2**63)), verbose
        )

    def _fit_windows(
        self,
        panel: Panel,
        labels: np.ndarray,
        given: dict[Season, np.ndarray],
        budget: fitting.Budget,
        seed: int,
        verbose: bool | None,
    ) -> None:
        schema, window, published = self.schema, self._window(), self.recipe == "paper"
        seasons = [season for season in self.seasons if season not in given]
        slow = [season for season in seasons if period(season) > window and not published]
        fast = [season for season in seasons if season not in slow]
        shared = self._series.shared
        effects, same = shared.effects, ([*given, *slow], window)
        rules, private = (
            self._series.rules,
            len(panel) >= crowd.FEWEST and not self.keep_identifiers,
        )
        if not published:
            clock, cycle = schema.calendar.clock(panel.stamps), min(map(period, fast), default=1)
            outages = Outages.fit(panel, rules.atom, clock, cycle)
            if outages:
                panel = outages.hide(panel)
                rules = Rules.fit(panel, window, schema.precision, schema.sums(), private)
            self._instruments = Instruments(
                outages, Upsampling.find(panel, clock, schema.precision, private)
            )
        # Unlike the series-level model, the window network is shown closed steps as they are.
        if (
            published
            or self._instruments.outages
            or (effects.seasons, self._series.window) != same
            or (panel.values == 0).any()
        ):
            events = Events() if published else effects.events
            effects = Effects.fit(
                panel, schema.calendar, given, slow, fast, window, effects.codes, events
            )
        core = self._build(
            fitting.measure_units(panel, published, private), self._series.rules, effects
        )
        run = partial(
            train,
            steps=budget.steps,
            steps_per_epoch=budget.steps_per_epoch,
            trainer_kwargs=self.pl_trainer_kwargs,
            description=f"TimeVAE (window {window}, seasons {self.seasons or 'none'})",
            verbose=verbose,
        )
        losses, memorised = fitting.fit_core(
            core, schema, panel, labels, rules, budget, self.reconstruction_weight,
            private, np.random.default_rng(seed), run,
        )  # fmt: skip
        # Gradients are clipped, so a rate that is far too high leaves the loss finite.
        chosen = self.learning_rate and not published and len(losses) >= 100
        if chosen and np.median(losses[-20:]) > losses[0] + 1:
            raise FloatingPointError(
                "Training diverged: the loss ended above where it began. Lower `learning_rate`."
            )
        whole = len(panel) >= crowd.FEWEST and np.median(panel.lengths) <= _RECORDING
        if not published and (whole or core.prior is None):
            self._population = Population.fit(
                self._series, panel, labels, not self.keep_identifiers
            )
        self._memorised = memorised
        self._core, self._losses, self._training = core, losses, None

    @plain_torch()
    def _trained(self) -> Self:
        if self._training is not None:
            self._finish()
        return self

    def _finish(self) -> None:
        if self._training is not None:
            self._training()
        super()._finish()

    @property
    def losses(self) -> list[float]:
        return self._trained()._losses

    @property
    def memorised(self) -> bool:
        """Whether the window network memorised the data, so that new series do without it."""
        self._window()  # An unfitted model raises here.
        return self._trained()._memorised

    def _windows(self) -> Core:
        self._window()
        if (core := self._trained()._core) is None:
            raise ValueError(
                "The window network memorised its training data, so it was not saved. `encode` "
                "and `decode` need it: fit again, and use them before saving."
            )
        return core

    def _build(self, units: Units, rules: Rules, effects: Effects) -> Core:
        assert self.latent_dim is not None
        return Core(
            calendar=self.schema.calendar,
            window=self._window(),
            latent=self.latent_dim,
            trend_degree=self.trend_degree and min(self.trend_degree, self._window() - 1),
            seasons=self.seasons,
            residual=self.residual,
            published=self.recipe == "paper",
            units=units,
            rules=rules,
            effects=effects,
            may_use_gpu=self.pl_trainer_kwargs.get("accelerator") != "cpu",
        )

    def _sample(
        self, request: Request, noise: bool, variation: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        model, population = self._series, self._trained()._population
        # The window network knows neither the date, nor what a series keeps from window to window.
        whole = request.dated or request.length > self._window() or self._memorised
        if lone := self.schema.statics.lone(request.statics):
            population = Population.fit(model, self._lone[lone[1]], np.array([lone[2]]), False)
        if population is not None and (lone or whole or self._windows().prior is None):
            values, labels = population.sample(model, request, noise, variation, rng)
        else:
            values, labels = sample(self._windows(), request, noise, variation, rng)
        if noise:
            self._instruments.impose(values, request, model.rules, rng)
        return values if self.recipe == "paper" else model.finish_new(
            values, request, noise
        ), labels

    def _rehearse(self) -> None:
        super()._rehearse()
        if self._population and self._core and self._core.prior:
            with np.errstate(all="ignore"):
                sample(self._core, self._small_request(), True, 0.0, np.random.default_rng(0))

    def _state(self) -> dict[str, Any]:
        population = self._trained()._population
        state = {"rules": self._series.rules.state(), "series": self._series.state()}
        state["instruments"] = self._instruments.state()
        state |= {"population": population.state()} if population else {}
        return state if self._memorised else state | self._windows().state()

    def _restore(self, state: dict[str, Any]) -> None:
        self.seasons, rules = as_seasons(self.seasons), Rules(**state["rules"])
        if "series" in state:
            self._series = SeriesModel.restore(state["series"], self.schema, rules)
        else:  # Format version 1 has the window model alone.
            usual = self.model_params["seasons"] == "auto" or self.recipe == "paper"
            self._series = SeriesModel(
                shipped("default"), self.schema, self.seasons, usual, self._window(),
                Shared.of(Effects.restore(state["effects"])), rules, Totals([], []),
            )  # fmt: skip
        if saved := state.get("instruments"):
            self._instruments = Instruments.restore(saved)
        if saved := state.get("population"):
            old = "copula" not in saved
            self._population = (
                from_version_2(saved, self._series) if old else Population.restore(saved)
            )
        self._memorised = "weights" not in state
        if self._memorised:
            return
        core = self._build(Units(**state["units"]), rules, Effects.restore(state["effects"]))
        core.restore(state)
        self._core = core
