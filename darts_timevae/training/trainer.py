"""Running a training plan in a Lightning trainer that leaves no trace."""

from collections.abc import Iterator, Mapping
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.environments import ClusterEnvironment, LightningEnvironment
from pytorch_lightning.utilities.exceptions import SIGTERMException
from tqdm.auto import tqdm

from darts_timevae.training.modes import plain_torch, restoring_flags
from darts_timevae.training.plan import Plan
from darts_timevae.training.quiet import quiet_lightning
from darts_timevae.training.signals import usual_exits
from darts_timevae.training.trainer_kwargs import several_processes, step_budget

_USE_EPOCHS = {"callbacks", "enable_checkpointing", "logger", "max_epochs", "min_epochs"}


class _Progress(pl.Callback):
    def __init__(self, description: str, steps: int, disable: bool | None) -> None:
        self.description, self.steps, self.disable = description, steps, disable

    def on_train_start(self, trainer: pl.Trainer, plan: pl.LightningModule) -> None:
        disable = self.disable if trainer.is_global_zero else True
        self.bar = tqdm(desc=self.description, total=self.steps, unit="step", disable=disable)

    def on_train_batch_end(self, trainer: pl.Trainer, plan: Any, *args: Any) -> None:
        if self.bar.update():
            self.bar.set_postfix(loss=float(plan.losses[-1]), refresh=False)

    def on_train_end(self, trainer: pl.Trainer, plan: pl.LightningModule) -> None:
        self.bar.close()

    def on_exception(self, *args: Any) -> None:
        if hasattr(self, "bar"):
            self.bar.close()


def from_first_process(data: bytes) -> bytes:
    """Return the `data` of the first process of a distributed run. Every process must call it."""
    shared = [data]
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        torch.distributed.broadcast_object_list(shared)
    return shared[0]


def train(
    plan: Plan,
    *,
    steps: int,
    steps_per_epoch: int,
    trainer_kwargs: Mapping[str, Any],
    description: str,
    verbose: bool | None,
) -> list[float]:
    """Train for `steps` batches, and return the loss of each. The plan ends on the CPU."""
    options = dict(trainer_kwargs)
    steps = min(steps, step_budget(steps, steps_per_epoch, options))
    if not _USE_EPOCHS & options.keys():
        steps_per_epoch = steps  # Nobody is counting epochs, and starting one takes time.
    bar = options.pop("enable_progress_bar", None)
    show = bar if verbose is None else verbose
    callbacks, plugins = (_as_list(options.pop(name, None)) for name in ("callbacks", "plugins"))
    for callback in callbacks:
        if isinstance(callback, pl.callbacks.EarlyStopping):  # It remembers the last fit.
            callback.wait_count = 0
            callback.best_score = torch.tensor(torch.inf if callback.mode == "min" else -torch.inf)
    if not several_processes(options) and not any(
        isinstance(plugin, ClusterEnvironment) for plugin in plugins
    ):
        plugins.append(LightningEnvironment())  # Else SLURM's variables would apply.
    own_bar = any(isinstance(each, pl.callbacks.ProgressBar) for each in callbacks)
    if show is not False and not own_bar:
        callbacks.append(_Progress(description, steps, None if show is None else False))
    defaults: dict[str, Any] = {
        "accelerator": "cuda" if torch.cuda.is_available() else "cpu",
        "devices": 1,
        "logger": False,
        "enable_checkpointing": any(isinstance(c, pl.callbacks.Checkpoint) for c in callbacks),
        "enable_model_summary": False,
        "enable_progress_bar": own_bar,
    }
    limits: dict[str, Any] = {"max_steps": -1, "max_epochs": -(-steps // steps_per_epoch)}
    with usual_exits():
        with quiet_lightning(), restoring_flags(), plain_torch():
            trainer = pl.Trainer(
                **defaults | options | limits, callbacks=[*callbacks, _Stop(steps)], plugins=plugins
            )
            trainer.fit(plan, _Steps(steps_per_epoch))
        if trainer.received_sigterm:  # It came after Lightning last looked.
            raise SIGTERMException
    return torch.stack(plan.losses).tolist() if plan.losses else []


def _as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [] if given is None else [given]


class _Steps:
    """Stands in for a data loader. Lightning cannot send a `range` to a process that it spawns."""

    def __init__(self, count: int) -> None:
        self.count = count

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[int]:
        return iter(range(self.count))


class _Stop(pl.Callback):
    """Ends training after a number of batches. Lightning's `max_steps` counts optimiser steps."""

    def __init__(self, steps: int) -> None:
        self.left = steps

    def on_train_batch_end(self, trainer: pl.Trainer, *args: Any) -> None:
        self.left -= 1
        trainer.should_stop |= self.left <= 0
