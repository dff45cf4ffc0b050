"""Noise around decoded means: one component after another, each in a few passes over all steps."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from darts_timevae.data.readings import Readings
from darts_timevae.models.noise.network import Network
from darts_timevae.models.noise.passes import Setting, liveliness, passes, view
from darts_timevae.models.noise.ties import Ties
from darts_timevae.models.noise.training import Examples, train

_CELLS = (1e-4, 10)  # In spreads: the rounding of continuous values, and the coarsest that counts
_FURTHEST, _LONGEST_GUIDE = 1e6, 6  # In spreads


class Drafts(NamedTuple):
    """Decoded windows of the components that have noise. The last axis is the window."""

    mean: np.ndarray  # (component, step, window), float32, in spreads around the level
    level: np.ndarray  # (component, window), in the original units
    spread: np.ndarray
    season: np.ndarray  # (seasonality, step, window)


@dataclass
class Component:
    """The values that one component takes, in the original units."""

    center: float
    scale: float
    edge: float  # The atom, or else the least training value
    bounds: list[float]  # Of values other than the atom
    range: list[float]  # The same, near the training data
    step: float  # Of its grid, or 0
    origin: float
    readings: Readings | None
    final: bool  # Whether its noise is the last thing that it gets, so that it can be rounded

    def rounded(self, values: np.ndarray) -> np.ndarray:
        if self.readings:
            return self.readings.snap(values)
        return self.origin + self.step * np.rint((values - self.origin) / self.step)

    def cells(self, values: np.ndarray) -> np.ndarray:
        """The size of the range that is rounded to each of `values`."""
        widths = self.readings.widths(values) if self.readings else np.zeros(values.shape)
        return np.where(widths > 0, widths, self.step)


@dataclass
class Noise:
    components: list[Component]
    ties: Ties
    network: Network

    @classmethod
    def fit(
        cls,
        components: list[Component],
        drafts: Drafts,
        real: np.ndarray,
        atoms: np.ndarray,
        counts: list[int],
        steps: int,
        rng: np.random.Generator,
    ) -> Self:
        """Learn how (component, step, window) `real` values depart from their `drafts`.

        `counts` are the seasons in each seasonality.
        """
        known, length = ~np.isnan(real), real.shape[1]
        values = _scaled(real, drafts.level[:, None], drafts.spread[:, None])
        values = np.where(known, values, drafts.mean)
        # Ties hold in the components' own units, but large windows must not decide them alone.
        sizes = np.log(drafts.spread / [[one.scale] for one in components])
        errors = (values - drafts.mean) * np.exp(sizes - sizes.mean(0))[:, None].astype(np.float32)
        ties = Ties.fit(values, errors, known, drafts.season, counts)
        tables = []
        for j, setting in _settings(components, ties, drafts, values):
            at_atom = real[j] == atoms[j]
            cell = (components[j].cells(real[j]) * ~at_atom / drafts.spread[j]).clip(*_CELLS)
            tables.append(Examples.of(values[j], setting, cell * known[j], at_atom).T)
        return cls(components, ties, train(np.stack(tables, axis=1), length, steps, rng))

    def draw(
        self, drafts: Drafts, limited: bool, joined: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Return (component, step, window) values in the original units.

        If `limited`, they keep near the training range. Each `joined` windows in a row form one
        series, in which a window ends on the value that the next begins with.
        """
        values, result = np.empty_like(drafts.mean), np.empty(drafts.mean.shape)
        linked = np.flatnonzero(np.arange(1, values.shape[2] + 1) % joined)
        for j, setting in _settings(self.components, self.ties, drafts, values):
            own, level, spread = values[j], drafts.level[j], drafts.spread[j]
            component = self.components[j]
            limits = np.array(component.range if limited else component.bounds)
            low, high = _scaled(limits[:, None], level, spread)
            np.add(setting.mean, setting.guide, out=own)
            for depth, current in enumerate(passes(len(own))):
                new, drawn = self.network.draw(
                    j, depth, view(own, setting, current), setting.edge, rng
                )
                # Reflection keeps draws from piling up on a limit, which would pass for an atom.
                inside = np.minimum(np.maximum(new, 2 * low - new), high)
                inside = np.maximum(np.minimum(inside, 2 * high - new), low)
                if component.final and (component.readings or component.step):
                    inside = _scaled(component.rounded(inside * spread + level), level, spread)
                own[current.steps] = np.where(drawn, inside, new)
                if depth == 1:
                    joints = np.where(
                        own[0] == setting.edge, component.edge, own[0] * spread + level
                    )
                    own[-1, linked] = _scaled(joints[linked + 1], level[linked], spread[linked])
            np.multiply(own, spread, out=result[j])
            result[j] += level
            if len(linked):  # Copies of a joint must stay exact, though the units change there.
                copies = own[:, linked] == own[-1, linked]
                result[j][:, linked] = np.where(copies, joints[linked + 1], result[j][:, linked])
            np.copyto(result[j], component.edge, where=own == setting.edge)
        return result

    def state(self) -> dict[str, Any]:
        components = [
            vars(one) | {"readings": one.readings and one.readings.state()}
            for one in self.components
        ]
        return {"components": components, "ties": vars(self.ties), "network": vars(self.network)}

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        components = [
            Component(**one | {"readings": Readings.restore(one["readings"])})
            for one in state["components"]
        ]
        return cls(components, Ties(**state["ties"]), Network(**state["network"]))


def _settings(
    components: list[Component], ties: Ties, drafts: Drafts, values: np.ndarray
) -> Iterator[tuple[int, Setting]]:
    """Yield each component's setting. Its `values` must be there before the next is asked for."""
    errors, lively = np.empty_like(values), np.empty_like(values)
    for j, component in enumerate(components):
        mean, level, spread = drafts.mean[j], drafts.level[j], drafts.spread[j]
        size = (spread / component.scale).clip(1e-15, 1e15).astype(np.float32)
        guide, activity = ties.tell(j, errors, lively, drafts.season)
        for t in range(1, len(activity)):  # Faster than `cumsum` along this axis
            activity[t] += activity[t - 1]
        yield (
            j,
            Setting(
                mean,
                (guide / size).clip(-_LONGEST_GUIDE, _LONGEST_GUIDE),
                activity,
                np.arcsinh((level - component.center) / component.scale).astype(np.float32),
                np.log(size),
                _scaled(component.edge, level, spread),
            ),
        )
        errors[j], lively[j] = (values[j] - mean) * size, liveliness(values[j])


def _scaled(values: Any, level: np.ndarray, spread: np.ndarray) -> np.ndarray:
    return ((values - level) / spread).clip(-_FURTHEST, _FURTHEST).astype(np.float32)
