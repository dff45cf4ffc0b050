"""Unfitted copies of Darts forecasters, with a chosen seed and training budget."""

import copy
import inspect

from darts.models.forecasting.ensemble_model import EnsembleModel
from darts.models.forecasting.forecasting_model import ForecastingModel
from darts.models.forecasting.torch_forecasting_model import TorchForecastingModel
from sklearn.base import BaseEstimator

from darts_timevae.training.modes import restoring_numpy_seed


def clone(
    model: ForecastingModel,
    seed: int | None = None,
    *,
    reseed: bool = False,
    paced_by: ForecastingModel | None = None,
) -> ForecastingModel:
    """Return an unfitted copy of `model`.

    Parameters
    ----------
    seed
        Goes to each part that has no seed, or with `reseed` to every part.
    paced_by
        A fitted copy of `model`. Torch parts get as many batches per epoch as they had there.
        Shortening epochs, not dropping them, keeps learning-rate schedules the same too.
    """
    if isinstance(model, EnsembleModel) and not model.train_forecasting_models:
        return model.untrained_model()  # Its members are meant to stay as they were trained.
    options = copy.deepcopy(model.model_params)
    if isinstance(model, EnsembleModel):
        members = model.forecasting_models
        paces = [None] * len(members) if paced_by is None else paced_by.forecasting_models
        options["forecasting_models"] = [
            clone(member, None if seed is None else seed + i, reseed=reseed, paced_by=pace)
            for i, (member, pace) in enumerate(zip(members, paces, strict=True))
        ]
        if "show_warnings" in options:  # They were shown when the user built it.
            options["show_warnings"] = False
    if isinstance(paced_by, TorchForecastingModel) and paced_by.trainer.global_step:
        options["pl_trainer_kwargs"] = {
            **(options.get("pl_trainer_kwargs") or {}),
            "limit_train_batches": int(paced_by.trainer.num_training_batches),
        }
    if seed is not None:
        _seed(type(model), options, seed, reseed)
    with restoring_numpy_seed():
        return type(model)(**options)


def torch_parts(model: ForecastingModel) -> list[TorchForecastingModel]:
    """Return `model` if it is a torch model, or the torch models in an ensemble."""
    if isinstance(model, EnsembleModel):
        return [part for member in model.forecasting_models for part in torch_parts(member)]
    return [model] if isinstance(model, TorchForecastingModel) else []


def _seed(kind: type, options: dict, seed: int, reseed: bool) -> None:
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
