"""Torch tensors in a form that Darts' safe loader accepts."""

import copy
import io
import pickle
from collections.abc import Mapping
from types import FunctionType
from typing import Any

import safetensors.torch
import torch
from darts.utils.serialization import add_safe_globals


def pack(tensors: Mapping[str, torch.Tensor]) -> bytes:
    """Return named tensors as safetensors bytes, which load onto the CPU."""
    # safetensors refuses tensors that share memory, as tied weights do.
    return safetensors.torch.save(
        {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    )


def unpack(data: bytes) -> dict[str, torch.Tensor]:
    """Undo `pack`."""
    return safetensors.torch.load(data)


def loadable(state: dict[str, Any]) -> dict[str, Any]:
    """Return `state` for pickling, with each tensor in it set to be rebuilt from bytes.

    Beside their weights, torch models hold tensors in likelihoods, losses and callbacks.
    """
    finder = _TensorFinder()
    finder.dump(state)
    if not finder.found:
        return state
    return copy.deepcopy(state, {id(tensor): _Packed(tensor) for tensor in finder.found})


class _TensorFinder(pickle.Pickler):
    """Visits exactly what pickling would."""

    def __init__(self) -> None:
        super().__init__(io.BytesIO())
        self.found: list[torch.Tensor] = []

    def persistent_id(self, value: Any) -> bool | None:
        if type(value) is torch.Tensor:
            self.found.append(value)
            return True
        # Local functions and classes cannot be pickled, but a deep copy must get past them.
        return True if isinstance(value, FunctionType | type) else None


class _Packed:
    def __init__(self, tensor: torch.Tensor) -> None:
        self.data = pack({"tensor": tensor})

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack_one, (self.data,)


def _unpack_one(data: bytes) -> torch.Tensor:
    return unpack(data)["tensor"]


add_safe_globals([_unpack_one])
