"""What the instruments did to the data, as opposed to what they measured."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from darts_timevae.data.calendar import Season
from darts_timevae.data.outages import Outages
from darts_timevae.data.panel import Panel
from darts_timevae.data.readings import Readings
from darts_timevae.data.request import Request
from darts_timevae.data.rules import Rules
from darts_timevae.data.schema import Schema
from darts_timevae.data.seasons import period
from darts_timevae.data.upsampling import Upsampling

_VALUES_AT_ONCE = 500_000


@dataclass
class Instruments:
    outages: Outages | None = None
    upsampled: list[Upsampling] = field(default_factory=list)

    @classmethod
    def fit(
        cls, panel: Panel, schema: Schema, rules: Rules, seasons: list[Season], private: bool
    ) -> tuple[Self, Panel]:
        """Also return `panel` with its outages hidden."""
        clock = schema.calendar.clock(panel.stamps)
        outages = Outages.fit(panel, rules.atom, clock, min(map(period, seasons), default=1))
        panel = outages.hide(panel) if outages else panel
        return cls(outages, Upsampling.find(panel, clock, schema.precision, private)), panel

    def hide(self, panel: Panel) -> Panel:
        """Make outages gaps."""
        return self.outages.hide(panel) if self.outages else panel

    def impose(
        self, values: np.ndarray, request: Request, rules: Rules, rng: np.random.Generator
    ) -> None:
        """Do the same to new (series, time, component) `values`, in place and within `rules`."""
        if not (self.outages or self.upsampled):
            return
        first = request.schema.calendar.clock(request.first_stamps())
        size = max(_VALUES_AT_ONCE // values[0].size, 1)
        for part in (slice(start, start + size) for start in range(0, len(values), size)):
            for one in self.upsampled:
                one.impose(values[part], first[part])
            if self.outages:
                self.outages.impose(values[part], first[part], rng)
            values[part] = rules.impose(values[part], snap=False)

    def state(self) -> dict[str, Any]:
        upsampled = [
            vars(x) | {"readings": x.readings and x.readings.state()} for x in self.upsampled
        ]
        return {"outages": self.outages and vars(self.outages), "upsampled": upsampled}

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        upsampled = [
            Upsampling(**one | {"readings": Readings.restore(one["readings"])})
            for one in state["upsampled"]
        ]
        return cls(state["outages"] and Outages(**state["outages"]), upsampled)
