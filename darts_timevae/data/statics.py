"""The distinct static covariates of a panel, and requests for some of them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias, TypeGuard

import numpy as np
import pandas as pd
from darts import TimeSeries

from darts_timevae.data import identifiers

StaticRequest: TypeAlias = Mapping[str, Any] | pd.Series | pd.DataFrame

_MOST_CLASSES = 64
_MOST_IDS = 8
_MOST_KINDS = 16


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = pd.Timestamp(value) if isinstance(value, np.datetime64) else value.item()
    if pd.isna(value) is True:
        return None
    return value if isinstance(value, bool | int | float | str) else str(value)


@dataclass
class Statics:
    """A label is one distinct table of static covariates: {column: one value per table row}."""

    labels: list[dict[str, list[Any]]]
    counts: np.ndarray  # The number of series with each label.
    forms: dict[str, dict[str, Any]] = field(default_factory=dict)  # Of each column; see `_note`
    # By column, the values that one series alone has, with its position and label. Never saved.
    rare: dict[str, dict[Any, tuple[int, int]]] = field(default_factory=dict)

    @classmethod
    def fit(cls, panel: list[TimeSeries], components: list[str]) -> tuple[Self, np.ndarray]:
        """Return the labels, and the position among them of each series' label."""
        positions: dict[tuple[Any, ...], int] = {}
        forms: dict[str, dict[str, Any]] = {}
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
                if key not in positions:
                    if len(dict(key)) < len(key):
                        raise ValueError(
                            f"`series[{i}]` has static covariates of the same name: "
                            f"{table.columns.tolist()}. Rename them."
                        )
                    _note(forms, table)
            of_series[i] = positions.setdefault(key, len(positions))
        labels = [{name: list(column) for name, column in key} for key in positions]
        for name, form in forms.items():
            if "categories" in form:  # Series built one by one each know only their own.
                cells = [cell for label in labels for cell in label.get(name, [])]
                known = dict.fromkeys([*form["categories"], *cells])
                form["categories"] = [cell for cell in known if cell is not None]
        return cls(labels, np.bincount(of_series), forms), of_series

    def anonymised(self, of_series: np.ndarray) -> tuple["Statics", np.ndarray]:
        """Drop all that belongs to one series alone. Also return the new label of each series."""
        if self.counts.sum() == 1:
            return self, np.zeros(1, np.int64)
        columns, forms, firsts = {}, {}, np.unique(of_series, return_index=True)[1]
        for name, form in self.forms.items():
            cells = [tuple(label.get(name, ())) for label in self.labels]
            columns[name], added = identifiers.anonymised(name, cells, self.counts)
            if added.get("dates"):
                added["dates"] = "stamp" if "datetime" in str(form["dtype"]) else "text"
            forms[name] = {"name": form["name"], "dtype": None, **added} if added else dict(form)
            if "categories" in forms[name]:
                used = {entry for cell in columns[name] for entry in cell}
                forms[name]["categories"] = [one for one in form["categories"] if one in used]
        keys = [
            tuple((name, columns[name][i]) for name in label) for i, label in enumerate(self.labels)
        ]
        # Sorted, since the order in which labels first occur tells of the first series.
        positions = {key: k for k, key in enumerate(sorted(set(keys), key=repr))}
        moved = np.array([positions[key] for key in keys])
        labels = [{name: list(cell) for name, cell in key} for key in positions]
        rare = {
            name: {
                label[name][0]: (int(firsts[k]), int(moved[k]))
                for k, label in enumerate(self.labels)
                if tuple(label.get(name, ())) != cells[k]
            }
            for name, cells in columns.items()
            if not forms[name].keys() & {"fresh", "bands"}
        }
        return Statics(labels, np.bincount(moved[of_series]), forms, rare), moved[of_series]

    def lone(self, request: Mapping[str, Any]) -> tuple[str, int, int] | None:
        """The column, series and label, where `request` names a value that one series alone has."""
        for name, wanted in request.items():
            if not isinstance(wanted, list) and wanted in self.rare.get(name, {}):
                return name, *self.rare[name][wanted]
        return None

    def lone_series(self) -> list[int]:
        return [series for values in self.rare.values() for series, _ in values.values()]

    def state(self) -> dict[str, Any]:
        return {"labels": self.labels, "counts": self.counts, "forms": self.forms}

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for label in self.labels for name in label))

    def classes(self) -> np.ndarray:
        """Group the labels by their categories. Ids and measurements are not categories."""
        codes = {name: self.codes(name) for name in self.columns}
        classes = np.zeros(len(self.labels), np.int64)
        for code in sorted(codes.values(), key=np.max):
            joint = np.unique(classes * len(code) + code, return_inverse=True)[1]
            names_each_series = code.max() + 1 == self.counts.sum()
            if joint.max() < (_MOST_IDS if names_each_series else _MOST_CLASSES):
                classes = joint
        return classes

    def shared_columns(self) -> list[str]:
        """Columns that sort the series into a few kinds, with two or more in each on average."""
        most, names = min(self.counts.sum() // 2, _MOST_KINDS), list[str]()
        kinds = np.zeros(len(self.labels), np.int64)
        labelling = [name for name in self.columns if "bands" not in self.forms[name]]
        for name in sorted(labelling, key=lambda name: self.codes(name).max()):
            joint = np.unique(kinds * len(kinds) + self.codes(name), return_inverse=True)[1]
            if kinds.max() < joint.max() < most:
                kinds, names = joint, [*names, name]
        return names

    def matching(self, request: Mapping[str, Any]) -> np.ndarray:
        """Whether each label fits `request`. A measurement is fitted by those nearest to it."""
        match = np.ones(len(self.labels), bool)
        measurements, lone = [], self.lone(request)
        for name, wanted in request.items():
            if name not in self.columns:
                raise ValueError(
                    f"`static_covariates` names '{name}', but the model was fitted with "
                    f"{self.columns or 'none'}. Ask only for those."
                )
            if lone and name == lone[0]:
                match &= np.arange(len(match)) == lone[2]
                continue
            if "fresh" in self.forms[name]:
                raise ValueError(
                    f"`static_covariates` names '{name}', which tells the training series apart, "
                    "so the model does not hold it. Make twins of that series, or fit with "
                    "`keep_identifiers=True`."
                )
            known = [label.get(name, []) for label in self.labels]
            if (
                "bands" in self.forms[name]
                and (number := identifiers.as_number(wanted)) is not None
            ):
                measurements.append(np.abs(_firsts(known) - number))
                continue
            equal = np.array([_holds(cells, wanted) for cells in known])
            if not equal.any() and _is_number(wanted):
                # Darts rounds the numbers of a float32 series, and the user asks for the original.
                with np.errstate(over="ignore"):
                    rounded = float(np.float32(wanted))
                equal = np.array([_holds(cells, rounded) for cells in known])
            distinct = list(dict.fromkeys(c for cells in known for c in cells if c is not None))
            if equal.any():
                match &= equal
            elif all(map(_is_number, [*distinct, wanted])) and (
                len(distinct) > _MOST_CLASSES or any(v % 1 for v in distinct)
            ):
                measurements.append(np.abs(_firsts(known) - wanted))
            else:
                raise ValueError(
                    f"`static_covariates` asks for {name}={wanted!r}, which the model does not "
                    "know. It is saved only if several training series have it, or with "
                    f"`keep_identifiers=True`. Known values"
                    f"{' include' * (len(distinct) > 20)}: {distinct[:20]}."
                )
        match &= ~np.isnan(measurements).any(axis=0)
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
        table = {}
        for name, cells in columns.items():
            wanted, form = request.get(name), self.forms[name]
            if _is_number(wanted) and len(set(cells)) == 1 and "categories" not in form:
                cells = cells if wanted in cells else [wanted] * len(cells)
            if self.lone({name: wanted}):
                cells = [wanted] * len(cells)
            dtype = form["dtype"]
            if "categories" in form:
                known = dict.fromkeys([*form["categories"], *(x for x in cells if x is not None)])
                dtype = pd.CategoricalDtype(list(known), form["ordered"])
            cells = [np.nan if cell is None else cell for cell in cells]
            table[form["name"]] = cells if dtype is None else pd.Series(cells, dtype=dtype)
        return pd.DataFrame(table)

    def number(self, series: list[TimeSeries], done: int) -> None:
        """Give new `series` ids of their own, which follow those of `done` others."""
        for form in self.forms.values():
            for number, one in enumerate(series if "fresh" in form else [], done + 1):
                first = form["fresh"]
                _put(one, form, first + str(number) if isinstance(first, str) else first + number)

    def measure(
        self,
        series: list[TimeSeries],
        labels: np.ndarray,
        request: Mapping[str, Any],
        rng: np.random.Generator,
    ) -> None:
        """Give new `series` the measurements requested, or draw them within their labels' bands."""
        for name, form in self.forms.items():
            for one, label in zip(series if "bands" in form else [], labels, strict=False):
                if (band := self.labels[label].get(name)) in form["bands"]:
                    _put(one, form, identifiers.measurement(form, band, request.get(name), rng))

    def codes(self, name: str) -> np.ndarray:
        seen: dict[tuple[Any, ...], int] = {}
        return np.array([seen.setdefault(tuple(x.get(name, ())), len(seen)) for x in self.labels])


def kind_of(series: TimeSeries, columns: list[str]) -> list[Any]:
    """The first value of `series` in each of those static covariates, or None."""
    table = series.static_covariates
    cells = (
        {}
        if table is None
        else dict(zip(map(str, table.columns), table.to_numpy(object)[0], strict=True))
    )
    return [_plain(cells.get(name)) for name in columns]


def _note(forms: dict[str, dict[str, Any]], table: pd.DataFrame) -> None:
    """Record the true name and the dtype of each column, which plain values do not tell."""
    for name, dtype in table.dtypes.items():
        # Darts gives numbers the dtype of their series.
        kind = None if dtype.kind in "fiu" else str(dtype)
        form = {"name": _plain(name), "dtype": kind}
        if isinstance(dtype, pd.CategoricalDtype) and str(name) not in forms:
            form |= {"categories": list(map(_plain, dtype.categories)), "ordered": dtype.ordered}
        if forms.setdefault(str(name), form)["dtype"] != kind:
            forms[str(name)] = {"name": _plain(name), "dtype": None}


def _put(series: TimeSeries, form: dict[str, Any], value: Any) -> None:
    table = series.static_covariates
    if table is not None and form["name"] in table:
        # Darts gives numbers the dtype of their series.
        numeric = np.asarray(value).dtype.kind in "fi"
        table[form["name"]] = np.full(len(table), value, series.dtype) if numeric else value


def _firsts(cells: list[list[Any]]) -> np.ndarray:
    return np.array([cell[0] if cell else None for cell in cells], float)


def _is_number(value: Any) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def _holds(cells: list[Any], wanted: Any) -> bool:
    """A list asks for one value per component, and a single value for any component."""
    return cells == wanted if isinstance(wanted, list) else wanted in cells


def as_request(static_covariates: StaticRequest | None) -> dict[str, Any]:
    if static_covariates is None:
        return {}
    if not isinstance(static_covariates, Mapping | pd.Series | pd.DataFrame):
        raise TypeError(
            f"`static_covariates` is {static_covariates!r}. Pass a dict such as {{'kind': 'a'}}."
        )
    request = {}
    for name, value in static_covariates.items():
        cells = [_plain(cell) for cell in (value if pd.api.types.is_list_like(value) else [value])]
        request[str(name)] = cells[0] if len(cells) == 1 else cells
    return request
