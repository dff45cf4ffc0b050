"""Files: atomic writing, and the safetensors format of saved models."""

import json
import operator
import os
import shutil
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

FORMAT_VERSION = 3
_KEY = "darts_timevae"
_MAX_HEADER = 100_000_000  # The limit of safetensors

MALFORMED = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    MemoryError,
    RuntimeError,
    TypeError,
    ValueError,
)
"""What code raises when the contents of a file are not what `save` writes."""

PathLike = str | os.PathLike[str]


def require_folder(path: PathLike) -> None:
    if not Path(path).resolve().parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: its folder does not exist. Create it.")


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a path to write to, which replaces `path` only if the block succeeds."""
    require_folder(path)
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise ValueError(f"Cannot write {path}: it is a folder or a device. Name a file.")
    # Renaming would get past the file's mode, and `access` alone lets an administrator through.
    if target.exists() and not (target.stat().st_mode & 0o222 and os.access(target, os.W_OK)):
        raise PermissionError(
            f"Cannot write {path}: it is read-only. Make it writable, or name another file."
        )
    draft = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        draft.touch()
        try:
            yield draft
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        # A full disk names no file, and the draft's name means nothing to the user.
        if error.errno and str(error.filename or draft) == str(draft):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from error
        raise


def to_bytes(state: dict[str, Any]) -> bytes:
    """Pack nested JSON values and arrays. Arrays become tensors, which the JSON refers to."""
    arrays: dict[str, np.ndarray] = {}

    def refer(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError(f"Cannot save a value of type {type(value).__name__}: {value!r}.")
        arrays[name := str(len(arrays))] = np.array(value, order="C")
        return {"__tensor__": name}

    text = json.dumps(state, default=refer)
    header = {"version": FORMAT_VERSION, "checksum": _checksum(text, arrays), "state": text}
    return safetensors.numpy.save(arrays, {_KEY: json.dumps(header)})


def read(path: PathLike) -> bytes:
    """Return the bytes of a model file. Another file, however large, is refused from its start."""
    with open(path, "rb") as file:
        start = file.read(9)
        if start[8:] != b"{" or int.from_bytes(start[:8], "little") > _MAX_HEADER:
            raise _foreign(str(path))
        return start + file.read()


def from_bytes(data: bytes, source: str) -> dict[str, Any]:
    """Undo `to_bytes`. `source` names the file in errors."""

    def resolve(node: dict[str, Any]) -> Any:
        # Keys may be the user's names, but those never map to a string.
        return arrays[name] if isinstance(name := node.get("__tensor__"), str) else node

    try:
        # safetensors reads metadata from paths only; its header is length-prefixed JSON.
        size = int.from_bytes(data[:8], "little")
        header = json.loads(json.loads(data[8 : 8 + size])["__metadata__"][_KEY])
        version = operator.index(header["version"])
        if 1 <= version <= FORMAT_VERSION:
            arrays = safetensors.numpy.load(data)
            # An empty tensor can claim any shape, from which callers would size their own arrays.
            if any(max(array.shape, default=0) > len(data) for array in arrays.values()):
                raise ValueError("A tensor claims more values than the file has bytes.")
            if header["checksum"] == _checksum(header["state"], arrays):
                return {**json.loads(header["state"], object_hook=resolve)}
    except (safetensors.SafetensorError, *MALFORMED) as error:
        raise _foreign(source) from error
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{source} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade darts-timevae."
        )
    raise ValueError(f"{source} is damaged: its checksum is wrong. Copy or save it again.")


def _foreign(source: str) -> ValueError:
    return ValueError(
        f"{source} is not a darts_timevae model, or it is cut short. "
        "Pass a whole file written by `save`."
    )


def _checksum(text: str, arrays: dict[str, np.ndarray]) -> int:
    total = zlib.crc32(text.encode())
    for name in sorted(arrays):
        array = arrays[name]
        total = zlib.crc32(f"{name}{array.dtype}{array.shape}".encode() + array.tobytes(), total)
    return total
