"""The forecast benchmark: how well does TimeVAE itself forecast short series?"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from darts import TimeSeries

from darts_timevae import TimeVAEForecaster
from darts_timevae.benchmark.choices import chosen, chosen_draws
from darts_timevae.benchmark.experiment import Batch, Cell, Experiment, Row, UnavailableError
from darts_timevae.benchmark.panels import FORECAST_PANELS
from darts_timevae.benchmark.references import load_chronos2, load_reference
from darts_timevae.benchmark.settings import SETTINGS, Task, draw_task
from darts_timevae.benchmark.summaries import by_panel, geometric_mean, with_notes
from darts_timevae.benchmark.timing import cpu_seconds
from darts_timevae.benchmark.weights import model_checksum
from darts_timevae.data.checks import require_integer
from darts_timevae.storage import PathLike
from darts_timevae.training.quiet import quiet_lightning

DRAWS = tuple(range(1000, 1020))
METHODS = ("timevae", "untrained", "seasonal_naive", "ets_theta", "chronos2")

_OWN_METHODS, _BASELINE = METHODS[:2], "chronos2"
_N_TIMED = 100


def run(
    data: PathLike | None = None,
    *,
    draws: Iterable[int] = DRAWS,
    panels: Sequence[str] = FORECAST_PANELS,
    methods: Sequence[str] = METHODS,
    num_samples: int = 1000,
    speed: bool = True,
    results: PathLike | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> pd.DataFrame:
    """Forecast ten short series from each panel in each draw, and score the forecasts.

    Parameters
    ----------
    data, draws, results, n_jobs, verbose
        As in every benchmark: see `darts_timevae.benchmark`.
    panels, methods
        Any of `FORECAST_PANELS`, and of `METHODS`.
    num_samples
        The paths from which TimeVAE's quantiles are taken.
    speed
        Whether to time TimeVAE against Chronos-2 on the first monthly panel, if both are among
        `methods`. Times are never taken from `results`.

    Returns
    -------
    pandas.DataFrame
        One row for each ``method``, ``panel`` and ``draw``, with the ``mase`` of the point
        forecast, the ``pinball`` loss on the same scale, and the ``coverage`` of the 80% interval.
    """
    methods, draws = chosen("methods", methods, METHODS), chosen_draws(draws)
    num_samples = require_integer("num_samples", num_samples, 2)
    experiment = Experiment(results, n_jobs, verbose)
    loaded = experiment.load(data, chosen("panels", panels, FORECAST_PANELS))
    tasks = [
        {draw: draw_task(SETTINGS["standard"], name, panel, draw) for draw in draws}
        for name, panel in loaded.items()
    ]
    own = {"model": model_checksum(), "num_samples": num_samples}
    experiment.run_each({name: [_batch(name, drawn, own) for drawn in tasks] for name in methods})
    table = experiment.table()
    monthly = [name for name in loaded if name.endswith("_monthly")]
    if speed and monthly and {"timevae", _BASELINE} <= set(table["method"]):
        try:
            table.attrs["speed"] = _speed(monthly[0], loaded[monthly[0]], num_samples)
        except UnavailableError as error:
            table.attrs["skipped"]["speed"] = str(error)
    return table


def summarize(results: pd.DataFrame) -> pd.DataFrame:
    """Average each method's scores, and give the errors over those of Chronos-2 if it ran."""
    summary = results.groupby("method", sort=False).agg(
        mase=("mase", geometric_mean),
        pinball=("pinball", geometric_mean),
        coverage=("coverage", np.average),
    )
    if _BASELINE in summary.index:
        for name in ("mase", "pinball"):
            summary[f"{name}_ratio"] = summary[name] / summary.loc[_BASELINE, name]
    return summary


def format_table(results: pd.DataFrame) -> str:
    """Return the summary of `run`'s results as text, with what is needed to read it."""
    summary, decimals = summarize(results).rename_axis(None), "{:.3f}".format
    panels = by_panel(results, "mase").rename_axis(index=None, columns=None)
    blocks = [
        summary.to_string(float_format=decimals, formatters={"coverage": "{:.1%}".format}),
        f"MASE by panel\n{panels.to_string(float_format=decimals)}",
    ]
    if "speed" in results.attrs:
        blocks.append(results.attrs["speed"])
    first = (
        "MASE and pinball loss are geometric means over panels and draws. `coverage` is that of "
        "the 80% interval."
    )
    notes = {
        "TimeVAE forecasts each panel with weights that never saw its source.": "timevae",
        "Ratios are to Chronos-2, which may have seen these panels in its training.": _BASELINE,
    }
    return with_notes(
        results, blocks, first, {k: name in summary.index for k, name in notes.items()}
    )


def _batch(method: str, tasks: dict[int, Task], own: dict[str, int]) -> Batch:
    options = own if method in _OWN_METHODS else dict.fromkeys(own, 0)
    return partial(_run_panel, tasks), [
        {"method": method, "panel": task.panel, "draw": draw, "checksum": task.checksum, **options}
        for draw, task in tasks.items()
    ]


def _run_panel(tasks: dict[int, Task], cells: list[Cell]) -> Iterator[Row]:
    """Load one method once, and score it on each draw from one panel."""
    method = load_reference(cells[0]["method"], tasks[cells[0]["draw"]], cells[0]["num_samples"])
    for draw in (cell["draw"] for cell in cells):
        scores = tasks[draw].score_quantiles(method(tasks[draw], draw))
        yield {name: scores[name] for name in ("mase", "pinball", "coverage")}


def _speed(name: str, panel: list[TimeSeries], num_samples: int) -> str:
    """Time warm models on `_N_TIMED` series of a panel, or on as many as it has."""
    task = draw_task(replace(SETTINGS["standard"], n_series=_N_TIMED), name, panel, draw=0)
    n, horizon, series = task.protocol.n, task.protocol.horizon, task.histories
    rival = partial(load_chronos2(n, horizon).predict, predict_likelihood_parameters=True)
    own = TimeVAEForecaster(random_state=0).fit(series).predict
    with quiet_lightning():
        baseline = cpu_seconds(partial(rival, horizon, series))
    lines = [
        f"CPU time on one thread to predict {horizon} steps of {len(series)} series of {n} steps",
        f"chronos2: {baseline:.3f} s",
    ]
    for label, count in (("the median", 1), (f"{num_samples:,} paths", num_samples)):
        seconds = cpu_seconds(partial(own, horizon, series, num_samples=count))
        lines.append(f"timevae, {label}: {seconds:.3f} s, {baseline / seconds:.1f}x its speed")
    return "\n".join(lines)
