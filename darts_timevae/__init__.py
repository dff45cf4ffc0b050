"""TimeVAE for Darts: synthetic time series for forecasters with too little data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from darts_timevae.augmentation import AugmentedForecaster, augment, compare_augmentation
    from darts_timevae.evaluation import Report, evaluate, next_step_score
    from darts_timevae.models import TimeVAE, TimeVAEForecaster
    from darts_timevae.tables import Table, read_table, write_table

__all__ = [
    "AugmentedForecaster",
    "Report",
    "Table",
    "TimeVAE",
    "TimeVAEForecaster",
    "augment",
    "compare_augmentation",
    "evaluate",
    "next_step_score",
    "read_table",
    "write_table",
]

# Names load on first use, so that importing the package does not import torch.
_HOMES = {
    "AugmentedForecaster": "augmentation",
    "augment": "augmentation",
    "compare_augmentation": "augmentation",
    "Report": "evaluation",
    "evaluate": "evaluation",
    "next_step_score": "evaluation",
    "TimeVAE": "models",
    "TimeVAEForecaster": "models",
    "Table": "tables",
    "read_table": "tables",
    "write_table": "tables",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
