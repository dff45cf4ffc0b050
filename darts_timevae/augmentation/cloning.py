"""Unfitted copies of Darts forecasters, made without touching the folders of the original."""

import copy
import inspect
import logging
from itertools import chain, count
from pathlib import Path
from typing import Any

from darts.models.forecasting.ensemble_model import EnsembleModel
from darts.models.forecasting.forecasting_model import ForecastingModel
from darts.models.forecasting.torch_forecasting_model import (
    CHECKPOINTS_FOLDER,
    TorchForecastingModel,
)
from sklearn.base import BaseEstimator

from darts_timevae.augmentation.internals import carry_loaded_weights, start_from_loaded_weights
from darts_timevae.training.modes import restoring_numpy_seed

logger = logging.getLogger(__name__)


def clone(
    model: ForecastingModel,
    seed: int | None = None,
    *,
    reseed: bool = False,
    scratch: str | None = None,
    own_callbacks: bool = False,
    to_fit: bool = False,
) -> ForecastingModel:
    """Return an unfitted copy of `model`.

    Parameters
    ----------
    seed
        Goes to each part that has no seed, or with `reseed` to every part.
    scratch
        A folder for all the checkpoints and logs of the copy, in place of the user's.
    own_callbacks
        Whether the copy calls the very callbacks of `model`, not copies of them.
    to_fit
        Whether the copy is about to be fitted. Only then does it get a checkpoint folder and a
        network with any loaded weights. Otherwise it only carries them to the next clone.
    """
    if isinstance(model, EnsembleModel) and not model.train_forecasting_models:
        return model.untrained_model()  # Its members are meant to stay as they were trained.
    options = copy.deepcopy(model.model_params)
    if isinstance(model, EnsembleModel):
        members = model.forecasting_models
        options["forecasting_models"] = [
            clone(
                member,
                None if seed is None else seed + i,
                reseed=reseed,
                scratch=scratch,
                own_callbacks=own_callbacks,
                to_fit=to_fit,
            )
            for i, member in enumerate(members)
        ]
        if "show_warnings" in options:  # They were shown when the user built it.
            options["show_warnings"] = False
    if isinstance(inner := model.model_params.get("model"), ForecastingModel):  # A wrapper
        options["model"] = clone(inner, scratch=scratch, own_callbacks=own_callbacks)
    if seed is not None:
        _seed(type(model), options, seed, reseed)
    with restoring_numpy_seed():
        if not isinstance(model, TorchForecastingModel):
            return type(model)(**options)
        if scratch is not None:
            _redirect_files(options, scratch)
        fresh = _build_torch_model(model, options, to_fit)
    carry_loaded_weights(model, fresh)
    if own_callbacks:
        _share_callbacks(model, fresh, to_fit)
    if to_fit:
        start_from_loaded_weights(fresh)
    return fresh


def _seed(kind: type, options: dict[str, Any], seed: int, reseed: bool) -> None:
    takes_seed = "random_state" in inspect.signature(kind.__init__).parameters  # type: ignore[misc]
    takes_seed = takes_seed or issubclass(kind, TorchForecastingModel)
    if takes_seed and (reseed or options.get("random_state") is None):
        options["random_state"] = seed
    if isinstance(estimator := options.get("model"), BaseEstimator):
        estimator.set_params(
            **{
                name: seed
                for name, value in estimator.get_params().items()
                if name.endswith("random_state") and (reseed or value is None)
            }
        )


def _trainer_options(options: dict[str, Any]) -> dict[str, Any]:
    return options.get("pl_trainer_kwargs") or {}


def _add_trainer_options(options: dict[str, Any], **more: Any) -> None:
    options["pl_trainer_kwargs"] = _trainer_options(options) | more


def _redirect_files(options: dict[str, Any], scratch: str) -> None:
    options |= {"work_dir": scratch, "force_reset": True}
    _add_trainer_options(options, default_root_dir=scratch)
    if _trainer_options(options).get("logger"):  # Some callbacks need one.
        _add_trainer_options(options, logger=True)
    for callback in _trainer_options(options).get("callbacks", []):
        if hasattr(callback, "dirpath"):
            callback.dirpath = scratch


def _build_torch_model(
    model: TorchForecastingModel, options: dict[str, Any], to_fit: bool
) -> TorchForecastingModel:
    """Call a constructor that, if it is to save checkpoints, deletes or refuses earlier ones."""
    if not options.get("save_checkpoints"):
        return type(model)(**options)
    options["model_name"] = name = model.model_name
    if not to_fit:
        fresh = type(model)(**options | {"save_checkpoints": False})
        fresh.model_params["save_checkpoints"] = True
        return fresh
    folder = Path(options.get("work_dir", model.work_dir))
    names = chain([name], (f"{name}_{i}" for i in count(2)))
    free = next(one for one in names if not any((folder / one / CHECKPOINTS_FOLDER).glob("*")))
    in_scratch = _trainer_options(options).get("default_root_dir") == str(folder)
    if free != name and not in_scratch:
        logger.warning(f"{folder / name} holds checkpoints, so this fit's go to {folder / free}.")
    return type(model)(**options | {"model_name": free})


def _share_callbacks(
    model: TorchForecastingModel, fresh: TorchForecastingModel, reset: bool
) -> None:
    """Put the user's callbacks in place of their copies. Darts' own come first in both lists."""
    copies, given = fresh.trainer_params["callbacks"], model.trainer_params.get("callbacks", [])
    n_callbacks = len(_trainer_options(fresh.model_params).get("callbacks", []))
    for i in range(-min(n_callbacks, len(given)), 0):
        if type(given[i]) is not type(copies[i]):  # The list was edited by hand.
            continue
        if reset:  # Early stopping would otherwise start from the best score of the last fit.
            state = copies[i].state_dict()
            state.pop("dirpath", None)  # With another one, `ModelCheckpoint` keeps its scores.
            given[i].load_state_dict(state)
        copies[i] = given[i]
