"""The demand benchmark: how well does TimeVAE forecast sparse demand and new series?"""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from darts_timevae.benchmark import cold_start, sparse_demand
from darts_timevae.benchmark.choices import chosen, chosen_draws
from darts_timevae.benchmark.experiment import Batch, Cell, Experiment, Row
from darts_timevae.benchmark.summaries import geometric_mean, with_notes
from darts_timevae.benchmark.weights import model_checksum
from darts_timevae.data.checks import require_integer
from darts_timevae.storage import PathLike

DRAWS = (1000, 1001, 1002, 1003)
PARTS = {"sparse": sparse_demand, "cold_start": cold_start}
METHODS = tuple(dict.fromkeys(name for part in PARTS.values() for name in part.METHODS))

_TITLES = {
    "sparse": "RMSSE. `timevae` is the mean of its paths",
    "cold_start": "absolute error over the series' mean. `timevae` is fitted on the old series",
}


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

    Parameters
    ----------
    data, draws, results, n_jobs, verbose
        As in every benchmark: see `darts_timevae.benchmark`.
    parts, methods
        Any of `PARTS`, and of `METHODS`, of which each part runs its own.
    num_samples
        The paths whose mean is TimeVAE's forecast of sparse demand.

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
    experiment = Experiment(results, n_jobs, verbose)
    loaded = experiment.load(data, [name for part in parts for name in PARTS[part].PANELS])
    tasks = {
        (part, name): {draw: PARTS[part].draw(name, loaded[name], draw) for draw in draws}
        for part in parts
        for name in PARTS[part].PANELS
        if name in loaded
    }
    model, batches = model_checksum(), dict[str, list[Batch]]()
    for method in methods:
        batches[method] = [
            (partial(_run_panel, drawn), _cells(part, name, method, drawn, model, num_samples))
            for (part, name), drawn in tasks.items()
            if method in PARTS[part].METHODS
        ]
    experiment.run_each(batches)
    return experiment.table("part", parts)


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
    sparse, timevae = "whole" in results, results["model"].any()
    chronos2 = "chronos2" in set(results["method"])
    notes = {
        "The mean of the series' RMSSE favours forecasts near 0, and `pooled`, which takes the "
        "root last, does not. `whole` is the share of values that are whole numbers.": sparse,
        "TimeVAE forecasts each panel with weights that never saw its source.": timevae,
        "Chronos-2 reads the new series alone, and may have seen them in training.": chronos2,
    }
    return with_notes(results, blocks, "Errors are geometric means over draws.", notes)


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


def _run_panel(tasks: dict[int, Any], cells: list[Cell]) -> list[Row]:
    """Load one method once, and score it on each draw from one panel."""
    first = cells[0]
    part = PARTS[first["part"]]
    method = part.load_method(first["method"], first["panel"], first["num_samples"])
    draws = [cell["draw"] for cell in cells]
    return [part.score(tasks[draw], method(tasks[draw], draw)) for draw in draws]
