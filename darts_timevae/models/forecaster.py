"""TimeVAE as a Darts forecasting model."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from darts import TimeSeries
from darts.utils.serialization import add_safe_globals

from darts_timevae import storage
from darts_timevae.data.checks import Seed, SeriesLike, as_panel, as_rng, require_integer
from darts_timevae.data.events import require_country
from darts_timevae.data.request import require_output
from darts_timevae.data.rules import Rules
from darts_timevae.data.schema import Schema
from darts_timevae.data.seasons import find_seasons, pick_window
from darts_timevae.data.statics import Statics
from darts_timevae.models.option_checks import as_names
from darts_timevae.models.saving import SafelySaved
from darts_timevae.models.series.model import SeriesModel
from darts_timevae.models.series.weights import require_weights, shipped
from darts_timevae.training.modes import plain_torch

_SHORTEST = 3  # Observed points. Fewer cannot tell a slope from noise.


class TimeVAEForecaster(SafelySaved):
    """A pretrained, probabilistic forecaster for series with little history.

    It has no lags or horizon to choose, and takes gaps, outliers and several components. `fit`
    learns what the series share: seasons, holidays, closed days and the effect of future
    covariates, which a series too short to show them inherits. `predict` then reads the last 512
    observed points of any series of that form.

    Parameters
    ----------
    random_state
        Seeds the stream that samples are drawn from.
    country
        An ISO code such as ``"US"``, or with a region ``"DE-BY"``. The effect of each of its public
        holidays is learned. Days that stand out on the same date each year need no country.
    categorical_covariates
        The names of covariates that hold codes, each with an effect of its own. Up to 12 whole
        numbers are taken for codes without this.
    weights
        ``"no_m3_nn5"`` and ``"no_m1_tourism"`` never saw those public data sets, and are for
        benchmarks on them. ``"untrained"`` shows what pretraining adds.

    Examples
    --------
    >>> model = TimeVAEForecaster().fit(series)
    >>> model.predict(12, num_samples=500).plot()
    """

    def __init__(
        self,
        random_state: Seed = None,
        *,
        country: str | None = None,
        categorical_covariates: Sequence[str] | None = None,
        weights: str = "default",
    ) -> None:
        super().__init__()
        self.random_state, self.weights = random_state, require_weights(weights)
        self.country = require_country(country)
        self.categorical_covariates = as_names(categorical_covariates)
        self._rng = as_rng(random_state)
        self._model: SeriesModel | None = None

    @plain_torch()
    def fit(
        self,
        series: SeriesLike,
        past_covariates: None = None,
        future_covariates: SeriesLike | None = None,
        verbose: bool | None = None,
    ) -> Self:
        """Learn what `series` share. The network itself stays as it was pretrained.

        Parameters
        ----------
        series
            One series or a sequence of them. NaN marks a missing value.
        future_covariates
            One for each series, or one for all. Only the span of `series` is read.
        """
        _refuse_past(past_covariates)
        targets = as_panel(series)
        schema, panel, _ = Schema.fit(
            targets, None, future_covariates, _SHORTEST, self.categorical_covariates or ()
        )
        schema.statics = Statics([], np.ones(0))  # Only new series need the labels themselves.
        seasons = find_seasons(panel, schema.calendar)
        window = pick_window(panel.lengths, seasons)
        rules = Rules.fit(panel, window, schema.precision, schema.sums())
        self._model = SeriesModel.fit(
            shipped(self.weights), schema, panel, rules, seasons, self.country
        )
        alone = len(targets) == 1
        self.training_series = targets[0] if alone else None
        self.future_covariate_series = (
            as_panel(future_covariates)[0] if alone and future_covariates is not None else None
        )
        self._uses_future_covariates = future_covariates is not None
        self._expect_future_covariates = self._uses_future_covariates and not alone
        self._fit_called = True
        return self

    @plain_torch()
    def predict(
        self,
        n: int,
        series: SeriesLike | None = None,
        past_covariates: None = None,
        future_covariates: SeriesLike | None = None,
        num_samples: int = 1,
        verbose: bool | None = None,
        predict_likelihood_parameters: bool = False,
        show_warnings: bool = True,
        random_state: Seed = None,
    ) -> SeriesLike:
        """Forecast the `n` steps after each series.

        Parameters
        ----------
        series
            After a fit on a single series, it and its covariates may be left out.
        future_covariates
            If `fit` had them. They must cover the series and the `n` steps after it.
        num_samples
            One sample is the median. More are joint paths.
        random_state
            Repeats samples exactly. Without it, each call advances the model's own stream.
        """
        if self._model is None:
            raise ValueError("The model is not fitted. Call `fit` before `predict`.")
        _refuse_past(past_covariates)
        if predict_likelihood_parameters:
            raise ValueError(
                "TimeVAEForecaster has no likelihood parameters. Pass `num_samples=500`, and take "
                "quantiles of the forecast."
            )
        series = self.training_series if series is None else series
        if series is None:
            raise ValueError("The model holds no single training series. Pass `series`.")
        if future_covariates is None:
            future_covariates = self.future_covariate_series
        n, count = require_integer("n", n, 1), require_integer("num_samples", num_samples, 1)
        schema, sources = self._model.schema, as_panel(series)
        require_output(n * count * len(sources) * len(schema.names))
        named = [_named(one, schema.components) for one in sources]
        panel, indexes = schema.encode_ahead(named, n, None, future_covariates)
        rng = self._rng if random_state is None else as_rng(random_state)
        forecasts = []
        for source, one, index, paths in zip(
            sources, named, indexes, self._model.forecast(panel, n, count, rng), strict=True
        ):
            forecast = schema.like(one, np.moveaxis(paths, 0, 2), None, index)
            forecasts.append(renamed(forecast, source.components))
        return forecasts[0] if isinstance(series, TimeSeries) else forecasts

    supports_multivariate = supports_future_covariates = supports_probabilistic_prediction = True
    supports_optimized_historical_forecasts = supports_sample_weight = False
    min_train_samples = 1
    _target_window_lengths = (_SHORTEST, 0)
    _model_encoder_settings = (None, None, False, False, None, None)

    @property
    def extreme_lags(self) -> tuple[int | None, ...]:
        future = 0 if self.uses_future_covariates or not self._fit_called else None
        return -_SHORTEST, -1, None, None, future, future, 0

    def __getstate__(self) -> dict[str, Any]:
        # Darts' safe loader takes bytes and plain values, but no tensors or random generators.
        model, packed = self._model, None
        if model is not None:
            shared = {"schema": model.schema.state(), "rules": model.rules.state()}
            packed = storage.to_bytes(shared | {"series": model.state()})
        return vars(self) | {"_model": packed, "_rng": self._rng.bit_generator.state}

    @plain_torch()
    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _rng=as_rng(0))
        self._rng.bit_generator.state = state["_rng"]
        if state["_model"] is not None:
            fitted = storage.from_bytes(state["_model"], "The pickled forecaster")
            schema, rules = Schema.restore(fitted["schema"]), Rules(**fitted["rules"])
            self._model = SeriesModel.restore(fitted["series"], schema, rules)


def _refuse_past(past_covariates: Any) -> None:
    if past_covariates is not None:
        raise ValueError("TimeVAEForecaster takes no `past_covariates`. Leave them out.")


def _named(series: TimeSeries, names: list[str]) -> TimeSeries:
    """Components with other names than in training go by their position, as in Darts."""
    other = series.width == len(names) > 1 and set(series.components) != set(names)
    return renamed(series, names) if other else series


def renamed(series: TimeSeries, names: Sequence[str]) -> TimeSeries:
    """Give the components these `names`, by position."""
    own, names = list(series.components), list(names)
    return series if own == names else series.with_columns_renamed(own, names)


add_safe_globals([TimeVAEForecaster])
