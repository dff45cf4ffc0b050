"""The parts benchmark: how well do `impute` and `denoise` repair real series?"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from darts_timevae import TimeVAE
from darts_timevae.benchmark import smoothers
from darts_timevae.benchmark.choices import chosen, chosen_draws
from darts_timevae.benchmark.damage import DAMAGES, GAPS, Damaged, draw_damaged
from darts_timevae.benchmark.experiment import Cell, Experiment, Row
from darts_timevae.benchmark.panels import FORECAST_PANELS, PROTOCOLS, checksum
from darts_timevae.benchmark.quantiles import coverage, quantiles_of
from darts_timevae.benchmark.summaries import by_panel, geometric_mean, with_notes
from darts_timevae.benchmark.weights import model_checksum, weights_for
from darts_timevae.data.checks import require_integer
from darts_timevae.storage import PathLike

DRAWS = (1000, 1001)

_Rival = Callable[[np.ndarray, np.ndarray, int], np.ndarray]
"""Repairs one series, given its damaged values, its original values and its season length."""

# The first of each is the baseline of the ratios.
_FILLERS: dict[str, _Rival] = {
    "linear": lambda values, _, __: smoothers.linear_interpolation(values),
    "seasonal": lambda values, _, season: smoothers.seasonal_interpolation(values, season),
}
_DENOISERS: dict[str, _Rival] = {
    "noisy": lambda values, _, __: values,
    "moving_average": lambda values, original, _: smoothers.best_moving_average(values, original),
    "stl": lambda values, _, season: smoothers.trend_and_season(values, season, robust=False),
    "robust_stl": lambda values, _, season: smoothers.trend_and_season(values, season, robust=True),
}
_OWN_METHODS = ("timevae", "untrained")
METHODS = (*_OWN_METHODS, *_FILLERS, *_DENOISERS)


def run(
    data: PathLike | None = None,
    *,
    draws: Iterable[int] = DRAWS,
    panels: Sequence[str] = FORECAST_PANELS,
    damages: Sequence[str] = tuple(DAMAGES),
    methods: Sequence[str] = METHODS,
    num_samples: int = 1000,
    max_steps: int | None = None,
    results: PathLike | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> pd.DataFrame:
    """Damage ten short series from each panel in each draw, repair them, and score the repairs.

    TimeVAE is fitted on the damaged series only, with weights that never saw their source.

    Parameters
    ----------
    data, draws, results, n_jobs, verbose
        As in every benchmark: see `darts_timevae.benchmark`.
    panels
        Any of `FORECAST_PANELS`.
    damages
        Any of `DAMAGES`. Gaps go to `impute`, and noise to `denoise`.
    methods
        Any of `METHODS`. The baselines ``"linear"`` and ``"noisy"`` always run.
    num_samples
        The samples from which the interval of `impute` is taken.
    max_steps
        A training budget for a quick trial, in place of the model's own.

    Returns
    -------
    pandas.DataFrame
        One row for each ``damage``, ``panel``, ``draw`` and ``method``, with its ``n_series``,
        the mean absolute ``error`` at the damaged steps, scaled as MASE is, and for `impute` the
        ``coverage`` of its 80% interval.
    """
    damages = chosen("damages", damages, tuple(DAMAGES))
    methods, draws = chosen("methods", methods, METHODS), chosen_draws(draws)
    own = {
        "num_samples": require_integer("num_samples", num_samples, 2),
        "max_steps": 0 if max_steps is None else require_integer("max_steps", max_steps, 1),
        "model": model_checksum(),
    }
    experiment = Experiment(results, n_jobs, verbose)
    loaded = experiment.load(data, chosen("panels", panels, FORECAST_PANELS))
    batches = []
    for damage, name, draw in product(damages, loaded, draws):
        damaged = draw_damaged(damage, name, loaded[name], draw)
        baseline, *rivals = _rivals(damage)
        wanted = [baseline, *(one for one in (*rivals, *_OWN_METHODS) if one in methods)]
        cells = [
            {"damage": damage, "panel": name, "draw": draw, "method": method}
            | {
                "n_series": len(damaged.series),
                "checksum": checksum(damaged.originals, damaged.values),
            }
            | (own if method in _OWN_METHODS else dict.fromkeys(own, 0))
            for method in wanted
        ]
        batches.append((partial(_run_methods, damaged), cells))
    experiment.run(batches)
    return experiment.table()


def summarize(results: pd.DataFrame) -> pd.DataFrame:
    """Average by damage and method. ``ratio`` is the error over that of the first method."""
    summary = results.groupby(["damage", "method"], sort=False).agg(
        error=("error", geometric_mean), coverage=("coverage", "mean")
    )
    baselines = [(damage, next(iter(_rivals(damage)))) for damage, _ in summary.index]
    summary.insert(1, "ratio", summary["error"] / summary.loc[baselines, "error"].to_numpy())
    return summary


def format_table(results: pd.DataFrame) -> str:
    """Return the summary of `run`'s results as text, with what is needed to read it."""
    summary, blocks = summarize(results), []
    for damage, rows in results.groupby("damage", sort=False):
        totals = summary.loc[damage]
        shown = by_panel(rows, "error").map("{:.3f}".format)
        shown.loc["all"] = totals["error"].map("{:.3f}".format)
        shown.loc[f"over {shown.columns[0]}"] = totals["ratio"].map("{:.3f}".format)
        if totals["coverage"].notna().any():
            shown.loc["80% covers"] = totals["coverage"].map("{:.1%}".format, "ignore")
        title = f"{'impute' if damage in GAPS else 'denoise'}, {damage}: {DAMAGES[str(damage)]}"
        text = shown.rename_axis(index=None, columns=None).to_string(na_rep="")
        blocks.append(f"{title}\n{text}")
    n_series = results.drop_duplicates(["panel", "draw"])["n_series"].sum()
    first = (
        f"Mean absolute error at the damaged steps of {n_series} drawn series, scaled as MASE is, "
        "as a geometric mean over runs."
    )
    averaged, steps = "moving_average" in set(results["method"]), results["max_steps"].max()
    notes = {
        "The moving average has the best width for each series, given the original.": averaged,
        f"TimeVAE's training is capped at {steps:,} steps.": steps,
    }
    return with_notes(results, blocks, first, notes)


def _rivals(damage: str) -> dict[str, _Rival]:
    return _FILLERS if damage in GAPS else _DENOISERS


def _run_methods(damaged: Damaged, cells: list[Cell]) -> list[Row]:
    return [
        (_score_timevae if cell["method"] in _OWN_METHODS else _score_rival)(damaged, cell)
        for cell in cells
    ]


def _score_rival(damaged: Damaged, cell: Cell) -> dict[str, float]:
    rival, season = _rivals(cell["damage"])[cell["method"]], PROTOCOLS[cell["panel"]].season_length
    pairs = zip(damaged.values, damaged.originals, strict=True)
    repaired = np.array([rival(values, original, season) for values, original in pairs])
    return {"error": damaged.error(repaired), "coverage": np.nan}


def _score_timevae(damaged: Damaged, cell: Cell) -> dict[str, float]:
    weights = weights_for(cell["method"], cell["panel"])
    model = TimeVAE(weights=weights, max_steps=cell["max_steps"] or None, random_state=cell["draw"])
    model.fit(damaged.series, verbose=False)
    repair, covered = model.impute if cell["damage"] in GAPS else model.denoise, np.nan
    repaired = np.array([one.univariate_values() for one in repair(damaged.series)])
    if cell["damage"] in GAPS:
        sampled = model.impute(damaged.series, num_samples=cell["num_samples"])
        samples = np.array([one.all_values()[:, 0] for one in sampled])[damaged.scored]
        covered = coverage(quantiles_of(samples), damaged.originals[damaged.scored])
    return {"error": damaged.error(repaired), "coverage": covered}
