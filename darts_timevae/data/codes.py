"""Covariates whose values are codes, such as a campaign type, and not amounts."""

import numpy as np

_MOST_GUESSED, _MOST_DECLARED, _REPEATS = 12, 200, 4


def find_codes(values: np.ndarray, names: list[str], declared: list[str]) -> list[list[float]]:
    """The codes of each column, or none. Undeclared ones are a few whole numbers that recur."""
    found = []
    for name, column in zip(names, values.T, strict=True):
        codes = np.unique(column[~np.isnan(column)])
        few = 2 < len(codes) <= min(_MOST_GUESSED, len(column) / _REPEATS)
        if name in declared and len(codes) > _MOST_DECLARED:
            raise ValueError(
                f"The categorical covariate '{name}' has {len(codes):,} codes, above the limit of "
                f"{_MOST_DECLARED}. Merge its rare ones."
            )
        found.append(codes.tolist() if name in declared or (few and not (codes % 1).any()) else [])
    return found


def one_hot(values: np.ndarray, codes: list[list[float]]) -> np.ndarray:
    """A (row, code) flag for each code of each column."""
    flags = [column[:, None] == known for column, known in zip(values.T, codes, strict=False)]
    return np.hstack([np.zeros((len(values), 0)), *flags])
