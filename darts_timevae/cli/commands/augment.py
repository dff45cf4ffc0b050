"""`darts-timevae augment`."""

from argparse import Namespace

from darts_timevae.cli.arguments import given
from darts_timevae.cli.inputs import (
    build_model,
    in_flags,
    load_table,
    read_options,
    shows_progress,
    tell,
)
from darts_timevae.cli.own_output import check_outputs
from darts_timevae.tables.saving import SUFFIXES, save_frames
from darts_timevae.tables.writing import Rows


def run(args: Namespace) -> None:
    check_outputs([args.output], [args.input], args.force, SUFFIXES)
    table = load_table(args.input, read_options(args))
    from darts_timevae.augmentation import augment  # Late, so that a bad table is refused sooner.

    real = table.series, table.past_covariates, table.future_covariates
    options = given(args, "ratio", "variation", "random_state")
    with in_flags(args, table):
        generator = build_model(args, table)
        made = augment(*real, generator=generator, verbose=shows_progress(args), **options)
    series, covariates = made["series"], map(made.get, ("past_covariates", "future_covariates"))
    n_rows = save_frames(args.output, [Rows(table.layout).of(series, *covariates)])
    if not (n_twins := len(series) - len(table.series)):
        tell("No twins were added: there is enough data, or too little. --ratio asks for some.")
    counts = f"{len(table.series):,} real series and {n_twins:,} twins"
    tell(f"Wrote {counts} in {n_rows:,} rows to {args.output}.")
