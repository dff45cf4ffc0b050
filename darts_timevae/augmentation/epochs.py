"""What a torch model's epochs and batches are made of, once twins are added."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import cycle, islice
from math import ceil
from typing import Any

from darts.models.forecasting.forecasting_model import ForecastingModel

from darts_timevae.augmentation.internals import torch_parts, training_span
from darts_timevae.augmentation.training_set import TrainingSet
from darts_timevae.data.checks import require_number

_LIMIT = "limit_train_batches"
_SHARES = (0.01, 0.99)  # Nearer the ends, the lists of repeats would grow without bound.


def require_share(share: Any, model: ForecastingModel) -> float | None:
    if share is None or require_number("synthetic_share", share) == 0:
        return share
    if not _SHARES[0] <= share <= _SHARES[1]:
        raise ValueError(
            f"`synthetic_share` is {share}. Pass 0, or a share from {_SHARES[0]} to {_SHARES[1]}."
        )
    if not torch_parts(model):
        raise ValueError(
            f"{type(model).__name__} trains on all rows at once, so it has no batches for "
            "`synthetic_share` to divide. Set `ratio` instead."
        )
    return share


def mix(real: TrainingSet, synthetic: TrainingSet, share: float | None) -> TrainingSet:
    """Join both. Torch models draw equally often from each series, so repeats set the `share`."""
    if share is not None:
        total = max(len(synthetic.entries) / share, len(real.entries) / (1 - share))
        real, synthetic = (
            replace(one, entries=list(islice(cycle(one.entries), round(total * part))))
            for one, part in ((real, 1 - share), (synthetic, share))
        )
    return real.extended(synthetic)


@contextmanager
def unaugmented_epochs(
    model: ForecastingModel, real: TrainingSet, fit_options: dict[str, Any]
) -> Iterator[None]:
    """Hold each epoch to the batches that it would have on `real` alone.

    Rows are shuffled anew for each epoch, so each sees other twins.
    """
    saved = [(part, part.trainer_params) for part in torch_parts(model)]
    for part, options in saved:
        rows = max(map(len, real.series)) - training_span(part) + 1
        rows = min(
            ceil(rows / fit_options.get("stride", 1)), fit_options.get("max_samples_per_ts") or rows
        )
        size = (fit_options.get("dataloader_kwargs") or {}).get("batch_size", part.batch_size)
        batches, limit = ceil(rows * len(real.entries) / size), options.get(_LIMIT)
        if limit is not None:
            batches = min(batches, limit) if isinstance(limit, int) else int(batches * limit)
        part.trainer_params = {**options, _LIMIT: max(batches, 1)}
    try:
        yield
    finally:
        for part, options in saved:  # `fit` has added to them meanwhile.
            part.trainer_params.pop(_LIMIT, None)
            part.trainer_params |= {_LIMIT: options[_LIMIT]} if _LIMIT in options else {}
