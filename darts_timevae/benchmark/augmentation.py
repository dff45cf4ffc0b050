"""The augmentation benchmark: does training on synthetic series lower forecast error?"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import pandas as pd

from darts_timevae.augmentation.synthesis import Ratio, Recipe
from darts_timevae.benchmark.arms import ARMS, Options, applies, score_arm
from darts_timevae.benchmark.augmentation_tables import format_table, summarize
from darts_timevae.benchmark.choices import chosen, chosen_draws
from darts_timevae.benchmark.experiment import Batch, Cell, Experiment, Row
from darts_timevae.benchmark.forecasters import (
    ALL_FORECASTERS,
    FORECASTERS,
    WITH_COVARIATES,
    unavailable,
)
from darts_timevae.benchmark.panels import PROTOCOLS
from darts_timevae.benchmark.references import load_reference, shape_of
from darts_timevae.benchmark.settings import SETTINGS, Task, draw_task
from darts_timevae.benchmark.weights import model_checksum
from darts_timevae.data.checks import require_integer
from darts_timevae.storage import PathLike

__all__ = ["ARMS", "DRAWS", "FORECASTERS", "REFERENCES", "format_table", "run", "summarize"]

DRAWS = (1000, 1001, 1002, 1003)
REFERENCES = ("seasonal_naive", "holt_winters", "timevae", "ets_theta", "chronos2")

_WHEN_PLENTIFUL = ("none", "default", "seasonal_naive")

_Tasks = dict[tuple[str, str, int], Task]
"""By setting, panel and draw."""


def run(
    data: PathLike | None = None,
    *,
    draws: Iterable[int] = DRAWS,
    settings: Sequence[str] = ("standard",),
    panels: Sequence[str] = tuple(PROTOCOLS),
    arms: Sequence[str] = ARMS + REFERENCES,
    forecasters: Sequence[str] = FORECASTERS,
    ratio: Ratio = "auto",
    variation: float = 1.0,
    paper_steps: int = 1000,
    neural_steps: int = 600,
    results: PathLike | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> pd.DataFrame:
    """Fit forecasters with and without synthetic series, and score their forecasts.

    Parameters
    ----------
    data, draws, results, n_jobs, verbose
        As in every benchmark: see `darts_timevae.benchmark`.
    settings
        Keys of `SETTINGS`, or ``"all"``.
    panels
        Limits each setting to these of its panels.
    arms
        Any of `ARMS` and `REFERENCES`. ``"none"`` always runs, since the rest are compared with
        it. Settings with plenty of data run only none, default and seasonal_naive.
    forecasters
        Any of the five `FORECASTERS`, ``"lightgbm"`` and ``"quantile_lightgbm"``, which are
        skipped without LightGBM, ``"quantile_network"`` and ``"next_step_score"``, or ``"all"``.
        The promotions setting runs only linear, trees and the two of LightGBM, which take its
        covariates, and has no paper arm.
    ratio, variation
        The options of the default, untrained and no_model arms.
    paper_steps
        The cap on the training steps of ``TimeVAE.paper()``.
    neural_steps
        The training steps of N-BEATS and of the quantile network, the same in every arm.

    Returns
    -------
    pandas.DataFrame
        One row for each ``setting``, ``panel``, ``draw``, ``arm`` and ``forecaster``, with its
        ``mase``, that of the ``next_step`` alone, and the ``ratio`` of synthetic points. In the
        wrapped arms that is the ratio asked for, or 0 if nothing was added. Probabilistic
        forecasters and references also have ``pinball`` and ``coverage``, and the LSTM has only
        its ``next_step_score``.
    """
    settings = chosen("settings", settings, tuple(SETTINGS))
    panels = chosen("panels", panels, tuple(PROTOCOLS))
    arms = list(dict.fromkeys(["none", *chosen("arms", arms, ARMS + REFERENCES)]))
    forecasters = chosen("forecasters", forecasters, ALL_FORECASTERS)
    draws = chosen_draws(draws)
    Recipe.checked(None, ratio, variation)
    options = Options(
        ratio,
        variation,
        require_integer("paper_steps", paper_steps, 1),
        require_integer("neural_steps", neural_steps, 1),
        model_checksum("augmentation"),
    )
    experiment, missing = Experiment(results, n_jobs, verbose), unavailable(forecasters)
    forecasters = [name for name in forecasters if name not in missing]
    experiment.go_without(missing, hopeless=not forecasters)
    if not set(forecasters) & set(WITH_COVARIATES):
        planted = [one for one in settings if SETTINGS[one].planted]
        why = f"It needs one of the forecasters {list(WITH_COVARIATES)}, which take covariates."
        if planted == settings:
            raise ValueError(f"The setting {planted[0]} cannot run. {why}")
        settings = [one for one in settings if one not in planted]
        experiment.go_without(dict.fromkeys(planted, why), hopeless=False)
    wanted = [(one, name) for one in settings for name in SETTINGS[one].panels if name in panels]
    if not wanted:
        raise ValueError("None of `panels` belongs to these `settings`. Widen either choice.")
    loaded = experiment.load(data, [name for _, name in wanted])
    tasks = {
        (setting, name, draw): draw_task(SETTINGS[setting], name, loaded[name], draw)
        for setting, name in wanted
        if name in loaded
        for draw in draws
    }
    experiment.run(_arm_batches([arm for arm in arms if arm in ARMS], forecasters, tasks, options))
    references = [arm for arm in arms if arm in REFERENCES]
    experiment.run_each({name: _reference_batches(name, tasks, options) for name in references})
    return experiment.table("setting", settings)


def _arm_batches(
    arms: list[str], forecasters: list[str], tasks: _Tasks, options: Options
) -> list[Batch]:
    """One batch for each task and arm, so that forecasters share a training set where they can."""
    return [
        (
            partial(_run_arm, task, options),
            [
                _cell(key, task, arm, name, options)
                for name in forecasters
                if applies(arm, name, task)
            ],
        )
        for key, task in tasks.items()
        for arm in arms
        if _runs_in(key[0], arm)
    ]


def _reference_batches(name: str, tasks: _Tasks, options: Options) -> list[Batch]:
    """One batch for each shape of task, so that a pretrained model is seldom loaded."""
    own = {"model": model_checksum()} if name == "timevae" else {}
    groups: dict[Any, _Tasks] = {}
    for key, task in tasks.items():
        if _runs_in(key[0], name):
            groups.setdefault(shape_of(task), {})[key] = task
    return [
        (
            partial(_run_reference, group),
            [{**_cell(key, task, name, "", options), **own} for key, task in group.items()],
        )
        for group in groups.values()
    ]


def _runs_in(setting: str, arm: str) -> bool:
    return arm in _WHEN_PLENTIFUL or not SETTINGS[setting].plentiful


def _cell(
    key: tuple[str, str, int], task: Task, arm: str, forecaster: str, options: Options
) -> Cell:
    names = dict(zip(("setting", "panel", "draw"), key, strict=True))
    which = {"arm": arm, "forecaster": forecaster, "checksum": task.checksum}
    return {**names, **which, **options.that_affect(arm, forecaster)}


def _run_arm(task: Task, options: Options, cells: list[Cell]) -> Iterator[Row]:
    forecasters = [cell["forecaster"] for cell in cells]
    return score_arm(cells[0]["arm"], forecasters, task, options, cells[0]["draw"])


def _run_reference(tasks: _Tasks, cells: list[Cell]) -> list[Row]:
    wanted = [tasks[cell["setting"], cell["panel"], cell["draw"]] for cell in cells]
    reference = load_reference(cells[0]["arm"], wanted[0])
    return [
        task.score_quantiles(reference(task, cell["draw"])) | {"ratio": 0.0}
        for task, cell in zip(wanted, cells, strict=True)
    ]
