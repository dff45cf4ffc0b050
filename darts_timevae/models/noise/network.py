"""The distribution of a value between two known ones: a small network for each component.

A value is the component's atom, a copy of its left or right neighbour, or a draw from one of four
normals: two around a regression on what is known, and one near each neighbour. So flat stretches,
zeros, jumps and spikes are all within reach.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from darts_timevae.models.noise.passes import FEATURES, REGRESSORS, View

EXACT, NORMALS = 3, 4
CHOICES = EXACT + NORMALS
OUTPUTS = [CHOICES, NORMALS, NORMALS, REGRESSORS]  # Logits, log widths, shifts in widths, slopes
LOG_WIDTHS = (-7.0, 3.0)
_CENTERS = np.array([0, 1, 2, 3, 3, 1, 2])  # Of each choice: atom, left, right or regression
# Looking up 16 random bits is several times faster than drawing a number.
_UNIFORM = ((np.arange(2**16) + 0.5) / 2**16).astype(np.float32)
_NORMAL = ndtri(_UNIFORM)


@dataclass
class Network:
    """Weights by component. Biases are by pass too, along their last axis."""

    first: np.ndarray
    first_bias: np.ndarray
    head: np.ndarray
    head_bias: np.ndarray

    def draw(
        self, j: int, depth: int, view: View, atom: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw component `j` at the steps of one pass. Also return where no choice was exact."""
        shape, size = view.left.shape, view.left.size
        hidden = self.first[j] @ view.features.reshape(FEATURES, size)
        hidden += self.first_bias[j, :, depth, None]
        np.maximum(hidden, np.zeros(size, np.float32), out=hidden)  # A plain 0 is 5 times slower.
        outputs = self.head[j] @ hidden
        outputs += self.head_bias[j, :, depth, None]
        bits = rng.bit_generator.random_raw(size // 2 + 1).view(np.uint16)

        odds = outputs[:CHOICES]
        odds -= odds.max(0)
        np.exp(odds, out=odds)
        for k in range(1, CHOICES):
            odds[k] += odds[k - 1]
        passed = odds[:-1] < odds[-1] * _UNIFORM.take(bits[:size])
        choice = passed.view(np.uint8).sum(0, dtype=np.uint8)

        # The odds have served, so their rows take the centers.
        centers, slopes = odds[:4].reshape(4, *shape), outputs[-REGRESSORS:].reshape(-1, *shape)
        slopes[-1] += 1
        centers[0], centers[1], centers[2] = atom, view.left, view.right
        np.einsum("rsn,rsn->sn", slopes, view.regressors, out=centers[3])
        place, flat, drawn = np.arange(size), outputs.ravel(), passed[EXACT - 1]
        values = flat.take((_CENTERS * size).take(choice) + place)
        place += (np.arange(NORMALS, NORMALS + CHOICES) * size).take(choice)
        widths = np.exp(flat.take(place).clip(*LOG_WIDTHS))
        scores = _NORMAL.take(bits[size : 2 * size]) + flat[NORMALS * size :].take(place)
        values += scores * widths * drawn
        return values.reshape(shape), drawn.reshape(shape)
