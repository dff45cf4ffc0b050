"""`darts-timevae evaluate`."""

from argparse import Namespace
from dataclasses import replace

from darts_timevae.cli.arguments import given
from darts_timevae.cli.inputs import load_table, naming_series, read_options, shows_progress, tell
from darts_timevae.cli.paths import TABLE_SUFFIXES, check_outputs
from darts_timevae.cli.writing import write_frames


def run(args: Namespace) -> None:
    check_outputs(args.output, [args.real, args.synthetic], args.force, (".html", *TABLE_SUFFIXES))
    real = load_table(args.real, read_options(args))
    try:
        synthetic = load_table(
            args.synthetic,
            given(args, "missing", "no_time", "date_order"),
            like=replace(real.layout, statics=[], future=[]),
        )
    except ValueError as error:
        if "--" not in str(error):
            raise
        raise ValueError(
            f"{error} Only --missing, --no-time and --date-order apply to the synthetic table."
        ) from error
    from darts_timevae.evaluation import evaluate  # Late, so that a bad table is refused sooner.

    options = given(args, "scores", "protocol", "window_length", "max_windows", "random_state")
    with naming_series(real):
        report = evaluate(real.series, synthetic.series, verbose=shows_progress(args), **options)
    print(report)
    for path in args.output:
        if path.suffix.lower() == ".html":
            report.to_html(path)
        else:
            write_frames(path, [report.table.rename_axis("name").reset_index()])
        tell(f"Wrote {path}.")
