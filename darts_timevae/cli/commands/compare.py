"""`darts-timevae compare`."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from darts import TimeSeries

from darts_timevae.cli.arguments import given
from darts_timevae.cli.inputs import (
    build_model,
    load_table,
    naming_series,
    read_options,
    shows_progress,
    tell,
)
from darts_timevae.cli.paths import TABLE_SUFFIXES, check_outputs
from darts_timevae.cli.reading import Table
from darts_timevae.cli.sheet import counted, listed
from darts_timevae.cli.writing import write_frames
from darts_timevae.storage import atomic_path

if TYPE_CHECKING:
    from darts_timevae.augmentation.comparison import Comparison

_PLOT_SUFFIXES = (".png", ".svg", ".pdf")
_FEWEST_LAGS = 8
_MOST_LAGS = 48
# A series must allow this many forecasts, since the shortest one limits the origins of all.
_FEWEST_ORIGINS = 2


def run(args: Namespace) -> None:
    check_outputs(args.output, [args.input], _PLOT_SUFFIXES + TABLE_SUFFIXES)
    table = _without_gaps(load_table(args.input, read_options(args)))
    # Late, so that a bad table is refused sooner.
    from darts.dataprocessing.transformers import Scaler

    from darts_timevae.augmentation import compare_augmentation
    from darts_timevae.augmentation.references import calendar_season

    cycle = np.clip(calendar_season(table.series[0]), _FEWEST_LAGS, _MOST_LAGS)
    lags = args.lags or int(np.clip(np.median([len(s) for s in table.series]) // 4, 1, cycle))
    horizon = args.forecast_horizon or max(lags // 2, 1)
    forecaster = _forecaster(args.forecaster, lags, horizon, bool(table.future_covariates))
    table = _long_enough(table, forecaster.min_train_series_length + _FEWEST_ORIGINS * horizon)
    tell(f"Forecasting {counted(horizon, 'step')} from the last {lags} with {args.forecaster}.")
    with naming_series(table):
        comparison = compare_augmentation(
            forecaster,
            table.series,
            future_covariates=table.future_covariates,
            generator=build_model(args),
            data_transformers={"series": Scaler()},
            verbose=shows_progress(args),
            **given(args, "ratio", "variation", "n_origins", "n_seeds", "n_jobs", "random_state"),
        )
    print(comparison)
    for path in args.output:
        if path.suffix.lower() in _PLOT_SUFFIXES:
            _write_plot(path, comparison)
        else:
            write_frames(path, [comparison.table.reset_index()])
        tell(f"Wrote {path}.")


def _forecaster(name: str, lags: int, horizon: int, has_future: bool) -> Any:
    from darts import models

    if name == "nbeats":
        if has_future:
            raise ValueError("nbeats takes no --future-covariates. Choose another --forecaster.")
        return models.NBEATSModel(lags, horizon, num_stacks=4, layer_widths=64, n_epochs=20)
    options = {
        "lags": lags,
        "output_chunk_length": horizon,
        "lags_future_covariates": [0] if has_future else None,
        "use_static_covariates": False,  # Regression models refuse those that are text.
    }
    if name == "lightgbm":
        try:
            import lightgbm  # noqa: F401
        except ImportError:
            raise ImportError("This forecaster needs LightGBM: pip install lightgbm.") from None
        return models.LightGBMModel(**options, verbose=-1)
    kind = {"linear": models.LinearRegressionModel, "forest": models.RandomForestModel}[name]
    return kind(**options)


def _without_gaps(table: Table) -> Table:
    """Forecasters refuse NaN. Filling forward lets no later value into the past."""
    series: list[TimeSeries] = []
    n_cut = n_filled = 0
    for i, one in enumerate(table.series):
        if np.isnan(one.values(copy=False)).any():
            frame = pd.DataFrame(one.values(copy=False))
            filled = frame.ffill().loc[: frame.last_valid_index()].dropna()
            if filled.empty:
                empty = listed(one.components[frame.isna().all()].tolist())
                raise ValueError(f"{table.name(i)} has no value in {empty}. Pass it to --ignore.")
            n_cut += len(frame) - len(filled)
            n_filled += int(frame.loc[filled.index].isna().sum().sum())
            one = one.with_times_and_values(
                one.time_index[filled.index[0] : filled.index[-1] + 1], filled.to_numpy()
            )
        series.append(one)
    if n_cut:
        tell(f"Cut {counted(n_cut, 'row')} with missing values off the ends of the series.")
    if n_filled:
        tell(f"Filled {counted(n_filled, 'missing value')} with the last known one.")
    return replace(table, series=series)


def _long_enough(table: Table, needed: int) -> Table:
    kept = [i for i, one in enumerate(table.series) if len(one) >= needed]
    if not kept:
        raise ValueError(
            f"A backtest needs {needed} steps, and the longest series has "
            f"{max(map(len, table.series))}. Lower --lags or --horizon."
        )
    if len(kept) < len(table.series):
        tell(f"Left out {len(table.series) - len(kept):,} series of fewer than {needed} steps.")
    return table.select(kept)


def _write_plot(path: Path, comparison: "Comparison") -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4), layout="constrained")  # Not pyplot, which needs a backend.
    comparison.plot(figure.add_subplot())
    with atomic_path(path) as draft:
        figure.savefig(draft, format=path.suffix[1:].lower())
