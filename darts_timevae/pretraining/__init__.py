"""How the shipped weights are made. Nothing else in the package imports this."""
