"""The rival generators in section 4.2 of the paper, which `darts_timevae.baselines` exports."""

from darts_timevae.models.baselines.rcgan import RCGAN
from darts_timevae.models.baselines.tforcing import TForcing
from darts_timevae.models.baselines.timegan import TimeGAN

__all__ = ["RCGAN", "TForcing", "TimeGAN"]
