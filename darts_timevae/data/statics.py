"""The distinct static covariates of a panel, and requests for some of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from darts import TimeSeries

StaticRequest = Mapping[str, Any] | pd.Series | pd.DataFrame

_MOST_CLASSES = 64
_MOST_IDS = 8


def _plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if pd.isna(value):
        return None
    return value if isinstance(value, bool | int | float | str) else str(value)


@dataclass
class Statics:
    """A label is one distinct table of static covariates: {column: one value per table row}."""

    labels: list[dict[str, list[Any]]]
    counts: np.ndarray  # The number of series with each label.

    @classmethod
    def fit(cls, panel: list[TimeSeries], components: list[str]) -> tuple[Self, np.ndarray]:
        """Return the labels, and the position among them of each series' label."""
        positions: dict[tuple[Any, ...], int] = {}
        of_series = np.empty(len(panel), np.int64)
        for i, series in enumerate(panel):
            key: tuple[Any, ...] = ()
            if (table := series.static_covariates) is not None:
                if len(table) > 1:
                    table = table.loc[components]
                cells = table.to_numpy(object).T
                key = tuple(
                    (str(name), tuple(map(_plain, column)))
                    for name, column in zip(table.columns, cells, strict=True)
                )
            of_series[i] = positions.setdefault(key, len(positions))
        labels = [{name: list(column) for name, column in key} for key in positions]
        return cls(labels, np.bincount(of_series)), of_series

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for label in self.labels for name in label))

    def classes(self) -> np.ndarray:
        """Group the labels by their categories. Ids and measurements are not categories."""
        codes = {name: self._codes(name) for name in self.columns}
        classes = np.zeros(len(self.labels), np.int64)
        for code in sorted(codes.values(), key=np.max):
            joint = np.unique(classes * len(code) + code, return_inverse=True)[1]
            names_each_series = code.max() + 1 == self.counts.sum()
            if joint.max() < (_MOST_IDS if names_each_series else _MOST_CLASSES):
                classes = joint
        return classes

    def matching(self, request: Mapping[str, Any]) -> np.ndarray:
        """Whether each label fits `request`. A measurement is fitted by those nearest to it."""
        match = np.ones(len(self.labels), bool)
        measurements = []
        for name, wanted in request.items():
            if name not in self.columns:
                raise ValueError(
                    f"`static_covariates` names '{name}', but the model was fitted with "
                    f"{self.columns or 'none'}. Ask only for those."
                )
            known = [label.get(name, [None])[0] for label in self.labels]
            numbers = all(isinstance(v, int | float) for v in [*known, wanted])
            equal = (
                np.isclose(known, wanted, rtol=1e-7, atol=0)
                if numbers
                else np.array([value == wanted for value in known])
            )
            distinct = list(dict.fromkeys(known))
            if equal.any():
                match &= equal
            elif numbers and (len(distinct) > _MOST_CLASSES or any(v % 1 for v in distinct)):
                measurements.append(np.abs(np.array(known) - wanted))
            else:
                raise ValueError(
                    f"`static_covariates` asks for {name}={wanted!r}, which no training series "
                    f"has. Known values{' include' * (len(distinct) > 20)}: {distinct[:20]}."
                )
        if not match.any():
            raise ValueError(
                f"No training series has all of `static_covariates` {dict(request)} together. "
                "Ask for fewer of them."
            )
        for distance in measurements:
            match &= distance <= np.quantile(distance[match], 0.1)
        return match

    def table(self, label: int, request: Mapping[str, Any]) -> pd.DataFrame | None:
        columns = self.labels[label]
        if not columns:
            return None
        return pd.DataFrame(
            {
                name: [request[name]] * len(cells)
                if name in request and len(set(cells)) == 1
                else [np.nan if cell is None else cell for cell in cells]
                for name, cells in columns.items()
            }
        )

    def _codes(self, name: str) -> np.ndarray:
        seen: dict[tuple[Any, ...], int] = {}
        return np.array([seen.setdefault(tuple(x.get(name, ())), len(seen)) for x in self.labels])


def as_request(static_covariates: StaticRequest | None) -> dict[str, Any]:
    if static_covariates is None:
        return {}
    if isinstance(static_covariates, pd.DataFrame):
        static_covariates = static_covariates.astype(object).iloc[0]
    if not isinstance(static_covariates, Mapping | pd.Series):
        raise TypeError(
            f"`static_covariates` must be a dict such as {{'kind': 'a'}}, not {static_covariates!r}."
        )
    return {str(name): _plain(value) for name, value in static_covariates.items()}
