"""Benchmarks of augmentation, sample quality and speed."""
