"""The pretrained weights of the series-level network, which ship with the package."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from darts_timevae.nn.layers import initialise, load_weights, weights_of
from darts_timevae.nn.series import SeriesVAE
from darts_timevae.storage import PathLike, atomic_path

PATH = Path(__file__).with_name("weights.safetensors")
LEFT_OUT: dict[str, tuple[str, ...]] = {
    "default": (),
    "no_m3_nn5": ("m3", "nn5"),
    "no_m1_tourism": ("m1", "tourism", "jewelry", "gefcom", "carparts"),
}
"""The sources that each pretrained network never saw."""


def require_weights(name: Any) -> str:
    if name not in (names := [*LEFT_OUT, "untrained"]):
        raise ValueError(f"`weights` must be one of {names}, not {name!r}.")
    return name


@cache
def shipped(name: str) -> SeriesVAE:
    """The network of that name. It is shared, so it must not be changed."""
    if name == "untrained":
        network = SeriesVAE()
        initialise(network, 0)
        return network.requires_grad_(False)
    arrays = safetensors.numpy.load_file(PATH).items()
    prefix = f"{name}/"
    return restore({key.removeprefix(prefix): one for key, one in arrays if key.startswith(prefix)})


def restore(arrays: dict[str, np.ndarray]) -> SeriesVAE:
    network = SeriesVAE()
    load_weights(network, arrays)
    return network.requires_grad_(False)


def write(networks: dict[str, SeriesVAE], path: PathLike) -> None:
    arrays = {
        f"{name}/{key}": array
        for name, network in networks.items()
        for key, array in weights_of(network).items()
    }
    with atomic_path(path) as draft:
        draft.write_bytes(safetensors.numpy.save(arrays))
