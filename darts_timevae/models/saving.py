"""Darts' way of saving a forecaster, made safe against a write that fails."""

import os
from typing import Any, BinaryIO

from darts.models.forecasting.forecasting_model import GlobalForecastingModel

from darts_timevae.storage import PathLike, atomic_path


class SafelySaved(GlobalForecastingModel):
    def save(
        self, path: PathLike | BinaryIO | None = None, clean: bool = False, **pkl_kwargs: Any
    ) -> None:
        """Write the model to one file, and replace an existing one only if that succeeds.

        Parameters
        ----------
        path
            A path or an open file. The default is a new name with the time in it.
        clean
            Whether to leave out the training series. A wrapper also leaves out its fitted
            generator, and all `pl_trainer_kwargs` with their callbacks.
        **pkl_kwargs
            Passed to `pickle.dump`.
        """
        if not isinstance(path, str | os.PathLike):
            return super().save(path, clean, **pkl_kwargs)
        with atomic_path(path) as draft:
            return super().save(draft, clean, **pkl_kwargs)
