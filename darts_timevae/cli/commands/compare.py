"""`darts-timevae compare`."""

from argparse import Namespace
from typing import Any

import numpy as np

from darts_timevae.cli import plots
from darts_timevae.cli.arguments import given
from darts_timevae.cli.inputs import (
    build_model,
    in_flags,
    load_table,
    read_options,
    shows_progress,
    tell,
)
from darts_timevae.cli.own_output import check_outputs
from darts_timevae.tables.saving import SUFFIXES, save_frames
from darts_timevae.tables.sheet import counted
from darts_timevae.tables.table import Layout

_FEWEST_LAGS = 8
_MOST_RECENT_LAGS = 48
_MOST_LAGS = 288  # A day of five-minute steps
_FEWEST_ORIGINS = 2


def run(args: Namespace) -> None:
    check_outputs(args.output, [args.input], args.force, plots.SUFFIXES + SUFFIXES)
    table = load_table(args.input, read_options(args))
    # Late, so that a bad table is refused sooner.
    from darts.dataprocessing.transformers import Scaler

    from darts_timevae.augmentation import compare_augmentation
    from darts_timevae.augmentation.references import calendar_season

    lengths = [len(one) for one in table.series]
    cycle = calendar_season(table.series[0])
    lags, horizon = _lags_and_horizon(args, cycle, float(np.median(lengths)))
    forecaster = _forecaster(args.forecaster, lags, horizon, table.layout)
    if max(lengths) < (needed := forecaster.min_train_series_length + _FEWEST_ORIGINS * horizon):
        raise ValueError(
            f"A backtest needs {needed} steps, and the longest series has {max(lengths)}. "
            "Lower --lags or --horizon."
        )
    tell(f"Forecasting {counted(horizon, 'step')} from the last {lags} with {args.forecaster}.")
    with in_flags(args, table):
        comparison = compare_augmentation(
            forecaster,
            table.series,
            past_covariates=table.past_covariates,
            future_covariates=table.future_covariates,
            generator=build_model(args, table),
            data_transformers={"series": Scaler()},
            verbose=shows_progress(args),
            **given(args, "ratio", "variation", "n_origins", "n_seeds", "n_jobs", "random_state"),
        )
    print(comparison)
    for path in args.output:
        if path.suffix.lower() in plots.SUFFIXES:
            figure = plots.Figure((9, 5), layout="constrained")
            comparison.plot(figure.add_subplot())
            plots.save_figure(path, figure)
        else:
            save_frames(path, [comparison.table.reset_index()])
        tell(f"Wrote {path}.")


def _forecaster(name: str, lags: int, horizon: int, layout: Layout) -> Any:
    from darts import models

    if name == "nbeats":
        if layout.future:
            raise ValueError("nbeats takes no --future-covariates. Choose another --forecaster.")
        return models.NBEATSModel(lags, horizon, num_stacks=4, layer_widths=64, n_epochs=20)
    options = {
        "lags": lags,
        "output_chunk_length": horizon,
        "lags_past_covariates": lags if layout.past else None,
        "lags_future_covariates": [0] if layout.future else None,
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


def _lags_and_horizon(args: Namespace, cycle: int, length: float) -> tuple[int, int]:
    """Choose what the user left open, for series whose median length is `length`."""
    recent = int(np.clip(length // 4, 1, np.clip(cycle, _FEWEST_LAGS, _MOST_RECENT_LAGS)))
    horizon = args.horizon or max((args.lags or recent) // 2, 1)
    # Looking back a whole cycle needs room for a backtest, and half a cycle to learn from.
    room = length >= cycle + max(cycle / 2, (1 + _FEWEST_ORIGINS) * horizon + 1)
    return args.lags or (cycle if room and recent < cycle <= _MOST_LAGS else recent), horizon
