"""Checks of output paths, made before the work that would be lost."""

import zlib
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from darts_timevae.cli.files import import_pyarrow, is_parquet
from darts_timevae.storage import atomic_path

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".pq")


class _Rehearsed(Exception):
    """Leaves `atomic_path` without replacing its target."""


def check_outputs(
    outputs: Sequence[Path], inputs: Sequence[Path | None], suffixes: Collection[str] | None = None
) -> None:
    for output in outputs:
        if output.exists() and any(p and p.exists() and output.samefile(p) for p in inputs):
            raise ValueError(f"{output} is an input of this command. Choose another --output.")
        with suppress(_Rehearsed), atomic_path(output) as draft:
            try:
                draft.touch()
            except OSError as error:
                raise OSError(f"Cannot write {output}: {error.strerror}.") from error
            raise _Rehearsed
        if suffixes and output.suffix.lower() not in suffixes:
            raise ValueError(f"Cannot write {output}: end its name in {', '.join(suffixes)}.")
        if is_parquet(output):
            import_pyarrow()


def fingerprint(path: Path) -> int | None:
    """Return a checksum by which a model recognises the file that it was fitted on."""
    if not path.is_file():
        return None
    total = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            total = zlib.crc32(block, total)
    return total
