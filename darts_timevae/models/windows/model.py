"""The fitted pieces of the window model, and how a panel becomes input for its network."""

import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch

from darts_timevae.data.calendar import Calendar, Season
from darts_timevae.data.crowd import shared_range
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
_LEAST_SPREAD = 1e-5  # Until the windows have been measured
_MOST_PHASES = 400  # Of a slow season whose steps each have noise of their own
_VALUES_FOR_GPU = 1_000_000
_CHUNKS = {"cpu": 400_000, "cuda": 20_000_000}  # Values that stay in the processor's cache


@dataclass
class Units:
    """Sizes of the training data, one per component."""

    center: np.ndarray  # The mean, or the minimum in the published recipe
    scale: np.ndarray  # The standard deviation, or the range in the published recipe
    low: np.ndarray
    high: np.ndarray
    floor: np.ndarray  # The least spread of a window, in standard deviations of its series
    effects_last: np.ndarray  # Whether effects go on top of the noise, and not under it
    knee: np.ndarray  # The prior holds asinh(level / knee): levels beyond this on a log scale

    @classmethod
    def standard(cls, panel: Panel, private: bool) -> Self:
        """By mean and standard deviation. If `private`, the ends are no value of one series."""
        units, values = cls.min_max(panel), panel.values
        scale = np.where(units.high > units.low, np.nanstd(values, axis=0), units.scale)
        if private:
            pairs = zip(values.T, ~np.isnan(values.T), strict=True)
            ends = [shared_range(one[seen], panel.owner[seen]) for one, seen in pairs]
            units.low, units.high = np.transpose(ends)
        return replace(units, center=np.nanmean(values, axis=0), scale=scale)

    @classmethod
    def min_max(cls, panel: Panel) -> Self:
        low, high = np.nanmin(panel.values, axis=0), np.nanmax(panel.values, axis=0)
        scale, ones = np.where(high > low, high - low, panel.scale.max(0)), np.ones(len(low))
        return cls(low, scale, low, high, _LEAST_SPREAD * ones, ones == 0, ones)


@dataclass(frozen=True)
class Design:
    """What the options and `fit` have settled about the network."""

    calendar: Calendar
    window: int
    latent: int
    trend_degree: int | None
    seasons: list[Season]
    residual: bool
    published: bool
    may_use_gpu: bool


@dataclass(frozen=True)
class WindowModel(Design):
    units: Units
    rules: Rules
    effects: Effects
    vae: VAE
    prior: Prior | None = None
    growth: Growth | None = None
    noise: Noise | None = None
    calibration: Calibration | None = None
    stepwise: dict[str, np.ndarray] = field(default_factory=dict)  # The noise of an older file

    @classmethod
    def untrained(cls, design: Design, units: Units, rules: Rules, effects: Effects) -> Self:
        window, width = design.window, len(units.center)
        vae = VAE(
            length=window,
            width=width,
            latent=design.latent,
            channels=_PUBLISHED_CHANNELS if design.published else _channels(window, width),
            trend_degree=design.trend_degree,
            seasons=[season for season in design.seasons if season not in effects.seasons],
            residual=design.residual,
            published=design.published,
        )
        return cls(**vars(design), units=units, rules=rules, effects=effects, vae=vae)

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
        return self.fast + [s for s in self.effects.seasons if s[1] == 1 and s[0] <= _MOST_PHASES]

    @property
    def cycle(self) -> int:
        return max(map(period, self.fast), default=1)

    @property
    def hop(self) -> int:
        """The steps between the windows of a long series, in the prior as in sampling."""
        return max(self.window // 2, 1)

    def placed(self, values: int) -> Self:
        """Return the model with its network on a GPU, if there is one and the job repays it."""
        if values < _VALUES_FOR_GPU or not self.may_use_gpu or not torch.cuda.is_available():
            return self
        return replace(self, vae=copy.deepcopy(self.vae).cuda())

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

    @classmethod
    def restore(cls, state: dict[str, Any], design: Design, rules: Rules) -> Self:
        """Undo `state`, of this format or an earlier one."""
        sizes = {
            "effects_last" if name == "late" else name: x for name, x in state["units"].items()
        }
        model = cls.untrained(design, Units(**sizes), rules, Effects.restore(state["effects"]))
        load_weights(model.vae, state["weights"]["vae"])
        return replace(
            model,
            prior=state["prior"] and Prior(**state["prior"]),
            growth=Growth(**state["growth"]) if state.get("growth") else None,
            noise=Noise.restore(state["noise"]) if state.get("noise") else None,
            calibration=state["calibration"] and Calibration(**state["calibration"]),
            stepwise=state["weights"].get("texture", {}),
        )


def chunks(count: int, size_of_one: int, device: torch.device) -> list[slice]:
    """Split work for a network into pieces."""
    size = max(_CHUNKS[device.type] // size_of_one, 1)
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
