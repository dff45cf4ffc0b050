"""A seasonal profile as traits, and back. Arrays end in (season or trait, component)."""

import numpy as np
from scipy import fft

_TILTS = np.linspace(-0.5, 0.5, 11)
_BENDS = np.linspace(-0.6, 0.6, 12)


def describe(profile: np.ndarray) -> np.ndarray:
    """The log of its size, its roughness and skew, and its harmonics."""
    size, shape = np.log(profile.std(0) + 1e-6), _unit(profile)
    waves = fft.rfft(shape, axis=0)
    harmonics = [waves.real[1:], waves.imag[1 : (len(profile) + 1) // 2]]
    return np.vstack([size, _roughness(shape), _skew(shape), *harmonics])


def build(traits: np.ndarray) -> np.ndarray:
    """Undo `describe` for (series, trait, component) traits that need not agree with each other.

    Drawn harmonics blend many profiles, which blunts their peaks. So they are tilted to the drawn
    roughness and bent to the drawn skew.
    """
    count = traits.shape[1] - 2
    size, roughness, skew, real, imaginary = np.split(traits, [1, 2, 3, 3 + count // 2], axis=1)
    waves = np.zeros((len(traits), count // 2 + 1, traits.shape[2]), complex)
    waves.real[:, 1:], waves.imag[:, 1 : (count + 1) // 2] = real, imaginary
    speed = 4 * np.sin(np.pi * np.arange(count // 2 + 1).clip(1) / count)[:, None] ** 2
    tilted = _unit(fft.irfft(waves * speed ** _TILTS[:, None, None, None], count, axis=2))
    shape = _nearest(tilted, _roughness(tilted) - roughness, _TILTS)
    bends = _BENDS[:, None, None, None]
    bent = _unit(np.expm1(bends * shape) / bends)
    return np.exp(size) * _nearest(bent, _skew(bent) - skew, _BENDS)


def _nearest(shapes: np.ndarray, misses: np.ndarray, changes: np.ndarray) -> np.ndarray:
    cost = np.abs(misses) + 0.01 * np.abs(changes)[:, None, None, None]
    return np.take_along_axis(shapes, cost.argmin(0)[None], 0)[0]


def _unit(profile: np.ndarray) -> np.ndarray:
    profile = profile - profile.mean(-2, keepdims=True)
    return profile / (profile.std(-2, keepdims=True) + 1e-300)


def _roughness(shape: np.ndarray) -> np.ndarray:
    return np.log(np.square(shape - np.roll(shape, 1, -2)).mean(-2, keepdims=True) + 1e-6)


def _skew(shape: np.ndarray) -> np.ndarray:
    return (shape * shape * shape).mean(-2, keepdims=True)
