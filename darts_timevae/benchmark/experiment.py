"""Running the cells of a benchmark: in parallel, resumably, and past what cannot be loaded."""

import json
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from darts import TimeSeries
from joblib import Parallel, delayed
from tqdm.auto import tqdm

from darts_timevae.benchmark.panels import load_panel
from darts_timevae.storage import PathLike, require_folder

Cell = Mapping[str, Any]
"""JSON values that identify one result, and so hold every option that changes it."""
Row = Mapping[str, Any]
Batch = tuple[Callable[[list[Cell]], Iterable[Row]], Sequence[Cell]]
"""Cells that share costly work, and a function that gets those left to do and gives their rows."""

_HEADER = b'{"darts_timevae_grid": 1}\n'

logger = logging.getLogger(__name__)


class UnavailableError(RuntimeError):
    """An optional rival cannot be imported or downloaded."""


class Experiment:
    """Collects the rows of one run of a benchmark, and the reasons for what it had to skip."""

    def __init__(self, results: PathLike | None, n_jobs: int | None, verbose: bool) -> None:
        self._path = None if results is None else Path(results)
        self._n_jobs, self._verbose = n_jobs, verbose
        self._rows: list[Row] = []
        self.skipped: dict[str, str] = {}

    def load(self, data: PathLike | None, names: Iterable[str]) -> dict[str, list[TimeSeries]]:
        """Return those of the named panels that `data` has."""
        if data is not None and not Path(data).is_dir():
            raise FileNotFoundError(f"{data} is not a folder. Pass that of the benchmark data.")
        loaded = {}
        for name in dict.fromkeys(names):
            try:
                loaded[name] = load_panel(None if data is None else Path(data), name)
            except FileNotFoundError as error:
                self.skip(name, str(error))
        if not loaded:
            reasons = [f"Skipped {name}: {why}" for name, why in self.skipped.items()]
            raise FileNotFoundError("\n".join(["There is no data to run on.", *reasons]))
        return loaded

    def skip(self, name: str, why: str) -> None:
        self.skipped[name] = why
        logger.warning(f"Skipped {name}: {why}")

    def run(self, batches: Sequence[Batch]) -> None:
        """Run the cells that have no result yet. An interruption loses only those in progress."""
        done = {} if self._path is None else _resume(self._path)
        cells = [cell for _, batch in batches for cell in batch]
        jobs = [
            (function, missing)
            for function, batch in batches
            if (missing := [cell for cell in batch if _key(cell) not in done])
        ]
        n_done = len(cells) - sum(len(missing) for _, missing in jobs)
        with tqdm(total=len(cells), initial=n_done, unit="cell", disable=not self._verbose) as bar:
            pool = Parallel(n_jobs=self._n_jobs, return_as="generator_unordered", batch_size=1)
            for lines in pool(delayed(_run)(*job) for job in jobs):
                if self._path is not None:
                    with self._path.open("a", encoding="utf-8") as file:
                        file.writelines(f"{line}\n" for line in lines)
                done.update(map(_parse, lines))
                bar.update(len(lines))
        self._rows += [{**cell, **done[_key(cell)]} for cell in cells]

    def run_each(self, methods: Mapping[str, Sequence[Batch]]) -> None:
        """Run the batches of each method, and skip those that cannot be loaded."""
        missing = {}
        for name, batches in methods.items():
            try:
                if batches:
                    self.run(batches)
            except UnavailableError as error:
                missing[name] = str(error)
        self.go_without(missing, hopeless=not self._rows)

    def go_without(self, missing: Mapping[str, str], *, hopeless: bool) -> None:
        """Skip what is `missing`, or fail with the reasons if nothing else is left."""
        if hopeless:
            raise UnavailableError(" ".join(f"{k} cannot run. {why}" for k, why in missing.items()))
        for name, why in missing.items():
            self.skip(name, why)

    def table(self, column: str | None = None, order: Sequence[str] = ()) -> pd.DataFrame:
        """Every row beside the keys of its cell, as run or with `column` in the given `order`."""
        rows = sorted(self._rows, key=lambda row: order.index(row[column]) if column else 0)
        table = pd.DataFrame(rows)
        table.attrs["skipped"] = self.skipped
        return table


def _run(function: Callable[[list[Cell]], Iterable[Row]], cells: list[Cell]) -> list[str]:
    # Fresh results pass through JSON too, so that they equal resumed ones.
    return [
        json.dumps({"cell": dict(cell), "rows": [row]}, default=_plain)
        for cell, row in zip(cells, function(cells), strict=True)
    ]


def _resume(path: Path) -> dict[str, Row]:
    """Read finished cells, and leave the file ready to append to."""
    require_folder(path)
    content = path.read_bytes() if path.exists() else b""
    if not content:
        path.write_bytes(_HEADER)
        return {}
    if not content.replace(b"\r", b"").startswith(_HEADER):
        raise ValueError(f"{path} is not a file of benchmark results. Name another file.")
    whole = content[: content.rindex(b"\n") + 1]
    try:
        done = dict(map(_parse, whole.decode().splitlines()[1:]))
    except (LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged. Delete it to start again.") from error
    if whole != content:  # A killed run can leave half a line.
        with path.open("r+b") as file:
            file.truncate(len(whole))
    return done


def _parse(line: str) -> tuple[str, Row]:
    record = json.loads(line)
    return _key(record["cell"]), record["rows"][0]


def _key(cell: Cell) -> str:
    return json.dumps(dict(cell), sort_keys=True, default=_plain)


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"Cells and rows must hold JSON values, not a {type(value).__name__}.")
