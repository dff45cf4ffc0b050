"""The fitted pieces of a TimeVAE, and how a panel becomes input for its networks."""

import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch

from darts_timevae.data.calendar import Calendar, Season
from darts_timevae.data.effects import Effects
from darts_timevae.data.panel import Panel
from darts_timevae.data.rules import Rules
from darts_timevae.data.seasons import period
from darts_timevae.models.noise.model import Noise
from darts_timevae.models.windows.calibration import Calibration
from darts_timevae.models.windows.growth import Growth
from darts_timevae.models.windows.prior import Prior
from darts_timevae.nn.layers import load_weights, weights_of
from darts_timevae.nn.vae import VAE
from darts_timevae.nn.windows import Windows

_PUBLISHED_CHANNELS = (50, 100, 200)


@dataclass
class Units:
    """Sizes of the training data, one per component."""

    center: np.ndarray  # The mean, or the minimum in the published recipe
    scale: np.ndarray  # The standard deviation, or the range in the published recipe
    low: np.ndarray
    high: np.ndarray
    floor: np.ndarray  # The least spread of a window, in standard deviations of its series
    late: np.ndarray  # Whether effects go on top of the noise, and not under it
    knee: np.ndarray  # The prior holds asinh(level / knee): levels beyond this on a log scale


@dataclass
class Core:
    calendar: Calendar
    window: int
    latent: int
    trend_degree: int | None
    seasons: list[Season]
    residual: bool
    published: bool
    units: Units
    rules: Rules
    effects: Effects
    may_use_gpu: bool
    prior: Prior | None = None
    calibration: Calibration | None = None
    growth: Growth | None = None
    vae: VAE = field(init=False)
    noise: Noise | None = None
    stepwise: dict[str, np.ndarray] = field(default_factory=dict)  # The noise of an older file

    def __post_init__(self) -> None:
        self.vae = VAE(
            length=self.window,
            width=self.width,
            latent=self.latent,
            channels=_PUBLISHED_CHANNELS if self.published else _channels(self.window, self.width),
            trend_degree=self.trend_degree,
            seasons=self.fast,
            residual=self.residual,
            published=self.published,
        )

    @property
    def width(self) -> int:
        return len(self.units.center)

    @property
    def device(self) -> torch.device:
        return self.vae.posterior.weight.device

    @cached_property
    def fast(self) -> list[Season]:
        """The seasons that the network models. `effects` has the others."""
        return [season for season in self.seasons if season not in self.effects.seasons]

    @cached_property
    def phased(self) -> list[Season]:
        """The seasons that noise may depend on: fast ones, then slow ones of short steps."""
        return self.fast + [s for s in self.effects.seasons if s[1] == 1 and s[0] <= 400]

    @property
    def cycle(self) -> int:
        return max(map(period, self.fast), default=1)

    @property
    def hop(self) -> int:
        """The steps between the windows of a long series, in the prior as in sampling."""
        return max(self.window // 2, 1)

    def placed(self, values: int) -> "Core":
        """Return the core with its network on a GPU, if there is one and the job repays it."""
        if values < 1_000_000 or not self.may_use_gpu or not torch.cuda.is_available():
            return self
        moved = copy.copy(self)
        moved.vae = copy.deepcopy(self.vae).cuda()
        return moved

    def season_index(self, stamps: np.ndarray) -> np.ndarray:
        """Return the (row, phased season) indices of `stamps`."""
        columns = [self.calendar.season_index(stamps, season) for season in self.phased]
        return np.stack(columns, axis=1) if columns else np.zeros((len(stamps), 0), np.int64)

    def own_effects(self, panel: Panel) -> list[np.ndarray]:
        return (
            self.effects.own(panel, self.calendar, self.fast, self.window) if self.effects else []
        )

    def scaling(self, panel: Panel) -> tuple[np.ndarray, np.ndarray]:
        """The (series, component) center and scale that bring a panel within float32's reach."""
        if not self.published:
            return panel.center, panel.scale
        shape = (len(panel), self.width)
        return np.broadcast_to(self.units.center, shape), np.broadcast_to(self.units.scale, shape)

    def windows(self, panel: Panel, values: np.ndarray) -> Windows:
        """Prepare `values`, which are the panel's own or those with effects taken out."""
        center, scale = self.scaling(panel)
        return Windows(
            tensor((values - center[panel.owner]) / scale[panel.owner]),
            torch.from_numpy(self.season_index(panel.stamps)),
            torch.from_numpy(panel.bounds),
            self.window,
            None if self.published else tensor(self.units.floor),
        )

    def state(self) -> dict[str, Any]:
        return {
            "units": vars(self.units),
            "effects": self.effects.state(),
            "prior": None if self.prior is None else self.prior.state(),
            "calibration": None if self.calibration is None else vars(self.calibration),
            "growth": self.growth and vars(self.growth),
            "noise": self.noise and self.noise.state(),
            "weights": {"vae": weights_of(self.vae), "texture": self.stepwise},
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Take the fitted pieces from what `state` gave, now or in an earlier format."""
        self.prior = state["prior"] and Prior(**state["prior"])
        self.calibration = state["calibration"] and Calibration(**state["calibration"])
        self.growth = Growth(**state["growth"]) if state.get("growth") else None
        self.noise = Noise.restore(state["noise"]) if state.get("noise") else None
        self.stepwise = state["weights"].get("texture", {})
        load_weights(self.vae, state["weights"]["vae"])


def chunks(count: int, size_of_one: int, device: torch.device) -> list[slice]:
    """Split work for a network into pieces that stay in the processor's cache."""
    size = max((400_000 if device.type == "cpu" else 20_000_000) // size_of_one, 1)
    return [slice(start, start + size) for start in range(0, count, size)]


def taper(window: int) -> np.ndarray:
    """Hann weights, which fade windows into each other."""
    return np.sin(np.pi * (np.arange(window) + 0.5) / window) ** 2


def tensor(values: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(np.ascontiguousarray(values, dtype=np.float32))


def _channels(window: int, width: int) -> list[int]:
    """Halve the window until a few steps are left, so that dense layers do not grow with it."""
    depth = max(int(np.ceil(np.log2(window / 12))), 2)
    first = 16 if width <= 2 else 24 if width <= 32 else 48
    return [first] + [2 * first] * (depth - 1)
