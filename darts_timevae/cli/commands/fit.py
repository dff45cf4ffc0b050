"""`darts-timevae fit`."""

from argparse import Namespace
from dataclasses import asdict

from darts_timevae.cli.arguments import given
from darts_timevae.cli.inputs import (
    CARRIED_OPTIONS,
    build_model,
    in_flags,
    load_table,
    read_options,
    shows_progress,
    tell,
)
from darts_timevae.cli.own_output import check_outputs
from darts_timevae.tables.saving import SUFFIXES
from darts_timevae.tables.table import checksum


def run(args: Namespace) -> None:
    check_outputs([args.output], [args.input], args.force)
    if args.output.suffix.lower() in SUFFIXES:
        raise ValueError(f"fit writes a model, not a table like {args.output}. Name it m.tvae.")
    table = load_table(args.input, read_options(args))
    with in_flags(args, table):
        model, covariates = (
            build_model(args, table),
            (table.past_covariates, table.future_covariates),
        )
        model.fit(table.series, *covariates, shows_progress(args))
    layout = asdict(table.layout)
    for name in set(layout["categories"]) - set(layout["past"]):  # A plan spells these out itself.
        layout["categories"][name] = list(map(checksum, layout["categories"][name]))
    model.metadata["table"] = {"layout": layout, "options": given(args, *CARRIED_OPTIONS)}
    model.save(args.output)
    print(model)
    tell(f"Saved the model to {args.output}.")
