"""Train a Darts forecaster on synthetic series and test it on real ones."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
import torch
from darts import TimeSeries

from darts_timevae.evaluation.inputs import (
    Inputs,
    Samples,
    Side,
    UnitRange,
    read_inputs,
    typical_length,
)
from darts_timevae.evaluation.windows import Windows
from darts_timevae.training.modes import restoring_numpy_seed
from darts_timevae.training.quiet import quiet_lightning

if TYPE_CHECKING:
    from darts.models.forecasting.forecasting_model import GlobalForecastingModel

_LOOKBACK = 12  # Half of a default window.
_STEPS, _BATCH = 250, 32  # A budget of seconds, the same for any amount of data.
_PATHS = 101  # Odd, so that the median is one of them.
_SMALLEST_SPREAD = 0.1  # Of the range. Rare spikes would else be scaled far out of reach.


class _Run(NamedTuple):
    """A stretch of one series in which every component is observed."""

    series: int
    start: int
    stop: int

    @property
    def length(self) -> int:
        return self.stop - self.start


def next_step_score(
    real: Samples, synthetic: Samples, model: "GlobalForecastingModel | None" = None
) -> float:
    """Train a forecaster on `synthetic` alone and return its one-step error on `real`.

    This is the evaluation that the TimeVAE paper describes. Compare the result with
    ``next_step_score(real, real)``, or better, with training on an earlier part of the real data.

    Parameters
    ----------
    real, synthetic
        One `TimeSeries`, a sequence of them, or an array (series, time, component). Both are
        scaled by the real range of each component. Series are cut at NaNs, and pieces that are
        too short for the model are left out.
    model
        Any global Darts forecaster that needs no covariate series. An untrained copy is fitted,
        so `model` is not changed. It sees the time indexes, and the numeric static covariates
        that all series share. A model with a likelihood is scored by its median forecast.
        The default is a 2-layer LSTM with a fixed seed and step budget, which looks back 12 steps,
        or fewer if the series are shorter.

    Returns
    -------
    float
        Mean absolute error over all components and all real points with enough history, as a
        share of the real range. Lower is better.

    Examples
    --------
    >>> next_step_score(real, synthetic, LinearRegressionModel(lags=12))
    """
    # Imported here because Darts' models take seconds to load, and no other score needs them.
    from darts.models.forecasting.forecasting_model import GlobalForecastingModel

    if model is not None and not isinstance(model, GlobalForecastingModel):
        raise TypeError(
            f"`model` is a {type(model).__name__}, which cannot learn from one series and forecast "
            "another. Pass a global Darts forecaster, such as `LinearRegressionModel(lags=12)`."
        )
    return _score(read_inputs(real, synthetic), model)


def scaled_next_step_score(real: np.ndarray, synthetic: np.ndarray) -> float:
    """Return the default `next_step_score` of windows that are scaled already."""
    as_given = UnitRange(np.zeros(real.shape[2]), np.ones(real.shape[2]))
    return _score(read_inputs(real, synthetic)._replace(unit=as_given), None)


def _score(inputs: Inputs, model: "GlobalForecastingModel | None") -> float:
    source = inputs.synthetic
    train, test = _complete_runs(source), _complete_runs(inputs.real)
    with restoring_numpy_seed(), quiet_lightning():
        if model is None:
            typical = min(typical_length([run.length for run in runs]) for runs in (train, test))
            lookback = int(np.clip(typical - 1, 1, _LOOKBACK))
            _long_enough(train, lookback + 1, "synthetic")
            # Darts would give every series as many draws as the longest, whatever its own length.
            windows = Windows.cut(source.values, lookback + 1, complete=True)
            draws = np.random.default_rng(0).integers(len(windows), size=_STEPS * _BATCH)
            source = Side(list(windows[draws].values()), None)
            train = [_Run(i, 0, lookback + 1) for i in range(len(draws))]
            forecaster, options = _lstm(lookback), {"batch_size": 1024}
        else:
            forecaster, options = model.untrained_model(), {}
            train = _long_enough(train, _training_span(forecaster), "synthetic")
        # The step that ends a run can still be forecast, and scored where it is observed.
        test = [_with_next_step(run, inputs.real) for run in test]
        test = _long_enough(test, _test_span(forecaster), "real")
        build = _SeriesBuilder(inputs, for_default=model is None)
        forecaster.fit(build(source, train), verbose=False)
        forecasts = forecaster.historical_forecasts(
            build(inputs.real, test),
            retrain=False,
            num_samples=1 if forecaster.likelihood is None else _PATHS,
            random_state=0,
            verbose=False,
            show_warnings=False,
            predict_kwargs=options,
        )
    return _mean_error(inputs, test, forecasts, build.unit)


def _lstm(lookback: int) -> "GlobalForecastingModel":
    from darts.models import RNNModel

    return RNNModel(
        model="LSTM",
        n_rnn_layers=2,
        hidden_dim=48,
        input_chunk_length=lookback,
        training_length=lookback,
        batch_size=_BATCH,
        n_epochs=1,
        loss_fn=torch.nn.L1Loss(),
        optimizer_kwargs={"fused": True},
        # A rate that ends near zero keeps the luck of the last batches out of the score.
        lr_scheduler_cls=torch.optim.lr_scheduler.OneCycleLR,
        lr_scheduler_kwargs={"max_lr": 0.02, "total_steps": _STEPS, "interval": "step"},
        random_state=0,
        pl_trainer_kwargs={"accelerator": "cpu", "devices": 1, "gradient_clip_val": 1.0},
    )


class _SeriesBuilder:
    """Turns runs into scaled series. Those for the default model carry nothing but values."""

    def __init__(self, inputs: Inputs, *, for_default: bool) -> None:
        self.unit, self._plain = inputs.unit, for_default
        if for_default:
            # Centred inputs of equal spread let the LSTM converge within its small budget.
            points = np.concatenate(inputs.real.values)
            mean, spread = np.nanmean(points, 0, dtype=float), np.nanstd(points, 0, dtype=float)
            self.unit = UnitRange(mean, np.maximum(2 * spread, _SMALLEST_SPREAD * inputs.unit.span))
        self._components = pd.Index(inputs.components)
        single = for_default or all(values.dtype == np.float32 for values in inputs.real.values)
        self._dtype = np.float32 if single else np.float64
        self._static_columns = [] if for_default else _shared_static_columns(inputs)

    def __call__(self, side: Side, runs: list[_Run]) -> list[TimeSeries]:
        counters = {length: pd.RangeIndex(length) for length in {run.length for run in runs}}
        built = []
        for run in runs:
            values = self.unit.scale(side.values[run.series][run.start : run.stop], self._dtype)
            # Only the last step of a test run can be NaN, and no forecast reads it.
            values[np.isnan(values)] = 0
            times, static = counters[run.length], None
            if side.series and not self._plain:
                source = side.series[run.series]
                times, static = source.time_index[run.start : run.stop], self._static(source)
            built.append(
                TimeSeries(
                    times, values, components=self._components, static_covariates=static, copy=False
                )
            )
        return built

    def _static(self, source: TimeSeries) -> pd.DataFrame | None:
        if not self._static_columns:
            return None
        frame = source.static_covariates[self._static_columns]
        return (frame if len(frame) == 1 else frame.loc[self._components]).astype(self._dtype)


def _shared_static_columns(inputs: Inputs) -> list[str]:
    """Darts' forecasters need the same static covariates on every series, and most refuse text."""
    if inputs.real.series is None or inputs.synthetic.series is None:
        return []
    frames = [one.static_covariates for one in inputs.real.series + inputs.synthetic.series]
    if any(frame is None or len(frame) != len(frames[0]) for frame in frames):
        return []
    numeric = [set(frame.select_dtypes("number").dropna(axis=1)) for frame in frames]
    return [name for name in frames[0] if all(name in columns for columns in numeric)]


def _complete_runs(side: Side) -> list[_Run]:
    runs = []
    for i, values in enumerate(side.values):
        edges = np.flatnonzero(np.diff(~np.isnan(values).any(axis=1), prepend=False, append=False))
        runs += [_Run(i, start, stop) for start, stop in edges.reshape(-1, 2).tolist()]
    return runs


def _with_next_step(run: _Run, side: Side) -> _Run:
    following = side.values[run.series][run.stop : run.stop + 1]
    return run if np.isnan(following).all() else run._replace(stop=run.stop + 1)


def _training_span(forecaster: "GlobalForecastingModel") -> int:
    """Steps in one training example. Regression models ask for two examples, but not per series."""
    from darts.models import SKLearnModel

    spare = forecaster.min_train_samples - 1 if isinstance(forecaster, SKLearnModel) else 0
    return forecaster.min_train_series_length - spare


def _test_span(forecaster: "GlobalForecastingModel") -> int:
    """Steps from the first that a forecast reads to the one that it predicts."""
    # A regression model with one estimator for its whole chunk reads lags from the chunk's end.
    ahead = 1 if getattr(forecaster, "multi_models", True) else forecaster.output_chunk_length
    return -(forecaster.extreme_lags[0] or 0) + forecaster.output_chunk_shift + ahead


def _long_enough(runs: list[_Run], length: int, name: str) -> list[_Run]:
    if kept := [run for run in runs if run.length >= length]:
        return kept
    raise ValueError(
        f"The forecaster needs {length} steps in a row without NaN, but `{name}` has at most "
        f"{max((run.length for run in runs), default=0)}. Pass longer series, fill the gaps, "
        "or pass a `model` with a shorter lookback."
    )


def _mean_error(
    inputs: Inputs, runs: list[_Run], forecasts: list[TimeSeries], unit: UnitRange
) -> float:
    predicted = np.concatenate([np.median(one.all_values(), axis=2) for one in forecasts])
    if not np.isfinite(predicted).all():
        raise ValueError(
            "The forecaster diverged and predicts NaN or infinite values. Check that `synthetic` "
            "is in the units of `real`, or lower the model's learning rate."
        )
    actual = [
        inputs.real.values[run.series][run.stop - len(forecast) : run.stop]
        for run, forecast in zip(runs, forecasts, strict=True)
    ]
    errors = np.abs(unit.scale(np.concatenate(actual), float) - predicted)
    return float(np.nanmean(errors * unit.span / inputs.unit.span))
