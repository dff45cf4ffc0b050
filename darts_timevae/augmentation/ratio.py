"""How much synthetic data `ratio="auto"` adds."""

from darts import TimeSeries


def auto_ratio(panel: list[TimeSeries]) -> float:
    """Synthetic points per real one: many when data is scarce, and none when it is plentiful."""
    points = sum(len(series) for series in panel)
    return float(min(30, 20_000 / points)) if points < 5000 else 0.0
