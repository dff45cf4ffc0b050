"""`darts-timevae forecast`."""

import sys
from argparse import Namespace
from contextlib import redirect_stdout
from itertools import groupby

import numpy as np
import pandas as pd
from darts import TimeSeries
from tqdm.auto import tqdm

from darts_timevae.cli import plots
from darts_timevae.cli.inputs import in_flags, load_table, read_options, shows_progress, tell
from darts_timevae.cli.own_output import check_outputs
from darts_timevae.tables.saving import SUFFIXES, save_frames, write_csv
from darts_timevae.tables.table import Table
from darts_timevae.tables.writing import LEVELS, Rows, closed_steps

MAX_HORIZON = 10_000
_PATHS = 1000
_BATCH_VALUES = 5_000_000


def run(args: Namespace) -> None:
    check_outputs(args.output, [args.input], args.force, plots.SUFFIXES + SUFFIXES)
    if not 0 < (args.horizon or bool(args.future_covariates)) <= MAX_HORIZON:
        raise ValueError(f"Pass --horizon with the steps to forecast, up to {MAX_HORIZON:,}.")
    if all(path.suffix.lower() in plots.SUFFIXES for path in args.output):
        with redirect_stdout(sys.stderr):  # Standard output then holds the table alone.
            frame = _forecast(args)
        write_csv(sys.stdout, [frame])
    else:
        _forecast(args)


def _forecast(args: Namespace) -> pd.DataFrame:
    table = load_table(args.input, read_options(args))
    # Empty rows at the end are times to forecast.
    series = [one[: np.isfinite(one.values()).any(1).nonzero()[0][-1] + 1] for one in table.series]
    plans, levels = table.future_covariates, list(dict.fromkeys(args.levels or LEVELS))
    steps = [_steps(table, i, one, args.horizon) for i, one in enumerate(series)]
    from darts_timevae.models import TimeVAEForecaster  # Late: a bad table is refused sooner.

    with in_flags(args, table):
        codes = table.categorical_covariates or None
        seed = args.random_state or 0
        model = TimeVAEForecaster(seed, country=args.country, categorical_covariates=codes)
        model.fit(series, future_covariates=plans)
    rows, frames, shown = Rows(table.layout, levels), [], list[tuple]()
    size = max(_BATCH_VALUES // (_PATHS * max(steps) * series[0].width), 1)
    positions = tqdm(range(len(series)), unit=" series", disable=not shows_progress(args))
    for (n, _), group in groupby(positions, lambda i: (steps[i], i // size)):
        part = slice((batch := list(group))[0], batch[-1] + 1)
        with in_flags(args, table, part.start):
            ahead = list(model.predict(n, series[part], None, plans and plans[part], _PATHS))
        frames.append(rows.of(ahead, futures=plans and plans[part]))
        shown = [*shown, *zip(series[part], ahead, strict=True)][: plots.MOST_PANELS]
    frame = pd.concat(frames)
    made = [n for name in table.layout.values for n in (name, *rows.bounds(name))]
    frame = frame[[name for name in frame if name not in made] + made]
    for path in args.output:
        if path.suffix.lower() in plots.SUFFIXES:
            total = len(series) * series[0].width
            plots.save_figure(path, plots.forecast_figure(shown, table.layout, levels, total))
        else:
            save_frames(path, [frame])
        tell(f"Wrote {path}.")
    return frame


def _steps(table: Table, position: int, series: TimeSeries, horizon: int | None) -> int:
    """Count the steps up to the last of `horizon` that occur, as a shop's nights do not."""
    plans, name = table.future_covariates, " ".join(map(str, table.ids[position]))
    planned = len(plans[position]) - len(series) if plans else np.inf
    steps = horizon or int(planned)
    if horizon and (table.layout.absent or "absent" in series.metadata):
        times = pd.date_range(series.end_time(), periods=1, freq=series.freq)
        while (opened := ~closed_steps(series, times[1:], table.layout)).sum() < horizon:
            times = pd.date_range(series.end_time(), periods=2 * len(times), freq=series.freq)
        steps = int(opened.nonzero()[0][horizon - 1]) + 1
    if not 0 < steps <= planned:
        raise ValueError(
            f"{f'Series {name!r}' if name else 'The table'} has future covariates for {planned} "
            "steps after its last value. Add a row for each time to forecast, with the covariates "
            "filled in and the values empty."
        )
    return steps
