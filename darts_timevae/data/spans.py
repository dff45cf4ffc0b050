"""When the series of a panel begin and end, and where a date lies in such a life."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from darts_timevae.data import crowd
from darts_timevae.data.calendar import Calendar
from darts_timevae.data.panel import Panel


@dataclass
class Spans:
    """Groups of series with similar spans, in steps from the first training date."""

    counts: np.ndarray  # (group,)
    means: np.ndarray  # (group, 3): of the start, the length and the stop
    reaches: np.ndarray

    @classmethod
    def fit(cls, panel: Panel, calendar: Calendar) -> tuple[Self, np.ndarray]:
        """Also return the group of each series."""
        starts, lengths = calendar.position(panel.stamps[panel.bounds[:-1]]), panel.lengths
        table = crowd.tamed(np.column_stack([starts, lengths, starts + lengths]).astype(float))
        group = crowd.groups(table)
        counts, means, reaches = np.stack([crowd.slices(one, group) for one in table.T], axis=2)
        return cls(counts[:, 0], means, reaches), group

    @classmethod
    def whole(cls, count: int, span: int) -> Self:
        """Of `count` series that each cover all of `span`."""
        return cls(np.array([float(count)]), np.array([[0.0, span, span]]), np.zeros((1, 3)))

    @property
    def end(self) -> int:
        """The step before which all series end."""
        return round(np.max(self.means + self.reaches, axis=0)[1:].max())

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return the group, the start and the length of `count` series."""
        group = crowd.in_proportion(self.counts, count, rng)
        reaches, span = self.reaches[group], self.end
        start, length, stop = (
            (self.means[group] + reaches * rng.uniform(-1, 1, (count, 3))).round().T
        )
        # The one that varies most follows from the others, so a common start, length or end stays.
        loosest = reaches.argmax(1)
        shortest = np.ceil(self.means[:, 1].min() / 2)
        length = np.where(loosest == 1, stop - start, length).clip(shortest, span)
        start = np.where(reaches[:, 2] < reaches[:, 0], stop - length, start).clip(0, span - length)
        return np.stack([group, start, length]).astype(np.int64)


def age(steps: np.ndarray, length: np.ndarray | int) -> np.ndarray:
    """Where (series, time) `steps` since their start lie in lives of `length`: from -0.5 to 0.5.

    Growth is read off this. A series that begins after its life takes up growth where that ended,
    and one that ends before it, where that began. Growth stops after as long again as it was seen.
    """
    share = (steps + 0.5) / length - 0.5
    share = share - (share[:, :1] - 0.5).clip(0) - (share[:, -1:] + 0.5).clip(max=0)
    return share.clip(-1.5, 1.5)
