"""Training Darts forecasters on real and synthetic series together."""

from darts_timevae.augmentation.compare import compare_augmentation
from darts_timevae.augmentation.comparison import Comparison
from darts_timevae.augmentation.forecaster import AugmentedForecaster
from darts_timevae.augmentation.simple import BlockBootstrap, RandomScaling
from darts_timevae.augmentation.synthesis import augment

__all__ = [
    "AugmentedForecaster",
    "BlockBootstrap",
    "Comparison",
    "RandomScaling",
    "augment",
    "compare_augmentation",
]
