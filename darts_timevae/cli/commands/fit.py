"""`darts-timevae fit`."""

from argparse import Namespace
from dataclasses import asdict

from darts_timevae.cli.arguments import given
from darts_timevae.cli.inputs import (
    CARRIED_OPTIONS,
    build_model,
    load_table,
    naming_series,
    read_options,
    shows_progress,
    tell,
)
from darts_timevae.cli.paths import TABLE_SUFFIXES, check_outputs


def run(args: Namespace) -> None:
    check_outputs([args.output], [args.input], args.force)
    if args.output.suffix.lower() in TABLE_SUFFIXES:
        raise ValueError(
            f"fit writes a model, not a table like {args.output}. Name it such as m.tvae, and "
            "pass that to generate."
        )
    table = load_table(args.input, read_options(args))
    model = build_model(args)
    with naming_series(table):
        model.fit(table.series, None, table.future_covariates, shows_progress(args))
    model.metadata["table"] = {
        "layout": asdict(table.layout),
        "options": given(args, *CARRIED_OPTIONS),
    }
    model.save(args.output)
    print(model)
    tell(f"Saved the model to {args.output}.")
