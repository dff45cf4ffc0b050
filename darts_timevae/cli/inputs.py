"""Parsed arguments to the library's inputs, and its words to the command line's."""

import re
import shlex
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from darts_timevae.cli.arguments import flag_for, given
from darts_timevae.tables.options import ReadOptions, Wording
from darts_timevae.tables.reading import read
from darts_timevae.tables.sheet import TableError
from darts_timevae.tables.table import Layout, Table

if TYPE_CHECKING:
    from darts_timevae.models import TimeVAE

# These say what the data means. The other options say how one file is spelt, and would misread
# a second file that is spelt differently.
CARRIED_OPTIONS = ("missing", "no_time", "freq", "duplicates", "fill")


class Flags(Wording):
    """Names options as they are typed in a shell."""

    def spell(self, name: str, value: Any) -> str:
        words = [] if value is None or value is True else value
        words = [shlex.quote(str(word)) for word in (words if isinstance(words, list) else [words])]
        if name == "missing" and words:  # A marker may start with a dash.
            return " ".join(f"--missing={word}" for word in words)
        return " ".join([flag_for(name), *words])


def tell(message: str) -> None:
    """Report on standard output, which leaves standard error to errors."""
    print(message, flush=True)


def shows_progress(args: Namespace) -> bool:
    return not args.quiet and sys.stderr.isatty()


def read_options(args: Namespace) -> dict[str, Any]:
    return given(args, *(field.name for field in fields(ReadOptions)))


def load_table(path: Path, options: dict[str, Any], like: Layout | None = None) -> Table:
    table = read(path, ReadOptions(**options), Flags(), like)
    tell(str(table))
    return table


def build_model(args: Namespace, table: Table) -> "TimeVAE":
    from darts_timevae.models import TimeVAE  # Late, so that a bad table is refused sooner.

    options = given(args, "max_steps", "window_length", "latent_dim", "trend_degree", "seasons")
    options |= given(args, "reconstruction_weight", "random_state", "country")
    options |= {"keep_identifiers": True} if vars(args).get("keep_ids") else {}
    kind = TimeVAE.paper if vars(args).get("paper") else TimeVAE
    return kind(**options, categorical_covariates=table.categorical_covariates or None)


@contextmanager
def in_flags(args: Namespace, table: Table | None = None, first: int = 0) -> Iterator[None]:
    """In the errors of a model, which knows no flags or ids, put them for its `arguments`."""

    def name(match: re.Match) -> str:
        if table and match[2] and match[1] in ("series", "real", *covariates):
            key = " ".join(map(str, table.ids[first + int(match[2])]))
            return f"series {key!r}" if key else "the series"
        if match[1] in args and match[1] not in ("input", "model", "real", "synthetic"):
            return flag_for(match[1])
        return "the table" if table and match[1] == "series" else match[0]

    covariates = ("past_covariates", "future_covariates")
    try:
        yield
    except TableError:
        raise
    except ValueError as error:
        raise ValueError(re.sub(r"`(\w+)(?:\[(\d+)\])?`", name, str(error))) from error
