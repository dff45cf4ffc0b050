"""Keeping Lightning's banners, tips and advice out of the user's output."""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

# Log levels and warning filters belong to the process. Were each thread to restore what it found,
# overlapping fits would leave them changed, so the first one in sets them and the last restores.
_lock = threading.Lock()
_undo = ExitStack()
_users = 0


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Silence Lightning's device lines and hints for the length of the block."""
    global _users
    with _lock:
        if not _users:
            _silence()
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _undo.close()


def _silence() -> None:
    from pytorch_lightning.utilities.warnings import PossibleUserWarning

    for logger in map(logging.getLogger, ("pytorch_lightning", "lightning_fabric")):
        _undo.callback(logger.setLevel, logger.level)
        logger.setLevel(max(logger.getEffectiveLevel(), logging.WARNING))
    _undo.enter_context(warnings.catch_warnings())
    warnings.filterwarnings("ignore", category=PossibleUserWarning)
    warnings.filterwarnings("ignore", message=".*LeafSpec.*")
    # A step that is replayed as a CUDA graph was recorded on a stream of its own.
    warnings.filterwarnings("ignore", message="The AccumulateGrad node's stream")
    # These two concern data loaders that Darts builds, which the caller cannot change.
    warnings.filterwarnings("ignore", message="Total length of `list` across ranks")
    warnings.filterwarnings("ignore", message="'pin_memory' argument is set")
