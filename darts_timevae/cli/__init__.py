"""The `darts-timevae` command. Nothing heavy is imported until a command runs."""

from darts_timevae.cli.entry import main

__all__ = ["main"]
