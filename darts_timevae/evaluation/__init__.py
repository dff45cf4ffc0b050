"""Scores that say whether synthetic series pass for real ones, whatever generated them."""
