"""Parsed arguments to the library's inputs, and its errors back to the user's names."""

import re
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from darts_timevae.cli.arguments import given
from darts_timevae.cli.options import Layout, ReadOptions
from darts_timevae.cli.reading import Table, read_table

if TYPE_CHECKING:
    from darts_timevae.models import TimeVAE

# These say what the data means. The other options say how one file is spelt, and would misread
# a second file that is spelt differently.
CARRIED_OPTIONS = ("missing", "no_time", "freq", "duplicates", "fill")


def tell(message: str) -> None:
    """Report on standard output, which leaves standard error to the one line of an error."""
    print(message, flush=True)


def shows_progress(args: Namespace) -> bool:
    return not args.quiet and sys.stderr.isatty()


def read_options(args: Namespace) -> dict[str, Any]:
    return given(args, *(field.name for field in fields(ReadOptions)))


def load_table(path: Path, options: dict[str, Any], like: Layout | None = None) -> Table:
    table = read_table(path, ReadOptions(**options), like)
    tell("\n".join(table.notes))
    return table


def build_model(args: Namespace) -> "TimeVAE":
    from darts_timevae.models import TimeVAE  # Late, so that a bad table is refused sooner.

    options = given(
        args,
        *("max_steps", "window_length", "latent_dim", "trend_degree", "seasons"),
        *("reconstruction_weight", "random_state"),
    )
    return (TimeVAE.paper if args.paper else TimeVAE)(**options)


@contextmanager
def naming_series(table: Table) -> Iterator[None]:
    """Call a series by its id in errors."""
    try:
        yield
    except ValueError as error:
        message = re.sub(
            r"`(series|real|future_covariates)\[(\d+)\]`",
            lambda match: table.name(int(match[2])),
            str(error),
        )
        raise ValueError(message.replace("`series`", "the table")) from error
