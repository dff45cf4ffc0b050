"""The noise of new windows: what makes a smooth decoded mean look like measured data."""
