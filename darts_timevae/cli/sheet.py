"""A table of text cells that can name its columns and point at a bad cell."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

UNNAMED = "Unnamed: 0"  # What pandas calls the index column that it writes without a name.
FORMULA_START = r"[=+\-@\t\r]"


@dataclass
class Sheet:
    """Stripped text cells, indexed by the row numbers that a spreadsheet shows."""

    name: str
    cells: pd.DataFrame
    separator: str | None = None  # None for Parquet.
    notes: list[str] = field(default_factory=list)

    def note(self, message: str) -> None:
        self.notes.append(f"{self.name}: {message}")

    def error(self, message: str) -> ValueError:
        return ValueError(f"{self.name}: {message}")

    def cell_error(self, column: str, where: int | np.ndarray, problem: str) -> ValueError:
        """Blame the cell at a position, or the first cell of a mask."""
        position = int(where.argmax() if isinstance(where, np.ndarray) else where)
        row, text = self.cells.index[position], self.cells[column].iloc[position]
        shown = repr(text[:60]) if text else "an empty cell"
        return ValueError(f"{self.name}, row {row}, column {column!r}: {shown} {problem}")

    def matches(self, name: str) -> list[str]:
        """Return the columns that `name` may mean, whatever its letter case and spacing."""
        if name in self.cells:
            return [name]
        return [column for column in self.cells if fold(column) == fold(name)]

    def find(self, names: list[str]) -> list[str]:
        """Return the one column that each name means."""
        for name in names:
            if len(self.matches(name)) != 1:
                raise self.error(
                    f"no single column is named {name!r}. The columns are {listed(self.cells)}."
                )
        return list(dict.fromkeys(self.matches(name)[0] for name in names))


def fold(name: str) -> str:
    """Return a name without letter case, spaces, underscores and hyphens."""
    return "".join(name.casefold().replace("_", " ").replace("-", " ").split())


def listed(names: "list[str] | pd.DataFrame", most: int = 12) -> str:
    shown = [repr(name[:60]) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" * (len(shown) > most))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (int(count) != 1)}"
