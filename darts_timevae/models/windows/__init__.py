"""The window-level model, which `fit` trains on the user's data and which draws new series."""
