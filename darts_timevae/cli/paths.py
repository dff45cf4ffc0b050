"""Checks of output paths, made before the work that would be lost."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from darts_timevae.cli.files import import_pyarrow, is_parquet
from darts_timevae.cli.own_output import is_own_output
from darts_timevae.storage import atomic_path

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".pq")


class _Rehearsed(Exception):
    """Leaves `atomic_path` without replacing its target."""


def check_outputs(
    outputs: Sequence[Path],
    inputs: Sequence[Path | None],
    force: bool,
    suffixes: Collection[str] | None = None,
) -> None:
    for output in outputs:
        if output.exists() and any(p and p.exists() and output.samefile(p) for p in inputs):
            raise ValueError(f"{output} is an input of this command. Choose another --output.")
        with suppress(_Rehearsed), atomic_path(output):
            raise _Rehearsed
        if suffixes and output.suffix.lower() not in suffixes:
            raise ValueError(f"Cannot write {output}: end its name in {', '.join(suffixes)}.")
        if is_parquet(output):
            import_pyarrow()
        if not force and output.exists() and output.stat().st_size and not is_own_output(output):
            raise ValueError(
                f"{output} holds something that this program did not write. Choose another "
                "--output, or pass --force to replace it."
            )
