"""Generative models, which hold all fitted state."""

from darts_timevae.models.base import GenerativeModel
from darts_timevae.models.forecaster import TimeVAEForecaster
from darts_timevae.models.timevae import TimeVAE

__all__ = ["GenerativeModel", "TimeVAE", "TimeVAEForecaster"]
