"""Residual and noise drawn anew, from the surprises that a series itself has had."""

import numpy as np
from scipy.signal import fftconvolve

from darts_timevae.models.series.parts import Chance, Parts

# Blocks keep what the model does not know of: short cycles, calm spells, weak leads.
_BLOCKS, _LONGEST_BLOCK = 8, 48
_CYCLES_TO_ALIGN = 6  # With fewer, moves by whole cycles would leave too few different twins.
_FADED = 1e-3  # What is left of a surprise when it no longer counts


def redraw(chance: Chance, count: int, cycle: int, rng: np.random.Generator) -> np.ndarray:
    """Return (count, time, component) paths in standard units. See `in_own_units`."""
    response = chance.response[: np.flatnonzero(np.abs(chance.response).max(1) > _FADED)[-1] + 1]
    rows = other_rows(len(chance.size), count, len(response) - 1, cycle, rng)
    paths = fftconvolve(standardised(chance.innovations)[rows], response[None], "valid", axes=1)
    # What happened once need not happen again, so the largest outlier counts as the second.
    limit = np.sort(np.abs(chance.outliers), axis=0)[-2:][0]
    return paths + chance.outliers.clip(-limit, limit)[rows[:, len(response) - 1 :]]


def fresh_noise(parts: Parts, count: int, cycle: int, rng: np.random.Generator) -> np.ndarray:
    """Return (count, time, component) draws of the noise alone, in the series' own units."""
    size = parts.chance.size
    noise = _filled((parts.adjusted - parts.signal) / np.where(size > 0, size, np.inf))
    return size * noise[other_rows(len(size), count, 0, cycle, rng)]


def in_own_units(paths: np.ndarray, chance: Chance) -> np.ndarray:
    """What `paths` add to the signal. Where swings grow with the level, they reach further up."""
    bend = np.maximum(chance.bend, 1e-15 / np.maximum(chance.size, 1e-280))
    relative = (chance.power * bend * chance.size * paths).clip(-1 + 1e-9)
    return np.expm1(np.log1p(relative) / chance.power) / bend


def other_rows(
    length: int, count: int, before: int, cycle: int, rng: np.random.Generator
) -> np.ndarray:
    """For each step from `before` steps before the start on, another step, in blocks.

    All components take the same rows, so they move together as they did. Where the series has
    enough cycles, each row also keeps its place in the cycle, and with that its loudness.
    """
    unit = cycle if length >= _CYCLES_TO_ALIGN * cycle else 1
    steps, shape = np.arange(-before, length), (count, before + length)
    begins = rng.random(shape) * min(length / _BLOCKS, _LONGEST_BLOCK) < 1
    block = begins.cumsum(1)
    moves = rng.integers(1, max(length // unit, 2), (count, block.max(initial=0) + 1))
    return (steps + unit * np.take_along_axis(moves, block, 1)) % (length // unit * unit)


def standardised(values: np.ndarray) -> np.ndarray:
    """Give each column mean 0 and variance 1, and no gaps."""
    filled = _filled(values)
    filled -= filled.mean(0)
    return filled / np.maximum(filled.std(0), 1e-9)


def correlated(like: np.ndarray, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Standard normal draws whose components are correlated as the columns of `like` are."""
    root = correlation_root(like)
    return rng.standard_normal((*shape, len(root))) @ root


def correlation_root(like: np.ndarray) -> np.ndarray:
    """A matrix whose columns have unit length and meet as those of `like` do."""
    like = like - like.mean(0)
    norm = np.linalg.norm(like, axis=0)
    alone = np.diag(norm == 0)[norm == 0]
    return np.asarray(
        np.linalg.qr(np.vstack([like / np.where(norm > 0, norm, 1), alone]), mode="r")
    )


def _filled(values: np.ndarray) -> np.ndarray:
    """Let the gaps of each column borrow values from elsewhere in it."""
    filled = values.copy()
    for column in filled.T:
        gaps = np.isnan(column)
        column[gaps] = np.resize(column[~gaps], gaps.sum())
    return filled
