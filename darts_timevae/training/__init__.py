"""Training through Lightning, which no other part of the package imports."""
