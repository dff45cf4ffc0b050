"""`darts-timevae generate`."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from darts_timevae.cli.arguments import flag_for, given
from darts_timevae.cli.inputs import in_flags, load_table, read_options, shows_progress, tell
from darts_timevae.cli.own_output import check_outputs
from darts_timevae.models import TimeVAE
from darts_timevae.tables.files import EXCEL_ROWS
from darts_timevae.tables.saving import save_frames
from darts_timevae.tables.sheet import fold
from darts_timevae.tables.table import Layout, Table
from darts_timevae.tables.writing import Rows, closed_steps, wide_layout

BATCH_VALUES = 1_000_000
BATCH_SERIES = 5_000
MAX_VALUES = 100_000_000_000  # About a terabyte of text.
_N_NEW_SERIES = 100

Batch = tuple[list, list | None, list | None]  # Series, and their past and future covariates


def run(args: Namespace) -> None:
    check_outputs([args.output], [args.model, args.twins_of, args.plan], args.force)
    _check_options(args)
    model = TimeVAE.load(args.model)
    fitted, schema = model.metadata.get("table", {}), model.schema
    names = schema.statics.columns, schema.components, schema.past, schema.future
    layout = Layout(**fitted["layout"]) if fitted else wide_layout(schema.calendar.name, *names)
    options = fitted.get("options", {}) | read_options(args)
    if args.twins_of:
        table = load_table(args.twins_of, options, like=layout)
        count = args.n_series or 1
        total, steps = count * len(table.series), count * sum(map(len, table.series))
        batches = _twins(model, table, count, args)
        layout = replace(table.layout, whole=[n for n in table.layout.whole if n in layout.whole])
    else:
        request, layout = _request(model, layout, options, args)
        total = args.n_series or (0 if args.panel else _N_NEW_SERIES)
        steps = total * request["length"]
        batches = _new_series(model, total, request, args)
    most = EXCEL_ROWS if args.output.suffix.lower() == ".xlsx" else MAX_VALUES / len(layout.order)
    if steps >= most:
        raise ValueError(
            f"That is {steps:,} rows, above {most:,.0f}. Lower --n-series or --length."
        )
    if args.no_noise:  # The expected value of a count is not whole.
        layout = replace(layout, whole=[n for n in layout.whole if n not in schema.names])
    rows = Rows(layout)
    with tqdm(total=total, unit=" series", disable=not shows_progress(args), leave=False) as bar:
        frames = ((rows.of(*batch), bar.update(len(batch[0])))[0] for batch in batches)
        n_rows = save_frames(args.output, frames)
    tell(f"Wrote {rows.counts.total():,} series in {n_rows:,} rows to {args.output}.")


def _check_options(args: Namespace) -> None:
    idle, why = {} if args.plan else read_options(args), "for reading --twins-of or --plan"
    if args.twins_of:
        idle, why = given(args, "length", "start", "static_covariates", "plan"), "not for twins"
    if args.panel and (clashes := given(args, "length", "start", "variation", "twins_of")):
        idle, why = clashes, "not for --panel"
    if idle:
        raise ValueError(f"{flag_for(next(iter(idle)))} is {why}. Leave it out.")


def _request(
    model: TimeVAE, layout: Layout, options: dict[str, Any], args: Namespace
) -> tuple[dict[str, Any], Layout]:
    """Return the arguments for new series, and the layout adjusted to the values given in them."""
    statics = dict(_static(model, text) for text in args.static_covariates or [])
    fractional = {name for name, x in statics.items() if isinstance(x, float) and x % 1}
    start = None if args.start is None else _start(model, layout, args.start)
    request = {"static_covariates": statics, "start": start, "length": model.window_length}
    if bool(args.plan) != bool(layout.future):
        raise ValueError(
            f"The model needs {layout.future} for the times to generate. Pass --plan or --twins-of."
            if layout.future
            else "The model was fitted without --future-covariates. Leave out --plan."
        )
    if args.plan:
        like = replace(layout, values=layout.future, statics=[], past=[], future=[])
        table = load_table(args.plan, options, like)
        if len(table.series) > 1:
            raise ValueError(f"{args.plan} holds {len(table.series):,} series. A plan is one.")
        plan, frame = table.series[0], table.series[0].to_dataframe()
        closed = closed_steps(plan, plan.time_index, layout)  # A plan need not list the nights.
        plan = plan.with_values(np.where(closed[:, None], frame.ffill(), frame))
        left = len(plan) if start is None else max(int((plan.time_index >= start).sum()), 1)
        request |= {"future_covariates": plan, "length": left}
        fractional |= set(layout.future) - set(table.layout.whole)
        layout = replace(layout, categories=layout.categories | table.layout.categories)
    whole = [name for name in layout.whole if name not in fractional]
    return request | given(args, "length"), replace(layout, whole=whole)


def _static(model: TimeVAE, text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise ValueError(f"--static takes NAME=VALUE, such as kind=large; not {text!r}.")
    statics = model.schema.statics
    if name not in statics.columns:
        name = next((known for known in statics.columns if fold(known) == fold(name)), name)
    known = {str(cell): cell for label in statics.labels for cell in label.get(name, [])}
    if value in known or any(isinstance(cell, str) for cell in known.values()):
        return name, known.get(value, value)
    try:
        return name, float(value)
    except ValueError:
        return name, value


def _start(model: TimeVAE, layout: Layout, text: str) -> int | pd.Timestamp:
    dated = model.schema.calendar.dated
    try:
        if not dated:
            scale = 10**layout.time_decimals
            return round(float(text) * scale) if scale > 1 else int(text)
        start = datetime.fromisoformat(f"{text}-01" if len(text) == len("2025-01") else text)
    except (ValueError, OverflowError):
        wanted = "a date such as 2025-01-31" if dated else "a step number, as it has no dates"
        raise ValueError(f"For this model --start takes {wanted}; not {text!r}.") from None
    if start.tzinfo and layout.utc:
        start = start.astimezone(UTC)
    day = 1 if layout.day_of_month > 1 else start.day
    return pd.Timestamp(start.replace(tzinfo=None, day=day))


def _batch_options(args: Namespace) -> Iterator[dict[str, Any]]:
    """Seed each batch. The model's own stream would give every unseeded run the same series."""
    rng = np.random.default_rng(args.random_state)
    seed = args.random_state  # So that a single batch equals `generate(random_state=seed)`.
    while True:
        seed = int(rng.integers(2**62)) if seed is None else seed
        yield {"noise": not args.no_noise, "random_state": seed, **given(args, "variation")}
        seed = None


def _batch_size(model: TimeVAE, length: int) -> int:
    return int(np.clip(BATCH_VALUES // (length * len(model.schema.names)), 1, BATCH_SERIES))


def _new_series(
    model: TimeVAE, total: int, request: dict[str, Any], args: Namespace
) -> Iterator[Batch]:
    size, plan = _batch_size(model, request["length"]), request.get("future_covariates")
    counts: Any = (min(size, total - done) for done in range(0, total, size))
    draw: Any = model.generate
    if args.panel:  # Its series share their shocks, so they are drawn together.
        draw, counts = model.generate_panel, [args.n_series]
        request = {name: x for name, x in request.items() if name not in ("start", "length")}
    joint = bool(model.schema.past)
    for k, (count, options) in enumerate(zip(counts, _batch_options(args), strict=False)):
        with in_flags(args):
            made = draw(n_series=count, **request, **options, return_past_covariates=joint)
        series, pasts = made if joint else (made, None)
        model.schema.statics.number(series, k * size)
        yield series, pasts, None if plan is None else [plan]


def _twins(model: TimeVAE, table: Table, count: int, args: Namespace) -> Iterator[Batch]:
    size, total = _batch_size(model, max(map(len, table.series))), count * len(table.series)
    for done, options in zip(range(0, total, size), _batch_options(args), strict=False):
        sources = np.arange(done, min(done + size, total)) // count
        part, counts = (
            slice(sources[0], sources[-1] + 1),
            np.bincount(sources - sources[0]).tolist(),
        )
        pasts, plans = table.past_covariates, table.future_covariates
        with in_flags(args, table, part.start):
            covariates = pasts and pasts[part], plans and plans[part]
            made = model.twins(table.series[part], counts, *covariates, **options)
        yield *made, plans and [plans[i] for i in sources]
