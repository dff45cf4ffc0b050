"""The cells of a table, with the notes and problems that reading them gives rise to."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from darts_timevae.tables.options import ReadOptions, Wording

_MOST_PROBLEMS = 20


class TableError(ValueError):
    """A table cannot be read. The message is already in the caller's words."""


@dataclass
class Sheet:
    """Columns of stripped text, numbers or times, indexed by the row numbers that a user sees."""

    name: str
    options: ReadOptions
    say: Wording
    cells: pd.DataFrame = field(default_factory=pd.DataFrame)
    separator: str | None = None  # Of a CSV file
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    factors: dict[str, tuple[np.ndarray, pd.Series]] = field(default_factory=dict)

    def note(self, message: str) -> None:
        self.notes.append(f"{self.name}: {message}")

    def error(self, message: str) -> TableError:
        return TableError(f"{self.name}: {message}")

    def cell_error(self, column: str, where: int | np.ndarray, problem: str) -> TableError:
        """Blame the cell at a position, or the first cell of a mask."""
        position = int(where.argmax() if isinstance(where, np.ndarray) else where)
        row, cell = self.cells.index[position], self.cells[column].iloc[position]
        shown = "an empty cell" if pd.isna(cell) or cell == "" else repr(str(cell)[:60])
        return TableError(f"{self.name}, row {row}, column {column!r}: {shown} {problem}")

    def require(self, column: str, good: "pd.Series | np.ndarray", problem: str) -> None:
        """Blame the first cell whose distinct value is not `good`."""
        if not good.all():
            raise self.cell_error(column, ~np.asarray(good, bool)[self.codes(column)], problem)

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Keep an error for `raise_problems`, so that the user learns of all of them at once."""
        try:
            yield
        except TableError as error:
            self.problems.append(str(error))

    def raise_problems(self) -> None:
        if self.problems:
            title = [f"{self.name} has {len(self.problems):,} problems:"] * (len(self.problems) > 1)
            raise TableError("\n- ".join(title + self.problems[:_MOST_PROBLEMS]))

    def codes(self, name: str) -> np.ndarray:
        """Return the position of each cell in `distinct`, so that each value is parsed once."""
        if name not in self.factors:
            codes, values = pd.factorize(self.cells[name], use_na_sentinel=False)
            self.factors[name] = codes, pd.Series(values)
        return self.factors[name][0]

    def distinct(self, name: str) -> pd.Series:
        self.codes(name)
        return self.factors[name][1]

    def is_text(self, name: str) -> bool:
        return self.cells[name].dtype.kind not in "biufM"

    def text(self, name: str, about: int | None = None) -> pd.Series:
        """Return the distinct values as text, or `about` so many from all over the column."""
        values = self.distinct(name)
        values = values.iloc[:: max(1, len(values) // about)] if about else values
        if self.is_text(name):
            return values
        return values.astype("string").str.removesuffix(".0").fillna("")

    def groups(self, names: Sequence[str], start: np.ndarray | None = None) -> np.ndarray:
        """Number the combinations of cells in the order in which they first appear."""
        groups = np.zeros(len(self.cells), np.int64) if start is None else start
        for name in names:
            groups = pd.factorize(groups * len(self.distinct(name)) + self.codes(name))[0]
        return groups

    def count(self, *names: str) -> int:
        return len(self.distinct(*names)) if len(names) == 1 else int(self.groups(names).max()) + 1

    def matches(self, name: str) -> list[str]:
        """Return the columns that `name` may mean, whatever its letter case and spacing."""
        return [name] if name in self.cells else [c for c in self.cells if fold(c) == fold(name)]

    def find(self, names: Sequence[str]) -> list[str]:
        """Return the one column that each name means."""
        if unknown := [name for name in names if len(self.matches(name)) != 1]:
            problem = f"no single column is named {listed(unknown)}, among {listed(self.cells)}."
            self.problems.append(str(self.error(problem)))
        return list(dict.fromkeys(found for name in names for found in self.matches(name)[:1]))


def fold(name: str) -> str:
    """Return a name without letter case, spaces, underscores and hyphens."""
    return "".join(name.casefold().replace("_", " ").replace("-", " ").split())


def listed(names: Iterable[object], most: int = 12) -> str:
    shown = [repr(str(name)[:60]) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" * (len(shown) > most))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (int(count) != 1)}"
