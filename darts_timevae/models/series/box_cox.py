"""The scale on which a series' swings no longer grow with its level."""

from typing import NamedTuple

from torch import Tensor

_STRAIGHT = 1e-14
_CURVED_UP_TO = 4  # Times the largest value. A far forecast then grows linearly, and stays finite.


class BoxCox(NamedTuple):
    """Maps the median to 0 and an ordinary step there to 1. Each field is (series, 1)."""

    center: Tensor
    unit: Tensor
    bend: Tensor  # An ordinary step as a share of the level. Next to 0 where values can be < 0.
    power: Tensor
    top: Tensor

    @classmethod
    def of(
        cls, values: Tensor, center: Tensor, unit: Tensor, room: Tensor, power: Tensor
    ) -> "BoxCox":
        bend = (unit / room).clamp(min=_STRAIGHT)
        largest = 1 + bend * (values.amax(1, keepdim=True) - center) / unit
        top = ((_CURVED_UP_TO * largest) ** power - 1) / (power * bend)
        return cls(center, unit, bend, power, top)

    def apply(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """Return the transformed (series, point) values, and the log of the map's slope there."""
        log = (self.bend * (values - self.center) / self.unit).clamp(min=-1 + 1e-9).log1p()
        return (self.power * log).expm1() / (self.power * self.bend), (self.power - 1) * log

    def invert(self, y: Tensor) -> Tensor:
        """Take (..., series, point) values back to their own units."""
        curved = y.minimum(self.top)
        steps = self._log(curved).expm1() / self.bend + (y - curved) * self._slope(self.top)
        return self.center + self.unit * steps

    def stretch(self, y: Tensor) -> tuple[Tensor, Tensor]:
        """What a unit of `y` is worth in the series' own units, and 1 over the level there."""
        return self.unit * self._slope(y), self.bend / self.unit / self._log(y).exp()

    def _log(self, y: Tensor) -> Tensor:
        return (self.power * self.bend * y).clamp(min=-1 + 1e-6).log1p() / self.power

    def _slope(self, y: Tensor) -> Tensor:
        return ((1 - self.power) * self._log(y)).exp()
