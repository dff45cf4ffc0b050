"""The public panels that pretraining reads, and the coarser series that can be made of them."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

SOURCES = {
    "m1_yearly": "yearly",
    "m3_yearly": "yearly",
    "tourism_yearly": "yearly",
    "m1_quarterly": "quarterly",
    "m3_quarterly": "quarterly",
    "tourism_quarterly": "quarterly",
    "m1_monthly": "monthly",
    "m3_monthly": "monthly",
    "tourism_monthly": "monthly",
    "carparts": "monthly",
    "jewelry_weekly": "weekly",
    "m4_weekly": "weekly",
    "nn5_daily": "daily",
    "gefcom_hourly": "hourly",
    "m4_hourly": "hourly",
}
# The frequencies that sums over so many steps give.
_COARSER = {
    "hourly": {"daily": 24},
    "daily": {"weekly": 7},
    "weekly": {"quarterly": 13},
    "monthly": {"quarterly": 3, "yearly": 12},
    "quarterly": {"yearly": 4},
}
_SHARE_OF_COARSER = 0.4
_SHARE_OF_SPARSE = 0.15


class Corpus:
    """The panels in `folder`, except those whose names start with one of `without`."""

    def __init__(self, folder: Path, without: tuple[str, ...]) -> None:
        self._panels: dict[str, list[tuple[float, list[np.ndarray]]]] = defaultdict(list)
        for name, frequency in SOURCES.items():
            if name.startswith(without):
                continue
            panel = _read(folder, name)
            self._panels[frequency].append((_SHARE_OF_SPARSE if name == "carparts" else 1, panel))
            for coarser, steps in _COARSER.get(frequency, {}).items():
                sums = [one[len(one) % steps :].reshape(-1, steps).sum(1) for one in panel]
                self._panels[coarser].append((_SHARE_OF_COARSER, sums))

    def crops(
        self, frequency: str, count: int, length: int, rng: np.random.Generator
    ) -> np.ndarray:
        """At most `count` random stretches. A large panel is no likelier than a small one."""
        panels, found = self._panels[frequency], list[np.ndarray]()
        if panels and count:
            shares = np.array([share for share, _ in panels])
            for source in rng.choice(len(panels), 4 * count, p=shares / shares.sum()):
                panel = panels[source][1]
                one = panel[rng.integers(len(panel))]
                if len(one) >= length and len(found) < count:
                    found.append(one[rng.integers(len(one) - length + 1) :][:length])
        return np.reshape(found, (-1, length))


def _read(folder: Path, name: str) -> list[np.ndarray]:
    path = next(folder.glob(f"{name}.csv*"), None)
    if path is None:
        raise FileNotFoundError(
            f"{folder} has no {name}.csv. docs/pretraining.md lists the panels and their sources."
        )
    groups = pd.read_csv(path, usecols=["unique_id", "y"]).groupby("unique_id")["y"]
    return [one.interpolate(limit_area="inside").dropna().to_numpy(float) for _, one in groups]
