"""What augmentation costs in CPU time, in fits of the forecaster that it serves."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from darts import TimeSeries
from darts.models import LinearRegressionModel, TiDEModel

from darts_timevae.augmentation import AugmentedForecaster, augment
from darts_timevae.benchmark.timing import Row, cpu_seconds
from darts_timevae.training.quiet import quiet_lightning

NOTE = (
    "`cost` rows are CPU times on one thread, and `fits` is their ratio to the baseline: a linear "
    "fit on the output of augment, or a plain fit of TiDE."
)

_LAGS, _HORIZON, _EPOCHS = 24, 12, 10


def measure(panel: list[TimeSeries]) -> Iterator[Row]:
    """Time `augment` and a wrapped TiDE with their defaults, on `panel` as monthly series."""
    series = [_monthly(one) for one in panel]
    linear = partial(LinearRegressionModel, lags=_LAGS, output_chunk_length=_HORIZON)
    for task, model in {"augment": None, "augment with model=": linear()}.items():
        work = partial(augment, series, model=model, verbose=False)
        made = work()["series"]
        fit = cpu_seconds(partial(linear().fit, made))
        yield _row(task, len(made) - len(series), cpu_seconds(work), fit)

    tide = partial(
        TiDEModel,
        _LAGS,
        _HORIZON,
        n_epochs=_EPOCHS,
        random_state=0,
        pl_trainer_kwargs={"accelerator": "cpu"},
    )
    wrapper = AugmentedForecaster(tide(), random_state=0)  # Each of its fits starts afresh.
    with quiet_lightning():
        plain = cpu_seconds(lambda: tide().fit(series, verbose=False))
        wrapped = cpu_seconds(partial(wrapper.fit, series, verbose=False))
    yield _row(f"wrapped TiDE, {_EPOCHS} epochs", wrapper.n_synthetic, wrapped, plain)


def _monthly(series: TimeSeries) -> TimeSeries:
    values = series.values().astype(np.float32)
    months = pd.date_range("2000", periods=len(series), freq="MS")
    return TimeSeries(months, values / np.abs(values).mean())


def _row(task: str, n_twins: int, seconds: float, baseline: float) -> Row:
    # Adding nothing is cheap, so the number of twins belongs to the figure.
    return {
        "task": f"{task} ({n_twins:,} twins)",
        "seconds": seconds,
        "peak_mb": np.nan,
        "baseline": baseline,
        "fits": seconds / baseline,
    }
