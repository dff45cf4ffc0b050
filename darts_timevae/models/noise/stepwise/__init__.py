"""Reads and runs the noise model of format versions 1 and 2, which draws one step at a time."""
