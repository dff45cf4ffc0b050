"""Whole new series: how the series of a panel differ, what they share, and drawing more."""
