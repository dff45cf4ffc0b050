"""Run a command, and turn whatever stops it into a message and an exit status."""

import atexit
import gc
import io
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module

from darts_timevae.cli.arguments import PROGRAM, build_parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status."""
    try:
        args = build_parser().parse_args(argv)
    except SystemExit as stop:
        return int(stop.code or 0)
    if argv is None:  # The process is ours. Sweeping torch's modules again and again takes seconds.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A column name must not end a long run.
    try:
        with _exit_on_sigterm():
            import_module(f"darts_timevae.cli.commands.{args.command}").run(args)
    except KeyboardInterrupt:
        return _fail("interrupted.", 128 + signal.SIGINT)
    except SystemExit:  # Lightning's own exit on SIGTERM would have status 0.
        return _fail("terminated.", 128 + signal.SIGTERM)
    except Exception as error:
        if args.traceback:
            raise
        return _fail(f"error: {_describe(error)}", 1)
    return 0


@contextmanager
def _exit_on_sigterm() -> Iterator[None]:
    """Unwind the stack, so that a half-written file is removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, MemoryError):
        return "out of memory. Use a smaller file, or ask for fewer or shorter series."
    if not isinstance(error, ValueError | OSError | ImportError | RuntimeError | ArithmeticError):
        return f"unexpected {error!r}. Run again with --traceback to see where."
    return str(error)


def _fail(message: str, status: int) -> int:
    print(f"{PROGRAM}: {message}", file=sys.stderr)
    return status
