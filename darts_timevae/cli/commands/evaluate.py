"""`darts-timevae evaluate`."""

from argparse import Namespace
from dataclasses import replace

from darts_timevae.cli.arguments import given
from darts_timevae.cli.inputs import in_flags, load_table, read_options, shows_progress, tell
from darts_timevae.cli.own_output import check_outputs
from darts_timevae.tables.saving import SUFFIXES, save_frames
from darts_timevae.tables.sheet import TableError


def run(args: Namespace) -> None:
    inputs = [args.real, args.synthetic, args.holdout]
    check_outputs(args.output, inputs, args.force, (".html", *SUFFIXES))
    real = load_table(args.real, read_options(args))
    like = replace(real.layout, statics=[], past=[], future=[])
    options = given(args, "scores", "protocol", "window_length", "max_windows", "random_state")
    if args.holdout:  # It is real data, so it is spelt like the real table.
        options["holdout"] = load_table(args.holdout, read_options(args), like).series
    try:
        synthetic = load_table(
            args.synthetic, given(args, "missing", "no_time", "date_order"), like
        )
    except TableError as error:
        only = " Only --missing, --no-time and --date-order apply to the synthetic table."
        raise TableError(f"{error}{only * ('--' in str(error))}") from error
    from darts_timevae.evaluation import evaluate  # Late, so that a bad table is refused sooner.

    with in_flags(args, real):
        report = evaluate(real.series, synthetic.series, verbose=shows_progress(args), **options)
    print(report)
    for path in args.output:
        if path.suffix.lower() == ".html":
            report.to_html(path)
        else:
            save_frames(path, [report.table.rename_axis("name").reset_index()])
        tell(f"Wrote {path}.")
