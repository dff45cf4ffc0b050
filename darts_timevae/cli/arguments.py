"""The commands and their options. Options that are left out take the library's defaults."""

import argparse
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

PROGRAM = "darts-timevae"
FORECASTERS = ("linear", "forest", "lightgbm", "nbeats")
_TABLE, _TABLES = (
    "a wide or long CSV, Excel or Parquet file",
    ".csv, .tsv, .csv.gz, .xlsx, .parquet",
)
_FLAGS = {"random_state": "--seed", "static_covariates": "--static"}
_ROLES = {
    "--columns": "the value columns (default: all that hold numbers)",
    "--ignore": "columns to leave out",
    "--future-covariates": "columns known in advance, such as a promotion or a holiday code",
    "--past-covariates": "columns that explain the values but are not known ahead, such as weather",
    "--categorical-covariates": "those covariates whose numbers are codes",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{PROGRAM}: error: {message}. See '{self.prog} --help'.\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any) -> None:
        from importlib.metadata import version

        print(PROGRAM, version(PROGRAM))
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog=PROGRAM,
        description="Forecast the time series in a table, add twins of them, or generate new ones.",
        epilog=f"Start with: {PROGRAM} forecast sales.csv --horizon 12",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for add in (_add_forecast, _add_augment, _add_compare, _add_fit, _add_generate, _add_evaluate):
        add(commands)
    _add_benchmark(commands)
    return parser


def given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Return those of the named options that the user set."""
    return {name: vars(args)[name] for name in names if vars(args).get(name) is not None}


def flag_for(name: str) -> str:
    """Return the option that sets the library's argument `name`."""
    return _FLAGS.get(name, f"--{name.replace('_', '-')}")


def _command(commands: Any, name: str, summary: str, example: str) -> argparse.ArgumentParser:
    parser = commands.add_parser(
        name,
        help=summary,
        description=f"{summary[0].upper()}{summary[1:]}.",
        epilog=f"Example: {PROGRAM} {example}",
        allow_abbrev=False,
    )
    general = parser.add_argument_group("messages").add_argument
    general("-q", "--quiet", action="store_true", help="show no progress bars")
    general("--traceback", action="store_true", help="show where an error arose")
    return parser


def _add_forecast(commands: Any) -> None:
    summary, example = "forecast each series, with intervals", "in.csv --horizon 12 -o next.csv"
    parser = _command(commands, "forecast", summary, f"forecast {example} -o next.png")
    add = parser.add_argument
    add("input", type=Path, help=_TABLE)
    add("--horizon", type=_count, metavar="N", help="steps (default: all with future covariates)")
    _add_outputs(parser, f"{_TABLES}, or .png, .svg or .pdf for a plot")
    add("--levels", nargs="+", type=_percent, metavar="X", help="of intervals (default: 80 95)")
    add("--country", metavar="CODE", help="whose public holidays to learn, such as US or DE-BY")
    _add_seed(parser)
    _add_reading_options(parser, leave_out="--past-covariates")


def _add_augment(commands: Any) -> None:
    summary = "write the real rows and twins of them, to train on outside Darts"
    parser = _command(commands, "augment", summary, "augment in.csv --output more.csv")
    parser.add_argument("input", type=Path, help=f"{_TABLE}, of training data only")
    _add_output(parser, _TABLES)
    _add_twin_options(parser)
    parser.add_argument("--country", metavar="CODE", help="whose public holidays to learn")
    _add_seed(parser)
    _add_reading_options(parser)


def _add_fit(commands: Any) -> None:
    parser = _command(commands, "fit", "train a model on a table", "fit in.csv --output m.tvae")
    add = parser.add_argument
    add("input", type=Path, help=_TABLE)
    _add_output(parser, "the model file to write")
    add("--keep-ids", action="store_true", help="save the ids in the model, to generate for one")
    _add_seed(parser)
    _add_model_options(parser)
    _add_reading_options(parser)


def _add_generate(commands: Any) -> None:
    parser = _command(
        commands,
        "generate",
        "write new series, or twins of given ones",
        "generate m.tvae --output out.csv --n-series 50",
    )
    add = parser.add_argument
    add("model", type=Path, help="a model file, from fit or from TimeVAE.save")
    _add_output(parser, _TABLES)
    add("-n", "--n-series", type=_count, metavar="N", help="how many (default: 100; of twins, 1)")
    _add_seed(parser)
    add("--no-noise", action="store_true", help="write smooth series, as in the paper")
    add = parser.add_argument_group("new series").add_argument
    add(
        "--panel", action="store_true", help="a panel like the real one in count, dates and lengths"
    )
    add("--length", type=_count, metavar="N", help="steps in each series (default: one window)")
    add("--start", metavar="TIME", help="the first time, such as 2025-01-01, or a step number")
    add(
        "--static",
        dest="static_covariates",
        action="extend",
        nargs="+",
        metavar="NAME=VALUE",
        help="generate only series with these static covariates",
    )
    add("--plan", type=Path, metavar="FILE", help="times and future covariates to generate for")
    add = parser.add_argument_group("twins").add_argument
    add("--twins-of", type=Path, metavar="FILE", help="redraw each series of this table")
    add("--variation", type=_finite, metavar="X", help="how far they stray: 0 (default), 1 or more")
    _add_reading_options(parser, "reading the file of --twins-of or --plan", _ROLES)


def _add_evaluate(commands: Any) -> None:
    parser = _command(
        commands,
        "evaluate",
        "judge whether synthetic series pass for real ones",
        "evaluate in.csv out.csv --output report.html",
    )
    add = parser.add_argument
    add("real", type=Path, help="the table that the generator learned from")
    add("synthetic", type=Path, help="a table with the same value columns, from any generator")
    add("--holdout", type=Path, metavar="FILE", help="unseen real series, for a membership test")
    _add_outputs(parser, ".html for the report with plots, .csv for the scores")
    add("--scores", nargs="+", metavar="NAME", help="measure only these, such as novelty texture")
    add("--protocol", choices=["default", "paper"], help="paper repeats the published method")
    add("--window-length", type=_count, metavar="N", help="steps in each compared window")
    add("--max-windows", type=_count, metavar="N", help="windows to sample from each side")
    _add_seed(parser)
    _add_reading_options(parser, "reading the real table")


def _add_compare(commands: Any) -> None:
    parser = _command(
        commands,
        "compare",
        "find out which forecast to use, and whether augmentation helps",
        "compare in.csv --horizon 6",
    )
    add = parser.add_argument
    add("input", type=Path, help=_TABLE)
    _add_outputs(parser, ".png, .svg or .pdf for the plot, .csv for the table")
    add("--forecaster", choices=FORECASTERS, default="linear", help="default: linear regression")
    add("--horizon", type=_count, metavar="N", help="steps (default: half a cycle, or of --lags)")
    add("--lags", type=_count, metavar="N", help="steps to look back (default: a seasonal cycle)")
    add("--n-origins", type=_count, metavar="N", help="how many points in time to forecast from")
    add("--n-seeds", type=_count, metavar="N", help="repeats at each of them")
    _add_twin_options(parser)
    _add_jobs(parser)
    _add_seed(parser)
    _add_model_options(parser)
    _add_reading_options(parser)


def _add_benchmark(commands: Any) -> None:
    summary = "repeat the project's measurements"
    parser = commands.add_parser("benchmark", help=summary, description=f"{summary.capitalize()}.")
    benchmarks = parser.add_subparsers(dest="benchmark", required=True, metavar="NAME")

    def benchmark(name: str, summary: str, **lists: str) -> argparse.ArgumentParser:
        """Each option is passed by name to `darts_timevae.benchmark.<name>.run`."""
        parser = _command(benchmarks, name, summary, f"benchmark {name} --data data/")
        parser.add_argument("--data", type=Path, metavar="FOLDER", help="the benchmark data")
        _add_outputs(parser, ".csv or .parquet for every measurement")
        for option, choices in lists.items():
            parser.add_argument(f"--{option}", nargs="+", metavar="NAME", help=choices)
        return parser

    def resumable(name: str, summary: str, **lists: str) -> argparse.ArgumentParser:
        add = (parser := benchmark(name, summary, **lists)).add_argument
        if name != "paper":
            add("--draws", nargs="+", type=int, metavar="N", help="seeds that pick the series")
        add("--results", type=Path, metavar="FILE", help="keep results here, and resume from them")
        _add_jobs(parser)
        return parser

    panels, count = "such as m3_monthly", dict[str, Any](type=_count, metavar="N")
    parser = resumable(
        "augmentation",
        "measure how much augmentation lowers forecast error",
        settings="such as standard, raw or promotions; or all",
        panels=panels,
        arms="the methods to compare, such as default",
        forecasters="of linear, trees, ridge_levelled, trees_levelled and nbeats (the default); "
        "lightgbm, quantile_lightgbm, quantile_network and next_step_score; or all",
    )
    _add_twin_options(parser)
    parser.add_argument("--paper-steps", **count, help="training steps of the paper's model")
    parser.add_argument("--neural-steps", **count, help="training steps of each network")

    summary = "measure how well TimeVAE itself forecasts"
    methods = "of timevae, untrained, seasonal_naive, ets_theta and chronos2"
    add = resumable("forecasts", summary, panels=panels, methods=methods).add_argument
    add("--num-samples", **count, help="samples behind TimeVAE's intervals")
    add("--no-speed", dest="speed", action="store_false", default=None, help="time nothing")

    summary = "measure how well impute and denoise repair real series"
    methods = "of timevae, untrained, linear, seasonal, noisy, moving_average, stl and robust_stl"
    damages = "of scattered, block, gaussian and spikes"
    add = resumable("parts", summary, panels=panels, methods=methods, damages=damages).add_argument
    add("--num-samples", **count, help="samples behind TimeVAE's intervals")
    add("--max-steps", **count, help="training steps, for a quick trial")

    summary = "measure forecasts of sparse demand and of new series"
    methods = "such as timevae, mean, tsb or chronos2"
    parser = resumable("demand", summary, parts="of sparse and cold_start", methods=methods)
    parser.add_argument("--num-samples", **count, help="paths behind TimeVAE's mean")

    summary = "measure whether whole panels pass for real, and what they reveal"
    parser = resumable("sharing", summary, panels=panels, methods="such as timevae")
    parser.add_argument("folder", nargs="?", type=Path, metavar="DATA", help="the same as --data")

    summary = "measure whether samples pass for real data"
    datasets = "such as energy, or stockv:2 for 2%% of it"
    parser = benchmark("fidelity", summary, datasets=datasets, scores="such as texture novelty")
    parser.add_argument("--max-steps", **count, help="training steps, for a quick trial")
    _add_seed(parser, "seed")

    parser = resumable(
        "paper",
        "repeat the tables and the t-SNE figure of the TimeVAE paper",
        datasets="of air, energy, sine and stockv; or stocks",
        methods="of real, default, paper, timegan, rcgan and tforcing",
    )
    add = parser.add_argument
    add("--percents", nargs="+", **count, help="of 100, 20, 10, 5 and 2")
    add("--baseline-percents", nargs="+", **count, help="for timegan, rcgan and tforcing only")
    add("--budget", metavar="NAME", help="capped (the default), or full for whole schedules")
    add("--max-steps", **count, help="a cap on the steps of every method")
    add("--figure", type=Path, metavar="FILE", help="draw the t-SNE plots in this image")
    _add_seed(parser, "seed")

    sections = "of stockv, energy, augment, cost, growth and start-up"
    parser = benchmark(
        "speed", "time each interface beside the published recipe", sections=sections
    )
    parser.add_argument("--threads", **count, help="CPU threads for both sides (default 1)")
    parser.add_argument("--max-steps", **count, help="training steps, for a quick trial")


def _add_seed(parser: argparse.ArgumentParser, dest: str = "random_state") -> None:
    parser.add_argument("--seed", dest=dest, type=_natural, metavar="N", help="for repeatable runs")


def _add_twin_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--ratio", type=_finite, metavar="X", help="synthetic points per real one (default: auto)")
    add("--variation", type=_finite, metavar="X", help="how far twins stray from their source")


def _add_jobs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--n-jobs", type=int, metavar="N", help="processes; -1 for all cores")


def _add_output(parser: argparse.ArgumentParser, kinds: str, **how: Any) -> None:
    add = parser.add_argument
    add("-o", "--output", type=Path, metavar="FILE", help=kinds, required=not how, **how)
    add("--force", action="store_true", help="replace a file that may hold data of yours")


def _add_outputs(parser: argparse.ArgumentParser, kinds: str) -> None:
    _add_output(parser, f"write a file: {kinds}; can be repeated", action="append", default=[])


def _add_model_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the model (chosen from the data by default)").add_argument
    add("--max-steps", type=_count, metavar="N", help="training steps")
    add("--window-length", type=_count, metavar="N", help="time steps in each training window")
    add("--latent-dim", type=_count, metavar="N", help="size of the latent vector")
    add("--trend-degree", type=_natural, metavar="N", help="0 for a level only, 1 for a line")
    add(
        "--seasons",
        nargs="*",
        type=_season,
        metavar="MxD",
        help="M seasons of D steps each, such as 24 7x24 for hourly data; none if left empty",
    )
    add("--reconstruction-weight", type=_finite, metavar="X", help="higher fits the data closer")
    add("--paper", action="store_true", help="use the published recipe, without our additions")


def _add_reading_options(
    parser: argparse.ArgumentParser, title: str = "reading the table", leave_out: Any = ""
) -> None:
    """Add an option for each field of `ReadOptions`."""
    add = parser.add_argument_group(title, "An error names any that it needs.").add_argument
    names: dict[str, Any] = {"action": "extend", "nargs": "+", "metavar": "NAME"}
    add("--time-column", **names, help="the time, or its parts, such as Date Hour or Year Week")
    add("--no-time", action="store_true", default=None, help="take the rows as they come")
    add("--id-column", **names, help="what tells the series of a long table apart")
    for flag in (flag for flag in _ROLES if flag not in leave_out):
        add(flag, **names, help=_ROLES[flag])
    add("--missing", action="append", metavar="TEXT", help="a missing-value marker, such as -200")
    add("--freq", help="put times on this grid: 15min, h, D, B, W, MS, QS and so on")
    add("--duplicates", choices=["first", "last", "mean", "sum"], help="merge rows of one time")
    add("--fill", type=_finite, metavar="X", help="the value at absent times (default: missing)")
    add("--date-order", choices=["dmy", "mdy", "ymd"], help="for dates such as 01/02/2024")
    add("--date-format", metavar="FORMAT", help="such as %%d.%%m.%%Y, or excel, unix or unix-ms")
    add("--decimal", choices=[".", ","], metavar="MARK", help="'.' or ','; the other marks 1000s")
    add("--separator", type=_separator, metavar="MARK", help="',' ';' '|' or tab")
    add("--header-row", type=_natural, metavar="N", help="the row of column names; 0 for none")
    add("--sheet", metavar="NAME", help="the sheet of a workbook (default: the first)")
    add("--encoding", type=_encoding, metavar="NAME", help="such as cp1252 (default: UTF-8)")


def _checked(parse: Callable[[str], Any], valid: Callable[[Any], Any], wanted: str) -> Any:
    def convert(text: str) -> Any:
        try:
            if valid(value := parse(text)):
                return value
        except (ValueError, LookupError):
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not {wanted}")

    return convert


_count = _checked(int, lambda n: n > 0, "a whole number above 0")
_natural = _checked(int, lambda n: 0 <= n < 2**62, "a whole number of 0 or more")
_finite = _checked(float, math.isfinite, "a number")
_percent = _checked(float, lambda x: 1 <= x < 100, "a percentage such as 80")
_season = _checked(
    lambda text: tuple(map(int, (text if "x" in text else f"{text}x1").split("x"))),
    lambda pair: len(pair) == 2,
    "a season such as 12 or 7x24",
)
_separator = _checked(
    lambda text: {"tab": "\t", "\\t": "\t"}.get(text, text),
    lambda mark: mark in {",", ";", "|", "\t"},
    "one of ',' ';' '|' or tab",
)
_encoding = _checked(str, "a".encode, "a text encoding")
