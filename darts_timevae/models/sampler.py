"""Where new series come from: the window model, or the population of whole series."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from darts_timevae.data.instruments import Instruments
from darts_timevae.data.panel import Panel
from darts_timevae.data.request import Request
from darts_timevae.models.panels.population import Population
from darts_timevae.models.panels.upgrade import from_version_2
from darts_timevae.models.series.model import SeriesModel
from darts_timevae.models.windows.model import Design, WindowModel
from darts_timevae.models.windows.sampling import sample


@dataclass
class Sampler:
    series: SeriesModel
    windows: WindowModel | None  # None once one that has memorised is left out of a file
    memorised: bool = False
    population: Population | None = None
    instruments: Instruments = field(default_factory=Instruments)
    lone: dict[int, Panel] = field(default_factory=dict)  # Those with a label of their own; unsaved

    def sample(
        self, request: Request, noise: bool, variation: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return (series, time, component) values, and the static label of each series."""
        if population := self._population_for(request):
            values, labels = population.sample(self.series, request, noise, variation, rng)
        else:
            assert self.windows is not None
            values, labels = sample(self.windows, request, noise, variation, rng)
        if noise:
            self.instruments.impose(values, request, self.series.rules, rng)
        if self.windows and self.windows.published:
            return values, labels
        return self.series.finish_new(values, request, noise), labels

    def rehearse(self, request: Request) -> None:
        """Use the window model, which `request` itself would pass by if there is a population."""
        if self.population and self.windows and self.windows.prior:
            sample(self.windows, request, True, 0.0, np.random.default_rng(0))

    def _population_for(self, request: Request) -> Population | None:
        if self.lone and (lone := self.series.schema.statics.lone(request.statics)):
            _, series, label = lone
            return Population.fit(self.series, self.lone[series], np.array([label]), private=False)
        if self.windows is None or self.windows.prior is None:
            return self.population
        # The window model knows neither the date, nor all that a series keeps for its whole life.
        return self.population if request.dated or request.length > self.windows.window else None

    def state(self) -> dict[str, Any]:
        state = {"instruments": self.instruments.state()}
        state |= {"population": self.population.state()} if self.population else {}
        return state if self.memorised or not self.windows else state | self.windows.state()

    @classmethod
    def restore(cls, state: dict[str, Any], series: SeriesModel, design: Design) -> Self:
        windows = WindowModel.restore(state, design, series.rules) if "weights" in state else None
        sampler = cls(series, windows, memorised=windows is None)
        if saved := state.get("instruments"):
            sampler.instruments = Instruments.restore(saved)
        if saved := state.get("population"):
            current = "copula" in saved
            sampler.population = (
                Population.restore(saved) if current else from_version_2(saved, series)
            )
        return sampler
