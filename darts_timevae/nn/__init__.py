"""Tensors in, tensors out. Shapes are (batch, time, component)."""
