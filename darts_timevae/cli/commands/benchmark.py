"""`darts-timevae benchmark`."""

from argparse import Namespace
from importlib import import_module

from darts_timevae.cli.arguments import given
from darts_timevae.cli.inputs import in_flags, shows_progress, tell
from darts_timevae.cli.own_output import check_outputs
from darts_timevae.tables.saving import SUFFIXES, save_frames

_OWN_OPTIONS = {"command", "benchmark", "data", "folder", "output", "force", "quiet", "traceback"}


def run(args: Namespace) -> None:
    check_outputs(args.output, [vars(args).get("results")], args.force, SUFFIXES)
    benchmark = import_module(f"darts_timevae.benchmark.{args.benchmark}")
    options = given(args, *(vars(args).keys() - _OWN_OPTIONS))
    with in_flags(args):
        data = vars(args).get("folder") or args.data
        results = benchmark.run(data, verbose=shows_progress(args), **options)
    print(benchmark.format_table(results))
    for path in args.output:
        save_frames(path, [results.reset_index(drop=not any(results.index.names))])
        tell(f"Wrote {path}.")
