"""What all generators share: options, seeding, `fit`, `generate`, `save` and `load`."""

import copy
import inspect
import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from darts import TimeSeries
from darts.utils.serialization import add_safe_globals

from darts_timevae import storage
from darts_timevae.data.checks import (
    Seed,
    SeriesLike,
    as_panel,
    as_rng,
    require_integer,
    require_variation,
)
from darts_timevae.data.orders import Order, place_order
from darts_timevae.data.panel import Panel
from darts_timevae.data.schema import Schema
from darts_timevae.data.statics import StaticRequest
from darts_timevae.training.modes import plain_torch
from darts_timevae.training.trainer import check_options, from_first_process, several_processes

MAX_WINDOW = 20_000


class GenerativeModel(ABC):
    """The base of `TimeVAE` and of the baselines.

    Attributes
    ----------
    metadata
        JSON values of the caller's own, which `save` and `load` keep.
    losses
        The training loss at each step of the last `fit`. It is not saved.
    """

    supports_twins = False
    supports_conditions = False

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
        self.losses: list[float] = []
        self._schema: Schema | None = None

    @property
    def is_fitted(self) -> bool:
        return self._schema is not None

    @property
    def schema(self) -> Schema:
        """The components, frequency and static covariates that `fit` saw."""
        if self._schema is None:
            raise ValueError(f"This {type(self).__name__} is not fitted. Call `fit` first.")
        return self._schema

    def untrained_model(self, **overrides: Any) -> Self:
        """Return a new, unfitted model with the same options, except for `overrides`."""
        return type(self)(**copy.deepcopy(self.model_params) | overrides)

    def fit(
        self,
        series: SeriesLike | np.ndarray,
        past_covariates: SeriesLike | None = None,
        future_covariates: SeriesLike | None = None,
        verbose: bool | None = None,
    ) -> Self:
        """Train from scratch. If training fails or is interrupted, the model stays as it was.

        Parameters
        ----------
        series
            One series, a sequence of them, or a (series, time, component) array. Series may
            differ in length and size, and NaN marks a missing value.
        past_covariates
            Learned and generated jointly with `series`. Only the span of `series` is read.
        future_covariates
            Conditions, whose effect is learned. They are never altered.
        verbose
            Whether to show a progress bar. By default, terminals and notebooks get one.
        """
        conditioned = past_covariates is not None or future_covariates is not None
        if conditioned and not self.supports_conditions:
            raise ValueError(
                f"{self._title()} takes no covariates. Leave them out, or use TimeVAE()."
            )
        schema, panel, labels = Schema.fit(series, past_covariates, future_covariates)
        fresh = type(self)(**self.model_params)
        fresh._schema, fresh.metadata = schema, self.metadata
        if isinstance(series, np.ndarray) and fresh.window_length is None:
            fresh.window_length = min(series.shape[1], MAX_WINDOW)
        with plain_torch():
            fresh._fit(panel, labels, fresh._rng, verbose)
        if several_processes(self.pl_trainer_kwargs):
            # DDP shares the weights only. The prior and the stream depend on each process's seed.
            losses, data = fresh.losses, from_first_process(fresh._to_bytes())
            fresh = type(self).__new__(type(self))
            fresh._from_bytes(data, "The first process's model", self.pl_trainer_kwargs)
            fresh.losses = losses
        self.__dict__ = fresh.__dict__
        return self

    @plain_torch()
    def generate(
        self,
        series: SeriesLike | None = None,
        n_series: int = 1,
        *,
        length: int | None = None,
        start: Any = None,
        past_covariates: SeriesLike | None = None,
        future_covariates: SeriesLike | None = None,
        static_covariates: StaticRequest | None = None,
        noise: bool = True,
        variation: float = 0.0,
        random_state: Seed = None,
        as_array: bool = False,
    ) -> Any:
        """Generate new series or, if `series` is given, twins of it.

        Parameters
        ----------
        series
            Series to make twins of. A twin has its source's index, components, dtype and static
            covariates. It resembles its source by design, so it is not anonymous.
        n_series
            The number of new series, or of twins for each given series.
        length, start
            For new series. By default they are one window long and each starts at a date of
            the training span that suits it. With `future_covariates`, they take their span.
        past_covariates, future_covariates
            The covariates, if `fit` had them. New series need the future covariates only.
        static_covariates
            For new series: the values to generate for, such as ``{"kind": "a"}``. By default
            each series carries a label that fits it.
        noise
            False gives the decoder's mean, which is the paper's denoised sample.
        variation
            How far level, trend and seasonal amplitude are widened. `augment` uses 1.
        random_state
            Repeats a result exactly. Without it, each call advances the model's own stream.
        as_array
            Whether to return one (series, time, component) array.

        Returns
        -------
        list[TimeSeries] | numpy.ndarray
            Series in the original units, with ``metadata["synthetic"]`` set. Twins come in the
            order of their sources, whose position is in ``metadata["source"]``.
        """
        if isinstance(series, int | np.integer):
            raise TypeError(f"The first argument is `series`. Write `generate(n_series={series})`.")
        n_series = require_integer("n_series", n_series, 1)
        variation = require_variation(variation)
        if noise not in (True, False):
            raise ValueError(f"`noise` must be True or False, not {noise!r}.")
        if series is not None:
            if any(option is not None for option in (length, start, static_covariates)):
                raise ValueError(
                    "Twins take their `length`, `start` and `static_covariates` from `series`. "
                    "Leave those out, or leave out `series` to get new series."
                )
            if as_array and len(set(map(len, as_panel(series)))) > 1:
                raise ValueError("`as_array` needs series of equal length. Leave it out.")
            twins, _ = self.twins(
                series, n_series, past_covariates, future_covariates,
                noise=noise, variation=variation, random_state=random_state,
            )  # fmt: skip
            if not as_array:
                return twins
            return np.stack([self.schema.target_values(twin, "twin") for twin in twins])
        if past_covariates is not None:
            raise ValueError("New series read no `past_covariates`. Pass `series` too, for twins.")
        rng, window = self._stream(random_state), self._window()
        order = place_order(
            self.schema, n_series, window, length, start, future_covariates, static_covariates, rng
        )
        values, labels = self._fill(order, noise, variation, rng)
        return values if as_array else order.deliver(values, labels)

    def generate_batches(
        self, n_series: int, batch_size: int = 1000, *, random_state: Seed = None, **options: Any
    ) -> Iterator[Any]:
        """Yield `n_series` new series in batches, for output that does not fit in memory.

        `options` are those of `generate`.
        """
        n_series = require_integer("n_series", n_series, 1)
        batch_size = require_integer("batch_size", batch_size, 1)
        # Mistakes are reported at this call, not at the first batch.
        inspect.signature(self.generate).bind(**options)
        self._window()
        rng = self._stream(random_state)
        return (
            self.generate(
                n_series=min(batch_size, n_series - done),
                random_state=int(rng.integers(2**63)),
                **options,
            )
            for done in range(0, n_series, batch_size)
        )

    def twins(
        self,
        series: SeriesLike,
        n_series: int | Sequence[int] = 1,
        past_covariates: SeriesLike | None = None,
        future_covariates: SeriesLike | None = None,
        *,
        noise: bool = True,
        variation: float = 0.0,
        random_state: Seed = None,
    ) -> tuple[list[TimeSeries], list[TimeSeries] | None]:
        """Return twins of `series` and of its past covariates, where the model supports them."""
        raise ValueError(
            f"{self._title()} makes no twins. Call `generate` without `series`, or use TimeVAE()."
        )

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

    def _picked(self) -> dict[str, Any]:
        """The options that `fit` settled."""
        return {"window_length": self.window_length, "max_steps": self.max_steps}

    def _window(self) -> int:
        self.schema  # noqa: B018  # An unfitted model raises here.
        assert self.window_length is not None
        return self.window_length

    def _stream(self, random_state: Seed) -> np.random.Generator:
        return self._rng if random_state is None else as_rng(random_state)

    def _fill(
        self, order: Order, noise: bool, variation: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `_sample`, but only the targets, in their dtype, and never NaN."""
        values, labels = self._sample(order, noise, variation, rng)
        assert values.shape[2] == len(self.schema.names), "the components do not add up"
        values = values[..., : len(self.schema.components)]
        values = np.ascontiguousarray(values, dtype=self.schema.dtype)
        if not np.isfinite([values.min(), values.max()]).all():
            raise FloatingPointError(
                "The model generates values that are not finite. Check that `future_covariates` "
                "have their training units, or fit again with a lower `learning_rate`."
            )
        return values, labels

    def _rehearse(self) -> None:
        """Generate two steps, so that parts which do not fit together fail in `load`, not later."""
        schema, rng, plan = self.schema, as_rng(0), None
        if schema.future:
            index = schema.calendar.index(schema.calendar.first, 2)
            plan = TimeSeries(index, np.zeros((2, len(schema.future))), components=schema.future)
        order = place_order(schema, 1, self._window(), 2, schema.calendar.first, plan, None, rng)
        with np.errstate(all="ignore"):
            order.deliver(*self._fill(order, True, 0.0, rng))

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

    @abstractmethod
    def _fit(
        self, panel: Panel, labels: np.ndarray, rng: np.random.Generator, verbose: bool | None
    ) -> None:
        """Train a new instance, and settle `window_length` and `max_steps`."""

    @abstractmethod
    def _sample(
        self, order: Order, noise: bool, variation: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return (series, time, panel column) values, and the static label of each series."""

    @abstractmethod
    def _state(self) -> dict[str, Any]:
        """Everything fitted, as nested JSON values and arrays."""

    @abstractmethod
    def _restore(self, state: dict[str, Any]) -> None:
        """Undo `_state`. The options, the picked values and the schema are in place."""


@contextmanager
def _blaming(source: str) -> Iterator[None]:
    try:
        yield
    except storage.MALFORMED as error:
        raise ValueError(
            f"{source} does not describe a valid model ({error}). Save it again."
        ) from error
