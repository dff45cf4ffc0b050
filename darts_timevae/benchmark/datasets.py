"""The benchmark data sets, read from a folder that the user supplies.

The folder holds ``paper/<name>_subsampled_train_perc_<percent>.npz`` from the official TimeVAE
repository, and ``timegan/ETTh1.csv`` and ``timegan/stock_data.csv``. Files directly in the folder
are found too, so the official repository's ``data/`` can be passed as it is.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from darts import TimeSeries
from numpy.lib.stride_tricks import sliding_window_view

from darts_timevae.data.checks import Seed, as_rng
from darts_timevae.storage import PathLike

WINDOW_LENGTH = 24
PERCENTS = (100, 20, 10, 5, 2)
PAPER_DATASETS = ("air", "energy", "sine", "stockv")
_CSV_FILES = {"etth1": "ETTh1.csv", "stocks": "stock_data.csv"}
_N_SINES = 10_000


@dataclass(frozen=True, eq=False)
class Dataset:
    """One benchmark data set.

    Attributes
    ----------
    name
        Its name, in lower case and without the percentage.
    percent
        The share of the full data that it holds.
    windows
        All windows, as (window, 24, component), in the original units.
    series
        The series that the windows slide over, or None if they are unrelated.
    source
        The file or formula that it came from.
    """

    name: str
    percent: int
    windows: np.ndarray
    series: TimeSeries | None
    source: str

    @property
    def label(self) -> str:
        """The name that `load_dataset` takes for it, such as ``"energy"`` or ``"air:10"``."""
        return self.name if self.percent == 100 else f"{self.name}:{self.percent}"

    @property
    def training_data(self) -> TimeSeries | np.ndarray:
        """What a generator is fitted on: the series if there is one, else the windows."""
        return self.windows if self.series is None else self.series

    @property
    def starts(self) -> np.ndarray:
        """First step of each window, which tells novelty which windows overlap."""
        return np.arange(len(self.windows)) * (WINDOW_LENGTH if self.series is None else 1)


def load_dataset(data: PathLike | None, name: str) -> Dataset:
    """Load one data set.

    Parameters
    ----------
    data
        The data folder. None will do for sines, which come from the paper's formula when their
        file is absent.
    name
        One of energy, air, stockv, sine, ETTh1 and Stocks, in any letter case. The first four take
        a percentage of 100, 20, 10, 5 or 2 after a colon, as in ``"energy:10"``.

    Returns
    -------
    Dataset
        The windows, and the series behind them if they overlap.
    """
    name, percent = _parse(name)
    if data is not None and not Path(data).is_dir():
        raise FileNotFoundError(f"{data} is not a folder. Pass the folder of the benchmark data.")
    folder = "timegan" if name in _CSV_FILES else "paper"
    file = _CSV_FILES.get(name, f"{name}_subsampled_train_perc_{percent}.npz")
    places = [] if data is None else [Path(data, folder, file), Path(data, file)]
    path = next((place for place in places if place.is_file()), None)
    if path is None and name == "sine":
        return Dataset(name, percent, sines(_N_SINES * percent // 100), None, "the paper's formula")
    if path is None:
        raise FileNotFoundError(
            f"The data set '{name}' needs {file}. Put it in the data folder"
            f"{'' if data is None else f' {data}'}, or in {folder}/ under it."
        )
    if name in _CSV_FILES:
        series = _read_csv(path)
        windows = sliding_window_view(series.values(), WINDOW_LENGTH, axis=0).transpose(0, 2, 1)
        return Dataset(name, percent, np.ascontiguousarray(windows), series, file)
    windows = _read_windows(path)
    return Dataset(name, percent, windows, _series_behind(windows), file)


def sines(n_windows: int, random_state: Seed = 0) -> np.ndarray:
    """Return (window, 24, 5) sines by the formula in section 4.1 of the paper.

    Each component is ``a sin(2 pi f t + phase)`` with ``a`` in [1, 3] and ``f`` in [0.1, 0.15].
    The official files differ: they have one frequency, smaller amplitudes and an offset.
    """
    draws = as_rng(random_state).uniform((1, 0.1, 0), (3, 0.15, 2 * np.pi), (n_windows, 1, 5, 3))
    amplitude, frequency, phase = np.moveaxis(draws, -1, 0)
    return amplitude * np.sin(2 * np.pi * frequency * np.arange(WINDOW_LENGTH)[:, None] + phase)


def _parse(label: str) -> tuple[str, int]:
    name, colon, percent = label.lower().partition(":")
    if name not in (*PAPER_DATASETS, *_CSV_FILES):
        raise ValueError(
            f"There is no data set '{name}'. Choose from {[*PAPER_DATASETS, *_CSV_FILES]}."
        )
    allowed = PERCENTS if name in PAPER_DATASETS else (100,)
    if colon and percent not in map(str, allowed):
        raise ValueError(f"'{name}' has no part '{percent}'. Choose a percentage in {allowed}.")
    return name, int(percent or 100)


def _read_csv(path: Path) -> TimeSeries:
    frame = pd.read_csv(path)
    return TimeSeries.from_dataframe(frame, time_col="date" if "date" in frame else None)


def _read_windows(path: Path) -> np.ndarray:
    with np.load(path) as arrays:
        windows = arrays.get("data", np.empty(0))
    if windows.ndim != 3 or windows.shape[1] != WINDOW_LENGTH:
        raise ValueError(
            f"{path} has no array 'data' of shape (window, {WINDOW_LENGTH}, component). "
            "Use the file from the official TimeVAE repository."
        )
    return windows


def _series_behind(windows: np.ndarray) -> TimeSeries | None:
    if not np.array_equal(windows[1:, :-1], windows[:-1, 1:]):
        return None
    return TimeSeries.from_values(np.concatenate([windows[0], windows[1:, -1]]))
