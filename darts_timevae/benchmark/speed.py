"""Time and peak memory of each interface, beside the published recipe in the same run."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from darts import TimeSeries
from darts.models import LinearRegressionModel
from numpy.lib.stride_tricks import sliding_window_view
from threadpoolctl import threadpool_limits
from tqdm.auto import tqdm

from darts_timevae.augmentation import AugmentedForecaster, augment
from darts_timevae.benchmark import augmentation_cost
from darts_timevae.benchmark.choices import require_known
from darts_timevae.benchmark.datasets import WINDOW_LENGTH, load_dataset
from darts_timevae.benchmark.plain_loop import PlainLoop
from darts_timevae.benchmark.timing import Row, in_new_process, timed
from darts_timevae.evaluation import evaluate
from darts_timevae.models import TimeVAE, TimeVAEForecaster
from darts_timevae.storage import PathLike

SECTIONS = ("stockv", "energy", "augment", "cost", "growth", "start-up")

# (series, steps, components, window) at a tenth of the size and at full size
_GROWTH = {
    "rows": [(1, 1_000_000, 1, 24), (1, 10_000_000, 1, 24)],
    "series": [(5_000, 60, 1, 24), (50_000, 60, 1, 24)],
    "components": [(1, 2_000, 20, 24), (1, 2_000, 200, 24)],
    "window": [(1, 30_000, 1, 144), (1, 30_000, 1, 1_440)],
}
# (series, steps) to generate
_OUTPUTS = [(1, 100_000), (1, 1_000_000), (50_000, 24), (500_000, 24)]
# Series of 60 steps with a future covariate, and what is done with them
_PANELS, _PANEL_TASKS = (1_000, 10_000), ("forecast", "augment", "decompose", "generate_panel")


def run(
    data: PathLike | None = None,
    *,
    sections: Sequence[str] = SECTIONS,
    threads: int = 1,
    max_steps: int | None = None,
    verbose: bool = True,
) -> pd.DataFrame:
    """Time each interface. Run nothing else meanwhile.

    Parameters
    ----------
    data
        The data folder, as in `load_dataset`. Sections that name a data set need it.
    sections
        Any of `SECTIONS`.
    threads
        The CPU threads that both sides may use. Both use one GPU if there is one.
    max_steps
        A training budget for a quick trial, in place of the model's own.
    verbose
        Whether to show progress.

    Returns
    -------
    pandas.DataFrame
        One row per task: its `seconds`, the `peak_mb` by which the process grew, and where there
        is one, the `baseline` in seconds and the `speedup` over it. The ``"cost"`` section gives
        the CPU time of augmentation on one thread, and in `fits` its ratio to the forecaster's fit.
    """
    require_known("sections", sections, SECTIONS)
    loaded = {name: load_dataset(data, name) for name in sections if name in SECTIONS[:2]}
    new_model = partial(TimeVAE, max_steps=max_steps, random_state=0)
    steps = min(max_steps or 300, 300)
    rows, before = [], torch.get_num_threads()
    try:
        torch.set_num_threads(threads)
        with threadpool_limits(threads), torch.random.fork_rng():
            _warm_up()
            for section in tqdm(sections, disable=not verbose, unit="section"):
                if section in loaded:
                    tasks = _interfaces(loaded[section].series, new_model, steps)
                elif section == "augment":
                    tasks = _augmentation(new_model, steps)
                elif section == "cost":
                    tasks = augmentation_cost.measure(_simulated(10, 60, 1))
                else:
                    tasks = _growth(new_model, threads) if section == "growth" else _start_up()
                rows += [{"section": section, **row} for row in tasks]
    finally:
        torch.set_num_threads(before)
    results = pd.DataFrame(rows).assign(speedup=lambda table: table["baseline"] / table["seconds"])
    results.attrs["machine"] = f"{threads} thread(s), " + (
        torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    )
    return results


def format_table(results: pd.DataFrame) -> str:
    """Return the results of `run` as text."""
    styles = {"seconds": "{:.3f}", "peak_mb": "{:.0f}", "baseline": "{:.3f}", "speedup": "{:.2f}x"}
    notes, is_cost = [f"{results.attrs.get('machine', '')}."], results["section"] == "cost"
    if not is_cost.all():
        notes.append("The baseline's training time is projected from a few hundred steps.")
    if is_cost.any():
        styles["fits"] = "{:.2f}"
        notes.append(augmentation_cost.NOTE)
    shown = results.assign(speedup=results["speedup"].mask(is_cost))
    shown = shown.assign(
        **{name: shown[name].map(style.format, "ignore") for name, style in styles.items()}
    )
    return f"{shown.fillna('').to_string(index=False)}\n\n{' '.join(notes)}"


def _warm_up() -> None:
    """Imports and first calls are paid once per process, and `start-up` times them."""
    TimeVAE(max_steps=2).fit(_simulated(4, 600, 2), verbose=False).generate(n_series=2)


def _plain_loop(panel: list[TimeSeries], length: int) -> PlainLoop:
    windows = [sliding_window_view(one.values(), length, axis=0).swapaxes(1, 2) for one in panel]
    return PlainLoop(np.concatenate(windows), "cuda" if torch.cuda.is_available() else "cpu")


def _interfaces(series: Any, new_model: Callable[..., TimeVAE], steps: int) -> Iterator[Row]:
    plain, model = _plain_loop([series], WINDOW_LENGTH), new_model(WINDOW_LENGTH)
    count = len(plain.windows)
    yield timed("fit", partial(model.fit, series, verbose=False), plain.projected_fit(steps))
    batched = new_model(WINDOW_LENGTH, batch_size=256)
    per_window = plain.seconds_per_window(256, max(steps // 5, 1))
    row = timed("fit at batch 256, same windows", partial(batched.fit, series, verbose=False))
    yield row | {"baseline": per_window * 256 * len(batched.losses)}
    # The baseline is nothing but steps, while a fit also has statistics, a prior and calibration.
    one_step = timed("", partial(batched.untrained_model(max_steps=1).fit, series, verbose=False))
    yield row | {
        "task": "its training steps alone",
        "seconds": row["seconds"] - one_step["seconds"],
        "baseline": per_window * 256 * (len(batched.losses) - 1),
    }

    sampling = timed("", partial(plain.sample, count), repeats=5)["seconds"]
    generate = partial(model.generate, n_series=count)
    arrays = partial(generate, noise=False, as_array=True)
    yield timed(f"{count:,} arrays, no noise", arrays, sampling, repeats=5)
    yield timed(f"{count:,} series, with noise", generate, sampling, repeats=5)
    for length in (240, 2400):
        yield timed(f"10 series of {length:,} steps", partial(generate, n_series=10, length=length))
    yield timed("10 twins", partial(model.generate, series, 10))
    holes = series.with_values(
        np.where(np.arange(len(series))[:, None] % 100 < 80, series.values(), np.nan)
    )
    for name, given in (("decompose", series), ("denoise", series), ("impute", holes)):
        yield timed(name, partial(getattr(model, name), given))
    yield timed("extend, 100 paths of 24", partial(model.extend, series, 24))
    parts = model.decompose(series)
    yield timed("inject changepoints", partial(parts.inject_changepoints, 5))
    yield timed("evaluate", partial(evaluate, series, generate(), verbose=False))
    with tempfile.TemporaryDirectory() as folder:
        yield timed("save", partial(model.save, path := Path(folder, "model.tvae")))
        yield timed("load", partial(TimeVAE.load, path))


def _augmentation(new_model: Callable[..., TimeVAE], steps: int) -> Iterator[Row]:
    panel = _simulated(10, 60, 1)
    baseline = _plain_loop(panel, 36).projected_fit(steps)
    yield timed(
        "10 series of 60", partial(augment, panel, generator=new_model(), verbose=False), baseline
    )
    model = AugmentedForecaster(LinearRegressionModel(lags=12), generator=new_model())
    backtest = partial(
        model.backtest, panel, start=-3, start_format="position", apply_globally=True
    )
    yield timed("their backtest, 3 origins", backtest, 3 * baseline)


def _growth(new_model: Callable[..., TimeVAE], threads: int) -> Iterator[Row]:
    for size in (size for sizes in _GROWTH.values() for size in sizes):
        yield in_new_process(threads, _large_fit, new_model, *size)
    model = new_model(24).fit(_simulated(1, 3_000, 1), verbose=False)
    for count, length in _OUTPUTS:
        yield in_new_process(threads, _large_output, model, count, length)
    for task, count in product(_PANEL_TASKS, _PANELS):
        yield in_new_process(threads, _large_panel, new_model, task, count)


def _large_fit(new_model: Callable[..., TimeVAE], *size: int) -> Row:
    _warm_up()
    count, length, width, window = size
    fit = partial(new_model(window).fit, _simulated(count, length, width), verbose=False)
    return timed(f"fit {count:,} x {length:,} x {width}, window {window:,}", fit)


def _large_output(model: TimeVAE, count: int, length: int) -> Row:
    generate = partial(model.generate, n_series=count, length=length)
    return timed(f"generate {count:,} x {length:,}", generate)


def _large_panel(new_model: Callable[..., TimeVAE], task: str, count: int) -> Row:
    """Time one task, with the fit that it needs."""
    _warm_up()
    plan = TimeSeries(pd.RangeIndex(72), 1.0 * (np.arange(72) % 5 == 0))
    panel = [one + 10 * plan.all_values()[:60] for one in _simulated(count, 60, 1)]
    given: dict[str, Any] = {"future_covariates": [plan] * count}

    def fitted() -> TimeVAE:
        return new_model().fit(panel, verbose=False, **given)

    work = {
        "forecast": lambda: TimeVAEForecaster().fit(panel, **given).predict(12, panel, **given),
        "augment": lambda: augment(panel, generator=new_model(), ratio=1, verbose=False, **given),
        "decompose": lambda: fitted().decompose(panel, **given),
        "generate_panel": lambda: fitted().generate_panel(**given),
    }
    return timed(f"{task}, {count:,} series with covariates", work[task])


def _start_up() -> Iterator[Row]:
    commands = {
        "darts-timevae --help": ["-m", "darts_timevae", "--help"],
        "from darts_timevae import TimeVAE": ["-c", "from darts_timevae import TimeVAE"],
    }
    for task, arguments in commands.items():
        start = partial(
            subprocess.run, [sys.executable, *arguments], check=True, capture_output=True
        )
        yield timed(task, start) | {"peak_mb": np.nan}


def _simulated(count: int, length: int, width: int) -> list[TimeSeries]:
    """Seasonal series with a drifting level and noise."""
    rng, shape = np.random.default_rng(0), (count, length, width)
    season = rng.normal(size=(count, 12, width))[:, np.arange(length) % 12]
    values = 100 + 3 * season + rng.normal(size=shape) + 0.2 * rng.normal(size=shape).cumsum(1)
    return [TimeSeries(pd.RangeIndex(length), one, copy=False) for one in values]
