"""The settings of the augmentation benchmark: which series are drawn, and in which units."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from darts import TimeSeries
from darts.dataprocessing.transformers import Scaler

from darts_timevae.augmentation.scoring import mase_scale
from darts_timevae.benchmark.panels import FORECAST_PANELS, PROTOCOLS, Protocol, checksum, panel_rng
from darts_timevae.benchmark.promotions import plant
from darts_timevae.benchmark.quantiles import Forecast, coverage, pinball

_SEASONAL = tuple(name for name in FORECAST_PANELS if PROTOCOLS[name].season_length > 1)

Units = Callable[[TimeSeries, TimeSeries], TimeSeries]
"""Rescales its second argument, by statistics of the first."""


def _by_mean(train: TimeSeries, whole: TimeSeries) -> TimeSeries:
    return whole.with_values(whole.values() / np.abs(train.values()).mean(axis=0))


def _raw(train: TimeSeries, whole: TimeSeries) -> TimeSeries:
    return whole


def _by_darts_scaler(train: TimeSeries, whole: TimeSeries) -> TimeSeries:
    return Scaler().fit(train).transform(whole)


def _standardised(train: TimeSeries, whole: TimeSeries) -> TimeSeries:
    known = train.values()
    return whole.with_values((whole.values() - known.mean(axis=0)) / known.std(axis=0))


@dataclass(frozen=True)
class Setting:
    """One variant of the protocol.

    Attributes
    ----------
    n_series
        How many series to draw. None takes all that are long enough.
    n
        The steps to train on. None takes the panel's own, and 0 each series' whole history.
    width
        How many drawn series become the components of one. All of ETTh1's always do.
    n_seasons
        The seasons to train on, with one season of lags and half a season ahead. None keeps the
        panel's own protocol.
    delay
        The horizons that pass between the fit and the forecast that is scored.
    planted
        Whether promotions and closed days are planted on the series, and given as covariates.
    """

    description: str
    panels: tuple[str, ...] = FORECAST_PANELS
    units: Units = _by_mean
    n_series: int | None = 10
    n: int | None = None
    width: int = 1
    n_seasons: int | None = None
    delay: int = 0
    planted: bool = False

    @property
    def plentiful(self) -> bool:
        """Whether the only question is harm, so that rivals and most references are left out."""
        return self.n is not None

    def protocol(self, panel: str) -> Protocol:
        """Return the lengths with which this setting uses `panel`."""
        protocol = PROTOCOLS[panel]
        if self.n_seasons is None:
            return protocol
        season = protocol.season_length
        return protocol._replace(n=self.n_seasons * season, lags=season, horizon=season // 2)


SETTINGS = {
    "standard": Setting("10 short series, each divided by its mean"),
    "later": Setting("fitted once, and used a horizon later", delay=1),
    "two_seasons": Setting("10 series of two seasons", _SEASONAL, n_seasons=2),
    "three_seasons": Setting("10 series of three seasons", _SEASONAL, n_seasons=3),
    "raw": Setting("the standard series in their own units", units=_raw),
    "scaler": Setting("the standard series after Darts' Scaler", units=_by_darts_scaler),
    "zero_mean": Setting("the standard series with mean 0 and spread 1", units=_standardised),
    "multivariate": Setting(
        "the standard series in pairs, and two weeks of all of ETTh1",
        (*FORECAST_PANELS, "etth1"),
        width=2,
    ),
    "single": Setting("one short series", (*FORECAST_PANELS, "etth1"), n_series=1),
    "counts": Setting("10 short series of counts, mostly zero", ("carparts",), _raw),
    "promotions": Setting(
        "the standard series with planted promotions and closed days, known in advance",
        ("nn5_daily",),
        planted=True,
    ),
    "long_series": Setting("6,000 hours of one ETTh1 component", ("etth1",), n_series=1, n=6000),
    "whole_panels": Setting("every series with its whole history", n_series=None, n=0),
}


@dataclass(frozen=True)
class Task:
    """Series to fit on, and the held-out forecasts to make without fitting again."""

    panel: str
    protocol: Protocol
    train: list[TimeSeries]
    histories: list[TimeSeries]
    actuals: np.ndarray
    """(forecast, step, component): what follows each of `histories`."""
    scales: np.ndarray
    """(forecast, 1, component): the MASE scale of each."""
    plans: list[TimeSeries] | None = None
    """The future covariates of each of `train` and of `histories`, to the end of the horizon."""

    @property
    def checksum(self) -> int:
        return checksum(self.actuals, self.scales)

    def score(self, forecasts: np.ndarray) -> dict[str, float]:
        """Return the MASE of all steps, and of the next step alone."""
        errors = np.abs(forecasts - self.actuals) / self.scales
        return {"mase": float(errors.mean()), "next_step": float(errors[:, 0].mean())}

    def score_quantiles(self, forecast: Forecast) -> dict[str, float]:
        """Add the pinball loss on the scale of MASE, and the coverage of the 80% interval."""
        return self.score(forecast.point) | {
            "pinball": float((pinball(forecast.quantiles, self.actuals) / self.scales).mean()),
            "coverage": coverage(forecast.quantiles, self.actuals),
        }


def draw_task(setting: Setting, name: str, panel: list[TimeSeries], draw: int) -> Task:
    """Draw series from `panel`. Settings that differ only in units get the same series."""
    protocol = setting.protocol(name)
    rng = panel_rng(name, draw)
    horizon, n = protocol.horizon, setting.n or protocol.n
    # ETTh1 has few series, so draws differ in their dates and each makes many forecasts.
    n_origins = 1 if name != "etth1" else 30 if setting.plentiful else 7
    scored = n_origins * horizon
    held_out = scored + setting.delay * horizon
    if name == "etth1":
        dropped = int(rng.integers(max(len(panel[0]) - n - held_out, 0) + 1))
    else:  # With nothing to draw, whole panels differ in their origin.
        dropped = draw % horizon if setting.n_series is None else 0

    drawn: list[TimeSeries] = []
    for i in rng.permutation(len(panel)).tolist():
        end = len(panel[i]) - dropped
        if end >= n + held_out:
            one = _without_gaps(
                panel[i][0 if setting.n == 0 else end - n - held_out : end], held_out, scored
            )
            if mase_scale(one.values()[:-held_out], protocol.season_length).all():
                drawn.append(one)
        if len(drawn) == setting.n_series:
            break
    if len(drawn) < setting.width:
        raise ValueError(
            f"'{name}' has {len(drawn)} series that vary and have {n + held_out} steps. "
            "Check that its file is whole."
        )
    if setting.width > 1:
        width = len(drawn) if name == "etth1" else setting.width
        drawn = [_stacked(drawn[i : i + width]) for i in range(0, len(drawn) - width + 1, width)]

    plans = None
    if setting.planted:
        drawn, plans = plant(drawn, rng)
    drawn = [setting.units(one[:-held_out], one) for one in drawn]
    train = [one[:-held_out] for one in drawn]
    cuts = [(one, end) for one in drawn for end in range(len(one) - scored, len(one), horizon)]
    scales = np.array([mase_scale(one.values(), protocol.season_length) for one in train])
    return Task(
        name,
        protocol,
        train,
        histories=[one[:end] for one, end in cuts],
        actuals=np.array([one.values()[end : end + horizon] for one, end in cuts]),
        scales=scales.repeat(n_origins, axis=0)[:, None],
        plans=plans,
    )


def _without_gaps(series: TimeSeries, held_out: int, scored: int) -> TimeSeries:
    """Interpolate gaps, without a look past the end of the training part or of the history."""
    if not np.isnan(series.values(copy=False)).any():
        return series
    frame = pd.DataFrame(series.values())
    for later in (held_out, scored):
        frame.iloc[:-later] = frame.iloc[:-later].interpolate(limit_direction="both")
    return series.with_values(frame.interpolate(limit_direction="both").to_numpy())


def _stacked(group: list[TimeSeries]) -> TimeSeries:
    return TimeSeries(group[0].time_index, np.hstack([one.values() for one in group]))
