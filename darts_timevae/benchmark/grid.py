"""Run a grid of experiments in parallel, and resume it from a file."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from tqdm.auto import tqdm

from darts_timevae.storage import PathLike, require_folder

Cell = Mapping[str, Any]
Rows = list[dict[str, Any]]

_HEADER = b'{"darts_timevae_grid": 1}\n'


def run_grid(
    function: Callable[..., Rows],
    cells: Iterable[Cell],
    *,
    results: PathLike | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> pd.DataFrame:
    """Call ``function(**cell)`` for each cell that has no result yet.

    Parameters
    ----------
    function
        Returns the cell's measurements as a list of rows, each a dict of JSON values.
    cells
        Dicts of JSON values. A cell identifies its result, so it must hold every option that
        changes the result.
    results
        A JSON Lines file. Cells found in it are not run again, and others are appended as they
        finish, so an interrupted run loses only the cells in progress.
    n_jobs
        The number of joblib workers.
    verbose
        Whether to show a progress bar.

    Returns
    -------
    pandas.DataFrame
        Every row beside the keys of its cell, in the order of `cells`.
    """
    jobs = [(partial(_call_each, function), [cell]) for cell in cells]
    return run_batches(jobs, results=results, n_jobs=n_jobs, verbose=verbose)


def run_batches(
    batches: Sequence[tuple[Callable[[list[Cell]], list[Rows]], Sequence[Cell]]],
    *,
    results: PathLike | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> pd.DataFrame:
    """Like `run_grid`, for cells that share costly work such as a fitted generator.

    Each batch is a function and its cells. The function gets those of them that have no result
    yet, all in one call, and returns the rows of each.
    """
    path = None if results is None else Path(results)
    done = {} if path is None else _resume(path)
    cells = [cell for _, batch in batches for cell in batch]
    jobs = [
        (function, missing)
        for function, batch in batches
        if (missing := [cell for cell in batch if _key(cell) not in done])
    ]
    n_done = len(cells) - sum(len(missing) for _, missing in jobs)
    with tqdm(total=len(cells), initial=n_done, unit="cell", disable=not verbose) as bar:
        pool = Parallel(n_jobs=n_jobs, return_as="generator_unordered", batch_size=1)
        for lines in pool(delayed(_run)(*job) for job in jobs):
            if path is not None:
                with path.open("a", encoding="utf-8") as file:
                    file.writelines(f"{line}\n" for line in lines)
            done.update(map(_parse, lines))
            bar.update(len(lines))
    return pd.DataFrame([{**cell, **row} for cell in cells for row in done[_key(cell)]])


def _call_each(function: Callable[..., Rows], cells: list[Cell]) -> list[Rows]:
    return [function(**cell) for cell in cells]


def _run(function: Callable[[list[Cell]], list[Rows]], cells: list[Cell]) -> list[str]:
    # Fresh results pass through JSON too, so that they equal resumed ones.
    return [
        json.dumps({"cell": dict(cell), "rows": rows}, default=_plain)
        for cell, rows in zip(cells, function(cells), strict=True)
    ]


def _resume(path: Path) -> dict[str, Rows]:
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
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged. Delete it to start again.") from error
    if whole != content:  # A killed run can leave half a line.
        with path.open("r+b") as file:
            file.truncate(len(whole))
    return done


def _parse(line: str) -> tuple[str, Rows]:
    record = json.loads(line)
    return _key(record["cell"]), record["rows"]


def _key(cell: Cell) -> str:
    return json.dumps(dict(cell), sort_keys=True, default=_plain)


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"Cells and rows must hold JSON values, not a {type(value).__name__}.")
