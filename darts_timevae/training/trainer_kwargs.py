"""Reading `pl_trainer_kwargs`."""

import difflib
import inspect
from collections.abc import Mapping
from typing import Any

import pytorch_lightning as pl


def check_options(trainer_kwargs: Any) -> None:
    """Refuse `pl_trainer_kwargs` that Lightning would reject only once the data is prepared."""
    if not isinstance(trainer_kwargs, Mapping):
        raise TypeError(
            f"`pl_trainer_kwargs` must be a dict such as {{'devices': 2}}, not {trainer_kwargs!r}."
        )
    known = inspect.signature(pl.Trainer).parameters
    for name in trainer_kwargs:
        if name not in known:
            close = difflib.get_close_matches(str(name), known, 1)
            raise TypeError(
                f"`pl_trainer_kwargs` has {name!r}, which is no option of Lightning's Trainer. "
                + (f"Did you mean {close[0]!r}?" if close else "Leave it out.")
            )
    for name in ("max_steps", "max_epochs", "limit_train_batches"):
        if trainer_kwargs.get(name) == 0:
            raise ValueError(f"`pl_trainer_kwargs` has {name}=0, which trains nothing. Raise it.")
    if (precision := trainer_kwargs.get("precision")) in ("16-true", "bf16-true"):
        raise ValueError(
            f"`pl_trainer_kwargs` has precision={precision!r}, which would round the data itself. "
            "Use 'bf16-mixed'."
        )


def several_processes(trainer_kwargs: Mapping[str, Any]) -> bool:
    """Whether the options ask for more than one device."""
    devices = trainer_kwargs.get("devices", 1)
    count = len(devices) if isinstance(devices, list | tuple) else devices
    return str(count) != "1" or trainer_kwargs.get("num_nodes", 1) != 1


def step_budget(default: int, steps_per_epoch: int, trainer_kwargs: Mapping[str, Any]) -> int:
    """The number of steps, which limits in `pl_trainer_kwargs` set in place of `default`."""
    limits = [
        trainer_kwargs.get("max_steps"),
        (trainer_kwargs.get("max_epochs") or 0) * steps_per_epoch,
    ]
    return min((limit for limit in limits if limit and limit > 0), default=default)
