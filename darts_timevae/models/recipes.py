"""The two ways to fit what new series come from: ours, and the paper's."""

import numpy as np

from darts_timevae.data.calendar import Season
from darts_timevae.data.crowd import FEWEST
from darts_timevae.data.effects import Effects
from darts_timevae.data.events import Events
from darts_timevae.data.instruments import Instruments
from darts_timevae.data.panel import Panel
from darts_timevae.data.rules import Rules
from darts_timevae.data.schema import Schema
from darts_timevae.data.seasons import period
from darts_timevae.models.panels.population import Population
from darts_timevae.models.sampler import Sampler
from darts_timevae.models.series.model import SeriesModel
from darts_timevae.models.windows.fitting import fit_window_model
from darts_timevae.models.windows.model import Design, Units, WindowModel
from darts_timevae.models.windows.training import Budget, Trainer, window_ends

_WINDOW_VALUES, _DENSE_HEAD = 1_000_000, 20_000  # Limits that keep a network within a few GB
_BATCH_VALUES, _BATCHES, _WIDEST = 16_384, (16, 64), 21  # A batch stays in the processor's cache.
_LEARNING_RATE = 8e-3
_STEPS = (200, 1200)
_RECORDING = 2000  # Series longer than this have more texture than their traits can tell.


class Recipe:
    """The default, with all our additions to the published model."""

    title = "TimeVAE"
    published = False

    def longest_window(self, width: int) -> int:
        return _WINDOW_VALUES // width

    def budget(self, panel: Panel, window: int, batch_size: int | None) -> Budget:
        width = panel.values.shape[1]
        usual = int(np.clip(_BATCH_VALUES // (window * min(width, _WIDEST)), *_BATCHES))
        # More data takes more steps to learn, and little data is memorised if given as many.
        steps = np.clip(300 * (panel.values.size / 600) ** 0.27, *_STEPS)
        # With many components, each step teaches more and costs more.
        steps = min(steps, _STEPS[1] * (16 / width) ** 0.25)
        size = batch_size or usual
        return Budget(
            int(round(steps, -1)), -(-panel.count_windows(window) // size), size, _LEARNING_RATE
        )

    def rules(self, panel: Panel, schema: Schema, window: int, private: bool) -> Rules:
        return Rules.fit(panel, window, schema.precision, schema.sums(), private)

    def fit(
        self,
        series: SeriesModel,
        design: Design,
        panel: Panel,
        labels: np.ndarray,
        given: dict[Season, np.ndarray],
        private: bool,
        trainer: Trainer,
        rng: np.random.Generator,
    ) -> tuple[Sampler, list[float]]:
        """Also return the training losses. `given` are the profiles that the user has stated."""
        schema, window, crowded = series.schema, design.window, len(panel) >= FEWEST
        seasons = [season for season in design.seasons if season not in given]
        slow = [season for season in seasons if period(season) > window]
        fast = [season for season in seasons if season not in slow]
        lone = {i: panel.select(np.array([i])) for i in schema.statics.lone_series()}
        instruments, panel = Instruments.fit(panel, schema, series.rules, fast, private and crowded)
        rules, effects = series.rules, series.shared.effects
        if instruments.outages:
            rules = self.rules(panel, schema, window, private)
        # Unlike the series-level model, the window network is shown closed steps as they are.
        reusable = (effects.seasons, series.window) == ([*given, *slow], window)
        if instruments.outages or not reusable or (panel.values == 0).any():
            effects = Effects.fit(
                panel, schema.calendar, given, slow, fast, window, effects.codes, effects.events
            )
        units = Units.standard(panel, private and crowded)
        windows, losses, memorised = fit_window_model(
            WindowModel.untrained(design, units, series.rules, effects),
            schema, panel, labels, rules, private and crowded, trainer, rng,
        )  # fmt: skip
        population = None
        if windows.prior is None or (crowded and np.median(panel.lengths) <= _RECORDING):
            population = Population.fit(series, panel, labels, private)
        return Sampler(series, windows, memorised, population, instruments, lone), losses


class PaperRecipe(Recipe):
    """As the official code runs by default: no prior, no noise, and min-max scaling."""

    title = "TimeVAE.paper()"
    published = True

    def longest_window(self, width: int) -> int:
        # The dense head has at least 8 inputs per step, and its size is inputs times outputs.
        return _DENSE_HEAD // max(width, 8)

    def budget(self, panel: Panel, window: int, batch_size: int | None) -> Budget:
        per_epoch = -(-panel.count_windows(window) // (batch_size or 16))
        return Budget(1000 * per_epoch, per_epoch, batch_size or 16, learning_rate=1e-3)

    def rules(self, panel: Panel, schema: Schema, window: int, private: bool) -> Rules:
        """The published scaler maps a component of no range back onto its one value."""
        rules, low = Rules.none(len(schema.names)), np.nanmin(panel.values, axis=0)
        constant = low == np.nanmax(panel.values, axis=0)
        rules.lower[constant] = rules.upper[constant] = low[constant]
        return rules

    def fit(
        self,
        series: SeriesModel,
        design: Design,
        panel: Panel,
        labels: np.ndarray,
        given: dict[Season, np.ndarray],
        private: bool,
        trainer: Trainer,
        rng: np.random.Generator,
    ) -> tuple[Sampler, list[float]]:
        seasons, window = (
            [season for season in design.seasons if season not in given],
            design.window,
        )
        effects = Effects.fit(panel, design.calendar, given, [], seasons, window, [], Events())
        windows = WindowModel.untrained(design, Units.min_max(panel), series.rules, effects)
        values = effects.remove(panel.values, windows.own_effects(panel))
        losses = trainer.train(windows, panel, values, window_ends(panel, values, window), rng)
        return Sampler(series, windows), losses


RECIPES = {"default": Recipe(), "paper": PaperRecipe()}
