"""A file or DataFrame to Darts series."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from darts import TimeSeries

from darts_timevae.storage import PathLike
from darts_timevae.tables.absent import find_absent, is_absent
from darts_timevae.tables.columns import find_layout, read_categories, read_statics
from darts_timevae.tables.dates import Times
from darts_timevae.tables.files import read_cells
from darts_timevae.tables.grid import Grid, find_grid
from darts_timevae.tables.numbers import read_numbers
from darts_timevae.tables.options import ReadOptions, Wording
from darts_timevae.tables.sheet import Sheet, counted, listed
from darts_timevae.tables.table import Layout, Table

MAX_CELLS = 500_000_000


def read_table(source: PathLike | pd.DataFrame, **options: Any) -> Table:
    """Read a wide or long table as Darts series.

    Most tables need no option. Where one is ambiguous or has bad cells, a single `ValueError`
    lists each problem with the option that settles it.

    Parameters
    ----------
    source
        A DataFrame, or the path of a CSV, ``.csv.gz``, ``.xlsx`` or Parquet file.
    time_column, id_column, columns, ignore
        One name or a list: the time or its parts, what tells series apart, the values, and what
        to leave out. ``no_time=True`` takes the rows as they come.
    past_covariates, future_covariates, categorical_covariates
        The columns that are covariates, and those of them that hold codes, as text always does.
    keep_ids
        Whether every id column is a static covariate, and not only those that series share.
    missing
        Markers of a missing value, such as -200.
    freq, duplicates, fill
        The grid to put times on; ``"first"``, ``"last"``, ``"mean"`` or ``"sum"`` to merge rows of
        one step; and the value at steps without a row.
    date_order, date_format, decimal, separator, header_row, sheet, encoding
        How the file is spelt, where it does not show that itself.

    Examples
    --------
    >>> import pandas as pd
    >>> table = read_table(pd.DataFrame({"month": ["2024-01", "2024-02"], "sold": ["$5", "$7"]}))
    >>> table.series[0].values()
    """
    return read(source, ReadOptions(**options), Wording())


def read(
    source: PathLike | pd.DataFrame, options: ReadOptions, say: Wording, like: Layout | None = None
) -> Table:
    """As `read_table`. With `like`, columns have the roles, names and codes that they had there."""
    source = source.to_frame() if isinstance(source, pd.Series) else source
    path = None if isinstance(source, pd.DataFrame) else Path(source)
    sheet = Sheet(str(path or "The DataFrame"), options, say)
    read_cells(sheet, path or source)
    layout, times = find_layout(sheet, like)
    groups, names = sheet.groups(layout.ids), layout.values + layout.past + layout.future
    numbers = read_numbers(sheet, [name for name in names if name not in layout.categories])
    numbers |= read_categories(sheet, layout.categories)
    firsts = np.unique(groups, return_index=True)[1]
    labels = read_statics(sheet, layout, firsts)
    if times or not layout.time:
        with sheet.attempt():
            grid = _grid(sheet, layout, times, groups)
            rows = _rows(sheet, layout, grid, groups, len(names))
    sheet.raise_problems()

    array = _fill_grid(sheet, layout, grid, pd.DataFrame(numbers, rows)[names])
    columns = {**dict(zip(names, array.T, strict=True)), **labels.select_dtypes("number")}
    whole = [n for n, x in columns.items() if not (x % 1 > 0).any() and not (abs(x) > 2**53).any()]
    if all(sheet.cells[name].dtype == "float32" for name in layout.values):
        array = array.astype("float32")
    keys = list(map(tuple, sheet.cells[layout.ids].iloc[firsts].to_numpy(object)))
    layout = replace(layout, whole=whole, day_of_month=grid.day_of_month)
    return replace(_split(sheet, layout, grid, array, labels, keys), path=path and path.resolve())


def _grid(sheet: Sheet, layout: Layout, times: Times | None, groups: np.ndarray) -> Grid:
    if times:
        if times.values.dtype.kind == "i" and times.values.min() > 10 ** (4 + times.decimals):
            advice = f"If it holds date numbers, pass {sheet.say(date_format='excel')} or unix."
            sheet.note(f"read {layout.time[0]!r} as numbered steps. {advice}")
        return find_grid(sheet, layout.time[0], times.values, groups)
    if sheet.options.freq:
        raise sheet.error(f"{sheet.say.freq} needs a time column. Pass {sheet.say.time_column}.")
    lengths = np.bincount(groups)
    places = pd.Series(groups).groupby(groups).cumcount().to_numpy()
    return Grid(places, np.zeros_like(lengths), lengths, 1)


def _rows(sheet: Sheet, layout: Layout, grid: Grid, groups: np.ndarray, width: int) -> pd.Index:
    """Return the place of each row among the steps of all series, laid end to end."""
    if int(grid.lengths.sum()) * width > MAX_CELLS:
        raise sheet.error(f"its series hold more than {MAX_CELLS:,} values. Split the file.")
    rows, say = pd.Index((grid.lengths.cumsum() - grid.lengths)[groups] + grid.places), sheet.say
    if not sheet.options.duplicates and (again := rows.duplicated()).any():
        pair = np.flatnonzero(rows == rows[again.argmax()])[:2]
        differ = [name for name in layout.ignored if len(set(sheet.codes(name)[pair])) > 1]
        keys = say(id_column=[*layout.ids, *differ]) if 0 < len(differ) < 3 else say.id_column
        problem = (
            f"falls on the same step as row {sheet.cells.index[pair[0]]}. Pass {keys} if they are "
            f"different series, or {say(duplicates='sum')} (or mean, first, last) to merge them."
        )
        raise sheet.cell_error(layout.time[0], again, problem)
    return rows


def _fill_grid(sheet: Sheet, layout: Layout, grid: Grid, frame: pd.DataFrame) -> np.ndarray:
    """Return the values of all series, end to end, with a row for every step of the grid."""
    options = sheet.options
    if not layout.time:  # Then only its values give away a row of totals.
        body, last = frame.iloc[:-1], frame.iloc[-1]
        sums = np.isclose(body.sum(), last, 1e-4, 0) | last.isna()
        if (last.abs() > 4 * body.abs().max()).any() and sums.all():
            problem = "is the sum of the rows above. Delete the totals row."
            raise sheet.cell_error(last.first_valid_index(), len(body), problem)
        moves, name = np.sign(frame.iloc[:, 0].diff().iloc[1:]), frame.columns[0]
        if frame.shape[1] > 1 and abs(moves.sum()) == len(moves) > 8 and not options.no_time:
            sheet.note(f"{name!r} runs one way. If it is the time, pass {sheet.say.time_column}.")
    if merged := frame.index.duplicated().sum():
        how = {n: "first" if n in layout.categories else options.duplicates for n in frame}
        repeats = frame.groupby(level=0)
        frame = repeats.agg(how).where(repeats.count() > 0)
        sheet.note(f"merged {counted(merged, 'row')} into others of the same step.")
    steps = np.arange(grid.lengths.sum())
    added = ~np.isin(steps, frame.index)
    frame = frame.reindex(steps, fill_value=np.nan if options.fill is None else options.fill)
    # A model needs its conditions at every step, and codes that exist.
    carried = layout.future if options.fill is None else list(layout.categories)
    if carried and added.any():
        frame[carried] = frame[carried].to_numpy()[np.maximum.accumulate(steps * ~added)]
        sheet.note(f"carried {listed(carried)} on over the added rows.")
    return frame.to_numpy()


def _split(
    sheet: Sheet, layout: Layout, grid: Grid, array: np.ndarray, labels: pd.DataFrame, keys: list
) -> Table:
    index = cache(grid.times)  # The series of a panel tend to share their times.
    roles = [pd.Index(names) for names in (layout.values, layout.past, layout.future)]
    cuts, name = np.cumsum([len(names) for names in roles[:2]]), next(iter(layout.time), None)
    series, pasts, futures, empty = [], [], [], []
    for i, block in enumerate(np.split(array, grid.lengths.cumsum()[:-1])):
        values, past, future = (np.ascontiguousarray(part) for part in np.split(block, cuts, 1))
        if not (seen := ~np.isnan(values).all(axis=1)).any():
            empty.append(" ".join(map(str, keys[i])))
            continue
        # Rows after the last value are the plan for a forecast.
        stop = len(block) - seen[::-1].argmax() * bool(layout.future)
        times, metadata = index(grid.starts[i], stop, name), {"key": keys[i]}
        if len(keys) > 1 and (absent := find_absent(times.to_numpy(), seen[:stop])):
            metadata["absent"] = absent
        own = {
            "static_covariates": labels.iloc[[i]] if layout.statics else None,
            "metadata": metadata,
        }
        series.append(TimeSeries(times, values[:stop], components=roles[0], copy=False, **own))
        if layout.past:
            pasts.append(TimeSeries(times, past[:stop], components=roles[1]))
        if layout.future:
            times = index(grid.starts[i], len(block), name)
            futures.append(TimeSeries(times, future, components=roles[2]))
    if not series:
        raise sheet.error(f"every value of {listed(layout.values)} is missing.")
    if empty:
        sheet.note(f"dropped the rows of {listed(empty)}, whose values are all missing.")
    layout = replace(layout, absent=_sum_up(sheet, layout, series))
    return Table(series, pasts or None, futures or None, sheet.notes, layout)


def _sum_up(sheet: Sheet, layout: Layout, series: list[TimeSeries]) -> dict[str, list[int]]:
    """Write the last note, and return the times that no series has."""
    times = np.concatenate([one.time_index.to_numpy() for one in series])
    missing: Any = np.concatenate([np.isnan(one.values(copy=False)) for one in series])
    absent = find_absent(times, ~missing.all(axis=1))
    if (closed := is_absent(times, absent)).any():
        sheet.note(f"{closed.mean():.0%} of the steps never occur, and stay out of any output.")
    sizes = np.array([len(one) for one in series])
    if strays := [
        series[i].metadata["key"][-1] for i in np.flatnonzero(sizes < 3) if np.median(sizes) > 3
    ]:
        sheet.note(f"found only a row or two of {listed(strays)}. Check for a mistyped id.")
    parts = [f"{len(series):,} series, {counted(len(times), 'step')} in all", "no time column"]
    if layout.time:
        (first, last), freq = pd.Index([times.min(), times.max()]).tolist(), series[0].freq_str
        if layout.time_decimals:
            first, last, freq = (int(x) / 10**layout.time_decimals for x in (first, last, freq))
        span = f"{first} to {last}".replace(" 00:00:00", "")
        parts[1] = f"time {listed(layout.time)} ({span}, frequency {freq})"
    roles = {"id": layout.ids, "values": layout.values, "static": layout.statics}
    roles |= {"past covariates": layout.past, "future covariates": layout.future}
    parts += [f"{role} {listed(names)}" for role, names in roles.items() if names]
    parts += [f"{missing[~closed].sum():,} missing"] * bool(missing[~closed].any())
    sheet.note("; ".join(parts) + ".")
    return absent
