"""Ctrl-C and SIGTERM as they are outside Lightning."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from pytorch_lightning.utilities.exceptions import SIGTERMException


@contextmanager
def usual_exits() -> Iterator[None]:
    """Undo Lightning's habit of exiting with status 1 on Ctrl-C, and with 0 on SIGTERM."""
    try:
        yield
    except SIGTERMException:
        raise SystemExit(128 + signal.SIGTERM) from None
    except SystemExit as exit_:
        if isinstance(exit_.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        raise
