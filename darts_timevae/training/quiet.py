"""Keeping Lightning's banners, tips and advice out of the user's output."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Silence Lightning's device lines and hints for the length of the block."""
    from pytorch_lightning.utilities.warnings import PossibleUserWarning

    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [logger.level for logger in loggers]
    try:
        for logger in loggers:
            logger.setLevel(logging.WARNING)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", category=PossibleUserWarning)
            warnings.filterwarnings("ignore", message=".*LeafSpec.*")
            # These two concern data loaders that Darts builds, which the caller cannot change.
            warnings.filterwarnings("ignore", message="Total length of `list` across ranks")
            warnings.filterwarnings("ignore", message="'pin_memory' argument is set")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
