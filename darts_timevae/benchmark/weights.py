"""Which pretrained weights may be scored on which data."""

import zlib
from pathlib import Path

import darts_timevae
from darts_timevae.models.series.weights import LEFT_OUT

_NEVER_LEFT_OUT = ("m4",)
_MODEL_PACKAGES = ("data", "models", "nn")


def held_out_weights(panel: str) -> str:
    """Return the `weights` that never saw the source of a panel, such as M3 for m3_monthly."""
    source = panel.partition("_")[0]
    if source in _NEVER_LEFT_OUT:
        raise ValueError(f"All pretrained weights have seen '{panel}'. Score another panel.")
    return next((name for name, sources in LEFT_OUT.items() if source in sources), "default")


def weights_for(method: str, panel: str) -> str:
    """Return the held-out weights, or none at all for the method "untrained"."""
    return "untrained" if method == "untrained" else held_out_weights(panel)


def model_checksum(*more_packages: str) -> int:
    """Identify the shipped weights and the code that runs them, so that old results expire."""
    root, checksum = Path(darts_timevae.__file__).parent, 0
    for package in (*_MODEL_PACKAGES, *more_packages):
        for path in sorted((root / package).rglob("*")):
            if path.suffix in (".py", ".safetensors"):
                checksum = zlib.crc32(path.read_bytes(), checksum)
    return checksum
