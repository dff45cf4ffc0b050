"""Real and synthetic input, checked and brought to one form."""

from typing import NamedTuple, TypeAlias

import numpy as np
from darts import TimeSeries

from darts_timevae.data.checks import SeriesLike, as_panel, values_by_name

Samples: TypeAlias = SeriesLike | np.ndarray


class UnitRange(NamedTuple):
    """The scale on which all is scored: the real range of each component becomes [0, 1]."""

    low: np.ndarray
    span: np.ndarray

    @classmethod
    def of(cls, real: np.ndarray) -> "UnitRange":
        """Measure `real`, whose last axis is the component. NaNs are ignored."""
        points = real.reshape(-1, real.shape[-1])
        low = np.nanmin(points, axis=0).astype(np.float64)
        span = np.nanmax(points, axis=0) - low
        # A constant has no range, so departures from it are measured against its size.
        return cls(low, np.where(span > 0, span, np.where(low != 0, np.abs(low), 1.0)))

    def scale(self, values: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        """Return `dtype` values, scaled in float64 so that a large offset costs no precision."""
        shifted = values - self.low
        shifted /= self.span
        return shifted.astype(dtype, copy=False)


class Side(NamedTuple):
    """The (time, component) values of each series, and the series unless an array was given."""

    values: list[np.ndarray]
    series: list[TimeSeries] | None


class Inputs(NamedTuple):
    """All sides, with the components in the same order."""

    components: list[str]
    unit: UnitRange
    real: Side
    synthetic: Side
    holdout: Side | None = None


def read_inputs(real: Samples, synthetic: Samples, holdout: Samples | None = None) -> Inputs:
    """Check each side. Components of series match by name, those of arrays by position."""
    sides = {"real": _read(real, "real"), "synthetic": _read(synthetic, "synthetic")}
    if holdout is not None:
        sides["holdout"] = _read(holdout, "holdout")
    named = [side.series[0] for side in sides.values() if side.series]
    n_components = sides["real"].values[0].shape[1]
    components = [str(c) for c in (named[0].components if named else range(n_components))]
    for name, side in sides.items():
        for i, one in enumerate(side.series or []):
            side.values[i] = values_by_name(one, components, f"`{name}[{i}]`")
        if side.values[0].shape[1] != len(components):
            raise ValueError(
                f"`{name}` has {side.values[0].shape[1]} components, but the other side has "
                f"{len(components)}. Pass the same components, on the last axis of an array."
            )
        unseen = np.all([np.isnan(values).all(axis=0) for values in side.values], axis=0)
        if unseen.any():
            raise ValueError(
                f"Component '{components[unseen.argmax()]}' of `{name}` is NaN throughout. "
                "Leave it out of both sides."
            )
    unit = UnitRange.of(np.concatenate(sides["real"].values))
    return Inputs(components, unit, **sides)


def typical_length(lengths: list[int]) -> int:
    """Return the greatest length such that half of all points lie in series at least that long."""
    ordered = np.sort(lengths)[::-1]
    return int(ordered[np.searchsorted(ordered.cumsum(), ordered.sum() / 2)]) if lengths else 0


def _read(samples: Samples, name: str) -> Side:
    if not isinstance(samples, np.ndarray):
        series = as_panel(samples, name)
        return Side([one.values(copy=False) for one in series], series)
    if samples.ndim != 3 or samples.size == 0 or samples.dtype.kind not in "biuf":
        raise ValueError(
            f"`{name}` is an array of {samples.dtype} with shape {samples.shape}. Pass numbers "
            "shaped (series, time, component), such as `values[None]` for one series."
        )
    if np.isinf(samples).any():
        raise ValueError(f"`{name}` holds infinite values. Replace them with numbers or NaN.")
    return Side(list(samples if samples.dtype.kind == "f" else samples.astype(float)), None)
