"""What a generator holds: its options and fitted state, and how they are saved and loaded."""

import copy
import inspect
import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from darts.utils.serialization import add_safe_globals

from darts_timevae import storage
from darts_timevae.data.checks import Seed, as_rng, require_integer
from darts_timevae.data.schema import Schema
from darts_timevae.training.modes import plain_torch
from darts_timevae.training.trainer_kwargs import check_options

MAX_WINDOW = 20_000


class StoredModel(ABC):
    """Options, and the state that `fit` adds to them."""

    def __init_subclass__(cls) -> None:
        add_safe_globals([cls])

    def __init__(
        self,
        *,
        window_length: int | None,
        max_steps: int | None,
        random_state: Seed,
        pl_trainer_kwargs: dict[str, Any] | None,
        **options: Any,
    ) -> None:
        if window_length is not None:
            window_length = require_integer("window_length", window_length, 1, MAX_WINDOW)
        if max_steps is not None:
            max_steps = require_integer("max_steps", max_steps, 1)
        if isinstance(random_state, np.random.RandomState):
            random_state = int(random_state.randint(2**31))
        elif random_state is not None:
            random_state = require_integer("random_state", random_state, 0)
        if pl_trainer_kwargs is not None:
            check_options(pl_trainer_kwargs)
        self._rng = as_rng(random_state)
        self.random_state = random_state
        self.window_length, self.max_steps = window_length, max_steps
        self.pl_trainer_kwargs = dict(pl_trainer_kwargs or {})
        self.model_params: dict[str, Any] = {
            "window_length": window_length,
            "max_steps": max_steps,
            "random_state": random_state,
            "pl_trainer_kwargs": pl_trainer_kwargs,
            **options,
        }
        self.metadata: dict[str, Any] = {}
        self._losses: list[float] = []
        self._schema: Schema | None = None
        self._settled: dict[str, Any] = {}  # What `_picked` gave after the last fit

    @property
    def is_fitted(self) -> bool:
        return self._schema is not None

    @property
    def losses(self) -> list[float]:
        """The training loss at each step of the last `fit`. It is not saved."""
        return self._losses

    @property
    def schema(self) -> Schema:
        """The components, frequency and static covariates that `fit` saw."""
        if self._schema is None:
            raise ValueError(f"This {type(self).__name__} is not fitted. Call `fit` first.")
        return self._schema

    def untrained_model(self, **overrides: Any) -> Self:
        """Return a new, unfitted model with the same options, except for `overrides`."""
        return type(self)(**copy.deepcopy(self._options()) | overrides)

    def save(self, path: storage.PathLike) -> None:
        """Write one safetensors file, which holds no pickle and no training series."""
        self._window()  # An unfitted model raises here.
        data = self._to_bytes()
        with storage.atomic_path(path) as draft:
            draft.write_bytes(data)

    @classmethod
    def load(cls, path: storage.PathLike) -> Self:
        """Open a file written by `save`. No code in it is run."""
        model = cls.__new__(cls)
        model._from_bytes(storage.read(path), str(path))
        with _blaming(str(path)), plain_torch():
            model._rehearse()
        return model

    def __getstate__(self) -> dict[str, Any]:
        # Darts' safe loader takes bytes and plain values, but no tensors.
        return {"file": self._to_bytes(), "trainer": self.model_params["pl_trainer_kwargs"]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._from_bytes(state["file"], "The pickled generator", state["trainer"])

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        shown = {k: v for k, v in self.model_params.items() if v != defaults[k].default}
        options = (shown | self._picked() if self.is_fitted else shown).items()
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in options)})"

    def _title(self) -> str:
        return type(self).__name__

    def _options(self) -> dict[str, Any]:
        """The constructor's arguments, or the values that the user has since assigned to them."""
        expected = vars(type(self)(**self.model_params)) | self._settled
        names = self.model_params.keys() & expected.keys()
        return self.model_params | {
            name: value for name in names if (value := getattr(self, name)) != expected[name]
        }

    def _picked(self) -> dict[str, Any]:
        """The options that `fit` settled."""
        return {"window_length": self.window_length, "max_steps": self.max_steps}

    def _window(self) -> int:
        self.schema  # noqa: B018  # An unfitted model raises here.
        assert self.window_length is not None
        return self.window_length

    def _to_bytes(self) -> bytes:
        try:
            metadata = json.dumps(self.metadata)
        except TypeError as error:
            raise TypeError(
                f"`metadata` cannot be saved. {error}: keep to text, numbers, lists and dicts."
            ) from error
        # Trainer options describe a machine, and the file must open on any other.
        state = {
            "class": type(self).__name__,
            "options": self.model_params | {"pl_trainer_kwargs": None},
            "metadata": metadata,
        }
        if self.is_fitted:
            state |= {
                "stream": self._rng.bit_generator.state,
                "picked": self._picked(),
                "schema": self.schema.state(),
                "model": self._state(),
            }
        return storage.to_bytes(state)

    def _from_bytes(self, data: bytes, source: str, trainer: dict[str, Any] | None = None) -> None:
        state = storage.from_bytes(data, source)
        if (kind := state.get("class")) != type(self).__name__:
            raise ValueError(f"{source} holds a {kind}. Open it with `{kind}.load`.")
        with _blaming(source), plain_torch():
            options = state["options"] | {"pl_trainer_kwargs": trainer}
            type(self).__init__(self, **options)
            self.metadata = json.loads(state["metadata"])
            if "model" in state:
                self._rng.bit_generator.state = state["stream"]
                self._schema = Schema.restore(state["schema"])
                # The constructor holds picked sizes to the limits before anything is allocated.
                type(self)(**options | state["picked"])
                for name in self._picked():
                    setattr(self, name, state["picked"][name])
                self._restore(state["model"])
                self._settled = self._picked()

    @abstractmethod
    def _state(self) -> dict[str, Any]:
        """Everything fitted, as nested JSON values and arrays."""

    @abstractmethod
    def _restore(self, state: dict[str, Any]) -> None:
        """Undo `_state`. The options, the picked values and the schema are in place."""

    @abstractmethod
    def _rehearse(self) -> None:
        """Use the model once, so that parts which do not fit together fail in `load`, not later."""


@contextmanager
def _blaming(source: str) -> Iterator[None]:
    try:
        yield
    except storage.MALFORMED as error:
        raise ValueError(
            f"{source} does not describe a valid model ({error}). Save it again."
        ) from error
