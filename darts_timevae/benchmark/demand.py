"""The demand benchmark: how well does TimeVAE forecast sparse demand and new series?"""

import logging
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from darts_timevae.benchmark import cold_start, sparse_demand
from darts_timevae.benchmark.averages import geometric_mean
from darts_timevae.benchmark.choices import chosen, chosen_draws
from darts_timevae.benchmark.forecast_methods import UnavailableError
from darts_timevae.benchmark.grid import Cell, Rows, run_batches
from darts_timevae.benchmark.panels import load_panels
from darts_timevae.benchmark.weights import model_checksum
from darts_timevae.data.checks import require_integer
from darts_timevae.storage import PathLike

DRAWS = (1000, 1001, 1002, 1003)
"""The draws to report. Draws 0 to 99 are for development."""
PARTS = {"sparse": sparse_demand, "cold_start": cold_start}
METHODS = tuple(dict.fromkeys(name for part in PARTS.values() for name in part.METHODS))

_TITLES = {
    "sparse": "RMSSE. `timevae` is the mean of its paths",
    "cold_start": "absolute error over the series' mean. `timevae` is fitted on the old series",
}

logger = logging.getLogger(__name__)


def run(
    data: PathLike | None = None,
    *,
    draws: Iterable[int] = DRAWS,
    parts: Sequence[str] = tuple(PARTS),
    methods: Sequence[str] = METHODS,
    num_samples: int = 1000,
    results: PathLike | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> pd.DataFrame:
    """Forecast sparse counts, and series with a few steps of history, beside simple rivals.

    Each panel is forecast with pretrained weights that never saw its source.

    Parameters
    ----------
    data
        A folder with ``panels/carparts.csv``, ``jewelry_weekly.csv`` and ``nn5_daily.csv``.
        Missing panels are skipped, and `format_table` names them.
    draws
        The seeds that pick the series and origins, and drive the models.
    parts
        Any of ``"sparse"`` and ``"cold_start"``.
    methods
        Any of `METHODS`, of which each part runs its own. ``"croston"``, ``"sba"`` and ``"tsb"``
        need `statsforecast`, and ``"chronos2"`` downloads its weights. Each is skipped if it
        cannot be loaded, unless `results` holds all its rows.
    num_samples
        The paths whose mean is TimeVAE's forecast of sparse demand.
    results
        A file that keeps each result as it finishes, and from which a later run resumes.
        TimeVAE's rows are made again when its weights or code change; the others are kept.
    n_jobs
        The number of joblib workers.
    verbose
        Whether to show progress bars.

    Returns
    -------
    pandas.DataFrame
        One row for each ``part``, ``panel``, ``draw`` and ``method``, with its ``error``: RMSSE
        for sparse demand, and for a cold start the absolute error over the series' mean. Sparse
        demand also has the RMSSE ``pooled`` over series before the root is taken, and the share
        of forecast values that are ``whole`` numbers.
    """
    parts, methods = chosen("parts", parts, tuple(PARTS)), chosen("methods", methods, METHODS)
    draws, num_samples = chosen_draws(draws), require_integer("num_samples", num_samples, 2)
    if not (parts := [part for part in parts if set(methods) & set(PARTS[part].METHODS)]):
        raise ValueError("None of `methods` belongs to these `parts`. Widen either choice.")
    loaded, skipped = load_panels(data, [name for part in parts for name in PARTS[part].PANELS])
    tasks = {
        (part, name): {draw: PARTS[part].draw(name, loaded[name], draw) for draw in draws}
        for part in parts
        for name in PARTS[part].PANELS
        if name in loaded
    }
    model, tables, missing = model_checksum(), [], {}
    for method in methods:
        batches = [
            (partial(_run_panel, drawn), _cells(part, name, method, drawn, model, num_samples))
            for (part, name), drawn in tasks.items()
            if method in PARTS[part].METHODS
        ]
        try:
            if batches:
                tables.append(run_batches(batches, results=results, n_jobs=n_jobs, verbose=verbose))
        except UnavailableError as error:
            missing[method] = str(error)
    if not tables:
        raise UnavailableError(
            " ".join(f"{name} cannot run. {why}" for name, why in missing.items())
        )
    for name, why in missing.items():
        logger.warning(f"Skipped {name}: {why}")
    table = pd.concat(tables).sort_values(
        "part", key=lambda column: column.map(parts.index), kind="stable", ignore_index=True
    )
    table.attrs["skipped"] = skipped | missing
    return table


def summarize(results: pd.DataFrame) -> pd.DataFrame:
    """Return, by part, panel and method, the geometric mean of ``error`` over draws.

    Where sparse demand ran, there is also that of ``pooled``, and the mean of ``whole``.
    """
    averages = {"error": geometric_mean, "pooled": geometric_mean, "whole": np.average}
    runs = results.groupby(["part", "panel", "method"], sort=False)
    return runs.agg({name: how for name, how in averages.items() if name in results})


def format_table(results: pd.DataFrame) -> str:
    """Return the summary of `run`'s results as text, with what is needed to read it."""
    blocks = []
    for part, own in summarize(results).reset_index().groupby("part", sort=False):
        table = own.pivot(index="method", columns="panel", values="error").map("{:.3f}".format)
        if part == "sparse":
            table["pooled"] = own.set_index("method")["pooled"].map("{:.3f}".format)
            table["whole"] = own.set_index("method")["whole"].map("{:.1%}".format)
        order = [name for name in PARTS[str(part)].METHODS if name in table.index]
        table = table.loc[order].rename_axis(index=None, columns=None)
        blocks.append(f"{part}: {_TITLES[str(part)]}\n{table.to_string()}")
    draws = ", ".join(map(str, results["draw"].unique()))
    notes = [f"Errors are geometric means over draws. Draws: {draws}."]
    if "whole" in results:
        notes.append(
            "The mean of the series' RMSSE favours forecasts near 0, and `pooled`, which takes the "
            "root last, does not. `whole` is the share of values that are whole numbers."
        )
    if results["model"].any():
        notes.append("TimeVAE forecasts each panel with weights that never saw its source.")
    if "chronos2" in set(results["method"]):
        notes.append("Chronos-2 reads the new series alone, and may have seen them in training.")
    notes += [f"Skipped {name}: {why}" for name, why in results.attrs.get("skipped", {}).items()]
    return "\n\n".join([*blocks, "\n".join(notes)])


def _cells(
    part: str, panel: str, method: str, tasks: dict[int, Any], model: int, num_samples: int
) -> list[Cell]:
    options = {
        "model": model if method.startswith("timevae") else 0,
        "num_samples": num_samples if (part, method) == ("sparse", "timevae") else 0,
    }
    return [
        {"part": part, "panel": panel, "draw": draw, "method": method, "checksum": task.checksum}
        | options
        for draw, task in tasks.items()
    ]


def _run_panel(tasks: dict[int, Any], cells: list[Cell]) -> list[Rows]:
    """Load one method once, and score it on each draw from one panel."""
    first = cells[0]
    part = PARTS[first["part"]]
    method = part.load_method(first["method"], first["panel"], first["num_samples"])
    draws = [cell["draw"] for cell in cells]
    return [[part.score(tasks[draw], method(tasks[draw], draw))] for draw in draws]
