"""`darts-timevae benchmark`."""

from argparse import Namespace
from importlib import import_module

from darts_timevae.cli.arguments import given
from darts_timevae.cli.inputs import shows_progress, tell
from darts_timevae.cli.paths import TABLE_SUFFIXES, check_outputs
from darts_timevae.cli.writing import write_frames

_OWN_OPTIONS = {"command", "benchmark", "data", "output", "force", "quiet", "traceback"}


def run(args: Namespace) -> None:
    check_outputs(args.output, [vars(args).get("results")], args.force, TABLE_SUFFIXES)
    benchmark = import_module(f"darts_timevae.benchmark.{args.benchmark}")
    options = given(args, *(vars(args).keys() - _OWN_OPTIONS))
    results = benchmark.run(args.data, verbose=shows_progress(args), **options)
    print(benchmark.format_table(results))
    for path in args.output:
        write_frames(path, [results.reset_index(drop=not any(results.index.names))])
        tell(f"Wrote {path}.")
