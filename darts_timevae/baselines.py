"""The generators that the TimeVAE paper compares with, behind the same methods as `TimeVAE`."""

from darts_timevae.models.baselines import RCGAN, TForcing, TimeGAN

__all__ = ["RCGAN", "TForcing", "TimeGAN"]
